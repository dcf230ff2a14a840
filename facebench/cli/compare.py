"""``facebench compare``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from facebench.cli import options as shared
from facebench.cli.options import DATA, METHODS, OUTPUT, RUNNING, Format
from facebench.errors import InputError

_WORKERS_MODULE = "facebench.evaluation.trial"
"""The module of the calls that workers run, which they import while this process does."""


def _option(flag: str, metavar: str | None, panel: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


def compare(
    context: typer.Context,
    protocol: shared.ProtocolOption = None,
    data: shared.DataOption = None,
    task: shared.TaskOption = None,
    target: shared.TargetOption = None,
    pattern: shared.PatternOption = None,
    settings: Annotated[
        list[str] | None,
        _option(
            "--setting", "NAME", DATA, "Run only this setting of the protocol. Can be repeated."
        ),
    ] = None,
    train: Annotated[
        list[float] | None,
        _option(
            "--train",
            "SIZE",
            DATA,
            "Train on this many samples of each class, or on this fraction. For verification, it "
            "counts people. Can be repeated.",
        ),
    ] = None,
    splits: Annotated[
        int | None, _option("--splits", "N", DATA, "The number of random splits.")
    ] = None,
    min_per_class: shared.MinPerClassOption = None,
    crop: shared.CropOption = None,
    degrade: Annotated[
        list[str] | None,
        _option(
            "--degrade", "NAME=LEVELS", DATA, "Also test on degraded pictures, as in blur=1,2."
        ),
    ] = None,
    methods: Annotated[
        list[str] | None,
        _option(
            "--method",
            "CHAIN",
            METHODS,
            "Run this method instead of the protocol's own, as in lbp+linear+svm. Write "
            "NAME=CHAIN to name its row. Can be repeated.",
        ),
    ] = None,
    add: Annotated[
        list[str] | None,
        _option(
            "--add",
            "CHAIN",
            METHODS,
            "Run this method as well as the protocol's own. Can be repeated.",
        ),
    ] = None,
    plugins: shared.PluginOption = None,
    embeddings: shared.EmbeddingsOption = None,
    scores: shared.ScoresOption = None,
    predictions: shared.PredictionsOption = None,
    grid: Annotated[
        bool,
        _option(
            "--grid",
            "",
            METHODS,
            "Run every valid combination of a representation, a kernel and a classifier.",
        ),
    ] = False,
    representations: Annotated[
        list[str] | None,
        _option(
            "--representation",
            "NAME",
            METHODS,
            "Like --grid, but only with this one. Can be repeated.",
        ),
    ] = None,
    kernels: Annotated[
        list[str] | None,
        _option(
            "--kernel", "NAME", METHODS, "Like --grid, but only with this one. Can be repeated."
        ),
    ] = None,
    classifiers: Annotated[
        list[str] | None,
        _option(
            "--classifier", "NAME", METHODS, "Like --grid, but only with this one. Can be repeated."
        ),
    ] = None,
    set: shared.SetOption = None,
    tune: shared.TuneOption = None,
    tuning: Annotated[
        Literal["nested", "test"],
        _option(
            "--tuning",
            None,
            METHODS,
            "Tune by cross-validation on the training set (nested), or on the test set, which "
            "makes scores optimistic.",
        ),
    ] = "nested",
    dry_run: Annotated[
        bool,
        _option("--dry-run", "", RUNNING, "List the methods and settings without running them."),
    ] = False,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
    scheduler: shared.SchedulerOption = None,
    timeout: shared.TimeoutOption = None,
    no_cache: shared.NoCacheOption = False,
    debug: shared.DebugOption = False,
    false_accept: Annotated[
        float | None,
        _option(
            "--false-accept",
            "RATE",
            OUTPUT,
            "For verification: set a threshold for this false match rate, and show it with the "
            "FMR and FNMR that it gives.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        _option(
            "--by",
            "COLUMN",
            OUTPUT,
            "Also score each subgroup of this column, such as sex. Can be repeated.",
        ),
    ] = None,
    format: shared.FormatOption = Format.table,
    verbose: shared.VerboseOption = False,
    out: Annotated[
        Path | None,
        _option(
            "--out",
            "DIR",
            OUTPUT,
            "Save the run in this new folder, with all its tables, predictions and plots.",
        ),
    ] = None,
    contact_sheet: Annotated[
        bool,
        _option(
            "--contact-sheet", "", OUTPUT, "Save a picture of the face crops in the --out folder."
        ),
    ] = False,
    pin: Annotated[
        Path | None,
        _option(
            "--pin",
            "FILE.json",
            OUTPUT,
            "Record the scores in this file, so that `facebench check` can verify them later.",
        ),
    ] = None,
) -> None:
    """Compare methods on a data set, with confidence intervals and paired tests."""
    if contact_sheet and out is None:
        raise InputError(
            "--contact-sheet saves its picture in the run's folder. Name that folder with --out."
        )
    if dry_run:
        from facebench.api.comparing import planned_rows
        from facebench.report.formats import write_records

        unused = ("dry_run", "scheduler", "timeout", "debug", "out", "pin")
        rows = planned_rows(**shared.api_arguments(context, *unused))
        write_records(("setting", "method", "splits", "tuned"), rows, format)
        return
    from facebench._execution.resources import Resources

    prints_notes = format not in (Format.csv, Format.json)
    with (
        # A plugin file may set up the path or the environment that its workers must inherit.
        nullcontext() if plugins else Resources(jobs, scheduler).import_ahead(_WORKERS_MODULE),
        shared.notes_held_back(prints_notes and not verbose),
    ):
        from facebench.api import comparing
        from facebench.api.results import NotSavedError

        try:
            results = comparing.compare(**shared.api_arguments(context, "dry_run"))
        except NotSavedError as error:
            error.results.print(format, verbose=verbose)
            raise
    results.print(format, verbose=verbose)
    raise typer.Exit(1 if results.failed else 0)
