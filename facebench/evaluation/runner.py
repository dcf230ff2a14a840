"""Runs methods on splits, with joblib: a local thread for each trial, and workers to compute."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import joblib

from facebench._execution.calls import StageError
from facebench._progress import progress_bar
from facebench.base.metrics import AnyMeasure
from facebench.base.rows import Outcome
from facebench.base.samples import Setting
from facebench.errors import InputError
from facebench.evaluation.degradations import Degradations
from facebench.evaluation.features import run_functions
from facebench.evaluation.memory import trials_at_once
from facebench.evaluation.outcomes import OutcomeRecorder
from facebench.evaluation.trial import Bench, Plan, Trial
from facebench.pipeline.variants import Variant
from facebench.results.run import Options
from facebench.tasks.error_rates import OPERATING_THRESHOLD


@dataclass
class PlannedRow:
    """One method in one setting, with what it has given so far."""

    variant: Variant
    setting: Setting
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    """By the split's index."""
    failure: StageError | None = None
    """The first one, after which no further split is run."""


_TrialPlan = tuple[Plan, OutcomeRecorder, list[PlannedRow], int]


@dataclass(frozen=True)
class Runner:
    """Runs planned rows on one experiment."""

    bench: Bench
    metrics: Sequence[AnyMeasure]
    options: Options
    degradations: Degradations
    on_failure: Callable[[Variant, StageError], None]

    def run(self, rows: Sequence[PlannedRow]) -> None:
        """Fill in each row's outcomes or its failure.

        A damaged setting is a test condition of its undamaged one, whose row must come before it.
        """
        splits = [split for row in rows if not row.setting.damage for split in row.setting.splits]
        methods = [row.variant.method for row in rows]
        engine, kind = self.bench.engine, self.bench.samples.kind
        vectors = [run_functions(self.bench.views, engine, method, kind) for method in methods]
        parallel = joblib.Parallel(
            trials_at_once(self.bench.engine.pool, self.bench.samples, splits, methods),
            backend="threading",
            return_as="generator_unordered",
            pre_dispatch="n_jobs",
            batch_size=1,
        )
        with progress_bar("Running methods", len(splits)) as advance:
            for _ in parallel(joblib.delayed(self._run)(*trial) for trial in self._trials(rows)):
                advance(1)
        del vectors  # they were held for the trials

    def _trials(self, rows: Sequence[PlannedRow]) -> Iterator[_TrialPlan]:
        """Yield each trial's plan, recorder, row for each test condition, and split's index.

        They come method by method, so that what a method's splits share is in memory only once.
        Methods of several branches go first: they take longest, and would end with idle workers.
        """
        conditions: dict[str, dict[str, list[PlannedRow]]] = defaultdict(lambda: defaultdict(list))
        for row in sorted(rows, key=lambda row: -len(row.variant.method.branches)):
            damage = row.setting.damage
            conditions[row.variant.name][damage.setting if damage else row.setting.name].append(row)
        for by_setting in conditions.values():
            undamaged = [first for first, *_ in by_setting.values()]
            splits = [split for row in undamaged for split in row.setting.splits]
            plan = Plan(self.bench, undamaged[0].variant, splits)
            recorder = OutcomeRecorder(plan, self.metrics, self.options.by)
            for setting_rows in by_setting.values():
                for index in range(len(setting_rows[0].setting.splits)):
                    yield plan, recorder, setting_rows, index

    def _run(
        self, plan: Plan, recorder: OutcomeRecorder, rows: list[PlannedRow], index: int
    ) -> None:
        """Tune on one split, and test under each condition."""
        setting = rows[0].setting
        split = setting.splits[index]

        def test(trial: Trial, thresholds: Mapping[str, float], row: PlannedRow) -> None:
            with self._failing([row]):
                degradation = self.degradations.part(row.setting.damage)
                result = trial.answer_under(degradation) if len(rows) > 1 else trial.answer()
                row.outcomes[index] = recorder.outcome(setting, split, trial, result, thresholds)

        if not (pending := [row for row in rows if not row.failure]):
            return
        with self._failing(pending):
            acquired = split.among(plan.samples.acquired)
            sides = {"training": acquired.reference, "test": acquired.test}
            if not plan.task.trains(plan.variant.method):
                del sides["training"]
            for side, samples in sides.items():
                if not len(samples):
                    raise InputError(f"every {side} sample of split {index + 1} failed to acquire")
            trial = plan.trial(split, setting.groups)
            trial.tune(on_test=self.options.tuning == "test")
            # The held-out answers are lazy, so a task without a threshold fits nothing here.
            thresholds = {"threshold": plan.task.threshold(trial.held_out_answers(), split)}
            if rate := self.options.false_accept:
                held_out = trial.held_out_answers()
                thresholds[OPERATING_THRESHOLD] = plan.task.operating_threshold(held_out, rate)
            self.bench.engine.map(lambda row: test(trial, thresholds, row), pending)

    @contextmanager
    def _failing(self, rows: Sequence[PlannedRow]) -> Iterator[None]:
        """Make any error the failure of some rows, and of no others."""
        try:
            yield
        except Exception as error:
            for row in rows:
                if not (row.failure or self.bench.engine.pool.closed):
                    row.failure = StageError.of(error)
                    self.on_failure(row.variant, row.failure)
