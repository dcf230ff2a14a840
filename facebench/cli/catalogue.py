"""``facebench list`` and ``facebench describe``."""

from typing import Annotated

import typer

from facebench.cli.options import Format, FormatOption, PluginOption
from facebench.errors import InputError


def list_parts(plugins: PluginOption = None, format: FormatOption = Format.table) -> None:
    """List the protocols and the parts of methods that are installed."""
    from facebench._progress import log
    from facebench.api.catalogue import ListedPart, listed_parts, listing
    from facebench.registry import registry
    from facebench.report.formats import write_records

    installed = registry(plugins or ())
    if format is Format.table:
        _show(listing(installed))
    else:
        write_records(ListedPart._fields, listed_parts(installed), format)
        for plugin, error in installed.failures.items():
            log.warning(f"The plugin {plugin} failed to load: {error}")
    if conflicts := installed.conflicts():
        raise InputError("\n".join(conflicts))


def describe(
    name: Annotated[str, typer.Argument(help="A protocol, a part, or a chain of parts.")],
    plugins: PluginOption = None,
) -> None:
    """Show a part's parameters and sources, or a protocol's published scores."""
    from facebench.api.catalogue import description
    from facebench.registry import registry

    installed = registry(plugins or ())
    _show("\n\n".join([description(installed, part.strip().lower()) for part in name.split("+")]))


def _show(text: str) -> None:
    from facebench.report.escaping import printable

    print("\n".join(map(printable, text.splitlines())))
