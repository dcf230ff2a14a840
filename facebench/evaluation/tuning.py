"""Chooses a method's parameters on one split, and then predicts the test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from facebench._execution.stages import Cut, Engine, Result
from facebench.base.classifier import Fold
from facebench.base.context import Context
from facebench.base.kinds import Array, IntArray, Value
from facebench.base.method import Method
from facebench.base.task import Task
from facebench.evaluation import steps
from facebench.evaluation.plan import Plan, SplitRows, weighted_kernels
from facebench.pipeline.parameters import name_of, with_values
from facebench.pipeline.variants import combinations

UNTUNED = "There are too few training samples to tune on, so the defaults were used."

_PARALLEL_TUNING_FROM = 500
"""From this many reference samples on, a trial's tuning is spread over the workers."""

Values = dict[str, Value]

_Round = tuple[object, ...]
"""The arguments of `steps.round_losses` that follow the task."""


@dataclass(frozen=True)
class TuningResult:
    """The chosen values, and the record of choosing them."""

    values: Values
    seconds: Mapping[str, float]
    notes: tuple[str, ...]


class Trial:
    """One method on one split."""

    def __init__(
        self,
        engine: Engine,
        task: Task,
        plan: Plan,
        split_rows: SplitRows,
        candidates: Mapping[str, tuple[Value, ...]],
        context: Context | None,
    ) -> None:
        self._engine, self._plan, self._split_rows, self._candidates = (
            engine,
            plan,
            split_rows,
            candidates,
        )
        self._task = task
        self._targets = plan.data.targets
        self._context = context if plan.method.classifier.needs_context else None
        self._defaults = default_values(plan.method, candidates)
        self._shaping, self._cheap, self._own = _by_cost(plan.method, candidates)
        self._whole: dict[str, tuple[Cut, ...]] = {}

    def choose(self, held_out: Sequence[IntArray] | None) -> TuningResult:
        """Find the candidates of least loss on inner folds or, given None, on the test samples.

        `held_out` lists samples of the reference set for each fold. A tie goes to the candidate
        that is nearest to the defaults.
        """
        if not self._candidates:
            return TuningResult({}, {}, ())
        if held_out is not None and not held_out:
            return TuningResult(self._defaults, {}, (UNTUNED,))
        cheap, own = combinations(self._cheap), combinations(self._own)
        large = len(self._split_rows.reference) >= _PARALLEL_TUNING_FROM
        batches = [
            (shape, batch)
            for shape in combinations(self._shaping)
            for batch in ([[values] for values in cheap] if large else [cheap])
        ]
        rounds = [self._rounds(shape, batch, own, held_out) for shape, batch in batches]
        every = tuple(chain.from_iterable(rounds))
        results = self._engine.results(
            [
                self._engine.stage(steps.validate, self._plan.method.classifier, self._task, bundle)
                for bundle in ([(one,) for one in every] if large else [every])
            ]
        )

        scored = []
        by_round = chain.from_iterable(result.value for result in results)
        for (shape, batch), group in zip(batches, rounds, strict=True):
            losses = sum(islice(by_round, len(group)))
            scored += [
                (round(float(loss), 6), shape | batch[i] | own[j])
                for (i, j), loss in np.ndenumerate(losses)
            ]
        _, best = min(
            scored,
            key=lambda pair: (pair[0], distance_from(self._defaults, pair[1], self._candidates)),
        )
        seconds = {name: time for result in results for name, time in result.seconds.items()}
        notes = dict.fromkeys(note for result in results for note in result.notes)
        return TuningResult({key: best[key] for key in self._candidates}, seconds, tuple(notes))

    def answer(self, values: Values) -> Result:
        """Fit on the reference samples with the values given, and predict the test samples."""
        method = with_values(self._plan.method, values, fresh=False)
        inputs = self._whole_inputs({key: values[key] for key in self._shaping})
        y, context = (
            self._targets[self._split_rows.reference],
            self._context_of(self._split_rows.rows),
        )
        kernels, definite = self._plan.kernels(values), steps.all_definite(weighted_kernels(method))
        shape = {key: values[key] for key in self._shaping}
        diagonals = self._plan.diagonals(shape, self._split_rows)
        call = (method.classifier, kernels, inputs, y, context, definite, diagonals)
        return self._engine.result(self._engine.stage(steps.classify, *call))

    def _rounds(
        self,
        shape: Values,
        cheap: list[Values],
        own: list[Values],
        held_out: Sequence[IntArray] | None,
    ) -> list[_Round]:
        """Return the rounds whose losses add up to those of one shape of the branches."""
        kernels, split_rows = self._plan.kernels(shape), self._split_rows
        plain = [{key.partition(".")[2]: value for key, value in each.items()} for each in own]

        def on(inputs: tuple[Cut, ...], rows: IntArray, known: int, folds: list[Fold]) -> _Round:
            truths = [self._targets[rows[fold.predict]] for fold in folds]
            y, context = self._targets[rows[:known]], self._context_of(rows)
            return kernels, inputs, y, context, folds, truths, cheap, plain

        def on_query(inputs: tuple[Cut, ...], split_rows: SplitRows) -> _Round:
            fold = Fold(*np.split(np.arange(len(split_rows.rows)), [len(split_rows.reference)]))
            return on(inputs, split_rows.rows, len(split_rows.reference), [fold])

        if held_out is None:
            return [on_query(self._whole_inputs(shape), split_rows)]
        source = self._plan.data.source
        if self._plan.reads_labels(shape):
            inner = [
                SplitRows(
                    _without(split_rows.fit, source, held),
                    _without(split_rows.reference, source, held),
                    held,
                )
                for held in held_out
            ]
            return [on_query(self._plan.inputs(shape, fold), fold) for fold in inner]
        known = len(split_rows.reference)
        folds = [
            Fold(
                np.flatnonzero(~np.isin(source[split_rows.reference], held)),
                np.flatnonzero(np.isin(split_rows.reference, held)),
            )
            for held in held_out
        ]
        training = tuple(replace(cut, rows=cut.rows[:known]) for cut in self._whole_inputs(shape))
        return [on(training, split_rows.reference, known, folds)]

    def _whole_inputs(self, shape: Values) -> tuple[Cut, ...]:
        """Return the split's own matrices, which stay in memory from tuning to the answer."""
        if (name := repr(shape)) not in self._whole:
            self._whole[name] = self._plan.inputs(shape, self._split_rows)
        return self._whole[name]

    def _context_of(self, rows: IntArray) -> Context | None:
        return self._context and self._context[rows]


def distance_from(
    defaults: Values, values: Values, candidates: Mapping[str, tuple[Value, ...]]
) -> int:
    """Sum the steps between each value and its default in the list of candidates."""
    return sum(
        abs(own.index(values[key]) - own.index(defaults[key])) for key, own in candidates.items()
    )


def _without(rows: IntArray, source: IntArray, held: IntArray) -> Array:
    """Drop the held-out samples, and their copies."""
    return rows[~np.isin(source[rows], held)]


def default_values(method: Method, candidates: Mapping[str, tuple[Value, ...]]) -> Values:
    """Return each parameter's own value if that is a candidate, and else the middle candidate."""
    built = {
        f"{name_of(part)}.{name}": value
        for part in method.parts()
        for name, value in part.get_params().items()
    }
    return {
        key: built[key] if built.get(key) in values else values[(len(values) - 1) // 2]
        for key, values in candidates.items()
    }


def _by_cost(
    method: Method, candidates: Mapping[str, tuple[Value, ...]]
) -> tuple[dict[str, tuple[Value, ...]], ...]:
    """Sort parameters: those that shape the pairwise matrix, the Gram matrix, the classifier."""
    kernels = [branch.kernel for branch in method.branches if branch.kernel]
    cheap = {f"{name_of(kernel)}.{name}" for kernel in kernels for name in kernel.gram_parameters}
    own = {key for key in candidates if key.partition(".")[0] == name_of(method.classifier)}
    return tuple(
        {key: values for key, values in candidates.items() if key in keys}
        for keys in (candidates.keys() - cheap - own, cheap, own)
    )
