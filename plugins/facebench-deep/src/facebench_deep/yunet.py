"""YuNet as a detector, and as an aligner to ArcFace's template."""

from collections.abc import Sequence
from typing import Annotated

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
_SMALLEST, _SMALL = 10, 16
"""In those pixels: the smallest face that it was trained on, and one that a tile shows better."""
_MOST_ZOOM = 2

_CLOSE_PIXELS, _CLOSE_SPAN = 128, 1.6
"""The side of a close look, in the network's pixels and in sides of the face."""

_MIRRORED = [1, 0, 2, 4, 3]
"""For each landmark, the one that it becomes in a mirror."""

_DOUBTFUL, _CANDIDATE = 0.2, 0.3
_TURNED_CANDIDATE = 0.5
_TILE_MARGIN = 0.05
_CLEAR = 0.9
"""OpenCV's default threshold. The network takes most upside-down faces for upright ones of less."""


class YuNet(Search):
    """YuNet: faces from profile to profile, with five landmarks. It needs ONNX Runtime only.

    The network sees the whole picture. One of more than 640 pixels is shrunk to 512, and
    doubtful small faces in it are looked at closely. If that shows no face or a very small one,
    the network sees tiles too. A picture with no clear upright face is also searched sideways and
    upside down. The box reaches from the hairline to the chin.

    The key points are the eyes, the nose's tip and the mouth's corners, each pair from the left.

    Parameters
    ----------
    threshold
        The least confidence. A face that only a tile shows needs 0.05 more, and one that only a
        turned view shows needs 0.9. For average precision, the maker uses 0.02.
    smallest
        The side of the smallest face that the tiles look for, as a share of the picture's longer
        side. Halving it makes four times as many, until they show the picture enlarged twice.
    """

    name = "yunet"
    weight_files = (YUNET,)
    citations = (WU_2023,)
    trained_on = YUNET.trained_on

    _smallest_in_tile = _SMALLEST / _PIXELS
    _least_tile = 256

    def __init__(
        self,
        threshold: Annotated[float, Ge(0.01), Le(0.95)] = 0.7,
        smallest: Annotated[float, Ge(0.002), Le(1)] = 0.012,
    ) -> None:
        self.threshold = threshold
        self.smallest = smallest

    @property
    def _likely(self) -> float:
        return self.threshold + _TILE_MARGIN

    @property
    def _clear(self) -> float:
        return max(self.threshold, _CLEAR)

    def _in_whole(self, picture: Pyramid, square: Square) -> list[Face]:
        return self._seen(picture, square, _zoom(square))

    def _large_in(self, picture: Pyramid, square: Square) -> list[Face]:
        return self._seen(picture, square, 2 * _CLOSE_PIXELS / abs(square.side))

    def _small_in(self, picture: Pyramid, tile: Square) -> list[Face]:
        return self._seen(picture, tile, min(_PIXELS / abs(tile.side), _MOST_ZOOM))

    def _seen(self, picture: Pyramid, square: Square, zoom: float) -> list[Face]:
        threshold = self.threshold
        if square.quarters:
            threshold = _TURNED_CANDIDATE
        elif _zoom(picture.whole) < 1:
            threshold = min(threshold, _CANDIDATE)
        return faces_in(picture.pixels, square, zoom, threshold)

    def _look_closely(self, picture: Pyramid, square: Square) -> Face | None:
        faces = _close_look(picture.pixels, square)
        return next((face for face in faces if face.is_framed_by(square)), None)

    def _confirm(self, picture: Pyramid, candidate: Face) -> Face | None:
        """Look again at a doubtful small face, and at a turned one, which must be clearest so."""
        if candidate.square.quarters == 0:
            if candidate.score >= self.threshold or self._is_settled(candidate, picture):
                return candidate
            return self._look_closely(picture, candidate.square)
        turns = (candidate.square.times(1j**quarters) for quarters in range(4))
        looks = filter(None, (self._look_closely(picture, square) for square in turns))
        clearest = max(looks, key=lambda face: face.score, default=None)
        return clearest if clearest and clearest.square.quarters else None

    def _is_settled(self, face: Face, picture: Pyramid) -> bool:
        return abs(face.square.side) * _zoom(picture.whole) >= _SMALL

    def _may_hide_more(self, picture: Pyramid, faces: Sequence[Face]) -> bool:
        return not (faces and all(self._is_settled(face, picture) for face in faces))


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
    return meant_by(square, _close_look(picture, square, voting=True))


def _zoom(whole: Square) -> float:
    """Give the scale of a whole picture: its own, unless it is very small or large."""
    side = abs(whole.side)
    return _PIXELS / side if side > _UNSHRUNK else max(_CLOSE_PIXELS / side, 1)


def _close_look(picture: Pictures, square: Square, *, voting: bool = False) -> list[Face]:
    view = square.times(_CLOSE_SPAN)
    # Rounding the view out to whole pixels must not add a row of the network's cells.
    return faces_in(picture, view, _CLOSE_PIXELS / (abs(view.side) + 2), _DOUBTFUL, voting=voting)
