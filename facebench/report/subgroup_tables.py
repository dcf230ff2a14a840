"""Filling in the tables of ``--by``, which have subgroups down and methods across."""

from collections.abc import Iterator
from dataclasses import replace

from facebench.base.metrics import Metric
from facebench.report.labels import labels_of, p_figure
from facebench.report.leaders import best_of, merits_in
from facebench.report.tables import (
    GAP_LABEL,
    P_LABEL,
    Cell,
    FilledTable,
    Line,
    TableOptions,
    baseline_notes,
    baseline_of,
    cell_of,
    heading_of,
    subtitle_of,
)
from facebench.results.analysis import Analysis, Measured
from facebench.results.subgroups import MIXED, NO_GAP, Breakdown, Subgroup


def subgroup_tables(
    analysis: Analysis, whole: Breakdown, view: TableOptions
) -> Iterator[FilledTable]:
    """Fill in a table for each metric."""
    setting, column = whole.setting.name, whole.grouping.column
    methods, remark = best_of(merits_in(analysis, setting))
    labels = labels_of(analysis.run, view.labels)
    baseline = baseline_of(analysis.run, view)

    def cell(subgroup: Subgroup, method: str, metric: Metric) -> Cell:
        if not (measured := subgroup.measured(setting, method, metric.name)):
            return Cell()
        change = None
        if baseline and baseline != method:
            change = subgroup.paired(setting, method, baseline, metric.name)
        return cell_of(replace(measured, spread=None), None, change, metric, view.digits)

    # Like its own table, a level of damage shows the leading metrics alone.
    leading = [metric.name for metric in analysis.run.leading_metrics]
    wanted = view.metrics or (leading if whole.setting.damage else analysis.metrics)
    for name, metric in whole.metrics.items():
        if name in analysis.metrics and name not in wanted:
            continue
        lines, any_scored = [], False
        for subgroup in whole.subgroups:
            cells = tuple(cell(subgroup, method, metric) for method in methods)
            scored = [method for method, own in zip(methods, cells, strict=True) if own.value]
            if not scored and subgroup.value == MIXED:
                continue
            any_scored |= bool(scored) and subgroup.value != MIXED
            size = subgroup.size_text(scored[0], name) if scored else "no score"
            small = any(subgroup.too_small(method, name) for method in scored)
            lines.append(Line(subgroup.value, "", size + ": too small to judge" * small, (), cells))
        unknown = all(whole.values(method, name) is None for method in methods)
        if not methods or not (unknown or any_scored):
            continue
        gaps = [whole.gap(method, name) for method in methods]
        if any(gaps):
            sizes = (g and Measured(g.value, g.low, g.high, None) for g in gaps)
            gap_cells = (
                cell_of(g, None, None, metric, view.digits) if g else Cell() for g in sizes
            )
            tests = (Cell(p_figure(g.p)) if g else Cell() for g in gaps)
            lines.append(Line(GAP_LABEL, "", "", (), tuple(gap_cells)))
            lines.append(Line(P_LABEL, "", "", (), tuple(tests)))
        notes = [] if any(gaps) else [whole.why_absent(methods[0], name) if unknown else NO_GAP]
        notes += baseline_notes(baseline and labels.get(baseline), lines)
        title = f"{heading_of(metric)} by {column}: {subtitle_of(whole.setting)}{remark}"
        headings = tuple(
            labels[method] + " (baseline)" * (method == baseline) for method in methods
        )
        yield FilledTable(title, headings, tuple(lines), (), tuple(notes), column, column)
