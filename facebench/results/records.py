"""A run as flat records: one for each setting, method and metric."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

from facebench.results.analysis import Analysis, notes_of
from facebench.results.run import Run


@dataclass(frozen=True, kw_only=True)
class Record:
    """One score. Rates are fractions, and a field that doesn't apply is None."""

    protocol: str
    setting: str
    method: str
    metric: str
    value: float | None = None
    """The mean over splits, or None if the method failed or the metric doesn't apply."""

    low: float | None = None
    """The lower end of the 95% confidence interval."""

    high: float | None = None
    """Its upper end."""
    published: float | None = None
    """The score in the literature for the same data, splits and method."""

    status: str
    """"ok", "quoted" for a score from the literature alone, or what went wrong."""

    spread: float | None = None
    """The standard deviation over splits."""

    splits: int | None = None
    """The number of splits."""

    best: bool | None = None
    """Whether no method in this setting has a better value."""

    p_adjusted: float | None = None
    """Of the paired test against the best method in this setting. For a gap, of its own test."""

    tied: bool | None = None
    """Whether that test can't tell the two apart. True for the best itself."""

    tuning: str
    """Where parameters were chosen: "nested" for inner folds, or "test"."""
    generated: bool
    """Whether the data is synthetic."""

    reference: bool | None
    """Whether the data is the known copy."""

    source: str = ""
    """Of the published score."""

    notes: str = ""
    unit: str
    """What the interval and the test resample."""
    subgroup: str = ""
    """Empty for all the test samples, as in "race=1" for a subgroup, and "race" for their gap."""


COLUMNS = tuple(field.name for field in fields(Record))


def blank_record(run: Run, setting: str, method: str, metric: str, status: str) -> Record:
    """Return a record that has no score yet."""
    return Record(
        protocol=run.options.protocol,
        setting=setting,
        method=method,
        metric=metric,
        status=status,
        tuning=run.options.tuning,
        generated=run.generated,
        reference=run.reference,
        unit=run.unit_name,
    )


def records_of(analysis: Analysis) -> Iterator[Record]:
    """Return each setting's measured rows in the run's order, and then its quoted ones."""
    run = analysis.run
    quoted = {row.label for table in run.tables for row in table.rows if row.method is None}
    for setting in run.settings:
        rows = [row for row in run.rows if row.setting == setting.name]
        methods = [row.method for row in rows]
        standings = {m: analysis.standings(setting.name, methods, m) for m in analysis.metrics}
        for row in rows:
            notes = "; ".join(notes_of(row))
            for metric in analysis.metrics:
                measured = analysis.measured(setting.name, row.method, metric)
                published = analysis.published.get((setting.name, row.method, metric))
                standing = standings[metric].get(row.method)
                yield replace(
                    blank_record(run, setting.name, row.method, metric, row.status),
                    **(vars(measured) if measured else {}),
                    published=published.value if published else None,
                    splits=len(setting.splits),
                    best=standing.best if standing else None,
                    p_adjusted=standing.p_adjusted if standing else None,
                    tied=standing.tied if standing else None,
                    source=published.source if published else "",
                    notes=notes,
                )
        for figure in run.published:
            if figure.setting == setting.name and figure.method in quoted - set(methods):
                yield replace(
                    blank_record(run, setting.name, figure.method, figure.metric, "quoted"),
                    published=figure.value,
                    source=figure.source,
                )
