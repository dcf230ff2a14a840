"""From an inventory and its crops to samples, and to an experiment that records what was found."""

import logging
from dataclasses import replace

from facebench import Experiment, Samples, Setting, fingerprint
from facebench.base import Decisions, digest_of, listed, log, notes_log
from facebench.preprocessing import CroppedSet, contact_sheets
from facebench_protocols.own.faces import (
    advice_on,
    crowded_findings,
    face_metrics,
    failure_findings,
    refuse_faceless,
)
from facebench_protocols.own.inventory import Findings, Inventory, counted, warn_of

FINDINGS_FILE = "samples.txt"


def samples_of(inventory: Inventory, cropped: CroppedSet) -> Samples:
    """Join the crops with what is known of them, or refuse a set with too few faces."""
    refuse_faceless(inventory, cropped)
    return replace(
        inventory.undecoded_samples(),
        data=cropped.data,
        source=cropped.source,
        failed_to_acquire=cropped.failed_to_acquire,
    )


def experiment_of(
    inventory: Inventory,
    cropped: CroppedSet,
    samples: Samples,
    settings: tuple[Setting, ...],
    findings: Findings,
    *,
    contact_sheet: bool,
) -> Experiment:
    """Log the findings and those of cropping, and store them in the experiment."""
    findings = failure_findings(inventory, cropped) | findings
    routine = crowded_findings(inventory, cropped)
    warn_of(findings, notes_log)
    warn_of(routine, level=logging.DEBUG)
    if advice := advice_on(inventory, cropped):
        log.warning(advice)
    everything = inventory.left_out | findings | routine
    recorded = {text: names for text, names in everything.items() if names}
    attachments = {}
    if contact_sheet and cropped.data.size:
        attachments = contact_sheets(cropped, list(inventory.names))
    if recorded:
        blocks = ("\n  ".join([f"{text}:", *names]) for text, names in recorded.items())
        attachments[FINDINGS_FILE] = "".join(f"{block}\n" for block in blocks).encode()
    task = inventory.task
    subject = f"{task.title} of {inventory.target_name}" if inventory.target_name else task.title
    return Experiment(
        title=f"{subject}: {inventory.source}",
        task=task.name,
        samples=samples,
        settings=settings,
        metrics=(*task.select_metrics(inventory.target, ()), *face_metrics(cropped)),
        fingerprint=_fingerprint(inventory, cropped),
        notes=(*inventory.notes, *filter(None, [cropped.account]), *counted(findings)),
        facts={"cropping": cropped.account or "None."}
        | {text: listed(names) for text, names in recorded.items()},
        decisions=Decisions(cropping=cropped.plan),
        attachments=attachments,
        picture_folder=inventory.picture_folder,
    )


def _fingerprint(inventory: Inventory, cropped: CroppedSet) -> str:
    """Identify the samples by their content or, where no picture is read, by their names."""
    target = None if inventory.task.labels_are_people else inventory.target
    if not cropped.data.size:
        return digest_of(inventory.names, inventory.people, target, inventory.training)
    columns = (inventory.people, target, inventory.boxes, inventory.training)
    return fingerprint(cropped.digests, *(column for column in columns if column is not None))
