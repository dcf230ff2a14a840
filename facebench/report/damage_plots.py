"""Scores against the level of each degradation."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from facebench.base.metrics import Metric
from facebench.base.samples import Damage, Setting
from facebench.report.drawing import Plot, legend, look, panels, wrapped
from facebench.report.leaders import best_of, merits_in
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results.analysis import Analysis

_Levels = Mapping[str, Mapping[str, Damage]]
"""By degradation, then by setting."""


def damage_plots(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Plot]:
    """Yield a plot for each metric and undamaged setting, with a panel for each degradation."""
    run = analysis.run
    for setting in run.settings:
        levels: dict[str, dict[str, Damage]] = {}
        for other in run.settings:
            if other.damage and other.damage.setting == setting.name:
                levels.setdefault(other.damage.degradation, {})[other.name] = other.damage
        methods, remark = best_of(merits_in(analysis, setting.name)) if levels else ([], "")
        for metric in run.metrics:
            if shown := {
                m: labels[m] for m in methods if analysis.measured(setting.name, m, metric.name)
            }:
                yield Plot(
                    f"degraded-{metric.name}-{setting.name}",
                    f"{metric.label} with damaged test pictures: {title_of(setting)}{remark}",
                    partial(_paint, analysis, setting, metric, levels, shown),
                )


def _paint(
    analysis: Analysis,
    undamaged: Setting,
    metric: Metric,
    levels: _Levels,
    methods: Mapping[str, str],
    canvas: Canvas,
) -> None:
    """Levels are evenly spaced from mild to severe, as no number stands for no damage in all."""
    entries, all_axes = {}, panels(canvas, list(levels))
    for axes, own in zip(all_axes, levels.values(), strict=True):
        if axes is not all_axes[0]:
            axes.sharey(all_axes[0])
        axes.set_xlabel(wrapped(next(iter(own.values())).unit, 30))
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(wrapped(heading_of(metric), 30))
        ticks = ["none", *(f"{damage.level:g}" for damage in own.values())]
        settings = (undamaged.name, *own)
        step = -(-len(ticks) // 7)
        axes.set_xticks(range(0, len(ticks), step), ticks[::step])
        for index, (method, label) in enumerate(methods.items()):
            # In merged runs, a method may have skipped levels. Only a failure breaks its line.
            ran = {x: s for x, s in enumerate(settings) if (s, method) in analysis.rows}
            found = (analysis.measured(s, method, metric.name) for s in ran.values())
            scores = [(m.value, m.low, m.high) if m else (None,) * 3 for m in found]
            value, low, high = np.array(scores, dtype=float).T * scale_of(metric)
            entries[label] = axes.plot(list(ran), value, **look(index))[0]
            if len(methods) <= 4:
                colour = look(index)["color"]
                axes.fill_between(list(ran), low, high, color=colour, alpha=0.12, lw=0)
    legend(canvas, entries)
