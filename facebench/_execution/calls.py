"""One call in a worker, which returns its value or its failure and never raises."""

import functools
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from facebench._execution.imports import Imported, imported_for
from facebench._execution.sources import NoSourceError, built_in_packages, is_plugin, package_digest
from facebench._execution.transfer import Payload, SharedPart, select, substitute
from facebench._progress import log
from facebench.errors import Failure, MethodError, ParameterError, describe_error

_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


@dataclass(frozen=True)
class Done:
    """A call's value, with the warnings that it raised."""

    value: Any
    seconds: float
    notes: tuple[str, ...]

    other_code: tuple[str, ...] = ()
    """The packages whose files in the worker differ from those that made the key."""
    imported: frozenset[Imported] = frozenset()
    """What the worker had imported for the plugins in the call."""

    def __sizeof__(self) -> int:  # by which dask runs a call where its largest inputs are
        return int(getattr(self.value, "nbytes", 0))


class StageError(Exception):
    """A stage failed. Its `failure` is recorded in the method's row."""

    def __init__(self, failure: Failure, trace: str = "", bad_parameter: bool = False) -> None:
        super().__init__(failure, trace, bad_parameter)
        self.failure, self.trace, self.bad_parameter = failure, trace, bad_parameter
        self.message = failure.status

    @classmethod
    def of(cls, error: BaseException) -> "StageError":
        """Record any exception, without its frames, which hold the inputs."""
        if isinstance(error, cls):
            return cls(*error.args)
        trace = "".join(traceback.format_exception(error))
        return cls(Failure(describe_error(error)), trace, isinstance(error, ParameterError))

    def for_method(self, name: str) -> Exception:
        """Return the error with which this failure ends a command."""
        error = (ParameterError if self.bad_parameter else MethodError)(f"{name} {self.message}")
        error.add_note(self.trace)
        return error


def perform(call: tuple[Any, ...], threads: int | None) -> Done | StageError:
    """Call ``call[0](*call[1:])``, with one BLAS thread, since results differ with more.

    It may use `threads` through joblib. With None, all libraries keep this process's threads.
    """
    function, *arguments = call
    start = time.perf_counter()
    try:
        with (
            _thread_pools().limit(limits=1 if threads else None),
            joblib.parallel_config(backend="threading", n_jobs=threads),
            warnings.catch_warnings(record=True) as caught,
            redirect_stdout(sys.stderr),  # standard output is for results
        ):
            # These become the row's notes. Others follow the user's filters, which may raise.
            for category in (UserWarning, RuntimeWarning):
                warnings.simplefilter("default", category)
            value = function(*arguments)
    except (Exception, SystemExit) as error:
        return StageError.of(error)
    notes = (
        str(warning.message)
        for warning in caught
        if not issubclass(warning.category, _FOR_DEVELOPERS)
    )
    return Done(value, time.perf_counter() - start, tuple(dict.fromkeys(notes)))


def attempt(method: str, call: tuple[Any, ...], threads: int | None) -> Any:
    """`perform` a call of one method here, log its warnings, and raise its failure."""
    result = perform(call, threads)
    if isinstance(result, StageError):
        raise result.for_method(method)
    for note in result.notes:
        log.warning(note)
    return result.value


def perform_remotely(
    call: Payload,
    threads: int,
    digests: Mapping[str, str],
    shared: Sequence[Payload],
    run: Callable[[tuple[Any, ...], int], Done | StageError] = perform,
) -> Done | StageError:
    """Unpickle a call from another process, `run` it, and make its value a `Payload`.

    `digests` holds the caller's `package_digest` of each package that the call may use.
    """
    try:
        plugins = set(filter(is_plugin, digests))
        cut = functools.partial(_part_of, [value.view() for value in shared])
        result = run(substitute(call.load(), SharedPart, cut), threads)
        if isinstance(result, StageError):
            return result
        differing = {name for name, digest in digests.items() if _differs(name, digest)}
        named = (payload.packages() for payload in (call, *shared) if differing or plugins)
        used = built_in_packages().union(*named)
        return replace(
            result,
            value=Payload.of(result.value),
            other_code=tuple(sorted(differing & used)),
            imported=imported_for(plugins & used),
        )
    except ModuleNotFoundError as error:
        cause = f"a worker lacks the package {error.name}. Install it on every worker"
    except Exception as error:
        cause = f"it can't be sent between processes ({describe_error(error)})"
    return StageError(Failure(cause))


def _part_of(values: Sequence[Any], part: SharedPart) -> Any:
    """Cut a shared value. Of a read-only array, only what the call takes is copied."""
    taken = select(values[part.number], part.rows, part.columns)
    return np.require(taken, requirements="W") if isinstance(taken, np.ndarray) else taken


def _differs(package: str, digest: str) -> bool:
    with suppress(NoSourceError):  # it was pickled by value
        return package_digest(package) != digest
    return False


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
