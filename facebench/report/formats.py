"""Plain rows of values, in each output format."""

import csv
import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np
from rich.cells import cell_len

from facebench.errors import unknown_name
from facebench.report import latex, markdown
from facebench.report.escaping import for_latex, for_markdown, for_spreadsheet, printable

Format: TypeAlias = Literal["table", "csv", "json", "markdown", "latex"]
FORMATS: tuple[Format, ...] = get_args(Format)

Records: TypeAlias = Iterable[Sequence[object]]


def write_records(columns: Sequence[str], rows: Records, format: str) -> None:
    """Write rows to standard output, each with a value for every column.

    CSV and JSON are written as the rows come, with numbers in full. None and NaN are left empty.
    """
    pieces = render_records(columns, rows, format, output_encoding())
    if format == "table":
        sys.stdout.writelines(pieces)
    else:
        write_utf8(pieces)


def render_records(
    columns: Sequence[str], rows: Records, format: str, encoding: str = "utf-8"
) -> Iterator[str]:
    """Return the text of `write_records`, in pieces. Only a table is limited to `encoding`."""
    values = ([_plain(value) for value in row] for row in rows)
    match format:
        case "csv":
            return _csv(columns, values)
        case "json":
            return _json(columns, values)
        case "table":
            return _table(columns, list(values), encoding)
        case "markdown":
            return _markdown(columns, list(values))
        case "latex":
            return _latex(columns, list(values))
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


def _cell_text(value: object) -> str:
    """Give a number three decimals, or as many as a small one needs for two significant digits."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if 1e-9 < abs(value) < 0.01:
        return np.format_float_positional(value, precision=2, fractional=False)
    return f"{value:z.3f}"


def _for_reading(
    columns: Sequence[str], rows: Sequence[Sequence[object]]
) -> tuple[list[list[str]], list[bool]]:
    """Return the heading and the rows as text, and which columns hold no text."""
    texts = [list(map(_cell_text, row)) for row in [columns, *rows]]
    return texts, [not any(isinstance(r[i], str) for r in rows) for i in range(len(columns))]


def _table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], encoding: str
) -> Iterator[str]:
    texts, numeric = _for_reading(columns, rows)
    texts = [[printable(text, encoding) for text in row] for row in texts]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    texts.insert(1, ["-" * width for width in widths])
    for row in texts:
        pads = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = zip(row, pads, numeric, strict=True)
        yield "  ".join(pad + t if right else t + pad for t, pad, right in cells).rstrip() + "\n"


def _markdown(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    texts, numeric = _for_reading(columns, rows)
    lines = [markdown.table_line(map(for_markdown, row)) for row in texts]
    lines.insert(1, markdown.table_line("--:" if right else ":--" for right in numeric))
    yield "\n".join(lines) + "\n"


def _latex(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    texts, numeric = _for_reading(columns, rows)
    heading, *body = (latex.table_line(map(for_latex, row)) for row in texts)
    begin = rf"\begin{{tabular}}{{{''.join('r' if right else 'l' for right in numeric)}}}"
    end = r"\end{tabular}"
    yield "\n".join([begin, r"\toprule", heading, r"\midrule", *body, r"\bottomrule", end, ""])
