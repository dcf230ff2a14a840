"""Learning how ready-made crops frame their faces, so that whole photos can be framed alike.

The framing is the median place of the picture around the detected face. If that fits under an
eighth of the crops, the detector's own window is kept instead.

If the detector finds a face in at least 85% of the crops, a new picture without a face gets no
answer. The frontal search makes an exception for a picture that is tiny, or has the size of a
training crop. If the detector finds fewer, such a picture is taken whole.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench.base.detection import Box
from facebench.base.protocol import Request
from facebench.errors import InputError
from facebench.io.photos import Photo
from facebench.preprocessing.cropping.boxes import BoxedPhoto, match_boxes
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.evidence import LARGEST_SHARE, NEARLY_ALL, sample_of
from facebench.preprocessing.cropping.training_crops import CLEAR, TrainingCrops, with_margin
from facebench.preprocessing.crops import crop_picture
from facebench.preprocessing.pictures import survey

_LARGEST_EXAMPLE = 160
_SMALLEST_FACE = 24
"""In pixels: the cascade's own window."""

_LEAST_FRAMED = 1 / 8
_CLEARLY_SMALLER = 0.75
_WIDEST_CROP = 1.2


def sample_of_crops(crops: Sequence[Photo]) -> list[Photo]:
    """Pick among the crops that are large enough for a detector."""
    return sample_of([crop for crop in crops if min(_shape_of(crop)) >= _SMALLEST_FACE])


def finds_faces_in(sample: Sequence[Photo], cropper: FaceCropper, request: Request) -> bool:
    """Return whether the detector sees a face in nearly all of some crops."""
    n_found = survey(_shows_face, sample, request, cropper).count(True)
    return n_found >= max(1, NEARLY_ALL * len(sample))


def framing_cropper(
    crops: Sequence[Photo],
    sample: Sequence[Photo],
    cropper: FaceCropper,
    request: Request,
    *,
    needs_face: bool,
    checks_crops: bool,
) -> FaceCropper | None:
    """Make a cropper that leaves crops whole, and frames the faces of whole photos like them.

    Parameters
    ----------
    crops, sample
        All the ready-made crops, and those to learn the framing from.
    cropper
        Provides the detector.
    request
    needs_face, checks_crops
        As `TrainingCrops.needs_face` and `TrainingCrops.checks_every_picture`.

    Returns
    -------
    FaceCropper or None
        None if the pictures turn out not to be face crops.
    """
    shapes = list(map(_shape_of, crops))
    match = match_boxes(list(map(_boxed_in_margin, sample)), cropper, request, everyone=False)
    if match.n_close >= max(2, _LEAST_FRAMED * match.n_tried):
        cropper = replace(cropper, window=match.window)
    elif np.median([columns / max(rows, 1) for rows, columns in shapes]) > _WIDEST_CROP:
        return None
    face_share = 1 / cropper.window.side
    if face_share < LARGEST_SHARE and not needs_face:
        return None
    smallest_face = min(LARGEST_SHARE, _CLEARLY_SMALLER * face_share)
    learned = TrainingCrops(
        tuple(sorted(set(shapes))), smallest_face, CLEAR, needs_face, checks_crops
    )
    return replace(cropper, training_crops=learned)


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


def _boxed_in_margin(photo: Photo) -> BoxedPhoto:
    """Pad a crop, and box the crop within the padded picture."""
    zoom = min(1, _LARGEST_EXAMPLE / min(photo.shape))
    rows, columns = (round(zoom * side) for side in photo.shape)
    grey = crop_picture(photo.pixels(at_least=_LARGEST_EXAMPLE), (rows, columns))
    photo.release()
    padded = with_margin(grey)
    margin = (len(padded) - rows) // 2
    return Photo(padded), Box(margin, margin, columns, rows)
