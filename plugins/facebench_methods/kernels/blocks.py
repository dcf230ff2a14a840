"""Filling a distance matrix block by block, on whatever threads joblib has been given."""

from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import DTypeLike

from facebench import FloatArray
from facebench.base import BoolArray

# The block size is independent of the number of threads, so the results are too. It holds a whole
# number of the loops' tiles and groups of lanes, on any processor.
_ROWS, _COLUMNS = 384, 960


def fill_matrix(
    measure: Callable[[slice, slice, BoolArray], FloatArray],
    shape: tuple[int, int],
    symmetric: bool,
    dtype: DTypeLike = np.float32,
) -> FloatArray:
    """Assemble a matrix from ``measure(rows, columns, wanted)``.

    `measure` gives a block, which need only be right where `wanted` is set. Of a symmetric matrix,
    only the pairs above the diagonal are wanted, and the diagonal is zero.
    """
    matrix = np.zeros(shape, dtype)

    def fill(top: int, left: int) -> None:
        right = min(left + _COLUMNS, shape[1])
        bottom = min(top + _ROWS, right if symmetric else shape[0])
        rows, columns = slice(top, bottom), slice(left, right)
        wanted = (np.arange(top, bottom)[:, None] < np.arange(left, right)) | (not symmetric)
        block = measure(rows, columns, wanted)
        np.copyto(matrix[rows, columns], block, where=wanted)
        if symmetric:
            np.copyto(matrix[columns, rows], block.T, where=wanted.T)

    Parallel(require="sharedmem")(
        delayed(fill)(top, left)
        for left in reversed(range(0, shape[1], _COLUMNS))
        for top in range(0, min(left + _COLUMNS, shape[0]) if symmetric else shape[0], _ROWS)
    )
    return matrix
