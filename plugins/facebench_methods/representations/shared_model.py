"""One linear dynamic model for all samples, and each sample's place in it (Xu et al. 2014)."""

from typing import Literal, Self, TypeAlias

import numpy as np
from scipy import linalg

from facebench import FloatArray, ParameterError, Representation
from facebench.base import Array

Means: TypeAlias = Literal["predicted", "states"]

VARIANCE_FLOOR = 1e-2
"""The least eigenvalue of a pooled covariance, as a share of the mean square of its states."""

_BLOCK = 64


def principal_directions(centred: FloatArray, count: int) -> FloatArray:
    """Find the columns of C (Eq. 3). Those beyond the rank of the data are zero.

    Parameters
    ----------
    centred : (n_vectors, n_features)

    Returns
    -------
    (n_features, count), by falling variance
    """
    wide = len(centred) < centred.shape[1]
    products = (centred @ centred.T if wide else centred.T @ centred).astype(float)
    size = len(products)
    variances, vectors = linalg.eigh(products, subset_by_index=(max(size - count, 0), size - 1))
    # Below this, an eigenvalue of float32 products is rounding.
    real = variances > 1e-6 * variances[-1]
    vectors = vectors[:, real]
    if wide:
        vectors = centred.T @ vectors / np.sqrt(variances[real])
    return np.pad(vectors[:, ::-1], ((0, 0), (0, count - real.sum())))


def transition_matrix(states: FloatArray) -> FloatArray:
    """Fit A in x[j+1] = A x[j] by least squares (Eq. 4).

    Parameters
    ----------
    states : (n_samples, n_steps, order)

    Returns
    -------
    (order, order)
    """
    order = states.shape[-1]
    before = states[:, :-1].reshape(-1, order)
    after = states[:, 1:].reshape(-1, order)
    return np.asarray(np.linalg.lstsq(before, after, rcond=1e-5)[0].T)


def pooled_covariance(noise: FloatArray, states: FloatArray) -> FloatArray:
    """Average the samples' covariances, and lift the eigenvalues that a tiny set leaves at zero.

    Parameters
    ----------
    noise, states : (n_samples, n_steps, order)

    Returns
    -------
    (order, order)
    """
    steps = noise.reshape(-1, noise.shape[-1])
    variances, axes = np.linalg.eigh(steps.T @ steps / len(steps))
    floor = VARIANCE_FLOOR * np.mean(np.square(states)) or 1.0
    return np.asarray(axes * np.maximum(variances, floor) @ axes.T)


def noise_factors(noise: FloatArray, pooled: FloatArray, shrinkage: float) -> FloatArray:
    """Return each sample's upper triangular R, with RᵀR its covariance (Eq. 5) after shrinking.

    Parameters
    ----------
    noise : (n_samples, n_steps, order)
    pooled : (order, order)

    Returns
    -------
    (n_samples, order, order)
    """
    own = noise.mT @ noise / noise.shape[1]
    # A sample has fewer steps than the model has dimensions, so its own covariance is singular.
    return np.linalg.cholesky((1 - shrinkage) * own + shrinkage * pooled, upper=True)


class SharedModel(Representation):
    """The step of `ldm` that learns: sequences in, the rows [R U] of Eq. 10 out."""

    takes = ("sequences",)
    gives = ("models",)
    learns = "samples"

    def __init__(
        self,
        order: int = 40,
        shrinkage: float = 0.9,
        means: Means = "predicted",
        observation_noise: bool = False,
    ) -> None:
        self.order = order
        self.shrinkage = shrinkage
        self.means = means
        self.observation_noise = observation_noise

    def fit(self, X: Array, y: Array | None = None) -> Self:
        _, n_steps, n_features = X.shape
        blocks = 1 + self.observation_noise
        if n_steps < 2:
            raise ParameterError("A dynamic model needs sequences of at least 2 steps.")
        if blocks * self.order > n_features:
            raise ParameterError(
                f"ldm.order={self.order} is too high for steps of {n_features} features. "
                f"Set it to {n_features // blocks} or less."
            )
        self.mean_ = X.mean(axis=(0, 1), dtype=float).astype(np.float32)
        centred = X - self.mean_
        directions = principal_directions(centred.reshape(-1, n_features), blocks * self.order)
        self.directions_ = directions.astype(np.float32)
        states, residuals = self._project(centred)
        self.transition_ = transition_matrix(states)
        innovations = states[:, 1:] - states[:, :-1] @ self.transition_.T
        self.state_noise_ = pooled_covariance(innovations, states)
        if self.observation_noise:
            self.residual_noise_ = pooled_covariance(residuals, states)
        return self

    def transform(self, X: Array) -> FloatArray:
        starts = range(0, len(X), _BLOCK)
        return np.concatenate([self._models(X[start : start + _BLOCK]) for start in starts])

    def _project(self, centred: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the states, and what they miss along the next directions if that is wanted."""
        coordinates = (centred @ self.directions_).astype(float)
        return coordinates[..., : self.order], coordinates[..., self.order :]

    def _models(self, sequences: Array) -> FloatArray:
        states, residuals = self._project(sequences - self.mean_)
        predicted = states[:, :-1] @ self.transition_.T
        means = predicted if self.means == "predicted" else states[:, :-1]
        order, size = self.order, self.directions_.shape[1]
        models = np.zeros((len(states), size, size + means.shape[1]), np.float32)
        models[:, :order, :order] = noise_factors(
            states[:, 1:] - predicted, self.state_noise_, self.shrinkage
        )
        models[:, :order, size:] = means.mT
        if self.observation_noise:
            models[:, order:, order:size] = noise_factors(
                residuals, self.residual_noise_, self.shrinkage
            )
        return models
