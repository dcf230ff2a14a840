"""Measures of a face image's quality. Higher is better."""

from typing import ClassVar

import numpy as np
from scipy import ndimage
from sklearn.preprocessing import normalize

from facebench import Box, FaceCropper, FloatArray, InputError, Method, Part, Samples, View
from facebench.base import Array
from facebench.preprocessing import in_view
from facebench_tasks.recognisers import installed_default, learns

_SIDE = 112


class QualityMeasure(Part):
    """Predicts how useful a face is for recognition. In a chain, it follows the recogniser."""

    role = "quality measure"
    reads_pictures: ClassVar[bool] = True

    view: View | None = None
    """The faces that `score` gets, if not the protocol's grey crops."""

    def read(self, samples: Samples, method: Method) -> Array:
        """Gather what `score` needs. This runs in the main process.

        Parameters
        ----------
        samples
            Those that are tested.
        method
            The row's, with the recogniser's representations.

        Returns
        -------
        (n_faces, ...)
            By default the faces in the `view`.
        """
        return in_view(samples, self.view)

    def score(self, faces: Array, vectors: FloatArray) -> Array:
        """Measure the quality of some faces.

        Parameters
        ----------
        faces : (n_faces, ...)
            The output of `read`.
        vectors : (n_faces, n_features)
            The recogniser's.

        Returns
        -------
        (n_faces,)
            Higher is better, and NaN is the lowest. By default, the output of `read`.
        """
        return faces


class EmbeddingLength(QualityMeasure):
    """The length of the recogniser's vector, which many networks make longer for a clearer face."""

    name = "embedding-length"
    reads_pictures = False

    def score(self, faces: Array, vectors: FloatArray) -> Array:
        return np.asarray(np.linalg.norm(vectors, axis=1))


class MirrorAgreement(QualityMeasure):
    """The cosine between the recogniser's vectors for a face and for its mirror image."""

    name = "mirror-agreement"

    def read(self, samples: Samples, method: Method) -> Array:
        (branch,) = method.branches
        if isinstance(branch.view, str) or learns(method):
            raise InputError("it needs a recogniser that reads pictures, and learns nothing")
        mirrored = in_view(samples, branch.view)[:, :, ::-1].copy()
        for representation in branch.representations:
            mirrored = representation.transform(mirrored)
        return mirrored

    def score(self, faces: Array, vectors: FloatArray) -> Array:
        return np.asarray(np.vecdot(normalize(faces), normalize(vectors)))


class Sharpness(QualityMeasure):
    """The variance of the Laplacian of the grey face, at 112 pixels."""

    name = "sharpness"
    view = View(_SIDE)

    def score(self, faces: Array, vectors: FloatArray) -> Array:
        return np.array([ndimage.laplace(face / 255).var() for face in faces])


class FaceSize(QualityMeasure):
    """The side of the face's box in its picture or, for a face crop, that of the picture."""

    name = "face-size"

    def read(self, samples: Samples, method: Method) -> Array:
        if not samples.source or (sides := samples.source.sides()) is None:
            raise InputError("this data doesn't say how large its faces were")
        return sides


class DetectorConfidence(QualityMeasure):
    """A detector's confidence in the cropped face, or 0 if it sees none.

    Parameters
    ----------
    detector
        One that needs no training. By default `yunet` if it is installed, and else `cascade`.
    """

    name = "detector-confidence"
    view = View(_SIDE, colour=True)

    def __init__(self, detector: str | None = None) -> None:
        self.detector = detector

    def read(self, samples: Samples, method: Method) -> Array:
        finder = FaceCropper.of(self.detector or installed_default("photo-detector", "")).finder
        faces = in_view(samples, self.view)
        found = (finder.detector.search(face, [Box(0, 0, _SIDE, _SIDE)])[0] for face in faces)
        return np.array([detection.confidence if detection else 0 for detection in found])


class RandomQuality(QualityMeasure):
    """Random numbers: the row that a useful measure must beat.

    Parameters
    ----------
    random_state
        Seeds them.
    """

    name = "random-quality"
    reads_pictures = False

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def score(self, faces: Array, vectors: FloatArray) -> Array:
        return np.random.default_rng(self.random_state).random(len(faces))


class GivenQuality(QualityMeasure):
    """The scores of a file of ``--predictions``."""

    reads_pictures = False

    def read(self, samples: Samples, method: Method) -> Array:
        return samples.predictions[self.name]
