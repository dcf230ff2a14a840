"""Regions of interest from motion, background subtraction and skin colour (Li et al. 2000)."""

import numpy as np
from PIL import Image
from scipy.ndimage import maximum_filter

from facebench import FloatArray, Pictures
from facebench.base import BoolArray

_CELLS = 48
"""How many cells a mask has along the frame's shorter side."""

_BACKGROUND_RATE = 0.05
CUT_CORRELATION = 0.3


def skin_mask(ycbcr: FloatArray) -> BoolArray:
    """Mark what may be skin in a (height, width, 3) YCbCr picture: all of it, if it is grey.

    Skin of any shade is redder than grey, and hardly bluer. The test is no stricter than that,
    since a face that it misses is found late.
    """
    blue, red = ycbcr[..., 1] - 128, ycbcr[..., 2] - 128
    if max(np.abs(blue).max(), np.abs(red).max()) <= 3:
        return np.ones(blue.shape, dtype=bool)
    return np.asarray((red > 0.02 * ycbcr[..., 0]) & (blue < 5))


class Regions:
    """Follows a clip, and marks where a face may have appeared."""

    def __init__(self) -> None:
        self._previous: FloatArray = np.empty((0, 0))
        self._background: FloatArray = np.empty((0, 0))

    def update(self, frame: Pictures) -> BoolArray | None:
        """Return a coarse mask of what has the colour of skin, and moves or isn't background.

        Returns None if the frame starts a new shot, so that nothing is known about it.
        """
        picture = Image.fromarray(frame)
        small = picture.reduce(max(1, min(picture.size) // _CELLS)).convert("YCbCr")
        ycbcr = np.asarray(small, dtype=np.float32)
        grey = ycbcr[..., 0]
        previous, self._previous = self._previous, grey
        if previous.shape != grey.shape or correlation(previous, grey) < CUT_CORRELATION:
            self._background = grey.copy()
            return None
        noticeable = 2 + 0.08 * grey
        moving = np.abs(grey - previous) > noticeable
        foreground = np.abs(grey - self._background) > 2 * noticeable
        self._background += _BACKGROUND_RATE * (grey - self._background)
        # A face changes at its edges and features, which may be some way from its centre.
        changed = maximum_filter(moving | foreground, size=7)
        return np.asarray(changed & maximum_filter(skin_mask(ycbcr), size=3))


def correlation(before: FloatArray, after: FloatArray) -> float:
    """Correlate two small grey frames. A blank one fits any other."""
    before, after = before - before.mean(), after - after.mean()
    norms = np.linalg.norm(before) * np.linalg.norm(after)
    return float(np.vdot(before, after) / norms) if norms else 1.0
