"""Open-set search: its splits, its rates and their intervals."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import facebench
from facebench import Samples, Setting, Split
from facebench.base import Prediction
from facebench.datasets import open_set_setting, random_splits
from facebench.results import statistics
from facebench.results.estimates import design_of, estimate
from facebench.tasks.open_set import OPEN_SET_METRICS, open_set_metrics
from facebench_protocols import Arrays


def samples_of(people, each):
    target = np.repeat(np.arange(people), each).astype(str)
    names = np.arange(len(target)).astype(str)
    return Samples(np.zeros((len(target), 1)), "vectors", names, target, units=target)


def searched(random, people, each):
    """Generate top scores with an effect of each person. A third of them are strangers."""
    samples = samples_of(people, each)
    test = np.arange(len(samples))
    split = Split(test[:0], test, strangers=test[: people // 3 * each])
    merit = np.repeat(random.normal(size=people), each) * 0.6 + random.normal(size=len(test)) * 0.8
    right = split.known & (merit + random.normal(size=len(test)) > -1.5)
    columns = {
        "predicted": np.where(right, samples.target, "other"),
        "top_scores": (merit + 2.5 * split.known)[:, None],
    }
    return samples, split, Prediction(columns)


def coverage(metric, people, each, repeats):
    random = np.random.default_rng(0)
    truth = metric.values(*searched(random, 60_000, each)).mean()
    hits = 0
    for _ in range(repeats):
        samples, split, prediction = searched(random, people, each)
        design = design_of([split], samples.units)
        found = estimate(design, [metric.values(samples, split, prediction)], metric)
        low, high = statistics.interval(design, found, metric)
        hits += low <= truth <= high
    return hits / repeats


@pytest.mark.parametrize("digits", [0, 1, 9])
@pytest.mark.parametrize(("metric", "rate"), list(zip(OPEN_SET_METRICS, (0.1, 0.01), strict=True)))
def test_tpir_is_the_best_share_named_rightly_within_the_rate(metric, rate, digits):
    samples, split, prediction = searched(np.random.default_rng(1), 150, 7)
    scores = prediction.columns["top_scores"][:, 0]
    scores[:] = scores.round(digits)
    right = prediction.predicted == samples.target
    allowed = [t for t in (*scores, np.inf) if np.mean(scores[~split.known] >= t) <= rate]
    expected = max(np.mean((right & (scores >= t))[split.known]) for t in allowed)
    assert metric.values(samples, split, prediction).mean() == pytest.approx(expected)


@pytest.mark.parametrize("metric", OPEN_SET_METRICS)
def test_intervals_cover(metric):
    assert 0.93 <= coverage(metric, 120, 8, 300) <= 0.99


def test_strangers_are_wholly_out_of_training():
    samples = samples_of(30, 6)
    closed = Setting("a", random_splits(samples.target, 3, 4, seed=0))
    opened = open_set_setting(closed, samples, seed=0)
    assert (opened.open_set, closed.open_set) == (True, False)
    assert [metric.name for metric in open_set_metrics([closed, opened])] == ["tpir_1e-1"]
    for split in opened.splits:
        assert len(split.strangers) == 10 * 6
        assert not set(samples.target[split.strangers]) & set(samples.target[split.train])
        assert set(samples.target[split.test[split.known]]) == set(samples.target[split.train])


def test_accuracy_counts_known_people_only(real_data):
    settings = ["train-5", "train-5-open"]
    run = facebench.compare(
        "orl", "pixels+linear+nearest", data=real_data("orl"), settings=settings, splits=1, jobs=1
    ).run
    split, outcome = run.settings[1].splits[0], run.rows[1].outcomes[0]
    right = outcome.columns["predicted"] == run.target[split.test]
    assert np.nanmean(outcome.values["accuracy"]) == pytest.approx(right.sum() / (27 * 5))
    assert [t.settings for t in run.tables if "tpir_1e-1" in t.metrics] == [("train-5-open",)]


@pytest.mark.parametrize("kernel", ["cosine", "linear"])
@pytest.mark.parametrize("options", [{}, {"splits": 3}])
def test_nearest_thresholds_the_best_similarity(kernel, options):
    """Generated vectors share a direction, each to its own degree, as a network's do."""
    random, people = np.random.default_rng(0), np.repeat(np.arange(60), 4)
    vectors = random.normal(size=(60, 32))[people] + random.normal(size=(240, 32))
    vectors += random.normal(2, 0.6, (60, 1))[people] * random.normal(size=32)
    options = {"splits": 1} | options
    data = Arrays(vectors, people)
    results = facebench.compare(data, f"{kernel}+nearest", settings="open-set", jobs=1, **options)
    expected = []
    for split in results.run.settings[0].splits:
        metric = "cosine" if kernel == "cosine" else "euclidean"
        distances = cdist(vectors[split.test], vectors[split.train], metric)
        best, right = distances.min(axis=1), people[split.train][distances.argmin(axis=1)]
        strangers = np.sort(best[~split.known])
        named = best < strangers[int(0.1 * len(strangers))]
        expected.append(np.mean((named & (right == people[split.test]))[split.known]))
    found = results.frame.query("metric == 'tpir_1e-1'").value.item()
    assert found == pytest.approx(np.mean(expected))
