"""The support vector machine: one versus all for classes, and regression for numbers."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Lt

from facebench import FloatArray
from facebench.base import Array, TargetType, Value
from facebench_methods.angles import angle_levels
from facebench_methods.classifiers.dual import Machines, solve_path
from facebench_methods.classifiers.support_vectors import SupportVectorMachine
from facebench_methods.classifiers.svr import regression_path
from facebench_methods.targets import ALL_TASKS, clip_to_range, type_of

_TUBE = 0.1


class Svm(SupportVectorMachine):
    """One-versus-all support vector machine.

    For pose, yaw and pitch are classified apart. Continuous angles are binned. Numbers are
    regressed, within their range and with a tube of a tenth of their standard deviation.

    Parameters
    ----------
    C
        The cost of a sample inside the margin.
    max_iter
        The most iterations for one class.
    target_type
        Filled in from the task.
    """

    name = "svm"
    tasks = ALL_TASKS
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"C": (1.0, 10.0, 100.0)}
    range_: FloatArray = np.empty(0)
    """For numbers, the lowest and the highest that were trained on."""

    def __init__(
        self,
        C: Annotated[float, Gt(0)] = 100.0,
        max_iter: Annotated[int, Ge(1), Lt(2**31)] = 200_000,
        target_type: TargetType | None = None,
    ) -> None:
        self.C = C
        self.max_iter = max_iter
        self.target_type = target_type

    def solve(self, gram: FloatArray, y: Array, costs: Sequence[float]) -> list[Machines]:
        self.range_ = np.empty(0)
        if type_of(y, self.target_type) == "numbers":
            self.range_ = np.array([y.min(axis=0), y.max(axis=0)], float)
            outputs = y.reshape(len(y), -1)
            return regression_path(gram, outputs, costs, _TUBE * outputs.std(axis=0), self.max_iter)
        problems = [np.unique(y, return_inverse=True)] if y.ndim == 1 else [*map(angle_levels, y.T)]
        self.classes_ = np.concatenate([levels for levels, _ in problems])
        # For pose, `classes_` holds the yaw levels and then the pitch levels.
        self.n_yaws_ = len(problems[0][0]) if y.ndim == 2 else 0
        own = [np.arange(len(levels))[:, None] == members for levels, members in problems]
        return solve_path(gram, 2 * np.vstack(own).view(np.int8) - 1, costs, self.max_iter)

    def decision_function(self, X: Array) -> FloatArray:
        """Return each class's signed margin: (n, n_classes)."""
        return self.outputs(X)

    def predict(self, X: Array) -> Array:
        scores = self.outputs(X)
        if len(self.range_):
            return clip_to_range(scores, self.range_)
        if not self.n_yaws_:
            return np.asarray(self.classes_[scores.argmax(axis=1)])
        yaws, pitches = np.hsplit(scores, [self.n_yaws_])
        best = np.column_stack([yaws.argmax(axis=1), self.n_yaws_ + pitches.argmax(axis=1)])
        return np.asarray(self.classes_[best])
