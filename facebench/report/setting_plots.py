"""The plots of one setting: CMC, ROC, error by pose, and scores against time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from facebench.base.kinds import FloatArray
from facebench.base.rows import Outcome, Row
from facebench.base.samples import Setting
from facebench.report.drawing import Plot, is_narrow, legend, look, panels
from facebench.report.leaders import best_of, merits_in
from facebench.report.pair_plots import pair_plots
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results import curves
from facebench.results.analysis import Analysis

_UNTESTED = "0.85"
_ANGLES = ("yaw", "pitch")
MOST_ANGLES = 15
"""With more distinct angles than this, pose counts as continuous and is put in bins."""


def setting_plots(analysis: Analysis, setting: Setting, labels: Mapping[str, str]) -> list[Plot]:
    """Return those for which the setting's rows have the scores, poses or times."""
    shown = _Shown.of(analysis, setting, labels)
    return [
        *pair_plots(shown.rows, shown.names),
        *_cmc(shown),
        *_roc(shown),
        *_pose_errors(shown),
        *_time(shown),
    ]


@dataclass(frozen=True)
class _Shown:
    """The rows of one setting that its plots show."""

    analysis: Analysis
    setting: Setting
    rows: Mapping[str, Row]
    """By their labels."""
    remark: str

    @classmethod
    def of(cls, analysis: Analysis, setting: Setting, labels: Mapping[str, str]) -> "_Shown":
        methods, remark = best_of(merits_in(analysis, setting.name))
        rows = {labels[method]: analysis.rows[setting.name, method] for method in methods}
        return cls(analysis, setting, rows, remark)

    def of_known_people(self) -> Iterator[list[Outcome]]:
        splits = self.setting.splits
        return (curves.without_strangers(row.outcomes, splits) for row in self.rows.values())

    def names(self, name: str, title: str) -> tuple[str, str]:
        return f"{name}-{self.setting.name}", f"{title}: {title_of(self.setting)}{self.remark}"


def _cmc(shown: _Shown) -> Iterator[Plot]:
    labels = shown.analysis.run.labels
    reference = shown.setting.splits[0].reference
    if labels is None or (n_ranks := min(50, len(np.unique(labels[reference])))) < 3:
        return
    found = [curves.cmc(outcomes, n_ranks) for outcomes in shown.of_known_people()]

    def paint(canvas: Canvas) -> None:
        (axes,) = panels(canvas, [""])
        axes.set(xlabel="Rank", ylabel="Identified within this rank (%)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        ranks, every = np.arange(1, n_ranks + 1), max(1, n_ranks // 10)
        entries = {
            label: axes.plot(ranks, 100 * curve, markevery=every, **look(index))[0]
            for index, (label, curve) in enumerate(zip(shown.rows, found, strict=True))
            if curve is not None
        }
        legend(canvas, entries)

    if any(curve is not None for curve in found):
        yield Plot(*shown.names("cmc", "Cumulative match characteristic"), paint)


def _roc(shown: _Shown) -> Iterator[Plot]:
    found = [curves.roc(outcomes) for outcomes in shown.of_known_people()]

    def paint(canvas: Canvas) -> None:
        (axes,) = panels(canvas, [""])
        axes.set(xlabel="False accepts (%)", ylabel="True accepts (%)", xscale="log")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        entries = {}
        for index, (label, curve) in enumerate(zip(shown.rows, found, strict=True)):
            if curve:
                x, y = 100 * curve.false_accepts[1:], 100 * curve.true_accepts[1:]
                rate = curve.equal_error_rate
                equal = [int(np.abs(x - 100 * rate).argmin())]
                (line,) = axes.plot(x, y, markevery=equal, **look(index))
                entries[f"{label}: EER {rate:.1%}"] = line
        legend(canvas, entries)

    if any(found):
        yield Plot(
            *shown.names("roc", "ROC of the classifier's scores, with the equal error rate marked"),
            paint,
        )


def error_by_pose(
    pose: FloatArray, errors: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the yaws, the pitches, and (pitch, yaw) mean errors: NaN where nothing was tested."""
    centres, places = [], []
    for angles in pose.T:
        if len(np.unique(angles)) > MOST_ANGLES:
            step = np.diff(MaxNLocator(MOST_ANGLES - 3).tick_values(angles.min(), angles.max()))[0]
            angles = np.round(angles / step) * step + 0.0
        centre, place = np.unique(angles, return_inverse=True)
        centres.append(centre)
        places.append(place)
    yaws, pitches = centres
    cells, size = places[1] * len(yaws) + places[0], len(yaws) * len(pitches)
    counts = np.bincount(cells, minlength=size)
    means = np.bincount(cells, errors, size) / np.where(counts, counts, np.nan)
    return yaws, pitches, means.reshape(len(pitches), len(yaws))


def _pose_errors(shown: _Shown) -> Iterator[Plot]:
    run = shown.analysis.run
    rows = {
        label: row
        for label, row in shown.rows.items()
        if all("predicted" in outcome.columns for outcome in row.outcomes)
    }
    angles = dict(run.columns)
    if run.labels is None:
        angles |= zip(run.target_names, run.target.reshape(len(run.target), -1).T, strict=False)
    if not rows or any(name not in angles or angles[name].dtype.kind == "U" for name in _ANGLES):
        return
    tested = shown.analysis.designs[shown.setting.name].tested
    pose = np.column_stack([angles[name] for name in _ANGLES])[tested]
    known, lead = np.isfinite(pose).all(axis=1), run.metrics[0]
    if not known.any():
        return
    maps = []
    for row in rows.values():
        errors = shown.analysis.errors(row)[1] * scale_of(lead)
        yaws, pitches, means = error_by_pose(pose[known], errors[known])
        maps.append(means)

    def paint(canvas: Canvas) -> None:
        all_axes = panels(canvas, list(rows))
        canvas.set_figheight(canvas.get_figheight() * 0.75 + 0.7 * is_narrow(canvas))
        # One scale for all methods, which a few outliers must not dominate.
        top = float(np.nanpercentile(maps, 98)) or 1.0
        every = 1 + len(yaws) // (8 if len(rows) > 1 or is_narrow(canvas) else 16)
        for axes, means in zip(all_axes, maps, strict=True):
            image = axes.pcolormesh(means, cmap="magma_r", vmin=0, vmax=top)
            across = [f"{yaw:.4g}" for yaw in yaws[::every]]
            axes.set_xticks(np.arange(len(yaws))[::every] + 0.5, across, fontsize=8)
            axes.set_yticks(
                np.arange(len(pitches)) + 0.5, [f"{p:.4g}" for p in pitches], fontsize=8
            )
            axes.set(xlabel="Yaw (°)", facecolor=_UNTESTED)
            if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
                axes.set_ylabel("Pitch (°)")
            axes.title.set_fontsize(9)
            axes.grid(visible=False)
        label = {"degrees": "Mean error (°)", "rate": "Errors (%)"}.get(lead.unit, lead.label)
        side = "top" if is_narrow(canvas) else "right"
        beside = all_axes[:1] if is_narrow(canvas) else all_axes
        canvas.colorbar(image, ax=beside, label=label, extend="max", aspect=30, location=side)
        if np.isnan(maps).any():
            swatch = Line2D([], [], color=_UNTESTED, linewidth=8, solid_capstyle="butt")
            legend(canvas, {"No test sample has this pose": swatch})

    yield Plot(*shown.names("error-by-pose", "Error by pose"), paint)


def _time(shown: _Shown) -> Iterator[Plot]:
    metrics = shown.analysis.run.leading_metrics
    seconds = [float(np.mean([o.seconds for o in row.outcomes])) for row in shown.rows.values()]

    def paint(canvas: Canvas) -> None:
        entries = {}
        for axes, metric in zip(panels(canvas, [""] * len(metrics)), metrics, strict=True):
            axes.set(xlabel="Seconds for one split", ylabel=heading_of(metric), xscale="log")
            for index, ((label, row), x) in enumerate(
                zip(shown.rows.items(), seconds, strict=True)
            ):
                found = shown.analysis.measured(row.setting, row.method, metric.name)
                if found and x:
                    scores = np.array([found.value, found.low, found.high], dtype=float)
                    value, low, high = scores * scale_of(metric)
                    axes.vlines(x, low, high, color=look(index)["color"], linewidth=0.8)
                    (entries[label],) = axes.plot(x, value, linestyle="none", **look(index))
            timed = list(filter(None, seconds))
            axes.set_xlim(min(timed) / 2, max(timed) * 2)
            subs = (1, 2, 5) if max(timed) < 30 * min(timed) else (1,)
            axes.xaxis.set_major_locator(LogLocator(subs=subs))
            axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        legend(canvas, entries)

    if np.count_nonzero(seconds) > 1:
        title = f"{' and '.join(metric.label for metric in metrics)} against time"
        yield Plot(*shown.names("time", title), paint)
