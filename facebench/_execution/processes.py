"""Worker processes, which fail one at a time.

Each worker is one process at the end of a pipe. A shared pool can't say which call crashed or
hangs, and loses the other calls with it. loky starts the process, since it neither forks nor runs
the user's main script again.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import psutil
from joblib.externals.loky.backend import get_context

from facebench._execution.calls import Done, StageError
from facebench._execution.serving import Reply, Request, serve
from facebench._execution.transfer import SHARED_BYTES, Payload, PayloadFile, Shared
from facebench._execution.workers import Worker, timed_out
from facebench.errors import Failure

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_SECONDS_TO_EXIT = 0.2
"""Time for an idle worker to run its plugins' exit handlers before it is killed."""

_starting = threading.Lock()
"""Held while a worker gains or loses its process. A start changes the environment for a moment."""

_started_early: list["_Process"] = []


class _Process:
    """A process that imports a module and then runs `serve`."""

    def __init__(self, module: str) -> None:
        context = get_context("loky")
        self._pipe, other_end = context.Pipe()
        self._process = context.Process(
            target=serve, args=(other_end, os.getpid(), module), env=_ONE_THREAD, daemon=True
        )
        with other_end, _quiet_resource_trackers(), _ctrl_c_blocked():
            self._process.start()
        self.is_idle = self._has_imported = False

    def wait_for_import(self) -> None:
        """Raise `EOFError` or `OSError` if the process has died."""
        if not self._has_imported:
            self._has_imported = self.is_idle = self._pipe.recv()

    def ask(self, request: Request, timeout: float | None) -> Reply:
        """Run a call. Raise `TimeoutError`, or `EOFError` or `OSError` if the process has died."""
        self.wait_for_import()
        self.is_idle = False
        self._pipe.send(request)
        self._pipe.recv()  # the call begins now, so a slow start isn't timed
        if not self._pipe.poll(timeout):
            raise TimeoutError
        reply: Reply = self._pipe.recv()
        self.is_idle = True
        return reply

    def end(self) -> None:
        """End the process, by force if need be, and then with all that it has started."""
        if self.is_idle:
            with suppress(OSError):
                self._pipe.send(None)
            self._process.join(_SECONDS_TO_EXIT)
        if self._process.is_alive():
            for member in _process_tree(self._process.pid):
                with suppress(psutil.Error):
                    member.kill()
        self._process.join()


class ProcessWorker(Worker):
    """A process that is started on first use, and again after it has died or grown.

    It first imports `module`. Large arrays travel through `folder`, from `transfer_folder`.
    """

    is_started = False

    def __init__(
        self,
        timeout: float | None,
        digests: Mapping[str, str],
        folder: Path | None = None,
        module: str = __name__,
    ) -> None:
        self._timeout, self._digests, self._folder = timeout, digests, folder
        self._module = module
        self._process: _Process | None = None
        self._closed = False

    def start(self) -> None:
        with suppress(EOFError, OSError):  # the first call will report that
            self._busy_process().wait_for_import()

    def run(
        self, call: tuple[Any, ...], threads: int, shared: Sequence[Shared] = ()
    ) -> Done | StageError:
        payload = Payload.of(call).save_if_large(self._folder)
        request = Request(
            call=payload,
            module=getattr(call[0], "__module__", None) or "",
            shared=[value.handle for value in shared],
            threads=threads,
            digests=self._digests,
            folder=self._folder,
        )
        must_stop = True  # unless the process answers, and hasn't grown
        try:
            outcome, must_stop = self._busy_process().ask(request, self._timeout)
        except TimeoutError:
            return timed_out(self._timeout)
        except (EOFError, OSError):
            return StageError(Failure("its worker process crashed or ran out of memory"))
        finally:
            if must_stop:
                self.stop()
            if isinstance(payload, PayloadFile):
                payload.remove()
        if isinstance(outcome, StageError):
            return outcome
        if isinstance(outcome.value, PayloadFile):
            return replace(outcome, value=outcome.value.as_shared())
        return replace(outcome, value=outcome.value.load())

    def share(self, value: object) -> Shared | None:
        saved = Payload.of(value).save_if_large(self._folder, SHARED_BYTES)
        return saved.as_shared() if isinstance(saved, PayloadFile) else None

    def stop(self) -> None:
        with _starting:
            process, self._process = self._process, None
        if process:
            process.end()

    def close(self) -> None:
        self._closed = True  # a thread that has borrowed this worker may yet call `run`
        self.stop()

    def _busy_process(self) -> _Process:
        """Return this worker's process, which is then marked as busy."""
        with _starting:
            if self._closed:
                raise EOFError
            if self._process is None:
                self._process = _started_early.pop() if _started_early else _Process(self._module)
            self._process.is_idle = False
            return self._process


@contextmanager
def start_early(count: int, module: str) -> Iterator[None]:
    """Have some processes import a module, for the workers that are made meanwhile to take over."""
    try:
        _started_early.extend(_Process(module) for _ in range(count))
        yield
    finally:
        while _started_early:
            _started_early.pop().end()


def _process_tree(pid: int) -> list[psutil.Process]:
    """List a process's descendants, and then the process itself, unless it has ended."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [*root.children(recursive=True), root]
    return []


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
