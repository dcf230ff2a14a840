"""Lays out the stages that take one method from samples to what its classifier is given."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from sklearn.base import clone

from facebench._execution.stages import Cut, Engine, Stage
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, IntArray, Value
from facebench.base.method import Branch, Method
from facebench.base.representation import Representation
from facebench.base.samples import Split
from facebench.datasets.limits import searches_in_blocks
from facebench.evaluation import steps
from facebench.evaluation.inputs import AugmentedData
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import WeightedKernels
from facebench.pipeline.parameters import name_of, with_values

_MANY_ENTRIES = 100_000_000
"""More matrix entries than this aren't held at once, where that can be avoided."""


@dataclass(frozen=True)
class SplitRows:
    """Rows of the data: representations fit on `fit`, and the classifier on `reference`."""

    fit: IntArray
    reference: IntArray
    query: IntArray

    @classmethod
    def of(cls, split: Split, data: AugmentedData) -> "SplitRows":
        """Add the augmented copies to a split's rows."""
        return cls(data.with_copies(split.train), data.with_copies(split.reference), split.test)

    @property
    def rows(self) -> IntArray:
        """The rows of what the classifier is given."""
        return np.concatenate([self.reference, self.query])


@dataclass(frozen=True)
class _Trunk:
    """What all splits share of a branch, and the steps that are left for each."""

    stage: Stage
    remaining: Sequence[Representation]
    matrix_rows: IntArray | None = None
    """If `stage` is the pairwise matrix already: the samples of its rows, and of its columns."""
    features: Stage | None = None
    """What that matrix was made from, if the classifier needs more of it."""


class Plan:
    """Builds a method's stages for any split, and keeps alive those that its splits share."""

    def __init__(
        self,
        engine: Engine,
        method: Method,
        data: AugmentedData,
        splits: Sequence[Split],
        tuned: Iterable[str],
    ) -> None:
        self.method, self.data, self._engine = method, data, engine
        all_rows = [SplitRows.of(split, data) for split in splits]
        in_blocks = any(searches_in_blocks(method, data.targets, split) for split in splits)
        self._shared = None if in_blocks else _union(all_rows)
        self._fronts = [steps_of(branch, method, data.kind) for branch in method.branches]
        entries = len(method.branches) * max(len(v.rows) * len(v.reference) for v in all_rows)
        # Large matrices are summed as they are made, if nothing before the sum can change. That
        # pays sooner when no other split would use their features.
        self._merges = (
            len(method.branches) > 1
            and not method.classifier.needs_diagonal
            and entries > (_MANY_ENTRIES if len(all_rows) > 1 else _MANY_ENTRIES / 4)
            and all(step.learns == "nothing" for front in self._fronts for step in front)
            and all(key.partition(".")[0] == name_of(method.classifier) for key in tuned)
        )
        self._trunks: dict[str, list[_Trunk]] = {}
        self._lock = threading.Lock()

    def inputs(self, values: Mapping[str, Value], split_rows: SplitRows) -> tuple[Cut, ...]:
        """Return each branch's pairwise matrix or vectors, for each of `split_rows.rows`."""
        if self._merges:
            asked = [branch.view for branch in self.method.branches]
            views = list(dict.fromkeys(asked))
            cuts = tuple(Cut(self.data.stage(view), split_rows.rows) for view in views)
            call = (
                self._fronts,
                weighted_kernels(self.method),
                cuts,
                list(map(views.index, asked)),
            )
            merged = self._engine.stage(steps.merge_branches, *call, len(split_rows.reference))
            return (Cut(merged, np.arange(len(split_rows.rows))),)
        branches = with_values(self.method, values, fresh=False).branches
        return tuple(
            self._finish(trunk, branch.kernel, split_rows)
            for trunk, branch in zip(self._trunks_for(values), branches, strict=True)
        )

    def features(self, values: Mapping[str, Value], split_rows: SplitRows) -> list[Cut]:
        """Return what each branch's kernel would compare, for each of `split_rows.rows`."""
        return [self._finish(trunk, None, split_rows) for trunk in self._trunks_for(values)]

    def diagonals(self, values: Mapping[str, Value], split_rows: SplitRows) -> tuple[Stage, ...]:
        """Return each branch's comparison of the test samples with themselves, if it is needed."""
        if not self.method.classifier.needs_diagonal:
            return ()
        branches, stages = with_values(self.method, values, fresh=False).branches, []
        for trunk, branch in zip(self._trunks_for(values), branches, strict=True):
            source = _Trunk(trunk.features, ()) if trunk.features else trunk
            call = (
                branch.kernel,
                self._finish(source, None, split_rows),
                len(split_rows.reference),
            )
            stages.append(self._engine.stage(steps.compare_with_themselves, *call))
        return tuple(stages)

    def kernels(self, values: Mapping[str, Value]) -> WeightedKernels:
        """Return the kernels that turn `inputs` into a Gram matrix. Empty if it is one."""
        return (
            [] if self._merges else weighted_kernels(with_values(self.method, values, fresh=False))
        )

    def reads_labels(self, values: Mapping[str, Value]) -> bool:
        """Whether some step must be fitted anew in each inner fold."""
        trunks = self._trunks_for(values)
        return any(step.learns == "labels" for trunk in trunks for step in trunk.remaining)

    def _trunks_for(self, values: Mapping[str, Value]) -> list[_Trunk]:
        with self._lock:
            if (name := repr(values)) not in self._trunks:
                method = with_values(self.method, values, fresh=False)
                self._trunks[name] = [self._trunk(branch, method) for branch in method.branches]
            return self._trunks[name]

    def _trunk(self, branch: Branch, method: Method) -> _Trunk:
        stage, remaining = unlearned_front(
            self._engine, self.data.stage(branch.view), steps_of(branch, method, self.data.kind)
        )
        if remaining or not self._shared or branch.kernel is None or branch.kernel.learns:
            return _Trunk(stage, remaining)
        rows = self._shared.rows
        matrix = self._pairs(branch.kernel, Cut(stage, rows), self._shared)
        return _Trunk(matrix, (), rows, stage if method.classifier.needs_diagonal else None)

    def _finish(self, trunk: _Trunk, kernel: Kernel | None, split_rows: SplitRows) -> Cut:
        if trunk.matrix_rows is not None:
            place = _places(trunk.matrix_rows, len(self.data.source))
            return Cut(trunk.stage, place[split_rows.rows], place[split_rows.reference])
        own_rows = np.arange(len(split_rows.rows))
        features = Cut(trunk.stage, split_rows.rows)
        if trunk.remaining:
            rows = np.concatenate([split_rows.rows, np.setdiff1d(split_rows.fit, split_rows.rows)])
            fit = _places(rows, len(self.data.source))[split_rows.fit]
            y = self.data.targets[split_rows.fit]
            source: Stage | Cut = Cut(trunk.stage, rows)
            for step in (each for whole in trunk.remaining for each in whole.tuning_steps()):
                source = represented(self._engine, source, step, fit, y)
                features = Cut(source, own_rows)
        return (
            features if kernel is None else Cut(self._pairs(kernel, features, split_rows), own_rows)
        )

    def _pairs(self, kernel: Kernel, features: Cut, split_rows: SplitRows) -> Stage:
        # Parameters that only `gram` reads are set to None, so changing them reuses the distances.
        free = clone(kernel).set_params(**dict.fromkeys(kernel.gram_parameters))
        call = (steps.compare_pairs, free, features, len(split_rows.reference))
        return self._engine.stage(*call, threaded=kernel.threaded, probe=steps.probe_compare_pairs)


def represented(
    engine: Engine,
    source: Stage | Cut,
    step: Representation,
    fit: IntArray | None = None,
    y: Array | None = None,
) -> Stage:
    """Return some samples after a step, which gets rows to fit on and targets if it needs them."""
    fit, y = None if step.learns == "nothing" else fit, y if step.learns == "labels" else None
    call = (steps.represent, step, source, fit, y)
    return engine.stage(*call, threaded=step.threaded, probe=steps.probe_represent)


def unlearned_front(
    engine: Engine, stage: Stage, every: Sequence[Representation]
) -> tuple[Stage, Sequence[Representation]]:
    """Return some samples after the leading steps that learn nothing, and the steps left."""
    fixed = list(takewhile(lambda step: step.learns == "nothing", every))
    for step in fixed:
        stage = represented(engine, stage, step)
    return stage, every[len(fixed) :]


def weighted_kernels(method: Method) -> WeightedKernels:
    """Return each branch's kernel, if it has one, with its weight."""
    return [(branch.kernel, branch.weight) for branch in method.branches if branch.kernel]


def _union(all_rows: Sequence[SplitRows]) -> SplitRows | None:
    """Return rows that cover several splits, if one matrix for all is cheaper and not huge."""
    reference = np.unique(np.concatenate([split_rows.reference for split_rows in all_rows]))
    query = np.setdiff1d(np.concatenate([split_rows.query for split_rows in all_rows]), reference)
    entries = len(reference) * (len(reference) + len(query))
    apart = sum(len(split_rows.reference) * len(split_rows.rows) for split_rows in all_rows)
    worthwhile = entries < apart and entries <= _MANY_ENTRIES
    return SplitRows(reference, reference, query) if worthwhile else None


def _places(rows: IntArray, count: int) -> IntArray:
    """Invert a list of rows: each sample's first index in it, or -1."""
    places = np.full(count, -1)
    places[rows[::-1]] = np.arange(len(rows))[::-1]
    return places
