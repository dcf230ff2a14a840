"""A comparison that is validated, loaded and ready to run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from facebench._execution import closures, imports, sources
from facebench._execution.calls import StageError
from facebench._execution.keys import digest_of
from facebench._execution.resources import Resources, open_engine
from facebench._execution.sources import CORE
from facebench._execution.stages import Engine
from facebench._progress import log
from facebench.base.functions import FunctionRepresentation
from facebench.base.protocol import Experiment, Protocol
from facebench.base.representation import Embedding
from facebench.base.rows import Row
from facebench.base.tables import Table
from facebench.errors import InputError
from facebench.evaluation.assembly import assemble, row_of
from facebench.evaluation.cost import measure_costs, with_cost_metrics
from facebench.evaluation.degradations import Degradations
from facebench.evaluation.features import SampleViews, spaced_rows
from facebench.evaluation.imported import ImportedFiles, ScoreLookup
from facebench.evaluation.lineup import Lineup
from facebench.evaluation.loading import (
    LoadedProtocol,
    Loader,
    Needs,
    ProtocolVariant,
    by_name,
    protocol_values,
    protocol_variants,
)
from facebench.evaluation.memory import refuse_if_too_large
from facebench.evaluation.recorded import Recorded
from facebench.evaluation.runner import PlannedRow, Runner
from facebench.evaluation.selection import Selection, read_rows
from facebench.evaluation.tables import line_up, line_up_without_data, names_methods, variants_in
from facebench.evaluation.trial import Bench
from facebench.pipeline.parameters import name_of
from facebench.pipeline.variants import Variant
from facebench.registry import registry
from facebench.results.grouping import checked_columns, columns_of
from facebench.results.run import Options, Run

_NAMES_LOOKED_FOR = 1000


class Job:
    """A comparison. Constructing it validates the options, and then loads and checks the data.

    Parameters
    ----------
    options, resources
    protocol, selection
        These override the options' names, for callers that pass objects.
    recorded
        The choices of an earlier run, which this one repeats.
    loader
        How the protocol is loaded.
    """

    def __init__(
        self,
        options: Options,
        resources: Resources,
        *,
        protocol: Protocol | None = None,
        selection: Selection | None = None,
        recorded: Recorded | None = None,
        loader: type[Loader] = Loader,
    ) -> None:
        sources.clear_cache()
        imports.clear_cache()
        closures.clear_cache()
        self._resources = resources
        self.registry = registry(options.plugins)
        for plugin, error in self.registry.failures.items():
            log.warning(f"The plugin {plugin} failed to load: {error}")
        if protocol is None:
            named_protocol = self.registry.make(Protocol, options.protocol)
        else:
            named_protocol, options = by_name(protocol, options, self.registry)
        self._protocol_is_object = named_protocol is protocol
        self._selection = _selection(options, selection, recorded)
        pins = {**options.set, **self._selection.protocol_pins()}
        self.options = options = replace(options, set=pins)
        variants = list(protocol_variants(named_protocol, options))
        self._degradations = Degradations.of(options, self.registry)
        self._files = ImportedFiles.read(options, self.registry, variants[0].protocol.task)

        needs = self._needs(variants[0].protocol)
        with self.registry.sharing_files():
            self.loaded = self._load(
                loader(self.registry, options, resources, recorded, needs), variants
            )
        _refuse_different_designs(self.loaded)
        self.loaded = [
            replace(loaded, experiment=self._files.joined_to(loaded.experiment, loaded.task))
            for loaded in self.loaded
        ]
        first = self.loaded[0]
        by = checked_columns(columns_of(first.experiment.samples, first.task.outputs), options.by)
        splits = [split for setting in first.experiment.settings for split in setting.splits]
        if not all(len(split.train) for split in splits):
            self._selection = replace(self._selection, baseline=False)
        self.lineup = line_up(first, options, self._selection, self.registry)
        if options.false_accept:
            self._add_operating_point(options.false_accept)
        self._degradations.check(first.experiment.samples.kind)
        checked = self.lineup.checked | protocol_values(named_protocol, options)
        self.options = replace(
            options,
            by=by,
            degrade=self._degradations.levels,
            set={key: checked[key] for key in options.set},
            tune={key: checked[key] for key in options.tune},
        )
        methods = [variant.method for variant in self.lineup.variants.values()]
        refuse_if_too_large(first.experiment.samples, splits, methods)

    def planned_rows(self) -> list[PlannedRow]:
        """List each method with each setting that it runs in."""
        return [
            PlannedRow(variant, condition)
            for setting in self.loaded[0].experiment.settings
            for condition in (setting, *self._degradations.settings_from(setting))
            for variant in variants_in(self.lineup, setting.name)
        ]

    def run(self) -> Run:
        """Measure every row."""
        if left_out := self.lineup.left_out:
            log.info(
                f"Skipped {len(left_out)} chains that can't run on this data. --dry-run gives the "
                "reasons."
            )
        rows: list[Row] = []
        with self.engine() as engine:
            for loaded in self.loaded:
                rows += self.measure(engine, loaded, self.planned_rows())
        run = assemble(self.options, self.lineup, self.loaded, self._degradations, rows)
        return replace(with_cost_metrics(run), protocol_is_object=self._protocol_is_object)

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        """Start the workers that this job's parts need."""
        parts = [part for row in self.lineup.variants.values() for part in row.method.parts()]
        parts += [self.loaded[0].task, *self._degradations.parts.values()]
        built_in = {entry.part for entry in self.registry.entries() if entry.origin == CORE}
        built_in.add(ScoreLookup)
        trusted = all(
            type(part) in built_in or isinstance(part, Embedding | FunctionRepresentation)
            for part in parts
        )
        with (
            self.registry.sharing_files(),
            open_engine(self._resources, parts, trusted, Bench.__module__) as engine,
        ):
            yield engine

    def bench(self, engine: Engine, loaded: LoadedProtocol) -> Bench:
        """Return what the trials on one variant of the protocol share."""
        samples, protocol = loaded.experiment.samples, loaded.variant.protocol
        views = SampleViews(engine, samples, loaded.request)
        return Bench(engine, views, protocol, loaded.task, samples, self.options.seed)

    def measure(self, engine: Engine, loaded: LoadedProtocol, rows: list[PlannedRow]) -> list[Row]:
        """Run some rows on one variant of the protocol."""
        bench, metrics = self.bench(engine, loaded), loaded.experiment.metrics
        Runner(bench, metrics, self.options, self._degradations, self._on_failure).run(rows)
        costs = measure_costs(bench, rows)
        return [replace(row_of(row, loaded), costs=costs.get(row.variant.name, {})) for row in rows]

    def _on_failure(self, variant: Variant, failure: StageError) -> None:
        """Raise if a user's value is invalid for the data. Other failures only mark their row."""
        if self._resources.debug and failure.trace:
            log.warning(f"{variant.name} failed:\n{failure.trace}")
        if failure.bad_parameter and self.lineup.touched & set(map(name_of, variant.parts)):
            raise failure.for_method(variant.name)

    def _add_operating_point(self, rate: float) -> None:
        """Add the task's metrics for a false accept rate, in a table of their own."""
        added = self.loaded[0].task.operating_metrics(rate, self.loaded[0].experiment)
        for place, loaded in enumerate(self.loaded):
            experiment = replace(loaded.experiment, metrics=(*loaded.experiment.metrics, *added))
            self.loaded[place] = replace(loaded, experiment=experiment)
        rows = {row.method: row for table in self.lineup.tables for row in table.rows if row.method}
        title, names = f"At a false accept rate of {100 * rate:g}%", (m.name for m in added)
        note = "Each split's threshold comes from its training side. A higher score is a match."
        self.lineup.tables.append(Table(title, (*rows.values(),), (*names,), notes=(note,)))

    def _needs(self, protocol: Protocol) -> Needs:
        """Decide what the rows need of the data, and refuse their mistakes before it is read."""
        selection = replace(self._selection, baseline=False)
        planned = line_up_without_data(protocol, self.options, selection, self.registry)
        if planned is None:
            return Needs()
        methods = [variant.method for variant in planned.variants.values()]
        baseline = self.registry.default("baseline") if planned.problem.task.has_baseline else None
        views = [view for method in methods if method.name != baseline for view in method.views]
        only_files = self.options.imported_names and all(isinstance(view, str) for view in views)
        head_parts = (part for method in methods for part in method.head_parts)
        return Needs(
            needs_pictures=not only_files or any(part.reads_pictures for part in head_parts),
            needs_training=any(map(planned.problem.task.trains, methods)),
            listed=self._files.listed,
        )

    def _load(self, loader: Loader, variants: list[ProtocolVariant]) -> list[LoadedProtocol]:
        """Load each variant of the protocol.

        If the user gave files and named no method, the protocol's tables run only where it finds
        its pictures. Only the attempt can tell, so the files' rows may then be loaded instead.
        """
        names = self.options.imported_names
        try:
            return list(map(loader.load, variants))
        except InputError:
            if not names or names_methods(self.options, self._selection):
                raise
            loader = replace(loader, needs=replace(loader.needs, needs_pictures=False))
            loaded = list(map(loader.load, variants))
            if _some_picture_exists(loaded[0].experiment, self.options):
                raise  # a bad picture must not silently drop rows
        log.warning(f"The pictures were not found, so only {', '.join(names)} will run.")
        self._selection = replace(self._selection, methods=read_rows(names))
        return loaded


def without_data(options: Options) -> Lineup | None:
    """List the methods from a protocol's declarations, if its data is not on this machine."""
    parts = registry(options.plugins)
    protocol = next(protocol_variants(parts.make(Protocol, options.protocol), options)).protocol
    if options.data or not protocol.task or all(data.find() for data in protocol.data_sets):
        return None
    Degradations.of(options, parts)
    ImportedFiles.read(options, parts, protocol.task)
    return line_up_without_data(protocol, options, _selection(options, None, None), parts)


def _selection(options: Options, named: Selection | None, recorded: Recorded | None) -> Selection:
    """Put the files' rows in place of the protocol's tables, if those aren't to run."""
    selection = named or Selection.of(options)
    if recorded:
        _refuse_missing_files(recorded.options, options, selection)
        selection = replace(selection, recorded=recorded.methods)
    had_no_pictures = recorded and not all(made.read_pictures for made in recorded.decisions)
    if (options.predictions or had_no_pictures) and not names_methods(options, selection):
        return replace(selection, methods=read_rows(options.imported_names))
    return selection


def _some_picture_exists(experiment: Experiment, options: Options) -> bool:
    """Look for some of the samples in the folders that the options name."""
    values = [str(value) for values in options.set.values() for value in values]
    paths = map(Path, [options.data or ".", *values])
    folders = [path.parent if path.is_file() else path for path in paths]
    names = experiment.samples.names[spaced_rows(len(experiment.samples), _NAMES_LOOKED_FOR)]
    return any((folder / name).exists() for folder in folders for name in names)


def _refuse_missing_files(recorded: Options, options: Options, selection: Selection) -> None:
    """A model is fitted from a run's options less its files, since it must read new pictures."""
    absent = {*recorded.imported_names} - {*options.imported_names}
    for method in (row.method for row in selection.methods):
        if isinstance(method, str) and (used := absent & set(method.lower().split("+"))):
            raise InputError(
                f"{method} can't become a model: {min(used)} was computed outside facebench, "
                "which can't compute it for a new picture. Name a --method that reads pictures, "
                "or wrap your network as a representation in a --plugin."
            )


def _refuse_different_designs(loaded: list[LoadedProtocol]) -> None:
    """Raise `InputError` if a sweep of the protocol changes more than the pictures."""

    def design(experiment: Experiment) -> str:
        splits = [(setting.name, setting.splits) for setting in experiment.settings]
        return digest_of(experiment.task, experiment.samples.target, splits)

    if len(loaded) > 1 and len({design(variant.experiment) for variant in loaded}) > 1:
        raise InputError(
            f"{' and '.join(loaded[0].variant.swept)} changes the samples or the splits, so its "
            "values can't share a table. Run them one at a time."
        )
