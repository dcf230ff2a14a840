"""Searching a gallery that is too large for its Gram matrix."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils import gen_batches, gen_even_slices

from facebench.base.classifier import Answer, BlockClassifier, Ranking
from facebench.base.context import Context
from facebench.base.head import Head
from facebench.base.kinds import Array, FloatArray, IntArray, places_of
from facebench.base.method import Method, WeightedKernels
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.splits import ranks_in_class
from facebench.pipeline.fitted import checked, diagonal_of
from facebench.pipeline.pair_scores import PairScorer
from facebench.pipeline.ranking import rank_classes

LARGE_MATRIX = 50_000_000
"""Beyond this many entries, a `BlockClassifier` runs without the full Gram matrix."""

_Prepared = tuple[list[Any], FloatArray]
"""Each kernel's preparation of some samples, and their diagonal."""

# Block sizes are fixed, so results don't depend on the number of threads.
_GALLERY_BLOCK, _PROBE_BLOCK = 1024, 512
_SCORES_PER_THREAD = 64_000_000
_WRONG_SCORES = 2_000_000
_FIT_SAMPLES = 20_000

_HELD_OUT_CLASSES, _HELD_OUT_SAMPLES = 300, 3000
"""What tuning holds out of a large gallery. Each sample is searched for once for each candidate."""


def searches_in_blocks(method: Method, target: Array, split: Split) -> bool:
    """Return whether a method runs on a split without its Gram matrix."""
    is_able = isinstance(method.classifier, BlockClassifier) and target.dtype.kind == "U"
    n_entries = len(split.reference) * (len(split.reference) + len(split.test))
    return is_able and n_entries > LARGE_MATRIX


class LargeSearch(Task):
    """Supplies a task's head, query and inner splits where the gallery is searched in blocks."""

    def __init__(self, task: Task) -> None:
        self.task = task

    def head(self, method: Method) -> Head:
        return SearchHead(method.kernels, cast(BlockClassifier, method.classifier))

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> Array:
        return samples.target[split.test]

    def inner_splits(
        self, samples: Samples, split: Split, groups: Array | None, seed: int, learns: bool
    ) -> list[Split]:
        """Hold out samples of only some classes of the gallery, and search all that is left."""
        random = np.random.default_rng(seed)
        classes = np.unique(samples.target[split.reference], return_inverse=True)[1]
        drawn = random.permutation(np.flatnonzero(np.bincount(classes) > 1))[:_HELD_OUT_CLASSES]
        is_early = ranks_in_class(classes, random) < _HELD_OUT_SAMPLES // max(len(drawn), 1)
        rows = split.reference[np.isin(classes, drawn) & is_early]
        if not len(rows):
            return []
        units = np.arange(len(samples)) if groups is None else groups
        splits = []
        for fold in self.task.inner_splits(samples, Split(rows, rows), groups, seed, learns):
            held_out = np.flatnonzero(np.isin(units, units[fold.test]))
            splits.append(replace(split.holding_out(held_out), test=fold.test))
        return splits


class SearchHead(Head):
    """Ranks a large gallery's classes for each probe, in blocks and on joblib's threads.

    The kernels are fitted, and their scales measured, on an even sample of the gallery.
    """

    def __init__(self, kernels: WeightedKernels, classifier: BlockClassifier) -> None:
        self.kernels = kernels
        self.classifier = classifier

    def fit(self, features: Sequence[Array], y: Array, context: Context | None = None) -> Self:
        self.gallery_ = features
        self.classes_, self.members_ = np.unique(y, return_inverse=True)
        step = math.ceil(len(y) / _FIT_SAMPLES)
        self.scorer_ = PairScorer(self.kernels).fit([X[::step] for X in features])
        return self

    def uses_threads(self, query: Any = None) -> bool:
        return True

    def answer(self, features: Sequence[Array], query: Any = None) -> Answer:
        """Return an answer with a `ranking` in place of scores.

        The `query` is the probes' labels, which no part sees. They are ranked here, while all
        scores are at hand.
        """
        scorer, classes, n_probes = self.scorer_, self.classes_, len(query)
        order = np.argsort(self.members_, kind="stable")  # a block then touches few classes
        blocks = list(gen_batches(len(order), _GALLERY_BLOCK))
        threads = Parallel(prefer="threads")

        def prepared(samples: Sequence[Array], rows: IntArray | slice) -> _Prepared:
            taken = [X[rows] for X in samples]
            return scorer.prepare(taken), diagonal_of(scorer.kernels, taken, scorer.scales_)

        gallery = threads(delayed(prepared)(self.gallery_, order[block]) for block in blocks)
        diagonal = np.concatenate([block_diagonal for _, block_diagonal in gallery])
        classifier = clone(self.classifier).fit_diagonal(diagonal, self.members_[order])
        true_classes = places_of(query, classes)
        step = math.ceil(n_probes * len(classes) / _WRONG_SCORES)

        def rank(batch: slice) -> Ranking:
            probes, probe_diagonal = prepared(features, batch)
            grams = (self._gram(enrolled, probes) for enrolled, _ in gallery)
            count = len(probe_diagonal)
            extra = {"diagonal": probe_diagonal} if classifier.needs_diagonal else {}
            scores = classifier.decide_from_blocks(zip(blocks, grams, strict=True), count, **extra)
            scores = checked(classifier, scores, (count, len(classes)))
            return rank_classes(scores, true_classes[batch], step)

        at_once = max(1, min(_PROBE_BLOCK, _SCORES_PER_THREAD // len(classes)))
        batches = gen_even_slices(n_probes, math.ceil(n_probes / at_once))
        rankings = threads(map(delayed(rank), batches))
        ranking = Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
        return Answer(classes[ranking.top[:, 0]], classes=classes, ranking=ranking)

    def _gram(self, enrolled: Sequence[Any], probes: Sequence[Any]) -> FloatArray:
        if len(self.kernels) > 1:
            return self.scorer_.prepared_matrix(enrolled, probes)
        # That would check every block for NaN, and the scores are checked anyway.
        kernel, scale = self.scorer_.kernels[0][0], self.scorer_.scales_[0]
        return kernel.gram(kernel.pairwise(enrolled[0], probes[0]), scale)
