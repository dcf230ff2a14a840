"""What parts whose weights lie in files have in common."""

import os
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from facebench import InputError, ParameterError, Part, Representation
from facebench.base import Array, digest_of
from facebench_deep.weights import WeightsFile, digest

UNKNOWN_DATA = "data unknown to facebench, which may include the test people"

_EXTRAS = {
    "onnx": ("onnx", "onnxruntime"),
    "dinov2": ("torch", "transformers"),
    "deepface": ("deepface", "werkzeug"),
    "insightface": ("insightface",),
}
_ENGINES = {
    ".onnx": ("onnxruntime",),
    ".dat": ("onnx", "onnxruntime"),
    ".tflite": ("ai_edge_litert",),
}
"""The libraries that run each kind of file."""

_WITHOUT_LITERT = (
    " That leaves LiteRT out where it has no wheel, as on Intel Macs. There, use yunet, "
    "mobilefacenet and the template arcface-yunet, which need ONNX Runtime only."
)


def require(extra: str, name: str, modules: Iterable[str] = ()) -> None:
    """Raise `ParameterError` unless some libraries, or all of an extra, are there.

    None is imported.
    """
    if missing := [module for module in modules or _EXTRAS[extra] if not find_spec(module)]:
        advice = _WITHOUT_LITERT if "ai_edge_litert" in missing else ""
        raise ParameterError(
            f"{name} needs {' and '.join(missing)}. Install facebench-deep with its extra "
            f"`{extra}`.{advice}"
        )


def is_offline() -> bool:
    """Return whether the user has forbidden downloads, which other libraries don't know."""
    return os.environ.get("FACEBENCH_OFFLINE", "") not in ("", "0")


class PinnedWeights(Part):
    """A part of the extra `faces`, which runs published weights and no others."""

    weight_files: ClassVar[tuple[WeightsFile, ...]]

    def check(self) -> None:
        engines = {
            engine for file in self.weight_files for engine in _ENGINES[Path(file.name).suffix]
        }
        require("faces", self.name, sorted(engines))
        for file in self.weight_files:
            file.fetch()

    def fingerprint(self) -> str:
        return "+".join(file.sha256[:16] for file in self.weight_files)

    def megabytes(self) -> float:
        """Give the size of its own network, whose file comes before those of any aligner."""
        return self.weight_files[0].fetch().stat().st_size / 1e6


class NamedWeights(Representation):
    """A network that the user names. The cache and stored models both follow its files."""

    threaded = True

    def files(self) -> Sequence[Path]:
        """List the files that the network is read from, or raise `ParameterError`."""
        raise NotImplementedError

    def check(self) -> None:
        require(self.name, self.name)

    def fingerprint(self) -> str:
        return digest_of([digest(path) for path in self.files()])

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.files()) / 1e6

    def export(self) -> dict[str, Array]:
        return {"fingerprint": np.array(self.fingerprint())}

    def restore(self, arrays: Mapping[str, Array]) -> Self:
        self.check()
        if arrays["fingerprint"] != self.fingerprint():
            raise InputError(
                f"The weights of {self.name} in {self.files()[0].parent} are not those that the "
                "model was fitted with. Put those back, or fit the model again."
            )
        return self
