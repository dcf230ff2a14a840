"""The report's page, which needs no other file and no network."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

import numpy as np
from markupsafe import Markup

from facebench.base.samples import Setting
from facebench.report.command import repeat_steps
from facebench.report.drawing import Plot
from facebench.report.faces import WorstErrors
from facebench.report.html import as_html, render
from facebench.report.listings import listings_of
from facebench.report.tables import FilledTable, title_of
from facebench.results.analysis import Analysis
from facebench.results.run import Run

SIGNATURE = "<!doctype html>\n<!-- facebench report -->\n"
"""How the page starts, by which an earlier one is known."""


def page_of(
    analysis: Analysis,
    runs: Mapping[str, Run],
    sheets: Sequence[FilledTable],
    plots: Sequence[Plot],
    galleries: Sequence[WorstErrors],
    digits: int,
) -> str:
    """Return the page for the merged run in `analysis`. `runs` are the runs that went into it."""
    run = analysis.run
    return SIGNATURE + render(
        "facebench.report",
        "page.html",
        run=run,
        n_units=len(np.unique(run.units)),
        tables=Markup(as_html(run, sheets, titled=False)),
        plots=[(plot.title, plot.render("svg")) for plot in plots],
        listings=listings_of(analysis, digits),
        galleries=galleries,
        designs=[(title_of(setting), _design(analysis, setting)) for setting in run.settings],
        runs=[(own, repeat_steps(own)) for own in runs.values()],
        base64=lambda data: b64encode(data).decode("ascii"),
    )


def _design(analysis: Analysis, setting: Setting) -> str:
    design = analysis.designs[setting.name]
    splits = {
        "single": "one split",
        "folds": f"{design.n_splits} folds that share no test sample",
        "overlapping": f"{design.n_splits} overlapping splits (ρ = {design.overlap:.2f})",
    }
    training = np.mean([len(split.train) for split in setting.splits])
    return (
        f"{splits[design.kind]}, with {training:,.0f} training and "
        f"{len(design.tested) / design.n_splits:,.0f} test samples; "
        f"{analysis.run.unit_name} tested: {len(np.unique(design.unit[design.tested])):,}"
    )
