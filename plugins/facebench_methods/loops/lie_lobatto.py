"""Lobatto's rules for log(Mᵢ⁻¹Mⱼ), and what bounds their error.

With R(t) = (1 − t) Rᵢ + t Rⱼ, a rule is S = W (Mⱼ − Mᵢ), where W is a weighted mean of R(t)⁻¹ over
its nodes. The nodes 0 and 1 are the samples themselves, whose inverses are computed once. So a pair
costs one product, and one inversion for each other node. The rule of three nodes is Simpson's.

With R̄ = R(½), the error is a power series in A = ((Rᵢ⁻¹ + Rⱼ⁻¹) / 2 − R̄⁻¹) R̄, times S. For n nodes
it starts at Aⁿ⁻¹, as in Simpson's 2 A² S / 15.
"""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from facebench import FloatArray
from facebench.base import BoolArray
from facebench_methods.kernels.group_elements import Elements
from facebench_methods.loops.lanes import Integer, Lanes, Numbers, Vector, compiled, loop, scratch
from facebench_methods.loops.lie import jobs_for, tile_shape
from facebench_methods.loops.quadrature import lobatto, lobatto_error_terms

_Blend = Callable[[Vector, Vector], Vector]
"""Makes one entry of an entry of Mᵢ and one of Mⱼ."""

_difference: _Blend = operator.sub
"""No norm sees its sign, and this one lets x86 subtract Mⱼ straight from memory."""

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

    error: FloatArray
    """At least the error of ‖S‖, to first order, provided that `bend` is below 1."""


def packed(elements: Elements) -> FloatArray:
    """Lay each sample out for `lobatto_sums` as one row of float32.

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


def lobatto_sums(
    left: FloatArray, groups: FloatArray, shape: tuple[int, ...], n_nodes: int, wanted: BoolArray
) -> Sums:
    """Apply a rule to pairs of models.

    Parameters
    ----------
    left, groups : packed models; the right ones also in lanes
    shape : that of one [R U]
    n_nodes : an odd number, so that one node lies in the middle
    wanted : (n_left, n_right), the pairs to compute. Entries of other pairs are undefined.
    """
    lanes, (size, _) = groups.shape[-1], _padded(*shape)
    out = scratch(np.float32, len(Sums._fields), len(left), len(groups))
    # The loop inverts Rⱼ + Rᵢ (1 − t) / t, which is R(t) / t. The end nodes get a weight of 1.
    nodes, weights = lobatto(n_nodes)
    t, relative_weights = nodes[1:-1], weights[1:-1] / weights[0]
    inner_nodes = np.stack([(1 - t) / t, -relative_weights / t], axis=1)
    _lobatto(
        left,
        groups,
        np.roll(inner_nodes, -(len(inner_nodes) // 2), axis=0).astype(np.float32),
        jobs_for(wanted, lanes),
        scratch(np.float32, 2, size, tile_shape()[1]),
        scratch(np.float32, len(inner_nodes), size),
        scratch(np.float32, 4, size),
        out.reshape(-1, lanes),
        order=shape[0],
        means=shape[1] - shape[0],
        n_nodes=n_nodes,
    )
    return Sums(*out.reshape(len(out), len(left), -1)[:, :, : wanted.shape[1]])


@compiled
def _lobatto(
    left: Numbers,
    right: Lanes,
    nodes: Numbers,
    jobs: Numbers,
    strips: Lanes,
    pivots: Lanes,
    by_row: Lanes,
    out: Lanes,
    *,
    order: int,
    means: int,
    n_nodes: int,
) -> None:
    """Work on a strip of a few rows at a time, so that all that is written stays in the cache.

    `nodes` has each inner node's ratio and weight, the middle one first. `factors` holds a strip of
    each weighted inverse and then of W, as (column, row), and `outer` sums the inverses but the
    middle one. Every sum runs from left to right along a row, whatever the tile.
    """
    (size, bands), (band, strip) = _padded(order, order + means), tile_shape()
    weights, bends, square_parts, squares = (by_row[place] for place in range(4))
    factors, outer, zero = strips[0], strips[1], strips.zero
    node_weights = lobatto(n_nodes)[1]
    middle_weight = float(node_weights[n_nodes // 2] / node_weights[0])
    # With other tiles, unrolling makes LLVM load ahead, and so spill.
    unroll = 2 if (band, strip) == (2, 6) else 1

    def unpacked(sample: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        rest = sample[bands * band * size :]
        return sample.reshape(bands, size, band), rest.reshape(-1, size, strip), rest[size * size :]

    def add(z: list[Vector], b: Integer, k: Integer, steps: range, of: _Blend, part: str) -> None:
        """Add to a tile the terms of a few rows of a blend of Mᵢ and Mⱼ, from row k on.

        The "head" of a strip has zeros below its diagonal, and so has the "tail" of a band.
        """
        owns, others, known, width = own[b, k:], other[b, k:], factors[k:], len(z) // strip
        for step in steps:
            columns = range(step % band if "tail" in part else 0, width)
            blends = {c: of(owns[step, c], others[step, c]) for c in columns}
            for r in range(step + 1 if "head" in part else strip):
                factor = known[step, r]
                for c, blend in blends.items():
                    z[r * width + c] += factor * blend

    def product(
        b: Integer, inset: int | None, stop: Integer, of: _Blend, width: int = band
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

    def outer_nodes() -> Iterator[tuple[Integer, _Blend]]:
        """Yield each inner node but the middle one, with the blend that is inverted there."""
        for n in loop(1, n_nodes - 2) if n_nodes > 3 else ():
            yield n, partial(_weighted_sum, nodes[n])

    def set_pivots(n: Integer, blend: _Blend) -> None:
        for at in loop(0, size // band):
            for c in range(band):
                k = at * band + c
                pivots[n, k] = -1.0 / blend(own[at, k, c], other[at, k, c])

    def invert(n: Integer, blend: _Blend) -> None:
        """Fill `factors` with the strip of one node's weighted inverse."""
        for b, inset in square_bands():
            first = b * band
            z = product(b, inset, first, blend)
            owns, others, unknown = own[b, first:], other[b, first:], factors[first:]
            for c in range(band):
                pivot, diagonal = pivots[n, first + c], strip if inset is None else inset + c
                for r in range(strip):
                    if r <= diagonal:
                        z[r * band + c] = pivot * (z[r * band + c] if r < diagonal else nodes[n, 1])
                    unknown[c, r] = z[r * band + c]
                for later in range(c + 1, band):
                    entry = blend(owns[c, later], others[c, later])
                    for r in range(min(diagonal + 1, strip)):
                        z[r * band + later] += z[r * band + c] * entry

    def strip_entries(carry: list[Vector] | None = None) -> Iterator[tuple[Integer, range]]:
        """Yield each column of the strip, with its rows on and above the diagonal."""
        for step in range(strip):
            yield top + step, range(step + 1)
        for k in loop(top + strip, order, carry=carry):
            yield k, range(strip)

    def combine() -> None:
        """Add the other inverses to the middle one. On the way, bound the rows of A."""
        sums, lefts, rights = [zero] * strip, own_inverse[s], other_inverse[s]
        for k, rows in strip_entries(sums):
            middle, one, another, weight = factors[k], lefts[k], rights[k], weights[k]
            for r in rows:
                ends, entry = another[r] + one[r], middle[r]
                gap = entry * (-2 / middle_weight) + ends
                sums[r] += gap * weight * gap
                if n_nodes > 3:
                    entry, outer[k, r] = entry + outer[k, r], zero
                middle[r] = ends + entry
        for r in range(strip):
            bends[top + r], squares[top + r] = sums[r] * (1 / 8), zero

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
        for row in loop(0, size):
            weights[row] = other_envelope[row] + own_envelope[row]
        set_pivots(0, operator.add)
        for n, blend in outer_nodes():
            set_pivots(n, blend)

        for s in loop(0, size // strip):
            top = s * strip
            fetch_ahead()
            for n, blend in outer_nodes():
                invert(n, blend)
                for k, rows in strip_entries():
                    for r in rows:
                        outer[k, r] += factors[k, r]
            invert(0, operator.add)
            combine()
            for b, inset in square_bands():
                z = product(b, inset, b * band, _difference)
                if inset is None:
                    add(z, b, b * band, range(band), of=_difference, part="tail")
                else:
                    add(z, b, top, range(inset, inset + band), of=_difference, part="head, tail")
                add_squares(z)
            for r in range(strip):
                square_parts[top + r] = squares[top + r]
            for b in loop(size // band, (size + means) // band):
                add_squares(product(b, None, order, _difference))
            if means % band:
                add_squares(product(bands - 1, None, order, _difference, means % band))

        for place, value in enumerate(_bounds(squares, square_parts, bends, order, n_nodes)):
            out[(left.shape[0] * place + i) * right.shape[0] + g] = value


def _weighted_sum(node: Numbers, left: Vector, right: Vector) -> Vector:
    """Read the node's ratio each time, since the tile leaves no register to hold it."""
    ratio: Vector = node[0]
    return left * ratio + right


def _bounds(
    squares: Lanes, square_parts: Lanes, bends: Lanes, order: int, n_nodes: int
) -> list[Vector]:
    """Return the fields of `Sums`, from the squared lengths of the rows of S and of A.

    A is triangular, so row r of A S is no longer than row r of A times the rows of S from r down.
    That bounds each ‖Aᵐ S‖. Of the error's first term, only the part along S changes ‖S‖.
    """
    first, second, others = lobatto_error_terms(n_nodes)
    total_weight = float(1 / lobatto(n_nodes)[1][0])  # by which the rows of S are too long
    powers = [squares.zero] * (n_nodes + 2)  # the squared norms of S, A S, A² S, …
    for r in loop(order - 1, -1, -1, carry=powers):
        powers[0] += squares[r]
        for n in range(1, len(powers)):
            powers[n] += bends[r] * powers[n - 1]
        squares[r] *= bends[r] * powers[-4]  # times the same row of the first term
    totals = [squares.zero] * 3
    for r in loop(0, order, carry=totals):
        totals[:] = totals[0] + square_parts[r], totals[1] + bends[r], totals[2] + squares[r].sqrt()
    norm, square_part, bend, along = powers[0].sqrt(), totals[0].sqrt(), totals[1].sqrt(), totals[2]
    tail = powers[-1].sqrt() / (bend * -1.0 + 1.0)
    error = first * along / norm + second * powers[-2].sqrt() + others * tail
    return [norm / total_weight, square_part / total_weight, bend, error / total_weight]
