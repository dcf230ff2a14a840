"""Worker processes, which fail one at a time."""

import functools
import gc
import importlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from facebench._execution.calls import Done, StageError, perform_remotely
from facebench._execution.sharing import SHARED_BYTES, Shared
from facebench._execution.sources import CORE
from facebench._execution.transfer import Payload, PayloadFile
from facebench._execution.workers import Worker, timed_out
from facebench.errors import Failure

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_POLL_SECONDS = 0.02

_SECONDS_TO_EXIT = 0.2
"""Time for an idle worker to run its plugins' exit handlers before it is killed."""

_MOST_GROWTH = 280_000_000
"""A worker whose memory has grown by this many bytes since its first call is replaced.

At 300 MB loky would do so itself. It would then wait for ever if the old process had a thread
left, or if the new one crashed in its first call.
"""

_Running: TypeAlias = tuple[Any, Future[Any]]
"""An executor and its latest call."""

_submitting = threading.Lock()
_started_early: list[_Running] = []
_folders_in_use: set[Path] = set()
"""In a worker, what to remove if its parent dies."""


class _Reply(NamedTuple):
    outcome: Done | StageError
    pid: int
    has_grown: bool


class ProcessWorker(Worker):
    """An executor of one process, started on first use and again after it dies or has grown.

    A shared pool can't say which call crashed or hangs, and loses the other calls with it. Large
    arrays travel through `folder`, which comes from `transfer_folder`.
    """

    def __init__(
        self, timeout: float | None, digests: Mapping[str, str], folder: Path | None = None
    ) -> None:
        self._timeout, self._digests, self._folder = timeout, digests, folder
        self._running: _Running | None = None
        self._process: psutil.Process | None = None
        """The executor's process, once it has answered."""
        self._closed = False

    def run(
        self, call: tuple[Any, ...], threads: int, shared: Sequence[Shared] | None = None
    ) -> Done | StageError:
        files = [value.handle for value in shared or ()]
        with ExitStack() as cleanup:
            request = Payload.of(call).save_if_large(self._folder)
            if isinstance(request, PayloadFile):
                cleanup.callback(request.remove)
            module, marker = getattr(call[0], "__module__", None) or "", self._new_marker()
            try:
                future = self._submit(
                    request, files, threads, self._digests, self._folder, module, marker
                )
                while marker and marker.exists() and not future.done():
                    with suppress(TimeoutError):
                        future.exception(_POLL_SECONDS)
                reply: _Reply = future.result(self._timeout)
            except TimeoutError:
                self.stop()
                return timed_out(self._timeout)
            except RuntimeError:  # loky's TerminatedWorkerError, or the executor was shut down
                self.stop()
                return StageError(Failure("its worker died, from a crash or for lack of memory"))
        with suppress(psutil.Error):
            self._process = self._process or psutil.Process(reply.pid)
        if reply.has_grown:
            self.stop()
        if isinstance(done := reply.outcome, StageError):
            return done
        if isinstance(done.value, Payload):
            return replace(done, value=done.value.load())
        kept = _shared_file(done.value)
        return replace(done, value=kept.load(False) if shared is None else kept)

    def share(self, value: object) -> Shared | None:
        saved = Payload.of(value).save_if_large(self._folder, SHARED_BYTES)
        return _shared_file(saved) if isinstance(saved, PayloadFile) else None

    def stop(self) -> None:
        with _submitting:
            running, self._running = self._running, None
            process, self._process = self._process, None
        if running is None:
            return
        executor, latest = running
        if process and latest.done():
            deadline = threading.Timer(_SECONDS_TO_EXIT, _kill_with_children, [process])
            deadline.start()
            executor.shutdown()
            deadline.cancel()
        _kill(executor, latest)

    def close(self) -> None:
        self._closed = True  # a thread that has borrowed this worker may yet call `run`
        self.stop()

    def _new_marker(self) -> Path | None:
        """Make a file that the worker deletes when the call begins, which starts the timeout."""
        if self._timeout and self._folder:
            with suppress(OSError):
                marker = self._folder / uuid.uuid4().hex
                marker.touch()
                return marker
        return None

    def _submit(self, *arguments: object) -> Future[Any]:
        with _submitting:
            if self._closed:
                raise RuntimeError("The worker is closed.")
            if not self._running and _started_early:
                self._running = _started_early.pop()
            if self._running:
                self._running = self._running[0], self._running[0].submit(_serve, *arguments)
            else:
                self._running = _start(_serve, *arguments)
            return self._running[1]


@contextmanager
def start_early(count: int, module: str) -> Iterator[None]:
    """Have some processes import a module, for the workers that are made meanwhile to take over."""
    try:
        _started_early.extend(_start(_warm_up, module) for _ in range(count))
        yield
    finally:
        while _started_early:
            _kill(*_started_early.pop())


def _start(*first_call: object) -> _Running:
    # Unless this is set, loky prints the stack of a worker that crashes.
    env = {"PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", "")} | _ONE_THREAD
    with _quiet_resource_trackers():
        executor = ProcessPoolExecutor(1, initializer=_initialize, initargs=(os.getpid(),), env=env)
        with _ctrl_c_blocked():
            return executor, executor.submit(*first_call)


def _kill(executor: Any, latest: Future[Any]) -> None:
    while not (latest.running() or latest.done()):  # loky can't abandon a call before then
        time.sleep(_POLL_SECONDS)
    executor.shutdown(kill_workers=True)


def _shared_file(file: PayloadFile) -> Shared:
    shared = Shared(file, file.spans[-1].stop, lambda mapped: file.read(mapped).load())
    weakref.finalize(shared, file.remove)
    return shared


@contextmanager
def _quiet_resource_trackers() -> Iterator[None]:
    """Have trackers that start now free a killed process's semaphores without a warning."""
    before = os.environ.get("PYTHONWARNINGS")
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, (before, "ignore:resource_tracker")))
    try:
        yield
    finally:
        if before is None:
            del os.environ["PYTHONWARNINGS"]
        else:
            os.environ["PYTHONWARNINGS"] = before


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Keep Ctrl-C from a process that starts now, which would answer it with a traceback."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # its own start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _initialize(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    os.dup2(2, 1)  # standard output is for results, whatever a library prints
    # A plugin may start processes of its own, which loky's start method can't do.
    multiprocessing.set_start_method(None, force=True)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _warm_up(module: str) -> None:
    _import_for_good(module)
    _size_after_first_call()


def _serve(
    request: Payload | PayloadFile,
    shared: Sequence[PayloadFile],
    threads: int,
    digests: Mapping[str, str],
    folder: Path | None,
    module: str,
    marker: Path | None,
) -> _Reply:
    if folder:
        _folders_in_use.add(folder)
    if module.partition(".")[0] == CORE and module not in sys.modules:
        _import_for_good(module)  # slow imports are part of the start, which isn't timed
    if marker:
        marker.unlink(missing_ok=True)
    call = request.read(mapped=True) if isinstance(request, PayloadFile) else request
    done = perform_remotely(call, threads, digests, [file.read(mapped=True) for file in shared])
    if isinstance(done, Done):
        done = replace(done, value=done.value.save_if_large(folder))
    del call  # its map would count as growth
    return _Reply(done, os.getpid(), _has_grown())


def _has_grown() -> bool:
    limit = _size_after_first_call() + _MOST_GROWTH
    return psutil.Process().memory_info().rss > limit and _size_without_garbage() > limit


def _size_without_garbage() -> int:
    gc.collect()
    return int(psutil.Process().memory_info().rss)


_size_after_first_call = functools.cache(_size_without_garbage)


def _import_for_good(module: str) -> None:
    """Import a module, and spare the garbage collector its many objects, now and later."""
    gc.disable()
    try:
        importlib.import_module(module)
        gc.freeze()
    finally:
        gc.enable()


def _exit_with_parent(parent: int) -> None:
    try:
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    finally:
        for folder in _folders_in_use.copy():
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)


def _kill_with_children(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for member in (*process.children(recursive=True), process):
            with suppress(psutil.Error):
                member.kill()
