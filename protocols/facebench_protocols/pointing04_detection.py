"""Finding the faces of unseen people in Pointing'04's whole pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facebench import (
    Experiment,
    FloatArray,
    Measure,
    Protocol,
    Samples,
    Scene,
    SceneSource,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import Answer, Figure, Judge, Kind, Panel, Prediction, Request, Row
from facebench_protocols.finding import (
    CASCADE,
    FALSE_ALARMS,
    HIT_RULE,
    SPEED,
    column_measure,
    count_hits,
    scene_samples,
    scene_setting,
    scenes_fingerprint,
)
from facebench_protocols.lfw import LFW_A
from facebench_protocols.loading import angle_columns, series_of
from facebench_protocols.pointing04 import POINTING04, records
from facebench_protocols.qmul import LI_2000
from facebench_protocols.scenes import (
    LAST_TRAINING_PERSON,
    lfw_scenes,
    pointing_name,
    pointing_scene,
    training_scenes,
)

_LARGEST_PITCH = 30


def _true_poses(samples: Samples, split: Split) -> FloatArray:
    return np.array([scene.pose[0] for scene in samples.data[split.test]])


def _hits_within(
    least: int, most: int, samples: Samples, split: Split, prediction: Prediction
) -> FloatArray:
    turn = np.abs(_true_poses(samples, split)[:, 0])
    return np.where((least <= turn) & (turn <= most), prediction.columns["hit"], np.nan)


def _angle_error(axis: int, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return np.asarray(np.abs(prediction.columns["pose"] - _true_poses(samples, split))[:, axis])


_OVERALL = (
    column_measure("hit_rate", "Hits", "hit", tolerance=0.02),
    FALSE_ALARMS,
    *(
        Measure(
            name=f"{angle}_mae",
            label=f"{angle.title()} MAE",
            unit="degrees",
            better="lower",
            tolerance=1.0,
            values=partial(_angle_error, axis),
        )
        for axis, angle in enumerate(("yaw", "pitch"))
    ),
    SPEED,
)
_BY_YAW = tuple(
    Measure(
        name=f"hit_rate_yaw_{least}_{most}",
        label=f"{least}° to {most}°",
        tolerance=0.04,
        values=partial(_hits_within, least, most),
    )
    for least, most in ((0, 15), (30, 45), (60, 90))
)
_ROWS = (TableRow("Multi-view SVMs", "multiview"), CASCADE)


class Pointing04Detection(Protocol, SceneSource):
    """Face detection from profile to profile.

    Detectors train on Pointing'04's people 1 to 10 and on LFW-a. They are tested on the 650
    pictures of people 11 to 15 with pitch within ±30°. `facebench video train` takes all 15 people.
    """

    name = "pointing04-detection"
    task = "detection"
    kind = "scenes"
    data_sets = (POINTING04, LFW_A)
    citations = (LI_2000, POINTING04.citation, LFW_A.citation)

    def load(self, request: Request) -> Experiment:
        listed = records(POINTING04.locate(request.data))
        training, note = training_scenes(listed)
        unseen = [
            record
            for record in listed
            if record.person > LAST_TRAINING_PERSON and abs(record.pose[1]) <= _LARGEST_PITCH
        ]
        samples = scene_samples(
            training,
            [pointing_scene(record) for record in unseen],
            [record.path.name for record in unseen],
            [pointing_name(record) for record in unseen],
        )
        poses = np.array([[np.nan] * 2] * len(training) + [record.pose for record in unseen], float)
        return Experiment(
            title="Face detection on Pointing'04",
            task="detection",
            samples=replace(samples, columns=angle_columns(poses)),
            settings=(scene_setting("unseen-people", len(training), len(unseen)),),
            metrics=_OVERALL + _BY_YAW,
            fingerprint=scenes_fingerprint(list(samples.data)),
            notes=(note,),
        )

    def record(
        self, judge: Judge, answer: Answer, samples: Samples, split: Split, setting: Setting
    ) -> Prediction:
        """Count hits as tracking does, which allows for any convention of drawing boxes."""
        return count_hits(answer, samples.data[split.test])

    def scenes(self, request: Request) -> Sequence[Scene]:
        return [*map(pointing_scene, records(POINTING04.locate(request.data))), *lfw_scenes()]

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        notes = (
            HIT_RULE,
            "False alarms are counted per picture. Pose errors are measured on the hits only.",
        )
        return (
            Table("Detection", _ROWS, tuple(metric.name for metric in _OVERALL), notes=notes),
            Table("Hits by yaw, to either side", _ROWS, tuple(metric.name for metric in _BY_YAW)),
        )

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        yaws = _true_poses(experiment.samples, experiment.settings[0].splits[0])[:, 0]
        angles = np.unique(yaws)
        series = tuple(
            series_of(row.method, (angles, [100 * hits[yaws == angle].mean() for angle in angles]))
            for row in rows
            for hits in (outcome.columns["hit"] for outcome in row.outcomes)
        )
        panel = Panel("", "Yaw (degrees)", "Hits (%)", series)
        return (Figure("hits-by-yaw", "Faces found, by yaw", (panel,)),) if series else ()
