"""Reading numbers that were written with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable
from functools import cached_property

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_PLAIN_SIGNS = {ord("−"): ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}}
"""The minus sign, and full-width digits and marks."""


class NumberReader:
    """Reads cells with either decimal mark, or raises a `ValueError` that says why it can't.

    "1,234" is refused as ambiguous unless its mark is the decimal mark. That is the mark of the
    unambiguous numbers among `cells` or, if there are none, `usual_mark`.
    """

    def __init__(self, cells: Iterable[str], usual_mark: str = ".") -> None:
        self._cells = cells
        self._usual_mark = usual_mark

    def __call__(self, text: str) -> float:
        number, text = read_small_number(text), _bare(text)
        if _LIKE_THOUSANDS.fullmatch(text) and text[-4] not in self._marks:
            raise ValueError(f"'{text}' may have a thousands separator; write it without one")
        return number

    @cached_property
    def _marks(self) -> set[str]:
        numbers = filter(_NUMBER.fullmatch, set(self._cells))
        clear = (number for number in numbers if not _LIKE_THOUSANDS.fullmatch(number))
        return {mark for number in clear for mark in ".," if mark in number} or {self._usual_mark}


def read_small_number(text: str) -> float:
    """Read a number that is known to be below 1,000, so that either mark is a decimal mark."""
    text = _bare(text)
    if not _NUMBER.fullmatch(text) or math.isinf(number := float(text.replace(",", "."))):
        raise ValueError(f"'{text[:80]}' is no number" if text else "is empty")
    return number


def looks_like_number(text: str) -> bool:
    """Return whether a cell is a number, even one that `NumberReader` finds ambiguous."""
    return bool(_NUMBER.fullmatch(_bare(text)))


def _bare(text: str) -> str:
    """Drop a degree sign, and thousands separators that can be nothing else."""
    text = text.translate(_PLAIN_SIGNS).removesuffix("°").strip()
    if (grouped := _GROUPED.fullmatch(text)) and not _LIKE_THOUSANDS.fullmatch(text):
        return text.replace(grouped[1], "")
    return text
