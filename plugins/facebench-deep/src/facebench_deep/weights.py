"""Files of weights: where they are looked for, where they come from, and their checksums."""

import bz2
import functools
import os
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from facebench import ParameterError, file_digest
from facebench.base import DataOrigin, log, replacing
from facebench.datasets import download, unpacked_folder

_RETRY_SECONDS = 60
_BZIP2_MAGIC = b"BZh"

_fetching = threading.Lock()
_failures: dict[tuple[str, Path], tuple[float, str]] = {}


def weights_folder() -> Path:
    """Give the folder in which weights lie under their makers' file names."""
    default = Path(platformdirs.user_data_dir("facebench"), "weights")
    return Path(os.environ.get("FACEBENCH_WEIGHTS") or default).expanduser().absolute()


@dataclass(frozen=True, kw_only=True)
class WeightsFile(DataOrigin):
    """One file, whose `name` is its maker's. It may also lie packed, as NAME.bz2."""

    url: str
    trained_on: str
    sha256: str
    """Of the unpacked file."""

    def find(self) -> Path | None:
        """Give the file, packed or not, if it is in the folder."""
        paths = (weights_folder() / f"{self.name}{suffix}" for suffix in ("", ".bz2"))
        return next((path for path in paths if path.is_file()), None)

    def fetch(self) -> Path:
        """Give the unpacked and checked file, downloading it if need be.

        Raises a `ParameterError`, for which a part is left out of the grid.
        """
        with _fetching:
            path = self.find() or self._download()
            try:
                plain = self._unpacked(path) if path.suffix == ".bz2" else path
                self._verify(plain)
            except OSError as error:
                raise ParameterError(
                    f"{path} can't be used: {error}. Replace it with {self.url}"
                ) from None
            return plain

    def _verify(self, path: Path) -> None:
        if (found := digest(path)) != self.sha256:
            raise OSError(f"its SHA-256 checksum is {found or 'unreadable'}, not {self.sha256}")

    def _unpacked(self, packed: Path) -> Path:
        """Unpacking takes seconds, so the cache keeps the result."""
        path = unpacked_folder() / f"{digest(packed)[:16]}-{self.name}"
        if not (path.is_file() and digest(path) == self.sha256):
            with replacing(path) as scratch:
                scratch.write_bytes(packed.read_bytes())
                self._unpack_and_verify(scratch)
        return path

    def _unpack_and_verify(self, file: Path) -> Path:
        """Unpack a file in place if it is packed, and raise `OSError` if it is the wrong one."""
        content = file.read_bytes()
        if content.startswith(_BZIP2_MAGIC):
            try:
                file.write_bytes(bz2.decompress(content))
            except ValueError as error:
                raise OSError("it is cut short") from error
        self._verify(file)
        return file

    def _download(self) -> Path:
        path = weights_folder() / self.name
        # A grid checks a part once for each chain, and shouldn't wait for a dead server each time.
        until, cause = _failures.get((self.url, path), (0.0, ""))
        if time.monotonic() >= until:
            try:
                download((self.url, *self.mirrors), path, prepare=self._unpack_and_verify)
            except OSError as error:
                cause = str(error)
                _failures[self.url, path] = time.monotonic() + _RETRY_SECONDS, cause
            else:
                log.info(f"Downloaded {self.title} to {path}. Licence: {self.terms}")
                return path
        raise ParameterError(
            f"{self.name} is missing, and wasn't downloaded: {cause}. Get it from {self.url} and "
            f"put it in {path.parent}, or name its folder in FACEBENCH_WEIGHTS."
        )


def stamp(path: Path) -> tuple[int, ...]:
    """Give what changes when a file is written or replaced, and is cheaper to read than it."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(path: Path) -> str:
    """Give a file's SHA-256, reading it only if it has changed."""
    return _digest(path, stamp(path))


@functools.cache
def _digest(path: Path, stamp: tuple[int, ...]) -> str:
    return file_digest(path)
