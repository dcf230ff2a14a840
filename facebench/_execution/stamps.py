"""Telling whether any file below some paths has changed, without reading one."""

import hashlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Stamp:
    """The names, sizes and times of all files and folders below some paths."""

    paths: tuple[str, ...]
    digest: str
    newest: int
    """The latest change, in nanoseconds since 1970."""


def stamp_of(paths: Iterable[str | os.PathLike[str]], most_files: int = 500_000) -> Stamp | None:
    """Stamp some paths, following links. Return None if they hold more than `most_files`.

    Beside the time of writing, which tools restore, it takes the time of the status change.
    """
    roots = tuple(os.fspath(path) for path in paths)
    pending, folders = list(roots), set()
    lines: list[str] = []
    newest = 0
    while pending:
        path = pending.pop()
        try:
            status = os.stat(path)  # noqa: PTH116 (a Path for each file would double the time)
            if stat.S_ISDIR(status.st_mode) and (real := os.path.realpath(path)) not in folders:
                folders.add(real)
                with os.scandir(path) as entries:
                    pending += sorted(entry.path for entry in entries)
        except OSError as error:
            lines.append(f"{path!a} {error.errno}")
            continue
        times = status.st_mtime_ns, status.st_ctime_ns
        lines.append(f"{path!a} {status.st_ino} {status.st_size} {times}")
        newest = max(newest, *times)
        if len(lines) + len(pending) > most_files:
            return None
    return Stamp(roots, hashlib.sha256("\n".join(lines).encode()).hexdigest(), newest)
