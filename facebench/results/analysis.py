"""The statistics of a run's rows, each computed once."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.metrics import Metric, jackknife_blocks
from facebench.base.rows import Row
from facebench.errors import InputError
from facebench.results import statistics
from facebench.results.estimates import Design, Estimate, design_of, estimate
from facebench.results.run import Run
from facebench.results.statistics import LEVEL, Paired


@dataclass(frozen=True)
class Measured:
    """A score with its 95% interval, and its standard deviation over splits."""

    value: float
    low: float | None
    high: float | None
    spread: float | None


@dataclass(frozen=True)
class Standing:
    """How a score compares with the best of those beside it."""

    best: bool
    p_adjusted: float | None

    @property
    def tied(self) -> bool | None:
        """Whether the test can't tell it from the best. None if there is no test."""
        return None if self.p_adjusted is None else self.p_adjusted >= LEVEL


class Scores(ABC):
    """Looks up scores by the names of a setting, a method and a metric."""

    def __init__(self, metrics: Mapping[str, Metric]) -> None:
        self.metrics = metrics
        self._estimates: dict[tuple[str, str, str], Estimate | None] = {}
        self._measured: dict[tuple[str, str, str], Measured] = {}
        self._paired: dict[tuple[str, str, str, str], Paired] = {}

    @abstractmethod
    def _design(self, setting: str, metric: str) -> Design: ...

    @abstractmethod
    def _compute(self, setting: str, method: str, metric: str) -> Estimate | None: ...

    def _judged(self, method: str, metric: str) -> bool:
        """Return whether a score gets an interval and tests."""
        return True

    def _estimate(self, setting: str, method: str, metric: str) -> Estimate | None:
        key = setting, method, metric
        if key not in self._estimates:
            self._estimates[key] = self._compute(*key)
        return self._estimates[key]

    def value_of(self, setting: str, method: str, metric: str) -> float | None:
        """Return a score alone, which is quicker than with its interval."""
        found = self._estimate(setting, method, metric)
        return found.value if found else None

    def measured(self, setting: str, method: str, metric: str) -> Measured | None:
        """Return a score, or None if the method failed or the metric doesn't apply to it."""
        key = setting, method, metric
        if key not in self._measured and (found := self._estimate(*key)):
            design, judged = self._design(setting, metric), self._judged(method, metric)
            ends = statistics.interval(design, found, self.metrics[metric]) if judged else None
            low, high = ends or (None, None)
            self._measured[key] = Measured(found.value, low, high, found.spread)
        return self._measured.get(key)

    def paired(self, setting: str, first: str, second: str, metric: str) -> Paired | None:
        """Return the first method's score minus the second's, or None if either has none."""
        key = setting, first, second, metric
        a, b = self._estimate(setting, first, metric), self._estimate(setting, second, metric)
        if key not in self._paired and a and b:
            self._paired[key] = (
                statistics.paired(self._design(setting, metric), a, b, self.metrics[metric])
                if self._judged(first, metric) and self._judged(second, metric)
                else Paired(a.value - b.value)
            )
        return self._paired.get(key)

    def standings(self, setting: str, methods: Iterable[str], metric: str) -> dict[str, Standing]:
        """Test each method against the best of `methods`. Empty if there is nothing to rank."""
        sign = {"higher": 1, "lower": -1, "neither": 0}[self.metrics[metric].better]
        merit = {
            method: round(sign * found.value, 12)
            for method in methods
            if (found := self._estimate(setting, method, metric))
        }
        if not sign or len(merit) < 2:
            return {}
        best = max(merit, key=merit.__getitem__)
        p_values = {
            method: test.p
            for method in merit
            if method != best
            and (test := self.paired(setting, method, best, metric))
            and test.p is not None
        }
        adjusted = dict(zip(p_values, statistics.adjust(list(p_values.values())), strict=True))
        if adjusted:
            adjusted[best] = 1.0
        return {m: Standing(merit[m] == merit[best], adjusted.get(m)) for m in merit}


class Analysis(Scores):
    """The scores of a run on all its test samples."""

    def __init__(self, run: Run) -> None:
        super().__init__({metric.name: metric for metric in run.metrics})
        self.run = run
        self.rows = {(row.setting, row.method): row for row in run.rows}
        self.published = {(p.setting, p.method, p.metric): p for p in run.published}
        self.designs = {s.name: design_of(s.splits, run.units, run.labels) for s in run.settings}
        self._named: dict[tuple[str, str], IntArray | None] = {}

    def _design(self, setting: str, metric: str) -> Design:
        design = self.designs[setting]
        if self.metrics[metric].average != "split":
            return design
        return replace(design, unit=jackknife_blocks(design.unit))

    def _compute(self, setting: str, method: str, metric: str) -> Estimate | None:
        row, design = self.rows.get((setting, method)), self._design(setting, metric)
        values = [o.values[metric] for o in row.outcomes if metric in o.values] if row else []
        if not row or len(values) != design.n_splits:
            return None
        if (setting, method) not in self._named:
            self._named[setting, method] = numbered_predictions(self.run, row)
        found = estimate(design, values, self.metrics[metric], self._named[setting, method])
        sketches = [o.shared[metric] for o in row.outcomes if metric in o.shared]
        if found and sketches:
            return replace(found, shared=np.mean(sketches, axis=0, dtype=float))
        return found

    def errors(self, row: Row) -> tuple[Array, FloatArray]:
        """Return a row's predictions and errors, for each entry of its design's `tested`.

        An error is the mean over the leading metrics, with 1 − the value where higher is better.
        """
        predicted = np.concatenate([outcome.columns["predicted"] for outcome in row.outcomes])
        errors = []
        for metric in self.run.leading_metrics:
            values = np.concatenate([outcome.values[metric.name] for outcome in row.outcomes])
            errors.append(1 - values if metric.better == "higher" else values)
        return predicted, np.nan_to_num(np.mean(errors, axis=0))


def numbered_predictions(run: Run, row: Row) -> IntArray | None:
    """Number the labels that a row predicts as its design numbers the true ones, or else -1."""
    if run.labels is None or any("predicted" not in o.columns for o in row.outcomes):
        return None
    predicted = np.concatenate([outcome.columns["predicted"] for outcome in row.outcomes])
    classes = np.unique(run.labels)
    at = np.searchsorted(classes, predicted) % len(classes)
    return np.where(classes[at] == predicted, at, -1)


def notes_of(row: Row) -> list[str]:
    """Gather the notes of a row's splits, and say when only some splits have one."""
    counts = Counter(note for outcome in row.outcomes for note in dict.fromkeys(outcome.notes))
    total = len(row.outcomes)
    return [
        note if count == total else f"{note} ({count} of {total} splits)"
        for note, count in counts.items()
    ]


def best_row(run: Run, setting: str | None = None) -> Row:
    """Find the method that is best on the leading metrics, in one setting or over the undamaged."""
    names = {setting, *(own.name for own in run.undamaged_settings)}
    rows = [row for row in run.rows if row.setting in names]
    analysis, failed = Analysis(run), {row.method for row in rows if row.status != "ok"}
    losses: dict[str, list[float]] = {}
    for row, metric in product(rows, run.leading_metrics):
        value = analysis.value_of(row.setting, row.method, metric.name)
        if setting in (None, row.setting) and row.method not in failed and value is not None:
            sign = -1 if metric.better == "higher" else 1
            losses.setdefault(row.method, []).append(sign * value)
    if not losses:
        raise InputError(f"No method of this run has a score{f' in {setting}' * bool(setting)}.")
    best = min(losses, key=lambda method: (-len(losses[method]), np.mean(losses[method])))
    return next(row for row in rows if row.method == best)
