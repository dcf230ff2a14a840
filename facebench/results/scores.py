"""The methods' scores on one set of tests, with their intervals and paired tests."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from facebench.base.kinds import IntArray, places_of
from facebench.base.metrics import Metric, jackknife_blocks
from facebench.base.samples import Setting
from facebench.results import statistics
from facebench.results.estimates import Design, Estimate, design_of, estimate
from facebench.results.run import Run
from facebench.results.statistics import LEVEL, Paired
from facebench.tasks.answers import PredictionTable

_Method = TypeVar("_Method", bound=Callable[..., Any])


def remembered(method: _Method) -> _Method:
    """Keep a method's results in its object, and not for ever as `functools.cache` would."""

    @wraps(method)
    def look_up(self: object, *arguments: object) -> object:
        results = vars(self).setdefault(f"_results_of_{method.__name__}", {})
        if arguments not in results:
            results[arguments] = method(self, *arguments)
        return results[arguments]

    return cast(_Method, look_up)


def merit_of(value: float, metric: Metric) -> float:
    """Return a number that is higher for a better score, and equal for scores that tie."""
    return round(-value if metric.better == "lower" else value, 12)


@dataclass(frozen=True)
class Measured:
    """A score with its 95% interval, and its standard deviation over splits."""

    value: float
    low: float | None = None
    high: float | None = None
    spread: float | None = None

    def overlaps(self, other: "Measured") -> bool:
        """Return whether both scores have an interval, and those overlap."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return False
        return self.low <= other.high and other.low <= self.high


@dataclass(frozen=True)
class Standing:
    """How a score compares with the best of those beside it."""

    best: bool
    p_adjusted: float | None
    tied: bool | None
    """Whether the test can't tell it from the best. None if there is no test."""


class Scores(ABC):
    """Looks up scores by the names of a method and a metric. Each is computed once."""

    metrics: Mapping[str, Metric]

    @abstractmethod
    def design_for(self, metric: str) -> Design:
        """Return the tests, with the units that a metric's intervals resample."""

    @abstractmethod
    def estimate(self, method: str, metric: str) -> Estimate | None:
        """Return a score, or None if the method failed or the metric doesn't apply to it."""

    def too_small(self, method: str, metric: str) -> bool:
        """Return whether a score rests on too little for an interval or a test."""
        return False

    def value_of(self, method: str, metric: str) -> float | None:
        """Return a score alone, which is quicker than with its interval."""
        score = self.estimate(method, metric)
        return score.value if score else None

    @remembered
    def measured(self, method: str, metric: str) -> Measured | None:
        """Return a score with its interval."""
        if (score := self.estimate(method, metric)) is None:
            return None
        interval = None
        if not self.too_small(method, metric):
            interval = statistics.interval(self.design_for(metric), score, self.metrics[metric])
        low, high = interval or (None, None)
        return Measured(score.value, low, high, score.spread)

    @remembered
    def paired(self, first: str, second: str, metric: str) -> Paired | None:
        """Return the first method's score minus the second's, or None if either has none."""
        a, b = self.estimate(first, metric), self.estimate(second, metric)
        if a is None or b is None:
            return None
        is_too_small = self.too_small(first, metric) or self.too_small(second, metric)
        if is_too_small or self.metrics[metric].is_timing:
            return Paired(a.value - b.value)
        return statistics.paired(self.design_for(metric), a, b, self.metrics[metric])

    def merits(self, methods: Iterable[str], metric: str) -> dict[str, float]:
        """Return the `merit_of` those methods that have a score."""
        return {
            method: merit_of(value, self.metrics[metric])
            for method in methods
            if (value := self.value_of(method, metric)) is not None
        }

    def standings(self, methods: Iterable[str], metric: str) -> dict[str, Standing]:
        """Test each method against the best of `methods`. Empty if there is nothing to rank."""
        merits = self.merits(methods, metric)
        if self.metrics[metric].better == "neither" or len(merits) < 2:
            return {}
        best = max(merits, key=merits.__getitem__)
        tests = {method: self.paired(method, best, metric) for method in merits if method != best}
        p_values = {method: test.p for method, test in tests.items() if test and test.p is not None}
        adjusted = dict(zip(p_values, statistics.adjust(list(p_values.values())), strict=True))
        if adjusted:
            adjusted[best] = 1.0
        standings = {}
        for method, merit in merits.items():
            p = adjusted.get(method)
            standings[method] = Standing(
                merit == merits[best], p, None if p is None else p >= LEVEL
            )
        return standings


class SettingScores(Scores):
    """The scores of one setting, on all its test samples."""

    def __init__(self, run: Run, setting: Setting) -> None:
        self.run, self.setting = run, setting
        self.metrics = {metric.name: metric for metric in run.metrics}
        self.rows = {row.method: row for row in run.rows if row.setting == setting.name}
        self.published = {
            (score.method, score.metric): score
            for score in run.published
            if score.setting == setting.name
        }
        self.design = design_of(setting.splits, run.units, run.labels)

    @remembered
    def design_for(self, metric: str) -> Design:
        if self.metrics[metric].average != "split":
            return self.design
        return replace(self.design, unit=jackknife_blocks(self.design.unit))

    @remembered
    def estimate(self, method: str, metric: str) -> Estimate | None:
        outcomes = self.rows[method].outcomes if method in self.rows else ()
        values = [outcome.values[metric] for outcome in outcomes if metric in outcome.values]
        if len(values) != self.design.n_splits:
            return None
        design, named = self.design_for(metric), self.predicted_classes(method)
        score = estimate(design, values, self.metrics[metric], named)
        sketches = [outcome.shared[metric] for outcome in outcomes if metric in outcome.shared]
        if score and sketches:
            return replace(score, shared=np.mean(sketches, axis=0, dtype=float))
        return score

    def measured(self, method: str, metric: str) -> Measured | None:
        row = self.rows.get(method)
        if row and not row.failure and metric in row.costs:
            return Measured(row.costs[metric])
        return super().measured(method, metric)

    @remembered
    def predicted_classes(self, method: str) -> IntArray | None:
        """Number the predicted labels as the design numbers the true ones, or else -1."""
        if not self.run.answers.predicts_labels:
            return None
        return places_of(self.predictions(method)["predicted"], np.unique(self.run.target))

    def predictions(self, method: str) -> PredictionTable:
        """Return the table of a method that didn't fail."""
        return self.run.answers.table(self.setting.splits, self.rows[method].outcomes)

    @remembered
    def standings_of_all(self, metric: str) -> dict[str, Standing]:
        """Test each method against the best of the whole setting."""
        return self.standings(self.rows, metric)

    def ranking(self, metric: str | None = None) -> list[str]:
        """Return the methods that have a score, the best first. By default on the first metric."""
        merits = self.merits(self.rows, metric or self.run.metrics[0].name)
        return sorted(merits, key=merits.__getitem__, reverse=True)
