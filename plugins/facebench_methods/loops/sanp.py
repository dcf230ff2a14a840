"""The sparse approximated nearest points of two affine hulls, by block coordinate descent.

Given α and β, the best v solves a small linear system. Given v, α and β are two separate lassos.
As λ₁ is small, v hardly moves with α and β, so alternating converges about as fast as the lassos.
Proximal gradient steps on all variables at once would be held to the curvature in v, and would
touch every frame, where most have no weight.
"""

import numpy as np

from facebench import FloatArray
from facebench.base import IntArray
from facebench_methods.loops.compiling import cached_njit

_compiled = cached_njit(nogil=True, fastmath={"reassoc", "contract"})

TOLERANCE = 1e-4
"""The most by which a lasso's conditions of optimality may be broken, as a share of its penalty."""

_PASSES = 8
"""Over the frames, between two updates of v."""

# A Gaussian kernel's mean determines the frames, so sets whose means are this close are equal.
_EQUAL = 1e-5


@_compiled
def nearest_points(
    left: tuple[FloatArray, FloatArray],
    right: tuple[FloatArray, FloatArray],
    cross: FloatArray,
    inverse: FloatArray,
    approximation: float,
    sparsity: float,
    max_iter: int,
) -> tuple[float, float, bool]:
    """Return the objective's smooth part and L1 part at its minimum, and whether that was reached.

    Parameters
    ----------
    left, right
        Each set's XᵀX, (n_frames, n_frames), and [μ U]ᵀX, (1 + n_axes, n_frames).
    cross : (1 + n_left_axes, 1 + n_right_axes)
        [μᵢ Uᵢ]ᵀ [μⱼ Uⱼ]. Without its first row and column, it is C.
    inverse : (n_right_axes, n_right_axes)
        Of (1 + λ₁)² I − CᵀC.
    approximation, sparsity, max_iter
        As for `Ksanp`.
    """
    (gram_i, products_i), (gram_j, products_j) = left, right
    mean_i, mean_j = _row_means(products_i), _row_means(products_j)  # [μ U]ᵀμ
    apart = mean_i[0] + mean_j[0] - 2 * cross[0, 0]
    if apart < _EQUAL:
        return 0.0, 0.0, True
    cosines, diagonal = cross[1:, 1:].copy(), 1 + approximation
    pull_i, pull_j = cross[1:, 0] - mean_i[1:], cross[0, 1:] - mean_j[1:]  # Uᵀ(other μ − own μ)
    limit_i, limit_j = sparsity * products_i[0].max(), sparsity * products_j[0].max()
    alpha, beta = np.zeros(len(gram_i)), np.zeros(len(gram_j))
    fitted_i, fitted_j = np.zeros(len(gram_i)), np.zeros(len(gram_j))  # XᵀXα and XᵀXβ
    order_i, order_j = np.arange(len(gram_i)), np.arange(len(gram_j))
    passes = 0
    while True:
        side_i = pull_i + approximation * (_times(products_i[1:], alpha) - mean_i[1:])
        side_j = pull_j + approximation * (_times(products_j[1:], beta) - mean_j[1:])
        v_j = _times(inverse, diagonal * side_j + _weighted_rows(cosines, side_i))
        v_i = (side_i + _times(cosines, v_j)) / diagonal
        target_i = products_i[0] + _weighted_rows(products_i[1:], v_i)  # Xᵀ(μ + Uv)
        target_j = products_j[0] + _weighted_rows(products_j[1:], v_j)
        converged = _is_optimal(alpha, target_i - fitted_i, limit_i)
        converged &= _is_optimal(beta, target_j - fitted_j, limit_j)
        if converged or passes >= max_iter:
            break
        for _ in range(min(_PASSES, max_iter - passes)):
            passes += 1
            _lasso_pass(gram_i, target_i, limit_i, alpha, fitted_i, order_i, passes)
            _lasso_pass(gram_j, target_j, limit_j, beta, fitted_j, order_j, passes)
    between = apart + _dot(v_i, v_i - 2 * pull_i - 2 * _times(cosines, v_j))
    between += _dot(v_j, v_j - 2 * pull_j)
    misfit = mean_i[0] + _dot(v_i, v_i + 2 * mean_i[1:]) + _dot(alpha, fitted_i - 2 * target_i)
    misfit += mean_j[0] + _dot(v_j, v_j + 2 * mean_j[1:]) + _dot(beta, fitted_j - 2 * target_j)
    sparse = 2 * approximation * (limit_i * np.abs(alpha).sum() + limit_j * np.abs(beta).sum())
    return max(between + approximation * misfit, 0.0), sparse, converged


@_compiled
def _lasso_pass(
    gram: FloatArray,
    target: FloatArray,
    limit: float,
    weights: FloatArray,
    fitted: FloatArray,
    order: IntArray,
    seed: int,
) -> None:
    """Lower ½ wᵀ K w − targetᵀ w + limit ‖w‖₁ along each coordinate, for K with a unit diagonal.

    The order is shuffled, since a fixed one is very slow on frames that are all alike.
    """
    state, count = seed, len(order)
    for place in range(count):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        other = place + (state * (count - place) >> 31)
        order[place], order[other] = order[other], order[place]
        frame = order[place]
        free = weights[frame] + target[frame] - fitted[frame]
        step = free - min(max(free, -limit), limit) - weights[frame]
        if step:
            weights[frame] += step
            for k in range(count):
                fitted[k] += step * gram[frame, k]


@_compiled
def _is_optimal(weights: FloatArray, slopes: FloatArray, limit: float) -> bool:
    for k in range(len(weights)):
        excess = abs(slopes[k] - limit * np.sign(weights[k])) - (0.0 if weights[k] else limit)
        if excess > TOLERANCE * limit:
            return False
    return True


@_compiled
def _dot(one: FloatArray, other: FloatArray) -> float:
    total = 0.0
    for k in range(len(one)):
        total += one[k] * other[k]
    return total


@_compiled
def _times(matrix: FloatArray, vector: FloatArray) -> FloatArray:
    result = np.zeros(len(matrix))
    for row in range(len(matrix)):
        result[row] = _dot(matrix[row], vector)
    return result


@_compiled
def _row_means(matrix: FloatArray) -> FloatArray:
    return _times(matrix, np.zeros(matrix.shape[1]) + 1 / matrix.shape[1])


@_compiled
def _weighted_rows(matrix: FloatArray, weights: FloatArray) -> FloatArray:
    result = np.zeros(matrix.shape[1])
    for row in range(len(matrix)):
        weight = weights[row]
        for k in range(len(result)):
            result[k] += weight * matrix[row, k]
    return result
