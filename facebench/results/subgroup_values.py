"""The values of the metrics that must be computed anew within each subgroup.

A mean over samples needs none: a subgroup's score is the mean over its own samples.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property

from facebench.base.metrics import AnyMeasure, Metric, Prediction
from facebench.base.rows import SubgroupValues
from facebench.base.samples import Samples, Split
from facebench.results.grouping import MOST_NUMBERS, Grouping, columns_of, group_by, groupings_of
from facebench.tasks.answers import Answers, form_of
from facebench.tasks.scoring import measure_subgroups

_MOST_UNASKED_COLUMNS, _MOST_UNASKED_TESTS = 6, 1_000_000
"""What a split spends on columns that nobody has asked for yet. Each column scores every test."""


def is_mean(metric: Metric) -> bool:
    """Return whether a metric's values for the whole split also hold within a subgroup."""
    return metric.average not in ("split", "pairs")


def known_measures(
    metrics: Iterable[Metric], answers: Answers, task: str | None = None
) -> dict[str, AnyMeasure]:
    """Return, by name, the functions of those metrics that stored answers can be scored with.

    Those that the form of the answers doesn't know are looked for in a `task` that is installed.
    """
    wanted = {(metric.name, metric.label, metric.average) for metric in metrics}
    offered = list(answers.known_measures()) if wanted else []
    if task and {name for name, _, _ in wanted} - {measure.name for measure in offered}:
        from facebench.base.task import Task  # slow to import
        from facebench.registry import registry

        if task in (installed := registry()).names(Task):
            offered += installed.get(Task, task).metrics
    return {
        measure.name: measure
        for measure in offered
        if (measure.name, measure.label, measure.average) in wanted
    }


class SubgroupRecorder:
    """Computes, while a comparison runs, what its stored run couldn't give later.

    That is a plugin's metrics of a whole split, for the columns of `by`. Where the run keeps only
    some of the tests, it is every metric, and for a few other columns too.
    """

    def __init__(
        self,
        samples: Samples,
        metrics: Sequence[AnyMeasure],
        target_names: Sequence[str],
        by: Sequence[str],
    ) -> None:
        self._samples, self._target_names = samples, target_names
        self._metrics = [metric for metric in metrics if not is_mean(metric)]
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
        """Return `Outcome.subgroups`. `thinned` says that the run won't keep all the tests."""
        target = self._samples.target
        answers = form_of([prediction], target)(target, self._target_names, self._metrics)
        if thinned:
            n_unasked = _MOST_UNASKED_TESTS // answers.n_tests(split, prediction)
            groupings = self._asked + self._unasked[:n_unasked]
            metrics = [*answers.subgroup_metrics, *self._metrics]
        else:
            groupings, known = self._asked, known_measures(self._metrics, answers)
            metrics = [metric for metric in self._metrics if metric.name not in known]
        return {
            grouping.column: measure_subgroups(
                metrics, self._samples, split, prediction, grouping.codes
            )
            for grouping in groupings
            if metrics
        }
