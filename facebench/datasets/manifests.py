"""Manifests: tables that list a user's pictures or clips, with what is known of each."""

import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from facebench._reprs import short_repr
from facebench.base.detection import Box
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, TextArray
from facebench.errors import InputError
from facebench.io.columns import Column
from facebench.io.decimals import NumberReader, looks_like_number, read_small_number
from facebench.io.path_matching import FileFinder, portable_path
from facebench.io.spreadsheets import LARGE, Sheet, TableFile, is_training

MANIFEST_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".xlsm"})

_ANGLES = ("yaw", "pitch")
_LARGEST_ANGLE = 180
_LONGEST_TEXT = 200
_MOST_SOUGHT = 50_000
"""If the files needn't exist, they are looked for only in a manifest of up to this many rows."""


@short_repr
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
    converters: dict[str, Callable[[str], object]] = {
        "path": portable_path,
        "label": _name,
        "yaw": _angle,
        "pitch": _angle,
        "split": is_training,
        "group": _name,
    }
    file = TableFile(path, scale=1 if needs_files else LARGE)
    sheet = file.read(["path"], [*converters, *Box._fields])
    targets = [name.casefold() for name in targets]
    sheet.refuse_misspelt(("label", "split", "group"), others=targets)
    if not targets:
        _refuse_incomplete(sheet, _ANGLES)
    if not set(Box._fields) & set(targets):
        _refuse_incomplete(sheet, Box._fields)

    values = {
        name: sheet.read(name, converters[name]) for name in sheet.known if name in converters
    }
    for name in targets:
        if name in sheet.cells and (name not in converters or name == "label"):
            sheet.read(name, partial(_check_target, sheet.number_reader(name)))
    boxes = _boxes(sheet)
    written = sheet.cells["path"].tolist()
    find = FileFinder(path.parent) if pictures is None else FileFinder(pictures, moved=written)
    paths: tuple[Path, ...] = ()
    if needs_files:
        paths = tuple(sheet.read("path", find))
    elif len(written) <= _MOST_SOUGHT:
        with suppress(FileNotFoundError):
            paths = tuple(map(find, written))
    sheet.refuse_faults()

    arrays = {name: np.array(column.tolist()) for name, column in values.items()}
    for name in ("label", "group"):
        refuse_twin_labels(str(path), f"{name}s", set(values.get(name, ())))
    not_kept = ("path", "split", *(Box._fields if _has(sheet, Box._fields) else ()))
    columns = {
        sheet.heading(name): _column(sheet, name, arrays.get(name), name in targets)
        for name in sheet.cells.columns
        if name not in not_kept or name in targets
    }
    return Manifest(
        paths=paths,
        names=arrays["path"],
        lines=sheet.cells.index.to_numpy(),
        labels=arrays.get("label"),
        pose=np.column_stack([arrays[name] for name in _ANGLES]) if _has(sheet, _ANGLES) else None,
        boxes=boxes,
        groups=arrays.get("group"),
        training=arrays.get("split"),
        columns=columns,
    )


def read_picture_list(path: Path) -> list[tuple[str, Path, Box | None, str]]:
    """Read a manifest's pictures. Other columns are ignored, and a faulty row stops no other.

    Returns
    -------
    list of tuple
        For each row: the path as written, the file, its box or None, and why the row can't be
        used, which is empty if it can.
    """
    sheet = TableFile(path).read(["path"], Box._fields)
    _refuse_incomplete(sheet, Box._fields)
    boxes, files = _boxes(sheet), sheet.read("path", FileFinder(path.parent))
    rows = zip(sheet.cells.index, sheet.cells["path"], files, boxes, strict=True)
    return [
        (written, path, None, f"line {line} of {path.name}: {sheet.faults[line]}")
        if line in sheet.faults
        else (portable_path(written), file, box, "")
        for line, written, file, box in rows
    ]


def refuse_twin_labels(source: str, noun: str, labels: Iterable[str]) -> None:
    """Raise `InputError` if two labels look like variants of one, which would split a class.

    Parameters
    ----------
    source, noun
        What to call the data and the labels in the message.
    labels
        Each once.
    """
    seen: dict[str, str] = {}
    for label in sorted(labels):
        folded = " ".join(unicodedata.normalize("NFC", label).casefold().split())
        if (first := seen.setdefault(folded, label)) != label:
            raise InputError(
                f"{source} has the {noun} {first!r} and {label!r}, which differ in letter case, "
                "spaces or Unicode form alone. If they are one class, merge them. Otherwise give "
                "them clearly different names."
            )


def _has(sheet: Sheet, columns: Collection[str]) -> bool:
    return all(name in sheet.known for name in columns)


def _refuse_incomplete(sheet: Sheet, together: Collection[str]) -> None:
    absent = [name for name in together if name not in sheet.known]
    if 0 < len(absent) < len(together):
        raise InputError(
            f"{sheet.path} lacks the column {', '.join(absent)}. Give all of "
            f"{', '.join(together)}, or none. Rename a column that means something else."
        )


def _column(sheet: Sheet, name: str, values: Array | None, is_target: bool) -> Column:
    text = sheet.cells[name].tolist()
    if name in _ANGLES and values is not None:
        return Column(np.array(text), values)
    if name in ("label", "group") and values is not None and not is_target:
        return Column(values, np.full(len(values), np.nan))
    return Column.of_text(text, sheet.number_reader(name))


def _name(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"has over {_LONGEST_TEXT} characters")
    return " ".join(unicodedata.normalize("NFC", text).split())


def _angle(text: str) -> float:
    if abs(angle := read_small_number(text)) > _LARGEST_ANGLE:
        raise ValueError(f"{text} isn't within ±{_LARGEST_ANGLE} degrees")
    return angle


def _check_target(read_number: NumberReader, text: str) -> None:
    if looks_like_number(_name(text)):
        read_number(text)


def _boxes(sheet: Sheet) -> tuple[Box | None, ...]:
    """Return each row's box, or None if it has none."""
    if not _has(sheet, Box._fields):
        return (None,) * len(sheet.cells)
    read_number = sheet.number_reader()
    columns = [
        sheet.read(name, lambda text: read_number(text) if text else None, may_be_empty=True)
        for name in Box._fields
    ]
    boxes = []
    for line, *numbers in zip(sheet.cells.index, *columns, strict=True):
        box = None if None in numbers else Box(*numbers)
        if box is None and any(number is not None for number in numbers):
            sheet.faults.setdefault(line, "the box is incomplete; fill all four cells, or none")
        if box is not None and min(box.width, box.height) <= 1:
            fault = f"the box is {box.width:g} x {box.height:g}; give it in pixels"
            sheet.faults.setdefault(line, fault)
        boxes.append(box)
    return tuple(boxes)
