"""Scoring predictions on WIDER FACE, against a plain form of the maker's evaluator."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.io

from benchmarks.processes import facebench
from benchmarks.timing import Ratio, best_times
from facebench.datasets import data_folder

_N_THRESHOLDS = 1000


def measure() -> list[Ratio]:
    """It needs `wider` in the data folder, with the predictions `yolov7-face` in it."""
    root = data_folder() / "wider"
    predictions, scores = root / "yolov7-face", {}
    command = ("compare", "--protocol", "wider", "--predictions", f"yolov7={predictions}")
    seconds = []
    for _ in range(3):
        with TemporaryDirectory() as folder:
            seconds.append(facebench(*command, cache=Path(folder)).seconds)
    (plain,) = best_times(
        lambda: scores.update(plain_average_precisions(root / "ground_truth", predictions)),
        repeats=1,
    )
    note = "which gives " + ", ".join(f"{100 * ap:.2f}" for ap in scores.values())
    name = "wider: the whole command with intervals, against the plain evaluator"
    return [Ratio(name, min(seconds), plain, "s", note)]


def plain_average_precisions(truth: Path, predictions: Path) -> dict[str, float]:
    """Score each setting as the maker's tool does: image by image, and threshold by threshold."""
    detections = {}
    for file in predictions.glob("*/*.txt"):
        lines = file.read_text().splitlines()[2:]
        rows = np.array([line.split() for line in lines], float).reshape(-1, 5)
        detections[file.stem] = rows[np.argsort(-rows[:, 4], kind="stable")]
    confidences = np.concatenate(list(detections.values()))[:, 4]
    for rows in detections.values():
        rows[:, 4] = (rows[:, 4] - confidences.min()) / np.ptp(confidences)

    def by_image(kind: str, variable: str) -> list[np.ndarray]:
        events = scipy.io.loadmat(truth / f"wider_{kind}_val.mat")[variable].ravel()
        return [entry for event in events for entry in event.ravel()]

    images = list(
        zip(by_image("face", "file_list"), by_image("face", "face_bbx_list"), strict=True)
    )
    scores = {}
    for setting in ("easy", "medium", "hard"):
        totals, n_faces = np.zeros((_N_THRESHOLDS, 2)), 0
        for (name, boxes), counted in zip(images, by_image(setting, "gt_list"), strict=True):
            n_faces += counted.size
            totals += _counts_by_threshold(detections[name.item()], boxes, counted.ravel())
        n_hits, n_judged = totals.T
        precision = n_hits / np.maximum(n_judged, 1)
        best = [precision[step:].max() for step in range(_N_THRESHOLDS)]
        scores[setting] = float(np.diff(n_hits / n_faces, prepend=0) @ best)
    return scores


def _counts_by_threshold(rows: np.ndarray, boxes: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """Return, for each threshold, one image's hits and its detections that aren't ignored."""
    counts = np.zeros((_N_THRESHOLDS, 2))
    if not len(rows):
        return counts
    starts = np.maximum(rows[:, None, :2], boxes[:, :2])
    ends = np.minimum(rows[:, None, :2] + rows[:, None, 2:4], boxes[:, :2] + boxes[:, 2:])
    shared = (ends - starts + 1).clip(0).prod(axis=2)
    unions = (rows[:, None, 2:4] + 1).prod(axis=2) + (boxes[:, 2:] + 1).prod(axis=1) - shared
    found, hits_so_far, is_judged = set(), [], np.ones(len(rows), bool)
    for row, overlaps in enumerate(shared / np.where(shared, unions, 1)):
        if overlaps.max() >= 0.5:
            if overlaps.argmax() + 1 in counted:
                found.add(overlaps.argmax())
            else:
                is_judged[row] = False
        hits_so_far.append(len(found))
    for step in range(_N_THRESHOLDS):
        accepted = (rows[:, 4] >= 1 - (step + 1) / _N_THRESHOLDS).nonzero()[0]
        if len(accepted):
            counts[step] = hits_so_far[accepted[-1]], np.count_nonzero(is_judged[accepted])
    return counts
