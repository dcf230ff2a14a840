"""What the kernels on sets share: comparing many sets in one matrix product."""

from collections.abc import Iterable, Sequence, Sized
from itertools import pairwise
from typing import ClassVar, Generic, TypeVar

import numpy as np
from joblib import Parallel, delayed

from facebench import DistanceKernel, FloatArray
from facebench.base import Array, BoolArray, Kind

Model = TypeVar("Model", bound=Sized)

# The block size is independent of the number of threads, so the results are too.
_BLOCK_ROWS = 1200


def spans(lengths: Iterable[int]) -> list[slice]:
    """Return where each of some arrays lies once they are joined."""
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]))]


class SetKernel(DistanceKernel, Generic[Model]):
    """A distance between models of sets. A model's length is how many rows it adds to a product."""

    takes: ClassVar[tuple[Kind, ...]] = ("sets",)
    threaded = True

    def model(self, frames: FloatArray) -> Model:
        """Describe one (n_frames, n_features) set."""
        raise NotImplementedError

    def distances(
        self, left: Sequence[Model], right: Sequence[Model], wanted: BoolArray
    ) -> FloatArray:
        """Return (n_left, n_right) distances, which need only be right where `wanted` is set."""
        raise NotImplementedError

    def prepare(self, X: Array) -> list[Model]:
        return [self.model(np.asarray(frames, np.float32)) for frames in X]

    def pairwise(self, left: Sequence[Model], right: Sequence[Model]) -> FloatArray:
        matrix = np.zeros((len(left), len(right)), np.float32)
        wanted = np.ones(matrix.shape, bool)
        if left is right:
            wanted = np.triu(wanted, 1)

        def fill(rows: slice, columns: slice) -> None:
            own = wanted[rows, columns]
            matrix[rows, columns] = self.distances(left[rows], right[columns], own) * own

        Parallel(require="sharedmem")(
            delayed(fill)(rows, columns)
            for rows in _blocks(left)
            for columns in _blocks(right)
            if wanted[rows, columns].any()
        )
        return matrix + matrix.T if left is right else matrix

    def paired(self, left: Array, right: Array) -> FloatArray:
        pairs = zip(self.prepare(left), self.prepare(right), strict=True)
        return np.array([self.distances([a], [b], np.ones((1, 1), bool))[0, 0] for a, b in pairs])


def _blocks(models: Sequence[Sized]) -> list[slice]:
    """Cut a list into runs of about `_BLOCK_ROWS` rows."""
    numbers = np.cumsum(list(map(len, models))) // _BLOCK_ROWS
    return spans(np.unique(numbers, return_counts=True)[1])
