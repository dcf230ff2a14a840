"""The one painter of figures. It uses matplotlib's object API, which leaves pyplot alone."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.tri import Triangulation

from facebench.base.tables import Axis, Figure, HeatMap, Panel, Series
from facebench.report.escaping import printable

STYLE: dict[Any, Any] = {
    "text.parse_math": True,  # which `_wrapped` escapes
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

_LINE_STYLES = {"line": "-", "dashed": "--", "dotted": ":"}
_MOST_MARKERS, _MOST_BANDS, _MOST_NUMBERED_CELLS = 15, 4, 10
_GREY = "0.85"


def draw(figure: Figure, suffix: str, heading: Sequence[str] = (), width: float = WIDTH) -> bytes:
    """Return what `paint` gives as a png, pdf or svg file, which is the same each time."""
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
    file = io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A letter that the font lacks is drawn as a box, so the warning adds nothing.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        paint(figure, heading, width).savefig(file, format=suffix, metadata=undated.get(suffix))
    return file.getvalue()


@matplotlib.rc_context(STYLE)
def paint(figure: Figure, heading: Sequence[str] = (), width: float = WIDTH) -> Canvas:
    """Lay out a figure's panels in rows, with `heading` on top and one legend under them."""
    is_3d = [any(series.z is not None for series in panel.series) for panel in figure.panels]
    n_panels = len(figure.panels)
    n_across = 2 if n_panels == 4 else min(n_panels, 2 if any(is_3d) else 3)
    height = {1: 3.6, 2: 3.0, 3: 2.5}[n_across]
    if width <= NARROW:
        n_across, height = 1, min(height, 2.8)
    n_down, panel_width = math.ceil(n_panels / n_across), width / n_across
    height = max(_height(panel, panel_width) or height for panel in figure.panels)
    title = "\n".join(_wrapped(line, 85) for line in heading)
    canvas = Canvas((width, n_down * height + 0.17 * len(title.splitlines())), layout="constrained")
    if title:
        canvas.suptitle(title, fontsize=9.5)

    labels = list(dict.fromkeys(series.label for panel in figure.panels for series in panel.series))
    legend: dict[str, Line2D] = {}
    keys: dict[str, Line2D] = {}  # the entries that explain marks, which go last
    colour_scale = None
    for index, panel in enumerate(figure.panels):
        axes = canvas.add_subplot(
            n_down,
            n_across,
            index + 1,
            title=_wrapped(panel.title, int(12 * panel_width)),
            projection="3d" if is_3d[index] else None,
            sharey=canvas.axes[0] if index and figure.shares_y else None,
        )
        for series in panel.series:
            look = labels.index(series.label) if series.look is None else series.look
            line = _draw_series(axes, panel, series, look)
            if series.style == "hollow":
                keys["Too small to judge"] = Line2D(
                    [], [], ls="none", marker="o", c="grey", mfc="w"
                )
            # A line says more in a legend than the points that lie on it.
            elif (
                series.label
                and len(series.x)
                and (series.label not in legend or series.style == "line")
            ):
                legend[series.label] = line
        if heat_map := panel.heat_map:
            colour_scale = _draw_heat_map(axes, heat_map), heat_map
            if np.isnan(heat_map.values).any():
                keys[heat_map.missing] = Line2D([], [], color=_GREY, lw=8, solid_capstyle="butt")
        _label_axes(axes, panel, panel_width)
        if index % n_across and panel.y_label == figure.panels[index - 1].y_label:
            axes.set_ylabel(axes.get_ylabel() if is_3d[index] else "")
    if colour_scale:
        _add_colour_bar(canvas, *colour_scale)
    _add_legend(canvas, legend | keys)
    return canvas


def _wrapped(text: str, width: int) -> str:
    """Fit any text into a label. Dollar signs are escaped, so that they start no formula."""
    return fill(printable(text), width, break_on_hyphens=False).replace("$", r"\$")


def _height(panel: Panel, width: float) -> float | None:
    """Return the inches that a panel's rows need, if it has any."""
    if panel.heat_map:
        return min(2.2 + 0.25 * len(panel.rows), 0.9 * width)
    if not panel.rows:
        return None
    n_places = len({y for series in panel.series for y in series.y})
    return max(2.3, 1 + 0.05 * len(panel.rows) + 0.08 * n_places)


def _draw_series(axes: Any, panel: Panel, series: Series, look: int) -> Line2D:
    """Return what stands for it in the legend. No look comes twice in the first 132."""
    colour, marker = COLOURS[look % len(COLOURS)], MARKERS[look % len(MARKERS)]
    if series.style == "surface":
        with suppress(ValueError, RuntimeError):  # points on one line span no surface
            mesh = Triangulation(series.x, series.y)
            if series.z is None:
                axes.triplot(mesh, color=colour, linewidth=0.6)
            else:
                axes.plot_trisurf(mesh, series.z, color=colour, alpha=0.45, linewidth=0.2)
            return Line2D([], [], color=colour, linewidth=6, alpha=0.45)

    is_line = series.style in _LINE_STYLES
    if series.intervals:
        low, high = np.transpose(series.intervals)
        if panel.rows:
            axes.hlines(series.y, low, high, color=colour, linewidth=0.9)
        elif not is_line:
            axes.vlines(series.x, low, high, color=colour, linewidth=0.9)
        elif len(panel.series) <= _MOST_BANDS:
            axes.fill_between(series.x, low, high, color=colour, alpha=0.12, linewidth=0)
    is_bare = is_line and series.marked is None and len(series.x) > _MOST_MARKERS
    line: Line2D = axes.plot(
        *(values for values in (series.x, series.y, series.z) if values is not None),
        color=colour,
        linestyle=_LINE_STYLES.get(series.style, "none"),
        marker=None if is_bare else marker,
        markevery=None if series.marked is None else list(series.marked),
        markerfacecolor="white" if series.style == "hollow" else colour,
        # Of points that coincide, the earlier series shows, which is usually the better method.
        zorder=3 - len(axes.lines) / 1000 if series.style == "points" else 3,
    )[0]
    return line


def _draw_heat_map(axes: Any, heat_map: HeatMap) -> Any:
    values, shows_shares = np.array(heat_map.values), heat_map.style == "shares"
    axes.set_facecolor(_GREY)
    if shows_shares and values.shape[1] <= _MOST_NUMBERED_CELLS:
        for y, x in np.argwhere(values > 0):
            colour = "white" if values[y, x] > 0.35 * heat_map.highest else "black"
            axes.text(x, y, f"{values[y, x]:.1f}", ha="center", va="center", color=colour, size=8)
    edges = [np.arange(count + 1) - 0.5 for count in values.shape[::-1]]
    # The square root keeps small shares visible beside the large ones.
    scale = PowerNorm(0.5 if shows_shares else 1, 0, heat_map.highest)
    return axes.pcolormesh(*edges, values, cmap="Blues" if shows_shares else "magma_r", norm=scale)


def _label_axes(axes: Any, panel: Panel, width: float) -> None:
    letters = min(45, int(14 * width))
    axes.set(xlabel=_wrapped(panel.x_label, letters), ylabel=_wrapped(panel.y_label, letters))
    if axes.name == "3d":
        axes.set_zlabel(_wrapped(panel.z_label, 30))
        axes.set_box_aspect(None, zoom=0.85)
        axes.locator_params(nbins=4)
        return
    if all(float(x).is_integer() for series in panel.series for x in series.x):
        axes.locator_params("x", integer=True)
    # Names of labels are turned upright, so that more of them fit.
    turns = panel.heat_map and panel.heat_map.style == "shares" and len(panel.x_axis.ticks) > 4
    _scale(axes, "x", panel.x_axis, most_ticks=int(width * (6.1 if turns else 3.2)))
    axes.tick_params("x", labelrotation=90 if turns else 0)
    if n_rows := len(panel.rows):
        most_rows = int(6.1 * width) if panel.heat_map else n_rows
        _scale(axes, "y", Axis(ticks=tuple(enumerate(panel.rows))), most_rows, letters=24)
        axes.set_ylim(n_rows - 0.5, -0.5)
    else:
        _scale(axes, "y", panel.y_axis, most_ticks=15)
    if panel.heat_map:
        axes.grid(visible=False)
        axes.tick_params(labelsize=8 if n_rows < 25 or width <= NARROW else 6)
    elif n_rows:  # lines go between the rows, and not through them
        axes.set_yticks(np.arange(n_rows - 1) + 0.5, minor=True)
        axes.tick_params("y", which="both", length=0, labelsize=8)
        axes.grid(axis="y", visible=False)
        axes.grid(axis="y", which="minor", visible=True)


def _scale(axes: Any, name: str, axis: Axis, most_ticks: int, letters: int = 16) -> None:
    drawn_axis = getattr(axes, f"{name}axis")
    if axis.log:
        axes.set(**{f"{name}scale": "log"})
    if axis.includes:
        corners = np.column_stack([axis.includes, axis.includes])
        axes.update_datalim(corners, updatex=name == "x", updatey=name == "y")
        axes.autoscale(axis=name)
    if axis.ticks:
        places, texts = zip(*axis.ticks[:: math.ceil(len(axis.ticks) / most_ticks)], strict=True)
        # Unlike `set_ticks`, this doesn't widen the view to show them all.
        drawn_axis.set_major_locator(ticker.FixedLocator(places))
        drawn_axis.set_major_formatter(ticker.FixedFormatter([_wrapped(t, letters) for t in texts]))
        drawn_axis.set_minor_locator(ticker.NullLocator())
    elif axis.log:
        low, high = drawn_axis.get_data_interval()
        drawn_axis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if high < 120 * low else (1,))
        )
        drawn_axis.set_major_formatter(lambda x, _: np.format_float_positional(x, 8, trim="-"))
        drawn_axis.set_minor_formatter(ticker.NullFormatter())


def _add_colour_bar(canvas: Canvas, image: Any, heat_map: HeatMap) -> None:
    is_stacked = canvas.get_figwidth() <= NARROW and heat_map.style == "errors"
    canvas.colorbar(
        image,
        ax=canvas.axes[:1] if is_stacked else canvas.axes,
        location="top" if is_stacked else "right",
        label=_wrapped(heat_map.label, 45),
        extend="max" if heat_map.style == "errors" else "neither",
        aspect=30,
    )


def _add_legend(canvas: Canvas, entries: Mapping[str, Line2D]) -> None:
    if not entries:
        return
    letters = int(16 * canvas.get_figwidth())
    labels = [_wrapped(label, letters - 15) for label in entries]
    n_across = min(max(1, letters // (max(map(len, labels)) + 8)), len(labels))
    # Given explicitly, a label that starts with an underscore is shown too.
    canvas.legend(entries.values(), labels, loc="outside lower center", ncols=n_across)
    n_lines = sum(label.count("\n") + 1 for label in labels)
    canvas.set_figheight(canvas.get_figheight() + 0.18 * math.ceil(n_lines / n_across))
