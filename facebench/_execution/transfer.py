"""Sending objects between processes, the large ones as memory-mapped files."""

import pickle
import pickletools
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from numpy.lib.format import write_array_header_1_0

from facebench._files import scratch_folder

_LARGE_BYTES = 1 << 16
_FILE_BYTES = 1 << 21
"""Below this, a pipe is quicker than a file."""
_ALIGNMENT = 64
_PREFIX = "facebench-transfer"


@dataclass(frozen=True)
class Payload:
    """A pickled object. Code that can't be imported is pickled by value.

    Our own code unpickles it, so that a missing package is a failure like any other. Large arrays
    stay outside the pickle stream, which saves two copies of them.
    """

    stream: bytes
    buffers: tuple[Any, ...]
    is_array: bool = False
    """Whether the object is known to be one array that holds no objects."""

    @classmethod
    def of(cls, value: object) -> "Payload":
        """Pickle an object."""
        large = []

        def stays_in_stream(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LARGE_BYTES:
                return True
            large.append(np.frombuffer(buffer.raw(), np.uint8))
            return False

        stream = cloudpickle.dumps(value, protocol=5, buffer_callback=stays_in_stream)
        return cls(stream, tuple(large), type(value) is np.ndarray and not value.dtype.hasobject)

    @property
    def nbytes(self) -> int:
        """Its size."""
        return sum(map(len, (self.stream, *self.buffers)))

    def load(self) -> Any:
        """Unpickle the object."""
        writable = [np.require(buffer, requirements="W") for buffer in self.buffers]
        return pickle.loads(self.stream, buffers=writable)

    def view(self) -> Any:
        """`load`, but leave a lone array read-only if that saves copying it."""
        return pickle.loads(self.stream, buffers=self.buffers) if self.is_array else self.load()

    def packages(self) -> set[str]:
        """Return names that include every package of the object's classes and functions."""
        texts = (text for _, text, _ in pickletools.genops(self.stream) if isinstance(text, str))
        return {text.partition(".")[0] for text in texts}

    def save_if_large(
        self, folder: Path | None, large: int = _FILE_BYTES
    ) -> "Payload | PayloadFile":
        """Write a large payload to a file. If the disk is full, it goes by pipe, only slower."""
        if folder is None or self.nbytes < large:
            return self
        blocks, spans, size = (self.stream, *self.buffers), [], 0
        for block in blocks:
            start = size + -size % _ALIGNMENT
            spans.append(slice(start, size := start + len(block)))
        saved = PayloadFile(folder / f"{_PREFIX}-{uuid.uuid4().hex}.npy", tuple(spans))
        try:
            # Writing through a memory map would crash on a full disk, where this raises.
            with saved.path.open("wb") as file:
                header = {"descr": "|u1", "fortran_order": False, "shape": (size,)}
                write_array_header_1_0(file, header)
                origin = file.tell()
                for block, span in zip(blocks, spans, strict=True):
                    file.seek(origin + span.start)
                    file.write(block)
        except OSError:
            saved.remove()
            return self
        return saved


@dataclass(frozen=True)
class PayloadFile:
    """A payload in a ``.npy`` file of bytes. `spans` locate its stream, then its buffers."""

    path: Path
    spans: tuple[slice, ...]

    def read(self, mapped: bool) -> Payload:
        """Read the payload. A map is copy-on-write, so its arrays can be changed."""
        content = np.asarray(np.load(self.path, mmap_mode="c" if mapped else None))
        stream, *buffers = (content[span] for span in self.spans)
        return Payload(stream.tobytes(), tuple(buffers))

    def remove(self) -> None:
        """Delete the file. Windows refuses while it is mapped: it then goes with its folder."""
        with suppress(OSError):
            self.path.unlink()


@contextmanager
def transfer_folder() -> Iterator[Path | None]:
    """Yield a temporary folder that only this user can read, or None if none can be made."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(scratch_folder(Path(tempfile.gettempdir()), private=True))
        except OSError:
            folder = None
        yield folder
