"""Reading a table as spreadsheets save it, from a CSV or .xlsx file."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TypeVar

from facebench.datasets.workbooks import UNCALCULATED, read_workbook
from facebench.errors import InputError

T = TypeVar("T")
_Records = Iterable[tuple[int, list[str]]]

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
LARGE = 10
"""How many times those limits a table may be if no picture will be read."""

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_LISTED = 10
_HEADER_CHARACTERS = 1_000_000
_MOST_LINES = 1_100_000  # a spreadsheet may export all of its 1,048,576 rows, though empty
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_ERROR_VALUES = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_LIKE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_PLAIN_SIGNS = {ord("−"): ord("-"), **{wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}}
"""The minus sign, and full-width digits and marks."""
_SAVE_AS = 'In a spreadsheet, save it as "CSV UTF-8".'


@dataclass(frozen=True)
class Sheet:
    """The cells of a table's named columns, as text without the spaces around it."""

    columns: tuple[str, ...]
    """The wanted columns that it has. All names are in lower case."""

    ignored: tuple[str, ...]
    """The other named columns."""

    lines: Sequence[int]
    """The number of each row's line."""

    cells: Mapping[str, Sequence[str]]
    """By column. Of ignored columns with one name, the first is kept."""

    delimiter: str

    headings: Mapping[str, str] = field(default_factory=dict)
    """By column, its name as the file spells it."""

    @cached_property
    def rows(self) -> Mapping[int, Mapping[str, str]]:
        """The cells by the number of their line, then by column."""
        rows = zip(self.lines, *self.cells.values(), strict=True)
        return {line: dict(zip(self.cells, cells, strict=True)) for line, *cells in rows}

    def about(self, column: str) -> "Sheet":
        """Return the sheet with one more wanted column, to infer decimal marks from."""
        return replace(self, columns=(*self.columns, column))

    def number(self, text: str, below_thousand: bool = False) -> float:
        """Read a cell with either decimal mark, or raise a `ValueError` that says why not.

        "1,234" is refused as ambiguous, unless its mark is this file's decimal mark or the value
        is known to be `below_thousand`.
        """
        text = _bare(text)
        if not _NUMBER.fullmatch(text) or math.isinf(float(text.replace(",", "."))):
            raise ValueError(f"'{text}' is no number" if text else "is empty")
        if _LIKE_THOUSANDS.fullmatch(text) and not below_thousand and text[-4] not in self._marks:
            raise ValueError(f"'{text}' may have a thousands separator; write it without one")
        return float(text.replace(",", "."))

    @cached_property
    def _marks(self) -> set[str]:
        """Infer the decimal marks from unambiguous numbers, or else from the delimiter."""
        cells = (cell for name in self.columns for cell in set(self.cells[name]))
        clear = (c for c in cells if _NUMBER.fullmatch(c) and not _LIKE_THOUSANDS.fullmatch(c))
        proven = {mark for cell in clear for mark in ".," if mark in cell}
        return proven or {"," if self.delimiter == ";" else "."}


def looks_like_number(text: str) -> bool:
    """Return whether a cell is a number, even one that `Sheet.number` finds ambiguous."""
    return bool(_NUMBER.fullmatch(_bare(text)))


def _bare(text: str) -> str:
    """Drop a degree sign, and thousands separators that can be nothing else."""
    text = text.translate(_PLAIN_SIGNS).removesuffix("°").strip()
    if (grouped := _GROUPED.fullmatch(text)) and not _LIKE_THOUSANDS.fullmatch(text):
        return text.replace(grouped[1], "")
    return text


def read_sheet(path: Path, key: str, wanted: Collection[str], large: bool = False) -> Sheet:
    """Read the table whose header has the column `key`, in any letter case.

    Titles above the header, empty rows and repeated headers are skipped. Of a workbook, the
    one sheet that has such a header is read. With `large`, the limits are `LARGE` times as high.
    """
    most_rows, most_bytes = (limit * (LARGE if large else 1) for limit in (MAX_ROWS, MAX_BYTES))
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(
            f"{path} is in a format that isn't read. In a spreadsheet, save it as .xlsx or as "
            '"CSV UTF-8".'
        )
    try:
        if (size := path.stat().st_size) > most_bytes:
            raise InputError(f"{path} has {size:,} bytes, past the limit of {most_bytes:,}.")
        if path.suffix.lower() in _WORKBOOKS:
            (header, records), delimiter = _from_workbook(path, key, most_rows), ","
        else:
            header, records, delimiter = _from_csv(path, key, wanted, most_rows)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    while not header[-1]:
        header.pop()
    names = _folded(header)
    columns = tuple(name for name in names if name in wanted)
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise InputError(f"{path} has the column '{twice[0]}' twice. Remove one.")

    width, keyed, lines, flat = len(names), names.index(key), [], []
    for line, cells in records:
        if len(cells) != width and any(cells[width:]):
            quoting = f"Put quotes around a value that holds {delimiter!r}, or give"
            way_out = "Give" if path.suffix.lower() in _WORKBOOKS else quoting
            raise InputError(
                f"{path}, line {line}, has more cells than the header. {way_out} every column a "
                "name."
            )
        if len(cells) != width:
            cells = (cells + [""] * width)[:width]
        if cells[keyed].casefold() != key or _folded(cells) != names:
            lines.append(line)
            flat += cells
    if len(lines) > most_rows:
        raise _too_long(path, f"{len(lines):,} rows", most_rows)
    ignored = tuple(name for name in names if name and name not in wanted)
    by_column = {name: flat[names.index(name) :: width] for name in names if name}
    headings = {name: header[names.index(name)] for name in by_column}
    return Sheet(columns, ignored, lines, by_column, delimiter, headings)


def refuse_faults(path: Path, faults: Mapping[int, str], n_rows: int) -> None:
    """Raise an `InputError` that lists the first faults by their lines, if there are any."""
    if faults:
        first = [f"line {line}: {faults[line]}" for line in sorted(faults)[:_LISTED]]
        more = [f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []
        heading = f"{len(faults):,} of the {n_rows:,} rows of {path} can't be used:"
        raise InputError("\n  ".join([heading, *first, *more]))


def read_column(
    sheet: Sheet, name: str, read: Callable[[str], T], faults: dict[int, str]
) -> list[T]:
    """Read each distinct cell of a column once. A `ValueError` goes to `faults`, by its line."""
    values, errors, cells = {}, {}, sheet.cells[name]
    for text in set(cells):
        try:
            values[text] = read(text)
        except ValueError as error:
            errors[text] = str(error)
    if not errors:
        return [values[text] for text in cells]
    for line, text in zip(sheet.lines, cells, strict=True):
        if text in errors:
            faults.setdefault(line, errors[text])
    return []


def refuse_error_value(text: str) -> None:
    """Raise a `ValueError` for a formula that has an error or no stored value."""
    if text == UNCALCULATED:
        raise ValueError("is a formula with no stored value; save the file from a spreadsheet")
    if text in _ERROR_VALUES:
        raise ValueError(f"is {text}, a formula's error; fix the formula")


def refuse_misspelt(path: Path, sheet: Sheet, optional: Collection[str]) -> None:
    """Reject a column named almost like one of these, since ignoring it would change the result."""
    absent = [name for name in optional if name not in sheet.columns]
    for name in sheet.ignored:
        if near := get_close_matches(name, absent, n=1, cutoff=0.8):
            raise InputError(
                f"{path} has a column '{name}'. Call it '{near[0]}' if it is meant as that, and "
                "something less similar if not."
            )


def _from_workbook(path: Path, key: str, most_rows: int) -> tuple[list[str], _Records]:
    tables = {}
    for title, rows in read_workbook(path, most_rows, _HEADER_WITHIN).items():
        records = [(line, _stripped(cells)) for line, cells in rows]
        if header := _header(records, key):
            tables[title] = header[1], list(_below(header[0], records))
    if not tables:
        raise _no_header(path, key)
    filled = [title for title, (_, records) in tables.items() if records]
    if len(filled) > 1:
        raise InputError(
            f"{path} has the column '{key}' on the sheets {', '.join(map(repr, filled))}. Put all "
            "rows on one sheet, or hide the others."
        )
    return tables[next(iter(filled or tables))]


def _from_csv(
    path: Path, key: str, wanted: Collection[str], most_rows: int
) -> tuple[list[str], _Records, str]:
    text = read_text(path)
    lines = text.count("\n") + (not text.endswith("\n"))
    if lines > max(_MOST_LINES, most_rows + _HEADER_WITHIN):
        raise _too_long(path, f"{lines:,} lines", most_rows)
    with _as_csv(path):
        top = text[:_HEADER_CHARACTERS]
        found = [(*h, mark) for mark in _DELIMITERS if (h := _header(_records(top, mark), key))]
        if not found:
            raise _no_header(path, key)
        start, header, delimiter = max(found, key=lambda one: len({*_folded(one[1])} & {*wanted}))
        if lines > (most := most_rows + _HEADER_WITHIN):
            filled = filter(any, csv.reader(io.StringIO(text), delimiter=delimiter))
            if next(islice(filled, most, None), None):
                raise _too_long(path, f"{lines - start:,} rows", most_rows)
        if '"' in text:
            _refuse_open_quotes(path, text, delimiter)

    def records() -> Iterator[tuple[int, list[str]]]:
        with _as_csv(path):
            yield from _below(start, _records(text, delimiter))

    return header, records(), delimiter


@contextmanager
def _as_csv(path: Path) -> Iterator[None]:
    try:
        yield
    except csv.Error as error:
        raise InputError(f"{path} can't be read as CSV: {error}. {_SAVE_AS}") from None


def _too_long(path: Path, count: str, limit: int) -> InputError:
    return InputError(f"{path} has {count}, past the limit of {limit:,}. List a part of the data.")


def _no_header(path: Path, key: str) -> InputError:
    return InputError(f"{path} has no header with the column '{key}'. Add one on top.")


def read_text(path: Path) -> str:
    """Read a UTF-8 file, or raise an `InputError` that says how to save it."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} isn't UTF-8 text. {_SAVE_AS}") from None
    if "\0" in text:
        raise InputError(f"{path} isn't UTF-8 text. {_SAVE_AS}")
    return text


def _header(records: Iterable[tuple[int, list[str]]], key: str) -> tuple[int, list[str]] | None:
    for line, cells in islice(records, _HEADER_WITHIN):
        if key in _folded(cells):
            return line, cells
    return None


def _folded(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _below(start: int, records: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    return ((line, cells) for line, cells in records if line > start and any(cells))


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip().strip("\ufeff\u200b") for cell in cells]


def _refuse_open_quotes(path: Path, text: str, delimiter: str) -> None:
    """Read a record of several lines strictly, since a stray quote would swallow the next rows."""
    lines = text.rstrip().split("\n")
    ends = (line for line, _ in _records("\n".join(lines), delimiter))
    for start, end in pairwise(chain([0], ends)):
        try:
            if end - start > 1:
                list(_records("\n".join(lines[start:end]), delimiter, strict=True))
        except csv.Error:
            raise InputError(
                f"{path}, line {start + 1}, leaves a quote open. Close it, or remove it."
            ) from None


def _records(text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    file = io.StringIO(text)
    reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for cells in reader:
        yield reader.line_num, _stripped(cells)
