"""Plots of for whom a method fails: subgroups, confused labels, and people."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

from facebench.base.samples import Setting
from facebench.errors import InputError
from facebench.report.drawing import Plot, is_narrow, legend, look, panels, wrapped
from facebench.report.leaders import best_of, merits_in
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.confusion import (
    NO_FACE,
    confusion_of,
    person_column,
    person_scores,
    predicts_labels,
)
from facebench.results.subgroups import Breakdown, breakdowns_of

_MOST_SUBGROUPS, _MOST_LABELS, _MOST_PEOPLE = 14, 40, 40
_MOST_NUMBERED = 10
"""A larger confusion matrix has no room for numbers in its cells."""


def subgroup_plots(analysis: Analysis, labels: Mapping[str, str]) -> Iterator[Plot]:
    """Plot each ``--by`` column, and the first setting's confusions and people, if readable."""
    for breakdown in breakdowns_of(analysis):
        merits = merits_in(analysis, breakdown.setting.name)
        if merits and len(breakdown.subgroups) <= _MOST_SUBGROUPS and not breakdown.setting.damage:
            yield _subgroups(breakdown, merits, labels)
    setting = analysis.run.settings[0]
    merits = merits_in(analysis, setting.name)
    best = sorted(merits, key=merits.__getitem__, reverse=True)[:3]
    if best and predicts_labels(analysis.run, analysis.rows[setting.name, best[0]]):
        yield from _confusion(analysis, setting, best[0], labels[best[0]])
        if person_column(analysis.run) == "person":
            with suppress(InputError):  # every picture shows another person
                yield _people(analysis, setting, best, labels)


def _subgroups(whole: Breakdown, merits: Mapping[str, float], labels: Mapping[str, str]) -> Plot:
    methods, remark = best_of(merits)
    metrics = [*whole.metrics.values()][:2] if whole.of_pairs else whole.run.leading_metrics
    setting, column, count = whole.setting.name, whole.grouping.column, len(whole.subgroups)

    def paint(canvas: Canvas) -> None:
        entries, any_hollow = {}, False
        all_axes = panels(canvas, [""] * len(metrics))
        canvas.set_figheight(
            canvas.get_figheight() * max(0.7, count * max(len(methods) + 2, 4) / 45)
        )
        for axes, metric in zip(all_axes, metrics, strict=True):
            axes.set(xlabel=heading_of(metric), ylim=(count - 0.5, -0.5))
            axes.set_ylabel(wrapped(column, 40))
            axes.set_yticks(range(count), [wrapped(own.value, 18) for own in whole.subgroups])
            axes.set_yticks(np.arange(count - 1) + 0.5, minor=True)
            axes.tick_params(axis="y", which="both", length=0)
            axes.grid(axis="y", visible=False)
            axes.grid(axis="y", which="minor", visible=True)
            for index, method in enumerate(methods):
                found = (s.measured(setting, method, metric.name) for s in whole.subgroups)
                scores = [(f.value, f.low, f.high) if f else (None,) * 3 for f in found]
                value, low, high = np.array(scores, float).T * scale_of(metric)
                y = np.arange(count) + (index + 1) / (len(methods) + 1) - 0.5
                axes.hlines(y, low, high, color=look(index)["color"], linewidth=0.9)
                (entries[labels[method]],) = axes.plot(value, y, linestyle="none", **look(index))
                # A point without an interval would otherwise look the most certain.
                hollow = [own.too_small(method, metric.name) for own in whole.subgroups]
                axes.plot(value[hollow], y[hollow], linestyle="none", mfc="white", **look(index))
                any_hollow |= not np.isnan(value[hollow]).all()
        if any_hollow:
            entries["Too small to judge"] = Line2D([], [], ls="none", marker="o", c="grey", mfc="w")
        legend(canvas, entries)

    title = f"By {column}, with 95% intervals: {title_of(whole.setting)}{remark}"
    return Plot(f"subgroups-{column}-{setting}", title, paint)


def _confusion(analysis: Analysis, setting: Setting, method: str, label: str) -> Iterator[Plot]:
    if len(np.unique(analysis.designs[setting.name].label)) > _MOST_LABELS:
        return
    names, counts = confusion_of(analysis.run, analysis.rows[setting.name, method])
    true = names[:-1] if names[-1] == NO_FACE else names
    totals = counts[: len(true)].sum(axis=1, keepdims=True)
    shares = 100 * counts[: len(true)] / np.maximum(totals, 1)
    numbered = len(names) <= _MOST_NUMBERED

    def paint(canvas: Canvas) -> None:
        (axes,) = panels(canvas, [""])
        canvas.set_figheight(min(2.2 + 0.25 * len(true), 0.9 * canvas.get_figwidth()))
        # The square root keeps rare confusions visible beside the diagonal.
        image = axes.pcolormesh(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
        size, turn = (8, 0 if len(names) < 5 else 90) if numbered else (6, 90)
        short = [wrapped(name, 24) for name in names]
        # On a phone, fewer labels are better than smaller ones.
        size, step = (8, -(-len(names) // 16)) if is_narrow(canvas) else (size, 1)
        axes.set_xticks(np.arange(0.5, len(names), step), short[::step], size=size, rotation=turn)
        axes.set_yticks(np.arange(0.5, len(true), step), short[: len(true) : step], size=size)
        axes.set(xlabel="Predicted", ylabel="True", ylim=(len(true), 0))
        axes.grid(visible=False)
        for (y, x), share in np.ndenumerate(shares) if numbered else ():
            colour = "white" if share > 35 else "black"
            text = f"{share:.1f}" if share else ""
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, fontsize=8)
        canvas.colorbar(image, ax=axes, label="Share of the true label (%)", aspect=30)

    title = f"Confusion matrix of {label}: {title_of(setting)}"
    yield Plot(f"confusion-{setting.name}", title, paint)


def _people(
    analysis: Analysis, setting: Setting, methods: list[str], labels: Mapping[str, str]
) -> Plot:
    metric = analysis.run.metrics[0]
    names, scores = person_scores(analysis, "person", setting.name, methods, metric.name)
    tested = np.flatnonzero(~np.isnan(scores[:, 0]))
    merit = scores[tested, 0] * (-1 if metric.better == "lower" else 1)
    shown = tested[np.argsort(merit, kind="stable")][:_MOST_PEOPLE]
    drawn = best_of(merits_in(analysis, setting.name))[0]  # whose colours the other plots show

    def paint(canvas: Canvas) -> None:
        (axes,) = panels(canvas, [""])
        canvas.set_figheight(1 + 0.13 * len(shown))
        axes.set(xlabel=heading_of(metric), ylim=(len(shown) - 0.5, -0.5))
        axes.set_yticks(range(len(shown)), [wrapped(names[i], 40) for i in shown], fontsize=8)
        entries = {}
        for index, (method, own) in enumerate(zip(methods, scores[shown].T, strict=True)):
            style = {"linestyle": "none", "zorder": 9 - index, **look(drawn.index(method))}
            (entries[labels[method]],) = axes.plot(own * scale_of(metric), range(len(own)), **style)
        legend(canvas, entries)

    hardest = f"the hardest {len(shown)} of {len(tested):,} people"
    who = "each person" if len(shown) == len(tested) else hardest
    return Plot(f"people-{setting.name}", f"{metric.label} of {who}: {title_of(setting)}", paint)
