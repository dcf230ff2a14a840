"""`facebench report`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from facebench.cli.options import api_arguments
from facebench.errors import InputError


def report(
    context: typer.Context,
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Folders from `compare --out`."),
    ],
    out: Annotated[
        Path, typer.Option(help="A folder for all files, or NAME.html for the page alone.")
    ] = Path("report"),
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Show this metric in the tables. Can be repeated."),
    ] = None,
    digits: Annotated[
        int, typer.Option(metavar="N", help="The number of decimals in the tables.")
    ] = 2,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD=TEXT", help="Rename a row. Can be repeated."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="METHOD", help="Also show each score's difference from this row."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Also score each subgroup of this column. Can be repeated."
        ),
    ] = None,
    faces: Annotated[
        bool,
        typer.Option("--faces", metavar="", help="Put the test samples' pictures into the page."),
    ] = False,
    data: Annotated[
        Path | None,
        typer.Option(
            help="For --faces: where the data or the pictures are now, if they have moved."
        ),
    ] = None,
    plugins: Annotated[
        list[Path] | None,
        typer.Option(
            "--plugin", metavar="FILE.py", help="For --faces: a plugin file that the run used."
        ),
    ] = None,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            "-v",
            metavar="",
            help="In LaTeX, add each method's chain and standard deviations.",
        ),
    ] = False,
) -> None:
    """Write an HTML page, LaTeX tables, BibTeX and PDF plots from runs."""
    from facebench.api.reporting import write_report
    from facebench.report.formats import write_utf8

    page = write_report(
        *runs,
        metrics=[name.strip() for names in metric or () for name in names.split(",")],
        labels=dict(map(_read_label, label or ())),
        verbose=verbose,
        **api_arguments(context, "runs", "metric", "label"),
    )
    write_utf8([f"{page}\n"])


def _read_label(text: str) -> tuple[str, str]:
    # A method may contain = signs of its own, in brackets: "ldm+lg+svm [ldm.order=5]=Order 5".
    if not (match := re.fullmatch(r"((?:\[[^]]*]|[^[])+?)=(.+)", text)):
        raise InputError(f"--label '{text}' should read METHOD=TEXT.")
    return match[1].strip(), match[2].strip()
