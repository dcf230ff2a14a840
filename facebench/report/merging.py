"""Joining runs that measured different methods on the same data and splits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from facebench.base.rows import Row
from facebench.base.tables import Table, TableRow
from facebench.errors import InputError
from facebench.report.likeness import difference, same_data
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
        if cause := difference(run, other):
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
            if known is None or known.status != "ok":
                rows[row.setting, row.method] = row

    settings = {setting.name: setting for run in parts for setting in run.settings}
    metrics = {metric.name: metric for run in parts for metric in run.metrics}
    tables = _joined(table for run in parts for table in run.tables)
    methods = dict.fromkeys(method for _, method in rows)
    from_one_run = any(set(methods) == {row.method for row in run.rows} for run in parts)
    if not from_one_run and not any(
        set(methods) <= {row.method for row in table.rows} for table in tables
    ):
        tables.insert(
            0, Table("All methods", tuple(TableRow(m, m) for m in methods), tuple(metrics))
        )
    return replace(
        parts[0],
        # A sweep may be spread over the runs.
        options=replace(
            parts[0].options, set={k: v for r in parts for k, v in r.options.set.items()}
        ),
        settings=tuple(settings.values()),
        metrics=tuple(metrics.values()),
        rows=tuple(rows.values()),
        tables=tuple(tables),
        published=tuple(dict.fromkeys(figure for run in parts for figure in run.published)),
        figures=tuple(dict.fromkeys(figure for run in parts for figure in run.figures)),
        notes=tuple(dict.fromkeys(note for run in parts for note in run.notes)),
        citations=tuple(dict.fromkeys(work for run in parts for work in run.citations)),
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


def _joined(tables: Iterable[Table]) -> list[Table]:
    """Make one table of those that differ only in their rows."""
    rows: dict[Table, dict[TableRow, None]] = {}
    for table in tables:
        rows.setdefault(replace(table, rows=()), {}).update(dict.fromkeys(table.rows))
    return [replace(table, rows=tuple(own)) for table, own in rows.items()]
