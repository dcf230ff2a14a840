"""Support vector machines on a Gram matrix, solved by libsvm (Chang and Lin 2011)."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from facebench import Classifier, Context, FloatArray
from facebench.base import Array, Fold, Value
from facebench_methods.centring import centre_gram
from facebench_methods.classifiers.solvers import Loss, fastest_solver
from facebench_methods.literature import CHANG_2011


@dataclass(frozen=True)
class Machines:
    """Functions f(x) = Σᵢ wᵢ k(x, xᵢ) + b on one training set."""

    weights: FloatArray
    """(n_machines, n_training)"""

    biases: FloatArray
    """(n_machines,)"""


def solve_path(
    gram: FloatArray,
    targets: FloatArray,
    costs: Sequence[float],
    loss: Loss,
    max_iter: int,
    tube_widths: FloatArray | None = None,
) -> Iterator[Machines]:
    """Fit a machine to each row of `targets`, for each of the ascending `costs`.

    A solution with no multiplier at its bound C meets the optimality conditions of every larger C
    too, so it is not solved again.

    Parameters
    ----------
    gram : (n, n)
    targets : (n_machines, n)
        ±1 for the hinge loss, and any values for the ε-insensitive tube.
    tube_widths : (n_machines,)
        ε, for the tube.
    """
    # Centring changes only the biases, but libsvm rounds entries to float32 and needs their digits.
    means, gram = centre_gram(gram)
    weights, biases = np.zeros(targets.shape), np.zeros(len(targets))
    bounded = np.ptp(targets, axis=1) > 0
    biases[~bounded] = targets[~bounded, 0]
    solve = fastest_solver()
    for cost in costs:
        weights, stopped = weights.copy(), False
        for machine in np.flatnonzero(bounded):
            width = 0.0 if tube_widths is None else tube_widths[machine]
            solution = solve(gram, targets[machine], loss, cost, width, max_iter)
            weights[machine] = 0
            weights[machine, solution.support] = solution.weights
            biases[machine] = solution.bias
            stopped |= solution.stopped
        bounded &= np.abs(weights).max(axis=1) >= cost
        if stopped:
            message = f"libsvm stopped at its limit of {max_iter:,} iterations (max_iter)."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        yield Machines(weights, biases - weights @ means)


class SupportVectorMachine(Classifier):
    """What the SVM and the SVR share: machines per target, and tuning along the path of C."""

    citations = (CHANG_2011,)
    diagnostic_descriptions: ClassVar[Mapping[str, str]] = {
        "support_share": "The fraction of the training samples that are support vectors, as a "
        "mean over the machines. Near 1, a machine leans on every sample."
    }

    C: float
    max_iter: int
    weights_: FloatArray
    biases_: FloatArray

    def solve(self, gram: FloatArray, y: Array, costs: Sequence[float]) -> Iterator[Machines]:
        """Learn how outputs map to predictions, then yield the machines for each ascending cost."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array) -> Self:
        return self._adopt(next(self.solve(np.asarray(X), np.asarray(y), [self.C])))

    def outputs(self, X: Array) -> FloatArray:
        """Evaluate all the machines: (n, n_machines)."""
        return np.asarray(X @ self.weights_.T + self.biases_)

    def diagnostics(self) -> Mapping[str, float]:
        return {"support_share": float(np.mean(self.weights_ != 0))}

    def try_candidates(
        self,
        X: Array,
        y: Array,
        folds: Sequence[Fold],
        candidates: Sequence[Mapping[str, Value]],
        context: Context | None = None,
    ) -> Iterator[Sequence[Array]]:
        models = [clone(self).set_params(**candidate) for candidate in candidates]
        paths: dict[tuple[Value, ...], list[int]] = {}
        for index in sorted(range(len(models)), key=lambda index: models[index].C):
            others = models[index].get_params() | {"C": None}
            paths.setdefault(tuple(others.values()), []).append(index)

        for fold in folds:
            training, held_out = self.split(X, fold)
            predictions = {}
            for path in paths.values():
                model = models[path[0]]
                solutions = model.solve(training, y[fold.fit], [models[i].C for i in path])
                for index, machines in zip(path, solutions, strict=True):
                    predictions[index] = model._adopt(machines).predict(held_out)
            yield [predictions[index] for index in range(len(models))]

    def _adopt(self, machines: Machines) -> Self:
        self.weights_, self.biases_ = machines.weights, machines.biases
        return self
