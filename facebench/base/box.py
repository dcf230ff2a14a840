"""A rectangle in a picture. Stored runs hold these, and open without importing any part."""

import math
from typing import NamedTuple


class Box(NamedTuple):
    """A rectangle in pixels, from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> tuple[float, float]:
        """The x and y of the centre."""
        return self.x + self.width / 2, self.y + self.height / 2

    @property
    def side(self) -> float:
        """The longer side."""
        return max(self.width, self.height)

    def is_cut(self, shape: tuple[int, ...]) -> bool:
        """Return whether the box reaches a picture's edge, to within a twentieth of its side.

        Parameters
        ----------
        shape
            The picture's, starting with its rows and columns.

        Returns
        -------
        bool
        """
        right, bottom = shape[1] - self.x - self.width, shape[0] - self.y - self.height
        return min(self.x, self.y, right, bottom) < self.side / 20

    def hits(self, truth: "Box") -> bool:
        """Return whether this box matches a true face, allowing for other box conventions.

        The centres must lie within 0.35 of the true side, and the side be 0.55 to 1.8 times that.

        Parameters
        ----------
        truth
            The ground-truth box.

        Returns
        -------
        bool
        """
        near = math.dist(self.centre, truth.centre) <= 0.35 * truth.side
        return near and 0.55 * truth.side <= self.side <= 1.8 * truth.side
