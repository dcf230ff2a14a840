"""The search of a picture or a clip that the pretrained detectors share."""

import cmath
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np

from facebench import Box, Detection, Detector, Pictures
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.squares import Face, Pyramid, Square

_TILE_OVERLAP = 0.2
_TILE_RATIO = 2.5
_WIDER = 1.6

_TILES_A_SCAN = 3
_ODD_VIEWS = (_WIDER, 1j, -1j, -1)
"""The factors on the whole picture's square, of which each scan of a clip takes the next."""


class Search(PinnedWeights, Detector, ABC):
    """Shows a network the views of a picture in which it may find a face.

    The first view is the whole picture. If that has no face, a wider view follows, for a face that
    fills the picture. If it has no clear upright face, the picture is turned by each quarter.
    Tiles show the small faces. Each further view is one more chance of a false face, so what only
    it shows must be surer.
    """

    photo_side = None

    threshold: float
    smallest: float

    _smallest_in_tile: ClassVar[float]
    """The side of the smallest face that the network finds in a tile, as a share of the tile's."""
    _least_tile: ClassVar[int]
    """The side in pixels below which a tile would show no more."""

    @property
    @abstractmethod
    def _likely(self) -> float:
        """The least confidence of a face that only a tile or the wider view shows."""

    @property
    @abstractmethod
    def _clear(self) -> float:
        """The least confidence of a face that only a turned view shows."""

    @abstractmethod
    def _in_whole(self, picture: Pyramid, square: Square) -> Iterable[Face]:
        """Find candidates in a square that holds the whole picture."""

    @abstractmethod
    def _large_in(self, picture: Pyramid, square: Square) -> Iterable[Face]:
        """Find the candidates that are large in a square, at little cost."""

    @abstractmethod
    def _small_in(self, picture: Pyramid, tile: Square) -> Iterable[Face]:
        """Find the candidates that are small in a square."""

    @abstractmethod
    def _look_closely(self, picture: Pyramid, square: Square) -> Face | None:
        """Find the face that a square roughly frames, however doubtful."""

    def _at_a_glance(self, picture: Pyramid) -> list[Face]:
        """Find a photo's large faces at less cost than the search, if the main one is obvious."""
        return []

    def _confirm(self, picture: Pyramid, candidate: Face, threshold: float) -> Face | None:
        """Give a candidate its final box and confidence, which must then reach the threshold."""
        return self._look_closely(picture, candidate.square)

    def _follow(self, picture: Pyramid, square: Square, confidence: float) -> Face | None:
        """Find a face again between scans, given its latest confidence."""
        return self._look_closely(picture, square)

    def _is_settled(self, face: Face, picture: Pyramid) -> bool:
        """Whether a face needs no tile to show it better."""
        return True

    def _may_hide_more(self, picture: Pyramid, faces: Sequence[Face]) -> bool:
        """Whether a picture with these faces is worth searching in tiles."""
        return True

    def detect(self, frame: Pictures) -> list[Detection]:
        picture = Pyramid(frame)
        return [face.detection for face in self._with_small(picture, self._large(picture))]

    def detect_in_photo(self, photo: Pictures, everyone: bool = False) -> list[Detection]:
        def by_prominence(faces: Iterable[Face]) -> list[Face]:
            return sorted(faces, key=lambda face: -face.detection.prominence(photo))

        picture = Pyramid(photo)
        obvious = self._at_a_glance(picture)
        large = obvious or self._large(picture)
        faces = by_prominence(large or self._with_small(picture, []))
        if everyone and large:  # the main face stays the one that a quick search gives
            all_faces = self._with_small(picture, self._large(picture) if obvious else large)
            faces = [faces[0], *by_prominence(_elsewhere(all_faces, faces[:1]))]
        return [face.detection for face in faces]

    def detect_in_clip(
        self, frame: Pictures, expected: Sequence[Detection], scan: int | None
    ) -> list[Detection]:
        picture, faces = Pyramid(frame), []
        for known in expected:
            square = Square.around(known.box, cmath.rect(1, math.radians(known.roll)))
            if scan is None:
                face = self._follow(picture, square, known.confidence)
            else:
                face = self._look_closely(picture, square)
            if face:
                faces.append(face)
        if scan == 0:
            faces += self._with_small(picture, self._large(picture))
        elif scan is not None:
            faces += self._in_turn(picture, scan, faces)
        return [face.detection for face in faces]

    def search(self, frame: Pictures, boxes: Sequence[Box]) -> list[Detection | None]:
        picture = Pyramid(frame)
        faces = (self._look_closely(picture, Square.around(box)) for box in boxes)
        return [face.detection if face else None for face in faces]

    def _large(self, picture: Pyramid) -> list[Face]:
        """Find the faces that show in the whole picture, the surest first."""
        whole = picture.whole
        faces = self._confirmed(picture, self._in_whole(picture, whole), self.threshold)
        if not faces:
            wider = self._large_in(picture, whole.times(_WIDER))
            faces = self._confirmed(picture, wider, self._likely)
        if not any(face.score >= self._clear and face.square.quarters == 0 for face in faces):
            views = (whole.times(1j**quarters) for quarters in (1, 2, 3))
            turned = (face for view in views for face in self._in_whole(picture, view))
            faces = distinct([*faces, *self._confirmed(picture, turned, self._clear)])
        return faces

    def _with_small(self, picture: Pyramid, faces: list[Face]) -> list[Face]:
        """Add the faces that show in tiles."""
        if not self._may_hide_more(picture, faces):
            return faces
        tried: set[int] = set()
        # Small faces lie as the clearest one does, which the first tiles may be the first to show.
        while (quarters := faces[0].square.quarters if faces else 0) not in tried:
            tried.add(quarters)
            tiles = (tile.times(1j**quarters) for tile in self._tiles(picture))
            small = (face for tile in tiles for face in self._small_in(picture, tile))
            settled = [
                face
                for face in faces
                if face.square.quarters == quarters and self._is_settled(face, picture)
            ]
            new = self._confirmed(picture, _elsewhere(small, settled), self._likely)
            faces = distinct([*faces, *new])
        return faces

    def _in_turn(self, picture: Pyramid, scan: int, known: Sequence[Face]) -> list[Face]:
        """Find new faces in the whole picture, and in the few other views whose turn it is."""
        odd_view = picture.whole.times(_ODD_VIEWS[scan % len(_ODD_VIEWS)])
        tiles = list(self._tiles(picture))
        rounds = math.ceil(len(tiles) / _TILES_A_SCAN) or 1
        small = (
            f for tile in tiles[scan % rounds :: rounds] for f in self._small_in(picture, tile)
        )
        faces = list(known)
        for candidates, threshold in (
            (self._in_whole(picture, picture.whole), self.threshold),
            (small, self._likely),
            (self._large_in(picture, odd_view), self._clear if odd_view.quarters else self._likely),
        ):
            faces += self._confirmed(picture, _elsewhere(candidates, faces), threshold)
        return faces[len(known) :]

    def _tiles(self, picture: Pyramid) -> Iterator[Square]:
        """Cover a picture with overlapping squares, of ever smaller sizes."""
        longer = max(picture.width, picture.height)
        finest = max(self._least_tile, longer * self.smallest / self._smallest_in_tile)
        levels = math.ceil(math.log(longer / finest, _TILE_RATIO) - 0.3)
        for side in np.geomspace(longer, finest, max(levels, 0) + 1)[1:].tolist():
            across, down = (_centres(length, side) for length in (picture.width, picture.height))
            yield from (Square(complex(x, y), complex(side)) for y in down for x in across)

    def _confirmed(
        self, picture: Pyramid, candidates: Iterable[Face], threshold: float
    ) -> list[Face]:
        faces = (self._confirm(picture, candidate, threshold) for candidate in distinct(candidates))
        return distinct(face for face in faces if face and face.score >= threshold)


def distinct(faces: Iterable[Face]) -> list[Face]:
    """Keep the surest face in each place, the surest first."""
    ranked = sorted(faces, key=lambda face: -face.score)
    squares = np.reshape([face.square for face in ranked], (-1, 2))
    kept, is_free = [], np.ones(len(ranked), bool)
    for row, face in enumerate(ranked):
        if is_free[row]:
            kept.append(face)
            is_free &= ~face.is_at(Square(*squares.T))
    return kept


def _elsewhere(faces: Iterable[Face], known: Sequence[Face]) -> list[Face]:
    """Leave out the faces that lie where known ones do."""
    places = Square(*np.reshape([face.square for face in known], (-1, 2)).T)
    return [face for face in faces if not face.is_at(places).any()]


def _centres(length: int, side: float) -> list[float]:
    if length <= side:
        return [length / 2]
    count = 1 + math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)))
    return [side / 2 + (length - side) * step / (count - 1) for step in range(count)]
