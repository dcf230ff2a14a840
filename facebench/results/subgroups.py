"""A run's scores within the subgroups of its ``--by`` columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from facebench.base.kinds import FloatArray, IntArray
from facebench.base.metrics import Metric, Prediction, jackknife_blocks
from facebench.base.rows import Outcome, SubgroupValues
from facebench.base.samples import Samples, Setting, Split
from facebench.results.analysis import Analysis, Scores, numbered_predictions
from facebench.results.estimates import Design, Estimate, estimate
from facebench.results.gaps import Gap, SubgroupScore, largest_gap
from facebench.results.grouping import MISSING, Grouping, columns_of, group_by, indices_by_code
from facebench.results.run import Run
from facebench.results.subgroup_values import built_in, is_mean, subgroup_values
from facebench.results.variance import variance
from facebench.tasks.error_rates import ERROR_RATES

FEWEST_UNITS, FEWEST_SAMPLES = 5, 10
"""What a subgroup must have tested to be judged."""

MIXED = "(mixed)"
"""Stands for the pairs whose two samples are in different subgroups."""

NO_GAP = "Fewer than two subgroups can be judged, so there is no gap."

_known: WeakKeyDictionary[Analysis, list["Breakdown"]] = WeakKeyDictionary()


def breakdowns_of(analysis: Analysis) -> list["Breakdown"]:
    """Return one for each setting and ``--by`` column. Tables, plots and records share them."""
    if analysis not in _known:
        run = analysis.run
        groupings = [group_by(columns_of(run), name) for name in run.options.by]
        _known[analysis] = [
            Breakdown(run, setting, analysis.designs[setting.name], grouping)
            for setting in run.settings
            for grouping in groupings
        ]
    return _known[analysis]


@dataclass(frozen=True)
class Size:
    """How many distinct units and samples count for a score."""

    units: int
    samples: int


class Breakdown:
    """The subgroups of one column, in one setting."""

    def __init__(self, run: Run, setting: Setting, design: Design, grouping: Grouping) -> None:
        self.run, self.setting, self.design, self.grouping = run, setting, design, grouping
        self.rows = {row.method: row for row in run.rows if row.setting == setting.name}
        self.of_pairs = run.of_pairs
        self.metrics: dict[str, Metric] = {
            metric.name: metric for metric in (*ERROR_RATES * self.of_pairs, *run.metrics)
        }
        self.labels_are_units = np.array_equal(design.unit, design.label)
        self.blocks = jackknife_blocks(design.unit)
        entries = indices_by_code(grouping.codes[design.tested], len(grouping.values))
        if self.of_pairs:
            entries.append(np.arange(len(design.tested)))
        self.subgroups = [Subgroup(self, code, own) for code, own in enumerate(entries) if len(own)]
        self._within: dict[str, list[SubgroupValues]] = {}
        self._values: dict[tuple[str, str, bool], FloatArray | None] = {}
        self._named: dict[str, IntArray | None] = {}
        self._gaps: dict[tuple[str, str], Gap | None] = {}

    def gap(self, method: str, metric: str) -> Gap | None:
        """Return the largest gap, or None unless two subgroups can be judged."""
        if (method, metric) not in self._gaps:
            found = (own.for_gap(method, metric) for own in self.subgroups if own.in_gap)
            scores = [score for score in found if score]
            self._gaps[method, metric] = (
                largest_gap(scores, self.metrics[metric]) if len(scores) > 1 else None
            )
        return self._gaps[method, metric]

    def why_absent(self, method: str, metric: str) -> str:
        """Say why a subgroup may have no score, where the whole setting has one."""
        if self.values(method, metric) is None:
            return "A plugin computes this metric, so it needs --by on compare."
        return "Too few pairs for this metric." if self.of_pairs else ""

    def values(self, method: str, metric: str, mixed: bool = False) -> FloatArray | None:
        """Return a value for each entry of ``design.tested``, or None if the run has none."""
        key = method, metric, mixed
        if key not in self._values:
            if is_mean(self.metrics[metric]):
                stores = [] if mixed else [o.values for o in self.rows[method].outcomes]
            else:
                stores = [own.mixed if mixed else own.values for own in self.within(method)]
            complete = stores and all(metric in store for store in stores)
            self._values[key] = np.concatenate([s[metric] for s in stores]) if complete else None
        return self._values[key]

    def within(self, method: str) -> list[SubgroupValues]:
        """Return, by split, the values of the metrics that are no mean."""
        if method not in self._within:
            outcomes = zip(self.setting.splits, self.rows[method].outcomes, strict=False)
            self._within[method] = [self._computed(*each) for each in outcomes]
        return self._within[method]

    def named(self, method: str) -> IntArray | None:
        """Return the number of the class that a method predicts for each entry, or -1."""
        if method not in self._named:
            self._named[method] = numbered_predictions(self.run, self.rows[method])
        return self._named[method]

    @cached_property
    def _samples(self) -> Samples:
        run = self.run
        no_data = np.empty((len(run.names), 0))
        return Samples(no_data, "vectors", run.names, run.target, units=self.design.unit)

    def _computed(self, split: Split, outcome: Outcome) -> SubgroupValues:
        """Add the built-in metrics to those that the run recorded."""
        kept = outcome.subgroups.get(self.grouping.column, SubgroupValues({}))
        wanted = (m for m in self.metrics.values() if not is_mean(m) and m.name not in kept.values)
        measures = [measure for metric in wanted if (measure := built_in(metric))]
        if not measures or outcome.thinned:
            return kept
        threshold = outcome.diagnostics.get("threshold", np.nan)
        prediction = Prediction(outcome.columns, pairs=outcome.pairs, threshold=threshold)
        new = subgroup_values(measures, self._samples, split, prediction, self.grouping)
        both = zip(vars(new).values(), vars(kept).values(), strict=True)
        return SubgroupValues(*({**computed, **recorded} for computed, recorded in both))


class Subgroup(Scores):
    """The scores of one subgroup. One that is too small to judge gets no interval and no test."""

    def __init__(self, whole: Breakdown, code: int, entries: IntArray) -> None:
        super().__init__(whole.metrics)
        self._whole, self._code, self._entries = whole, code, entries
        self._mixed = code == len(whole.grouping.values)
        self.value = MIXED if self._mixed else whole.grouping.values[code]
        self.name = f"{whole.grouping.column}={self.value}"
        self.in_gap = not self._mixed and self.value != MISSING
        self._samples, tested = np.unique(whole.design.tested[entries], return_inverse=True)
        self.n_samples = len(self._samples)
        self._units, unit = np.unique(whole.design.unit[self._samples], return_inverse=True)
        self._blocks, block = np.unique(whole.blocks[self._samples], return_inverse=True)
        label = np.unique(whole.design.label[self._samples], return_inverse=True)[1]
        split = whole.design.split[entries]
        self._by_unit = replace(whole.design, unit=unit, label=label, tested=tested, split=split)
        self._by_block = replace(self._by_unit, unit=block)

    def size(self, method: str, metric: str) -> Size:
        """Count what a score rests on."""
        found = self._estimate(self._whole.setting.name, method, metric)
        units = self._by_unit.unit[found.weights > 0] if found else np.empty(0, int)
        return Size(int(np.count_nonzero(np.bincount(units))), len(units))

    def size_text(self, method: str, metric: str) -> str:
        """Write that count, as in "12 people". Samples are named only if they are too few.

        Where the units are the samples themselves, copies make one unit, and both counts are given.
        """
        size, unit = self.size(method, metric), self._whole.run.unit_name
        if unit in ("pictures", "clips", "samples") and size.units < size.samples:
            return f"{size.samples:,} {unit}, {size.units:,} distinct"
        word, space, rest = unit.partition(" ")
        one = {"people": "person", "stretches": "stretch"}.get(word, word.removesuffix("s"))
        text = f"{size.units:,} {one if size.units == 1 else word}{space}{rest}"
        few = size.units < size.samples < FEWEST_SAMPLES
        return f"{text}, {size.samples} samples" if few else text

    def too_small(self, method: str, metric: str) -> bool:
        """Return whether a score rests on too little for an interval or a test."""
        size = self.size(method, metric)
        return size.units < FEWEST_UNITS or size.samples < FEWEST_SAMPLES

    def for_gap(self, method: str, metric: str) -> SubgroupScore | None:
        """Return a score with its variance, if it can be judged."""
        setting = self._whole.setting.name
        found, design = self._estimate(setting, method, metric), self._design(setting, metric)
        if not found or self.too_small(method, metric) or not (spread := variance(design, found)):
            return None
        units = self._blocks if design is self._by_block else self._units
        people = 1 / float(np.sum(np.bincount(self._by_unit.unit, found.weights) ** 2))
        bias = self._over_splits("bias", method, metric, found)
        return SubgroupScore(self.name, design, found, spread, units, people, float(bias or 0))

    def _judged(self, method: str, metric: str) -> bool:
        return not self.too_small(method, metric)

    def _design(self, setting: str, metric: str) -> Design:
        return self._by_block if self.metrics[metric].average == "split" else self._by_unit

    def _compute(self, setting: str, method: str, metric: str) -> Estimate | None:
        whole = self._whole
        values = whole.values(method, metric, self._mixed) if method in whole.rows else None
        if values is None:
            return None
        design, named = self._design(setting, metric), self._named(method)
        found = estimate(design, [values[self._entries]], self.metrics[metric], named)
        return found and replace(found, shared=self._over_splits("shared", method, metric, found))

    def _over_splits(self, what: str, method: str, metric: str, found: Estimate) -> Any:
        """Average a field of `SubgroupValues` over the splits that count. None if there is none."""
        stores = [] if is_mean(self.metrics[metric]) else self._whole.within(method)
        fields = [getattr(store, what).get(metric) for store in stores]
        if not fields or fields[0] is None:
            return None
        own = np.array([field[self._code] for field in fields], float)
        return own[~np.isnan(found.by_split)].mean(axis=0)

    def _named(self, method: str) -> IntArray | None:
        """Number the predicted people as this subgroup's units, with -1 for anybody else."""
        if not self._whole.labels_are_units or (named := self._whole.named(method)) is None:
            return None
        at = np.searchsorted(self._units, named[self._entries]) % len(self._units)
        return np.where(self._units[at] == named[self._entries], at, -1)
