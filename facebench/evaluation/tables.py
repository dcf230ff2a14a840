"""Decides which rows run in which settings, and which tables show them."""

from collections.abc import Sequence
from dataclasses import replace

from facebench._progress import log
from facebench.base.kinds import Kind
from facebench.base.protocol import Experiment, Protocol
from facebench.base.tables import Table, TableRow
from facebench.base.task import Task
from facebench.errors import InputError, ParameterError, blaming
from facebench.evaluation.lineup import Lineup
from facebench.evaluation.loading import LoadedProtocol
from facebench.evaluation.selection import RowSpec, Selection
from facebench.pipeline.compatibility import MismatchError, Problem
from facebench.pipeline.parameters import is_for_protocol, name_of
from facebench.pipeline.variants import Variant
from facebench.registry import Registry
from facebench.results.run import Options
from facebench.tasks.open_set import OPEN_SET_METRICS

_TPIR = (
    "Accuracy counts known people only. TPIR (true positive identification rate) is the share of "
    "their samples that get the right name, at a threshold where the stated share of strangers' "
    "samples get a name."
)
_FEW_STRANGERS = (
    "Accuracy counts known people only. There is no TPIR (true positive identification rate), "
    "which needs at least 30 samples of strangers."
)
_METRICS_PER_TABLE = 4
_SAMPLE_KINDS: tuple[Kind, ...] = ("pictures", "clips", "vectors")


def line_up(
    loaded: LoadedProtocol,
    options: Options,
    selection: Selection,
    registry: Registry,
) -> Lineup:
    """Fill the protocol's tables or, if the user named methods, tables of their shape."""
    protocol, experiment, problem = loaded.variant.protocol, loaded.experiment, loaded.problem
    tables, unusable = _tables(protocol, problem, options, selection, registry)
    for chain, cause in unusable.items():
        log.warning(f"{chain} is left out. {cause}")
    protocol_tables = _trimmed(tables, experiment)
    lineup, rows, replaces_tables = _enter(problem, protocol_tables, options, selection, registry)
    if replaces_tables:
        lineup.tables = _shaped_like(protocol_tables, experiment)
    lineup.extend_tables(rows)

    # A setting that no table shows gets one, with every method that was measured elsewhere.
    measured = (row for table in lineup.tables for row in table.rows if row.method)
    rows = list({row.method: row for row in (*measured, *rows)}.values())
    unshown = [
        setting.name
        for setting in experiment.settings
        if not any(_shows(table, setting.name) for table in lineup.tables)
    ]
    if unshown:
        lineup.tables.append(_plain_table(experiment, rows, unshown))
    if any(setting.open_set for setting in experiment.settings):
        lineup.tables = _with_open_set_table(lineup.tables, rows, experiment)
    return lineup


def line_up_without_data(
    protocol: Protocol, options: Options, selection: Selection, registry: Registry
) -> Lineup | None:
    """Raise the errors that don't depend on the data, before any is read.

    Returns the line-up for the first task and kind of sample that the methods fit, or None if the
    data must decide.
    """
    named = protocol.task not in (None, "auto")
    names = [str(protocol.task)] if named else registry.names(Task)
    tasks = [registry.make(Task, name) for name in names]
    kinds = dict.fromkeys(filter(None, (protocol.kind, *_SAMPLE_KINDS)))
    errors: dict[str, InputError] = {}
    for problem in (Problem(task, kind, has_context=True) for task in tasks for kind in kinds):
        try:
            tables, _ = _tables(protocol, problem, options, selection, registry)
            return _enter(problem, tables, options, selection, registry)[0]
        except InputError as error:
            errors.setdefault(problem.task.name, error)
    causes = [
        error
        for error in errors.values()
        if len(tasks) == 1 or not isinstance(error, MismatchError)
    ]
    if causes:
        raise causes[0]
    return None


def variants_in(lineup: Lineup, setting: str) -> list[Variant]:
    """List what some table shows in a setting."""
    shown = {row.method for table in lineup.tables if _shows(table, setting) for row in table.rows}
    return [variant for name, variant in lineup.variants.items() if name in shown]


def _tables(
    protocol: Protocol, problem: Problem, options: Options, selection: Selection, registry: Registry
) -> tuple[Sequence[Table], dict[str, str]]:
    """Return the protocol's tables, and the pretrained chains that can't run, with the reasons."""
    with blaming(f"Laying out the tables of {name_of(protocol)}"):
        tables = list(problem.task.tables or protocol.tables(problem.task.name, problem.kind))
        short_table = protocol.beside_pretrained(problem.task.name)
    if (
        not short_table
        or problem.kind not in ("pictures", "scenes")
        or names_methods(options, replace(selection, add=()))
    ):
        return tables, {}
    rows, unusable, recorded_methods = [], {}, selection.recorded
    for part in (entry.part for entry in registry.entries()):
        chain = part.suggested.get(problem.task.served_as(part.suggested) or "")
        if chain and (
            recorded_methods is None or any(name.startswith(chain) for name in recorded_methods)
        ):
            try:
                part().check()
                rows.append(TableRow(chain, chain, "pretrained"))
            except ParameterError as error:
                unusable[chain] = str(error)
    return [replace(short_table, rows=(*rows, *short_table.rows))] if rows else tables, unusable


def _enter(
    problem: Problem,
    protocol_tables: Sequence[Table],
    options: Options,
    selection: Selection,
    registry: Registry,
) -> tuple[Lineup, list[TableRow], bool]:
    """Add every method. Also return the user's rows, and whether they replace the tables."""
    pins = {key: values for key, values in options.set.items() if not is_for_protocol(key)}
    lineup = Lineup(registry, problem, pins, options.tune, options.seed)
    rows = lineup.rows_of(selection.methods)
    axes = (options.representations, options.kernels, options.classifiers)
    if options.grid or any(axes):
        rows += lineup.rows_of_grid(*axes)
    replaces_tables = bool(rows)
    if not replaces_tables:
        for table in protocol_tables:
            lineup.add_table(table)
    rows += lineup.rows_of(selection.add)
    unread = (name for name in options.imported_names if name not in lineup.part_names())
    rows += lineup.rows_of(map(RowSpec, unread))
    if not lineup.variants:
        raise InputError(f"{options.protocol} has no default methods. Name a --method.")
    if selection.baseline and problem.task.has_baseline:
        rows += lineup.rows_of([RowSpec(registry.default("baseline"))])
    lineup.refuse_unused_assignments()
    return lineup, rows, replaces_tables


def names_methods(options: Options, selection: Selection) -> bool:
    """Return whether the user asked for any method, and not just for the protocol's tables."""
    axes = (options.representations, options.kernels, options.classifiers)
    return bool(selection.methods or selection.add or options.grid or any(axes))


def _shows(table: Table, setting: str) -> bool:
    return table.settings is None or setting in table.settings


def _trimmed(tables: Sequence[Table], experiment: Experiment) -> list[Table]:
    """Trim tables to the metrics and the settings that this experiment has."""
    metrics = [metric.name for metric in experiment.metrics]
    names = [setting.name for setting in experiment.settings]
    trimmed = (
        replace(
            table,
            metrics=tuple(name for name in table.metrics or metrics if name in metrics),
            settings=table.settings and tuple(name for name in table.settings if name in names),
        )
        for table in tables
    )
    return [table for table in trimmed if table.metrics and table.settings != ()]


def _shaped_like(tables: Sequence[Table], experiment: Experiment) -> list[Table]:
    """Return one empty table for each distinct shape among the protocol's."""
    if len(experiment.settings) == 1 and len(experiment.metrics) <= _METRICS_PER_TABLE:
        notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
        return [replace(_plain_table(experiment, [], [experiment.settings[0].name]), notes=notes)]
    shapes = {(table.metrics, table.across, table.settings): table for table in reversed(tables)}
    return [replace(table, title="Methods", rows=()) for table in reversed(shapes.values())]


def _with_open_set_table(
    tables: Sequence[Table], rows: Sequence[TableRow], experiment: Experiment
) -> list[Table]:
    """Move the open-set settings and their metrics to a table of their own."""
    rates = [metric for metric in experiment.metrics if metric in OPEN_SET_METRICS]
    closed = replace(
        experiment,
        settings=tuple(setting for setting in experiment.settings if not setting.open_set),
        metrics=tuple(metric for metric in experiment.metrics if metric not in rates),
    )
    names = tuple(setting.name for setting in closed.settings)
    others = _trimmed(
        [replace(table, settings=table.settings or names) for table in tables], closed
    )
    table = Table(
        "Open-set search",
        tuple(rows),
        tuple(metric.name for metric in (experiment.metrics[0], *rates)),
        settings=tuple(setting.name for setting in experiment.settings if setting.open_set),
        notes=(_TPIR if rates else _FEW_STRANGERS,),
    )
    return [*others, table]


def _plain_table(experiment: Experiment, rows: list[TableRow], settings: list[str]) -> Table:
    metrics = tuple(metric.name for metric in experiment.metrics)
    return Table("Methods", tuple(rows), metrics, settings=tuple(settings))
