"""Head pose from the face mesh, calibrated on the training people."""

from collections.abc import Mapping
from typing import ClassVar, Self

import numpy as np

from facebench import (
    Aligner,
    Box,
    Branch,
    Classifier,
    FloatArray,
    Method,
    Pictures,
    Recipe,
    Representation,
    View,
)
from facebench.base import Array, Kind
from facebench.io import as_picture
from facebench_deep.batches import in_batches
from facebench_deep.mesh import face_mesh
from facebench_deep.pretrained import PinnedWeights
from facebench_deep.published import FACE_MESH, KARTYNNIK_2019, SHORT_RANGE

_SPAN = 1.6


class Surroundings(Aligner):
    """An upright square around the face's box, with a margin and without stretching."""

    name = "surroundings"
    template = ((0.5 - 0.5 / _SPAN, 0.5), (0.5 + 0.5 / _SPAN, 0.5))

    def landmarks(self, picture: Pictures, box: Box) -> FloatArray:
        x, y = box.centre
        return np.array([(x - box.side / 2, y), (x + box.side / 2, y)])


class MeshAngles(PinnedWeights, Representation):
    """The yaw, pitch and roll of MediaPipe's face mesh: the first half of `facemesh`."""

    name = "mesh-angles"
    weight_files = (FACE_MESH, SHORT_RANGE)
    citations = (KARTYNNIK_2019,)
    trained_on = FACE_MESH.trained_on
    suggested: ClassVar[Mapping[str, str]] = {"pose": "facemesh"}
    view = View(192, colour=True, template=Surroundings.name)
    in_grid = False
    threaded = True

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        height, width = X.shape[1:3]
        box = Box(*np.multiply((width, height) * 2, [(1 - 1 / _SPAN) / 2] * 2 + [1 / _SPAN] * 2))

        def angles(pictures: Pictures) -> FloatArray:
            meshes = (face_mesh(as_picture(picture, colour=True), box) for picture in pictures)
            return np.array([mesh.angles for mesh in meshes], np.float32)

        return in_batches(angles, X)


class Calibration(Classifier):
    """A least-squares line from a few estimates to each angle: the second half of `facemesh`."""

    name = "calibration"
    takes = ("vectors",)
    tasks = ("pose",)
    in_grid = False

    def fit(self, X: Array, y: Array) -> Self:
        X, y = np.asarray(X, float), np.asarray(y, float)
        self.coef_ = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(axis=0))[0]
        self.intercept_ = y.mean(axis=0) - X.mean(axis=0) @ self.coef_
        return self

    def predict(self, X: Array) -> FloatArray:
        return np.asarray(X @ self.coef_ + self.intercept_)


class FaceMesh(Recipe):
    """Head pose from MediaPipe's face mesh, with a linear calibration on the training people.

    The mesh's axes give yaw, pitch and roll, which a line then maps to the labels' own scale. Only
    that line is learned, so a few labelled pictures are enough.
    """

    name = "facemesh"
    tasks = ("pose",)
    citations = (KARTYNNIK_2019,)

    def build(self, task: str, kind: Kind) -> Method:
        return Method(self.name, (Branch((MeshAngles(),)),), Calibration())
