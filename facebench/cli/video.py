"""``facebench video``: train a model, enrol people, and track and name them."""

import logging
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import facebench
from facebench import models
from facebench.cli.gallery import (
    FinderOption,
    FramesOption,
    ModelOption,
    PinOption,
    RecogniserOption,
    add,
    choose_model,
)
from facebench.cli.options import (
    DATA,
    OUTPUT,
    DataOption,
    DebugOption,
    Format,
    FormatOption,
    PluginOption,
    SeedOption,
    VerboseOption,
)
from facebench.errors import InputError

log = logging.getLogger("facebench")
app = typer.Typer(help="Find, track and name faces in video.", no_args_is_help=True)


@app.command()
def train(
    out: Annotated[Path, Option("--out", metavar="MODEL", help="The file to write.")],
    protocol: Annotated[
        list[str] | None,
        Option(
            "--protocol",
            metavar="NAME",
            help="The protocol whose pictures to train on. Default: the known data sets, or the "
            "manifest in --data.",
            rich_help_panel=DATA,
        ),
    ] = None,
    data: DataOption = None,
    scenes: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="A folder of pictures without faces, which the detector learns to reject.",
            rich_help_panel=DATA,
        ),
    ] = None,
    finder: FinderOption = None,
    recogniser: RecogniserOption = None,
    set: PinOption = None,
    plugins: PluginOption = None,
    seed: SeedOption = 0,
    debug: DebugOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Train a detector with its pose estimator, and a recogniser."""
    from facebench._archive import check_destination
    from facebench.preprocessing.stored_finders import VIDEO_MODEL

    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out the name of a file.")
    check_destination(out, VIDEO_MODEL)
    facebench.train_video_model(
        protocol or (),
        data,
        scenes,
        finder=finder,
        recogniser=recogniser,
        set=set or (),
        seed=seed,
        registry=facebench.registry(plugins or ()),
    ).save(out)
    log.info(f"Wrote {out}.")


@app.command()
def enroll(
    context: typer.Context,
    name: Annotated[str, Argument(help="The person's name.")],
    sources: Annotated[
        list[str],
        Argument(metavar="CLIP_OR_PICTURES...", help="Videos, pictures, folders or camera:0."),
    ],
    gallery: Annotated[
        Path, Option(metavar="FILE", help="The gallery's file. It is created if it doesn't exist.")
    ],
    frames: FramesOption = None,
    model: ModelOption = None,
    finder: FinderOption = None,
    recogniser: RecogniserOption = None,
    set: PinOption = None,
    plugins: PluginOption = None,
    debug: DebugOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Add a person to a gallery, as `facebench gallery add` does."""
    add(context, gallery, name, sources, frames=frames, model=model)


@app.command()
def track(
    context: typer.Context,
    clip: Annotated[str, Argument(help="A video, a folder of frames, a picture or camera:0.")],
    gallery: Annotated[
        Path | None, Option(metavar="FILE", help="The gallery of people to recognise.")
    ] = None,
    false_accept: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="The share of strangers' faces that may wrongly get a name. With 1, no face is "
            "`unknown`.",
            show_default="0.05",
        ),
    ] = None,
    frames: FramesOption = None,
    rate: Annotated[
        float | None,
        Option(metavar="FPS", help="The frame rate of a folder of frames.", show_default="25"),
    ] = None,
    summary: Annotated[
        bool,
        Option(
            "--summary",
            metavar="",
            help="Print a row for each appearance of a person, instead of for each frame.",
            rich_help_panel=OUTPUT,
        ),
    ] = False,
    gap: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="For --summary: a longer absence starts a new appearance.",
            show_default="1",
            rich_help_panel=OUTPUT,
        ),
    ] = None,
    video_out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Save a copy of the video, with the boxes and names drawn in.",
            rich_help_panel=OUTPUT,
        ),
    ] = None,
    format_: FormatOption = Format.csv,
    model: ModelOption = None,
    finder: FinderOption = None,
    recogniser: RecogniserOption = None,
    set: PinOption = None,
    plugins: PluginOption = None,
    debug: DebugOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Print a row for each frame and face: its track, box, pose, name and time."""
    from facebench.report.formats import write_records

    if false_accept is not None and gallery is None:
        raise InputError("--false-accept only applies when faces are named, which needs --gallery.")
    if gap is not None and not summary:
        raise InputError("--gap only applies with --summary. Add that, or leave --gap out.")
    people = models.Gallery.load(gallery) if gallery else None
    video_model = choose_model(context, people, model, naming=bool(people))
    if people:
        people.check(video_model, str(gallery))
    sightings = facebench.track_faces(
        clip,
        video_model,
        people,
        false_accept=models.FALSE_ACCEPT if false_accept is None else false_accept,
        video_out=video_out,
        frames=frames,
        rate=rate,
    )
    rows: Iterator[tuple[object, ...]] = sightings
    if summary:
        rows = facebench.appearances(sightings, 1.0 if gap is None else gap)
    # Bad input is refused before the heading is printed.
    first_rows = list(islice(rows, 1))
    columns = (models.Appearance if summary else models.Sighting)._fields
    write_records(columns, chain(first_rows, rows), format_)


@app.command()
def demo(folder: Annotated[Path, Argument(help="The folder for the clips.")]) -> None:
    """Write three clips of generated heads, to try the other commands on."""
    from facebench.models.video.demo import write_demo_clips

    paths = write_demo_clips(folder)
    log.info(f"Wrote {', '.join(map(str, paths))}. The heads in them are generated.")
