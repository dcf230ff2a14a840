"""Telling a whole photo from a face crop like those that a model was fitted on."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from facebench.base.detection import Detection
from facebench.base.kinds import Pictures

CLEAR = 0.65
"""A confidence that false faces, such as an eye socket in harsh light, seldom reach."""

SMALLEST_PHOTO = 80
"""The square root of the least area in which a face is searched for."""

_WIDE = 1.25
"""A picture this much wider than a square, and than every training crop, is unlike a crop."""


class TrainingCrops(NamedTuple):
    """What is known of the ready-made crops that a model was fitted on."""

    shapes: tuple[tuple[int, int], ...]
    """Every pair of rows and columns among them."""

    smallest_face: float
    """The least side of a face in such a crop, as a share of the square root of its area."""

    least_confidence: float
    """That a smaller face must have, since an eye or a mouth can pass for one."""

    needs_face: bool = False
    """Whether the detector found their faces, so that a new picture without one gets no answer."""

    checks_every_picture: bool = False
    """Whether that also holds for pictures that are shaped like them, and so for the crops."""

    def may_be_photo(self, shape: tuple[int, int]) -> bool:
        """Return whether a picture is worth searching.

        Parameters
        ----------
        shape
            Its rows and columns.

        Returns
        -------
        bool
        """
        return shape not in self.shapes and shape[0] * shape[1] >= SMALLEST_PHOTO**2

    def is_photo(
        self,
        picture: Pictures,
        faces: Sequence[Detection],
        locate: Callable[[Pictures], Sequence[Detection]],
    ) -> bool:
        """Return whether there is clear evidence that a picture is no crop.

        Parameters
        ----------
        picture : (rows, columns, 3), RGB
        faces
            Those found in it.
        locate
            Finds the main faces of another picture.

        Returns
        -------
        bool
        """
        rows, columns = picture.shape[:2]
        if not faces or self._fills(picture, faces):
            return False
        widest = max(1, *(width / height for height, width in self.shapes))
        if columns / rows >= _WIDE * widest:
            return True
        if all(face.confidence < self.least_confidence for face in faces):
            return False
        return not self.is_filled(picture, faces, locate)

    def is_filled(
        self,
        picture: Pictures,
        faces: Sequence[Detection],
        locate: Callable[[Pictures], Sequence[Detection]],
    ) -> bool:
        """Return whether a face fills a picture, as it does a training crop.

        Parameters
        ----------
        picture, faces, locate
            As for `is_photo`.

        Returns
        -------
        bool
        """
        # A search that stops at an eye or a mouth has missed the face that fills the picture.
        return self._fills(picture, faces) or self._fills(picture, locate(with_margin(picture)))

    def _fills(self, picture: Pictures, faces: Sequence[Detection]) -> bool:
        limit = self.smallest_face * math.sqrt(picture.shape[0] * picture.shape[1])
        return any(face.box.side >= limit for face in faces)


def with_margin(picture: Pictures) -> Pictures:
    """Pad a picture by a quarter, since a detector misses a face that touches the edges.

    Parameters
    ----------
    picture : (rows, columns) or (rows, columns, 3)

    Returns
    -------
    array
        With the edge pixels repeated on every side.
    """
    margin = min(picture.shape[:2]) // 4
    widths = [(margin, margin), (margin, margin), (0, 0)]
    return np.pad(picture, widths[: picture.ndim], mode="edge")
