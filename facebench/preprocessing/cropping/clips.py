"""Cropping a set of clips, and cutting other views of the same faces."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from facebench.base.aligner import Aligner
from facebench.base.kinds import Array, Pictures, object_array
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.io.photos import Photo
from facebench.preprocessing.clips import map_clips
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.pictures import make_aligner, unaligned_note
from facebench.preprocessing.regions import Region, cut_view
from facebench.registry import registry

ClipRegions: TypeAlias = Mapping[int, Region]
"""The region of each frame that is kept, by the frame's index."""


class CroppedClip(NamedTuple):
    """A clip's main face."""

    frames: Pictures
    """(n_frames, height, width), grey. One black frame if no face was found."""
    regions: ClipRegions
    crowded: bool
    """Whether some frame shows another face too."""


def crop_frames(frames: Iterable[Pictures], cropper: FaceCropper) -> CroppedClip:
    """Crop a clip's main face, and keep where it was."""
    crops = cropper.crop_clip(frames)
    grey = np.array([crop.picture for crop in crops.values()] or [np.zeros(cropper.size, np.uint8)])
    regions = {index: crop.region for index, crop in crops.items()}
    return CroppedClip(grey, regions, crowded=any(crop.faces > 1 for crop in crops.values()))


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
    cuts = [
        cut_view(Photo(frame), regions[index], view, aligner)
        for index, frame in enumerate(frames)
        if index in regions
    ]
    pictures = [picture for picture, _ in cuts] or [np.zeros(view.shape, np.uint8)]
    return np.stack(pictures), sum(unaligned for _, unaligned in cuts)
