"""A trial tunes, fits and tests one method on one split, whatever the task and its head."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from facebench._execution.stages import Cut, Engine, Result, Stage
from facebench.base.degradation import Degradation
from facebench.base.head import Head
from facebench.base.kinds import Array, IntArray
from facebench.base.method import Method
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.evaluation.features import Front, MethodData, SampleViews, as_seen_by
from facebench.evaluation.matrices import SharedMatrices
from facebench.evaluation.shortcut import MatrixShortcut
from facebench.evaluation.tuning import Evaluation, best_of, default_values
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted_method import FittedMethod, Labelled, Steps
from facebench.pipeline.given_answers import GivenAnswers
from facebench.pipeline.heads import ClassifierHead, head_of
from facebench.pipeline.parameters import Values, with_values
from facebench.pipeline.search import LargeSearch, searches_in_blocks
from facebench.pipeline.variants import Variant, combinations

_FITTED_ONCE_FROM = 3000
"""From this many training samples on, steps that read no labels are shared by the inner folds.

With fewer, a sample that helped to find the principal axes scores unlike a new one.
"""


@dataclass
class Bench:
    """What all trials on one experiment share."""

    engine: Engine
    views: SampleViews
    protocol: Protocol
    task: Task
    samples: Samples
    seed: int
    inner_splits: dict[object, list[Split]] = field(default_factory=dict)
    """Those that were drawn so far, since most methods of a table have the same."""


class Plan:
    """What one method's trials share. It stays in memory until the last of them ends.

    Parameters
    ----------
    bench, variant
    splits
        All on which it will run.
    may_search
        Whether a large gallery is searched in blocks. A stored model needs the whole matrix.
    """

    def __init__(
        self, bench: Bench, variant: Variant, splits: Sequence[Split], may_search: bool = True
    ) -> None:
        self.bench, self.variant = bench, variant
        self._splits, self._may_search = splits, may_search
        self.task = GivenAnswers() if variant.method.repeats_predictions else bench.task
        self.samples = as_seen_by(bench.samples, variant.method)
        self.kept_stages: set[Stage] = set()
        self._lock = threading.Lock()

    def trial(
        self, split: Split, groups: Array | None = None, values: Values | None = None
    ) -> "Trial":
        """Start the trial on one of the splits.

        Its inner splits keep any `groups` whole. Until it is tuned, it has `values` or else the
        defaults.
        """
        with self._lock:  # the first trial builds what they share
            return Trial(self, split, groups, values)

    def searches(self, split: Split) -> bool:
        """Return whether the method runs on a split without its Gram matrix."""
        method = self.variant.method
        return self._may_search and searches_in_blocks(method, self.samples.target, split)

    @cached_property
    def learns(self) -> bool:
        """Whether any of the representations is fitted."""
        method, kind = self.variant.method, self.samples.kind
        steps = (step for branch in method.branches for step in steps_of(branch, method, kind))
        return any(step.learns != "nothing" for step in steps)

    @cached_property
    def usable_splits(self) -> list[Split]:
        """The splits without their failures to acquire."""
        return [split.among(self.samples.acquired) for split in self._splits]

    @cached_property
    def data(self) -> MethodData:
        """The method's samples, with any augmented copies."""
        engine, views = self.bench.engine, self.bench.views
        return MethodData(engine, views, self.samples, self.variant.method, self.usable_splits)

    @cached_property
    def matrices(self) -> SharedMatrices:
        """The pairwise matrices of the splits that have one."""
        splits = [split for split in self.usable_splits if not self.searches(split)]
        return SharedMatrices(self.variant.method, self.data, splits, self.variant.candidates)


class Trial:
    """One method on one split. Call `tune`, and then `answer` for each test condition."""

    def __init__(
        self, plan: Plan, split: Split, groups: Array | None, values: Values | None
    ) -> None:
        self._plan, self._groups, self._protocol_split = plan, groups, split
        self._engine, self._task, self._data = plan.bench.engine, plan.task, plan.data
        self._method, self._candidates = plan.variant.method, plan.variant.candidates
        self._samples = plan.samples
        self.split = self._task.usable_split(self._samples, split)
        self._searches = plan.searches(split.among(self._samples.acquired))
        self._head_supplier = LargeSearch(self._task) if self._searches else self._task
        self._shortcut = None
        if isinstance(self._head(self._method), ClassifierHead):
            self._shortcut = MatrixShortcut(plan.matrices, self._task, self.split, self._candidates)

        self.values = values or default_values(self._method, self._candidates)
        """The values of the tuned parameters."""
        self.tuning_seconds: dict[str, float] = {}
        self.tuning_notes: list[str] = []
        self.is_untuned = False
        self._kept_stages: set[Stage] = set()
        self._held_out_answers: list[Any] | None = None

    def tune(self, on_test: bool = False) -> None:
        """Choose the `values` of least loss, on inner splits or on the test samples."""
        if not self._candidates:
            return
        folds = [self.split] if on_test else self.inner_splits(self._plan.bench.seed)
        if not folds:
            self.is_untuned = True
            return
        best = best_of(self._evaluations(folds), self._method, self._candidates)
        self.values = {key: best.values[key] for key in self._candidates}
        self._held_out_answers = None if on_test else best.answers

    def inner_splits(self, seed: int) -> list[Split]:
        """Return the splits of the training set on which to tune."""
        drawn, learns = self._plan.bench.inner_splits, self._plan.learns
        acquired = self._samples.acquired.tobytes()
        key = id(self._protocol_split), acquired, self._searches, seed, learns
        if key not in drawn:
            draw = self._head_supplier.inner_splits
            drawn[key] = draw(self._samples, self.split, self._groups, seed, learns)
        return drawn[key]

    def answers_on(self, splits: Sequence[Split], values: Values | None = None) -> list[Any]:
        """Fit on each of some inner splits, and return its answer. By default the tuned method."""
        values = self.values if values is None else values
        stages = [self._answer_stage(values, split) for split in splits]
        return [result.value for result in self._noted(self._engine.results(stages))]

    def held_out_answers(self) -> Iterator[Any]:
        """Yield the tuned method's answers on the inner splits or, with none, its training set."""
        if self._held_out_answers is None:
            everything = replace(
                self.split, test=self.split.train, test_pairs=self.split.train_pairs
            )
            folds = self.inner_splits(self._plan.bench.seed)
            self._held_out_answers = self.answers_on(folds or [everything])
        yield from self._held_out_answers

    def answer(self) -> Result:
        """Fit the tuned method and test it, in one stage, so that no fitted part travels."""
        if self._shortcut:
            return self._engine.result(self._shortcut.answer_stage(self.values))
        if self._head(self._method).is_slow_to_fit:
            return self.answer_under(None)
        return self._engine.result(self._answer_stage(self.values, self.split))

    def answer_under(self, degradation: Degradation | None) -> Result:
        """Test on damaged or on undamaged samples, with a method that is fitted once for all."""
        method, rows = self.tuned_method, self.split.test
        if degradation is None:
            fronts = self._data.fronts(method)
        else:
            damaged, seed = self._rows_to_damage(), self._plan.bench.seed
            fronts = self._data.damaged_fronts(method, degradation, damaged, seed)
            rows = np.searchsorted(damaged, rows)
        query, inputs = self._query(method, self.split), self._inputs(fronts, rows)
        threaded = self._head(method).uses_threads(query)
        stage = self._engine.stage(answer, self._fitted, inputs, query, threaded=threaded)
        return self._engine.result(stage)

    def deferred_fit(self) -> Callable[[], FittedMethod]:
        """Fetch the cached features, and return a call that fits the whole tuned method here."""
        method = self.tuned_method
        fronts = self._data.fronts(method)
        arguments = self._engine.fetched(self._fit_arguments(method, fronts, self.split))
        applied = [front.applied for front in fronts]
        return lambda: fit(*arguments).after(applied)

    @property
    def tuned_method(self) -> Method:
        """The unfitted method, with the tuned values."""
        return with_values(self._method, self.values)

    @cached_property
    def _fitted(self) -> Stage:
        method = self.tuned_method
        arguments = self._fit_arguments(method, self._data.fronts(method), self.split)
        return self._engine.stage(fit, *arguments, threaded=self._head(method).uses_threads())

    def _evaluations(self, folds: Sequence[Split]) -> Iterator[Evaluation]:
        if self._shortcut:
            losses, results = self._shortcut.losses(folds)
            self._noted(results)
            yield from (Evaluation(values, loss) for values, loss in losses)
            return
        for values in combinations(self._candidates):
            answers = self.answers_on(folds, values)
            yield Evaluation(
                values, self._task.held_out_loss(answers, self._samples, folds), answers
            )

    def _answer_stage(self, values: Values, split: Split) -> Stage:
        """Return the stage that fits and answers on the trial's split, or on an inner one."""
        method = with_values(self._method, values)
        shared = self._data.fronts(method)
        self._plan.kept_stages.update(front.stage for front in shared)
        unsupervised_split = self.split if len(self.split.train) >= _FITTED_ONCE_FROM else split
        fit_rows = self._data.with_copies(unsupervised_split.train)
        fronts = [front.advanced(self._engine, fit_rows) for front in shared]
        self._kept_stages.update(front.stage for front in fronts)
        query = self._query(method, split)
        call = (self._fit_arguments(method, fronts, split), self._inputs(fronts, split.test), query)
        threaded = self._head(method).uses_threads(query)
        return self._engine.stage(fit_and_answer, *call, threaded=threaded)

    def _fit_arguments(
        self, method: Method, fronts: Sequence[Front], split: Split
    ) -> tuple[Any, ...]:
        targets = self._data.with_added(self._task.training_targets(self._samples, split))

        def labelled(samples: IntArray) -> tuple[Any, ...]:
            rows = self._data.with_copies(samples)
            return self._inputs(fronts, rows), targets[rows], method.context_of(self._samples, rows)

        gallery = None if split.gallery is None else labelled(split.gallery)
        steps = [front.remaining for front in fronts]
        return steps, self._head(method), labelled(split.train), gallery

    def _inputs(self, fronts: Sequence[Front], rows: IntArray) -> tuple[Any, ...]:
        if self._samples.kind == "scenes" and not self._method.repeats_predictions:
            # Keyed by their content, the same training scenes give one detector for all protocols.
            return (self._engine.given(self._samples.data[rows]),)
        # A cut would be one more copy of a large gallery.
        return tuple(
            (front.stage, rows)
            if self._searches and not front.remaining
            else Cut(front.stage, rows)
            for front in fronts
        )

    def _head(self, method: Method) -> Head:
        return head_of(method, self._head_supplier)

    def _query(self, method: Method, split: Split) -> Any:
        return self._head_supplier.query(method, self._plan.bench.protocol, self._samples, split)

    def _noted(self, results: list[Result]) -> list[Result]:
        for result in results:
            self.tuning_seconds |= result.seconds
            self.tuning_notes += result.notes
        return results

    def _rows_to_damage(self) -> IntArray:
        """Return this split's test samples, or those of all splits if they mostly share them."""
        tested = np.concatenate([split.test for split in self._plan.usable_splits])
        is_shared = len(tested) > 2 * len(np.unique(tested))
        return np.union1d(tested, self.split.test) if is_shared else np.unique(self.split.test)


# What follows runs in workers.


@dataclass(frozen=True)
class _RowsOf:
    """Some rows of an array, which are copied only as far as they are indexed."""

    array: Array
    rows: IntArray

    def __getitem__(self, index: IntArray | slice) -> Array:
        return self.array[self.rows[index]]


def _arrays(inputs: Sequence[Any]) -> list[Any]:
    return [_RowsOf(*X) if isinstance(X, tuple) else X for X in inputs]


def fit(
    steps: Steps, head: Head, training: tuple[Any, ...], gallery: tuple[Any, ...] | None
) -> FittedMethod:
    """Fit a method's remaining steps and its head. Each side has the fields of `Labelled`."""

    def labelled(inputs: Sequence[Any], y: Array, context: Any) -> Labelled:
        return Labelled(_arrays(inputs), y, context)

    enrolled = labelled(*gallery) if gallery else None
    return FittedMethod.fit(steps, head, labelled(*training), enrolled)


def answer(fitted: FittedMethod, inputs: Sequence[Any], query: Any) -> Any:
    """Apply what `fit` returned."""
    return fitted.answer(_arrays(inputs), query)


def fit_and_answer(fit_arguments: tuple[Any, ...], inputs: Sequence[Any], query: Any) -> Any:
    """Fit a method and answer with it, so that the fitted method stays in the worker."""
    return answer(fit(*fit_arguments), inputs, query)
