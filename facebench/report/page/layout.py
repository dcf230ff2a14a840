"""The report's page, which needs no other file and no network."""

from base64 import b64encode
from collections.abc import Sequence

import numpy as np

from facebench.report.chapter import Chapter
from facebench.report.command import repeat_step
from facebench.report.drawing import NARROW, WIDTH, Plot
from facebench.report.html import html_legend, render
from facebench.report.page.explorer import MAX_BYTES, explorer_of
from facebench.report.page.findings import findings_of
from facebench.report.page.listings import listings_of
from facebench.report.tables import FilledTable, caveats_of

SIGNATURE = "<!doctype html>\n<!-- facebench report -->\n"
"""How the page starts, by which an earlier one is known."""


def page_of(
    chapters: Sequence[Chapter],
    title: str = "",
    finding: str = "",
    summary: Sequence[FilledTable] = (),
) -> str:
    """Return the page. With several chapters, the `finding` and the `summary` stand above them."""
    parts = [_values(chapter, MAX_BYTES // len(chapters)) for chapter in chapters]
    return SIGNATURE + render(
        "page.html", title=title, finding=finding, summary=summary, chapters=parts
    )


def _values(chapter: Chapter, max_bytes: int) -> dict[str, object]:
    analysis, labels, run = chapter.analysis, chapter.labels, chapter.analysis.run
    overall = [table for table in chapter.tables if not table.column]
    by_subgroup = [table for table in chapter.tables if table.column]
    return {
        "run": run,
        "labels": labels,
        "n_units": len(np.unique(run.units)),
        "caveats": caveats_of(run),
        "findings": findings_of(analysis, labels, chapter.options),
        "tables": overall,
        "legend": html_legend(run, overall),
        "subgroup_tables": by_subgroup,
        "subgroup_legend": html_legend(run, by_subgroup),
        "explorer": explorer_of(chapter, max_bytes),
        "has_faces": chapter.samples is not None,
        "plots": [(plot.title, _url(plot, WIDTH), _url(plot, NARROW)) for plot in chapter.plots],
        "listings": listings_of(analysis, labels, chapter.options.digits),
        "runs": [(own, repeat_step(own)) for own in chapter.runs.values()],
    }


def _url(plot: Plot, width: float) -> str:
    return "data:image/svg+xml;base64," + b64encode(plot.render("svg", width=width)).decode("ascii")
