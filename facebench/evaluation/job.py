"""A comparison that is validated, loaded and ready to run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from facebench._execution import imports, sources
from facebench._execution.calls import StageError
from facebench._execution.keys import digest_of
from facebench._execution.resources import Resources, open_engine
from facebench._execution.sources import CORE
from facebench._execution.stages import Engine
from facebench._progress import log
from facebench.base.method import Method
from facebench.base.protocol import Experiment, Protocol
from facebench.base.representation import Embedding
from facebench.base.rows import Row
from facebench.datasets.limits import refuse_if_too_large
from facebench.errors import InputError
from facebench.evaluation.assembly import assemble, row_of
from facebench.evaluation.degradations import Degradations
from facebench.evaluation.imported import ImportedFiles, ScoreLookup
from facebench.evaluation.lineup import Lineup
from facebench.evaluation.loading import (
    LoadedProtocol,
    by_name,
    load,
    protocol_values,
    protocol_variants,
)
from facebench.evaluation.recorded import Recorded
from facebench.evaluation.rows import (
    line_up,
    names_methods,
    validate_options,
    variants_in,
    views_of,
)
from facebench.evaluation.runner import RowPlan, Runner
from facebench.evaluation.selection import Selection
from facebench.pipeline.parameters import name_of
from facebench.registry import registry
from facebench.results.grouping import checked_columns, columns_of
from facebench.results.run import Options, Run


class Job:
    """A comparison. Constructing it validates the options and the data.

    `protocol` and `selection` override the options' names, for callers that pass objects.
    """

    def __init__(
        self,
        options: Options,
        resources: Resources,
        protocol: Protocol | None = None,
        selection: Selection | None = None,
        for_fitting: bool = False,
        recorded: Recorded | None = None,
    ) -> None:
        sources.look_again()
        imports.look_again()
        self._resources = resources
        self.registry = registry(options.plugins)
        for plugin, error in self.registry.failures.items():
            log.warning(f"The plugin {plugin} failed to load: {error}")
        self._protocol_is_object = False
        if protocol is None:
            protocol = self.registry.make(Protocol, options.protocol)
        else:
            given = protocol
            protocol, options = by_name(given, options, self.registry)
            self._protocol_is_object = protocol is given
        selection = selection or Selection.of(options)
        variants = list(protocol_variants(protocol, options))
        if recorded:
            _refuse_fitting_imported(recorded.options, options, selection)
            selection = replace(selection, recorded=recorded.methods)
        self._degradations = Degradations.of(options, self.registry)
        files = ImportedFiles.read(options, self.registry)
        likely = validate_options(variants[0].protocol, options, selection, self.registry)

        def load_all(pictures: bool) -> list[LoadedProtocol]:
            call = (resources, for_fitting, recorded, None if pictures else files.listed)
            return [load(variant, self.registry, options, *call) for variant in variants]

        pictures = not files.names or likely is None or _reads_pictures(likely)
        if files.names and recorded and not all(made.read_pictures for made in recorded.decisions):
            pictures, selection = False, _only(files.names, options, selection)
        try:
            self.loaded = load_all(pictures)
        except InputError:
            only_tables = files.names and pictures and not names_methods(options, selection)
            self.loaded = _if_no_picture_exists(load_all, options) if only_tables else []
            if not self.loaded:
                raise
            log.warning(f"The pictures aren't there, so only {', '.join(files.names)} will run.")
            selection = _only(files.names, options, selection)
        first = self.loaded[0]
        if any(_design(one.experiment) != _design(first.experiment) for one in self.loaded[1:]):
            raise InputError(
                f"{' and '.join(first.variant.swept)} changes the samples or the splits, so its "
                "values can't share a table. Run them one at a time."
            )
        columns = columns_of(first.experiment.samples, first.task.outputs)
        by = checked_columns(columns, () if for_fitting else options.by)
        self.lineup = line_up(first, options, selection, self.registry)
        self._degradations.check(first.experiment.samples.kind)
        self.loaded = [
            replace(one, experiment=files.joined_to(one.experiment)) for one in self.loaded
        ]
        checked = self.lineup.checked | protocol_values(protocol, options)
        self.options = replace(
            options,
            by=by,
            degrade=self._degradations.levels,
            set={key: checked[key] for key in options.set},
            tune={key: checked[key] for key in options.tune},
        )
        splits = [split for setting in first.experiment.settings for split in setting.splits]
        if not first.task.scores_pairs:
            methods = [v.method for v in self.lineup.variants.values()]
            chains = [method for method in methods if isinstance(method, Method)]
            refuse_if_too_large(self.loaded[0].experiment.samples, splits, chains)

    def entries(self) -> list[RowPlan]:
        """List each method with each setting that it runs in."""
        settings = self.loaded[0].experiment.settings
        return [
            (variant, own)
            for setting in settings
            for own in (setting, *self._degradations.settings_from(setting))
            for variant in variants_in(self.lineup, setting.name)
        ]

    def run(self) -> Run:
        """Measure every row."""
        if left_out := self.lineup.left_out:
            log.info(f"{len(left_out)} chains don't fit. --dry-run gives the reasons.")
        entries = self.entries()
        rows: list[Row] = []
        with self.engine() as engine:
            for one in self.loaded:
                given = self.runner(engine, one).run(entries, self.on_failure)
                rows += [row_of(*pair, one) for pair in zip(entries, given, strict=True)]
        run = assemble(self.options, self.lineup, self.loaded, self._degradations, rows)
        return replace(run, protocol_is_object=self._protocol_is_object)

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        """Start the workers that this job's parts need."""
        parts = [part for row in self.lineup.variants.values() for part in row.method.parts()]
        parts += [self.loaded[0].task, *self._degradations.parts.values()]
        built_in = {entry.part for entry in self.registry.entries() if entry.origin == CORE}
        built_in.add(ScoreLookup)
        trusted = all(type(part) in built_in or isinstance(part, Embedding) for part in parts)
        with open_engine(self._resources, parts, trusted) as engine:
            yield engine

    def runner(self, engine: Engine, one: LoadedProtocol) -> Runner:
        """Return the runner for one variant of the protocol."""
        options = self.options
        return Runner(engine, one, options.tuning, options.seed, self._degradations, options.by)

    def on_failure(self, entry: RowPlan, failure: StageError) -> None:
        """Raise if a user's value is invalid for the data. Other failures only mark their row."""
        variant = entry[0]
        if self._resources.debug and failure.trace:
            log.warning(f"{variant.name} failed:\n{failure.trace}")
        touched = {key.partition(".")[0] for key in self.lineup.checked}
        if failure.bad_parameter and any(name_of(p) in touched for p in variant.parts):
            raise failure.for_method(variant.name)


def without_data(options: Options) -> Lineup | None:
    """List the methods from a protocol's declarations, if its data is not on this machine."""
    parts = registry(options.plugins)
    protocol = next(protocol_variants(parts.make(Protocol, options.protocol), options)).protocol
    if options.data or not protocol.task or all(data.find() for data in protocol.data_sets):
        return None
    Degradations.of(options, parts)
    ImportedFiles.read(options, parts)
    return validate_options(protocol, options, Selection.of(options), parts)


def _reads_pictures(lineup: Lineup) -> bool:
    baseline = lineup.problem.task.has_baseline and lineup.registry.default("baseline")
    rows = (variant for name, variant in lineup.variants.items() if name != baseline)
    return not all(isinstance(view, str) for variant in rows for view in views_of(variant))


def _only(names: tuple[str, ...], options: Options, selection: Selection) -> Selection:
    """Put the rows that were made elsewhere in place of the protocol's tables."""
    return selection if names_methods(options, selection) else replace(selection, methods=names)


def _if_no_picture_exists(
    load_all: Callable[[bool], list[LoadedProtocol]], options: Options
) -> list[LoadedProtocol]:
    """Load without pictures, unless some exist: a bad picture must not silently drop rows."""
    loaded = load_all(False)
    given = [options.data or ".", *(str(v) for values in options.set.values() for v in values)]
    folders = [path.parent if path.is_file() else path for path in map(Path, given)]
    names = loaded[0].experiment.samples.names
    some = names[:: -(-len(names) // 1000)]
    return [] if any((at / name).exists() for at in folders for name in some) else loaded


def _refuse_fitting_imported(recorded: Options, options: Options, selection: Selection) -> None:
    """A model is fitted from a run's options less its files, since it must read new pictures."""
    absent = {*recorded.embeddings, *recorded.scores} - {*options.embeddings, *options.scores}
    for method in selection.methods:
        if isinstance(method, str) and (used := absent & set(method.lower().split("+"))):
            raise InputError(
                f"{method} can't become a model: {min(used)} was made elsewhere, so facebench "
                "can't compute it for a new picture. Name a --method that reads pictures, or wrap "
                "your network as a representation in a --plugin."
            )


def _design(experiment: Experiment) -> str:
    splits = [(setting.name, setting.splits) for setting in experiment.settings]
    return digest_of(experiment.task, experiment.samples.target, splits)
