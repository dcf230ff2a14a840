"""The store of stage results: one checksummed file per key, within a size limit."""

import os
import pickle
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import platformdirs
from numpy.typing import NDArray

from facebench._execution.imports import Imported, imported_for, unchanged
from facebench._execution.sources import built_in_code_is_edited
from facebench._execution.transfer import Payload
from facebench._files import replacing
from facebench._progress import log
from facebench.errors import InputError

T = TypeVar("T")

DEFAULT_LIMIT = 10**10
_IMPORTED = "imported"
_PIECE = 1 << 20
_TRIM_TO = 0.8


@dataclass
class Cache:
    """A folder that any number of runs may share. A cache error costs time, never a result.

    An entry is a zip file without compression: that gives a checksum at the speed of a copy, where
    zlib would take longer over a distance matrix than computing it does.
    """

    folder: Path | None
    limit: int = 0
    _size: int | None = None
    _warned: bool = False

    @classmethod
    def off(cls) -> "Cache":
        """Return a cache that holds nothing."""
        return cls(None)

    @classmethod
    def default(cls) -> "Cache":
        """Return the cache that ``FACEBENCH_CACHE`` and ``FACEBENCH_CACHE_LIMIT`` describe."""
        root = os.environ.get("FACEBENCH_CACHE") or platformdirs.user_cache_dir("facebench")
        limit = os.environ.get("FACEBENCH_CACHE_LIMIT")
        return cls(Path(root).expanduser() / "stages", _bytes_in(limit) if limit else DEFAULT_LIMIT)

    def get(self, key: str | None) -> Any:
        """Return a stored value. Raise `KeyError` if it is absent, stale or damaged."""
        if not (path := self._path_of(key)):
            raise KeyError(key)
        try:
            with zipfile.ZipFile(path) as archive:
                if not unchanged(pickle.loads(archive.read(_IMPORTED))):
                    raise KeyError(key)
                # Reading a member to its end verifies its checksum, before it is unpickled.
                stream, *buffers = archive.infolist()[1:]
                arrays = tuple(_read_array(archive, member) for member in buffers)
                value = Payload(archive.read(stream), arrays).load()
        except Exception as error:
            raise KeyError(key) from error
        with suppress(OSError):
            os.utime(path)
        return value

    def put(self, key: str | None, value: object, imported: Iterable[Imported] = ()) -> None:
        """Store a value, and make room by dropping the least recently used.

        `imported` lists the files that other processes ran for it.
        """
        if not (path := self._path_of(key)):
            return
        files = {*imported, *imported_for(getattr(key, "plugins", ()))}
        if built_in_code_is_edited() or any(file.stamp is None for file in files):
            return  # either the old code or the new may have run
        try:
            # Scratch files get a folder apart, since listing all the entries each time is slow.
            with replacing(path, path.with_name("unfinished")) as scratch:
                with zipfile.ZipFile(scratch, "w") as archive:
                    archive.writestr(_IMPORTED, pickle.dumps(files))
                    payload = Payload.of(value)
                    for number, block in enumerate((payload.stream, *payload.buffers)):
                        archive.writestr(str(number), memoryview(block))
                written = scratch.stat().st_size
        except OSError as error:
            if not self._warned:
                log.warning(f"The cache in {self.folder} can't be written: {error.strerror}.")
            self._warned = True
            return
        self._size = self.usage()[1] if self._size is None else self._size + written
        if self._size > self.limit:
            self.trim(int(_TRIM_TO * self.limit))

    def through(self, key: str | None, compute: Callable[[], T]) -> T:
        """Return a stored value, or compute and store it."""
        with suppress(KeyError):
            stored: T = self.get(key)
            return stored
        value = compute()
        self.put(key, value)
        return value

    def usage(self) -> tuple[int, int]:
        """Count the entries and their bytes."""
        entries = self._entries()
        return len(entries), sum(size for _, size, _ in entries)

    def trim(self, size: int) -> None:
        """Drop the least recently used entries until at most `size` bytes are left."""
        entries = sorted(self._entries())
        self._size = sum(size for _, size, _ in entries)
        for _, entry_size, path in entries:
            if self._size <= size:
                break
            with suppress(OSError):
                path.unlink()
                self._size -= entry_size

    def _path_of(self, key: str | None) -> Path | None:
        if key is None or self.folder is None or not getattr(key, "storable", True):
            return None
        return self.folder / f"{key}.stage"

    def _entries(self) -> list[tuple[float, int, Path]]:
        entries = []
        for path in self.folder.glob("*.stage") if self.folder else ():
            with suppress(OSError):  # another run may drop it meanwhile
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        return entries


def _bytes_in(limit: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError  # slow to import

    try:
        return int(TypeAdapter(ByteSize).validate_python(limit))
    except ValidationError:
        message = f"FACEBENCH_CACHE_LIMIT is '{limit}', which isn't a size. Write it as in 5GB."
        raise InputError(message) from None


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[np.uint8]:
    """Read in pieces, so that a large array is in memory only once."""
    array = np.empty(member.file_size, np.uint8)
    with archive.open(member) as file:
        for start in range(0, len(array), _PIECE):
            array[start : start + _PIECE] = np.frombuffer(file.read(_PIECE), np.uint8)
    return array
