"""What the protocols for a user's own samples share: the steps from an inventory to splits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from facebench import Experiment, InputError, Protocol, Samples, Setting, Split, Table
from facebench.base import Kind, Request, Splitter, log
from facebench.datasets import tie_identical
from facebench.preprocessing import CroppedSet, prepare_for_training
from facebench_protocols.loading import Side
from facebench_protocols.own.checks import check_inventory, check_memory
from facebench_protocols.own.copies import Copies, find_copies
from facebench_protocols.own.experiment import experiment_of, samples_of
from facebench_protocols.own.faces import crop_inventory, with_second_crops
from facebench_protocols.own.inventory import Findings, Inventory, warn_of
from facebench_protocols.own.splitting import (
    draw_settings,
    given_setting,
    splitter_of,
    with_open_settings,
)
from facebench_protocols.own.tables import own_tables, short_table

_MOST_SEARCHED = 50_000
"""Pictures that no method reads are searched for near copies, up to this many."""


class OwnData(Protocol):
    """Runs any task on whatever `inventory` lists."""

    kind = None
    draws_splits = True
    sizes_training = True
    data_parameters: ClassVar[tuple[str, ...]] = ("min_per_class", "task", "target", "pattern")

    def __init__(
        self,
        size: Side = 64,
        crop: str = "auto",
        min_per_class: Annotated[int, Ge(1)] = 1,
        contact_sheet: bool = False,
        task: str = "auto",
        target: str | None = None,
        pretrained: bool = True,
    ) -> None:
        self.pretrained = pretrained
        self.task = task
        self.target = target
        self.size = size
        self.crop = crop
        self.min_per_class = min_per_class
        self.contact_sheet = contact_sheet

    def inventory(self, request: Request) -> Inventory:
        """List the samples, without decoding any."""
        raise NotImplementedError

    def decode(self, inventory: Inventory, request: Request) -> CroppedSet:
        """Decode and crop the samples."""
        return crop_inventory(inventory, self.size, self.crop, request)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return own_tables(task, kind)

    def beside_pretrained(self, task: str) -> Table | None:
        return short_table(task) if self.pretrained else None

    def load(self, request: Request) -> Experiment:
        inventory = self._selected_inventory(request)
        if request.train or request.splits is not None:
            inventory = inventory.without_split("--train or --splits draws new ones")
        elif inventory.training is None and not request.needs_training:
            inventory = replace(inventory, training=np.zeros(len(inventory.names), bool))
        check_inventory(inventory, request)
        if request.needs_pictures:  # decoding is slow, so splits that can't work are refused first
            check_memory(inventory, _first_splits(inventory, request))
        cropped = self.decode(inventory, request)
        samples = samples_of(inventory, cropped)
        copies = self._copies(inventory, cropped, request)
        findings: Findings = {}
        if inventory.training is None:
            copies = copies.splittable(request)
            splitter = splitter_of(inventory, samples, copies.groups)
            settings = draw_settings(inventory.source, splitter, request)
        else:
            splitter = splitter_of(inventory, samples, copies.groups)
            setting, findings = given_setting(inventory, inventory.training, splitter, request)
            settings = (setting,)
        if inventory.names_known_people and len(settings[0].splits[0].train):
            settings = with_open_settings(settings, samples, request)
        return self._experiment(
            cropped, copies, _marked_samples(splitter), settings, findings, request
        )

    def load_for_training(self, request: Request) -> Experiment:
        inventory = self._selected_inventory(request).without_split(
            "a model is fitted on all samples"
        )
        check_inventory(inventory, request)
        rows = np.arange(len(inventory.names))
        check_memory(inventory, [Split(rows, rows[:0])])
        cropped = prepare_for_training(self.decode(inventory, request), request)
        samples = samples_of(inventory, cropped)
        copies = self._copies(inventory, cropped, request)
        splitter = splitter_of(inventory, samples, copies.groups)
        samples, groups = _marked_samples(splitter), splitter.whole_groups()
        if cropped.second_crops:
            samples, groups = with_second_crops(samples, groups, cropped)
        rows = np.arange(len(samples))
        setting = Setting(
            "all", (Split(rows, rows),), groups=groups, overlap="A model tests nothing."
        )
        return self._experiment(cropped, copies, samples, (setting,), {}, request)

    def _selected_inventory(self, request: Request) -> Inventory:
        inventory = self.inventory(request).without_small_classes(self.min_per_class)
        warn_of(inventory.left_out)
        return inventory

    def _copies(self, inventory: Inventory, cropped: CroppedSet, request: Request) -> Copies:
        """Search for near copies. Pictures that no method needs are read for that, if possible."""
        is_recorded = request.decisions.near_copies is not None
        tests_all = inventory.training is not None and not inventory.training.any()
        if request.needs_pictures or is_recorded or tests_all or inventory.kind != "pictures":
            return find_copies(inventory, cropped, request)
        obstacle = "absent" if len(inventory.names) <= _MOST_SEARCHED else "too many"
        if 0 < len(inventory.items) <= _MOST_SEARCHED:
            try:
                whole = crop_inventory(
                    inventory, self.size, "none", replace(request, needs_pictures=True)
                )
                return find_copies(inventory, whole, request)
            except InputError:
                obstacle = "not all readable"
        log.debug(f"Skipped the search for near copies, since the pictures are {obstacle}.")
        return find_copies(inventory, cropped, request)

    def _experiment(
        self,
        cropped: CroppedSet,
        copies: Copies,
        samples: Samples,
        settings: tuple[Setting, ...],
        findings: Findings,
        request: Request,
    ) -> Experiment:
        """Add what was found and decided about copies to `experiment_of`."""
        findings = copies.findings() | findings
        experiment = experiment_of(
            copies.inventory, cropped, samples, settings, findings, contact_sheet=self.contact_sheet
        )
        decisions = replace(request.decisions, cropping=cropped.plan, near_copies=copies.sets)
        return replace(experiment, decisions=decisions)


def _first_splits(inventory: Inventory, request: Request) -> list[Split]:
    """Make a split of each setting from the target alone, or raise `InputError`."""
    if inventory.training is not None:
        return [Split.of(inventory.training)]
    splitter = splitter_of(inventory, inventory.undecoded_samples())
    settings = draw_settings(inventory.source, splitter, replace(request, splits=1))
    return [setting.splits[0] for setting in settings]


def _marked_samples(splitter: Splitter) -> Samples:
    """Mark the duplicates. Without people or groups, intervals resample each shot as one unit."""
    samples = splitter.samples
    if (
        samples.units is None
        and (shots := tie_identical(samples, splitter.near_copies)) is not None
    ):
        unit_name = "samples" if samples.kind == "vectors" else samples.kind
        samples = replace(samples, units=shots, unit_name=unit_name)
    return replace(samples, duplicate_groups=splitter.duplicate_groups())
