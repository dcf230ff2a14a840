"""A multi-pass search, with higher recall and steadier boxes than one pass of a detector.

1. The detector sees the picture at two sizes, then mirrored with a margin, then tilted by ±20°, and
   then in nine tiles if it is large. The first view with a confirmed face ends the search.
2. Each candidate is detected again in four close views. Two must agree, and their boxes are
   averaged.
3. If all faces are wanted, the search goes on for others, down to about half the main one's size.
"""

import cmath
import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from facebench import Detector, Pictures
from facebench.preprocessing import Place, resample

CLEAR = 0.65
"""A confidence that false faces, such as an eye socket in harsh light, seldom reach."""

TILED_FROM = 360


class _Survey(NamedTuple):
    """One view of the whole picture for the detector."""

    pixels: int
    """The square root of the view's area."""

    span: float = 1
    tilt: float = 0
    mirrored: bool = False


# The cheapest and likeliest come first. The wider one finds a face that fills the picture.
_SURVEYS = (
    _Survey(120),
    _Survey(200),
    _Survey(130, span=1.3, mirrored=True),
    _Survey(120, tilt=20),
    _Survey(120, tilt=-20, mirrored=True),
)
_TILE_PIXELS = 170
_LONGEST_ASPECT = 8

_CLOSE_PIXELS = (44, 47, 50, 53)
_CLOSE_SPAN = 1.45
_CONFIRMATIONS = 2
_MOST_CANDIDATES = 6

_SUBJECT_PIXELS, _MOST_PIXELS = 52, 900
_GROUP_TILE, _GROUP_OVERLAP = 240, 70
_OTHER_FACE_CONFIDENCE = 0.6
"""The least confidence in a face other than the subject's."""


class Face(NamedTuple):
    """A face in a picture, and the detector's confidence in it."""

    place: Place
    confidence: float


def search(
    picture: Pictures, detector: Detector, tiled_from: int = TILED_FROM, doubted_below: float = 0
) -> list[Face]:
    """Try views of a grey picture until one has faces that a second detection confirms.

    Parameters
    ----------
    picture : (rows, columns)
    detector
    tiled_from
        A picture is also searched in tiles if the square root of its area is at least this.
    doubted_below
        A face smaller than this share of that root counts only if it is `CLEAR`.

    Returns
    -------
    list of Face
        The subject comes first: see `_by_prominence`.
    """
    if max(picture.shape) > _LONGEST_ASPECT * min(picture.shape):
        return []
    least = doubted_below * abs(_whole(picture).side)
    for candidates in _surveys(picture, detector, tiled_from):
        faces: list[Face] = []
        for candidate in _by_prominence(candidates, picture)[:_MOST_CANDIDATES]:
            face = _confirmed(picture, detector, candidate)
            if not face or any(_same(face.place, known.place) for known in faces):
                continue
            if face.confidence >= CLEAR or abs(face.place.side) >= least:
                faces.append(face)
        if faces:
            return _by_prominence(faces, picture)
    return []


def with_others(picture: Pictures, detector: Detector, found: list[Face]) -> list[Face]:
    """Complete what `search` found with the other faces, down to half the subject's size."""
    if not found:
        return []
    subject, *others = found
    faces = [subject, *(face for face in others if face.confidence >= _OTHER_FACE_CONFIDENCE)]
    step = max(abs(subject.place.side) / _SUBJECT_PIXELS, abs(_whole(picture).side) / _MOST_PIXELS)
    candidates = [
        face
        for region, pixels, aspect in _tiles(picture, step)
        for face in _detect(picture, detector, region, pixels, aspect, mirrored=True)
    ]
    for candidate in sorted(candidates, key=lambda face: -face.confidence):
        if not any(_same(candidate.place, known.place) for known in faces):
            face = _confirmed(picture, detector, candidate)
            new = face and not any(_same(face.place, known.place) for known in faces)
            if face and new and face.confidence >= _OTHER_FACE_CONFIDENCE:
                faces.append(face)
    return [subject, *_by_prominence(faces[1:], picture)]


def _tiles(picture: Pictures, step: float) -> Iterator[tuple[Place, float, float]]:
    """Cover a picture with views that overlap, each pixel of which is `step` of the picture's."""
    spans, centres = [], []
    for length in picture.shape:
        span = min(length, step * _GROUP_TILE)
        count = 1 + math.ceil((length - span) / (step * (_GROUP_TILE - _GROUP_OVERLAP)))
        spans.append(span)
        centres.append(np.linspace(span / 2, length - span / 2, count))
    side = math.sqrt(spans[0] * spans[1])
    for y, x in product(*centres):
        yield Place(complex(x, y), complex(side)), side / step, spans[1] / spans[0]


def _surveys(picture: Pictures, detector: Detector, tiled_from: int) -> Iterator[list[Face]]:
    whole, aspect = _whole(picture), _aspect(picture)
    for view in _SURVEYS:
        if view is _SURVEYS[0] or view.pixels < 1.5 * view.span * abs(whole.side):
            side = whole.side * cmath.rect(view.span, math.radians(view.tilt))
            region = Place(whole.centre, side)
            yield _detect(picture, detector, region, view.pixels, aspect, view.mirrored)
    if abs(whole.side) >= tiled_from:
        rows, columns = picture.shape
        centres = (complex(x * columns, y * rows) for x, y in product((0.25, 0.5, 0.75), repeat=2))
        tiles = (Place(centre, whole.side / 2) for centre in centres)
        yield [f for tile in tiles for f in _detect(picture, detector, tile, _TILE_PIXELS, aspect)]


def _confirmed(picture: Pictures, detector: Detector, face: Face) -> Face | None:
    """Detect a face again at several scales, and average the boxes. None if unconfirmed."""
    region = Place(face.place.centre, face.place.side * _CLOSE_SPAN)
    looks = [
        again
        for turn, pixels in enumerate(_CLOSE_PIXELS)
        for again in _detect(picture, detector, region, pixels, mirrored=turn % 2 == 1)[:1]
    ]
    if len(looks) < _CONFIRMATIONS:
        return None
    places, confidences = zip(face, *looks, strict=True)
    centre, side = np.average(places, axis=0, weights=confidences).tolist()
    return Face(Place(centre, side), sum(confidences) / (1 + len(_CLOSE_PIXELS)))


def _detect(
    picture: Pictures,
    detector: Detector,
    region: Place,
    pixels: float,
    aspect: float = 1,
    mirrored: bool = False,
) -> list[Face]:
    """Run the detector on a region, resampled to an area of `pixels` squared."""
    height, width = (max(1, round(pixels * aspect**power)) for power in (-0.5, 0.5))
    step = region.side / pixels
    view = resample(picture, region.centre, step, (height, width))
    frame = np.broadcast_to(np.atleast_3d(view), (height, width, 3))
    faces = []
    for found in detector.detect(np.array(frame[:, ::-1] if mirrored else frame)):
        centre, side = Place.of(found.box)
        offset = centre - complex(width, height) / 2
        place = Place(-offset.conjugate() if mirrored else offset, side)
        faces.append(Face(place.within(Place(region.centre, step)), found.confidence))
    return faces


def _by_prominence(faces: list[Face], picture: Pictures) -> list[Face]:
    """Sort faces with the likely subject first: large, central and confident."""
    return sorted(
        faces, key=lambda face: -face.place.detection(face.confidence).prominence(picture)
    )


def _same(first: Place, second: Place) -> bool:
    return abs(first.centre - second.centre) < max(abs(first.side), abs(second.side)) / 2


def _whole(picture: Pictures) -> Place:
    rows, columns = picture.shape[:2]
    return Place(complex(columns, rows) / 2, complex(math.sqrt(rows * columns)))


def _aspect(picture: Pictures) -> float:
    return float(picture.shape[1] / picture.shape[0])
