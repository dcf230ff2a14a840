"""Sparse approximated nearest points in a kernel's feature space (Hu, Mian and Owens 2012).

With each set's frames X, mean μ and kernel PCA basis U, minimise over v, α and β

    ‖(μᵢ + Uᵢvᵢ) − (μⱼ + Uⱼvⱼ)‖² + λ₁(‖μᵢ + Uᵢvᵢ − Xᵢα‖² + ‖μⱼ + Uⱼvⱼ − Xⱼβ‖²) + λ₂‖α‖₁ + λ₃‖β‖₁

Every term depends on the frames only through their Gram matrices.

The paper's solver is accelerated proximal gradient. This one solves for v exactly, and alternates
that with coordinate descent on α and β. The problem is convex, so the minimum is the same.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
from sklearn.exceptions import ConvergenceWarning

from facebench import FloatArray
from facebench.base import Array, BoolArray
from facebench_methods.kernels.euclidean import squared_distances
from facebench_methods.literature import HU_2012
from facebench_methods.sets.local_models import VARIANCE, principal_weights, sample_frames
from facebench_methods.sets.set_kernel import SetKernel, spans

_MEDIAN_FRAMES = 1024

# Frames have length 1 in the feature space. Less variance than this is near float32's rounding.
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Hull:
    """A set's affine hull in the feature space."""

    frames: FloatArray
    """(n_frames, n_features), in the input space."""

    gram: FloatArray
    """(n_frames, n_frames): XᵀX."""

    weights: FloatArray
    """(1 + n_axes, n_frames): the rows that combine the frames into μ, and then into U."""

    products: FloatArray
    """(1 + n_axes, n_frames): [μ U]ᵀX."""

    def __len__(self) -> int:
        return len(self.frames)


def affine_hull(frames: FloatArray, gram: FloatArray, variance: float) -> Hull:
    """Find a set's mean and basis. Equal frames get one axis of length zero."""
    axes = principal_weights(gram, variance, _LEAST_VARIANCE)
    mean = np.full(len(gram), 1 / len(gram), np.float32)
    weights = np.vstack([mean, axes if len(axes) else 0 * mean])
    return Hull(frames, gram, weights, np.matmul(weights, gram, dtype=float).astype(np.float32))


class Ksanp(SetKernel[Hull]):
    """KSANP: the distance between two sets' nearest points that a few frames approximate.

    The points lie on the sets' affine hulls in a Gaussian kernel's feature space. The distance is
    the smooth part of the objective, times the sum of the hulls' dimensions. Equal sets are at 0.

    Parameters
    ----------
    gamma
        γ in exp(−γ d), in units of 1 / (the median distance between training sets).
    width
        Of the Gaussian exp(−‖x − y‖² / width), in units of the median squared distance between
        training frames.
    approximation
        λ₁, the weight of the distance from each point to its combination of frames.
    sparsity
        λ₂ and λ₃, as shares of ‖2 λ₁ Xᵀμ‖∞, at which no frame would be used for the mean.
    variance
        The share of a set's variance that its hull keeps.
    max_iter
        The most passes over the frames, for one pair of sets.
    """

    name = "ksanp"
    learns = True
    citations = (HU_2012,)

    def __init__(
        self,
        gamma: Annotated[float, Gt(0)] = 1.0,
        width: Annotated[float, Gt(0)] = 2.0,
        approximation: Annotated[float, Ge(1e-3)] = 0.01,
        sparsity: Annotated[float, Gt(0), Lt(1)] = 0.1,
        variance: Annotated[float, Gt(0), Le(1)] = VARIANCE,
        max_iter: Annotated[int, Ge(1)] = 20_000,
    ) -> None:
        self.gamma = gamma
        self.width = width
        self.approximation = approximation
        self.sparsity = sparsity
        self.variance = variance
        self.max_iter = max_iter

    def fit(self, X: Array) -> Self:
        some = sample_frames(X, _MEDIAN_FRAMES)
        self.mean_ = some.mean(axis=0)
        some -= self.mean_
        squares = squared_distances(some, some)
        self.median_ = float(np.median(squares[squares > 0])) if squares.any() else 1.0
        return self

    def model(self, frames: FloatArray) -> Hull:
        centred = frames - self.mean_
        gram = np.exp(squared_distances(centred, centred) / -(self.width * self.median_))
        return affine_hull(frames, gram, self.variance)

    def distances(
        self, left: Sequence[Hull], right: Sequence[Hull], wanted: BoolArray
    ) -> FloatArray:
        products = self._gaussian(left, right)
        for side in (left, right):
            parts = zip(side, spans(map(len, side)), strict=True)
            products = np.concatenate([hull.weights @ products[own] for hull, own in parts]).T
        rows, columns = (spans(len(hull.weights) for hull in side) for side in (left, right))
        distances = np.zeros(wanted.shape)
        for i, j in np.argwhere(wanted):
            smooth = self.objective(left[i], right[j], products[rows[i], columns[j]])[0]
            distances[i, j] = smooth * (len(left[i].weights) + len(right[j].weights) - 2)
        return distances

    def objective(self, left: Hull, right: Hull, cross: FloatArray) -> tuple[float, float]:
        """Return the smooth part and the L1 part of the least objective, or zeros for equal sets.

        Parameters
        ----------
        left, right
        cross : (1 + n_left_axes, 1 + n_right_axes)
            [μᵢ Uᵢ]ᵀ [μⱼ Uⱼ].
        """
        from facebench_methods.loops.sanp import nearest_points

        cross = cross.astype(float, order="C")
        cosines = cross[1:, 1:]
        inverse = np.linalg.inv(
            (1 + self.approximation) ** 2 * np.eye(cosines.shape[1]) - cosines.T @ cosines
        )
        smooth, sparse, converged = nearest_points(
            (left.gram, left.products),
            (right.gram, right.products),
            cross,
            inverse,
            self.approximation,
            self.sparsity,
            self.max_iter,
        )
        if not converged:
            message = f"ksanp stopped at its limit of {self.max_iter:,} iterations (max_iter)."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return smooth, sparse

    def _gaussian(self, left: Sequence[Hull], right: Sequence[Hull]) -> FloatArray:
        """Return the kernel between all frames of some sets and all frames of others."""
        x, y = (np.concatenate([hull.frames for hull in side]) for side in (left, right))
        x -= self.mean_
        y -= self.mean_
        exponents = x @ y.T
        exponents -= np.vecdot(x, x)[:, None] / 2
        exponents -= np.vecdot(y, y) / 2
        exponents *= 2 / (self.width * self.median_)
        return np.exp(exponents, out=exponents)
