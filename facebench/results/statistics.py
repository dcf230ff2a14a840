"""Intervals and paired tests, with people or groups as the independent units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import scipy

from facebench.base.metrics import Metric
from facebench.results.estimates import Design, Estimate
from facebench.results.variance import Variance, variance

LEVEL = 0.05
"""The level of the tests, and the fraction of intervals that may miss."""

_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


def interval(design: Design, score: Estimate, metric: Metric) -> tuple[float, float] | None:
    """Return the 95% interval, or None if nothing shows how people differ."""
    as_fitted = metric.varies_with == "units"
    uncertainty = variance(design, score, as_fitted)
    if uncertainty is None or metric.varies_with == "nothing":
        return None
    value, t = score.value, float(scipy.special.stdtrit(uncertainty.freedom, 1 - LEVEL / 2))
    highest = 1 if metric.unit == "rate" else metric.highest
    if highest and 0 <= (rate := value / highest) <= 1 and (np.isfinite(t) or rate in (0, 1)):
        trials = _effective_trials(
            rate, replace(uncertainty, value=uncertainty.value / highest**2), t
        )
        low, high = (_wilson if as_fitted else _clopper_pearson)(rate, trials)
        return highest * low, highest * high
    if not uncertainty.value:
        return None
    margin = t * uncertainty.value**0.5
    is_counted = score.weights > 0
    lowest = float(np.min(score.residuals[is_counted] / score.weights[is_counted]))
    never_negative = lowest > -value * 1.000001 if score.per_sample else metric.better == "lower"
    if value > 0 and (never_negative or metric.average == "inverse"):
        # Errors and speeds are skewed, and the logarithm evens them out.
        return value * float(np.exp(-margin / value)), value * float(np.exp(margin / value))
    return value - margin, value + margin


def _effective_trials(rate: float, uncertainty: Variance, t: float) -> float:
    """Return how many independent trials would be as uncertain (Korn and Graubard 1998)."""
    spread = max(uncertainty.value, rate * (1 - rate) / uncertainty.samples)
    if rate in (0, 1) or not spread:
        # Nothing shows how errors cluster, so each person is one trial.
        return uncertainty.people
    return rate * (1 - rate) / spread * (_Z / t) ** 2


def _wilson(rate: float, trials: float) -> tuple[float, float]:
    """Return Wilson's score interval, which is the usual one for error rates in 1:1 matching."""
    centre = trials * rate + _Z**2 / 2
    margin = _Z * (trials * rate * (1 - rate) + _Z**2 / 4) ** 0.5
    return max((centre - margin) / (trials + _Z**2), 0), min(
        (centre + margin) / (trials + _Z**2), 1
    )


def _clopper_pearson(rate: float, trials: float) -> tuple[float, float]:
    hits, misses = trials * rate, trials * (1 - rate)
    return (
        float(scipy.special.betaincinv(hits, misses + 1, LEVEL / 2)) if hits else 0.0,
        float(scipy.special.betaincinv(hits + 1, misses, 1 - LEVEL / 2)) if misses else 1.0,
    )


@dataclass(frozen=True)
class Paired:
    """One score minus another on the same samples. One person gives no interval and no test."""

    difference: float
    """In the metric's unit. Rates are fractions."""
    low: float | None = None
    """The lower end of the 95% confidence interval."""
    high: float | None = None
    """Its upper end."""

    p: float | None = None
    """Two-sided, and not corrected for other comparisons."""


def paired(
    design: Design, first: Estimate, second: Estimate, metric: Metric | None = None
) -> Paired:
    """Compare two scores from the same splits."""
    gap = first - second
    if (uncertainty := variance(design, gap)) is None:
        return Paired(gap.value)
    error = uncertainty.value**0.5
    margin = float(scipy.special.stdtrit(uncertainty.freedom, 1 - LEVEL / 2)) * error
    if error:
        p = 2 * float(scipy.special.stdtr(uncertainty.freedom, -abs(gap.value) / error))
    else:
        # All people differ by the same amount, which leaves the sign test.
        p = 2 ** (1 - uncertainty.people) if abs(gap.value) > 1e-12 else 1.0
    low, high = gap.value - margin, gap.value + margin
    if metric and metric.unit == "rate" and all(0 <= score.value <= 1 for score in (first, second)):
        low, high = max(low, -1.0), min(high, 1.0)
    return Paired(gap.value, low, high, p)


def adjust(p_values: Sequence[float]) -> list[float]:
    """Correct the p-values of all the other methods against the best one.

    The best was picked after the fact, so any of the r (r − 1) / 2 pairs among r methods might
    have been tested. Methods drop out from the smallest p up, and r shrinks with them.
    """
    order = np.argsort(p_values, kind="stable")
    remaining = np.arange(len(order) + 1, 1, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(
        np.asarray(p_values)[order] * remaining * (remaining - 1) / 2
    )
    return [min(float(p), 1.0) for p in adjusted]
