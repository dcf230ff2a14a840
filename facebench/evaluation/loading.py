"""From options to a protocol, and from a protocol to a validated experiment."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from facebench._execution.keys import digest_of
from facebench._execution.resources import Resources
from facebench.base.decisions import Decisions
from facebench.base.kinds import Value
from facebench.base.protocol import Experiment, Protocol, Request
from facebench.base.task import Task
from facebench.errors import InputError, blaming, unknown_name
from facebench.evaluation.recorded import Recorded, suggesting_plugins, to_repeat
from facebench.evaluation.validation import check_indices, check_samples, check_setting, check_side
from facebench.pipeline.compatibility import Problem
from facebench.pipeline.parameters import (
    PROTOCOL,
    ParameterKey,
    checked_values,
    is_for_protocol,
    name_of,
)
from facebench.pipeline.variants import combinations, refuse_too_many
from facebench.registry import Registry, registry
from facebench.results.run import Options, Run
from facebench.tasks.open_set import open_set_metrics

_MAX_VARIANTS = 100
"""Each loads the data anew, and all are held in memory."""


@dataclass(frozen=True)
class ProtocolVariant:
    """A protocol with the user's values applied."""

    protocol: Protocol

    swept: Mapping[str, Value]
    """The values that differ between the variants of one run."""

    altered: bool
    """Whether some value differs from the protocol's own."""


@dataclass(frozen=True)
class Needs:
    """What a comparison's rows need of the data. The fields are those of `Request`."""

    needs_pictures: bool = True
    needs_training: bool = True
    listed: Sequence[str] = ()


@dataclass(frozen=True)
class LoadedProtocol:
    """A variant of a protocol, with its task and its data. A sweep of a protocol has several."""

    variant: ProtocolVariant
    task: Task
    experiment: Experiment
    """Checked, and with its target, units, metrics and fingerprint filled in."""
    request: Request | None = None
    """What it was loaded with, for cutting views of samples that have no source."""

    @property
    def problem(self) -> Problem:
        """The task and the kind of data that a method must support."""
        samples = self.experiment.samples
        return Problem(self.task, samples.kind, samples.context is not None)


def protocol_values(protocol: Protocol, options: Options) -> dict[str, tuple[Value, ...]]:
    """Pick and check what ``--set`` gives the protocol."""
    for key in filter(is_for_protocol, options.tune):
        raise InputError(f"{key} can't be tuned. Sweep it with --set instead.")
    keys = filter(is_for_protocol, options.set)
    return {key: checked_values(protocol, key, options.set[key]) for key in keys}


def by_name(protocol: Protocol, options: Options, parts: Registry) -> tuple[Protocol, Options]:
    """Express a registered protocol's instance as its defaults with ``--set``.

    A run then records its parameters, and they hide the published scores as ``--set`` does.
    """
    parameters = protocol.get_params(deep=False)
    registered = any(entry.part is type(protocol) for entry in parts.entries())
    if not registered or not all(isinstance(value, Value | Path) for value in parameters.values()):
        return protocol, options
    default = parts.make(Protocol, protocol.name)
    changed = {
        str(ParameterKey(PROTOCOL, name)): (value,)
        for name, value in parameters.items()
        if value != getattr(default, name)
    }
    return default, replace(options, set=changed | dict(options.set))


def protocol_variants(protocol: Protocol, options: Options) -> Iterator[ProtocolVariant]:
    """Return the protocol once for each combination of the values that the user set."""
    choices = protocol_values(protocol, options)
    refuse_too_many(choices, _MAX_VARIANTS, "variants of the protocol")
    for values in combinations(choices):
        parameters = {ParameterKey.parse(key).parameter: value for key, value in values.items()}
        variant = clone(protocol).set_params(**parameters) if parameters else protocol
        variant.check()
        judged = parameters.keys() - set(protocol.data_parameters)
        altered = any(getattr(protocol, name) != parameters[name] for name in judged)
        swept = {key: value for key, value in values.items() if len(choices[key]) > 1}
        yield ProtocolVariant(variant, swept, altered)


@dataclass(frozen=True)
class Loader:
    """Loads a protocol's experiment for a comparison, with only the settings that are to run."""

    registry: Registry
    options: Options
    resources: Resources
    recorded: Recorded | None = None
    needs: Needs = field(default_factory=Needs)

    def load(self, variant: ProtocolVariant) -> LoadedProtocol:
        """Load and check the data."""
        name, request = name_of(variant.protocol), self._request(variant.protocol)
        culprit = f"Loading the protocol {name}"
        with blaming(culprit), threadpool_limits(1), redirect_stdout(sys.stderr):
            experiment = self._read(variant.protocol, request)
            by_name = {setting.name: setting for setting in experiment.settings}
        task = self.registry.make(Task, experiment.task)
        experiment = completed(experiment, task)
        if not by_name or not experiment.metrics:
            raise InputError(f"The protocol {name} gives no setting, or no metric.")
        wanted = self._named_settings(experiment) or experiment.default_settings or tuple(by_name)
        if unknown := [setting for setting in wanted if setting not in by_name]:
            raise unknown_name(f"{name} setting", unknown[0], by_name)
        settings = tuple(by_name[setting] for setting in dict.fromkeys(wanted))
        experiment = replace(
            experiment,
            settings=settings,
            metrics=(*experiment.metrics, *open_set_metrics(settings)),
            decisions=replace(experiment.decisions, read_pictures=request.needs_pictures),
        )
        return LoadedProtocol(variant, task, self._checked(name, task, experiment), request)

    def _request(self, protocol: Protocol) -> Request:
        options, name = self.options, name_of(protocol)
        if options.train and not protocol.sizes_training:
            raise InputError(f"{name} has fixed training sets, so --train doesn't apply.")
        if options.splits is not None and not protocol.draws_splits:
            raise InputError(f"{name} has fixed splits, so --splits doesn't apply.")
        recorded = self.recorded
        return Request(
            data=None if options.data is None else Path(options.data),
            settings=options.settings,
            train=options.train,
            splits=options.splits,
            seed=options.seed,
            jobs=self.resources.cores,
            cache=self.resources.cache(),
            plugins=options.plugins,
            **vars(self.needs),
            decisions=recorded.decisions_for(options, protocol) if recorded else Decisions(),
        )

    def _read(self, protocol: Protocol, request: Request) -> Experiment:
        return protocol.load(request)

    def _named_settings(self, experiment: Experiment) -> tuple[str, ...]:
        return self.options.settings

    def _checked(self, name: str, task: Task, experiment: Experiment) -> Experiment:
        """Check the splits, and put those of a repeated run in their place."""
        for setting in experiment.settings:
            check_setting(name, setting, experiment.samples, task, self.needs.needs_training)
        return self.recorded.with_splits(experiment) if self.recorded else experiment


class TrainingLoader(Loader):
    """Loads the samples for one model, which trains on all of them and is tested on none."""

    def _read(self, protocol: Protocol, request: Request) -> Experiment:
        return protocol.load_for_training(request)

    def _named_settings(self, experiment: Experiment) -> tuple[str, ...]:
        """Name none if the protocol gives one setting in place of those that it would draw."""
        return self.options.settings if len(experiment.settings) > 1 else ()

    def _checked(self, name: str, task: Task, experiment: Experiment) -> Experiment:
        for setting in experiment.settings:
            check_indices(name, setting, experiment.samples)
            split = setting.splits[0]
            check_side(
                f"The data of {name}", task, experiment.samples, split.train, split.train_pairs
            )
        return experiment


def completed(experiment: Experiment, task: Task) -> Experiment:
    """Fill in what a protocol may leave to its task."""
    samples = experiment.samples
    check_samples(samples)
    with blaming(f"The task {task.name}"):
        target = task.read_target(np.asarray(samples.target), samples.names)
        metrics = task.select_metrics(target, experiment.metrics)
    if samples.units is None and task.labels_are_people:
        samples = replace(samples, units=target)
    elif samples.units is None:
        name = samples.kind if samples.kind in ("pictures", "clips") else "samples"
        samples = replace(samples, units=np.arange(len(samples)), unit_name=name)
    labels, numbers = (target, None) if task.target_type == "labels" else (samples.units, target)
    fingerprint = experiment.fingerprint or digest_of(samples.data, labels, numbers)
    samples = replace(samples, target=target)
    return replace(experiment, samples=samples, metrics=metrics, fingerprint=fingerprint[:16])


def load_experiment(
    source: Run | Options | str,
    data: str | PathLike[str] | None = None,
    plugins: Iterable[str | PathLike[str]] = (),
) -> Experiment:
    """Load a protocol by its name, or as a run did.

    Parameters
    ----------
    source
        A protocol's name, a run, or its options. A run's cropping and splits are repeated.
    data
        Where the data is, if it has moved.
    plugins
        The plugin files to run. Those that a run names never run unless they are given here.

    Returns
    -------
    Experiment
        Validated, with the settings that a comparison would run.
    """
    recorded, needs = None, Needs()
    if isinstance(source, Run):
        named, recorded = to_repeat(source, data, unedited=True), Recorded.of(source)
        needs = Needs(needs_training=len(source.settings[0].splits[0].train) > 0)
    else:
        named = Options(protocol=source) if isinstance(source, str) else source
        named = replace(named, data=named.data if data is None else str(data))
    options = replace(named, plugins=tuple(map(str, plugins)))
    with suggesting_plugins(named.plugins, options.plugins):
        parts = registry(options.plugins)
        variant = next(protocol_variants(parts.make(Protocol, options.protocol), options))
        return Loader(parts, options, Resources(), recorded, needs).load(variant).experiment
