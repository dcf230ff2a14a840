"""The content of a run's tables, independent of the output format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.base.tables import Table, TableRow
from facebench.report.labels import labels_of, p_text
from facebench.report.leaders import best_of, merits_in
from facebench.results.analysis import Analysis, Measured, Standing, notes_of
from facebench.results.grouping import MISSING
from facebench.results.run import Run
from facebench.results.statistics import Paired
from facebench.results.subgroups import MIXED, NO_GAP, Breakdown, Subgroup, breakdowns_of

_GAP, _P = "Largest gap", "p of the gap"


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


@dataclass(frozen=True)
class Cell:
    """A method's score in one column, as text in the column's unit. Absent parts are empty."""

    value: str = ""
    spread: str = ""
    interval: tuple[str, str] | None = None
    published: str = ""
    best: bool = False

    tied: bool = False
    """Not the best, but the test can't tell it from the best."""

    p_adjusted: float | None = None
    """Of that test, unless this is the best."""

    failed: bool = False

    change: str = ""
    """The difference from the baseline, signed."""

    change_interval: tuple[str, str] | None = None
    change_p: str = ""
    """Of the paired test against the baseline, as in "p = 0.007". It is not corrected."""


@dataclass(frozen=True)
class Line:
    """A row of a table. `method` is empty if the label says it already, or the row is quoted."""

    label: str
    method: str
    remark: str
    footnotes: tuple[int, ...]
    cells: tuple[Cell, ...]

    @property
    def heading(self) -> str:
        """The label, with its remark."""
        return f"{self.label} ({self.remark})" if self.remark else self.label


@dataclass(frozen=True)
class FilledTable:
    """One table. Footnotes are numbered from 1."""

    title: str
    columns: tuple[str, ...]
    lines: tuple[Line, ...]
    footnotes: tuple[str, ...]
    notes: tuple[str, ...]
    stub: str = "Method"
    """The heading of the lines' labels."""
    column: str = ""
    """For a table of subgroups: the data's column. Its lines are subgroups, its columns methods."""

    def cells(self) -> Iterator[Cell]:
        """Iterate over all the cells."""
        return (cell for line in self.lines for cell in line.cells)

    def has_published(self, column: int) -> bool:
        """Return whether a column needs a second one beside it, for published scores."""
        return any(line.cells[column].published for line in self.lines)


def caveats_of(run: Run) -> list[str]:
    """Return the caveats that must accompany the scores."""
    caveats = {
        "The data is generated: these scores say nothing about real faces.": run.generated,
        "Tuned on the test set: these scores are optimistic.": run.options.tuning == "test",
        "This is not the reference copy of the data, so no published score applies.": (
            run.reference is False
        ),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def legend_of(
    run: Run, sheets: Sequence[FilledTable], *, best: str, tied: str, interval: str
) -> str:
    """Explain the marks that `sheets` use, given a format's symbols for them."""
    cells = [cell for sheet in sheets for cell in sheet.cells()]
    lines = [line for sheet in sheets for line in sheet.lines]
    subgroups = [line for sheet in sheets if sheet.column for line in sheet.lines]
    meanings = {
        f"{best}: best in its column.": any(c.best for c in cells),
        f"{tied}: can't be told apart from the best (paired test, corrected, 5% level).": any(
            c.tied for c in cells
        ),
        "±: standard deviation over splits.": any(c.spread for c in cells),
        f"{interval}: 95% interval.": any(c.interval for c in cells),
        f"Intervals and tests resample {run.unit_name}.": any(c.value for c in cells),
        "There is no interval where only one was tested, or all have the same value.": any(
            c.value and not c.interval for line in lines if line.label != _P for c in line.cells
        ),
        "Largest gap: the highest subgroup minus the lowest, of those that can be judged. Its p "
        "and interval are corrected for all pairs of subgroups, and p < 0.05 means that they "
        "differ.": any(line.label == _GAP for line in subgroups),
        "A pair is in a subgroup if both its samples are, and otherwise (mixed). Accepts, rejects "
        "and accuracy are at the one threshold that all subgroups share.": (
            bool(subgroups) and run.of_pairs
        ),
        **{
            f"{name} stays out of the gap.": any(line.label == name for line in subgroups)
            for name in (MISSING, MIXED)
        },
    }
    return " ".join(meaning for meaning, used in meanings.items() if used)


def heading_of(metric: Metric) -> str:
    """Return a metric's label with the unit in which it is shown."""
    return metric.label + {"rate": " (%)", "degrees": " (°)", "number": ""}[metric.unit]


def scale_of(metric: Metric) -> int:
    """Return the factor from a stored score to a shown one."""
    return 100 if metric.unit == "rate" else 1


def fill_tables(analysis: Analysis, view: TableOptions | None = None) -> list[FilledTable]:
    """Fill in the run's tables, leaving out what has no score to show."""
    run, view = analysis.run, view or TableOptions()
    everything = tuple(TableRow(m, m) for m in dict.fromkeys(row.method for row in run.rows))
    sheets = []
    for table in run.tables or (Table("Results", everything, tuple(analysis.metrics)),):
        settings = [s for s in run.settings if table.settings is None or s.name in table.settings]
        names = view.metrics or table.metrics
        metrics = [analysis.metrics[name] for name in names if name in analysis.metrics]
        if table.across == "metrics":
            copies = [(_describe(s), [(heading_of(m), s, m) for m in metrics]) for s in settings]
        else:
            copies = [
                (_describe(m, settings), [(_column_of(s), s, m) for s in settings]) for m in metrics
            ]
        for subtitle, columns in copies:
            sheet = _fill(analysis, table, columns, view)
            if any(cell != Cell() for cell in sheet.cells()):
                sheets.append(replace(sheet, title=f"{table.title}: {subtitle}"))
    return sheets + [
        sheet
        for breakdown in breakdowns_of(analysis)
        for sheet in _subgroup_tables(analysis, breakdown, view)
    ]


def title_of(setting: Setting) -> str:
    """Return what a setting is called in a table or a plot."""
    return setting.label or setting.name


def _column_of(setting: Setting) -> str:
    """Leave out the name of a damaged setting's undamaged one, which heads the first column."""
    damage = setting.damage
    return f"{damage.degradation}={damage.level:g}" if damage else title_of(setting)


def _describe(subject: Setting | Metric, settings: Sequence[Setting] = ()) -> str:
    name = heading_of(subject) if isinstance(subject, Metric) else title_of(subject)
    counts = {len(s.splits) for s in ([subject] if isinstance(subject, Setting) else settings)}
    return f"{name}, mean of {max(counts)} splits" if len(counts) == 1 < max(counts) else name


def _fill(
    analysis: Analysis,
    table: Table,
    columns: Sequence[tuple[str, Setting, Metric]],
    view: TableOptions,
) -> FilledTable:
    methods = [row.method for row in table.rows if row.method]
    by_label = {r.label: r.method for t in (*analysis.run.tables, table) for r in t.rows}
    baseline = view.baseline and (by_label.get(view.baseline) or view.baseline)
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
                cell = _cell(measured, standing.get(method), change, metric, view.digits)
            if published := analysis.published.get((setting.name, method, metric.name)):
                (sources if row.method else quoted_from)[published.source] = None
                cell = replace(cell, published=_number(published.value, metric, view.digits))
            cells.append(cell)
        if not ran and not any(cell.published for cell in cells):
            continue

        said: dict[str, list[str]] = {}
        for own in ran:
            for note in [f"Failed: {own.status}"] if own.setting in failed else notes_of(own):
                said.setdefault(note, []).append(title_of(settings[own.setting]))
        texts = [n if len(at) == len(ran) else f"{', '.join(at)}: {n}" for n, at in said.items()]
        texts += [f"From {source}." for source in quoted_from]
        label = view.labels.get(method) or view.labels.get(row.label) or row.label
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
    if any(cell.change for line in lines for cell in line.cells):
        notes.append(
            f"Signed values: the difference from {baseline}, with its 95% interval and the p of "
            "the paired test, neither corrected for the other comparisons."
        )
    headings = tuple(heading for heading, _, _ in columns)
    return FilledTable(table.title, headings, tuple(lines), tuple(footnotes), tuple(notes))


def _subgroup_tables(
    analysis: Analysis, whole: Breakdown, view: TableOptions
) -> Iterator[FilledTable]:
    """Fill in a table for each metric, with subgroups down and methods across."""
    setting, column = whole.setting.name, whole.grouping.column
    methods, remark = best_of(merits_in(analysis, setting))
    labels = labels_of(analysis.run, view.labels)
    by_label = {row.label: row.method for table in analysis.run.tables for row in table.rows}
    baseline = view.baseline and (by_label.get(view.baseline) or view.baseline)

    def cell(subgroup: Subgroup, method: str, metric: Metric) -> Cell:
        if not (measured := subgroup.measured(setting, method, metric.name)):
            return Cell()
        change = None
        if baseline and baseline != method:
            change = subgroup.paired(setting, method, baseline, metric.name)
        return _cell(replace(measured, spread=None), None, change, metric, view.digits)

    for name, metric in whole.metrics.items():
        if view.metrics and name in analysis.metrics and name not in view.metrics:
            continue
        lines = []
        for subgroup in whole.subgroups:
            cells = tuple(cell(subgroup, method, metric) for method in methods)
            scored = [method for method, own in zip(methods, cells, strict=True) if own.value]
            if not scored and subgroup.value == MIXED:
                continue
            size = subgroup.size_text(scored[0], name) if scored else "no score"
            small = any(subgroup.too_small(method, name) for method in scored)
            lines.append(Line(subgroup.value, "", size + ": too small to judge" * small, (), cells))
        unknown = all(whole.values(method, name) is None for method in methods)
        if not methods or not (unknown or any(own.value for line in lines for own in line.cells)):
            continue
        gaps = [whole.gap(method, name) for method in methods]
        if any(gaps):
            sizes = (g and Measured(g.value, g.low, g.high, None) for g in gaps)
            gap_cells = (_cell(g, None, None, metric, view.digits) if g else Cell() for g in sizes)
            tests = (Cell(p_text(g.p)[2:].removeprefix("= ")) if g else Cell() for g in gaps)
            lines.append(Line(_GAP, "", "", (), tuple(gap_cells)))
            lines.append(Line(_P, "", "", (), tuple(tests)))
        notes = [] if any(gaps) else [whole.why_absent(methods[0], name) if unknown else NO_GAP]
        if any(own.change for line in lines for own in line.cells):
            notes.append(f"Signed values: the difference from {baseline}, with its 95% interval.")
        title = f"{heading_of(metric)} by {column}: {_describe(whole.setting)}{remark}"
        headings = tuple(labels[method] for method in methods)
        yield FilledTable(title, headings, tuple(lines), (), tuple(notes), column, column)


def _without_repeats(sources: Sequence[str]) -> Iterator[str]:
    """Write "A, x" and "A, y" as "A, x" and "y", in an order that allows the most of that."""
    before: list[str] = []
    for source in sorted(sources):
        pieces = source.split(", ")
        shared = sum(takewhile(bool, map(str.__eq__, before, pieces[:-1])))
        yield ", ".join(pieces[shared:])
        before = pieces


def _number(value: float, metric: Metric, digits: int, sign: str = "") -> str:
    return f"{value * scale_of(metric):{sign}z.{digits}f}"


def _cell(
    measured: Measured,
    standing: Standing | None,
    change: Paired | None,
    metric: Metric,
    digits: int,
) -> Cell:
    def ends(of: Measured | Paired | None) -> tuple[str, str] | None:
        if of is None or of.low is None or of.high is None:
            return None
        # One digit fewer is easier to read, unless the interval is too narrow for that.
        wide = (of.high - of.low) * scale_of(metric) >= 2 * 10.0 ** (1 - digits)
        shown = digits - 1 if wide and digits > 1 else digits
        return _number(of.low, metric, shown), _number(of.high, metric, shown)

    return Cell(
        value=_number(measured.value, metric, digits),
        spread="" if measured.spread is None else _number(measured.spread, metric, digits),
        interval=ends(measured),
        best=bool(standing and standing.best),
        tied=bool(standing and standing.tied and not standing.best),
        p_adjusted=standing.p_adjusted if standing and not standing.best else None,
        change=_number(change.difference, metric, digits, "+") if change else "",
        change_interval=ends(change),
        change_p=p_text(change.p) if change and change.p is not None else "",
    )
