"""What the detection and tracking protocols share: their samples, and how hits are counted."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from facebench import (
    Box,
    Experiment,
    FloatArray,
    Measure,
    Pictures,
    Protocol,
    Samples,
    Scene,
    Setting,
    Split,
    Table,
    TableRow,
)
from facebench.base import Answer, Array, Finder, Kind, Prediction, digest_of, object_array
from facebench_tasks import TimedDetections, run_finder

CASCADE = TableRow("LBP cascade", "cascade", "baseline")
HIT_RULE = (
    "A hit has its centre within 0.35 of the true box's longer side, and is 0.55 to 1.8 times as "
    "large. Every other detection is a false alarm."
)
_STRETCH = 25
"""Intervals resample stretches of this many frames, as neighbours succeed and fail together."""


def _column(name: str, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return np.asarray(prediction.columns[name], dtype=float)


def column_measure(name: str, label: str, column: str = "", **options: Any) -> Measure:
    """Make a metric of one of a prediction's columns, by default the one called `name`."""
    return Measure(name=name, label=label, values=partial(_column, column or name), **options)


FALSE_ALARMS = column_measure(
    "false_alarms", "False alarms", unit="number", better="lower", tolerance=0.05
)
SPEED = column_measure(
    "frames_per_second", "Frames/s", "seconds", unit="number", average="inverse", tolerance=None
)
_TRACKING_METRICS = (
    column_measure("tracked", "Tracked", "hit", tolerance=0.05),
    FALSE_ALARMS,
    SPEED,
)
_TRACKING_TABLE = Table(
    "Following a face, with no first box given",
    (
        TableRow("Multi-view SVMs, Kalman filter", "multiview+kalman"),
        TableRow("Multi-view SVMs, frame by frame", "multiview"),
        TableRow("LBP cascade, Kalman filter", "cascade+kalman", "baseline"),
        TableRow("LBP cascade, frame by frame", "cascade", "baseline"),
    ),
    tuple(metric.name for metric in _TRACKING_METRICS),
    notes=(HIT_RULE,),
)


class FaceFinding(Protocol):
    """A protocol on whole scenes. By default, it follows one face through a `clip_experiment`."""

    task = "tracking"
    kind = "scenes"

    def evaluate(self, finder: Finder, scenes: Array) -> Prediction:
        return count_hits(run_finder(finder, scenes), scenes)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return (_TRACKING_TABLE,)


def count_hits(answer: Answer, scenes: Array) -> Prediction:
    """Compare each scene's detections with its one marked face, if it has one, by `HIT_RULE`."""
    rows = []
    for scene, detections in zip(scenes, answer.predicted, strict=True):
        hits = [row for row in detections if scene.boxes and Box(*row[:4]).hits(scene.boxes[0])]
        surest = max(hits, key=lambda row: row[4], default=np.full(7, np.nan))
        rows.append(
            {
                "hit": float(bool(hits)) if scene.boxes else np.nan,
                "false_alarms": len(detections) - bool(hits),
                "box": surest[:4],
                "pose": surest[5:],
            }
        )
    seconds = answer.seconds if isinstance(answer, TimedDetections) else np.full(len(rows), np.nan)
    return Prediction({"seconds": seconds, **prediction_of(rows).columns})


def prediction_of(rows: Sequence[Mapping[str, object]]) -> Prediction:
    """Turn a row of values for each test sample into columns."""
    return Prediction({name: np.array([row[name] for row in rows]) for name in rows[0]})


def scene_samples(
    training: Sequence[Scene],
    test: Sequence[object],
    names: Sequence[str],
    units: Sequence[str],
    unit_name: str = "people",
) -> Samples:
    """Put the training scenes before the test samples, which have these `names` and `units`."""
    all_units = np.array([*(scene.people[0] for scene in training), *units])
    return Samples(
        data=object_array([*training, *test]),
        kind="scenes",
        names=np.array([*(f"training/{number + 1}" for number in range(len(training))), *names]),
        target=all_units,
        units=all_units,
        unit_name=unit_name,
    )


def scene_setting(name: str, n_training: int, n_test: int, start: int = 0) -> Setting:
    """Train on the first of `scene_samples`, and test `n_test` of the others, from `start` on."""
    return Setting(name, (Split(np.arange(n_training), n_training + start + np.arange(n_test)),))


def clip_experiment(
    title: str, training: Sequence[Scene], frames: Mapping[int, Scene]
) -> Experiment:
    """Follow a face through one clip, whose `frames` are given by their numbers."""
    names = [f"frame {number}" for number in frames]
    stretches = [f"frames from {index - index % _STRETCH + 1}" for index in range(len(frames))]
    unit_name = f"stretches of {_STRETCH} frames"
    return Experiment(
        title=title,
        task="tracking",
        samples=scene_samples(training, list(frames.values()), names, stretches, unit_name),
        settings=(scene_setting("clip", len(training), len(frames)),),
        metrics=_TRACKING_METRICS,
    )


def scenes_fingerprint(scenes: Sequence[Scene]) -> str:
    """Identify scenes by their files' content and their boxes."""
    return digest_of([(scene.encoded, scene.boxes) for scene in scenes])[:16]


def as_jpeg(frame: Pictures) -> bytes:
    """Encode a frame for a `Scene`, at nearly lossless quality."""
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "JPEG", quality=95)
    return buffer.getvalue()
