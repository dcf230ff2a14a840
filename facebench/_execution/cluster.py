"""Workers on a dask.distributed cluster."""

import ctypes
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat
from typing import Any

import dask.config
import numpy as np
from distributed import Client, Event, Future, KilledWorker, wait

from facebench._execution.calls import Done, StageError, perform, perform_remotely
from facebench._execution.transfer import SHARED_BYTES, Payload, Shared
from facebench._execution.workers import Pool, Worker, timed_out
from facebench._progress import log
from facebench.errors import Failure, InputError, describe_error

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_SECONDS_TO_END = 1
_SECONDS_TO_REPORT = 10
"""A worker that is silent for this long past a timeout is frozen by the call."""


class _ClusterWorker(Worker):
    """One thread of the dask worker at `address`, or of any other if there is none there.

    Left to itself, dask would queue calls where their inputs are, and leave other workers idle.
    """

    def __init__(
        self, client: Client, address: str | None, timeout: float | None, digests: Mapping[str, str]
    ) -> None:
        self._client, self._timeout, self._digests = client, timeout, digests
        self._submit = partial(
            client.submit, pure=False, workers=address, allow_other_workers=bool(address)
        )
        self._futures: list[Future[Any]] = []

    def run(
        self, call: tuple[Any, ...], threads: int, shared: Sequence[Shared] = ()
    ) -> Done | StageError:
        start_event = uuid.uuid4().hex
        run = partial(_perform_within, self._timeout, start_event) if self._timeout else perform
        # dask would search plain arguments for keys and futures.
        task = partial(_serve, Payload.of(call), threads, self._digests, run)
        try:
            whole = self._submit(task, *(value.handle for value in shared))
            brief = self._submit(_without_large_value, whole, priority=1)
            self._futures = [brief, whole]
            if self._timeout:
                _wait_unless_frozen(whole, Event(start_event, self._client), self._timeout)
            result: Done | StageError = brief.result()
            if isinstance(result, Done) and isinstance(result.value, Payload):
                result = replace(result, value=result.value.load())
            elif isinstance(result, Done):  # it stays on the cluster, and comes here on demand
                kept = Shared(whole, result.value, lambda mapped: _value_of(whole.result()))
                result = replace(result, value=kept)
        except TimeoutError:
            return timed_out(self._timeout)
        except KilledWorker:
            return StageError(Failure("each worker that ran it died"))
        except Exception as error:
            return StageError(
                Failure(
                    f"the cluster couldn't run it ({describe_error(error)}). The scheduler "
                    "and every worker need this version of facebench"
                )
            )
        finally:
            self.stop()
        if isinstance(result, Done) and result.other_code:
            packages = " and ".join(result.other_code)
            return StageError(
                Failure(f"a worker has another version of {packages}. Install this one")
            )
        return result

    def share(self, value: object) -> Shared | None:
        if (payload := Payload.of(value)).nbytes < SHARED_BYTES:
            return None
        # Unlike scattered data, a task's result is made again if its worker dies.
        future = self._client.submit(partial(Done, payload, 0, ()), pure=False)
        return Shared(future, payload.nbytes, lambda mapped: value)

    def stop(self) -> None:
        futures, self._futures = self._futures, []
        if futures and not futures[0].done():
            self._client.cancel(futures)


def _serve(
    call: Payload,
    threads: int,
    digests: Mapping[str, str],
    run: Callable[[tuple[Any, ...], int], Done | StageError],
    *shared: Done | StageError,
) -> Done | StageError:
    # A value that was lost with its worker is computed again, which may fail.
    if failed := [done for done in shared if isinstance(done, StageError)]:
        return failed[0]
    inputs = [_read_only(done.value) for done in shared if isinstance(done, Done)]
    return perform_remotely(call, threads, digests, inputs, run)


def _wait_unless_frozen(future: Future[Any], started: Event, timeout: float) -> None:
    """Raise `TimeoutError` for a call that keeps Python's lock, which its worker can't time."""
    while not (future.done() or started.wait(_POLL_SECONDS)):
        pass
    started.clear()
    with future.client.as_current():
        wait(future, timeout + _SECONDS_TO_REPORT)


def _perform_within(
    timeout: float, start_event: str, call: tuple[Any, ...], threads: int
) -> Done | StageError:
    """Time a call on its worker, so that no time in a queue or on the network counts.

    dask can't stop a task. The call therefore has a thread of its own, and the task ends without
    it, which frees the worker for the next one.
    """
    Event(start_event).set()
    outcomes: list[Done | StageError] = []
    thread = threading.Thread(target=lambda: outcomes.append(perform(call, threads)), daemon=True)
    thread.start()
    thread.join(timeout)
    if thread.is_alive():
        _interrupt(thread)
        return timed_out(timeout)
    return outcomes[0]


def _interrupt(thread: threading.Thread) -> None:
    """Raise `SystemExit` in a thread as soon as it runs Python code, and give it time to end."""
    assert thread.ident is not None
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
    )
    thread.join(_SECONDS_TO_END)


def _without_large_value(done: Done | StageError) -> Done | StageError:
    """Put a large value's size in its place."""
    if isinstance(done, Done) and done.value.nbytes >= SHARED_BYTES:
        return replace(done, value=done.value.nbytes)
    return done


def _value_of(done: Done | StageError) -> Any:
    if isinstance(done, StageError):
        raise done
    return done.value.load()


def _read_only(payload: Payload) -> Payload:
    """Have a call copy what it takes, since a part may change what other calls will read."""
    views = tuple(np.broadcast_to(buffer, buffer.shape) for buffer in payload.buffers)
    return replace(payload, buffers=views)


@contextmanager
def cluster_pool(
    address: str, jobs: int | None, timeout: float | None, digests: Mapping[str, str]
) -> Iterator[Pool]:
    """Connect to a scheduler. Unless `jobs` says otherwise, keep each of its threads busy."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address}: {error}") from error
    # Values travel inside tasks, which is deliberate: see `share`.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        if not client.nthreads():
            log.info(f"Waiting for a worker to join the scheduler at {address}.")
            client.wait_for_workers(1)
        threads = Counter(client.nthreads())
        # Workers that have yet to join have no address.
        addresses = islice(chain(threads.elements(), repeat(None)), jobs or threads.total())
        workers: list[Worker] = [
            _ClusterWorker(client, address, timeout, digests) for address in addresses
        ]
        yield Pool(workers, share_cores=False)
