"""Predicting the yaw and the pitch of a head."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from facebench.base.kinds import Array, FloatArray, IntArray, TextArray, angle_errors
from facebench.base.metrics import AnyMeasure, Measure, Prediction
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.errors import InputError
from facebench.tasks.folds import group_folds
from facebench.tasks.regression import as_numbers

_MOST_GRID_ANGLES = 30
_ANGLES = ("yaw", "pitch")


def _error(axis: int, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return angle_errors(prediction.predicted, samples.target[split.test])[:, axis]


def _correct(axis: int, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    """Count a prediction as the labelled angle that is nearest to it."""
    angles = samples.target[:, axis]
    labelled = np.unique(np.unique(angles)[:, None] + (-360, 0, 360))
    borders = (labelled[:-1] + labelled[1:]) / 2
    predicted = prediction.predicted[:, axis]
    nearest = labelled[np.searchsorted(borders, predicted)]
    is_right = angle_errors(nearest, angles[split.test]) < 1e-9
    return np.asarray(is_right & ~np.isnan(predicted), dtype=float)


POSE_ERRORS = tuple(
    Measure(
        name=f"{angle}_mae",
        label=f"{angle.title()} MAE",
        unit="degrees",
        better="lower",
        tolerance=0.15,
        values=partial(_error, axis),
    )
    for axis, angle in enumerate(_ANGLES)
)
"""The mean absolute errors of yaw and of pitch."""

POSE_METRICS = POSE_ERRORS + tuple(
    Measure(name=f"{angle}_accuracy", label=f"{angle.title()} acc.", values=partial(_correct, axis))
    for axis, angle in enumerate(_ANGLES)
)
"""Both errors, and the accuracy of each angle, for poses that come from a grid."""


class Pose(Task):
    """The yaw and the pitch of a head, in degrees.

    Positive yaw faces the picture's left, and positive pitch looks up. Errors wrap at ±180°.
    """

    name = "pose"
    title = "Head pose"
    target_type = "angles"
    target_columns = outputs = _ANGLES
    metrics = POSE_METRICS
    n_leading = 2

    def read_target(self, values: Array, names: TextArray) -> Array:
        if values.shape[1:] != (2,):
            raise InputError(
                f"The target has shape {values.shape}; expected ({len(values)}, 2), for yaw and "
                "pitch."
            )
        return as_numbers(values, names)

    def select_metrics(
        self, target: Array, offered: Sequence[AnyMeasure]
    ) -> tuple[AnyMeasure, ...]:
        """Keep the accuracies only where angles come from a grid, or the protocol lists them."""
        distinct = max(len(np.unique(angles)) for angles in target.T)
        if not offered and distinct > min(_MOST_GRID_ANGLES, len(target) / 2):
            return tuple(m for m in self.metrics if m not in POSE_METRICS[len(POSE_ERRORS) :])
        return super().select_metrics(target, offered)

    def inner_folds(self, target: Array, groups: Array | None, seed: int) -> list[IntArray]:
        return group_folds(len(target), groups, seed)

    def loss(self, truth: Array, predicted: Array) -> float:
        return float(np.mean(angle_errors(truth, predicted)))
