"""A whole method as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from facebench.base.context import Context
from facebench.base.kinds import Array, FloatArray, Kind, object_array
from facebench.base.method import Method
from facebench.base.pairs import Pairs
from facebench.base.task import Task
from facebench.base.views import View, ViewKey
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import augment
from facebench.pipeline.fitted_method import FittedMethod, Labelled, Steps
from facebench.pipeline.heads import ClassifierHead, head_of
from facebench.preprocessing.views import resize_to

ByView: TypeAlias = Mapping[ViewKey, Array]
"""The same samples in several views. None stands for the grey crops."""


def as_scikit_learn_scores(scores: FloatArray, classifier: object) -> FloatArray:
    """Turn the two columns of a two-class classifier into one score, as scikit-learn has it.

    It is positive where the second class wins. For an SVM it is the margin.
    """
    if scores.ndim == 1 or len(getattr(classifier, "classes_", ())) != 2:
        return scores
    return (scores[:, 1] - scores[:, 0]) / 2


def _classifier_has(name: str) -> Any:
    return available_if(
        lambda self: self.method.has_classifier and hasattr(self.method.classifier, name)
    )


class MethodEstimator(BaseEstimator):  # type: ignore[misc]
    """Fits a `Method` with its parameters as they stand, as a comparison does after tuning.

    `X` is an array of the `kind`, from which any `View` that a branch asks for is resized. It may
    also be a mapping that holds an array for each of `views`.

    Parameters
    ----------
    method
        Its parts are cloned for fitting.
    kind
        The kind of the samples: "pictures", "clips" or "vectors".
    task
        Supplies the head of a method that has no classifier.
    """

    def __init__(self, method: Method, kind: Kind = "pictures", task: Task | None = None) -> None:
        self.method = method
        self.kind = kind
        self.task = task

    @property
    def views(self) -> list[ViewKey]:
        """The views that the branches ask for. None stands for the grey crops."""
        return self.method.views

    @property
    def classes_(self) -> Array:
        """The labels that were trained on."""
        return np.asarray(self._classifier.classes_)

    def fit(
        self, X: Array | ByView, y: Array | None = None, context: Context | None = None
    ) -> Self:
        """Fit the representations and the head.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.
        y : (n_samples,) or (n_samples, n_outputs)
            Labels or numbers, if any part reads them.
        context
            Each sample's pose and clip, for a classifier that needs them.

        Returns
        -------
        self
        """
        by_view, targets = self._by_view(X), np.asarray(y)
        if augmenter := self.method.augmenter:
            for view, samples in by_view.items():
                by_view[view], added = augment(augmenter, samples, targets, np.arange(len(targets)))
            targets = np.concatenate([targets, added])
        training = Labelled(self._inputs(by_view), targets, context)
        self.fitted_ = FittedMethod.fit(self._steps(), head_of(self.method, self.task), training)
        if not self.method.has_classifier:  # such a head keeps no samples for `transform`
            self.training_ = by_view
        return self

    def transform(self, X: Array | ByView) -> Array:
        """Compare samples with the training samples.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.

        Returns
        -------
        (n_samples, n_training) or (n_samples, n_features)
            The Gram matrix or, without a kernel, the feature vectors.
        """
        head = self.fitted_.head
        if isinstance(head, ClassifierHead):
            return head.classifier_input(self._features(X))
        return np.asarray(head.matrix(self._features(X), self._features(self.training_)))

    def score_pairs(self, X: Array | ByView, pairs: Pairs) -> FloatArray:
        """Score pairs of samples, for verification.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.
        pairs
            Indices into `X`.

        Returns
        -------
        (n_pairs,)
            The weighted mean of the kernels. Higher means more similar.
        """
        return np.asarray(self.fitted_.head.listed(self._features(X), pairs).scores)

    def answer(self, X: Array | ByView, query: Any = None) -> Any:
        """Return the head's answer: for a classifier, its predictions and scores together."""
        return self.fitted_.answer(self._inputs(self._by_view(X)), query)

    @_classifier_has("predict")  # type: ignore[untyped-decorator]
    def predict(self, X: Array | ByView) -> Array:
        """Predict the targets.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.

        Returns
        -------
        (n_samples,) or (n_samples, n_outputs)
        """
        return np.asarray(self._classifier.predict(self.transform(X)))

    @_classifier_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Array | ByView) -> FloatArray:
        """Score each sample for each class.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.

        Returns
        -------
        (n_samples, n_classes) or (n_samples,)
            Columns are in the order of `classes_`. Two classes have one score, which is positive
            for the second.
        """
        head, features = self.fitted_.head, self._features(X)
        scores = head.classifier_.scores(head.classifier_input(features), head.diagonal(features))
        return as_scikit_learn_scores(np.asarray(scores), self._classifier)

    @_classifier_has("score")  # type: ignore[untyped-decorator]
    def score(self, X: Array | ByView, y: Array) -> float:
        """Return the classifier's own score."""
        return float(self._classifier.score(self.transform(X), y))

    def export(self) -> dict[str, Array]:
        """Return all that was learned, as named arrays."""
        return self.fitted_.export()

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        """Restore the state that `export` returned."""
        self.fitted_ = FittedMethod.restore(self._steps(), head_of(self.method, self.task), arrays)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.method.has_classifier:
            last = get_tags(self.method.classifier)
            tags.estimator_type, tags.target_tags.required = last.estimator_type, True
            tags.classifier_tags, tags.regressor_tags = last.classifier_tags, last.regressor_tags
        return tags

    @property
    def _classifier(self) -> Any:
        return self.fitted_.head.classifier_.classifier

    def _steps(self) -> Steps:
        return [steps_of(branch, self.method, self.kind) for branch in self.method.branches]

    def _by_view(self, X: Any) -> dict[ViewKey, Array]:
        if isinstance(X, Mapping):
            return {view: X[view] for view in self.views}
        loose_clips = self.kind == "clips" and getattr(X, "dtype", None) != np.dtype(object)
        data = object_array([np.asarray(clip) for clip in X]) if loose_clips else np.asarray(X)
        return {
            view: resize_to(data, view) if isinstance(view, View) else data for view in self.views
        }

    def _inputs(self, by_view: ByView) -> list[Array]:
        return [by_view[branch.view] for branch in self.method.branches]

    def _features(self, X: Array | ByView) -> list[Array]:
        return self.fitted_.features(self._inputs(self._by_view(X)))
