"""Files of scores without paths, in the layouts of bob.measure, bob.bio and pyeer."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from facebench import FloatArray, InputError
from facebench.base import BoolArray, TextArray, listed
from facebench.io import Column, TableFile, entries, faulty_rows, is_hidden

_SCALE = 10
"""Of the limits on a table's size, as for any table whose pictures aren't read."""

_ROLES = {
    **dict.fromkeys(("true", "genuine", "genuines", "gen"), "genuine"),
    **dict.fromkeys(("false", "impostor", "impostors", "imposter", "imp"), "impostor"),
    **dict.fromkeys(("dev", "train"), "train"),
    **dict.fromkeys(("test", "eval"), "test"),
}
_LABELS = {"1": True, "+1": True, "true": True, "0": False, "-1": False, "false": False}
_NAMES_IN_BOB_CSV = ("probe_subject_id", "bio_ref_subject_id")
_LAYOUTS = (
    "Write each line as 1 (genuine) or -1 and a score, or keep genuine and impostor scores in two "
    "files that are named like a_true.txt and a_false.txt."
)


@dataclass(frozen=True)
class ScoreList:
    """The scores of some pairs. Every array has one entry per pair."""

    scores: FloatArray
    """NaN is a failure to acquire."""
    same: BoolArray
    places: TextArray
    """The file and the line."""
    training: BoolArray
    """True for the pairs of a development file that comes with a test file."""

    @classmethod
    def read(cls, data: Path) -> Self:
        """Read a file, with its partner if it has only one kind of pair, or a folder of two."""
        parts = [vars(cls._of_file(*entry)).values() for entry in _files_with_roles(data)]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @classmethod
    def _of_file(cls, file: Path, role: str) -> Self:
        is_one_kind = role in ("genuine", "impostor")
        rows = _rows(file, is_one_kind)
        scores = Column.of_text([cells[-1] for cells in rows.values()])
        same = [role == "genuine" if is_one_kind else _is_genuine(row) for row in rows.values()]
        lacks_label = np.array([is_genuine is None for is_genuine in same])
        is_faulty = lacks_label | (np.isnan(scores.numbers) & ~scores.missing)
        lines = np.array(list(rows))
        if is_faulty.any():
            raise faulty_rows(
                f"{is_faulty.sum():,} of the {len(rows):,} lines of {file} can't be used",
                (f"line {line}: {' '.join(rows[line])[:80]}" for line in lines[is_faulty]),
                _LAYOUTS,
            )
        places = np.char.add(f"{file.name}:", lines.astype(str))
        return cls(scores.numbers, np.array(same), places, np.full(len(rows), role == "train"))


def _files_with_roles(data: Path) -> list[tuple[Path, str]]:
    """Pair up files whose names differ only in a word such as "true" and "false"."""
    if not data.exists():
        raise InputError(f"There is no {data}.")
    folder = data if data.is_dir() else data.parent
    files = [file for file in entries(folder) if file.is_file() and not is_hidden(file)]
    by_name: dict[tuple[str, ...], dict[str, Path]] = {}
    for file in files:
        words = re.findall(r"[a-z]+|\d+", file.name.casefold())
        for place, word in enumerate(words):
            if word in _ROLES:
                name = (*words[:place], "", *words[place + 1 :])
                by_name.setdefault(name, {})[_ROLES[word]] = file
    kinds = [found for found in by_name.values() if found.keys() == {"genuine", "impostor"}]
    if data.is_file():
        found = next((found for found in kinds if data in found.values()), {"": data})
    elif len(sets := kinds or [s for s in by_name.values() if s.keys() == {"train", "test"}]) == 1:
        (found,) = sets
    else:
        raise InputError(
            f"{data} holds {listed([file.name for file in files]) or 'no file'}. Name one file of "
            "scores, or a folder with one pair of files such as a_true.txt and a_false.txt, or "
            "dev.txt and test.txt."
        )
    return [(found[role], role) for role in sorted(found)]


def _rows(file: Path, is_one_kind: bool) -> dict[int, list[str]]:
    """Return the cells of each line. Those of a table with a header come in a fixed order."""
    table, rows = TableFile(file, _SCALE), {}
    # A comma may be a decimal mark, so it separates cells only where a line needs it to.
    for line, cells in table.rows_without_header(delimiters="\t; "):
        if len(cells) == 1:
            is_one_number = is_one_kind and "." not in cells[0] and cells[0].count(",") < 2
            cells = cells[0].split(None if is_one_number or " " in cells[0] else ",")
        cells = [cell.strip(' ,"') for cell in cells]
        if "score" in map(str.casefold, cells):
            return _below_header(table, is_one_kind)
        if not cells[0].startswith("#"):
            rows[line] = cells
    if not rows:
        raise InputError(f"{file} holds no scores. {_LAYOUTS}")
    return rows


def _below_header(table: TableFile, is_one_kind: bool) -> dict[int, list[str]]:
    columns = ["score"] if is_one_kind else ["same", "score"]
    if {*_NAMES_IN_BOB_CSV} <= {*table.read(["score"], _NAMES_IN_BOB_CSV).known}:
        columns = [*_NAMES_IN_BOB_CSV, "score", "score"]
    cells = table.read(list(dict.fromkeys(columns))).cells[columns]
    return dict(zip(cells.index, cells.to_numpy().tolist(), strict=True))


def _is_genuine(cells: list[str]) -> bool | None:
    """Read LABEL SCORE, or bob's CLAIMED_PERSON [MODEL] TRUE_PERSON PROBE SCORE."""
    if len(cells) in (4, 5):
        return cells[0] == cells[-3]
    return _LABELS.get(cells[0].casefold().removesuffix(".0")) if len(cells) == 2 else None
