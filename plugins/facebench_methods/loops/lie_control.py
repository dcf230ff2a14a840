"""Choosing, pair by pair, the cheapest quadrature that gives ‖log(Mᵢ⁻¹Mⱼ)‖ to a relative 1e-4."""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgWarning
from scipy.spatial.distance import cdist

from facebench import FloatArray
from facebench.base import BoolArray
from facebench_methods.kernels.blocks import fill_matrix
from facebench_methods.kernels.group_elements import Elements
from facebench_methods.loops.lanes import in_lanes, lane_count
from facebench_methods.loops.lie import in_bands, rule_norms
from facebench_methods.loops.lie_simpson import Sums, packed, simpson_sums
from facebench_methods.loops.quadrature import Rule, gauss, logistic

# The relative error that float32 may leave, and how much of it may be rounding, which is estimated.
_ERROR = 9.8e-5
_ROUNDING = 1e-5

_LARGEST_BEND = 0.5
"""Up to this ‖A‖, the bounds in `_judge` hold."""

_CHECK = 3e-4
"""How large a float64 rule's check may be. The rule's own error is about its square."""

_GAUSS_LADDER = ((7, 0.5), (11, 1.5), (19, 4.0))
"""Numbers of nodes, each with the largest |ln(diagonal ratio)| that it may be trusted with.

A larger ratio puts a pole so close to t = 0 or 1 that it could hide from the check. The numbers
are odd, since the error lies in the even powers of t − ½, and the check must see those.
"""

_HALVINGS = 5


def controlled_distances(left: Elements, right: Elements) -> FloatArray:
    """Return the (n_left, n_right) distances."""
    # Overflow gives NaN or infinity, and these fail each of the tests below.
    with np.errstate(all="ignore"):
        lefts = packed(left)
        groups = in_lanes(lefts if left is right else packed(right))
    lanes, shape = lane_count(), left.rows.shape[1:]

    def measure(rows: slice, columns: slice, wanted: BoolArray) -> FloatArray:
        some = groups[columns.start // lanes : -(-columns.stop // lanes)]
        one, other = left[rows], right[columns]
        with np.errstate(all="ignore"):
            sums = simpson_sums(lefts[rows], some, shape, wanted)
            settled, again = _judge(one, other, sums, wanted)
            distances = sums.distances
            if again.any():
                distances[again] = _by_three_nodes(one, other, again)
            if (pending := wanted & ~settled).any():
                down, across = (np.flatnonzero(pending.any(axis=axis)) for axis in (1, 0))
                rest = pending[np.ix_(down, across)]
                distances = distances.astype(np.float64)
                distances[pending] = _in_double_precision(one[down], other[across], rest)[rest]
        return distances

    dtype = np.result_type(left.rows, right.rows)
    return fill_matrix(measure, (len(left), len(right)), left is right, dtype)


def _judge(
    left: Elements, right: Elements, sums: Sums, wanted: BoolArray
) -> tuple[BoolArray, BoolArray]:
    """Mark the pairs that float32 serves, and those among them that need three Gauss nodes.

    Simpson's S exceeds the logarithm by (2 A² / 15 − …) S, where no coefficient is larger than the
    first. Three Gauss nodes err by (4 A³ / 175 − …) S, where none is larger than 0.041.
    """
    distances, square_part, bend, cubic, quartic, aligned = sums
    magnification = np.add.outer(left.sensitivity, right.sensitivity)
    magnification += np.maximum.outer(left.condition, right.condition) * distances
    rounding = np.finfo(np.float32).epsneg * (1 + square_part) * magnification
    usable = wanted & (rounding < _ROUNDING * distances) & (bend < _LARGEST_BEND)
    rest, allowed = 1 - bend, _ERROR * distances - rounding
    simpson = usable & (2 / 15 * (aligned + cubic / rest) < allowed)
    again = usable & ~simpson & (4 / 175 * cubic + 0.041 * quartic / rest < allowed)
    return simpson | again, again


def _by_three_nodes(left: Elements, right: Elements, wanted: BoolArray) -> FloatArray:
    """Return the distances of the wanted pairs, row by row, in float32."""
    down, across = (np.flatnonzero(wanted.any(axis=axis)) for axis in (1, 0))
    lefts, rights = in_bands(left.rows[down], np.float32), in_bands(right.rows[across], np.float32)
    some = wanted[np.ix_(down, across)]
    distances: FloatArray = _scattered_norms(lefts, rights, left.rows.shape[1:], gauss(3), some)[0]
    return distances


def _in_double_precision(left: Elements, right: Elements, pending: BoolArray) -> FloatArray:
    """Use finer and finer rules, until each pair has met one whose check is small."""
    # Scaling all by a power of two changes no digit of the result, and keeps overflow away.
    exponent = np.frexp(np.median(right.rows.diagonal(axis1=1, axis2=2)))[1]
    lefts, rights = (
        in_bands(np.ldexp(side.rows, -exponent, dtype=float), float) for side in (left, right)
    )
    shape = left.rows.shape[1:]
    spreads = cdist(left.log_diagonals, right.log_diagonals, "chebyshev")
    distances, pending = np.zeros(pending.shape), pending.copy()
    for rule, suited in _rules(spreads):
        trying = pending & suited
        if trying.any():
            estimates, checks = _scattered_norms(lefts, rights, shape, rule, trying)
            if not np.isfinite(estimates + checks).all():
                raise ValueError(
                    "Two models differ by a factor of more than 1e150, which float64 can't handle."
                )
            distances[trying] = estimates
            pending[trying] = checks > _CHECK * estimates
        if not pending.any():
            return distances
    warnings.warn(
        "Some models are so ill-conditioned that float64 gives their distances to under 4 digits.",
        LinAlgWarning,
        stacklevel=1,
    )
    return distances


def _rules(spreads: FloatArray) -> Iterator[tuple[Rule, BoolArray]]:
    """Yield rules from cheap to costly, each with the pairs that it suits."""
    for count, limit in _GAUSS_LADDER:
        yield gauss(count), spreads <= limit
    # The integrand's poles lie at z = ln(diagonal ratio) ± iπ, and beyond them it falls as e⁻ᶻ.
    reaches = 4 * np.ceil(spreads / 4)
    for halving in range(_HALVINGS):
        for reach in np.unique(reaches):
            yield logistic(reach + 14 + 4 * halving, 0.75 / 2**halving), reaches == reach


def _scattered_norms(
    left: FloatArray, right: FloatArray, shape: tuple[int, ...], rule: Rule, wanted: BoolArray
) -> FloatArray:
    """Return `rule_norms` for the wanted pairs alone, as (4, n_wanted)."""
    # A pair costs as much as all the lanes beside it, so the busiest columns go together.
    counts, rows = wanted.sum(axis=0), wanted.any(axis=1)
    order = np.argsort(-counts)
    columns, wanted = order[: np.count_nonzero(counts)], wanted[rows]
    norms = rule_norms(left[rows], in_lanes(right[columns]), shape, rule, wanted[:, columns])
    new_rows, old_columns = wanted.nonzero()
    return norms[:, new_rows, np.argsort(order)[old_columns]]
