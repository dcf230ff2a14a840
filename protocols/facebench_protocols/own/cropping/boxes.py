"""Cropping a picture that has no box as the pictures with one were cropped."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from facebench import Box, FaceCropper
from facebench.base import Request
from facebench.io import Photo
from facebench.preprocessing import Place, box_at, overlap, same_face, survey

Boxed: TypeAlias = tuple[Photo, Box]

_CLOSE, _WHOLE = 0.7, 0.85
"""Overlaps, as intersection over union."""

_LEAST_PRECISION, _LEAST_RECALL = 0.8, 1 / 3


class Match(NamedTuple):
    """How well a search finds some given boxes. The counts are of pictures."""

    window: Box
    """The median box, measured against the face that is found there."""

    tried: int
    found: int

    same: int
    """Where the boxed face was found."""

    close: int
    """Where the window around it is nearly the given box."""

    @property
    def finds(self) -> bool:
        """Whether the search often finds the boxed face, and seldom anything else."""
        return self.same >= max(_LEAST_PRECISION * self.found, _LEAST_RECALL * self.tried)

    @property
    def frames(self) -> bool:
        """Whether its window can also replace a given box."""
        return self.finds and self.close >= _LEAST_PRECISION * self.same


def are_whole(examples: Sequence[Boxed], request: Request) -> bool:
    """Return whether nearly all boxes cover about their whole pictures."""
    wholes = survey(_whole, [photo for photo, _ in examples], request)
    pairs = zip(examples, wholes, strict=True)
    count = sum(overlap(box, whole) >= _WHOLE for (_, box), whole in pairs if whole)
    return count >= 0.9 * len(examples)


def match_boxes(
    examples: Sequence[Boxed], cropping: FaceCropper, request: Request, everyone: bool = True
) -> Match:
    """Fit a cropper's window to the given boxes, and count those that it then finds."""
    seen = survey(_located, [photo for photo, _ in examples], request, cropping, everyone)
    located = [
        (one[0], Box(*(np.array(box) * one[1] / one[2]).tolist()))
        for (_, box), one in zip(examples, seen, strict=True)
        if one
    ]
    windows = []
    for places, box in located:
        for centre, side in places:
            offset = (complex(*box.centre) - centre) / side
            if abs(offset) < 0.5:
                sides = box.width / abs(side), box.height / abs(side)
                windows.append((offset.real, offset.imag, *sides))
    window = cropping.window
    if windows:
        x, y, width, height = np.median(windows, axis=0).tolist()
        window = Box(x - width / 2, y - height / 2, width, height)
    found = same = close = 0
    for places, box in located:
        found += bool(places)
        same += any(same_face(box_at(place, cropping.window), box) for place in places)
        close += any(overlap(box_at(place, window), box) >= _CLOSE for place in places)
    return Match(window, len(located), found, same, close)


def _whole(photo: Photo) -> Box:
    return Box(0, 0, *photo.shape[::-1])


def _located(photo: Photo, cropper: FaceCropper, everyone: bool) -> tuple[list[Place], int, int]:
    """Return the faces in the working copy, its rows, and those of the picture."""
    colour = cropper.working_copy(photo)
    places = [Place.of(face.box, face.roll) for face in cropper.locate(colour, everyone)]
    return places, len(colour), photo.shape[0]
