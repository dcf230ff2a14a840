"""Where a face is, and resampling a picture around it.

Points are complex numbers x + iy, with y down, so a rotation and a scale together are one product.
"""

import cmath
import math
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from facebench.base.detection import Box, Detection
from facebench.base.kinds import Pictures
from facebench.preprocessing.crops import crop_picture
from facebench.preprocessing.warps import bounding_sides, sample_bilinear


class Place(NamedTuple):
    """A square that may be tilted. `side` is the vector along its top edge."""

    centre: complex
    side: complex

    @classmethod
    def of(cls, box: Box, roll: float = 0) -> Self:
        """Return the square with a box's centre and area.

        Parameters
        ----------
        box
        roll
            The clockwise rotation, in degrees.
        """
        side = cmath.rect(math.sqrt(box.width * box.height), math.radians(roll))
        return cls(complex(*box.centre), side)

    def detection(self, confidence: float) -> Detection:
        """Convert the square to a detection.

        Parameters
        ----------
        confidence
            From 0 to 1.

        Returns
        -------
        Detection
            With an upright box, and the tilt as its `roll`.
        """
        box = box_at(self, Box(-0.5, -0.5, 1, 1))
        return Detection(box, confidence, roll=math.degrees(cmath.phase(self.side)))

    def within(self, outer: "Place") -> "Place":
        """Convert from relative coordinates to those of the picture.

        Parameters
        ----------
        outer
            This place is measured from its centre, in units of its side.

        Returns
        -------
        Place
            In the coordinates that `outer` has.
        """
        return Place(outer.centre + outer.side * self.centre, outer.side * self.side)


def box_at(place: Place, window: Box, zoom: float = 1) -> Box:
    """Return a window around a place, without its tilt.

    Parameters
    ----------
    place
    window
        From the place's centre, in units of its side.
    zoom
        The factor by which the result is scaled, as for a larger copy of the picture.

    Returns
    -------
    Box
        In pixels.
    """
    centre = zoom * (place.centre + place.side * complex(*window.centre))
    width, height = (zoom * abs(place.side) * side for side in window[2:])
    return Box(centre.real - width / 2, centre.imag - height / 2, width, height)


def overlap(first: Box, second: Box) -> float:
    """Return the intersection over union (IoU) of two boxes.

    Parameters
    ----------
    first, second

    Returns
    -------
    float
        From 0 to 1.
    """
    width = min(first.x + first.width, second.x + second.width) - max(first.x, second.x)
    height = min(first.y + first.height, second.y + second.height) - max(first.y, second.y)
    shared = max(width, 0) * max(height, 0)
    return shared and shared / (first.width * first.height + second.width * second.height - shared)


def same_face(first: Box, second: Box) -> bool:
    """Return whether two boxes are around one face, allowing for other box conventions.

    Parameters
    ----------
    first, second

    Returns
    -------
    bool
        True if they share half of the smaller one, and their areas differ at most 16-fold.
    """
    smaller, larger = sorted(box.width * box.height for box in (first, second))
    ratio = overlap(first, second)
    shared = ratio * (smaller + larger) / (1 + ratio)
    return shared >= smaller / 2 and larger <= 16 * smaller


def resample(picture: Pictures, centre: complex, step: complex, shape: tuple[int, int]) -> Pictures:
    """Crop a rotated and scaled rectangle, with anti-aliasing.

    Parameters
    ----------
    picture : (rows, columns) or (rows, columns, 3), uint8
    centre
        Of the rectangle, as x + iy in the picture's pixels.
    step
        The vector from an output pixel to its right neighbour, in the same form.
    shape : (height, width)

    Returns
    -------
    (height, width) or (height, width, 3), uint8
    """
    scale, turn = abs(step), step / abs(step)
    # Shrinking first, while upright, avoids aliasing.
    rows, columns = map(math.ceil, bounding_sides(turn, 1j * turn, shape))
    x = min(max(centre.real, 0), picture.shape[1]) - scale * columns / 2
    y = min(max(centre.imag, 0), picture.shape[0]) - scale * rows / 2
    upright = crop_picture(picture, (rows, columns), Box(x, y, scale * columns, scale * rows))
    if turn == 1:
        return upright
    middle = complex(columns, rows) / 2
    return np.asarray(sample_bilinear(Image.fromarray(upright), middle, turn, 1j * turn, shape))
