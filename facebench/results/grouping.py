"""From a column to the subgroup of each sample."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from facebench.base.kinds import Array, IntArray
from facebench.base.samples import Samples
from facebench.errors import InputError, unknown_name
from facebench.results.bands import bands_of, number_text
from facebench.results.run import Run

MOST_NUMBERS = 12
"""A column with more distinct numbers is binned."""

MISSING = "(missing)"


@dataclass(frozen=True)
class Grouping:
    """The subgroups of one column."""

    column: str
    values: tuple[str, ...]
    """Each subgroup's value or band, in natural order. `MISSING` is last, if any sample is."""
    codes: IntArray
    """(n_samples,): each sample's index into `values`."""

    @property
    def names(self) -> tuple[str, ...]:
        """The subgroups as they are written, such as "race=1"."""
        return tuple(f"{self.column}={value}" for value in self.values)


def columns_of(data: Run | Samples, target_names: Sequence[str] = ()) -> dict[str, Array]:
    """Return all that samples can be grouped by: their columns, their people and the target.

    A run knows its own `target_names`.
    """
    columns = {name: np.asarray(column) for name, column in data.columns.items()}
    if data.unit_name == "people" and data.units is not None and data.units.dtype.kind == "U":
        columns.setdefault("person", data.units)
    if data.target.dtype.kind == "U":
        columns.setdefault("label", data.target)
    else:
        names = data.target_names if isinstance(data, Run) else target_names
        for name, values in zip(names, data.target.reshape(len(data.target), -1).T, strict=False):
            columns.setdefault(name, values)
    return {name: column for name, column in columns.items() if column.ndim == 1}


def group_by(columns: Mapping[str, Array], name: str) -> Grouping:
    """Sort the samples into the subgroups of one of `columns_of`, or raise `InputError`."""
    if name not in columns:
        alike = [known for known in columns if known.casefold() == name.strip().casefold()]
        if not alike:
            raise unknown_name("column", name, columns)
        name = alike[0]
    column = columns[name]
    if column.dtype.kind in "iuf":
        known = np.isfinite(column)
        values, own = _of_numbers(column[known])
    else:
        text = column.astype(str)
        known = (text != "") & (text != MISSING)
        values, own = _of_text(text[known])
        if len(values) == len(own) > 1:
            raise InputError(
                f"--by {name}: every sample has a different value, such as '{values[0]}', so no "
                "subgroup would have two. Name a column whose values repeat."
            )
    codes = np.full(len(column), len(values))
    codes[known] = own
    return Grouping(name, (*values, *[MISSING] * (not known.all())), codes)


def groupings_of(columns: Mapping[str, Array], most: int | None = None) -> list[Grouping]:
    """Return each column that has from 2 to `most` subgroups, unless it repeats an earlier one."""
    found: list[Grouping] = []
    for name in columns:
        with suppress(InputError):
            new = group_by(columns, name)
            repeats = any(np.array_equal(columns[name], columns[old.column]) for old in found)
            if 1 < len(new.values) <= (most or len(new.values)) and not repeats:
                found.append(new)
    return found


def with_columns(run: Run, by: Sequence[str] | str) -> Run:
    """Return a run as if it had been made with these ``--by`` columns, or raise `InputError`."""
    columns, names = columns_of(run), [by] if isinstance(by, str) else by
    checked = tuple(dict.fromkeys(group_by(columns, name).column for name in names))
    return replace(run, options=replace(run.options, by=checked))


def _of_numbers(numbers: Array) -> tuple[list[str], IntArray]:
    distinct, codes = np.unique(numbers, return_inverse=True)
    if len(distinct) <= MOST_NUMBERS:
        # By way of text, a float32 keeps its shortest representation.
        return [number_text(float(str(value))) for value in distinct], codes
    names, bands = bands_of(numbers.astype(float))
    used, codes = np.unique(bands, return_inverse=True)
    return [names[band] for band in used], codes


def _of_text(text: Array) -> tuple[list[str], IntArray]:
    distinct, codes = np.unique(text, return_inverse=True)
    values: list[str] = distinct.tolist()
    order = sorted(range(len(values)), key=lambda index: _natural(values[index]))
    return [values[index] for index in order], np.argsort(np.array(order, int))[codes]


def _natural(text: str) -> str:
    """Return a key by which "s2" comes before "s10"."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text.casefold())
