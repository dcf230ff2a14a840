"""Finding a head in any pose as a patch of skin colour, before a background that has none."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le
from PIL import Image
from scipy.ndimage import binary_closing, binary_fill_holes, gaussian_laplace, label

from facebench import Box, Detection, Pictures
from facebench.base import BoolArray
from facebench.preprocessing import Place
from facebench_methods.photos.frontal import FrontalSearch
from facebench_methods.photos.search import TILED_FROM

_PIXELS = 64
_SIGMAS = np.geomspace(3, 15, 9)
_SIDE_IN_SIGMAS = 2.5
_MOST_SKIN_ELSEWHERE = 0.1

_REGION_AREAS = (0.03, 0.3)
_LEAST_IN_REGION = 0.75

_LEAST_RESPONSE = 0.45
"""A solid disc on a clear background responds with 2 / e = 0.74."""


class SkinColour(FrontalSearch):
    """A lone patch of skin colour, which finds a head in any pose before a plain background.

    In a photo without such a patch it searches as `frontal` does. Its crops suit pose, but vary
    too much for telling people apart.

    Parameters
    ----------
    smallest, votes, tiled_from, doubted_below
        As for `frontal`.
    by_region
        Whether a lone region of skin of any shape is the last resort in a photo.
    """

    name = "skin"
    # A patch of skin takes in the neck, and a turned face lies at its edge.
    window = Box(-0.6, -0.68, 1.2, 1.2)

    def __init__(
        self,
        smallest: Annotated[float, Gt(0), Le(1)] = 0.12,
        votes: Annotated[int, Ge(1)] = 3,
        tiled_from: Annotated[int, Ge(1)] = TILED_FROM,
        doubted_below: Annotated[float, Ge(0)] = 0,
        by_region: bool = True,
    ) -> None:
        super().__init__(smallest, votes, tiled_from, doubted_below)
        self.by_region = by_region

    def detect(self, frame: Pictures) -> list[Detection]:
        return [patch.detection(1)] if (patch := skin_patch(frame)) else []

    def detect_in_photo(self, photo: Pictures, everyone: bool = False) -> list[Detection]:
        faces = self.detect(photo) or super().detect_in_photo(photo, everyone)
        if not faces and self.by_region and (region := skin_region(photo)):
            return [region.detection(0.5)]
        return faces


def skin_patch(picture: Pictures) -> Place | None:
    """Return the one round patch of skin in an RGB picture, or None if there isn't just one.

    That is the peak of the scale-normalised Laplacian of Gaussian over a mask of skin's chroma.
    Brightness plays no part in the mask.
    """
    mask = _skin(picture).astype(np.float32)
    responses = np.array(
        [-(sigma**2) * gaussian_laplace(mask, sigma, mode="constant") for sigma in _SIGMAS]
    )
    if responses.max() < _LEAST_RESPONSE:
        return None
    _, row, column = np.unravel_index(responses.argmax(), responses.shape)
    # The centroid over scales moves smoothly, where the maximum would jump from one to the next.
    peak = np.maximum(responses[:, row, column] - 0.85 * responses.max(), 0)
    sigma = math.exp(np.average(np.log(_SIGMAS), weights=peak))
    down, across = np.indices(mask.shape)
    elsewhere = np.hypot(down - row, across - column) > 3 * sigma
    if mask[elsewhere].sum() > _MOST_SKIN_ELSEWHERE * mask.sum():
        return None
    return _in_picture(picture, mask.shape, int(row), int(column), _SIDE_IN_SIGMAS * sigma)


def skin_region(picture: Pictures) -> Place | None:
    """Return the one region of skin, of any shape, that stands clear of an RGB picture's sides.

    This finds a profile, or a head with its neck and hair, which is too long for `skin_patch`.
    """
    mask = _skin(picture)
    regions, count = label(mask)
    if not count:
        return None
    region = regions == 1 + np.bincount(regions[mask] - 1).argmax()
    least, most = _REGION_AREAS
    alone = region.sum() >= _LEAST_IN_REGION * mask.sum()
    # Closing the mask has cleared its outermost pixels.
    if not (alone and least <= region.mean() <= most) or region[:, [1, -2]].any():
        return None
    row, column = np.argwhere(region).mean(axis=0)
    return _in_picture(picture, mask.shape, row, column, math.sqrt(region.sum()))


def _skin(picture: Pictures) -> BoolArray:
    rows, columns = picture.shape[:2]
    step = math.sqrt(rows * columns) / _PIXELS
    small = Image.fromarray(picture).resize((math.ceil(columns / step), math.ceil(rows / step)))
    _, blue, red = np.moveaxis(np.asarray(small.convert("YCbCr")), 2, 0)
    skin = (blue >= 77) & (blue <= 127) & (red >= 133) & (red <= 173)
    return np.asarray(binary_fill_holes(binary_closing(skin)), bool)


def _in_picture(
    picture: Pictures, shape: tuple[int, ...], row: float, column: float, side: float
) -> Place:
    """Turn a square in a mask of this shape into one in the picture."""
    rows, columns = picture.shape[:2]
    centre = complex((column + 0.5) * columns / shape[1], (row + 0.5) * rows / shape[0])
    return Place(centre, complex(side * (math.sqrt(rows * columns) / _PIXELS)))
