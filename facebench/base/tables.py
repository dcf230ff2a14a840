"""Tables, published scores and plots, as plain data that a run can store and any format show."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from facebench._reprs import short_repr


@dataclass(frozen=True)
class TableRow:
    """A line of a table."""

    label: str
    """If it is empty, the row goes by its method's name."""

    method: str | None = None
    """A chain, or None for a quoted row, whose scores are published under its label."""

    remark: str = ""
    """Such as "control" or "not from the paper"."""

    parameters: tuple[str, ...] = ()
    """Values that this row pins, in the syntax of ``--set``: "trajectory.rule=vote"."""


@short_repr
@dataclass(frozen=True)
class Table:
    """A table of scores, with a row for each method.

    With `across` "metrics", each setting has its own copy of the table, with a column per metric.
    With "settings", each metric has its own copy, with a column per setting.
    """

    title: str
    rows: tuple[TableRow, ...]
    metrics: tuple[str, ...] = ()
    """The names of the metrics to show. Empty shows all."""
    across: Literal["metrics", "settings"] = "metrics"

    settings: tuple[str, ...] | None = None
    """The settings to show, of those that were run. None shows all."""

    notes: tuple[str, ...] = ()
    """Shown under the table."""

    is_detail: bool = False
    """Whether the terminal shows it with ``--verbose`` only. Files and pages always have it."""


@dataclass(frozen=True)
class Published:
    """A score from the literature. `method` is a chain, or the label of a quoted row."""

    setting: str
    """The name of a `Setting`."""
    method: str
    metric: str
    """The name of a `Metric`."""
    value: float
    """In the metric's unit. A rate is a fraction."""
    source: str
    """The work, and where in it the score is."""


def read_published(path: Path) -> tuple[Published, ...]:
    """Read published scores.

    Parameters
    ----------
    path
        A CSV file with the fields of `Published` as its columns. Rates are fractions.

    Returns
    -------
    tuple of Published
        In the file's order.
    """
    with path.open(encoding="utf-8", newline="") as file:
        return tuple(
            Published(
                row["setting"], row["method"], row["metric"], float(row["value"]), row["source"]
            )
            for row in csv.DictReader(file)
        )


@short_repr
@dataclass(frozen=True)
class Series:
    """Points in two dimensions or, with `z`, in three."""

    label: str
    x: tuple[float, ...]
    y: tuple[float, ...]
    z: tuple[float, ...] | None = None
    style: Literal["line", "dashed", "dotted", "points", "hollow", "surface"] = "line"
    """Points that are "hollow" rest on too little to judge.

    A "surface" is triangulated over x and y.
    """
    intervals: tuple[tuple[float, float], ...] = ()
    """The low and the high end for each point: along y or, in a panel with `rows`, along x."""
    marked: tuple[int, ...] | None = None
    """The indices of the points that get a marker. By default all do, except on a long line."""
    look: int | None = None
    """The number of its colour and marker. By default, series with one label look alike."""

    @classmethod
    def of(cls, label: str, x: Iterable[float], y: Iterable[float]) -> Self:
        """Make a line from arrays.

        Parameters
        ----------
        label
            Its entry in the legend.
        x, y : (n_points,)
        """
        return cls(label, tuple(map(float, x)), tuple(map(float, y)))


@short_repr
@dataclass(frozen=True)
class Axis:
    """The scale and the ticks of one axis."""

    log: bool = False
    ticks: tuple[tuple[float, str], ...] = ()
    """Each tick's position and text. By default they are chosen for the data."""
    includes: tuple[float, ...] = ()
    """Values that are in view even if no point is there."""


@short_repr
@dataclass(frozen=True)
class HeatMap:
    """A grid of values that are shown as colours. Column i is at x = i."""

    values: tuple[tuple[float, ...], ...]
    """One tuple for each of the panel's `rows`. A cell with NaN is grey."""
    label: str
    """Of the colour bar. The heat maps of a figure share that of the last."""
    highest: float
    """The value of the darkest colour. The lightest is 0."""
    style: Literal["errors", "shares"] = "errors"
    """With "shares", small values stay visible, and a small grid has numbers in its cells."""
    missing: str = ""
    """What the legend says of grey cells."""


@short_repr
@dataclass(frozen=True)
class Panel:
    """One set of axes."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    z_label: str = ""
    x_axis: Axis = Axis()
    y_axis: Axis = Axis()
    rows: tuple[str, ...] = ()
    """If y stands for categories: their names. Row i is at y = i, and row 0 is on top."""
    heat_map: HeatMap | None = None


@short_repr
@dataclass(frozen=True)
class Figure:
    """A plot of one or more panels. `name` is the stem of its file."""

    name: str
    title: str
    panels: tuple[Panel, ...]
    shares_y: bool = False
    """Whether all panels show the same range of y."""
