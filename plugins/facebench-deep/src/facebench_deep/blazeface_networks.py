"""One pass of either BlazeFace network, decoded as MediaPipe's graphs do it."""

import functools
from dataclasses import dataclass

import numpy as np

from facebench import Box
from facebench.base import Array
from facebench_deep.engines import run_tflite
from facebench_deep.published import FULL_RANGE, SHORT_RANGE
from facebench_deep.squares import Face, Pyramid, Square, meant_by, overlaps
from facebench_deep.weights import WeightsFile

_OVERLAP = 0.3
_FRONTAL_EYES = 0.35
"""In sides of the box. Eyes that are closer than this are seen from the side."""

_SURROUNDINGS = 1.6
_DOUBTFUL = 0.3


@dataclass(frozen=True)
class Range:
    """A network, the side of its input, and for each grid its cells a side and anchors a cell."""

    file: WeightsFile
    pixels: int
    grids: tuple[tuple[int, int], ...]

    @functools.cached_property
    def _anchors(self) -> Array:
        centres = [(np.arange(cells) + 0.5) / cells for cells, _ in self.grids]
        pairs = zip(centres, self.grids, strict=True)
        return np.concatenate([np.repeat(c + 1j * c[:, None], count) for c, (_, count) in pairs])

    def faces(self, picture: Pyramid, square: Square, threshold: float = 0.5) -> list[Face]:
        """Find the faces in a square of a picture, the surest first.

        The key points are the eyes, the nose's tip, the mouth and the ears.
        """
        offsets, logits = run_tflite(self.file, 2 * picture.cut(square, self.pixels) - 1)
        scores = 1 / (1 + np.exp(-np.clip(logits[:, 0], -80, 80)))
        rows = np.flatnonzero((scores >= threshold) & (offsets[:, 2] > 0) & (offsets[:, 3] > 0))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # A row is the centre, the width and height, and six key points.
        found = offsets[rows].astype(float).view(complex) / self.pixels
        found[:, [0, *range(2, 8)]] += self._anchors[rows, None]
        scores, faces = scores[rows], []
        while len(found):
            same = overlaps(found[:, 0], found[:, 1]) > _OVERLAP
            mean = np.average(found[same], axis=0, weights=scores[same])
            side = (mean[1].real + mean[1].imag) / 2
            own = Square(complex(square.points(mean[0])), square.side * side * _turn(mean, side))
            faces.append(Face(own, float(scores[0]), square.points(mean[2:])))
            found, scores = found[~same], scores[~same]
        return faces


SHORT = Range(SHORT_RANGE, 128, ((16, 2), (8, 6)))
FULL = Range(FULL_RANGE, 192, ((48, 1),))


def face_in(picture: Pyramid, box: Box) -> Face | None:
    """Find the face that a rough box means, by the short range."""
    rough = Square.around(box)
    return meant_by(rough, SHORT.faces(picture, rough.times(_SURROUNDINGS), _DOUBTFUL))


def _turn(face: Array, side: float) -> complex:
    """Give the eyes' direction. In a profile they coincide, and the face is taken as upright."""
    eyes = complex(face[3] - face[2])
    direction = eyes + 2 * max(0.0, _FRONTAL_EYES * side - abs(eyes))
    return direction / abs(direction) if direction else 1
