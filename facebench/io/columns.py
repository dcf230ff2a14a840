"""A column of a user's data, before it is known whether it holds names or numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from facebench._reprs import short_repr
from facebench.base.kinds import Array, BoolArray, FloatArray, TextArray
from facebench.io.decimals import NumberReader

_LONGEST_TEXT = 200
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?")
_LARGEST_EXACT = 1e15
_PADDED = re.compile(r"0\d")


@short_repr
class Column(NamedTuple):
    """Each cell as text and as a number."""

    text: TextArray
    """(n_samples,), empty for a missing value."""
    numbers: FloatArray
    """(n_samples,), NaN where a cell isn't a number."""
    typed: bool = False
    """Whether the cells were given as values, so that their text has no spelling to keep."""

    @classmethod
    def of_text(
        cls, cells: Sequence[str], number: Callable[[str], float] | None = None
    ) -> "Column":
        """Read hand-typed cells, whose spaces and Unicode forms may vary.

        Parameters
        ----------
        cells : (n_samples,)
        number
            Converts a cell, or raises `ValueError`. By default, the cells show their decimal mark.

        Returns
        -------
        Column
        """
        distinct, codes = _distinct(cells)
        text = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in distinct]
        numbers = _numbers(text, number)
        return cls(np.array([cell[:_LONGEST_TEXT] for cell in text], str)[codes], numbers[codes])

    @classmethod
    def of_values(cls, values: Sequence[Any] | Array) -> "Column":
        """Take values as they are.

        Parameters
        ----------
        values : (n_samples,)
            Of any type. None, NaN and pandas' NA are missing, while the text "NA" is a name.

        Returns
        -------
        Column
        """
        distinct, codes = _distinct(list(map(_as_text, values)))
        typed = not any(isinstance(value, str | bytes) for value in values)
        return cls(np.array(distinct, str)[codes], _numbers(distinct)[codes], typed)

    @property
    def values(self) -> Array:
        """Numbers if that changes no cell's spelling, as it would for "01" or "1.10". Else text."""
        if (np.abs(self.numbers) > _LARGEST_EXACT).any():
            return self.text
        if not (gaps := np.isnan(self.numbers)).any():
            whole = self.numbers.astype(int)
            if np.array_equal(whole.astype(str), self.text):
                return whole
        return self.numbers if self.typed and (self.text[gaps] == "").all() else self.text

    @property
    def missing(self) -> BoolArray:
        """(n_samples,): the cells that would stand for a missing number, such as "" and "NA"."""
        return np.isin(np.char.lower(self.text), _MISSING)

    @property
    def has_codes(self) -> bool:
        """Whether some numbers are identifiers: padded as "007" is, or too long for a float."""
        cells = set(self.text[~np.isnan(self.numbers)].tolist())
        return any(map(_PADDED.match, cells)) or bool((abs(self.numbers) > _LARGEST_EXACT).any())


def _distinct(cells: Sequence[str]) -> tuple[list[str], Array]:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return list(places), np.fromiter(map(places.__getitem__, cells), int, len(cells))


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    text = text.removesuffix(" 00:00:00") if isinstance(value, datetime) else text
    gap = text == "nan" if isinstance(value, Real) else text in ("None", "<NA>", "NaT")
    return "" if gap else text


def _numbers(cells: Sequence[str], number: Callable[[str], float] | None = None) -> FloatArray:
    number = number or NumberReader(cells)
    numbers = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        with suppress(ValueError):
            numbers[index] = number(cell)
    return numbers
