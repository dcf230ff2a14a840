import joblib
import numpy as np
import pytest

from benchmarks import plain_forms
from facebench import ParameterError
from facebench_methods.kernels.kl import KullbackLeibler
from facebench_methods.kernels.martin import SOFTENING, Martin

SIZES = [(16, 14), (16, 12), (16, 8), (25, 13), (8, 6), (9, 3), (4, 2), (3, 1)]


def sequences(count, n_steps, n_features=30):
    random = np.random.default_rng(n_steps)
    common = random.normal(size=(n_steps, n_features)).cumsum(axis=0)
    return (common + random.normal(size=(count, n_steps, n_features))).astype(np.float32)


def distances(kernel, left, right):
    return kernel.pairwise(kernel.prepare(left), kernel.prepare(right))


@pytest.mark.parametrize(("n_steps", "order"), SIZES)
@pytest.mark.parametrize("horizon", [1, 3])
def test_martin_matches_the_subspace_angles(n_steps, order, horizon):
    X = sequences(6, n_steps)
    spans = [plain_forms.observability(plain_forms.own_model(y, order), horizon) for y in X]
    expected = [
        [plain_forms.martin_divergence(a, b, SOFTENING) for b in spans[2:]] for a in spans[:2]
    ]
    ours = distances(Martin(order=order, horizon=horizon), X[:2], X[2:])
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_martin_keeps_orthogonal_subspaces_at_a_finite_distance():
    X = sequences(2, 8)
    X[0, :, :15] = X[1, :, 15:] = 0
    assert distances(Martin(order=4), X[:1], X[1:])[0, 0] == pytest.approx(-8 * np.log(SOFTENING))


@pytest.mark.parametrize(("n_steps", "order"), SIZES)
def test_kl_matches_the_plain_form(n_steps, order):
    X = sequences(6, n_steps)
    models = [plain_forms.own_model(y, order) for y in X]
    variance = 0.2 * np.mean([model.x**2 for model in models[2:]])
    expected = [[plain_forms.kl_divergence(a, b, variance) for b in models[2:]] for a in models[:2]]
    ours = distances(KullbackLeibler(order=order, ridge=0.2).fit(X[2:]), X[:2], X[2:])
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def test_kl_of_sequences_that_use_few_states_matches_the_plain_form():
    # Their noise has rank 5, where a sequence that uses all 12 states has 3.
    steps = np.random.default_rng(0).normal(size=(4, 16, 5))
    X = (steps @ sequences(4, 5)).astype(np.float32)
    kernel = KullbackLeibler().fit(X)
    models = [plain_forms.own_model(y, 5) for y in X]
    expected = [plain_forms.kl_divergence(models[0], b, kernel.variance_) for b in models[1:]]
    np.testing.assert_allclose(distances(kernel, X[:1], X[1:])[0], expected, rtol=1e-4)


@pytest.mark.parametrize("kernel", [Martin, KullbackLeibler])
class TestBoth:
    def test_a_distance_depends_on_neither_threads_nor_neighbours(self, kernel):
        X = sequences(1000, 8)
        # These need axes of their own and noise of a higher rank, which their batch then gets too.
        X[0], X[1] = 0, X[1, :4].repeat(2, axis=0)
        fitted = kernel().fit(X)
        prepared = fitted.prepare(X)
        whole = fitted.pairwise(prepared, prepared)
        with joblib.parallel_config(n_jobs=3):
            np.testing.assert_array_equal(fitted.pairwise(prepared, prepared), whole)
        np.testing.assert_array_equal(distances(fitted, X[3:40], X[41:]), whole[3:40, 41:])
        np.testing.assert_allclose(distances(fitted, X[41:], X[3:40]), whole[41:, 3:40], rtol=1e-3)

    def test_flat_and_repetitive_sequences_are_nearest_to_themselves(self, kernel):
        X = sequences(4, 8)
        X[0], X[1], X[2] = 0, X[1, :2].repeat(4, axis=0), X[2, :4].repeat(2, axis=0)
        matrix = distances(kernel().fit(X), X, X)
        assert matrix.diagonal().max() < 1e-4
        assert matrix[~np.eye(4, dtype=bool)].min() > 0.1

    def test_refuses_to_compare_sequences_of_different_features(self, kernel):
        X = sequences(2, 8)
        with pytest.raises(ValueError, match="can't be compared"):
            distances(kernel().fit(X), X, X[:, :, :20])

    def test_empty_stacks(self, kernel):
        X = sequences(3, 8)
        assert distances(kernel().fit(X), X[:0], X).shape == (0, 3)
        assert distances(kernel().fit(X), X, X[:0]).shape == (3, 0)

    def test_refuses_an_order_that_the_sequences_cannot_have(self, kernel):
        X = sequences(2, 4)
        with pytest.raises(ParameterError, match=rf"{kernel.name}.order=3 .* 2 or less"):
            kernel(order=3).fit(X).prepare(X)
        with pytest.raises(ParameterError, match="at least 3 steps"):
            kernel().fit(X[:, :2]).prepare(X[:, :2])
