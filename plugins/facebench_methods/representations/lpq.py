"""Histograms of local phase quantisation (Ojansivu and Heikkilä 2008)."""

import functools
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le
from scipy import ndimage

from facebench import FloatArray, Pictures, Representation
from facebench_methods.literature import OJANSIVU_2008
from facebench_methods.representations.cells import code_histograms

# In grey levels per pixel of the window. Under this, rounding would decide a flat area's signs.
_ZERO = 1e-3


def lpq_codes(pictures: Pictures, radius: int) -> Pictures:
    """Encode the signs of four low Fourier coefficients of the window around each pixel.

    With a = 1 / (2 radius + 1), the frequencies (down, across) are (0, a), (a, 0), (a, a) and
    (a, −a). Each gives a bit for its real part and then one for its imaginary part.

    Parameters
    ----------
    pictures : (n, height, width)

    Returns
    -------
    (n, height, width)
    """
    down, across = (_window_filters(side, radius) for side in pictures.shape[1:])
    # Each name says which filter ran down the window, and then which across it.
    flat, cos, sin = down[:, None] @ pictures.astype(np.float32)
    flat_cos, flat_sin = flat @ across[1:, None].mT
    (cos_flat, cos_cos, cos_sin), (sin_flat, sin_cos, sin_sin) = (
        half @ across[:, None].mT for half in (cos, sin)
    )
    coefficients = (
        (flat_cos, flat_sin),
        (cos_flat, sin_flat),
        (cos_cos - sin_sin, sin_cos + cos_sin),
        (cos_cos + sin_sin, sin_cos - cos_sin),
    )
    codes = np.zeros(pictures.shape, np.uint8)
    for bit, part in enumerate(part for each in coefficients for part in each):
        codes += (part > _ZERO).view(np.uint8) * np.uint8(1 << bit)
    return codes


@functools.cache
def _window_filters(side: int, radius: int) -> FloatArray:
    """Return (3, side, side), which averages a line's windows: flat, by a cosine and by a sine."""
    size = 2 * radius + 1
    wave = np.exp(2j * np.pi * np.arange(-radius, radius + 1) / size)
    waves = (abs(wave), wave.real, wave.imag)
    filters = [ndimage.convolve1d(np.eye(side), weights / size, axis=0) for weights in waves]
    return np.array(filters, np.float32)


class Lpq(Representation):
    """Histograms of local Fourier phase on a grid.

    Parameters
    ----------
    cells
        The number of cells along each side. Neighbouring cells overlap.
    radius
        How many pixels the window reaches from its centre.
    """

    name = "lpq"
    citations = (OJANSIVU_2008,)

    def __init__(
        self, cells: Annotated[int, Ge(1)] = 8, radius: Annotated[int, Ge(1), Le(32)] = 3
    ) -> None:
        self.cells = cells
        self.radius = radius

    def transform(self, X: Pictures) -> FloatArray:
        encode = functools.partial(lpq_codes, radius=self.radius)
        return code_histograms(np.asarray(X), encode, 256, self.cells, overlap=True)
