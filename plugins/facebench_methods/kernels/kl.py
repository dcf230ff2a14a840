"""The Kullback–Leibler kernel (Xu et al. 2014, Eq. 18, after Chan and Vasconcelos 2005)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

from annotated_types import Ge, Gt

from facebench import DistanceKernel, FloatArray
from facebench.base import Array, Value
from facebench_methods.kernels.own_models import (
    DORETTO_2003,
    choose_order,
    fit_own_models,
    state_power,
)
from facebench_methods.kernels.processes import Processes, as_processes

USUAL_ORDER = 12


class KullbackLeibler(DistanceKernel):
    """KL: exp(−γ · symmetrised divergence) of a model per sample.

    One model is mapped into the other's state space, and their steps are compared there as
    Gaussians. The kernel isn't positive semi-definite.

    Parameters
    ----------
    gamma
        γ, in units of 1 / (the median divergence between training samples).
    order
        The dimension of a model's states, at most the number of steps less 2. By default 12, or
        that limit if it is lower.
    ridge
        The variance added to each model's noise, as a share of the mean squared training state.
    """

    name = "kl"
    takes = ("sequences",)
    learns = True
    threaded = True
    citations = (DORETTO_2003,)
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (2.0, 3.0, 4.0, 6.0)}

    def __init__(
        self,
        gamma: Annotated[float, Gt(0)] = 3.0,
        order: Annotated[int, Ge(1)] | None = None,
        ridge: Annotated[float, Ge(1e-3)] = 0.3,
    ) -> None:
        self.gamma = gamma
        self.order = order
        self.ridge = ridge

    def fit(self, X: Array) -> Self:
        self.order_ = choose_order(self.name, self.order, USUAL_ORDER, X)
        self.variance_ = self.ridge * state_power(X, self.order_) or 1.0
        return self

    def prepare(self, X: Array) -> Processes:
        return as_processes(fit_own_models(X, self.order_), self.variance_)

    def pairwise(self, left: Processes, right: Processes) -> FloatArray:
        from facebench_methods.loops.kl import kl_divergences

        return kl_divergences(left, right)
