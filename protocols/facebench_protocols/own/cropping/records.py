"""A run's record of its cropping, from which `check`, `fit` and `report` repeat it."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from facebench import Box, Detector, FaceCropper, InputError
from facebench.base import log
from facebench_protocols.own.cropping.choice import REFUSES, CropChoice, CropChooser
from facebench_protocols.own.cropping.evidence import CropMethod, Evidence

_PLAIN = [field.name for field in fields(CropChoice) if field.name != "cropper"]

_SEARCH_OF_VERSION_1 = {"tiled_from": 480, "doubted_below": 0, "by_region": False}
_ACCOUNTS_OF_VERSION_1: Mapping[str, str] = {
    "none": "Not cropped, as in the recorded run.",
    "face": "Cropped to the face, as in the recorded run.",
    "skin": "Cropped to the head by skin colour, as in the recorded run.",
}


def record_choice(choice: CropChoice) -> dict[str, Any]:
    """Return a choice as values that JSON can hold."""
    # The search in a set of crops is learned anew, so the record says that they are taken whole.
    cropper = (FaceCropper() if choice.cropper.training_crops else choice.cropper).export()[0]
    kept = {name: cropper[name] for name in ("detector", "window", "needs_box", "keeps_stills")}
    return kept | {name: getattr(choice, name) for name in _PLAIN}


def repeat_choice(recorded: Mapping[str, Any], chooser: CropChooser) -> CropChoice:
    """Follow a run's record, whatever the pictures suggest and whichever plugins are installed."""
    if "detector" not in recorded:
        return _of_version_1(recorded, chooser)
    if recorded.get("fallback_boxes"):
        log.warning(
            "The run gave pictures without a face a fallback crop. They are now failures to "
            "acquire, so its scores may not repeat."
        )
    croppers = chooser.croppers
    if recorded["detector"] is None:
        cropper = chooser.cropper("none")
    elif croppers.crop in ("auto", *croppers.parts.names(Detector)):
        try:
            detector = croppers.parts.restore(Detector, recorded["detector"], {})
        except InputError as error:
            raise InputError(f"The run's cropping can't be repeated. {error}") from None
        cropper = croppers.prepared(croppers.around(detector))
    else:
        cropper = chooser.cropper("face")
    flags = {name: recorded[name] for name in ("needs_box", "keeps_stills") if name in recorded}
    cropper = replace(cropper, window=Box(*recorded["window"]), **flags)
    return CropChoice(cropper, **{name: recorded[name] for name in _PLAIN if name in recorded})


def _of_version_1(recorded: Mapping[str, Any], chooser: CropChooser) -> CropChoice:
    """Work out the cropping of a run that recorded at most its method."""
    crop = chooser.croppers.crop
    method: CropMethod | None = recorded.get("method")
    if method is None and crop == "auto":
        seen = chooser.evidence(chooser.photos, skin=True, **_SEARCH_OF_VERSION_1)
        method = _method_of_version_1([one for one in seen if one])
    method = method or ("none" if crop == "none" else "face")
    cropper = replace(chooser.cropper(method, **_SEARCH_OF_VERSION_1), keeps_stills=False)
    choice = CropChoice(cropper, _ACCOUNTS_OF_VERSION_1[method])
    if chooser.boxed and cropper.detector:
        window = chooser.match(cropper, everyone=False).window
        return replace(choice, cropper=replace(cropper, window=window))
    if chooser.mostly_boxed and not chooser.boxes_are_whole():
        return replace(choice, cropper=replace(cropper, needs_box=True), in_predict=REFUSES)
    return choice


def _method_of_version_1(sightings: Sequence[Evidence]) -> CropMethod:
    count = len(sightings)
    found = [one for one in sightings if one.face]
    small = sum(one.share < 0.6 for one in found)
    if small < max(1, 0.06 * count, len(found) / 3):
        return "none"
    gained = sum(one.skin is not None for one in sightings) - len(found)
    agrees = sum(one.agrees for one in found) >= 0.75 * len(found)
    return "skin" if agrees and gained >= 0.2 * count else "face"
