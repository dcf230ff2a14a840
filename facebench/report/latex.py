"""Tables as LaTeX, for the booktabs and graphicx packages."""

from collections.abc import Iterable, Sequence

from facebench.report.escaping import for_latex
from facebench.report.tables import Cell, FilledTable, Line, caveats_of, legend_of
from facebench.results.run import Run

PACKAGES = r"\usepackage{booktabs,graphicx}"

LINES_A_PAGE = 36
"""A float can't break across pages, so a table with more lines of text comes in parts."""


def as_latex(run: Run, sheets: Sequence[FilledTable]) -> str:
    """Return a float for each table, whose caption says all that is needed to read it alone."""
    floats = [f"% Needs {PACKAGES}"]
    for sheet in sheets:
        step = LINES_A_PAGE // max(len(_row(sheet, line)) for line in sheet.lines)
        floats += [
            _float(run, sheet, sheet.lines[start : start + step], continued=start > 0)
            for start in range(0, len(sheet.lines), step)
        ]
    return "\n\n".join(floats) + "\n"


def table_line(cells: Iterable[str]) -> str:
    """Join cells that are escaped already."""
    return " & ".join(cells) + r" \\"


def _float(run: Run, sheet: FilledTable, lines: Sequence[Line], *, continued: bool) -> str:
    title = f"{run.title}. {sheet.title}{', continued' * continued}."
    headings, rules, subheadings = [for_latex(sheet.stub)], "", [""]
    for index, column in enumerate(sheet.columns):
        if sheet.has_published(index):
            headings.append(rf"\multicolumn{{2}}{{c}}{{{for_latex(column)}}}")
            rules += rf"\cmidrule(lr){{{len(subheadings) + 1}-{len(subheadings) + 2}}}"
            subheadings += ["Measured", "Published"]
        else:
            headings.append(for_latex(column))
            subheadings.append("")
    used = sorted({number for line in lines for number in line.footnotes})
    legend = legend_of(run, [sheet], best="Bold", tied="†", interval="[low, high]")
    notes = [rf"\textsuperscript{{{n}}}{for_latex(sheet.footnotes[n - 1])}" for n in used]
    notes += map(for_latex, filter(None, [legend, *sheet.notes, *run.notes]))
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{for_latex(' '.join([title, *caveats_of(run)]))}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'c' * (len(subheadings) - 1)}}}",
            r"\toprule",
            table_line(headings),
            *([rules, table_line(subheadings)] if rules else []),
            r"\midrule",
            _body([_row(sheet, line) for line in lines]),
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


def _row(sheet: FilledTable, line: Line) -> list[list[str]]:
    """Return a row's lines: the scores, their intervals, and the differences from the baseline."""
    name = for_latex(line.heading)
    if line.footnotes:
        name += rf"\textsuperscript{{{','.join(map(str, line.footnotes))}}}"
    stacks = [[name, _small(for_latex(line.method)), ""]]
    for index, cell in enumerate(line.cells):
        change = f"${cell.change}$ {_interval(cell.change_interval)}" if cell.change else ""
        stacks.append([_value(cell), _small(_interval(cell.interval)), _small(change)])
        if sheet.has_published(index):
            stacks.append([cell.published, "", ""])
    return [list(cells) for cells in zip(*stacks, strict=True) if any(cells)]


def _value(cell: Cell) -> str:
    if not cell.value:
        return "failed" if cell.failed else "--"
    text = rf"\textbf{{{cell.value}}}" if cell.best else cell.value + r"$^\dagger$" * cell.tied
    return rf"{text} $\pm$ {cell.spread}" if cell.spread else text


def _interval(ends: tuple[str, str] | None) -> str:
    return f"$[{ends[0]}, {ends[1]}]$" if ends else ""


def _small(text: str) -> str:
    return rf"{{\scriptsize {text}}}" if text else ""
