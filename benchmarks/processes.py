"""Times a command as a user would, and watches the memory of all its processes."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_LOOK_EVERY = 0.2


@dataclass(frozen=True)
class Cost:
    """What a command took."""

    seconds: float

    gibibytes: float
    """The peak of the resident memory, summed over the command and its workers."""

    processor_seconds: float
    """Of the command and of the workers that it waited for."""


def import_path(checkout: Path) -> str:
    """Return the ``PYTHONPATH`` that runs a checkout's code."""
    folders = ("", "plugins", "protocols", "plugins/facebench-deep/src")
    return os.pathsep.join(str(checkout / folder) for folder in folders)


def facebench(
    *arguments: object, cache: Path, statuses: Sequence[int] = (0,), checkout: Path | None = None
) -> Cost:
    """Run the command line."""
    return python("-m", "facebench", *arguments, cache=cache, statuses=statuses, checkout=checkout)


def python(
    *arguments: object, cache: Path, statuses: Sequence[int] = (0,), checkout: Path | None = None
) -> Cost:
    """Run Python with its own caches, numba's too, and discard what it prints."""
    variables = {"FACEBENCH_CACHE": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba")}
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # as for a user, whose sources are compiled once
    if checkout:
        variables |= {"PYTHONPATH": import_path(checkout), "PYTHONSAFEPATH": "1"}
    start, processor_start, peak = time.perf_counter(), _childrens_seconds(), 0
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.DEVNULL)
    family = psutil.Process(process.pid)
    waiter = threading.Thread(target=process.wait)  # a wait with a timeout polls, and so ends late
    waiter.start()
    while waiter.is_alive():
        with suppress(psutil.Error):  # a process may end while it is looked at
            members = (family, *family.children(recursive=True))
            peak = max(peak, sum(member.memory_info().rss for member in members))
        waiter.join(_LOOK_EVERY)
    if process.returncode not in statuses:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, peak / 2**30, _childrens_seconds() - processor_start)


def _childrens_seconds() -> float:
    return os.times().children_user + os.times().children_system
