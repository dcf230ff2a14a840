"""Validation of a user's data: errors that stop a run, and warnings."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from facebench import InputError, Samples, Split
from facebench.base import BoolArray, Request, digest_of
from facebench.evaluation import refuse_if_too_large
from facebench_protocols.own.inventory import Inventory, split_of
from facebench_protocols.own.splitting import draw_settings

MAX_SAMPLES = 200_000
MAX_WITHOUT_PICTURES = 2_000_000
_FEWEST_SAMPLES = 4


def refuse_too_many(source: str, count: int, needs_pictures: bool = True) -> None:
    """Raise `InputError` past the limit on samples."""
    if count > (limit := MAX_SAMPLES if needs_pictures else MAX_WITHOUT_PICTURES):
        raise InputError(
            f"{source} has {count:,} samples or more, past the limit of {limit:,}. Compare the "
            "methods on a part of the data."
        )


def refuse_twin_labels(source: str, noun: str, labels: Iterable[str]) -> None:
    """Raise `InputError` if two labels look like variants of one, which would split a class."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        folded = " ".join(unicodedata.normalize("NFC", label).casefold().split())
        if (first := seen.setdefault(folded, label)) != label:
            raise InputError(
                f"{source} has the {noun} {first!r} and {label!r}, which differ in letter case, "
                "spaces or Unicode form alone. Merge them if they are one class, and name them "
                "less alike if they are two."
            )


def check_splittable(inventory: Inventory, request: Request) -> None:
    """Find out from the target alone whether the splits can be made, and fit in memory."""
    source, count, strata = inventory.source, len(inventory.names), inventory.strata
    refuse_too_many(source, count, request.needs_pictures and inventory.kind != "vectors")
    if strata is None and count < _FEWEST_SAMPLES:
        raise InputError(
            f"{source} has {count} samples, and {inventory.task} needs at least {_FEWEST_SAMPLES}."
        )
    if inventory.training is not None and not 0 < inventory.training.sum() < count:
        raise InputError(
            f"{source} has {inventory.training.sum():,} samples to train on and "
            f"{(~inventory.training).sum():,} to test. Give both, or leave the split out."
        )
    if strata is not None:
        taught = strata if inventory.training is None else strata[inventory.training]
        if (taught == taught[0]).all():
            raise InputError(
                f"{source} has one class to train on, {taught[0]}, with {len(taught):,} samples. "
                "Telling classes apart needs at least two."
            )
    if not request.needs_pictures:
        return
    samples = Samples(np.empty((count, 0)), inventory.kind, inventory.names, inventory.target)
    if request.for_fitting:
        splits = [Split(np.arange(count), np.arange(0))]
    elif inventory.training is None:
        drawn = draw_settings(inventory, samples, replace(request, splits=1))
        splits = [setting.splits[0] for setting in drawn]
    else:
        splits = [split_of(inventory.training)]
    if not inventory.goal.scores_pairs:
        refuse_if_too_large(replace(samples, data=inventory.items), splits)


def split_findings(
    inventory: Inventory, training: BoolArray, samples: Samples, open_set: bool
) -> dict[str, Sequence[str]]:
    """Find leaks and missing classes in a split that the user gave."""
    names, groups, strata = samples.names, inventory.groups, inventory.strata
    findings: dict[str, Sequence[str]] = {}
    if samples.data.size:
        trained = {digest_of(samples.data[row]): names[row] for row in np.flatnonzero(training)}
        tested = np.flatnonzero(~training)
        matches = ((names[row], trained.get(digest_of(samples.data[row]))) for row in tested)
        findings["Test samples identical to a training sample, which makes the scores too high"] = [
            f"{name} = {match}" for name, match in matches if match
        ]
    if inventory.person_disjoint and (people := inventory.labels) is not None:
        known = np.intersect1d(people[training], people[~training]).tolist()
        findings["People on both sides of the split, so the scores may be too good"] = known
    if groups is not None:
        both = np.intersect1d(groups[training], groups[~training]).astype(str).tolist()
        findings["Groups on both sides of the split, which makes the scores too high"] = both
    if strata is not None:
        unseen = np.setdiff1d(strata[~training], strata[training]).astype(str).tolist()
        fate = "tested as strangers" if open_set else "counted as errors"
        findings[f"Classes with no training sample, {fate}"] = unseen
    return {text: concerned for text, concerned in findings.items() if concerned}
