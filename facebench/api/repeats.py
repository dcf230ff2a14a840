"""Answering a repeated command from the cache, before scikit-learn and the plugins are imported.

Importing them takes longer than all else in such a command, so this module must not.
"""

import logging
import os
import site
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facebench._execution import sources
from facebench._execution.cache import Cache
from facebench._execution.keys import Key, key_of
from facebench._execution.sources import CORE, NoSourceError, library_versions, package_digest
from facebench._execution.stamps import stamp_of
from facebench._progress import log
from facebench.api.listing import Listing
from facebench.errors import InputError

if TYPE_CHECKING:
    from facebench.api.results import Results

_CLOCK_TICK = 2 * 10**9
"""In nanoseconds. Two writes this close may leave a file with the same time."""


def compare_once(arguments: Mapping[str, Any]) -> "Results":
    """Call `compare`, unless its arguments, code and data are those of a cached run.

    Only a run of built-in parts under a `self_contained` protocol is kept whole, since only then
    is all that it reads known. Any other is put together from the cache stage by stage.
    """
    repeatable = arguments["cache"] and not any(map(arguments.get, ("out", "pin", "scheduler")))
    cache = Cache.default() if repeatable else Cache.off()
    started, key = time.time_ns(), _key_of("compare", arguments) if repeatable else None
    with suppress(KeyError):
        stamp, results = cache.get(key)
        if stamp_of(stamp.paths) == stamp:
            return results  # type: ignore[no-any-return]

    from facebench.api.comparing import compare

    with _messages() as messages:
        results = compare(**arguments)
    if key and not messages and (paths := _all_that_was_read(results)) is not None:
        stamp = stamp_of(paths)
        sources.look_again()
        if stamp and stamp.newest < started - _CLOCK_TICK and key == _key_of("compare", arguments):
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

    listing = listing_of(registry(plugins))
    if not listing.failures:  # their cause may lie anywhere
        cache.put(key, listing)
    return listing


def _key_of(*values: object) -> Key | None:
    """Key a command by where it runs, by every package that offers parts, and by what is installed.

    Installing or removing any library changes the time of its folder of packages.
    """
    points = sorted(metadata.entry_points(group=CORE), key=str)
    packages = sorted({point.module.partition(".")[0] for point in points})
    folders = map(Path, (*site.getsitepackages(), site.getusersitepackages()))
    try:
        code = list(map(package_digest, packages))
        place = Path.cwd(), Path.home(), {k: v for k, v in os.environ.items() if _is_setting(k)}
    except (NoSourceError, OSError, RuntimeError):
        return None
    installed = [(folder, folder.stat().st_mtime_ns) for folder in filter(os.path.exists, folders)]
    return key_of(values, list(map(str, points)), code, place, installed)


def _is_setting(variable: str) -> bool:
    return variable.startswith(("FACEBENCH_", "XDG_DATA", "PYTHONPATH", "NUMBA_CPU", "OPENBLAS_"))


def _all_that_was_read(results: "Results") -> list[Path] | None:
    """Return the paths that hold a run's data, or None if it may have read something else."""
    from facebench.base.protocol import Protocol
    from facebench.datasets.locate import data_folder
    from facebench.registry import registry

    run, options = results.run, results.run.options
    values = (value for own in (*options.set.values(), *options.tune.values()) for value in own)
    if (
        results.failed
        or any((options.plugins, options.embeddings, options.scores))
        or run.versions.keys() - {CORE, *library_versions()}
        or any(isinstance(value, str) for value in values)  # it may be a path
    ):
        return None
    protocol = registry().get(Protocol, options.protocol)
    if not protocol.self_contained:
        return None
    if options.data:
        return [Path(options.data)]
    places = ((data_folder() / data.name, data.find()) for data in protocol.data_sets)
    return [path for pair in places for path in dict.fromkeys(pair) if path]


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
