"""``facebench gallery``: add, remove and list the people who can be named."""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import facebench
from facebench import models
from facebench.cli.options import (
    METHODS,
    DebugOption,
    Format,
    FormatOption,
    PluginOption,
    VerboseOption,
    api_arguments,
)
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.models.galleries.gallery import Gallery

log = logging.getLogger("facebench")
app = typer.Typer(help="Enrol the people to recognise in photos and video.", no_args_is_help=True)

GalleryArgument = Annotated[Path, Argument(metavar="GALLERY", help="The gallery's file.")]
ModelOption = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="FILE",
        help="A model from `video train`. Default: the pretrained parts of facebench-deep.",
        rich_help_panel=METHODS,
    ),
]
FinderOption = Annotated[
    str | None,
    Option(
        "--finder",
        metavar="CHAIN",
        help="The detector and the tracker, as in cascade+kalman.",
        rich_help_panel=METHODS,
    ),
]
RecogniserOption = Annotated[
    str | None,
    Option(
        "--recogniser",
        metavar="CHAIN",
        help="The embedding, or the chain, that tells people apart.",
        rich_help_panel=METHODS,
    ),
]
FramesOption = Annotated[
    int | None,
    Option("--frames", metavar="N", min=1, help="Stop a video or camera after N frames."),
]
PinOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set a parameter of the detector, the tracker or the recogniser.",
        rich_help_panel=METHODS,
    ),
]


@app.command()
def add(
    context: typer.Context,
    gallery: Annotated[
        Path,
        Argument(metavar="GALLERY", help="The gallery's file. It is created if it doesn't exist."),
    ],
    name: Annotated[str | None, Argument(metavar="NAME", help="The person's name.")] = None,
    sources: Annotated[
        list[str] | None,
        Argument(metavar="PHOTOS_OR_CLIPS...", help="Photos, videos, folders or camera:0."),
    ] = None,
    people: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Enrol everyone in this folder, which has a sub-folder for each person. Leave "
            "NAME out.",
        ),
    ] = None,
    frames: FramesOption = None,
    model: ModelOption = None,
    finder: FinderOption = None,
    recogniser: RecogniserOption = None,
    set: PinOption = None,
    plugins: PluginOption = None,
    debug: DebugOption = False,
    verbose: VerboseOption = False,
) -> None:
    """Add a person to a gallery, or more photos or clips of one."""
    from facebench.models.galleries.sources import is_media

    if people:
        is_complete = name is None
    else:
        # With the name left out, a shell's list of photos would give the first of them as the name.
        is_complete = name is not None and bool(sources) and not is_media(Path(name))
    if not is_complete:
        raise InputError(
            "Give the gallery, then a name and photos or clips of that person, as in `facebench "
            "gallery add people.gallery anna anna.jpg`. Or give the gallery and --people DIR."
        )
    earlier = models.Gallery.load(gallery) if gallery.exists() else None
    video_model = choose_model(context, earlier, model)
    if people:
        changed = facebench.enroll_people(people, gallery, video_model, frames)
    else:
        changed = facebench.enroll(name or "", sources or (), video_model, gallery, frames)
    _say_size(gallery, changed)


@app.command()
def remove(
    gallery: GalleryArgument,
    names: Annotated[list[str], Argument(metavar="NAME...", help="The names to remove.")],
    debug: DebugOption = False,
) -> None:
    """Remove people and their templates from a gallery."""
    _say_size(gallery, facebench.unenroll(names, gallery))


@app.command("list")
def list_people(
    gallery: GalleryArgument, format_: FormatOption = Format.table, debug: DebugOption = False
) -> None:
    """List the people in a gallery, and the model that enrolled them."""
    from facebench.report.formats import write_records

    loaded = models.Gallery.load(gallery)
    counts = Counter(loaded.templates.people.tolist())
    write_records(("name", "templates"), counts.items(), format_)
    _say_size(gallery, loaded)


def choose_model(
    context: typer.Context, gallery: "Gallery | None", path: Path | None, *, naming: bool = True
) -> "facebench.VideoModel":
    """Return the model that a command's options name, else the gallery's, else the pretrained."""
    options = api_arguments(context)
    finder, recogniser = options.get("finder"), options.get("recogniser")
    pins, parts = options.get("set", ()), facebench.registry(options.get("plugins", ()))
    if path is None:
        if gallery and recogniser is None:
            return gallery.model(finder, pins, parts)
        finder = finder or (gallery.finder if gallery else None)
        return facebench.VideoModel.pretrained(
            finder, recogniser, naming=naming, set=pins, registry=parts
        )
    if finder or recogniser:
        raise InputError(
            f"{path} has its own finder and recogniser. Give either --model, or --finder and "
            "--recogniser."
        )
    model = facebench.VideoModel.load(path, pins, parts)
    if model.generated:
        log.warning(f"{path} was trained on generated heads, and is not for real faces.")
    return model


def _say_size(path: Path, gallery: "Gallery") -> None:
    count = len(gallery.people)
    people = f"{count:,} {'person' if count == 1 else 'people'}"
    log.info(f"{path} holds {people}, enrolled with {gallery.made_by}.")
