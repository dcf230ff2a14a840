"""Pairs of classes that a method can't tell apart, though it tells the others apart."""

from collections import Counter

import numpy as np
from scipy.special import bdtrc

from facebench.base.kinds import Array
from facebench.results.label_noise import HeldOut

_OVERLAP = 2 / 3
_LEVEL = 0.05
_FEWEST_CONFUSED = 3
_TO_ONE_CLASS = 1 / 3
"""The share of a class's ordinary errors that may go to one lookalike."""


def duplicate_classes(held: HeldOut, groups: Array) -> dict[tuple[int, int], float]:
    """Find the pairs of classes that seem to be one person, each with its overlap.

    The overlap is the share of one class that is taken for the other, plus the same in reverse.
    It is about 1 for one person, however the pictures are divided, and 0 for two. The confusion
    must also be more than the method's errors on the other classes explain. For that, a class's
    samples in one of the `groups` count as one, since near copies err together.
    """
    n_classes = held.label.max() + 1
    judged = np.flatnonzero(held.judged)
    rows = judged[np.unique([groups[judged], held.label[judged]], axis=1, return_index=True)[1]]
    label, predicted = held.label[rows], held.predicted[rows]
    wrong = label != predicted
    sizes, lost, won = (
        np.bincount(some, minlength=n_classes) for some in (label, label[wrong], predicted[wrong])
    )
    taken = Counter(zip(label[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    found = {}
    for a, b in {(min(pair), max(pair)) for pair in taken}:
        ways = [(own, other) for own, other in ((a, b), (b, a)) if taken[own, other]]
        overlap = sum(taken[own, other] / sizes[own] for own, other in ways)
        elsewhere = len(label) - sizes[a] - sizes[b]
        error = (wrong.sum() - lost[a] - lost[b] + 1) / (elsewhere + 2)
        by_chance = 1.0
        for own, other in ways:
            # A large class may draw errors from all the others.
            rate = max(_TO_ONE_CLASS * error, (won[other] - taken[own, other]) / max(elsewhere, 1))
            by_chance *= bdtrc(taken[own, other] - 1, sizes[own], rate)
        enough = taken[a, b] + taken[b, a] >= _FEWEST_CONFUSED
        if enough and overlap >= _OVERLAP and by_chance * n_classes < _LEVEL:
            found[a, b] = float(overlap)
    return found
