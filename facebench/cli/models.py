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

_RATE = "The share of strangers that may wrongly get a name. With 1, everyone gets one."


def fit(
    context: typer.Context,
    out: Annotated[
        Path, typer.Option(metavar="MODEL", help="The file to write.", rich_help_panel=OUTPUT)
    ],
    run: Annotated[
        Path | None,
        typer.Argument(
            help="A folder from `compare --out`. Its data and its best method are used."
        ),
    ] = None,
    protocol: shared.ProtocolOption = None,
    data: shared.DataOption = None,
    task: shared.TaskOption = None,
    target: shared.TargetOption = None,
    pattern: shared.PatternOption = None,
    min_per_class: shared.MinPerClassOption = None,
    crop: shared.CropOption = None,
    setting: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The setting that --split refers to.", rich_help_panel=DATA
        ),
    ] = None,
    split: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Fit only on the training samples of this split, counted from 1.",
            rich_help_panel=DATA,
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="CHAIN",
            help="The method to fit, as in lbp+linear+svm.",
            rich_help_panel=METHODS,
        ),
    ] = None,
    plugins: shared.PluginOption = None,
    set: shared.SetOption = None,
    tune: shared.TuneOption = None,
    false_accept: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help=f"{_RATE} Default: 0.05. For verification, it is the false match rate, with the "
            "default 0.001.",
            rich_help_panel=METHODS,
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The random seed.", rich_help_panel=RUNNING)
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
    threshold, rate = model.threshold_at(), model.about["false_accept"]
    if threshold is not None and rate < 1:
        text = f"Its threshold is {threshold:.6g}, at a false accept rate of {100 * rate:g}%."
        if model.estimator.method.has_classifier:
            text += " It applies to normalised scores, and not to those that `predict` prints."
        log.info(text)


def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(help="A model from `facebench fit`, or a gallery.")],
    pictures: Annotated[
        list[Path], typer.Argument(help="Pictures, folders of them, or manifests with boxes.")
    ],
    gallery: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The gallery of people to recognise, if the model is from `video train`.",
        ),
    ] = None,
    false_accept: Annotated[
        float | None,
        typer.Option(
            metavar="RATE", help=f"{_RATE} Default: the rate that the model was fitted for."
        ),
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
        raise InputError(f"{model} is a video model, which holds no people. Add --gallery FILE.")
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
    model: Annotated[
        Path, typer.Argument(help="A model from `facebench fit --task verification`.")
    ],
    first: Annotated[Path, typer.Argument(help="A photo.")],
    second: Annotated[Path, typer.Argument(help="Another photo.")],
    false_accept: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="The false match rate: the share of impostor pairs that may be accepted. "
            "Default: the model's.",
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

    loaded = _load(model, plugins)
    verdict = loaded.verify(first, second, false_accept=false_accept, jobs=jobs)
    row = *verdict, loaded.threshold_at(false_accept)
    write_records((*verdict._fields, "threshold"), [row], format)
    raise typer.Exit(0 if verdict.status == "ok" else 1)


def _load(path: Path, plugins: list[Path] | None) -> "Model":
    from facebench._progress import log
    from facebench.models.model import load_model

    model = load_model(path, plugins or ())
    if model.about["generated"]:
        log.warning(f"{path} was fitted on generated data, and says nothing about real faces.")
    return model
