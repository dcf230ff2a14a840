"""``facebench list`` and ``facebench describe``."""

from typing import Annotated

import typer

from facebench.cli.options import Format, FormatOption, PluginOption


def list_parts(plugins: PluginOption = None, format: FormatOption = Format.table) -> None:
    """List the protocols and the parts of methods that are installed."""
    from facebench._progress import log
    from facebench.api.listing import ListedPart
    from facebench.api.repeats import installed_parts
    from facebench.errors import InputError

    listing = installed_parts(plugins or ())
    if format is Format.table:
        _show(str(listing))
    else:
        from facebench.report.formats import write_records

        write_records(ListedPart._fields, listing.parts, format.value)
        for plugin, error in listing.failures.items():
            log.warning(f"The plugin {plugin} failed to load: {error}")
    if listing.conflicts:
        raise InputError("\n".join(listing.conflicts))


def describe(
    name: Annotated[str, typer.Argument(help="A protocol, a part, or a chain of parts.")],
    plugins: PluginOption = None,
) -> None:
    """Show a part's parameters and sources, or a protocol's published scores."""
    from facebench.api.catalogue import description
    from facebench.registry import registry

    found = registry(plugins or ())
    _show("\n\n".join([description(found, part.strip().lower()) for part in name.split("+")]))


def _show(text: str) -> None:
    from facebench.report.escaping import printable

    print("\n".join(map(printable, text.splitlines())))
