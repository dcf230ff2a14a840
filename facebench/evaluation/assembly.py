"""Puts what was measured, and all that is needed to repeat it, into a `Run`."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from facebench._execution.sources import CORE, library_versions
from facebench._progress import log
from facebench.base.classifier import Classifier
from facebench.base.metrics import Metric, PairMeasure
from facebench.base.part import Part
from facebench.base.protocol import Experiment, Protocol
from facebench.base.rows import Row
from facebench.base.tables import Figure, Published, Table, TableRow
from facebench.base.task import Task
from facebench.errors import blaming, describe_error
from facebench.evaluation.degradations import Degradations
from facebench.evaluation.lineup import Lineup
from facebench.evaluation.loading import LoadedProtocol
from facebench.evaluation.runner import PlannedRow
from facebench.pipeline.parameters import name_of
from facebench.pipeline.variants import with_pins
from facebench.registry import Registry
from facebench.results.inversion import notes_on_inversion
from facebench.results.run import Options, Run


def row_of(planned: PlannedRow, loaded: LoadedProtocol) -> Row:
    """Record one method in one setting."""
    variant, setting, error = planned.variant, planned.setting, planned.failure
    pinned = {**variant.pinned, **loaded.variant.swept}
    outcomes = [outcome for _, outcome in sorted(planned.outcomes.items())]
    return Row(
        setting=setting.name,
        method=with_pins(variant.method.name, pinned),
        chain=variant.method.name,
        pinned=pinned,
        candidates=variant.candidates,
        diagnostic_descriptions={
            name: text
            for part in variant.method.parts()
            if isinstance(part, Classifier)
            for name, text in part.diagnostic_descriptions.items()
        },
        failure=error.failure if error else None,
        outcomes=() if error else tuple(outcomes),
    )


def assemble(
    options: Options,
    lineup: Lineup,
    loaded: Sequence[LoadedProtocol],
    degradations: Degradations,
    rows: Sequence[Row],
) -> Run:
    """Make the run. Its metadata comes from the first variant of the protocol."""
    protocol, task, experiment = loaded[0].variant.protocol, loaded[0].task, loaded[0].experiment
    samples = experiment.samples
    parts = [
        protocol,
        task,
        *degradations.parts.values(),
        *(part for row in lineup.variants.values() for part in row.parts),
    ]
    published = _published(options, lineup, loaded)
    assert experiment.fingerprint is not None
    assert samples.units is not None
    undamaged = {setting.name for setting in experiment.settings}
    undamaged_rows = [row for row in rows if row.setting in undamaged]
    run = Run(
        options=options,
        title=experiment.title,
        task=experiment.task,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        fingerprint=experiment.fingerprint,
        reference=experiment.reference,
        generated=experiment.generated,
        versions=versions_of(lineup.registry, parts),
        names=samples.names,
        target=samples.target,
        target_names=task.outputs[: np.size(samples.target[0])],
        units=samples.units,
        unit_name=samples.unit_name,
        columns={name: np.asarray(column) for name, column in samples.columns.items()},
        n_leading=task.n_leading,
        settings=experiment.settings,
        metrics=tuple(
            Metric(**{field.name: getattr(metric, field.name) for field in fields(Metric)})
            for metric in experiment.metrics
            if not (isinstance(metric, PairMeasure) and _never_measured(metric, rows))
        ),
        rows=tuple(rows),
        tables=tuple(_expand_variants(table, lineup, loaded, published) for table in lineup.tables),
        published=tuple(published),
        figures=(
            *_figures(protocol, experiment, undamaged_rows),
            *_figures(task, experiment, undamaged_rows),
        ),
        notes=(*_notes_on_data(loaded), *_notes_on_views(loaded)),
        facts={
            with_pins(name, loaded_variant.variant.swept): text
            for loaded_variant in loaded
            for name, text in loaded_variant.experiment.facts.items()
        },
        decisions=tuple(loaded_variant.experiment.decisions for loaded_variant in loaded),
        picture_folder=str(folder.absolute()) if (folder := experiment.picture_folder) else None,
        citations=tuple(dict.fromkeys(citation for part in parts for citation in part.citations)),
    )
    return degradations.added_to(replace(run, notes=(*run.notes, *notes_on_inversion(run))))


def _notes_on_data(loaded: Sequence[LoadedProtocol]) -> list[str]:
    """Return each note once if all variants share it, and otherwise with its variant's values."""
    shared = [
        note
        for note in loaded[0].experiment.notes
        if all(note in other.experiment.notes for other in loaded)
    ]
    return shared + [
        f"{with_pins('', loaded_variant.variant.swept).strip()} {note}"
        for loaded_variant in loaded
        for note in loaded_variant.experiment.notes
        if note not in shared
    ]


def _notes_on_views(loaded: Sequence[LoadedProtocol]) -> list[str]:
    sources = (loaded_variant.experiment.samples.source for loaded_variant in loaded)
    return list(dict.fromkeys(note for source in sources if source for note in source.notes()))


def _never_measured(metric: Metric, rows: Sequence[Row]) -> bool:
    """Return whether no row had enough pairs for a metric."""
    outcomes = [outcome for row in rows for outcome in row.outcomes]
    return bool(outcomes) and all(metric.name not in outcome.shared for outcome in outcomes)


def versions_of(registry: Registry, parts: Iterable[Part]) -> dict[str, str]:
    """Return the versions of facebench, of the packages of some parts, and of the libraries."""
    used = {type(part) for part in parts}
    plugins = {
        entry.origin: entry.version
        for entry in registry.entries()
        if entry.version and entry.part in used
    }
    return {CORE: version(CORE), **plugins, **library_versions()}


def _figures(
    part: Protocol | Task, experiment: Experiment, rows: Sequence[Row]
) -> tuple[Figure, ...]:
    """A failed plot must not lose the results."""
    try:
        return tuple(part.figures(experiment, rows))
    except Exception as error:
        log.warning(f"The plots of {name_of(part)} are left out: {describe_error(error)}")
        return ()


def _published(
    options: Options, lineup: Lineup, loaded: Sequence[LoadedProtocol]
) -> list[Published]:
    """Return the published scores, which apply only to the same data, splits and method."""
    variant, experiment = loaded[0].variant, loaded[0].experiment
    if experiment.reference is False or len(loaded) > 1 or variant.altered or options.train:
        return []
    settings = {setting.name for setting in experiment.settings}
    with blaming(f"Reading the published scores of {options.protocol}"):
        applicable = lineup.applicable(variant.protocol.published())
    return [figure for figure in applicable if figure.setting in settings]


def _expand_variants(
    table: Table, lineup: Lineup, loaded: Sequence[LoadedProtocol], published: Sequence[Published]
) -> Table:
    """Repeat each row for each protocol variant, and drop quoted rows without a score."""
    quoted = {figure.method for figure in published}
    rows: list[TableRow] = []
    for row in table.rows:
        if row.method is None:
            rows += [row] if row.label in quoted else []
            continue
        variant = lineup.variants[row.method]
        for swept in (loaded_variant.variant.swept for loaded_variant in loaded):
            method = with_pins(variant.method.name, {**variant.pinned, **swept})
            label = method if row.label == row.method else with_pins(row.label, swept)
            rows.append(TableRow(label, method, row.remark))
    return replace(table, rows=tuple(rows))
