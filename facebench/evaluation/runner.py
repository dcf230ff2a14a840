"""Runs methods on splits, with joblib: a local thread for each trial, and workers to compute."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

import joblib
import numpy as np

from facebench._execution.calls import StageError
from facebench._execution.stages import Engine, Result, Stage
from facebench._progress import progress_bar
from facebench.base.classifier import Answer
from facebench.base.detection import Finder
from facebench.base.kinds import Array, IntArray
from facebench.base.method import Method
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import Outcome
from facebench.base.samples import Damage, Samples, Setting, Split
from facebench.datasets.limits import searches_in_blocks
from facebench.errors import InputError
from facebench.evaluation import steps
from facebench.evaluation.concurrency import trials_at_once
from facebench.evaluation.damaged_trials import DamagedTrial, Head, PairHead, classifier_head
from facebench.evaluation.degradations import Degradations
from facebench.evaluation.inputs import AugmentedData, SampleViews, as_seen_by
from facebench.evaluation.loading import LoadedProtocol
from facebench.evaluation.outcomes import OutcomeRecorder, with_training_data
from facebench.evaluation.pair_trials import PairTrial
from facebench.evaluation.plan import Plan, SplitRows, weighted_kernels
from facebench.evaluation.rows import views_of
from facebench.evaluation.search_trials import SearchTrial
from facebench.evaluation.tuning import Trial, TuningResult
from facebench.pipeline.parameters import with_values
from facebench.pipeline.variants import Variant
from facebench.tasks.acquisition import without_failures
from facebench.tasks.verification import genuine_share

RowPlan = tuple[Variant, Setting]
"""One method in one setting."""

_Test = Callable[[Damage | None], Outcome]
"""Tests a tuned method on its split, with some damage to the pictures or with none."""


@dataclass
class _Shared:
    """What the trials of one variant share. It is freed when the last of them ends."""

    samples: Samples
    """With this variant's own failures to acquire."""
    outcomes: OutcomeRecorder
    splits: list[Split]
    """Without those failures."""
    lock: threading.Lock
    plan: Plan | None = None
    features: set[Stage] = field(default_factory=set)


class Runner:
    """Runs variants on the settings of one experiment."""

    def __init__(
        self,
        engine: Engine,
        loaded: LoadedProtocol,
        tuning: Literal["nested", "test"],
        seed: int,
        degradations: Degradations,
        by: Sequence[str],
    ) -> None:
        self._engine, self._tuning, self._seed = engine, tuning, seed
        self._degradations = degradations
        self._protocol, self._task = loaded.variant.protocol, loaded.task
        self._samples = loaded.experiment.samples
        self._views = SampleViews(engine, self._samples, loaded.request)
        self._loaded, self._by = loaded, by
        self._folds: dict[tuple[str, bytes], list[IntArray]] = {}
        self._folds_lock = threading.Lock()

    def run(
        self, entries: Sequence[RowPlan], on_failure: Callable[[RowPlan, StageError], None]
    ) -> list[list[Outcome] | StageError]:
        """Return each entry's outcomes, split by split, or its first failure.

        The entry of a damaged setting shares the trials of its undamaged one, which must be there.
        """
        outcomes: list[dict[int, Outcome]] = [{} for _ in entries]
        failures: dict[int, StageError] = {}

        @contextmanager
        def failing(*affected: int) -> Iterator[None]:
            try:
                yield
            except Exception as error:
                for entry in affected:
                    if entry not in failures and not self._engine.pool.closed:
                        failures[entry] = StageError.of(error)
                        on_failure(entries[entry], failures[entry])

        def attempt(family: Sequence[int], number: int, shared: _Shared) -> None:
            def record(entry: int) -> None:
                variant, setting = entries[entry]
                with failing(entry):
                    outcomes[entry][number] = with_training_data(test(setting.damage), variant)

            if not (pending := [entry for entry in family if entry not in failures]):
                return
            with failing(*pending):
                test = self._tuned(*entries[family[0]], number, shared, len(family) > 1)
                self._engine.map(record, pending)

        splits = [split for _, s in entries for split in s.splits if not s.damage]
        methods = [variant.method for variant, _ in entries if isinstance(variant.method, Method)]
        parallel = joblib.Parallel(
            trials_at_once(self._engine.pool, self._samples, splits, methods),
            backend="threading",
            return_as="generator_unordered",
            pre_dispatch="n_jobs",
            batch_size=1,
        )
        with progress_bar("Running methods", len(splits)) as advance:
            for _ in parallel(joblib.delayed(attempt)(*trial) for trial in self._trials(entries)):
                advance(1)
        return [
            failures.get(entry) or [outcome for _, outcome in sorted(by_split.items())]
            for entry, by_split in enumerate(outcomes)
        ]

    def tune_and_predict(
        self, variant: Variant, setting: Setting, probes: Sequence[Split]
    ) -> tuple[TuningResult, list[Answer]]:
        """Tune on a setting's first split, and predict other splits with the values chosen."""
        training = setting.splits[0]
        shared = self._shared(variant, [training, *probes])
        choice = self._trial(variant, training, shared).choose(self._held_out(setting, training))
        trials = (self._trial(variant, probe, shared) for probe in probes)
        return choice, [trial.answer(choice.values).value for trial in trials]

    def _trials(self, entries: Sequence[RowPlan]) -> Iterator[tuple[list[int], int, _Shared]]:
        """Go variant by variant, so that what its splits share is in memory only once.

        Those of several branches go first: they take longest, and would end with idle workers.
        """
        families: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for entry, (variant, setting) in sorted(enumerate(entries), key=_branches, reverse=True):
            undamaged = setting.damage.setting if setting.damage else setting.name
            families[variant.name][undamaged].append(entry)
        for own in families.values():
            settings = [entries[family[0]][1] for family in own.values()]
            variant = entries[next(iter(own.values()))[0]][0]
            shared = self._shared(variant, [split for s in settings for split in s.splits])
            for family, setting in zip(own.values(), settings, strict=True):
                for number in range(len(setting.splits)):
                    yield family, number, shared

    def _shared(self, variant: Variant, splits: Sequence[Split]) -> _Shared:
        samples = as_seen_by(self._samples, views_of(variant))
        outcomes = OutcomeRecorder(self._loaded, samples, self._by)
        usable = [without_failures(split, samples) for split in splits]
        return _Shared(samples, outcomes, usable, threading.Lock())

    def _tuned(
        self, variant: Variant, setting: Setting, number: int, shared: _Shared, damaged: bool
    ) -> _Test:
        """Tune a method on one split."""
        split = setting.splits[number]
        if isinstance(built := variant.method, Finder):
            return lambda _: shared.outcomes.of_finder(split, self._find(built, split))
        usable, on_test = without_failures(split, shared.samples), self._tuning == "test"
        for side, rows_left in {"training": usable.reference, "test": usable.test}.items():
            if not len(rows_left):
                raise InputError(f"every {side} sample of split {number + 1} failed to acquire")
        if self._task.scores_pairs:
            return self._tuned_on_pairs(variant, setting, split, shared, damaged)
        plan, context = self._plan(variant, shared), self._samples.context
        rows = SplitRows.of(usable, plan.data)
        trial: Trial | SearchTrial
        if in_blocks := searches_in_blocks(built, self._samples.target, usable):
            trial = SearchTrial(self._engine, self._task, plan, rows)
            choice = trial.choose(variant.candidates, setting.groups, self._seed, on_test)
        else:
            trial = self._trial(variant, usable, shared)
            choice = trial.choose(None if on_test else self._held_out(setting, usable))
        if not damaged:
            return lambda _: shared.outcomes.of_answer(
                built, split, choice, trial.answer(choice.values)
            )
        method, targets = with_values(built, choice.values), plan.data.targets
        head = classifier_head(method, rows, targets, context, in_blocks)
        answer = self._fit_once(method, plan.data, rows, shared, head, targets[rows.fit])
        return lambda damage: shared.outcomes.of_answer(method, split, choice, answer(damage))

    def _fit_once(
        self,
        method: Method,
        data: AugmentedData,
        rows: SplitRows,
        shared: _Shared,
        head: Head,
        y: Array,
    ) -> Callable[[Damage | None], Result]:
        every = np.concatenate([rows.query, *(split.test for split in shared.splits)])
        # Splits that test the same samples share their damaged features.
        tested = np.unique(
            every if len(every) - len(rows.query) > 2 * len(np.unique(every)) else rows.query
        )
        trial = DamagedTrial(self._engine, method, self._views, data, rows, tested, self._seed)
        fitted = trial.fit(head, y)
        return lambda damage: trial.answer(fitted, self._degradations.part(damage))

    def tune_on_pairs(
        self, variant: Variant, setting: Setting
    ) -> tuple[TuningResult, ScoredPairs, int]:
        """Tune on a setting's first split, and add the chosen values' `held_out_impostors`."""
        assert isinstance(variant.method, Method)
        trial = PairTrial(
            self._engine, self._task, self._views, self._samples, variant.method, setting.splits[0]
        )
        choice, _ = trial.choose(variant.candidates, setting.groups, self._seed)
        return choice, *trial.held_out_impostors(choice.values, setting.groups, self._seed)

    def _tuned_on_pairs(
        self, variant: Variant, setting: Setting, split: Split, shared: _Shared, damaged: bool
    ) -> _Test:
        assert isinstance(variant.method, Method)
        trial = PairTrial(
            self._engine, self._task, self._views, shared.samples, variant.method, split
        )
        on_test = self._tuning == "test"
        choice, held_out = trial.choose(variant.candidates, setting.groups, self._seed, on_test)
        threshold = self._task.pair_threshold(held_out, genuine_share(split.train_pairs))
        shared.features |= trial.shared_stages
        if not damaged:
            return lambda _: shared.outcomes.of_pairs(
                split, choice, threshold, trial.answer(choice.values)
            )
        method = with_values(variant.method, choice.values)
        training, test = trial.training, trial.test
        data = AugmentedData(self._engine, self._views, method, [split])
        rows = SplitRows(training.rows, training.rows, test.rows)
        head = PairHead(weighted_kernels(method), test)
        answer = self._fit_once(method, data, rows, shared, head, training.classes())
        return lambda damage: shared.outcomes.of_pairs(split, choice, threshold, answer(damage))

    def _plan(self, variant: Variant, shared: _Shared) -> Plan:
        assert isinstance(variant.method, Method)
        with shared.lock:
            if shared.plan is None:
                data = AugmentedData(self._engine, self._views, variant.method, shared.splits)
                shared.plan = Plan(
                    self._engine, variant.method, data, shared.splits, variant.candidates
                )
            return shared.plan

    def _trial(self, variant: Variant, split: Split, shared: _Shared) -> Trial:
        plan, context = self._plan(variant, shared), self._samples.context
        split_rows = SplitRows.of(split, plan.data)
        return Trial(self._engine, self._task, plan, split_rows, variant.candidates, context)

    def _held_out(self, setting: Setting, split: Split) -> list[IntArray]:
        rows = split.reference
        key = setting.name, rows.tobytes()
        with self._folds_lock:
            if key not in self._folds:
                groups = None if setting.groups is None else setting.groups[rows]
                folds = self._task.inner_folds(self._samples.target[rows], groups, self._seed)
                self._folds[key] = [rows[fold] for fold in folds]
            return self._folds[key]

    def _find(self, finder: Finder, split: Split) -> Result:
        # Keyed by their content, the same training scenes give one detector for all protocols.
        scenes = self._samples.data
        training, test = (self._engine.given(scenes[rows]) for rows in (split.train, split.test))
        detector = self._engine.stage(
            steps.fit_detector, finder.detector, training, threaded=finder.detector.threaded
        )
        return self._engine.result(
            self._engine.stage(steps.find, self._protocol, detector, finder.tracker, test)
        )


def _branches(numbered: tuple[int, RowPlan]) -> int:
    method = numbered[1][0].method
    return len(method.branches) if isinstance(method, Method) else 1
