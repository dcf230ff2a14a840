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
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from facebench._execution.cache import Cache
from facebench._execution.calls import StageError
from facebench._execution.imports import Imported
from facebench._execution.keys import key_of
from facebench._execution.workers import Pool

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


@dataclass(eq=False)
class Stage:
    """A call whose arguments may be other stages, cuts of them, or tuples of either."""

    key: str | None
    call: tuple[Any, ...] = ()
    threaded: bool = False
    outcome: Result | StageError | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Cut:
    """Some rows, and perhaps columns, of a stage's value. A worker is sent only these."""

    stage: Stage
    rows: NDArray[np.integer[Any]]
    columns: NDArray[np.integer[Any]] | None = None

    def of(self, value: Any) -> Any:
        """Select the rows and columns, without a copy if they are the value's first rows."""
        if self.columns is not None and not np.array_equal(self.columns, range(value.shape[1])):
            return value[np.ix_(self.rows, self.columns)]
        leading = np.array_equal(self.rows, np.arange(len(self.rows)))
        return value[: len(self.rows)] if leading else value[self.rows]


class Engine:
    """Computes stages on demand, through the cache, for any number of threads at once."""

    def __init__(self, pool: Pool, cache: Cache) -> None:
        self.pool, self._cache = pool, cache
        self._alive: weakref.WeakValueDictionary[str, Stage] = weakref.WeakValueDictionary()
        self._recent: deque[tuple[Stage, int]] = deque()
        self._recent_bytes = 0
        self._lock = threading.Lock()

    def given(self, value: object) -> Stage:
        """Wrap an existing value as a stage."""
        return Stage(key_of(value), outcome=Result(value))

    def stage(
        self, function: Callable[..., Any], *arguments: object, threaded: bool = False
    ) -> Stage:
        """Describe a call without running it."""
        call = (function, *arguments)
        keyed = all(stage.key for stage in _inputs(call))
        stage = Stage(key_of(_substitute(call, _key_of_input)) if keyed else None, call, threaded)
        with self._lock:
            return self._alive.setdefault(stage.key, stage) if stage.key else stage

    def results(self, stages: Sequence[Stage]) -> list[Result]:
        """Compute several stages in parallel. Raises the first `StageError` among them."""
        self.map(self.result, [stage for stage in stages if stage.outcome is None])
        return [self.result(stage) for stage in stages]

    def map(self, function: Callable[[T], object], items: Sequence[T]) -> None:
        """Call a function that waits for stages on each item, enough at once to fill the pool."""
        if len(items) > 1 and self.pool.size > 1:
            with ThreadPoolExecutor(self.pool.size) as threads:
                list(threads.map(function, items))
        else:
            for item in items:
                function(item)

    def result(self, stage: Stage) -> Result:
        """Compute a stage, or raise its `StageError`."""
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
            inputs = self.results(list(dict.fromkeys(_inputs(stage.call))))
            with self.pool.borrow(stage.threaded) as (worker, threads):
                done = worker.run(_substitute(stage.call, _value_of_input), threads)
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
            storable=not done.other_code and all(result.storable for result in inputs),
            imported=done.imported.union(*(result.imported for result in inputs)),
        )
        if result.storable:
            self._cache.put(stage.key, result, result.imported)
        return result

    def _keep_recent(self, stage: Stage) -> None:
        """Keep the latest results in memory, since the next method often needs them too."""
        value = getattr(stage.outcome, "value", None)
        size = _BOOKKEEPING_BYTES + getattr(value, "nbytes", _UNMEASURED_BYTES)
        with self._lock:
            self._recent.append((stage, size))
            self._recent_bytes += size
            while self._recent_bytes > _RECENT_BYTES:
                self._recent_bytes -= self._recent.popleft()[1]


def _inputs(argument: object) -> Iterator[Stage]:
    if isinstance(argument, Stage | Cut):
        yield argument.stage if isinstance(argument, Cut) else argument
    elif type(argument) is tuple:
        for item in argument:
            yield from _inputs(item)


def _substitute(argument: Any, replace: Callable[[Stage | Cut], object]) -> Any:
    if isinstance(argument, Stage | Cut):
        return replace(argument)
    if type(argument) is tuple:
        return tuple(_substitute(item, replace) for item in argument)
    return argument


def _key_of_input(source: Stage | Cut) -> object:
    return (
        source.key if isinstance(source, Stage) else (source.stage.key, source.rows, source.columns)
    )


def _value_of_input(source: Stage | Cut) -> object:
    if isinstance(source, Cut):
        return source.of(_value_of_input(source.stage))
    assert isinstance(source.outcome, Result)
    return source.outcome.value
