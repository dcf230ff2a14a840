"""Samples, and the ways in which a protocol splits them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np

from facebench._reprs import short_repr
from facebench.base.context import Context
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, Kind, TextArray
from facebench.base.pairs import Pairs
from facebench.base.views import SampleSource


@short_repr
@dataclass(frozen=True)
class Samples:
    """A data set in memory. Every array has one entry per sample."""

    data: Array
    """Of the `kind`. Pictures are the grey crops that a part gets unless it asks for a `View`."""
    kind: Kind
    names: TextArray
    """How to refer to a sample in a message or a run: a relative path, say."""
    target: Array
    """What methods predict: the person for identity, (n, 2) angles for pose, and so on."""
    _: KW_ONLY
    units: Array | None = None
    """What intervals resample. None means the person for identity, and otherwise each sample."""
    unit_name: str = "people"
    """What the `units` are, in the plural."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """Anything else that is known, such as "person", "yaw" or "age". A run keeps these."""
    source: SampleSource | None = None
    """Where other views are cut from. Without it, they are resized from `data`."""
    duplicate_groups: Array | None = None
    """Samples of one group, such as near copies, are never split apart and never make a pair."""
    embeddings: Mapping[str, FloatArray] = field(default_factory=dict)
    """By name, (n_samples, n_features) vectors that were made elsewhere. The core fills this in."""
    predictions: Mapping[str, Array] = field(default_factory=dict)
    """By name, the output of `Task.read_predictions`. The core fills this in."""
    left_out: tuple[str, ...] = ()
    """The names of files that the protocol skipped, which a file of predictions may still list."""
    adds_mirror_image: bool = False
    """Whether a picture's vector is averaged with its mirror image's, before any step learns."""
    context: Context | None = None
    """Pose, confidence, clip and frame, for a classifier that `needs_context`."""
    failed_to_acquire: BoolArray | None = None
    """The samples in which no face was found. None if no face was searched for.

    Nothing is trained or calibrated on such a sample. In a test it is a wrong answer for labels
    and a rejection for pairs, and it is left out of the errors of numbers.
    """

    @property
    def acquired(self) -> BoolArray:
        """For each sample, whether it is not a failure to acquire."""
        if self.failed_to_acquire is None:
            return np.ones(len(self), bool)
        return ~self.failed_to_acquire

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: IntArray) -> Self:
        """Select samples.

        Parameters
        ----------
        rows : (n_selected,)
            Their indices.
        """
        arrays: dict[str, Any] = {
            name: value[rows]
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray | Context)
        }
        for name in ("columns", "embeddings", "predictions"):
            arrays[name] = {key: array[rows] for key, array in getattr(self, name).items()}
        return replace(self, **arrays, source=self.source and self.source.take(rows))


@short_repr
@dataclass(frozen=True)
class Split:
    """Indices of samples. Representations fit on `train`, and classifiers on `reference`."""

    train: IntArray
    """(n_train,)"""
    test: IntArray
    """(n_test,)"""
    gallery: IntArray | None = None
    """(n_gallery,): the samples to enrol, if they aren't those of `train`."""
    train_pairs: Pairs | None = None
    """For verification: pairs within `train`. None stands for all of them."""
    test_pairs: Pairs | None = None
    """The same within `test`."""
    strangers: IntArray | None = None
    """For an open-set search: the samples of `test` whose people are not in the `reference`."""

    @classmethod
    def of(cls, train: BoolArray, used: BoolArray | bool = True) -> Self:
        """Make a split from a mask.

        Parameters
        ----------
        train : (n_samples,)
            These samples train, and the others are tested.
        used : (n_samples,), optional
            If given, the other samples are on neither side.
        """
        return cls(np.flatnonzero(used & train), np.flatnonzero(used & ~train))

    @property
    def known(self) -> BoolArray:
        """For each test sample, whether it is not among the `strangers`."""
        return ~np.isin(self.test, () if self.strangers is None else self.strangers)

    @property
    def reference(self) -> IntArray:
        """The gallery where there is one, and the training samples otherwise."""
        return self.train if self.gallery is None else self.gallery

    def among(self, kept: BoolArray) -> Self:
        """Leave some samples out of every part of the split.

        Parameters
        ----------
        kept : (n_samples,)
            For each sample of the data set, whether it stays.
        """
        if kept.all():
            return self
        gallery = None if self.gallery is None else self.gallery[kept[self.gallery]]
        train, test = self.train[kept[self.train]], self.test[kept[self.test]]
        return replace(self, train=train, test=test, gallery=gallery)

    def holding_out(self, rows: IntArray) -> Split:
        """Make an inner split, which tests on some of the training samples.

        Parameters
        ----------
        rows : (n_held_out,)

        Returns
        -------
        Split
            It trains on the others, and keeps any list of training pairs for both sides.
        """
        gallery = None if self.gallery is None else self.gallery[~np.isin(self.gallery, rows)]
        train = self.train[~np.isin(self.train, rows)]
        return Split(train, rows, gallery, self.train_pairs, self.train_pairs)


@dataclass(frozen=True)
class Damage:
    """How ``--degrade`` made one setting from another."""

    setting: str
    """The name of the setting with the same splits and undamaged pictures."""
    degradation: str
    level: float
    unit: str
    """What the level measures."""


@short_repr
@dataclass(frozen=True)
class Setting:
    """A named way of splitting. A score is the mean over its splits."""

    name: str
    """What ``--setting`` takes."""
    splits: tuple[Split, ...]

    label: str = ""
    """A short heading for tables, if it should differ from the name."""

    groups: Array | None = None
    """One entry per sample. Inner folds never split a group."""

    training_size: float | None = None
    """This setting's x value in a plot of accuracy against training size."""
    overlap: str = ""
    """Why test samples may be among those trained on. Without a reason, that is refused."""
    damage: Damage | None = None
    """What was done to its test pictures. The core sets this."""
    description: str = ""
    """A sentence that says what trains and what is tested, for the readers of a report."""

    @property
    def open_set(self) -> bool:
        """Whether its splits test `strangers`, who should be rejected as unknown."""
        return any(split.strangers is not None for split in self.splits)
