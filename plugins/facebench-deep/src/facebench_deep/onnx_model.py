"""Any embedding model in the ONNX format."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from annotated_types import Ge, Le

from facebench import FloatArray, InputError, ParameterError, Pictures, View
from facebench.base import Value
from facebench.io import as_picture
from facebench_deep.arcface import ArcFacePoints
from facebench_deep.batches import in_batches, network_input, unit_length
from facebench_deep.dlib import DlibChip
from facebench_deep.engines import onnx_session
from facebench_deep.onnx_files import Signature, read_signature
from facebench_deep.pretrained import UNKNOWN_DATA, NamedWeights


class Preset(NamedTuple):
    """How a family of face models wants its RGB pictures."""

    size: int
    mean: float
    std: float
    template: str = ArcFacePoints.name


PRESETS = {
    "arcface": Preset(112, 127.5, 127.5),
    "arcface-mxnet": Preset(112, 0, 1),
    "sface": Preset(112, 0, 1),
    "facenet": Preset(160, 127.5, 128),
}


class Onnx(NamedWeights):
    """The output of an ONNX model that you name.

    A file doesn't say how its pictures are to be prepared, and a wrong guess raises no error. So
    name its `preset`, or else give `mean` and `std`. The input is (level − mean) / std, where
    levels run from 0 to 255. A parameter that you set overrides the preset's.

    Parameters
    ----------
    path
        The .onnx file, with any external data beside it.
    size
        The side of the input, if neither the model nor the preset gives it.
    layout
        Whether the channels come before or after the rows and columns. "auto" reads it from the
        model's shape.
    channels
        The order in which the model takes red, green and blue. Each preset's is "rgb".
    mean, std
        One number, or three for red, green and blue, as in 123.675/116.28/103.53.
    output
        The name of the output to take. By default the first. One number for each face is refused,
        unless it is named here and `normalise` is off.
    normalise
        Whether each vector is brought to length 1.
    preset
        "arcface" (112 pixels, −1 to 1), "arcface-mxnet" and "sface" (112 pixels, 0 to 255, which
        the graph scales itself) or "facenet" (160 pixels, about −1 to 1). All align faces to
        ArcFace's five points.
    template
        The name of an aligner, or "unaligned". Without a preset, faces are not aligned.
    cut
        Whether faces are cut from their pictures at the model's size, and in colour if it takes
        that. If not, the protocol's grey crops are resized, and not aligned.
    """

    name = "onnx"
    trained_on = UNKNOWN_DATA
    stored_defaults: ClassVar[Mapping[str, Value]] = {"cut": False}

    def __init__(
        self,
        path: Path | str | None = None,
        size: Annotated[int, Ge(1), Le(1024)] | None = None,
        layout: Literal["auto", "nchw", "nhwc"] = "auto",
        channels: Literal["rgb", "bgr"] = "rgb",
        mean: float | str | None = None,
        std: float | str | None = None,
        output: str | int | None = None,
        normalise: bool = True,
        preset: Literal["arcface", "arcface-mxnet", "sface", "facenet"] | None = None,
        template: str | None = None,
        cut: bool = True,
    ) -> None:
        self.path = path
        self.size = size
        self.layout = layout
        self.channels = channels
        self.mean = mean
        self.std = std
        self.output = output
        self.normalise = normalise
        self.preset = preset
        self.template = template
        self.cut = cut

    @property
    def view(self) -> View | None:  # type: ignore[override]
        """The pictures that it wants. None too while it has no usable model, as `check` tells."""
        if not self.cut:
            return None
        try:
            super().check()
            count, shape = self._geometry(read_signature(self._path()))
        except ParameterError:
            return None
        return View(shape, colour=count == 3, template=self._template())

    def check(self) -> None:
        self._path()
        super().check()
        signature = read_signature(self._path())
        count, _ = self._geometry(signature)
        mean, _ = self._levels(count)
        self._check_output_size(signature, signature.outputs[self._output(signature)])
        if self.mean is None:
            self._check_scaled_once(signature, preset_scales=any(mean))
        for aligner in (ArcFacePoints(), DlibChip()):
            if self.cut and aligner.name == self._template():
                aligner.check()

    def files(self) -> Sequence[Path]:
        return read_signature(self._path()).files

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        signature = read_signature(self._path())
        session = _session(self._path(), self.fingerprint())
        count, shape = self._geometry(signature)
        axes = (0, 2, 3, 1) if self._channels_last(signature) else (0, 1, 2, 3)
        fixed = signature.shape[0]
        if count == 1 and X.ndim == 4:
            X = np.stack([as_picture(picture) for picture in X])

        def embed(pictures: Pictures) -> FloatArray:
            rows = np.arange(fixed or 1) % len(pictures)  # a short batch is filled up
            batch = network_input(pictures[rows], shape, *self._levels(count))
            batch = (batch[:, ::-1] if self.channels == "bgr" else batch).transpose(axes)
            feed = {signature.input: np.ascontiguousarray(batch, signature.dtype)}
            (output,) = session.run([self._output(signature)], feed)
            if len(rows) > 1 and output.shape[:1] != rows.shape:
                raise InputError(
                    f"{self.path} gave the shape {output.shape} for {len(rows)} pictures. Set "
                    "onnx.output to one that has a row for each."
                )
            self._check_output_size(signature, output.size // len(rows))
            return np.asarray(output.reshape(len(rows), -1)[: len(pictures)], np.float32)

        vectors = in_batches(embed, X, fixed or 1)  # a larger batch may round otherwise
        return unit_length(vectors) if self.normalise else vectors

    def _check_output_size(self, signature: Signature, size: int | None) -> None:
        """Refuse one number for each face, unless the user asked for it as it is."""
        if size == 1 and (self.output is None or self.normalise):
            raise ParameterError(
                f"{self.path}'s output '{self._output(signature)}' is one number for each face, "
                "such as a norm, and not an embedding. Set onnx.output to the embedding's name. "
                f"The model has: {', '.join(signature.outputs)}."
            )

    def _check_scaled_once(self, signature: Signature, *, preset_scales: bool) -> None:
        if preset_scales and signature.scales_input:
            raise ParameterError(
                f"{self.path} scales its input itself, so onnx.preset={self.preset} would scale "
                "it twice. Use the preset arcface-mxnet or sface, or set onnx.mean=0 onnx.std=1."
            )
        if not preset_scales and not signature.scales_input:
            raise ParameterError(
                f"{self.path} doesn't scale its input, as onnx.preset={self.preset} expects. Use "
                "the preset arcface, or set onnx.mean=0 onnx.std=1 if it does take levels of 0 to "
                "255."
            )

    def _path(self) -> Path:
        if self.path is None:
            raise ParameterError("onnx needs a model: --set onnx.path=FILE.onnx.")
        return Path(self.path).expanduser().absolute()

    def _setting(self, name: str) -> Any:
        """Give a parameter, or the preset's value where it isn't set."""
        own = getattr(self, name)
        return getattr(PRESETS[self.preset], name) if own is None and self.preset else own

    def _template(self) -> str | None:
        return None if self.template == "unaligned" else self._setting("template")

    def _channels_last(self, signature: Signature) -> bool:
        if self.layout != "auto":
            return self.layout == "nhwc"
        first, last = (length in (1, 3) for length in signature.shape[1::2])
        if first == last:
            raise ParameterError(
                f"{self.path} takes the shape {signature.shape}, which doesn't show where the "
                "channels are. Set onnx.layout to nchw or nhwc."
            )
        return last

    def _geometry(self, signature: Signature) -> tuple[int, tuple[int, int]]:
        """Give the number of channels, and the height and the width."""
        axes = (3, 1, 2) if self._channels_last(signature) else (1, 2, 3)
        count, *sides = (signature.shape[axis] for axis in axes)
        height, width = (side or self._setting("size") for side in sides)
        takes = f"{self.path} takes the shape {signature.shape}"
        if count not in (None, 1, 3):
            raise ParameterError(
                f"{takes}, and onnx.layout makes that {count} channels. Correct onnx.layout."
            )
        if height is None or width is None:
            raise ParameterError(f"{takes}, which doesn't fix the picture's size. Set onnx.size.")
        if self.size is not None and (height, width) != (self.size, self.size):
            raise ParameterError(f"{takes}, so onnx.size can't be {self.size}. Leave it out.")
        if self.preset and not self.size and {height, width} != {PRESETS[self.preset].size}:
            raise ParameterError(
                f"{takes}, and onnx.preset={self.preset} is for a side of "
                f"{PRESETS[self.preset].size}. Name the model's own preset ({', '.join(PRESETS)}), "
                "or give onnx.mean and onnx.std in its place."
            )
        return count or 3, (height, width)

    def _levels(self, count: int) -> tuple[list[float], list[float]]:
        """Give each channel's mean and std, from red to blue."""
        given = {name: self._setting(name) for name in ("mean", "std")}
        if None in given.values():
            raise ParameterError(
                f"{self.path} doesn't say how its pictures are prepared. Set onnx.preset to one "
                f"of {', '.join(PRESETS)}, or set both onnx.mean and onnx.std."
            )
        mean, std = (_per_channel(name, value, count) for name, value in given.items())
        if min(std) <= 0:
            raise ParameterError(f"onnx.std can't be {self.std}: it should be greater than 0.")
        return mean, std

    def _output(self, signature: Signature) -> str:
        # Exporters number their outputs, and --set reads such a name as a number.
        name = next(iter(signature.outputs), "") if self.output is None else str(self.output)
        if name not in signature.outputs:
            raise ParameterError(
                f"{self.path} has no output '{name}'. It has: {', '.join(signature.outputs)}."
            )
        return name


def _per_channel(name: str, value: float | str, count: int) -> list[float]:
    try:
        numbers = [float(number) for number in str(value).split("/")]
    except ValueError:
        numbers = []
    if len(numbers) not in (1, count) or not all(map(math.isfinite, numbers)):
        raise ParameterError(
            f"onnx.{name} can't be {value}: it should be one number, or one for each of the "
            f"model's {count} channels with a / between them."
        )
    return numbers * (count // len(numbers))


@functools.lru_cache(maxsize=1)  # a data set of clips comes one clip at a time
def _session(path: Path, fingerprint: str) -> Any:
    try:
        return onnx_session(path)
    except Exception as error:
        raise InputError(f"ONNX Runtime can't load {path}: {error}") from error
