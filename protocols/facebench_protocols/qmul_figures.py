"""Faces and clips in LDA space (Li et al. 2000, Figures 2, 3 and 6), and accuracy against time.

The examples are the first people and the first clip of the first split, whatever they show.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from facebench import Experiment, FloatArray, Samples, Split, Table, pipeline
from facebench.base import Figure, IntArray, Panel, Row, Series
from facebench_protocols.loading import angles_of, series_of
from facebench_protocols.qmul_galleries import is_novel, is_prototype

PAPERS_METHOD = "lda+trajectory"
FRAMES = 30

_AXES = ("LDA 1", "LDA 2", "LDA 3")


def trajectory_figures(experiment: Experiment, rows: Sequence[Row], table: Table) -> list[Figure]:
    """Draw the run's accuracy by frame and, if it has the paper's method, the paper's figures."""
    samples, split = experiment.samples, experiment.settings[0].splits[0]
    figures = [_growth(rows, table)] if any(row.outcomes for row in rows) else []
    if any(row.chain == PAPERS_METHOD and row.outcomes for row in rows):
        space = _Space(samples, split)
        if space.features.shape[1] >= len(_AXES):
            figures += [_distribution(space), _virtual_views(space), _matching(space)]
    return figures


class _Space:
    """All samples in the LDA space of one split, at the method's default parameters."""

    def __init__(self, samples: Samples, split: Split) -> None:
        assert samples.context is not None
        self.samples, self.split, self.context = samples, split, samples.context
        self.people, self.pose = samples.target, angles_of(samples)
        self._method = pipeline(PAPERS_METHOD)
        lda = self._method[:-1].fit(samples.data[split.train], self.people[split.train])
        self.features: FloatArray = lda.transform(samples.data)

    def views_of(self, person: str) -> IntArray:
        """Return the rows of all the stills of a known person."""
        return np.extract(self.people[self.split.train] == person, self.split.train)

    def matcher(self, gallery: IntArray, rule: str = "trajectory") -> Any:
        """Enrol some rows, in place of any that were enrolled before."""
        matcher = self._method[-1].set_params(rule=rule)
        return matcher.fit(self.features[gallery], self.people[gallery], self.context[gallery])


def _in_space(title: str, series: Iterable[Series]) -> Panel:
    return Panel(title, _AXES[0], _AXES[1], tuple(series), _AXES[2])


def _growth(rows: Sequence[Row], table: Table) -> Figure:
    labels = {
        f"{row.method} [{', '.join(row.parameters)}]" if row.parameters else row.method: row.label
        for row in table.rows
    }
    frames = np.arange(1, FRAMES + 1)
    series = []
    for row in (row for row in rows if row.outcomes):
        correct = np.concatenate([outcome.values["accuracy"] for outcome in row.outcomes])
        rates = 100 * correct.reshape(-1, FRAMES).mean(axis=0)
        series.append(series_of(labels.get(row.method, row.method), (frames, rates)))
    panel = Panel("", "Frame", "Recognised (%)", tuple(series))
    return Figure("accuracy-by-frame", "Accuracy as the clip grows", (panel,))


def _distribution(space: _Space) -> Figure:
    clouds, paths = [], []
    for number, person in enumerate(np.unique(space.people[space.split.train])[:3], 1):
        views = space.views_of(person)
        level = views[space.pose[views, 1] == 0]
        level = level[np.argsort(space.pose[level, 0])]
        clouds.append(series_of(f"Person {number}", space.features[views, :3].T, "points"))
        paths.append(series_of(f"Person {number}", space.features[level, :3].T))
    panels = (_in_space("All views", clouds), _in_space("Yaw −90° to 90°, pitch 0°", paths))
    return Figure("lda-space", "Three known people in LDA space (Figure 2)", panels)


def _virtual_views(space: _Space) -> Figure:
    views = space.views_of(space.people[space.split.train[0]])
    poses = space.pose[views]
    matcher = space.matcher(views[is_prototype(poses, 15)])
    both = {"Real": space.features[views], "Virtual": matcher.virtual_views(poses)[0]}
    panels = tuple(
        Panel(
            f"{kind}: {axis}",
            "Yaw (°)",
            "Pitch (°)",
            (series_of(kind, (*poses.T, features[:, index]), "surface"),),
            axis,
        )
        for index, axis in enumerate(_AXES)
        for kind, features in both.items()
    )
    return Figure("virtual-views", "Real views, and virtual ones from 15 (Figure 3)", panels)


def _matching(space: _Space) -> Figure:
    split = space.split
    start = int(is_novel(space.samples, split).argmax())
    clip = split.test[start : start + FRAMES]
    features, context = space.features[clip], space.context[clip]
    distances = {
        title: -space.matcher(split.reference, rule).decision_function(features, context)
        for title, rule in (("Each frame alone", "single"), ("Weighted mean so far", "trajectory"))
    }
    matcher = space.matcher(split.reference)
    true = int(np.searchsorted(matcher.classes_, space.people[clip[0]]))
    rivals = [k for k in distances["Weighted mean so far"][-1].argsort() if k != true][:4]
    shown = {"True person": true} | {f"Rival {n}": k for n, k in enumerate(rivals, 1)}

    models = matcher.virtual_views(context.pose)[..., :3]
    paths = [series_of(label, models[k].T, "dashed") for label, k in list(shown.items())[:3]]
    poses = (
        series_of("The clip", space.pose[clip].T),
        series_of("Its pose as given to the matcher", context.pose.T, "points"),
    )
    panels = [
        Panel("Head movement", "Yaw (°)", "Pitch (°)", poses),
        _in_space("Trajectories", [*paths, series_of("The clip", features[:, :3].T)]),
    ]
    frames = np.arange(1, FRAMES + 1)
    for title, values in distances.items():
        curves = tuple(
            series_of(label, (frames, values[:, k]), "line" if k == true else "dashed")
            for label, k in shown.items()
        )
        panels.append(Panel(title, "Frame", "Distance", curves))
    return Figure("matching", "One clip and its nearest rivals (Figure 6)", tuple(panels))
