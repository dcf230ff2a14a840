"""Sending objects between processes.

A large value goes to the workers once, as a memory-mapped file, however many calls read from it.
"""

import os
import pickle
import pickletools
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from facebench._files import scratch_folder

_LARGE_BYTES = 1 << 16
_FILE_BYTES = 1 << 21
"""Below this, a pipe is quicker than a file."""
_ALIGNMENT = 64

SHARED_BYTES = 1 << 18
"""Below this, a value travels with each call."""

Indices = NDArray[np.integer[Any]]


@dataclass(eq=False)
class Shared:
    """A value that is kept where the workers can read it, for as long as this object lives."""

    handle: Any
    """What a worker is sent in its place."""
    nbytes: int
    load: Callable[..., Any]
    """Returns the value here. With ``mapped=True`` it may be a map of a file, for brief use."""


@dataclass(frozen=True)
class SharedPart:
    """Stands in a call for one of its shared values, or for some rows and columns of it."""

    number: int
    rows: Indices | None = None
    columns: Indices | None = None


def substitute(argument: Any, kind: type | UnionType, change: Callable[[Any], object]) -> Any:
    """Change each argument of some kind in a call, which may hold tuples of them."""
    if isinstance(argument, kind):
        return change(argument)
    if type(argument) is tuple:
        return tuple(substitute(item, kind, change) for item in argument)
    return argument


def select(value: Any, rows: Indices | None, columns: Indices | None) -> Any:
    """Take rows and columns, without a copy if they are the value's first rows."""
    if rows is None:
        return value
    if columns is not None and not np.array_equal(columns, np.arange(value.shape[1])):
        return value[np.ix_(rows, columns)]
    return value[: len(rows)] if np.array_equal(rows, np.arange(len(rows))) else value[rows]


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
        spans: list[slice] = []
        saved = PayloadFile(folder / f"{uuid.uuid4().hex}.payload", spans)
        try:
            # Writing through a memory map would crash on a full disk, where this raises.
            with saved.path.open("wb") as file:
                for block in (self.stream, *self.buffers):
                    start = file.seek(-file.tell() % _ALIGNMENT, os.SEEK_CUR)
                    spans.append(slice(start, start + file.write(block)))
        except OSError:
            saved.remove()
            return self
        return saved


@dataclass(frozen=True)
class PayloadFile:
    """A payload in a file. `spans` locate its stream, then its buffers."""

    path: Path
    spans: list[slice]

    def read(self, mapped: bool) -> Payload:
        """Read the payload. A map is copy-on-write, so its arrays can be changed."""
        content = np.memmap(self.path, mode="c") if mapped else np.fromfile(self.path, np.uint8)
        stream, *buffers = (np.asarray(content[span]) for span in self.spans)
        return Payload(stream.tobytes(), tuple(buffers))

    def as_shared(self) -> Shared:
        """Return the value as one that workers read from this file, which goes when that does."""
        shared = Shared(self, self.spans[-1].stop, lambda mapped: self.read(mapped).load())
        weakref.finalize(shared, self.remove)
        return shared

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
