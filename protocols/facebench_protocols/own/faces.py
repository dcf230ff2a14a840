"""Cropping a user's data, and the metrics and warnings of the face search."""

from dataclasses import replace
from functools import partial

import numpy as np

from facebench import FaceCropper, FloatArray, InputError, Measure, Samples, Split, registry
from facebench.base import Array, IntArray, Prediction, Request
from facebench.datasets import tie_identical
from facebench.preprocessing import CroppedSet, crop_set
from facebench.tasks import FACES_FOUND
from facebench_protocols.own.inventory import Findings, Inventory

_MANY_MISSED = 0.15
_FRONTAL_ROLES = ("crop-detector", "portrait-detector")
SEARCH_TIME = "search_ms"


def face_metrics(cropped: CroppedSet) -> list[Measure]:
    """Return the share of faces found and the detector's time, if faces were searched for."""
    metrics = [] if cropped.failed_to_acquire is None else [FACES_FOUND]
    if cropped.seconds is None:
        return metrics
    timing = Measure(
        name=SEARCH_TIME,
        label="Detection (ms)",
        unit="number",
        better="neither",
        tolerance=None,
        values=partial(_of_test_samples, 1000 * cropped.seconds),
    )
    return [*metrics, timing]


def _of_test_samples(
    values: FloatArray, samples: Samples, split: Split, prediction: Prediction
) -> FloatArray:
    return values[split.test]


def crop_inventory(inventory: Inventory, size: int, crop: str, request: Request) -> CroppedSet:
    """Decode the pictures or clips and crop them as `crop` says, if any method reads them."""
    if not request.needs_pictures:
        return uncropped_set(inventory.undecoded_samples().data)
    return crop_set(
        list(inventory.items),
        size,
        crop,
        request,
        kind=inventory.kind,
        boxes=None if inventory.boxes is None else list(inventory.boxes),
        deciding=np.flatnonzero(inventory.deciding).tolist(),
        coarse=inventory.task.target_type == "angles",
    )


def uncropped_set(data: Array, digests: tuple[str, ...] = (), size: int = 64) -> CroppedSet:
    """Wrap samples in which no face is searched for. Pictures that nothing reads are empty."""
    crowded = np.zeros(len(data), bool)
    cropper = FaceCropper((size, size))
    return CroppedSet(data, digests, cropper, account="", failed_to_acquire=None, crowded=crowded)


def refuse_faceless(inventory: Inventory, cropped: CroppedSet) -> None:
    """Raise `InputError` if so few faces were found that nothing can be learned."""
    failed = cropped.failed_to_acquire
    if failed is None or not failed.any():
        return
    usable = ~failed & inventory.deciding
    classes = inventory.target if inventory.task.labels_are_people else inventory.names
    if len(np.unique(classes[usable])) < 2:
        # A face that the sample's search saw in one frame may still start no track.
        tracked = inventory.kind == "clips" and cropped.cropping.tracker
        missed = "could be followed" if tracked else "was found"
        raise InputError(
            f"No face {missed} in {failed.sum():,} of the {len(usable):,} "
            f"{inventory.kind} of {inventory.source}, which leaves too little to work with. "
            f"{_advice(inventory, cropped)}"
        )


def failure_findings(inventory: Inventory, cropped: CroppedSet) -> Findings:
    """List the failures to acquire."""
    if (failed := cropped.failed_to_acquire) is None:
        return {}
    missing = "a box" if cropped.cropping.needs_box else "a detected face"
    text = f"Failures to acquire, which lack {missing} ({100 * failed.mean():.3g}% of all samples)"
    return {text: inventory.names[failed].tolist()}


def crowded_findings(inventory: Inventory, cropped: CroppedSet) -> Findings:
    """List the samples that show several faces."""
    text = "Samples with several faces, cropped to the largest and most central one"
    return {text: inventory.names[cropped.crowded].tolist()}


def with_second_crops(
    samples: Samples, groups: IntArray | None, cropped: CroppedSet
) -> tuple[Samples, IntArray | None]:
    """Append the second crops to the samples, with groups that keep each beside its first."""
    count = len(samples)
    rows = np.array([*range(count), *cropped.second_crops])
    doubled = samples.take(rows)
    doubled.data[count:] = list(cropped.second_crops.values())
    groups = tie_identical(
        replace(doubled, duplicate_groups=None), rows if groups is None else groups[rows]
    )
    return replace(doubled, source=cropped.source), groups


def advice_on(inventory: Inventory, cropped: CroppedSet) -> str:
    """Say how to find more faces, if many were missed."""
    if cropped.failed_to_acquire is None or cropped.cropping.detector is None:
        return ""
    return _advice(inventory, cropped) if cropped.failed_to_acquire.mean() > _MANY_MISSED else ""


def _advice(inventory: Inventory, cropped: CroppedSet) -> str:
    """Name the ways out that suit the samples and the detector. Clips take no boxes."""
    detector, parts = cropped.cropping.detector, registry()
    frontal = detector and detector.name in map(parts.default, _FRONTAL_ROLES)
    cause = "The built-in detectors know frontal faces only. " if frontal else ""
    boxes = "" if inventory.kind == "clips" else "boxes in a manifest, or "
    return (
        f"{cause}Give {boxes}a model of `facebench video train` as --crop MODEL. "
        "If these are face crops already, use --crop none."
    )
