"""The records of a run's subgroups and of their gaps."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from facebench.results.analysis import Analysis
from facebench.results.records import Record, blank_record
from facebench.results.statistics import LEVEL
from facebench.results.subgroups import NO_GAP, Breakdown, breakdowns_of


def subgroup_records(analysis: Analysis) -> Iterator[Record]:
    """Return, for each setting, column, method and metric, the subgroups and then their gap."""
    for breakdown in breakdowns_of(analysis):
        yield from _records(breakdown)


def _records(breakdown: Breakdown) -> Iterator[Record]:
    setting, column = breakdown.setting.name, breakdown.grouping.column
    standings = {
        (subgroup, metric): subgroup.standings(setting, breakdown.rows, metric)
        for subgroup, metric in product(breakdown.subgroups, breakdown.metrics)
    }
    for (method, row), metric in product(breakdown.rows.items(), breakdown.metrics):
        record = blank_record(breakdown.run, setting, method, metric, row.status)
        record = replace(record, splits=len(breakdown.setting.splits))
        absent = breakdown.why_absent(method, metric) if row.outcomes else ""
        for subgroup in breakdown.subgroups:
            measured = subgroup.measured(setting, method, metric)
            standing = standings[subgroup, metric].get(method)
            small = measured and subgroup.too_small(method, metric)
            yield replace(
                record,
                subgroup=subgroup.name,
                **(vars(measured) if measured else {}),
                best=standing.best if standing else None,
                p_adjusted=standing.p_adjusted if standing else None,
                tied=standing.tied if standing else None,
                notes=f"Too small to judge: {subgroup.size_text(method, metric)}."
                if small
                else absent * (not measured),
            )
        record = replace(record, metric=f"{metric}_gap", subgroup=column)
        if gap := breakdown.gap(method, metric):
            notes = f"Highest: {gap.widest[0]}. Lowest: {gap.widest[1]}."
            if gap.p < LEVEL and gap.clearest != gap.widest:
                notes += f" The clearest difference: {' against '.join(gap.clearest)}."
            record = replace(record, value=gap.value, low=gap.low, high=gap.high)
            yield replace(record, p_adjusted=gap.p, tied=gap.p >= LEVEL, notes=notes)
        else:
            yield replace(record, notes=NO_GAP if row.outcomes else "")
