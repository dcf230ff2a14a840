"""The plots of verification: ROC, DET, and the distributions of the scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter
from scipy.special import ndtri

from facebench.base.kinds import FloatArray
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import Row
from facebench.report.drawing import Plot, legend, look, panels
from facebench.tasks.roc import Roc

_POINTS = 200
_BINS = 60
_DET_TICKS = np.array([0.0001, 0.001, 0.01, 0.1, 1, 5, 20, 40, 60, 80])


def pair_plots(rows: Mapping[str, Row], name: Callable[[str, str], tuple[str, str]]) -> list[Plot]:
    """Plot those of some labelled rows that have pairs. `name` completes a name and a title."""
    scored = {
        label: [o.pairs for o in row.outcomes if o.pairs is not None] for label, row in rows.items()
    }
    scored = {method: splits for method, splits in scored.items() if splits}
    if not scored:
        return []
    curves = {method: mean_roc(splits) for method, splits in scored.items()}
    return [
        Plot(*name("roc", "ROC"), partial(_paint_roc, curves)),
        Plot(*name("det", "Detection error trade-off"), partial(_paint_det, curves)),
        Plot(
            *name("scores", "Scores of genuine and impostor pairs"), partial(_paint_scores, scored)
        ),
    ]


def mean_roc(splits: Sequence[ScoredPairs]) -> tuple[FloatArray, FloatArray]:
    """Average the splits' true accept rates at equal false accept rates, as the tables do."""
    curves = [Roc.of(pairs) for pairs in splits]
    false_accepts = np.geomspace(1 / min(curve.n_impostors for curve in curves), 1, _POINTS)
    rates = [curve.true_accepts[list(map(curve.place_of, false_accepts))] for curve in curves]
    return false_accepts, np.mean(rates, axis=0)


def _paint_roc(curves: Mapping[str, tuple[FloatArray, FloatArray]], canvas: Canvas) -> None:
    (axes,) = panels(canvas, [""])
    axes.set(xlabel="False accept rate (%)", ylabel="True accept rate (%)", xscale="log")
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda x, _: np.format_float_positional(x, 8, trim="-"))
    )
    lines = {
        method: axes.plot(100 * x, 100 * y, markevery=_POINTS // 8, **look(index))[0]
        for index, (method, (x, y)) in enumerate(curves.items())
    }
    legend(canvas, lines)


def _paint_det(curves: Mapping[str, tuple[FloatArray, FloatArray]], canvas: Canvas) -> None:
    (axes,) = panels(canvas, [""])
    axes.set(xlabel="False accept rate (%)", ylabel="False reject rate (%)")
    lines = {
        method: axes.plot(
            ndtri(x),
            ndtri(np.maximum(1 - y, _DET_TICKS[2] / 100)),
            markevery=_POINTS // 8,
            **look(index),
        )[0]
        for index, (method, (x, y)) in enumerate(curves.items())
    }
    limits = axes.get_xlim()[0], ndtri(0.6), *axes.get_ylim()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_DET_TICKS / 100), [f"{tick:g}" for tick in _DET_TICKS])
    axes.axis((min(limits[0], -1), limits[1], min(limits[2], -1), max(limits[3], 0)))
    legend(canvas, lines)


def _paint_scores(scored: Mapping[str, Sequence[ScoredPairs]], canvas: Canvas) -> None:
    lines = {}
    for axes, splits in zip(panels(canvas, list(scored)), scored.values(), strict=True):
        pairs = ScoredPairs.joined(splits)
        pairs = pairs.take(~pairs.failed_to_acquire)
        edges = np.histogram_bin_edges(pairs.scores.astype(float), _BINS)
        for index, (label, kind) in enumerate(
            {"Genuine": pairs.same, "Impostor": ~pairs.same}.items()
        ):
            shares = np.histogram(pairs.scores[kind], edges, weights=pairs.weights[kind])[0]
            centres, colour = (edges[:-1] + edges[1:]) / 2, look(index)["color"]
            (lines[label],) = axes.plot(centres, 100 * shares / shares.sum(), color=colour)
        axes.set(xlabel="Score")
        axes.title.set_fontsize(8)
    canvas.supylabel("Share of the pairs of its kind (%)", fontsize=9)
    legend(canvas, lines)
