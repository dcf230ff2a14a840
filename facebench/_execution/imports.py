"""The files that a plugin's code really imported, which a cached result then depends on.

No reading of the source can list them, since a name may be computed or loaded from a path. So a
cache entry carries the files that its process had run, and holds only while they are unchanged.
"""

import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from facebench._execution.sources import (
    built_in_files_used_by,
    built_in_packages,
    places_of,
    python_text,
)

FILE_PLUGIN = "facebench_file_"
"""How the name of a plugin file's module starts."""

_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD = Path(sysconfig.get_path("stdlib"))

_as_run: dict[str, str] = {}
"""The stamp that each file had when this process ran it, or was first seen to have run it."""


class Imported(NamedTuple):
    """A file that was run. `module` is its name if it is a top-level module, and else empty."""

    path: str
    stamp: str
    module: str = ""


@functools.cache
def watch_imports() -> None:
    """From now on, record each file that is run, even one that never enters ``sys.modules``."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            path = getattr(arguments[0], "co_filename", "")
            if path.endswith(".py") and not _is_library(path):
                _as_run[path] = _stamp(path)

    sys.addaudithook(note)


def imported_for(packages: Iterable[str]) -> frozenset[Imported]:
    """List the files run so far that the code of some plugins' packages may have used.

    That is all but Python's own, the main script, and the plugins that are never mentioned. Of
    facebench, it is what those files import. An installed library counts by its top-level file,
    which any upgrade rewrites.
    """
    own = frozenset(packages)
    if not own:
        return frozenset()
    modules = {
        path: name
        for name, module in sys.modules.copy().items()
        if isinstance(path := getattr(module, "__dict__", {}).get("__file__"), str)
    }
    # The parent of a library's top-level module, if any, is a namespace package without a file.
    names = set(modules.values())
    paths = {
        *_as_run,
        *(
            path
            for path, name in modules.items()
            if name.rpartition(".")[0] not in names or not _is_library(path)
        ),
    }
    plugins = {point.module.partition(".")[0] for point in _entry_points()} - built_in_packages()
    plugins |= {name for name in modules.values() if name.startswith(FILE_PLUGIN)}
    others = _outside(paths, {*built_in_packages(), *plugins})
    # `_outside` can't place a plugin's file that has been deleted since it was run.
    others -= {p for p, name in modules.items() if name == "__main__" or name in plugins}
    sources = [*map(python_text, sorted(own)), *map(_text, sorted(others))]
    unmentioned = plugins - own
    while mentioned := {name for name in unmentioned if _is_mentioned(name, sources)}:
        unmentioned -= mentioned
        others |= paths - _outside(paths, mentioned)
        sources += map(python_text, sorted(mentioned))
    others |= built_in_files_used_by("\n".join(sources))
    return frozenset(
        Imported(path, _as_run.get(path) or _first_seen(path), "" if "." in name else name)
        for path in others
        if _STANDARD not in Path(path).parents or _INSTALLED & set(Path(path).parts)
        for name in [modules.get(path, "")]
    )


def unchanged(files: Iterable[Imported]) -> bool:
    """Whether importing again would run the same code."""
    return all(map(_is_current, files))


def look_again() -> None:
    """Reread the files from now on, since a long-lived process may outlast an edit."""
    _is_current.cache_clear()


def _is_mentioned(package: str, sources: Iterable[str]) -> bool:
    words = (package, *(place.stem for place in places_of(package)))
    return any(word in source for source in sources for word in words)


@functools.cache
def _is_current(file: Imported) -> bool:
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(file.module) if file.module else None
        if spec and spec.origin not in (None, file.path) and not _is_library(file.path):
            return False  # another file of that name now comes first
    return _stamp(file.path) == file.stamp


def _stamp(path: str) -> str:
    try:
        if _is_library(path):
            return str(Path(path).stat().st_mtime_ns)
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "absent"


_first_seen = functools.cache(_stamp)
_entry_points = functools.cache(lambda: metadata.entry_points(group="facebench"))


@functools.cache
def _is_library(path: str) -> bool:
    return bool(_INSTALLED & set(Path(path).parts)) or _STANDARD in Path(path).parents


@functools.cache
def _text(path: str) -> str:
    if path.endswith(".py") and not _is_library(path):
        with suppress(OSError):
            return Path(path).read_text("utf-8", "replace")
    return ""


def _outside(paths: Iterable[str], packages: Iterable[str]) -> set[str]:
    places = [place for package in packages for place in places_of(package)]
    starts = tuple(str(place / "_")[:-1] if place.is_dir() else str(place) for place in places)
    return {path for path in paths if not path.startswith(starts)}
