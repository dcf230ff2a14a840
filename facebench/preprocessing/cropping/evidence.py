"""What a sample of a set shows, and whether that is clear evidence for cropping it.

The sample comes from the training rows, if the user gave a split. A sampled picture counts as a
whole photo if the detector is sure of a face under 0.6 of its side.

- The set is left alone if under 6% are whole photos, or if faces fill three times as many pictures.
- For pose, and with the frontal search only, it is cropped to the skin if a patch of skin colour
  agrees with the detector, finds 20% more heads, and the two together find 85%.
- It is cropped to the face if the detector finds one in 60%, or the frontal search in 85%.
- Otherwise it is left alone, with a warning.

reports/cropping-rules.md has the measurements behind the rules of this package.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from facebench.base.crop_plan import CropPlan
from facebench.base.detection import Detection, Detector
from facebench.io.photos import Photo
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.cropping.training_crops import CLEAR, SMALLEST_PHOTO
from facebench.preprocessing.places import Place

T = TypeVar("T")

FACE_SEARCH, HEAD_SEARCH = "portrait-detector", "head-detector"
"""The roles by which plugins register the frontal search, and the search by skin colour."""

SAMPLE_SIZE = 48
LARGEST_SHARE = 0.6
"""Of the square root of the picture's area. Faces in crops take 0.7 or more, in portraits 0.5."""

_SOME, _MOST, NEARLY_ALL = 0.06, 0.6, 0.85
_SKIN_AGREEMENT, _SKIN_GAIN = 0.7, 0.2
_ODDLY_SMALL = 0.6
"""Of the size of the set's usual face."""

_RISK = "methods may recognise clothes and background instead of faces"
_WAY_OUT = "To crop them, name a detector with --crop, or give boxes in a manifest."


class Evidence(NamedTuple):
    """What one sampled picture shows. `extent` is the square root of its area."""

    face: Detection | None
    skin: Detection | None
    extent: float

    @property
    def share(self) -> float:
        """The face's side as a share of the extent, or 0."""
        return abs(Place.of(self.face.box).side) / self.extent if self.face else 0

    @property
    def confidence(self) -> float:
        """The detector's confidence in the face, or 0."""
        return self.face.confidence if self.face else 0


class Verdict(NamedTuple):
    """A plan that still lacks its detector, and the search that is to provide one."""

    plan: CropPlan
    search: str | None = None
    """`FACE_SEARCH` or `HEAD_SEARCH`. None leaves the pictures whole."""
    doubted_below: float = 0
    """For a detector with this parameter."""


def sample_of(items: Sequence[T], size: int = SAMPLE_SIZE) -> list[T]:
    """Pick some items, in their order. At random, since a stride could follow a set's layout."""
    rows = np.random.default_rng(0).permutation(len(items))[:size]
    return [items[row] for row in sorted(rows)]


def evidence_in(photo: Photo, cropper: FaceCropper, heads: Detector | None) -> Evidence:
    """Look for a face in a picture, and for a patch of skin if there is a detector of `heads`."""
    picture = photo.working_copy()
    extent = math.sqrt(picture.shape[0] * picture.shape[1])
    if extent < SMALLEST_PHOTO:
        return Evidence(None, None, extent)
    faces = cropper.locate(picture)
    patches = heads.detect(picture) if heads else []
    return Evidence(next(iter(faces), None), next(iter(patches), None), extent)


def verdict_on(sample: Sequence[Evidence], detector: str, noun: str, frontal_only: bool) -> Verdict:
    """Crop only if the pictures are clearly photos, and a search finds the face in most of them.

    A search that is `frontal_only` must find nearly all faces, since each turned head that it
    missed would be a failure to acquire.
    """
    n_sampled = len(sample)
    sampled = f"of {n_sampled} sampled {noun}"
    unknown = f"If they are whole photos, {_RISK}."
    if all(seen.extent < SMALLEST_PHOTO for seen in sample):
        account = f"Not cropped: the {noun} are too small to search for a face. {unknown}"
        return Verdict(CropPlan(account, are_crops=True))

    photos = [seen for seen in sample if seen.confidence >= CLEAR and seen.share < LARGEST_SHARE]
    n_photos = len(photos)
    n_filled = sum(seen.share >= LARGEST_SHARE for seen in sample)
    n_some = max(1, _SOME * n_sampled)
    if max(n_photos, n_filled) < n_some:
        reason = f"only {n_filled + n_photos} {sampled} show a clear face"
        account = f"Not cropped: {reason}. {unknown} {_WAY_OUT}"
        return Verdict(CropPlan(account, mixed=True, are_crops=n_photos <= n_filled))
    filled = (
        f"Not cropped: a face fills {n_filled} {sampled}, so they seem to be face crops already"
    )
    if n_photos < n_some:
        return Verdict(CropPlan(f"{filled}.", are_crops=True))
    if n_photos < n_filled / 3:
        account = (
            f"{filled}. But {n_photos} look like whole photos, in which {_RISK}. To crop all of "
            f"them, add --crop {detector}."
        )
        return Verdict(CropPlan(account, mixed=True, are_crops=True))

    doubted_below = _ODDLY_SMALL * float(np.median([seen.share for seen in photos]))
    misses = [seen for seen in sample if seen.confidence < CLEAR and seen.share < doubted_below]
    n_faces = n_sampled - len(misses)
    n_heads = n_faces + sum(seen.skin is not None for seen in misses)
    n_patches = sum(seen.skin is not None for seen in sample)
    skin_on_face = [
        math.dist(skin.box.centre, face.box.centre) < face.box.side / 2
        for face, skin, _ in photos
        if face and skin
    ]
    finds = f"{detector} finds a face in {n_faces} {sampled}"
    if (
        sum(skin_on_face) >= max(n_some, _SKIN_AGREEMENT * len(skin_on_face))
        and n_patches - n_faces >= _SKIN_GAIN * n_sampled
        and n_heads >= NEARLY_ALL * n_sampled
    ):
        account = (
            f"Cropped to the head by skin colour: {finds}, and skin colour raises that to "
            f"{n_heads}."
        )
        return Verdict(CropPlan(account), HEAD_SEARCH, doubted_below)
    needed_share = NEARLY_ALL if frontal_only else _MOST
    if n_faces >= needed_share * n_sampled and n_photos >= n_faces / 4:
        account = f"Cropped to the face: {finds}."
        plan = CropPlan(account, mixed=n_faces < NEARLY_ALL * n_sampled)
        return Verdict(plan, FACE_SEARCH, doubted_below)
    reason = (
        f"{finds}, and {n_photos} are clearly whole photos. That is too few for automatic cropping"
    )
    return Verdict(
        CropPlan(f"Not cropped: {reason}. In whole photos, {_RISK}. {_WAY_OUT}", mixed=True)
    )
