"""All that a report holds: a chapter for each data set and, if there are several, their summary."""

from collections import Counter
from collections.abc import Sequence

from facebench.report.chapter import Chapter
from facebench.report.drawing import Plot
from facebench.report.latex import floats_of
from facebench.report.latex_document import bibliography_of, document_of
from facebench.report.page.layout import page_of
from facebench.report.summary import rank_methods
from facebench.report.summary_tables import finding_of, summary_tables
from facebench.report.tables import FilledTable, caveats_of
from facebench.results.run import Run

_TEXTS = ("tables.tex", "report.tex", "references.bib")


class Contents:
    """Makes the page and the other files of a report."""

    def __init__(self, chapters: Sequence[Chapter]) -> None:
        self.chapters = chapters
        self._title, self._finding = chapters[0].analysis.run.title, ""
        self._summary: list[FilledTable] = []
        if chapters[1:]:
            options, labels = chapters[0].options, _common_labels(chapters)
            table = rank_methods([chapter.analysis for chapter in chapters], options.metrics)
            self._title = f"Methods on {len(chapters)} data sets"
            self._finding = finding_of(table, labels)
            self._summary = summary_tables(table, labels, options.digits)
        self._plots: dict[str, tuple[Run, Plot]] = {
            f"set{number}-" * bool(chapters[1:]) + plot.name: (chapter.analysis.run, plot)
            for number, chapter in enumerate(chapters, 1)
            for plot in chapter.plots
        }

    def page(self) -> str:
        """Return the HTML page."""
        return page_of(self.chapters, self._title, self._finding, self._summary)

    def file_names(self) -> list[str]:
        """Return the keys of `files`, without drawing anything."""
        return [*_TEXTS, *(f"figures/{name}.pdf" for name in self._plots)]

    def files(self) -> dict[str, bytes]:
        """Return the LaTeX, the BibTeX and the plots, by their paths in the report's folder."""
        tables: list[tuple[Run | None, FilledTable]] = [(None, table) for table in self._summary]
        tables += [(own.analysis.run, table) for own in self.chapters for table in own.tables]
        floats = floats_of(tables)
        works = bibliography_of([c for own in self.chapters for c in own.analysis.run.citations])
        captions = {name: self._caption(*own) for name, own in self._plots.items()}
        document = document_of(self._title, captions, floats.count(r"\label"), bool(works))
        contents = [text.encode("utf-8") for text in (floats, document, works)]
        contents += [plot.render("pdf", caveats_of(run)) for run, plot in self._plots.values()]
        return dict(zip(self.file_names(), contents, strict=True))

    def _caption(self, run: Run, plot: Plot) -> str:
        data_set = [f"{run.title}."] * bool(self._summary)
        return " ".join([*data_set, f"{plot.title}.", *caveats_of(run)])


def _common_labels(chapters: Sequence[Chapter]) -> dict[str, str]:
    """Keep the labels that mean one and the same method in every chapter."""
    pairs = {pair for chapter in chapters for pair in chapter.labels.items()}
    methods, labels = (Counter(side) for side in zip(*pairs, strict=True))
    return {method: label for method, label in pairs if methods[method] == labels[label] == 1}
