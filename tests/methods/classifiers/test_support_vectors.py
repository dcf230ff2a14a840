import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR

from facebench import InputError
from facebench_methods.classifiers.dual import solve_path
from facebench_methods.classifiers.svm import Svm

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(203, 5))
NUMBERS = VECTORS[:, :2].T + RNG.normal(0, 0.5, (2, 203))
SIGNS = np.sign(NUMBERS - [[0], [1.5]])
GAUSSIAN = np.exp(-0.2 * cdist(VECTORS, VECTORS, "sqeuclidean"))
NOISE = RNG.normal(0, 0.02, GAUSSIAN.shape)
REPEATS = np.arange(203) % 50
GRAMS = {
    "gaussian": GAUSSIAN,
    "float32": GAUSSIAN.astype(np.float32),
    "low rank": VECTORS @ VECTORS.T / 5,
    "far from the origin": (VECTORS + 1000) @ (VECTORS + 1000).T / 5,
    "repeated samples": GAUSSIAN[np.ix_(REPEATS, REPEATS)],
    "constant": np.ones((203, 203), np.float32),
    "indefinite": GAUSSIAN + NOISE + NOISE.T,
}
# On the matrices of low rank, the last takes enough iterations for shrinking to set in.
COSTS = (1e-3, 1.0, 30.0)


@pytest.mark.parametrize("width", [None, 0.0, 0.3])
@pytest.mark.parametrize("name", GRAMS)
def test_each_solution_meets_the_optimality_conditions(name, width):
    gram, targets = GRAMS[name], SIGNS if width is None else NUMBERS + 1e6
    path = solve_path(gram, targets, COSTS, 10**6, None if width is None else np.full(2, width))
    for cost, machines in zip(COSTS, path, strict=True):
        weights = machines.weights.toarray()
        lowest, highest = -cost, cost
        if width is None:
            lowest, highest = cost * np.minimum(targets, 0), cost * np.maximum(targets, 0)
        assert ((lowest <= weights) & (weights <= highest)).all()
        assert_allclose(weights.sum(axis=1), 0, atol=1e-9)
        residuals = targets - weights @ gram - machines.biases[:, None]
        tube = width or 0
        assert (residuals - np.where(weights < 0, -tube, tube))[weights < highest].max() < 1e-3
        assert (residuals + np.where(weights > 0, -tube, tube))[weights > lowest].min() > -1e-3


@pytest.mark.parametrize("width", [None, 0.3])
@pytest.mark.parametrize("name", ["gaussian", "float32", "low rank", "repeated samples"])
def test_the_path_ends_where_libsvm_does_from_scratch(name, width):
    gram, targets = GRAMS[name], SIGNS if width is None else NUMBERS
    path = solve_path(gram, targets, COSTS, 10**6, None if width is None else np.full(2, width))
    for cost, machines in zip(COSTS, path, strict=True):
        solutions = zip(targets, machines.weights.toarray(), machines.biases, strict=True)
        for target, weights, bias in solutions:
            shared = {"kernel": "precomputed", "C": cost, "tol": 1e-5}
            if width is None:
                expected = SVC(**shared).fit(gram, target).decision_function(gram)
            else:
                expected = SVR(epsilon=width, **shared).fit(gram, target).predict(gram)
            assert_allclose(gram @ weights + bias, expected, atol=0.01)


@pytest.mark.parametrize("unit", [1e-14, 1.0, 1e12])
def test_one_sample_a_class_has_libsvms_margins_at_extreme_costs(unit):
    gram, costs = unit * GAUSSIAN[:12, :12], (1e-12, 1.0, 1e4, 1e8)
    targets = 2 * np.eye(12) - 1
    for cost, machines in zip(costs, solve_path(gram, targets, costs, 10**6), strict=True):
        svc = SVC(kernel="precomputed", C=cost, tol=1e-5)
        expected = [svc.fit(gram, target).decision_function(gram) for target in targets]
        assert_allclose(machines.weights @ gram + machines.biases[:, None], expected, atol=0.01)


def test_a_solve_that_is_cut_short_is_feasible_and_gains_by_more_iterations():
    gram, objectives = GRAMS["low rank"], []
    for max_iter in (1, 1203, 1204, 5000, 20_000):
        with pytest.warns(ConvergenceWarning, match=f"limit of {max_iter:,} iterations"):
            [machines] = solve_path(gram, SIGNS[:1], [1e4], max_iter)
        [weights] = machines.weights.toarray()
        assert weights.sum() == pytest.approx(0, abs=1e-6)
        assert 0 <= (weights * SIGNS[0]).min() <= (weights * SIGNS[0]).max() <= 1e4
        objectives.append(weights @ gram @ weights / 2 - SIGNS[0] @ weights)
    assert (np.diff(objectives) < 0).all()


def test_many_classes_have_the_margins_that_each_has_alone():
    labels = np.arange(600) % 150
    vectors = RNG.normal(size=(150, 8))[labels] + RNG.normal(0, 0.2, (600, 8))
    gram = np.exp(-0.05 * cdist(vectors, vectors[:450], "sqeuclidean")).astype(np.float32)
    svm = Svm().fit(gram[:450], labels[:450])
    margins = svm.decision_function(gram[450:])
    assert_allclose(margins, gram[450:] @ svm.weights_.toarray().T + svm.biases_, atol=1e-9)
    for label in (0, 63, 64, 149):
        alone = Svm().fit(gram[:450], labels[:450] == label)
        assert_array_equal(svm.weights_.toarray()[label], alone.weights_.toarray()[1])


def test_the_layout_of_the_matrix_changes_nothing():
    gram = GRAMS["float32"]
    [expected] = solve_path(gram, SIGNS, [1], 10**6)
    [found] = solve_path(np.asfortranarray(gram), np.asfortranarray(SIGNS), [1.0], 10**6)
    assert_array_equal(found.weights.toarray(), expected.weights.toarray())
    assert gram.flags.writeable


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_float32_matrix_that_is_not_finite_is_refused(bad):
    gram = GRAMS["float32"].copy()
    gram[3, 7] = bad
    with pytest.raises(InputError, match="NaN or infinity"):
        solve_path(gram, SIGNS, [1.0], 100)
