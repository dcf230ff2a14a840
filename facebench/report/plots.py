"""The plots that derive from any run."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from facebench._files import replacing
from facebench.errors import unknown_name
from facebench.report.damage_plots import damage_plots
from facebench.report.drawing import Plot, plot_of
from facebench.report.labels import labels_of
from facebench.report.setting_plots import setting_plots
from facebench.report.subgroup_plots import subgroup_plots
from facebench.report.tables import caveats_of
from facebench.report.trend_plots import trend_plots
from facebench.results.analysis import Analysis

SUFFIXES = ("png", "pdf", "svg")


def save_plots(
    analysis: Analysis, folder: Path, suffix: str, only: str | tuple[str, ...]
) -> list[Path]:
    """Write the plots whose names start with `only`, under their titles and the run's caveats."""
    if suffix not in SUFFIXES:
        raise unknown_name("picture format", suffix, SUFFIXES)
    paths = []
    for plot in (plot for plot in plots_of(analysis) if plot.name.startswith(only)):
        paths.append(folder / f"{plot.name}.{suffix}")
        with replacing(paths[-1]) as scratch:
            scratch.write_bytes(plot.render(suffix, [plot.title, *caveats_of(analysis.run)]))
    return paths


def plots_of(analysis: Analysis, renamed: Mapping[str, str] | None = None) -> list[Plot]:
    """Return all that the run allows, under names that are distinct and safe for files.

    Methods have the labels of the tables, and `renamed` holds new ones as ``--label`` does.
    """
    run = analysis.run
    labels = labels_of(run, renamed)
    plots = [plot_of(figure) for figure in run.figures if figure.panels]
    plots += trend_plots(analysis, labels)
    plots += damage_plots(analysis, labels)
    plots += [plot for s in run.undamaged_settings for plot in setting_plots(analysis, s, labels)]
    plots += subgroup_plots(analysis, labels)
    named: dict[str, Plot] = {}
    for plot in plots:
        name = re.sub(r"[^a-z0-9]+", "-", plot.name.lower())[:80].strip("-") or "plot"
        while name in named:
            name += f"-{len(named)}"
        named[name] = replace(plot, name=name)
    return list(named.values())
