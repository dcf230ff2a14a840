"""``facebench suspects``."""

from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options as shared
from facebench.cli.options import DATA, METHODS, OUTPUT, Format


def suspects(
    context: typer.Context,
    run: Annotated[
        Path | None,
        typer.Argument(
            help="A folder from `compare --out`. Its data and its best methods are used."
        ),
    ] = None,
    protocol: shared.ProtocolOption = None,
    data: shared.DataOption = None,
    task: shared.TaskOption = None,
    target: shared.TargetOption = None,
    pattern: shared.PatternOption = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--setting",
            metavar="NAME",
            help="Check only the samples of this setting.",
            rich_help_panel=DATA,
        ),
    ] = None,
    min_per_class: shared.MinPerClassOption = None,
    crop: shared.CropOption = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="CHAIN",
            help="Check the labels with this method. Default: the protocol's methods, or the "
            "run's best.",
            rich_help_panel=METHODS,
        ),
    ] = None,
    plugins: shared.PluginOption = None,
    embeddings: shared.EmbeddingsOption = None,
    set: shared.SetOption = None,
    tune: shared.TuneOption = None,
    seed: shared.SeedOption = 0,
    jobs: shared.JobsOption = None,
    scheduler: shared.SchedulerOption = None,
    timeout: shared.TimeoutOption = None,
    no_cache: shared.NoCacheOption = False,
    debug: shared.DebugOption = False,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="List the N most suspect labels. Default: all that are more likely wrong than "
            "right.",
            rich_help_panel=OUTPUT,
        ),
    ] = None,
    format: shared.FormatOption = Format.table,
    verbose: shared.VerboseOption = False,
) -> None:
    """List labels that seem wrong, and classes that seem to be one person."""
    from facebench._progress import log
    from facebench.api.suspecting import find_suspects

    suspected = find_suspects(**shared.api_arguments(context))
    suspected.print(format)
    if format != Format.table:
        for note in suspected.notes:
            log.info(note)
