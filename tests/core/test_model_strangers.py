"""Which faces a model names, and which it calls unknown."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.svm import SVC

import facebench as fb
from facebench.base.classifier import Answer
from facebench.models.margins import MarginThreshold
from facebench_protocols import Arrays
from toys import PEOPLE, PICTURES, pictures_of

FORMAT_1 = Path(__file__).parent / "format_1"
"""A model of generated pictures, written in format version 1, with the answers that it gave."""


def test_a_model_of_format_1_answers_as_it_did(tmp_path):
    expected = json.loads((FORMAT_1 / "answers.json").read_bytes())
    opened = fb.load_model(FORMAT_1 / "generated.model")
    opened.save(tmp_path / "again")
    for model in (opened, fb.load_model(tmp_path / "again")):
        for rate, then in expected["rates"].items():
            frame = model.predict(np.load(FORMAT_1 / "pictures.npy"), false_accept=float(rate))
            assert model.threshold.at(float(rate)) == then["threshold"]
            assert frame.label.tolist() == then["labels"].split()
            np.testing.assert_allclose(frame.score, expected["scores"], atol=1e-4)


@pytest.mark.parametrize("classifier", ["svm", "ridge", "nearest"])
def test_a_much_photographed_person_leaves_the_others_named(classifier):
    people = np.r_[np.repeat(np.arange(10), 12), np.full(60, 10), np.repeat(np.arange(11, 111), 2)]
    pictures, labels = pictures_of(people, side=16, noise=36), people.astype(str)
    few = (people < 10) & (np.arange(len(people)) % 12 < 2)
    new = (people < 10) & ~few
    named = []
    for rows in (few, few | (people == 10)):
        data = Arrays(pictures[rows], labels=labels[rows], size=16, crop="none")
        model = fb.fit(data, f"pixels+linear+{classifier}", jobs=1)
        named.append((model.predict(pictures[new]).label == labels[new]).mean())
        assert (model.predict(pictures[people > 10]).label != "unknown").mean() < 0.1
    assert named[0] > 0.5
    assert named[1] > named[0] - 0.15


@pytest.mark.parametrize("task", ["identity", "classification"])
def test_the_score_is_that_of_the_label_where_an_svms_votes_are_tied(task):
    training, new = np.random.default_rng(0).normal(size=(2, 200, 4)).astype(np.float32)
    labels = (np.arange(200) % 8).astype(str)
    oracle = SVC().fit(training, labels)
    scores, columns = oracle.decision_function(new), oracle.predict(new).astype(int)
    assert (scores.argmax(axis=1) != columns).any()
    model = fb.fit(Arrays(training, labels, task=task), SVC(), jobs=1)
    frame = model.predict(new, false_accept=1 if task == "identity" else None)
    assert frame.label.tolist() == oracle.predict(new).tolist()
    np.testing.assert_allclose(frame.score, scores[np.arange(200), columns], atol=1e-5)


def answer_of(scores, classes):
    return Answer(classes[scores.argmax(axis=1)], {}, classes, scores)


def calibrated(random, count, squash=lambda scores: scores):
    """Calibrate on skewed random scores, and give the answers for strangers and known people."""
    classes = np.arange(count).astype(str)

    def scores(rows, columns):
        return random.gamma(16, 0.25, (rows, columns))

    folds = [answer_of(squash(scores(8, count - 1)), np.delete(classes, i)) for i in range(count)]
    known = answer_of(squash(scores(count, count) + 8 * np.eye(count)), classes)
    people = [np.repeat(name, 8) for name in classes]
    threshold = MarginThreshold.calibrate(folds, people, known, np.concatenate(people))
    return threshold, answer_of(squash(scores(2000, count)), classes), known


def share_named(threshold, answer, rate):
    return np.mean(threshold.decide(answer, rate)[0] != "unknown")


@pytest.mark.parametrize("count", [10, 100])
def test_the_false_accept_rate_is_kept_and_steady(count):
    random, rates = np.random.default_rng(0), np.array([0.01, 0.05, 0.2])
    draws = (calibrated(random, count)[:2] for _ in range(12))
    shares = np.array([[share_named(*draw, rate) for rate in rates] for draw in draws])
    assert (shares.mean(axis=0) < 1.25 * rates).all()
    assert (shares.mean(axis=0) > rates / 3).all()
    assert shares[:, 1].max() < 0.08


def test_probabilities_get_a_threshold_that_they_can_pass():
    threshold, _, known = calibrated(np.random.default_rng(0), 3, lambda s: softmax(s, axis=1))
    assert share_named(threshold, known, 0.05) == 1


@pytest.mark.parametrize("name", ["unknown", "Unknown", "UNKNOWN"])
def test_fit_refuses_a_person_named_unknown(tmp_path, name):
    data = Arrays(PICTURES, labels=np.where(PEOPLE == "c", name, PEOPLE), size=32, crop="none")
    with pytest.raises(fb.InputError, match=f"can't be named '{name}'"):
        fb.fit(data, "pixels+linear+svm", jobs=1, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_score_of_nearest_is_the_best_cosine():
    vectors = np.random.default_rng(0).normal(1, 1, (40, 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    model = fb.fit(Arrays(vectors[:30], np.arange(30) // 3), "cosine+nearest", jobs=1)
    scores = model.predict(vectors[30:], false_accept=1).score
    assert scores.tolist() == pytest.approx((vectors[30:] @ vectors[:30].T).max(axis=1), abs=1e-5)


@pytest.mark.parametrize(
    ("each", "noise", "words"),
    [
        (4, 0.1, "recognises 100% of 80 held-out faces of known people.$"),
        (
            2,
            9,
            r"recognises \d% of 40 held-out faces of known people. To recognise more of them",
        ),
        (1, 0.1, "couldn't be tested on known faces.*To recognise more"),
    ],
)
def test_fit_says_how_many_known_faces_its_threshold_names(caplog, each, noise, words):
    random, people = np.random.default_rng(0), np.repeat(np.arange(20), each)
    vectors = random.normal(size=(20, 64))[people] + random.normal(0, noise, (len(people), 64))
    with caplog.at_level("INFO", "facebench"):
        fb.fit(Arrays(vectors, people), "linear+ridge", jobs=1)
    assert any(re.search(words, message) for message in caplog.messages)
