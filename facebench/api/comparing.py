"""The Python API's way to run a comparison."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from facebench._execution.resources import Resources
from facebench._progress import log
from facebench._signatures import short_signature
from facebench.api.pinning import check_pin_destination, pin_report
from facebench.api.results import NotSavedError, Results
from facebench.base.protocol import Protocol
from facebench.errors import InputError
from facebench.evaluation.in_memory import as_files, save_frame, save_vectors
from facebench.evaluation.job import Job, without_data
from facebench.evaluation.options import AnyPath, NamedFiles, make_options
from facebench.evaluation.selection import Methods, Selection, read_rows
from facebench.pipeline.parameters import Assignments
from facebench.report.prediction_file import write_predictions
from facebench.results.inputs import find_copies, read_inputs
from facebench.results.store import check_destination, save_run


@short_signature
def compare(
    protocol: str | Protocol | None = None,
    methods: Methods | str = (),
    *,
    data: AnyPath | None = None,
    task: str | None = None,
    target: str | None = None,
    pattern: str | None = None,
    settings: Iterable[str] | str = (),
    add: Methods | str = (),
    plugins: Iterable[AnyPath] | AnyPath = (),
    embeddings: Mapping[str, Any] | NamedFiles = (),
    scores: NamedFiles = (),
    predictions: Mapping[str, Any] | NamedFiles = (),
    representations: Iterable[str] | str = (),
    kernels: Iterable[str] | str = (),
    classifiers: Iterable[str] | str = (),
    grid: bool = False,
    set: Assignments = (),
    tune: Assignments = (),
    tuning: Literal["nested", "test"] = "nested",
    train: Iterable[float] | float = (),
    splits: int | None = None,
    seed: int = 0,
    false_accept: float | None = None,
    by: Iterable[str] | str = (),
    degrade: Assignments = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    cache: bool = True,
    debug: bool = False,
    out: AnyPath | None = None,
    pin: AnyPath | None = None,
) -> Results:
    """Measure methods under a protocol. The arguments are those of ``facebench compare``.

    Parameters
    ----------
    protocol
        A name or an instance. The default works offline, on generated data.
    methods, add
        Each is a chain such as "lbp+linear+svm", a `Method`, a scikit-learn estimator, or a tuple
        of names, parts and estimators. A row may have its own name and parameters, as in
        "small=pca+linear+svm [pca.components=20]", and a mapping gives names too. A
        representation alone gets the task's usual parts. With no method, the protocol's
        own tables run, and `add` puts more rows in them.
    data
        The data's folder, archive or manifest.
    task, target, pattern
        For your own data: the name of a task, the column to predict, and a template that reads
        columns from each file's path, such as "{age}_{sex}_{}".
    settings
        The settings to run, of those that the protocol has.
    plugins
        Python files whose parts to load.
    embeddings, scores
        ``{name: file}``: vectors, or scores of pairs, that were made elsewhere. Each gets a row.
        Vectors may also be a data frame laid out like the file, ``(paths, vectors)``, a mapping
        from paths, the result of `embed`, or an array in the order of a manifest or of `Arrays`.
    predictions
        ``{name: file or data frame}``: answers that were made elsewhere, with `path` and the
        columns that `Model.predict` gives. They are scored as they are. Without other methods,
        nothing is trained, and all of your own samples are tested.
    representations, kernels, classifiers, grid
        Run every chain that fits, of the parts named or of all.
    set, tune
        ``{"part.parameter": value or values}``: values to pin or sweep, and candidates to tune.
    tuning
        Whether parameters are chosen on inner folds, or on the test set.
    train, splits, seed
        The training samples per class or their fraction, the number of splits, and their seed.
    false_accept
        For verification: adds the `threshold` at which this fraction of the training side's
        impostor pairs match, and the test side's `fmr` and `fnmr` at that threshold.
    by
        Columns of the data. Every metric is also given for each of their subgroups.
    degrade
        ``{"blur": [1, 2]}``: damage to the test pictures. Each level becomes a setting.
    jobs, scheduler, timeout, cache, debug
        The number of workers, a dask scheduler's address, the seconds that one step may take,
        whether to use the cache, and whether to show tracebacks. None of these changes a score.
    out, pin
        A new folder for the run, and a new ``.json`` file for `check` to compare scores with.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        For bad options or data. A method that fails raises nothing: see `Results.failed`.
        If only writing `out` or `pin` fails, the error has the `results`.
    """
    selection = Selection(read_rows(methods), read_rows(add))
    save_embeddings = partial(save_vectors, protocol=protocol, data=data)
    with (
        as_files(predictions, "predictions", save_frame) as prediction_files,
        as_files(embeddings, "embeddings", save_embeddings) as embedding_files,
    ):
        options = make_options(
            protocol=protocol,
            data=data,
            shorthands={"task": task, "target": target, "pattern": pattern},
            settings=settings,
            **selection.as_options(),
            plugins=plugins,
            embeddings=embedding_files,
            scores=scores,
            predictions=prediction_files,
            representations=representations,
            kernels=kernels,
            classifiers=classifiers,
            grid=grid,
            set=set,
            tune=tune,
            tuning=tuning,
            train=train,
            splits=splits,
            seed=seed,
            false_accept=false_accept,
            by=by,
            degrade=degrade,
        )
        resources = Resources(jobs, scheduler, timeout, cache, debug)
        instance = protocol if isinstance(protocol, Protocol) else None
        if out is not None:
            check_destination(Path(out))
        if pin is not None:
            check_pin_destination(Path(pin))
        job = Job(options, resources, protocol=instance, selection=selection)
        # They are read before the methods run, since they may be edited meanwhile.
        has_table = job.loaded[0].experiment.picture_folder is not None
        inputs = {} if out is None else read_inputs(options, has_table)
    results = Results(job.run(), plugins=options.plugins)
    try:
        if out is not None:
            _save(results, {**inputs, **job.loaded[0].experiment.attachments}, Path(out))
        if pin is not None:
            pin_report(results, Path(pin))
    except (InputError, OSError) as error:
        raise NotSavedError(str(error), results) from error
    return results


def planned_rows(
    protocol: str | None = None, jobs: int | None = None, cache: bool = True, **arguments: Any
) -> list[tuple[object, ...]]:
    """Return the setting, method, splits and tuned parameters of each row that would run."""
    shorthands = {name: arguments.pop(name, None) for name in ("task", "target", "pattern")}
    options = make_options(protocol=protocol, shorthands=shorthands, **arguments)
    rows: list[tuple[object, ...]]
    if lineup := without_data(options):
        log.info(
            "The data isn't on this machine, so its settings are unknown, and some of these "
            "methods may not apply to it."
        )
        rows = [
            (None, variant.name, None, " ".join(variant.candidates))
            for variant in lineup.variants.values()
        ]
    else:
        job = Job(options, Resources(jobs, use_cache=cache))
        lineup = job.lineup
        rows = [
            (
                row.setting.name,
                row.variant.name,
                len(row.setting.splits),
                " ".join(row.variant.candidates),
            )
            for row in job.planned_rows()
        ]
    for reason in dict.fromkeys(lineup.left_out.values()):
        chains = (chain for chain, cause in lineup.left_out.items() if cause == reason)
        log.info(f"Skipped, because {reason}: {', '.join(chains)}")
    return rows


def _save(results: Results, files: Mapping[str, bytes], out: Path) -> None:
    """Write a run's folder, with its tables and plots beside the record."""

    def add_files(folder: Path) -> None:
        (folder / "results.csv").write_text(results.render("csv"), encoding="utf-8", newline="")
        (folder / "tables.txt").write_text(results.render(verbose=True), encoding="utf-8")
        write_predictions(results.run, folder)
        results.save_plots(folder / "plots")
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)

    folder = save_run(results.run, out, add_files)
    results.run = replace(results.run, copies=find_copies(results.run, folder))
