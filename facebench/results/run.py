"""A run: all that a comparison measured, from which every table, plot and test derives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from facebench._reprs import short_repr
from facebench.base.citation import Citation
from facebench.base.decisions import Decisions
from facebench.base.kinds import Array, TextArray, Value
from facebench.base.metrics import Metric
from facebench.base.rows import Row
from facebench.base.samples import Samples, Setting
from facebench.base.tables import Figure, Published, Table
from facebench.tasks.answers import Answers, form_of


@short_repr
@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `compare` that determine its scores, in a form that can be stored."""

    protocol: str
    data: str | None = None
    settings: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    add: tuple[str, ...] = ()
    objects: Mapping[str, str] = field(default_factory=dict)
    """For each ``<name>`` in `methods` and `add`: its chain and estimators as JSON, if possible."""
    plugins: tuple[str, ...] = ()
    embeddings: Mapping[str, str] = field(default_factory=dict)
    scores: Mapping[str, str] = field(default_factory=dict)
    predictions: Mapping[str, str] = field(default_factory=dict)
    representations: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    classifiers: tuple[str, ...] = ()
    grid: bool = False
    set: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    tune: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)
    tuning: Literal["nested", "test"] = "nested"
    train: tuple[float, ...] = ()
    splits: int | None = None
    seed: int = 0
    false_accept: float | None = None
    """The false match rate that the operating point aims at."""
    by: tuple[str, ...] = ()
    """The columns whose subgroups are scored too."""
    degrade: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The levels of each degradation of the test pictures."""

    @property
    def imports(self) -> dict[str, Mapping[str, str]]:
        """The files that were made elsewhere: by their option, and then by their names."""
        return {option: getattr(self, option) for option in ("embeddings", "scores", "predictions")}

    @property
    def imported_names(self) -> tuple[str, ...]:
        """The names of those files."""
        return tuple(name for files in self.imports.values() for name in files)

    def with_paths(self, change: Callable[[str], str]) -> Self:
        """Map a function over the paths of the data, the plugins and the `imports`.

        Parameters
        ----------
        change
            Takes a path and returns the new one.

        Returns
        -------
        Options
            A copy.
        """
        imports: dict[str, Any] = {
            option: {name: change(path) for name, path in files.items()}
            for option, files in self.imports.items()
        }
        data, plugins = self.data and change(self.data), tuple(map(change, self.plugins))
        return replace(self, data=data, plugins=plugins, **imports)


@short_repr
@dataclass(frozen=True, kw_only=True)
class Run:
    """The record of one comparison."""

    options: Options
    title: str
    task: str
    created: str
    """ISO 8601, in UTC."""

    fingerprint: str
    """A digest of the data and its targets."""
    reference: bool | None
    """Whether the data is the reference copy of its data set, or None if there is none."""
    generated: bool
    """Whether the data is synthetic."""
    versions: Mapping[str, str]
    """Of facebench, the plugins and the libraries, by package."""

    names: TextArray
    """(n_samples,): each sample's name, such as its path."""
    target: Array
    """(n_samples,) or (n_samples, n_outputs): the true labels as text, or else floats."""
    target_names: tuple[str, ...]
    """What each of a target's values is called, such as "yaw" and "pitch"."""
    units: Array
    """(n_samples,): the independent unit of each sample, which intervals resample."""
    unit_name: str
    """What those are, in the plural: "people", "groups" or "pictures", say."""
    columns: Mapping[str, Array]
    """Other metadata, each of shape (n_samples,)."""
    n_leading: int
    """How many of the first metrics rank the methods."""
    settings: tuple[Setting, ...]
    metrics: tuple[Metric, ...]
    rows: tuple[Row, ...]
    """One for each method and setting, with an outcome for each split."""

    tables: tuple[Table, ...]
    """What to show. Here a row's `method` is a `Row.method`, and each swept value has a row."""

    published: tuple[Published, ...] = ()
    """Only what applies to these data, settings and parameters, by `Row.method` or quoted label."""

    figures: tuple[Figure, ...] = ()
    """The plots that the protocol and the task supplied."""

    notes: tuple[str, ...] = ()
    facts: Mapping[str, str] = field(default_factory=dict)
    """What loading found, in words, such as how the data was cropped."""
    decisions: tuple[Decisions, ...] = ()
    """Each `Experiment.decisions`: one, or one for each value in a sweep of the protocol."""
    citations: tuple[Citation, ...] = ()

    protocol_is_object: bool = False
    """Whether the protocol was an object in Python, for which its name and options can't stand."""
    picture_folder: str | None = None
    """Where the pictures were, if the data is a table of their paths."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """For each file of `options` that the run's folder has a copy of: the path of that copy."""

    @property
    def labels(self) -> TextArray | None:
        """The target, if it is made of labels."""
        return self.target if self.target.dtype.kind == "U" else None

    @cached_property
    def answers(self) -> Answers:
        """Reads the rows' outcomes as tables of predictions, whatever the task."""
        outcomes = [outcome for row in self.rows for outcome in row.outcomes]
        return form_of(outcomes, self.target)(self.target, self.target_names, self.metrics)

    @property
    def read_pictures(self) -> bool:
        """False if all its rows came from files that were made elsewhere."""
        return all(decisions.read_pictures for decisions in self.decisions)

    @property
    def undamaged_settings(self) -> tuple[Setting, ...]:
        """The protocol's own settings, without those that ``--degrade`` made of them."""
        return tuple(setting for setting in self.settings if setting.damage is None)

    @property
    def leading_metrics(self) -> tuple[Metric, ...]:
        """The metrics that rank the methods."""
        return self.metrics[: self.n_leading]

    @property
    def swept_parameters(self) -> list[str]:
        """Each "part.parameter" that the rows pin to more than one value."""
        pins = dict.fromkeys(pin for row in self.rows for pin in row.pinned.items())
        return [name for name, count in Counter(name for name, _ in pins).items() if count > 1]

    def has_samples(self, other: Run | Samples, fingerprint: str | None) -> bool:
        """Check that each index refers to the same sample here and in other data.

        A copy of the data may name its files differently, so only the names that occur in both must
        be at the same index.

        Parameters
        ----------
        other
            A run or samples, whose names and targets are compared.
        fingerprint
            The fingerprint of the other data.

        Returns
        -------
        bool
            True if this run's splits apply to `other`.
        """
        if fingerprint != self.fingerprint or not np.array_equal(self.target, other.target):
            return False
        return not np.isin(self.names[self.names != other.names], other.names).any()
