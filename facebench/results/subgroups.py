"""A setting's scores within the subgroups of one column.

A subgroup's score is the metric on its test samples, averaged over the splits that test any. Macro
F1 and balanced accuracy take the classes that occur in it, and an open-set search uses the
subgroup's own threshold. For the accuracy of pairs, genuine pairs weigh as they do in the whole
split, so that subgroups with equal error rates are equal.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from facebench.base.kinds import FloatArray, IntArray, places_of
from facebench.base.metrics import Metric, Prediction, jackknife_blocks
from facebench.base.rows import Outcome, SubgroupValues
from facebench.base.samples import Samples, Split
from facebench.results.estimates import Design, Estimate, estimate
from facebench.results.gaps import Gap, SubgroupScore, largest_gap
from facebench.results.grouping import MISSING, Grouping, columns_of, group_by
from facebench.results.run import Run
from facebench.results.scores import Scores, SettingScores, remembered
from facebench.results.subgroup_values import is_mean, known_measures
from facebench.results.variance import variance
from facebench.tasks.scoring import indices_by_code, measure_subgroups

FEWEST_UNITS, FEWEST_SAMPLES = 5, 10
"""What a subgroup must have tested to be judged."""

MIXED = "(mixed)"
"""Stands for the tests whose samples are in different subgroups."""

NO_GAP = "No gap is given, since fewer than two subgroups are large enough to judge."


class Breakdown:
    """The subgroups of one column, in one setting."""

    def __init__(self, whole: SettingScores, grouping: Grouping) -> None:
        self.whole, self.grouping, self.column = whole, grouping, grouping.column
        self.run, design = whole.run, whole.design
        metrics = (*self.run.answers.subgroup_metrics, *self.run.metrics)
        self.metrics: dict[str, Metric] = {
            metric.name: metric for metric in metrics if metric.varies_with != "nothing"
        }
        self.labels_are_units = np.array_equal(design.unit, design.label)
        self.blocks = jackknife_blocks(design.unit)
        members = indices_by_code(grouping.codes[design.tested], len(grouping.values))
        if len(self.run.answers.sides) > 1:
            members.append(np.arange(len(design.tested)))  # any sample may be in a mixed test
        self.subgroups = [
            Subgroup(self, code, entries) for code, entries in enumerate(members) if len(entries)
        ]

    @remembered
    def gap(self, method: str, metric: str) -> Gap | None:
        """Return the largest gap, or None unless two subgroups can be judged on a score."""
        if self.metrics[metric].is_timing:
            return None
        judged = [
            score
            for subgroup in self.subgroups
            if subgroup.in_gap and (score := subgroup.for_gap(method, metric))
        ]
        return largest_gap(judged, self.metrics[metric]) if len(judged) > 1 else None

    def ratio(self, method: str, metric: str) -> float | None:
        """Divide the worst subgroup's error rate by the best one's, unless that is zero."""
        if not (gap := self.gap(method, metric)):
            return None
        subgroups = {subgroup.name: subgroup for subgroup in self.subgroups}
        worst, best = (subgroups[name].value_of(method, metric) for name in gap.widest)
        return worst / best if worst and best else None

    def why_absent(self, method: str, metric: str) -> str:
        """Say why a subgroup may have no score, where the whole setting has one."""
        if self.values(method, metric, "values") is None:
            return (
                "This metric comes from a plugin. To get it for subgroups, give --by to `compare`."
            )
        return self.run.answers.unscored_note

    @remembered
    def values(
        self, method: str, metric: str, field: Literal["values", "mixed"]
    ) -> FloatArray | None:
        """Return a value for each entry of ``design.tested``, or None if the run has none."""
        if not is_mean(self.metrics[metric]):
            by_split = [getattr(values, field) for values in self.within(method)]
        elif field == "values":
            by_split = [outcome.values for outcome in self.whole.rows[method].outcomes]
        else:
            return None
        if by_split and all(metric in values for values in by_split):
            return np.concatenate([values[metric] for values in by_split])
        return None

    @remembered
    def within(self, method: str) -> list[SubgroupValues]:
        """Return, by split, the values of the metrics that are no mean."""
        outcomes = self.whole.rows[method].outcomes
        return list(map(self._completed, self.whole.setting.splits, outcomes))

    @cached_property
    def _samples(self) -> Samples:
        no_data = np.empty((len(self.run.names), 0))
        units = self.whole.design.unit
        return Samples(no_data, "vectors", self.run.names, self.run.target, units=units)

    def _completed(self, split: Split, outcome: Outcome) -> SubgroupValues:
        """Add the metrics that the stored answers allow to those that the run recorded."""
        recorded = outcome.subgroups.get(self.column, SubgroupValues({}))
        lacking = [
            metric
            for name, metric in self.metrics.items()
            if not is_mean(metric) and name not in recorded.values
        ]
        measures = list(known_measures(lacking, self.run.answers, self.run.task).values())
        if not measures or outcome.thinned:
            return recorded
        threshold = outcome.diagnostics.get("threshold", np.nan)
        prediction = Prediction(
            outcome.columns, outcome.diagnostics, None, outcome.pairs, threshold
        )
        added = measure_subgroups(measures, self._samples, split, prediction, self.grouping.codes)
        return SubgroupValues(
            **{name: {**field, **vars(recorded)[name]} for name, field in vars(added).items()}
        )


class Subgroup(Scores):
    """The scores of one subgroup. One that is too small to judge gets no interval and no test."""

    def __init__(self, breakdown: Breakdown, code: int, entries: IntArray) -> None:
        """Take the subgroup's number, and its indices into the setting's ``design.tested``."""
        self._breakdown, self._code, self._entries = breakdown, code, entries
        self.metrics = breakdown.metrics
        self.is_mixed = code == len(breakdown.grouping.values)
        self.value = MIXED if self.is_mixed else breakdown.grouping.values[code]
        self.name = f"{breakdown.column}={self.value}"
        self.in_gap = not self.is_mixed and self.value != MISSING

        # The subgroup's designs number only its own samples, units and labels.
        design = breakdown.whole.design
        samples, tested = np.unique(design.tested[entries], return_inverse=True)
        self.n_samples = len(samples)
        self._units, unit = np.unique(design.unit[samples], return_inverse=True)
        self._blocks, block = np.unique(breakdown.blocks[samples], return_inverse=True)
        label = np.unique(design.label[samples], return_inverse=True)[1]
        split = design.split[entries]
        self._by_unit = replace(design, unit=unit, label=label, tested=tested, split=split)
        self._by_block = replace(self._by_unit, unit=block)

    def design_for(self, metric: str) -> Design:
        return self._by_block if self.metrics[metric].average == "split" else self._by_unit

    @remembered
    def estimate(self, method: str, metric: str) -> Estimate | None:
        if method not in self._breakdown.whole.rows:
            return None
        values = self._breakdown.values(method, metric, "mixed" if self.is_mixed else "values")
        if values is None:
            return None
        design, named = self.design_for(metric), self._predicted_units(method)
        score = estimate(design, [values[self._entries]], self.metrics[metric], named)
        return score and replace(score, shared=self._split_mean("shared", method, metric, score))

    def too_small(self, method: str, metric: str) -> bool:
        n_units, n_samples = self._size(method, metric)
        return n_units < FEWEST_UNITS or n_samples < FEWEST_SAMPLES

    def size_text(self, method: str, metric: str) -> str:
        """Say what a score rests on, as in "12 people". Samples are named if they are too few.

        Where the units are the samples themselves, copies make one unit, and both counts are given.
        """
        n_units, n_samples = self._size(method, metric)
        unit_name = self._breakdown.run.unit_name
        if unit_name in ("pictures", "clips", "samples") and n_units < n_samples:
            return f"{n_samples:,} {unit_name}, {n_units:,} distinct"
        noun, space, rest = unit_name.partition(" ")
        if n_units == 1:
            noun = {"people": "person", "stretches": "stretch"}.get(noun, noun.removesuffix("s"))
        text = f"{n_units:,} {noun}{space}{rest}"
        return f"{text}, {n_samples} samples" if n_units < n_samples < FEWEST_SAMPLES else text

    def for_gap(self, method: str, metric: str) -> SubgroupScore | None:
        """Return a score with its variance, if it can be judged."""
        score, design = self.estimate(method, metric), self.design_for(metric)
        if not score or self.too_small(method, metric) or not (spread := variance(design, score)):
            return None
        units = self._blocks if design is self._by_block else self._units
        people = 1 / float(np.sum(np.bincount(self._by_unit.unit, score.weights) ** 2))
        bias = self._split_mean("bias", method, metric, score)
        return SubgroupScore(self.name, design, score, spread, units, people, float(bias or 0))

    def _size(self, method: str, metric: str) -> tuple[int, int]:
        """Count the distinct units and the samples that a score rests on."""
        score = self.estimate(method, metric)
        units = self._by_unit.unit[score.weights > 0] if score else np.empty(0, int)
        return int(np.count_nonzero(np.bincount(units))), len(units)

    def _split_mean(self, field: str, method: str, metric: str, score: Estimate) -> Any:
        """Average a field of `SubgroupValues` over the splits that count. None if there is none."""
        if is_mean(self.metrics[metric]):
            return None
        by_split = [getattr(values, field).get(metric) for values in self._breakdown.within(method)]
        if by_split[0] is None:
            return None
        values = np.array([by_subgroup[self._code] for by_subgroup in by_split], float)
        return values[~np.isnan(score.by_split)].mean(axis=0)

    def _predicted_units(self, method: str) -> IntArray | None:
        """Number the predicted people as this subgroup's units, with -1 for anybody else."""
        predicted = self._breakdown.whole.predicted_classes(method)
        if predicted is None or not self._breakdown.labels_are_units:
            return None
        return places_of(predicted[self._entries], self._units)


def person_column(run: Run) -> str | None:
    """Return the column of who is shown or, where that is unknown, of the class or the group."""
    columns = columns_of(run)
    return next((name for name in ("person", "label", "group") if name in columns), None)


def person_scores(
    whole: SettingScores, column: str, methods: list[str], metric: str
) -> tuple[list[str], FloatArray]:
    """Return the tested people, and their (n_people, n_methods) scores: NaN where there is none."""
    breakdown = Breakdown(whole, group_by(columns_of(whole.run), column))
    people = [person for person in breakdown.subgroups if person.in_gap]
    scores = [[person.value_of(method, metric) for method in methods] for person in people]
    return [person.value for person in people], np.array(scores, float)
