"""A dask cluster of two local workers against two plain ones, and the bytes that it moves."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
from distributed import Client

from benchmarks.processes import facebench
from benchmarks.timing import Ratio

_COMMAND = ("compare", "--protocol=pointing04")

_ADVISED = {
    "MALLOC_TRIM_THRESHOLD_": "67108864",
    "MALLOC_MMAP_THRESHOLD_": "33554432",
    "DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START": "False",
    "DASK_DISTRIBUTED__CLIENT__DIRECT_TO_WORKERS": "True",
}
"""The settings in docs/guides/running.md."""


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
        with _cluster(cache, {}) as address:
            by_default, moved_by_default = cost("--scheduler", address)
        with _cluster(cache, _ADVISED) as address:
            seconds, moved = cost("--scheduler", address)
            _, uncached = cost("--scheduler", address, "--no-cache")
    note = "on the loopback interface, every hop counted"
    return [
        Ratio("Two dask workers against one plain worker", seconds, one, "s"),
        Ratio("Two dask workers against two plain workers", seconds, two, "s"),
        Ratio("The same with dask's default settings", by_default, two, "s"),
        Ratio("The stages' results against the bytes moved", results, moved, "MB", note),
        Ratio("The same with --no-cache", results, uncached, "MB"),
        Ratio("With the cache and dask's default settings", results, moved_by_default, "MB"),
    ]


@contextmanager
def _cluster(cache: Path, settings: Mapping[str, str]) -> Iterator[str]:
    """Start dask's own commands. A `LocalCluster` would leave its settings in this process."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, settings, NUMBA_CACHE_DIR=str(cache / "numba")))
        file = str(Path(stack.enter_context(TemporaryDirectory()), "scheduler.json"))
        local = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")
        for command in (("scheduler", "--port=0"), ("worker", "--nworkers=2", "--nthreads=1")):
            line = [sys.executable, "-m", "dask", *command, *local, "--scheduler-file", file]
            process = stack.enter_context(subprocess.Popen(line, stderr=subprocess.DEVNULL))
            stack.callback(process.terminate)
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler_info()["address"]
        yield address


def _loopback_bytes() -> int:
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(own.bytes_sent for name, own in interfaces.items() if name.startswith("lo"))
