"""Protocols: which samples, split how, measured by what."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeAlias, TypeVar

from facebench._execution.cache import Cache
from facebench._execution.keys import key_of
from facebench._reprs import short_repr
from facebench.base.decisions import Decisions
from facebench.base.detection import Finder
from facebench.base.kinds import Array, Kind
from facebench.base.metrics import AnyMeasure, Prediction
from facebench.base.part import DataOrigin, Part
from facebench.base.rows import Row
from facebench.base.samples import Samples, Setting, Split
from facebench.base.tables import Figure, Published, Table

T = TypeVar("T")

Judge: TypeAlias = Callable[[Any, Samples, Split], Prediction]
"""A task's `Task.record`."""


@short_repr
@dataclass(frozen=True)
class Request:
    """The user's options for a protocol, and the services that loading may use."""

    data: Path | None = None
    """``--data``."""

    settings: tuple[str, ...] = ()
    """``--setting``. The core picks these from the experiment, so a protocol may ignore them."""

    train: tuple[float, ...] = ()
    """``--train``: counts per class, or fractions below 1. Each makes one setting."""

    splits: int | None = None
    """``--splits``, or None for the protocol's default."""
    seed: int = 0
    jobs: int = 1
    """The number of threads that loading may use."""
    cache: Cache = field(default_factory=Cache.off)

    plugins: tuple[str, ...] = ()
    """``--plugin``, for a protocol that looks parts up with ``facebench.registry(plugins)``."""

    needs_pictures: bool = True
    """False if every row comes from a file that was made elsewhere, so no picture need exist."""
    needs_training: bool = True
    """False if no row trains, as with ``--predictions``, so a split may test all the samples."""
    listed: Sequence[str] = ()
    """If no picture is needed: the paths that the first ``--embeddings`` file lists."""
    decisions: Decisions = field(default_factory=Decisions)
    """When a run is repeated, its `Experiment.decisions`, to reuse instead of deciding again."""

    def remember(self, function: Callable[..., T], *arguments: object, depends: object = None) -> T:
        """Call a function through the cache.

        The key covers the arguments, `depends`, and the code of the function and of any part among
        them. A plugin's part among them bypasses the cache, unless it defines `Part.fingerprint`.

        Parameters
        ----------
        function
            Defined at the top level of a module, or the cache is bypassed.
        *arguments
            Passed to `function`.
        depends
            What else the result depends on. The key doesn't cover what a path points to, so put the
            files' digests here.

        Returns
        -------
        object
            The function's result, computed or cached.
        """
        return self.cache.through(
            key_of(function, arguments, depends), lambda: function(*arguments)
        )


@short_repr
@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A loaded protocol: its samples, splits and metrics."""

    title: str
    """The heading of the run."""
    task: str
    """The name of a registered `Task`."""
    samples: Samples
    settings: tuple[Setting, ...]
    metrics: tuple[AnyMeasure, ...] = ()
    """Empty for the task's own."""

    default_settings: tuple[str, ...] | None = None
    """Those that run when none is named. None means all."""

    fingerprint: str | None = None
    """Identifies the selected samples however their files are named. None hashes the arrays."""

    reference: bool | None = None
    """Whether this is the known copy of the data. If False, no published score is shown."""

    generated: bool = False
    """Whether the samples are synthetic, which every output then says."""

    notes: tuple[str, ...] = ()
    """Shown under the tables. One that is also among the `facts` is shown with ``--verbose`` only,
    and stays out of LaTeX."""

    facts: Mapping[str, str] = field(default_factory=dict)
    """What loading found, in words, for the run's record."""
    decisions: Decisions = field(default_factory=Decisions)
    """What loading decided from the data, such as how to crop."""

    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """Files for the run's folder, by name."""
    picture_folder: Path | None = None
    """Where the paths start, if ``--data`` is a table of them. A run then keeps a copy of it,
    and the protocol must take another such folder as its parameter `pictures`."""


@short_repr
class Protocol(Part):
    """Defines an experiment and its tables. Users set its parameters as ``protocol.NAME``."""

    task: str | None = None
    """The task's name, or None or "auto" if it depends on the data."""

    kind: Kind | None = "pictures"
    """The kind of its samples, or None if it depends on the data."""

    data_sets: ClassVar[tuple[DataOrigin, ...]] = ()
    """What `load` reads, for ``facebench data``."""

    data_parameters: ClassVar[tuple[str, ...]] = ()
    """The parameters that select the data. Setting any other hides the published scores."""

    draws_splits: ClassVar[bool] = False
    """Whether ``--splits`` applies."""

    sizes_training: ClassVar[bool] = False
    """Whether ``--train`` applies."""

    def load(self, request: Request) -> Experiment:
        """Load and split the data, or raise `InputError`.

        Parameters
        ----------
        request
            The user's options, and the cache.

        Returns
        -------
        Experiment
        """
        raise NotImplementedError

    def load_for_training(self, request: Request) -> Experiment:
        """Load the data for ``fit``, which trains one model on all of it and tests nothing.

        By default this is `load`. Override it if data that can't be split could still train.

        Parameters
        ----------
        request
            As for `load`.

        Returns
        -------
        Experiment
            The model trains on all of its samples, with the groups and any listed pairs of its
            first setting.
        """
        return self.load(request)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        """Return the tables to print when the user names no method.

        Parameters
        ----------
        task
            The name of the experiment's task.
        kind
            Of its samples.

        Returns
        -------
        sequence of Table
            Their rows are the methods that run.
        """
        return ()

    def beside_pretrained(self, task: str) -> Table | None:
        """Return the table that replaces `tables` when parts' `suggested` chains are available.

        Parameters
        ----------
        task
            The name of the experiment's task.

        Returns
        -------
        Table or None
            The rows to show with those chains. None keeps `tables`.
        """
        return None

    def published(self) -> Sequence[Published]:
        """Return the scores from the literature, without reading any data.

        Returns
        -------
        sequence of Published
            Shown beside the measured scores of the same setting, method and metric.
        """
        return ()

    def record(
        self, judge: Judge, answer: Any, samples: Samples, split: Split, setting: Setting
    ) -> Prediction:
        """Judge a method's answer. Override this for a benchmark that has a rule of its own.

        Parameters
        ----------
        judge
            The task's own rule.
        answer, samples, split
            Its arguments.
        setting
            The one that the split belongs to.

        Returns
        -------
        Prediction
            The columns that the experiment's metrics read. By default those of `Task.record`.
        """
        return judge(answer, samples, split)

    def figures(self, experiment: Experiment, rows: Sequence[Row]) -> Sequence[Figure]:
        """Return plots that are specific to this protocol.

        Parameters
        ----------
        experiment
            The output of `load`.
        rows
            The results: one for each method and setting.

        Returns
        -------
        sequence of Figure
        """
        return ()

    def evaluate(self, finder: Finder, scenes: Array) -> Prediction:
        """Run a detector, and any tracker, on one split. For the task `tracking` only.

        Parameters
        ----------
        finder
            Already fitted.
        scenes : (n_test,), object
            The split's test samples.

        Returns
        -------
        Prediction
            The columns that the protocol's metrics read.
        """
        raise NotImplementedError
