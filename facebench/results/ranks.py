"""Ranking methods over data sets, and the Friedman test of whether their ranks differ."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.results.statistics import LEVEL

_MOST_PERMUTATIONS = 99_999


@dataclass(frozen=True)
class Friedman:
    """The Friedman test of whether all methods have the same mean rank."""

    statistic: float
    """Chi-squared, corrected for ties."""
    p: float
    """From permuting each data set's ranks: the chi-squared law needs many data sets."""


def ranks_of(merits: FloatArray) -> FloatArray:
    """Rank each row, from 1 for the highest merit. Equal merits share the mean of their ranks."""
    merit, others = merits[:, :, None], merits[:, None, :]
    return np.asarray((others > merit).sum(axis=2) + ((others == merit).sum(axis=2) + 1) / 2)


def can_test(n_data_sets: int, n_methods: int) -> bool:
    """Return whether there are three data sets, and enough for full agreement to be significant."""
    return n_data_sets >= 3 and math.factorial(n_methods) ** (n_data_sets - 1) > 1 / LEVEL


def friedman(ranks: FloatArray) -> Friedman:
    """Test ranks of shape (n_data_sets, n_methods), from independent data sets.

    The p-value is exact up to 99,999 arrangements, and beyond that from as many seeded draws.
    """
    n_methods = ranks.shape[1]
    centred = ranks - (n_methods + 1) / 2
    if not centred.any():
        return Friedman(0.0, 1.0)
    # Halves and their squares are exact in floating point, so equal sums compare as equal.
    seen = np.square(centred.sum(axis=0)).sum()
    exact = math.factorial(n_methods) ** (len(ranks) - 1) <= _MOST_PERMUTATIONS
    sums, random = centred[:1], np.random.default_rng(0)
    for row in centred[1:]:
        if exact:
            sums = (sums[:, None] + np.array(list(permutations(row)))).reshape(-1, n_methods)
        else:
            sums = sums + random.permuted(np.tile(row, (_MOST_PERMUTATIONS, 1)), axis=1)
    reached = np.count_nonzero(np.square(sums).sum(axis=1) >= seen)
    p = reached / len(sums) if exact else (reached + 1) / (len(sums) + 1)
    return Friedman(float((n_methods - 1) * seen / np.square(centred).sum()), p)
