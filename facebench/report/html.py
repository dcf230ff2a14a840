"""Tables as HTML, for a notebook and for the report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from facebench.report import wording
from facebench.report.tables import Cell, FilledTable, legend_of
from facebench.results.run import Run

_PRINTED_WIDTH = 92
"""The characters that fit across A4 or Letter beside the first column, at the page's print size."""
_PADDING = 2
_P_LEGEND = (
    " p: from the paired test against the best score in the column, corrected for the number of "
    "rows. It is shown where intervals overlap, because the methods may still differ."
)


def as_html(run: Run, tables: Sequence[FilledTable]) -> str:
    """Return the tables as a fragment of a page, with its own style."""
    return render("tables.html", run=run, tables=tables)


def html_legend(run: Run, tables: Sequence[FilledTable]) -> str:
    """Explain the marks that the tables have in HTML."""
    legend = legend_of(tables, run.unit_name, best="Bold", tied="†", interval="[low, high]")
    shows_p = any(cell.p_against_best for table in tables for cell in table.cells())
    return legend + _P_LEGEND if shows_p else legend


def render(template: str, **values: object) -> str:
    """Fill in a template, which can call the functions of `wording`. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("facebench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, legend_of=html_legend, printed_parts=printed_parts)
    return environment.get_template(template).render(values)


def printed_parts(table: FilledTable) -> list[list[int]]:
    """Divide the columns into runs that fit across a printed page. Each starts with the first."""
    parts, used = [[0]], 0
    for index, heading in list(enumerate(table.columns))[1:]:
        cells = table.column(index)
        width = max([*map(len, heading.split()), *map(_width, cells)], default=0) + _PADDING
        if table.has_published[index]:
            width += max(len("Published"), *(len(cell.published) for cell in cells)) + _PADDING
        if used and used + width > _PRINTED_WIDTH:
            parts.append([0])
            used = 0
        parts[-1].append(index)
        used += width
    return parts


def _width(cell: Cell) -> int:
    """An interval is in smaller type, and a change from the baseline may wrap."""
    intervals = (len(", ".join(ends)) for ends in (cell.interval, cell.change_interval) if ends)
    return max(len(f"{cell.text} ± {cell.spread}"), len("p < 0.001"), *intervals)
