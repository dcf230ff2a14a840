"""Running networks in LiteRT and ONNX Runtime, each call on one thread.

An engine's own threads would split its sums, and so make the result depend on their number.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from facebench import FloatArray
from facebench_deep.weights import WeightsFile

_own = threading.local()
_starting = threading.Lock()
_started = threading.Event()


def run_tflite(file: WeightsFile, picture: FloatArray) -> list[FloatArray]:
    """Give a model's outputs for one (height, width, 3) input, without their batch axis."""
    interpreters = vars(_own)  # an interpreter serves one thread
    if file.name not in interpreters:
        interpreters[file.name] = _interpreter(file.fetch())
    interpreter, input, outputs = interpreters[file.name]
    interpreter.set_tensor(input, picture[None])
    interpreter.invoke()
    return [interpreter.get_tensor(output)[0] for output in outputs]


def _interpreter(path: Path) -> tuple[Any, int, list[int]]:
    from ai_edge_litert.interpreter import Interpreter

    with _starting, nullcontext() if _started.is_set() else _without_stderr():
        _started.set()
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
        interpreter.allocate_tensors()
    (input,) = interpreter.get_input_details()
    return interpreter, input["index"], [each["index"] for each in interpreter.get_output_details()]


@contextmanager
def _without_stderr() -> Iterator[None]:
    """LiteRT's C++ announces its first delegate there, across any progress bar, with no switch."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null:
            os.dup2(null.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def onnx_session(model: Path | bytes) -> Any:
    """Load a model on a CUDA device if ONNX Runtime has one. Threads may share the session."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3  # errors only: SFace draws a warning for each of its weights
    options.enable_mem_pattern = False  # it would keep a plan for each shape of input
    options.use_deterministic_compute = True
    providers: list[Any] = ["CPUExecutionProvider"]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        # The defaults pick convolutions by timing them, and round products to 10 bits.
        exact = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}
        providers.insert(0, ("CUDAExecutionProvider", exact))
    return onnxruntime.InferenceSession(model, options, providers=providers)
