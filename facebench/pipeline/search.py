"""Searching a gallery that is too large for its Gram matrix."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils import gen_batches, gen_even_slices

from facebench.base.classifier import Answer, BlockClassifier, Ranking
from facebench.base.kinds import Array, FloatArray, IntArray, TextArray, places_of
from facebench.pipeline.fitted import WeightedKernels, checked, combine, diagonal_of
from facebench.pipeline.pair_scores import PairScorer
from facebench.tasks.ranking import rank_classes

# Block sizes are fixed, so results don't depend on the number of threads.
_GALLERY_BLOCK, _PROBE_BLOCK = 1024, 512
_SCORES_PER_THREAD = 64_000_000
_WRONG_SCORES = 2_000_000
_FIT_SAMPLES = 20_000


def search(
    classifier: BlockClassifier,
    kernels: WeightedKernels,
    features: Sequence[Array],
    rows: Sequence[IntArray],
    y: TextArray,
    truth: TextArray,
) -> Answer:
    """Rank the gallery's classes for each probe, in blocks and on joblib's threads.

    Parameters
    ----------
    classifier, kernels
        The kernels are fitted, and their scales measured, on an even sample of the gallery.
    features, rows
        For each branch: samples, and which of them are the gallery and then the probes.
    y : (n_gallery,)
    truth : (n_probes,)
        The probes' labels, which no part sees. They are ranked here, while all scores are at hand.

    Returns
    -------
    Answer
        With a `ranking` in place of scores.
    """
    classes, members = np.unique(y, return_inverse=True)
    order = np.argsort(members, kind="stable")  # a block then touches the scores of few classes

    def take(places: IntArray | slice) -> list[Array]:
        return [X[own[places]] for X, own in zip(features, rows, strict=True)]

    scorer = PairScorer.fit(kernels, take(slice(0, len(y), -(-len(y) // _FIT_SAMPLES))))
    parts = [kernel for kernel, _ in scorer.kernels]

    def prepare(samples: Sequence[Array]) -> list[Any]:
        return [kernel.prepare(X) for kernel, X in zip(parts, samples, strict=True)]

    def enrol(block: slice) -> tuple[list[Any], FloatArray]:
        samples = take(order[block])
        return prepare(samples), diagonal_of(scorer.kernels, samples, scorer.scales)

    threads = Parallel(prefer="threads")
    blocks = list(gen_batches(len(y), _GALLERY_BLOCK))
    gallery, diagonals = zip(*threads(map(delayed(enrol), blocks)), strict=True)
    fitted = clone(classifier).fit_diagonal(np.concatenate(diagonals), members[order])
    true_classes = places_of(truth, classes)
    step = -(-len(truth) * len(classes) // _WRONG_SCORES)

    def grams(probes: Sequence[Any]) -> Iterator[tuple[slice, FloatArray]]:
        for block, enrolled in zip(blocks, gallery, strict=True):
            matrices = [k.pairwise(a, b) for k, a, b in zip(parts, enrolled, probes, strict=True)]
            if len(parts) == 1:  # `combine` would check each block, and the scores are checked
                yield block, parts[0].gram(matrices[0], scorer.scales[0])
            else:
                yield block, combine(scorer.kernels, matrices, scorer.scales)

    def rank(batch: slice) -> Ranking:
        places = np.arange(batch.start, batch.stop)
        probes, extra = take(len(y) + places), {}
        if classifier.needs_diagonal:
            extra["diagonal"] = diagonal_of(scorer.kernels, probes, scorer.scales)
        scores = fitted.decide_from_blocks(grams(prepare(probes)), len(places), **extra)
        scores = checked(classifier, scores, (len(places), len(classes)))
        return rank_classes(scores, true_classes[batch], step)

    at_once = max(1, min(_PROBE_BLOCK, _SCORES_PER_THREAD // len(classes)))
    batches = gen_even_slices(len(truth), -(-len(truth) // at_once))
    rankings = threads(map(delayed(rank), batches))
    ranking = Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
    return Answer(classes[ranking.top[:, 0]], classes=classes, ranking=ranking)
