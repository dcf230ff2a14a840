"""The plots of one setting: the task's curves, time, and errors by pose, subgroup and person."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from matplotlib.ticker import MaxNLocator

from facebench.base.kinds import FloatArray
from facebench.base.samples import Setting
from facebench.base.tables import Axis, Figure, HeatMap, Panel, Series
from facebench.errors import InputError
from facebench.evaluation.cost import MS_PER_IMAGE
from facebench.report.trend_plots import SeriesStyle, score_panel, score_series
from facebench.report.wording import heading_of, leaders_in, scale_of, title_of
from facebench.results.grouping import columns_of
from facebench.results.predictions import confusion_of
from facebench.results.scores import Measured, SettingScores, merit_of
from facebench.results.subgroups import Breakdown, person_column, person_scores

_MOST_SUBGROUPS, _MOST_LABELS, _MOST_PEOPLE = 14, 40, 40
_MOST_ANGLES = 15
"""With more distinct angles than this, pose counts as continuous and is put in bins."""


def setting_plots(scores: SettingScores, labels: Mapping[str, str]) -> Iterator[Figure]:
    """Yield those for which the setting's best methods have the scores, poses or times."""
    methods, remark = leaders_in(scores)
    if not methods:
        return
    outcomes = {labels[method]: scores.rows[method].outcomes for method in methods}
    shown = {method: labels[method] for method in methods}
    curves = scores.run.answers.figures(scores.setting.splits, outcomes)
    for figure in (*curves, *_errors_by_pose(scores, shown), *_times(scores, shown)):
        yield _of_setting(figure, scores.setting, remark)


def subgroup_plots(breakdown: Breakdown, labels: Mapping[str, str]) -> Iterator[Figure]:
    """Plot the subgroups of an undamaged setting, if there are few enough to read."""
    subgroups, setting = breakdown.subgroups, breakdown.whole.setting
    methods, remark = leaders_in(breakdown.whole)
    if not methods or len(subgroups) > _MOST_SUBGROUPS or setting.damage:
        return
    panels, rows = [], tuple(subgroup.value for subgroup in subgroups)
    for metric in breakdown.run.answers.subgroup_metrics or breakdown.run.leading_metrics:
        series = []
        for number, method in enumerate(methods, 1):
            offset = number / (len(methods) + 1) - 0.5
            by_style: dict[SeriesStyle, dict[float, Measured | None]] = {"points": {}}
            for row, subgroup in enumerate(subgroups):
                if score := subgroup.measured(method, metric.name):
                    by_style["points"][row + offset] = score
                    # A point without an interval would otherwise look the most certain.
                    if subgroup.too_small(method, metric.name):
                        by_style.setdefault("hollow", {})[row + offset] = score
            for style, scores in by_style.items():
                upright = score_series(labels[method], scores, metric, style)
                series.append(replace(upright, x=upright.y, y=upright.x))
        panels.append(Panel("", heading_of(metric), breakdown.column, tuple(series), rows=rows))
    title = f"By {breakdown.column}, with 95% intervals"
    yield _of_setting(
        Figure(f"subgroups-{breakdown.column}", title, tuple(panels)), setting, remark
    )


def error_plots(scores: SettingScores, labels: Mapping[str, str]) -> Iterator[Figure]:
    """Plot which labels the best method confuses, and which people the three best find hardest."""
    best = scores.ranking()[:3]
    if not best or not scores.run.answers.predicts_labels:
        return
    if len(np.unique(scores.design.label)) <= _MOST_LABELS:
        yield _of_setting(_confusion(scores, best[0], labels[best[0]]), scores.setting)
    if person_column(scores.run) == "person":
        with suppress(InputError):  # every picture shows another person
            yield _of_setting(_people(scores, best, labels), scores.setting)


def error_by_pose(
    pose: FloatArray, errors: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the yaws, the pitches, and (pitch, yaw) mean errors: NaN where nothing was tested."""
    (yaws, column), (pitches, row) = (np.unique(_binned(a), return_inverse=True) for a in pose.T)
    cells, n_cells = row * len(yaws) + column, len(yaws) * len(pitches)
    counts = np.bincount(cells, minlength=n_cells)
    means = np.bincount(cells, errors, n_cells) / np.where(counts, counts, np.nan)
    return yaws, pitches, means.reshape(len(pitches), len(yaws))


def _binned(angles: FloatArray) -> FloatArray:
    if len(np.unique(angles)) <= _MOST_ANGLES:
        return angles
    step = np.diff(MaxNLocator(_MOST_ANGLES - 3).tick_values(angles.min(), angles.max()))[0]
    return np.asarray(np.round(angles / step) * step + 0.0)  # adding 0 turns -0.0 into 0.0


def _of_setting(figure: Figure, setting: Setting, remark: str = "") -> Figure:
    title = f"{figure.title}: {title_of(setting)}{remark}"
    return replace(figure, name=f"{figure.name}-{setting.name}", title=title)


def _errors_by_pose(scores: SettingScores, labels: Mapping[str, str]) -> Iterator[Figure]:
    answers, columns = scores.run.answers, columns_of(scores.run)
    angles = [columns.get(name, np.array("")) for name in ("yaw", "pitch")]
    if not answers.outputs or any(column.dtype.kind == "U" for column in angles):
        return
    pose = np.column_stack(angles)[scores.design.tested]
    if not (is_known := np.isfinite(pose).all(axis=1)).any():
        return
    grids = {}
    for method, label in labels.items():
        table = scores.predictions(method)
        metric = next(iter(answers.test_scores(table)))
        errors = answers.errors(table) * scale_of(metric)
        yaws, pitches, means = error_by_pose(pose[is_known], errors[is_known])
        grids[label] = means[::-1]
    # All methods share one scale, which a few outliers must not dominate.
    highest = float(np.nanpercentile(list(grids.values()), 98)) or 1.0
    meaning = {"degrees": "Mean error (°)", "rate": "Errors (%)"}.get(metric.unit, metric.label)
    axis = Axis(ticks=tuple(enumerate(f"{yaw:.4g}" for yaw in yaws)))
    rows = tuple(f"{pitch:.4g}" for pitch in pitches[::-1])
    panels = []
    for label, grid in grids.items():
        values = tuple(map(tuple, grid))
        heat_map = HeatMap(values, meaning, highest, missing="No test sample has this pose")
        panels.append(
            Panel(label, "Yaw (°)", "Pitch (°)", (), x_axis=axis, rows=rows, heat_map=heat_map)
        )
    yield Figure("error-by-pose", "Error by pose", tuple(panels))


def _times(scores: SettingScores, labels: Mapping[str, str]) -> Iterator[Figure]:
    metrics = scores.run.leading_metrics
    rows = {method: scores.rows[method] for method in labels}
    x_label = "Milliseconds from file to vector"
    times = {method: ms for method, row in rows.items() if (ms := row.costs.get(MS_PER_IMAGE.name))}
    if not times:
        x_label = "Seconds for one split"
        times = {method: row.mean_seconds for method, row in rows.items() if row.mean_seconds}
    if len(times) < 2:
        return
    axis = Axis(log=True, includes=(min(times.values()) / 2, max(times.values()) * 2))
    panels = []
    for metric in metrics:
        # Every method is listed, so that it keeps its colour.
        points = {
            label: {times[method]: scores.measured(method, metric.name)} if method in times else {}
            for method, label in labels.items()
        }
        panels.append(score_panel("", x_label, metric, points, axis, "points"))
    title = f"{' and '.join(metric.label for metric in metrics)} against time"
    yield Figure("time", title, tuple(panels))


def _confusion(scores: SettingScores, method: str, label: str) -> Figure:
    names, counts = confusion_of(scores.predictions(method))
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    heat_map = HeatMap(tuple(map(tuple, shares)), "Share of the true label (%)", 100, "shares")
    axis, rows = Axis(ticks=tuple(enumerate(names))), tuple(names[: len(counts)])
    panel = Panel("", "Predicted", "True", (), x_axis=axis, rows=rows, heat_map=heat_map)
    return Figure("confusion", f"Confusion matrix of {label}", (panel,))


def _people(scores: SettingScores, methods: list[str], labels: Mapping[str, str]) -> Figure:
    metric = scores.run.metrics[0]
    names, values = person_scores(scores, "person", methods, metric.name)
    tested = np.flatnonzero(~np.isnan(values[:, 0]))
    shown = sorted(tested, key=lambda person: merit_of(values[person, 0], metric))[:_MOST_PEOPLE]
    leaders = leaders_in(scores)[0]  # each keeps the colour that it has in the other plots
    series = []
    for method, column in zip(methods, values[shown].T, strict=True):
        points = Series.of(labels[method], column * scale_of(metric), range(len(shown)))
        series.append(replace(points, style="points", look=leaders.index(method)))
    rows = tuple(names[person] for person in shown)
    panel = Panel("", heading_of(metric), "", tuple(series), rows=rows)
    hardest = f"the hardest {len(shown)} of {len(tested):,} people"
    who = "each person" if len(shown) == len(tested) else hardest
    return Figure("people", f"{metric.label} of {who}", (panel,))
