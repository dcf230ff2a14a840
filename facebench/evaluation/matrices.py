"""The stages of a classifier's pairwise matrices, which splits and candidates share.

Comparing samples costs far more than fitting a classifier on the result. So a matrix is computed
once for all splits where nothing before it learns, and once for all values of a kernel's γ.
"""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import gen_batches

from facebench._execution.keys import digest_of
from facebench._execution.stages import Cut, Stage
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.method import Method, WeightedKernels
from facebench.base.samples import Split
from facebench.evaluation.features import (
    PROBED_TRAINING_SAMPLES,
    Front,
    MethodData,
    represented,
    runs_in_caller,
    spaced_rows,
)
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import FittedKernel, checked, transform
from facebench.pipeline.fitted_method import Steps
from facebench.pipeline.pair_scores import places_in
from facebench.pipeline.parameters import ParameterKey, Values, name_of, with_values

_MANY_ENTRIES = 100_000_000
"""More matrix entries than this aren't held at once, where that can be avoided."""

_ROWS_AT_ONCE, _PAIRWISE_ROWS = 1024, 4096


@dataclass(frozen=True)
class SplitRows:
    """A split with its copies: representations fit on `train`, and the head on `reference`."""

    train: IntArray
    reference: IntArray
    test: IntArray

    @classmethod
    def of(cls, split: Split, data: MethodData) -> Self:
        """Add the augmented copies to a split's rows."""
        return cls(data.with_copies(split.train), data.with_copies(split.reference), split.test)

    @property
    def matrix_rows(self) -> IntArray:
        """The samples of a matrix's rows. Its columns are the reference samples."""
        return np.concatenate([self.reference, self.test])

    @property
    def n_entries(self) -> int:
        """The size of that matrix."""
        return len(self.reference) * (len(self.reference) + len(self.test))


@dataclass(frozen=True)
class _SharedBranch:
    """What all splits share of a branch. Holding a stage keeps its value in memory."""

    front: Front | None
    """None if `matrix` is all that is needed of it."""
    matrix: Stage | None = None
    """For the rows of all splits together."""


class SharedMatrices:
    """Builds a method's matrices for any split, and keeps in memory what its splits share."""

    def __init__(
        self, method: Method, data: MethodData, splits: Sequence[Split], tuned: Iterable[str]
    ) -> None:
        self.method, self.data, self._engine = method, data, data.engine
        self.targets = data.with_added(data.samples.target)
        all_rows = [SplitRows.of(split, data) for split in splits]
        self._union = _union(all_rows)
        self._steps = [steps_of(branch, method, data.samples.kind) for branch in method.branches]
        n_entries = len(method.branches) * max(rows.n_entries for rows in all_rows)
        # Large matrices are summed as they are made, if nothing before the sum can change. That
        # pays sooner when no other split would use their features.
        self._merges = (
            len(method.branches) > 1
            and not runs_in_caller(method.parts())
            and not method.classifier.needs_diagonal
            and n_entries > (_MANY_ENTRIES if len(all_rows) > 1 else _MANY_ENTRIES / 4)
            and all(step.learns == "nothing" for steps in self._steps for step in steps)
            and all(ParameterKey.parse(key).part == name_of(method.classifier) for key in tuned)
        )
        self._branches: dict[str, list[_SharedBranch]] = {}
        self._lock = threading.Lock()

    def inputs(self, values: Values, rows: SplitRows) -> tuple[Cut, ...]:
        """Return each branch's pairwise matrix or, without a kernel, its vectors."""
        if self._merges:
            return (self._merged(rows),)
        branches = with_values(self.method, values, fresh=False).branches
        return tuple(
            self._input(shared, branch.kernel, rows)
            for shared, branch in zip(self._shared(values), branches, strict=True)
        )

    def diagonals(self, values: Values, rows: SplitRows) -> tuple[Stage, ...]:
        """Return each branch's comparison of the test samples with themselves, if it is needed."""
        if not self.method.classifier.needs_diagonal:
            return ()
        kernels = with_values(self.method, values, fresh=False).kernels
        features = (self._features(shared.front, rows) for shared in self._shared(values))
        return tuple(
            self._engine.stage(compare_with_themselves, kernel, X, len(rows.reference))
            for (kernel, _), X in zip(kernels, features, strict=True)
        )

    def kernels(self, method: Method) -> WeightedKernels:
        """Return the kernels that turn `inputs` into a Gram matrix. Empty if they are one."""
        return [] if self._merges else method.kernels

    def reads_labels(self, values: Values) -> bool:
        """Return whether some step must be fitted anew in each inner fold."""
        fronts = [shared.front for shared in self._shared(values) if shared.front]
        return any(step.learns == "labels" for front in fronts for step in front.remaining)

    def _shared(self, values: Values) -> list[_SharedBranch]:
        with self._lock:
            if (name := repr(values)) not in self._branches:
                method = with_values(self.method, values, fresh=False)
                kernels = [branch.kernel for branch in method.branches]
                self._branches[name] = list(map(self._share, self.data.fronts(method), kernels))
            return self._branches[name]

    def _share(self, front: Front, kernel: Kernel | None) -> _SharedBranch:
        if front.remaining or not self._union or kernel is None or kernel.learns:
            return _SharedBranch(front)
        matrix = self._compared(kernel, self._features(front, self._union), self._union)
        return _SharedBranch(front if self.method.classifier.needs_diagonal else None, matrix)

    def _input(self, shared: _SharedBranch, kernel: Kernel | None, rows: SplitRows) -> Cut:
        if shared.matrix and self._union:
            places = places_in(self._union.matrix_rows, len(self.targets))
            return Cut(shared.matrix, places[rows.matrix_rows], places[rows.reference])
        features = self._features(shared.front, rows)
        return _whole(self._compared(kernel, features, rows), rows) if kernel else features

    def _features(self, front: Front | None, rows: SplitRows) -> Cut:
        """Return what a kernel would compare, after fitting a branch's remaining steps."""
        assert front
        if not front.remaining:
            return Cut(front.stage, rows.matrix_rows)
        needed = np.concatenate([rows.matrix_rows, np.setdiff1d(rows.train, rows.matrix_rows)])
        fit_rows, y = places_in(needed, len(self.targets))[rows.train], self.targets[rows.train]
        first, *others = (step for whole in front.remaining for step in whole.tuning_steps())
        stage = represented(self._engine, Cut(front.stage, needed), first, fit_rows, y)
        for step in others:
            stage = represented(self._engine, stage, step, fit_rows, y)
        return _whole(stage, rows)

    def _compared(self, kernel: Kernel, features: Cut, rows: SplitRows) -> Stage:
        # Parameters that only `gram` reads are set to None, so changing them reuses the distances.
        unscaled = clone(kernel).set_params(**dict.fromkeys(kernel.gram_parameters))
        call = (compare_pairs, unscaled, features, len(rows.reference))
        return self._engine.stage(*call, threaded=kernel.threaded, probe=_probe_compare_pairs)

    def _merged(self, rows: SplitRows) -> Cut:
        method = self.method
        views = tuple(Cut(self.data.stage(view), rows.matrix_rows) for view in method.views)
        view_numbers = [method.views.index(branch.view) for branch in method.branches]
        call = (self._steps, method.kernels, views, view_numbers, len(rows.reference))
        return _whole(self._engine.stage(merge_branches, *call), rows)


def _whole(stage: Stage, rows: SplitRows) -> Cut:
    """Select the rows of a stage that begins with a split's `matrix_rows`."""
    return Cut(stage, np.arange(len(rows.reference) + len(rows.test)))


def _union(all_rows: Sequence[SplitRows]) -> SplitRows | None:
    """Return rows that cover several splits, if one matrix for all is cheaper and not huge."""
    reference = np.unique(np.concatenate([rows.reference for rows in all_rows]))
    test = np.setdiff1d(np.concatenate([rows.test for rows in all_rows]), reference)
    union = SplitRows(reference, reference, test)
    is_cheaper = union.n_entries < sum(rows.n_entries for rows in all_rows)
    return union if is_cheaper and union.n_entries <= _MANY_ENTRIES else None


# The functions below run in workers.


def compare_pairs(kernel: Kernel, X: Array, n_reference: int) -> FloatArray:
    """Return the pairwise matrix of all of X against its first rows."""
    fitted = FittedKernel.fit(kernel, X[:n_reference])
    square = fitted.pairwise()
    if len(X) == n_reference:
        return square
    matrix = np.empty((len(X), n_reference), square.dtype)
    matrix[:n_reference] = square
    del square
    for rows in gen_batches(len(X) - n_reference, _PAIRWISE_ROWS):
        matrix[n_reference:][rows] = fitted.pairwise(X[n_reference:][rows])
    return matrix


def _probe_compare_pairs(kernel: Kernel, X: Array, n_reference: int) -> str:
    """Digest what `compare_pairs` gives for a few of the reference samples."""
    rows = spaced_rows(n_reference, PROBED_TRAINING_SAMPLES)
    return digest_of(compare_pairs(kernel, X[rows], len(rows)))


def compare_with_themselves(kernel: Kernel, X: Array, n_reference: int) -> FloatArray:
    """Return the (1, n_samples) diagonal for the rows of X that follow its first ones."""
    return FittedKernel.fit(kernel, X[:n_reference]).kernel.diagonal(X[n_reference:])[None]


def merge_branches(
    steps: Steps,
    kernels: WeightedKernels,
    views: Sequence[Array],
    view_numbers: Sequence[int],
    n_reference: int,
) -> FloatArray:
    """Return what `combine` would, from the samples, holding one branch's features at a time.

    The steps learn nothing. Each branch reads the one of `views` with its number.
    """
    merged = np.zeros((len(views[0]), n_reference), np.float32)
    total = sum(weight for _, weight in kernels)
    for branch_steps, (kernel, weight), number in zip(steps, kernels, view_numbers, strict=True):
        X = views[number]
        fitted = FittedKernel.fit(kernel, transform(branch_steps, X[:n_reference]))
        square = fitted.pairwise()
        scale = fitted.kernel.scale(square)
        for rows in gen_batches(n_reference, _ROWS_AT_ONCE):
            merged[rows] += weight / total * fitted.kernel.gram(square[rows], scale)
        del square
        for start in range(n_reference, len(X), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            pairs = fitted.pairwise(transform(branch_steps, X[rows]))
            merged[rows] += weight / total * fitted.kernel.gram(pairs, scale)
        del fitted
    return checked(kernels[0][0], merged, merged.shape)
