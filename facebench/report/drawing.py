"""Drawing with matplotlib's object API, which needs no display and leaves pyplot alone."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.tri import Triangulation

from facebench.base.tables import Figure, Panel, Series
from facebench.report.escaping import printable

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "savefig.dpi": 150,
    # Publishers refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "facebench",
}

COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#8c564b",
    "#7f7f7f",
    "#6a3d9a",
    "#9a9a00",
)
"""The first seven are Okabe and Ito's, which readers with any colour vision can tell apart."""

MARKERS = "os^DvPX<>*hp"
WIDTH = 6.6
NARROW = 3.7
"""Widths in inches: of a paper's page, and of a phone's screen."""


@dataclass(frozen=True)
class Plot:
    """Something to draw. `name` is the stem of its file."""

    name: str
    title: str
    paint: Callable[[Canvas], None]

    def render(self, suffix: str, heading: Sequence[str] = (), width: float = WIDTH) -> bytes:
        """Return a png, pdf or svg file, which is the same each time. `heading` goes on top."""
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        file = io.BytesIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            # A letter that the font lacks is drawn as a box, so the warning adds nothing.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            canvas = Canvas((width, 1), layout="constrained")
            self.paint(canvas)
            if heading:
                text = "\n".join(wrapped(line, 85) for line in heading)
                canvas.suptitle(text, fontsize=9.5)
                canvas.set_figheight(canvas.get_figheight() + 0.17 * (text.count("\n") + 1))
            canvas.savefig(file, format=suffix, metadata=undated.get(suffix))
        return file.getvalue()


def wrapped(text: str, width: int) -> str:
    """Fit any text into a label."""
    return fill(printable(text), width, break_on_hyphens=False)


def is_narrow(canvas: Canvas) -> bool:
    """Return whether a canvas has room for only one panel in a row."""
    return canvas.get_figwidth() <= NARROW


def look(index: int) -> dict[str, Any]:
    """Return the colour and the marker of a series. No pair comes twice in the first 132."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def panels(
    canvas: Canvas, titles: Sequence[str], *, solid: Sequence[bool] = (), most: int = 3
) -> list[Axes]:
    """Size the canvas and give titled axes, `most` to a row. Those marked `solid` are 3-D."""
    count = len(titles)
    across = 2 if count == 4 else min(count, most)
    height, letters = {1: 3.6, 2: 3.0}.get(across, 2.5), 80 // across
    if is_narrow(canvas):
        across, height, letters = 1, min(height, 2.8), 40
    down = -(-count // across)
    canvas.set_figheight(down * height)
    return [
        canvas.add_subplot(
            down,
            across,
            index + 1,
            title=wrapped(title, letters),
            projection="3d" if solid and solid[index] else None,
        )
        for index, title in enumerate(titles)
    ]


def legend(canvas: Canvas, entries: dict[str, Line2D]) -> None:
    """Put one legend under all the panels."""
    if not entries:
        return
    letters = int(16 * canvas.get_figwidth())
    labels = [wrapped(label, letters - 15) for label in entries]
    across = min(max(1, letters // (max(map(len, labels)) + 8)), len(labels))
    # Given explicitly, a label that starts with an underscore is shown too.
    canvas.legend(entries.values(), labels, loc="outside lower center", ncols=across)
    lines = sum(label.count("\n") + 1 for label in labels)
    canvas.set_figheight(canvas.get_figheight() + 0.18 * -(-lines // across))


def plot_of(figure: Figure) -> Plot:
    """Make a `Figure` drawable. Series with one label look alike in all its panels."""

    def paint(canvas: Canvas) -> None:
        labels = list(dict.fromkeys(s.label for panel in figure.panels for s in panel.series))
        solid = [any(s.z is not None for s in panel.series) for panel in figure.panels]
        all_axes = panels(canvas, [panel.title for panel in figure.panels], solid=solid, most=2)
        entries = {}
        for axes, panel in zip(all_axes, figure.panels, strict=True):
            _label(axes, panel)
            for series in panel.series:
                handle = _draw(axes, series, labels.index(series.label))
                # A line says more in a legend than the points that lie on it.
                if series.label and (series.label not in entries or series.style == "line"):
                    entries[series.label] = handle
        legend(canvas, entries)

    return Plot(figure.name, figure.title, paint)


def _label(axes: Any, panel: Panel) -> None:
    axes.set(xlabel=wrapped(panel.x_label, 45), ylabel=wrapped(panel.y_label, 40))
    if axes.name == "3d":
        axes.set_zlabel(wrapped(panel.z_label, 30))
        axes.set_box_aspect(None, zoom=0.85)
        axes.locator_params(nbins=4)


def _draw(axes: Any, series: Series, index: int) -> Line2D:
    style = look(index)
    points = [series.x, series.y] if series.z is None else [series.x, series.y, series.z]
    if series.style == "surface" and _spans_a_plane(series):
        mesh = Triangulation(series.x, series.y)
        if series.z is None:
            axes.triplot(mesh, color=style["color"], linewidth=0.6)
        else:
            axes.plot_trisurf(mesh, series.z, color=style["color"], alpha=0.45, linewidth=0.2)
        return Line2D([], [], color=style["color"], linewidth=6, alpha=0.45)
    dashes = {"line": "-", "dashed": "--"}.get(series.style, "none")
    if dashes != "none" and len(series.x) > 15:
        style["marker"] = None
    line: Line2D = axes.plot(*points, linestyle=dashes, **style)[0]
    return line


def _spans_a_plane(series: Series) -> bool:
    points = np.column_stack([series.x, series.y])
    return len(points) > 2 and bool(np.linalg.matrix_rank(points - points[0]) == 2)
