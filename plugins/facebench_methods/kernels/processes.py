"""Models of single samples as Gaussian processes, ready for the KL divergence."""

from dataclasses import dataclass

import numpy as np

from facebench import FloatArray
from facebench_methods.kernels.own_models import OwnModels

# Beside the added variance of 1, float32 can't see a variance below this.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Processes:
    """Each sample's model, in units in which the added variance r is 1."""

    observation: FloatArray
    """(count, n_features, order): C."""

    transition: FloatArray
    """(count, order, order): A."""

    noise: FloatArray
    """(count, order, order): N, with N Nᵀ = Q. The columns beyond Q's rank are zero."""

    factor: FloatArray
    """(count, order, order): L, the lower Cholesky factor of Q + I."""

    start: FloatArray
    """(count, order, 1): x₁ / √n."""

    course: FloatArray
    """(count, order, order): the lower triangular W, with W Wᵀ = (x₁x₁ᵀ + … + xₙ₋₁xₙ₋₁ᵀ) / n."""


def as_processes(models: OwnModels, variance: float) -> Processes:
    """Estimate each model's noise, and rescale so that the `variance` added to it is 1."""
    states = models.states / np.sqrt(variance)
    _, n_steps, order = states.shape
    innovations = states[:, 1:] - states[:, :-1] @ models.transition.mT
    covariance = innovations.mT @ innovations / (n_steps - 1)
    variances, axes = np.linalg.eigh(covariance)
    deviations = np.sqrt(np.where(variances > _NEGLIGIBLE, variances, 0))
    return Processes(
        models.observation,
        models.transition,
        (axes * deviations[:, None])[:, :, ::-1],
        np.linalg.cholesky(covariance + np.eye(order)),
        states[:, :1].mT / np.sqrt(n_steps),
        np.matrix_transpose(np.linalg.qr(states[:, :-1], mode="r")) / np.sqrt(n_steps),
    )
