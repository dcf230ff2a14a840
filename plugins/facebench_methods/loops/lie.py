"""Weighted sums of Z(t) = ((1 − t) Mᵢ + t Mⱼ)⁻¹ (Mⱼ − Mᵢ), whose integral is log(Mᵢ⁻¹Mⱼ)."""

import numpy as np
from numpy.typing import DTypeLike

from facebench import FloatArray
from facebench.base import BoolArray, IntArray
from facebench_methods.loops import processor
from facebench_methods.loops.lanes import (
    Integer,
    Lanes,
    Numbers,
    compiled,
    lane_count,
    loop,
    scratch,
)
from facebench_methods.loops.quadrature import Rule
from facebench_methods.loops.tiles import cells, spans

_CACHED_GROUPS = 4
"""So many groups of right models stay in the L2 cache while the left ones pass by."""


def tile_shape() -> tuple[int, int]:
    """Return the rows and columns that are solved at a time. The rows divide the columns."""
    target = processor.current()
    if target.registers == 32:  # NEON has no operands in memory, so it needs more for a blend
        return (5, 5) if target.register_bytes == 64 else (4, 4)
    return (2, 6) if target.fuses else (2, 4)


def in_bands(models: FloatArray, dtype: DTypeLike) -> FloatArray:
    """Lay models out for `rule_norms`, as (count, band, column, row in the band).

    An identity at the top left pads R to whole tiles, which changes no distance. Spare columns at
    the right let a register be read from any place in R.
    """
    count, order, columns = models.shape
    height, width = tile_shape()
    spare = -order % width
    bands, columns = (spare + order) // height, spare + columns
    result = np.zeros((count, bands, columns + -(-lane_count(dtype) // height), height), dtype)
    for row in range(height):
        first = max(0, -((row - spare) // height))
        rows = models[:, first * height + row - spare :: height]
        result[:, first:, spare:columns, row] = rows
    for row in range(spare):
        result[:, row // height, row, row % height] = 1
    return result


def rule_norms(
    left: FloatArray, groups: FloatArray, shape: tuple[int, ...], rule: Rule, wanted: BoolArray
) -> FloatArray:
    """Apply a rule to pairs of models, and measure its two sums.

    Parameters
    ----------
    left, groups : models in bands, of one precision; the right ones also in lanes
    shape : that of one [R U]
    wanted : (n_left, n_right), the pairs to compute

    Returns
    -------
    (2, n_left, n_right): the Frobenius norms of the estimate and of the check. Entries of other
    pairs are undefined.
    """
    dtype, lanes, (height, width) = left.dtype, groups.shape[-1], tile_shape()
    size, count = left.shape[1] * height, len(rule.nodes)
    squares = scratch(dtype, 2, len(left), len(groups))
    # The loop solves with Mⱼ + Mᵢ (1 − t) / t, which saves a multiplication, and gives t Z(t).
    nodes = np.stack([rule.rests, rule.weights, rule.checks], axis=1) / rule.nodes[:, None]
    _sum_nodes(
        left,
        groups,
        nodes.astype(dtype),
        jobs_for(wanted, lanes),
        np.empty((count, *left.shape[1:]), dtype),
        scratch(dtype, count, size),
        scratch(dtype, count, size, width),
        squares.reshape(-1, lanes),
        spare=size - shape[0],
        means=shape[1] - shape[0],
    )
    return np.sqrt(squares, out=squares).reshape(2, len(left), -1)[:, :, : wanted.shape[1]]


def jobs_for(wanted: BoolArray, lanes: int) -> IntArray:
    """List each group and row that hold a wanted pair, and whether the row is new."""
    busy = np.logical_or.reduceat(wanted, np.arange(0, wanted.shape[1], lanes), axis=1)
    busy = np.pad(busy, ((0, 0), (0, -busy.shape[1] % _CACHED_GROUPS)))
    runs, rows, places = busy.reshape(len(busy), -1, _CACHED_GROUPS).swapaxes(0, 1).nonzero()
    fresh = np.diff(rows, prepend=-1) != 0
    return np.stack([runs * _CACHED_GROUPS + places, rows, fresh], axis=1)


@compiled
def _sum_nodes(
    left: Numbers,
    right: Lanes,
    nodes: Numbers,
    jobs: Numbers,
    scaled: Numbers,
    inverses: Lanes,
    solved: Lanes,
    squares: Lanes,
    *,
    spare: int,
    means: int,
) -> None:
    """Back-substitute a few columns at a time, so that all that is written stays in the cache.

    `squares` gets the sums of squares of the estimate and of the check.
    """
    _, bands, _, height = left.shape
    count, size, width = solved.shape
    top = spare // height
    # With other tiles, unrolling makes LLVM load ahead, and so spill.
    unroll = 2 if (height, width) == (2, 6) else 1

    def solve(n: Integer, band: Integer, start: Integer, columns: int, inset: int | None) -> None:
        """Solve one tile. `inset` is its first row less `start`: negative above R's diagonal."""
        own, other, known = scaled[n, band], right[g, band], solved[n]
        lefts, rights = left[i, band, start:], other[start:]
        z = [
            lefts[c, r] - rights[c, r] if inset is None or c >= r + inset else solved.zero
            for r, c in cells(height, columns)
        ]

        def eliminate(first: Integer, steps: range, triangular: bool = False) -> None:
            owns, others, knowns = own[first:], other[first:], known[first:]
            for step in reversed(steps):
                blends = [others[step, r] + owns[step, r] for r in range(height)]
                for c in range(step if triangular else 0, columns):
                    factor = knowns[step, c]
                    for r, blend in enumerate(blends):
                        z[r * columns + c] += blend * factor

        first, below = band * height, size
        if inset is not None:
            eliminate(start, range(inset + height, columns), triangular=True)
            below = start
        if inset is None or inset < 0:
            for lower in loop(below - unroll, first + (height - 1), -unroll, carry=z):
                eliminate(lower, range(unroll))

        owns, others, unknown = own[first:], other[first:], known[first:]
        for r in reversed(range(height)):
            inverse = inverses[n, first + r]
            live = range(0 if inset is None else max(0, inset + r), columns)
            for c in range(columns):
                if c in live:
                    z[r * columns + c] *= inverse
                unknown[r, c] = z[r * columns + c]
            for above in range(r):
                blend = others[r, above] + owns[r, above]
                for c in live:
                    z[above * columns + c] += blend * z[r * columns + c]

    def measure(stop: Integer, columns: int) -> None:
        """Add the squares column by column, an order that doesn't depend on the tile."""
        sums = [solved.zero] * (2 * columns)
        for row in loop(top * height, stop, carry=sums):
            for c in range(columns):
                both = [solved.zero] * 2
                for n in loop(0, count, carry=both):
                    z = solved[n, row, c]
                    both[:] = both[0] + z * nodes[n, 1], both[1] + z * nodes[n, 2]
                for which, entry in enumerate(both):
                    sums[2 * c + which] += entry * entry
        for which in range(2):
            place = (left.shape[0] * which + i) * right.shape[0] + g
            squares[place] = sum(sums[which::2], squares[place])

    for job in loop(0, jobs.shape[0]):
        g, i = jobs[job, 0], jobs[job, 1]
        for n in loop(0, count * jobs[job, 2]):
            for band in loop(0, bands):
                first, ratio = band * height, nodes[n, 0]
                source, target = left[i, band, first:], scaled[n, band, first:]
                for place in loop(0, (size - first) * height, lane_count(left.dtype)):
                    target.vectors(place)[0] = source.vectors(place)[0] * ratio
        for n in loop(0, count):
            for band in loop(0, bands):
                first = band * height
                owns, others = scaled[n, band, first:], right[g, band, first:]
                for r in range(height):
                    inverses[n, first + r] = -1.0 / (others[r, r] + owns[r, r])

        for tile in loop(0, size // width):
            start, first = tile * width, tile * (width // height)
            for n in loop(0, count):
                for inset in reversed(range(0, width, height)):
                    solve(n, first + inset // height, start, width, inset)
                for band in loop(first - 1, top - 1, -1):
                    solve(n, band, start, width, -height)
            measure(start + width, width)

        tiles = -(-means // width)
        for start, columns in spans(means, -(-means // tiles)) if means else ():
            for n in loop(0, count):
                for band in loop(bands - 1, top - 1, -1):
                    solve(n, band, size + start, columns, None)
            measure(size, columns)
