"""``facebench check``."""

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
)


def check(
    reports: Annotated[
        list[Path] | None,
        typer.Argument(help="Reports, runs, or folders of reports. By default: reports/"),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            help="Where the data is, if it has moved. For a run's manifest: its pictures."
        ),
    ] = None,
    plugins: PluginOption = None,
    embeddings: EmbeddingsOption = None,
    scores: ScoresOption = None,
    predictions: PredictionsOption = None,
    update: Annotated[
        bool, typer.Option("--update", help="Rewrite each report with what is measured now.")
    ] = False,
    jobs: JobsOption = None,
    timeout: TimeoutOption = None,
    debug: DebugOption = False,
) -> None:
    """Repeat reports or runs without the cache, and fail if a score has changed."""
    from facebench.api.checking import check_each

    passed = True
    paths = reports or [Path("reports")]
    for verdict in check_each(
        paths,
        data,
        plugins or (),
        embeddings=embeddings or (),
        scores=scores or (),
        predictions=predictions or (),
        update=update,
        jobs=jobs,
        timeout=timeout,
        debug=debug,
    ):
        print(verdict, flush=True)
        passed &= verdict.passed
    raise typer.Exit(0 if passed else 1)
