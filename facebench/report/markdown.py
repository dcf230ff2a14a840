"""Tables as GitHub's Markdown."""

from collections.abc import Iterable, Iterator, Sequence

from facebench.report.escaping import for_markdown
from facebench.report.tables import Cell, FilledTable, Line, caveats_of, legend_of
from facebench.results.run import Run


def as_markdown(run: Run, tables: Sequence[FilledTable]) -> str:
    """Return a document with all the tables."""
    blocks = [f"## {for_markdown(run.title)}", *(f"**{caveat}**" for caveat in caveats_of(run))]
    for table in tables:
        blocks += [f"### {for_markdown(table.title)}", "\n".join(_table(table))]
        blocks += [for_markdown(f"[{n}] {note}") for n, note in enumerate(table.footnotes, 1)]
        blocks += map(for_markdown, table.notes)
    blocks.append(legend_of(run, tables, best="**Bold**", tied="†", interval="(low, high)"))
    blocks += map(for_markdown, run.notes)
    return "\n\n".join(filter(None, blocks)) + "\n"


def table_line(cells: Iterable[str]) -> str:
    """Join cells that are escaped already."""
    return f"| {' | '.join(cells)} |"


def _table(table: FilledTable) -> Iterator[str]:
    published = [table.has_published(index) for index in range(len(table.columns))]
    headings = []
    for column, beside in zip(table.columns, published, strict=True):
        headings += [for_markdown(column)] + ["Published"] * beside
    yield table_line([for_markdown(table.stub), *headings])
    yield table_line([":--", *["--:"] * len(headings)])
    for line in table.lines:
        cells = [_name(line)]
        for cell, beside in zip(line.cells, published, strict=True):
            cells += [_measured(cell)] + [cell.published] * beside
        yield table_line(cells)


def _name(line: Line) -> str:
    name = f"{line.heading}: {line.method}" if line.method else line.heading
    return for_markdown(name + "".join(f" [{number}]" for number in line.footnotes))


def _measured(cell: Cell) -> str:
    if not cell.value:
        return "failed" if cell.failed else "–"
    text = f"**{cell.value}**" if cell.best else cell.value + "†" * cell.tied
    if cell.spread:
        text += f" ± {cell.spread}"
    return f"{text} ({', '.join(cell.interval)})" if cell.interval else text
