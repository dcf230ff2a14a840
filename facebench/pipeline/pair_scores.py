"""Scoring a list of pairs, or all pairs of a set, without holding their whole matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray
from facebench.base.pairs import NO_SCORE, Pairs, ScoredPairs
from facebench.pipeline.fitted import FittedKernel, WeightedKernels, checked, combine

MOST_PAIRS = 2_000_000
"""Of each kind. Beyond this, pairs are sampled, except in the tail of the impostors' scores."""

_TAIL = 1_000_000
_BLOCK = 1024
_PILOT = 1500
_PAIRS_AT_ONCE = 2048


@dataclass(frozen=True)
class PairScorer:
    """The weighted mean of some fitted kernels. Its methods take each branch's features."""

    kernels: WeightedKernels
    scales: Sequence[float]

    @classmethod
    def fit(cls, kernels: WeightedKernels, features: Sequence[Array]) -> Self:
        """Fit copies of the kernels, and measure their scales on some of the training samples."""
        sides = zip(kernels, features, strict=True)
        fitted = [(FittedKernel.fit(kernel, X).thinned(), weight) for (kernel, weight), X in sides]
        weighted = [(own.kernel, weight) for own, weight in fitted]
        return cls(weighted, [_scale(own) for own, _ in fitted])

    def listed(self, features: Sequence[Array], pairs: Pairs) -> ScoredPairs:
        """Score each pair of a list."""
        scores = np.empty(len(pairs))
        for rows in gen_batches(len(pairs), _PAIRS_AT_ONCE) if len(pairs) else ():
            left, right = pairs.left[rows], pairs.right[rows]
            values = [
                checked(kernel, kernel.paired(X[left], X[right]), left.shape)[None]
                for (kernel, _), X in zip(self.kernels, features, strict=True)
            ]
            scores[rows] = combine(self.kernels, values, self.scales)[0]
        return ScoredPairs(pairs.left, pairs.right, pairs.same, scores, np.ones(len(pairs)))

    def all_pairs(
        self, features: Sequence[Array], people: IntArray, ties: IntArray, acquired: BoolArray
    ) -> ScoredPairs:
        """Score every pair of samples, in blocks and on joblib's threads.

        Parameters
        ----------
        features
        people, ties : (n_samples,)
            Two samples of one person make a genuine pair, or no pair if they also share a tie.
        acquired : (n_samples,)
            Every pair of a sample that wasn't acquired gets `NO_SCORE`.

        Returns
        -------
        ScoredPairs
            All, up to `MOST_PAIRS` of a kind. Beyond that, about a million impostor pairs of the
            highest scores, every one of them, and a seeded sample of the others.
        """
        order = np.argsort(people, kind="stable")  # genuine pairs then lie along the diagonal
        n_alike, n_tied = (_pairs_within(keys) for keys in ([people], [people, ties]))
        n_genuine, n_impostors = n_alike - n_tied, math.comb(len(people), 2) - n_alike
        tail = (
            self._tail_start(features, people, acquired, _TAIL / n_impostors)
            if n_impostors > MOST_PAIRS
            else -np.inf
        )
        blocks = [order[rows] for rows in gen_batches(len(order), _BLOCK)]
        prepared = [self._prepared(features, rows) for rows in blocks]
        sampler = _Sampler(
            people, ties, tail, MOST_PAIRS / max(n_genuine, 1), _TAIL / max(n_impostors, 1)
        )

        def band(i: int) -> ScoredPairs:
            random = np.random.default_rng(i)
            return ScoredPairs.joined(
                [
                    sampler.pick(
                        self._matrix(
                            prepared[i], prepared[j], acquired[blocks[i]], acquired[blocks[j]]
                        ),
                        blocks[i],
                        blocks[j],
                        random,
                    )
                    for j in range(i, len(blocks))
                ]
            )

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

    def _prepared(self, features: Sequence[Array], rows: IntArray) -> list[Any]:
        return [k.prepare(X[rows]) for (k, _), X in zip(self.kernels, features, strict=True)]

    def _matrix(
        self,
        left: Sequence[Any],
        right: Sequence[Any],
        left_acquired: BoolArray,
        right_acquired: BoolArray,
    ) -> FloatArray:
        matrices = [
            k.pairwise(a, b) for (k, _), a, b in zip(self.kernels, left, right, strict=True)
        ]
        scores = combine(self.kernels, matrices, self.scales)
        scores = scores.reshape(len(left_acquired), len(right_acquired))
        if left_acquired.all() and right_acquired.all():
            return scores
        return np.where(left_acquired[:, None] & right_acquired, scores, NO_SCORE)

    def _tail_start(
        self, features: Sequence[Array], people: IntArray, acquired: BoolArray, share: float
    ) -> float:
        """Estimate the score that a fraction of the impostor pairs exceed, from a random block."""
        rows = np.random.default_rng(0).permutation(len(people))[: 2 * _PILOT]
        left, right = np.array_split(rows, 2)
        sides = (self._prepared(features, side) for side in (left, right))
        scores = self._matrix(next(sides), next(sides), acquired[left], acquired[right])
        impostors = scores[people[left, None] != people[right]]
        return (
            float(np.quantile(impostors, 1 - share, method="lower")) if impostors.size else -np.inf
        )


@dataclass(frozen=True)
class _Sampler:
    """Picks from a block the impostor pairs above `tail`, and samples of the other pairs."""

    people: IntArray
    ties: IntArray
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
            kept = (self.ties[rows[a]] != self.ties[columns[b]]) & (
                random.random(len(a)) < self.genuine_rate
            )
            i, j = np.r_[i, a[kept]], np.r_[j, b[kept]]
        sides = rows[i].astype(np.int32), columns[j].astype(np.int32)
        pairs = ScoredPairs(*sides, np.arange(len(i)) >= n_impostors, scores[i, j], np.ones(len(i)))
        return pairs.take(i < j) if rows is columns else pairs


def _scale(fitted: FittedKernel) -> float:
    measures = type(fitted.kernel).scale is not Kernel.scale
    return fitted.kernel.scale(fitted.pairwise()) if measures else 1.0


def _pairs_within(keys: Sequence[IntArray]) -> int:
    """Count the pairs of samples that agree in every key."""
    sizes = np.unique(
        np.ravel_multi_index(tuple(keys), [key.max() + 1 for key in keys]), return_counts=True
    )[1]
    return int(sizes @ (sizes - 1) // 2)
