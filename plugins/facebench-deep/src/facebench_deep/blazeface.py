"""A detector that searches a picture with both BlazeFace networks."""

import cmath
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from facebench import Box, Detection, Detector, Pictures
from facebench_deep.blazeface_networks import FULL, SHORT, Face, Range
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.published import BAZAREVSKY_2019, FULL_RANGE, SHORT_RANGE
from facebench_deep.squares import Pyramid, Square, as_pairs

_CANDIDATE = 0.4
_CLOSE_LOOKS = ((SHORT, 2.0), (FULL, 3.5))
"""Each network, with the side of the square that it is shown in sides of the face."""

# Each further view is one more chance of a false face, so what only it shows must be surer.
_TILE_MARGIN, _TURN_MARGIN = 0.15, 0.25

_SMALLEST_IN_TILE = 0.06
_TILE_OVERLAP = 0.2
_TILE_RATIO = 2.5
_WIDER = 1.6

_TILES_A_SCAN = 3
_ODD_VIEWS = ((_WIDER, _TILE_MARGIN), *((turn, _TURN_MARGIN) for turn in (1j, -1j, -1)))
_PLAIN = 0.7
"""Between scans, a face of this confidence is followed by the short range alone."""


class BlazeFace(PinnedWeights, Detector):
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
    weight_files = (SHORT_RANGE, FULL_RANGE)
    citations = (BAZAREVSKY_2019,)
    trained_on = SHORT_RANGE.trained_on
    photo_side = None

    def __init__(
        self,
        threshold: Annotated[float, Ge(0.1), Le(0.95)] = 0.5,
        smallest: Annotated[float, Ge(0.002), Le(1)] = 0.012,
    ) -> None:
        self.threshold = threshold
        self.smallest = smallest

    def detect(self, frame: Pictures) -> list[Detection]:
        picture = Pyramid(frame)
        return list(map(_detection, self._with_small(picture, self._large(picture))))

    def detect_in_photo(self, photo: Pictures, everyone: bool = False) -> list[Detection]:
        def by_prominence(faces: Iterable[Face]) -> list[Face]:
            return sorted(faces, key=lambda face: -_detection(face).prominence(photo))

        picture = Pyramid(photo)
        large = self._large(picture)
        faces = by_prominence(large or self._with_small(picture, []))
        if everyone and large:  # the main face stays the one that a quick search gives
            others = (f for f in self._with_small(picture, large) if not f.is_at(faces[0].square))
            faces = [faces[0], *by_prominence(others)]
        return list(map(_detection, faces))

    def detect_in_clip(
        self, frame: Pictures, expected: Sequence[Detection], scan: int | None
    ) -> list[Detection]:
        if not expected and scan is None:
            return []
        picture = Pyramid(frame)
        followed = (_follow(picture, face, quickly=scan is None) for face in expected)
        faces = [face for face in followed if face]
        if scan == 0:
            faces += self._with_small(picture, self._large(picture))
        elif scan is not None:
            faces += self._in_turn(picture, scan, faces)
        return list(map(_detection, faces))

    def search(self, frame: Pictures, boxes: Sequence[Box]) -> list[Detection | None]:
        picture = Pyramid(frame)
        squares = (Square(complex(*box.centre), complex(max(box.side, 1))) for box in boxes)
        faces = (_look_closely(picture, square) for square in squares)
        return [_detection(face) if face else None for face in faces]

    def _large(self, picture: Pyramid) -> list[Face]:
        """Find the faces that show in the whole picture, the surest first."""
        centre = complex(picture.width, picture.height) / 2
        whole = Square(centre, complex(max(picture.width, picture.height)))
        likely, clear = (self.threshold + margin for margin in (_TILE_MARGIN, _TURN_MARGIN))

        def seen_in(side: complex) -> list[Face]:
            square = Square(centre, side)
            return [
                face for each in (SHORT, FULL) for face in each.faces(picture, square, _CANDIDATE)
            ]

        faces = _confirmed(picture, seen_in(whole.side), self.threshold)
        if not faces:  # one may fill the picture
            wider = SHORT.faces(picture, Square(centre, _WIDER * whole.side), _CANDIDATE)
            faces = _confirmed(picture, wider, likely)
        if not any(face.score >= clear and _quarters(face) == 0 for face in faces):
            turned = (face for quarters in (1, 2, 3) for face in seen_in(whole.side * 1j**quarters))
            faces = _distinct([*faces, *_confirmed(picture, turned, clear)])
        return faces

    def _with_small(self, picture: Pyramid, faces: list[Face]) -> list[Face]:
        """Add the faces that show in tiles."""
        tried: set[int] = set()
        # Small faces lie as the clearest one does, which the first tiles may be the first to show.
        while (quarters := _quarters(faces[0]) if faces else 0) not in tried:
            tried.add(quarters)
            tiles = (tile._replace(side=tile.side * 1j**quarters) for tile in self._tiles(picture))
            small = (face for tile in tiles for face in FULL.faces(picture, tile, _CANDIDATE))
            known = [face.square for face in faces if _quarters(face) == quarters]
            new = [face for face in small if not any(map(face.is_at, known))]
            faces = _distinct([*faces, *_confirmed(picture, new, self.threshold + _TILE_MARGIN)])
        return faces

    def _in_turn(self, picture: Pyramid, scan: int, known: Sequence[Face]) -> list[Face]:
        """Find new faces in the whole picture, and in the few other views whose turn it is."""
        centre = complex(picture.width, picture.height) / 2
        whole = Square(centre, complex(max(picture.width, picture.height)))
        turn, odd_margin = _ODD_VIEWS[scan % len(_ODD_VIEWS)]
        tiles = list(self._tiles(picture))
        rounds = math.ceil(len(tiles) / _TILES_A_SCAN) or 1
        faces = list(known)
        for margin, views in (
            (0, [(SHORT, whole), (FULL, whole)]),
            (_TILE_MARGIN, [(FULL, tile) for tile in tiles[scan % rounds :: rounds]]),
            (odd_margin, [(SHORT, Square(centre, turn * whole.side))]),
        ):
            seen = (f for network, view in views for f in network.faces(picture, view, _CANDIDATE))
            new = [face for face in seen if not any(face.is_at(old.square) for old in faces)]
            faces += _confirmed(picture, new, self.threshold + margin)
        return faces[len(known) :]

    def _tiles(self, picture: Pyramid) -> Iterator[Square]:
        """Cover a picture with overlapping squares, of ever smaller sizes."""
        longer = max(picture.width, picture.height)
        finest = max(FULL.pixels, longer * self.smallest / _SMALLEST_IN_TILE)
        levels = math.ceil(math.log(longer / finest, _TILE_RATIO) - 0.3)
        for side in np.geomspace(longer, finest, max(levels, 0) + 1)[1:].tolist():
            across, down = (_centres(length, side) for length in (picture.width, picture.height))
            yield from (Square(complex(x, y), complex(side)) for y in down for x in across)


def _centres(length: int, side: float) -> list[float]:
    if length <= side:
        return [length / 2]
    count = 1 + math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)))
    return [side / 2 + (length - side) * step / (count - 1) for step in range(count)]


def _confirmed(picture: Pyramid, candidates: Iterable[Face], threshold: float) -> list[Face]:
    faces: list[Face] = []
    for candidate in _distinct(candidates):
        face = _look_closely(picture, candidate.square)
        if face and face.score >= threshold:
            faces.append(face)
    return _distinct(faces)


def _follow(picture: Pyramid, expected: Detection, quickly: bool) -> Face | None:
    side = cmath.rect(max(expected.box.side, 1), math.radians(expected.roll))
    square = Square(complex(*expected.box.centre), side)
    if quickly and expected.confidence >= _PLAIN:
        face = _look(picture, square, *_CLOSE_LOOKS[0])
        if face and face.score >= _PLAIN:
            return face
    return _look_closely(picture, square)


def _look(picture: Pyramid, square: Square, network: Range, span: float) -> Face | None:
    seen = network.faces(picture, Square(square.centre, span * square.side), 0.2)
    alike = (face for face in seen if 0.5 < abs(face.square.side / square.side) < 2)
    return next((face for face in alike if face.is_at(square)), None)


def _look_closely(picture: Pyramid, square: Square) -> Face | None:
    """Average what both networks see around a square, so that a box doesn't depend on its tile."""
    looks = [face for each in _CLOSE_LOOKS if (face := _look(picture, square, *each))]
    if not looks:
        return None
    scores = [face.score for face in looks]
    centre, side = np.average([face.square for face in looks], axis=0, weights=scores).tolist()
    keypoints = np.average([face.keypoints for face in looks], axis=0, weights=scores)
    return Face(Square(centre, side), sum(scores) / len(_CLOSE_LOOKS), keypoints)


def _distinct(faces: Iterable[Face]) -> list[Face]:
    """Keep the surest face in each place, the surest first."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if not any(face.is_at(known.square) for known in kept):
            kept.append(face)
    return kept


def _quarters(face: Face) -> int:
    """Give the nearest number of quarter turns."""
    return round(_roll(face) / 90) % 4


def _roll(face: Face) -> float:
    return math.degrees(cmath.phase(face.square.side))


def _detection(face: Face) -> Detection:
    keypoints = tuple((x, y) for x, y in as_pairs(face.keypoints).tolist())
    return Detection(face.square.box, face.score, roll=_roll(face), keypoints=keypoints)
