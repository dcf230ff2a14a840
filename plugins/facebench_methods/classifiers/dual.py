"""Solving the dual problems of many support vector machines on one Gram matrix."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning

from facebench import FloatArray
from facebench.base import Array, IntArray
from facebench_methods.centring import centre_gram, check_finite
from facebench_methods.loops.smo import optimise

# Machines are solved in groups with about this many weights, whose arrays stay in the cache.
_WEIGHTS_AT_ONCE = 2**15

# A round is this many iterations, and one more for each sample. Most solves end in their first.
_ROUND = 1000

# Between two rounds, a solve may spend this many on the weights that still move.
_SHRUNK_ROUNDS = 8

_ROWS_AT_ONCE = 64

_Entries = tuple[FloatArray, IntArray, IntArray]
"""Some weights, with their ascending rows and their columns."""


@dataclass(frozen=True)
class Machines:
    """Functions f(x) = Σᵢ wᵢ k(x, xᵢ) + b on one training set."""

    weights: csr_array
    """(n_machines, n_training). With many classes, a machine has few support vectors."""

    biases: FloatArray
    """(n_machines,)"""


def solve_path(
    gram: FloatArray,
    targets: Array,
    costs: Sequence[float],
    max_iter: int,
    tube_widths: FloatArray | None = None,
) -> list[Machines]:
    """Fit a machine to each row of `targets`, for each of the ascending `costs`.

    Each solve starts from the solution before it.

    Parameters
    ----------
    gram : (n, n)
    targets : (n_machines, n)
        ±1 for the hinge loss, and any values for the ε-insensitive tube.
    tube_widths : (n_machines,)
        ε, for the tube. None takes the hinge loss.
    """
    means = None
    if gram.dtype != np.float32:
        # Centring changes only the biases, and keeps the digits that rounding would lose.
        means, gram = centre_gram(gram, np.float32)
    gram = np.ascontiguousarray(gram)
    check_finite(gram)

    n = len(gram)
    biases = np.tile(targets[:, 0].astype(float), (len(costs), 1))
    entries: list[list[_Entries]] = [[] for _ in costs]
    varying = np.flatnonzero((targets != targets[:, :1]).any(axis=1))
    stopped, step = False, max(1, _WEIGHTS_AT_ONCE // n)
    for start in range(0, len(varying), step):
        rows = varying[start : start + step]
        widths = None if tube_widths is None else tube_widths[rows]
        duals = _Duals.start(gram, targets[rows], widths)
        for place, cost in enumerate(costs):
            stopped |= duals.solve(float(cost), int(max_iter))
            own, columns = np.divmod(np.flatnonzero(duals.weights != 0), n)
            values = duals.weights[own, columns]
            # An optimum that no bound holds back is that of all higher costs too.
            final = not stopped and bool((np.abs(values) < cost).all())
            places = slice(place, None if final else place + 1)
            biases[places, rows] = duals.best_biases()
            for solution in entries[places]:
                solution.append((values, rows[own], columns))
            if final:
                break
    if stopped:
        message = f"The SVM solver stopped at its limit of {max_iter:,} iterations (max_iter)."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    weights = [_assemble(own, (len(targets), n)) for own in entries]
    if means is not None:
        biases -= [own @ means for own in weights]
    return list(map(Machines, weights, biases))


def _assemble(entries: Sequence[_Entries], shape: tuple[int, int]) -> csr_array:
    if not entries:
        return csr_array(shape)
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return csr_array((values, columns, np.searchsorted(rows, np.arange(shape[0] + 1))), shape)


@dataclass(frozen=True)
class _Duals:
    """Some machines on their way to the optimum. `optimise` describes the arrays."""

    gram: FloatArray
    halves: FloatArray
    signs: IntArray
    widths: FloatArray
    weights: FloatArray
    biases: FloatArray
    state: FloatArray

    @classmethod
    def start(cls, gram: FloatArray, targets: Array, widths: FloatArray | None) -> "_Duals":
        """Begin with no support vector."""
        hinge, biases = widths is None, targets[:, 0].astype(float)
        state = np.empty((len(targets), 3, len(gram)), np.float32)
        state[:, 0] = targets - biases[:, None]
        signs = np.array(targets * hinge, np.int8, order="C")
        widths = np.zeros(len(targets)) if widths is None else widths.astype(float)
        return cls(gram, gram.diagonal() / 2, signs, widths, np.zeros(targets.shape), biases, state)

    def solve(self, cost: float, max_iter: int) -> bool:
        """Go on to the optimum for a cost, and return whether any machine reached the limit."""
        first = min(max_iter, self._round)
        left = max_iter - first
        slow = np.flatnonzero(self._advance(cost, first) > first).tolist()
        iterations = [self._machine(row)._finish(cost, left) for row in slow]
        return max(iterations, default=0) > left

    def best_biases(self) -> FloatArray:
        """Return the middle of the biases that the optimality conditions allow."""
        gains, losses = self._slopes()
        return np.asarray(self.biases + (gains.max(axis=1) + losses.min(axis=1)) / 2)

    @property
    def _round(self) -> int:
        return _ROUND + len(self.gram)

    def _advance(self, cost: float, max_iter: int) -> IntArray:
        # Numba would compile once more for a matrix that may be written to.
        gram, iterations = self.gram.view(), np.empty(len(self.weights), np.int64)
        gram.flags.writeable = False
        machines = (self.signs, self.widths, self.weights, self.biases, self.state)
        optimise(gram, self.halves, cost, max_iter, *machines, iterations)
        return iterations

    def _slopes(self) -> tuple[FloatArray, FloatArray]:
        return self.state[:, 0] + self.state[:, 1], self.state[:, 0] + self.state[:, 2]

    def _machine(self, row: int) -> "_Duals":
        own = slice(row, row + 1)
        signs, widths, weights = self.signs[own], self.widths[own], self.weights[own]
        return _Duals(
            self.gram, self.halves, signs, widths, weights, self.biases[own], self.state[own]
        )

    def _finish(self, cost: float, max_iter: int) -> int:
        """Solve a single machine with shrinking, and count its iterations as `optimise` does."""
        taken = 0
        while True:
            # A weight at a bound that forms no violating pair is likely to stay there.
            [gains], [losses] = self._slopes()
            active = np.flatnonzero((gains > losses.min()) | (losses < gains.max()))
            if 0 < len(active) < len(self.gram) / 2:
                budget = min(max_iter - taken, _SHRUNK_ROUNDS * self._round)
                taken += min(budget, self._finish_part(active, cost, budget))
            limit = min(max_iter - taken, self._round)
            needed = int(self._advance(cost, limit)[0])
            if needed <= limit or taken + limit == max_iter:
                return taken + needed
            taken += limit

    def _finish_part(self, active: IntArray, cost: float, max_iter: int) -> int:
        """Solve for some weights alone, on their own small Gram matrix."""
        part = replace(
            self,
            gram=self.gram[np.ix_(active, active)],
            halves=self.halves[active],
            signs=self.signs.take(active, axis=1),
            weights=self.weights.take(active, axis=1),
            biases=np.zeros(1),
            state=self.state.take(active, axis=2),
        )
        taken = part._finish(cost, max_iter)
        [moves] = part.weights - self.weights[:, active]
        moved, change = np.flatnonzero(moves), np.full(len(self.gram), part.biases[0])
        for start in range(0, len(moved), _ROWS_AT_ONCE):
            some = moved[start : start + _ROWS_AT_ONCE]
            change += moves[some] @ self.gram[active[some]]
        self.weights[:, active] = part.weights
        self.state[:, 0] -= change
        self.biases[:] += part.biases
        return taken
