"""A filled table and the words around it, independent of the output format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.base.tables import Table
from facebench.report.labels import p_text
from facebench.results.analysis import Measured, Standing
from facebench.results.grouping import MISSING
from facebench.results.run import Run
from facebench.results.statistics import Paired
from facebench.results.subgroups import MIXED

GAP_LABEL, P_LABEL = "Largest gap", "p of the gap"
UNIT_SYMBOLS = {"rate": "%", "degrees": "°", "number": ""}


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
    run: Run, tables: Sequence[FilledTable], *, best: str, tied: str, interval: str
) -> str:
    """Explain the marks that `tables` use, given a format's symbols for them."""
    cells = [cell for table in tables for cell in table.cells()]
    lines = [line for table in tables for line in table.lines]
    subgroups = [line for table in tables if table.column for line in table.lines]
    meanings = {
        f"{best}: best in its column.": any(c.best for c in cells),
        f"{tied}: can't be told apart from the best (paired test, corrected, 5% level).": any(
            c.tied for c in cells
        ),
        "±: standard deviation over splits.": any(c.spread for c in cells),
        f"{interval}: 95% interval.": any(c.interval for c in cells),
        f"Intervals and tests resample {run.unit_name}.": any(c.value for c in cells),
        "There is no interval where only one was tested, or all have the same value.": any(
            c.value and not c.interval
            for line in lines
            if line.label != P_LABEL
            for c in line.cells
        ),
        "Largest gap: the highest subgroup minus the lowest, of those that can be judged. Its p "
        "and interval are corrected for all pairs of subgroups, and p < 0.05 means that they "
        "differ.": any(line.label == GAP_LABEL for line in subgroups),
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
    return f"{metric.label} ({symbol})" if (symbol := UNIT_SYMBOLS[metric.unit]) else metric.label


def scale_of(metric: Metric) -> int:
    """Return the factor from a stored score to a shown one."""
    return 100 if metric.unit == "rate" else 1


def baseline_of(run: Run, options: TableOptions, *first: Table) -> str | None:
    """Return the method that the baseline names. A label in the `first` tables has precedence."""
    by_label = {row.label: row.method for table in (*run.tables, *first) for row in table.rows}
    return options.baseline and (by_label.get(options.baseline) or options.baseline)


def baseline_notes(baseline: str | None, lines: Sequence[Line]) -> list[str]:
    """Explain the differences from the baseline, if some lines have any."""
    note = (
        f"Signed values: the difference from {baseline}, with its 95% interval and the p of the "
        "paired test, neither corrected for the other comparisons."
    )
    return [note] * any(cell.change for line in lines for cell in line.cells)


def title_of(setting: Setting) -> str:
    """Return what a setting is called in a table or a plot."""
    return setting.label or setting.name


def subtitle_of(subject: Setting | Metric, settings: Sequence[Setting] = ()) -> str:
    """Name a setting, or a metric in some `settings`, with the number of splits behind it."""
    name = heading_of(subject) if isinstance(subject, Metric) else title_of(subject)
    counts = {len(s.splits) for s in ([subject] if isinstance(subject, Setting) else settings)}
    return f"{name}, mean of {max(counts)} splits" if len(counts) == 1 < max(counts) else name


def number_text(value: float, metric: Metric, digits: int, sign: str = "") -> str:
    """Write a score in the unit in which it is shown."""
    return f"{value * scale_of(metric):{sign}z.{digits}f}"


def cell_of(
    measured: Measured,
    standing: Standing | None,
    change: Paired | None,
    metric: Metric,
    digits: int,
) -> Cell:
    """Write a score, its standing among the methods, and its `change` from the baseline."""

    def ends(of: Measured | Paired | None) -> tuple[str, str] | None:
        if of is None or of.low is None or of.high is None:
            return None
        # One digit fewer is easier to read, unless the interval is too narrow for that.
        wide = (of.high - of.low) * scale_of(metric) >= 2 * 10.0 ** (1 - digits)
        shown = digits - 1 if wide and digits > 1 else digits
        return number_text(of.low, metric, shown), number_text(of.high, metric, shown)

    return Cell(
        value=number_text(measured.value, metric, digits),
        spread="" if measured.spread is None else number_text(measured.spread, metric, digits),
        interval=ends(measured),
        best=bool(standing and standing.best),
        tied=bool(standing and standing.tied and not standing.best),
        p_adjusted=standing.p_adjusted if standing and not standing.best else None,
        change=number_text(change.difference, metric, digits, "+") if change else "",
        change_interval=ends(change),
        change_p=p_text(change.p) if change and change.p is not None else "",
    )
