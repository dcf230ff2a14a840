"""scikit-image's LBP cascade, as a baseline detector."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le
from PIL import Image

from facebench import Box, Detection, Detector, Pictures
from facebench_methods.video.cascade_scan import WINDOW, passing_windows
from facebench_methods.video.merging import count_matches, group_boxes


class LbpCascade(Detector):
    """scikit-image's ready-trained cascade for frontal faces.

    It needs no training and gives no pose. A detection is the mean of the windows that fire
    together, and its confidence grows with their number.

    Parameters
    ----------
    smallest
        The smallest face to look for, as a share of the frame's shorter side. None under 24 pixels
        is found.
    votes
        How many windows must agree on a face.
    """

    name = "cascade"

    def __init__(
        self, smallest: Annotated[float, Gt(0), Le(1)] = 0.12, votes: Annotated[int, Ge(1)] = 3
    ) -> None:
        self.smallest = smallest
        self.votes = votes

    def detect(self, frame: Pictures) -> list[Detection]:
        grey = np.asarray(Image.fromarray(frame).convert("L"))
        smallest = max(WINDOW, round(self.smallest * min(grey.shape)))
        if smallest > min(grey.shape):
            return []
        boxes = passing_windows(grey, smallest)
        groups = sorted(group_boxes(boxes, count_matches(boxes)), key=len, reverse=True)
        return [
            Detection(Box(*boxes[group].mean(axis=0).tolist()), len(group) / (len(group) + 2))
            for group in groups
            if len(group) >= self.votes
        ]
