"""Plain rows of values, in each output format. CSV and JSON are written here."""

import csv
import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from facebench.errors import unknown_name
from facebench.report.escaping import for_spreadsheet
from facebench.report.latex import tabular
from facebench.report.markdown import markdown_table
from facebench.report.tables import FilledTable
from facebench.report.terminal import plain_lines

Format: TypeAlias = Literal["table", "csv", "json", "markdown", "latex"]
FORMATS: tuple[Format, ...] = get_args(Format)

Records: TypeAlias = Iterable[Sequence[object]]


def write_records(columns: Sequence[str], rows: Records, format: str) -> None:
    """Write rows to standard output, each with a value for every column.

    CSV and JSON are written as the rows come, with numbers in full. None and NaN are left empty.

    Parameters
    ----------
    columns, rows
    format
        "table", "csv", "json", "markdown" or "latex".
    """
    pieces = render_records(columns, rows, format, output_encoding())
    if format == "table":
        sys.stdout.writelines(pieces)
    else:
        write_utf8(pieces)


def render_records(
    columns: Sequence[str], rows: Records, format: str, encoding: str = "utf-8"
) -> Iterable[str]:
    """Return the text of `write_records`, in pieces. Only a table is limited to `encoding`."""
    values = ([_plain(value) for value in row] for row in rows)
    match format:
        case "csv":
            return _csv(columns, values)
        case "json":
            return _json(columns, values)
        case "table":
            return plain_lines(FilledTable.of(columns, values), encoding)
        case "markdown":
            return [markdown_table(FilledTable.of(columns, values)), "\n"]
        case "latex":
            table = FilledTable.of(columns, values)
            return [tabular(table, table.rows), "\n"]
    raise unknown_name("format", format, FORMATS)


def output_encoding() -> str:
    """Return the encoding of standard output."""
    return sys.stdout.encoding or "utf-8"


def write_utf8(pieces: Iterable[str]) -> None:
    """Write a file's text to standard output, as UTF-8 whatever the platform's code page."""
    sys.stdout.flush()
    for piece in pieces:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.buffer.write(piece.encode("utf-8", "backslashreplace"))
        else:
            sys.stdout.write(piece)
        sys.stdout.flush()


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        # By way of text, a float32 keeps its shortest representation.
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def _csv(columns: Sequence[str], rows: Records) -> Iterator[str]:
    def line(row: Sequence[object]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer).writerow(for_spreadsheet(v) if isinstance(v, str) else v for v in row)
        return buffer.getvalue().removesuffix("\r\n") + "\n"

    yield line(columns)
    yield from map(line, rows)


def _json(columns: Sequence[str], rows: Records) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        yield (",\n " if index else "\n ") + json.dumps(dict(zip(columns, row, strict=True)))
    yield "\n]\n"
