"""A run as flat records: one for each setting, method, metric and subgroup."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import product

from facebench.results.analysis import Analysis, notes_of
from facebench.results.scores import Scores, SettingScores, Standing
from facebench.results.statistics import LEVEL
from facebench.results.subgroups import NO_GAP, Breakdown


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


def records_of(analysis: Analysis) -> Iterator[Record]:
    """Yield the records of each setting, and then those of the subgroups."""
    for scores in analysis.settings.values():
        yield from _setting_records(scores)
    for breakdown in analysis.breakdowns:
        yield from _subgroup_records(breakdown)


def _setting_records(scores: SettingScores) -> Iterator[Record]:
    """Yield a setting's measured rows in the run's order, and then its quoted ones."""
    for method, metric in product(scores.rows, scores.metrics):
        record = _with_score(
            _blank(scores, method, metric), scores, scores.standings_of_all(metric)
        )
        if published := scores.published.get((method, metric)):
            record = replace(record, published=published.value, source=published.source)
        yield replace(record, notes="; ".join(notes_of(scores.rows[method])))
    quoted = {row.label for table in scores.run.tables for row in table.rows if row.method is None}
    for (method, metric), published in scores.published.items():
        if method in quoted and method not in scores.rows:
            record = _blank(scores, method, metric)
            yield replace(record, published=published.value, source=published.source)


def _subgroup_records(breakdown: Breakdown) -> Iterator[Record]:
    """Yield, for each method and metric, the subgroups and then their gap."""
    rows = breakdown.whole.rows
    standings = {
        (subgroup, metric): subgroup.standings(rows, metric)
        for subgroup, metric in product(breakdown.subgroups, breakdown.metrics)
    }
    for (method, row), metric in product(rows.items(), breakdown.metrics):
        blank = _blank(breakdown.whole, method, metric)
        for subgroup in breakdown.subgroups:
            record, notes = _with_score(blank, subgroup, standings[subgroup, metric]), ""
            if record.value is None:
                notes = breakdown.why_absent(method, metric) if row.outcomes else ""
            elif subgroup.too_small(method, metric):
                notes = f"Too small to judge: {subgroup.size_text(method, metric)}."
            yield replace(record, subgroup=subgroup.name, notes=notes)
        record = replace(blank, metric=f"{metric}_gap", subgroup=breakdown.column)
        if gap := breakdown.gap(method, metric):
            notes = f"Highest: {gap.widest[0]}. Lowest: {gap.widest[1]}."
            if gap.p < LEVEL and gap.clearest != gap.widest:
                notes += f" The clearest difference: {' against '.join(gap.clearest)}."
            record = replace(record, value=gap.value, low=gap.low, high=gap.high)
            yield replace(record, p_adjusted=gap.p, tied=gap.p >= LEVEL, notes=notes)
        else:
            is_tested = row.outcomes and not breakdown.metrics[metric].is_timing
            yield replace(record, notes=NO_GAP if is_tested else "")
        if metric in breakdown.run.answers.ratio_metrics:
            ratio = breakdown.ratio(method, metric)
            yield replace(blank, metric=f"{metric}_ratio", subgroup=breakdown.column, value=ratio)


def _blank(scores: SettingScores, method: str, metric: str) -> Record:
    """Return a record that has no score yet. A method without a row is quoted."""
    run, row = scores.run, scores.rows.get(method)
    return Record(
        protocol=run.options.protocol,
        setting=scores.setting.name,
        method=method,
        metric=metric,
        status=row.status if row else "quoted",
        splits=len(scores.setting.splits) if row else None,
        tuning=run.options.tuning,
        generated=run.generated,
        reference=run.reference,
        unit=run.unit_name,
    )


def _with_score(record: Record, scores: Scores, standings: Mapping[str, Standing]) -> Record:
    """Copy in the fields of a method's `Measured` and `Standing`, which have a record's names."""
    for part in (scores.measured(record.method, record.metric), standings.get(record.method)):
        if part:
            record = replace(record, **vars(part))
    return record
