"""Stages: calls that are keyed by all they depend on, and run at most once.

A stage holds its result and releases its inputs, and the engine holds stages weakly. A result
therefore stays in memory just as long as some unfinished work refers to it.
"""

import threading
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from facebench._execution.cache import Cache
from facebench._execution.calls import Done, StageError
from facebench._execution.imports import Imported
from facebench._execution.keys import Key, key_of
from facebench._execution.transfer import Indices, Shared, SharedPart, select, substitute
from facebench._execution.workers import Pool, Worker

T = TypeVar("T")

_RECENT_BYTES = 200_000_000
_BOOKKEEPING_BYTES = 10_000
_UNMEASURED_BYTES = 1_000_000
"""The assumed size of a value that isn't an array."""


@dataclass(frozen=True)
class Result:
    """A stage's value, with the record of the stages that led to it."""

    value: Any
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By stage, so that one reached on two paths counts once."""

    notes: tuple[str, ...] = ()
    storable: bool = True
    imported: frozenset[Imported] = frozenset()
    """What the workers had imported for plugins, in this stage and those before it."""


@dataclass(frozen=True)
class Probe:
    """A function that digests a stage's output on a few samples, and what it gave for the key."""

    function: Callable[..., str]
    digest: str


@dataclass(eq=False)
class Stage:
    """A call whose arguments may be other stages, cuts of them, or tuples of either."""

    key: Key | None
    call: tuple[Any, ...] = ()
    threaded: bool = False
    local: bool = False
    """Whether it belongs in the calling process."""
    probe: Probe | None = None
    outcome: Result | StageError | None = None
    """A large value may be there as `Shared`."""
    offered: bool = False
    """Whether the pool has been asked to share its value."""
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Cut:
    """Some rows, and perhaps columns, of a stage's value."""

    stage: Stage
    rows: Indices
    columns: Indices | None = None


class Engine:
    """Computes stages on demand, through the cache, for any number of threads at once."""

    def __init__(self, pool: Pool, cache: Cache, local_pool: Pool | None = None) -> None:
        self.pool, self._cache, self._local_pool = pool, cache, local_pool or pool
        self._alive: weakref.WeakValueDictionary[str, Stage] = weakref.WeakValueDictionary()
        self._recent: deque[tuple[Stage, int]] = deque()
        self._recent_bytes = 0
        self._lock = threading.Lock()

    def given(self, value: object) -> Stage:
        """Wrap an existing value as a stage."""
        return Stage(key_of(value), outcome=Result(value))

    def stage(
        self,
        function: Callable[..., Any],
        *arguments: object,
        threaded: bool = False,
        local: bool = False,
        probe: Callable[..., str] | None = None,
    ) -> Stage:
        """Describe a call without running it.

        A call of a third party's part is cached only with a `probe`, which takes the same arguments
        and digests the output on a few samples. That does run now, since the key covers it.
        """
        call = (function, *arguments)
        stage = Stage(_key_of_call(call), call, threaded, local)
        if probe and self._cache.folder and stage.key and stage.key.third_party_parts:
            with suppress(StageError):  # a few samples may be too few to fit on
                stage.probe = Probe(probe, self._probed(probe, arguments, local))
                stage.key = _key_of_call(call, stage.probe.digest)
        with self._lock:
            return self._alive.setdefault(stage.key, stage) if stage.key else stage

    def results(self, stages: Sequence[Stage]) -> list[Result]:
        """Compute several stages in parallel. Raises the first `StageError` among them."""
        self._resolve_all(stages)
        return [self.result(stage) for stage in stages]

    def map(self, function: Callable[[T], object], items: Sequence[T]) -> None:
        """Call a function that waits for stages on each item, enough at once to fill the pool."""
        if len(items) < 2 or self.pool.size < 2:
            for item in items:
                function(item)
            return
        with ThreadPoolExecutor(self.pool.size) as threads:
            try:
                list(threads.map(function, items))
            except KeyboardInterrupt:
                self.pool.close()  # or leaving this block would wait for the running calls
                raise

    def result(self, stage: Stage) -> Result:
        """Compute a stage, or raise its `StageError`."""
        result = self._resolve(stage)
        if isinstance(result.value, Shared):
            return replace(result, value=result.value.load(mapped=False))
        return result

    def fetched(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """Put their values in the place of the stages and cuts among a call's arguments."""

        def value_of(source: Stage | Cut) -> Any:
            stage, rows, columns = _unpacked(source)
            return select(self.result(stage).value, rows, columns)

        return tuple(substitute(arguments, Stage | Cut, value_of))

    def _probed(self, probe: Callable[..., str], arguments: tuple[object, ...], local: bool) -> str:
        """Run a probe, once in this run and never from the cache."""
        stage = self.stage(probe, *arguments, local=local)
        if stage.key:
            stage.key.storable = False
        return str(self.result(stage).value)

    def _resolve_all(self, stages: Sequence[Stage]) -> list[Result]:
        self.map(self._resolve, [stage for stage in stages if stage.outcome is None])
        return list(map(self._resolve, stages))

    def _resolve(self, stage: Stage) -> Result:
        with stage.lock:
            if stage.outcome is None:
                stage.outcome, stage.call = self._load(stage) or self._compute(stage), ()
                self._keep_recent(stage)
        if isinstance(stage.outcome, StageError):
            raise StageError(*stage.outcome.args)
        return stage.outcome

    def _load(self, stage: Stage) -> Result | None:
        with suppress(KeyError):
            stored: Result = self._cache.get(stage.key)
            return stored
        return None

    def _compute(self, stage: Stage) -> Result | StageError:
        try:
            sources = list(dict.fromkeys(_inputs(stage.call)))
            inputs = self._resolve_all(sources)
            values = {
                source: self.result(source).value if stage.local else self._for_workers(source)
                for source in sources
            }
            pool = self._local_pool if stage.local else self.pool
            shared = [value for value in values.values() if isinstance(value, Shared)]
            call = substitute(stage.call, Stage | Cut, partial(_value_of_input, values, shared))
            with pool.borrow(stage.threaded) as (worker, threads):
                done = worker.run(call, threads, shared)
                fits_key = isinstance(done, Done) and _passes(stage.probe, worker, call, shared)
        except Exception as error:
            return StageError.of(error)
        if isinstance(done, StageError):
            return done
        seconds = {name: time for result in inputs for name, time in result.seconds.items()}
        notes = (*(note for result in inputs for note in result.notes), *done.notes)
        result = Result(
            done.value,
            seconds | {str(stage.key or uuid.uuid4().hex): done.seconds},
            tuple(dict.fromkeys(notes)),
            storable=fits_key and not done.other_code and all(result.storable for result in inputs),
            imported=done.imported.union(*(result.imported for result in inputs)),
        )
        if result.storable and self._cache.folder and stage.key and stage.key.storable:
            value = done.value.load(mapped=True) if isinstance(done.value, Shared) else done.value
            self._cache.put(stage.key, replace(result, value=value), result.imported)
        return result

    def _for_workers(self, stage: Stage) -> object:
        """Return a resolved stage's value, which from now on is `Shared` if it is large."""
        with stage.lock:
            assert isinstance(stage.outcome, Result)
            value = stage.outcome.value
            if not (stage.offered or isinstance(value, Shared)):
                stage.outcome = replace(stage.outcome, value=self.pool.share(value) or value)
                stage.offered = True
            return stage.outcome.value

    def _keep_recent(self, stage: Stage) -> None:
        """Keep the latest results in memory, since the next method often needs them too."""
        value = getattr(stage.outcome, "value", None)
        size = _BOOKKEEPING_BYTES + getattr(value, "nbytes", _UNMEASURED_BYTES)
        with self._lock:
            self._recent.append((stage, size))
            self._recent_bytes += size
            while self._recent_bytes > _RECENT_BYTES:
                self._recent_bytes -= self._recent.popleft()[1]


def _key_of_call(call: tuple[Any, ...], probed: str | None = None) -> Key | None:
    if not all(stage.key for stage in _inputs(call)):
        return None
    return key_of(substitute(call, Stage | Cut, _key_of_input), probed=probed)


def _passes(
    probe: Probe | None, worker: Worker, call: tuple[Any, ...], shared: Sequence[Shared]
) -> bool:
    """Probe again after a call, since a training script may have written new weights meanwhile."""
    if probe is None:
        return True
    done = worker.run((probe.function, *call[1:]), 1, shared)
    return isinstance(done, Done) and done.value == probe.digest


def _inputs(argument: object) -> Iterator[Stage]:
    if isinstance(argument, Stage | Cut):
        yield _unpacked(argument)[0]
    elif type(argument) is tuple:
        for item in argument:
            yield from _inputs(item)


def _key_of_input(source: Stage | Cut) -> object:
    stage, rows, columns = _unpacked(source)
    return stage.key, rows, columns


def _value_of_input(
    values: Mapping[Stage, object], shared: Sequence[Shared], source: Stage | Cut
) -> object:
    """Cut a value here, unless it is shared, and so is cut in the worker."""
    stage, rows, columns = _unpacked(source)
    value = values[stage]
    if isinstance(value, Shared):
        return SharedPart(shared.index(value), rows, columns)
    return select(value, rows, columns)


def _unpacked(source: Stage | Cut) -> tuple[Stage, Indices | None, Indices | None]:
    """Return an input's stage, and its rows and columns. None stands for all."""
    if isinstance(source, Cut):
        return source.stage, source.rows, source.columns
    return source, None, None
