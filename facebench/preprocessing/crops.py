"""Cutting a face out of a picture, by its box or by its eyes.

Coordinates are in pixels from the top left corner of the upright picture, so the first pixel's
centre is at (0.5, 0.5). A size is (height, width).
"""

import math
from typing import TypeAlias

import numpy as np
from PIL import Image

from facebench.base.detection import Box
from facebench.base.kinds import Pictures
from facebench.errors import InputError
from facebench.preprocessing.warps import warp

Size: TypeAlias = int | tuple[int, int]
"""The side of a square, or (height, width)."""

Eyes: TypeAlias = tuple[tuple[float, float], tuple[float, float]]
"""The (x, y) of the eye on the picture's left, then of the other."""

EYE_SPAN = 0.5
"""The distance between aligned eyes, as a fraction of the crop's width."""

EYE_LEVEL = 0.3
"""The y of aligned eyes, as a fraction of the crop's height."""

_MAX_OVERSIZE = 4


def height_and_width(size: Size) -> tuple[int, int]:
    """Return a size as (height, width)."""
    return size if isinstance(size, tuple) else (size, size)


def crop_picture(
    picture: Pictures, size: Size, box: Box | None = None, eyes: Eyes | None = None
) -> Pictures:
    """Stretch a box, or the whole picture, to a size; or align the eyes, if they are given.

    Where the crop extends beyond the picture, the picture's edge is repeated.

    Parameters
    ----------
    picture : (rows, columns) or (rows, columns, 3), uint8
    size : int or (height, width)
    box
        In the picture's pixels.
    eyes
        The (x, y) of the eye on the picture's left, then of the other. They override `box`.

    Returns
    -------
    (height, width) or (height, width, 3), uint8
    """
    height, width = height_and_width(size)
    if eyes is not None:
        picture, box = _aligned(picture, height, width, eyes), None
    elif box is not None:
        picture, box = _padded(picture, box)
    corners = box and (box.x, box.y, box.x + box.width, box.y + box.height)
    image = Image.fromarray(picture)
    return np.array(image.resize((width, height), Image.Resampling.BICUBIC, corners))


def crop_box(frame: Pictures, box: Box, size: int) -> Pictures:
    """Cut a box out of a frame, as a grey square.

    Parameters
    ----------
    frame : (rows, columns, 3), RGB
    box
        In the frame's pixels.
    size
        The side of the result, in pixels.

    Returns
    -------
    (size, size), uint8
    """
    # Slicing the surroundings first avoids converting and padding the whole frame.
    last = np.array(frame.shape[1::-1]) - 1
    corners = np.array([box[:2], np.add(box[:2], box[2:])]) + np.array([[-4], [4]])
    (left, top), (right, bottom) = np.clip(corners, 0, last).astype(int).tolist()
    grey = np.asarray(Image.fromarray(frame[top : bottom + 1, left : right + 1]).convert("L"))
    return crop_picture(grey, size, box._replace(x=box.x - left, y=box.y - top))


def check_box(box: Box, shape: tuple[int, ...]) -> None:
    """Raise `InputError` unless a box overlaps a picture of this shape, and isn't far larger."""
    rows, columns = shape[:2]
    x, y, width, height = box
    overlaps = -width < x < columns and -height < y < rows
    if not (overlaps and all(0 < side <= _MAX_OVERSIZE * max(rows, columns) for side in box[2:])):
        raise InputError(
            f"The box of {width:g} x {height:g} at ({x:g}, {y:g}) doesn't fit a picture of "
            f"{columns} x {rows}. Give its top left corner, width and height in pixels."
        )


def _padded(picture: Pictures, box: Box) -> tuple[Pictures, Box]:
    """Extend a picture until it holds the box, and move the box with it."""
    check_box(box, picture.shape)
    rows, columns = picture.shape[:2]
    x, y, width, height = map(float, box)
    left, top = max(0, math.ceil(-x)), max(0, math.ceil(-y))
    right, bottom = max(0, math.ceil(x + width - columns)), max(0, math.ceil(y + height - rows))
    if left or top or right or bottom:
        # One more pixel on the far sides keeps rounding from pushing the box out again.
        margins = [(top, bottom + 1), (left, right + 1), (0, 0)][: picture.ndim]
        picture = np.pad(picture, margins, mode="edge")
    return picture, Box(x + left, y + top, width, height)


def _aligned(picture: Pictures, height: int, width: int, eyes: Eyes) -> Pictures:
    """Rotate, scale and shift the eyes to their positions, at a multiple of the size.

    Sampling at least as densely as the picture does, and shrinking afterwards, avoids aliasing.
    """
    rows, columns = picture.shape[:2]
    left, right = (complex(*eye) for eye in eyes)
    if left == right or not all(0 <= x <= columns and 0 <= y <= rows for x, y in eyes):
        raise InputError(f"The eyes {eyes} aren't two points in a picture of {columns} x {rows}.")
    step = (right - left) / (EYE_SPAN * width)
    centre = (left + right) / 2 + 1j * step * height * (0.5 - EYE_LEVEL)
    density = math.ceil(abs(step))
    step, shape = step / density, (height * density, width * density)
    # Pillow would round 8-bit samples down.
    planes = np.moveaxis(np.atleast_3d(picture), 2, 0).astype(np.float32)
    warped = np.dstack([warp(plane, centre, step, 1j * step, shape) for plane in planes])
    return np.asarray(warped + 0.5, np.uint8).reshape(shape + picture.shape[2:])
