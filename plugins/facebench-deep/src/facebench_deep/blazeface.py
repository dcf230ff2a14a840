"""A detector that searches a picture with both BlazeFace networks."""

from collections.abc import Mapping
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Le

from facebench_deep.blazeface_networks import FULL, SHORT, Range
from facebench_deep.published import BAZAREVSKY_2019, FULL_RANGE, SHORT_RANGE
from facebench_deep.search import Search
from facebench_deep.squares import Face, Pyramid, Square

_CANDIDATE = 0.4
_CLOSE_LOOKS = ((SHORT, 2.0), (FULL, 3.5))
"""Each network, with the side of the square that it is shown in sides of the face."""

_TILE_MARGIN, _TURN_MARGIN = 0.15, 0.25

_PLAIN = 0.7
"""Between scans, a face of this confidence is followed by the short range alone."""


class BlazeFace(Search):
    """Google's BlazeFace networks: faces from profile to profile, with six key points.

    Both ranges see the whole picture, and the full range sees tiles of it too. Each candidate is
    then turned upright and shown closely to both, whose mean score is its confidence. A picture
    with no clear upright face is also searched sideways and upside down.

    The key points are the eyes, the nose's tip, the mouth and the ears.

    Parameters
    ----------
    threshold
        The least confidence. A face that only a tile shows needs 0.15 more, and one that only a
        turned view shows 0.25 more.
    smallest
        The side of the smallest face to look for, as a share of the picture's longer side. Halving
        it makes four times as many tiles, until they reach the picture's own resolution.
    """

    name = "blazeface"
    suggested: ClassVar[Mapping[str, str]] = {"detection": "blazeface"}
    weight_files = (SHORT_RANGE, FULL_RANGE)
    citations = (BAZAREVSKY_2019,)
    trained_on = SHORT_RANGE.trained_on

    _smallest_in_tile = 0.06
    _least_tile = FULL.pixels

    def __init__(
        self,
        threshold: Annotated[float, Ge(0.1), Le(0.95)] = 0.5,
        smallest: Annotated[float, Ge(0.002), Le(1)] = 0.012,
    ) -> None:
        self.threshold = threshold
        self.smallest = smallest

    @property
    def _likely(self) -> float:
        return self.threshold + _TILE_MARGIN

    @property
    def _clear(self) -> float:
        return self.threshold + _TURN_MARGIN

    def _in_whole(self, picture: Pyramid, square: Square) -> list[Face]:
        return self._large_in(picture, square) + self._small_in(picture, square)

    def _large_in(self, picture: Pyramid, square: Square) -> list[Face]:
        return SHORT.faces(picture, square, _CANDIDATE)

    def _small_in(self, picture: Pyramid, tile: Square) -> list[Face]:
        return FULL.faces(picture, tile, _CANDIDATE)

    def _look_closely(self, picture: Pyramid, square: Square) -> Face | None:
        """Average what both networks see, so that a box doesn't depend on its tile."""
        looks = [face for each in _CLOSE_LOOKS if (face := _look(picture, square, *each))]
        if not looks:
            return None
        scores = [face.score for face in looks]
        centre, side = np.average([face.square for face in looks], axis=0, weights=scores).tolist()
        keypoints = np.average([face.keypoints for face in looks], axis=0, weights=scores)
        return Face(Square(centre, side), sum(scores) / len(_CLOSE_LOOKS), keypoints)

    def _follow(self, picture: Pyramid, square: Square, confidence: float) -> Face | None:
        face = _look(picture, square, *_CLOSE_LOOKS[0]) if confidence >= _PLAIN else None
        return face if face and face.score >= _PLAIN else self._look_closely(picture, square)


def _look(picture: Pyramid, square: Square, network: Range, span: float) -> Face | None:
    seen = network.faces(picture, square.times(span), 0.2)
    return next((face for face in seen if face.is_framed_by(square)), None)
