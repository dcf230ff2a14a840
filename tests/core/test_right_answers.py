"""Designs on which a default could give a wrong score, a wrong interval or a hang."""

import numpy as np
import pytest
from scipy import stats
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

import facebench as fb
from facebench_protocols import Arrays
from toys import PEOPLE, PICTURES, TEST, TRAIN, Toy, pictures_of


def nods(n_people=16):
    """Two labels that every person shows, in generated vectors whose noise differs by person."""
    random = np.random.default_rng(0)
    people, up = np.repeat(np.arange(n_people), 20), np.tile([0, 1], 10 * n_people)
    vectors = random.normal(size=(len(up), 4)) * random.uniform(0.5, 2, n_people)[people, None]
    vectors[:, 0] += 2 * up
    sides = np.where(people < 4, "train", "test")
    return Arrays(vectors, np.where(up, "up", "down"), groups=people, split=sides)


def test_groups_that_cross_two_labels_are_resampled():
    results = fb.compare(nods(), {"a": GaussianNB(), "b": "linear+nearest"}, jobs=1)
    a, b = (row.outcomes[0].values["accuracy"].reshape(12, 20).mean(1) for row in results.run.rows)
    oracle = stats.ttest_rel(a, b)
    for metric in ("accuracy", "balanced_accuracy"):
        # The variance's floor may make the test more cautious than Student's, and never less.
        assert oracle.pvalue <= results.paired("a", "b", metric).p < 0.02
    assert {record.metric for record in results.records} == {"accuracy", "balanced_accuracy"}
    assert all(record.high - record.low < 0.3 for record in results.records)
    for text in (*map(results.render, ("table", "markdown", "latex")), results._repr_html_()):
        assert "resample groups" in " ".join(text.split())
    assert set(results.frame["unit"]) == {"groups"}


@pytest.mark.parametrize(
    ("groups", "unit"),
    [
        (np.arange(60) // 2, "people"),  # sessions of one person
        (np.r_[0, 1:10, 0, 11:60], "people"),  # and one group photo
        (np.arange(60) % 3, "people"),  # cameras, which are fewer
        (np.arange(60) % 10, "groups"),
    ],
)
@pytest.mark.slow
def test_labels_are_the_units_unless_groups_cross_and_outnumber_them(groups, unit):
    results = fb.compare(Arrays(PICTURES, PEOPLE, groups=groups), GaussianNB(), splits=1, jobs=1)
    assert results.run.unit_name == unit


def test_a_difference_of_rates_stays_within_one():
    people = np.repeat(["a", "b"], 30)
    methods = {"good": "pixels+linear+nearest", "bad": GaussianNB(priors=[1, 0])}
    toy = Toy(pictures_of(people, noise=5), people)
    gap = fb.compare(toy, methods, jobs=1).paired("good", "bad")
    assert (gap.low, gap.difference, gap.high) == (-1, 0.5, 1)


def test_yaw_errors_wrap():
    pose = np.column_stack([np.full(60, 175.0), np.zeros(60)])
    pose[TEST, 0] = -175
    results = fb.compare(Toy(pose=pose), "pixels+linear+nearest", jobs=1)
    assert results.records[0].value == pytest.approx(10)


@pytest.mark.parametrize(
    "toy",
    [
        Toy(splits=(fb.Split(np.arange(60), TEST),)),
        Toy(splits=(fb.Split(np.r_[TRAIN, TEST[:1]], TEST),)),
        Toy(splits=(fb.Split(TRAIN, TEST, gallery=TEST),)),
        Toy(PICTURES[np.arange(60) // 10 * 10 + np.arange(60) % 2]),
    ],
)
def test_a_protocol_that_tests_on_its_training_samples_is_refused(toy):
    with pytest.raises(fb.InputError, match=r"trains on \d+ of its 24 test samples"):
        fb.compare(toy, "pixels+linear+nearest", jobs=1)


@pytest.mark.parametrize(
    "method",
    [
        "fusion",
        "mirror+pixels+linear+svm",
        "pca+pca+linear+svm",
        (PCA(5), "linear", "svm"),
        (PCA(9), PCA(5), GaussianNB()),
        NearestCentroid(),
    ],
    ids=str,
)
def test_whatever_runs_in_compare_is_a_scikit_learn_classifier(method):
    people = np.repeat(list("abc"), 6)
    estimator = fb.pipeline(method)
    assert is_classifier(estimator)
    scores = cross_val_score(estimator, pictures_of(people, side=64, noise=5), people, cv=3)
    assert scores.tolist() == [1, 1, 1]


@pytest.mark.parametrize("method", ["linear+svm", (PCA(2), "rbf", "ridge"), GaussianNB()], ids=str)
def test_a_pipeline_takes_vectors_too(method):
    labels = np.repeat([0, 1, 2], 6)
    vectors = np.eye(3)[labels] + np.random.default_rng(0).normal(0, 0.01, (18, 3))
    assert cross_val_score(fb.pipeline(method), vectors, labels, cv=3).tolist() == [1, 1, 1]


MANY = range(1, 201)


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        ({"set": {"svm.C": MANY, "rbf.gamma": MANY}}, "40,000 rows, .* 2,000"),
        ({"tune": {"svm.C": MANY, "rbf.gamma": MANY}}, "40,000 candidates .* 10,000"),
        ({"set": {"svm.C": MANY}, "tune": {"rbf.gamma": MANY}}, "40,000 candidates"),
        ({"set": {"protocol.size": range(16, 200)}}, "184 variants .* 100"),
    ],
)
def test_a_sweep_or_a_grid_past_its_limit_is_refused_with_the_numbers(options, numbers):
    with pytest.raises(fb.InputError, match=numbers):
        fb.compare("demo", "pixels+rbf+svm", **options)


@pytest.mark.parametrize("n_people", [18, 22, 26, 30])
def test_perfect_rates_share_one_interval(n_people):
    random, people = np.random.default_rng(0), np.repeat(np.arange(n_people), 3)
    vectors = np.eye(n_people)[people] + random.normal(0, 0.01, (len(people), n_people))
    results = fb.compare(Arrays(vectors, people, task="verification"), "cosine", jobs=1)
    auc, tar = (results.frame.query(f"metric == '{m}'").iloc[0] for m in ("auc", "tar_1e-2"))
    assert (auc.value, auc.low, auc.high) == (1, tar.low, 1)


def test_a_rate_that_never_varies_still_has_an_interval():
    data = Arrays(np.ones((40, 3)) * np.arange(1, 41)[:, None] * [1, 0, 0], np.arange(40) // 4)
    results = fb.compare(data, "cosine", task="verification", jobs=1)
    accuracy = results.frame.query("metric == 'accuracy'").iloc[0]
    assert accuracy.value == pytest.approx(0.5)
    assert accuracy.low < 0.5 < accuracy.high


def test_a_subgroups_size_counts_the_copies_that_its_score_counts():
    vectors = np.random.default_rng(0).normal(size=(60, 3))
    vectors[31] = vectors[30]
    columns = {"kind": np.arange(60) % 4 // 2, "site": np.where(np.arange(60) < 45, "a", "b")}
    sides = np.where(np.arange(60) < 30, "train", "test")
    data = Arrays(vectors, split=sides, columns=columns, task="classification", target="kind")
    results = fb.compare(data, "linear+nearest", by=["site"], jobs=1)
    assert "15 samples, 14 distinct" in results.render(verbose=True)
