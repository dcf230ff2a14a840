"""Fitting and applying single parts, with checks that name a faulty one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from facebench.base.classifier import Answer, Classifier
from facebench.base.context import Context
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.method import WeightedKernels
from facebench.base.part import Part
from facebench.base.representation import Augmenter, Representation
from facebench.errors import InputError
from facebench.pipeline.parameters import name_of


def fit_representation(step: Representation, X: Array, y: Array | None) -> Representation:
    """Fit a copy of a representation, which sees the targets only if it learns from labels."""
    if step.learns == "nothing":
        return step
    fitted: Representation = clone(step).fit(X, y if step.learns == "labels" else None)
    return fitted


def fit_representations(
    steps: Sequence[Representation], X: Array, y: Array | None
) -> tuple[list[Representation], Array]:
    """Fit representations in turn, and return them with the transformed `X`."""
    fitted = []
    for step in steps:
        fitted.append(fit_representation(step, X, y))
        X = transform(fitted[-1:], X)
    return fitted, X


def transform(steps: Sequence[Representation], X: Array) -> Array:
    """Apply fitted representations in turn."""
    for step in steps:
        output = np.asarray(step.transform(X))
        shape = (len(X), *output.shape[1:])
        if step.gives == ("vectors",) and output.ndim != 2:
            shape = (len(X), int(np.prod(output.shape[1:])))
        X = checked(step, output, shape)
    return X


def augment(augmenter: Augmenter, X: Array, y: Array, rows: IntArray) -> tuple[Array, Array]:
    """Append the copies of some rows to the samples, and return the targets of the copies."""
    copies = [
        (checked(augmenter, data, (len(rows), *X.shape[1:])), checked(augmenter, targets, y.shape))
        for data, targets in augmenter.augment(X[rows], y)
    ]
    data = np.concatenate([X, *(data for data, _ in copies)], dtype=X.dtype)
    return data, np.concatenate([targets for _, targets in copies])


@dataclass
class FittedKernel:
    """A fitted kernel, with the training samples that it compares others to."""

    kernel: Kernel
    training: Array

    @classmethod
    def fit(cls, kernel: Kernel, X: Array) -> Self:
        """Fit a copy of a kernel."""
        return cls(clone(kernel).fit(X), X)

    def __getstate__(self) -> dict[str, object]:
        """Leave out the prepared samples, which need not be picklable."""
        return {"kernel": self.kernel, "training": self.training}

    def thinned(self) -> Self:
        """Keep about a thousand training samples, which are enough to measure the `scale`."""
        step = math.ceil(len(self.training) / 1024)
        return type(self)(self.kernel, self.training[::step])

    def pairwise(self, X: Array | None = None) -> FloatArray:
        """Return the (len(X), n_training) pairwise matrix, by default of the training samples."""
        if not hasattr(self, "_prepared"):
            self._prepared = self.kernel.prepare(self.training)
        left = self._prepared if X is None else self.kernel.prepare(X)
        shape = (len(self.training if X is None else X), len(self.training))
        return checked(self.kernel, self.kernel.pairwise(left, self._prepared), shape)


def scales_of(kernels: WeightedKernels, matrices: Sequence[FloatArray]) -> list[float]:
    """Measure each branch on the square of its training samples."""
    pairs = zip(kernels, matrices, strict=False)
    return [kernel.scale(matrix[: matrix.shape[1]]) for (kernel, _), matrix in pairs]


def combine(kernels: WeightedKernels, inputs: Sequence[Array], scales: Sequence[float]) -> Array:
    """Return the weighted mean of the branches' Gram matrices or, with no kernel, the one input."""
    if not kernels:
        return inputs[0]
    total = sum(weight for _, weight in kernels)
    mean: Any = 0.0
    for (kernel, weight), matrix, scale in zip(kernels, inputs, scales, strict=True):
        gram = checked(kernel, kernel.gram(matrix, scale), matrix.shape)
        if len(kernels) == 1:
            return gram
        mean += gram * (weight / total)
    return np.asarray(mean)


def diagonal_of(
    kernels: WeightedKernels, features: Sequence[Array], scales: Sequence[float]
) -> FloatArray:
    """Return each sample's k(x, x) under the weighted mean of some fitted kernels."""
    sides = zip(kernels, features, strict=True)
    return combine(kernels, [kernel.diagonal(X)[None] for (kernel, _), X in sides], scales).ravel()


@dataclass(frozen=True)
class FittedClassifier:
    """A fitted classifier, with the distinct targets that it was shown."""

    classifier: Classifier
    targets: Array

    @classmethod
    def fit(cls, classifier: Classifier, X: Array, y: Array, context: Context | None) -> Self:
        """Fit a copy of a classifier."""
        fitted = clone(classifier)
        fitted.fit(X, y, **({"context": context} if context else {}))
        return cls(fitted, np.unique(y, axis=0) if y.ndim > 1 else np.unique(y))

    def answer(
        self, X: Array, context: Context | None = None, diagonal: FloatArray | None = None
    ) -> Answer:
        """Return the predictions and, for labels, any scores. `diagonal` is from `diagonal_of`."""
        part = self.classifier
        extra: dict[str, object] = {"context": context} if context else {}
        predicted = checked(part, part.predict(X, **extra), (len(X), *self.targets.shape[1:]))
        diagnostics = {name: float(value) for name, value in part.diagnostics().items()}
        if self.targets.dtype.kind == "f":
            return Answer(predicted.astype(float), diagnostics)
        predicted = predicted.astype(str)
        if not np.isin(predicted, self.targets.astype(str)).all():
            raise InputError(f"{name_of(part)} returned a label that it was not trained on")
        if not hasattr(part, "decision_function"):
            return Answer(predicted, diagnostics)
        classes = np.asarray(part.classes_, dtype=str)
        scores = checked(part, self.scores(X, diagonal, **extra), (len(X), len(classes)))
        return Answer(predicted, diagnostics, classes, scores.astype(np.float32))

    def scores(self, X: Array, diagonal: FloatArray | None, **extra: object) -> object:
        """Call the classifier's ``decision_function``, with the diagonal if it needs that."""
        if self.classifier.needs_diagonal:
            extra["diagonal"] = diagonal
        return self.classifier.decision_function(X, **extra)


def checked(part: Part, output: object, shape: tuple[int, ...]) -> Array:
    """Refuse an output of the wrong shape, or with numbers that aren't finite."""
    array = np.asarray(output)
    if array.shape != shape:
        raise InputError(f"{name_of(part)} returned shape {array.shape}; expected {shape}")
    # The extremes show any NaN or infinity, without a mask the size of the array.
    if array.dtype.kind == "f" and array.size and not np.isfinite([array.min(), array.max()]).all():
        raise InputError(f"{name_of(part)} returned NaN or infinite values")
    return array
