"""Reprs that fit a screen, however much data an object holds."""

import inspect
import reprlib
import textwrap
from collections.abc import Mapping
from typing import Any, TypeVar

_Class = TypeVar("_Class", bound=type)
_COLUMNS, _LINES = 80, 22


class _Abbreviations(reprlib.Repr):
    """Gives the first few items of a container, and the shape of an array."""

    def repr_ndarray(self, array: Any, level: int) -> str:
        return f"array(shape={array.shape}, dtype={array.dtype})"

    def repr_instance(self, value: object, level: int) -> str:
        if isinstance(value, Mapping):
            return self.repr_dict(dict(value), level)
        text = repr(value)
        return text if len(text) < _COLUMNS else f"{type(value).__name__}(...)"


def short_repr(cls: _Class) -> _Class:
    """Give a class a repr of its abbreviated arguments, without those that are the default."""

    def describe(self: object) -> str:
        arguments = ", ".join(
            f"{name}={_Abbreviations().repr1(value, level=1)}"
            for name, parameter in inspect.signature(type(self)).parameters.items()
            if (value := getattr(self, name, parameter.default)) is not parameter.default
        )
        text = f"{type(self).__name__}({arguments})"
        return textwrap.fill(text, _COLUMNS, subsequent_indent="    ", max_lines=_LINES)

    cls.__repr__ = describe  # type: ignore[method-assign,assignment]
    return cls


def first_screen(printed: object) -> str:
    """Return as much of an object's text as fits a screen."""
    lines = [
        piece
        for line in str(printed).rstrip().splitlines()
        for piece in textwrap.wrap(line, _COLUMNS, break_on_hyphens=False) or [""]
    ]
    if len(lines) > _LINES + 1:
        lines[_LINES:] = [f"... and {len(lines) - _LINES:,} more lines, which print() shows."]
    return "\n".join(lines)
