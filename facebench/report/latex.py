"""Tables as LaTeX, for the booktabs and graphicx packages."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from facebench.report.escaping import for_latex
from facebench.report.tables import Cell, FilledTable, legend_of
from facebench.report.wording import caveats_of, main_notes_of
from facebench.results.run import Run

PACKAGES = r"\usepackage{booktabs,graphicx}"

LINES_A_PAGE = 36
"""A float can't break across pages, so a table with more lines of text comes in parts."""
_LONGEST_LABEL = 100


def as_latex(tables: Iterable[tuple[Run | None, FilledTable]], *, verbose: bool = False) -> str:
    """Return a float for each table, whose caption says all that is needed to read it alone.

    Each table comes with its run, unless it spans data sets. A method takes one line, unless
    `verbose` adds its chain and its spread, or a baseline adds its differences.
    """
    floats, labels = [f"% Needs {PACKAGES}"], set[str]()
    for run, table in tables:
        table = table if verbose else table.in_brief(keeps_chains=False)
        start = f"{run.title}. " if run else ""
        caveats, notes = [], [*table.notes]
        if run:
            caveats = caveats_of(run)
            legend = legend_of(
                [table], run.unit_name, best="Bold", tied="†", interval="[low, high]"
            )
            notes = [legend, *notes, *main_notes_of(run)]
        for number, rows in enumerate(_parts(table)):
            labels.add(label := _label(start + table.subject, labels))
            caption = " ".join(
                [f"{start}{table.title}{', continued' if number else ''}.", *caveats]
            )
            footnotes = (
                rf"\textsuperscript{{{mark}}}{for_latex(table.footnotes[mark - 1])}"
                for mark in sorted({mark for row in rows for mark in row[0].footnotes})
            )
            lines = [
                r"\begin{table}[htbp]",
                r"\centering",
                rf"\caption{{{for_latex(caption)}}}",
                rf"\label{{{label}}}",
                r"\smallskip",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                tabular(table, rows) + "}",
                r"\par\smallskip",
                r"\parbox{\linewidth}{\footnotesize\raggedright",
                *(rf"{note}\par" for note in (*footnotes, *map(for_latex, notes)) if note),
                "}",
                r"\end{table}",
            ]
            floats.append("\n".join(lines))
    return "\n\n".join(floats) + "\n"


def tabular(table: FilledTable, rows: Sequence[Sequence[Cell]]) -> str:
    """Return the grid of some of a table's rows."""
    alignments, headings, rules, subheadings = "", [], "", []
    for index, heading in enumerate(map(for_latex, table.columns)):
        has_intervals = any(row[index].interval for row in rows)
        alignments += "l" if table.is_text[index] else "c" if has_intervals else "r"
        if table.has_published[index]:
            rules += rf"\cmidrule(lr){{{len(alignments)}-{len(alignments) + 1}}}"
            alignments += "r"
            headings.append(rf"\multicolumn{{2}}{{c}}{{{heading}}}")
            subheadings += ["Measured", "Published"]
        else:
            headings.append(heading)
            subheadings.append("")
    # The lines of one row are set closer together than the rows.
    body = [_lines(table, row) for row in rows]
    between_rows = "\n\\addlinespace[2pt]\n" if any(lines[1:] for lines in body) else "\n"
    pieces = [
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _joined(headings),
        *([rules, _joined(subheadings)] if rules else []),
        r"\midrule",
        between_rows.join("[-3pt]\n".join(lines) for lines in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(filter(None, pieces))


def _parts(table: FilledTable) -> list[list[Sequence[Cell]]]:
    parts: list[list[Sequence[Cell]]] = [[]]
    height = 0
    for row in table.rows:
        row_height = len(_lines(table, row))
        if height + row_height > LINES_A_PAGE:
            parts.append([])
            height = 0
        parts[-1].append(row)
        height += row_height
    return parts


def _label(subject: str, taken: Collection[str]) -> str:
    """Make a label of a subject's words, so that it stays the same when scores or rows change."""
    plain = unicodedata.normalize("NFKD", subject).encode("ascii", "ignore").decode().lower()
    label = f"tab:{'-'.join(re.findall('[a-z0-9]+', plain))[:_LONGEST_LABEL]}"
    numbered = (f"{label}:{number}" for number in count(2))
    return label if label not in taken else next(free for free in numbered if free not in taken)


def _joined(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _lines(table: FilledTable, row: Sequence[Cell]) -> list[str]:
    """Return a row's lines: the scores and, in small type, what doesn't stand beside them."""
    stacks = []
    for cell, has_published in zip(row, table.has_published, strict=True):
        second = _interval(cell.interval) if cell.spread else for_latex(cell.method)
        change = f"${cell.change}$ {_interval(cell.change_interval)}" if cell.change else ""
        p = f"${cell.change_p}$" if cell.change_p else ""
        stacks.append([_text(cell), *map(_small, (second, change, p))])
        if has_published:
            stacks.append([cell.published, "", "", ""])
    scores, *others = zip(*stacks, strict=True)
    return [_joined(line) for line in (scores, *filter(any, others))]


def _small(text: str) -> str:
    return rf"{{\scriptsize {text}}}" if text else ""


def _text(cell: Cell) -> str:
    text = for_latex(cell.with_remark)
    if cell.best:
        text = rf"\textbf{{{text}}}"
    if cell.tied:
        text += r"$^\dagger$"
    if cell.footnotes:
        text += rf"\textsuperscript{{{','.join(map(str, cell.footnotes))}}}"
    beside = rf"$\pm$ {cell.spread}" if cell.spread else _small(_interval(cell.interval))
    return f"{text} {beside}".rstrip()


def _interval(ends: tuple[str, str] | None) -> str:
    return f"$[{ends[0]}, {ends[1]}]$" if ends else ""
