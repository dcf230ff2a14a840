"""Joining runs that measured different methods on the same data and splits.

A method with the same results in two runs appears once, and one that failed in a run takes the
other run's result. Levels of damage and columns of subgroups are pooled, and a column whose values
differ between the runs is refused.
"""

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Any, TypeVar

import numpy as np

from facebench.base.degradation import Degradation
from facebench.base.rows import Row
from facebench.base.samples import Setting
from facebench.base.tables import Published, Table, TableRow
from facebench.errors import InputError
from facebench.registry import registry
from facebench.results.comparability import same_data, why_incomparable
from facebench.results.grouping import columns_of, group_by
from facebench.results.run import Run

_Named = TypeVar("_Named", Row, TableRow, Published)


def by_data_set(runs: Mapping[str, Run]) -> list[dict[str, Run]]:
    """Sort runs by their data. Those of one data set must `merge`, since it counts only once."""
    groups: list[dict[str, Run]] = []
    for name, run in runs.items():
        for group in groups:
            if any(same_data(run, other) for other in group.values()):
                group[name] = run
                break
        else:
            groups.append({name: run})
    return groups


def merge(runs: Mapping[str, Run]) -> Run:
    """Return one run with the rows of all, or raise `InputError`. The keys name the runs."""
    for (name, run), (other_name, other) in combinations(runs.items(), 2):
        if cause := why_incomparable(run, other):
            raise InputError(
                f"{name} and {other_name} can't be merged: {cause}. "
                "Report them separately, or repeat one with the other's options."
            )
    rows: dict[tuple[str, str], Row] = {}
    parts = []
    for number, run in enumerate(runs.values(), 1):
        clashing = {row.method for row in run.rows if _clashes(run, row, rows)}
        parts.append(_with_suffix(run, clashing, f" (run {number})"))
        for row in parts[-1].rows:
            earlier = rows.get((row.setting, row.method))
            if earlier is None or earlier.failure:
                rows[row.setting, row.method] = row

    def from_all(field: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for run in parts for item in getattr(run, field)))

    settings = _settings_of(parts)
    metrics = {metric.name: metric for run in parts for metric in run.metrics}
    # A sweep may be spread over the runs.
    pins = {key: values for run in parts for key, values in run.options.set.items()}
    return replace(
        parts[0],
        options=replace(parts[0].options, set=pins),
        columns=dict(ChainMap(*(dict(run.columns) for run in parts))),
        settings=tuple(settings.values()),
        metrics=tuple(metrics.values()),
        rows=tuple(rows.values()),
        tables=_tables_of(parts, settings, tuple(metrics)),
        published=from_all("published"),
        figures=from_all("figures"),
        notes=from_all("notes"),
        citations=from_all("citations"),
    )


def check_same_subgroups(runs: Mapping[str, Run], by: Iterable[str]) -> None:
    """Raise `InputError` if runs that merge disagree on a column, which no fingerprint shows."""
    for column in by:
        groupings = {
            name: group_by(columns, column)
            for name, run in runs.items()
            if column in (columns := columns_of(run))
        }
        for (name, grouping), (other_name, other) in pairwise(groupings.items()):
            if grouping.values != other.values or not np.array_equal(grouping.codes, other.codes):
                raise InputError(
                    f"{name} and {other_name} have different values in the column '{column}'. "
                    "Report them separately, or repeat the older one with the present data."
                )


def _clashes(run: Run, row: Row, earlier_rows: Mapping[tuple[str, str], Row]) -> bool:
    """Return whether two rows of one name differ, as they do if a plugin was edited in between."""
    earlier = earlier_rows.get((row.setting, row.method))
    if earlier is None or not row.outcomes or not earlier.outcomes:
        return False
    repeatable = {metric.name for metric in run.metrics if metric.tolerance is not None}
    return row.candidates != earlier.candidates or not all(
        np.array_equal(new.values[name], old.values[name], equal_nan=True)
        for new, old in zip(row.outcomes, earlier.outcomes, strict=True)
        for name in repeatable.intersection(new.values, old.values)
    )


def _with_suffix(run: Run, methods: Collection[str], suffix: str) -> Run:
    """Rename some methods, in every field that holds their names."""

    def renamed(record: _Named, *fields: str) -> _Named:
        if record.method not in methods:
            return record
        return replace(
            record, **{name: getattr(record, name) + suffix for name in ("method", *fields)}
        )

    tables = []
    for table in run.tables:
        rows = (
            renamed(row, "label") if row.label == row.method else renamed(row) for row in table.rows
        )
        tables.append(replace(table, rows=tuple(rows)))
    return replace(
        run,
        # With a chain of its own, a row is also a line of its own in the plot of a sweep.
        rows=tuple(renamed(row, "chain") for row in run.rows),
        tables=tuple(tables),
        published=tuple(map(renamed, run.published)),
    )


def _settings_of(runs: Sequence[Run]) -> dict[str, Setting]:
    """Put after each undamaged setting its degradations, each from mild to severe."""
    settings = {setting.name: setting for run in runs for setting in run.settings}
    names = list(settings)
    degradations = list(dict.fromkeys(s.damage.degradation for s in settings.values() if s.damage))

    def place(name: str) -> tuple[int, int, float]:
        if (damage := settings[name].damage) is None:
            return names.index(name), -1, 0
        level = -damage.level if _levels_fall(damage.degradation, runs) else damage.level
        return names.index(damage.setting), degradations.index(damage.degradation), level

    return {name: settings[name] for name in sorted(names, key=place)}


def _levels_fall(degradation: str, runs: Sequence[Run]) -> bool:
    """Return whether a lower level is worse. A plugin file isn't asked, since that would run it."""
    series = [run.options.degrade.get(degradation, ()) for run in runs]
    if all(len(levels) < 2 for levels in series) and degradation in registry().names(Degradation):
        series.append(registry().get(Degradation, degradation).levels)
    return any(levels[0] > levels[-1] for levels in series if levels)


def _tables_of(
    runs: Sequence[Run], settings: Mapping[str, Setting], metrics: tuple[str, ...]
) -> tuple[Table, ...]:
    """Join the tables that differ only in their rows or in their levels of damage.

    If the methods come from several runs and no table has them all, such a table comes first.
    """
    damaged = {name for name, setting in settings.items() if setting.damage}
    # A table that names no settings would show the damaged ones too.
    usual_settings = tuple(name for name in settings if name not in damaged) if damaged else None
    by_shape: dict[Table, Table] = {}
    for table in (table for run in runs for table in run.tables):
        shown = table.settings or usual_settings
        undamaged = shown and tuple(name for name in shown if name not in damaged)
        shape = replace(table, rows=(), settings=undamaged)
        joined = by_shape.get(shape, replace(shape, settings=shown))
        by_shape[shape] = replace(
            joined,
            rows=tuple(dict.fromkeys(joined.rows + table.rows)),
            settings=shown and tuple(dict.fromkeys((*(joined.settings or ()), *shown))),
        )
    tables = tuple(by_shape.values())

    methods = dict.fromkeys(row.method for run in runs for row in run.rows)
    listings: list[Run | Table] = [*runs, *tables]
    if any(methods.keys() <= {row.method for row in listing.rows} for listing in listings):
        return tables
    labelled = (row for table in tables[::-1] for row in table.rows if row.label != row.method)
    labels = {row.method: row.label for row in labelled}
    rows = tuple(TableRow(labels.get(method, method), method) for method in methods)
    return Table("All methods", rows, metrics, settings=usual_settings), *tables
