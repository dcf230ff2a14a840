"""Pose by support vector regression (Li, Gong and Liddell 2000)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Lt
from scipy.sparse import diags_array

from facebench import FloatArray
from facebench.base import Array, Value
from facebench_methods.classifiers.dual import Machines, solve_path
from facebench_methods.classifiers.support_vectors import SupportVectorMachine


def regression_path(
    gram: FloatArray, y: Array, costs: Sequence[float], epsilon: float | FloatArray, max_iter: int
) -> list[Machines]:
    """Run `solve_path` on (n, n_outputs) numbers, with each output standardised."""
    outputs = y.T.astype(float)
    units = np.where(np.ptp(outputs, axis=1) > 0, outputs.std(axis=1), 1.0)
    targets, widths = outputs / units[:, None], epsilon / units
    return [
        Machines(diags_array(units) @ machines.weights, machines.biases * units)
        for machines in solve_path(gram, targets, costs, max_iter, widths)
    ]


class SvrPose(SupportVectorMachine):
    """Support vector regression of yaw and of pitch.

    Predictions are kept within the range of the training angles.

    Parameters
    ----------
    C
        The cost of an error, with each angle in units of its standard deviation.
    epsilon
        The error that costs nothing, in degrees.
    max_iter
        The most iterations for one angle.
    """

    name = "svr-pose"
    tasks = ("pose",)
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"C": (1.0, 10.0)}

    def __init__(
        self,
        C: Annotated[float, Gt(0)] = 1.0,
        epsilon: Annotated[float, Ge(0)] = 2.0,
        max_iter: Annotated[int, Ge(1), Lt(2**31)] = 1_000_000,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.max_iter = max_iter

    def solve(self, gram: FloatArray, y: Array, costs: Sequence[float]) -> list[Machines]:
        self.lowest_, self.highest_ = y.min(axis=0).astype(float), y.max(axis=0).astype(float)
        return regression_path(gram, y, costs, self.epsilon, self.max_iter)

    def predict(self, X: Array) -> FloatArray:
        return np.asarray(np.clip(self.outputs(X), self.lowest_, self.highest_))
