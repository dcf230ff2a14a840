"""Writing a file so that a crash leaves either the old one or the new one.

`tempfile` isn't used: on Windows, before Python 3.13, it retries an unwritable folder for hours.
"""

import os
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facebench.errors import InputError

_SECONDS_TO_FINISH = 1.0
_SECONDS_TO_LOCK = 60

_in_use: dict[Path, int] = {}
"""This process's scratch paths, each with the thread that writes it."""

_starting = threading.RLock()


def check_writable(path: Path, what: str) -> None:
    """Raise `InputError` unless a file or folder could be made at `path`, parents and all."""
    try:
        existing = next(parent for parent in path.absolute().parents if parent.exists())
        with _scratch_path(existing) as scratch:
            scratch.touch()
    except OSError as error:
        raise InputError(f"The {what} can't be written to {path}: {error.strerror}.") from error


def check_replaceable(path: Path, what: str, is_own: Callable[[Path], bool]) -> None:
    """Raise `InputError` unless `path` is writable, and is free or a file that `is_own` accepts."""
    if os.path.lexists(path) and not (path.is_file() and is_own(path)):
        raise InputError(
            f"{path} exists, and isn't a {what} that facebench wrote there. Choose another name, "
            "or move it away."
        )
    check_writable(path, what)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes and threads that lock `path` waiting until the block ends."""
    from filelock import SoftFileLock, Timeout

    # Unlike FileLock, this removes its file, and needs no support from a network file system.
    marker = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        lock = SoftFileLock(marker).acquire(_SECONDS_TO_LOCK)
    except Timeout:
        raise InputError(
            f"{path} has been locked for {_SECONDS_TO_LOCK} s. If no other facebench is writing "
            f"it, delete {marker}."
        ) from None
    with lock:
        _in_use[marker] = threading.get_ident()
        try:
            yield
        finally:
            del _in_use[marker]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_path(path.parent, path.suffix) as scratch:
        yield scratch
        with suppress(OSError):  # a private file stays private
            shutil.copymode(path, scratch)
        scratch.replace(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, which is made if need be.

    The folder is removed when the block ends, unless the block has renamed it.
    """
    with _scratch_path(parent) as scratch:
        scratch.mkdir(parents=True)
        yield scratch


def remove_scratch_before_exit() -> None:
    """Remove every thread's scratch files and folders. No other thread can start one afterwards."""
    _starting.acquire()
    # A thread that is still running could make its file again, so let it finish first.
    deadline = time.monotonic() + _SECONDS_TO_FINISH
    while set(_in_use.copy().values()) - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.01)
    for scratch in _in_use.copy():
        _remove(scratch)


@contextmanager
def _scratch_path(parent: Path, suffix: str = "") -> Iterator[Path]:
    scratch = parent.absolute() / f".{uuid.uuid4().hex}{suffix}"
    with _starting:
        _in_use[scratch] = threading.get_ident()
    try:
        yield scratch
    finally:
        _remove(scratch)
        del _in_use[scratch]


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink()
