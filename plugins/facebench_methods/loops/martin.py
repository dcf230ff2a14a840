"""−Σ ln cos²θ for many pairs, as the determinant of the product of their bases."""

from dataclasses import dataclass

import numpy as np

from facebench import FloatArray
from facebench_methods.loops.lanes import Lanes, Numbers, Vector
from facebench_methods.loops.overlaps import Finish, from_overlaps
from facebench_methods.loops.tiles import REFLECTED_AT_ONCE, product, reflect


def martin_divergences(
    observations: tuple[FloatArray, FloatArray],
    mixings: tuple[FloatArray, FloatArray],
    softening: float,
    symmetric: bool,
) -> FloatArray:
    """Return −ln det((GᵀG + ε² I) / (1 + ε²)), where G = Σ Pᵢᵀ CᵢᵀCⱼ Pⱼ has singular values cos θ.

    Parameters
    ----------
    observations : C of the left and of the right samples, (count, n_features + order, order)
    mixings : P of each side, (count, horizon, order, order)
    softening : ε
    """
    left = np.ascontiguousarray(mixings[0].transpose(0, 3, 1, 2), np.float32)
    parts = left, mixings[1].astype(np.float32)
    _, horizon, order, _ = mixings[0].shape
    return from_overlaps(observations, parts, _Angles(horizon, order, softening), symmetric)


@dataclass(frozen=True)
class _Angles(Finish):
    horizon: int
    order: int
    softening: float

    def scratch_rows(self) -> int:
        return (self.horizon + 1) * self.order + REFLECTED_AT_ONCE

    def __call__(self, overlap: Lanes, left: Numbers, right: Lanes, rows: Lanes) -> Vector:
        order, stacked = self.order, self.horizon * self.order
        halfway, cosines = rows[:stacked], rows[stacked:]
        product(left.reshape(stacked, order), overlap, halfway)
        product(halfway.reshape(order, stacked), right.reshape(stacked, order), cosines[:order].T)
        return reflect(cosines, order, order, self.softening) * -1.0 + order * self.softening**2
