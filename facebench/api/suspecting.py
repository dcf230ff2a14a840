"""The Python API's way to find suspect labels."""

from collections.abc import Iterable
from dataclasses import replace

from facebench._execution.resources import Resources
from facebench._signatures import short_signature
from facebench.api.suspects import Suspects
from facebench.base.protocol import Protocol
from facebench.base.rows import Row
from facebench.errors import InputError
from facebench.evaluation.cross_validation import cross_validate
from facebench.evaluation.job import Job
from facebench.evaluation.loading import TrainingLoader
from facebench.evaluation.options import AnyPath, NamedFiles, make_options
from facebench.evaluation.recorded import (
    Recorded,
    options_for_rows,
    spec_of,
    suggesting_plugins,
    to_repeat,
)
from facebench.evaluation.selection import Methods, Selection, read_rows
from facebench.pipeline.parameters import Assignments
from facebench.registry import registry
from facebench.results.analysis import best_row
from facebench.results.run import Options, Run
from facebench.results.store import load_run
from facebench.results.suspects import MOST_JUDGES, audit_labels
from facebench.tasks.classification import Classification


@short_signature
def find_suspects(
    protocol: str | Protocol | None = None,
    methods: Methods | str = (),
    *,
    run: AnyPath | None = None,
    data: AnyPath | None = None,
    task: str | None = None,
    target: str | None = None,
    pattern: str | None = None,
    settings: Iterable[str] | str = (),
    plugins: Iterable[AnyPath] | AnyPath = (),
    embeddings: NamedFiles = (),
    set: Assignments = (),
    tune: Assignments = (),
    top: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    cache: bool = True,
    debug: bool = False,
) -> Suspects:
    """Find samples whose label seems wrong, and classes that seem to be one person.

    Every sample is predicted by methods that were fitted on the other four of five folds.

    Parameters
    ----------
    protocol
        A name or an instance, whose target is labels. Pass either this or `run`.
    methods
        As for `compare`. By default, those of the protocol's tables, or the best three of `run`.
    run
        A run's folder, whose data, cropping and best methods to use.
    data, task, target, pattern, plugins, embeddings, set, tune
        As for `compare`.
    settings
        Only the samples of these settings are checked.
    top
        List this many samples at most, also improbable ones. By default, all that are more likely
        wrong than right.
    seed
        For the folds.
    jobs, scheduler, timeout, cache, debug
        As for `compare`.

    Returns
    -------
    Suspects
    """
    if (protocol is None) == (run is None):
        raise InputError("Give either a run's folder, or --protocol with its --data.")
    if top is not None and top < 1:
        raise InputError(f"--top is {top}. It must be at least 1.")
    selection = Selection(read_rows(methods), baseline=False)
    options = make_options(
        protocol=protocol,
        data=data,
        shorthands={"task": task, "target": target, "pattern": pattern},
        settings=settings,
        plugins=plugins,
        embeddings=embeddings,
        set=set,
        tune=tune,
        seed=seed,
    )
    recorded = None
    if run is not None:
        stored = load_run(run)
        stored = replace(stored, options=to_repeat(stored, data))
        options, selection = _from_run(stored, options, selection)
        recorded = Recorded.of(stored).without_copies()
    resources = Resources(jobs, scheduler, timeout, cache, debug)
    instance = protocol if isinstance(protocol, Protocol) else None
    with suggesting_plugins(recorded.options.plugins if recorded else (), options.plugins):
        job = Job(
            options,
            resources,
            protocol=instance,
            selection=selection,
            recorded=recorded,
            loader=TrainingLoader,
        )
    loaded_task, experiment = job.loaded[0].task, job.loaded[0].experiment
    if not isinstance(loaded_task, Classification):
        raise InputError(
            f"Only class labels can be checked, and the task {loaded_task.name} has none. For "
            "your own data, give --task identity, or a --target of classes."
        )
    samples = experiment.samples
    audit = audit_labels(
        samples.names, samples.target, *cross_validate(job), loaded_task.labels_are_people
    )
    return Suspects(audit, top, generated=experiment.generated)


def _from_run(run: Run, overrides: Options, selection: Selection) -> tuple[Options, Selection]:
    """Take a run's data and its best methods, unless some are named or they predict no label."""
    best = [] if selection.methods or not run.answers.outputs else _best_rows(run)
    overridden = {*overrides.set, *overrides.tune}
    methods = [spec.resolved_in(run.options, overridden) for spec in selection.methods]
    try:
        methods += [spec_of(row, run.options, overrides) for row in best]
    except InputError as error:
        raise InputError(f"The run can't be used as it is: {error}. Name a --method.") from None
    selection = replace(selection, methods=methods)
    options = options_for_rows(run.options, best, overrides)
    return replace(
        options, embeddings={**run.options.embeddings, **overrides.embeddings}
    ), selection


def _best_rows(run: Run) -> list[Row]:
    """Return a row of each of the best chains. The trivial method ignores the samples."""
    ignored = {registry().default("baseline")}
    undamaged = {setting.name for setting in run.undamaged_settings}
    rows = [row for row in run.rows if row.setting in undamaged]
    failed = {row.method for row in rows if not row.outcomes}
    rows = [row for row in rows if row.method not in failed]
    best: list[Row] = []
    while len(best) < MOST_JUDGES and (rows := [r for r in rows if r.chain not in ignored]):
        best.append(best_row(replace(run, rows=tuple(rows))))
        ignored.add(best[-1].chain)
    if not best:
        raise InputError("No method of the run has a score. Name a --method.")
    return best
