"""The contract of a protocol."""

import tempfile
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from facebench._execution.cache import Cache
from facebench._execution.keys import digest_of
from facebench.base.protocol import Experiment, Protocol, Request
from facebench.base.task import Task
from facebench.evaluation.lineup import Lineup
from facebench.evaluation.loading import completed
from facebench.pipeline.compatibility import Problem
from facebench.registry import Registry, registry
from facebench.tasks.classification import IDENTITY_METRICS
from facebench.tasks.pose import POSE_METRICS
from facebench.testing.clauses import attempting, call, require
from facebench.testing.declarations import declared
from facebench.testing.experiment import check_experiment

_CACHE_BYTES = 2**32


def check_protocol(
    part: Protocol | type[Protocol],
    data: str | PathLike[str] | None = None,
    *,
    load: bool = True,
    plugins: Iterable[Path | str] = (),
) -> None:
    """Check a protocol's samples, splits, metrics, tables and published scores.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    data, plugins
        As ``--data`` and ``--plugin``.
    load
        If False, no data is read, and only the declarations and the tables are checked.
    """
    protocol = declared(part, Protocol)
    installed = registry(plugins)
    if not load:
        for name in ("identity", "pose") if protocol.task in (None, "auto") else [protocol.task]:
            task = installed.make(Task, str(name))
            problem = Problem(task, protocol.kind or "pictures", has_context=True)
            _check_tables(protocol, installed, problem)
        call(protocol, "published")
        return
    with tempfile.TemporaryDirectory() as folder:
        request = Request(
            data=Path(data) if data else None,
            cache=Cache(Path(folder), _CACHE_BYTES),
            plugins=tuple(map(str, plugins)),
        )
        experiment = _load(protocol, request)
        _check_requests(protocol, request, experiment)
    samples, task = experiment.samples, installed.make(Task, experiment.task)
    _check_tables(protocol, installed, Problem(task, samples.kind, samples.context is not None))
    _check_names(protocol, experiment)


def _load(protocol: Protocol, request: Request) -> Experiment:
    experiment: Experiment = call(protocol, "load", request)
    require(protocol, isinstance(experiment, Experiment), "`load` must give an Experiment.")
    with attempting(protocol, "Reading its experiment"):
        task = registry(request.plugins).make(Task, experiment.task)
        experiment = completed(experiment, task)
        check_experiment(protocol, experiment, task)
    return experiment


def _content(experiment: Experiment) -> str:
    return digest_of(replace(experiment.samples, source=None), experiment.settings)


def _check_requests(protocol: Protocol, request: Request, first: Experiment) -> None:
    """Check that loading follows the seed, and the options that the protocol says it takes."""
    require(
        protocol,
        _content(_load(protocol, request)) == _content(first),
        "Two loads with one seed differ. Draw from numpy.random.default_rng(request.seed).",
    )
    if protocol.draws_splits:
        seeded, reseeded = (
            _load(protocol, replace(request, splits=2, seed=seed)) for seed in (0, 1)
        )
        require(
            protocol,
            any(len(setting.splits) == 2 for setting in seeded.settings),
            "`draws_splits` is set, so request.splits must decide how many splits there are.",
        )
        require(
            protocol,
            _content(seeded) != _content(reseeded),
            "`draws_splits` is set, and another request.seed gives the same splits.",
        )
    if protocol.sizes_training:
        sized = _load(protocol, replace(request, train=(0.4, 0.7)))
        sizes = [len(setting.splits[0].reference) for setting in sized.settings]
        require(
            protocol,
            len(sizes) >= 2 and sizes[0] < sizes[1],
            "`sizes_training` is set, so each of request.train must make a setting of its size.",
        )


def _check_tables(protocol: Protocol, installed: Registry, problem: Problem) -> None:
    lineup = Lineup(installed, problem, pins={}, tune={}, seed=0)
    for table in call(protocol, "tables", problem.task.name, problem.kind):
        with attempting(protocol, f"Filling the table '{table.title}'"):
            lineup.add_table(table)


def _check_names(protocol: Protocol, experiment: Experiment) -> None:
    """Check the names in tables and published scores, where a typo would silently drop them."""
    measured = {metric.name: metric for metric in experiment.metrics}
    # A table may name a standard metric that only some data allow.
    metrics = measured.keys() | {metric.name for metric in (*IDENTITY_METRICS, *POSE_METRICS)}
    settings = {setting.name for setting in experiment.settings}
    for table in protocol.tables(experiment.task, experiment.samples.kind):
        require(
            protocol,
            measured.keys() & set(table.metrics or measured) and metrics >= set(table.metrics),
            f"The table '{table.title}' names the metrics {table.metrics}, and the experiment has "
            f"{sorted(measured)}.",
        )
        require(
            protocol,
            settings >= set(table.settings or ()),
            f"The table '{table.title}' names the settings {table.settings}, and the experiment "
            f"has {sorted(settings)}.",
        )
    for figure in call(protocol, "published"):
        require(
            protocol,
            figure.metric in measured and figure.setting in settings,
            f"{figure} names a metric or a setting that the experiment lacks.",
        )
        require(
            protocol,
            measured[figure.metric].unit != "rate" or 0 <= figure.value <= 1,
            f"{figure} is a rate, and must be a fraction from 0 to 1.",
        )
