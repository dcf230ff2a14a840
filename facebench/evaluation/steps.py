"""The functions that a comparison's stages call, in workers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.base import clone
from sklearn.utils import gen_batches

from facebench._execution.keys import digest_of
from facebench.base.classifier import Answer, Classifier, Fold
from facebench.base.context import Context
from facebench.base.detection import Detector, Finder, Tracker
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray, IntArray, Value
from facebench.base.metrics import Prediction
from facebench.base.protocol import Protocol
from facebench.base.representation import Representation
from facebench.base.task import Task
from facebench.pipeline.fitted import (
    FittedClassifier,
    FittedKernel,
    WeightedKernels,
    checked,
    combine,
    fit_representation,
    scales_of,
    transform,
)
from facebench.pipeline.parameters import configured, name_of

INDEFINITE = "The kernel matrix is indefinite."
_ROWS_AT_ONCE = 1024
_PAIRWISE_ROWS = 4096
_PROBED_SAMPLES, _PROBED_TRAINING_SAMPLES = 4, 16


def represent(step: Representation, X: Array, fit: IntArray | None, y: Array | None) -> Array:
    """Transform all of X, by a step that is fitted on some of its rows."""
    return transform([step if fit is None else fit_representation(step, X[fit], y)], X)


def probe_represent(step: Representation, X: Array, fit: IntArray | None, y: Array | None) -> str:
    """Digest what `represent` gives for a few samples, after fitting on a few."""
    if fit is not None:
        # Each comes with its neighbour, so that most classes among them have two samples.
        rows = spaced_rows(len(fit), _PROBED_TRAINING_SAMPLES)
        rows = np.union1d(rows, (rows + 1) % len(fit))
        step = fit_representation(step, X[fit[rows]], None if y is None else y[rows])
    return digest_of(transform([step], X[spaced_rows(len(X))]))


def probe_compare_pairs(kernel: Kernel, X: Array, n_reference: int) -> str:
    """Digest what `compare_pairs` gives for a few of the reference samples."""
    rows = spaced_rows(n_reference, _PROBED_TRAINING_SAMPLES)
    return digest_of(compare_pairs(kernel, X[rows], len(rows)))


def spaced_rows(n_rows: int, count: int = _PROBED_SAMPLES) -> IntArray:
    """Return at most `count` evenly spaced rows, for a probe."""
    return np.unique(np.linspace(0, n_rows - 1, count).astype(int))


def compare_pairs(kernel: Kernel, X: Array, n_reference: int) -> FloatArray:
    """Return the pairwise matrix of all of X against its first rows."""
    fitted = FittedKernel.fit(kernel, X[:n_reference])
    square = fitted.pairwise()
    if len(X) == n_reference:
        return square
    matrix = np.empty((len(X), n_reference), square.dtype)
    matrix[:n_reference] = square
    del square
    for rows in gen_batches(len(X) - n_reference, _PAIRWISE_ROWS):
        matrix[n_reference:][rows] = fitted.pairwise(X[n_reference:][rows])
    return matrix


def compare_with_themselves(kernel: Kernel, X: Array, n_reference: int) -> FloatArray:
    """Return the (1, n_samples) diagonal for the rows of X that follow its first ones."""
    return FittedKernel.fit(kernel, X[:n_reference]).kernel.diagonal(X[n_reference:])[None]


def merge_branches(
    fronts: Sequence[Sequence[Representation]],
    kernels: WeightedKernels,
    views: Sequence[Array],
    view_numbers: Sequence[int],
    n_reference: int,
) -> FloatArray:
    """Return what `combine` would, from the samples, holding one branch's features at a time.

    The steps of the `fronts` learn nothing. Each branch reads the one of `views` with its number.
    """
    merged = np.zeros((len(views[0]), n_reference), np.float32)
    total = sum(weight for _, weight in kernels)
    for front, (kernel, weight), number in zip(fronts, kernels, view_numbers, strict=True):
        X = views[number]
        fitted = FittedKernel.fit(kernel, transform(front, X[:n_reference]))
        own = fitted.pairwise()
        scale = fitted.kernel.scale(own)
        for rows in gen_batches(n_reference, _ROWS_AT_ONCE):
            merged[rows] += weight / total * fitted.kernel.gram(own[rows], scale)
        del own
        for start in range(n_reference, len(X), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            pairs = fitted.pairwise(transform(front, X[rows]))
            merged[rows] += weight / total * fitted.kernel.gram(pairs, scale)
        del fitted
    return checked(kernels[0][0], merged, merged.shape)


def validate(classifier: Classifier, task: Task, rounds: Sequence[tuple[Any, ...]]) -> FloatArray:
    """Stack the `round_losses` of rounds that are too small to send to a worker singly."""
    return np.stack([round_losses(classifier, task, *arguments) for arguments in rounds])


def round_losses(
    classifier: Classifier,
    task: Task,
    kernels: WeightedKernels,
    inputs: Sequence[Array],
    y: Array,
    context: Context | None,
    folds: Sequence[Fold],
    truths: Sequence[Array],
    kernel_candidates: Sequence[Mapping[str, Value]],
    classifier_candidates: Sequence[Mapping[str, Value]],
) -> FloatArray:
    """Sum the loss over all held-out samples: (n_kernel_candidates, n_classifier_candidates)."""
    losses = np.zeros((len(kernel_candidates), len(classifier_candidates)))
    scales = scales_of(kernels, inputs)
    for loss, values in zip(losses, kernel_candidates, strict=True):
        chosen = [(configured(kernel, values), weight) for kernel, weight in kernels]
        X = combine(chosen, inputs, scales)
        tried = classifier.try_candidates(X, y, folds, classifier_candidates, context)
        for truth, predictions in zip(truths, tried, strict=True):
            valid = (checked(classifier, predicted, truth.shape) for predicted in predictions)
            loss += [len(truth) * task.loss(truth, predicted) for predicted in valid]
    return losses


def classify(
    classifier: Classifier,
    kernels: WeightedKernels,
    inputs: Sequence[Array],
    y: Array,
    context: Context | None,
    definite: bool,
    diagonals: Sequence[FloatArray],
) -> Answer:
    """Fit on the first rows, for which there are targets, and predict the others."""
    scales = scales_of(kernels, inputs)
    X = combine(kernels, inputs, scales)
    diagonal = combine(kernels, diagonals, scales)[0] if diagonals else None
    known, unknown = np.split(np.arange(len(X)), [len(y)])
    training = X[: len(y)], y, context and context[known]
    fitted, diagnostics = fit_classifier(classifier, *training, definite)
    answer = fitted.answer(X[len(y) :], context and context[unknown], diagonal)
    return replace(answer, diagnostics={**diagnostics, **answer.diagnostics})


def all_definite(kernels: WeightedKernels) -> bool:
    """Return whether a weighted mean of kernels is known to be positive semi-definite."""
    return all(kernel.definite and weight >= 0 for kernel, weight in kernels)


def fit_classifier(
    classifier: Classifier, X: Array, y: Array, context: Context | None, definite: bool
) -> tuple[FittedClassifier, dict[str, float]]:
    """Fit a classifier, and say whether its Gram matrix is indefinite, unless it's `definite`."""
    on_gram = "gram" in classifier.takes
    diagnostics = {"indefinite": float(not definite and _is_indefinite(X))} if on_gram else {}
    return FittedClassifier.fit(classifier, X, y, context), diagnostics


def fit_detector(detector: Detector, scenes: Array) -> Detector:
    """Train a detector."""
    fitted: Detector = clone(detector).fit(list(scenes))
    return fitted


def find(
    protocol: Protocol, detector: Detector, tracker: Tracker | None, scenes: Array
) -> Prediction:
    """Run a fitted detector, and perhaps a tracker, as the protocol prescribes."""
    return protocol.evaluate(Finder(name_of(detector), detector, tracker), scenes)


def _is_indefinite(gram: FloatArray) -> bool:
    """Whether some eigenvalue is more negative than rounding to float32 explains."""
    shifted = np.array(gram, dtype=np.float32)
    shifted[np.diag_indices_from(shifted)] += 1e-6 * abs(np.trace(gram)) + 1e-30
    try:
        scipy.linalg.cholesky(shifted.T, overwrite_a=True, check_finite=False)
    except scipy.linalg.LinAlgError:
        return True
    return False
