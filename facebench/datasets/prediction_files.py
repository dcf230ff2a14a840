"""Reading answers that were made elsewhere, and finding the samples that they belong to."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from facebench.base.kinds import Array, IntArray
from facebench.base.samples import Samples
from facebench.datasets.splits import first_occurrences
from facebench.datasets.vector_columns import NO_VALUE, read_numbers
from facebench.io.path_matching import match_paths, plain_path
from facebench.io.spreadsheets import LARGE, Sheet, TableFile, faulty_rows

_MAIN_FACE = ("", "1", "1.0")
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
"""The apostrophe that ``predict`` puts before text which a spreadsheet would run."""


def read_predictions(
    file: Path, samples: Samples, columns: Sequence[str], *, numeric: bool
) -> Array:
    """Read a table of `path` and answers, such as the output of ``predict``.

    Where a column `face` numbers the faces of an image, the first is taken. Samples that share a
    path take its rows in order.

    Parameters
    ----------
    file
    samples
    columns
        Those that hold the answer. A single one may be named like the target instead.
    numeric
        Whether the answers are numbers. If not, they are text.

    Returns
    -------
    (n_samples,) or (n_samples, n_columns)
        NaN, or empty text, for a sample without an answer.

    Raises
    ------
    InputError
        With the first lines at fault.
    """
    sheet, columns = _main_faces(file, columns, target_columns(samples))
    paths, lines = sheet.read("path", _plain_text), sheet.cells.index.to_numpy()
    values: Array
    if numeric:
        values = np.column_stack([read_numbers(sheet, [name]) for name in columns])
    else:
        values = np.column_stack([sheet.read(name, _plain_text, True) for name in columns])
        values = values.astype(str)
        is_blank = np.isin(np.char.lower(values), NO_VALUE)
        values[is_blank & ~np.isin(values, samples.target)] = ""
    sheet.refuse_faults()

    owners = find_samples(file, paths.tolist(), samples, map("line {}".format, lines))
    first_samples, first_rows = first_occurrences(samples.names), first_occurrences(owners)
    n_faces = np.bincount(first_samples, minlength=len(samples))
    cells = values.astype(str)
    is_repeat = (first_rows < np.arange(len(owners))) & (cells == cells[first_rows]).all(axis=1)
    rows = np.flatnonzero((owners >= 0) & ~(is_repeat & (n_faces[owners] == 1)))
    n_answers = np.bincount(owners[rows], minlength=len(samples))
    if len(ambiguous := rows[(n_answers != n_faces)[owners[rows]]]):
        raise faulty_rows(
            f"{file} has more or fewer answers for some paths than the data has faces there",
            (f"line {lines[row]}: {paths[row]}" for row in ambiguous),
            "Keep one row for each face of the data, in the data's order.",
        )
    answers = np.full((len(samples), len(columns)), np.nan if numeric else "", values.dtype)
    answered = np.flatnonzero(n_answers[first_samples])
    answered = answered[np.argsort(first_samples[answered], kind="stable")]
    answers[answered] = values[rows[np.argsort(owners[rows], kind="stable")]]
    return answers[:, 0] if len(columns) == 1 else answers


def find_samples(
    file: Path, paths: Sequence[str], samples: Samples, locations: Iterable[str] | None = None
) -> IntArray:
    """Find the sample that each entry of a predictions file belongs to.

    Parameters
    ----------
    file
        For messages.
    paths : (n_entries,)
        As written. They may repeat, and have more or fewer leading folders than the samples' names.
    samples
    locations : (n_entries,), optional
        Where each entry is in the file, such as "line 5", for messages.

    Returns
    -------
    (n_entries,)
        The first sample with that path, or -1 for one of `Samples.left_out`.

    Raises
    ------
    InputError
        For unknown paths, with the first of them.
    """
    distinct, codes = np.unique(list(map(cache(plain_path), paths)), return_inverse=True)
    names = [*samples.names.tolist(), *samples.left_out]
    places = match_paths(names, distinct.tolist(), file)
    matched = np.flatnonzero(places >= 0)
    owners = np.full(len(distinct), len(names))
    np.minimum.at(owners, places[matched], matched)
    if unknown := np.flatnonzero(owners[codes] == len(names)).tolist():
        entries = paths if locations is None else list(map("{}: {}".format, locations, paths))
        raise faulty_rows(
            f"{file} has paths that are not in the data, in {len(unknown):,} of its "
            f"{len(paths):,} entries",
            (entries[row] for row in unknown),
            f"Correct or remove them. The data's paths are like {names[0]}.",
        )
    return np.where(owners < len(samples), owners, -1)[codes]


def target_columns(samples: Samples) -> list[str]:
    """Return the names, in lower case, of the samples' columns that hold their target."""
    columns = samples.columns.items()
    return [name.casefold() for name, column in columns if np.array_equal(column, samples.target)]


def _main_faces(
    file: Path, columns: Sequence[str], aliases: Sequence[str]
) -> tuple[Sheet, Sequence[str]]:
    """Return the rows of the main faces, and the columns that hold the answer."""
    table = TableFile(file, scale=LARGE)
    sheet = table.read(["path"], [*columns, *aliases, "face"])
    if not {*columns} <= {*sheet.known}:
        columns = [name for name in aliases if name in sheet.known][:1] or columns
        sheet = table.read(["path", *columns], ["face"])
    if "face" in sheet.known and sheet.cells["face"].isin(_MAIN_FACE[1:]).any():
        sheet = replace(sheet, cells=sheet.cells[sheet.cells["face"].isin(_MAIN_FACE)])
    return sheet, columns


def _plain_text(cell: str) -> str:
    return _FORMULA_GUARD.sub("", unicodedata.normalize("NFC", cell))
