"""Fits a tuned method once, and tests it on pictures with any damage.

An ordinary trial fits and predicts in one stage, so that no fitted part travels between processes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from sklearn.utils import gen_batches

from facebench._execution.keys import digest_of
from facebench._execution.stages import Cut, Engine, Result, Stage
from facebench.base.classifier import Answer, BlockClassifier, Classifier
from facebench.base.context import Context
from facebench.base.degradation import Degradation
from facebench.base.kinds import Array, IntArray, Pictures, object_array
from facebench.base.method import Method
from facebench.base.pairs import ScoredPairs
from facebench.base.representation import Representation
from facebench.base.views import ViewKey
from facebench.errors import InputError
from facebench.evaluation import steps
from facebench.evaluation.inputs import AugmentedData, SampleViews
from facebench.evaluation.pair_trials import PairSet
from facebench.evaluation.plan import SplitRows, unlearned_front, weighted_kernels
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import (
    FittedClassifier,
    FittedKernel,
    WeightedKernels,
    checked,
    combine,
    diagonal_of,
    fit_representations,
    scales_of,
    transform,
)
from facebench.pipeline.pair_scores import PairScorer
from facebench.pipeline.parameters import name_of
from facebench.pipeline.search import search

_ROWS_AT_ONCE = 1024


def degrade(part: Degradation, X: Array, rows: IntArray, seed: int) -> Array:
    """Damage pictures or clips. A sample's random numbers follow its row in the data set."""

    def one(picture: Pictures, *stream: int) -> Array:
        damaged = part.degrade(picture.copy(), np.random.default_rng([seed, *stream]))
        if (damaged := checked(part, damaged, picture.shape)).dtype != np.uint8:
            raise InputError(f"{name_of(part)} returned {damaged.dtype}; expected uint8")
        return damaged

    if X.dtype != object:
        return np.stack([one(picture, row) for picture, row in zip(X, rows, strict=True)])
    return object_array(
        [
            np.stack([one(frame, row, 0 if part.steady else n) for n, frame in enumerate(clip)])
            for clip, row in zip(X, rows, strict=True)
        ]
    )


def probe_degrade(part: Degradation, X: Array, rows: IntArray, seed: int) -> str:
    """Digest what `degrade` gives for a few samples."""
    few = steps.spaced_rows(len(X))
    return digest_of(degrade(part, X[few], rows[few], seed))


class Head(Protocol):
    """What follows a method's representations. Its methods take each branch's features."""

    def fit(self, features: Sequence[Array]) -> Self:
        """Return a copy that is fitted on the reference samples."""

    def answer(self, features: Sequence[Array]) -> Answer | ScoredPairs:
        """Predict or score the test samples."""


@dataclass(frozen=True)
class ClassifierHead:
    """Kernels and a classifier."""

    kernels: WeightedKernels
    classifier: Classifier
    y: Array
    contexts: tuple[Context | None, Context | None]
    """Of the reference samples, and of the test samples."""
    fitted: tuple[list[FittedKernel], list[float], FittedClassifier, dict[str, float]] | None = None

    def fit(self, features: Sequence[Array]) -> Self:
        sides = zip(self.kernels, features, strict=False)
        kernels = [FittedKernel.fit(kernel, X) for (kernel, _), X in sides]
        # A copy's prepared samples stay in this process.
        inputs = [replace(kernel).pairwise() for kernel in kernels] or features
        scales = scales_of(self.kernels, inputs)
        X = combine(self.kernels, inputs, scales)
        definite = steps.all_definite(self.kernels)
        fitted = steps.fit_classifier(self.classifier, X, self.y, self.contexts[0], definite)
        return replace(self, fitted=(kernels, scales, *fitted))

    def answer(self, features: Sequence[Array]) -> Answer:
        assert self.fitted
        kernels, scales, classifier, diagnostics = self.fitted
        kernels, blocks = list(map(replace, kernels)), []
        for rows in gen_batches(len(features[0]), _ROWS_AT_ONCE):
            own = [X[rows] for X in features]
            inputs = [kernel.pairwise(X) for kernel, X in zip(kernels, own, strict=False)] or own
            blocks.append(combine(self.kernels, inputs, scales))
        diagonal = None
        if self.classifier.needs_diagonal:
            fitted = [
                (k.kernel, weight) for k, (_, weight) in zip(kernels, self.kernels, strict=True)
            ]
            diagonal = diagonal_of(fitted, features, scales)
        answer = classifier.answer(np.concatenate(blocks), self.contexts[1], diagonal)
        return replace(answer, diagnostics={**diagnostics, **answer.diagnostics})


@dataclass(frozen=True)
class SearchHead:
    """A gallery that is too large for a Gram matrix."""

    kernels: WeightedKernels
    classifier: BlockClassifier
    y: Array
    truth: Array
    gallery: Sequence[Array] = ()

    def fit(self, features: Sequence[Array]) -> Self:
        return replace(self, gallery=features)

    def answer(self, features: Sequence[Array]) -> Answer:
        both = [np.concatenate(pair) for pair in zip(self.gallery, features, strict=True)]
        rows = [np.arange(len(X)) for X in both]
        return search(self.classifier, self.kernels, both, rows, self.y, self.truth)


@dataclass(frozen=True)
class PairHead:
    """The kernels of a method for verification."""

    kernels: WeightedKernels
    pairs: PairSet
    scorer: PairScorer | None = None

    def fit(self, features: Sequence[Array]) -> Self:
        return replace(self, scorer=PairScorer.fit(self.kernels, features))

    def answer(self, features: Sequence[Array]) -> ScoredPairs:
        assert self.scorer
        return self.pairs.scored(self.scorer, features)


def classifier_head(
    method: Method, rows: SplitRows, targets: Array, context: Context | None, in_blocks: bool
) -> Head:
    """Return the head of a method that has a classifier."""
    kernels, last, y = weighted_kernels(method), method.classifier, targets[rows.reference]
    if in_blocks and isinstance(last, BlockClassifier):
        return SearchHead(kernels, last, y, targets[rows.query])
    if context and last.needs_context:
        return ClassifierHead(kernels, last, y, (context[rows.reference], context[rows.query]))
    return ClassifierHead(kernels, last, y, (None, None))


_Fitted = tuple[list[list[Representation]], Head]


def fit_rest(
    remaining: Sequence[Sequence[Representation]],
    head: Head,
    training: Sequence[Array],
    y: Array,
    gallery: Sequence[Array] | None,
) -> _Fitted:
    """Fit each branch's last steps on `training`, and the head on that too or on a `gallery`."""
    fitted = [fit_representations(own, X, y) for own, X in zip(remaining, training, strict=True)]
    last = [own for own, _ in fitted]
    enrolled = [X for _, X in fitted] if gallery is None else list(map(transform, last, gallery))
    return last, head.fit(enrolled)


def answer_fitted(fitted: _Fitted, features: Sequence[Array]) -> Answer | ScoredPairs:
    """Apply what `fit_rest` returned."""
    last, head = fitted
    return head.answer(list(map(transform, last, features)))


@dataclass(frozen=True)
class DamagedTrial:
    """One method, with its tuned values, on one split."""

    engine: Engine
    method: Method
    views: SampleViews
    data: AugmentedData
    rows: SplitRows
    tested: IntArray
    """The samples to damage and describe together: the split's, or those of several. Ascending."""
    seed: int

    def fit(self, head: Head, y: Array) -> Stage:
        """Return the stage that fits the method. `y` is for the rows that representations fit."""
        fronts, remaining = zip(*(self._fronts(self.data.stage)), strict=True)
        fit, reference = self.rows.fit, self.rows.reference
        training, gallery = (tuple(Cut(f, own) for f in fronts) for own in (fit, reference))
        enrolled = None if np.array_equal(fit, reference) else gallery
        return self.engine.stage(fit_rest, list(remaining), head, training, y, enrolled)

    def answer(self, fitted: Stage, degradation: Degradation | None) -> Result:
        """Test on the split's test samples, damaged or as they are."""

        def damaged(view: ViewKey) -> Stage:
            pictures = Cut(self.views.stage(view), self.tested)
            call = (degrade, degradation, pictures, self.tested, self.seed)
            return self.engine.stage(*call, probe=probe_degrade)

        rows = np.searchsorted(self.tested, self.rows.query) if degradation else self.rows.query
        fronts = self._fronts(damaged if degradation else self.data.stage)
        features = tuple(Cut(stage, rows) for stage, _ in fronts)
        return self.engine.result(self.engine.stage(answer_fitted, fitted, features))

    def _fronts(
        self, source: Callable[[ViewKey], Stage]
    ) -> list[tuple[Stage, Sequence[Representation]]]:
        return [
            unlearned_front(self.engine, source(b.view), steps_of(b, self.method, self.data.kind))
            for b in self.method.branches
        ]
