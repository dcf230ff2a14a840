"""The modules that a plugin may have used, which a cached result then depends on.

A key can't list them, since a plugin may import one only when it runs. So a cache entry carries
the modules that its processes had loaded, and holds only while they are unchanged.
"""

import functools
import hashlib
import importlib.util
import sys
import sysconfig
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from facebench._execution.sources import (
    built_in_packages,
    files_of,
    is_edited,
    packages_with_parts,
)

FILE_PLUGIN = "facebench_file_"
"""How the name of a plugin file's module starts."""

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


class Imported(NamedTuple):
    """A module's file. Its `stamp` is None if the file may not hold the code that ran."""

    name: str
    path: str
    stamp: str | None


def imported_for(plugins: Collection[str]) -> frozenset[Imported]:
    """List the loaded modules that some plugins' packages may have used, and that no key covers.

    An installed library counts by its top-level file, which any upgrade rewrites.
    """
    if not plugins:
        return frozenset()
    skipped = {"__main__", "__mp_main__", *plugins}
    if all(_is_installed(plugin) for plugin in plugins):
        # A released plugin doesn't import one that its user is still writing.
        skipped |= {package for package in packages_with_parts() if not _is_installed(package)}
    return frozenset(
        Imported(name, path, _stamp_as_run(path))
        for name, path in _loaded_files().items()
        if name.partition(".")[0] not in skipped and not name.startswith(FILE_PLUGIN)
    )


def unchanged(files: Iterable[Imported]) -> bool:
    """Whether importing again would run the same code."""
    return all(map(_is_current, files))


def clear_cache() -> None:
    """Reread the files from now on, since a long-lived process may outlast an edit."""
    _is_current.cache_clear()


def _loaded_files() -> dict[str, str]:
    """Return each loaded module's file by its name, with those that a user loaded from a path."""
    modules = sys.modules.copy()
    paths = _notable_files(tuple(modules), tuple(map(id, modules.values()))).copy()
    for name, path in paths.copy().items():
        if not _is_library(path):
            for value in vars(modules[name]).copy().values():
                unlisted = type(value) is ModuleType and modules.get(value.__name__) is not value
                if unlisted and (file := _file_of(value)):
                    paths[f"<{file}>"] = file
    return paths


@functools.lru_cache(1)
def _notable_files(names: tuple[str, ...], identities: tuple[int, ...]) -> dict[str, str]:
    """Leave out built-in modules and libraries' inner ones. Each picture's entry asks again."""
    paths = {name: path for name in names if (path := _file_of(sys.modules.get(name)))}
    return {
        name: path
        for name, path in paths.items()
        if name.partition(".")[0] not in built_in_packages()
        if not _is_library(path) or _is_top_of_library(name, paths)
    }


def _is_top_of_library(name: str, loaded: Collection[str]) -> bool:
    """Its parent, if any, is a namespace package without a file. Python's own have a version."""
    return name.rpartition(".")[0] not in loaded and name not in sys.stdlib_module_names


def _file_of(module: object) -> str | None:
    path = getattr(module, "__dict__", {}).get("__file__")  # a lazy module stays unloaded
    return path if isinstance(path, str) else None


@functools.cache
def _is_current(file: Imported) -> bool:
    if file.name.isidentifier() and not _is_library(file.path):
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(file.name)
            if spec and spec.origin not in (None, file.path):
                return False  # another file of that name now comes first
    return _stamp(file.path) == file.stamp


def _stamp_as_run(path: str) -> str | None:
    return None if not _is_library(path) and is_edited(Path(path)) else _first_stamp(path)


def _stamp(path: str) -> str:
    try:
        if _is_library(path):
            return str(Path(path).stat().st_mtime_ns)
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return "absent"


_first_stamp = functools.cache(_stamp)


def _is_installed(package: str) -> bool:
    """Whether a package was copied among the libraries, and so isn't being edited."""
    return any(_is_library(str(path)) for path in files_of(package).values())


@functools.cache
def _is_library(path: str) -> bool:
    folders = Path(path).parents
    installed = any(folder.name in ("site-packages", "dist-packages") for folder in folders)
    return installed or _STANDARD_LIBRARY in folders
