"""Suspect labels, on data whose faults are known."""

import csv
import io
import json

import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import RidgeClassifier

import facebench as fb
from facebench.evaluation.cross_validation import folds_of
from facebench_protocols import Arrays
from toys import Toy, pictures_of

QUICK = ["linear+ridge", "cosine+nearest"]


def people(sizes, spread=0.5, seed=0):
    """Generated vectors around a centre for each person."""
    random, codes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    vectors = random.normal(size=(len(sizes), 32))[codes]
    vectors += spread * random.normal(size=vectors.shape)
    return vectors, np.array([f"p{code}" for code in codes], "U9")


def suspects(vectors, labels, methods=QUICK, top=None, **more):
    return fb.find_suspects(Arrays(vectors, labels, **more), methods, top=top, jobs=1)


def rows_of(found):
    return {int(name): label for name, label in found.samples[["sample", "suggested"]].to_numpy()}


def test_wrong_labels_are_listed_with_the_right_ones():
    vectors, truth = people([8] * 12)
    labels = truth.copy()
    labels[[0, 20, 50]] = "p5", "p7", "p1"
    found = suspects(vectors, labels)
    assert rows_of(found) == {0: "p0", 20: "p2", 50: "p6"}
    assert found.classes.empty
    assert found.samples["probability"].is_monotonic_decreasing
    assert rows_of(suspects(vectors, labels, top=2)) == dict(list(rows_of(found).items())[:2])


def test_a_weak_methods_errors_are_no_suspects():
    found = suspects(*people([8] * 25, spread=2.0))
    assert found.methods["accuracy"].max() < 0.75
    assert len(found.samples) <= 2
    assert found.classes.empty
    assert "stronger --method" in found.render()


@pytest.mark.parametrize("moved", [3, 10])
def test_one_person_under_two_names_is_a_pair_and_no_list_of_samples(moved):
    vectors, labels = people([24] + [8] * 11)
    labels[:moved] = "other"
    found = suspects(vectors, labels)
    assert found.classes[["label", "suggested"]].to_numpy().tolist() == [["other", "p0"]]
    assert found.samples.empty


def test_small_classes_raise_no_alarm_and_lone_samples_are_named():
    found = suspects(*people([1, 1, 2, 2, 2, 2, 3, 30, 30]))
    assert (len(found.samples), len(found.classes), found.unjudged) == (0, 0, ("0", "1"))
    assert list(found.samples) == ["sample", "label", "suggested", "probability"]


def test_a_copy_doesnt_vouch_for_a_wrong_label():
    vectors, labels = people([8] * 12)
    vectors[1], labels[:2] = vectors[0], "p5"
    assert rows_of(suspects(vectors, labels, "cosine+nearest", top=9)).keys() >= {0, 1}


def test_copies_add_no_evidence_that_two_classes_are_one():
    vectors, labels = people([2] * 10, spread=3.0)
    vectors[2] = vectors[0] + 0.1  # one picture has a lookalike in the next class
    copies = np.repeat(vectors, 4, axis=0), np.repeat(labels, 4)
    assert suspects(*copies, "cosine+nearest").classes.empty


def test_classes_that_arent_people_are_never_one_person():
    vectors, labels = people([40, 40, 40])
    labels[:20], labels[100] = "alike", "p1"
    found = suspects(vectors, labels, "linear+ridge", task="classification")
    assert found.classes.empty
    assert next(iter(rows_of(found).items())) == (100, "p2")


class Blunt(RidgeClassifier):
    @property
    def decision_function(self):
        raise AttributeError

    def predict(self, X):
        return self.classes_[(X @ self.coef_.T + self.intercept_).argmax(axis=1)]


def test_a_classifier_without_scores_can_judge():
    vectors, labels = people([8] * 12)
    labels[0] = "p5"
    assert rows_of(suspects(vectors, labels, [Blunt()], top=1)) == {0: "p0"}


def test_folds_test_each_sample_once_and_keep_groups_whole_and_classes_apart():
    groups = np.arange(60) // 5
    splits = folds_of(Toy(groups=groups).load(None), 0).splits
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(60))
    for split in splits:
        assert not np.isin(groups[split.test], groups[split.train]).any()
        assert set(split.train // 10) == set(range(6))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": np.arange(24).astype(str)}, "No label can be checked"),
        ({"groups": np.zeros(24)}, "one group"),
        ({"task": "verification", "methods": "cosine"}, "--task identity"),
        ({"top": 0}, "at least 1"),
    ],
)
def test_what_cant_be_checked_is_refused(arguments, message):
    vectors, labels = people([6] * 4)
    with pytest.raises(fb.InputError, match=message):
        suspects(**{"vectors": vectors, "labels": labels} | arguments)


def test_a_run_of_verification_is_checked_as_one_of_identity(tmp_path):
    vectors, labels = people([6] * 8)
    labels[0] = "p5"
    paths = [f"{label}/{row}.jpg" for row, label in enumerate(labels)]
    np.savez(tmp_path / "net.npz", paths=paths, vectors=vectors)
    options = {"embeddings": {"net": tmp_path / "net.npz"}, "splits": 1, "out": tmp_path / "run"}
    fb.compare("folder", "net", task="verification", jobs=1, **options)
    found = fb.find_suspects(run=tmp_path / "run", task="identity", jobs=1)
    assert found.samples[["sample", "suggested"]].to_numpy().tolist() == [["p5/0.jpg", "p0"]]


def test_the_command_takes_a_folder_or_a_run_and_prints_names_as_text(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(fb.Results, "save_plots", lambda *_, **__: [])
    truth = np.repeat(["=1+1", "b", "c", "d", "e", "f"], 8)
    for index, picture in enumerate(pictures_of(truth, noise=30)):
        folder = tmp_path / "faces" / ("c" if index == 0 else truth[index])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{index}.png")
    data = ("--protocol=folder", "--data", tmp_path / "faces", "--crop=none", "--jobs=1")
    given = (*data, "--method=pixels+linear+ridge", "--set=ridge.penalty=1")
    assert cli("compare", *given, "--splits=1", "--out", tmp_path / "run").status == 0
    assert "c/0.png  c      =1+1" in cli("suspects", *given).out
    (row,) = csv.DictReader(io.StringIO(cli("suspects", *given, "--format=csv").out))
    assert (row["kind"], row["sample"], row["suggested"]) == ("sample", "c/0.png", "'=1+1")

    (tmp_path / "faces").rename(tmp_path / "moved")
    where = ("--data", tmp_path / "moved", "--jobs=1")
    (same,) = json.loads(cli("suspects", tmp_path / "run", *where, "--format=json").out)
    assert (same["suggested"], same["probability"]) == ("=1+1", float(row["probability"]))
