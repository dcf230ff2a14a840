"""The values of the metrics that must be computed anew within each subgroup.

A mean over samples needs none: a subgroup's score is the mean over its own samples.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from facebench.base.kinds import IntArray
from facebench.base.metrics import AnyMeasure, Metric, Prediction, SplitMeasure, jackknife
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import SubgroupValues
from facebench.base.samples import Samples, Split
from facebench.errors import blaming
from facebench.results.grouping import (
    MOST_NUMBERS,
    Grouping,
    columns_of,
    group_by,
    groupings_of,
    indices_by_code,
)
from facebench.tasks.error_rates import ERROR_RATES
from facebench.tasks.scoring import BUCKETS, measure, measure_pairs

FEWEST_PAIRS = 10
"""Of each kind in a split, for a metric that needs both genuine and impostor pairs."""

_MOST_UNASKED_COLUMNS, _MOST_UNASKED_PAIRS = 6, 1_000_000
"""What a split spends on columns that nobody has asked for yet. Each column scores every pair."""


def is_mean(metric: Metric) -> bool:
    """Return whether a metric's values for the whole split also hold within a subgroup."""
    return metric.average not in ("split", "pairs")


def built_in(metric: Metric) -> AnyMeasure | None:
    """Return the function of a stored metric that is no mean, unless it came from a plugin."""
    from facebench.tasks.classification import MACRO_F1
    from facebench.tasks.open_set import OPEN_SET_METRICS
    from facebench.tasks.regression import RMSE
    from facebench.tasks.verification import VERIFICATION_METRICS

    known: list[AnyMeasure] = [
        MACRO_F1,
        RMSE,
        *OPEN_SET_METRICS,
        *VERIFICATION_METRICS,
        *ERROR_RATES,
    ]
    key = metric.name, metric.label, metric.average
    return next((own for own in known if (own.name, own.label, own.average) == key), None)


class SubgroupRecorder:
    """Computes, while a comparison runs, what its stored run couldn't give later.

    That is a plugin's metrics of a whole split, for the columns of `by`. Where the run keeps only
    some of the pairs, it is every metric, and for a few other columns too.
    """

    def __init__(
        self,
        samples: Samples,
        metrics: Sequence[AnyMeasure],
        target_names: Sequence[str],
        by: Sequence[str],
    ) -> None:
        self._samples, self._metrics = samples, [m for m in metrics if not is_mean(m)]
        self._columns = columns_of(samples, target_names)
        self._asked = [group_by(self._columns, name) for name in by]

    @cached_property
    def _unasked(self) -> list[Grouping]:
        asked = {grouping.column for grouping in self._asked}
        others = {name: column for name, column in self._columns.items() if name not in asked}
        return groupings_of(others, MOST_NUMBERS + 1)[:_MOST_UNASKED_COLUMNS]

    def record(
        self, split: Split, prediction: Prediction, thinned: bool = False
    ) -> dict[str, SubgroupValues]:
        """Return `Outcome.subgroups`. `thinned` says that the run won't keep all the pairs."""
        if thinned and prediction.pairs:
            unasked = self._unasked[: _MOST_UNASKED_PAIRS // len(prediction.pairs)]
            metrics, groupings = [*ERROR_RATES, *self._metrics], self._asked + unasked
        else:
            metrics, groupings = [m for m in self._metrics if not built_in(m)], self._asked
        return {
            grouping.column: subgroup_values(metrics, self._samples, split, prediction, grouping)
            for grouping in (groupings if metrics else ())
        }


def subgroup_values(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
    grouping: Grouping,
) -> SubgroupValues:
    """Score each subgroup's part of a split as if it were a split of its own."""
    compute = _of_samples if prediction.pairs is None else _of_pairs
    return compute(metrics, samples, split, prediction, grouping)


def _of_samples(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
    grouping: Grouping,
) -> SubgroupValues:
    test, count = np.asarray(split.test), len(grouping.values)
    values = {metric.name: np.full(len(test), np.nan) for metric in metrics}
    bias = {metric.name: np.zeros(count) for metric in metrics}
    for code, at in enumerate(indices_by_code(grouping.codes[test], count)):
        columns = {name: column[at] for name, column in prediction.columns.items()}
        part = samples, _part_of(split, test[at]), replace(prediction, columns=columns)
        for metric in metrics if len(at) else ():
            if isinstance(metric, SplitMeasure):
                with blaming(f"the metric {metric.name} within {grouping.column}"):
                    values[metric.name][at], bias[metric.name][code] = jackknife(metric, *part)
            else:
                values[metric.name][at] = measure([metric], *part)[metric.name]
    return SubgroupValues(values, bias=bias)


def _of_pairs(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
    grouping: Grouping,
) -> SubgroupValues:
    test, count, pairs = np.asarray(split.test), len(grouping.values), prediction.pairs
    assert pairs is not None
    values = {metric.name: np.full(len(test), np.nan) for metric in metrics}
    mixed = {name: own.copy() for name, own in values.items()}
    shared = {name: np.zeros((count + 1, BUCKETS), np.float32) for name in values}
    left, right = grouping.codes[pairs.left], grouping.codes[pairs.right]
    assert samples.units is not None
    samples = replace(samples, units=np.unique(samples.units, return_inverse=True)[1])
    place = np.zeros(len(samples), int)
    place[test] = np.arange(len(test))
    for code, at in enumerate(indices_by_code(np.where(left == right, left, count), count + 1)):
        for wanted, own_pairs in _scorable(metrics, pairs.take(at)):
            shown = _samples_in(own_pairs, len(samples))
            part = _part_of(split, shown), replace(prediction, pairs=own_pairs)
            found, sketches = measure_pairs(wanted, samples, *part)
            for name, own in found.items():
                (mixed if code == count else values)[name][place[shown]] = own
                shared[name][code] = sketches.get(name, 0)
    return SubgroupValues(values, mixed, shared)


def _part_of(split: Split, test: IntArray) -> Split:
    """Narrow the test samples. `test_pairs` stays, so genuine pairs weigh alike in all parts."""
    strangers = None if split.strangers is None else np.intersect1d(split.strangers, test)
    return replace(split, test=test, strangers=strangers)


def _scorable(
    metrics: Sequence[AnyMeasure], pairs: ScoredPairs
) -> list[tuple[list[AnyMeasure], ScoredPairs]]:
    """Return the metrics that some pairs allow, with the pairs that they read."""
    impostor, genuine = pairs.take(~pairs.same), pairs.take(pairs.same)
    found: list[tuple[list[AnyMeasure], ScoredPairs]] = [
        ([rate], own)
        for rate, own in zip(ERROR_RATES, (impostor, genuine), strict=True)
        if rate in metrics and len(own)
    ]
    if min(len(impostor), len(genuine)) >= FEWEST_PAIRS:
        found.append(([metric for metric in metrics if metric not in ERROR_RATES], pairs))
    return found


def _samples_in(pairs: ScoredPairs, n_samples: int) -> IntArray:
    shown = np.zeros(n_samples, bool)
    shown[pairs.left] = shown[pairs.right] = True
    return np.flatnonzero(shown)
