"""Telling a whole photo from a face crop like those that a model was fitted on.

A new picture is taken whole if it has the rows and columns of a training crop, is under 80 pixels,
or shows a face of at least 0.6 of its side. That limit drops to three quarters of the training
faces' size, if that is less.

A picture with only smaller faces is framed if it is unusually wide, or if one face is certain and
padding the picture reveals no large one. Any other picture is taken whole if padding reveals a
large face, and otherwise counts as having no face.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from facebench.base.detection import Detection
from facebench.base.kinds import Pictures
from facebench.io.photos import Photo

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

    def faces_to_frame(
        self, photo: Photo, locate: Callable[[Photo], list[Detection]]
    ) -> list[Detection] | None:
        """Search a picture, and decide whether it is a whole photo.

        Parameters
        ----------
        photo
        locate
            Finds all faces of a photo.

        Returns
        -------
        list of Detection or None
            None if the picture is to be taken whole. Empty for a failure to acquire.
        """
        rows, columns = photo.shape

        def has_large(faces: list[Detection], area: int) -> bool:
            least_area = self.smallest_face**2 * area
            return any(face.box.width * face.box.height >= least_area for face in faces)

        faces = locate(photo)
        if has_large(faces, rows * columns):
            return None
        widest = max(1, *(width / height for height, width in self.shapes))
        if faces and columns / rows >= _WIDE * widest:
            return faces
        # A search that stops at an eye or a mouth has missed the face that fills the picture.
        copy = photo.working_copy()
        if has_large(locate(Photo(with_margin(copy))), copy[..., 0].size):
            return None
        if any(face.confidence >= self.least_confidence for face in faces):
            return faces
        return [] if self.needs_face else None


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
