"""Open-set search: identifying the people of a gallery, and rejecting everyone else."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import ndtri, stdtrit

from facebench.base.kinds import FloatArray
from facebench.base.metrics import Measure, Prediction
from facebench.base.pairs import ScoredPairs
from facebench.base.samples import Samples, Setting, Split
from facebench.tasks.roc import Roc

_FEWEST_FALSE_POSITIVES = 3
"""A rate is shown only if a split has enough non-mated probes for this many false positives."""


def _has_enough_strangers(split: Split, rate: float) -> bool:
    return (
        split.strangers is not None
        and round(rate * len(split.strangers), 6) >= _FEWEST_FALSE_POSITIVES
    )


def _tpir(rate: float, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    """Return pseudo-values whose mean is the TPIR: the TPIR plus n times each sample's influence.

    This is the TAR of a ROC on which a misidentified mated probe is never accepted.
    """
    count = len(split.test)
    if "top_scores" not in prediction.columns or not _has_enough_strangers(split, rate):
        return np.full(count, np.nan)
    if not (known := split.known).any():  # as in a subgroup of strangers
        return np.full(count, np.nan)
    right = prediction.predicted == samples.target[split.test]
    may_count = np.where(known, right, prediction.predicted != "")
    scores = np.where(may_count, prediction.columns["top_scores"][:, 0], -np.inf)
    searches = ScoredPairs(split.test, split.test, known, scores, np.ones(count))
    curve = Roc.of(searches)
    if not may_count.all():  # no threshold accepts these, so the curve doesn't rise at its end
        curve.true_accepts[-1] = curve.true_accepts[-2]
        curve.places[~may_count] = len(curve.thresholds)
    tpir, influence = curve.tar(rate)
    # The slope depends on the few strangers near the threshold, so it widens as Student's t does.
    influence[~known] *= stdtrit(rate * int(np.sum(~known)), 0.975) / ndtri(0.975)
    return tpir + count * influence


_BY_RATE = {
    10.0**-power: Measure(
        name=f"tpir_1e-{power}",
        label=f"TPIR at 1e-{power}",
        average="pairs",
        tolerance=0.02,
        values=partial(_tpir, 10.0**-power),
    )
    for power in (1, 2)
}
OPEN_SET_METRICS = tuple(_BY_RATE.values())
"""The true positive identification rate, at false positive identification rates of 10% and 1%."""


def open_set_metrics(settings: Sequence[Setting]) -> tuple[Measure, ...]:
    """Return those of `OPEN_SET_METRICS` for which some split has enough strangers."""
    splits = [split for setting in settings for split in setting.splits]
    return tuple(
        metric
        for rate, metric in _BY_RATE.items()
        if any(_has_enough_strangers(split, rate) for split in splits)
    )
