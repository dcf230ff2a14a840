"""Stacks of group elements M = [[R, U], [0, I]], checked and measured one sample at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import strtri

from facebench import FloatArray
from facebench.base import IntArray

# Within this factor of 1, a diagonal neither overflows nor loses digits to underflow in float32.
_SINGLE_RANGE = 1e20

_BLOCK = 64
_POWER = 8


@dataclass(frozen=True)
class Elements:
    """The top rows [R U] of each sample, and what the error control needs to know of them."""

    rows: FloatArray
    """(count, k, k + n − 1)."""

    inverses: FloatArray
    """(count, k, k): R⁻¹ in float32."""

    envelopes: FloatArray
    """(count, k): the diagonal of a matrix D for which D − R Rᵀ is positive semi-definite."""

    log_diagonals: FloatArray
    """(count, k)."""

    sensitivity: FloatArray
    """(count,): ‖ |R⁻¹| |[R U]| ‖, by which rounding the input moves a distance. Infinite for a
    sample that float32 can't hold."""

    condition: FloatArray
    """(count,): ‖ |R⁻¹| |R| ‖, by which back substitution magnifies relative errors."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | IntArray) -> "Elements":
        return Elements(*(array[which] for array in vars(self).values()))


def group_elements(stack: ArrayLike, name: str) -> Elements:
    """Check and measure a stack of [R U], or raise a ``ValueError`` that calls it `name`."""
    rows = _checked(np.asarray(stack), name)
    order = rows.shape[1]
    log_diagonals = np.log(rows.diagonal(axis1=1, axis2=2), dtype=float)
    sensitivity, condition = np.empty((2, len(rows)), np.float32)
    inverses = np.empty((len(rows), order, order), np.float32)
    envelopes = np.empty((len(rows), order), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        with np.errstate(all="ignore"):
            models = rows[block].astype(np.float32)
            inverses[block] = [strtri(model[:, :order])[0] for model in models]
            envelopes[block] = _envelopes(models[:, :, :order])
            magnified = np.abs(inverses[block]) @ np.abs(models)
            squares = np.einsum("nij,nij->nj", magnified, magnified)
        sensitivity[block] = np.sqrt(squares.sum(axis=1))
        condition[block] = np.sqrt(squares[:, :order].sum(axis=1))
    sensitivity[np.abs(log_diagonals).max(axis=1) > np.log(_SINGLE_RANGE)] = np.inf
    return Elements(rows, inverses, envelopes, log_diagonals, sensitivity, condition)


def _envelopes(factors: FloatArray) -> FloatArray:
    """Multiply the diagonal of R Rᵀ by a bound on the eigenvalues of its correlation matrix."""
    squares = np.einsum("nij,nij->ni", factors, factors)
    units = factors / np.sqrt(squares)[:, :, None]
    # Gershgorin's bound is closer for a power, in which terms of either sign have cancelled.
    power = np.linalg.matrix_power(units @ units.mT.copy(), _POWER)
    largest = np.einsum("nij->ni", np.abs(power)).max(axis=1) ** (1 / _POWER)
    envelopes: FloatArray = squares * largest[:, None]
    return envelopes


def _checked(stack: FloatArray, name: str) -> FloatArray:
    if stack.dtype.kind not in "fiu":
        raise ValueError(f"{name} must hold real numbers, not {stack.dtype}.")
    if stack.ndim != 3 or not 0 < stack.shape[1] <= stack.shape[2]:
        raise ValueError(
            f"{name} must be a stack of [R U] with shape (count, k, k + n − 1), not {stack.shape}."
        )
    stack = stack if stack.dtype == np.float32 else stack.astype(np.float64, copy=False)
    faults = {
        "has an entry that isn't finite": ~np.isfinite(stack).all(axis=(1, 2)),
        "has an R that isn't upper triangular": np.tril(stack != 0, -1).any(axis=(1, 2)),
        "has an R whose diagonal isn't positive": (stack.diagonal(0, 1, 2) <= 0).any(axis=1),
    }
    for fault, found in faults.items():
        if found.any():
            raise ValueError(f"{name}[{found.argmax()}] {fault}, so it is not in the group.")
    return stack
