"""Tables as LaTeX, for the booktabs and graphicx packages."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from facebench.report.escaping import for_latex
from facebench.report.tables import Cell, FilledTable, Line, caveats_of, legend_of
from facebench.results.run import Run

PACKAGES = r"\usepackage{booktabs,graphicx}"

LINES_A_PAGE = 36
"""A float can't break across pages, so a table with more lines of text comes in parts."""
_LONGEST_LABEL = 100


def as_latex(run: Run, tables: Sequence[FilledTable]) -> str:
    """Return a float for each table, whose caption says all that is needed to read it alone."""
    return floats_of([(run, table) for table in tables])


def floats_of(tables: Iterable[tuple[Run | None, FilledTable]]) -> str:
    """As `as_latex`, for the tables of several runs. One that spans data sets has no run."""
    floats, labels = [f"% Needs {PACKAGES}"], set[str]()
    for run, table in tables:
        for number, lines in enumerate(_parts(table)):
            title = f"{run.title}. {table.title}" if run else table.title
            labels.add(label := _label(title, labels))
            caption = [f"{title}{', continued' * bool(number)}.", *(caveats_of(run) if run else ())]
            heading = rf"\caption{{{for_latex(' '.join(caption))}}}" + f"\n\\label{{{label}}}"
            floats.append(_float(run, table, lines, heading))
    return "\n\n".join(floats) + "\n"


def _parts(table: FilledTable) -> list[list[Line]]:
    parts: list[list[Line]] = [[]]
    height = 0
    for line in table.lines:
        if (height := height + len(_row(table, line))) > LINES_A_PAGE:
            parts.append([])
            height = len(_row(table, line))
        parts[-1].append(line)
    return parts


def _label(title: str, taken: Collection[str]) -> str:
    """Make a label of a title's words, so that it stays the same when scores or rows change."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    words = re.findall("[a-z0-9]+", re.sub(r", mean of \d+ splits", "", plain))
    label = f"tab:{'-'.join(words)[:_LONGEST_LABEL]}"
    numbered = (f"{label}:{number}" for number in count(2))
    return label if label not in taken else next(own for own in numbered if own not in taken)


def table_line(cells: Iterable[str]) -> str:
    """Join cells that are escaped already."""
    return " & ".join(cells) + r" \\"


def _float(run: Run | None, table: FilledTable, lines: Sequence[Line], caption: str) -> str:
    headings, rules, subheadings = [for_latex(table.stub)], "", [""]
    for index, column in enumerate(table.columns):
        if table.has_published(index):
            headings.append(rf"\multicolumn{{2}}{{c}}{{{for_latex(column)}}}")
            rules += rf"\cmidrule(lr){{{len(subheadings) + 1}-{len(subheadings) + 2}}}"
            subheadings += ["Measured", "Published"]
        else:
            headings.append(for_latex(column))
            subheadings.append("")
    used = sorted({number for line in lines for number in line.footnotes})
    legend = legend_of(run, [table], best="Bold", tied="†", interval="[low, high]") if run else ""
    notes = [rf"\textsuperscript{{{n}}}{for_latex(table.footnotes[n - 1])}" for n in used]
    notes += map(for_latex, filter(None, [legend, *table.notes, *(run.notes if run else ())]))
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            caption,
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'c' * (len(subheadings) - 1)}}}",
            r"\toprule",
            table_line(headings),
            *([rules, table_line(subheadings)] if rules else []),
            r"\midrule",
            _body([_row(table, line) for line in lines]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\par\smallskip",
            r"\parbox{\linewidth}{\footnotesize\raggedright",
            *(rf"{note}\par" for note in notes),
            "}",
            r"\end{table}",
        ]
    )


def _body(rows: Sequence[Sequence[Sequence[str]]]) -> str:
    """Set the lines of one row closer together than the rows."""
    between = "\n\\addlinespace[2pt]\n" if any(len(row) > 1 for row in rows) else "\n"
    return between.join("[-3pt]\n".join(map(table_line, row)) for row in rows)


def _row(table: FilledTable, line: Line) -> list[list[str]]:
    """Return a row's lines: the scores, their intervals, and two on the baseline."""
    name = for_latex(line.heading)
    if line.footnotes:
        name += rf"\textsuperscript{{{','.join(map(str, line.footnotes))}}}"
    stacks = [[name, _small(for_latex(line.method)), "", ""]]
    for index, cell in enumerate(line.cells):
        change = f"${cell.change}$ {_interval(cell.change_interval)}" if cell.change else ""
        p = f"${cell.change_p}$" if cell.change_p else ""
        stacks.append([_value(cell), *map(_small, (_interval(cell.interval), change, p))])
        if table.has_published(index):
            stacks.append([cell.published, "", "", ""])
    return [list(cells) for cells in zip(*stacks, strict=True) if any(cells)]


def _value(cell: Cell) -> str:
    if not cell.value:
        return "failed" if cell.failed else "--"
    value = for_latex(cell.value)  # a p may read "< 0.001"
    text = rf"\textbf{{{value}}}" if cell.best else value + r"$^\dagger$" * cell.tied
    return rf"{text} $\pm$ {cell.spread}" if cell.spread else text


def _interval(ends: tuple[str, str] | None) -> str:
    return f"$[{ends[0]}, {ends[1]}]$" if ends else ""


def _small(text: str) -> str:
    return rf"{{\scriptsize {text}}}" if text else ""
