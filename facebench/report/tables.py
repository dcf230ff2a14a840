"""The one model of a table, which every format renders: a grid of cells that hold text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Cell:
    """A name, a plain value or a score, with what is shown around it. Absent parts are empty."""

    text: str = ""
    is_text: bool = False
    """Whether it is words. A column with words is aligned to the left."""
    number: float | None = None
    """What the page sorts it by."""
    flagged: bool = False
    """Whether the page highlights it."""

    # Around the name of a row:
    remark: str = ""
    footnotes: tuple[int, ...] = ()
    method: str = ""
    """The method's full name, unless `text` is that already."""

    # Around a score:
    spread: str = ""
    interval: tuple[str, str] | None = None
    published: str = ""
    is_secondary: bool = False
    """Whether it is a cost or the share of faces found, of which a brief table gives the value."""
    between: str = ""
    """For a gap: the highest subgroup and the lowest, as in "a vs b"."""
    failed: bool = False
    best: bool = False
    tied: bool = False
    """Not the best, but the test can't tell it from the best."""
    p_against_best: str = ""
    """Of that test, where a tie or overlapping intervals raise the question."""
    change: str = ""
    """The difference from the baseline, signed."""
    change_interval: tuple[str, str] | None = None
    change_p: str = ""
    """Of the paired test against the baseline, as in "p = 0.007". It is not corrected."""

    @classmethod
    def of(cls, value: object) -> "Cell":
        """Show a plain value. A float gets three decimals, or at least two significant digits."""
        if isinstance(value, Cell):
            return value
        if not isinstance(value, float):
            return cls("" if value is None else str(value), is_text=isinstance(value, str))
        if 1e-9 < abs(value) < 0.01:
            return cls(np.format_float_positional(value, precision=2, fractional=False))
        return cls(f"{value:z.3f}")

    @property
    def with_remark(self) -> str:
        """The text, followed by its remark."""
        return f"{self.text} ({self.remark})" if self.remark else self.text


NO_SCORE = Cell("–")
FAILED = Cell("failed", failed=True)


@dataclass(frozen=True)
class FilledTable:
    """One table. In a table of scores, the first cell of a row names it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    subject: str = ""
    """The title, without the number of splits."""
    n_splits: int = 1
    is_detail: bool = False
    """Whether the terminal shows it with --verbose only."""
    has_subgroups_down: bool = False
    """Whether the rows are subgroups and the columns methods, and not the other way round."""
    n_footer_rows: int = 0
    """How many of the rows stay last when the others are sorted."""
    footnotes: Sequence[str] = ()
    """Numbered from 1."""
    notes: Sequence[str] = ()
    legend: Sequence[str] = ()
    """What it adds to the legend that several tables share."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """What some of its columns mean."""

    @classmethod
    def of(cls, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> Self:
        """Make a table of plain values or cells."""
        return cls(columns, [list(map(Cell.of, row)) for row in rows])

    @property
    def title(self) -> str:
        """The subject, and the number of splits behind its scores."""
        if self.subject.endswith(folds := f": {self.n_splits} folds"):
            return f"{self.subject.removesuffix(folds)}: mean over {self.n_splits} folds"
        if self.n_splits > 1:
            return f"{self.subject}, mean over {self.n_splits} splits"
        return self.subject

    def in_brief(self, *, keeps_chains: bool = True) -> Self:
        """Drop the spreads, and the intervals of secondary figures."""

        def shortened(cell: Cell) -> Cell:
            cell = replace(cell, spread="", method=cell.method if keeps_chains else "")
            return replace(cell, interval=None, number=None) if cell.is_secondary else cell

        return replace(self, rows=[list(map(shortened, row)) for row in self.rows])

    def without_uniform_columns(self) -> Self:
        """Turn into a note the secondary figures that are the same for every method."""
        kept, figures = [], []
        for index, heading in enumerate(self.columns):
            cells = {cell for cell in self.column(index) if not cell.failed}
            if len(cells) == 1 and (cell := cells.pop()).is_secondary and not cell.published:
                figures.append(f"{heading}: {cell.text}.")
            else:
                kept.append(index)
        return replace(
            self,
            columns=[self.columns[index] for index in kept],
            rows=[[row[index] for index in kept] for row in self.rows],
            notes=[" ".join(figures), *self.notes],
        )

    def cells(self) -> Iterator[Cell]:
        """Iterate over all the cells."""
        return (cell for row in self.rows for cell in row)

    def column(self, index: int) -> list[Cell]:
        """Return the cells of one column."""
        return [row[index] for row in self.rows]

    @cached_property
    def is_text(self) -> list[bool]:
        """For each column, whether it holds words."""
        return [any(row[i].is_text for row in self.rows) for i in range(len(self.columns))]

    @cached_property
    def has_published(self) -> list[bool]:
        """For each column, whether it needs a second one beside it, for published scores."""
        return [any(row[i].published for row in self.rows) for i in range(len(self.columns))]


def legend_of(
    tables: Sequence[FilledTable], unit_name: str, *, best: str, tied: str, interval: str
) -> str:
    """Explain the marks that `tables` use, given a format's symbols for them."""
    scores = [cell for table in tables for cell in table.cells() if cell.number is not None]
    meanings = {
        f"{best}: best.": any(cell.best for cell in scores),
        f"{tied}: not significantly worse (corrected paired test, 5% level).": any(
            cell.tied for cell in scores
        ),
        "±: standard deviation over splits.": any(cell.spread for cell in scores),
        f"{interval}: 95% interval.": any(cell.interval for cell in scores),
        f"Intervals and tests resample {unit_name}.": bool(scores),
        f"A score has no interval if too few {unit_name} were tested, or all score alike.": not all(
            cell.interval for cell in scores
        ),
        **{sentence: True for table in tables for sentence in table.legend},
    }
    return " ".join(meaning for meaning, is_used in meanings.items() if is_used)
