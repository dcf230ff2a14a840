"""The recognition models of the library insightface."""

import functools
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from facebench import FloatArray, ParameterError, Pictures, View
from facebench_deep.arcface import ArcFacePoints
from facebench_deep.pretrained import UNKNOWN_DATA, NamedWeights, is_offline


class InsightFace(NamedWeights):
    """Any recognition model of the library insightface, which downloads its own packs.

    facebench detects and aligns the faces, as for every other row. The vectors are those of the
    model's ``get_feat``. InsightFace's packs are for non-commercial research only.

    Parameters
    ----------
    model
        The name of a pack, such as "buffalo_l" or "buffalo_s", a pack's folder, or an .onnx file.
    template
        The name of an aligner, or "unaligned".
    """

    name = "insightface"
    trained_on = UNKNOWN_DATA
    in_grid = False
    threaded = False  # the library's session has threads of its own

    def __init__(self, model: str = "buffalo_l", template: str = ArcFacePoints.name) -> None:
        self.model = model
        self.template = template

    @property
    def view(self) -> View:  # type: ignore[override]
        """The pictures that it wants."""
        template = None if self.template == "unaligned" else self.template
        return View(112, colour=True, template=template)

    def check(self) -> None:
        super().check()
        self.files()

    def files(self) -> Sequence[Path]:
        path = self._path()
        files = [path] if path.is_file() else sorted(path.rglob("*.onnx"))
        if not files or files[0].suffix != ".onnx":
            raise ParameterError(
                f"{path} is not an ONNX file or a model pack. Set insightface.model to one."
            )
        return files

    def megabytes(self) -> float:
        """Give the size of the recognition model, without the rest of its pack."""
        return Path(_recogniser(self._path(), self.fingerprint()).model_file).stat().st_size / 1e6

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        recogniser = _recogniser(self._path(), self.fingerprint())
        # One face at a time, as the library does, since many files fix the batch at that.
        as_bgr = (np.ascontiguousarray(face[..., ::-1]) for face in X)
        return np.array([recogniser.get_feat(face).ravel() for face in as_bgr], np.float32)

    def _path(self) -> Path:
        """Find the file or the pack, and have the library download a pack that is absent."""
        named = Path(self.model).expanduser()
        if named.exists() or named.suffix or len(named.parts) != 1:
            return named.absolute()
        pack = Path.home() / ".insightface" / "models" / self.model
        try:
            if not pack.exists():
                _download(self.model)
        except Exception as error:
            raise ParameterError(
                f"There is no {pack}, and it can't be downloaded: {error}. Set insightface.model "
                "to a pack's folder, or to an .onnx file."
            ) from error
        return pack


def _download(pack: str) -> None:
    if is_offline():
        raise OSError("FACEBENCH_OFFLINE is set")
    from insightface.utils import ensure_available

    with redirect_stdout(sys.stderr):
        ensure_available("models", pack)


@functools.lru_cache(maxsize=1)  # a data set of clips comes one clip at a time
def _recogniser(path: Path, fingerprint: str) -> Any:
    from insightface.app import FaceAnalysis
    from insightface.model_zoo import get_model

    with redirect_stdout(sys.stderr):
        if path.is_file():
            model = get_model(str(path))
        else:
            pack = FaceAnalysis(str(path), allowed_modules=["detection", "recognition"])
            model = pack.models.get("recognition")
    if getattr(model, "taskname", None) != "recognition":
        raise ParameterError(f"insightface finds no recognition model in {path}. Name another.")
    return model
