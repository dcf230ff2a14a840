"""A trial's shortcut for a classifier: its losses and its answer, from shared pairwise matrices.

It gives what fitting the whole method for each candidate and fold would, with one exception. A
step that learns without labels, such as PCA, is fitted once on the whole training set. If any step
of the method reads labels, all are fitted again in each fold.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
from sklearn.base import clone

from facebench._execution.stages import Cut, Result, Stage
from facebench.base.classifier import Answer, Classifier, Fold
from facebench.base.context import Context
from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.method import WeightedKernels
from facebench.base.samples import Split
from facebench.base.task import Task
from facebench.evaluation.matrices import SharedMatrices, SplitRows
from facebench.pipeline.fitted import checked, combine, scales_of
from facebench.pipeline.heads import ClassifierHead
from facebench.pipeline.parameters import (
    Candidates,
    ParameterKey,
    Values,
    configured,
    name_of,
    values_for,
    with_values,
)
from facebench.pipeline.variants import combinations

_PARALLEL_TUNING_FROM = 500
"""From this many reference samples on, a trial's tuning is spread over the workers."""

_Validation = tuple[object, ...]
"""The arguments of `_losses` from `kernels` to `truths`."""


class MatrixShortcut:
    """Evaluates one method's candidates on one split."""

    def __init__(
        self, matrices: SharedMatrices, task: Task, split: Split, candidates: Candidates
    ) -> None:
        self._matrices, self._task, self._split = matrices, task, split
        self._method, self._data = matrices.method, matrices.data
        self._rows = SplitRows.of(split, self._data)
        self._split_inputs: dict[str, tuple[Cut, ...]] = {}

        # A candidate changes the pairwise matrices, only the Gram matrix, or only the classifier.
        self._of_matrices, self._of_gram, self._of_classifier = {}, {}, {}
        kernels = [kernel for kernel, _ in self._method.kernels]
        gram_keys = {(name_of(k), name) for k in kernels for name in k.gram_parameters}
        for text, values in candidates.items():
            key = ParameterKey.parse(text)
            if key.part == name_of(self._method.classifier):
                self._of_classifier[text] = values
            elif key in gram_keys:
                self._of_gram[text] = values
            else:
                self._of_matrices[text] = values

    def losses(self, folds: Sequence[Split]) -> tuple[list[tuple[Values, float]], list[Result]]:
        """Return each candidate with its summed loss, and the results that these came from.

        A validation scores a batch of Gram values against all of the classifier's values, on one
        set of matrices. A large split sends each validation to a worker, and a small one sends all
        in one stage.
        """
        engine, classifier = self._data.engine, self._method.classifier
        gram_values = combinations(self._of_gram)
        classifier_values = combinations(self._of_classifier)
        is_large = len(self._rows.reference) >= _PARALLEL_TUNING_FROM
        gram_batches = [[values] for values in gram_values] if is_large else [gram_values]
        batches = [
            (values, batch) for values in combinations(self._of_matrices) for batch in gram_batches
        ]
        plain_values = [values_for(classifier, values) for values in classifier_values]
        validations_by_batch = [
            [(*validation, batch, plain_values) for validation in self._validations(values, folds)]
            for values, batch in batches
        ]
        validations = tuple(chain.from_iterable(validations_by_batch))
        bundles = [(validation,) for validation in validations] if is_large else [validations]
        results = engine.results(
            [engine.stage(validate, classifier, self._task, bundle) for bundle in bundles]
        )

        tables = chain.from_iterable(result.value for result in results)
        losses: list[tuple[Values, float]] = []
        for (values, batch), of_batch in zip(batches, validations_by_batch, strict=True):
            table = sum(islice(tables, len(of_batch)))
            for (i, j), loss in np.ndenumerate(table):
                losses.append((values | batch[i] | classifier_values[j], float(loss)))
        return losses, results

    def answer_stage(self, values: Values) -> Stage:
        """Return the stage that fits on the reference samples, and predicts the test samples."""
        method, rows = with_values(self._method, values, fresh=False), self._rows
        head = ClassifierHead(self._matrices.kernels(method), method.classifier, method.is_definite)
        matrix_values = {key: values[key] for key in self._of_matrices}
        return self._data.engine.stage(
            classify,
            head,
            self._inputs(matrix_values),
            self._matrices.diagonals(matrix_values, rows),
            self._matrices.targets[rows.reference],
            [method.context_of(self._data.samples, side) for side in (rows.reference, rows.test)],
        )

    def _validations(self, values: Values, folds: Sequence[Split]) -> list[_Validation]:
        """Return the cross-validation jobs for one setting of the matrices."""
        if folds[0] is self._split:  # tuning on the test set
            return [self._on_test(values, self._inputs(values), self._rows)]
        if self._matrices.reads_labels(values):
            fold_rows = [SplitRows.of(fold, self._data) for fold in folds]
            return [self._on_test(values, self._matrices.inputs(values, r), r) for r in fold_rows]
        # The folds can be cut from the square matrix of the whole training set.
        reference = self._rows.reference
        squares = tuple(replace(c, rows=c.rows[: len(reference)]) for c in self._inputs(values))
        places = [
            Fold(
                fit=np.flatnonzero(~np.isin(self._data.source[reference], fold.test)),
                predict=np.flatnonzero(np.isin(reference, fold.test)),
            )
            for fold in folds
        ]
        return [self._validation(values, squares, reference, len(reference), places)]

    def _on_test(self, values: Values, inputs: tuple[Cut, ...], rows: SplitRows) -> _Validation:
        n_reference = len(rows.reference)
        fold = Fold(np.arange(n_reference), n_reference + np.arange(len(rows.test)))
        return self._validation(values, inputs, rows.matrix_rows, n_reference, [fold])

    def _validation(
        self,
        values: Values,
        inputs: tuple[Cut, ...],
        rows: IntArray,
        n_reference: int,
        folds: list[Fold],
    ) -> _Validation:
        targets, method = self._matrices.targets, with_values(self._method, values, fresh=False)
        truths = [targets[rows[fold.predict]] for fold in folds]
        y, context = targets[rows[:n_reference]], method.context_of(self._data.samples, rows)
        return self._matrices.kernels(method), inputs, y, context, folds, truths

    def _inputs(self, values: Values) -> tuple[Cut, ...]:
        """Return the split's own matrices, which stay in memory from tuning to the answer."""
        if (name := repr(values)) not in self._split_inputs:
            self._split_inputs[name] = self._matrices.inputs(values, self._rows)
        return self._split_inputs[name]


# The functions below run in workers.


def validate(classifier: Classifier, task: Task, jobs: Sequence[tuple[Any, ...]]) -> FloatArray:
    """Stack the `_losses` of jobs that are too small to send to a worker singly."""
    return np.stack([_losses(classifier, task, *arguments) for arguments in jobs])


def _losses(
    classifier: Classifier,
    task: Task,
    kernels: WeightedKernels,
    inputs: Sequence[Array],
    y: Array,
    context: Context | None,
    folds: Sequence[Fold],
    truths: Sequence[Array],
    gram_values: Sequence[Values],
    classifier_values: Sequence[Values],
) -> FloatArray:
    """Sum the loss over all held-out samples: (n_gram_values, n_classifier_values)."""
    losses = np.zeros((len(gram_values), len(classifier_values)))
    scales = scales_of(kernels, inputs)
    for loss, values in zip(losses, gram_values, strict=True):
        X = combine([(configured(k, values), weight) for k, weight in kernels], inputs, scales)
        by_fold = classifier.try_candidates(X, y, folds, classifier_values, context)
        for truth, predictions in zip(truths, by_fold, strict=True):
            valid = (checked(classifier, predicted, truth.shape) for predicted in predictions)
            loss += [len(truth) * task.loss(truth, predicted) for predicted in valid]
    return losses


def classify(
    head: ClassifierHead,
    inputs: Sequence[Array],
    diagonals: Sequence[FloatArray],
    y: Array,
    contexts: Sequence[Context | None],
) -> Answer:
    """Fit on the first rows, for which there are targets, and predict the others."""
    fitted: ClassifierHead = clone(head).fit_matrices([X[: len(y)] for X in inputs], y, contexts[0])
    return fitted.answer_matrices([X[len(y) :] for X in inputs], contexts[1], diagonals)
