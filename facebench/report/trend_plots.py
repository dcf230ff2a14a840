"""Scores against the training size, each swept parameter, and the level of each degradation."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from facebench.base.kinds import Value
from facebench.base.metrics import Metric
from facebench.base.rows import Row
from facebench.base.tables import Axis, Figure, Panel, Series
from facebench.pipeline.variants import with_pins
from facebench.report.wording import best_of, heading_of, leaders_in, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.run import Run
from facebench.results.scores import Measured, SettingScores, merit_of

_MOST_TICKS = 10
SeriesStyle = Literal["line", "dotted", "points", "hollow"]
_Line = Mapping[float, Measured | None]
"""Scores by x. The line breaks where a score is None."""


def trend_plots(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Figure]:
    """Yield a plot for each thing that the run varies."""
    sizes = training_sizes(analysis.run)
    places = [
        ("", labels[row.method], sizes[row.setting], row)
        for row in analysis.run.rows
        if row.setting in sizes
    ]
    yield from _lines(analysis, "training-size", "training size", places)
    yield from _sweeps(analysis, labels)
    for scores in analysis.undamaged:
        yield from _degradations(analysis, scores, labels)


def score_series(label: str, scores: _Line, metric: Metric, style: SeriesStyle) -> Series:
    """Return a line of scores with their intervals."""
    ends = [(s.value, s.low, s.high) if s else (None,) * 3 for s in scores.values()]
    values, lows, highs = (np.array(ends, float).reshape(-1, 3).T * scale_of(metric)).tolist()
    intervals = tuple(zip(lows, highs, strict=True))
    return Series(label, tuple(scores), tuple(values), style=style, intervals=intervals)


def score_panel(
    title: str,
    x_label: str,
    metric: Metric,
    lines: Mapping[str, _Line],
    x_axis: Axis,
    style: SeriesStyle = "line",
) -> Panel:
    """Plot labelled lines of scores against x."""
    series = tuple(score_series(label, line, metric, style) for label, line in lines.items())
    return Panel(title, x_label, heading_of(metric), series, x_axis=x_axis)


def training_sizes(run: Run) -> dict[str, float]:
    """Return each setting's size in one unit: beside counts, a fraction becomes its mean count."""
    sizes = {s.name: s.training_size for s in run.settings if s.training_size is not None}
    if max(sizes.values(), default=0) >= 1:
        for setting in run.settings:
            if sizes.get(setting.name, 1) < 1:
                train = setting.splits[0].train
                n_classes = 1 if run.labels is None else len(np.unique(run.labels[train]))
                sizes[setting.name] = round(len(train) / n_classes, 1)
    return sizes


def chain_labels(run: Run, labels: Mapping[str, str]) -> dict[str, str]:
    """Return each chain's label: that of its rows, if those differ only in pinned values."""
    stems: dict[str, set[str]] = {}
    for row in run.rows:
        stems.setdefault(row.chain, set()).add(labels[row.method].partition(" [")[0])
    uses = [stem for chain_stems in stems.values() for stem in chain_stems]
    return {
        chain: stem if not others and uses.count(stem) == 1 else chain
        for chain, (stem, *others) in stems.items()
    }


def _sweeps(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Figure]:
    chains = chain_labels(analysis.run, labels)
    titles = {setting.name: title_of(setting) for setting in analysis.run.undamaged_settings}
    for parameter in analysis.run.options.set:
        rows = [
            row for row in analysis.run.rows if row.setting in titles and parameter in row.pinned
        ]
        also_varied = {
            key
            for row in rows
            for key, value in row.pinned.items()
            if key != parameter
            and any(other.chain == row.chain and other.pinned.get(key) != value for other in rows)
        }
        places = []
        for row in rows:
            other_pins = {key: value for key, value in row.pinned.items() if key in also_varied}
            label = with_pins(chains[row.chain], other_pins)
            places.append((titles[row.setting], label, row.pinned[parameter], row))
        yield from _lines(analysis, f"sweep-{parameter}", str(parameter), places)


def _lines(
    analysis: Analysis, name: str, x_label: str, places: Sequence[tuple[str, str, Value, Row]]
) -> Iterator[Figure]:
    """Plot the leading metrics of rows, each given with its panel's title, its line and its x."""
    metrics = analysis.run.leading_metrics
    points: dict[tuple[str, Metric], dict[str, dict[Value, Measured]]] = {}
    merits: dict[str, float] = {}
    for title, label, x, row in places:
        for metric in metrics:
            if score := analysis.settings[row.setting].measured(row.method, metric.name):
                points.setdefault((title, metric), {}).setdefault(label, {})[x] = score
                if metric is metrics[0]:
                    merits[label] = max(merits.get(label, -np.inf), merit_of(score.value, metric))
    every_line = [line for lines in points.values() for line in lines.values()]
    if all(len(line) < 2 for line in every_line):
        return

    xs = list(dict.fromkeys(x for line in every_line for x in line))
    numbers: dict[Value, float] = {
        x: x for x in xs if isinstance(x, int | float) and not isinstance(x, bool)
    }
    is_numeric = len(numbers) == len(xs)
    position = numbers if is_numeric else {x: float(index) for index, x in enumerate(xs)}
    ticks = tuple((position[x], f"{x:g}" if is_numeric else str(x)) for x in xs)
    axis = Axis(
        log=0 < 50 * min(position.values()) < max(position.values()),
        ticks=() if is_numeric and len(ticks) > _MOST_TICKS else tuple(sorted(ticks)),
    )
    labels, remark = best_of(merits)
    panels = []
    for (title, metric), lines in points.items():
        placed = {
            label: dict(sorted((position[x], score) for x, score in lines.get(label, {}).items()))
            for label in labels
        }
        panels.append(
            score_panel(title, x_label, metric, placed, axis, "line" if is_numeric else "dotted")
        )
    title = f"{' and '.join(metric.label for metric in metrics)} against {x_label}{remark}"
    yield Figure(name, title, tuple(panels))


def _degradations(
    analysis: Analysis, undamaged: SettingScores, labels: Mapping[str, str]
) -> Iterator[Figure]:
    """Yield a plot for each metric, with a panel for each degradation.

    Levels are evenly spaced from mild to severe, as no number stands for no damage in all.
    """
    setting = undamaged.setting
    levels: dict[tuple[str, str], dict[str, SettingScores]] = {}
    for scores in analysis.settings.values():
        if (damage := scores.setting.damage) and damage.setting == setting.name:
            steps = levels.setdefault((damage.degradation, damage.unit), {"none": undamaged})
            steps[f"{damage.level:g}"] = scores
    leaders, remark = leaders_in(undamaged)
    for name, metric in analysis.metrics.items():
        if not levels or not (methods := undamaged.merits(leaders, name)):
            continue
        panels = []
        for (degradation, unit), steps in levels.items():
            # In merged runs, a method may have skipped levels. Only a failure breaks its line.
            lines = {
                labels[method]: {
                    float(x): scores.measured(method, name)
                    for x, scores in enumerate(steps.values())
                    if method in scores.rows
                }
                for method in methods
            }
            axis = Axis(ticks=tuple(enumerate(steps)))
            panels.append(score_panel(degradation, unit, metric, lines, axis))
        title = f"{metric.label} with damaged test pictures: {title_of(setting)}{remark}"
        yield Figure(f"degraded-{name}-{setting.name}", title, tuple(panels), shares_y=True)
