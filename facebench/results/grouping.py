"""From a column to the subgroup of each sample."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from facebench.base.kinds import Array, BoolArray, IntArray
from facebench.base.samples import Samples
from facebench.errors import InputError, unknown_name
from facebench.io.columns import Column
from facebench.results.bands import bands_of
from facebench.results.run import Run

MOST_NUMBERS = 12
"""A column with more distinct numbers is binned."""

MOST_SUBGROUPS = 2000
"""Of a column for ``--by``, since every two of them are compared."""

MISSING = "(missing)"

_NAMES = ("label", "person", "group")
"""Columns whose numbers are names."""

_MOST_STRAY = 0.05
"""With a larger share of cells that aren't numbers, a column is one of names."""


@dataclass(frozen=True)
class Grouping:
    """The subgroups of one column."""

    column: str
    values: tuple[str, ...]
    """Each subgroup's value or band, in natural order. `MISSING` is last, if any sample is."""
    codes: IntArray
    """(n_samples,): each sample's index into `values`."""
    binned: bool
    """Whether the values are bands of numbers."""

    @property
    def names(self) -> tuple[str, ...]:
        """The subgroups as they are written, such as "race=1"."""
        return tuple(f"{self.column}={value}" for value in self.values)


def columns_of(data: Run | Samples, target_names: Sequence[str] = ()) -> dict[str, Array]:
    """Return all that samples can be grouped by: their columns, their people and the target.

    A run knows its own `target_names`.
    """
    columns = {name: np.asarray(column) for name, column in data.columns.items()}
    if data.unit_name == "people" and (units := np.asarray(data.units)).dtype.kind == "U":
        columns.setdefault("person", units)
    if data.target.dtype.kind == "U":
        columns.setdefault("label", data.target)
    else:
        names = data.target_names if isinstance(data, Run) else target_names
        for name, values in zip(names, data.target.reshape(len(data.target), -1).T, strict=False):
            columns.setdefault(name, values)
    return {name: column for name, column in columns.items() if column.ndim == 1}


def as_numeric(name: str, column: Array) -> Array:
    """Return a column of text as numbers if it is one to bin, and any other column as it is."""
    cells = _with_many_numbers(name, column)
    return column if cells is None or _stray(cells).any() else cells.numbers


def group_by(columns: Mapping[str, Array], name: str) -> Grouping:
    """Sort the samples into the subgroups of one of `columns_of`, or raise `InputError`."""
    if name not in columns:
        alike = [column for column in columns if column.casefold() == name.strip().casefold()]
        if not alike:
            raise unknown_name("column", name, columns)
        name = alike[0]
    column = as_numeric(name, columns[name])
    if column.dtype.kind in "iuf":
        is_known = np.isfinite(column)
        binned = _is_binned(name, column)
        values, known_codes = (_in_bands if binned else _by_number)(column[is_known])
    else:
        _refuse_stray_text(name, column)
        text, binned = column.astype(str), False
        is_known = (text != "") & (text != MISSING)
        values, known_codes = in_natural_order(_in_one_case(text[is_known]))
        if len(values) == len(known_codes) > 1:
            raise InputError(
                f"--by {name}: every sample has a different value, such as '{values[0]}', so no "
                "subgroup would have two. Name a column whose values repeat."
            )
    codes = np.full(len(column), len(values))
    codes[is_known] = known_codes
    if not is_known.all():
        values.append(MISSING)
    return Grouping(name, tuple(values), codes, binned)


def groupings_of(columns: Mapping[str, Array], most: int | None = None) -> list[Grouping]:
    """Return each column that has from 2 to `most` subgroups, unless it repeats an earlier one."""
    groupings: list[Grouping] = []
    for name in columns:
        with suppress(InputError):
            grouping = group_by(columns, name)
            repeats = any(
                np.array_equal(columns[name], columns[earlier.column]) for earlier in groupings
            )
            if 1 < len(grouping.values) <= (most or len(grouping.values)) and not repeats:
                groupings.append(grouping)
    return groupings


def checked_columns(columns: Mapping[str, Array], by: Sequence[str] | str) -> tuple[str, ...]:
    """Return the names for ``--by`` as the data spells them, or raise `InputError`."""
    groupings = [group_by(columns, name) for name in ([by] if isinstance(by, str) else by)]
    for grouping in groupings:
        if len(grouping.values) > MOST_SUBGROUPS:
            raise InputError(
                f"--by {grouping.column} gives {len(grouping.values):,} subgroups, and at most "
                f"{MOST_SUBGROUPS:,} can be compared. Name a coarser column, or group the rows of "
                "a run's predictions.csv."
            )
    return tuple(dict.fromkeys(grouping.column for grouping in groupings))


def with_columns(run: Run, by: Sequence[str] | str) -> Run:
    """Return a run as if it had been made with these ``--by`` columns, or raise `InputError`."""
    names = checked_columns(columns_of(run), by)
    for name in names:
        check_pairs_kept(run, name)
    return replace(run, options=replace(run.options, by=names))


def check_pairs_kept(run: Run, name: str) -> None:
    """Raise `InputError` if a run has neither all its pairs nor their scores by this column."""
    for row in run.rows:
        if any(outcome.thinned and name not in outcome.subgroups for outcome in row.outcomes):
            raise InputError(
                f"--by {name} needs all the pairs of {row.method}, and the run kept only enough "
                f"for their ROC. Repeat the comparison with --by {name}. The cache makes that "
                "quicker."
            )


def _is_binned(name: str, numbers: Array) -> bool:
    distinct = np.unique(numbers[np.isfinite(numbers)])
    return len(distinct) > MOST_NUMBERS and name.casefold() not in _NAMES


def _with_many_numbers(name: str, column: Array) -> Column | None:
    """Read a column of text, if it holds enough numbers to bin and they aren't identifiers."""
    if column.dtype.kind != "U" or name.casefold() in _NAMES:
        return None
    cells = Column.of_text(column.tolist())
    return cells if _is_binned(name, cells.numbers) and not cells.has_codes else None


def _stray(cells: Column) -> BoolArray:
    return np.asarray(np.isnan(cells.numbers) & ~cells.missing)


def _refuse_stray_text(name: str, column: Array) -> None:
    """Raise `InputError` for a column that would be binned but for a few cells, such as #DIV/0!."""
    cells = _with_many_numbers(name, column)
    if cells is not None and 0 < (stray := _stray(cells)).mean() <= _MOST_STRAY:
        raise InputError(
            f"--by {name}: the column holds numbers, but also '{cells.text[stray][0]}', so it "
            "can't be binned. Correct or empty such cells."
        )


def _in_one_case(text: Array) -> Array:
    """Give texts that differ only in letter case their commonest spelling."""
    distinct, codes, counts = np.unique(text, return_inverse=True, return_counts=True)
    spelling = {
        value.casefold(): value for value in distinct[np.argsort(counts, kind="stable")].tolist()
    }
    return np.array([spelling[value.casefold()] for value in distinct.tolist()], str)[codes]


def _by_number(numbers: Array) -> tuple[list[str], IntArray]:
    distinct, codes = np.unique(numbers, return_inverse=True)
    # Adding 0 turns -0.0 into 0.0.
    return [str(value + 0).removesuffix(".0") for value in distinct], codes


def _in_bands(numbers: Array) -> tuple[list[str], IntArray]:
    names, bands = bands_of(numbers.astype(float))
    used, codes = np.unique(bands, return_inverse=True)
    return [names[band] for band in used], codes


def in_natural_order(text: Array) -> tuple[list[str], IntArray]:
    """Return the distinct texts, and each entry's index into them.

    Numbers come first, by their values, and "s2" comes before "s10".
    """
    distinct, codes = np.unique(text, return_inverse=True)
    values: list[str] = distinct.tolist()
    order = np.lexsort((np.array(list(map(_natural, values)), str), Column.of_text(values).numbers))
    return distinct[order].tolist(), np.argsort(order)[codes]


def _natural(text: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text.casefold())
