"""From a trial's answer to the outcome that a run records."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from facebench._execution.stages import Result
from facebench.base.metrics import AnyMeasure, Prediction
from facebench.base.rows import Outcome
from facebench.base.samples import Samples, Setting, Split
from facebench.base.task import Task
from facebench.base.views import View
from facebench.errors import blaming
from facebench.evaluation.trial import Plan, Trial
from facebench.evaluation.tuning import UNTUNED
from facebench.results.subgroup_values import SubgroupRecorder
from facebench.tasks.acquisition import with_failures
from facebench.tasks.roc import thinned
from facebench.tasks.scoring import measure, measure_pairs

_MOST_LISTED_PAIRS = 100_000
"""A split's list of pairs is kept whole up to this length."""

INDEFINITE = "The kernel matrix is indefinite."
RESIZED = (
    "This method's input is resized from the grey crops, since the protocol doesn't provide the "
    "original pictures."
)


class OutcomeRecorder:
    """Scores one method's answers, also for the subgroups of the columns in `by`."""

    def __init__(self, plan: Plan, metrics: Sequence[AnyMeasure], by: Sequence[str]) -> None:
        self._task: Task = plan.bench.task
        self._protocol = plan.bench.protocol
        self._samples: Samples = plan.samples
        self._method, self._metrics = plan.variant.method, metrics
        self._subgroups = SubgroupRecorder(self._samples, metrics, self._task.outputs, by)

    def outcome(
        self,
        setting: Setting,
        split: Split,
        trial: Trial,
        result: Result,
        thresholds: Mapping[str, float],
    ) -> Outcome:
        """Score the result of a trial's `answer` on all of a split's test samples."""
        with blaming(f"the task {self._task.name}"):
            prediction = self._protocol.record(
                self._task.record, result.value, self._samples, trial.split, setting
            )
        prediction = with_failures(prediction, self._samples.acquired[split.test])
        if not np.isnan(threshold := thresholds["threshold"]):
            diagnostics = {**prediction.diagnostics, **thresholds}
            prediction = replace(prediction, threshold=threshold, diagnostics=diagnostics)

        scoring, kept_pairs = (self._metrics, self._samples, split, prediction), prediction.pairs
        values, sketches = measure_pairs(*scoring) if kept_pairs else (measure(*scoring), {})
        if kept_pairs and not (split.test_pairs and len(split.test_pairs) <= _MOST_LISTED_PAIRS):
            kept_pairs = thinned(kept_pairs)
        return Outcome(
            columns=prediction.columns,
            values=values,
            impostors=prediction.impostors,
            pairs=kept_pairs,
            shared=sketches,
            subgroups=self._subgroups.record(split, prediction, kept_pairs is not prediction.pairs),
            chosen=trial.values,
            diagnostics=prediction.diagnostics,
            notes=self._notes(trial, result, prediction),
            seconds=sum({**trial.tuning_seconds, **result.seconds}.values()),
        )

    def _notes(self, trial: Trial, result: Result, prediction: Prediction) -> tuple[str, ...]:
        notes = list(result.notes)
        notes += [f"While tuning: {n}" for n in trial.tuning_notes if n not in result.notes]
        if trial.is_untuned:
            notes.append(UNTUNED)
        if prediction.diagnostics.get("indefinite"):
            notes.append(INDEFINITE)
        if self._samples.source is None and any(isinstance(v, View) for v in self._method.views):
            notes.append(RESIZED)
        # The splits can't exclude a pretrained part's training data.
        pretrained = (part for part in self._method.parts() if part.trained_on)
        notes += [f"{part.name} was trained on {part.trained_on}." for part in pretrained]
        return tuple(dict.fromkeys(notes))
