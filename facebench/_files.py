"""Writing a file so that a crash leaves either the old one or the new one.

A file is written under a hidden scratch name. Its writer holds a lock of the operating system,
which ends with the process, so the next writer in that folder can tell what a killed one left.

`tempfile` isn't used: on Windows, before Python 3.13, it retries an unwritable folder for hours.
"""

import os
import shutil
import socket
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from facebench.errors import InputError

_SECONDS_TO_FINISH = 1.0
_SECONDS_TO_LOCK = 60
_SECONDS_IN_A_DAY = 24 * 60 * 60

_SCRATCH_PREFIX = ".facebench-scratch-"
_HOST_PREFIX = f"{_SCRATCH_PREFIX}{zlib.crc32(os.fsencode(socket.gethostname())):08x}-"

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
def replacing(path: Path, scratch_parent: Path | None = None) -> Iterator[Path]:
    """Write a file whole or not at all.

    Parameters
    ----------
    path
        The file to write. If it exists, it keeps its permissions.
    scratch_parent
        The folder for the scratch file, by default that of `path`. It is listed at every call.

    Yields
    ------
    Path
        An empty scratch file, which nobody can read who can't read `path`. It takes the place of
        `path` if the block ends without an error.
    """
    parent = scratch_parent or path.parent
    parent.mkdir(parents=True, exist_ok=True)
    with _scratch_path(parent, path.suffix) as scratch:
        scratch.touch((path.stat().st_mode | 0o600) & 0o777 if path.exists() else 0o666)
        yield scratch
        with suppress(OSError):  # the umask may have taken permissions from the scratch file
            shutil.copymode(path, scratch)
        scratch.replace(path)


@contextmanager
def scratch_folder(parent: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a new hidden folder in `parent`, which is made if need be.

    The folder is removed when the block ends, unless the block has renamed it. Only this user can
    read a `private` one.
    """
    parent.mkdir(parents=True, exist_ok=True)
    with _scratch_path(parent) as scratch:
        scratch.mkdir(0o700 if private else 0o777)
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
    """Yield an unused path, whose lock is held until the path has been removed."""
    from filelock import FileLock

    _remove_abandoned(parent.absolute())
    scratch = parent.absolute() / f"{_HOST_PREFIX}{uuid.uuid4().hex}.part{suffix}"
    with ExitStack() as stack:
        stack.enter_context(_removed_afterwards(_lock_file(scratch)))
        # Where the file system has no locks, nobody else can take this one and remove the file.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(_lock_file(scratch), blocking=False))
        yield stack.enter_context(_removed_afterwards(scratch))


def _lock_file(scratch: Path) -> Path:
    return scratch.with_name(f".{scratch.name.split('.')[1]}.lock")


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[Path]:
    with _starting:
        _in_use[path] = threading.get_ident()
    try:
        yield path
    finally:
        _remove(path)
        del _in_use[path]


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch files and folders whose writers no longer hold their locks."""
    from filelock import FileLock

    for scratch in set(folder.glob(f"{_SCRATCH_PREFIX}*")) - _in_use.copy().keys():
        lock_file = _lock_file(scratch)
        # A free lock proves nothing if a network file system hides the locks of other machines, or
        # if a writer has made its lock file and is about to lock it. Then the age must agree.
        lock_is_proof = scratch.name.startswith(_HOST_PREFIX) and scratch != lock_file
        with suppress(OSError, NotImplementedError):  # a lock that is held raises an OSError
            if lock_is_proof or time.time() - scratch.stat().st_mtime > _SECONDS_IN_A_DAY:
                with FileLock(lock_file, blocking=False):
                    _remove(scratch)
                _remove(lock_file)


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        else:
            scratch.unlink()
