"""Aligners, which map a face's landmarks to fixed positions in a view."""

from collections.abc import Sequence
from typing import ClassVar

from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, Pictures
from facebench.base.part import Part


class Aligner(Part):
    """Finds the landmarks of a template, which a `View` names by this part's `name`.

    The core cuts the view by the similarity transform that best maps the landmarks to the template.
    It first rotates a tilted face upright, and calls `landmarks` from several threads at once.
    """

    template: ClassVar[Sequence[tuple[float, float]]]
    """The x and y of two or more landmarks in an aligned picture, as fractions of its width."""

    black_border: ClassVar[bool] = False
    """Whether a view is black where it reaches past the picture. If not, the edge is repeated."""

    def landmarks(self, picture: Pictures, box: Box) -> FloatArray | None:
        """Find the template's landmarks on one face.

        Parameters
        ----------
        picture : (height, width, 3), RGB
        box
            Roughly where the face is: a detector's box, a given one or, for a crop, all of it.

        Returns
        -------
        (n_landmarks, 2) or None
            x and y in pixels, with the first pixel's centre at (0.5, 0.5). With None, the core
            crops the box without alignment.
        """
        raise NotImplementedError
