"""Short signatures for ``help``."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Public = TypeVar("_Public", bound=Callable[..., Any])


def short_signature(public: _Public) -> _Public:
    """Have ``help`` list a function's parameters without their types.

    Python spells out every type alias, which would fill a screen. Type checkers, editors and
    `typing.get_type_hints` still see the types.
    """
    signature = inspect.signature(public)
    untyped = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    public.__signature__ = signature.replace(parameters=untyped)  # type: ignore[attr-defined]
    return public
