"""The one estimator that fits a whole method."""

from collections.abc import Iterator, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from facebench._archive import under
from facebench.base.classifier import Answer, NoClassifier
from facebench.base.context import Context
from facebench.base.kinds import Array, FloatArray, Kind, object_array
from facebench.base.method import Method
from facebench.base.pairs import Pairs
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.base.views import View, ViewKey
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import (
    FittedClassifier,
    FittedKernel,
    WeightedKernels,
    augment,
    combine,
    diagonal_of,
    fit_representations,
    scales_of,
    transform,
)
from facebench.pipeline.pair_scores import PairScorer
from facebench.preprocessing.views import resize_to

ByView: TypeAlias = Mapping[ViewKey, Array]
"""The same samples in several views. None stands for the grey crops."""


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
    """

    def __init__(self, method: Method, kind: Kind = "pictures") -> None:
        self.method = method
        self.kind = kind

    @property
    def views(self) -> list[ViewKey]:
        """The views that the branches ask for. None stands for the grey crops."""
        return list(dict.fromkeys(branch.view for branch in self.method.branches))

    @property
    def classes_(self) -> Array:
        """The labels that were trained on."""
        return np.asarray(self.classifier_.classifier.classes_)

    def fit(self, X: Array | ByView, y: Array, context: Context | None = None) -> Self:
        """Fit the representations, the kernels and the classifier.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.
        y : (n_samples,) or (n_samples, n_outputs)
            Labels or numbers.
        context
            Each sample's pose and clip, for a classifier that needs them.

        Returns
        -------
        self
        """
        data, y = self._by_view(X), np.asarray(y)
        if augmenter := self.method.augmenter:
            copied = {v: augment(augmenter, own, y, np.arange(len(y))) for v, own in data.items()}
            data = {view: own for view, (own, _) in copied.items()}
            y = np.concatenate([y, copied[self.views[0]][1]])
        self.steps_: list[list[Representation]] = []
        self.kernels_: list[FittedKernel] = []
        inputs, for_pairs = [], isinstance(self.method.classifier, NoClassifier)
        for branch in self.method.branches:
            steps = steps_of(branch, self.method, self.kind)
            fitted, features = fit_representations(steps, data[branch.view], y)
            self.steps_.append(fitted)
            if branch.kernel:
                kernel = FittedKernel.fit(branch.kernel, features)
                self.kernels_.append(kernel.thinned() if for_pairs else kernel)
            inputs.append(self.kernels_[-1].pairwise() if branch.kernel else features)
        self.scales_ = scales_of(self._weighted(), inputs)
        if for_pairs:  # new samples meet each other, so no training sample is kept
            self.kernels_ = [FittedKernel(own.kernel, own.training[:0]) for own in self.kernels_]
            self.classifier_ = FittedClassifier(self.method.classifier, y[:0])
            return self
        combined = combine(self._weighted(), inputs, self.scales_)
        self.classifier_ = FittedClassifier.fit(self.method.classifier, combined, y, context)
        return self

    def transform(self, X: Array | ByView) -> Array:
        """Compute the classifier's input.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.

        Returns
        -------
        (n_samples, n_training) or (n_samples, n_features)
            The Gram matrix or, without a kernel, the feature vectors.
        """
        return self._classifier_input(self._features(X))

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
        return PairScorer(self._weighted(), self.scales_).listed(self._features(X), pairs).scores

    def answer(self, X: Array | ByView, context: Context | None = None) -> Answer:
        """Return predictions and scores together, checked as a comparison checks them."""
        features = self._features(X)
        extra = self._diagonal_option(features)
        return self.classifier_.answer(self._classifier_input(features), context, **extra)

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
        return np.asarray(self.classifier_.classifier.predict(self.transform(X)))

    @available_if(lambda self: hasattr(self.method.classifier, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Array | ByView) -> FloatArray:
        """Score each sample for each class.

        Parameters
        ----------
        X : (n_samples, ...) or mapping
            Samples of `kind`, or an array of them for each of `views`.

        Returns
        -------
        (n_samples, n_classes)
            Columns are in the order of `classes_`.
        """
        features = self._features(X)
        inputs, extra = self._classifier_input(features), self._diagonal_option(features)
        return np.asarray(self.classifier_.classifier.decision_function(inputs, **extra))

    def score(self, X: Array | ByView, y: Array) -> float:
        """Return the classifier's own score."""
        return self.classifier_.classifier.score(self.transform(X), y)

    def export(self) -> dict[str, Array]:
        """Return all that was learned, as named arrays."""
        arrays = {"scales": np.array(self.scales_), "targets": self.classifier_.targets}
        for i, fitted in enumerate(self.kernels_):
            arrays |= _packed(f"{i}/training", fitted.training)
        for place, part in self._places():
            arrays |= {f"{place}/{name}": array for name, array in part.export().items()}
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        """Restore the state that `export` returned."""
        method = self.method
        self.steps_ = [list(map(clone, steps_of(b, method, self.kind))) for b in method.branches]
        self.kernels_ = [
            FittedKernel(clone(branch.kernel), _unpacked(f"{number}/training", arrays))
            for number, branch in enumerate(method.branches)
            if branch.kernel
        ]
        self.scales_ = list(map(float, arrays["scales"]))
        self.classifier_ = FittedClassifier(clone(method.classifier), arrays["targets"])
        for place, part in self._places():
            part.restore(under(place, arrays))
        return self

    def __sklearn_tags__(self) -> Any:
        tags, last = super().__sklearn_tags__(), get_tags(self.method.classifier)
        tags.estimator_type, tags.target_tags.required = last.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = last.classifier_tags, last.regressor_tags
        return tags

    def _by_view(self, X: Any) -> dict[ViewKey, Array]:
        if isinstance(X, Mapping):
            return {view: X[view] for view in self.views}
        loose_clips = self.kind == "clips" and getattr(X, "dtype", None) != np.dtype(object)
        data = object_array([np.asarray(clip) for clip in X]) if loose_clips else np.asarray(X)
        return {
            view: resize_to(data, view) if isinstance(view, View) else data for view in self.views
        }

    def _features(self, X: Array | ByView) -> list[Array]:
        data, branches = self._by_view(X), zip(self.steps_, self.method.branches, strict=True)
        return [transform(steps, data[branch.view]) for steps, branch in branches]

    def _classifier_input(self, features: list[Array]) -> Array:
        matrices = [k.pairwise(X) for k, X in zip(self.kernels_, features, strict=False)]
        return combine(self._weighted(), matrices or features, self.scales_)

    def _diagonal_option(self, features: list[Array]) -> dict[str, FloatArray]:
        if not self.method.classifier.needs_diagonal:
            return {}
        return {"diagonal": diagonal_of(self._weighted(), features, self.scales_)}

    def _weighted(self) -> WeightedKernels:
        pairs = zip(self.kernels_, self.method.branches, strict=False)
        return [(fitted.kernel, branch.weight) for fitted, branch in pairs]

    def _places(self) -> Iterator[tuple[str, Part]]:
        yield "classifier", self.classifier_.classifier
        for number, steps in enumerate(self.steps_):
            yield from ((f"{number}/step{i}", step) for i, step in enumerate(steps))
        yield from ((f"{i}/kernel", fitted.kernel) for i, fitted in enumerate(self.kernels_))


def _packed(name: str, samples: Array) -> dict[str, Array]:
    """Join samples of unequal lengths, such as sets, since an array of objects needs a pickle."""
    if samples.dtype != object:
        return {name: samples}
    joined = np.concatenate(list(samples)) if len(samples) else np.empty(0)
    return {name: joined, f"{name}_lengths": np.array(list(map(len, samples)), int)}


def _unpacked(name: str, arrays: Mapping[str, Array]) -> Array:
    if (lengths := arrays.get(f"{name}_lengths")) is None:
        return arrays[name]
    return object_array(np.split(arrays[name], np.cumsum(lengths))[:-1])
