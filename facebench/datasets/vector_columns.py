"""Finding the vectors in a table of embeddings, among boxes, landmarks and confidences."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from facebench.base.kinds import Array, FloatArray
from facebench.errors import InputError, listed
from facebench.io.decimals import looks_like_number, read_small_number
from facebench.io.spreadsheets import Sheet

_IDENTIFIER = re.compile(
    r"path|id|index|level_\d+|unnamed: [\d.]+|label|name|person|subject|identity|group|split|fold"
    r"|notes"
)
_ANNOTATION = re.compile(
    r"box|landmark|keypoint|confidence|score|location|facial_area|_eye$"
    r"|(?<![a-z])(bb|rect|lm|lmk|kps?|pts?|points?|pose|conf|prob)(?![a-z])|^(w|width|height|top)$"
)
_LAST_NUMBER = re.compile(r"\d+(?=\D*$)")
_WRAPPING = re.compile(
    r"\b(dtype|shape|device|grad_fn|requires_grad)=.*|\b(array|tensor|np\.\w+)\(|[\[\](){}]"
)
"""What Python, NumPy and PyTorch print around the numbers of a vector."""
NO_VALUE = ("", "nan", "na", "none", "null")
_LARGEST = 1e38


@dataclass(frozen=True)
class VectorColumns:
    """The columns that hold a vector: one for each number, or one with a list in each cell."""

    names: Sequence[str]
    length: int
    headings: Sequence[str] = ()
    """The names as the file spells them."""
    left_out: Sequence[str] = ()
    """The headings of the other columns with numbers."""

    @classmethod
    def find(cls, sheet: Sheet) -> Self:
        """Return the only columns that can be the vector, or raise an `InputError` that names them.

        A candidate is a column of lists, or a series such as f0, f1, f2, unless its name is that of
        a box, landmarks or a confidence. The remaining columns of numbers are together one more,
        unless they are fewer than a candidate's numbers.
        """
        names = [name for name in sheet.cells.columns if not _IDENTIFIER.fullmatch(name)]
        numeric = {name for name in names if any(map(looks_like_number, sheet.cells[name]))}
        lengths = {name: _list_length(sheet, name) for name in names if name not in numeric}
        lists = [cls([name], length) for name, length in lengths.items() if length]
        by_pattern = defaultdict(list)
        for name in names:
            if not lengths.get(name):
                by_pattern[_LAST_NUMBER.sub("#", name)].append(name)
        groups = {key: group for key, group in by_pattern.items() if numeric.intersection(group)}
        series = {key: cls(group, len(group)) for key, group in groups.items() if len(group) > 1}
        singles = [group[0] for group in groups.values() if len(group) == 1]

        vectors = [*lists, *series.values()]
        annotations = [vector for vector in vectors if _ANNOTATION.search(vector.names[0])]
        for pattern, x in series.items():
            y = series.get(re.sub(r"(?<![a-z])x(?![a-z])", "y", pattern), x)
            if y is not x and y.length == x.length:
                annotations += [x, y]
        candidates = [vector for vector in vectors if vector not in annotations]
        unexplained = [name for name in singles if not _ANNOTATION.search(name)]
        if candidates and len(unexplained) >= max(vector.length for vector in candidates):
            candidates.append(cls(unexplained, len(unexplained)))
        # With no numbering to go by, nothing says where an annotation's columns end.
        plain_table = not vectors and singles == unexplained
        if plain_table and (len(singles) > 1 or len(singles) == len(names) == 1):
            candidates.append(cls(singles, len(singles)))

        with_numbers = [name for name in names if name in numeric or lengths[name]]
        if len(candidates) != 1:
            raise _unclear(sheet, candidates, with_numbers)
        (vector,) = candidates
        counts = Counter(heading.casefold() for heading in sheet.header)
        if repeated := [name for name in vector.names if counts[name] > 1]:
            raise InputError(
                f"{sheet.path} repeats a column name: {listed(repeated)}. Give each column its "
                "own, such as f0, f1, f2."
            )
        spelling = {heading.casefold(): heading for heading in sheet.header}
        headings = [spelling.pop(name) for name in vector.names]
        left_out = [spelling[name] for name in with_numbers if name in spelling]
        return cls(vector.names, vector.length, headings, left_out)

    def read(self, sheet: Sheet) -> FloatArray:
        """Return (n_rows, length) numbers, NaN for a row with none. Faults go to the sheet."""
        if len(self.names) == self.length:
            return read_numbers(sheet, self.names)
        vectors = sheet.read(self.names[0], self._read_list, may_be_empty=True)
        absent = np.full(self.length, np.nan)
        return np.array([absent if vector is None else vector for vector in vectors])

    def describe(self, source: str) -> str:
        """Say which columns were read, for the run's notes."""
        columns = "columns" if len(self.names) > 1 else "column"
        text = f"The vectors of {source} are the {self.length:,} numbers in the {columns} "
        others = f" These columns are ignored: {listed(self.left_out)}." if self.left_out else ""
        return f"{text}{_span(self.headings)}.{others}"

    def _read_list(self, text: str) -> FloatArray | None:
        items = _items(text)
        if "..." in text:
            raise ValueError(
                "was cut short with '...' when it was printed, so numbers are lost; write "
                "vector.tolist() instead"
            )
        if re.search(r"\][^\[]*\[", text):
            raise ValueError("holds several vectors; keep the one of the right face")
        if all(item.casefold() in NO_VALUE for item in items):
            return None
        if len(items) != self.length:
            raise ValueError(f"has the length {len(items):,}, and most have {self.length:,}")
        with suppress(ValueError):
            if (abs(numbers := np.array(items, float)) < _LARGEST).all():
                return numbers
        return np.array([_not_huge(read_small_number(item)) for item in items])


def read_numbers(sheet: Sheet, columns: Sequence[str]) -> FloatArray:
    """Read columns of numbers, however their decimals are written. Faults go to the sheet.

    Parameters
    ----------
    sheet, columns

    Returns
    -------
    (n_rows, n_columns)
        NaN for a row without any.
    """
    if sheet.usual_mark == ".":
        with suppress(ValueError):
            numbers = _plain_numbers(sheet.cells[list(columns)].to_numpy())
            if ((abs(numbers) < _LARGEST).all(axis=1) | np.isnan(numbers).all(axis=1)).all():
                return numbers
    read_number = sheet.number_reader(*columns)

    def convert(text: str) -> float:
        return np.nan if text.casefold() in NO_VALUE else _not_huge(read_number(text))

    numbers = np.array([sheet.read(name, convert, may_be_empty=True) for name in columns], float).T
    for line, count in zip(sheet.cells.index, np.isfinite(numbers).sum(axis=1), strict=True):
        if 0 < count < len(columns):
            fault = f"the vector's length is {len(columns):,}, and some numbers are empty or NaN"
            sheet.faults.setdefault(line, fault)
    return numbers


def _plain_numbers(cells: Array) -> FloatArray:
    """Convert cells as programs write them, far faster than a `NumberReader`, or raise."""
    import pandas as pd  # slow to import

    if cells.shape[1] == 1:
        # Scores near 1 may differ in their last bit alone, which older versions of pandas round.
        return np.where(cells == "", "nan", cells).astype(float)
    column = pd.read_csv(
        io.StringIO("\n".join(["number", *cells.ravel().tolist(), ""])),
        sep="\0",
        quoting=csv.QUOTE_NONE,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=["", "nan", "NaN"],
        low_memory=False,
    )["number"].to_numpy()
    if column.dtype.kind not in "fi":
        raise ValueError("A cell is not a plain number.")
    return column.astype(float).reshape(cells.shape)


def _not_huge(number: float) -> float:
    if abs(number) >= _LARGEST:
        raise ValueError(f"{number} is too large")
    return number


def _items(text: str) -> list[str]:
    """Split a list that is written in one cell."""
    text = _WRAPPING.sub(" ", text).replace(";", " ").replace(", ", " ")
    has_decimal_commas = "." not in text and re.search(r"\d,\d+ +[-\d]", text)
    return text.split() if has_decimal_commas else text.replace(",", " ").split()


def _list_length(sheet: Sheet, column: str) -> int:
    """Return the most common length of the lists of numbers in a column, or 0 if it has none."""
    cells = (_items(text) for text in sheet.cells[column])
    lists = (items for items in cells if len(items) > 1 and all(map(looks_like_number, items[:2])))
    counts = Counter(map(len, lists))
    return max(counts, key=counts.__getitem__, default=0)


def _span(names: Sequence[str]) -> str:
    is_series = len({_LAST_NUMBER.sub("#", name) for name in names}) == 1
    return f"{names[0]} to {names[-1]}" if is_series and len(names) > 2 else listed(names)


def _unclear(sheet: Sheet, candidates: Sequence[VectorColumns], names: Sequence[str]) -> InputError:
    if candidates:
        choices = " or ".join(f"in {_span(vector.names)}" for vector in candidates)
        return InputError(
            f"The vectors of {sheet.path} could be {choices}. Delete the columns that aren't part "
            "of them, or number all that are in one series, such as f0, f1, f2."
        )
    has = f"has numbers under {listed(names)}, but" if names else "has"
    return InputError(
        f"{sheet.path} {has} no columns that are clearly a vector. Name them f0, f1, f2 and so "
        "on, or write each vector as a list in a column called embedding. If the file holds a "
        "model's answers, give it as --predictions."
    )
