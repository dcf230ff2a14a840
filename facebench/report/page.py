"""The report's page, which needs no other file and no network."""

from base64 import b64encode
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from facebench.report.chapter import Chapter
from facebench.report.command import repeat_steps
from facebench.report.drawing import NARROW, WIDTH, Plot
from facebench.report.explorer import ROOM, explorer_of
from facebench.report.findings import findings_of
from facebench.report.html import html_legend, render
from facebench.report.listings import listings_of
from facebench.report.tables import caveats_of

SIGNATURE = "<!doctype html>\n<!-- facebench report -->\n"
"""How the page starts, by which an earlier one is known."""


def page_of(chapters: Sequence[Chapter], title: str = "", summary: Markup | None = None) -> str:
    """Return the page. With several chapters, `title` and `summary` stand above them."""
    parts = [_values(chapter, ROOM // len(chapters)) for chapter in chapters]
    values = {"title": title or parts[0]["title"], "summary": summary, "chapters": parts}
    return SIGNATURE + render("facebench.report", "page.html", **values)


def _values(chapter: Chapter, room: int) -> dict[str, object]:
    analysis, labels, run = chapter.analysis, chapter.labels, chapter.analysis.run
    overall = [sheet for sheet in chapter.sheets if not sheet.column]
    by_subgroup = [sheet for sheet in chapter.sheets if sheet.column]
    return {
        "title": run.title,
        "run": run,
        "labels": labels,
        "n_units": len(np.unique(run.units)),
        "caveats": caveats_of(run),
        "findings": findings_of(analysis, labels, chapter.view),
        "sheets": overall,
        "legend": html_legend(run, overall),
        "subgroup_sheets": by_subgroup,
        "subgroup_legend": html_legend(run, by_subgroup),
        "explorer": explorer_of(chapter, room),
        "has_faces": chapter.samples is not None,
        "plots": [(plot.title, _url(plot, WIDTH), _url(plot, NARROW)) for plot in chapter.plots],
        "listings": listings_of(analysis, labels, chapter.view.digits),
        "runs": [(own, repeat_steps(own)) for own in chapter.runs.values()],
    }


def _url(plot: Plot, width: float) -> str:
    return "data:image/svg+xml;base64," + b64encode(plot.render("svg", width=width)).decode("ascii")
