"""From an inventory to an experiment: cropping, splits and the record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from facebench import (
    Experiment,
    FaceCropper,
    InputError,
    Protocol,
    Samples,
    Setting,
    Table,
    fingerprint,
)
from facebench.base import Array, Decisions, Kind, Request, digest_of, listed, log
from facebench.datasets import tie_identical
from facebench.preprocessing import CroppedSet, contact_sheets, prepare_for_training
from facebench_protocols.loading import Side
from facebench_protocols.own.checks import check_splittable, split_findings
from facebench_protocols.own.copies import Copies, near_copies
from facebench_protocols.own.faces import (
    advice_on,
    crop_inventory,
    cropping_findings,
    face_metrics,
    refuse_faceless,
    with_second_crops,
)
from facebench_protocols.own.inventory import Inventory, without_small_classes
from facebench_protocols.own.splitting import open_settings, settings_of, with_strangers
from facebench_protocols.own.tables import own_tables, short_table

REMARKS_FILE = "samples.txt"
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
        inventory = without_small_classes(self.inventory(request), self.min_per_class)
        redrawn = request.train or request.splits is not None
        if inventory.training is not None and (redrawn or request.for_fitting):
            why = "--train or --splits draws new ones" if redrawn else "a model learns from all"
            log.info(f"The given split is set aside, since {why}.")
            inventory = replace(inventory, training=None)
        log_remarks(inventory.remarks)
        check_splittable(inventory, request)

        if request.needs_pictures:
            cropped = self.decode(inventory, request)
            if request.for_fitting:
                cropped = prepare_for_training(cropped, request)
            refuse_faceless(inventory, cropped)
            copies = near_copies(inventory, cropped, request)
        else:
            cropped = no_pictures(len(inventory.names))
            copies = self._copies_if_available(inventory, request)
        samples = samples_of(inventory, cropped)
        findings = cropping_findings(inventory, cropped) | dict(copies.findings)

        groups = copies.groups
        if samples.units is None and (shots := tie_identical(samples, groups)) is not None:
            name = "samples" if inventory.kind == "vectors" else inventory.kind
            samples = replace(samples, units=shots, unit_name=name)
        if inventory.goal.scores_pairs:
            samples = replace(samples, duplicate_groups=tie_identical(samples, groups))
        elif copies.sets:
            samples = replace(samples, duplicate_groups=groups)
        split_by = inventory
        if cropped.second_crops:
            rows = np.array([*range(len(samples)), *cropped.second_crops])
            samples, groups = with_second_crops(samples, groups, cropped)
            split_by = replace(inventory.keeping(rows), groups=groups)
        settings = settings_of(split_by, samples, request, copies.sets)
        offered = settings
        if inventory.goal.labels_are_people and not inventory.goal.scores_pairs:
            if inventory.training is not None and request.decisions.tests_strangers:
                settings = (with_strangers(settings[0], inventory.target),)
            offered = (*settings, *open_settings(settings, samples, request))
        if inventory.training is not None:
            findings |= split_findings(inventory, inventory.training, samples, settings[0].open_set)
        experiment = experiment_of(
            inventory, cropped, samples, offered, findings, self.contact_sheet
        )
        decisions = replace(
            request.decisions,
            cropping=cropped.plan,
            near_copies=tuple(map(tuple, copies.sets)),
        )
        return replace(experiment, decisions=decisions)

    def _copies_if_available(self, inventory: Inventory, request: Request) -> Copies:
        """Search pictures that no method reads for copies."""
        unread = no_pictures(len(inventory.names))
        if request.decisions.near_copies is not None:
            return near_copies(inventory, unread, request)
        why = "absent" if len(inventory.names) <= _MOST_SEARCHED else "too many"
        if inventory.kind == "pictures" and 0 < len(inventory.items) <= _MOST_SEARCHED:
            try:
                whole = crop_inventory(inventory, self.size, "none", request)
                return near_copies(inventory, whole, request)
            except InputError:
                why = "not all readable"
        if inventory.kind == "pictures":
            log.info(f"Near copies aren't looked for, since the pictures are {why}.")
        return near_copies(inventory, unread, request)


def no_pictures(count: int) -> CroppedSet:
    """Return placeholders for pictures that no method reads."""
    data, crowded = np.empty((count, 0), np.uint8), np.zeros(count, bool)
    return CroppedSet(data, (), FaceCropper((64, 64)), "", failed_to_acquire=None, crowded=crowded)


def samples_of(inventory: Inventory, cropped: CroppedSet) -> Samples:
    """Join the crops with what is known of them."""
    unit_name, units = inventory.units()
    return Samples(
        cropped.data,
        inventory.kind,
        inventory.names,
        inventory.given,
        units=units,
        unit_name=unit_name,
        columns=inventory.columns,
        source=cropped.source,
        failed_to_acquire=cropped.failed_to_acquire,
    )


def experiment_of(
    inventory: Inventory,
    cropped: CroppedSet,
    samples: Samples,
    settings: tuple[Setting, ...],
    findings: Mapping[str, Sequence[str]],
    contact_sheet: bool,
) -> Experiment:
    """Log the findings, and store them in the experiment."""
    log_remarks(findings)
    if advice := advice_on(inventory, cropped):
        log.warning(advice)
    remarks = {**inventory.remarks, **findings}
    shown = contact_sheet and cropped.data.size
    attachments = contact_sheets(cropped, list(inventory.names)) if shown else {}
    if remarks:
        blocks = ("\n  ".join([f"{remark}:", *names]) for remark, names in remarks.items())
        attachments[REMARKS_FILE] = "".join(f"{block}\n" for block in blocks).encode()
    task, of = inventory.goal, f" of {inventory.target_name}" if inventory.target_name else ""
    metrics = task.select_metrics(inventory.target, ())
    return Experiment(
        title=f"{task.title}{of}: {inventory.source}",
        task=task.name,
        samples=samples,
        settings=settings,
        metrics=(*metrics, *face_metrics(cropped)),
        fingerprint=_fingerprint(inventory, cropped),
        notes=(
            *inventory.notes,
            *filter(None, [cropped.account]),
            *(f"{remark}: {len(names):,}." for remark, names in findings.items()),
        ),
        facts={"cropping": cropped.account or "None."}
        | {remark: listed(names) for remark, names in remarks.items()},
        decisions=Decisions(cropping=cropped.plan),
        attachments=attachments,
    )


def log_remarks(remarks: Mapping[str, Sequence[str]]) -> None:
    """Warn of each remark, with the first names that it concerns."""
    for remark, names in remarks.items():
        log.warning(f"{remark}: {listed(names)}.")


def _fingerprint(inventory: Inventory, cropped: CroppedSet) -> str:
    """Identify the samples by their content or, where no picture is read, by their names."""
    target: Array | None = None if inventory.goal.labels_are_people else inventory.target
    if not cropped.data.size:
        return digest_of(inventory.names, inventory.labels, target, inventory.training)
    columns = (inventory.labels, target, inventory.boxes, inventory.training)
    return fingerprint(cropped.digests, *(column for column in columns if column is not None))
