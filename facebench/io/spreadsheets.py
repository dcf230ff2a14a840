"""The reader of every table that users give: a CSV or .xlsx file, as a data frame of text.

The `csv` module splits the lines, because `pandas.read_csv` can't give a row's line number, and
lets a stray quote swallow the next rows.
"""

import csv
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from facebench.base.kinds import Array, object_array
from facebench.errors import InputError, listed
from facebench.io.decimals import NumberReader
from facebench.io.printed_tables import read_printed
from facebench.io.workbooks import UNCALCULATED, read_workbook

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[int, list[str]]
"""The number of a row's line, and its cells."""

MAX_BYTES = 100_000_000
MAX_ROWS = 200_000
LARGE = 10
"""How many times those limits a table may be if no picture will be read."""

_DELIMITERS = "\t;,| "
_INVISIBLE = "\ufeff\u200b"
_HEADER_WITHIN = 50
_LISTED = 10
_LONGEST_LINE = 4_000_000
_MOST_LINES = 1_100_000  # a spreadsheet may export all of its 1,048,576 rows, though empty
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
_ERROR_VALUES = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_SAVE_AS = 'In a spreadsheet, save it as "CSV UTF-8".'


class NoHeaderError(InputError):
    """A table in which no header was found."""


class NoRowsError(InputError):
    """A table that has its header, and nothing below it."""


class _MalformedError(InputError):
    """A file that can't be split at some delimiter."""


@dataclass(frozen=True)
class Sheet:
    """Rows of a table as text, and the faults that were found while reading their columns."""

    path: Path
    header: Sequence[str]
    """The names of the columns, as the file spells them."""
    cells: "pd.DataFrame"
    """Indexed by line number. Names are in lower case, and the first of a repeated name is kept."""
    known: Sequence[str]
    """The columns that have a meaning for the caller."""
    usual_mark: str = "."
    """The decimal mark that goes with the file's delimiter."""
    faults: dict[int, str] = field(default_factory=dict)
    """The first fault of each line."""

    @classmethod
    def of_rows(
        cls,
        path: Path,
        header: Sequence[str],
        rows: Sequence[Row],
        known: Collection[str],
        usual_mark: str = ".",
    ) -> Self:
        """Make a sheet of rows that are as long as the header.

        Parameters
        ----------
        path, header, known, usual_mark
            As the fields.
        rows
            Each row's line number and cells.
        """
        import pandas as pd  # slow to import

        names = pd.Index(_folded(header))
        text = np.array([cells for _, cells in rows], object).reshape(len(rows), len(names))
        cells = pd.DataFrame(text, [line for line, _ in rows], names, dtype=object)
        cells = cells.loc[:, (names != "") & ~names.duplicated()]
        return cls(
            path, header, cells, [name for name in cells.columns if name in known], usual_mark
        )

    def heading(self, column: str) -> str:
        """Return a column's name as the file spells it.

        Parameters
        ----------
        column
            In lower case.

        Returns
        -------
        str
        """
        return self.header[_folded(self.header).index(column)]

    def number_reader(self, *columns: str) -> NumberReader:
        """Return a reader with the decimal mark that these columns and the known ones show.

        Parameters
        ----------
        *columns
            In lower case.

        Returns
        -------
        callable
            Converts a cell to a float, for `read`.
        """
        cells = chain.from_iterable(self.cells[name] for name in (*self.known, *columns))
        return NumberReader(cells, self.usual_mark)

    def read(
        self, column: str, convert: Callable[[str], Any] = str, may_be_empty: bool = False
    ) -> Array:
        """Convert a column to an array of objects, calling `convert` once for each distinct cell.

        A `ValueError` completes a sentence that starts with the column's name. It goes to `faults`,
        as does a `FileNotFoundError`, and the cell's value is then None.

        Parameters
        ----------
        column, convert
        may_be_empty
            If not, an empty cell is a fault.

        Returns
        -------
        (n_rows,), object
        """
        codes, distinct = self.cells[column].factorize()
        values, errors = [], {}
        for text in map(str, distinct.tolist()):
            try:
                _refuse_blank_or_error(text, may_be_empty)
                values.append(convert(text))
            except (ValueError, FileNotFoundError) as error:
                errors[text] = f"{column} {error}" if isinstance(error, ValueError) else str(error)
                values.append(None)
        faulty = self.cells[column][self.cells[column].isin(errors)]
        for line, text in zip(faulty.index, faulty, strict=True):
            self.faults.setdefault(line, errors[text])
        return object_array(values).take(codes)

    def refuse_faults(self) -> None:
        """Raise an `InputError` that lists the first faults by their lines, if there are any."""
        refuse_faults(self.path, self.faults, len(self.cells))

    def refuse_misspelt(self, optional: Collection[str], others: Collection[str] = ()) -> None:
        """Reject a column named almost like an optional one, since ignoring it changes the result.

        Parameters
        ----------
        optional
        others
            Columns that the user has asked for by name.
        """
        absent = [name for name in optional if name not in self.known]
        for name in self.cells.columns.difference([*self.known, *others]):
            if near := get_close_matches(name, absent, n=1, cutoff=0.8):
                raise InputError(
                    f"{self.path} has a column '{name}'. If you mean '{near[0]}', rename it to "
                    "that. Otherwise give it a name that is less similar."
                )


class TableFile:
    """A CSV or .xlsx file, as people and spreadsheets save them.

    Parameters
    ----------
    path
    scale
        The file may be this many times the limits of 100 MB and 200,000 rows.
    """

    def __init__(self, path: Path, scale: float = 1) -> None:
        self.path = path
        self._most_rows = MAX_ROWS * scale
        self._worksheets: dict[str, list[Row]] | None = None
        if path.suffix.lower() in _OTHER_WORKBOOKS:
            raise InputError(
                f"{path} is in a format that facebench can't read. In a spreadsheet, save it as "
                '.xlsx or as "CSV UTF-8".'
            )
        with _reading(path):
            if (size := path.stat().st_size) > (most_bytes := MAX_BYTES * scale):
                raise InputError(f"{path} has {size:,} bytes, past the limit of {most_bytes:,}.")
            if path.suffix.lower() in _WORKBOOKS:
                self._worksheets = read_workbook(path, self._most_rows, _HEADER_WITHIN)
            elif (lines := _count_lines(path)) > max(_MOST_LINES, self._most_rows + _HEADER_WITHIN):
                raise self._too_long(f"{lines:,} lines")
            elif printed_rows := read_printed(path):
                self._worksheets = {path.name: printed_rows}

    def read(self, needed: Sequence[str], optional: Collection[str] = ()) -> Sheet:
        """Read the table whose header has the `needed` columns, in any letter case.

        Titles above the header, empty rows and repeated headers are skipped. Of a workbook, the
        one sheet that has such a header is read.

        Parameters
        ----------
        needed, optional
            The columns that have a meaning for the caller, in lower case.

        Returns
        -------
        Sheet
        """
        return next(self.blocks(needed, optional))

    def blocks(
        self, needed: Sequence[str], optional: Collection[str] = (), n_characters: float = math.inf
    ) -> Iterator[Sheet]:
        """Yield the table that `read` returns, in parts of about `n_characters`.

        Parameters
        ----------
        needed, optional, n_characters

        Yields
        ------
        Sheet
        """
        known = (*needed, *optional)
        source, (start, header) = self._find_header(needed, known)
        while not header[-1]:
            header.pop()
        names = _folded(header)
        if absent := [name for name in needed if name not in names]:
            raise InputError(
                f"{self.path} lacks the column {' and '.join(absent)}. It needs {listed(needed)}, "
                f"and has {_shown(header)}."
            )
        if twice := [name for name in known if names.count(name) > 1]:
            raise InputError(f"{self.path} has the column '{twice[0]}' twice. Remove one.")

        rows = self._within_limit(self._below_header(source, start, names))
        if not (block := _take(rows, n_characters)):
            raise NoRowsError(f"{self.path} has a header and no rows.")
        while block:
            yield Sheet.of_rows(self.path, header, block, known, "," if source == ";" else ".")
            block = _take(rows, n_characters)

    def rows_without_header(self, delimiters: str = _DELIMITERS) -> Iterator[Row]:
        """Yield the filled cells of each row, split at the delimiter that splits most lines.

        Parameters
        ----------
        delimiters
            The characters to choose among.

        Yields
        ------
        tuple
            The line's number, and the cells.
        """

        def n_split(source: str) -> int:
            return sum(len(list(filter(None, cells))) > 1 for _, cells in self._top(source))

        source = max(self._worksheets or delimiters, key=n_split)
        for line, cells in self._within_limit(self._rows(source)):
            yield line, list(filter(None, cells))

    def _find_header(self, needed: Sequence[str], known: Collection[str]) -> tuple[str, Row]:
        """Return the delimiter or worksheet, and the top row that has the most known columns."""

        def n_known(row: Row) -> int:
            return len({*_folded(row[1])} & {*known})

        headers: dict[str, Row] = {}
        for source in self._worksheets or _DELIMITERS:
            if source == " " and headers:
                break  # A title's words aren't columns.
            if rows := [row for row in self._top(source) if needed[0] in _folded(row[1])]:
                headers[source] = max(rows, key=n_known)
        if not headers:
            top = islice(self.rows_without_header(), _HEADER_WITHIN)
            if not (widest := max((cells for _, cells in top), key=len, default=[])):
                raise InputError(f"{self.path} is empty. It needs the columns {listed(needed)}.")
            raise NoHeaderError(
                f"{self.path} has no header with the column '{needed[0]}'. It needs "
                f"{listed(needed)}, and starts with {_shown(widest)}. Rename those columns or, if "
                "that is data, add a header."
            )
        if self._worksheets is None:
            return max(headers.items(), key=lambda item: n_known(item[1]))
        filled = [
            title for title, row in headers.items() if self._worksheets[title][-1][0] > row[0]
        ]
        if len(filled) > 1:
            raise InputError(
                f"{self.path} has the column '{needed[0]}' on the sheets "
                f"{', '.join(map(repr, filled))}. Put all rows on one sheet, or hide the others."
            )
        title = next(iter(filled or headers))
        return title, headers[title]

    def _below_header(self, source: str, start: int, names: list[str]) -> Iterator[Row]:
        width = len(names)
        for line, cells in self._rows(source):
            if line <= start:
                continue
            if any(cells[width:]):
                quoting = f"Put quotes around a value that holds {source!r}, or give"
                raise InputError(
                    f"{self.path}, line {line}, has more cells than the header. "
                    f"{'Give' if self._worksheets else quoting} every column a name."
                )
            if len(cells) != width:
                cells = cells[:width] + [""] * (width - len(cells))
            if cells[-1].casefold() != names[-1] or _folded(cells) != names:
                yield line, cells

    def _top(self, source: str) -> Iterator[Row]:
        """Yield the rows among which the header may be. A wrong delimiter may end them early."""
        with suppress(_MalformedError):
            yield from islice(self._rows(source), _HEADER_WITHIN)

    def _rows(self, source: str) -> Iterator[Row]:
        """Yield the filled rows of the worksheet with this title, or split at this delimiter."""
        rows = self._worksheets[source] if self._worksheets else _csv_rows(self.path, source)
        for line, cells in rows:
            stripped = list(map(str.strip, cells))
            if not "".join(
                stripped
            ).isascii():  # rare, and a table of vectors has millions of cells
                stripped = [cell.strip(_INVISIBLE) for cell in stripped]
            if any(stripped):
                yield line, stripped

    def _within_limit(self, rows: Iterator[Row]) -> Iterator[Row]:
        for count, row in enumerate(rows, 1):
            if count > self._most_rows:
                raise self._too_long(f"{count + sum(1 for _ in rows):,} rows")
            yield row

    def _too_long(self, count: str) -> InputError:
        return InputError(
            f"{self.path} has {count}, past the limit of {self._most_rows:,}. List a part of the "
            "data."
        )


def faulty_rows(heading: str, faults: Iterable[str], way_out: str = "") -> InputError:
    """Build an error that lists the first few faults.

    Parameters
    ----------
    heading
        What is wrong, and in which file.
    faults
        A line for each.
    way_out
        What the user can do.

    Returns
    -------
    InputError
    """
    shown = list(islice(faults, _LISTED + 1))
    if len(shown) > _LISTED:
        shown[-1] = "and more"
    return InputError(("\n  ".join([f"{heading}:", *shown]) + f"\n{way_out}").rstrip())


def refuse_faults(path: Path, faults: Mapping[int, str], n_rows: int) -> None:
    """Raise an `InputError` that lists the first faults by their lines, if there are any."""
    if faults:
        raise faulty_rows(
            f"{len(faults):,} of the {n_rows:,} rows of {path} can't be used",
            (f"line {line}: {fault}" for line, fault in sorted(faults.items())),
        )


def is_training(split: str) -> bool:
    """Read a cell of a `split` column."""
    if split.casefold() not in ("train", "test"):
        raise ValueError(f"'{split}' is neither train nor test")
    return split.casefold() == "train"


def _refuse_blank_or_error(text: str, may_be_empty: bool) -> None:
    if not text and not may_be_empty:
        raise ValueError("is empty")
    if text == UNCALCULATED:
        raise ValueError("is a formula with no stored value; save the file from a spreadsheet")
    if text in _ERROR_VALUES:
        raise ValueError(f"is {text}, a formula's error; fix the formula")


def _take(rows: Iterator[Row], n_characters: float) -> list[Row]:
    taken = []
    for row in rows:
        taken.append(row)
        n_characters -= len(",".join(row[1]))
        if n_characters <= 0:
            break
    return taken


def _shown(cells: Sequence[str]) -> str:
    return listed([cell[:80] for cell in cells if cell])


def _folded(cells: Sequence[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} isn't UTF-8 text. {_SAVE_AS}") from None


def _count_lines(path: Path) -> int:
    """Count a file's lines in little memory, and refuse a file that isn't lines of text."""
    count = 0
    with path.open(encoding="utf-8") as file:
        for block in iter(partial(file.read, _LONGEST_LINE), ""):
            if "\0" in block:
                raise UnicodeError
            if len(block) == _LONGEST_LINE and "\n" not in block:
                raise InputError(
                    f"{path}, line {count + 1}, has over {_LONGEST_LINE:,} characters, so the file "
                    "isn't a table. End each row with a line break."
                )
            count += block.count("\n")
    return count


def _csv_rows(path: Path, delimiter: str) -> Iterator[Row]:
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    start, row_lines = 1, list[str]()

    def recorded(lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    with _reading(path), path.open(encoding="utf-8-sig") as file:
        lines = recorded(file)
        try:
            for line in lines:
                if '"' in line or delimiter == " ":
                    cells = next(split(chain([line], lines)))
                else:
                    cells = line.split(delimiter)  # the same cells once stripped, and much sooner
                if len(row_lines) > 1:
                    # Only a strict reading tells a cell of several lines from a stray quote.
                    list(split(row_lines, strict=True))
                yield start, cells
                start += len(row_lines)
                row_lines.clear()
        except csv.Error as error:
            fault = f"can't be read as CSV: {error}. {_SAVE_AS}"
            if len(row_lines) > 1:
                fault = "leaves a quote open. Close it, or remove it."
            raise _MalformedError(f"{path}, line {start}, {fault}") from None
