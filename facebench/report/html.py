"""Tables as HTML, for a notebook and for the report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from facebench.report.table_layout import bodies_of, printed_parts, shown_p
from facebench.report.tables import FilledTable, caveats_of, legend_of
from facebench.results.run import Run

_P_LEGEND = (
    " p: the paired test against the best of its column, corrected for that table's rows. It is "
    "given where intervals overlap, since two methods may differ even so."
)


def as_html(run: Run, sheets: Sequence[FilledTable]) -> str:
    """Return the tables as a fragment of a page, with its own style."""
    legend = html_legend(run, sheets)
    values = {"run": run, "sheets": sheets, "caveats": caveats_of(run), "legend": legend}
    return render("facebench.report", "tables.html", **values)


def html_legend(run: Run, sheets: Sequence[FilledTable]) -> str:
    """Explain the marks that the tables have in HTML."""
    tested = any(
        shown_p(sheet, column, cell)
        for sheet in sheets
        for line in sheet.lines
        for column, cell in enumerate(line.cells)
    )
    return (
        legend_of(run, sheets, best="Bold", tied="†", interval="[low, high]") + _P_LEGEND * tested
    )


def render(package: str, template: str, **values: object) -> str:
    """Fill in a template of a package. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(bodies_of=bodies_of, printed_parts=printed_parts, shown_p=shown_p)
    return environment.get_template(template).render(values)
