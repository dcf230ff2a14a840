"""The report's LaTeX document, which shows how a paper includes the other files."""

import re
from collections.abc import Sequence

from facebench.base.citation import Citation
from facebench.report.drawing import Plot
from facebench.report.escaping import for_latex
from facebench.report.latex import PACKAGES
from facebench.report.tables import caveats_of
from facebench.results.run import Run


def bibliography_of(citations: Sequence[Citation]) -> str:
    """Return the entries with each key once, since BibTeX stops at a repeated one."""
    entries: dict[str, str] = {}
    for citation in citations:
        if entry := citation.bibtex.strip():
            key = re.match(r"@\w+\s*[{(]\s*([^,\s]+)", entry)
            entries.setdefault(key[1].lower() if key else entry, entry + "\n")
    return "\n".join(entries.values())


def document_of(run: Run, plots: Sequence[Plot]) -> str:
    """Return a whole document with the tables, the plots and the references."""
    lines = [
        r"\documentclass{article}",
        PACKAGES,
        r"\usepackage[margin=25mm]{geometry}",
        r"\begin{document}",
        rf"\section*{{{for_latex(run.title)}}}",
        r"\input{tables}",
        r"\clearpage",
    ]
    for plot in plots:
        lines += [
            r"\begin{figure}[htbp]",
            r"\centering",
            r"\includegraphics[width=0.9\linewidth,height=0.85\textheight,keepaspectratio]"
            rf"{{figures/{plot.name}}}",
            rf"\caption{{{for_latex(' '.join([f'{plot.title}.', *caveats_of(run)]))}}}",
            r"\end{figure}",
        ]
    if bibliography_of(run.citations):
        lines += [
            r"\clearpage",
            r"\nocite{*}",
            r"\bibliographystyle{plain}",
            r"\bibliography{references}",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
