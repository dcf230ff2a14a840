"""``facebench data`` and ``facebench cache``."""

from typing import Annotated, Literal

import typer

from facebench.cli.options import Format, FormatOption, VerboseOption


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Data sets, protocols or pretrained parts to download.", metavar="[NAME]..."
        ),
    ] = None,
    format: FormatOption = Format.table,
    verbose: VerboseOption = False,
) -> None:
    """Show which data sets and weights are available, or download those named."""
    from facebench.api.storage import DataStatus, fetch_data
    from facebench.report.formats import write_records

    rows = fetch_data(names or ())
    if format is not Format.table:
        write_records(DataStatus._fields, rows, format)
        return
    write_records(DataStatus._fields[:3], [row[:3] for row in rows], format)
    for row in rows:
        if row.trained_on:
            print(
                f"\n{row.name}\n  Source: {row.source}\n  Licence: {row.terms}\n"
                f"  Trained on: {row.trained_on}"
            )


def cache(
    action: Annotated[Literal["show", "clear"], typer.Argument(help="What to do.")] = "show",
) -> None:
    """Show the cache's location and size, or clear it."""
    from facebench.api.storage import clear_cache, describe_cache

    if action == "clear":
        clear_cache()
    print(describe_cache())
