"""The plots that derive from any run, as plain data."""

import re
from collections.abc import Mapping
from dataclasses import replace

from facebench.base.tables import Figure
from facebench.report.setting_plots import error_plots, setting_plots, subgroup_plots
from facebench.report.trend_plots import trend_plots
from facebench.report.wording import labels_of
from facebench.results.analysis import Analysis


def plots_of(analysis: Analysis, renamed: Mapping[str, str] | None = None) -> list[Figure]:
    """Return all that the run allows, under names that are distinct and safe for files.

    Methods have the labels of the tables, and `renamed` holds new ones as ``--label`` does.
    """
    run = analysis.run
    labels = labels_of(run, renamed)
    plots = [figure for figure in run.figures if figure.panels]
    plots += trend_plots(analysis, labels)
    for scores in analysis.undamaged:
        plots += setting_plots(scores, labels)
    for breakdown in analysis.breakdowns:
        plots += subgroup_plots(breakdown, labels)
    plots += error_plots(analysis.settings[run.settings[0].name], labels)
    named: dict[str, Figure] = {}
    for plot in plots:
        name = re.sub(r"[^a-z0-9]+", "-", plot.name.lower())[:80].strip("-") or "plot"
        while name in named:
            name += f"-{len(named)}"
        named[name] = replace(plot, name=name)
    return list(named.values())
