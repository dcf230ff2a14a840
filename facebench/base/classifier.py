"""The base class of classifiers and regressors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import ClassifierTags, RegressorTags

from facebench._reprs import short_repr
from facebench.base.context import Context
from facebench.base.kinds import Array, FloatArray, IntArray, Kind, Value, angle_errors
from facebench.base.part import Part

_ROWS_AT_ONCE = 32


@short_repr
@dataclass(frozen=True)
class Fold:
    """Rows to fit on, and rows to predict."""

    fit: IntArray
    """(n_fit,): indices of samples."""
    predict: IntArray
    """(n_predict,): indices of samples."""


class Classifier(Part):
    """A scikit-learn estimator on a Gram matrix or on vectors.

    For identity and classification, `y` is (n,) labels; `fit` sets ``classes_``, and the class may
    define ``decision_function``, which returns (n, n_classes) scores even for two classes. For
    regression, `y` is (n,) floats, and for pose (n, 2). Predictions have the form of `y`.

    A warning raised in `fit`, such as a ``ConvergenceWarning``, is noted on the method's row.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("gram",)
    """"gram" or "vectors"."""

    tasks: ClassVar[tuple[str, ...]] = ("identity", "classification")
    """The tasks that it supports. It also supports any task that is derived from one of these."""

    needs_context: ClassVar[bool] = False
    """If so, `fit`, `predict` and ``decision_function`` also get ``context=Context``."""

    needs_diagonal: ClassVar[bool] = False
    """If so, its methods that give scores also get ``diagonal``: each sample's own k(x, x).

    A distance needs that, and the Gram matrix against the training samples doesn't hold it.
    """

    diagnostic_descriptions: ClassVar[Mapping[str, str]] = {}
    """A sentence on each of its `diagnostics`, by name, for the readers of a report."""

    def fit(self, X: Array, y: Array) -> Self:
        """Fit on training samples.

        Parameters
        ----------
        X : (n_training, n_training) or (n_training, n_features)
            A Gram matrix or vectors, as `takes` says.
        y : (n_training,) or (n_training, 2)
            The target.
        """
        raise NotImplementedError

    def predict(self, X: Array) -> Array:
        """Predict the target of each sample.

        Parameters
        ----------
        X : (n_samples, n_training) or (n_samples, n_features)

        Returns
        -------
        (n_samples,) or (n_samples, 2)
            In the form of `y`.
        """
        raise NotImplementedError

    def diagnostics(self) -> Mapping[str, float]:
        """Return statistics of the fit, which the run stores.

        Returns
        -------
        mapping
            Values by name, such as ``support_share``.
        """
        return {}

    def try_candidates(
        self,
        X: Array,
        y: Array,
        folds: Sequence[Fold],
        candidates: Sequence[Mapping[str, Value]],
        context: Context | None = None,
    ) -> Iterator[Sequence[Array]]:
        """Cross-validate parameter candidates. Override this to share work between them or folds.

        Parameters
        ----------
        X : (n_samples, n_first) or (n_samples, n_features)
            A Gram matrix has a row for every sample, and a column for the first samples only: at
            least those that some fold fits on.
        y : (n_first,) or (n_first, 2)
            The target of those first samples.
        folds
            Rows of `X`.
        candidates
            Each holds arguments for ``set_params``.
        context
            Of all samples, if the classifier `needs_context`.

        Yields
        ------
        sequence of arrays
            For each fold in turn, each candidate's predictions for ``fold.predict``.
        """
        for fold in folds:
            training, held_out = self.split(X, fold)
            fit_context = {"context": context[fold.fit]} if context and self.needs_context else {}
            own_context = {"context": context[fold.predict]} if context and fit_context else {}
            yield [
                clone(self)
                .set_params(**candidate)
                .fit(training, y[fold.fit], **fit_context)
                .predict(held_out, **own_context)
                for candidate in candidates
            ]

    def split(self, X: Array, fold: Fold) -> tuple[Array, Array]:
        """Select a fold's inputs to `fit` and to `predict`.

        Parameters
        ----------
        X
            As for `try_candidates`.
        fold

        Returns
        -------
        training : (n_fit, n_fit) or (n_fit, n_features)
        held_out : (n_predict, n_fit) or (n_predict, n_features)
        """
        if "gram" in self.takes:
            return _block(X, fold.fit, fold.fit), _block(X, fold.predict, fold.fit)
        return X[fold.fit], X[fold.predict]

    def score(self, X: Array, y: Array) -> float:
        """Score predictions, for ``GridSearchCV``.

        Parameters
        ----------
        X
            As for `predict`.
        y : (n_samples,) or (n_samples, 2)
            The true target.

        Returns
        -------
        float
            The accuracy for labels, and otherwise the negated mean absolute error.
        """
        y, predicted = np.asarray(y), self.predict(X)
        if y.ndim == 1 and is_classifier(self):
            return float(np.mean(y == predicted))
        return -float(np.mean(angle_errors(y, predicted) if y.ndim == 2 else abs(y - predicted)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = "gram" in self.takes
        on_labels = getattr(self, "target_type", None) in (None, "labels")
        if on_labels and {"identity", "classification"} & set(self.tasks):
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def _block(matrix: Array, rows: IntArray, columns: IntArray) -> Array:
    """Return ``matrix[np.ix_(rows, columns)]``, several times faster than that does."""
    block = np.empty((len(rows), len(columns)), matrix.dtype)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = slice(start, start + _ROWS_AT_ONCE)
        block[batch] = matrix[rows[batch]].take(columns, axis=1)
    return block


class BlockClassifier(Classifier):
    """A classifier that can also read its Gram matrix a block at a time, and so at any size.

    For labels, the core does that where the matrix would be large. The top score is the label.
    """

    def fit_diagonal(self, diagonal: FloatArray, y: Array) -> Self:
        """Fit without the full Gram matrix.

        Parameters
        ----------
        diagonal : (n_training,)
            Of the training samples' Gram matrix.
        y : (n_training,)
            The labels.
        """
        raise NotImplementedError

    def decide_from_blocks(
        self, blocks: Iterable[tuple[slice, FloatArray]], n_samples: int
    ) -> FloatArray:
        """Compute ``decision_function`` block by block. Several threads call this at once.

        Parameters
        ----------
        blocks
            Each is a slice of the training samples, with its (n_slice, n_samples) Gram matrix.
            Together they cover all training samples.
        n_samples
            The number of samples to score.

        Returns
        -------
        (n_samples, n_classes)
            With the classes in ascending order.
        """
        raise NotImplementedError


class NoClassifier(Classifier):
    """The placeholder classifier of a method whose task supplies another head."""

    tasks = ()


class Ranking(NamedTuple):
    """A summary of the per-class scores. Each array has a row for each sample."""

    rank: FloatArray
    """Of the true class, from 1. Infinite if it wasn't trained on."""
    genuine: FloatArray
    """Its score, or NaN."""
    top: IntArray
    """The indices of the best classes, best first."""
    top_scores: FloatArray
    wrong: FloatArray
    """All scores or an even sample of them, with NaN for the true class."""


@short_repr
@dataclass(frozen=True)
class Answer:
    """A fitted classifier's output for some samples."""

    predicted: Array
    """In the form of the target."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    """From `Classifier.diagnostics`."""
    classes: Array | None = None
    """(n_classes,), if there are scores."""
    scores: FloatArray | None = None
    """(n_samples, n_classes)"""
    ranking: Ranking | None = None
    """Replaces `scores` where those wouldn't fit in memory."""

    def scores_for(self, labels: Array) -> FloatArray:
        """Return each sample's score for one label.

        The predicted label needn't have the highest score, as where an SVM's votes are tied.

        Parameters
        ----------
        labels : (n_samples,)
            One of `classes` for each sample.

        Returns
        -------
        (n_samples,)
        """
        assert self.scores is not None
        columns = (labels[:, None] == self.classes).argmax(axis=1)
        return np.asarray(self.scores[np.arange(len(labels)), columns])
