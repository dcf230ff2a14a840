"""Support vector machines on a Gram matrix, and their tuning along the path of C.

While tuning, each C starts from the solution for the C below it. On an indefinite Gram matrix the
solution is a local optimum, which need not be libsvm's.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import clone

from facebench import Classifier, Context, FloatArray
from facebench.base import Array, Fold, Value
from facebench_methods.classifiers.dual import Machines
from facebench_methods.literature import CHANG_2011

# With fewer support vectors than this share, and many weights, a sparse product is the faster.
_SPARSE_SHARE, _MANY_WEIGHTS = 0.15, 50_000

# So many samples' kernel values stay in the processor's cache during that product.
_SAMPLES_AT_ONCE = 32


class SupportVectorMachine(Classifier):
    """What the SVM and the SVR share: machines per target, and tuning along the path of C."""

    citations = (CHANG_2011,)
    diagnostic_descriptions: ClassVar[Mapping[str, str]] = {
        "support_share": "The fraction of the training samples that are support vectors, as a "
        "mean over the machines. A value near 1 means that almost every sample "
        "is one."
    }

    C: float
    max_iter: int
    weights_: csr_array
    biases_: FloatArray

    def solve(self, gram: FloatArray, y: Array, costs: Sequence[float]) -> list[Machines]:
        """Learn how outputs map to predictions, and fit the machines for each ascending cost."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array) -> Self:
        return self._adopt(self.solve(np.asarray(X), np.asarray(y), [self.C])[0])

    def outputs(self, X: Array) -> FloatArray:
        """Evaluate all the machines: (n, n_machines)."""
        weights, X = self.weights_, np.asarray(X)
        if prod(weights.shape) < _MANY_WEIGHTS or self._support_share > _SPARSE_SHARE:
            return np.asarray(X @ weights.toarray().T + self.biases_)
        outputs = np.empty((len(X), len(self.biases_)))
        for start in range(0, len(X), _SAMPLES_AT_ONCE):
            rows = slice(start, start + _SAMPLES_AT_ONCE)
            outputs[rows] = (weights @ np.ascontiguousarray(X[rows].T, float)).T + self.biases_
        return outputs

    def diagnostics(self) -> Mapping[str, float]:
        return {"support_share": self._support_share}

    def export(self) -> dict[str, Array]:
        return super().export() | {"weights_": self.weights_.toarray()}

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        super().restore(arrays)
        self.weights_ = csr_array(arrays["weights_"])
        return self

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

    @property
    def _support_share(self) -> float:
        return float(self.weights_.nnz / prod(self.weights_.shape))

    def _adopt(self, machines: Machines) -> Self:
        self.weights_, self.biases_ = machines.weights, machines.biases
        return self
