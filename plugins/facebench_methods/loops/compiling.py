"""Compiling with numba on first use, with or without a folder for its cache."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def cached_njit(**options: Any) -> Callable[[Function], Function]:
    """Make a decorator like ``numba.njit(cache=True, **options)``, which imports numba when called.

    Where numba can write to none of its cache folders, as in a read-only container, the function
    is compiled anew in each process.
    """

    def decorate(function: Function) -> Function:
        return cast(Function, _Deferred(function, options))

    return decorate


class _Deferred:
    """Stands for a function of numba's, in Python and in other such functions."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, options

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self._dispatcher(*arguments, **named)

    @functools.cached_property
    def _dispatcher(self) -> Any:
        import numba

        try:
            return numba.njit(cache=True, **self._options)(self._function)
        except RuntimeError:  # "cannot cache function"
            return numba.njit(**self._options)(self._function)

    @property
    def _numba_type_(self) -> Any:
        import numba

        return numba.typeof(self._dispatcher)
