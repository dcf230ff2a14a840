"""dlib's face embedding and its alignment, run without dlib itself."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from facebench import Aligner, Box, FloatArray, Pictures, Representation, View
from facebench.base import Array, Calibrated
from facebench_deep.batches import in_batches, network_input
from facebench_deep.blazeface_networks import face_in
from facebench_deep.dlib_files import Forests, read_forests, read_layers
from facebench_deep.dlib_resnet import MEAN, SIDE, STD, resnet_graph
from facebench_deep.engines import onnx_session
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.published import FIVE_POINTS, KING_2009, RESNET, SHORT_RANGE
from facebench_deep.squares import Pyramid, Square, as_pairs

# From dlib's get_face_chip_details: the outer and inner corner of the eye on the picture's right,
# those of the other eye, and the base of the nose.
_POINTS = (
    (0.8595674595992, 0.2134981538014),
    (0.6460604764104, 0.2289674387677),
    (0.1205750620789, 0.2137274526848),
    (0.3340850613712, 0.2290642403242),
    (0.4901123135679, 0.6277975316475),
)
_PADDING = 0.25

_loading = threading.Lock()


class DlibChip(PinnedWeights, Aligner):
    """dlib's face chip: the corners of the eyes and the base of the nose.

    The predictor needs a close box, so BlazeFace first looks for the face within the rough one.
    """

    name = "dlib-chip"
    weight_files = (FIVE_POINTS, SHORT_RANGE)
    citations = (KING_2009,)
    template = tuple(
        ((_PADDING + x) / (1 + 2 * _PADDING), (_PADDING + y) / (1 + 2 * _PADDING))
        for x, y in _POINTS
    )

    def landmarks(self, picture: Pictures, box: Box) -> FloatArray | None:
        if not (face := face_in(Pyramid(picture), box)):
            return None
        # The box of a face that looks up or down is off, so start with the eyes in their place.
        eyes = face.square.points(_forests().mean_shape[:4].mean())
        centre = face.square.centre + complex(face.keypoints[:2].mean() - eyes)
        return as_pairs(five_points(picture, face.square._replace(centre=centre)))


class Dlib(PinnedWeights, Representation, Calibrated):
    """dlib's ResNet, trained to tell faces apart: 128 numbers from an aligned colour picture.

    It was trained on 3 million faces of 7,485 people, from FaceScrub, VGG Face and the web. Its
    maker left LFW's people out, but it may know other celebrities. The vectors are dlib's own,
    whose maker takes a Euclidean distance below 0.6 for the same person.
    """

    name = "dlib"
    weight_files = (RESNET, *DlibChip.weight_files)
    citations = (KING_2009,)
    trained_on = RESNET.trained_on
    suggested: ClassVar[Mapping[str, str]] = {
        "verification": "dlib+cosine",
        **dict.fromkeys(("identity", "classification", "regression"), "dlib+rbf+ridge"),
    }
    # Among LFW's people, and among those whom it finds most alike: see reports/deep/galleries.md.
    impostor_scores: ClassVar[Mapping[str, Sequence[tuple[float, float]]]] = {
        "running-mean": ((-0.572, 0.060), (-0.455, 0.065))
    }
    cluster_threshold: ClassVar[float] = 0.94  # see reports/deep/clustering.md
    view = View(SIDE, colour=True, template=DlibChip.name)
    threaded = True

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        with _loading:
            session = _session()

        def embed(chips: Pictures) -> FloatArray:
            (vectors,) = session.run(None, {"chips": network_input(chips, (SIDE, SIDE), MEAN, STD)})
            return np.asarray(vectors[:, :, 0, 0])

        return in_batches(embed, X)


def five_points(picture: Pictures, square: Square) -> Array:
    """Run dlib's shape predictor on a face's box, which unlike dlib's own may be turned.

    Parameters
    ----------
    picture : (height, width, 3), RGB
    square
        Its corners are the centres of the box's corner pixels.

    Returns
    -------
    (5,), complex
    """
    forests = _forests()
    height, width = picture.shape[:2]
    shape = forests.mean_shape.astype(complex)
    spread = shape - shape.mean()
    trees, n_splits = np.arange(forests.pairs.shape[1]), forests.pairs.shape[2]
    for cascade, (anchors, offsets) in enumerate(
        zip(forests.anchors, forests.offsets, strict=True)
    ):
        similarity = np.vdot(spread, shape) / np.vdot(spread, spread)
        probes = square.points(shape[anchors] + similarity * offsets)
        x, y = np.floor(probes.real).astype(int), np.floor(probes.imag).astype(int)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        levels = picture[y * inside, x * inside].sum(axis=1, dtype=int) // 3 * inside
        nodes = np.zeros_like(trees)
        for _ in range(n_splits.bit_length()):
            first, second = levels[forests.pairs[cascade, trees, nodes]].T
            nodes = 2 * nodes + 2 - (first - second > forests.thresholds[cascade, trees, nodes])
        shape += forests.leaves[cascade, trees, nodes - n_splits].sum(axis=0)
    return square.points(shape)


def _forests() -> Forests:
    with _loading:
        return _read_forests()


@functools.cache
def _read_forests() -> Forests:
    return read_forests(FIVE_POINTS.fetch().read_bytes())


@functools.cache
def _session() -> Any:
    return onnx_session(resnet_graph(read_layers(RESNET.fetch().read_bytes())))
