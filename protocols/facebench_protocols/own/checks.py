"""Validation of a user's data: the errors that stop a run before anything is decoded."""

from collections.abc import Sequence
from dataclasses import replace

from facebench import Classifier, InputError, Split
from facebench.base import Request
from facebench.evaluation import refuse_if_too_large
from facebench_protocols.own.inventory import Inventory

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


def check_inventory(inventory: Inventory, request: Request) -> None:
    """Refuse too many or too few samples, a split with an empty side, or a single class."""
    source, count, strata = inventory.source, len(inventory.names), inventory.strata
    refuse_too_many(source, count, request.needs_pictures and inventory.kind != "vectors")
    if strata is None and count < _FEWEST_SAMPLES:
        raise InputError(
            f"{source} has {count} samples, and {inventory.task.name} needs at least "
            f"{_FEWEST_SAMPLES}."
        )
    training = inventory.training
    if training is not None and (training.all() or (request.needs_training and not training.any())):
        raise InputError(
            f"{source} has {training.sum():,} samples to train on and {(~training).sum():,} to "
            "test. Give both, or leave the split out."
        )
    if strata is not None and request.needs_training:
        trained_on = strata if training is None else strata[training]
        if (trained_on == trained_on[0]).all():
            raise InputError(
                f"{source} has one class to train on, {trained_on[0]}, with {len(trained_on):,} "
                "samples. Telling classes apart needs at least two."
            )


def check_memory(inventory: Inventory, splits: Sequence[Split]) -> None:
    """Refuse splits whose Gram matrix wouldn't fit in memory, if the task's methods classify."""
    if Classifier in inventory.task.roles:
        refuse_if_too_large(replace(inventory.undecoded_samples(), data=inventory.items), splits)
