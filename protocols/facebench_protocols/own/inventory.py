"""A user's samples before any is decoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from facebench import InputError, Split, Task
from facebench.base import Array, BoolArray, IntArray, Kind, TextArray
from facebench.datasets import join_groups


@dataclass(frozen=True)
class Inventory:
    """Where the samples are, and what is known of them. Every array has one entry per sample."""

    source: str
    """What to call the set in a message."""

    kind: Kind

    items: Array
    """Paths, or the samples themselves. Empty if the pictures are neither needed nor available."""

    names: TextArray

    goal: Task
    """The task."""

    target: Array
    """The target, as `Task.read_target` returned it."""

    given: Array
    """The raw target, which is what the core expects."""

    target_name: str = ""
    """The column that the user chose to predict, if any."""

    labels: TextArray | None = None
    """Who is shown, where that is known."""

    groups: Array | None = None
    training: BoolArray | None = None

    boxes: Array | None = None
    """Objects, each a `Box` or None."""

    columns: Mapping[str, Array] = field(default_factory=dict)

    remarks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Warnings for the user, each with the names of its samples."""

    notes: tuple[str, ...] = ()

    @property
    def task(self) -> str:
        """The task's name."""
        return self.goal.name

    @property
    def people(self) -> TextArray:
        """Who is shown: the labels, or else the groups, or else the samples' names."""
        known = (self.labels, self.groups, self.names)
        return next(column for column in known if column is not None).astype(str)

    @property
    def strata(self) -> Array | None:
        """The classes that each side of a split must hold, if there are any."""
        return self.goal.strata(self.target)

    @property
    def person_disjoint(self) -> bool:
        """Whether the test people must be others than those trained on.

        Angles are measured on known people too, unless a group says otherwise.
        """
        if self.goal.labels_are_people:
            return self.goal.scores_pairs
        return self.labels is not None and self.goal.target_type != "angles"

    def split_groups(self) -> Array | None:
        """Return what a drawn split keeps on one side, apart from copies."""
        if self.goal.scores_pairs:
            return self.labels
        return join_groups(self.labels, self.groups) if self.person_disjoint else self.groups

    def units(self) -> tuple[str, Array | None]:
        """Return the name of what intervals resample, and each sample's unit if either is known."""
        if self.labels is None:
            return "groups", self.groups
        if (
            self.groups is not None
            and not self.person_disjoint
            and _cross(self.groups, self.labels)
        ):
            return "groups", self.groups
        return "people", self.labels

    def keeping(self, rows: BoolArray | IntArray) -> Self:
        """Return the inventory of some samples only."""
        arrays: dict[str, Any] = {
            name: value[rows]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and len(value)
        }
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(self, **arrays, columns=columns)

    def remarking(self, remark: str, names: Sequence[str]) -> Self:
        """Add a remark, unless `names` is empty."""
        return replace(self, remarks={**self.remarks, remark: names}) if len(names) else self


def without_small_classes(inventory: Inventory, fewest: int) -> Inventory:
    """Leave out the classes with fewer samples than `fewest`, and remark on them."""
    if fewest == 1:
        return inventory
    labels = inventory.labels if inventory.strata is None else inventory.strata
    if labels is None:
        raise InputError(f"{inventory.source} has no labels, so --min-per-class doesn't apply.")
    names, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if (sizes >= fewest).sum() < 2:
        raise InputError(
            f"--min-per-class {fewest} leaves {(sizes >= fewest).sum()} of the {len(names):,} "
            f"classes of {inventory.source}, whose largest has {sizes.max():,} samples. Lower it."
        )
    small = [f"{name} ({size})" for name, size in zip(names, sizes, strict=True) if size < fewest]
    kept = inventory.keeping(sizes[classes] >= fewest)
    return kept.remarking(f"Classes left out, with fewer than {fewest} samples", small)


def split_of(training: BoolArray) -> Split:
    """Turn a mask of training samples into a split."""
    return Split(np.flatnonzero(training), np.flatnonzero(~training))


def _cross(groups: Array, labels: Array) -> bool:
    """Return whether groups outnumber the labels and cut across them, as people who nod do."""
    group, label = (np.unique(column, return_inverse=True)[1] for column in (groups, labels))
    n_labels = np.bincount(np.unique(group * (label.max() + 1) + label) // (label.max() + 1))
    # A few group photos don't make sessions the units: most samples must be in such groups.
    return bool(group.max() > label.max() and np.mean(n_labels[group] > 1) > 0.5)
