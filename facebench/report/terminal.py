"""Tables for a terminal, in which no score is ever cut or wrapped."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from textwrap import wrap

from rich.cells import cell_len, chop_cells
from rich.text import Text

from facebench.report.escaping import printable
from facebench.report.tables import NO_SCORE, Cell, FilledTable, legend_of
from facebench.report.wording import caveats_of
from facebench.results.run import Run

GAP = "  "
NARROWEST_LABELS = 22

Styled = tuple[str, str]


@dataclass(frozen=True)
class _Column:
    """Lines of text, all of one width: the heading's, and each row's."""

    heading: list[str]
    rows: list[list[Styled]]

    @property
    def width(self) -> int:
        return cell_len(self.heading[0])


def as_text(run: Run, tables: Sequence[FilledTable], width: int, encoding: str = "utf-8") -> Text:
    """Lay out the tables within `width` columns, in characters that `encoding` has."""
    page = _Page(width, encoding)
    page.say(run.title, "bold")
    for caveat in caveats_of(run):
        page.say(caveat, "bold yellow")
    for table in tables:
        page.add()
        page.table(table)
    page.add()
    page.say(legend_of(tables, run.unit_name, best="*", tied="~", interval="low-high"), "dim")
    for note in run.notes:
        page.say(note)
    page.text.rstrip()
    return page.text.append("\n")


def plain_lines(table: FilledTable, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a table's bare text, with one line for each row however wide it is."""
    columns = []
    for index, heading in enumerate(table.columns):
        texts = [heading, *(cell.text for cell in table.column(index))]
        texts = [printable(text, encoding) for text in texts]
        width = max(map(cell_len, texts))
        texts.insert(1, "-" * width)
        columns.append([_pad(text, width, left=not table.is_text[index]) for text in texts])
    return (GAP.join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


class _Page:
    """Text that grows line by line."""

    def __init__(self, width: int, encoding: str) -> None:
        self.text = Text(end="")
        self.width = width
        self.encoding = encoding
        self.rule = "─" if printable("─", encoding) == "─" else "-"

    def plain(self, text: str) -> str:
        for sign, spelling in {"±": "+/-", "°": "deg", "×": "x", "γ": "gamma", "→": "to"}.items():
            if sign in text and printable(sign, self.encoding) != sign:
                text = text.replace(sign, spelling)
        return printable(text, self.encoding)

    def wrap(self, text: str, width: int, indent: str = "") -> list[str]:
        lines = wrap(self.plain(text), width, subsequent_indent=indent, break_on_hyphens=False)
        return [piece for line in lines for piece in chop_cells(line, width)]

    def add(self, *pieces: Styled) -> None:
        line = Text.assemble(*pieces)
        line.rstrip()
        self.text.append_text(line).append("\n")

    def say(self, text: str, style: str = "", indent: str = "") -> None:
        for line in self.wrap(text, self.width, indent):
            self.add((line, style))

    def table(self, table: FilledTable) -> None:
        self.say(table.title, "bold")
        names = [name for cell in table.column(0) for name, _ in _names(cell, self.width)]
        longest = max(cell_len(self.plain(name)) for name in [*names, table.columns[0]])
        words = (word for cell in table.column(0) for word in cell.text.split())
        longest_word = max(map(len, words), default=0)
        narrowest = min(longest, max(NARROWEST_LABELS, min(longest_word, self.width // 2)))

        # Each cell takes one line if all fit so, or else two, or three. Failing that, the table
        # comes in parts.
        for depth, labels in ((1, longest), (2, narrowest), (3, narrowest), (2, narrowest)):
            columns = [self.column(table, index, depth) for index in range(1, len(table.columns))]
            if labels + _width(columns) <= self.width:
                break
        for part in _parts(columns, self.width - labels):
            self.grid(table, part, max(labels, min(longest, self.width - _width(part))))
        for number, footnote in enumerate(table.footnotes, 1):
            self.say(f"[{number}] {footnote}", indent="    ")
        for note in table.notes:
            self.say(note, "dim")

    def column(self, table: FilledTable, index: int, depth: int) -> _Column:
        """Lay out a column of scores, whose value, spread and interval take `depth` lines."""
        cells = table.column(index)
        values = _right_aligned([_value(cell) for cell in cells])
        spreads = _right_aligned([cell.spread and self.plain(f"±{cell.spread}") for cell in cells])
        intervals = _right_aligned([_interval(cell) for cell in cells])
        rows: list[list[Styled]] = []
        for cell, *fields in zip(cells, values, spreads, intervals, strict=True):
            beside, below = fields[: 4 - depth], fields[4 - depth :]
            first_line = " ".join(filter(None, beside)), _style(cell)
            rows.append([first_line, *((text, "dim") for text in below if text.strip())])

        title = [self.plain(re.sub(r"\(([%°])\)$", r"\1", table.columns[index]))]
        if table.has_published[index]:
            left = max(len("ours "), len(rows[0][0][0]))
            right = max(len("publ."), *(len(cell.published) for cell in cells))
            for cell, row in zip(cells, rows, strict=True):
                row[0] = (f"{row[0][0]:>{left}} {cell.published:>{right}}", row[0][1])
            title.append(f"{'ours ':>{len(values[0])}}".ljust(left) + f" {'publ.':>{right}}")
        width = max(len(text) for row in rows for text, _ in row)
        room = max(width, 10 if depth == 3 else 16)
        # A chain may head a column. It breaks between its parts, and never within one.
        spaced = re.sub(r"(?<=\w)\+", " +", title[0])
        room = max(room, min(max(map(len, spaced.split()), default=0), NARROWEST_LABELS))
        if len(title[0]) > room:
            title[:1] = [re.sub(r"(?<=\w) \+(?=\w)", "+", line) for line in self.wrap(spaced, room)]
        width = max(width, *map(cell_len, title))
        return _Column(
            [_pad(text, width) for text in title],
            [[(_pad(text, width), style) for text, style in row] for row in rows],
        )

    def grid(self, table: FilledTable, columns: Sequence[_Column], labels: int) -> None:
        rule = (self.rule * (labels + _width(columns)), "dim")
        widths = [labels, *(column.width for column in columns)]

        def row(*stacks: Sequence[Styled]) -> None:
            for pieces in zip_longest(*stacks, fillvalue=("", "")):
                padded = zip(pieces, widths, strict=True)
                self.add(*((_pad(text, width) + GAP, style) for (text, style), width in padded))

        self.add(rule)
        headings = [self.wrap(table.columns[0], labels), *(column.heading for column in columns)]
        height = max(map(len, headings))
        row(
            *(
                [(text, "bold") for text in [""] * (height - len(lines)) + lines]
                for lines in headings
            )
        )
        self.add(rule)
        for index, cell in enumerate(table.column(0)):
            names = [
                (line, style)
                for name, style in _names(cell, labels)
                for line in self.wrap(name, labels, "  ")
            ]
            row(names, *(column.rows[index] for column in columns))
        self.add(rule)


def _value(cell: Cell) -> str:
    if cell.failed:
        return cell.text
    mark = "*" if cell.best else "~" if cell.tied else " "
    return cell.text.replace(NO_SCORE.text, "-") + mark


def _style(cell: Cell) -> str:
    if cell.failed:
        return "red"
    return "bold green" if cell.best else "green" if cell.tied else ""


def _interval(cell: Cell) -> str:
    if cell.interval is None:
        return ""
    return (" to " if cell.interval[0].startswith("-") else "-").join(cell.interval)


def _names(cell: Cell, width: int) -> list[Styled]:
    """Return a row's label and its method. What is too wide breaks where that reads well."""
    names = [(cell.with_remark + cell.footnote_marks, "")]
    if cell.remark and len(names[0][0]) > width:
        names = [(cell.text + cell.footnote_marks, ""), (f"  ({cell.remark})", "")]
    room = width - len("  ")
    below: list[str] = []
    if cell.chain != cell.text.lower():
        below = (
            [cell.chain] if len(cell.chain) <= room else re.split(r"(?=\+)", cell.chain, maxsplit=1)
        )
    for pin in cell.pins:
        if pin not in cell.text:
            below.append(pin if len(pin) <= room else pin.partition(".")[2])
    return names + [(f"  {text}", "dim") for text in below if text]


def _right_aligned(texts: Sequence[str]) -> list[str]:
    width = max(map(len, texts))
    return [text.rjust(width) for text in texts]


def _pad(text: str, width: int, *, left: bool = False) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if left else text + padding


def _width(columns: Sequence[_Column]) -> int:
    return sum(len(GAP) + column.width for column in columns)


def _parts(columns: Sequence[_Column], room: int) -> Iterator[Sequence[_Column]]:
    """Split the columns into as few parts of equal length as fit, with at least one in each."""
    for count in range(1, len(columns) + 1):
        size = math.ceil(len(columns) / count)
        parts = [columns[start : start + size] for start in range(0, len(columns), size)]
        if size == 1 or all(_width(part) <= room for part in parts):
            yield from parts
            return
