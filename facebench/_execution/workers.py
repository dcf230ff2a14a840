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
        self.closed = False

    @contextmanager
    def borrow(self, threaded: bool) -> Iterator[tuple[Worker, int]]:
        """Wait for a worker. A threaded call also gets the cores that nobody is waiting for."""
        with self._changed:
            self._waiting += 1
            self._changed.wait_for(lambda: self._idle or self.closed)
            self._waiting -= 1
            if self.closed:
                raise StageError(Failure("the comparison was stopped"))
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
