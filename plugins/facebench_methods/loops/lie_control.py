"""Choosing, pair by pair, the cheapest quadrature that gives ‖log(Mᵢ⁻¹Mⱼ)‖ to a relative 1e-4.

Two of Lobatto's rules come first, in float32: Simpson's, and the one of seven nodes at a little
over twice its cost. A pair keeps the first result whose error is proven small. The pairs that are
left get finer and finer rules in float64.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.linalg import LinAlgWarning
from scipy.spatial.distance import cdist

from facebench import FloatArray
from facebench.base import BoolArray, IntArray
from facebench_methods.kernels.blocks import fill_matrix
from facebench_methods.kernels.group_elements import Elements
from facebench_methods.loops.lanes import in_lanes, lane_count
from facebench_methods.loops.lie import in_bands, rule_norms
from facebench_methods.loops.lie_lobatto import Sums, lobatto_sums, packed
from facebench_methods.loops.quadrature import Rule, gauss, logistic

# The relative error that float32 may leave, and how much of it may be rounding, which is estimated.
_ERROR = 9.8e-5
_ROUNDING = 1e-5

_TOO_FAR_FOR_SIMPSON = 0.15
"""Simpson's rule isn't tried beyond this Σ ln²(diagonal ratio). It affects only the speed."""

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
        rights = lefts if left is right else packed(right)
    groups, lanes, shape = in_lanes(rights), lane_count(), left.rows.shape[1:]

    def measure(rows: slice, columns: slice, wanted: BoolArray) -> FloatArray:
        block_groups = groups[columns.start // lanes : -(-columns.stop // lanes)]
        one, other = left[rows], right[columns]
        is_near = (
            cdist(one.log_diagonals, other.log_diagonals, "sqeuclidean") < _TOO_FAR_FOR_SIMPSON
        )
        with np.errstate(all="ignore"):
            sums = lobatto_sums(lefts[rows], block_groups, shape, 3, wanted & is_near)
            distances, pending = sums.distances, wanted & ~(is_near & _is_proven(one, other, sums))
            if pending.any():
                down, across = busy = _busiest(pending)
                again = pending[np.ix_(*busy)]
                busy_groups = in_lanes(rights[columns][across])
                sums = lobatto_sums(lefts[rows][down], busy_groups, shape, 7, again)
                distances[np.ix_(*busy)] = np.where(again, sums.distances, distances[np.ix_(*busy)])
                pending[np.ix_(*busy)] &= ~_is_proven(one[down], other[across], sums)
            if pending.any():
                distances = distances.astype(np.float64)
                distances[pending] = _in_double_precision(one, other, pending)[pending]
        return distances

    dtype = np.result_type(left.rows, right.rows)
    return fill_matrix(measure, (len(left), len(right)), left is right, dtype)


def _is_proven(left: Elements, right: Elements, sums: Sums) -> BoolArray:
    """Mark the pairs for which a rule's error and float32's rounding are small enough together."""
    magnification = np.add.outer(left.sensitivity, right.sensitivity)
    magnification += np.maximum.outer(left.condition, right.condition) * sums.distances
    rounding = np.finfo(np.float32).epsneg * (1 + sums.square_part) * magnification
    is_usable = (rounding < _ROUNDING * sums.distances) & (sums.bend < 1)
    return np.asarray(is_usable & (sums.error + rounding < _ERROR * sums.distances))


def _busiest(wanted: BoolArray) -> tuple[IntArray, IntArray]:
    """List the rows and the columns that hold a wanted pair.

    A pair costs as much as all the lanes beside it, so the busiest columns go together.
    """
    counts = wanted.sum(axis=0)
    return np.flatnonzero(wanted.any(axis=1)), np.argsort(-counts)[: np.count_nonzero(counts)]


def _in_double_precision(left: Elements, right: Elements, pending: BoolArray) -> FloatArray:
    """Use finer and finer rules, until each pair has met one whose check is small."""
    # Scaling all by a power of two changes no digit of the result, and keeps overflow away.
    exponent = np.frexp(np.median(right.rows.diagonal(axis1=1, axis2=2)))[1]
    shape = left.rows.shape[1:]
    spreads = cdist(left.log_diagonals, right.log_diagonals, "chebyshev")
    distances, pending = np.zeros(pending.shape), pending.copy()
    for rule, suited in _rules(spreads):
        if (trying := pending & suited).any():
            down, across = _busiest(trying)
            lefts, rights = (
                in_bands(np.ldexp(models, -exponent, dtype=float), float)
                for models in (left.rows[down], right.rows[across])
            )
            wanted = trying[np.ix_(down, across)]
            estimates, checks = rule_norms(lefts, in_lanes(rights), shape, rule, wanted)[:, wanted]
            if not np.isfinite(estimates + checks).all():
                raise ValueError(
                    "Two models differ by a factor of more than 1e150, which float64 can't handle."
                )
            i, j = wanted.nonzero()
            distances[down[i], across[j]] = estimates
            pending[down[i], across[j]] = checks > _CHECK * estimates
        if not pending.any():
            return distances
    warnings.warn(
        "Some models are so ill-conditioned that their distances have fewer than 4 correct "
        "digits in float64.",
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
