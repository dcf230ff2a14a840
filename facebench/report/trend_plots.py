"""Scores against the training size, and against each swept parameter."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import StrMethodFormatter

from facebench.base.kinds import Value
from facebench.base.metrics import Metric
from facebench.base.rows import Row
from facebench.report.drawing import Plot, legend, look, panels, wrapped
from facebench.report.labels import chain_labels
from facebench.report.leaders import best_of, merit_of
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results.analysis import Analysis, Measured
from facebench.results.run import Run

Points = dict[Value, Measured]


def trend_plots(analysis: Analysis, labels: Mapping[str, str]) -> list[Plot]:
    """Return a plot for each thing that the run varies."""
    return [*_training_size(analysis, labels), *_sweeps(analysis, labels)]


def training_sizes(run: Run) -> dict[str, float]:
    """Return each setting's size in one unit: beside counts, a fraction becomes its mean count."""
    sizes = {s.name: s.training_size for s in run.settings if s.training_size is not None}
    if max(sizes.values(), default=0) >= 1:
        for setting in run.settings:
            if sizes.get(setting.name, 1) < 1:
                train = setting.splits[0].train
                classes = 1 if run.labels is None else len(np.unique(run.labels[train]))
                sizes[setting.name] = round(len(train) / classes, 1)
    return sizes


def _training_size(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Plot]:
    sizes = training_sizes(analysis.run)
    if len(set(sizes.values())) < 2:
        return
    places = [
        ("", labels[row.method], sizes[row.setting], row)
        for row in analysis.run.rows
        if row.setting in sizes
    ]
    yield from _lines(analysis, "training-size", "training size", places)


def _sweeps(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Plot]:
    chains = chain_labels(analysis.run, labels)
    names = {setting.name: title_of(setting) for setting in analysis.run.undamaged_settings}
    rows = [row for row in analysis.run.rows if row.setting in names]
    for parameter in analysis.run.options.set:
        swept = [row for row in rows if parameter in row.pinned]
        varied = {
            other
            for row in swept
            for other in row.pinned
            if other != parameter
            and len({r.pinned.get(other) for r in swept if r.chain == row.chain}) > 1
        }
        places = []
        for row in swept:
            rest = ", ".join(f"{k}={value}" for k, value in row.pinned.items() if k in varied)
            label = f"{chains[row.chain]} [{rest}]" if rest else chains[row.chain]
            places.append((names[row.setting], label, row.pinned[parameter], row))
        yield from _lines(analysis, f"sweep-{parameter}", parameter, places)


def _lines(
    analysis: Analysis, name: str, x_label: str, places: Sequence[tuple[str, str, Value, Row]]
) -> Iterator[Plot]:
    """Plot the lead metrics of rows, each given with its panel, its line and its x."""
    metrics = analysis.run.leading_metrics
    lines: dict[tuple[str, Metric], dict[str, Points]] = {}
    merits: dict[str, float] = {}
    for panel, label, x, row in places:
        for metric in metrics:
            if found := analysis.measured(row.setting, row.method, metric.name):
                lines.setdefault((panel, metric), {}).setdefault(label, {})[x] = found
                if metric is metrics[0]:
                    merits[label] = max(merits.get(label, -np.inf), merit_of(found, metric))
    if any(len(points) > 1 for panel in lines.values() for points in panel.values()):
        labels, remark = best_of(merits)
        title = f"{' and '.join(m.label for m in metrics)} against {x_label}{remark}"
        yield Plot(name, title, partial(_paint_lines, lines, labels, x_label))


def _paint_lines(
    lines: Mapping[tuple[str, Metric], Mapping[str, Points]],
    labels: Sequence[str],
    x_label: str,
    canvas: Canvas,
) -> None:
    xs = list(dict.fromkeys(x for panel in lines.values() for own in panel.values() for x in own))
    numbers: dict[Value, float] = {
        x: float(x) for x in xs if isinstance(x, int | float) and not isinstance(x, bool)
    }
    numeric = len(numbers) == len(xs)
    place = numbers if numeric else {x: float(index) for index, x in enumerate(xs)}
    entries = {}
    for axes, ((_, metric), panel) in zip(
        panels(canvas, [t for t, _ in lines]), lines.items(), strict=True
    ):
        axes.set(xlabel=wrapped(x_label, 40), ylabel=wrapped(heading_of(metric), 40))
        for index, label in enumerate(labels):
            points = sorted(panel.get(label, {}).items(), key=lambda point: place[point[0]])
            x = [place[at] for at, _ in points]
            scores = np.array([(m.value, m.low, m.high) for _, m in points], dtype=float)
            value, low, high = scores.reshape(-1, 3).T * scale_of(metric)
            entries[label] = axes.plot(x, value, linestyle="-" if numeric else ":", **look(index))[
                0
            ]
            if len(labels) <= 4:
                axes.fill_between(x, low, high, color=look(index)["color"], alpha=0.12, linewidth=0)
        if numeric and 0 < 50 * min(place.values()) < max(place.values()):
            axes.set_xscale("log")
            axes.minorticks_off()
        if not numeric or len(xs) <= 10:
            ticks = [f"{place[x]:g}" if numeric else wrapped(str(x), 14) for x in xs]
            axes.set_xticks(list(place.values()), ticks)
        else:
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    legend(canvas, entries)
