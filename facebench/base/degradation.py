"""Degradations, which damage test pictures."""

from typing import ClassVar

import numpy as np

from facebench.base.kinds import Pictures
from facebench.base.part import Part


class Degradation(Part):
    """Damages test pictures, for ``--degrade NAME=LEVELS``.

    It gets each view after cropping, so a level must mean the same at any size: count lengths as
    shares of the picture, or in pixels of a 64-pixel crop. To limit the levels, override
    ``__init__`` and annotate `level`.

    Parameters
    ----------
    level
        How much damage to do.
    """

    levels: ClassVar[tuple[float, ...]] = ()
    """The levels that ``--degrade NAME`` runs, from mild to severe."""

    unit: ClassVar[str] = "level"
    """What a level measures, for tables and plots."""

    steady: ClassVar[bool] = True
    """Whether all frames of a clip get the same random numbers, as an occluder would."""

    def __init__(self, level: float = 1.0) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        """Return a damaged copy of one picture.

        Parameters
        ----------
        picture : (height, width) or (height, width, 3), uint8
        random
            The only source of chance. A sample gets the same numbers at every level and in every
            view.

        Returns
        -------
        array
            Of the same shape and type.
        """
        raise NotImplementedError
