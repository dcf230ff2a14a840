"""All that a report holds: a chapter for each data set and, if there are several, their summary."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence

import numpy as np

from facebench.base.tables import Figure
from facebench.report.chapter import Chapter
from facebench.report.command import repeat_step
from facebench.report.drawing import NARROW, WIDTH, draw
from facebench.report.html import render
from facebench.report.latex import as_latex
from facebench.report.latex_document import bibliography_of, document_of
from facebench.report.page import explorer
from facebench.report.page.findings import findings_of
from facebench.report.page.listings import listings_of
from facebench.report.summary import rank_methods
from facebench.report.summary_tables import finding_of, summary_tables
from facebench.report.tables import FilledTable
from facebench.report.wording import caveats_of
from facebench.results.run import Run

SIGNATURE = "<!doctype html>\n<!-- facebench report -->\n"
"""How the page starts, by which an earlier one is known."""

_TEXTS = ("tables.tex", "report.tex", "references.bib")


class Contents:
    """Makes the page and the other files of a report."""

    def __init__(self, chapters: Sequence[Chapter], *, verbose: bool = False) -> None:
        self.chapters, self._verbose = chapters, verbose
        self._title, self._finding = chapters[0].run.title, ""
        self._summary: list[FilledTable] = []
        if len(chapters) > 1:
            options, labels = chapters[0].options, _common_labels(chapters)
            table = rank_methods([chapter.analysis for chapter in chapters], options.metrics)
            self._title = f"Methods on {len(chapters)} data sets"
            self._finding = finding_of(table, labels)
            self._summary = summary_tables(table, labels, options.digits)
        self._plots = {
            f"set{number}-{plot.name}" if self._summary else plot.name: (chapter.run, plot)
            for number, chapter in enumerate(chapters, 1)
            for plot in chapter.plots
        }

    def page(self) -> str:
        """Return the HTML page, which needs no other file and no network."""
        max_bytes = explorer.MAX_BYTES // len(self.chapters)
        chapters = [_page_values(chapter, max_bytes) for chapter in self.chapters]
        summary = {"title": self._title, "finding": self._finding, "summary": self._summary}
        return SIGNATURE + render("page.html", chapters=chapters, **summary)

    def file_names(self) -> list[str]:
        """Return the keys of `files`, without drawing anything."""
        return [*_TEXTS, *(f"figures/{name}.pdf" for name in self._plots)]

    def files(self) -> dict[str, bytes]:
        """Return the LaTeX, the BibTeX and the plots, by their paths in the report's folder."""
        tables: list[tuple[Run | None, FilledTable]] = [(None, table) for table in self._summary]
        for chapter in self.chapters:
            tables += [(chapter.run, table) for table in chapter.tables + chapter.subgroup_tables]
        floats = as_latex(tables, verbose=self._verbose)
        works = bibliography_of([work for part in self.chapters for work in part.run.citations])
        captions = {name: self._caption(run, plot) for name, (run, plot) in self._plots.items()}
        document = document_of(self._title, captions, floats.count(r"\label"), cites=bool(works))
        contents = [text.encode("utf-8") for text in (floats, document, works)]
        contents += [draw(plot, "pdf", caveats_of(run)) for run, plot in self._plots.values()]
        return dict(zip(self.file_names(), contents, strict=True))

    def _caption(self, run: Run, plot: Figure) -> str:
        caption = " ".join([f"{plot.title}.", *caveats_of(run)])
        return f"{run.title}. {caption}" if self._summary else caption


def _common_labels(chapters: Sequence[Chapter]) -> dict[str, str]:
    """Keep the labels that mean one and the same method in every chapter."""
    pairs = {pair for chapter in chapters for pair in chapter.labels.items()}
    methods, labels = (Counter(side) for side in zip(*pairs, strict=True))
    return {method: label for method, label in pairs if methods[method] == labels[label] == 1}


def _page_values(chapter: Chapter, max_bytes: int) -> dict[str, object]:
    return vars(chapter) | {
        "n_units": len(np.unique(chapter.run.units)),
        "findings": list(findings_of(chapter.analysis, chapter.labels, chapter.options)),
        "explorer": explorer.explorer_of(chapter, max_bytes),
        "plots": [(plot.title, _url(plot, WIDTH), _url(plot, NARROW)) for plot in chapter.plots],
        "listings": listings_of(chapter.analysis, chapter.labels, chapter.options.digits),
        "runs": [(run, repeat_step(run)) for run in chapter.runs.values()],
    }


def _url(plot: Figure, width: float) -> str:
    return "data:image/svg+xml;base64," + b64encode(draw(plot, "svg", width=width)).decode("ascii")
