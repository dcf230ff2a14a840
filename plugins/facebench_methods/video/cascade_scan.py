"""Running scikit-image's LBP cascade over a picture, a stage at a time on all remaining windows.

It passes the same windows as ``skimage.feature.Cascade``, which stored models were cropped with. So
scales are rounded as there, and sums are made in single precision and in the same order.
"""

import functools
import math
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from facebench import FloatArray, Pictures
from facebench.base import Array
from facebench_methods.loops.compiling import cached_njit

WINDOW = 24
SCALE_STEP = 1.15
_SLACK = np.float32(1e-5)
_BATCH = 2048
"""The windows that go through the stages together, so that their rows stay in the cache."""


class Stumps(NamedTuple):
    """A cascade of stumps on multi-block local binary patterns (Liao et al. 2007)."""

    blocks: FloatArray
    """(n_stumps, 4): x, y, width and height of the first of each pattern's 3 x 3 blocks."""
    votes: FloatArray
    """(n_stumps, 256): what each pattern adds to its stage's sum."""
    starts: Array
    """(n_stages + 1,): each stage's first stump."""
    thresholds: FloatArray
    """(n_stages,): the least sum that passes."""


@functools.cache
def frontal_stumps() -> Stumps:
    """Read the cascade for frontal faces that comes with scikit-image, in OpenCV's format."""
    from skimage.data import lbp_frontal_face_cascade_filename

    tree = ElementTree.parse(lbp_frontal_face_cascade_filename())

    def numbers(tag: str) -> FloatArray:
        return np.array([(element.text or "").split() for element in tree.iter(tag)], dtype=float)

    # A node holds two unused links, the index of its blocks, and a bit for each of 256 patterns.
    nodes, leaves = numbers("internalNodes").astype(np.int64), numbers("leafValues")
    is_left = (nodes[:, 3:, None] >> np.arange(32) & 1).reshape(-1, 256)
    counts = [len(stage) for stage in tree.iter("weakClassifiers")]
    return Stumps(
        numbers("rect")[nodes[:, 2]].astype(np.float32),
        np.where(is_left, leaves[:, :1], leaves[:, 1:]).astype(np.float32),
        np.cumsum([0, *counts]),
        numbers("stageThreshold").ravel().astype(np.float32) - _SLACK,
    )


def passing_windows(grey: Pictures, smallest: int) -> FloatArray:
    """Scan a picture at all scales, from `smallest` pixels to its shorter side.

    Returns
    -------
    (n, 4): x, y, width and height of the windows that pass every stage, in ascending order
    """
    step = float(np.float32(SCALE_STEP))
    first, last = (math.log(side / WINDOW, step) for side in (smallest, min(grey.shape)))
    # The last bit of a scale may set a window's side. NumPy's float32 powers differ in that bit
    # from one processor to another, so these are made in double precision and then rounded.
    exponents = np.arange(first, last).astype(np.float32).tolist()
    scales = np.array([step**exponent for exponent in exponents], np.float32)
    table = np.zeros(np.add(grey.shape, 1), np.float32)
    table[1:, 1:] = grey.cumsum(axis=1, dtype=np.int64).cumsum(axis=0)
    windows = _scan(table, scales, *frontal_stumps())
    return np.array(sorted(windows), dtype=float).reshape(-1, 4)


@cached_njit(nogil=True)
def _scan(
    table: FloatArray,
    scales: FloatArray,
    blocks: FloatArray,
    votes: FloatArray,
    starts: Array,
    thresholds: FloatArray,
) -> list[tuple[int, int, int, int]]:
    rows, columns = table.shape
    flat, found = table.ravel(), []
    # Unsigned, since numba checks every signed index for wrapping around.
    corners, sums = np.empty(_BATCH + columns, np.uint32), np.empty(_BATCH + columns, np.float32)
    for scale in scales:
        side, step, count = int(np.float32(WINDOW) * scale), int(scale + 0.5), 0
        bottom = rows - 1 - side
        for top in range(0, bottom, step):
            for left in range(0, columns - 1 - side, step):
                corners[count] = top * columns + left
                count += 1
            if count < _BATCH and top + step < bottom:
                continue
            for stage in range(len(thresholds)):
                for index in range(count):
                    sums[index] = 0
                for stump in range(starts[stage], starts[stage + 1]):
                    x, y = int(blocks[stump, 0] * scale), int(blocks[stump, 1] * scale)
                    across = np.uint64(blocks[stump, 2] * scale)
                    down = np.uint64(int(blocks[stump, 3] * scale) * columns)
                    _vote(flat[y * columns + x :], across, down, votes[stump], corners, sums, count)
                kept = 0
                for index in range(count):
                    corners[kept] = corners[index]
                    kept += sums[index] >= thresholds[stage]
                count = kept
                if not count:
                    break
            for corner in corners[:count]:
                found.append((corner % columns, corner // columns, side, side))  # noqa: PERF401
            count = 0
    return found


@cached_njit(nogil=True)
def _vote(
    table: FloatArray,
    across: np.uint64,
    down: np.uint64,
    votes: FloatArray,
    corners: Array,
    sums: FloatArray,
    count: int,
) -> None:
    """Add one stump's vote to the sums of the first `count` windows."""
    for index in range(count):
        top = corners[index] + np.uint64(0)
        middle, bottom = top + down, top + down + down
        centre = _block(table, middle + across, across, down)
        pattern = (
            (_block(table, top, across, down) >= centre) << 7
            | (_block(table, top + across, across, down) >= centre) << 6
            | (_block(table, top + across + across, across, down) >= centre) << 5
            | (_block(table, middle + across + across, across, down) >= centre) << 4
            | (_block(table, bottom + across + across, across, down) >= centre) << 3
            | (_block(table, bottom + across, across, down) >= centre) << 2
            | (_block(table, bottom, across, down) >= centre) << 1
            | (_block(table, middle, across, down) >= centre)
        )
        sums[index] += votes[np.uint8(pattern)]


@cached_njit(nogil=True)
def _block(table: FloatArray, corner: np.uint64, across: np.uint64, down: np.uint64) -> float:
    """Sum the pixels of a block, from a flat summed-area table."""
    diagonal = table[corner + down + across] + table[corner]
    total: float = diagonal - table[corner + across] - table[corner + down]
    return total
