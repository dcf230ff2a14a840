"""LG's two nodes in ordinary numba, to show what `lanes` adds. LLVM vectorises over the pairs."""

import numpy as np

from facebench import FloatArray
from facebench_methods.loops.compiling import cached_njit

_PAIRS = 64


def lie_distances(left: FloatArray, right: FloatArray) -> FloatArray:
    """Give unchecked distances between stacks of [R U]. The right one is a multiple of 64 long."""
    groups = right.reshape(-1, _PAIRS, *right.shape[1:]).transpose(0, 2, 3, 1).copy()
    squares = np.zeros((len(left), len(groups), _PAIRS), np.float32)
    _two_nodes(left, groups, np.float32([0.5 - 12**-0.5, 0.5 + 12**-0.5]), squares)
    return np.sqrt(squares).reshape(len(left), -1) / 2


@cached_njit(fastmath=True, error_model="numpy")
def _two_nodes(left: FloatArray, right: FloatArray, nodes: FloatArray, squares: FloatArray) -> None:
    """Back-substitute a column at a time, taking four known rows in each pass over the pairs."""
    order, columns = left.shape[1:]
    blends = np.zeros((order, order + 3, _PAIRS), np.float32)
    solved = np.zeros((order + 3, _PAIRS), np.float32)
    total = np.zeros((columns, order, _PAIRS), np.float32)
    rest = np.zeros(_PAIRS, np.float32)
    for g in range(len(right)):
        for i in range(len(left)):
            total[:] = 0
            for t in nodes:
                for row in range(order):
                    for c in range(row, order):
                        own = left[i, row, c]
                        for p in range(_PAIRS):
                            blends[row, c, p] = own + t * (right[g, row, c, p] - own)
                    for p in range(_PAIRS):
                        blends[row, row, p] = np.float32(1) / blends[row, row, p]
                solved[:] = 0
                for c in range(columns):
                    height = min(c + 1, order)
                    for row in range(height - 1, -1, -1):
                        own = left[i, row, c]
                        for p in range(_PAIRS):
                            rest[p] = right[g, row, c, p] - own
                        for k in range(row + 1, height, 4):
                            for p in range(_PAIRS):
                                value = rest[p]
                                for m in range(4):
                                    value -= blends[row, k + m, p] * solved[k + m, p]
                                rest[p] = value
                        for p in range(_PAIRS):
                            solved[row, p] = rest[p] * blends[row, row, p]
                            total[c, row, p] += solved[row, p]
            rest[:] = 0
            for c in range(columns):
                for row in range(min(c + 1, order)):
                    for p in range(_PAIRS):
                        rest[p] += total[c, row, p] * total[c, row, p]
            for p in range(_PAIRS):
                squares[i, g, p] = rest[p]
