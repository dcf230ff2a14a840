"""Kernel ridge regression on numbers, on class indicators, or on soft labels for pose.

It minimises ‖Y − K W − 1 bᵀ‖² + λ tr(Wᵀ K W). With K and Y centred, W = (K + λI)⁻¹ Y.

Tuning simply refits: three folds' Cholesky factors cost less than a third of the one inverse from
which all held-out predictions would follow.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Ge
from scipy import linalg

from facebench import Classifier, FloatArray
from facebench.base import Array, TargetType, Value
from facebench_methods.centring import centre_gram
from facebench_methods.classifiers.soft_labels import peak_poses, pose_grid, soft_labels
from facebench_methods.targets import ALL_TASKS, type_of

# Over the centred Gram matrix's trace. From this penalty on, a Cholesky factor in float32 errs by
# at most about ten times what the rounding of that matrix costs anyway. The worst case is rank 1
# with random labels: 4% of the targets' range at this penalty, and less in proportion above it.
_SINGLE_PENALTY = 5e-7

# Only so many samples' kernel values are held in float64 at a time.
_SAMPLES_AT_ONCE = 512


def ridge_fit(
    gram: FloatArray, targets: FloatArray, penalty: float
) -> tuple[FloatArray, FloatArray]:
    """Return the weights (n, n_outputs) and the biases (n_outputs,) for (n, n_outputs) targets."""
    offsets = targets.mean(axis=0)
    scatter = np.trace(gram, dtype=float) - len(gram) * gram.mean(dtype=float)
    single = gram.dtype == np.float32 and penalty > _SINGLE_PENALTY * scatter
    try:
        means, system = _system(gram, penalty, np.float32 if single else np.float64)
        factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        spreads = np.abs(targets - offsets).max(axis=0) + np.finfo(float).tiny
        right = ((targets - offsets) / spreads).astype(system.dtype, order="F")
        weights = linalg.cho_solve(factor, right, overwrite_b=True, check_finite=False) * spreads
    except linalg.LinAlgError:
        # An indefinite kernel has no minimum, but the same equations give its stationary point.
        means, system = _system(gram, penalty, np.float64)
        weights = linalg.solve(system, targets - offsets, assume_a="sym", overwrite_a=True)
    weights -= weights.mean(axis=0)
    return weights, offsets - means @ weights


def _system(
    gram: FloatArray, penalty: float, dtype: type[np.floating]
) -> tuple[FloatArray, FloatArray]:
    means, system = centre_gram(gram, dtype)
    system[np.diag_indices_from(system)] += penalty
    # The transpose of a symmetric matrix is the order that LAPACK can overwrite.
    return means, system.T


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
            return np.asarray(np.clip(scores.reshape(-1, *self.range_.shape[1:]), *self.range_))
        if self.for_pose_:
            return peak_poses(scores, self.yaws_, self.pitches_, self.continuous_, self.possible_)
        return np.asarray(self.classes_[scores.argmax(axis=1)])
