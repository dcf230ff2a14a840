"""Options that several commands share."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option


class Format(StrEnum):
    """The ways to print results."""

    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"
    latex = "latex"


DATA, METHODS, RUNNING, OUTPUT = "Data", "Methods", "Running", "Output"

FormatOption = Annotated[
    Format,
    Option(
        "--format",
        metavar="FORMAT",
        case_sensitive=False,
        help="table, csv, json, markdown or latex.",
        rich_help_panel=OUTPUT,
    ),
]
ProtocolOption = Annotated[
    str | None,
    Option(
        "--protocol",
        metavar="NAME",
        help="The data set and its splits, as in `facebench list`. For your own data: folder, "
        "manifest or pairs. Default: demo.",
        rich_help_panel=DATA,
    ),
]
DataOption = Annotated[
    Path | None,
    Option(
        "--data", help="The folder, archive or table that holds the data.", rich_help_panel=DATA
    ),
]
TaskOption = Annotated[
    str | None,
    Option(
        "--task",
        metavar="NAME",
        help="The task for your own data, such as identity, verification, classification, "
        "regression or pose.",
        rich_help_panel=DATA,
    ),
]
TargetOption = Annotated[
    str | None,
    Option(
        "--target",
        metavar="COLUMN",
        help="The column to predict, for your own data.",
        rich_help_panel=DATA,
    ),
]
PatternOption = Annotated[
    str | None,
    Option(
        "--pattern",
        metavar="TEMPLATE",
        help="Read columns from each file's path, as in {age}_{sex}_{}.",
        rich_help_panel=DATA,
    ),
]
MinPerClassOption = Annotated[
    int | None,
    Option(
        "--min-per-class",
        metavar="N",
        help="Skip the classes that have fewer than N samples.",
        rich_help_panel=DATA,
    ),
]
CropOption = Annotated[
    str | None,
    Option(
        "--crop",
        metavar="HOW",
        help="How to crop the faces in your own pictures: auto (the default), none, a detector's "
        "name, or a model from `video train`.",
        rich_help_panel=DATA,
    ),
]
PluginOption = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE.py",
        help="Load the parts that this Python file defines.",
        rich_help_panel=METHODS,
    ),
]
EmbeddingsOption = Annotated[
    list[str] | None,
    Option(
        "--embeddings",
        metavar="NAME=FILE",
        help="Add a row for embeddings that you computed: an .npz with `paths` and `vectors`, or "
        "a CSV with `path` and a column for each number.",
        rich_help_panel=METHODS,
    ),
]
ScoresOption = Annotated[
    list[str] | None,
    Option(
        "--scores",
        metavar="NAME=FILE",
        help="Add a row for pair scores that you computed: a CSV with `left`, `right` and `score`.",
        rich_help_panel=METHODS,
    ),
]
PredictionsOption = Annotated[
    list[str] | None,
    Option(
        "--predictions",
        metavar="NAME=FILE",
        help="Add a row for predictions that you computed, scored as they are: a CSV with `path`, "
        "and `label` or `value`.",
        rich_help_panel=METHODS,
    ),
]
SetOption = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUES",
        help="Set a parameter, as in svm.C=10. In a comparison, svm.C=1,10 gives a row for each "
        "value.",
        rich_help_panel=METHODS,
    ),
]
TuneOption = Annotated[
    list[str] | None,
    Option(
        "--tune",
        metavar="KEY=VALUES",
        help="Choose a parameter among these values by cross-validation, as in svm.C=1,10.",
        rich_help_panel=METHODS,
    ),
]
SeedOption = Annotated[
    int, Option("--seed", metavar="N", help="The random seed.", rich_help_panel=RUNNING)
]
JobsOption = Annotated[
    int | None,
    Option(
        "--jobs",
        metavar="N",
        help="The number of parallel workers. Default: one for each core.",
        rich_help_panel=RUNNING,
    ),
]
SchedulerOption = Annotated[
    str | None,
    Option(
        "--scheduler", metavar="ADDRESS", help="Run on this dask cluster.", rich_help_panel=RUNNING
    ),
]
TimeoutOption = Annotated[
    float | None,
    Option(
        "--timeout",
        metavar="SECONDS",
        help="Mark a method as failed if one of its steps takes longer than this.",
        rich_help_panel=RUNNING,
    ),
]
NoCacheOption = Annotated[
    bool,
    Option(
        "--no-cache", metavar="", help="Don't read or write the cache.", rich_help_panel=RUNNING
    ),
]
DebugOption = Annotated[
    bool,
    Option("--debug", metavar="", help="Show the tracebacks of errors.", rich_help_panel=RUNNING),
]


def _set_verbosity(verbose: bool) -> bool:
    if verbose:
        logging.getLogger("facebench").setLevel(logging.DEBUG)
    return verbose


VerboseOption = Annotated[
    bool,
    Option(
        "--verbose",
        "-v",
        metavar="",
        callback=_set_verbosity,
        help="Also show routine decisions, lists of files and other details.",
        rich_help_panel=OUTPUT,
    ),
]


@contextmanager
def notes_held_back(held_back: bool) -> Iterator[None]:
    """Keep from standard error the messages that a run's notes repeat."""
    from facebench._progress import notes_log

    notes_log.disabled = held_back
    try:
        yield
    finally:
        notes_log.disabled = False


def api_arguments(context: Context, *unused: str) -> dict[str, Any]:
    """Return a command's values for its Python function, whose parameters have the same names.

    Options without a value are left out, as are those that only print, and the `unused` ones.
    """
    left_out = ("format", "verbose", *unused)
    arguments = {
        name: value
        for name, value in context.params.items()
        if name not in left_out and value is not None and value is not False
    }
    if arguments.pop("no_cache", False):
        arguments["cache"] = False
    for name in ("min_per_class", "crop", "contact_sheet"):
        if name in arguments:
            arguments["set"] = (f"protocol.{name}={arguments.pop(name)}", *arguments.get("set", ()))
    return arguments
