"""A user's samples before any is decoded."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from facebench import InputError, Samples, Task
from facebench.base import Array, BoolArray, Kind, Request, TextArray, examples_of, log

Findings: TypeAlias = dict[str, Sequence[str]]
"""Warnings for the user, each with the names that it concerns. One without names is dropped."""


@dataclass(frozen=True, kw_only=True)
class Inventory:
    """Where the samples are, and what is known of them. Every array has one entry per sample."""

    source: str
    """What to call the set in a message."""
    kind: Kind
    items: Array
    """Paths, or the samples themselves. Empty if the pictures are neither needed nor available."""
    names: TextArray

    task: Task
    target: Array
    """As `Task.read_target` returned it."""
    raw_target: Array
    """As the user wrote it, which is what the core expects."""
    target_name: str = ""
    """The column that the user chose to predict, if any."""

    people: TextArray | None = None
    """Who is shown, where that is known."""
    groups: Array | None = None
    training: BoolArray | None = None
    """The split that the user gave."""
    boxes: Array | None = None
    """Objects, each a `Box` or None."""
    columns: Mapping[str, Array] = field(default_factory=dict)

    picture_folder: Path | None = None
    """As `Experiment.picture_folder`."""
    left_out: Findings = field(default_factory=dict)
    """The files or classes that are not among the samples, by the reason."""
    in_small_classes: Sequence[str] = ()
    """The names of the samples that were left out with their classes."""
    notes: tuple[str, ...] = ()

    @property
    def deciding(self) -> BoolArray:
        """The samples that decide the cropping: those that train or, if none does, all."""
        if self.training is not None and self.training.any():
            return self.training
        return np.ones(len(self.names), bool)

    @property
    def strata(self) -> Array | None:
        """The classes that each side of a split must hold, if there are any."""
        return self.task.strata(self.target)

    @property
    def names_known_people(self) -> bool:
        """Whether the task is to name the people trained on, so that anyone else is a stranger."""
        return self.task.labels_are_people and not self.task.tests_new_people

    def undecoded_samples(self) -> Samples:
        """Return the samples with all that is known of them, and with empty data."""
        by_groups = self.people is None or (
            self.groups is not None
            and not self.task.tests_new_people
            and _cut_across(self.groups, self.people)
        )
        return Samples(
            np.empty((len(self.names), 0), np.uint8),
            self.kind,
            self.names,
            self.raw_target,
            units=self.groups if by_groups else self.people,
            unit_name="groups" if by_groups else "people",
            columns=self.columns,
            left_out=(*self.in_small_classes, *chain(*self.left_out.values())),
        )

    def without_small_classes(self, fewest: int) -> Self:
        """Leave out the classes with fewer samples than `fewest`."""
        if fewest == 1:
            return self
        labels = self.people if self.strata is None else self.strata
        if labels is None:
            raise InputError(f"{self.source} has no labels, so --min-per-class doesn't apply.")
        names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        large = sizes >= fewest
        if large.sum() < 2:
            raise InputError(
                f"--min-per-class {fewest} leaves {large.sum()} of the {len(names):,} classes of "
                f"{self.source}, whose largest has {sizes.max():,} samples. Lower it."
            )
        small = [f"{names[index]} ({sizes[index]})" for index in np.flatnonzero(~large)]
        kept = large[classes]
        arrays: dict[str, Any] = {
            name: value[kept]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and len(value)
        }
        return replace(
            self,
            **arrays,
            columns={name: column[kept] for name, column in self.columns.items()},
            in_small_classes=self.names[~kept].tolist(),
            left_out={
                **self.left_out,
                f"Skipped classes with fewer than {fewest} samples": small,
            },
        )

    def without_split(self, reason: str) -> Self:
        """Set any split of the user's aside, and tell them why."""
        if self.training is not None:
            log.info(f"The data's own split is ignored, since {reason}.")
        return replace(self, training=None)


def warn_of(findings: Findings, logger: logging.Logger = log, level: int = logging.WARNING) -> None:
    """Log each finding, with examples of the names that it concerns."""
    for text, names in findings.items():
        if names:
            logger.log(level, f"{text}: {examples_of(names)}.")


def counted(findings: Findings) -> list[str]:
    """Turn findings into notes for a table, which count the names."""
    return [f"{text}: {len(names):,}." for text, names in findings.items() if names]


def picture_folder(table: Path, pictures: str | None, request: Request) -> Path:
    """Return the folder that ``protocol.pictures`` names, from here or from the table's folder."""
    if pictures is None:
        return table.parent
    folder = Path(pictures).expanduser()
    if not folder.is_dir():
        folder = table.parent / folder
    if request.needs_pictures and not folder.is_dir():
        raise InputError(
            f"protocol.pictures is {pictures}, which is not a folder. Name the folder that holds "
            f"the pictures of {table.name}."
        )
    return folder


def _cut_across(groups: Array, labels: Array) -> bool:
    """Return whether groups outnumber the labels and cut across them, as people who nod do."""
    group, label = (np.unique(column, return_inverse=True)[1] for column in (groups, labels))
    n_labels = label.max() + 1
    labels_per_group = np.bincount(np.unique(group * n_labels + label) // n_labels)
    # A few group photos don't make sessions the units: most samples must be in such groups.
    return bool(len(labels_per_group) > n_labels and np.mean(labels_per_group[group] > 1) > 0.5)
