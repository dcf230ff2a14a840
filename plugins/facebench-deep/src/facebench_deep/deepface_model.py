"""The recognition models of the library deepface."""

import os
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from facebench import FloatArray, ParameterError, Pictures, Representation, View
from facebench_deep.arcface import ArcFacePoints
from facebench_deep.batches import BATCH
from facebench_deep.dlib import DlibChip
from facebench_deep.pretrained import UNKNOWN_DATA, is_offline, require


class _Model(NamedTuple):
    size: int | tuple[int, int]
    stem: str
    """How the name of its weights' file starts, in deepface's folder."""
    template: str = ArcFacePoints.name


_MODELS = {
    "ArcFace": _Model(112, "arcface_weights"),
    "Buffalo_L": _Model(112, "buffalo_l/webface_r50"),
    "DeepFace": _Model(152, "VGGFace2_DeepFace_weights"),
    "DeepID": _Model((55, 47), "deepid_"),
    "Dlib": _Model(150, "dlib_face_recognition_resnet_model", DlibChip.name),
    "Facenet": _Model(160, "facenet_weights"),
    "Facenet512": _Model(160, "facenet512_weights"),
    "GhostFaceNet": _Model(112, "ghostfacenet_v1"),
    "OpenFace": _Model(96, "openface_weights"),
    "SFace": _Model(112, "face_recognition_sface"),
    "VGG-Face": _Model(224, "vgg_face_weights"),
}
_NEWER_MODEL = _Model(224, "")
"""For any other name. deepface resizes faces to what its model takes."""


class DeepFace(Representation):
    """Any recognition model of the library deepface, which downloads its own weights.

    facebench detects and aligns the faces, as for every other row. The vectors are those of
    ``DeepFace.represent(face, detector_backend="skip")``.

    Parameters
    ----------
    model
        deepface's `model_name`, such as "VGG-Face", "Facenet512", "ArcFace", "SFace" or "Dlib".
    normalization
        deepface's own preparation of the input.
    template
        The name of an aligner, or "unaligned". By default dlib's for "Dlib", and else ArcFace's.
    """

    name = "deepface"
    trained_on = UNKNOWN_DATA
    in_grid = False

    def __init__(
        self,
        model: str = "VGG-Face",
        normalization: Literal[
            "base", "raw", "Facenet", "Facenet2018", "VGGFace", "VGGFace2", "ArcFace"
        ] = "base",
        template: str | None = None,
    ) -> None:
        self.model = model
        self.normalization = normalization
        self.template = template

    @property
    def view(self) -> View:  # type: ignore[override]
        """The pictures that it wants."""
        model = _MODELS.get(self.model, _NEWER_MODEL)
        template = None if self.template == "unaligned" else self.template or model.template
        return View(model.size, colour=True, template=template)

    def check(self) -> None:
        require(self.name, self.name)
        for name in _MODELS.keys() - {self.model}:
            if name.lower() == self.model.lower():
                raise ParameterError(f"deepface.model can't be {self.model}: write it as {name}.")
        if is_offline() and not self._files():
            raise ParameterError(
                f"deepface has no weights for {self.model} in {_folder()}, and FACEBENCH_OFFLINE "
                "is set. Put its file there, or unset that."
            )

    def megabytes(self) -> float:
        """Unknown if there is a file for each of several engines, since deepface picks one."""
        files = self._files()
        is_known = len(files) == 1 and self.model in _MODELS
        return files[0].stat().st_size / 1e6 if is_known else np.nan

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        from deepface.DeepFace import represent

        def embed(faces: Pictures) -> FloatArray:
            as_bgr = list(np.ascontiguousarray(faces[..., ::-1]))
            answers = represent(
                as_bgr, self.model, detector_backend="skip", normalization=self.normalization
            )
            by_face = [answers] if len(faces) == 1 else answers
            return np.array([answer["embedding"] for (answer,) in by_face], np.float32)

        return np.concatenate(
            [embed(X[start : start + BATCH]) for start in range(0, len(X), BATCH)]
        )

    def _files(self) -> list[Path]:
        files = _folder().glob(f"{_MODELS.get(self.model, _NEWER_MODEL).stem}*")
        return [file for file in files if file.suffix not in (".bz2", ".zip")]


def _folder() -> Path:
    return Path(os.environ.get("DEEPFACE_HOME") or Path.home(), ".deepface", "weights")
