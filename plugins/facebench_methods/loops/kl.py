"""KL(i‖j) + KL(j‖i) for many pairs.

With F = CᵢᵀCⱼ, Q̃ = Qᵢ + I, Q̂ = F Qⱼ Fᵀ + I and E = [xᵢ₁ − F xⱼ₁, (Aᵢ − F Aⱼ Fᵀ) Xᵢ],

    2 KL(i‖j) = tr(Q̂⁻¹ (Q̃ + E Eᵀ / n)) + ln|Q̂| − ln|Q̃| − k.

Qⱼ = N Nᵀ has rank n − 1 − k as a rule, which is 3 at the defaults. That many reflections, along the
columns of F N, give the determinant and apply Q̂⁻¹.
"""

from dataclasses import dataclass

import numpy as np

from facebench import FloatArray
from facebench_methods.kernels.processes import Processes
from facebench_methods.loops.lanes import Lanes, Numbers, Vector, loop
from facebench_methods.loops.overlaps import Finish, from_overlaps
from facebench_methods.loops.tiles import REFLECTED_AT_ONCE, product, reflect, sum_of_squares


def kl_divergences(left: Processes, right: Processes) -> FloatArray:
    """Return the symmetrised divergences."""
    order = left.transition.shape[1]
    # Further columns of zeros change nothing, not even the rounding.
    rank = max(int(side.noise.any(axis=(0, 1)).sum()) for side in (left, right))
    observations = left.observation, right.observation
    parts = _gathered(left, rank), _gathered(right, rank)
    return from_overlaps(observations, parts, _BothWays(order, rank), left is right)


def _gathered(models: Processes, rank: int) -> FloatArray:
    """List the columns of A, W, [N, x₁], [0, x₁], A W and L, and then of k + ln|Q̃|."""
    noise, order = models.noise[:, :, :rank], models.transition.shape[1]
    constant = order + 2 * np.log(models.factor.diagonal(axis1=1, axis2=2)).sum(axis=1)
    columns = (
        *(models.transition, models.course),
        *(noise, models.start, np.zeros_like(noise), models.start),
        *(models.transition @ models.course, models.factor),
        np.broadcast_to(constant[:, None, None], models.start.shape),
    )
    return np.ascontiguousarray(np.concatenate(columns, axis=2).mT, np.float32)


@dataclass(frozen=True)
class _BothWays(Finish):
    order: int
    rank: int

    def scratch_rows(self) -> int:
        return 4 * self.order + self.rank + 1 + REFLECTED_AT_ONCE

    def __call__(self, overlap: Lanes, left: Numbers, right: Lanes, rows: Lanes) -> Vector:
        one_way = self._doubled(overlap, left, right, rows)
        return (one_way + self._doubled(overlap.T, right, left, rows)) * 0.5

    def _doubled(self, f: Lanes, own: Numbers, other: Numbers, rows: Lanes) -> Vector:
        order, rank = self.order, self.rank
        _, course, _, start, expected, factor, constant = self._split(own)
        transition, _, noise_and_start, *_ = self._split(other)
        mapped, moved, columns = rows[:order], rows[order : 2 * order], rows[2 * order :]
        product(f, noise_and_start, columns[: rank + 1].T, taken_from=start)
        product(f.T, course, mapped, lower=True)
        product(transition, mapped, moved)
        product(f, moved, columns.part(rank + 1, order).T, taken_from=expected)
        for column in loop(0, order):
            source, target = factor.T[column], columns[rank + 1 + order + column]
            for row in range(order):
                target[row] = source[row]
        determinant = reflect(columns, rank, rank + 1 + 2 * order, 1.0)
        trace = sum_of_squares(columns[rank:].reshape((1 + 2 * order) * order))
        own_terms: Vector = constant[0, 0]
        return trace + determinant - own_terms

    def _split(self, gathered: Numbers) -> list[Numbers]:
        sizes = (self.order, self.order, self.rank + 1, self.rank + 1, self.order, self.order, 1)
        return [gathered.part(sum(sizes[:place]), size).T for place, size in enumerate(sizes)]
