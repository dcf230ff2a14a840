"""``facebench check``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from facebench.cli.options import (
    DebugOption,
    EmbeddingsOption,
    JobsOption,
    PluginOption,
    PredictionsOption,
    ScoresOption,
    TimeoutOption,
    VerboseOption,
    api_arguments,
    notes_held_back,
)


def check(
    context: typer.Context,
    reports: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Files from `compare --pin`, folders of them, or runs from `compare --out`. "
            "Default: reports/"
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            help="Where the data is now, if it has moved. For a run on a manifest, give the "
            "folder of the pictures."
        ),
    ] = None,
    plugins: PluginOption = None,
    embeddings: EmbeddingsOption = None,
    scores: ScoresOption = None,
    predictions: PredictionsOption = None,
    update: Annotated[
        bool,
        typer.Option("--update", metavar="", help="Replace the recorded scores with the new ones."),
    ] = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = None,
    debug: DebugOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Repeat recorded comparisons without the cache, and fail if a score has changed."""
    from facebench.api.checking import check_each

    passed = True
    with notes_held_back(not verbose):
        for verdict in check_each(reports or ["reports"], **api_arguments(context, "reports")):
            # Other versions of libraries matter only where a score has changed.
            shows_versions = verbose or verdict.drift or verdict.moved
            print(verdict if shows_versions else replace(verdict, versions=()), flush=True)
            passed &= verdict.passed
    raise typer.Exit(0 if passed else 1)
