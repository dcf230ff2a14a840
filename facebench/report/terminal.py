"""Results for a terminal: the finding first, and then tables that break no name and no score."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap
from typing import TypeAlias

from rich.cells import cell_len
from rich.text import Text

from facebench.report.escaping import printable
from facebench.report.score_tables import with_methods_down
from facebench.report.tables import NO_SCORE, Cell, FilledTable, legend_of
from facebench.report.wording import caveats_of, headline_of, main_notes_of
from facebench.results.analysis import Analysis

_GAP = "  "
_BLANK = ("", "")
_NARROWEST_HEADING = 12
_SPELLINGS = {"±": "+/-", "°": "deg", "×": "x", "γ": "gamma", "→": "to", "─": "-"}

_Styled: TypeAlias = tuple[str, str]
"""A piece of text and its style."""
_Line: TypeAlias = list[_Styled]
_Column: TypeAlias = list[list[_Styled]]
"""The lines of the heading, and then those of each row."""


def as_text(
    analysis: Analysis,
    tables: Sequence[FilledTable],
    width: int,
    encoding: str = "utf-8",
    *,
    verbose: bool = False,
) -> Text:
    """Lay out a run within `width` columns, in characters that `encoding` has."""
    run, page = analysis.run, _Page(width, encoding)
    page.say(headline_of(analysis), "bold")
    for caveat in caveats_of(run):
        page.say(caveat, "bold yellow")
    if not verbose:
        tables = [page.shortened(table) for table in tables if not table.is_detail]
    for number, table in enumerate(tables):
        page.lines.append([])
        page.say(table.title if number else f"{run.title}. {table.title}", "bold")
        page.add_table(table)
    if len(tables) > 1:  # what follows concerns all of them, and not only the last
        page.lines.append([])
    for note in run.notes if verbose else main_notes_of(run):
        page.say(note)
    legend = legend_of(tables, run.unit_name, best="*", tied="~", interval="low-high")
    page.say(legend if verbose else f"{legend} --verbose shows more.".lstrip(), "dim")
    return Text("").join(map(_text_of, page.lines))


def table_as_text(table: FilledTable, width: int = 80) -> str:
    """Lay out one table, with its footnotes and notes."""
    page = _Page(width, "utf-8")
    page.add_table(table)
    return Text("").join(map(_text_of, page.lines)).plain


def plain_lines(table: FilledTable, encoding: str = "utf-8") -> Iterator[str]:
    """Yield a table's bare text, with one line for each row however wide it is."""
    columns = []
    for index, heading in enumerate(table.columns):
        texts = [heading, *(cell.text for cell in table.column(index))]
        first, *others = _aligned(
            [printable(text, encoding) for text in texts], left=not table.is_text[index]
        )
        columns.append([first, "-" * cell_len(first), *others])
    return (_GAP.join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


class _Page:
    """Lines of styled text, among which each note appears once."""

    def __init__(self, width: int, encoding: str) -> None:
        self.lines: list[_Line] = []
        self._width, self._encoding = width, encoding
        self._footnotes: list[str] = []
        self._notes: set[str] = set()

    def say(self, text: str, style: str = "", indent: str = "") -> None:
        self.lines += [[(line, style)] for line in _wrap(self._plain(text), self._width, indent)]

    def shortened(self, table: FilledTable) -> FilledTable:
        """Keep the essentials. Subgroups go across or, if they are too many, only their gap."""
        table = table.in_brief(keeps_chains=not any(table.has_published))
        if not table.has_subgroups_down:
            return table.without_uniform_columns()
        across = with_methods_down(table, gap_only=False)
        columns = [self._scores(across, index, False) for index in range(1, len(across.columns))]
        names = [[(self._plain(name), "") for name in table.columns[1:]]]
        if _width_of(names, *columns) <= self._width:
            return across
        return with_methods_down(table, gap_only=True)

    def add_table(self, table: FilledTable) -> None:
        n_earlier = len(self._footnotes)
        self._footnotes += [note for note in table.footnotes if note not in self._footnotes]
        if table.columns[1:]:
            self.lines += min(self._layouts(table), key=_cost)
        for number, footnote in enumerate(self._footnotes[n_earlier:], n_earlier + 1):
            self.say(f"[{number}] {footnote}", indent="    ")
        for note in table.notes:
            if note not in self._notes:
                self.say(note)
        self._notes.update(table.notes)

    def _plain(self, text: str) -> str:
        for sign, spelling in _SPELLINGS.items():
            if sign in text and printable(sign, self._encoding) != sign:
                text = text.replace(sign, spelling)
        return printable(text, self._encoding)

    def _layouts(self, table: FilledTable) -> Iterator[list[_Line]]:
        """Yield each way to lay out a table, the plainest first.

        A method's chain and a score's interval stand beside it or below it. Names that are wider
        than their column get lines of their own, and columns that don't fit continue further down.
        """
        for is_stacked in (False, True):
            names = self._names(table, is_stacked)
            scores = [self._scores(table, i, is_stacked) for i in range(1, len(table.columns))]
            narrowest = _width_of(names[:1])
            widest = self._width - len(_GAP) - max(map(_width_of, scores))
            widths = {max(narrowest, min(widest, _width_of([name]))) for name in names}
            for names_width in sorted(widths, reverse=True):
                parts = _parts(scores, self._width - len(_GAP) - names_width)
                yield [line for part in parts for line in self._grid(names, names_width, part)][1:]

    def _names(self, table: FilledTable, is_stacked: bool) -> _Column:
        labels, chains = [], []
        for cell in table.column(0):
            numbers = (self._footnotes.index(table.footnotes[n - 1]) + 1 for n in cell.footnotes)
            labels.append(self._plain(cell.with_remark + "".join(f" [{n}]" for n in numbers)))
            chains.append("" if cell.method == cell.text.lower() else self._plain(cell.method))
        column = [[(self._plain(table.columns[0]), "bold")]]
        for label, chain in zip(_aligned(labels, left=False), chains, strict=True):
            if is_stacked and chain:
                column.append([(label.rstrip(), ""), (_GAP + chain, "dim")])
            else:
                column.append([((label + _GAP + chain).rstrip(), "")])
        return column

    def _scores(self, table: FilledTable, index: int, is_stacked: bool) -> _Column:
        cells = table.column(index)
        heading = re.sub(r" \(([%°])\)$", "\N{NO-BREAK SPACE}\\1", table.columns[index])
        has_published = table.has_published[index]
        fields = [
            ["ours " if has_published else "", *map(_value, cells)],
            ["", *(cell.spread and f"±{cell.spread}" for cell in cells)],
            ["", *("" if is_stacked else _interval(cell) for cell in cells)],
            ["publ." if has_published else "", *(cell.published for cell in cells)],
        ]
        aligned = (_aligned(list(map(self._plain, field))) for field in fields if any(field))
        subheading, *firsts = map(" ".join, zip(*aligned, strict=True))
        rows = [[(text, _style(cell))] for text, cell in zip(firsts, cells, strict=True)]
        for lines, cell in zip(rows, cells, strict=True):
            if is_stacked and cell.interval:
                # It belongs below our score, and not below the published one.
                width = len(subheading) if has_published else 0
                lines.append((_interval(cell).ljust(width), "dim"))
        headings = _wrap(self._plain(heading), max(_width_of(rows), _NARROWEST_HEADING))
        if has_published:
            headings.append(subheading)
        return [[(text, "bold") for text in headings], *rows]

    def _grid(self, names: _Column, names_width: int, scores: list[_Column]) -> Iterator[_Line]:
        """Yield an empty line, the headings, a rule and the rows."""
        widths = list(map(_width_of, scores))
        headings, *rows = zip(names, *scores, strict=True)
        height = max(map(len, headings))
        yield []
        yield from _row([[_BLANK] * (height - len(h)) + h for h in headings], names_width, widths)
        yield [(self._plain("─") * (names_width + len(_GAP) + _width_of(*scores)), "dim")]
        for cells in rows:
            yield from _row(cells, names_width, widths)


def _row(cells: Sequence[list[_Styled]], names_width: int, widths: list[int]) -> Iterator[_Line]:
    """Set cells side by side. A label that is too wide goes above them, and such a chain below."""
    (label, *chain), *scores = cells
    name = [piece for piece in (label, *chain) if cell_len(piece[0]) <= names_width]
    if label not in name:
        yield [label]
    for (start, style), *pieces in zip_longest(name, *scores, fillvalue=_BLANK):
        line = [(_pad(start, names_width, left=False), style)]
        for (text, text_style), width in zip(pieces, widths, strict=True):
            line.append((_GAP + _pad(text, width), text_style))
        yield line
    yield from ([piece] for piece in chain if piece not in name)


def _cost(layout: list[_Line]) -> int:
    """Count the lines. A name without a score beside it is harder to read, and counts thrice."""
    return sum(3 if len(line) == 1 else 1 for line in layout)


def _value(cell: Cell) -> str:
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


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Wrap between words only. A name that is wider than a line stays whole."""
    lines = wrap(
        text, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\N{NO-BREAK SPACE}", " ") for line in lines]


def _pad(text: str, width: int, *, left: bool = True) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if left else text + padding


def _aligned(texts: Sequence[str], *, left: bool = True) -> list[str]:
    width = max(map(cell_len, texts))
    return [_pad(text, width, left=left) for text in texts]


def _width_of(*columns: _Column) -> int:
    """Return the width of some columns, side by side."""
    widths = [max(cell_len(text) for lines in column for text, _ in lines) for column in columns]
    return sum(widths) + len(_GAP) * (len(columns) - 1)


def _parts(columns: Sequence[_Column], room: int) -> list[list[_Column]]:
    """Fill each part with as many columns as fit, and with at least one."""
    parts = [[columns[0]]]
    for column in columns[1:]:
        if _width_of(*parts[-1], column) > room:
            parts.append([])
        parts[-1].append(column)
    return parts


def _text_of(line: _Line) -> Text:
    text = Text.assemble(*line)
    text.rstrip()
    return text.append("\n")
