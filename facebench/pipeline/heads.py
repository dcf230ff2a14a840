"""The usual head, of kernels and a classifier, and the choice of a method's head."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import scipy.linalg
from sklearn.base import clone
from sklearn.utils import gen_batches

from facebench._archive import prefixed, under
from facebench.base.classifier import Answer, Classifier
from facebench.base.context import Context
from facebench.base.head import Head
from facebench.base.kinds import Array, FloatArray, object_array
from facebench.base.method import Method, WeightedKernels
from facebench.base.task import Task
from facebench.pipeline.fitted import (
    FittedClassifier,
    FittedKernel,
    combine,
    diagonal_of,
    scales_of,
)

_ROWS_AT_ONCE = 1024


def head_of(method: Method, task: Task | None) -> Head:
    """Return the unfitted head that a task supplies, or else the usual one."""
    supplied = task.head(method) if task else None
    return supplied or ClassifierHead(method.kernels, method.classifier, method.is_definite)


class ClassifierHead(Head):
    """A classifier on the weighted mean of some Gram matrices or, without kernels, on vectors.

    A comparison computes the pairwise matrices apart, to share them between splits and candidates.
    It then enters at `fit_matrices` and `answer_matrices`.

    Parameters
    ----------
    kernels, classifier
    definite
        Whether the Gram matrix is known to be positive semi-definite. If not, it is tested.
    """

    def __init__(self, kernels: WeightedKernels, classifier: Classifier, definite: bool) -> None:
        self.kernels = kernels
        self.classifier = classifier
        self.definite = definite

    def fit(self, features: Sequence[Array], y: Array, context: Context | None = None) -> Self:
        branches = zip(self.kernels, features, strict=False)
        self._keep([FittedKernel.fit(kernel, X) for (kernel, _), X in branches])
        matrices = [fitted.pairwise() for fitted in self.fitted_kernels_]
        return self.fit_matrices(matrices or features, y, context)

    def fit_matrices(self, matrices: Sequence[Array], y: Array, context: Context | None) -> Self:
        """Fit on each branch's (n_reference, n_reference) pairwise matrix, or on the vectors."""
        self.scales_ = scales_of(self.kernels, matrices)
        X = combine(self.kernels, matrices, self.scales_)
        self.diagnostics_ = {}
        if "gram" in self.classifier.takes:
            self.diagnostics_["indefinite"] = float(not self.definite and _is_indefinite(X))
        self.classifier_ = FittedClassifier.fit(self.classifier, X, y, context)
        return self

    def answer(self, features: Sequence[Array], query: Context | None = None) -> Answer:
        return self._answer(self.classifier_input(features), query, self.diagonal(features))

    def answer_matrices(
        self, matrices: Sequence[Array], context: Context | None, diagonals: Sequence[FloatArray]
    ) -> Answer:
        """Answer from each branch's (n_samples, n_reference) matrix and (1, n_samples) diagonal."""
        diagonal = combine(self.kernels, diagonals, self.scales_)[0] if diagonals else None
        return self._answer(combine(self.kernels, matrices, self.scales_), context, diagonal)

    def classifier_input(self, features: Sequence[Array]) -> Array:
        """Return the (n_samples, n_reference) Gram matrix or, without kernels, the vectors."""
        if not self.kernels:
            return features[0]
        blocks = []
        for rows in gen_batches(len(features[0]), _ROWS_AT_ONCE):
            branches = zip(self.fitted_kernels_, features, strict=True)
            matrices = [fitted.pairwise(X[rows]) for fitted, X in branches]
            blocks.append(combine(self.kernels, matrices, self.scales_))
        return np.concatenate(blocks)

    def diagonal(self, features: Sequence[Array]) -> FloatArray | None:
        """Return each sample's k(x, x), if the classifier needs it."""
        if not self.classifier.needs_diagonal:
            return None
        return diagonal_of(self.kernels, features, self.scales_)

    def export(self) -> dict[str, Array]:
        arrays = {"scales": np.array(self.scales_), "targets": self.classifier_.targets}
        arrays |= prefixed("classifier", self.classifier_.classifier.export())
        for number, fitted in enumerate(self.fitted_kernels_):
            arrays |= _packed(f"{number}/training", fitted.training)
            arrays |= prefixed(f"{number}/kernel", fitted.kernel.export())
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        kernels = restored_kernels(self.kernels, arrays)
        self._keep(
            [
                FittedKernel(kernel, _unpacked(f"{number}/training", arrays))
                for number, (kernel, _) in enumerate(kernels)
            ]
        )
        self.scales_, self.diagnostics_ = arrays["scales"].tolist(), {}
        self.classifier_ = FittedClassifier(clone(self.classifier), arrays["targets"])
        self.classifier_.classifier.restore(under("classifier", arrays))
        return self

    def _keep(self, fitted_kernels: list[FittedKernel]) -> None:
        self.fitted_kernels_ = fitted_kernels
        branches = zip(fitted_kernels, self.kernels, strict=True)
        self.kernels = [(fitted.kernel, weight) for fitted, (_, weight) in branches]

    def _answer(self, X: Array, context: Context | None, diagonal: FloatArray | None) -> Answer:
        answer = self.classifier_.answer(X, context, diagonal)
        return replace(answer, diagnostics={**self.diagnostics_, **answer.diagnostics})


def restored_kernels(kernels: WeightedKernels, arrays: Mapping[str, Array]) -> WeightedKernels:
    """Return copies of a head's kernels, with the state that it exported."""
    restored = [(clone(kernel), weight) for kernel, weight in kernels]
    for number, (kernel, _) in enumerate(restored):
        kernel.restore(under(f"{number}/kernel", arrays))
    return restored


def _is_indefinite(gram: FloatArray) -> bool:
    """Return whether some eigenvalue is more negative than rounding to float32 explains."""
    shifted = np.array(gram, dtype=np.float32)
    shifted[np.diag_indices_from(shifted)] += 1e-6 * abs(np.trace(gram)) + 1e-30
    try:
        scipy.linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except scipy.linalg.LinAlgError:
        return True
    return False


def _packed(name: str, samples: Array) -> dict[str, Array]:
    """Join samples of unequal lengths, such as sets, since an array of objects needs a pickle."""
    if samples.dtype != object:
        return {name: samples}
    lengths = np.array([len(sample) for sample in samples])
    return {name: np.concatenate(list(samples)), f"{name}_lengths": lengths}


def _unpacked(name: str, arrays: Mapping[str, Array]) -> Array:
    if (lengths := arrays.get(f"{name}_lengths")) is None:
        return arrays[name]
    return object_array(np.split(arrays[name], np.cumsum(lengths))[:-1])
