"""Cropping a set of clips, and cutting other views of the same faces."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from facebench.base.aligner import Aligner
from facebench.base.detection import Box
from facebench.base.kinds import Array, Pictures, object_array
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.datasets.clips import map_clips
from facebench.datasets.cropping.cropper import FaceCropper
from facebench.datasets.photos import Photo
from facebench.datasets.pictures import make_aligner, unaligned_note
from facebench.datasets.regions import Region, cut_view
from facebench.registry import registry

ClipRegions: TypeAlias = Region | Mapping[int, Region]
"""One region for all frames, or one for each frame that is kept, by its index.

The one for all is in the first frame's pixels, and is moved and scaled for a frame of another size.
"""


class CroppedClip(NamedTuple):
    """A clip's main face."""

    frames: Pictures
    """(n_frames, height, width), grey. Empty if no face was found."""
    regions: Mapping[int, Region]
    shape: tuple[int, int]
    """The rows and columns of the clip's first frame."""
    crowded: bool
    """Whether some frame shows another face too."""
    box: Box | None
    """The median box of the face, in the first frame's pixels."""


def crop_frames(frames: Iterable[Pictures], cropper: FaceCropper) -> CroppedClip:
    """Crop a clip's main face, and keep where it was."""
    shapes: list[tuple[int, int]] = []

    def measured() -> Iterator[Pictures]:
        for frame in frames:
            shapes.append((frame.shape[0], frame.shape[1]))
            yield frame

    crops = cropper.crop_clip(measured())
    grey = np.array([crop.picture for crop in crops.values()], np.uint8).reshape(-1, *cropper.size)
    regions = {index: crop.region for index, crop in crops.items()}
    crowded = any(crop.faces > 1 for crop in crops.values())
    boxes = [_moved(crop.box, shapes[i], shapes[0]) for i, crop in crops.items() if crop.box]
    box = Box(*np.median(boxes, axis=0).tolist()) if boxes else None
    return CroppedClip(grey, regions, [*shapes, (1, 1)][0], crowded, box)


@dataclass(frozen=True)
class ClipSource(SampleSource):
    """Clips, and the regions that their samples show."""

    paths: Sequence[Path]
    regions: Sequence[ClipRegions]
    request: Request
    _notes: dict[View, str] = field(default_factory=dict, init=False)

    def cut(self, view: View) -> Array:
        aligner = None
        if view.template:
            aligner = make_aligner(view.template, registry(self.request.plugins))
        arguments = [(regions, view, aligner) for regions in self.regions]
        cuts = map_clips(_cut_frames, self.paths, arguments, self.request, warn=False)
        if aligner and (count := sum(n_unaligned for _, n_unaligned in cuts)):
            total = sum(len(frames) for frames, _ in cuts)
            self._notes[view] = unaligned_note(aligner, count, total, "frames")
        return object_array([frames for frames, _ in cuts])

    def notes(self) -> list[str]:
        return list(self._notes.values())


def _cut_frames(
    frames: Iterable[Pictures], regions: ClipRegions, view: View, aligner: Aligner | None
) -> tuple[Pictures, int]:
    """Also counts the unaligned frames. A clip without a region gives one black frame."""
    cuts = [cut_view(Photo(frame), at, view, aligner) for frame, at in _placed(frames, regions)]
    pictures = [picture for picture, _ in cuts] or [np.zeros(view.shape, np.uint8)]
    return np.stack(pictures), sum(unaligned for _, unaligned in cuts)


def _placed(frames: Iterable[Pictures], regions: ClipRegions) -> Iterator[tuple[Pictures, Region]]:
    """Pair each frame that is kept with its region."""
    if not isinstance(regions, Region):
        yield from ((frame, regions[i]) for i, frame in enumerate(frames) if i in regions)
        return
    first: Sequence[int] = ()
    for frame in frames:
        first = first or frame.shape
        box, face = (box and _moved(box, first, frame.shape) for box in (regions.box, regions.face))
        yield frame, replace(regions, box=box, face=face)


def _moved(box: Box, source: Sequence[int], target: Sequence[int]) -> Box:
    """Give a box the same relative centre and area in a picture of other rows and columns."""
    if source == target:
        return box
    down, across = target[0] / source[0], target[1] / source[1]
    (x, y), zoom = box.centre, math.sqrt(down * across)
    width, height = zoom * box.width, zoom * box.height
    return Box(across * x - width / 2, down * y - height / 2, width, height)
