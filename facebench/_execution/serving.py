"""What runs inside a worker process."""

import gc
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeAlias

import psutil

from facebench._execution.calls import Done, StageError, perform_remotely
from facebench._execution.sources import CORE
from facebench._execution.transfer import Payload, PayloadFile

_MOST_GROWTH = 280_000_000
"""A worker whose memory has grown by this many bytes since its first call is replaced."""

Reply: TypeAlias = tuple[Done | StageError, bool]
"""A call's outcome, and whether the worker has grown too much."""


@dataclass(frozen=True)
class Request:
    """A call for a worker process."""

    call: Payload | PayloadFile
    module: str
    """The module of the call's function."""
    shared: Sequence[PayloadFile]
    threads: int
    digests: Mapping[str, str]
    folder: Path | None
    """Where a large value goes."""


def serve(pipe: Connection, parent: int, module: str) -> None:
    """Import a module, and then answer requests until the parent sends None or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    os.dup2(2, 1)  # standard output is for results, whatever a library prints
    # A plugin may start processes of its own, which neither loky's start method nor a daemon can.
    multiprocessing.set_start_method(None, force=True)
    multiprocessing.current_process().daemon = False
    folders: set[Path] = set()
    watcher = threading.Thread(target=_exit_with_parent, args=(parent, folders), daemon=True)
    watcher.start()
    _import_for_good(module)
    first_size = 0
    try:
        pipe.send(True)
        while request := pipe.recv():
            if request.folder:
                folders.add(request.folder)
            if request.module.partition(".")[0] == CORE:
                _import_for_good(request.module)
            pipe.send("The call begins.")
            outcome = _answer(request)
            first_size = first_size or _size_without_garbage()
            pipe.send((outcome, _is_larger_than(first_size + _MOST_GROWTH)))
    except (EOFError, ConnectionError):
        watcher.join()  # the parent has died


def _answer(request: Request) -> Done | StageError:
    call = request.call.read(mapped=True) if isinstance(request.call, PayloadFile) else request.call
    shared = [file.read(mapped=True) for file in request.shared]
    done = perform_remotely(call, request.threads, request.digests, shared)
    if isinstance(done, StageError):
        return done
    return replace(done, value=done.value.save_if_large(request.folder))


def _is_larger_than(size: int) -> bool:
    return psutil.Process().memory_info().rss > size and _size_without_garbage() > size


def _size_without_garbage() -> int:
    gc.collect()
    return int(psutil.Process().memory_info().rss)


def _import_for_good(module: str) -> None:
    """Import a module, and spare the garbage collector its many objects, now and later."""
    if module not in sys.modules:
        gc.disable()
        with suppress(ImportError):  # the call that needs it will say so
            importlib.import_module(module)
        gc.freeze()
        gc.enable()


def _exit_with_parent(parent: int, folders: set[Path]) -> None:
    """Once the parent has died, remove the folders that it left, and end even a running call."""
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    for folder in folders.copy():
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)
