"""The two error rates of verification, at a threshold that the training pairs gave."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.base.metrics import AnyMeasure, Measure, PairMeasure, Prediction
from facebench.base.samples import Samples, Split

OPERATING_THRESHOLD = "operating_threshold"
"""The diagnostic that holds a split's threshold for ``--false-accept``."""


def _error_rate(
    genuine: bool, at_operating_point: bool, split: Split, prediction: Prediction
) -> tuple[float, FloatArray]:
    pairs, threshold = prediction.pairs, prediction.threshold
    assert pairs is not None
    weights = pairs.weights * (pairs.same == genuine)
    if at_operating_point:
        threshold = prediction.diagnostics.get(OPERATING_THRESHOLD, np.nan)
        weights *= ~pairs.failed_to_acquire
    if np.isnan(threshold) or not weights.any():
        return np.nan, weights
    wrong = (pairs.scores > threshold) != pairs.same
    rate = float(np.average(wrong, weights=weights))
    return rate, weights / weights.sum() * (wrong - rate)


def _threshold(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return np.full(len(split.test), prediction.diagnostics[OPERATING_THRESHOLD])


ERROR_RATES = tuple(
    PairMeasure(
        name=name, label=label, better="lower", influence=partial(_error_rate, genuine, False)
    )
    for name, label, genuine in (("far", "False accepts", False), ("frr", "False rejects", True))
)
"""The false accept rate and the false reject rate at the threshold of the accuracy."""

MATCH_RATES = FMR, FNMR = tuple(
    PairMeasure(
        name=name,
        label=name.upper(),
        better="lower",
        varies_with="units",
        influence=partial(_error_rate, genuine, True),
    )
    for name, genuine in (("fmr", False), ("fnmr", True))
)
"""The false match rate and the false non-match rate at the operating point.

They leave out the failures to acquire, as ISO/IEC 19795-1 defines them.
"""

THRESHOLD = Measure(
    name="threshold",
    label="Threshold",
    unit="number",
    better="neither",
    tolerance=None,
    varies_with="nothing",
    extra_digits=2,
    values=_threshold,
)


def operating_metrics(false_accept: float) -> tuple[AnyMeasure, ...]:
    """Return the threshold and both rates. The FMR is shown and checked on the scale of its aim."""
    digits = max(0, math.ceil(-math.log10(false_accept)) - 2)
    tolerance = min(false_accept / 2, 0.01)
    return THRESHOLD, replace(FMR, extra_digits=digits, tolerance=tolerance), FNMR
