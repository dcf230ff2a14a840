"""Verification on a user's list of pairs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from facebench import Experiment, InputError, Protocol, Setting, Table, Task, registry
from facebench.base import Array, Kind, Request, digest_of, listed, log, object_array
from facebench.datasets import PairList, read_pair_list
from facebench.io import PictureError, decode_picture, plain_name
from facebench.preprocessing import CroppedSet, prepare_for_training
from facebench_protocols.loading import Side
from facebench_protocols.own.checks import refuse_too_many
from facebench_protocols.own.experiment import experiment_of, samples_of
from facebench_protocols.own.faces import crop_inventory
from facebench_protocols.own.inventory import Findings, Inventory, picture_folder
from facebench_protocols.own.pack_views import as_insightface_scores
from facebench_protocols.own.packs import read_pack
from facebench_protocols.own.pair_folds import (
    identities,
    pooled,
    setting_of,
    training_setting,
)
from facebench_protocols.own.tables import own_tables

PairTask: TypeAlias = Literal["verification", "quality"]

_PACK_FOLDS = 10


class PairListProtocol(Protocol):
    """Verification on a list of pairs."""

    task = "verification"

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return own_tables(task, kind)

    def beside_pretrained(self, task: str) -> Table | None:
        return own_tables(task, "pictures")[0]


class PairsFile(PairListProtocol):
    """Verification on your own list of pairs, or on an InsightFace pack.

    Give the file as --data: a CSV or .xlsx file with the columns left, right, same and optionally
    fold or split (train or test), a list in the layout of LFW or CPLFW, or a .bin pack. Without
    folds or a split, up to ten folds are drawn with no person in two. A side of a pair may be a
    folder of images, which is a template: a method describes it by the mean of their vectors.

    Parameters
    ----------
    pictures
        The folder that the list's paths start from. By default, the list's own.
    size
        The side of the crops, in pixels.
    crop
        "auto" leaves face crops alone and finds the face in whole photos. Or "none", a detector's
        name, or a model file of `facebench video train`. Without a detector, a pack is scored as
        InsightFace does: its faces aren't aligned again, and are summed with their mirror images.
    contact_sheet
        Whether to put pictures of all the crops into the run's folder.
    task
        "verification" or "quality".
    """

    name = "pairs"
    draws_splits = True
    data_parameters = ("pictures",)

    def __init__(
        self,
        pictures: str | None = None,
        size: Side = 64,
        crop: str = "auto",
        contact_sheet: bool = False,
        task: PairTask = "verification",
    ) -> None:
        self.task = task
        self.pictures = pictures
        self.size = size
        self.crop = crop
        self.contact_sheet = contact_sheet

    def load(self, request: Request) -> Experiment:
        listing, inventory = self._read(request)
        setting, findings = setting_of(inventory.source, listing, request)
        is_aligned = inventory.picture_folder is None and self.crop in ("auto", "none")
        cropped = crop_inventory(inventory, self.size, "none" if is_aligned else self.crop, request)
        experiment = self._experiment(listing, inventory, cropped, setting, findings)
        experiment = pooled(experiment, request)
        return as_insightface_scores(experiment, request) if is_aligned else experiment

    def load_for_training(self, request: Request) -> Experiment:
        listing, inventory = self._read(request)
        if listing.training is not None:
            log.info("The list's own split is ignored, since a model is fitted on all pairs.")
        cropped = prepare_for_training(
            crop_inventory(inventory, self.size, self.crop, request), request
        )
        setting, findings = training_setting(listing), dict(listing.findings)
        return self._experiment(listing, inventory, cropped, setting, findings)

    def _read(self, request: Request) -> tuple[PairList, Inventory]:
        file = _checked(request.data)
        source, folder = plain_name(file.name), self._folder(file, request)
        if folder is None:
            listing, items = _unpacked(file, request.needs_pictures)
        else:
            listing = read_pair_list(file, folder if request.needs_pictures else None)
            items = object_array(list(listing.paths))
        refuse_too_many(source, len(listing.names), request.needs_pictures)
        people = identities(listing)
        return listing, Inventory(
            source=source,
            kind="clips" if any(map(Path.is_dir, listing.paths)) else "pictures",
            items=items,
            names=listing.names,
            task=registry().make(Task, str(self.task)),
            target=people,
            raw_target=people,
            people=people,
            picture_folder=folder,
        )

    def _experiment(
        self,
        listing: PairList,
        inventory: Inventory,
        cropped: CroppedSet,
        setting: Setting,
        findings: Findings,
    ) -> Experiment:
        samples = samples_of(inventory, cropped)
        if listing.people is None:
            samples = replace(samples, unit_name="sets of linked pictures")
        experiment = experiment_of(
            inventory, cropped, samples, (setting,), findings, contact_sheet=self.contact_sheet
        )
        identity = digest_of(experiment.fingerprint, listing.pairs, listing.folds)
        if listing.training is not None:
            identity = digest_of(identity, listing.training)
        return replace(experiment, fingerprint=identity)

    def _folder(self, file: Path, request: Request) -> Path | None:
        """Return the folder of the pictures, or None for a pack."""
        if file.suffix.lower() != ".bin":
            return picture_folder(file, self.pictures, request)
        if self.pictures is not None:
            raise InputError(f"{file} holds its own pictures, so protocol.pictures doesn't apply.")
        return None


def _unpacked(file: Path, needs_pictures: bool) -> tuple[PairList, Array]:
    encoded, places, pairs = read_pack(file)
    pictures, faults = [], []
    for place, content in zip(places, encoded, strict=True) if needs_pictures else ():
        try:
            pictures.append(decode_picture(content, colour=True))
        except PictureError as error:
            faults.append(f"picture {place} ({error})")
    if faults:
        raise InputError(f"{file} has pictures that can't be used: {listed(faults)}. Get it again.")
    # By convention, the folds are consecutive. That fails for a pack that is sorted by kind.
    parts = np.array_split(pairs.same, _PACK_FOLDS)
    mixed = all(part.any() and not part.all() for part in parts)
    folds = np.repeat(np.arange(_PACK_FOLDS), [len(part) for part in parts]) if mixed else None
    if not mixed:
        log.info(
            f"Ten consecutive folds of {file.name} would not each have both genuine and impostor "
            "pairs, so random folds are drawn."
        )
    return PairList(places.astype(str), pairs, folds, None), object_array(pictures)


def _checked(file: Path | None) -> Path:
    if file is None:
        raise InputError("The protocol pairs needs --data FILE: a list of pairs, or a .bin pack.")
    if file.is_dir():
        raise InputError(
            f"{file} is a folder. Name a list of pairs or, to score all pairs of its pictures, use "
            "--protocol folder --task verification."
        )
    return file
