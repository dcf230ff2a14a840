"""The two error rates of verification, at the threshold that the training pairs gave."""

from functools import partial

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.base.metrics import PairMeasure, Prediction
from facebench.base.samples import Split


def _error_rate(genuine: bool, split: Split, prediction: Prediction) -> tuple[float, FloatArray]:
    pairs = prediction.pairs
    assert pairs is not None
    weights = pairs.weights * (pairs.same == genuine)
    wrong = (pairs.scores > prediction.threshold) != pairs.same
    rate = float(np.average(wrong, weights=weights))
    return rate, weights / weights.sum() * (wrong - rate)


ERROR_RATES = tuple(
    PairMeasure(name=name, label=label, better="lower", influence=partial(_error_rate, genuine))
    for name, label, genuine in (("far", "False accepts", False), ("frr", "False rejects", True))
)
"""The false accept rate and the false reject rate, which are given for subgroups."""
