"""The task of finding the faces in whole images."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facebench import (
    Detector,
    Experiment,
    FloatArray,
    InputError,
    Method,
    Protocol,
    Samples,
    Split,
    Task,
)
from facebench.base import (
    Answer,
    Array,
    Axis,
    Figure,
    Finder,
    Head,
    Panel,
    Prediction,
    Request,
    Row,
    object_array,
)
from facebench.tasks import DetectorHead
from facebench_tasks.detection.images import match
from facebench_tasks.detection.metrics import (
    AP_BY_SIZE,
    DETECTION_METRICS,
    MATCHED_COLUMNS,
    curve_series,
)

_PERCENT = Axis(includes=(0, 100))


@dataclass(frozen=True, kw_only=True)
class TimedDetections(Answer):
    """What a finder gave for some scenes.

    For each scene, `predicted` holds an (n_detections, 7) array of x, y, width, height, confidence,
    yaw and pitch.
    """

    seconds: FloatArray
    """(n_scenes,): the time for each, with its decoding."""


def run_finder(finder: Finder, scenes: Array) -> TimedDetections:
    """Run a detector, and any tracker, through scenes in their order.

    Parameters
    ----------
    finder
        Already fitted.
    scenes : (n_scenes,) of `facebench.Scene`

    Returns
    -------
    TimedDetections
    """
    finder.detector.detect(scenes[0].frame())  # loads any compiled code before the clock starts
    detections, times = [], [time.perf_counter()]
    for faces in finder.follow(scene.frame() for scene in scenes):
        times.append(time.perf_counter())
        rows = [(*face.box, face.confidence, face.yaw, face.pitch) for face in faces.values()]
        detections.append(np.array(rows, float).reshape(len(rows), 7))
        if not np.isfinite(detections[-1][:, :5]).all():
            raise InputError("the detector gave a box or a confidence that is NaN or infinite")
    return TimedDetections(object_array(detections), seconds=np.diff(times))


class FaceDetection(Task):
    """Where the faces are in an image. A method is one detector.

    Your own data is a manifest with a row for each box, or COCO's JSON. A detection is a hit if its
    intersection over union with a face is at least 0.5.
    """

    name = "detection"
    title = "Detection"
    roles = (Detector,)
    metrics = (*DETECTION_METRICS, *AP_BY_SIZE)

    def read_data(self, file: Path, pictures: Path, request: Request) -> Experiment:
        from facebench_tasks.detection.annotations import read_experiment  # imports pandas

        return read_experiment(file, pictures, request)

    def read_predictions(self, path: Path, samples: Samples) -> Array:
        """Read a table of boxes, COCO's results, or WIDER's folder of text files."""
        from facebench_tasks.detection.predictions import read_detections

        return read_detections(path, samples)

    def head(self, method: Method) -> Head:
        return DetectorHead(*method.head_parts)

    def trains(self, method: Method) -> bool:
        return any(isinstance(part, Detector) and part.learns for part in method.head_parts)

    def training_targets(self, samples: Samples, split: Split) -> Array:
        """Give no targets, since a scene carries its own boxes."""
        return np.empty((len(samples), 0))

    def query(
        self, method: Method, protocol: Protocol, samples: Samples, split: Split
    ) -> Callable[[Finder, Array], Any]:
        return run_finder

    def record(self, answer: Answer, samples: Samples, split: Split) -> Prediction:
        """Sort each image's boxes into hits, misses and false positives."""
        matched = zip(*map(match, answer.predicted, samples.data[split.test]), strict=True)
        columns = zip(MATCHED_COLUMNS, matched, strict=True)
        return Prediction({name: object_array(list(boxes)) for name, boxes in columns})

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        """Plot the precision-recall curves of each setting's first split."""
        panels = []
        for setting in experiment.settings:
            series = tuple(
                curve_series(row.method, outcome.columns)
                for row in rows
                for outcome in row.outcomes[:1]
                if row.setting == setting.name and "hits" in outcome.columns
            )
            if series:
                labels = setting.name, "Recall (%)", "Precision (%)"
                panels.append(Panel(*labels, series, x_axis=_PERCENT, y_axis=_PERCENT))
        return (Figure("precision-recall", "Precision and recall", tuple(panels), shares_y=True),)
