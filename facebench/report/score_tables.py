"""Filling in a run's tables, which have its methods down."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.base.tables import Table, TableRow
from facebench.report.labels import labels_of
from facebench.report.subgroup_tables import subgroup_tables
from facebench.report.tables import (
    Cell,
    FilledTable,
    Line,
    TableOptions,
    baseline_notes,
    baseline_of,
    cell_of,
    heading_of,
    number_text,
    subtitle_of,
    title_of,
)
from facebench.results.analysis import Analysis, notes_of
from facebench.results.subgroups import breakdowns_of


def fill_tables(analysis: Analysis, options: TableOptions | None = None) -> list[FilledTable]:
    """Fill in the run's tables, leaving out what has no score to show."""
    run, options = analysis.run, options or TableOptions()
    everything = tuple(TableRow(m, m) for m in dict.fromkeys(row.method for row in run.rows))
    filled = []
    for table in run.tables or (Table("Results", everything, tuple(analysis.metrics)),):
        settings = [s for s in run.settings if table.settings is None or s.name in table.settings]
        names = options.metrics or table.metrics
        metrics = [analysis.metrics[name] for name in names if name in analysis.metrics]
        if table.across == "metrics":
            copies = [(subtitle_of(s), [(heading_of(m), s, m) for m in metrics]) for s in settings]
        else:
            copies = [
                (subtitle_of(m, settings), [(_column_of(s), s, m) for s in settings])
                for m in metrics
            ]
        for subtitle, columns in copies:
            copy = _fill(analysis, table, columns, options)
            if any(cell != Cell() for cell in copy.cells()):
                filled.append(replace(copy, title=f"{table.title}: {subtitle}"))
    return filled + [
        table
        for breakdown in breakdowns_of(analysis)
        for table in subgroup_tables(analysis, breakdown, options)
    ]


def _column_of(setting: Setting) -> str:
    """Leave out the name of a damaged setting's undamaged one, which heads the first column."""
    damage = setting.damage
    return f"{damage.degradation}={damage.level:g}" if damage else title_of(setting)


def _fill(
    analysis: Analysis,
    table: Table,
    columns: Sequence[tuple[str, Setting, Metric]],
    options: TableOptions,
) -> FilledTable:
    methods = [row.method for row in table.rows if row.method]
    baseline = baseline_of(analysis.run, options, table)
    standings = [analysis.standings(s.name, methods, m.name) for _, s, m in columns]
    settings = {setting.name: setting for _, setting, _ in columns}
    footnotes: dict[str, int] = {}
    sources: dict[str, None] = {}
    lines = []
    for row in table.rows:
        method = row.method or row.label
        ran = [analysis.rows[s, method] for s in settings if (s, row.method) in analysis.rows]
        failed = {own.setting for own in ran if own.status != "ok"}
        cells = []
        quoted_from: dict[str, None] = {}
        for (_, setting, metric), standing in zip(columns, standings, strict=True):
            cell = Cell(failed=setting.name in failed)
            if row.method and (measured := analysis.measured(setting.name, method, metric.name)):
                change = None
                if baseline and baseline != method:
                    change = analysis.paired(setting.name, method, baseline, metric.name)
                cell = cell_of(measured, standing.get(method), change, metric, options.digits)
            if published := analysis.published.get((setting.name, method, metric.name)):
                (sources if row.method else quoted_from)[published.source] = None
                cell = replace(cell, published=number_text(published.value, metric, options.digits))
            cells.append(cell)
        if not ran and not any(cell.published for cell in cells):
            continue

        said: dict[str, list[str]] = {}
        for own in ran:
            for note in [own.status[0].upper() + own.status[1:]] if own.failure else notes_of(own):
                said.setdefault(note, []).append(title_of(settings[own.setting]))
        texts = [n if len(at) == len(ran) else f"{', '.join(at)}: {n}" for n, at in said.items()]
        texts += [f"From {source}." for source in quoted_from]
        label = options.labels.get(method) or options.labels.get(row.label) or row.label
        remarks = [row.remark, "" if row.method else "quoted", "baseline" * (method == baseline)]
        lines.append(
            Line(
                label,
                row.method if row.method and row.method != label else "",
                ", ".join(dict.fromkeys(filter(None, remarks))),
                tuple(footnotes.setdefault(text, len(footnotes) + 1) for text in texts),
                tuple(cells),
            )
        )

    notes = list(table.notes)
    if sources:
        notes.insert(0, f"Published scores: {'; '.join(_without_repeats(list(sources)))}.")
    if baseline:
        notes += baseline_notes(labels_of(analysis.run, options.labels).get(baseline), lines)
    headings = tuple(heading for heading, _, _ in columns)
    return FilledTable(table.title, headings, tuple(lines), tuple(footnotes), tuple(notes))


def _without_repeats(sources: Sequence[str]) -> Iterator[str]:
    """Write "A, x" and "A, y" as "A, x" and "y", in an order that allows the most of that."""
    before: list[str] = []
    for source in sorted(sources):
        pieces = source.split(", ")
        shared = sum(takewhile(bool, map(str.__eq__, before, pieces[:-1])))
        yield ", ".join(pieces[shared:])
        before = pieces
