"""Pairs of samples and their scores, for verification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facebench._reprs import short_repr
from facebench.base.kinds import BoolArray, FloatArray, IntArray

NO_SCORE = float(np.finfo(np.float32).min)
"""The score of a pair with a failure to acquire, which every threshold rejects.

It is finite, so that scikit-learn's metrics take the scores as they are.
"""


@short_repr
@dataclass(frozen=True)
class Pairs:
    """Pairs of samples, by their indices."""

    left: IntArray
    """(n_pairs,)"""
    right: IntArray
    """(n_pairs,)"""
    same: BoolArray
    """(n_pairs,): whether a pair is genuine, and so shows one person."""

    def __len__(self) -> int:
        return len(self.same)

    def take(self, rows: IntArray | BoolArray) -> Self:
        """Select pairs.

        Parameters
        ----------
        rows : (n_selected,) indices, or (n_pairs,) bool
        """
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate sets of pairs.

        Parameters
        ----------
        parts
            At least one. All index the same samples.
        """
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@short_repr
@dataclass(frozen=True)
class ScoredPairs(Pairs):
    """Pairs with a method's scores. Where there are too many to keep, each represents several."""

    scores: FloatArray
    """(n_pairs,): higher is more similar."""
    weights: FloatArray
    """(n_pairs,): how many genuine or impostor pairs each represents."""

    @property
    def failed_to_acquire(self) -> BoolArray:
        """For each pair, whether it has `NO_SCORE`."""
        return self.scores <= NO_SCORE
