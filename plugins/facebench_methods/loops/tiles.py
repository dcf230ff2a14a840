"""Small matrix algebra in lanes, in tiles that fill the registers and no more."""

import itertools
from collections.abc import Iterator, Sequence

from facebench_methods.loops import processor
from facebench_methods.loops.lanes import Integer, Lanes, Numbers, Vector, loop

REFLECTED_AT_ONCE = 7
"""`reflect` overruns a matrix by less than this many columns, so scratch needs them spare."""


def fits(rows: int, columns: int) -> bool:
    """Whether the registers hold a tile's sums, its shorter side, and one factor of the longer."""
    target = processor.current()
    # Without a fused multiply-add, products need registers too.
    return rows * columns + min(rows, columns) + 1 + 2 * (not target.fuses) <= target.registers


def multiply_add(sums: list[Vector], down: Numbers, across: Numbers) -> None:
    """Add the outer product of two short vectors to a tile, which is listed row by row."""
    (rows,), (columns,) = down.shape, across.shape
    if rows < columns:
        held = [down[row] for row in range(rows)]
        for column in range(columns):
            factor = across[column]
            for row in range(rows):
                sums[row * columns + column] += held[row] * factor
    else:
        held = [across[column] for column in range(columns)]
        for row in range(rows):
            factor = down[row]
            for column in range(columns):
                sums[row * columns + column] += factor * held[column]


def spans(
    size: int, length: int, carry: list[Vector] | None = None
) -> Iterator[tuple[Integer, int]]:
    """Cut a range into pieces of one length and a rest, and yield each start and length."""
    whole = size - size % length
    for start in loop(0, whole, length, carry=carry):
        yield start, length
    if whole < size:
        yield whole, size - whole


def product(
    a: Numbers, b: Numbers, out: Lanes, *, taken_from: Numbers | None = None, lower: bool = False
) -> None:
    """Set out = a b, or else out = taken_from − a b. All but `out` may be without lanes.

    `lower` promises that b is lower triangular.
    """
    height, width = _best_tile(*out.shape)
    for top, rows in spans(out.shape[0], height):
        for left, columns in spans(out.shape[1], width):
            down, across = a.part(top, rows).T, b.T.part(left, columns).T
            sums = [out.zero] * (rows * columns)
            for inner in loop(left if lower else 0, b.shape[0], carry=sums):
                multiply_add(sums, down[inner], across[inner])
            target = out[top:, left:]
            minuend = taken_from and taken_from[top:, left:]
            for place, total in zip(cells(rows, columns), sums, strict=True):
                target[place] = minuend[place] - total if minuend else total


def reflect(columns: Lanes, count: int, total: int, ridge: float) -> Vector:
    """Return ln det(KᵀK + ridge² I), where K is the first `count` of `total` columns.

    This is Householder's QR of [ridge · I; K]. Forming KᵀK would square away small singular values
    in float32. Each later column y becomes one of squared length yᵀ (I + K Kᵀ / ridge²)⁻¹ y.

    Parameters
    ----------
    columns : (total + REFLECTED_AT_ONCE, n_rows), a column to a row
    """
    rows, logs = columns.shape[1], [columns.zero]
    for k in loop(0, count, carry=logs):
        axis = columns[k]
        square = sum_of_squares(axis) + ridge**2
        logs[0] += square.log()
        scale = 1.0 / (square + square.sqrt() * ridge)
        for first in loop(k + 1, total, REFLECTED_AT_ONCE):
            later = columns.part(first, REFLECTED_AT_ONCE).T
            shares = [columns.zero] * REFLECTED_AT_ONCE
            for row in loop(0, rows, carry=shares):
                multiply_add(shares, axis.part(row, 1), later[row])
            shares = [share * scale for share in shares]
            for row in loop(0, rows):
                entries, along = later[row], axis[row]
                for column, share in enumerate(shares):
                    entries[column] -= share * along
    return logs[0]


def sum_of_squares(entries: Lanes) -> Vector:
    """Return a vector's squared length."""
    sums = [entries.zero] * 4
    for start, length in spans(entries.shape[0], len(sums), sums):
        some = entries.part(start, length)
        for place in range(length):
            entry = some[place]
            sums[place] += entry * entry
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


def cells(rows: int, columns: int) -> Sequence[tuple[int, int]]:
    """List a tile's places, row by row."""
    return list(itertools.product(range(rows), range(columns)))


def _best_tile(rows: int, columns: int) -> tuple[int, int]:
    def pieces(size: int, length: int) -> list[int]:
        return [min(length, size - start) for start in range(0, size, length)]

    def cost(tile: tuple[int, int]) -> tuple[int, int]:
        # A round takes as long as its multiply-adds, its loads, or the latency of eight.
        shapes = list(itertools.product(pieces(rows, tile[0]), pieces(columns, tile[1])))
        return sum(max(r * c, r + c, 8) + 1 for r, c in shapes), len(set(shapes))

    tiles = itertools.product(range(1, min(rows, 8) + 1), range(1, min(columns, 8) + 1))
    return min((tile for tile in tiles if fits(*tile)), key=cost)
