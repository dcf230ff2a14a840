"""``facebench fit``, ``predict`` and ``verify``."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from facebench import models
from facebench.cli import options as shared
from facebench.cli.gallery import choose_model
from facebench.cli.options import DATA, METHODS, OUTPUT, RUNNING, Format
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.models.galleries.gallery import Gallery
    from facebench.models.model import Model

_RATE = "The share of strangers that may get a name. 1 names everyone."


def fit(
    context: typer.Context,
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="The file to write.", rich_help_panel=OUTPUT)
    ],
    run: Annotated[
        Path | None, typer.Argument(help="A run whose data and best method to use.")
    ] = None,
    protocol: shared.ProtocolOption = None,
    data: shared.DataOption = None,
    task: shared.TaskOption = None,
    target: shared.TargetOption = None,
    pattern: shared.PatternOption = None,
    min_per_class: shared.MinPerClassOption = None,
    crop: shared.CropOption = None,
    setting: Annotated[
        str | None, typer.Option(metavar="NAME", help="For --split.", rich_help_panel=DATA)
    ] = None,
    split: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Use only this split's training part.", rich_help_panel=DATA
        ),
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="CHAIN", help="What to fit.", rich_help_panel=METHODS)
    ] = None,
    plugins: shared.PluginOption = None,
    set: shared.SetOption = None,
    tune: shared.TuneOption = None,
    false_accept: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help=f"{_RATE} By default 0.05 or, of the impostor pairs in verification, 0.001.",
            rich_help_panel=METHODS,
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Seed for the folds.", rich_help_panel=RUNNING)
    ] = None,
    jobs: shared.JobsOption = None,
    no_cache: shared.NoCacheOption = False,
    debug: shared.DebugOption = False,
    verbose: shared.VerboseOption = False,
) -> None:
    """Tune and fit one method on all of the data, and store it as a model."""
    from facebench._progress import log
    from facebench.models.fitting import fit as fit_model
    from facebench.pipeline.variants import with_pins

    model = fit_model(**shared.api_arguments(context))
    fitted = with_pins(model.estimator.method.name, model.about["chosen"])
    samples = "generated samples" if model.about["generated"] else "samples"
    log.info(f"Wrote {out}: {fitted}, fitted on {model.about['samples']:,} {samples}.")


def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(help="A file of `facebench fit`, or a gallery.")],
    pictures: Annotated[
        list[Path], typer.Argument(help="Pictures, folders of them, or manifests with boxes.")
    ],
    gallery: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The people to name, with a model of `video train`."),
    ] = None,
    false_accept: Annotated[
        float | None, typer.Option(metavar="RATE", help=f"{_RATE} By default, the model's: 0.05.")
    ] = None,
    plugins: shared.PluginOption = None,
    jobs: shared.JobsOption = None,
    debug: shared.DebugOption = False,
    format: shared.FormatOption = Format.table,
    verbose: shared.VerboseOption = False,
) -> None:
    """Predict the name, pose, class or value of each face in the pictures."""
    from facebench._archive import is_archive
    from facebench.report.formats import write_records

    loaded: Model | Gallery
    if gallery or is_archive(model, "gallery"):
        loaded = models.Gallery.load(gallery or model)
        video_model = choose_model(context, loaded, model if gallery else None)
        loaded.check(video_model, str(gallery or model))
        rows = loaded.rows(pictures, video_model, false_accept=false_accept, jobs=jobs)
    elif is_archive(model, "video model"):
        raise InputError(f"{model} is a video model, which knows nobody. Add --gallery FILE.")
    else:
        loaded = _load(model, plugins)
        rows = loaded.rows(pictures, false_accept=false_accept, jobs=jobs)
    statuses = set()

    def noting_statuses() -> Iterator[tuple[Any, ...]]:
        for row in rows:
            statuses.add(row[loaded.columns.index("status")])
            yield row

    write_records(loaded.columns, noting_statuses(), format)
    raise typer.Exit(0 if statuses == {"ok"} else 1)


def verify(
    model: Annotated[Path, typer.Argument(help="A file of `facebench fit --task verification`.")],
    first: Annotated[Path, typer.Argument(help="A photo.")],
    second: Annotated[Path, typer.Argument(help="Another photo.")],
    false_accept: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The share of impostor pairs that may pass. By default, the model's.",
        ),
    ] = None,
    plugins: shared.PluginOption = None,
    jobs: shared.JobsOption = None,
    debug: shared.DebugOption = False,
    format: shared.FormatOption = Format.table,
    verbose: shared.VerboseOption = False,
) -> None:
    """Tell whether two photos show one person, and how often strangers score as high."""
    from facebench.report.formats import write_records

    verdict = _load(model, plugins).verify(first, second, false_accept=false_accept, jobs=jobs)
    write_records(verdict._fields, [verdict], format)
    raise typer.Exit(0 if verdict.status == "ok" else 1)


def _load(path: Path, plugins: list[Path] | None) -> "Model":
    from facebench._progress import log
    from facebench.models.model import load_model

    model = load_model(path, plugins or ())
    if model.about["generated"]:
        log.warning(f"{path} was fitted on generated data, and says nothing about real faces.")
    return model
