"""Merging the windows that fire around a face into one detection (Li et al. 2000, step 5)."""

import numpy as np

from facebench import FloatArray
from facebench.base import IntArray
from facebench_methods.loops.compiling import cached_njit

_MATCH = 0.4
"""Boxes that share more than this of their union show one face."""


def overlaps(boxes: FloatArray, box: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Measure the area that each of `boxes` shares with `box`.

    Parameters
    ----------
    boxes : (n, 4): x, y, width and height
    box : (4,)

    Returns
    -------
    (n,) as a share of the union, and (n,) as a share of the smaller of the two
    """
    first = np.maximum(boxes[:, :2], box[:2])
    last = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
    shared = np.maximum(last - first, 0).prod(axis=1)
    areas, area = boxes[:, 2:].prod(axis=1), box[2:].prod()
    return shared / (areas + area - shared), shared / np.minimum(areas, area)


@cached_njit(nogil=True)
def count_matches(boxes: FloatArray) -> FloatArray:
    """Count for each of (n, 4) boxes those that show the same face, itself included."""
    counts = np.zeros(len(boxes))
    for index, (x, y, width, height) in enumerate(boxes):
        for other in boxes:
            across = min(x + width, other[0] + other[2]) - max(x, other[0])
            down = min(y + height, other[1] + other[3]) - max(y, other[1])
            shared = max(across, 0) * max(down, 0)
            counts[index] += shared / (width * height + other[2] * other[3] - shared) > _MATCH
    return counts


def group_boxes(boxes: FloatArray, scores: FloatArray) -> list[IntArray]:
    """Gather (n, 4) boxes around the best of them, then around the best that is left, and so on.

    A box that lies mostly inside or around a group's best, without matching it, shows a part of
    that face or its whole head. It is dropped.

    Returns
    -------
    For each group, the indices of its boxes, the best first.
    """
    left = np.argsort(-scores, kind="stable")
    groups: list[IntArray] = []
    while left.size:
        of_union, of_smaller = overlaps(boxes[left], boxes[left[0]])
        groups.append(left[of_union > _MATCH])
        left = left[of_smaller <= 0.5]
    return groups
