"""The Martin kernel (Xu et al. 2014, Eq. 17), from the angles between observability subspaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le

from facebench import DistanceKernel, FloatArray
from facebench.base import Array, Value
from facebench_methods.kernels.own_models import (
    DORETTO_2003,
    choose_order,
    fit_own_models,
)

USUAL_ORDER = 14

SOFTENING = 1e-4
"""ε in −Σ ln((cos²θ + ε²) / (1 + ε²)), which keeps a right angle at a finite distance."""


@dataclass(frozen=True)
class Subspaces:
    """Orthonormal bases of [C; CA; CA²; …], each kept as the factors of [C P₀; C P₁; C P₂; …]."""

    observation: FloatArray
    """(count, n_features, order): C."""

    mixing: FloatArray
    """(count, horizon, order, order): P."""


class Martin(DistanceKernel):
    """Martin: exp(γ Σ ln cos²θ) between a model per sample.

    θ are the principal angles between two models' observability subspaces. The kernel isn't
    positive semi-definite.

    Parameters
    ----------
    gamma
        γ, in units of 1 / (the median of −Σ ln cos²θ between training samples).
    order
        The dimension of a model's states, at most the number of steps less 2. By default 14, or
        that limit if it is lower.
    horizon
        How many blocks of [C; CA; CA²; …] span a subspace.
    """

    name = "martin"
    takes = ("sequences",)
    threaded = True
    citations = (DORETTO_2003,)
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (2.0, 3.0, 4.0, 6.0)}

    def __init__(
        self,
        gamma: Annotated[float, Gt(0)] = 4.0,
        order: Annotated[int, Ge(1)] | None = None,
        horizon: Annotated[int, Ge(1), Le(16)] = 3,
    ) -> None:
        self.gamma = gamma
        self.order = order
        self.horizon = horizon

    def prepare(self, X: Array) -> Subspaces:
        order = choose_order(self.name, self.order, USUAL_ORDER, X)
        models = fit_own_models(X, order)
        powers = [np.linalg.matrix_power(models.transition, step) for step in range(self.horizon)]
        # C is orthonormal, so it is enough to orthonormalise [I; A; A²; …].
        mixing = np.linalg.qr(np.concatenate(powers, axis=1)).Q
        return Subspaces(models.observation, mixing.reshape(len(X), self.horizon, order, order))

    def pairwise(self, left: Subspaces, right: Subspaces) -> FloatArray:
        from facebench_methods.loops.martin import martin_divergences

        observations = left.observation, right.observation
        return martin_divergences(
            observations, (left.mixing, right.mixing), SOFTENING, left is right
        )
