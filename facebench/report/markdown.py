"""Tables as GitHub's Markdown."""

from collections.abc import Sequence

from facebench.report.escaping import for_markdown
from facebench.report.tables import Cell, FilledTable, legend_of
from facebench.report.wording import caveats_of
from facebench.results.run import Run


def as_markdown(run: Run, tables: Sequence[FilledTable]) -> str:
    """Return a document with all the tables of a run."""
    blocks = [f"## {for_markdown(run.title)}", *(f"**{caveat}**" for caveat in caveats_of(run))]
    for table in tables:
        blocks += [f"### {for_markdown(table.title)}", markdown_table(table)]
        blocks += [for_markdown(f"[{n}] {note}") for n, note in enumerate(table.footnotes, 1)]
        blocks += map(for_markdown, table.notes)
    blocks.append(
        legend_of(tables, run.unit_name, best="**Bold**", tied="†", interval="(low, high)")
    )
    blocks += map(for_markdown, run.notes)
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(table: FilledTable) -> str:
    """Return the grid of a table."""
    columns = []
    for index, heading in enumerate(table.columns):
        cells, alignment = table.column(index), ":--" if table.is_text[index] else "--:"
        columns.append([for_markdown(heading), alignment, *map(_text, cells)])
        if table.has_published[index]:
            columns.append(["Published", alignment, *(cell.published for cell in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _text(cell: Cell) -> str:
    if cell.is_text:
        name = f"{cell.with_remark}: {cell.method}" if cell.method else cell.with_remark
        return for_markdown(name + "".join(f" [{number}]" for number in cell.footnotes))
    text = f"**{cell.text}**" if cell.best else cell.text
    if cell.tied:
        text += "†"
    if cell.spread:
        text += f" ± {cell.spread}"
    return f"{text} ({', '.join(cell.interval)})" if cell.interval else text
