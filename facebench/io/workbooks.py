"""Reading an Excel workbook's cells as the text that its CSV export would hold."""

import re
import warnings
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from zipfile import ZipFile

from facebench.errors import InputError

MAX_EXPANDED_BYTES = 200_000_000
MAX_EXPANSION = 100

UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose value the workbook doesn't store."""

Records = list[tuple[int, list[str]]]
"""The rows that hold anything, each with its number."""

_HARMLESS_BYTES = 10_000_000
_LAST_ROW = 1_048_576
_NO_STORED_VALUE = re.compile(rb'<c (?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, most_rows: float, titles: int) -> dict[str, Records]:
    """Read the visible sheets of an .xlsx file, by title.

    Formulas give their stored values. A workbook that expands hugely, or has a sheet of more than
    `most_rows` filled rows beside `titles` rows on top, is refused before it is parsed.
    """
    try:
        uncalculated = _inspect(path, most_rows, titles)
        sheets = _cells(path, stored_values=True)
        if uncalculated:
            for title, rows in _cells(path, stored_values=False).items():
                for line, cells in rows.items():
                    stored = sheets[title].get(line) or [""] * len(cells)
                    sheets[title][line] = [
                        UNCALCULATED if formula and not value else value
                        for value, formula in zip(stored, cells, strict=True)
                    ]
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise InputError(
            f"{path} is damaged, has a password, or isn't an Excel workbook ({error}). In a "
            'spreadsheet, save it again as .xlsx or as "CSV UTF-8".'
        ) from None
    return {title: sorted(rows.items()) for title, rows in sheets.items()}


def _inspect(path: Path, most_rows: float, titles: int) -> bool:
    """Refuse a workbook that is too large, and return whether any formula lacks a stored value."""
    with ZipFile(path) as archive:
        size, expanded = path.stat().st_size, sum(part.file_size for part in archive.infolist())
        limit = min(MAX_EXPANDED_BYTES, max(_HARMLESS_BYTES, MAX_EXPANSION * size))
        if expanded > limit:
            raise InputError(
                f"{path} expands from {size:,} to {expanded:,} bytes, past the limit of {limit:,}. "
                'List fewer pictures, or save the sheet as "CSV UTF-8".'
            )
        uncalculated = False
        for part in archive.infolist():
            if "worksheets/" not in part.filename:
                continue
            with archive.open(part) as file:
                xml = file.read(part.file_size)
            count = sum(b"v>" in row or b"is>" in row for row in xml.split(b"row>"))
            if count > most_rows + titles:
                raise InputError(
                    f"{path} has a sheet of {count:,} rows, past the limit of {most_rows:,}. "
                    "List a part of the data."
                )
            uncalculated |= b"<f" in xml and bool(_NO_STORED_VALUE.search(xml))
    return uncalculated


def _cells(path: Path, stored_values: bool) -> dict[str, dict[int, list[str]]]:
    from openpyxl import load_workbook  # slow to import

    sheets: dict[str, dict[int, list[str]]] = {}
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions that it drops
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, data_only=stored_values)) as book,
    ):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # which some programs state wrongly
                rows = enumerate(islice(sheet.iter_rows(values_only=True), _LAST_ROW), 1)
                texts = ((line, list(map(_text, row))) for line, row in rows)
                sheets[sheet.title] = {line: cells for line, cells in texts if any(cells)}
    return sheets


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return str(value)
