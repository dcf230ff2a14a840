"""Cropping a user's whole set of pictures or clips: the entry point for protocols."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from facebench._execution.keys import digest_of
from facebench._progress import log
from facebench.base.crop_plan import CropPlan
from facebench.base.detection import Box
from facebench.base.kinds import Array, BoolArray, FloatArray, Kind, Pictures, object_array
from facebench.base.protocol import Request
from facebench.base.views import SampleSource, View
from facebench.errors import InputError
from facebench.io.arrays import as_picture
from facebench.io.photos import AnyPicture, Photo
from facebench.preprocessing.clips import map_clips, read_frames
from facebench.preprocessing.cropping.boxes import match_boxes
from facebench.preprocessing.cropping.clips import ClipSource, crop_frames
from facebench.preprocessing.cropping.cropper import Crop, FaceCropper
from facebench.preprocessing.cropping.evidence import SAMPLE_SIZE, sample_of
from facebench.preprocessing.cropping.planning import CropPlanner
from facebench.preprocessing.crops import crop_picture
from facebench.preprocessing.pictures import (
    PictureSource,
    cached_by_content,
    digests_of,
    for_each_photo,
)
from facebench.preprocessing.places import same_face
from facebench.preprocessing.regions import Region, cut_view

_MOST_CROPPED_TWICE = 5000
_SAMPLED_CLIPS = 12
_OPENING_FRAMES = 24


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

    plan: CropPlan | None = None
    """For the run's record. None if nothing was decided."""

    second_crops: Mapping[int, Pictures] = field(default_factory=dict)
    """From `prepare_for_training`, by sample: the detector's crop of a picture that has a box."""
    source: UserSource | None = None
    """Of the samples, and then of the second crops."""
    seconds: FloatArray | None = None
    """If pictures were searched: the detector's time for each, or NaN for one with a box."""


def crop_set(
    items: Sequence[Any],
    size: int,
    crop: str,
    request: Request,
    *,
    kind: Kind = "pictures",
    boxes: Sequence[Box | None] | None = None,
    deciding: Sequence[int] | None = None,
    coarse: bool = False,
) -> CroppedSet:
    """Decide how to crop a set, say so, and crop it on threads and through the cache.

    Parameters
    ----------
    items
        Pictures, as files or arrays. Or clips, as video files or folders of frames.
    size
        The samples' side.
    crop
        "auto", "none", a detector's name, or a model file of ``video train``.
    request
        Provides the cache, the plugin files and the number of threads. If a run is repeated, the
        plan in its decisions is followed instead of deciding again.
    kind
        "pictures" or "clips".
    boxes
        A picture that has one is cut there, whatever `crop` says.
    deciding
        The rows that the decision may use, if not all.
    coarse
        Whether "auto" may crop by skin colour, which suits pose alone.

    Returns
    -------
    CroppedSet

    Raises
    ------
    InputError
        With every picture or clip that can't be used.
    """
    planner = CropPlanner(crop, size, request, coarse)
    rows = range(len(items)) if deciding is None else deciding
    given = list(boxes or [None] * len(items))
    recorded = request.decisions.cropping
    # Where every picture has a box, the plan affects no score, and only `predict` uses it. A page
    # may also ask for the whole pictures of a run that cropped them.
    if all(given) or (recorded and recorded.detector and crop == "none"):
        recorded = None
    if recorded and recorded.fallback_boxes:
        log.warning(
            "The run gave pictures without a face a fallback crop. They are now failures to "
            "acquire, so its scores may not repeat."
        )
        recorded = replace(recorded, fallback_boxes=())
    if kind == "clips":
        return _plan_and_crop_clips(items, rows, planner, recorded)
    return _plan_and_crop_pictures(list(map(Photo, items)), given, rows, planner, recorded)


def prepare_for_training(cropped: CroppedSet, request: Request) -> CroppedSet:
    """Add to a set what a model needs in order to answer new pictures that have no box.

    A model of ready-made crops learns to frame whole photos like them. If the detector frames faces
    unlike the given boxes, each picture gets a second crop, so that the model learns both.

    Parameters
    ----------
    cropped
        The output of `crop_set`.
    request
        As for `crop_set`.

    Returns
    -------
    CroppedSet
    """
    plan, source = cropped.plan, cropped.source
    if not (plan and source and isinstance(source.faces, PictureSource)):
        return cropped
    photos, boxes = source.faces.photos, [box for _, box in source.items]
    if plan.are_crops and not plan.checked_by:
        planner = CropPlanner("auto", cropped.cropping.size[0], request)
        cropper = planner.cropper_for_crops(photos, photos)
        if cropper:
            framed = _crop_pictures(photos, boxes, cropper, request)
            return replace(framed, account=cropped.account, plan=plan)
    if not plan.both_ways:
        return cropped

    given = {row: box for row, box in enumerate(boxes) if box}
    rows = sample_of(list(given), _MOST_CROPPED_TWICE)
    searched = _search([photos[row] for row in rows], [None] * len(rows), source.cropping, request)
    second_crops, regions = {}, list(source.faces.regions)
    for row, (crop, _) in zip(rows, searched, strict=True):
        if crop.picture is not None and crop.box and same_face(crop.box, given[row]):
            second_crops[row] = crop.picture
            regions.append(crop.region)
    repeated = [photos[row] for row in second_crops]
    faces = replace(source.faces, photos=[*photos, *repeated], regions=regions)
    items = [*source.items, *((photo.item, None) for photo in repeated)]
    source = replace(source, items=items, faces=faces)
    return replace(cropped, second_crops=second_crops, source=source)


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
    clips = map_clips(crop_frames, paths, [(cropper,)] * len(paths), request)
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
        source=UserSource(cropper, items, ClipSource(paths, regions, request)),
    )


def _plan_and_crop_clips(
    paths: Sequence[Path], deciding: Sequence[int], planner: CropPlanner, plan: CropPlan | None
) -> CroppedSet:
    if plan is None:
        sampled = [paths[row] for row in deciding] if planner.crop == "auto" else []
        frames, clip_ids = _opening_frames(sampled)
        if sampled and not frames:
            read_clips(paths, FaceCropper(), planner.request)  # raises, with each clip's fault
        plan = planner.plan_unboxed(frames, clip_ids)
    (log.warning if plan.mixed else log.info)(plan.account)
    cropper = planner.cropper(plan)
    cropped = read_clips(paths, cropper, planner.request)
    return replace(cropped, account=plan.account, plan=replace(plan, window=cropper.window))


def _opening_frames(paths: Sequence[Path]) -> tuple[list[Photo], list[int]]:
    """Draw frames from the start of a few clips. Also return the clip of each."""
    random = np.random.default_rng(0)
    chosen = random.permutation(len(paths))[:_SAMPLED_CLIPS]
    frames: list[Photo] = []
    clip_ids: list[int] = []
    for clip_id in chosen.tolist():
        with suppress(InputError):  # `read_clips` lists all such clips at once
            clip = read_frames(paths[clip_id], on_break=lambda message: None)
            opening = [Photo(frame).working_copy() for frame in islice(clip, _OPENING_FRAMES)]
            for index in random.permutation(len(opening))[: SAMPLE_SIZE // len(chosen)]:
                frames.append(Photo(opening[index]))
                clip_ids.append(clip_id)
    return frames, clip_ids


def _plan_and_crop_pictures(
    photos: Sequence[Photo],
    boxes: Sequence[Box | None],
    deciding: Sequence[int],
    planner: CropPlanner,
    recorded: CropPlan | None,
) -> CroppedSet:
    request = planner.request
    boxed = [(photos[row], box) for row in deciding if (box := boxes[row])]
    if recorded:
        plan = recorded
    elif 2 * len(boxed) > len(deciding):
        plan = planner.plan_like_boxes(sample_of(boxed))
    else:
        plan = planner.plan_unboxed([photos[row] for row in deciding if not boxes[row]])
    if plan.detector and boxed and not plan.window:
        match = match_boxes(sample_of(boxed), planner.cropper(plan), request)
        plan = replace(plan, window=match.window)
    cropper = planner.cropper(plan)
    plan = replace(plan, window=cropper.window, are_crops=plan.are_crops and planner.crop == "auto")

    if plan.are_crops and (plan.checked_by or not recorded):
        checker = CropPlanner(plan.checked_by or "auto", cropper.size[0], request)
        deciding_photos = [photos[row] for row in deciding]
        if checking := checker.cropper_for_crops(photos, deciding_photos, only_to_check=True):
            cropper, plan = checking, replace(plan, checked_by=checking.finder.detector.name)

    account = _account_with_boxes(plan, boxes)
    (log.warning if plan.mixed else log.info)(account)
    return replace(_crop_pictures(photos, boxes, cropper, request), account=account, plan=plan)


def _account_with_boxes(plan: CropPlan, boxes: Sequence[Box | None]) -> str:
    n_boxed = len(boxes) - boxes.count(None)
    account = plan.account
    if all(boxes):
        account = "Cropped to the given boxes."
    elif n_boxed:
        given = f"{n_boxed:,} of {len(boxes):,} pictures are cropped to their given boxes."
        account = f"{given} The others: {account}"
    return f"{account} {plan.in_predict}".strip()


def _crop_pictures(
    photos: Sequence[Photo], boxes: Sequence[Box | None], cropper: FaceCropper, request: Request
) -> CroppedSet:
    digests = digests_of(photos)
    unboxed = np.array([box is None for box in boxes])
    failed = unboxed if cropper.needs_box and unboxed.any() else None
    crowded, seconds = np.zeros(len(photos), bool), None
    ready_made = cropper.training_crops
    if unboxed.any() and cropper.detector and (not ready_made or ready_made.checks_every_picture):
        crops, wholes = zip(*_search(photos, boxes, cropper, request), strict=True)
        uncropped = np.stack(wholes)
        data = uncropped.copy()
        for row, crop in enumerate(crops):
            if crop.picture is not None:
                data[row] = crop.picture
        regions = [crop.region for crop in crops]
        failed = np.array([crop.picture is None for crop in crops])
        crowded = np.array([crop.faces > 1 for crop in crops])
        if not ready_made:
            seconds = np.where(unboxed, [crop.seconds for crop in crops], np.nan)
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


def _search(
    photos: Sequence[Photo], boxes: Sequence[Box | None], cropper: FaceCropper, request: Request
) -> list[tuple[Crop, Pictures]]:
    """Return each picture's crop, and the picture as `CroppedSet.uncropped` holds it."""
    cached = cached_by_content(_crop_and_whole, request, cropper)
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


def _crop_and_whole(photo: Photo, cropper: FaceCropper, box: Box | None) -> tuple[Crop, Pictures]:
    """Make both from one decoding."""
    if box:
        picture, _ = cut_view(photo, Region(box), View(cropper.size))
        return Crop(picture, region=Region(box)), picture
    whole = crop_picture(as_picture(cropper.working_copy(photo)), cropper.size)
    return cropper.crop(photo), whole
