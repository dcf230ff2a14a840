"""What a sample of a set shows, and whether that is clear evidence for cropping it."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from facebench import Detection, Detector, FaceCropper
from facebench.io import Photo
from facebench.preprocessing import Place

CropMethod: TypeAlias = Literal["none", "face", "skin"]

CLEAR = 0.65
"""A confidence that false faces, such as an eye socket in harsh light, seldom reach."""

_SMALLEST_PHOTO = 80
LARGEST_SHARE = 0.6
"""Of the square root of the picture's area. Faces in crops take 0.7 or more, in portraits 0.5."""

_SOME, _MOST, NEARLY_ALL = 0.06, 0.6, 0.85
_SKIN_AGREEMENT, _SKIN_GAIN = 0.7, 0.2
_ODDLY_SMALL = 0.6
"""Of the size of the set's usual face."""

_CLOTHES = "lothes and background may carry the answer"
_WAY_OUT = "To crop them, give boxes in a manifest, or --crop MODEL from `facebench video train`."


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
    def clear(self) -> bool:
        """Whether there is a face that the detector is sure of."""
        return self.face is not None and self.face.confidence >= CLEAR

    @property
    def agrees(self) -> bool:
        """Whether the patch of skin lies on the face."""
        if not (self.face and self.skin):
            return False
        return math.dist(self.skin.box.centre, self.face.box.centre) < self.face.box.side / 2


class CropDecision(NamedTuple):
    """How to crop, and why."""

    method: CropMethod
    account: str

    mixed: bool = False
    """Whether the user should be warned."""

    doubted_below: float = 0
    """For a detector with this parameter."""

    are_crops: bool = False
    """Whether the pictures are left whole as face crops, or since nothing shows otherwise."""


def evidence_in(photo: Photo, cropper: FaceCropper, heads: Detector | None) -> Evidence:
    """Look for a face in a picture, and for a patch of skin if there is a detector of `heads`."""
    colour = photo.working_copy()
    extent = math.sqrt(colour.shape[0] * colour.shape[1])
    if extent < _SMALLEST_PHOTO:
        return Evidence(None, None, extent)
    faces, patches = cropper.locate(colour), heads.detect(colour) if heads else []
    return Evidence(next(iter(faces), None), next(iter(patches), None), extent)


def verdict_on(
    sightings: Sequence[Evidence], detector: str, noun: str, coarse: bool, frontal_only: bool
) -> CropDecision:
    """Crop only if the pictures are clearly photos, and a search finds the face in most of them.

    Skin colour is tried only if `coarse` is set. A search that is `frontal_only` must find nearly
    all faces, since each turned head that it missed would be a failure to acquire.
    """
    count = len(sightings)
    sampled = f"of {count} sampled {noun}"
    if all(one.extent < _SMALLEST_PHOTO for one in sightings):
        why = f"the {noun} are too small to search for a face"
        account = f"Not cropped: {why}. If they are whole photos, c{_CLOTHES}."
        return CropDecision("none", account, are_crops=True)

    photos = [one for one in sightings if one.clear and one.share < LARGEST_SHARE]
    filled = sum(one.share >= LARGEST_SHARE for one in sightings)
    some = max(1, _SOME * count)
    if len(photos) < max(some, filled / 3):
        if filled < some:
            why = f"{filled + len(photos)} {sampled} show a clear face"
            unknown = f"If they are whole photos, c{_CLOTHES}. {_WAY_OUT}"
            return CropDecision(
                "none",
                f"Not cropped: {why}. {unknown}",
                mixed=True,
                are_crops=len(photos) <= filled,
            )
        account = f"Not cropped: a face fills {filled} {sampled}"
        if len(photos) < some:
            return CropDecision("none", f"{account}.", are_crops=True)
        others = f"though {len(photos)} look like whole photos, in which c{_CLOTHES}"
        account = f"{account}, {others}. --crop {detector} crops all."
        return CropDecision("none", account, mixed=True, are_crops=True)

    doubted_below = _ODDLY_SMALL * float(np.median([one.share for one in photos]))
    faces = [one.clear or one.share >= doubted_below for one in sightings]
    found = sum(faces)
    heads = sum(face or one.skin is not None for face, one in zip(faces, sightings, strict=True))
    gained = sum(one.skin is not None for one in sightings) - found
    seen = f"{detector} finds a face in {found} {sampled}"
    both = [one.agrees for one in photos if one.skin]
    agrees = sum(both) >= max(some, _SKIN_AGREEMENT * len(both))
    if coarse and agrees and gained >= _SKIN_GAIN * count and heads >= NEARLY_ALL * count:
        account = f"Cropped to the head by skin colour: {seen}, and with skin colour {heads}."
        return CropDecision("skin", account, doubted_below=doubted_below)
    needed = NEARLY_ALL if frontal_only else _MOST
    if found >= needed * count and len(photos) >= found / 4:
        account = f"Cropped to the face: {seen}, {found - filled} of them with much around it."
        return CropDecision("face", account, found < NEARLY_ALL * count, doubted_below)
    why = f"{seen}, {len(photos)} of them clearly whole photos, which is too few to crop by"
    return CropDecision("none", f"Not cropped: {why}. C{_CLOTHES}. {_WAY_OUT}", mixed=True)
