"""Comparing the faces that a detector finds with given boxes.

The detector is tried on a sample of the boxed pictures, to decide how to crop those without a box:

- If the median box around the detected faces overlaps 80% of the given boxes by 0.7, it frames
  them.
- If no single framing fits, as with boxes that follow a turning face, the detector frames them, and
  `fit` trains on up to 5,000 pictures cropped both ways.
- If the detector's recall is under a third, or its precision under 80%, they are failures to
  acquire.

Boxes that hold the whole picture need no detector. If at most half of the rows have a box, "auto"
decides on the other rows, and frames their faces by the median given box.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from facebench.base.detection import Box
from facebench.base.protocol import Request
from facebench.io.photos import Photo
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.pictures import survey
from facebench.preprocessing.places import Place, box_at, overlap, same_face

BoxedPhoto: TypeAlias = tuple[Photo, Box]

_CLOSE, _WHOLE = 0.7, 0.85
"""Overlaps, as intersection over union."""

_LEAST_PRECISION, _LEAST_RECALL = 0.8, 1 / 3


class BoxMatch(NamedTuple):
    """How well a detector finds some given boxes. The counts are of pictures."""

    window: Box
    """The median box, measured against the face that is found there."""

    n_tried: int
    n_with_detection: int

    n_same_face: int
    """Where the boxed face was found."""

    n_close: int
    """Where the window around it is nearly the given box."""

    @property
    def finds_faces(self) -> bool:
        """Whether the detector often finds the boxed face, and seldom anything else."""
        is_precise = self.n_same_face >= _LEAST_PRECISION * self.n_with_detection
        return is_precise and self.n_same_face >= _LEAST_RECALL * self.n_tried

    @property
    def frames_alike(self) -> bool:
        """Whether the window can replace a given box, where the face is found."""
        return self.n_close >= _LEAST_PRECISION * self.n_same_face


def boxes_are_whole(examples: Sequence[BoxedPhoto], request: Request) -> bool:
    """Return whether nearly all boxes cover about their whole pictures."""
    wholes = survey(_whole_box, [photo for photo, _ in examples], request)
    pairs = zip(examples, wholes, strict=True)
    n_whole = sum(overlap(box, whole) >= _WHOLE for (_, box), whole in pairs if whole)
    return n_whole >= 0.9 * len(examples)


def match_boxes(
    examples: Sequence[BoxedPhoto], cropper: FaceCropper, request: Request, everyone: bool = True
) -> BoxMatch:
    """Fit a cropper's window to the given boxes, and count those that it then finds."""
    searches = survey(_faces_in, [photo for photo, _ in examples], request, cropper, everyone)
    readable = [
        (places, box)
        for places, (_, box) in zip(searches, examples, strict=True)
        if places is not None
    ]
    windows = []
    for places, box in readable:
        for centre, side in places:
            offset = (complex(*box.centre) - centre) / side
            if abs(offset) < 0.5:
                scale = abs(side)
                windows.append((offset.real, offset.imag, box.width / scale, box.height / scale))
    window = cropper.window
    if windows:
        x, y, width, height = np.median(windows, axis=0).tolist()
        window = Box(x - width / 2, y - height / 2, width, height)
    n_with_detection = n_same_face = n_close = 0
    for places, box in readable:
        n_with_detection += bool(places)
        n_same_face += any(same_face(box_at(place, cropper.window), box) for place in places)
        n_close += any(overlap(box_at(place, window), box) >= _CLOSE for place in places)
    return BoxMatch(window, len(readable), n_with_detection, n_same_face, n_close)


def _whole_box(photo: Photo) -> Box:
    return Box(0, 0, *photo.shape[::-1])


def _faces_in(photo: Photo, cropper: FaceCropper, everyone: bool) -> list[Place]:
    """Locate faces, in the pixels of the picture at full size."""
    return [Place.of(face.box, face.roll) for face in cropper.faces_in(photo, everyone)]
