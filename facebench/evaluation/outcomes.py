"""From what a trial's last stage returned to the outcome that a run records."""

from collections.abc import Sequence
from dataclasses import replace

from facebench._execution.stages import Result
from facebench.base.method import Method
from facebench.base.metrics import Prediction
from facebench.base.rows import Outcome
from facebench.base.samples import Samples, Split
from facebench.base.views import View
from facebench.errors import blaming
from facebench.evaluation import steps
from facebench.evaluation.loading import LoadedProtocol
from facebench.evaluation.tuning import TuningResult
from facebench.pipeline.variants import Variant
from facebench.results.subgroup_values import SubgroupRecorder
from facebench.tasks.acquisition import with_failures, without_failures
from facebench.tasks.roc import thinned
from facebench.tasks.scoring import measure, measure_pairs

_MOST_LISTED_PAIRS = 100_000
"""A split's list of pairs is kept whole up to this length."""

RESIZED = "Its view is resized from the grey crops, since the protocol gives no source pictures."


class OutcomeRecorder:
    """Scores predictions on the splits of one experiment, also for the subgroups of `by`."""

    def __init__(self, loaded: LoadedProtocol, samples: Samples, by: Sequence[str]) -> None:
        self._task, self._samples, self._metrics = loaded.task, samples, loaded.experiment.metrics
        self._subgroups = SubgroupRecorder(self._samples, self._metrics, self._task.outputs, by)

    def of_answer(
        self, method: Method, split: Split, choice: TuningResult, result: Result
    ) -> Outcome:
        """Score a classifier's `Answer`."""
        with blaming(f"the task {self._task.name}"):
            answered = without_failures(split, self._samples)
            prediction = self._task.record(result.value, self._samples, answered)
        prediction = with_failures(prediction, self._samples.acquired[split.test])
        resized = self._samples.source is None and any(
            isinstance(branch.view, View) for branch in method.branches
        )
        only_tuning = [note for note in choice.notes if note not in result.notes]
        return Outcome(
            columns=prediction.columns,
            values=measure(self._metrics, self._samples, split, prediction),
            impostors=prediction.impostors,
            subgroups=self._subgroups.record(split, prediction),
            chosen=choice.values,
            diagnostics=prediction.diagnostics,
            notes=(
                *result.notes,
                *(f"While tuning: {note}" if choice.seconds else note for note in only_tuning),
                *([steps.INDEFINITE] if prediction.diagnostics.get("indefinite") else []),
                *([RESIZED] if resized else []),
            ),
            seconds=sum({**choice.seconds, **result.seconds}.values()),
        )

    def of_pairs(
        self, split: Split, choice: TuningResult, threshold: float, result: Result
    ) -> Outcome:
        """Score `ScoredPairs`, at a threshold from training."""
        prediction = Prediction({}, pairs=result.value, threshold=threshold)
        prediction = with_failures(prediction, self._samples.acquired[split.test])
        values, sketches = measure_pairs(self._metrics, self._samples, split, prediction)
        listed = split.test_pairs is not None and len(split.test_pairs) <= _MOST_LISTED_PAIRS
        kept = result.value if listed else thinned(result.value)
        return Outcome(
            columns=prediction.columns,
            values=values,
            pairs=kept,
            subgroups=self._subgroups.record(split, prediction, thinned=kept is not result.value),
            shared=sketches,
            chosen=choice.values,
            diagnostics={"threshold": threshold},
            notes=(*result.notes, *choice.notes),
            seconds=sum({**choice.seconds, **result.seconds}.values()),
        )

    def of_finder(self, split: Split, result: Result) -> Outcome:
        """Score the `Prediction` of a detector or tracker."""
        return Outcome(
            columns=result.value.columns,
            values=measure(self._metrics, self._samples, split, result.value),
            subgroups=self._subgroups.record(split, result.value),
            diagnostics=result.value.diagnostics,
            notes=result.notes,
            seconds=sum(result.seconds.values()),
        )


def with_training_data(outcome: Outcome, variant: Variant) -> Outcome:
    """Note each pretrained part's training data, which the splits can't exclude."""
    pretrained = (part for part in variant.method.parts() if part.trained_on)
    notes = dict.fromkeys(f"{part.name} was trained on {part.trained_on}." for part in pretrained)
    return replace(outcome, notes=(*outcome.notes, *notes))
