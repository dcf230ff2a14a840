"""Reading a whole set of pictures or clips, and cropping it as was planned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facebench._execution.keys import digest_of
from facebench.base.detection import Box
from facebench.base.kinds import Array, BoolArray, FloatArray, Pictures, object_array
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.errors import InputError
from facebench.io.arrays import as_picture
from facebench.io.photos import AnyPicture, Photo
from facebench.preprocessing.clips import map_clips
from facebench.preprocessing.cropping.clips import ClipSource, crop_frames
from facebench.preprocessing.cropping.cropper import Crop, FaceCropper
from facebench.preprocessing.crops import Size, crop_picture, height_and_width
from facebench.preprocessing.pictures import (
    PictureSource,
    cached_by_content,
    digests_of,
    for_each_photo,
)
from facebench.preprocessing.places import same_face
from facebench.preprocessing.regions import Region, cut_view

_MOST_CROPPED_TWICE = 5000


@dataclass(frozen=True)
class CropPlan:
    """How to crop a set."""

    cropper: FaceCropper
    account: str = ""
    """What was decided, and why."""

    both_ways: bool = False
    """Whether the search frames faces unlike the given boxes, so that a model must learn both."""

    decision: Mapping[str, Any] = field(default_factory=dict)
    """Values that JSON can hold, from which the planner repeats this plan."""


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

    decision: Mapping[str, Any] = field(default_factory=dict)
    """The plan's."""

    second_crops: Mapping[int, Pictures] = field(default_factory=dict)
    """For fitting, by sample: the crop that `cropping` makes, where that is unlike a given box."""
    source: UserSource | None = None
    """Of the samples, and then of the second crops."""
    seconds: FloatArray | None = None
    """If pictures were searched: the detector's time for each, or NaN for one with a box."""


class _Searched(NamedTuple):
    crop: Crop
    uncropped: Pictures


def crop_pictures(
    pictures: Sequence[AnyPicture | Photo],
    size: Size,
    crop: CropPlan | str,
    request: Request,
    boxes: Sequence[Box | None] | None = None,
) -> CroppedSet:
    """Read files or arrays and crop them, on threads and through the cache.

    Parameters
    ----------
    pictures
        Files, arrays or `Photo` objects.
    size
        The samples' side, or their height and width.
    crop
        A plan, "none", or what `FaceCropper.of` takes.
    request
        Provides the cache, the plugin files and the number of threads.
    boxes
        A picture that has one is cut there, whatever `crop` says.

    Returns
    -------
    CroppedSet

    Raises
    ------
    InputError
        With every picture that can't be used.
    """
    plan, count = _planned(crop, size, request), len(pictures)
    photos = [one if isinstance(one, Photo) else Photo(one) for one in pictures]
    digests, given = digests_of(photos), list(boxes or [None] * count)
    cropper = plan.cropper
    unboxed = [row for row, box in enumerate(given) if box is None]
    twice = _sampled_boxes(given) if plan.both_ways and request.for_fitting else []
    regions = [Region(box) for box in given]
    if cropper.detector and (unboxed or twice):
        uncropped, crops = _search(photos, given, {*unboxed, *twice}, cropper, request)
    else:
        uncropped, crops = PictureSource(photos, regions, request).cut(View(size)), {}

    data, crowded, seconds = uncropped.copy(), np.zeros(count, bool), np.full(count, np.nan)
    failed = np.array([box is None for box in given])
    second_crops, second_regions = {}, []
    for row, one in crops.items():
        if (box := given[row]) is None:
            seconds[row] = one.seconds
            if one.picture is not None:
                data[row], regions[row], crowded[row] = one.picture, one.region, one.faces > 1
                failed[row] = False
        elif one.picture is not None and one.box and same_face(one.box, box):
            second_crops[row] = one.picture
            second_regions.append(one.region)

    for photo in photos:
        photo.release()

    rows = [*range(count), *second_crops]
    items = [(photos[row].item, given[row] if i < count else None) for i, row in enumerate(rows)]
    needs_face = bool(unboxed and (cropper.detector or cropper.needs_box))
    faceless = frozenset(np.flatnonzero(failed & needs_face).tolist())
    faces = PictureSource(
        [photos[row] for row in rows], regions + second_regions, request, faceless
    )
    return CroppedSet(
        data,
        digests,
        cropper,
        plan.account,
        failed if needs_face else None,
        crowded,
        uncropped,
        plan.decision,
        second_crops,
        UserSource(cropper, items, faces),
        seconds if cropper.detector and unboxed and not cropper.training_crops else None,
    )


def crop_clips(
    paths: Sequence[Path],
    size: Size,
    crop: CropPlan | str,
    request: Request,
) -> CroppedSet:
    """Read clips, and crop the main face of each.

    Parameters
    ----------
    paths
        Video files, or folders of frames.
    size, crop, request
        As for `crop_pictures`.

    Returns
    -------
    CroppedSet
        Its `data` is (n_clips,) of objects, each (n_frames, height, width), grey.
    """
    plan = _planned(crop, size, request)
    cropper = plan.cropper
    clips = map_clips(crop_frames, paths, [(cropper,)] * len(paths), request)
    regions = [clip.regions for clip in clips]
    failed = np.array([not clip.regions for clip in clips])
    blank = np.zeros((1, *cropper.size), np.uint8)
    data = object_array([clip.frames if clip.regions else blank for clip in clips])
    items = [(path, None) for path in paths]
    return CroppedSet(
        data,
        tuple(map(digest_of, data)),
        cropper,
        plan.account,
        failed_to_acquire=failed if cropper.detector else None,
        crowded=np.array([clip.crowded for clip in clips]),
        decision=plan.decision,
        source=UserSource(cropper, items, ClipSource(paths, regions, request)),
    )


def _planned(crop: CropPlan | str, size: Size, request: Request) -> CropPlan:
    if isinstance(crop, str):
        crop = CropPlan(FaceCropper() if crop == "none" else FaceCropper.of(crop, request.plugins))
    return replace(crop, cropper=replace(crop.cropper, size=height_and_width(size)))


def _sampled_boxes(boxes: Sequence[Box | None]) -> list[int]:
    boxed = [row for row, box in enumerate(boxes) if box]
    return sorted(np.random.default_rng(0).permutation(boxed)[:_MOST_CROPPED_TWICE].tolist())


def _search(
    photos: Sequence[Photo],
    boxes: Sequence[Box | None],
    rows: set[int],
    cropper: FaceCropper,
    request: Request,
) -> tuple[Pictures, dict[int, Crop]]:
    """Return all pictures uncropped, and the crops of `rows`, from one decoding each."""
    search = cached_by_content(_searched, request, cropper)
    cut = cached_by_content(cut_view, request)
    uncropped = np.empty((len(photos), *cropper.size), np.uint8)
    faulty: list[int] = []

    def work(row: int) -> Crop | None:
        photo, crop = photos[row], None
        try:
            if row in rows and faulty:  # the run will stop, so only other faults matter
                cropper.working_copy(photo)
            elif row in rows:
                crop, uncropped[row] = search(photo)
            if boxes[row]:
                uncropped[row] = cut(photo, Region(boxes[row]), View(cropper.size))[0]
        except InputError:
            faulty.append(row)
            raise
        finally:
            photo.release()
        return crop

    crops = for_each_photo("Finding faces", work, photos, request.jobs)
    return uncropped, {row: crop for row, crop in enumerate(crops) if crop}


def _searched(photo: Photo, cropper: FaceCropper) -> _Searched:
    whole = crop_picture(as_picture(cropper.working_copy(photo)), cropper.size)
    return _Searched(cropper.crop(photo), whole)
