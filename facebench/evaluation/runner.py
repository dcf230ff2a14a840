"""Runs methods on splits, with joblib: a local thread for each trial, and workers to compute."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import joblib

from facebench._execution.calls import StageError
from facebench._execution.stages import Engine, Stage
from facebench._execution.workers import Pool
from facebench._progress import progress_bar
from facebench.base.classifier import Answer
from facebench.base.detection import Finder
from facebench.base.kinds import IntArray
from facebench.base.method import Method
from facebench.base.metrics import Prediction
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import Outcome
from facebench.base.samples import Samples, Setting, Split
from facebench.base.views import View
from facebench.datasets.limits import searches_in_blocks, trial_bytes
from facebench.errors import blaming
from facebench.evaluation import steps
from facebench.evaluation.inputs import AugmentedData, SampleViews
from facebench.evaluation.loading import LoadedProtocol
from facebench.evaluation.pair_trials import PairTrial
from facebench.evaluation.plan import Plan, SplitRows
from facebench.evaluation.search_trials import SearchTrial
from facebench.evaluation.tuning import Trial, TuningResult
from facebench.pipeline.variants import Variant
from facebench.results.scoring import measure, measure_pairs
from facebench.tasks.roc import thinned
from facebench.tasks.verification import genuine_share

_BYTES_PER_WORKER = 300_000_000
"""For each worker, how much the running trials may hold between them."""

RESIZED = "Its view is resized from the grey crops, since the protocol gives no source pictures."

RowPlan = tuple[Variant, Setting]
"""One method in one setting."""


@dataclass
class _Shared:
    """What the trials of one variant share. It is freed when the last of them ends."""

    splits: list[Split]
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
    ) -> None:
        self._engine, self._tuning, self._seed = engine, tuning, seed
        self._protocol, self._task = loaded.variant.protocol, loaded.task
        self._samples, self._metrics = loaded.experiment.samples, loaded.experiment.metrics
        self._views = SampleViews(engine, self._samples, loaded.request)
        self._folds: dict[tuple[str, int], list[IntArray]] = {}
        self._folds_lock = threading.Lock()

    def run(
        self, entries: Sequence[RowPlan], on_failure: Callable[[RowPlan, StageError], None]
    ) -> list[list[Outcome] | StageError]:
        """Return each entry's outcomes, split by split, or its first failure."""
        outcomes: list[dict[int, Outcome]] = [{} for _ in entries]
        failures: dict[int, StageError] = {}

        def attempt(entry: int, number: int, shared: _Shared) -> None:
            try:
                if entry not in failures:
                    outcome = self._outcome(*entries[entry], number, shared)
                    outcomes[entry][number] = _with_training_data(outcome, entries[entry][0])
            except Exception as error:
                if entry not in failures and not self._engine.pool.closed:
                    failures[entry] = StageError.of(error)
                    on_failure(entries[entry], failures[entry])

        splits = [split for _, setting in entries for split in setting.splits]
        parallel = joblib.Parallel(
            _trials_at_once(self._engine.pool, self._samples, splits),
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
        shared = _Shared([setting.splits[0], *probes], threading.Lock())
        choice = self._trial(variant, setting.splits[0], shared).choose(self._held_out(setting, 0))
        trials = (self._trial(variant, probe, shared) for probe in probes)
        return choice, [trial.answer(choice.values).value for trial in trials]

    def _trials(self, entries: Sequence[RowPlan]) -> Iterator[tuple[int, int, _Shared]]:
        """Go variant by variant, so that what its splits share is in memory only once."""
        for name in dict.fromkeys(variant.name for variant, _ in entries):
            own = {
                i: setting for i, (variant, setting) in enumerate(entries) if variant.name == name
            }
            splits = [self._usable(split) for setting in own.values() for split in setting.splits]
            shared = _Shared(splits, threading.Lock())
            for entry, setting in own.items():
                for number in range(len(setting.splits)):
                    yield entry, number, shared

    def _outcome(self, variant: Variant, setting: Setting, number: int, shared: _Shared) -> Outcome:
        split = setting.splits[number]
        if isinstance(variant.method, Finder):
            return self._find(variant.method, split)
        if self._task.scores_pairs:
            return self._verify(variant, setting, self._usable(split), shared)
        usable, on_test = self._usable(split), self._tuning == "test"
        if searches_in_blocks(variant.method, self._samples.target, usable):
            plan = self._plan(variant, shared)
            search = SearchTrial(self._engine, self._task, plan, SplitRows.of(usable, plan.data))
            choice = search.choose(variant.candidates, setting.groups, self._seed, on_test)
            result = search.answer(choice.values)
        else:
            trial = self._trial(variant, usable, shared)
            choice = trial.choose(None if on_test else self._held_out(setting, number))
            result = trial.answer(choice.values)
        with blaming(f"the task {self._task.name}"):
            prediction = self._task.record(result.value, self._samples, split)
        resized = self._samples.source is None and any(
            isinstance(b.view, View) for b in variant.method.branches
        )
        only_tuning = [note for note in choice.notes if note not in result.notes]
        return Outcome(
            columns=prediction.columns,
            values=measure(self._metrics, self._samples, split, prediction),
            impostors=prediction.impostors,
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

    def tune_on_pairs(
        self, variant: Variant, setting: Setting
    ) -> tuple[TuningResult, ScoredPairs, int]:
        """Tune on a setting's first split, and add the chosen values' `held_out_impostors`."""
        assert isinstance(variant.method, Method)
        trial = PairTrial(self._engine, self._task, self._views, variant.method, setting.splits[0])
        choice, _ = trial.choose(variant.candidates, setting.groups, self._seed)
        return choice, *trial.held_out_impostors(choice.values, setting.groups, self._seed)

    def _verify(self, variant: Variant, setting: Setting, split: Split, shared: _Shared) -> Outcome:
        assert isinstance(variant.method, Method)
        trial = PairTrial(self._engine, self._task, self._views, variant.method, split)
        on_test = self._tuning == "test"
        choice, held_out = trial.choose(variant.candidates, setting.groups, self._seed, on_test)
        threshold = self._task.pair_threshold(held_out, genuine_share(split.train_pairs))
        result = trial.answer(choice.values)
        shared.features |= trial.shared_stages
        prediction = Prediction({}, pairs=result.value, threshold=threshold)
        values, sketches = measure_pairs(self._metrics, self._samples, split, prediction)
        return Outcome(
            columns={},
            values=values,
            pairs=thinned(result.value),
            shared=sketches,
            chosen=choice.values,
            diagnostics={"threshold": threshold},
            notes=(*result.notes, *choice.notes),
            seconds=sum({**choice.seconds, **result.seconds}.values()),
        )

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

    def _usable(self, split: Split) -> Split:
        """Drop from training the samples that are lost."""
        lost = self._samples.lost
        if lost is None:
            return split
        gallery = None if split.gallery is None else split.gallery[~lost[split.gallery]]
        return replace(split, train=split.train[~lost[split.train]], gallery=gallery)

    def _held_out(self, setting: Setting, number: int) -> list[IntArray]:
        with self._folds_lock:
            if (setting.name, number) not in self._folds:
                rows = self._usable(setting.splits[number]).reference
                groups = None if setting.groups is None else setting.groups[rows]
                folds = self._task.inner_folds(self._samples.target[rows], groups, self._seed)
                self._folds[setting.name, number] = [rows[fold] for fold in folds]
            return self._folds[setting.name, number]

    def _find(self, finder: Finder, split: Split) -> Outcome:
        # Keyed by their content, the same training scenes give one detector for all protocols.
        scenes = self._samples.data
        training, test = (self._engine.given(scenes[rows]) for rows in (split.train, split.test))
        detector = self._engine.stage(
            steps.fit_detector, finder.detector, training, threaded=finder.detector.threaded
        )
        result = self._engine.result(
            self._engine.stage(steps.find, self._protocol, detector, finder.tracker, test)
        )
        return Outcome(
            columns=result.value.columns,
            values=measure(self._metrics, self._samples, split, result.value),
            diagnostics=result.value.diagnostics,
            notes=result.notes,
            seconds=sum(result.seconds.values()),
        )


def _with_training_data(outcome: Outcome, variant: Variant) -> Outcome:
    """Note each pretrained part's training data, which the splits can't exclude."""
    pretrained = (part for part in variant.method.parts() if part.trained_on)
    notes = dict.fromkeys(f"{part.name} was trained on {part.trained_on}." for part in pretrained)
    return replace(outcome, notes=(*outcome.notes, *notes))


def _trials_at_once(pool: Pool, samples: Samples, splits: Sequence[Split]) -> int:
    """Keep more trials going than there are workers, as some wait on others, unless they're big."""
    if pool.in_process:
        return 1
    largest = max((trial_bytes(samples, split) for split in splits), default=1)
    return max(1, min(2 * pool.size, pool.size * _BYTES_PER_WORKER // largest))
