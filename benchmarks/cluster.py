"""A dask cluster of two local workers against two plain ones, and the bytes that it moves."""

from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import LocalCluster

from benchmarks.processes import facebench
from benchmarks.timing import Ratio

_COMMAND = ("compare", "--protocol=pointing04")


def measure() -> list[Ratio]:
    """Run Pointing'04's tables without the cache, once numba has compiled and dask is up."""
    with TemporaryDirectory() as folder:
        cache = Path(folder)
        facebench(*_COMMAND, cache=cache)
        results = sum(path.stat().st_size for path in cache.glob("stages/*"))
        one, two = (facebench(*_COMMAND, "--no-cache", "--jobs", n, cache=cache) for n in (1, 2))
        environment = {"NUMBA_CACHE_DIR": str(cache / "numba")}
        with LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, env=environment
        ) as cluster:
            before = _loopback_bytes()
            options = ("--no-cache", "--scheduler", cluster.scheduler_address)
            on_dask = facebench(*_COMMAND, *options, cache=cache)
            moved = _loopback_bytes() - before
    note = "on the loopback interface, every hop counted"
    return [
        Ratio("Two dask workers against one plain worker", on_dask.seconds, one.seconds, "s", ""),
        Ratio("Two dask workers against two plain workers", on_dask.seconds, two.seconds, "s", ""),
        Ratio(
            "The stages' results against the bytes moved", results / 1e6, moved / 1e6, "MB", note
        ),
    ]


def _loopback_bytes() -> int:
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(own.bytes_sent for name, own in interfaces.items() if name.startswith("lo"))
