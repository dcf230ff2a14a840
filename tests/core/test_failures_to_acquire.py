"""Samples without a face are never learned from, and count as the standard says."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import facebench as fb
from facebench.datasets import render_background
from facebench_protocols import Arrays

N_PEOPLE, EACH = 40, 5
PEOPLE = np.repeat(np.arange(N_PEOPLE), EACH)
PATHS = np.array([f"p{person}/{number % EACH}.jpg" for number, person in enumerate(PEOPLE)])
SITE = np.where(PEOPLE % 2, "north", "south")
FAILED = np.arange(len(PEOPLE)) % 13 == 3


def generated_vectors():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(N_PEOPLE, 24))[PEOPLE] + random.normal(size=(len(PEOPLE), 24))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


VECTORS = generated_vectors()
AGES = 40 + 60 * VECTORS[:, 0]


@pytest.fixture
def compare(tmp_path):
    """Compare on a manifest of the generated people, whose embeddings fail for some samples."""
    angles = np.where(VECTORS[:, 1:3] > 0, 30, -30)
    table = {"path": PATHS, "label": PEOPLE, "site": SITE, "age": AGES}
    pd.DataFrame(table | {"yaw": angles[:, 0], "pitch": angles[:, 1]}).to_csv(
        tmp_path / "list.csv", index=False
    )
    np.savez(tmp_path / "zeros.npz", paths=PATHS, vectors=VECTORS * ~FAILED[:, None])
    np.savez(tmp_path / "whole.npz", paths=PATHS, vectors=VECTORS)

    def run(task, methods=(), **options):
        if "scores" not in options:
            options["embeddings"] = {name: tmp_path / f"{name}.npz" for name in ("zeros", "whole")}
        data = tmp_path / "list.csv"
        return fb.compare("manifest", methods, data=data, task=task, splits=1, jobs=1, **options)

    return run


def value(results, method, metric, subgroup=None):
    frame = results.frame
    in_group = frame.subgroup == subgroup if subgroup else frame.subgroup.fillna("") == ""
    return frame[(frame.method == method) & (frame.metric == metric) & in_group].value.item()


def pairs_among(rows):
    left, right = np.array(list(combinations(rows, 2))).T
    return left, right, PEOPLE[left] == PEOPLE[right], np.vecdot(VECTORS[left], VECTORS[right])


def plain_metrics(same, scores, failed, threshold):
    """Count the failed pairs as rejections, by scikit-learn's ROC."""
    scores = np.where(failed, -9, scores)
    false_accepts, true_accepts, _ = roc_curve(same, scores, drop_intermediate=False)
    gaps = np.abs(false_accepts + true_accepts - 1)
    nearest = np.flatnonzero(np.isclose(gaps, gaps.min()))[-1]
    return {
        "accuracy": (np.mean(scores[same] > threshold) + np.mean(scores[~same] <= threshold)) / 2,
        "auc": roc_auc_score(same, scores),
        "eer": (false_accepts[nearest] + 1 - true_accepts[nearest]) / 2,
        "tar_1e-2": true_accepts[false_accepts <= 0.01].max(),
    }


def assert_counts_rejections(results, method, is_failed):
    (split,) = results.run.settings[0].splits
    rows = results.predictions.query("method == @method")
    (threshold,) = set(rows.threshold)
    for subgroup in (None, "north", "south"):
        tested = split.test[SITE[split.test] == subgroup] if subgroup else split.test
        left, right, same, scores = pairs_among(tested)
        assert is_failed(left, right)[same].any()
        for metric, expected in plain_metrics(
            same, scores, is_failed(left, right), threshold
        ).items():
            found = value(results, method, metric, subgroup and f"site={subgroup}")
            assert found == pytest.approx(expected, abs=1e-6), (metric, subgroup)
    assert rows.failed_to_acquire.sum() == is_failed(*pairs_among(split.test)[:2]).sum()
    assert rows.score.isna().equals(rows.failed_to_acquire)

    # The threshold is one of those that suit the training pairs with a score best.
    left, right, same, scores = pairs_among(split.train)
    same, scores = same[~is_failed(left, right)], scores[~is_failed(left, right)]
    false_accepts, true_accepts, _ = roc_curve(same, scores)
    gain = np.mean(scores[same] > threshold) - np.mean(scores[~same] > threshold)
    assert gain == pytest.approx(np.max(true_accepts - false_accepts))


def test_pairs_with_a_zero_vector_are_rejections_overall_and_by_subgroup(compare):
    results = compare("verification", by=["site"])
    assert_counts_rejections(results, "zeros+cosine", lambda a, b: FAILED[a] | FAILED[b])
    rows = results.predictions.query("method == 'zeros+cosine'")
    assert rows.left_failed_to_acquire.equals(rows.left.isin(PATHS[FAILED]))
    assert not results.predictions.query("method == 'whole+cosine'").failed_to_acquire.any()
    assert value(results, "whole+cosine", "faces_found") == 1


def test_pairs_scored_nan_are_rejections_overall_and_by_subgroup(compare, tmp_path):
    def is_failed(left, right):
        return (left + right) % 9 == 0

    left, right, _, scores = pairs_among(range(len(PEOPLE)))
    table = {"left": PATHS[left], "right": PATHS[right]}
    table["score"] = np.where(is_failed(left, right), np.nan, scores)
    pd.DataFrame(table).to_csv(tmp_path / "scores.csv", index=False, na_rep="NaN")
    results = compare("verification", scores={"vendor": tmp_path / "scores.csv"}, by=["site"])
    assert_counts_rejections(results, "vendor", is_failed)
    assert "failures to acquire" in " ".join(str(results).split())


def test_a_zero_vector_is_a_wrong_label_and_attracts_nobody(compare):
    results = compare("identity", by=["site"])
    (split,) = results.run.settings[0].splits
    gallery = split.train[~FAILED[split.train]]
    nearest = gallery[(VECTORS[split.test] @ VECTORS[gallery].T).argmax(axis=1)]
    right = (PEOPLE[nearest] == PEOPLE[split.test]) & ~FAILED[split.test]
    method = "zeros+cosine+nearest"
    assert value(results, method, "accuracy") == pytest.approx(right.mean())
    north = right[SITE[split.test] == "north"].mean()
    assert value(results, method, "accuracy", "site=north") == pytest.approx(north)
    rows = results.predictions.query("method == @method")
    assert rows.failed_to_acquire.tolist() == FAILED[split.test].tolist()
    assert f"{FAILED.sum()} of 200 samples" in " ".join(str(results).split())


def test_errors_of_numbers_are_those_of_the_other_samples(compare):
    results = compare("regression", "zeros+linear+ridge", target="age", by=["site"])
    rows = results.predictions.query("method == 'zeros+linear+ridge'")
    assert rows.predicted.isna().equals(rows["sample"].isin(PATHS[FAILED]))
    for subgroup, part in ((None, rows), ("site=north", rows[rows.site == "north"])):
        errors = (part.predicted - part.truth).dropna()
        assert errors.abs().median() < 0.1  # the ages are linear in the vectors that were acquired
        mae, rmse = (value(results, "zeros+linear+ridge", m, subgroup) for m in ("mae", "rmse"))
        assert (mae, rmse) == pytest.approx((errors.abs().mean(), np.sqrt(np.mean(errors**2))))


def test_an_angle_without_an_answer_is_wrong_and_has_no_error(compare):
    results = compare("pose", "zeros+linear+ridge")
    rows = results.predictions.query("method == 'zeros+linear+ridge'")
    assert rows.error_yaw.isna().equals(rows.failed_to_acquire)
    assert value(results, "zeros+linear+ridge", "yaw_mae") == pytest.approx(rows.error_yaw.mean())
    right = np.sign(rows.predicted_yaw) == np.sign(rows.truth_yaw)
    assert value(results, "zeros+linear+ridge", "yaw_accuracy") == pytest.approx(right.mean())


@pytest.mark.slow
@pytest.mark.parametrize(("task", "target"), [("verification", None), ("regression", "age")])
def test_a_run_with_failures_is_stored_and_reported(compare, cli, tmp_path, task, target):
    results = compare(task, target=target, by=["site"], out=tmp_path / "run")
    stored = fb.Results(fb.load_run(tmp_path / "run"))
    pd.testing.assert_frame_equal(stored.predictions, results.predictions)
    assert cli("report", tmp_path / "run", "--out", tmp_path / "page.html").status == 0


@pytest.fixture(scope="module")
def portraits():
    """Four generated portraits of each of six people."""
    box = fb.Box(55, 35, 52, 52)
    shots = [(person, shot) for person in range(6) for shot in range(4)]
    return [fb.render_shot(*shot, (0, 0), (120, 160), box).frame for shot in shots]


@pytest.mark.slow
def test_photos_without_a_face_leave_a_verification_model_as_it_was(portraits):
    people = np.repeat(np.arange(6), 4).tolist()
    walls = [render_background(seed, (120, 160)) for seed in range(2)]
    clean, faceless = (
        fb.fit(Arrays(photos, labels, task="verification"), "hog+cosine", jobs=1)
        for photos, labels in ((portraits, people), ([*portraits, *walls], [*people, 0, 1]))
    )
    for other in (portraits[1], portraits[9]):
        assert faceless.verify(portraits[0], other) == clean.verify(portraits[0], other)
    assert "no face" in faceless.verify(*walls).status


@pytest.mark.slow
def test_a_model_of_crops_gives_no_answer_for_a_scene(real_data):
    files = [
        real_data("orl") / f"s{person}" / f"{n}.pgm" for person in (1, 2, 3) for n in (1, 2, 3)
    ]
    crops = [fb.io.decode_picture(file) for file in files]
    model = fb.fit(Arrays(crops, np.repeat(list("abc"), 3)), "lbp+linear+nearest", jobs=1)
    answered = model.predict(real_data("scenes")).query("status != 'no face was found'")
    assert len(answered) <= 1  # the frontal search sees a small face in one scene
    assert answered.x.notna().all()
    assert set(model.predict(real_data("orl") / "s1").status) == {"ok"}


def test_a_representation_refuses_pictures_outside_its_view():
    class Mean(fb.Representation):
        view = fb.View(16, colour=True)

        def transform(self, X):
            return X.mean(axis=(1, 2))

    assert Mean().transform(np.ones((2, 16, 16, 3), np.uint8)).shape == (2, 3)
    with pytest.raises(fb.InputError, match=r"\(16, 16, 3\), and was given \(40, 30, 3\)"):
        Mean().transform(np.ones((2, 40, 30, 3), np.uint8))
