"""The report's LaTeX document, which shows how a paper includes the other files."""

import re
from collections.abc import Mapping, Sequence

from facebench.base.citation import Citation
from facebench.report.escaping import for_latex
from facebench.report.latex import PACKAGES


def bibliography_of(citations: Sequence[Citation]) -> str:
    """Return the entries with each key once, since BibTeX stops at a repeated one."""
    entries: dict[str, str] = {}
    for citation in citations:
        if entry := citation.bibtex.strip():
            key = re.match(r"@\w+\s*[{(]\s*([^,\s]+)", entry)
            entries.setdefault(key[1].lower() if key else entry, entry + "\n")
    return "\n".join(entries.values())


def document_of(title: str, figures: Mapping[str, str], n_tables: int, *, cites: bool) -> str:
    """Return a whole document with the tables, the plots and the references.

    `figures` holds each plot's caption, by the stem of its file.
    """
    lines = [
        r"\documentclass{article}",
        PACKAGES,
        r"\usepackage[margin=25mm]{geometry}",
        rf"\extrafloats{{{n_tables + len(figures)}}}",
        r"\begin{document}",
        rf"\section*{{{for_latex(title)}}}",
        r"\input{tables}",
        r"\clearpage",
    ]
    for name, caption in figures.items():
        lines += [
            r"\begin{figure}[htbp]",
            r"\centering",
            r"\includegraphics[width=0.9\linewidth,height=0.85\textheight,keepaspectratio]"
            rf"{{figures/{name}}}",
            rf"\caption{{{for_latex(caption)}}}",
            rf"\label{{fig:{name}}}",
            r"\end{figure}",
        ]
    if cites:
        lines += [
            r"\clearpage",
            r"\nocite{*}",
            r"\bibliographystyle{plain}",
            r"\bibliography{references}",
        ]
    return "\n".join([*lines, r"\end{document}", ""])
