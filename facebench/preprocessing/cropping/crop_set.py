"""The entry point for protocols: from ``--crop`` and a user's set to its plan and its crops."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from facebench._progress import log
from facebench.base.crop_plan import CropPlan
from facebench.base.detection import Box
from facebench.base.kinds import Kind
from facebench.base.protocol import Request
from facebench.errors import InputError
from facebench.io.photos import Photo
from facebench.preprocessing.clips import read_frames
from facebench.preprocessing.cropping.boxes import match_boxes
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.evidence import SAMPLE_SIZE, sample_of
from facebench.preprocessing.cropping.planning import CropPlanner
from facebench.preprocessing.cropping.sets import (
    CroppedSet,
    crop_pictures,
    read_clips,
    search_pictures,
)
from facebench.preprocessing.pictures import (
    PictureSource,
)
from facebench.preprocessing.places import same_face

_MOST_CROPPED_TWICE = 5000
_SAMPLED_CLIPS = 12
_OPENING_FRAMES = 24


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
    boxes = list(boxes or [None] * len(items))
    recorded = request.decisions.cropping
    # Where every picture has a box, the plan affects no score, and only `predict` uses it. A page
    # may also ask for the whole pictures of a run that cropped them.
    if all(boxes) or (recorded and recorded.detector and crop == "none"):
        recorded = None
    if recorded and recorded.fallback_boxes:
        log.warning(
            "When this run was made, pictures without a detected face got a fallback crop. They "
            "are now failures to acquire, so the scores may differ."
        )
        recorded = replace(recorded, fallback_boxes=())
    if kind == "clips":
        return _plan_and_crop_clips(items, rows, planner, recorded)
    photos = list(map(Photo, items))
    plan, cropper = plan_pictures(photos, boxes, rows, planner, recorded)
    cropped = crop_pictures(photos, boxes, cropper, request)
    return replace(cropped, account=_account_with_boxes(plan, boxes), plan=plan)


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
    if plan.in_predict:
        log.warning(plan.in_predict)
    photos, boxes = source.faces.photos, [box for _, box in source.items]
    if plan.are_crops and not plan.checked_by:
        planner = CropPlanner("auto", cropped.cropping.size[0], request)
        cropper = planner.cropper_for_crops(photos, photos)
        if cropper:
            framed = crop_pictures(photos, boxes, cropper, request)
            return replace(framed, account=cropped.account, plan=plan)
    if not plan.both_ways:
        return cropped

    box_by_row = {row: box for row, box in enumerate(boxes) if box}
    rows = sample_of(list(box_by_row), _MOST_CROPPED_TWICE)
    searched = search_pictures(
        [photos[row] for row in rows], [None] * len(rows), source.cropping, request
    )
    second_crops, regions = {}, list(source.faces.regions)
    for row, (crop, *_) in zip(rows, searched, strict=True):
        if crop.picture is not None and crop.box and same_face(crop.box, box_by_row[row]):
            second_crops[row] = crop.picture
            regions.append(crop.region)
    repeated = [photos[row] for row in second_crops]
    faces = replace(source.faces, photos=[*photos, *repeated], regions=regions)
    items = [*source.items, *((photo.item, None) for photo in repeated)]
    source = replace(source, items=items, faces=faces)
    return replace(cropped, second_crops=second_crops, source=source)


def _plan_and_crop_clips(
    paths: Sequence[Path], deciding: Sequence[int], planner: CropPlanner, plan: CropPlan | None
) -> CroppedSet:
    if plan is None:
        sampled = [paths[row] for row in deciding] if planner.crop == "auto" else []
        frames, clip_ids = _opening_frames(sampled)
        if sampled and not frames:
            read_clips(paths, FaceCropper(), planner.request)  # raises, with each clip's fault
        plan = planner.plan_unboxed(frames, clip_ids)
    (log.warning if plan.mixed else log.debug)(plan.account)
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


def plan_pictures(
    photos: Sequence[Photo],
    boxes: Sequence[Box | None],
    deciding: Sequence[int],
    planner: CropPlanner,
    recorded: CropPlan | None = None,
) -> tuple[CropPlan, FaceCropper]:
    """Decide how to crop pictures, unless a plan is `recorded`, and say so."""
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

    (log.warning if plan.mixed else log.debug)(_account_with_boxes(plan, boxes))
    return plan, cropper


def _account_with_boxes(plan: CropPlan, boxes: Sequence[Box | None]) -> str:
    n_boxed = len(boxes) - boxes.count(None)
    account = plan.account
    if all(boxes):
        account = "Cropped to the given boxes."
    elif n_boxed:
        boxed = f"{n_boxed:,} of {len(boxes):,} pictures are cropped to their given boxes."
        account = f"{boxed} The others: {account}"
    return f"{account} {plan.in_predict}".strip()
