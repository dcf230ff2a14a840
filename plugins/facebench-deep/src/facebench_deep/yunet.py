"""YuNet as a detector, and as an aligner to ArcFace's template."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

from annotated_types import Ge, Le

from facebench import Aligner, Box, FloatArray, Pictures
from facebench_deep.arcface import ArcFacePoints
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.published import WU_2023, YUNET
from facebench_deep.search import Search
from facebench_deep.squares import Face, Pyramid, Square, as_pairs, meant_by
from facebench_deep.yunet_network import faces_in

_UNSHRUNK, _PIXELS = 640, 512
"""The longest side of a picture that the network sees as it is, and that of a larger one's views.
reports/deep/detectors.md says how these and the confidences were chosen."""
_SMALLEST, _SMALL = 10, 18
"""In those pixels: the smallest face that it was trained on, and one that a tile shows better."""
_MOST_ZOOM = 2

_CLOSE_PIXELS, _CLOSE_SPAN = 128, 1.6
"""The side of a close look, in the network's pixels and in sides of the face."""
_EDGE_LOOK = 320, 32
"""Half a face shows best if it is large, and on a grey border of this many pixels."""

_MIRRORED = [1, 0, 2, 4, 3]
"""For each landmark, the one that it becomes in a mirror."""

_DOUBTFUL, _CANDIDATE = 0.2, 0.3
_FURTHER_VIEW = 1.2
_CLEAR = 0.9
"""OpenCV's default threshold. The network takes most upside-down faces for upright ones of less."""


class YuNet(Search):
    """YuNet: faces from profile to profile, with five landmarks. It needs ONNX Runtime only.

    The network sees the whole picture, shrunk to 512 pixels if it has more than 640. A doubtful
    face gets a close look if it is small or cut by the edge. A picture with no clear upright face
    is also searched sideways and upside down. A large photo's main face is first looked for at
    256 pixels. The box reaches from the hairline to the chin.

    The key points are the eyes, the nose's tip and the mouth's corners, each pair from the left.

    Parameters
    ----------
    threshold
        The least confidence. A small face that only a tile or a close look shows needs 1.2 times
        that, and a turned one 0.9. For average precision, the maker uses 0.02.
    smallest
        The side of the smallest face to look for, as a share of the picture's longer side. At the
        default, tiles are searched only if the whole picture shows no face or a very small one,
        and then find faces of two thirds of this size. Below it, they always are. Halving it makes
        four times as many tiles, until they show the picture enlarged twice.
    """

    name = "yunet"
    suggested: ClassVar[Mapping[str, str]] = {"detection": "yunet"}
    weight_files = (YUNET,)
    citations = (WU_2023,)
    trained_on = YUNET.trained_on

    _smallest_in_tile = _SMALL / _PIXELS
    _least_tile = 256

    def __init__(
        self,
        threshold: Annotated[float, Ge(0.01), Le(0.95)] = 0.7,
        smallest: Annotated[float, Ge(0.002), Le(1)] = 0.02,
    ) -> None:
        self.threshold = threshold
        self.smallest = smallest

    @property
    def _likely(self) -> float:
        return min(_FURTHER_VIEW * self.threshold, self._clear)

    @property
    def _clear(self) -> float:
        return max(self.threshold, _CLEAR)

    def _in_whole(self, picture: Pyramid, square: Square) -> list[Face]:
        return self._seen(picture, square, _zoom(square))

    def _large_in(self, picture: Pyramid, square: Square) -> list[Face]:
        return self._seen(picture, square, 2 * _CLOSE_PIXELS / abs(square.side))

    def _small_in(self, picture: Pyramid, tile: Square) -> list[Face]:
        return self._seen(picture, tile, min(_PIXELS / abs(tile.side), _MOST_ZOOM))

    def _at_a_glance(self, picture: Pyramid) -> list[Face]:
        if _zoom(picture.whole) >= 1:
            return []
        faces = self._large_in(picture, picture.whole)
        main = max(faces, key=lambda face: face.detection.prominence(picture.pixels), default=None)
        others = [face for face in faces if face is not main and face.score >= self.threshold]
        if main and main.score < self._clear:
            main = self._look_closely(picture, main.square)
        return [main, *others] if main and main.score >= self._clear else []

    def _seen(self, picture: Pyramid, square: Square, zoom: float) -> list[Face]:
        threshold = _CANDIDATE if square.quarters else min(self.threshold, _CANDIDATE)
        return faces_in(picture.pixels, square, zoom, threshold)

    def _look_closely(self, picture: Pyramid, square: Square) -> Face | None:
        return _framed_by(square, _close_look(picture.pixels, square))

    def _confirm(self, picture: Pyramid, candidate: Face, threshold: float) -> Face | None:
        """Look again at a turned face, and at a doubtful one that is small or cut by the edge."""
        square = candidate.square
        if square.quarters:
            return self._if_turned(picture, square)
        if candidate.score >= threshold:
            return candidate
        if not self._is_settled(candidate, picture):
            face = self._look_closely(picture, square)
            return face if face and face.score >= self._likely else None
        if candidate.detection.box.is_cut(picture.pixels.shape):
            return _framed_by(square, _close_look(picture.pixels, square, *_EDGE_LOOK))
        return None

    def _if_turned(self, picture: Pyramid, square: Square) -> Face | None:
        """Find the face in a turned square, unless it looks clearer at another turn."""
        face = self._look_closely(picture, square)
        if face is None or face.score < self.threshold:
            return None
        rivals = (self._look_closely(picture, square.times(1j**turns)) for turns in (1, 2, 3))
        return None if any(rival and rival.score > face.score for rival in rivals) else face

    def _is_settled(self, face: Face, picture: Pyramid) -> bool:
        return abs(face.square.side) * _zoom(picture.whole) >= _SMALL

    def _may_hide_more(self, picture: Pyramid, faces: Sequence[Face]) -> bool:
        if self.smallest < _SMALLEST / _PIXELS or not faces:
            return True
        return not all(self._is_settled(face, picture) for face in faces)


class YuNetPoints(PinnedWeights, Aligner):
    """ArcFace's five points: the eyes, the nose's tip and the mouth's corners, by YuNet.

    The network looks closely at the box, so the points don't depend on which detector gave it, or
    on the face's size in its photo. One cell's points stray by 5% of the face's size, which costs
    a recogniser much. So they are averaged over the cells, and with those of the mirror image.
    """

    name = "arcface-yunet"
    weight_files = (YUNET,)
    citations = (WU_2023,)
    template = ArcFacePoints.template
    # As in the recognisers' training. A repeated edge makes all tight crops look alike to them.
    black_border = True

    def landmarks(self, picture: Pictures, box: Box) -> FloatArray | None:
        rough = Square.around(box)
        face = _meant_face(picture, rough)
        if face and abs(face.square.side / rough.side) < 0.6:
            face = _meant_face(picture, face.square) or face
        if face is None:
            return None
        width = picture.shape[1]
        square = Square(width - face.square.centre.conjugate(), abs(face.square.side))
        mirrored = _meant_face(picture[:, ::-1], square)
        if mirrored is None:
            return as_pairs(face.keypoints)
        return as_pairs((face.keypoints + width - mirrored.keypoints[_MIRRORED].conj()) / 2)


def _meant_face(picture: Pictures, square: Square) -> Face | None:
    return meant_by(square, _close_look(picture, square))


def _zoom(whole: Square) -> float:
    """Give the scale of a whole picture: its own, unless it is very small or large."""
    side = abs(whole.side)
    return _PIXELS / side if side > _UNSHRUNK else max(_CLOSE_PIXELS / side, 1)


def _close_look(
    picture: Pictures, square: Square, pixels: int = _CLOSE_PIXELS, border: int = 0
) -> list[Face]:
    view = square.times(_CLOSE_SPAN)
    # Rounding the view out to whole pixels must not add a row of the network's cells.
    return faces_in(
        picture, view, pixels / (abs(view.side) + 2), _DOUBTFUL, voting=True, border=border
    )


def _framed_by(square: Square, faces: Sequence[Face]) -> Face | None:
    return next((face for face in faces if face.is_framed_by(square)), None)
