"""Detections that were made elsewhere."""

from dataclasses import replace
from pathlib import Path
from posixpath import splitext

import numpy as np
import pandas as pd

from facebench import FloatArray, InputError, Samples
from facebench.base import Array, IntArray, listed, log, object_array
from facebench.datasets import find_samples
from facebench.io import NoRowsError
from facebench_tasks.detection.box_files import (
    BOX,
    checked_boxes,
    may_be_corners,
    read_coco_results,
    read_table,
    read_wider_folder,
    refuse_corners,
    stray_boxes,
)
from facebench_tasks.detection.images import as_annotated, match

_CONFIDENCE = ("confidence", "score")


def read_detections(path: Path, samples: Samples) -> Array:
    """Return each image's detections, as `TimedDetections.predicted` holds them."""
    table, images = _read_entries(path, samples)
    boxes = checked_boxes(path, table)
    confidences = table.reindex(columns=_CONFIDENCE).astype(float).bfill(axis=1).to_numpy()[:, 0]
    has_box = ~np.isnan(boxes[:, 0])
    if len(unscored := table.index[has_box & np.isnan(confidences)]):
        raise InputError(
            f"{path} has no confidence for {listed(list(unscored))}. Average precision needs one "
            "for each box, in a column `confidence` or `score`."
        )
    rows = np.column_stack([boxes, confidences, np.full((len(boxes), 2), np.nan)])
    detections = _by_image(rows[has_box], images[has_box], len(samples))

    if may_be_corners(boxes):
        rows[:, 2:4] -= rows[:, :2]
        as_corners = _by_image(rows[has_box], images[has_box], len(samples))
        if _n_hits(as_corners, samples) > _n_hits(detections, samples):
            refuse_corners(path, table, has_box, "they would then match more faces")
    # Real detectors give a few such boxes, which must count against them.
    sizes = np.array([as_annotated(scene).size for scene in samples.data])
    strays = stray_boxes(boxes, sizes[images])
    if len(places := table.index[np.any(list(strays.values()), axis=0)]):
        log.warning(
            f"{len(places):,} of the boxes in {path.name} {' or '.join(strays)}. They are scored "
            f"as they are. The first: {'; '.join(places[:3])}."
        )
    return detections


def _read_entries(path: Path, samples: Samples) -> tuple[pd.DataFrame, IntArray]:
    """Return a table of boxes, and the sample that each of its rows belongs to."""
    names = samples.names
    if path.is_dir():
        table, names = read_wider_folder(path), np.array([splitext(name)[0] for name in names])
    elif path.suffix.lower() == ".json":
        table, names = read_coco_results(path), samples.columns.get("image_id", names)
    else:
        try:
            table = read_table(path, _CONFIDENCE)
        except NoRowsError:  # the detector found nothing
            table = pd.DataFrame(columns=["path", *BOX])
    images = find_samples(path, table["path"].tolist(), replace(samples, names=names), table.index)
    if path.is_dir() and len(absent := np.delete(samples.names, images)):
        log.warning(f"{path} has no file, and so no detections, for {listed(absent.tolist())}.")
    return table, images


def _by_image(rows: FloatArray, images: IntArray, n_images: int) -> Array:
    ends = np.bincount(images, minlength=n_images).cumsum()
    return object_array(np.split(rows[np.argsort(images, kind="stable")], ends[:-1]))


def _n_hits(detections: Array, samples: Samples) -> int:
    return sum(len(hits) for hits, _, _ in map(match, detections, samples.data))
