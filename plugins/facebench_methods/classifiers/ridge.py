"""Kernel ridge regression on numbers, on class indicators, or on soft labels for pose.

It minimises ‖Y − K W − 1 bᵀ‖² + λ tr(Wᵀ K W). With K and Y centred, W = (K + λI)⁻¹ Y.

What K can't fit is divided by λ, so a small λ gives large weights, which magnify the rounding of K
however exactly the system is solved. If K has a low rank, those parts of W lie in its null space
and add nothing else, so they are left out. Otherwise only a larger λ helps.

Tuning simply refits: three folds' Cholesky factors cost less than a third of the one inverse from
which all held-out predictions would follow.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Ge
from scipy import linalg
from sklearn.utils.extmath import randomized_range_finder

from facebench import Classifier, FloatArray
from facebench.base import Array, TargetType, Value
from facebench_methods.centring import centre_gram
from facebench_methods.classifiers.soft_labels import peak_poses, pose_grid, soft_labels
from facebench_methods.targets import ALL_TASKS, clip_to_range, type_of

# Errors from rounding, as shares of the targets' spread: the first needs no remedy, and no fit may
# exceed the second.
_NEGLIGIBLE_ERROR, _LARGEST_ERROR = 1e-3, 0.05

# The highest rank that counts as low. It covers a linear kernel on embeddings of 512 numbers.
_LOW_RANK = 600

# Only so many samples' kernel values are held in float64 at a time.
_SAMPLES_AT_ONCE = 512


def ridge_fit(
    gram: FloatArray, targets: FloatArray, penalty: float
) -> tuple[FloatArray, FloatArray]:
    """Return the weights (n, n_outputs) and the biases (n_outputs,) for (n, n_outputs) targets."""
    offsets = targets.mean(axis=0)
    spreads = np.abs(targets - offsets).max(axis=0) + np.finfo(float).tiny
    weights = _weights(gram, (targets - offsets) / spreads, penalty) * spreads
    weights -= weights.mean(axis=0)
    return weights, offsets - gram.mean(axis=0, dtype=float) @ weights


def _weights(gram: FloatArray, targets: FloatArray, penalty: float) -> FloatArray:
    """Solve for centred targets within ±1, without letting the Gram matrix's rounding through."""
    dtype = np.float32 if gram.dtype == np.float32 else np.float64
    rounding = float(np.finfo(dtype).eps * np.abs(gram.diagonal()).max())

    def error(weights: FloatArray) -> float:
        return rounding * float(np.linalg.norm(weights, axis=0).max())

    weights = _solve(gram, targets, penalty, dtype)
    if error(weights) <= _NEGLIGIBLE_ERROR:
        return weights
    if eigenpairs := _low_rank_eigenpairs(gram, noise=2 * rounding * np.sqrt(len(gram))):
        values, vectors = eigenpairs
        return np.asarray(vectors / (values + penalty) @ (vectors.T @ targets))
    used = penalty
    while error(weights := _solve(gram, targets, used, np.float64)) > _LARGEST_ERROR:
        used *= 10
    if used > penalty:
        message = (
            f"ridge raised its penalty from {penalty:g}, at which rounding errors would dominate "
            "the fit."
        )
        warnings.warn(message, linalg.LinAlgWarning, stacklevel=2)
    return weights


def _solve(
    gram: FloatArray, targets: FloatArray, penalty: float, dtype: type[np.floating]
) -> FloatArray:
    try:
        system = _system(gram, penalty, dtype)
        factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        right = targets.astype(dtype, order="F")
        return np.asarray(linalg.cho_solve(factor, right, overwrite_b=True, check_finite=False))
    except linalg.LinAlgError:
        # An indefinite kernel has no minimum, but the same equations give its stationary point.
        system = _system(gram, penalty, np.float64)
        return np.asarray(linalg.solve(system, targets, assume_a="sym", overwrite_a=True))


def _system(gram: FloatArray, penalty: float, dtype: type[np.floating]) -> FloatArray:
    _, system = centre_gram(gram, dtype)
    system[np.diag_indices_from(system)] += penalty
    # The transpose of a symmetric matrix is the order that LAPACK can overwrite.
    return system.T


def _low_rank_eigenpairs(gram: FloatArray, noise: float) -> tuple[FloatArray, FloatArray] | None:
    """Return the centred matrix's eigenpairs above the noise, if a gap parts them from the rest."""
    _, centred = centre_gram(gram)
    span = randomized_range_finder(
        centred, size=min(len(gram), _LOW_RANK), n_iter=0, random_state=0
    )
    values, vectors = linalg.eigh(span.T @ centred @ span, driver="evd")
    kept = np.abs(values) > noise
    if kept.all() or (np.abs(values[kept]) < 10 * noise).any():
        return None
    return values[kept], span @ vectors[:, kept]


class Ridge(Classifier):
    """Kernel ridge regression, with soft labels for pose.

    For labels, it regresses an indicator of each class. For pose, it regresses a Gaussian around
    the true pose on a grid of poses, and predicts the peak. Numbers are regressed as they are,
    and predictions kept within their range.

    Parameters
    ----------
    penalty
        λ, which is added to the diagonal of the Gram matrix.
    softness
        The standard deviation of a soft label, in degrees.
    target_type
        Filled in from the task.
    """

    name = "ridge"
    tasks = ALL_TASKS
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"penalty": (0.003, 0.03, 0.3, 3.0)}
    range_: FloatArray = np.empty(0)
    """For numbers, the lowest and the highest that were trained on."""

    def __init__(
        self,
        penalty: Annotated[float, Ge(1e-6)] = 0.03,
        softness: Annotated[float, Ge(1)] = 30.0,
        target_type: TargetType | None = None,
    ) -> None:
        self.penalty = penalty
        self.softness = softness
        self.target_type = target_type

    def fit(self, X: Array, y: Array) -> Self:
        self.weights_, self.biases_ = ridge_fit(np.asarray(X), self._encode(y), self.penalty)
        return self

    def decision_function(self, X: Array) -> FloatArray:
        """Return the regressed indicator of each class, or the soft label of each grid point."""
        scores = np.empty((len(X), len(self.biases_)))
        for start in range(0, len(X), _SAMPLES_AT_ONCE):
            rows = slice(start, start + _SAMPLES_AT_ONCE)
            scores[rows] = X[rows] @ self.weights_ + self.biases_
        return scores

    def predict(self, X: Array) -> Array:
        return self._decode(self.decision_function(X))

    def _encode(self, y: Array) -> FloatArray:
        """Fit the encoding of the target, and return the encoded targets."""
        y = np.asarray(y)
        self.range_ = np.empty(0)
        target_type = type_of(y, self.target_type)
        self.for_pose_ = target_type == "angles"
        if target_type == "numbers":
            self.range_ = np.array([y.min(axis=0), y.max(axis=0)], float)
            return np.asarray(y, float).reshape(len(y), -1)
        if self.for_pose_:
            self.yaws_, self.pitches_, self.continuous_, self.possible_ = pose_grid(y.astype(float))
            return soft_labels(y, self.yaws_, self.pitches_, self.softness)
        self.classes_ = np.unique(y)
        return np.asarray(y[:, None] == self.classes_, float)

    def _decode(self, scores: FloatArray) -> Array:
        if len(self.range_):
            return clip_to_range(scores, self.range_)
        if self.for_pose_:
            return peak_poses(scores, self.yaws_, self.pitches_, self.continuous_, self.possible_)
        return np.asarray(self.classes_[scores.argmax(axis=1)])
