"""The search for faces in a set of ready-made crops, and in the new pictures of its model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench import Box, FaceCropper, InputError
from facebench.base import Request
from facebench.io import Photo
from facebench.preprocessing import TrainingCrops, crop_picture, survey, with_margin
from facebench_protocols.own.cropping.boxes import Boxed, match_boxes
from facebench_protocols.own.cropping.choice import CropChoice, sample_of
from facebench_protocols.own.cropping.detectors import Croppers
from facebench_protocols.own.cropping.evidence import CLEAR, LARGEST_SHARE, NEARLY_ALL

_LARGEST_EXAMPLE = 160
_SMALLEST_FACE = 24
"""In pixels: the cascade's own window."""

_LEAST_FRAMED = 1 / 8
_CLEARLY_SMALLER = 0.75
_WIDEST_CROP = 1.2


def with_face_search(
    choice: CropChoice, photos: Sequence[Photo], deciding: Sequence[Photo], request: Request
) -> CropChoice:
    """Give a set of crops a cropper that tells where a face is missing, and frames whole photos.

    The crops themselves stay whole. A comparison checks them only with a detector that knows
    turned heads too, since a miss of the frontal search is no sign that a face is missing.

    Parameters
    ----------
    choice
        To take the pictures whole.
    photos, deciding
        All pictures, and those that a choice may rest on.
    request
    """
    is_repeat = request.decisions.cropping is not None and not request.for_fitting
    if is_repeat and not choice.checked_by:
        return choice
    name = choice.checked_by if is_repeat else "auto"
    croppers = Croppers(name, choice.cropper.size, request)
    if croppers.frontal_only and not request.for_fitting:
        return choice
    cropper = croppers.prepared(croppers.searching("face"))
    sample = sample_of([photo for photo in deciding if min(_shape_of(photo)) >= _SMALLEST_FACE])
    n_found = survey(_shows_face, sample, request, cropper).count(True)
    needs_face = n_found >= max(1, NEARLY_ALL * len(sample))
    checks_crops = needs_face and not croppers.frontal_only
    if not (checks_crops or request.for_fitting):
        return choice

    shapes = list(map(_shape_of, photos))
    match = match_boxes(list(map(_boxed_in_margin, sample)), cropper, request, everyone=False)
    if match.close >= max(2, _LEAST_FRAMED * match.tried):
        cropper = replace(cropper, window=match.window)
    elif np.median([columns / max(rows, 1) for rows, columns in shapes]) > _WIDEST_CROP:
        return choice
    share = 1 / cropper.window.side
    if share < LARGEST_SHARE and not needs_face:
        return choice
    smallest = min(LARGEST_SHARE, _CLEARLY_SMALLER * share)
    crops = TrainingCrops(tuple(sorted(set(shapes))), smallest, CLEAR, needs_face, checks_crops)
    return replace(
        choice,
        cropper=replace(cropper, training_crops=crops),
        checked_by=croppers.name if checks_crops else "",
    )


def _shows_face(photo: Photo, cropper: FaceCropper) -> bool:
    return cropper.shows_face(photo)


def _shape_of(photo: Photo) -> tuple[int, int]:
    """Return (0, 0) for a picture that can't be read. Reading the set reports those."""
    try:
        return photo.shape
    except InputError:
        return 0, 0
    finally:
        photo.release()


def _boxed_in_margin(photo: Photo) -> Boxed:
    """Pad a crop, and box the crop within the padded picture."""
    zoom = min(1, _LARGEST_EXAMPLE / min(photo.shape))
    rows, columns = (round(zoom * side) for side in photo.shape)
    grey = crop_picture(photo.pixels(at_least=_LARGEST_EXAMPLE), (rows, columns))
    photo.release()
    padded = with_margin(grey)
    margin = (len(padded) - rows) // 2
    return Photo(padded), Box(margin, margin, columns, rows)
