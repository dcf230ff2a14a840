"""Average precision, recall and false positives, from each image's matched boxes."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from facebench import FloatArray, Measure, Samples, Split, SplitMeasure
from facebench.base import Array, BoolArray, IntArray, Prediction, Series
from facebench_tasks.detection.images import areas_of

MATCHED_COLUMNS = ("hits", "misses", "false_positives")
"""The columns of a `Prediction` that hold the results of `match`."""

_Areas = tuple[float, float]
"""A range of boxes' areas, in square pixels."""

_ANY_AREA = (-np.inf, np.inf)
"""One box of WIDER FACE has a negative width, and its maker counts it."""
_COCO_AREAS = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
_CURVE_POINTS = 101


class PrecisionRecall:
    """The precision-recall curve of any subset of some images, whose detections are sorted once.

    Detections of equal confidence pass a threshold together, so the images' order doesn't matter.

    Parameters
    ----------
    columns
        The `MATCHED_COLUMNS`.
    areas
        As in COCO, faces and false positives of other sizes count as nothing.
    """

    def __init__(self, columns: Mapping[str, Array], areas: _Areas = _ANY_AREA) -> None:
        hits, misses, false_positives = (_stacked(columns[name], areas) for name in MATCHED_COLUMNS)
        self._face_images = np.concatenate([hits[0], misses[0]])
        # Recall rises only at the confidence of a hit, so no other threshold can matter.
        self._negated_thresholds = np.unique(-hits[1][:, 4])
        self._detections = [
            (images, np.searchsorted(self._negated_thresholds, -boxes[:, 4]))
            for images, boxes in (hits, false_positives)
        ]

    def curve(self, kept: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return the recall, and the best precision at that recall or a higher one.

        The last point accepts every detection. Recall is NaN if the `kept` images show no face.
        """
        n_hits, n_false = (
            np.bincount(levels, kept[images], len(self._negated_thresholds) + 1).cumsum()
            for images, levels in self._detections
        )
        precision = n_hits / np.maximum(n_hits + n_false, 1)
        recall = n_hits / (np.count_nonzero(kept[self._face_images]) or np.nan)
        return recall, np.maximum.accumulate(precision[::-1])[::-1]

    def average_precision(self, kept: BoolArray) -> float:
        """Return the area under the `curve`."""
        recall, precision = self.curve(kept)
        return float(np.diff(recall, prepend=0) @ precision)


def curve_series(label: str, columns: Mapping[str, Array]) -> Series:
    """Sample the precision-recall curve of all images, in percent."""
    recall, precision = PrecisionRecall(columns).curve(np.ones(len(columns["hits"]), bool))
    recalls = np.linspace(0, recall[-1], _CURVE_POINTS)
    return Series.of(label, 100 * recalls, 100 * precision[np.searchsorted(recall, recalls)])


def _stacked(column: Array, areas: _Areas) -> tuple[IntArray, FloatArray]:
    """Return the boxes of some sizes from all images, after the number of each one's image."""
    images, boxes = np.repeat(np.arange(len(column)), _counts(column)), np.concatenate(column)
    in_range = np.digitize(areas_of(boxes), areas) == 1
    return images[in_range], boxes[in_range]


def _counts(column: Array) -> Array:
    return np.array([len(boxes) for boxes in column])


def _prepare_average_precision(
    areas: _Areas, samples: Samples, split: Split, prediction: Prediction
) -> Callable[[BoolArray], float]:
    return PrecisionRecall(prediction.columns, areas).average_precision


def _prepare_recall(
    samples: Samples, split: Split, prediction: Prediction
) -> Callable[[BoolArray], float]:
    n_hits, n_misses = (_counts(prediction.columns[name]) for name in ("hits", "misses"))
    return lambda kept: float(n_hits @ kept / ((n_hits + n_misses) @ kept or np.nan))


def _false_positives(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return _counts(prediction.columns["false_positives"])


DETECTION_METRICS = (
    SplitMeasure(name="ap", label="AP", prepare=partial(_prepare_average_precision, _ANY_AREA)),
    SplitMeasure(name="recall", label="Recall", prepare=_prepare_recall),
    Measure(
        name="false_positives",
        label="False positives per image",
        unit="number",
        better="lower",
        tolerance=0.1,
        values=_false_positives,
    ),
)
"""Average precision at an overlap of 0.5, and the recall and false positives of all detections."""

AP_BY_SIZE = tuple(
    SplitMeasure(
        name=f"ap_{size}", label=f"AP, {size}", prepare=partial(_prepare_average_precision, areas)
    )
    for size, areas in _COCO_AREAS.items()
)
