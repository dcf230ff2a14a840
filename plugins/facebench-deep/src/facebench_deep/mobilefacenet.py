"""MobileFaceNet: a small face embedding that runs in ONNX Runtime."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from facebench import FloatArray, Pictures, Representation, View
from facebench.base import Calibrated
from facebench_deep.batches import in_batches, network_input
from facebench_deep.engines import onnx_session
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.published import CHEN_2018, MOBILEFACENET
from facebench_deep.yunet import YuNetPoints

_SIDE = 112
# ImageNet's, for red, green and blue levels of 0 to 255.
_MEAN = (123.675, 116.28, 103.53)
_STD = (58.395, 57.12, 57.375)


class MobileFaceNet(PinnedWeights, Representation, Calibrated):
    """MobileFaceNet, trained to tell faces apart: 128 numbers from an aligned colour picture.

    It was trained on MS-Celeb-1M, which Microsoft has withdrawn, and which may hold the people of
    any test set of celebrities. The file is from the repository foamliu/MobileFaceNet, to which a
    contributor exported it. Compare the vectors by their cosine. They are the network's own, and
    tend to be longer for a clearer face.
    """

    name = "mobilefacenet"
    weight_files = (MOBILEFACENET, *YuNetPoints.weight_files)
    citations = (CHEN_2018,)
    trained_on = MOBILEFACENET.trained_on
    suggested: ClassVar[Mapping[str, str]] = {
        "verification": "mobilefacenet+cosine",
        "identity": "mobilefacenet+cosine+nearest",
        **dict.fromkeys(("classification", "regression"), "mobilefacenet+cosine+ridge"),
    }
    # Among LFW's people, and among those whom it finds most alike: see reports/deep/galleries.md.
    impostor_scores: ClassVar[Mapping[str, Sequence[tuple[float, float]]]] = {
        "running-mean": ((-1.405, 0.072), (-1.334, 0.108))
    }
    cluster_threshold: ClassVar[float] = 0.45  # see reports/deep/clustering.md
    view = View(_SIDE, colour=True, template=YuNetPoints.name)
    threaded = True

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        session = _session()

        def embed(face: Pictures) -> FloatArray:
            batch = network_input(face, (_SIDE, _SIDE), _MEAN, _STD)
            return np.asarray(session.run(None, {"input0": batch})[0])

        return in_batches(embed, X, size=1)  # the file's batch size is fixed


@functools.cache
def _session() -> Any:
    return onnx_session(MOBILEFACENET.fetch())
