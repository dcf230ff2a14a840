"""Workers, which run calls, and the pool that shares them among threads."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from facebench._execution.calls import Done, StageError, perform
from facebench._execution.transfer import Shared
from facebench.errors import Failure


class Worker:
    """Runs one call at a time, in this process."""

    is_started = True
    """False until its `start` has returned."""

    def start(self) -> None:
        """Prepare for the first call."""

    def run(
        self, call: tuple[Any, ...], threads: int, shared: Sequence[Shared] = ()
    ) -> Done | StageError:
        """Return the call's value or its failure.

        `shared` holds what each `SharedPart` of the call refers to. A large value may come back as
        `Shared` too.
        """
        return perform(call, threads)

    def share(self, value: object) -> Shared | None:
        """Put a value where all workers of this kind can read it, if that is worth doing."""
        return None

    def stop(self) -> None:
        """Abandon what is running, and free what the worker holds."""

    def close(self) -> None:
        """Stop for good."""
        self.stop()


class CallersWorker(Worker):
    """Runs calls in this process as the user's own loop would, with the threads that it has set."""

    def run(
        self, call: tuple[Any, ...], threads: int, shared: Sequence[Shared] = ()
    ) -> Done | StageError:
        return perform(call, None)


def timed_out(seconds: float | None) -> StageError:
    """Build the failure of a call that ran too long."""
    return StageError(Failure(f"a step ran for more than {seconds:g} s", timed_out=True))


class Pool:
    """Hands out workers, so that no more threads compute than there are workers."""

    def __init__(self, workers: list[Worker], share_cores: bool = True) -> None:
        self.size = len(workers)
        self.in_process = all(type(worker) is Worker for worker in workers)
        self.share = workers[0].share
        self._all, self._idle = workers, list(workers)
        self._share_cores = share_cores
        self._changed = threading.Condition()
        self._waiting = 0
        self._unstarted = [worker for worker in workers if not worker.is_started]
        self.closed = False

    @contextmanager
    def borrow(self, threaded: bool) -> Iterator[tuple[Worker, int]]:
        """Wait for a worker. A threaded call also gets the cores that nobody is waiting for.

        A call that must wait starts one more worker, and takes whichever is ready first. So a small
        job never waits for a start that it doesn't need.
        """
        with self._changed:
            self._waiting += 1
            while not (self.closed or any(worker.is_started for worker in self._idle)):
                self._start_another()
                self._changed.wait()
            self._waiting -= 1
            if self.closed:
                raise StageError(Failure("the comparison was stopped"))
            self._idle.sort(key=lambda worker: worker.is_started)
            spare = len(self._idle) - 1 - self._waiting if threaded and self._share_cores else 0
            taken = [self._idle.pop() for _ in range(1 + max(spare, 0))]
        try:
            yield taken[0], len(taken)
        finally:
            with self._changed:
                self._idle += reversed(taken)
                self._changed.notify_all()

    def close(self) -> None:
        """Stop all work."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
        with ThreadPoolExecutor(self.size) as threads:  # each may wait a moment for its process
            list(threads.map(lambda worker: worker.close(), self._all))

    def _start_another(self) -> None:
        if worker := next((each for each in self._unstarted if each in self._idle), None):
            self._unstarted.remove(worker)
            threading.Thread(target=self._start, args=(worker,), daemon=True).start()

    def _start(self, worker: Worker) -> None:
        try:
            worker.start()
        finally:
            with self._changed:
                worker.is_started = True
                self._changed.notify_all()
