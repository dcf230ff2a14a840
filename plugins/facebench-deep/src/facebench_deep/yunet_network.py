"""One pass of YuNet, decoded as its maker and OpenCV do it."""

import cmath
import functools
import math
from typing import Any

import numpy as np
from PIL import Image

from facebench import Pictures
from facebench.base import Array
from facebench_deep.engines import onnx_session
from facebench_deep.published import YUNET
from facebench_deep.squares import Face, Square, overlaps

_STRIDES = (8, 16, 32)
_OVERLAP = 0.45
"""The maker's limit for non-maximum suppression."""
_LARGEST_FILTERED = 256
_MOST_TILT = math.radians(44)
"""Landmarks that suggest more are unreliable. Such a face belongs to the next quarter turn."""


def faces_in(
    picture: Pictures,
    square: Square,
    zoom: float,
    threshold: float,
    *,
    voting: bool = False,
    border: int = 0,
) -> list[Face]:
    """Find the faces in the part of a picture that a square covers, the surest first.

    The network takes any shape, and faces that are tilted by up to about 45°. So it is shown
    nothing outside the picture, and the square is turned only by its nearest quarter.

    Parameters
    ----------
    picture : (height, width, 3), RGB
    square
    zoom
        The network's pixels for each of the picture's.
    threshold
        The least confidence.
    voting
        Whether a face's points are the mean over all cells that see it, as in box voting (Gidaris
        and Komodakis 2015). The maker and OpenCV take the surest cell's.
    border
        The width of a grey frame around what the network sees, in its pixels.
    """
    reach = abs(square.side) * (0.5 + 0.5j)
    first, last = square.centre - reach, square.centre + reach
    left, top = max(0, math.floor(first.real)), max(0, math.floor(first.imag))
    part = picture[top : max(0, math.ceil(last.imag)), left : max(0, math.ceil(last.real))]
    if not part.size:
        return []
    rows, columns = part.shape[:2]
    resized = _resized(part, zoom)
    height, width = resized.shape[:2]
    shown = np.rot90(resized, square.quarters)
    if border:
        shown = np.pad(shown, [(border, border), (border, border), (0, 0)], constant_values=128)
    scores, sizes, points = _decoded(shown, threshold, voting)

    turn = 1j**square.quarters
    points = (points - complex(*shown.shape[1::-1]) / 2) * turn
    points = points.real * columns / width + 1j * points.imag * rows / height
    points += complex(left + columns / 2, top + rows / 2)
    return list(map(_face, scores.tolist(), (sizes / zoom).tolist(), points, [turn] * len(scores)))


def _resized(picture: Pictures, zoom: float) -> Pictures:
    if zoom == 1:
        return picture
    if picture.strides[1] < 0:  # mirroring the small result is much faster
        return _resized(picture[:, ::-1], zoom)[:, ::-1]
    image = Image.fromarray(np.ascontiguousarray(picture))
    size = max(1, round(zoom * image.width)), max(1, round(zoom * image.height))
    # In a large view, filtering would take a third of the network's time, and find no more.
    is_rough = zoom < 1 and max(size) > _LARGEST_FILTERED
    resampling = Image.Resampling.NEAREST if is_rough else Image.Resampling.BILINEAR
    factor = max(1, int(1 / zoom))
    box = 0, 0, image.width / factor, image.height / factor
    return np.asarray((image.reduce(factor) if factor > 1 else image).resize(size, resampling, box))


def _decoded(picture: Pictures, threshold: float, voting: bool) -> tuple[Array, Array, Array]:
    """Run the network on a picture as it is.

    Returns
    -------
    scores : (n_faces,)
    sizes : (n_faces,), width + i height
    points : (n_faces, 6), complex
        The box's centre, and the five landmarks.
    """
    height, width = picture.shape[:2]
    padded = [-(-side // _STRIDES[-1]) * _STRIDES[-1] for side in (height, width)]
    planes = np.zeros((1, 3, *padded), np.float32)
    planes[0, ::-1, :height, :width] = picture.transpose(2, 0, 1)
    outputs = _session().run(None, {"input": planes})
    # Each of the four outputs has an array for each stride.
    classes, objects, boxes, landmarks = (
        np.concatenate(outputs[first : first + 3], axis=1)[0] for first in range(0, 12, 3)
    )
    scores = np.sqrt(classes * objects)[:, 0]
    cells = np.flatnonzero(scores >= threshold)
    corners, strides = (each[cells] for each in _grid(*padded))
    offsets = np.hstack([boxes[cells, :2], landmarks[cells]]).astype(float).view(complex)
    scores, points = scores[cells], strides[:, None] * (offsets + corners[:, None])
    sizes = strides * (np.exp(boxes[cells, 2:].astype(float)) @ (1, 1j))
    kept, waiting = [], np.argsort(-scores, kind="stable")
    while len(waiting):
        kept.append(waiting[0])
        is_same = overlaps(points[waiting, 0], sizes[waiting]) > _OVERLAP
        voters, waiting = waiting[is_same], waiting[~is_same]
        if voting:
            points[kept[-1]] = np.average(points[voters], axis=0, weights=scores[voters] ** 2)
    return scores[kept], sizes[kept], points[kept]


@functools.lru_cache(16)
def _grid(height: int, width: int) -> tuple[Array, Array]:
    """Give each cell's column + i row, and its stride, in the order of the network's outputs."""
    grids = [
        (np.arange(width // stride) + 1j * np.arange(height // stride)[:, None]).ravel()
        for stride in _STRIDES
    ]
    return np.concatenate(grids), np.repeat(_STRIDES, list(map(len, grids)))


def _face(score: float, size: complex, points: Array, turn: complex) -> Face:
    centre, left_eye, right_eye, _, left_corner, right_corner = points.tolist()
    # In a profile the eyes coincide, but the way from them to the mouth still shows the roll.
    across = right_eye - left_eye + right_corner - left_corner
    down = left_corner + right_corner - left_eye - right_eye
    tilt = min(max(cmath.phase((across - 1j * down) / turn), -_MOST_TILT), _MOST_TILT)
    side = max(size.real, size.imag)
    square = Square(centre, turn * cmath.rect(side, tilt))
    return Face(square, score, points[1:], (size.real / side, size.imag / side))


@functools.cache
def _session() -> Any:
    return onnx_session(YUNET.fetch())
