"""Lists of pairs of pictures: in LFW's format, or as a table."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from facebench.base.kinds import Array, IntArray, TextArray
from facebench.base.pairs import Pairs
from facebench.datasets.listing import natural_key
from facebench.datasets.manifests import file_finder
from facebench.datasets.spreadsheets import (
    MAX_BYTES,
    Sheet,
    read_column,
    read_sheet,
    read_text,
    refuse_error_value,
    refuse_faults,
    refuse_misspelt,
)
from facebench.errors import InputError, listed

_COLUMNS = ("left", "right", "same", "fold")
_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "same", "genuine", "match", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "different", "impostor", "mismatch"), False),
    **dict.fromkeys(("imposter", "falsch", "faux"), False),
}
_SEPARATORS = re.compile(r"\s*[\t,;]\s*")
_OTHER_SUFFIXES = (".png", ".jpeg", ".bmp", ".pgm", ".webp")


@dataclass(frozen=True)
class PairList:
    """Pairs, and the pictures that they name."""

    names: TextArray
    """(n_pictures,): relative paths, with forward slashes."""
    pairs: Pairs
    """By indices into `names`."""
    folds: IntArray | None
    """(n_pairs,), from 0."""
    people: TextArray | None
    """(n_pictures,), if the pictures' folders say who is shown."""
    paths: tuple[Path, ...] = ()
    """The files, if they were looked for."""


def read_pair_list(path: Path, pictures: Path | None) -> PairList:
    """Read a list in LFW's format, or a CSV or .xlsx file of left, right, same and perhaps fold.

    Parameters
    ----------
    path
    pictures
        The folder in which every picture must exist. With None, no file is looked for. If it
        isn't the list's own, it may stand for any leading folders that all paths share.

    Returns
    -------
    PairList

    Raises
    ------
    InputError
        With the faulty lines.
    """
    lfw = _lfw_sheet(path)
    sheet = lfw or read_sheet(path, "left", _COLUMNS, large=pictures is None)
    if absent := [name for name in _COLUMNS[:3] if name not in sheet.columns]:
        raise InputError(
            f"{path} lacks the column {' and '.join(absent)}; it has {listed(list(sheet.cells))}. "
            "Give left, right and same."
        )
    refuse_misspelt(path, sheet, ("fold",))
    if not sheet.lines:
        raise InputError(f"{path} lists no pair.")

    faults: dict[int, str] = {}
    cells = {name: read_column(sheet, name, partial(_text, name), faults) for name in sheet.columns}
    same = read_column(sheet, "same", partial(_answer, sheet), faults)
    files: list[Path] = []
    if pictures is not None:
        moved = [] if pictures == path.parent else [*sheet.cells["left"], *sheet.cells["right"]]
        find = partial(_lfw_file, pictures) if lfw else file_finder(pictures, moved)
        files = [file for side in _COLUMNS[:2] for file in read_column(sheet, side, find, faults)]
    refuse_faults(path, faults, len(sheet.lines))

    written = np.array(cells["left"] + cells["right"])
    if lfw and files:
        written = np.array([f"{file.parent.name}/{file.name}" for file in files])
    # Two paths to one file are one picture.
    keys = np.array([str(file) for file in files]) if files else written
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    pairs = Pairs(places[: len(same)], places[len(same) :], np.array(same))
    refuse_one_kind(str(path), pairs)
    names = written[first]
    return PairList(
        names,
        pairs,
        _numbered(cells["fold"]) if "fold" in cells else None,
        _people(names, pairs),
        tuple(files[row] for row in first) if files else (),
    )


def refuse_one_kind(source: str, pairs: Pairs) -> None:
    """Raise `InputError` unless there are both genuine pairs and impostor pairs.

    Parameters
    ----------
    source
        What to call the pairs in the message.
    pairs
    """
    if pairs.same.all() or not pairs.same.any():
        has, lacks = ("genuine", "impostor") if pairs.same.any() else ("impostor", "genuine")
        raise InputError(
            f"{source} has {len(pairs):,} {has} pairs and no {lacks} pair. Verification needs both "
            "pairs of one person and pairs of two."
        )


def _text(column: str, text: str) -> str:
    try:
        refuse_error_value(text)
    except ValueError as error:
        raise ValueError(f"{column} {error}") from None
    if not text:
        raise ValueError(f"{column} is empty")
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")


def _answer(sheet: Sheet, text: str) -> bool:
    with suppress(ValueError):
        if (number := sheet.number(text, below_thousand=True)) in (1, 0, -1):
            return number == 1
    if text.casefold() not in _ANSWERS:
        raise ValueError(f"same is '{text}'; write 1 or 0, true or false, or yes or no")
    return _ANSWERS[text.casefold()]


def _numbered(folds: Sequence[str]) -> IntArray | None:
    order = sorted({fold.casefold() for fold in folds}, key=natural_key)
    places = {fold: place for place, fold in enumerate(order)}
    return np.array([places[fold.casefold()] for fold in folds]) if len(order) > 1 else None


def _people(names: TextArray, pairs: Pairs) -> TextArray | None:
    """Use the folders as identities if they agree with every pair."""
    folders: Array = np.array([name.rpartition("/")[0] for name in names.tolist()])
    agree = np.array_equal(folders[pairs.left] == folders[pairs.right], pairs.same)
    return folders if agree else None


def _lfw_file(folder: Path, name: str) -> Path:
    """Aligned copies of LFW often have another format."""
    for suffix in (".jpg", *_OTHER_SUFFIXES):
        if (path := (folder / name).with_suffix(suffix)).is_file():
            return path
    return file_finder(folder)(name)


def _lfw_sheet(path: Path) -> Sheet | None:
    """Convert a list in LFW's format to a table, or return None for any other file."""
    try:
        if (
            path.suffix.lower() not in (".txt", ".tsv", ".csv", "")
            or path.stat().st_size > MAX_BYTES
        ):
            return None
        text = read_text(path)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    numbered = ((number, _fields(line)) for number, line in enumerate(text.split("\n"), 1))
    filled = ((number, fields) for number, fields in numbered if fields)
    start, top = next(filled, (0, []))
    counts = [int(field) for field in top if field.isdecimal()]
    has_header = len(top) == len(counts) and len(top) in (1, 2)
    if not (has_header or _lfw_pair(top)) or re.search(r"(?i)\bleft\b.*\bright\b", text[:10_000]):
        return None

    rows = dict(filled) if has_header else {start: top, **dict(filled)}
    pairs = {line: _lfw_pair(fields) for line, fields in rows.items()}
    faults = {
        line: f"'{' '.join(rows[line])[:80]}' is neither NAME I J nor NAME I OTHER J"
        for line, pair in pairs.items()
        if not pair
    }
    refuse_faults(path, faults, len(rows))
    cells = {name: [pair[at] for pair in pairs.values()] for at, name in enumerate(_COLUMNS[:3])}
    if has_header and len(rows) != (declared := 2 * int(np.prod(counts, dtype=object))):
        raise InputError(
            f"The first line of {path} promises {declared:,} pairs, and {len(rows):,} follow. Fix "
            "that line, or remove it to have folds drawn."
        )
    if has_header and len(counts) == 2:
        cells["fold"] = [str(row // (2 * counts[1])) for row in range(len(rows))]
    return Sheet(tuple(cells), (), list(rows), cells, "\t")


def _fields(line: str) -> list[str]:
    fields = [field.strip('"') for field in _SEPARATORS.split(line.strip()) if field]
    return fields[0].split() if len(fields) == 1 else fields


def _lfw_pair(fields: Sequence[str]) -> tuple[str, ...]:
    """Return the two paths and "1" or "0", or nothing for a line of another form."""
    both = [*fields[:2], fields[0], fields[2]] if len(fields) == 3 else fields
    if len(both) != 4 or not (both[1].isdecimal() and both[3].isdecimal()):
        return ()
    left, right = (f"{name}/{name}_{int(number):04}.jpg" for name, number in (both[:2], both[2:]))
    return left, right, "1" if both[0] == both[2] else "0"
