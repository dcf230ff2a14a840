"""Simpson's rule for log(Mᵢ⁻¹Mⱼ), and what bounds its error.

With R̄ = (Rᵢ + Rⱼ) / 2, the rule is S = W (Mⱼ − Mᵢ), where W = (Rᵢ⁻¹ + 4 R̄⁻¹ + Rⱼ⁻¹) / 6. Two of
these inverses belong to single samples, so a pair costs one inversion and one product. The error is
a power series in A = ((Rᵢ⁻¹ + Rⱼ⁻¹) / 2 − R̄⁻¹) R̄, which starts with 2 A² S / 15.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from facebench import FloatArray
from facebench.base import BoolArray
from facebench_methods.kernels.group_elements import Elements
from facebench_methods.loops.lanes import Integer, Lanes, Numbers, Vector, compiled, loop, scratch
from facebench_methods.loops.lie import jobs_for, tile_shape

_LINE = 16
"""So many float32 fill a line of the cache."""


class Sums(NamedTuple):
    """Frobenius norms and bounds, each of shape (n_left, n_right)."""

    distances: FloatArray
    """‖S‖."""

    square_part: FloatArray
    """The norm of the k × k part of S."""

    bend: FloatArray
    """At least ‖A‖."""

    cubic: FloatArray
    """At least ‖A³ S‖."""

    quartic: FloatArray
    """At least ‖A⁴ S‖."""

    aligned: FloatArray
    """At least |⟨S, A² S⟩| / ‖S‖."""


def packed(elements: Elements) -> FloatArray:
    """Lay each sample out for `simpson_sums` as one row of float32.

    It holds [R U] as (band, row, column in the band), R⁻¹ as (strip, column, row in the strip), and
    the envelope. An identity at the bottom right pads R to whole tiles, and zeros pad the rest.
    """
    count, order, columns = elements.rows.shape
    (band, strip), (size, bands) = tile_shape(), _padded(order, columns)
    parts = elements.rows, elements.inverses, elements.envelopes, np.tile([0, 1], (count, 1))
    numbers = np.concatenate(
        [part.reshape(count, math.prod(part.shape[1:])) for part in parts], axis=1, dtype=np.float32
    )
    rows, inverses, envelopes, (zero, one) = np.split(
        np.arange(numbers.shape[1]), np.cumsum([order * columns, order**2, order])
    )
    rows, spare = rows.reshape(order, columns), size - order
    model = np.where(np.eye(size, bands * band), one, zero)
    model[:order, :order], model[:order, size : spare + columns] = np.hsplit(rows, [order])
    inverse = np.pad(inverses.reshape(order, order), (0, spare), constant_values=zero)
    places = (
        model.reshape(size, bands, band).swapaxes(0, 1),
        inverse.reshape(-1, strip, size).mT,
        np.pad(envelopes, (0, spare), constant_values=zero),
    )
    return numbers.take(np.concatenate(places, axis=None), axis=1, mode="clip")


def _padded(order: int, columns: int) -> tuple[int, int]:
    """Return the padded order, and the number of bands in [R U]."""
    band, strip = tile_shape()
    size = order + -order % strip
    return size, -(-(size + columns - order) // band)


def simpson_sums(
    left: FloatArray, groups: FloatArray, shape: tuple[int, ...], wanted: BoolArray
) -> Sums:
    """Apply the rule to pairs of models.

    Parameters
    ----------
    left, groups : packed models; the right ones also in lanes
    shape : that of one [R U]
    wanted : (n_left, n_right), the pairs to compute. Entries of other pairs are undefined.
    """
    lanes, (size, _) = groups.shape[-1], _padded(*shape)
    out = scratch(np.float32, len(Sums._fields), len(left), len(groups))
    _simpson(
        left,
        groups,
        jobs_for(wanted, lanes),
        scratch(np.float32, size, tile_shape()[1]),
        scratch(np.float32, 5, size),
        out.reshape(-1, lanes),
        order=shape[0],
        means=shape[1] - shape[0],
    )
    return Sums(*out.reshape(len(out), len(left), -1)[:, :, : wanted.shape[1]])


@compiled
def _simpson(
    left: Numbers,
    right: Lanes,
    jobs: Numbers,
    factors: Lanes,
    by_row: Lanes,
    out: Lanes,
    *,
    order: int,
    means: int,
) -> None:
    """Work on a strip of a few rows at a time, so that all that is written stays in the cache.

    `factors` holds the strip of 4 R̄⁻¹ and then of 6 W, as (column, row). Every sum runs from left
    to right along a row, an order that doesn't depend on the tile.
    """
    (size, bands), (band, strip) = _padded(order, order + means), tile_shape()
    pivots, weights, bends, square_parts, squares = (by_row[place] for place in range(5))
    zero = factors.zero
    # With other tiles, unrolling makes LLVM load ahead, and so spill.
    unroll = 2 if (band, strip) == (2, 6) else 1

    def unpacked(sample: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        rest = sample[bands * band * size :]
        return sample.reshape(bands, size, band), rest.reshape(-1, size, strip), rest[size * size :]

    def add(z: list[Vector], b: Integer, k: Integer, steps: range, *, of: str, part: str) -> None:
        """Add to a tile the terms of a few rows of Mᵢ + Mⱼ or of Mᵢ − Mⱼ, from row k on.

        The "head" of a strip has zeros below its diagonal, and so has the "tail" of a band. No norm
        sees the difference's sign, and this one lets x86 subtract Mⱼ straight from memory.
        """
        owns, others, known, width = own[b, k:], other[b, k:], factors[k:], len(z) // strip
        for step in steps:
            columns = range(step % band if "tail" in part else 0, width)
            pairs = {c: (owns[step, c], others[step, c]) for c in columns}
            blends = {c: x + y if of == "sum" else x - y for c, (x, y) in pairs.items()}
            for r in range(step + 1 if "head" in part else strip):
                factor = known[step, r]
                for c, blend in blends.items():
                    z[r * width + c] += factor * blend

    def product(
        b: Integer, inset: int | None, stop: Integer, of: str, width: int = band
    ) -> list[Vector]:
        """Multiply the strip by the rows of band b above `stop`, or above `inset` in its head."""
        z = [zero] * (strip * width)
        add(z, b, top, range(strip if inset is None else inset), of=of, part="head")
        if inset is None:
            for k in loop(top + strip, stop, unroll, carry=z):
                add(z, b, k, range(unroll), of=of, part="body")
        return z

    def square_bands() -> Iterator[tuple[Integer, int | None]]:
        """Yield the bands of R that the strip meets, with their insets if they are in its head."""
        for inset in range(0, strip, band):
            yield s * (strip // band) + inset // band, inset
        for b in loop((s + 1) * (strip // band), -(-order // band)):
            yield b, None

    def invert(b: Integer, inset: int | None) -> None:
        first = b * band
        z = product(b, inset, first, "sum")
        owns, others, unknown = own[b, first:], other[b, first:], factors[first:]
        for c in range(band):
            pivot, diagonal = pivots[first + c], strip if inset is None else inset + c
            for r in range(strip):
                if r <= diagonal:
                    z[r * band + c] = pivot * (z[r * band + c] if r < diagonal else -8.0)
                unknown[c, r] = z[r * band + c]
            for later in range(c + 1, band):
                blend = others[c, later] + owns[c, later]
                for r in range(min(diagonal + 1, strip)):
                    z[r * band + later] += z[r * band + c] * blend

    def combine() -> None:
        """Turn 4 R̄⁻¹ into 6 W. On the way, bound the squared lengths of the rows of √8 A."""
        sums, lefts, rights = [zero] * strip, own_inverse[s], other_inverse[s]

        def column(k: Integer, rows: int) -> None:
            middle, one, another, weight = factors[k], lefts[k], rights[k], weights[k]
            for r in range(rows):
                ends, entry = another[r] + one[r], middle[r]
                middle[r] = ends + entry
                gap = entry * -0.5 + ends
                sums[r] += gap * weight * gap

        for step in range(strip):
            column(top + step, step + 1)
        for k in loop(top + strip, order, carry=sums):
            column(k, strip)
        for r in range(strip):
            bends[top + r], squares[top + r] = sums[r], zero

    def add_squares(z: list[Vector]) -> None:
        totals, width = squares[top:], len(z) // strip
        for r in range(strip):
            totals[r] = sum((entry * entry for entry in z[r * width : (r + 1) * width]), totals[r])

    def fetch_ahead() -> None:
        """Prefetch a share of the next left model. The processor can't foresee its short runs."""
        share, fresh = -(-left.shape[1] // (size // strip)), jobs[job, 2]
        for place in loop(s * share, (s + fresh) * share, _LINE):
            left[i + 1, place:].prefetch()

    for job in loop(0, jobs.shape[0]):
        g, i = jobs[job, 0], jobs[job, 1]
        own, own_inverse, own_envelope = unpacked(left[i])
        other, other_inverse, other_envelope = unpacked(right[g])
        for at in loop(0, size // band):
            for c in range(band):
                k = at * band + c
                pivots[k] = -1.0 / (other[at, k, c] + own[at, k, c])
                weights[k] = other_envelope[k] + own_envelope[k]

        for s in loop(0, size // strip):
            top = s * strip
            fetch_ahead()
            for b, inset in square_bands():
                invert(b, inset)
            combine()
            for b, inset in square_bands():
                z = product(b, inset, b * band, "difference")
                if inset is None:
                    add(z, b, b * band, range(band), of="difference", part="tail")
                else:
                    add(z, b, top, range(inset, inset + band), of="difference", part="head, tail")
                add_squares(z)
            for r in range(strip):
                square_parts[top + r] = squares[top + r]
            for b in loop(size // band, (size + means) // band):
                add_squares(product(b, None, order, "difference"))
            if means % band:
                add_squares(product(bands - 1, None, order, "difference", means % band))

        for place, value in enumerate(_bounds(squares, square_parts, bends, order)):
            out[(left.shape[0] * place + i) * right.shape[0] + g] = value


def _bounds(squares: Lanes, square_parts: Lanes, bends: Lanes, order: int) -> list[Vector]:
    """Return the fields of `Sums`, from the squared lengths of the rows of 6 S and √8 A.

    A is triangular, so row r of A S is no longer than row r of A times the rows of S from r down.
    """
    sums = [squares.zero] * 8
    for r in loop(order - 1, -1, -1, carry=sums):
        square_part, bend, aligned, *powers = sums  # the squared norms of S, A S, A² S, …
        row, row_of_a = squares[r], bends[r]
        powers[0] += row
        for n in range(1, len(powers)):
            powers[n] += row_of_a * powers[n - 1]
        aligned += (row_of_a * powers[1] * row).sqrt()
        sums[:] = square_part + square_parts[r], bend + row_of_a, aligned, *powers
    square_part, bend, aligned, *powers = sums
    norm, cubic, quartic = (powers[n].sqrt() / (6 * 8 ** (n / 2)) for n in (0, 3, 4))
    return [
        norm,
        square_part.sqrt() / 6.0,
        (bend / 8.0).sqrt(),
        cubic,
        quartic,
        aligned / (norm * (8.0 * 6**2)),
    ]
