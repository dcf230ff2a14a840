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
    sizes = np.bincount(label, minlength=n_classes)
    errors_from = np.bincount(label[wrong], minlength=n_classes)
    errors_to = np.bincount(predicted[wrong], minlength=n_classes)
    confused = Counter(zip(label[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    overlaps = {}
    for a, b in {(min(pair), max(pair)) for pair in confused}:
        directions = [
            (source, target) for source, target in ((a, b), (b, a)) if confused[source, target]
        ]
        overlap = sum(confused[source, target] / sizes[source] for source, target in directions)
        elsewhere = len(label) - sizes[a] - sizes[b]
        error = (wrong.sum() - errors_from[a] - errors_from[b] + 1) / (elsewhere + 2)
        by_chance = 1.0
        for source, target in directions:
            # A large class may draw errors from all the others.
            rate = max(
                _TO_ONE_CLASS * error,
                (errors_to[target] - confused[source, target]) / max(elsewhere, 1),
            )
            by_chance *= bdtrc(confused[source, target] - 1, sizes[source], rate)
        enough = confused[a, b] + confused[b, a] >= _FEWEST_CONFUSED
        if enough and overlap >= _OVERLAP and by_chance * n_classes < _LEVEL:
            overlaps[a, b] = float(overlap)
    return overlaps
