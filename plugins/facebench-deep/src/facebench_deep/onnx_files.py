"""Reading an ONNX file: the files that it draws on, and the input that it declares."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facebench import ParameterError
from facebench_deep.weights import stamp

_LARGE_LEVEL = 64
"""Levels of 0 to 255 are shifted or divided by more than this, and those of −1 to 1 by far less."""


@dataclass(frozen=True)
class Signature:
    """What a model declares. A length that it leaves open is None."""

    input: str
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]
    outputs: dict[str, int | None]
    """How many numbers each output has for one picture."""

    files: tuple[Path, ...]
    """The model's own, then those of its external data."""

    scales_input: bool
    """Whether it starts by centring or scaling levels of 0 to 255."""


def read_signature(path: Path) -> Signature:
    """Read a model of pictures without loading its external data, or raise `ParameterError`."""
    if not path.is_file():
        raise ParameterError(f"There is no file {path}. Set onnx.path to an ONNX model.")
    signature = _read(path, stamp(path))
    _require_files(path, signature.files)
    return signature


def _require_files(path: Path, files: Sequence[Path]) -> None:
    for file in files:
        if not file.is_file():
            raise ParameterError(f"{path} keeps weights in {file}, which is missing. Copy it too.")


@functools.lru_cache(maxsize=16)
def _read(path: Path, stamp: tuple[int, ...]) -> Signature:
    import onnx

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise ParameterError(f"{path} is damaged, or is not an ONNX model: {error}.") from error
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in weights]
    tensor = inputs[0].type.tensor_type if len(inputs) == 1 else None
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE)
    if tensor is None or len(tensor.shape.dim) != 4 or tensor.elem_type not in floats:
        declared = ", ".join(map(onnx.helper.printable_value_info, inputs)) or "nothing"
        raise ParameterError(
            f"{path} takes {declared}. Export a model whose one input is floats on 4 axes."
        )
    external = sorted({path.parent / location for location in _locations(model)})
    for file in external:
        if ".." in file.parts[len(path.parent.parts) :] or not file.is_relative_to(path.parent):
            raise ParameterError(f"{path} names {file}, outside its folder. Export it again.")
    _require_files(path, external)
    shape = _shape(tensor)
    return Signature(
        input=inputs[0].name,
        shape=shape,
        dtype=onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type),
        outputs={
            output.name: _size_for_one_picture(output.type.tensor_type, shape[0])
            for output in model.graph.output
        },
        files=(path, *external),
        scales_input=_scales_input(model.graph, inputs[0].name, path.parent),
    )


def _shape(tensor: Any) -> tuple[int | None, ...]:
    return tuple(axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim)


def _size_for_one_picture(tensor: Any, batch_size: int | None) -> int | None:
    shape = _shape(tensor)
    if not shape or shape[0] != batch_size or None in shape[1:]:
        return None
    return math.prod(length for length in shape[1:] if length)


def _scales_input(graph: Any, input: str, folder: Path) -> bool:
    import onnx

    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            constants[node.output[0]] = node.attribute[0].t
        if input not in node.input:
            continue
        if node.op_type in ("Identity", "Cast", "Transpose"):
            input = node.output[0]
        elif node.op_type in ("Add", "Sub", "Mul", "Div", "BatchNormalization"):
            # Some of MXNet's models start with a batch normalisation, whose fourth input is a mean.
            names = node.input[3:4] if node.op_type == "BatchNormalization" else node.input
            for name in constants.keys() & names:
                level = abs(onnx.numpy_helper.to_array(constants[name], str(folder)).mean())
                if node.op_type == "Mul":
                    return bool(level < 1 / _LARGE_LEVEL)
                return bool(level > _LARGE_LEVEL)
    return False


def _locations(message: Any) -> Iterator[str]:
    """Find external data at any depth: tensors also lie in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield from (entry.value for entry in message.external_data if entry.key == "location")
        return
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _locations(item)
