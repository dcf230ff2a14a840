"""Filling in a run's tables: those with its methods down, and those with its subgroups down."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from facebench.base.metrics import Metric
from facebench.base.rows import Row
from facebench.base.samples import Setting
from facebench.base.tables import Table, TableRow
from facebench.report.tables import FAILED, NO_SCORE, Cell, FilledTable
from facebench.report.wording import (
    heading_of,
    labels_of,
    leaders_in,
    number_text,
    p_figure,
    p_text,
    scale_of,
    title_of,
)
from facebench.results.analysis import Analysis, notes_of
from facebench.results.run import Run
from facebench.results.scores import Measured, Scores, SettingScores
from facebench.results.statistics import Paired
from facebench.results.subgroups import MIXED, NO_GAP, Breakdown
from facebench.tasks.acquisition import FACES_FOUND

_GAP_LEGEND = (
    "The gap is the highest subgroup minus the lowest. They differ if p < 0.05, corrected for all "
    "pairs of subgroups."
)
_SHORT_HEADINGS = {"Largest gap": "Gap", "p of the gap": "p"}


@dataclass(frozen=True)
class TableOptions:
    """A reader's choices for the tables."""

    metrics: tuple[str, ...] = ()
    """Replaces each table's own metrics."""
    digits: int = 2
    labels: Mapping[str, str] = field(default_factory=dict)
    """New labels, by method or by present label."""
    baseline: str | None = None
    """A method or label. Each score then also shows its difference from that row."""


_USUAL = TableOptions()
_Columns = Sequence[tuple[str, SettingScores, Metric]]
"""For each column of scores: its heading, its setting and its metric."""


def fill_tables(analysis: Analysis, options: TableOptions = _USUAL) -> list[FilledTable]:
    """Return the `method_tables`, and then the `subgroup_tables`."""
    return [*method_tables(analysis, options), *subgroup_tables(analysis, options)]


def method_tables(analysis: Analysis, options: TableOptions) -> Iterator[FilledTable]:
    """Fill in the tables that the run lists, leaving out what has no score to show."""
    run = analysis.run
    methods = dict.fromkeys(row.method for row in run.rows)
    every_row = tuple(TableRow(method, method) for method in methods)
    for table in run.tables or [Table("Results", every_row, tuple(analysis.metrics))]:
        for subtitle, columns in _column_sets(analysis, table, options):
            filled = _method_table(run, table, columns, options)
            if any(cell != NO_SCORE for row in filled.rows for cell in row[1:]):
                split_counts = {len(scores.setting.splits) for _, scores, _ in columns}
                n_splits = split_counts.pop() if len(split_counts) == 1 else 1
                subject = f"{table.title}: {subtitle}"
                yield replace(filled, subject=subject, n_splits=n_splits, is_detail=table.is_detail)


def subgroup_tables(analysis: Analysis, options: TableOptions) -> Iterator[FilledTable]:
    """Fill in a table for each setting, ``--by`` column and metric, with the methods across."""
    leading = [metric.name for metric in analysis.run.leading_metrics]
    main = [metric.name for metric in analysis.run.answers.subgroup_metrics] or leading
    for breakdown in analysis.breakdowns:
        is_damaged = bool(breakdown.whole.setting.damage)
        # Like its own table, a level of damage shows the leading metrics alone.
        usual = leading if is_damaged else analysis.metrics
        for name, metric in breakdown.metrics.items():
            is_wanted = name in (options.metrics or usual) or name not in analysis.metrics
            if metric.is_timing or not is_wanted:
                continue
            if table := _subgroup_table(breakdown, metric, options):
                yield replace(table, is_detail=is_damaged or name not in main)


def _column_sets(
    analysis: Analysis, table: Table, options: TableOptions
) -> Iterator[tuple[str, _Columns]]:
    """Yield a subtitle and columns for each setting or, if settings go across, each metric."""
    settings = [
        scores
        for name, scores in analysis.settings.items()
        if table.settings is None or name in table.settings
    ]
    names = options.metrics or table.metrics
    metrics = [analysis.metrics[name] for name in names if name in analysis.metrics]
    if table.across == "metrics" or len(settings) == 1 < len(metrics):
        for scores in settings:
            columns = [(heading_of(metric), scores, metric) for metric in metrics]
            yield title_of(scores.setting), columns
    else:
        for metric in metrics:
            columns = [(_heading(scores.setting), scores, metric) for scores in settings]
            yield heading_of(metric), columns


def _heading(setting: Setting) -> str:
    """Leave out the name of a damaged setting's undamaged one, which heads the first column."""
    damage = setting.damage
    return f"{damage.degradation}={damage.level:g}" if damage else title_of(setting)


def _method_table(run: Run, table: Table, columns: _Columns, options: TableOptions) -> FilledTable:
    baseline = _baseline_of(run, options, table)
    settings = dict.fromkeys(scores for _, scores, _ in columns)
    by_column = [
        _score_column(scores, metric, table.rows, baseline, options.digits)
        for _, scores, metric in columns
    ]
    footnotes: dict[str, int] = {}
    sources: set[str] = set()
    rows = []
    for table_row, *cells in zip(table.rows, *by_column, strict=True):
        method = table_row.method or table_row.label
        published = (scores.published.get((method, metric.name)) for _, scores, metric in columns)
        row_sources = dict.fromkeys(score.source for score in published if score)
        results = [
            (title_of(scores.setting), scores.rows[method])
            for scores in settings
            if table_row.method in scores.rows
        ]
        if not results and not row_sources:
            continue
        notes, remarks = _notes_on(results), [table_row.remark]
        if table_row.method:
            sources.update(row_sources)
        else:
            notes += [f"From {source}." for source in row_sources]
            remarks.append("quoted")
        if method == baseline:
            remarks.append("baseline")
        name = Cell(
            options.labels.get(method) or options.labels.get(table_row.label) or table_row.label,
            is_text=True,
            remark=", ".join(dict.fromkeys(filter(None, remarks))),
            footnotes=tuple(footnotes.setdefault(note, len(footnotes) + 1) for note in notes),
        )
        if results and method != name.text:
            name = replace(name, method=method)
        rows.append([name, *cells])

    notes = [*table.notes, *_baseline_notes(run, options, baseline, rows)]
    if sources:
        notes.insert(0, f"Published scores: {'; '.join(sorted(sources))}.")
    headings = ("Method", *(heading for heading, _, _ in columns))
    return FilledTable(headings, rows, footnotes=list(footnotes), notes=notes)


def _score_column(
    scores: SettingScores,
    metric: Metric,
    table_rows: Sequence[TableRow],
    baseline: str | None,
    digits: int,
) -> Iterator[Cell]:
    """Yield each row's score, with its standing among those rows and its published score."""
    standings = scores.standings([row.method for row in table_rows if row.method], metric.name)
    bests = [scores.measured(name, metric.name) for name in standings if standings[name].best]
    for row in table_rows:
        method, cell = row.method or row.label, NO_SCORE
        if row.method in scores.rows:
            has_failed = scores.rows[method].failure
            cell = FAILED if has_failed else _score_cell(scores, method, metric, baseline, digits)
        if standing := standings.get(row.method or ""):
            measured = scores.measured(method, metric.name)
            overlaps = any(best and measured and measured.overlaps(best) for best in bests)
            if standing.best:
                cell = replace(cell, best=True)
            elif standing.p_adjusted is not None and (standing.tied or overlaps):
                p = p_text(standing.p_adjusted)
                cell = replace(cell, tied=bool(standing.tied), p_against_best=p)
        if published := scores.published.get((method, metric.name)):
            cell = replace(cell, published=number_text(published.value, metric, digits))
        yield cell


def _notes_on(results: Sequence[tuple[str, Row]]) -> list[str]:
    """Gather a method's notes from its rows, and name the settings of those that not all have."""
    settings_by_note: dict[str, list[str]] = {}
    for setting, row in results:
        for note in [row.status[0].upper() + row.status[1:]] if row.failure else notes_of(row):
            settings_by_note.setdefault(note, []).append(setting)
    return [
        note if len(settings) == len(results) else f"{', '.join(settings)}: {note}"
        for note, settings in settings_by_note.items()
    ]


def _subgroup_table(
    breakdown: Breakdown, metric: Metric, options: TableOptions
) -> FilledTable | None:
    """Return None if no subgroup has enough tests for the metric."""
    from facebench.registry import registry  # late, since it imports scikit-learn

    run, setting, name = breakdown.run, breakdown.whole.setting, metric.name
    methods, remark = leaders_in(breakdown.whole)
    # It ignores the samples, so its gaps would only show how the subgroups' targets differ.
    trivial = registry().default("baseline")
    methods = [method for method in methods if breakdown.whole.rows[method].chain != trivial]
    baseline = _baseline_of(run, options)
    rows, outside_gap, any_scored = [], [], False
    for subgroup in breakdown.subgroups:
        scored = list(subgroup.merits(methods, name))
        if subgroup.is_mixed and not scored:
            continue
        any_scored |= bool(scored) and not subgroup.is_mixed
        size = subgroup.size_text(scored[0], name) if scored else "no score"
        if is_small := any(subgroup.too_small(method, name) for method in scored):
            size += ": too small to judge"
        if not subgroup.in_gap:
            outside_gap.append(f"{subgroup.value} is not counted in the gap.")
        cells = (_score_cell(subgroup, m, metric, baseline, options.digits) for m in methods)
        label = Cell(subgroup.value, is_text=True, remark=size, flagged=is_small)
        rows.append([label, *(replace(cell, spread="") for cell in cells)])
    is_unknown = all(breakdown.values(method, name, "values") is None for method in methods)
    if not methods or not (is_unknown or any_scored):
        return None

    notes, footer = _baseline_notes(run, options, baseline, rows), []
    legend = [run.answers.subgroup_note, *outside_gap]
    gaps = [breakdown.gap(method, name) for method in methods]
    if any(gaps):
        values = {subgroup.name: subgroup.value for subgroup in breakdown.subgroups}
        gap_row, p_row = [Cell.of("Largest gap")], [Cell.of("p of the gap")]
        for gap in gaps:
            gap_size = Measured(gap.value, gap.low, gap.high) if gap else None
            between = " vs ".join(values[end] for end in gap.widest) if gap else ""
            gap_row.append(
                replace(measured_cell(gap_size, metric, options.digits), between=between)
            )
            p_row.append(Cell(p_figure(gap.p)) if gap else NO_SCORE)
        footer = [gap_row, p_row]
        if name in run.answers.ratio_metrics:
            ratios = (breakdown.ratio(method, name) for method in methods)
            cells = (Cell(f"{ratio:.{options.digits}f}") if ratio else NO_SCORE for ratio in ratios)
            footer.append([Cell.of("Worst / best"), *cells])
        legend.insert(0, _GAP_LEGEND)
    else:
        notes.insert(0, breakdown.why_absent(methods[0], name) if is_unknown else NO_GAP)
    labels = labels_of(run, options.labels)
    headings = (f"{labels[m]} (baseline)" if m == baseline else labels[m] for m in methods)
    return FilledTable(
        (breakdown.column, *headings),
        rows + footer,
        subject=f"{heading_of(metric)} by {breakdown.column}: {title_of(setting)}{remark}",
        n_splits=len(setting.splits),
        has_subgroups_down=True,
        n_footer_rows=len(footer),
        notes=notes,
        legend=list(filter(None, legend)),
    )


def with_methods_down(table: FilledTable, *, gap_only: bool) -> FilledTable:
    """Turn a table of subgroups into a row for each method, without intervals."""
    n_subgroups = len(table.rows) - table.n_footer_rows
    subgroups, footer = table.rows[:n_subgroups], table.rows[n_subgroups:]
    if gap_only:
        subgroups = [
            [Cell("Between"), *(Cell(gap.between) for gap in row[1:])] for row in footer[:1]
        ]
    columns = [
        [
            Cell(f"{name.text} (too\N{NO-BREAK SPACE}small)" if name.flagged else name.text),
            *(Cell(cell.text) for cell in cells),
        ]
        for name, *cells in (*subgroups, *footer)
        if name.text != MIXED
    ]
    headings, *rows = zip(map(Cell.of, ["Method", *table.columns[1:]]), *columns, strict=True)
    legend = [_GAP_LEGEND] if footer else []
    titles = [_SHORT_HEADINGS.get(cell.text, cell.text) for cell in headings]
    return replace(table, columns=titles, rows=rows, legend=legend)


def measured_cell(measured: Measured | None, metric: Metric, digits: int) -> Cell:
    """Write a score with its spread and its interval."""
    if measured is None:
        return NO_SCORE
    return Cell(
        number_text(measured.value, metric, digits),
        number=measured.value,
        spread="" if measured.spread is None else number_text(measured.spread, metric, digits),
        interval=_interval(measured, metric, digits),
        is_secondary=metric.is_timing or metric.name == FACES_FOUND.name,
    )


def _score_cell(
    scores: Scores, method: str, metric: Metric, baseline: str | None, digits: int
) -> Cell:
    """Write a method's score, and its change from the baseline."""
    cell = measured_cell(scores.measured(method, metric.name), metric, digits)
    if not baseline or baseline == method:
        return cell
    if (change := scores.paired(method, baseline, metric.name)) is None:
        return cell
    return replace(
        cell,
        change=number_text(change.difference, metric, digits, "+"),
        change_interval=_interval(change, metric, digits),
        change_p="" if change.p is None else p_text(change.p),
    )


def _interval(score: Measured | Paired, metric: Metric, digits: int) -> tuple[str, str] | None:
    if score.low is None or score.high is None:
        return None
    # One digit fewer is easier to read, unless the interval is too narrow for that.
    if digits > 1 and (score.high - score.low) * scale_of(metric) >= 2 * 10.0 ** (1 - digits):
        digits -= 1
    return number_text(score.low, metric, digits), number_text(score.high, metric, digits)


def _baseline_of(run: Run, options: TableOptions, *preferred: Table) -> str | None:
    """Return the method that the baseline names. A label in `preferred` tables has precedence."""
    by_label = {row.label: row.method for table in (*run.tables, *preferred) for row in table.rows}
    return options.baseline and (by_label.get(options.baseline) or options.baseline)


def _baseline_notes(
    run: Run, options: TableOptions, baseline: str | None, rows: Sequence[Sequence[Cell]]
) -> list[str]:
    if not baseline or not any(cell.change for row in rows for cell in row):
        return []
    return [
        f"Signed values: the difference from {labels_of(run, options.labels)[baseline]}, with its "
        "95% interval and the p of the paired test, and neither is corrected for multiple "
        "comparisons."
    ]
