"""Reading back the rows that a command printed as an aligned table, or as JSON."""

import json
import re
from pathlib import Path

from rich.cells import cell_len

from facebench.errors import InputError

_RULE = re.compile(r"[-─]+( +[-─]+)+\s*")
_START_CHARACTERS = 10_000


def read_printed(path: Path) -> list[tuple[int, list[str]]] | None:
    """Return each row's line number and cells, or None for a file in neither form."""
    with path.open(encoding="utf-8-sig") as file:
        start = file.read(_START_CHARACTERS)
    if re.match(r'\s*\[\s*{\s*"', start):
        return list(enumerate(_json_rows(path), 1))
    second_line = start.partition("\n")[2].partition("\n")[0]
    if not _RULE.fullmatch(second_line):
        return None
    columns = [slice(*dashes.span()) for dashes in re.finditer(r"\S+", second_line)]
    rows = []
    for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):
        places = [character.ljust(cell_len(character), "\0") for character in line]
        cells = "".join(places)
        if number != 2:
            rows.append((number, [cells[column].replace("\0", "") for column in columns]))
    return rows


def _json_rows(path: Path) -> list[list[str]]:
    try:
        records = json.loads(path.read_bytes())
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = [[record.get(key) for key in header] for record in records]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} isn't a JSON list of records: {error}.") from None
    return [header, *(["" if value is None else str(value) for value in row] for row in rows)]
