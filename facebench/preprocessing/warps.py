"""Cutting rotated and scaled rectangles out of pictures.

Points are complex numbers x + iy, with y down, so a rotation and a scale together are one product.
`sample_bilinear` is the only warp. It would alias, so its callers shrink before or after it, each
with the filter that the features of stored models depend on.
"""

import math

import numpy as np
from PIL import Image

from facebench.base.kinds import Array


def sample_bilinear(
    image: Image.Image, centre: complex, across: complex, down: complex, shape: tuple[int, int]
) -> Image.Image:
    """Sample a grid around `centre`, whose points lie `across` and `down` from their neighbours."""
    height, width = shape
    corner = centre - (across * width + down * height) / 2
    matrix = (across.real, down.real, corner.real, across.imag, down.imag, corner.imag)
    return image.transform(
        (width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )


def inside_picture(
    picture_shape: tuple[int, int], centre: complex, across: complex, shape: tuple[int, int]
) -> Array:
    """Mark the points of such a grid, with square cells, that lie within a picture."""
    rows, columns = (np.arange(side) + (1 - side) / 2 for side in shape)
    points = centre + across * (columns + 1j * rows[:, None])
    height, width = picture_shape
    x, y = points.real, points.imag
    return np.asarray((x >= 0) & (x <= width) & (y >= 0) & (y <= height))


def bounding_sides(across: complex, down: complex, shape: tuple[int, int]) -> tuple[float, float]:
    """Return the height and width of the upright rectangle around such a grid."""
    height, width = shape
    return (
        abs(across.imag) * width + abs(down.imag) * height,
        abs(across.real) * width + abs(down.real) * height,
    )


def warp(
    picture: Array, centre: complex, across: complex, down: complex, shape: tuple[int, int]
) -> Array:
    """Sample such a grid, repeating the picture's edge and averaging where it shrinks."""
    shrink = max(1, int(min(abs(across), abs(down)) / 2))
    reach_y, reach_x = (side / 2 + 2 * shrink for side in bounding_sides(across, down, shape))
    top, bottom = math.floor(centre.imag - reach_y), math.ceil(centre.imag + reach_y)
    left, right = math.floor(centre.real - reach_x), math.ceil(centre.real + reach_x)
    patch = picture[max(top, 0) : bottom, max(left, 0) : right]
    if min(top, left) < 0 or patch.shape[:2] != (bottom - top, right - left):
        rows, columns = np.arange(top, bottom), np.arange(left, right)
        patch = picture.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    # Sampling as densely as the patch does, and averaging afterwards, avoids aliasing.
    n_across, n_down = (max(1, round(abs(step) / shrink)) for step in (across, down))
    dense = sample_bilinear(
        Image.fromarray(np.ascontiguousarray(patch)).reduce(shrink),
        (centre - complex(left, top)) / shrink,
        across / (shrink * n_across),
        down / (shrink * n_down),
        (shape[0] * n_down, shape[1] * n_across),
    )
    return np.asarray(dense.reduce((n_across, n_down)))
