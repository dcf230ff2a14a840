from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import LinAlgWarning
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge as LinearRidge
from sklearn.metrics import make_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from facebench import Classifier, InputError
from facebench.base import Fold
from facebench_methods.classifiers.nearest import Nearest
from facebench_methods.classifiers.ridge import Ridge, ridge_fit
from facebench_methods.classifiers.soft_labels import peak_poses, pose_grid, soft_labels
from facebench_methods.classifiers.svm import Svm
from facebench_methods.classifiers.svr import SvrPose

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(90, 4))
GRAM = np.exp(-0.2 * cdist(VECTORS, VECTORS[:60], "sqeuclidean"))
TRAINING, NEW = GRAM[:60], GRAM[60:]
LABELS = np.array(list("dcba"))[(VECTORS + RNG.normal(0, 0.5, (90, 4))).argmax(axis=1)][:60]
CONTINUOUS = 30 * VECTORS[:60, :2]
POSES = np.round(CONTINUOUS / 30) * 30

# As with mirrored copies, some rows are on neither side.
FOLDS = [Fold(np.flatnonzero(np.arange(60) % 3 != i), np.arange(i, 30, 3)) for i in range(3)]
CASES = [
    (Svm(), LABELS),
    (Svm(), POSES),
    (SvrPose(), CONTINUOUS),
    (Ridge(), LABELS),
    (Ridge(), CONTINUOUS),
    (Nearest(), LABELS),
    (Nearest(), POSES),
]


def indefinite():
    noise = np.random.default_rng(1).normal(0, 0.2, (60, 60))
    return TRAINING + noise + noise.T


@pytest.mark.parametrize("cost", [0.1, 1.0, 100.0])
def test_svm_is_one_svc_a_class(cost):
    oracle = OneVsRestClassifier(SVC(C=cost, kernel="precomputed")).fit(TRAINING, LABELS)
    svm = Svm(cost).fit(TRAINING, LABELS)
    assert_allclose(svm.decision_function(NEW), oracle.decision_function(NEW), atol=5e-3)
    assert_array_equal(svm.classes_, oracle.classes_)


def test_svm_classifies_each_angle_apart():
    expected = [Svm().fit(TRAINING, angles).predict(NEW) for angles in POSES.T]
    assert_array_equal(Svm().fit(TRAINING, POSES).predict(NEW).T, expected)


def test_svm_bins_continuous_angles():
    predicted = Svm().fit(TRAINING, CONTINUOUS).predict(TRAINING)
    assert len(np.unique(predicted[:, 0])) <= 12
    assert np.abs(predicted - CONTINUOUS).mean() < 5


def test_svr_is_one_svr_an_angle():
    svr = SvrPose(C=2, epsilon=3).fit(TRAINING, CONTINUOUS)
    shares = []
    for angles, predicted in zip(CONTINUOUS.T, svr.predict(NEW).T, strict=True):
        oracle = SVR(kernel="precomputed", C=2 * angles.std(), epsilon=3).fit(TRAINING, angles)
        expected = np.clip(oracle.predict(NEW), angles.min(), angles.max())
        assert_allclose(predicted, expected, atol=0.2)
        shares.append(len(oracle.support_) / 60)
    assert svr.diagnostics()["support_share"] == pytest.approx(np.mean(shares), abs=0.02)


@pytest.mark.parametrize(
    ("machine", "y"), [(Svm(max_iter=3), LABELS), (SvrPose(max_iter=3), POSES)]
)
def test_the_iteration_limit_is_reported(machine, y):
    with pytest.warns(ConvergenceWarning, match="limit of 3 iterations"):
        machine.fit(indefinite(), y)


@pytest.mark.parametrize(("classifier", "y"), CASES)
def test_an_indefinite_matrix_gets_an_answer(classifier, y):
    tried = list(classifier.try_candidates(indefinite(), y, FOLDS, [{}]))
    assert [predicted.shape for [predicted] in tried] == [y[:10].shape] * 3


@pytest.mark.parametrize(
    ("classifier", "y", "grid"),
    [
        (Svm(), LABELS, {"C": (100, 0.5, 1000), "max_iter": (10**5, 10**6)}),
        (Svm(), POSES, {"C": (10, 1)}),
        (SvrPose(), CONTINUOUS, {"C": (100, 0.1, 10), "epsilon": (1, 10)}),
    ],
)
@pytest.mark.parametrize("folds", [FOLDS, [Fold(np.arange(60), np.arange(60, 90))]])
def test_shared_tuning_predicts_what_refitting_does(classifier, y, grid, folds):
    candidates = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    shared = np.array(list(classifier.try_candidates(GRAM, y, folds, candidates)))
    plain = np.array(list(Classifier.try_candidates(classifier, GRAM, y, folds, candidates)))
    if y.ndim == 1:
        assert_array_equal(shared, plain)
    else:
        assert_allclose(shared, plain, atol=0.2)


def test_ridge_is_scikit_learns_under_a_linear_kernel():
    vectors = VECTORS + 50
    gram = vectors @ vectors[:60].T
    oracle = LinearRidge(alpha=2).fit(vectors[:60], LABELS[:, None] == np.unique(LABELS))
    scores = Ridge(penalty=2).fit(gram[:60], LABELS).decision_function(gram[60:])
    assert_allclose(scores, oracle.predict(vectors[60:]), atol=1e-6)


def test_ridge_solves_its_equations_on_an_indefinite_matrix():
    weights, biases = ridge_fit(indefinite(), CONTINUOUS, 0.1)
    assert_allclose(indefinite() @ weights + biases + 0.1 * weights, CONTINUOUS, atol=1e-6)


@pytest.mark.parametrize("penalty", [1e-6, 0.003, 3])
@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_ridge_on_float32_is_as_good_as_its_matrix(penalty, unit):
    vectors = np.random.default_rng(2).normal(size=(1200, 6))
    gram = np.exp(-0.02 * cdist(vectors, vectors[:600], "sqeuclidean")).astype(np.float32)
    targets = np.column_stack([np.sin(vectors[:600, 0]), np.zeros(600)])
    system = np.block([[gram[:600] + penalty * np.eye(600), np.ones((600, 1))], [np.ones(600), 0]])
    solution = np.linalg.solve(system, np.vstack([targets, [0, 0]]))
    scores = Ridge(penalty, target_type="numbers").fit(gram[:600], unit * targets).decision_function
    assert_allclose(scores(gram) / unit, gram @ solution[:-1] + solution[-1], atol=1e-3)


@pytest.mark.parametrize("penalty", [1e-6, 1e-4, *Ridge.candidates["penalty"]])
@pytest.mark.parametrize(("rank", "origin"), [(1, 0), (8, 3), (128, 0)])
def test_ridge_on_a_float32_matrix_of_low_rank_is_ridge_on_the_features(rank, origin, penalty):
    rng = np.random.default_rng(2)
    vectors, targets = (rng.normal(size=(750, rank)) + origin) / rank**0.5, rng.random(650).round()
    single = vectors.astype(np.float32)
    gram = single @ single[:650].T
    fitted = Ridge(penalty, target_type="numbers").fit(gram[:650], targets)
    expected = LinearRidge(penalty).fit(vectors[:650], targets).predict(vectors)
    assert_allclose(fitted.decision_function(gram)[:, 0], expected, atol=1e-3)


def test_ridge_raises_a_penalty_at_which_its_answer_would_be_rounding():
    rng = np.random.default_rng(2)
    vectors, targets = rng.normal(size=(400, 2)), rng.random((400, 1)).round()
    gram = np.exp(-0.05 * cdist(vectors, vectors, "sqeuclidean"))
    with pytest.warns(LinAlgWarning, match="raised its penalty from 1e-06"):
        weights, biases = ridge_fit(gram.astype(np.float32), targets, 1e-6)
    # Least squares with a bias can do no worse than the mean.
    assert np.std(gram @ weights + biases - targets) < targets.std()


@pytest.mark.parametrize(
    ("poses", "tolerance"),
    [(POSES, 0), (CONTINUOUS, 0.2), (np.column_stack([POSES[:, 0], CONTINUOUS[:, 1]]), 0.2)],
)
def test_a_soft_label_peaks_at_its_pose(poses, tolerance):
    grid = pose_grid(poses)
    assert_allclose(peak_poses(soft_labels(poses, *grid[:2], 30), *grid), poses, atol=tolerance)


def test_nearest_is_scikit_learns_and_scores_by_distance():
    gram = (VECTORS + 5) @ (VECTORS[:60] + 5).T
    nearest = Nearest().fit(gram[:60], LABELS)
    oracle = KNeighborsClassifier(1).fit(VECTORS[:60], LABELS)
    assert_array_equal(nearest.predict(gram[60:]), oracle.predict(VECTORS[60:]))
    distances = cdist(VECTORS[60:], VECTORS[:60], "sqeuclidean")
    closest = np.array([distances[:, label == LABELS].min(axis=1) for label in nearest.classes_])
    diagonal = np.sum((VECTORS[60:] + 5) ** 2, axis=1)
    assert_allclose(nearest.decision_function(gram[60:], diagonal).T, 1 - closest / 2)
    centred = Nearest(centred=True).fit(gram[:60], LABELS)
    assert_allclose(centred.decision_function(gram[60:]).T, distances.mean(axis=1) - closest)
    poses = Nearest().fit(gram[:60], CONTINUOUS).predict(gram[60:])
    assert_array_equal(poses, CONTINUOUS[distances.argmin(axis=1)])


@pytest.mark.parametrize("classifier", [Svm(), SvrPose(), Ridge(), Nearest()], ids=repr)
def test_an_angle_that_never_changes_is_predicted(classifier):
    poses = np.column_stack([POSES[:, 0], np.full(60, 15.0)])
    assert_allclose(classifier.fit(TRAINING, poses).predict(NEW)[:, 1], 15)


@pytest.mark.parametrize("classifier", [Svm(), Ridge(), Nearest()], ids=repr)
def test_two_classes_of_one_sample_have_a_score_each(classifier):
    scores = classifier.fit(np.eye(2), np.array(["b", "a"])).decision_function(np.eye(2))
    assert_array_equal(scores.argmax(axis=1), [1, 0])


def test_the_documented_scorer_gives_scikit_learns_auc_for_two_classes():
    auc = make_scorer(lambda y, s: roc_auc_score(y, s[:, 1]), response_method="decision_function")
    y, svc = np.where(LABELS < "c", "no", "yes"), SVC(kernel="precomputed", C=1)
    expected = cross_val_score(svc, TRAINING, y, scoring="roc_auc")
    assert_allclose(cross_val_score(Svm(C=1), TRAINING, y, scoring=auc), expected)


@pytest.mark.parametrize(("classifier", "y"), CASES)
def test_a_fit_can_be_stored(classifier, y):
    fitted = clone(classifier).fit(TRAINING, y)
    assert not any(array.dtype.hasobject for array in fitted.export().values())
    assert_array_equal(clone(classifier).restore(fitted.export()).predict(NEW), fitted.predict(NEW))


@pytest.mark.parametrize("classifier", [Svm(), Ridge()], ids=repr)
def test_a_matrix_with_nan_is_refused(classifier):
    with pytest.raises(InputError, match="NaN"):
        classifier.fit(np.where(np.eye(60), np.nan, TRAINING), LABELS)
