"""Applying a cropper to a whole set of pictures or clips."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from facebench._execution.keys import digest_of
from facebench._reprs import short_repr
from facebench.base.aligner import Aligner
from facebench.base.crop_plan import CropPlan
from facebench.base.detection import Box
from facebench.base.kinds import Array, BoolArray, FloatArray, Pictures, object_array
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.errors import InputError
from facebench.io.arrays import as_picture
from facebench.io.photos import AnyPicture, Photo
from facebench.preprocessing.clips import map_clips
from facebench.preprocessing.cropping.cropper import Crop, FaceCropper
from facebench.preprocessing.crops import crop_picture
from facebench.preprocessing.pictures import (
    PictureSource,
    cached_by_content,
    digests_of,
    for_each_photo,
    make_aligner,
    unaligned_note,
)
from facebench.preprocessing.regions import Region, cut_view
from facebench.registry import registry


@dataclass(frozen=True)
class UserSource(SampleSource):
    """A user's files or arrays, and the cropper that made samples of them."""

    cropping: FaceCropper
    items: Sequence[tuple[AnyPicture, Box | None]]
    """Each sample's picture or clip, with its given box."""
    faces: SampleSource

    def cut(self, view: View) -> Array:
        return self.faces.cut(view)

    def notes(self) -> list[str]:
        return self.faces.notes()

    def sides(self) -> FloatArray | None:
        return self.faces.sides()


@short_repr
@dataclass(frozen=True)
class CroppedSet:
    """Samples, and how they were made. Every array has one entry per sample."""

    data: Array
    """Pictures or clips. A failure to acquire holds the whole picture, or one black frame."""

    digests: tuple[str, ...]
    """Of each sample's content, for `facebench.fingerprint`."""
    cropping: FaceCropper
    """The cropper that a model applies to new pictures."""

    account: str
    """What was decided, and why."""

    failed_to_acquire: BoolArray | None
    """Where no face was found and no box given. None if no sample needed either."""

    crowded: BoolArray
    """Where several faces were found."""

    uncropped: Pictures | None = None
    """For pictures: each given box, or else the whole picture, at the size of the samples."""

    plan: CropPlan | None = None
    """For the run's record. None if nothing was decided."""

    second_crops: Mapping[int, Pictures] = field(default_factory=dict)
    """From `prepare_for_training`, by sample: the detector's crop of a picture that has a box."""
    source: UserSource | None = None
    """Of the samples, and then of the second crops."""
    seconds: FloatArray | None = None
    """If pictures were searched: the time to find and crop each face, or NaN for one with a box."""


def read_clips(paths: Sequence[Path], cropper: FaceCropper, request: Request) -> CroppedSet:
    """Decode clips and crop the main face of each, on threads and through the cache.

    Parameters
    ----------
    paths
        Video files, or folders of frames.
    cropper
        One without a detector resizes whole frames.
    request
        Provides the cache and the number of threads.

    Returns
    -------
    CroppedSet
        Its `data` is (n_clips,) of objects, each (n_frames, height, width), grey. Its `digests`
        are of those frames, so that copies of a clip match however they are named.

    Raises
    ------
    InputError
        With every clip that can't be read.
    """
    clips = map_clips(_crop_frames, paths, [(cropper,)] * len(paths), request)
    regions = [clip.regions for clip in clips]
    data = object_array([clip.frames for clip in clips])
    items = [(path, None) for path in paths]
    return CroppedSet(
        data,
        tuple(map(digest_of, data)),
        cropper,
        account="",
        failed_to_acquire=np.array([not kept for kept in regions]) if cropper.detector else None,
        crowded=np.array([clip.crowded for clip in clips]),
        source=UserSource(cropper, items, _ClipSource(paths, regions, request)),
    )


def crop_pictures(
    photos: Sequence[Photo], boxes: Sequence[Box | None], cropper: FaceCropper, request: Request
) -> CroppedSet:
    """Cut each picture at its box, or else as the cropper does."""
    digests = digests_of(photos)
    unboxed = np.array([box is None for box in boxes])
    failed = unboxed if cropper.needs_box and unboxed.any() else None
    crowded, seconds = np.zeros(len(photos), bool), None
    ready_made = cropper.training_crops
    if unboxed.any() and cropper.detector and (not ready_made or ready_made.checks_every_picture):
        crops, wholes, times = zip(*search_pictures(photos, boxes, cropper, request), strict=True)
        uncropped = np.stack(wholes)
        data = uncropped.copy()
        for row, crop in enumerate(crops):
            if crop.picture is not None:
                data[row] = crop.picture
        regions = [crop.region for crop in crops]
        failed = np.array([crop.picture is None for crop in crops])
        crowded = np.array([crop.faces > 1 for crop in crops])
        if not ready_made:
            seconds = np.array(times)
    else:
        regions = list(map(Region, boxes))
        data = uncropped = PictureSource(photos, regions, request).cut(View(cropper.size))
        for photo in photos:
            photo.release()  # the sampled ones still hold pixels if the cache answered

    items = [(photo.item, box) for photo, box in zip(photos, boxes, strict=True)]
    faceless = frozenset(() if failed is None else np.flatnonzero(failed).tolist())
    source = UserSource(cropper, items, PictureSource(photos, regions, request, faceless))
    return CroppedSet(
        data, digests, cropper, "", failed, crowded, uncropped, source=source, seconds=seconds
    )


class Searched(NamedTuple):
    """A picture's crop, the picture as `CroppedSet.uncropped` holds it, and the search's time."""

    crop: Crop
    whole: Pictures
    seconds: float


def search_pictures(
    photos: Sequence[Photo], boxes: Sequence[Box | None], cropper: FaceCropper, request: Request
) -> list[Searched]:
    """Crop each picture, on threads and through the cache."""
    cropper.locate(np.zeros((64, 64, 3), np.uint8))  # so that no time includes loading the weights
    cached = cached_by_content(_search, request, cropper)
    has_faults = False

    def work(row: int) -> Any:
        nonlocal has_faults
        try:
            if has_faults and not boxes[row]:  # the run will stop, so only other faults matter
                cropper.working_copy(photos[row])
                return None
            return cached(photos[row], boxes[row])
        except InputError:
            has_faults = True
            raise

    return for_each_photo("Finding faces", work, photos, request.jobs)


def _search(photo: Photo, cropper: FaceCropper, box: Box | None) -> Searched:
    """Make both pictures from one decoding."""
    if box:
        picture = cropper.cut(photo, Region(box))
        return Searched(Crop(picture, region=Region(box)), picture, math.nan)
    whole = crop_picture(as_picture(cropper.working_copy(photo)), cropper.size)
    start = perf_counter()
    return Searched(cropper.crop(photo), whole, perf_counter() - start)


ClipRegions: TypeAlias = Mapping[int, Region]
"""The region of each frame that is kept, by the frame's index."""


class _CroppedClip(NamedTuple):
    """A clip's main face."""

    frames: Pictures
    """(n_frames, height, width), grey. One black frame if no face was found."""
    regions: ClipRegions
    crowded: bool
    """Whether some frame shows another face too."""


def _crop_frames(frames: Iterable[Pictures], cropper: FaceCropper) -> _CroppedClip:
    """Crop a clip's main face, and keep where it was."""
    crops = cropper.crop_clip(frames)
    grey = np.array([crop.picture for crop in crops.values()] or [np.zeros(cropper.size, np.uint8)])
    regions = {index: crop.region for index, crop in crops.items()}
    return _CroppedClip(grey, regions, crowded=any(crop.faces > 1 for crop in crops.values()))


@dataclass(frozen=True)
class _ClipSource(SampleSource):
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
