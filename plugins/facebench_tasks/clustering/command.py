"""``facebench cluster``. Every command imports this, so it imports nothing slow."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import facebench
import facebench_tasks
from facebench.cli import Format, FormatOption, JobsOption, PluginOption, VerboseOption


def cluster(
    photos: Annotated[
        list[Path], Argument(help="Photos, folders of them, or manifests with boxes.")
    ],
    sheets: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Write contact sheets of each cluster to this new folder."),
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="The face model. Default: mobilefacenet.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(
            metavar="COSINE",
            help="The least mean cosine at which clusters merge. Default: the measured one.",
        ),
    ] = None,
    crop: Annotated[
        str | None,
        Option(metavar="HOW", help="A detector's name, or none for face crops. Default: yunet."),
    ] = None,
    plugins: PluginOption = None,
    jobs: JobsOption = None,
    format: FormatOption = Format.table,
    verbose: VerboseOption = False,
) -> None:
    """Sort the faces in unlabelled photos into people. No photo is moved or changed."""
    table: Any = facebench_tasks.cluster(
        photos,
        method,
        threshold=threshold,
        crop=crop,
        sheets=sheets,
        plugins=plugins or (),
        jobs=jobs,
    )
    facebench.write_records(list(table), table.to_numpy(object, na_value=None), format)
