"""Puts the commands together, and turns errors into messages and exit statuses."""

import atexit
import gc
import io
import logging
import os
import sys
from importlib import metadata
from typing import Annotated

import typer

from facebench.cli import (
    catalogue,
    check,
    compare,
    embed,
    gallery,
    models,
    new_plugin,
    report,
    storage,
    suspects,
    video,
)
from facebench.cli.signals import exit_cleanly_on_signals
from facebench.errors import InputError, MethodError, describe_error

app = typer.Typer(
    help="Compare facial analysis methods on the same data and splits. Start with `facebench "
    "compare`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(compare.compare)
app.command("list")(catalogue.list_parts)
app.command()(catalogue.describe)
app.command()(storage.data)
app.command()(storage.cache)
app.command()(report.report)
app.command()(suspects.suspects)
app.command()(check.check)
app.command()(new_plugin.new_plugin)
app.command()(embed.embed)
app.command()(models.fit)
app.command()(models.predict)
app.command()(models.verify)
app.add_typer(gallery.app, name="gallery")
app.add_typer(video.app, name="video")


def add_plugin_commands() -> None:
    """Add the Typer functions that packages name in the entry point group facebench.commands."""
    for point in metadata.entry_points(group="facebench.commands"):
        try:
            app.command(point.name)(point.load())
        except Exception as error:
            _say(f"The command {point.name} failed to load: {describe_error(error)}", "yellow")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"facebench {metadata.version('facebench')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    pass


class _ToStandardError(logging.Handler):
    """Prints each message, unless it repeats the one before."""

    _previous = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._previous:
            _say(message, "yellow" if record.levelno > logging.INFO else "")
        self._previous = message


def _say(message: str, style: str) -> None:
    from facebench._progress import stderr
    from facebench.report.escaping import printable

    stderr.print("\n".join(map(printable, message.splitlines())), style=style, soft_wrap=True)


def main() -> None:
    """Run the command line. Bad usage or input ends with status 2, and a failure with 1."""
    # Imports make many objects that stay, and collecting among them only costs time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name may be in any script
    log = logging.getLogger("facebench")
    log.setLevel(logging.INFO)
    log.addHandler(_ToStandardError())
    try:
        with exit_cleanly_on_signals():
            add_plugin_commands()
            app(prog_name="facebench")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        if "--debug" in sys.argv or os.environ.get("FACEBENCH_DEBUG"):
            raise
        if isinstance(error, InputError | OSError):
            _say(f"Error: {error}", "red")
            sys.exit(2)
        cause = str(error) if isinstance(error, MethodError) else describe_error(error)
        _say(f"Error: {cause}\nSet FACEBENCH_DEBUG=1 for the traceback.", "red")
        sys.exit(1)
