"""Lists of pairs of pictures: as a table with a header, or in the layout of a public list."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path, PurePosixPath

import numpy as np

from facebench._reprs import short_repr
from facebench.base.kinds import Array, BoolArray, IntArray, TextArray
from facebench.base.pairs import Pairs
from facebench.datasets.imported_files import pair_keys
from facebench.datasets.splits import first_occurrences
from facebench.errors import InputError
from facebench.io.decimals import read_small_number
from facebench.io.listing import natural_key
from facebench.io.path_matching import FileFinder, portable_path
from facebench.io.spreadsheets import (
    LARGE,
    NoHeaderError,
    Row,
    Sheet,
    TableFile,
    faulty_rows,
    is_training,
    refuse_faults,
)

_SIDES = ("left", "right")
_NEEDED = (*_SIDES, "same")
_OPTIONAL = ("fold", "split")
_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "same", "genuine", "match", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "different", "impostor", "mismatch"), False),
    **dict.fromkeys(("imposter", "falsch", "faux"), False),
}
_CALFW_FOLDS = [str(fold) for fold in range(1, 11)]
_NOT_LFW = "is neither NAME I J nor NAME I OTHER J"
_LFW_SUFFIXES = (".jpg", ".png", ".jpeg", ".bmp", ".pgm", ".webp")


@short_repr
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
    training: BoolArray | None = None
    """(n_pairs,): whether a pair's split is "train", if the list has that column."""
    findings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What the user should know of the list, each with the lines that it concerns."""


def read_pair_list(path: Path, pictures: Path | None) -> PairList:
    """Read a table of left, right, same and perhaps fold or split, or a list in a public layout.

    Pairs of a picture with itself are left out.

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
    file = TableFile(path, scale=LARGE if pictures is None else 1)
    sheet, is_lfw = _read_any_layout(file)
    sheet.refuse_misspelt(_OPTIONAL)
    written = np.column_stack([sheet.read(side, _name) for side in _SIDES])
    same = sheet.read("same", read_same).astype(bool)
    folds = sheet.read("fold", str.casefold) if "fold" in sheet.known else None
    training = sheet.read("split", is_training).astype(bool) if "split" in sheet.known else None
    files = None if pictures is None else _find_files(sheet, pictures, is_lfw)
    sheet.refuse_faults()

    if is_lfw and files is not None:
        written = np.vectorize(lambda file: f"{file.parent.name}/{file.name}")(files)
    # Two paths to one file are one picture.
    keys = (written if files is None else files).astype(str)
    written, lines = written.astype(str), sheet.cells.index.to_numpy()
    _refuse_contradictions(path, keys, same, written, lines)
    kept = keys[:, 0] != keys[:, 1]
    with_itself = [f"line {lines[row]} ({written[row, 0]})" for row in np.flatnonzero(~kept)]

    _, first, places = np.unique(keys[kept].T.ravel(), return_index=True, return_inverse=True)
    left, right = places.reshape(2, -1)
    pairs, names = Pairs(left, right, same[kept]), written[kept].T.ravel()[first]
    refuse_one_kind(str(path), pairs)
    return PairList(
        names=names,
        pairs=pairs,
        folds=None if folds is None else _numbered(folds[kept].tolist()),
        people=_people(path, names, pairs),
        paths=() if files is None else tuple(files[kept].T.ravel()[first]),
        training=None if training is None else training[kept],
        findings={"Skipped pairs that compare a picture with itself": with_itself}
        if with_itself
        else {},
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


def _name(text: str) -> str:
    return portable_path(text).removeprefix("./").removesuffix("/")


def read_same(text: str) -> bool:
    """Read a cell of the column `same`, or raise `ValueError`.

    Parameters
    ----------
    text
        Such as 1 or 0, true or false, or yes or no.

    Returns
    -------
    bool
        Whether the pair is genuine.
    """
    with suppress(ValueError):
        if (number := read_small_number(text)) in (1, 0, -1):
            return number == 1
    if text.casefold() not in _ANSWERS:
        raise ValueError(f"is '{text}'; write 1 or 0, true or false, or yes or no")
    return _ANSWERS[text.casefold()]


def _numbered(folds: Sequence[str]) -> IntArray | None:
    places = {fold: place for place, fold in enumerate(sorted(set(folds), key=natural_key))}
    return np.array([places[fold] for fold in folds]) if len(places) > 1 else None


def _find_files(sheet: Sheet, pictures: Path, is_lfw: bool) -> Array:
    """Return the (n_pairs, 2) files."""
    moved = not is_lfw and pictures != sheet.path.parent
    find = FileFinder(pictures, [*sheet.cells["left"], *sheet.cells["right"]] if moved else ())

    def find_in_any_format(name: str) -> Path:
        """Aligned copies of LFW often have another format."""
        copies = map((pictures / name).with_suffix, _LFW_SUFFIXES)
        return next(filter(Path.is_file, copies), None) or find(name)

    return np.column_stack(
        [sheet.read(side, find_in_any_format if is_lfw else find) for side in _SIDES]
    )


def _refuse_contradictions(
    path: Path, keys: TextArray, same: BoolArray, written: TextArray, lines: IntArray
) -> None:
    """Refuse a pair that is listed as both kinds, and a picture that is said to be two people."""
    left, right = first_occurrences(keys.ravel()).reshape(-1, 2).T
    earlier = first_occurrences(pair_keys(left, right))

    def describe(row: int) -> str:
        if same[row] == same[earlier[row]]:
            return f"line {lines[row]}: {written[row, 0]} is listed as an impostor of itself"
        return (
            f"lines {lines[earlier[row]]} and {lines[row]}: {' and '.join(written[row])} are "
            "listed as one person and as two"
        )

    if len(rows := np.flatnonzero((same != same[earlier]) | ((left == right) & ~same))):
        raise faulty_rows(
            f"{path} contradicts itself in {len(rows):,} of its {len(same):,} pairs",
            map(describe, rows.tolist()),
            "Delete the lines that are wrong.",
        )


def _people(path: Path, names: TextArray, pairs: Pairs) -> TextArray | None:
    """Use the folders as identities if they agree with every pair."""
    folders: Array = np.array([name.rpartition("/")[0] for name in names.tolist()])
    agree = (folders[pairs.left] == folders[pairs.right]) == pairs.same
    if not agree.any():
        raise InputError(
            f"The labels of {path} seem to be inverted: every pair within one folder is listed as "
            "two people, and every pair from two folders as one person. Write 1 for one person and "
            "0 for two. If the folders aren't people, add impostor pairs from two folders."
        )
    return folders if agree.all() else None


def _read_any_layout(file: TableFile) -> tuple[Sheet, bool]:
    """Read a list in the layout that its first line shows. Also return whether that is LFW's."""
    try:
        return file.read(_NEEDED, _OPTIONAL), False
    except NoHeaderError as error:
        no_header = error
    # A list may have spaces on some lines, and another delimiter on the rest.
    rows = [
        (line, cells[0].split() if len(cells) == 1 else cells)
        for line, cells in file.rows_without_header()
    ]
    top = rows[0][1]
    if len(top) in (1, 2) and all(map(str.isdecimal, top)):
        return _lfw_with_counts(file.path, [int(count) for count in top], rows[1:]), True
    if _lfw_pair(top):
        return _converted(file.path, rows, _lfw_pair, _NOT_LFW), True
    is_file = [PurePosixPath(cell).suffix[1:2].isalpha() for cell in top]
    if is_file == [True, True, False]:
        return _converted(file.path, rows, list, "isn't LEFT RIGHT SAME"), False
    if is_file == [False, True, True]:
        return _converted(file.path, rows, _label_last, "isn't SAME LEFT RIGHT"), False
    if is_file == [True, False]:
        fault = "isn't two lines of PATH SAME, with the same label on both"
        return _converted(file.path, _two_by_two(rows), _two_line_pair, fault), False
    raise no_header


def _converted(
    path: Path, rows: Sequence[Row], convert: Callable[[list[str]], list[str]], fault: str
) -> Sheet:
    """Make a table of the rows, or refuse those that don't convert to left, right and same."""
    pairs = {line: convert(cells) for line, cells in rows}
    faults = {
        line: f"'{' '.join(cells)[:200]}' {fault}"
        for line, cells in rows
        if len(pairs[line]) != len(_NEEDED)
    }
    refuse_faults(path, faults, len(rows))
    return Sheet.of_rows(path, _NEEDED, list(pairs.items()), _NEEDED)


def _label_last(cells: list[str]) -> list[str]:
    return [*cells[1:], cells[0]]


def _two_by_two(rows: Sequence[Row]) -> list[Row]:
    """Join each odd row with the next, under the first one's line number."""
    couples = zip_longest(rows[::2], rows[1::2], fillvalue=(0, list[str]()))
    return [(line, first + second) for (line, first), (_, second) in couples]


def _two_line_pair(cells: list[str]) -> list[str]:
    """Convert a pair of CPLFW or of CALFW, which labels a genuine pair with its fold."""
    if len(cells) != 4 or cells[1] != cells[3]:
        return []
    return [cells[0], cells[2], "1" if cells[1] in _CALFW_FOLDS else cells[1]]


def _lfw_with_counts(path: Path, counts: Sequence[int], rows: Sequence[Row]) -> Sheet:
    """Read the pairs below a line that has the number of each kind, perhaps after that of folds."""
    sheet = _converted(path, rows, _lfw_pair, _NOT_LFW)
    if not rows or len(rows) != 2 * math.prod(counts):
        raise InputError(
            f"The first line of {path} promises {2 * math.prod(counts):,} pairs, and "
            f"{len(rows):,} follow. Correct that line, or remove it so that facebench draws the "
            "folds."
        )
    if len(counts) == 1:
        return sheet
    folds = [str(row // (2 * counts[1])) for row in range(len(rows))]
    return replace(sheet, cells=sheet.cells.assign(fold=folds), known=(*_NEEDED, "fold"))


def _lfw_pair(cells: list[str]) -> list[str]:
    """Return the two paths and "1" or "0", or nothing for a line of another form."""
    if len(cells) == 3:
        cells = [*cells[:2], cells[0], cells[2]]
    if len(cells) != 4 or not (cells[1].isdecimal() and cells[3].isdecimal()):
        return []
    left, right = (f"{name}/{name}_{int(number):04}.jpg" for name, number in (cells[:2], cells[2:]))
    return [left, right, "1" if cells[0] == cells[2] else "0"]
