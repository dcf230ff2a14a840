"""A dask cluster of two local workers against two plain ones, and the bytes that it moves."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from distributed import LocalCluster

from benchmarks.processes import facebench
from benchmarks.timing import Ratio

_COMMAND = ("compare", "--protocol=pointing04")


def measure() -> list[Ratio]:
    """Run Pointing'04's tables from an empty cache, once numba has compiled and dask is up."""
    with TemporaryDirectory() as folder:
        cache, stages = Path(folder), Path(folder, "stages")

        def cost(*options: object) -> tuple[float, float]:
            shutil.rmtree(stages, ignore_errors=True)
            before = _loopback_bytes()
            seconds = facebench(*_COMMAND, *options, cache=cache).seconds
            return seconds, (_loopback_bytes() - before) / 1e6

        facebench("compare", "--method=pixels+linear+svm", cache=cache)
        (one, _), (two, _) = cost("--jobs=1"), cost("--jobs=2")
        results = sum(path.stat().st_size for path in stages.iterdir()) / 1e6
        environment = {"NUMBA_CACHE_DIR": str(cache / "numba")}
        with LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, env=environment
        ) as cluster:
            seconds, moved = cost("--scheduler", cluster.scheduler_address)
            _, uncached = cost("--scheduler", cluster.scheduler_address, "--no-cache")
    note = "on the loopback interface, every hop counted"
    return [
        Ratio("Two dask workers against one plain worker", seconds, one, "s"),
        Ratio("Two dask workers against two plain workers", seconds, two, "s"),
        Ratio("The stages' results against the bytes moved", results, moved, "MB", note),
        Ratio("The same with --no-cache", results, uncached, "MB"),
    ]


def _loopback_bytes() -> int:
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(own.bytes_sent for name, own in interfaces.items() if name.startswith("lo"))
