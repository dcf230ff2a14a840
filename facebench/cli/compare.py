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
        list[str] | None, _option("--setting", "NAME", DATA, "Run only these settings.")
    ] = None,
    train: Annotated[
        list[float] | None,
        _option("--train", "COUNT|FRACTION", DATA, "Training samples per class, or a fraction."),
    ] = None,
    splits: Annotated[int | None, _option("--splits", "N", DATA, "Splits to draw.")] = None,
    min_per_class: shared.MinPerClassOption = None,
    crop: shared.CropOption = None,
    degrade: Annotated[
        list[str] | None,
        _option("--degrade", "NAME=LEVELS", DATA, "Also test on damaged pictures: blur=1,2."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        _option("--method", "CHAIN", METHODS, "Run this, in place of the protocol's tables."),
    ] = None,
    add: Annotated[
        list[str] | None, _option("--add", "CHAIN", METHODS, "Add a row to the tables.")
    ] = None,
    plugins: shared.PluginOption = None,
    embeddings: shared.EmbeddingsOption = None,
    scores: shared.ScoresOption = None,
    predictions: shared.PredictionsOption = None,
    grid: Annotated[bool, _option("--grid", None, METHODS, "Run every chain that fits.")] = False,
    representations: Annotated[
        list[str] | None, _option("--representation", "R", METHODS, "Run the grid, with these.")
    ] = None,
    kernels: Annotated[
        list[str] | None, _option("--kernel", "K", METHODS, "Run the grid, with these.")
    ] = None,
    classifiers: Annotated[
        list[str] | None, _option("--classifier", "C", METHODS, "Run the grid, with these.")
    ] = None,
    set: shared.SetOption = None,
    tune: shared.TuneOption = None,
    tuning: Annotated[
        Literal["nested", "test"],
        _option("--tuning", None, METHODS, "Tune on inner folds, or on the test set."),
    ] = "nested",
    dry_run: Annotated[
        bool, _option("--dry-run", None, RUNNING, "List what would run, and stop.")
    ] = False,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
    scheduler: shared.SchedulerOption = None,
    timeout: shared.TimeoutOption = None,
    no_cache: shared.NoCacheOption = False,
    debug: shared.DebugOption = False,
    by: Annotated[
        list[str] | None, _option("--by", "COLUMN", OUTPUT, "Also score each subgroup of this.")
    ] = None,
    format: shared.FormatOption = Format.table,
    verbose: shared.VerboseOption = False,
    out: Annotated[
        Path | None, _option("--out", "DIR", OUTPUT, "Keep the run and its plots in a new folder.")
    ] = None,
    contact_sheet: Annotated[
        bool, _option("--contact-sheet", None, OUTPUT, "Put a sheet of your crops in the run.")
    ] = False,
    pin: Annotated[
        Path | None,
        _option("--pin", "FILE.json", OUTPUT, "Write a report for `facebench check` to verify."),
    ] = None,
) -> None:
    """Measure methods under a protocol, and print the tables."""
    if contact_sheet and out is None:
        raise InputError("--contact-sheet goes into the run's folder. Name one with --out.")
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
