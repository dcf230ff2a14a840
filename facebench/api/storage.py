"""What facebench keeps on this machine: data sets, weights and the cache."""

import shutil
from collections.abc import Sequence
from typing import NamedTuple

from rich.filesize import decimal

from facebench._execution.cache import Cache
from facebench._progress import log
from facebench.base.part import DataOrigin
from facebench.datasets.locate import data_folder, unpacked_folder
from facebench.errors import unknown_name
from facebench.registry import registry


class DataStatus(NamedTuple):
    """A line of ``facebench data``."""

    name: str
    status: str
    where: str
    source: str
    terms: str
    trained_on: str


def fetch_data(names: Sequence[str]) -> list[DataStatus]:
    """Download the data of these data sets, protocols or pretrained parts, and say where it is.

    Without names, nothing is downloaded, and all known data is listed.
    """
    by_name: dict[str, tuple[DataOrigin, ...]] = {}
    for entry in registry().entries():
        if origins := entry.part.weight_files or getattr(entry.part, "data_sets", ()):
            by_name[entry.part.name] = origins
    data_sets = {origin.name: origin for origins in by_name.values() for origin in origins}
    by_name |= {name: (origin,) for name, origin in data_sets.items()}
    wanted: list[DataOrigin] = []
    for name in names:
        if name not in by_name:
            raise unknown_name("data set", name, by_name)
        wanted += by_name[name]
    for origin in wanted:
        origin.fetch()
    log.info(f"Data folder (FACEBENCH_DATA): {data_folder()}")
    return [_status_of(origin) for origin in wanted or data_sets.values()]


def _status_of(origin: DataOrigin) -> DataStatus:
    source = origin.url or origin.source
    status = "to download" if origin.url else "on request"
    if place := origin.find():
        status = "here"
    where = str(place or source)
    return DataStatus(origin.name, status, where, source, origin.terms, origin.trained_on)


def clear_cache() -> None:
    """Remove the cached results and the unpacked archives, and nothing else in their folder."""
    Cache.default().trim(0)
    shutil.rmtree(unpacked_folder(), ignore_errors=True)


def describe_cache() -> str:
    """Say where the cache is, and how much it holds."""
    cache, unpacked = Cache.default(), unpacked_folder()
    count, size = cache.usage()
    unpacked_size = sum(path.stat().st_size for path in unpacked.rglob("*") if path.is_file())
    return (
        f"Folder (FACEBENCH_CACHE): {unpacked.parent}\n"
        f"Results: {count:,}, taking {decimal(size)}\n"
        f"Limit (FACEBENCH_CACHE_LIMIT): {decimal(cache.limit)}\n"
        f"Unpacked archives: {decimal(unpacked_size)}"
    )
