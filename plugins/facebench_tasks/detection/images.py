"""The samples of detection, and the rule by which detections match their faces."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facebench import Box, FloatArray, Pictures, Scene
from facebench.base import BoolArray
from facebench.io import decode_picture

MIN_OVERLAP = 0.5


@dataclass(frozen=True)
class AnnotatedImage(Scene):
    """A `Scene` that may have boxes which don't count, and may stay in its file."""

    encoded: bytes = b""
    """Empty if the image is in its file, so that a large set needn't fit in memory."""
    path: Path | None = None
    """None if the image isn't there, which only predictions that were made elsewhere allow."""
    digest: str = ""
    """Of the file, so that the cache notices a change."""
    size: tuple[float, float] = (np.inf, np.inf)
    """The width and the height, if they are known."""
    ignored: tuple[Box, ...] = ()
    """Faces that a detector may find or miss, at no cost."""
    crowds: tuple[Box, ...] = ()
    """Regions of many faces without boxes, as COCO marks them."""

    def frame(self) -> Pictures:
        return decode_picture(self.encoded or self.path or b"", colour=True)

    def true_boxes(self) -> tuple[FloatArray, BoolArray]:
        """List what detections are matched with. Of boxes that overlap one equally, the first wins.

        Returns
        -------
        boxes : (n_boxes, 4)
        counts : (n_boxes,)
            False for an ignored box.
        """
        boxes = np.array([*self.boxes, *self.ignored], float).reshape(-1, 4)
        return boxes, np.arange(len(boxes)) < len(self.boxes)


def as_annotated(scene: Scene) -> AnnotatedImage:
    """Give a plain scene the further fields, so that any protocol's scenes can be scored."""
    return scene if isinstance(scene, AnnotatedImage) else AnnotatedImage(**vars(scene))


def match(detections: FloatArray, scene: Scene) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Match detections with an image's faces, by the rule of PASCAL VOC.

    From the most confident down, each detection takes the box that it overlaps most, if their
    intersection over union is at least a half. A second detection of one face is a false positive.
    One that takes an ignored box, or takes none and lies mostly in a crowd, counts as nothing.

    Parameters
    ----------
    detections : (n_detections, 5) or wider
        The x, y, width, height and confidence, in any order of the rows.
    scene

    Returns
    -------
    hits : (n_hits, 5)
        The true box of each face that was found, and its detection's confidence.
    misses : (n_misses, 4)
    false_positives : (n_false_positives, 5)
        The most confident first.
    """
    image = as_annotated(scene)
    detections = detections[np.argsort(-detections[:, 4], kind="stable"), :5]
    boxes, counts = image.true_boxes()
    areas, shared = areas_of(detections)[:, None], _intersections(detections, boxes)
    # A last column, which loses a tie, is taken by the detections that overlap no box enough.
    overlaps = np.full((len(detections), len(boxes) + 1), MIN_OVERLAP)
    overlaps[:, :-1] = shared / np.maximum(areas + areas_of(boxes) - shared, 1e-12)
    closest = overlaps.argmax(axis=1)

    taken, takers = np.unique(closest, return_index=True)
    is_face = np.append(counts, False)[taken]
    found, finders = taken[is_face], takers[is_face]
    is_false, is_missed = np.append(counts, True)[closest], counts.copy()
    is_false[finders] = is_missed[found] = False
    if image.crowds:
        in_crowds = _intersections(detections, np.array(image.crowds)) > MIN_OVERLAP * areas
        is_false &= ~in_crowds.any(axis=1)
    hits = np.column_stack([boxes[found], detections[finders, 4]])
    return hits, boxes[is_missed], detections[is_false]


def areas_of(boxes: FloatArray) -> FloatArray:
    """Return the area of each row that starts with x, y, width and height."""
    return boxes[:, 2] * boxes[:, 3]


def _intersections(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (n_first, n_second) areas that the boxes share."""
    width, height = (
        np.minimum.outer(first[:, axis] + first[:, axis + 2], second[:, axis] + second[:, axis + 2])
        - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in (0, 1)
    )
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))
