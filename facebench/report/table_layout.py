"""What the HTML of a table needs beyond its content."""

from facebench.report.labels import p_text
from facebench.report.tables import Cell, FilledTable, Line

_PRINTED_WIDTH = 92
"""The characters that fit across A4 or Letter beside the first column, at the page's print size."""
_PADDING = 2


def printed_parts(sheet: FilledTable) -> list[list[int]]:
    """Divide the columns into runs that fit across a printed page."""
    parts: list[list[int]] = [[]]
    used = 0
    for column, heading in enumerate(sheet.columns):
        cells = [line.cells[column] for line in sheet.lines]
        words = [len(word) for word in heading.split()]
        width = max([*words, *map(_width, cells)], default=0) + _PADDING
        if sheet.has_published(column):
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


def bodies_of(sheet: FilledTable) -> list[list[Line]]:
    """Part the lines to sort from those that stay last: a gap, which has no subgroup's size."""
    last = [line for line in sheet.lines if sheet.column and not line.remark]
    return [list(sheet.lines[: len(sheet.lines) - len(last)]), *[last] * bool(last)]


def shown_p(sheet: FilledTable, column: int, cell: Cell) -> str:
    """Return the p against the best, where an interval or a † raises the question."""
    if cell.p_adjusted is None:
        return ""
    bests = (line.cells[column].interval for line in sheet.lines if line.cells[column].best)
    overlaps = cell.interval is not None and any(
        float(cell.interval[0]) <= float(best[1]) and float(best[0]) <= float(cell.interval[1])
        for best in bests
        if best
    )
    return p_text(cell.p_adjusted) if overlaps or cell.tied else ""
