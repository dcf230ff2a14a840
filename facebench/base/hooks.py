"""The hooks through which a package registers its parts.

A package names a module in the ``facebench`` entry point group, and marks these functions in it
with `hookimpl`.
"""

from collections.abc import Iterable, Mapping

import pluggy

from facebench.base.part import Part

hookspec = pluggy.HookspecMarker("facebench")
hookimpl = pluggy.HookimplMarker("facebench")


@hookspec
def facebench_parts() -> Iterable[type[Part]]:
    """Return the classes to register, each under its `name`."""
    raise NotImplementedError


@hookspec
def facebench_defaults() -> Mapping[str, str]:
    """Name the part that fills a role when the user names none, such as "protocol"."""
    raise NotImplementedError


@hookspec
def facebench_optional_parts() -> Mapping[str, str]:
    """Say how to install each part of another package that a user may name without having it."""
    raise NotImplementedError
