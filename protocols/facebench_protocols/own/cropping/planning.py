"""From ``--crop`` to the crops of a user's pictures or clips."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from facebench import Box, InputError, read_frames
from facebench.base import IntArray, Request, log
from facebench.io import Photo
from facebench.preprocessing import CroppedSet, CropPlan, crop_clips, crop_pictures
from facebench_protocols.own.cropping.choice import SAMPLE, CropChoice, CropChooser
from facebench_protocols.own.cropping.detectors import Croppers
from facebench_protocols.own.cropping.framing import with_face_search
from facebench_protocols.own.cropping.records import record_choice, repeat_choice

_SAMPLED_CLIPS = 12
_OPENING_FRAMES = 24


def crop_own_pictures(
    pictures: Sequence[Any],
    size: int,
    crop: str,
    request: Request,
    boxes: Sequence[Box | None] | None = None,
    deciding: IntArray | None = None,
    coarse: bool = True,
) -> CroppedSet:
    """Choose how to crop files or arrays, or repeat ``request.decisions.cropping``, and do it.

    Parameters
    ----------
    pictures, size, request, boxes
        As for `crop_pictures`.
    crop
        "auto", "none", a detector's name, or a model file of ``video train``.
    deciding
        The pictures that the choice may use, if not all.
    coarse
        Whether "auto" may crop by skin colour.

    Returns
    -------
    CroppedSet
    """
    photos, given = list(map(Photo, pictures)), list(boxes or [None] * len(pictures))
    rows = range(len(photos)) if deciding is None else deciding.tolist()
    n_boxed = sum(box is not None for box in given)
    # Where every picture has a box, the choice affects no score, and only `predict` uses it.
    recorded = _recorded(crop, request) if n_boxed < len(photos) else None
    chooser = CropChooser(
        Croppers(crop, (size, size), request, strong=recorded is None),
        [photos[row] for row in rows],
        [(photos[row], box) for row in rows if (box := given[row])],
    )
    choice = chooser.choose((), coarse) if recorded is None else repeat_choice(recorded, chooser)
    if crop == "auto" and choice.are_crops:
        choice = with_face_search(choice, photos, chooser.photos, request)
    account = _with_boxes(choice, n_boxed, len(photos))
    (log.warning if choice.mixed else log.info)(account)
    return crop_pictures(photos, size, _plan(choice, account), request, given)


def crop_own_clips(
    paths: Sequence[Path],
    size: int,
    crop: str,
    request: Request,
    deciding: IntArray | None = None,
    coarse: bool = True,
) -> CroppedSet:
    """Crop clips as `crop_own_pictures` crops pictures."""
    recorded = _recorded(crop, request)
    sampled = paths if deciding is None else [paths[row] for row in deciding]
    undecided = crop == "auto" and not {"detector", "method"} & set(recorded or ())
    frames, owners = _some_frames(sampled) if undecided else ([], [])
    chooser = CropChooser(Croppers(crop, (size, size), request, strong=recorded is None), frames)
    if recorded is None:
        choice = chooser.choose(owners, coarse)
    else:
        choice = repeat_choice(recorded, chooser)
    if frames or not undecided:
        (log.warning if choice.mixed else log.info)(choice.account)
    return crop_clips(paths, size, _plan(choice, choice.account), request)


def _recorded(crop: str, request: Request) -> Mapping[str, Any] | None:
    """Return the run's record, unless whole pictures are wanted of a run that cropped."""
    recorded = request.decisions.cropping
    cropped = recorded and (recorded.get("detector") or recorded.get("method", "none") != "none")
    return None if crop == "none" and cropped else recorded


def _plan(choice: CropChoice, account: str) -> CropPlan:
    return CropPlan(choice.cropper, account, choice.both_ways, record_choice(choice))


def _with_boxes(choice: CropChoice, boxed: int, count: int) -> str:
    account = "Cropped to the given boxes." if boxed == count else choice.account
    if 0 < boxed < count:
        given = f"{boxed:,} of {count:,} pictures are cropped to their given boxes."
        account = f"{given} The others: {account}"
    return f"{account} {choice.in_predict}".strip()


def _some_frames(paths: Sequence[Path]) -> tuple[list[Photo], list[int]]:
    """Draw frames from the start of a few clips. Also return the clip of each."""
    random = np.random.default_rng(0)
    chosen = random.permutation(len(paths))[:_SAMPLED_CLIPS]
    frames: list[Photo] = []
    owners: list[int] = []
    for index in chosen.tolist():
        with suppress(InputError):  # `crop_clips` lists all such clips at once
            clip = read_frames(paths[index], on_break=lambda message: None)
            opening = [Photo(frame).working_copy() for frame in islice(clip, _OPENING_FRAMES)]
            drawn = random.permutation(len(opening))[: SAMPLE // len(chosen)]
            frames += [Photo(opening[i]) for i in drawn]
            owners += [index] * len(drawn)
    return frames, owners
