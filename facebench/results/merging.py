"""Joining runs that measured different methods on the same data and splits."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from facebench.base.degradation import Degradation
from facebench.base.rows import Row
from facebench.base.samples import Setting
from facebench.base.tables import Table, TableRow
from facebench.errors import InputError
from facebench.registry import registry
from facebench.results.comparability import same_data, why_incomparable
from facebench.results.grouping import columns_of, group_by
from facebench.results.run import Run


def by_data_set(runs: Mapping[str, Run]) -> list[dict[str, Run]]:
    """Sort runs by their data. Those of one data set must `merge`, since it counts only once."""
    groups: list[dict[str, Run]] = []
    for name, run in runs.items():
        own = next((g for g in groups if any(same_data(run, other) for other in g.values())), None)
        if own is None:
            groups.append(own := {})
        own[name] = run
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
        steady = [metric.name for metric in run.metrics if metric.tolerance is not None]
        clashes = {r.method for r in run.rows if _clash(r, rows.get((r.setting, r.method)), steady)}
        parts.append(_renamed(run, {method: f"{method} (run {number})" for method in clashes}))
        for row in parts[-1].rows:
            known = rows.get((row.setting, row.method))
            if known is None or known.failure:
                rows[row.setting, row.method] = row

    settings = _settings_of(parts)
    undamaged = tuple(name for name, setting in settings.items() if not setting.damage)
    # A table that names no settings would show the damaged ones too.
    every = undamaged if len(undamaged) < len(settings) else None
    metrics = {metric.name: metric for run in parts for metric in run.metrics}
    tables = _joined(
        (replace(table, settings=table.settings or every) for run in parts for table in run.tables),
        settings,
    )
    methods = dict.fromkeys(method for _, method in rows)
    from_one_run = any(set(methods) == {row.method for row in run.rows} for run in parts)
    if not from_one_run and not any(
        set(methods) <= {row.method for row in table.rows} for table in tables
    ):
        named = (row for table in tables[::-1] for row in table.rows if row.label != row.method)
        labels = {row.method: row.label for row in named}
        lines = tuple(TableRow(labels.get(m, m), m) for m in methods)
        tables.insert(0, Table("All methods", lines, tuple(metrics), settings=every))
    return replace(
        parts[0],
        # A sweep may be spread over the runs.
        options=replace(
            parts[0].options, set={k: v for r in parts for k, v in r.options.set.items()}
        ),
        columns=dict(ChainMap(*(dict(run.columns) for run in parts))),
        settings=tuple(settings.values()),
        metrics=tuple(metrics.values()),
        rows=tuple(rows.values()),
        tables=tuple(tables),
        published=tuple(dict.fromkeys(figure for run in parts for figure in run.published)),
        figures=tuple(dict.fromkeys(figure for run in parts for figure in run.figures)),
        notes=tuple(dict.fromkeys(note for run in parts for note in run.notes)),
        citations=tuple(dict.fromkeys(work for run in parts for work in run.citations)),
    )


def check_same_subgroups(runs: Mapping[str, Run], by: Iterable[str]) -> None:
    """Raise `InputError` if runs that merge disagree on a column, which no fingerprint shows."""
    for column in by:
        groupings = {
            name: group_by(columns, column)
            for name, run in runs.items()
            if column in (columns := columns_of(run))
        }
        for (name, own), (other_name, other) in pairwise(groupings.items()):
            if own.values != other.values or not np.array_equal(own.codes, other.codes):
                raise InputError(
                    f"{name} and {other_name} have different values in the column '{column}'. "
                    "Report them separately, or repeat the older one with the present data."
                )


def _clash(row: Row, known: Row | None, metrics: Iterable[str]) -> bool:
    """Return whether two rows of one name differ, as they do if a plugin was edited in between."""
    if known is None or not row.outcomes or not known.outcomes:
        return False
    return row.candidates != known.candidates or not all(
        np.array_equal(own.values[name], other.values[name], equal_nan=True)
        for own, other in zip(row.outcomes, known.outcomes, strict=True)
        for name in own.values.keys() & other.values.keys() & set(metrics)
    )


def _renamed(run: Run, names: Mapping[str, str]) -> Run:
    def measured(row: Row) -> Row:
        # With a chain of its own, it is also a line of its own in the plot of a sweep.
        new = names.get(row.method)
        return replace(row, method=new, chain=row.chain + new[len(row.method) :]) if new else row

    def line(row: TableRow) -> TableRow:
        if row.method is None or row.method not in names:
            return row
        new = names[row.method]
        return replace(row, method=new, label=new if row.label == row.method else row.label)

    return replace(
        run,
        rows=tuple(map(measured, run.rows)),
        tables=tuple(replace(table, rows=tuple(map(line, table.rows))) for table in run.tables),
        published=tuple(replace(p, method=names.get(p.method, p.method)) for p in run.published),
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


def _joined(tables: Iterable[Table], settings: Mapping[str, Setting]) -> list[Table]:
    """Make one table of those that differ only in their rows, or in their levels of damage."""
    alike: dict[Table, list[Table]] = {}
    for table in tables:
        kept = table.settings and tuple(
            name for name in table.settings if name not in settings or not settings[name].damage
        )
        alike.setdefault(replace(table, rows=(), settings=kept), []).append(table)
    return [
        replace(
            shared,
            rows=tuple(dict.fromkeys(row for table in own for row in table.rows)),
            settings=shared.settings
            and tuple(dict.fromkeys(name for table in own for name in table.settings or ())),
        )
        for shared, own in alike.items()
    ]
