"""``facebench data`` and ``facebench cache``."""

from enum import StrEnum
from typing import Annotated

import typer

from facebench.cli.options import Format, FormatOption


class CacheAction(StrEnum):
    """What can be done with the cache."""

    show = "show"
    clear = "clear"


def data(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Data sets, protocols or pretrained parts to fetch.", metavar="[NAME]..."
        ),
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Show which data sets and weights are available, or download those named."""
    from facebench.api.storage import DataStatus, fetch_data
    from facebench.report.formats import write_records

    rows = fetch_data(names or ())
    if format is not Format.table:
        write_records(DataStatus._fields, rows, format.value)
        return
    write_records(DataStatus._fields[:3], [row[:3] for row in rows], format.value)
    for row in rows:
        if row.trained_on:
            print(
                f"\n{row.name}\n  Source: {row.source}\n  Licence: {row.terms}\n"
                f"  Trained on: {row.trained_on}"
            )


def cache(
    action: Annotated[CacheAction, typer.Argument(help="show or clear.")] = CacheAction.show,
) -> None:
    """Show the cache's location and size, or clear it."""
    from facebench.api.storage import clear_cache, describe_cache

    if action is CacheAction.clear:
        clear_cache()
    print(describe_cache())
