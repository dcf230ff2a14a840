"""Large values, which go to the workers once, however many calls read parts of them."""

from collections.abc import Callable
from dataclasses import dataclass
from types import UnionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

SHARED_BYTES = 1 << 18
"""Below this, a value travels with each call."""

Indices = NDArray[np.integer[Any]]


@dataclass(eq=False)
class Shared:
    """A value that is kept where the workers can read it, for as long as this object lives."""

    handle: Any
    """What a worker is sent in its place."""
    nbytes: int
    load: Callable[[bool], Any]
    """Returns the value here. Given True, its arrays may be maps of a file, for brief use."""


@dataclass(frozen=True)
class SharedPart:
    """Stands in a call for one of its shared values, or for some rows and columns of it."""

    number: int
    rows: Indices | None = None
    columns: Indices | None = None


def substitute(argument: Any, kind: type | UnionType, change: Callable[[Any], object]) -> Any:
    """Change each argument of some kind in a call, which may hold tuples of them."""
    if isinstance(argument, kind):
        return change(argument)
    if type(argument) is tuple:
        return tuple(substitute(item, kind, change) for item in argument)
    return argument


def select(value: Any, rows: Indices | None, columns: Indices | None) -> Any:
    """Take rows and columns, without a copy if they are the value's first rows."""
    if rows is None:
        return value
    if columns is not None and not np.array_equal(columns, np.arange(value.shape[1])):
        return value[np.ix_(rows, columns)]
    return value[: len(rows)] if np.array_equal(rows, np.arange(len(rows))) else value[rows]
