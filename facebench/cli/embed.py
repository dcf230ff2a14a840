"""``facebench embed``."""

from pathlib import Path
from typing import Annotated

import typer

from facebench.cli import options as shared


def embed(
    photos: Annotated[
        list[Path], typer.Argument(help="Photos, folders of them, or manifests with boxes.")
    ],
    method: Annotated[str, typer.Option(metavar="CHAIN", help="The representation, such as dlib.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="The file to write.")],
    all_faces: Annotated[
        bool,
        typer.Option(
            "--all-faces", metavar="", help="Embed every face, not only each photo's main one."
        ),
    ] = False,
    crop: shared.CropOption = None,
    size: Annotated[
        int,
        typer.Option(
            metavar="PIXELS", help="The width and height of the grey crops that hog or lbp reads."
        ),
    ] = 64,
    plugins: shared.PluginOption = None,
    pins: shared.SetOption = None,
    jobs: shared.JobsOption = None,
    debug: shared.DebugOption = False,
    verbose: shared.VerboseOption = False,
) -> None:
    """Detect, align and embed the faces in photos, and write the file that --embeddings reads."""
    from facebench.models import embedding

    result = embedding.embed(
        photos,
        method,
        crop=crop or "auto",
        size=size,
        all_faces=all_faces,
        plugins=plugins or (),
        set=pins or (),
        jobs=jobs,
        out=out,
    )
    n_faces, n_features = result.vectors[result.faces > 0].shape
    typer.echo(f"Wrote {out}: {n_faces:,} faces, with {n_features:,} numbers each.", err=True)
