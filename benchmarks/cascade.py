"""The search for faces in photos, against the same search with scikit-image's own scan."""

import functools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from skimage.data import gravel, lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from benchmarks.timing import Ratio, best_times
from facebench import Box, Detection, Detector, Pictures
from facebench_methods.photos.search import Face, search
from facebench_methods.video.cascade import LbpCascade
from facebench_methods.video.merging import group_boxes, overlaps
from facebench_protocols.lfw import LFW_A
from facebench_protocols.pointing04 import POINTING04

_PICTURES = 8


@functools.cache
def _cascade() -> Any:
    return Cascade(lbp_frontal_face_cascade_filename())


class PlainCascade(Detector):
    """`cascade` with its defaults, in calls of scikit-image and NumPy."""

    def detect(self, frame: Pictures) -> list[Detection]:
        grey = np.asarray(Image.fromarray(frame).convert("L"))
        largest = min(grey.shape)
        smallest = max(24, round(0.12 * largest))
        # No overlap exceeds 1, so the library merges nothing: its own merging gives no count.
        found = _cascade().detect_multi_scale(grey, 1.15, 1, (smallest,) * 2, (largest,) * 2, 0, 2)
        rows = sorted([window[key] for key in ("c", "r", "width", "height")] for window in found)
        boxes = np.array(rows, dtype=float).reshape(-1, 4)
        agreeing = np.array([np.sum(overlaps(boxes, box)[0] > 0.4) for box in boxes], dtype=float)
        return [
            Detection(Box(*boxes[group].mean(axis=0).tolist()), len(group) / (len(group) + 2))
            for group in sorted(group_boxes(boxes, agreeing), key=len, reverse=True)
            if len(group) >= 3
        ]


def measure() -> list[Ratio]:
    """Each line searches eight pictures, and says if the two searches find other faces."""
    places = range(0, 40 * _PICTURES, 40)
    sets = {
        "168 × 192 of gravel": [gravel()[at : at + 192, at : at + 168] for at in places],
        "LFW-a": _spread(sorted(LFW_A.fetch().glob("*/*_0001.jpg"))),
        "Pointing'04": _spread(sorted(POINTING04.fetch().glob("[Pp]erson*/*.jpg"))),
    }
    ratios = []
    for name, pictures in sets.items():
        jobs = [partial(_search, pictures, each) for each in (LbpCascade(), PlainCascade())]
        ours, plain = (job() for job in jobs)
        note = f"faces in {sum(map(bool, ours))} of {len(pictures)}; "
        note += "the same boxes" if ours == plain else "THE BOXES DIFFER"
        fast, slow = (1000 * time / len(pictures) for time in best_times(*jobs, repeats=2))
        what = f"frontal search of {name} against scikit-image's scan"
        ratios.append(Ratio(what, fast, slow, "ms", note))
    return ratios


def _spread(files: Sequence[Any]) -> list[Pictures]:
    rows = np.linspace(0, len(files) - 1, _PICTURES + 2, dtype=int)[1:-1]
    return [np.asarray(Image.open(files[row]).convert("L")) for row in rows]


def _search(pictures: Sequence[Pictures], detector: Detector) -> list[list[Face]]:
    return [search(picture, detector) for picture in pictures]
