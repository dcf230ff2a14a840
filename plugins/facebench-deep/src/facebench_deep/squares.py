"""Showing a network a square of a picture, which may be turned or stick out.

Points are complex numbers x + iy, with y down, so a turn and a scale together are one product.
"""

import cmath
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from facebench import Box, Detection, FloatArray, Pictures
from facebench.base import Array


class Square(NamedTuple):
    """A square in a picture. `side` is the vector along its top edge."""

    centre: complex
    side: complex

    @classmethod
    def around(cls, box: Box, turn: complex = 1 + 0j) -> Self:
        """Give the square on a box's longer side."""
        return cls(complex(*box.centre), max(box.side, 1) * turn)

    def times(self, factor: complex) -> "Square":
        """Scale and turn the square about its centre."""
        return Square(self.centre, factor * self.side)

    @property
    def roll(self) -> float:
        """Its clockwise turn, in degrees."""
        return math.degrees(cmath.phase(self.side))

    @property
    def quarters(self) -> int:
        """The nearest number of quarter turns."""
        return round(self.roll / 90) % 4

    def points(self, shares: Array) -> Array:
        """Turn points in shares of the square, from its top left corner, into the picture's."""
        return np.asarray(self.centre + self.side * (shares - (0.5 + 0.5j)))

    @property
    def box(self) -> Box:
        """The square without its turn."""
        side = abs(self.side)
        return Box(self.centre.real - side / 2, self.centre.imag - side / 2, side, side)


@dataclass(frozen=True)
class Face:
    """A network's answer, in the picture's pixels."""

    square: Square
    """On the box's longer side, and turned as the face is."""
    score: float
    keypoints: Array
    """(n,) complex, starting with the eyes."""
    proportions: tuple[float, float] = (1, 1)
    """The box's width and height, as shares of the square's side."""

    @property
    def detection(self) -> Detection:
        """The face as facebench takes it."""
        centre, side = self.square
        width, height = (abs(side) * share for share in self.proportions)
        box = Box(centre.real - width / 2, centre.imag - height / 2, width, height)
        keypoints = tuple((x, y) for x, y in as_pairs(self.keypoints).tolist())
        return Detection(box, self.score, roll=self.square.roll, keypoints=keypoints)

    def is_at(self, other: Square) -> Array:
        """Tell whether either square's centre lies well within the other, which may hold arrays."""
        reach = np.maximum(abs(self.square.side), abs(other.side)) * min(self.proportions) / 2
        return np.asarray(abs(self.square.centre - other.centre) < reach)

    def is_framed_by(self, square: Square) -> bool:
        """Tell whether the face has about the place and the size of a square."""
        return 0.5 < abs(self.square.side / square.side) < 2 and bool(self.is_at(square))


class Pyramid:
    """A (height, width, 3) picture and its halvings, each made when it is first needed."""

    def __init__(self, picture: Pictures) -> None:
        self.pixels = picture
        self.height, self.width = picture.shape[:2]
        self._levels: list[Image.Image] = []

    @property
    def whole(self) -> Square:
        """The upright square that just holds the picture."""
        return Square.around(Box(0, 0, self.width, self.height))

    def halved(self, times: int) -> Image.Image:
        """Give the picture after so many halvings."""
        if not self._levels:
            self._levels.append(Image.fromarray(self.pixels))
        while len(self._levels) <= times:
            self._levels.append(self._levels[-1].reduce(2))
        return self._levels[times]

    def cut(self, square: Square, pixels: int) -> FloatArray:
        """Give (pixels, pixels, 3) levels from 0 to 1, which are black outside the picture."""
        level = max(0, math.floor(math.log2(abs(square.side) / pixels)))
        step = square.side / (pixels * 2**level)
        corner = (square.centre - square.side * (0.5 + 0.5j)) / 2**level
        matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
        cut = self.halved(level).transform(
            (pixels, pixels), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return np.asarray(np.asarray(cut) * np.float32(1 / 255))


def meant_by(rough: Square, faces: Iterable[Face]) -> Face | None:
    """Choose the face that a rough box means: a sure one that fills it, near its centre."""

    def fit(face: Face) -> float:
        off_centre = abs(face.square.centre - rough.centre) / abs(rough.side)
        return face.score * min(abs(face.square.side / rough.side), 1) * (1 - 2 * off_centre)

    return max((face for face in faces if fit(face) > 0), key=fit, default=None)


def overlaps(centres: Array, sizes: Array) -> Array:
    """Give each box's intersection over union with the first. A size is width + i height."""
    middle, size = (np.ascontiguousarray(each[:, None]).view(float) for each in (centres, sizes))
    low, high = middle - size / 2, middle + size / 2
    shared = np.maximum(np.minimum(high, high[0]) - np.maximum(low, low[0]), 0).prod(axis=1)
    areas = size.prod(axis=1)
    return np.asarray(shared / (areas + areas[0] - shared))


def as_pairs(points: Array) -> FloatArray:
    """Turn (n,) complex numbers into (n, 2) x and y."""
    return np.stack([points.real, points.imag], axis=-1)
