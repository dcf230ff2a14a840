"""Checks for all roles: repeatability, other processes, storage and use in scikit-learn."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from facebench._execution.calls import Done
from facebench._execution.processes import ProcessWorker
from facebench.base.kinds import Array, Value
from facebench.base.part import Part
from facebench.pipeline.parameters import name_of
from facebench.testing.clauses import (
    ContractError,
    attempting,
    call,
    identical,
    require,
    require_same,
)
from facebench.testing.examples import halves

P = TypeVar("P", bound=Part)
T = TypeVar("T")

# One process serves all checks, since it takes seconds to start.
_WORKER = ProcessWorker(None, {})


def check_repeatable(part: Part, run: Callable[..., T], *arguments: object) -> T:
    """Call ``run(part, *arguments)`` twice, and return what must be the same both times."""
    with threadpool_limits(1):
        first = run(part, *arguments)
        require(
            part,
            identical(run(part, *arguments), first),
            "Two runs on the same input differ. Keep no state between calls, and draw random "
            "numbers from a parameter called random_state, which the core seeds.",
        )
        if part.threaded:
            with joblib.parallel_config(backend="threading", n_jobs=3):
                require(
                    part,
                    identical(run(part, *arguments), first),
                    "The result depends on the number of threads. Cut the work into blocks of a "
                    "fixed size, and join them in order.",
                )
    return first


def check_portable(part: Part, expected: T, run: Callable[..., T], *arguments: object) -> None:
    """Call ``run(part, *arguments)`` in a worker, which must give what this process did."""
    for _ in range(2):
        with attempting(part, "Sending it to another process", "Hold no lock, file or session."):
            done = _WORKER.run((run, part, *arguments), 1)
        if isinstance(done, Done) and identical(done.value, expected):
            return
        _WORKER.stop()  # it may date from before an edit, so confirm the failure in a new one
    outcome = "gives another result" if isinstance(done, Done) else done.message
    raise ContractError(
        f"{name_of(part)}: In another process it {outcome}. Define it in an importable module, and "
        "rely on no global state and on no order of a set."
    )


def check_reproducible(part: Part, run: Callable[..., T], *arguments: object) -> T:
    """Return what ``run(part, *arguments)`` must give every time, and in any process."""
    expected = check_repeatable(part, run, *arguments)
    check_portable(part, expected, run, *arguments)
    return expected


def check_storable(fitted: P, use: Callable[[P], object]) -> None:
    """Require that a copy does the same after its state has been through a model's file."""
    advice = (
        "Keep arrays and numbers under names that end in _, or override `export` and `restore`."
    )
    exported = call(fitted, "export")
    with attempting(fitted, "Storing what `export` gave without pickle", advice):
        arrays = {name: _through_file(array) for name, array in exported.items()}
    restored = call(clone(fitted), "restore", arrays)
    how = "after `export` and `restore`"
    require_same(fitted, how, lambda: identical(use(restored), use(fitted)), advice)


def check_searchable(
    part: Part,
    steps: list[tuple[str, Any]],
    grid: Mapping[str, Sequence[Value]],
    X: Array,
    y: Array,
) -> None:
    """Require that the part works among the steps of a plain scikit-learn search."""
    with attempting(part, "A scikit-learn Pipeline in GridSearchCV"):
        search = GridSearchCV(Pipeline(steps), grid, cv=[halves(len(y))], error_score="raise")
        search.fit(X, y).predict(X)


def _through_file(array: Array) -> Array:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    file.seek(0)
    return np.lib.format.read_array(file)
