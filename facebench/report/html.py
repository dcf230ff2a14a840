"""Tables as HTML, for a notebook and for the report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from facebench.report.labels import p_text
from facebench.report.tables import Cell, FilledTable, Line, caveats_of, legend_of
from facebench.results.run import Run

_PRINTED_WIDTH = 92
"""The characters that fit across A4 or Letter beside the first column, at the page's print size."""
_PADDING = 2
_P_LEGEND = (
    " p: the paired test against the best of its column, corrected for that table's rows. It is "
    "given where intervals overlap, since two methods may differ even so."
)


def as_html(run: Run, tables: Sequence[FilledTable]) -> str:
    """Return the tables as a fragment of a page, with its own style."""
    legend = html_legend(run, tables)
    values = {"run": run, "tables": tables, "caveats": caveats_of(run), "legend": legend}
    return render("tables.html", **values)


def html_legend(run: Run, tables: Sequence[FilledTable]) -> str:
    """Explain the marks that the tables have in HTML."""
    tested = any(
        shown_p(table, column, cell)
        for table in tables
        for line in table.lines
        for column, cell in enumerate(line.cells)
    )
    return (
        legend_of(run, tables, best="Bold", tied="†", interval="[low, high]") + _P_LEGEND * tested
    )


def render(template: str, **values: object) -> str:
    """Fill in a template. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("facebench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(bodies_of=bodies_of, printed_parts=printed_parts, shown_p=shown_p)
    return environment.get_template(template).render(values)


def printed_parts(table: FilledTable) -> list[list[int]]:
    """Divide the columns into runs that fit across a printed page."""
    parts: list[list[int]] = [[]]
    used = 0
    for column, heading in enumerate(table.columns):
        cells = [line.cells[column] for line in table.lines]
        words = [len(word) for word in heading.split()]
        width = max([*words, *map(_width, cells)], default=0) + _PADDING
        if table.has_published(column):
            width += max(len("Published"), *(len(cell.published) for cell in cells)) + _PADDING
        if parts[-1] and used + width > _PRINTED_WIDTH:
            parts.append([])
            used = 0
        parts[-1].append(column)
        used += width
    return parts


def _width(cell: Cell) -> int:
    """An interval is in smaller type, and a change from the baseline may wrap."""
    intervals = (len(", ".join(ends)) for ends in (cell.interval, cell.change_interval) if ends)
    return max(len(f"{cell.value} ± {cell.spread}"), len("p < 0.001"), *intervals)


def bodies_of(table: FilledTable) -> list[list[Line]]:
    """Part the lines to sort from those that stay last: a gap, which has no subgroup's size."""
    last = [line for line in table.lines if table.column and not line.remark]
    return [list(table.lines[: len(table.lines) - len(last)]), *[last] * bool(last)]


def shown_p(table: FilledTable, column: int, cell: Cell) -> str:
    """Return the p against the best, where an interval or a † raises the question."""
    if cell.p_adjusted is None:
        return ""
    bests = (line.cells[column].interval for line in table.lines if line.cells[column].best)
    overlaps = cell.interval is not None and any(
        float(cell.interval[0]) <= float(best[1]) and float(best[0]) <= float(cell.interval[1])
        for best in bests
        if best
    )
    return p_text(cell.p_adjusted) if overlaps or cell.tied else ""
