"""The overlaps F = CᵢᵀCⱼ of many pairs, which are most of the work of Martin and KL.

Strassen's scheme multiplies 2 × 2 blocks with 7 products in place of 8. Its sums of blocks concern
one sample each, so here they cost next to nothing. It splits each pair's own product, which keeps
a pair's result independent of its neighbours.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from facebench import FloatArray
from facebench.base import BoolArray, IntArray
from facebench_methods.kernels.blocks import fill_matrix
from facebench_methods.kernels.own_models import without_rounding
from facebench_methods.loops.lanes import (
    Lanes,
    Numbers,
    Vector,
    compiled,
    in_lanes,
    lane_count,
    loop,
    scratch,
)
from facebench_methods.loops.tiles import cells, fits, multiply_add

_GROUPS = 3
"""A tile of registers holds one entry of F, for some left samples and this many groups of lanes."""

_CHUNK = 16
"""The overlaps of about this many left samples are gathered at a time, within the L2 cache."""

_UNROLL = 4

# For each of the 7 products, the weights of the blocks (states, features) of Cᵢᵀ and of Cⱼᵀ in its
# factors, and its own weight in each block of F.
_STRASSEN = np.array(
    [
        [[1, 0, 0, 1], [1, 0, 0, 1], [1, 0, 0, 1]],
        [[0, 0, 1, 1], [1, 0, 0, 0], [0, 0, 1, -1]],
        [[1, 0, 0, 0], [0, 0, 1, -1], [0, 1, 0, 1]],
        [[0, 0, 0, 1], [-1, 1, 0, 0], [1, 0, 1, 0]],
        [[1, 1, 0, 0], [0, 0, 0, 1], [-1, 1, 0, 0]],
        [[-1, 0, 1, 0], [1, 0, 1, 0], [0, 0, 0, 1]],
        [[0, 1, 0, -1], [0, 1, 0, 1], [1, 0, 0, 0]],
    ]
).reshape(7, 3, 2, 2)


@dataclass(frozen=True)
class Finish(ABC):
    """The rest of a pair's work, which is compiled into the loop. Its fields are constants."""

    @abstractmethod
    def scratch_rows(self) -> int:
        """Return how many rows of scratch it needs, each as long as a row of F."""

    @abstractmethod
    def __call__(self, overlap: Lanes, left: Numbers, right: Lanes, rows: Lanes) -> Vector:
        """Return the results of one left sample against a group, from F and their parts."""


def from_overlaps(
    observations: tuple[FloatArray, FloatArray],
    parts: tuple[FloatArray, FloatArray],
    finish: Finish,
    symmetric: bool,
) -> FloatArray:
    """Fill a matrix with a function of each pair's overlap.

    Parameters
    ----------
    observations : C of the left and of the right samples, (count, n_features + order, order)
    parts : what `finish` needs of each side, (count, ...) in float32
    """
    if observations[0].shape[1:] != observations[1].shape[1:]:
        raise ValueError("Models of different orders or numbers of features can't be compared.")
    order = observations[0].shape[2]
    # The axes for unused states are empty as a rule.
    if not any(side[:, -order:].any() for side in observations):
        observations = observations[0][:, :-order], observations[1][:, :-order]
    # A level leaves 7/8 of the work, but pads the order to an even number.
    levels = min(range(3), key=lambda level: 3.5**level * (-(-order // 2**level)) ** 2)
    height = next(rows for rows in (8, 4, 3) if fits(rows, _GROUPS))
    width = _GROUPS * lane_count()
    lefts, rights = (
        _blocks(observations[0], levels, height),
        _blocks(observations[1], levels, width),
    )
    right_parts = in_lanes(parts[1], _GROUPS)
    for_left, for_right, for_overlap = _terms(levels)
    _, _, states, depth, _ = lefts.shape

    def measure(rows: slice, columns: slice, wanted: BoolArray) -> FloatArray:
        tiles = lefts[rows.start // height : -(-rows.stop // height)]
        left_factors = _factors(tiles, *for_left).reshape(len(tiles), -1, states, depth, height)
        size = states * 2**levels
        # The spare column keeps the samples' overlaps from sharing a few sets of the cache.
        overlaps = scratch(np.float32, _CHUNK // height * height, _GROUPS, size, size + 1)
        spare = scratch(np.float32, finish.scratch_rows(), order)
        block = scratch(np.float32, -(-wanted.shape[1] // width), len(wanted), _GROUPS)
        right_factors = None
        for panel, results in enumerate(block):
            at = columns.start // width + panel
            right_factors = _factors(rights[at : at + 1], *for_right, out=right_factors)
            busy = np.flatnonzero(wanted[:, panel * width : (panel + 1) * width].any(axis=1))
            count = busy.max(initial=-1) + 1
            _compare(
                left_factors[: -(-count // height)],
                right_factors.reshape(-1, states, depth, _GROUPS, lane_count()),
                *for_overlap,
                parts[0][rows],
                right_parts[at * _GROUPS : (at + 1) * _GROUPS],
                overlaps,
                spare,
                results[:count],
                finish=finish,
            )
        values = block.swapaxes(0, 1).reshape(len(wanted), -1)[:, : wanted.shape[1]]
        return without_rounding(values)

    return fill_matrix(measure, (len(parts[0]), len(parts[1])), symmetric)


def _blocks(observation: FloatArray, levels: int, members: int) -> FloatArray:
    """Cut each Cᵀ into blocks: (n_panels, n_blocks, states, features, members), padded by zeros.

    Features are dealt out in turn, so that zeros after the last one change no rounding.
    """
    count, n_features, order = observation.shape
    side = 2**levels
    unit = 2 * _UNROLL  # so that a block fills whole registers, even of 8 lanes with 3 members
    states, depth = -(-order // side), -(-n_features // (side * unit)) * unit
    shape = (-(-count // members), side * side, states, depth, members)
    blocks = np.empty(shape, np.float32)
    padded = np.zeros((members, depth * side, side * states), np.float32)
    cut = padded.reshape(members, depth, side, side, states).transpose(3, 2, 4, 1, 0)
    for panel, start in zip(blocks, range(0, count, members), strict=True):
        samples = observation[start : start + members]
        padded[: len(samples), :n_features, :order] = samples
        panel.reshape(cut.shape)[:] = cut
    return blocks


@functools.cache
def _terms(levels: int) -> list[tuple[IntArray, FloatArray]]:
    """List each product's blocks and their weights: in Cᵢᵀ, in Cⱼᵀ and in F.

    A row of the first array holds a count, and then that many blocks.
    """
    terms: list[tuple[IntArray, FloatArray]] = []
    for role in range(3):
        weights: FloatArray = np.ones((1, 1, 1))
        for _ in range(levels):
            weights = np.kron(weights, _STRASSEN[:, role])
        weights = weights.reshape(len(weights), -1).astype(np.float32)
        blocks = np.argsort(weights == 0, axis=1, stable=True)[:, : 2**levels]
        counted = np.column_stack([np.count_nonzero(weights, axis=1), blocks])
        terms.append((counted, np.take_along_axis(weights, blocks, axis=1)))
    return terms


def _factors(
    blocks: FloatArray, terms: IntArray, weights: FloatArray, out: FloatArray | None = None
) -> FloatArray:
    vectors = blocks.reshape(*blocks.shape[:2], -1, lane_count())
    out = scratch(np.float32, len(blocks), len(terms), vectors.shape[2]) if out is None else out
    _add_blocks(vectors, terms, weights, out)
    return out


@compiled
def _add_blocks(blocks: Lanes, terms: Numbers, weights: Numbers, factors: Lanes) -> None:
    for panel in loop(0, blocks.shape[0]):
        for p in loop(0, terms.shape[0]):
            summands = [
                (weights[p, term], blocks[panel, terms[p, 1 + term]])
                for term in range(weights.shape[1])
            ]
            factor = factors[panel, p]
            for place in loop(0, blocks.shape[2]):
                factor[place] = sum((w * block[place] for w, block in summands), blocks.zero)


@compiled
def _compare(
    left: Numbers,
    right: Lanes,
    terms: Numbers,
    weights: Numbers,
    left_parts: Numbers,
    right_parts: Lanes,
    overlaps: Lanes,
    spare: Lanes,
    results: Lanes,
    *,
    finish: Finish,
) -> None:
    height, order = left.shape[-1], spare.shape[1]
    tiles = _CHUNK // height
    for tile in loop(0, left.shape[0], tiles):
        some = left.part(tile, (left.shape[0] - tile).at_most(tiles))
        _multiply(some, right, terms, weights, overlaps)
        first = tile * height
        for g in loop(0, _GROUPS):
            for i in loop(first, (first + tiles * height).at_most(results.shape[0])):
                overlap = overlaps[i - first, g, :order, :order]
                results[i, g] = finish(overlap, left_parts[i], right_parts[g], spare)


def _multiply(
    left: Numbers, right: Lanes, terms: Numbers, weights: Numbers, overlaps: Lanes
) -> None:
    n_tiles, n_products, states, depth, height = left.shape
    size, stride = overlaps.shape[2:]
    side = size // states
    everything = overlaps.reshape(1)
    for place in loop(0, n_tiles * (height * _GROUPS * size * stride), size):
        for entry in range(size):
            everything[place + entry] = overlaps.zero

    for p in loop(0, n_products):
        for column in loop(0, states):
            across = right[p, column]
            for tile in loop(0, n_tiles):
                for row in loop(0, states):
                    down, sums = left[tile, p, row], [right.zero] * (height * _GROUPS)
                    # The rounds on this column share the fetching of the next, a half step each.
                    ahead = right[p, column + 1].reshape(1)[(tile * states + row) * (depth // 2) :]
                    for turn in loop(0, depth // _UNROLL, carry=sums):
                        start = turn * _UNROLL
                        downs, acrosses = down[start:], across[start:]
                        for step in range(_UNROLL):
                            multiply_add(sums, downs[step], acrosses[step])
                        for step in range(0, _UNROLL, 2 if height == 8 else _UNROLL):
                            left[tile, p + 1, row, start + step :].prefetch()
                            ahead[turn * (_UNROLL // 2) + step // 2 :].prefetch()
                    for term in loop(0, terms[p, 0]):
                        above, beside = divmod(terms[p, 1 + term], side)
                        y, x = above * states + row, beside * states + column
                        target = overlaps[tile * height :, :, y, x]
                        weight = weights[p, term]
                        for cell, total in zip(cells(height, _GROUPS), sums, strict=True):
                            target[cell] += weight * total
