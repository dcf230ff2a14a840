"""The nearest training sample in a kernel's feature space."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

import numpy as np

from facebench import FloatArray
from facebench.base import Array, BlockClassifier, TargetType, Value
from facebench_methods.targets import ALL_TASKS


class Nearest(BlockClassifier):
    """The target of the nearest training sample.

    Distances are the kernel's own: d²(x, y) = k(x, x) − 2 k(x, y) + k(y, y). A class's score is
    1 − d²/2 to its nearest sample, which under `cosine` is the best cosine. A large gallery is
    searched in blocks, without its Gram matrix.

    Parameters
    ----------
    target_type
        Filled in from the task.
    centred
        Whether a score is instead the mean d² to all training samples less the least d². Such
        scores rank the classes alike, but a threshold on them turns strangers away less well.
    """

    name = "nearest"
    tasks = ALL_TASKS
    needs_diagonal = True
    stored_defaults: ClassVar[Mapping[str, Value]] = {"centred": True}

    def __init__(self, target_type: TargetType | None = None, centred: bool = False) -> None:
        self.target_type = target_type
        self.centred = centred

    def fit(self, X: Array, y: Array) -> Self:
        return self.fit_diagonal(np.diagonal(X), y)

    def fit_diagonal(self, diagonal: FloatArray, y: Array) -> Self:
        self.squares_ = diagonal.copy()
        targets = np.asarray(y)
        if targets.ndim == 1:
            self.classes_, self.members_ = np.unique(targets, return_inverse=True)
        else:
            self.classes_, self.members_ = targets.astype(float), np.arange(len(targets))
        return self

    def decision_function(self, X: Array, diagonal: FloatArray | None = None) -> FloatArray:
        """Score each class. Without `diagonal`, k(x, x) is taken to be the training mean."""
        nearness = 2 * np.asarray(X) - self.squares_
        order = np.argsort(self.members_, kind="stable")
        starts = np.searchsorted(self.members_[order], np.arange(len(self.classes_)))
        best = np.maximum.reduceat(nearness[:, order], starts, axis=1)
        return self._scores(best.astype(float), nearness.mean(axis=1, dtype=float), diagonal)

    def decide_from_blocks(
        self,
        blocks: Iterable[tuple[slice, FloatArray]],
        n_samples: int,
        diagonal: FloatArray | None = None,
    ) -> FloatArray:
        from facebench_methods.loops.nearest import keep_nearest

        best = np.full((len(self.classes_), n_samples), -np.inf, np.float32)
        totals, squares = np.zeros(n_samples), np.asarray(self.squares_, np.float32)
        for rows, gram in blocks:
            block = np.ascontiguousarray(gram, np.float32)
            keep_nearest(block, squares[rows], self.members_[rows], best, totals)
        return self._scores(best.T, totals / len(squares), diagonal)

    def predict(self, X: Array) -> Array:
        return np.asarray(self.classes_[self.decision_function(X).argmax(axis=1)])

    def _scores(
        self, best: FloatArray, mean: FloatArray, diagonal: FloatArray | None
    ) -> FloatArray:
        """Turn each class's best 2 k(x, y) − k(y, y) into its score, in place."""
        if self.centred:
            best -= mean[:, None].astype(best.dtype)
            return best
        squares = np.mean(self.squares_) if diagonal is None else diagonal[:, None]
        best -= np.asarray(squares - 2, best.dtype)
        best /= 2
        return best
