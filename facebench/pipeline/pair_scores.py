"""Scoring a list of pairs, or all pairs of a set, without holding their whole matrix."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from facebench._archive import prefixed
from facebench.base.context import Context
from facebench.base.head import Head
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray
from facebench.base.method import WeightedKernels
from facebench.base.pairs import NO_SCORE, Pairs, ScoredPairs
from facebench.base.samples import Samples
from facebench.datasets.splits import linked_groups
from facebench.pipeline.fitted import FittedKernel, checked, combine
from facebench.pipeline.heads import restored_kernels

MOST_PAIRS = 2_000_000
"""Of each kind. Beyond this, pairs are sampled, except in the tail of the impostors' scores."""

_TAIL = 1_000_000
_BLOCK = 1024
_PILOT = 1500
_PAIRS_AT_ONCE = 2048


@dataclass(frozen=True)
class PairSet:
    """Some samples, and either a list of pairs among them or what decides all of their pairs."""

    rows: IntArray
    listed: Pairs | None
    """As indices into `rows`."""
    people: IntArray
    duplicate_groups: IntArray
    acquired: BoolArray

    @classmethod
    def of(cls, samples: Samples, rows: IntArray, pairs: Pairs | None) -> Self:
        """Take some samples, with those of a list's pairs that lie among them."""
        people = np.unique(samples.target[rows], return_inverse=True)[1]
        groups = rows if samples.duplicate_groups is None else samples.duplicate_groups[rows]
        if pairs is not None:
            places = places_in(rows, len(samples))
            pairs = Pairs(places[pairs.left], places[pairs.right], pairs.same)
            pairs = pairs.take((pairs.left >= 0) & (pairs.right >= 0))
        groups = np.unique(groups, return_inverse=True)[1]
        return cls(rows, pairs, people, groups, samples.acquired[rows])

    @property
    def has_both_kinds(self) -> bool:
        """Whether there is a genuine pair, and an impostor pair."""
        if self.listed is not None:
            return bool(self.listed.same.any() and not self.listed.same.all())
        n_people = len(np.unique(self.people))
        return 1 < n_people < np.unique([self.people, self.duplicate_groups], axis=1).shape[1]

    @property
    def n_impostors(self) -> int:
        """The number of impostor pairs."""
        if self.listed is not None:
            return int(np.sum(~self.listed.same))
        return math.comb(len(self.rows), 2) - _pairs_within([self.people])

    def classes(self) -> IntArray:
        """Number the classes to learn from. With a list, only its genuine pairs count."""
        if self.listed is None:
            return self.people
        genuine = self.listed.take(self.listed.same)
        return linked_groups(len(self.rows), genuine.left, genuine.right)


def places_in(rows: IntArray, n_samples: int) -> IntArray:
    """Invert a list of rows: each sample's first index in it, or -1."""
    places = np.full(n_samples, -1)
    places[rows[::-1]] = np.arange(len(rows))[::-1]
    return places


class PairScorer(Head):
    """Verification's head: a pair's score is the weighted mean of some kernels.

    Its methods take each branch's features.
    """

    def __init__(self, kernels: WeightedKernels) -> None:
        self.kernels = kernels

    def fit(
        self, features: Sequence[Array], y: Array | None = None, context: Context | None = None
    ) -> Self:
        """Fit the kernels, and measure their scales on some of the training samples."""
        branches = zip(self.kernels, features, strict=True)
        fitted = [(FittedKernel.fit(kernel, X).thinned(), w) for (kernel, w), X in branches]
        self.kernels = [(kernel.kernel, weight) for kernel, weight in fitted]
        self.scales_ = [_scale(kernel) for kernel, _ in fitted]
        return self

    def answer(self, features: Sequence[Array], query: Any = None) -> ScoredPairs:
        """Score the pairs of a `PairSet`, and index them as the data set does."""
        side: PairSet = query
        if side.listed is None:
            scored = self.all_pairs(features, side.people, side.duplicate_groups, side.acquired)
        else:
            scored = self.listed(features, side.listed)
            scored.scores[~(side.acquired[scored.left] & side.acquired[scored.right])] = NO_SCORE
        rows = side.rows.astype(np.int32)
        return replace(scored, left=rows[scored.left], right=rows[scored.right])

    def uses_threads(self, query: PairSet | None = None) -> bool:
        return query is not None and query.listed is None

    def export(self) -> dict[str, Array]:
        arrays = {"scales": np.array(self.scales_)}
        for number, (kernel, _) in enumerate(self.kernels):
            arrays |= prefixed(f"{number}/kernel", kernel.export())
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        self.kernels = restored_kernels(self.kernels, arrays)
        self.scales_ = arrays["scales"].tolist()
        return self

    def matrix(self, left: Sequence[Array], right: Sequence[Array]) -> FloatArray:
        """Score every sample of one set against every sample of another."""
        return self.prepared_matrix(self.prepare(left), self.prepare(right))

    def prepare(self, features: Sequence[Array], rows: IntArray | slice = slice(None)) -> list[Any]:
        """Return each kernel's preparation of some of the samples."""
        branches = zip(self.kernels, features, strict=True)
        return [kernel.prepare(X[rows]) for (kernel, _), X in branches]

    def prepared_matrix(self, left: Sequence[Any], right: Sequence[Any]) -> FloatArray:
        """Return the `matrix` of two outputs of `prepare`."""
        branches = zip(self.kernels, left, right, strict=True)
        matrices = [kernel.pairwise(a, b) for (kernel, _), a, b in branches]
        return combine(self.kernels, matrices, self.scales_)

    def listed(self, features: Sequence[Array], pairs: Pairs) -> ScoredPairs:
        """Score each pair of a list."""
        scores = np.empty(len(pairs))
        for rows in gen_batches(len(pairs), _PAIRS_AT_ONCE) if len(pairs) else ():
            left, right = pairs.left[rows], pairs.right[rows]
            values = [
                checked(kernel, kernel.paired(X[left], X[right]), left.shape)[None]
                for (kernel, _), X in zip(self.kernels, features, strict=True)
            ]
            scores[rows] = combine(self.kernels, values, self.scales_)[0]
        return ScoredPairs(pairs.left, pairs.right, pairs.same, scores, np.ones(len(pairs)))

    def all_pairs(
        self, features: Sequence[Array], people: IntArray, duplicates: IntArray, acquired: BoolArray
    ) -> ScoredPairs:
        """Score every pair of samples, in blocks and on joblib's threads.

        Parameters
        ----------
        features
        people, duplicates : (n_samples,)
            Two samples of one person make a genuine pair, or no pair if they are also duplicates.
        acquired : (n_samples,)
            Every pair of a sample that wasn't acquired gets `NO_SCORE`.

        Returns
        -------
        ScoredPairs
            All, up to `MOST_PAIRS` of a kind. Beyond that, about a million impostor pairs of the
            highest scores, every one of them, and a seeded sample of the others.
        """
        order = np.argsort(people, kind="stable")  # genuine pairs then lie along the diagonal
        n_alike, n_duplicated = (_pairs_within(keys) for keys in ([people], [people, duplicates]))
        n_genuine, n_impostors = n_alike - n_duplicated, math.comb(len(people), 2) - n_alike
        tail = (
            self._tail_start(features, people, acquired, _TAIL / n_impostors)
            if n_impostors > MOST_PAIRS
            else -np.inf
        )
        blocks = [order[rows] for rows in gen_batches(len(order), _BLOCK)]
        prepared = [self.prepare(features, rows) for rows in blocks]
        sampler = _Sampler(
            people, duplicates, tail, MOST_PAIRS / max(n_genuine, 1), _TAIL / max(n_impostors, 1)
        )

        def band(first: int) -> ScoredPairs:
            random, picked = np.random.default_rng(first), []
            for second in range(first, len(blocks)):
                rows, columns = blocks[first], blocks[second]
                scores = self.prepared_matrix(prepared[first], prepared[second])
                scores = _rejecting(scores, acquired[rows], acquired[columns])
                picked.append(sampler.pick(scores, rows, columns, random))
            return ScoredPairs.joined(picked)

        pairs = ScoredPairs.joined(
            Parallel(prefer="threads")(map(delayed(band), range(len(blocks))))
        )
        in_tail = ~pairs.same & (pairs.scores > tail)
        for stratum, total in (
            (pairs.same, n_genuine),
            (~pairs.same & ~in_tail, n_impostors - in_tail.sum()),
        ):
            pairs.weights[stratum] = total / max(stratum.sum(), 1)
        return pairs

    def _tail_start(
        self, features: Sequence[Array], people: IntArray, acquired: BoolArray, share: float
    ) -> float:
        """Estimate the score that a fraction of the impostor pairs exceed, from a random block."""
        rows = np.random.default_rng(0).permutation(len(people))[: 2 * _PILOT]
        left, right = np.array_split(rows, 2)
        scores = self.prepared_matrix(self.prepare(features, left), self.prepare(features, right))
        scores = _rejecting(scores, acquired[left], acquired[right])
        impostors = scores[people[left, None] != people[right]]
        return (
            float(np.quantile(impostors, 1 - share, method="lower")) if impostors.size else -np.inf
        )


@dataclass(frozen=True)
class _Sampler:
    """Picks from a block the impostor pairs above `tail`, and samples of the other pairs."""

    people: IntArray
    duplicates: IntArray
    tail: float
    genuine_rate: float
    impostor_rate: float

    def pick(
        self, scores: FloatArray, rows: IntArray, columns: IntArray, random: np.random.Generator
    ) -> ScoredPairs:
        flat = scores.ravel()
        places = np.flatnonzero(flat > self.tail)
        if self.tail > -np.inf:
            drawn = random.integers(flat.size, size=random.binomial(flat.size, self.impostor_rate))
            places = np.r_[places, drawn[flat[drawn] <= self.tail]]
        i, j = np.divmod(places, len(columns))
        impostor = self.people[rows[i]] != self.people[columns[j]]
        i, j, n_impostors = i[impostor], j[impostor], impostor.sum()
        if self.people[rows[-1]] >= self.people[columns[0]]:
            a, b = np.nonzero(self.people[rows, None] == self.people[columns])
            kept = (self.duplicates[rows[a]] != self.duplicates[columns[b]]) & (
                random.random(len(a)) < self.genuine_rate
            )
            i, j = np.r_[i, a[kept]], np.r_[j, b[kept]]
        sides = rows[i].astype(np.int32), columns[j].astype(np.int32)
        pairs = ScoredPairs(*sides, np.arange(len(i)) >= n_impostors, scores[i, j], np.ones(len(i)))
        return pairs.take(i < j) if rows is columns else pairs


def _rejecting(
    scores: FloatArray, left_acquired: BoolArray, right_acquired: BoolArray
) -> FloatArray:
    """Give `NO_SCORE` to the rows and columns of the failures to acquire."""
    if left_acquired.all() and right_acquired.all():
        return scores
    return np.where(left_acquired[:, None] & right_acquired, scores, NO_SCORE)


def _scale(fitted: FittedKernel) -> float:
    measures = type(fitted.kernel).scale is not Kernel.scale
    return fitted.kernel.scale(fitted.pairwise()) if measures else 1.0


def _pairs_within(keys: Sequence[IntArray]) -> int:
    """Count the pairs of samples that agree in every key."""
    sizes = np.unique(
        np.ravel_multi_index(tuple(keys), [key.max() + 1 for key in keys]), return_counts=True
    )[1]
    return int(sizes @ (sizes - 1) // 2)
