"""Answering a repeated command from the cache, before scikit-learn and the plugins are imported.

Importing them takes longer than all else in such a command, so this module must not.
"""

import logging
import os
import site
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facebench._execution import sources
from facebench._execution.cache import Cache
from facebench._execution.imports import imported_for
from facebench._execution.keys import Key, key_of
from facebench._execution.sources import (
    CORE,
    NoSourceError,
    built_in_packages,
    library_versions,
    packages_with_parts,
)
from facebench._execution.stamps import Stamp, stamp_of
from facebench._progress import log
from facebench.api.listing import Listing
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.api.results import Results

_STEPS = f"{CORE}.evaluation.steps"
"""The module of the calls that workers run."""

_CLOCK_TICK = 2 * 10**9
"""In nanoseconds. Two writes this close may leave a file with the same time."""


def compare_once(arguments: Mapping[str, Any]) -> "Results":
    """Call `compare`, unless its arguments, code and data are those of a cached run.

    Only a run of built-in parts under a `self_contained` protocol is kept whole, since only then
    is all that it reads known. Any other is put together from the cache stage by stage.
    """
    repeatable = arguments["cache"] and not any(map(arguments.get, ("out", "pin", "scheduler")))
    cache = Cache.default() if repeatable else Cache.off()
    key = _key_of("compare", arguments) if repeatable else None
    with suppress(KeyError):
        stamp, results = cache.get(key)
        if stamp_of(stamp.paths) == stamp:
            return results  # type: ignore[no-any-return]

    from facebench._execution.resources import Resources

    resources = Resources(arguments["jobs"], arguments["scheduler"])
    # A plugin file may set up the path or the environment that its workers must inherit.
    with nullcontext() if arguments["plugins"] else resources.import_ahead(_STEPS):
        from facebench.api.comparing import compare

        stamp = _settled_data(arguments["protocol"], arguments["data"]) if key else None
        with _messages() as messages:
            results = compare(**arguments)
    if stamp and not messages and _read_nothing_else(results) and stamp_of(stamp.paths) == stamp:
        sources.look_again()
        if key == _key_of("compare", arguments):
            results.render()  # so that its tables are stored too
            cache.put(key, (stamp, results))
    return results


def installed_parts(plugins: Sequence[Path]) -> Listing:
    """List the parts, from the cache if no package has changed and no plugin file is named."""
    cache, key = Cache.off(), None if plugins else _key_of("list")
    with suppress(KeyError, InputError):  # a bad setting of the cache needn't stop a listing
        cache = Cache.default()
        stored: Listing = cache.get(key)
        return stored

    from facebench.api.catalogue import listing_of
    from facebench.registry import registry

    parts = registry(plugins)
    listing = listing_of(parts)
    # The cause of a failure may lie anywhere, and so may that of a class that a function made.
    if not listing.failures and all(_is_in_its_module(entry.part) for entry in parts.entries()):
        cache.put(key, listing, imported_for(packages_with_parts() - built_in_packages()))
    return listing


def _is_in_its_module(part: type) -> bool:
    return getattr(sys.modules.get(part.__module__), part.__qualname__, None) is part


def _key_of(*values: object) -> Key | None:
    """Key a command by where it runs, by every package that offers parts, and by what is installed.

    Installing or removing any library changes the time of its folder of packages.
    """
    points = sorted(metadata.entry_points(group=CORE), key=str)
    folders = map(Path, (*site.getsitepackages(), site.getusersitepackages()))
    try:
        code = list(map(sources.package_digest, sorted(packages_with_parts())))
        place = Path.cwd(), Path.home(), {k: v for k, v in os.environ.items() if _is_setting(k)}
    except (NoSourceError, OSError, RuntimeError):
        return None
    installed = [(folder, folder.stat().st_mtime_ns) for folder in filter(os.path.exists, folders)]
    return key_of(values, list(map(str, points)), code, place, installed)


def _is_setting(variable: str) -> bool:
    return variable.startswith(("FACEBENCH_", "XDG_DATA", "PYTHONPATH"))


def _settled_data(name: str | None, data: Path | None) -> Stamp | None:
    """Stamp all that a protocol will read, if that is known and its last change is past."""
    from facebench.base.protocol import Protocol
    from facebench.datasets.locate import data_folder
    from facebench.registry import registry

    parts = registry()
    try:
        protocol = parts.get(Protocol, (name or parts.default("protocol")).lower())
    except InputError:  # which `compare` reports, unless the protocol is in a plugin file
        return None
    if not protocol.self_contained:
        return None
    places = (path for own in protocol.data_sets for path in (data_folder() / own.name, own.find()))
    now = time.time_ns()
    stamp = stamp_of([data.expanduser()] if data else dict.fromkeys(filter(None, places)))
    return stamp if stamp and stamp.newest < now - _CLOCK_TICK else None


def _read_nothing_else(results: "Results") -> bool:
    """Whether a run is known to have used no plugin, and no file but its protocol's."""
    run, options = results.run, results.run.options
    values = (value for own in (*options.set.values(), *options.tune.values()) for value in own)
    return not (
        results.failed
        or any((options.plugins, options.embeddings, options.scores))
        or run.versions.keys() - {CORE, *library_versions()}
        or any(isinstance(value, str) for value in values)  # it may be a path
    )


@contextmanager
def _messages() -> Iterator[list[logging.LogRecord]]:
    """Collect what is logged, which a repeat from the cache wouldn't say again."""
    records: list[logging.LogRecord] = []

    def note(record: logging.LogRecord) -> bool:
        records.append(record)
        return True

    log.addFilter(note)
    try:
        yield records
    finally:
        log.removeFilter(note)
