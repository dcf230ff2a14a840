"""Manifests: tables that list a user's pictures or clips, with what is known of each."""

import functools
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from facebench.base.detection import Box
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, TextArray
from facebench.datasets.columns import Column
from facebench.datasets.listing import entries, plain_name
from facebench.datasets.moved_paths import rebased
from facebench.datasets.spreadsheets import (
    Sheet,
    looks_like_number,
    read_column,
    read_sheet,
    refuse_error_value,
    refuse_faults,
    refuse_misspelt,
)
from facebench.errors import InputError

_ANGLES = ("yaw", "pitch")
_LARGEST_ANGLE = 180
_COLUMNS = ("path", "label", *_ANGLES, "split", "group", *Box._fields)
_LONGEST_TEXT = 200
_MOST_SOUGHT = 50_000
"""If the files needn't exist, they are looked for only in a manifest of up to this many rows."""


@dataclass(frozen=True)
class Manifest:
    """A manifest's rows. A field is None if its columns are absent."""

    paths: tuple[Path, ...]
    """Empty if the files needn't exist, and some don't or there are very many."""

    names: TextArray
    """The paths as written, with forward slashes."""

    lines: IntArray
    """(n,): each row's line number in the file."""
    labels: TextArray | None

    pose: FloatArray | None
    """(n, 2): yaw and pitch."""

    boxes: tuple[Box | None, ...]
    """None where a row gives none."""

    groups: TextArray | None
    """(n,): rows of one group stay on one side of a split."""
    training: BoolArray | None
    """(n,): whether a row's split is "train"."""

    columns: Mapping[str, Column]
    """All but the path, the split and the box, by their headings."""


def read_manifest(
    path: Path,
    targets: Collection[str] = (),
    needs_files: bool = True,
    pictures: Path | None = None,
) -> Manifest:
    """Read a CSV or .xlsx file that lists pictures or clips.

    Parameters
    ----------
    path
    targets
        The columns to predict, in which an empty cell or an ambiguous number is an error.
    needs_files
        Whether every path must exist. If not, the file may be ten times as large.
    pictures
        Where the pictures are, if not where the file says. It may stand for any leading folders
        that all paths share, also of absolute paths.

    Returns
    -------
    Manifest

    Raises
    ------
    InputError
        With the faulty lines.
    """
    sheet = read_sheet(path, "path", _COLUMNS, large=not needs_files)
    targets = [name.casefold() for name in targets]
    others = tuple(name for name in sheet.ignored if name not in targets)
    refuse_misspelt(path, replace(sheet, ignored=others), ("label", "split", "group"))
    for together in (Box._fields,) if targets else (_ANGLES, Box._fields):
        absent = [name for name in together if name not in sheet.columns]
        if 0 < len(absent) < len(together) and not set(together) & set(targets):
            raise InputError(
                f"{path} lacks the column {', '.join(absent)}. Give all of "
                f"{', '.join(together)}, or none. Rename a column that means something else."
            )
    if not sheet.lines:
        raise InputError(f"{path} has a header and no rows.")

    faults: dict[int, str] = {}
    boxed = all(name in sheet.columns for name in Box._fields)
    values = {
        name: read_column(sheet, name, functools.partial(read_cell, sheet, name), faults)
        for name in sheet.columns
        if name not in Box._fields
    }
    free = [name for name in sheet.cells if name not in values]
    for name in (name for name in targets if name in sheet.cells):
        if name in free or name == "label":
            read_column(
                sheet, name, functools.partial(_check_target, sheet.about(name), name), faults
            )
    boxes = _boxes(sheet, faults) if boxed else (None,) * len(sheet.lines)
    paths: list[Path] = []
    find = file_finder(path.parent)
    if pictures is not None:
        find = file_finder(pictures, sheet.cells["path"])
    if needs_files:
        paths = read_column(sheet, "path", find, faults)
    elif len(sheet.lines) <= _MOST_SOUGHT:
        with suppress(ValueError):
            paths = list(map(find, sheet.cells["path"]))
    refuse_faults(path, faults, len(sheet.lines))

    arrays = {name: np.array(column) for name, column in values.items()}
    for name in ("label", "group"):
        _refuse_case_variants(path, name, values.get(name, ()))
    columns = {
        sheet.headings[name]: _column(sheet, name, arrays.get(name), name in targets)
        for name in sheet.cells
        if name not in ("path", "split", *(Box._fields if boxed else ())) or name in targets
    }
    has_pose = all(name in arrays for name in _ANGLES)
    return Manifest(
        paths=tuple(paths),
        names=arrays["path"],
        lines=np.array(sheet.lines),
        labels=arrays.get("label"),
        pose=np.column_stack([arrays[name] for name in _ANGLES]) if has_pose else None,
        boxes=boxes,
        groups=arrays.get("group"),
        training=arrays.get("split"),
        columns=columns,
    )


def file_finder(folder: Path, moved: Sequence[str] = ()) -> Callable[[str], Path]:
    """Return a function that finds a listed path in a folder, or raises a `ValueError`.

    `moved` holds all the paths, if they may have been written for another folder.
    """
    find = functools.partial(find_file, folder, listing=functools.cache(by_folded_name))

    def exists(path: str) -> bool:
        try:
            return bool(find(path))
        except ValueError:
            return False

    rebase = rebased(moved, exists)
    return lambda written: find(rebase(written))


def _column(sheet: Sheet, name: str, known: Array | None, is_target: bool) -> Column:
    if name in _ANGLES and known is not None:
        return Column(np.array(sheet.cells[name]), known)
    if name in ("label", "group") and known is not None and not is_target:
        return Column(known, np.full(len(known), np.nan))
    return Column.of_text(sheet.cells[name], sheet.about(name).number)


def _check_target(sheet: Sheet, column: str, text: str) -> None:
    read_cell(sheet, column, text)
    if not text:
        raise ValueError(f"{column} is empty")
    if looks_like_number(text):
        try:
            sheet.number(text)
        except ValueError as error:
            raise ValueError(f"{column} {error}") from None


def _boxes(sheet: Sheet, faults: dict[int, str]) -> tuple[Box | None, ...]:
    boxes = []
    for line, *cells in zip(sheet.lines, *(sheet.cells[name] for name in Box._fields), strict=True):
        row = dict(zip(Box._fields, map(str, cells), strict=True))
        try:
            boxes.append(
                read_box(row, [read_cell(sheet, name, text) for name, text in row.items()])
            )
        except ValueError as error:
            faults.setdefault(line, str(error))
    return tuple(boxes)


def read_cell(sheet: Sheet, column: str, text: str) -> object:
    """Return a cell's value in the type of its column."""
    try:
        refuse_error_value(text)
        if column in Box._fields:
            return sheet.number(text) if text else None
        if not text:
            raise ValueError("is empty")
        if column in _ANGLES:
            angle = sheet.number(text, below_thousand=True)
            if abs(angle) > _LARGEST_ANGLE:
                raise ValueError(f"{text} isn't within ±{_LARGEST_ANGLE} degrees")
            return angle
        if column == "split":
            if text.casefold() not in ("train", "test"):
                raise ValueError(f"'{text}' is neither train nor test")
            return text.casefold() == "train"
        if column != "path" and len(text) > _LONGEST_TEXT:
            raise ValueError(f"has over {_LONGEST_TEXT} characters")
    except ValueError as error:
        raise ValueError(f"{column} {error}") from None
    text = unicodedata.normalize("NFC", text)
    return text.replace("\\", "/") if column == "path" else " ".join(text.split())


def read_box(row: Mapping[str, str], values: Sequence[object]) -> Box | None:
    """Return a row's box, or None if it has none."""
    numbers = [value for value in values if isinstance(value, float)]
    if not numbers:
        return None
    if len(numbers) < len(Box._fields):
        raise ValueError("the box is incomplete; fill all four cells, or none")
    box = Box(*numbers)
    if min(box.width, box.height) <= 1:
        raise ValueError(f"the box is {row['width']} x {row['height']}; give it in pixels")
    return box


def find_file(folder: Path, written: str, listing: Callable[[Path], dict[str, list[Path]]]) -> Path:
    """Find a file as Windows and macOS would, whatever its letter case and its Unicode form."""
    path = folder
    try:
        if (plain := folder / written.replace("\\", "/")).is_file():
            return plain
        for part in Path(written.replace("\\", "/")).parts:
            if (path / part).exists():
                path /= part
            else:
                (path,) = listing(path)[unicodedata.normalize("NFC", part).casefold()]
    except (KeyError, OSError, ValueError):
        raise ValueError(f"there is no {written[:_LONGEST_TEXT]} in {folder}") from None
    if not (path.is_file() or path.is_dir()):
        raise ValueError(f"{written} is neither a file nor a folder")
    return path


def by_folded_name(folder: Path) -> dict[str, list[Path]]:
    """Index a folder's entries without regard to letter case or Unicode form."""
    found: dict[str, list[Path]] = {}
    for entry in entries(folder):
        found.setdefault(plain_name(entry.name).casefold(), []).append(entry)
    return found


def _refuse_case_variants(path: Path, column: str, texts: Iterable[object]) -> None:
    seen: dict[str, str] = {}
    for text in sorted(map(str, set(texts))):
        if (first := seen.setdefault(text.casefold(), text)) != text:
            raise InputError(
                f"{path} has the {column}s '{first}' and '{text}', which differ in letter case "
                "alone. Write them identically if they are the same, or rename one."
            )
