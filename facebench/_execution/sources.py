"""A digest of each package, so that no edit can leave a stale result in the cache."""

import functools
import hashlib
import importlib.util
import platform
import sys
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path

CORE = "facebench"

_NUMERICAL = {
    "numpy": "numpy",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "numba": "numba",
    "PIL": "pillow",
    "av": "av",
}
_IMPORTED_AT = time.time_ns()

_first_digests: dict[str, str] = {}
"""Each package's digest when this process first used it."""


class NoSourceError(Exception):
    """Code that can't be hashed, because no file holds what is running."""


def running_digest(package: str) -> str:
    """Return `package_digest`, or raise `NoSourceError` if it has changed since its first use."""
    digest = package_digest(package)
    if _first_digests.setdefault(package, digest) != digest:
        raise NoSourceError(package)
    return digest


@functools.cache
def package_digest(package: str) -> str:
    """Hash a whole top-level package. Every copy of one release gives the same, on any system."""
    if _is_versioned(package):
        return ""
    if not (files := files_of(package)):
        raise NoSourceError(package)
    digest = hashlib.sha256()
    for name, path in sorted(files.items()):
        with suppress(FileNotFoundError):  # an editor's temporary file
            # Git may check a file out with CRLF on Windows, and with LF on the cluster.
            content = path.read_bytes().replace(b"\r\n", b"\n")
            digest.update(f"{name!a} {len(content)}\n".encode())
            digest.update(content)
    return digest.hexdigest()


@functools.cache
def files_of(package: str) -> dict[str, Path]:
    """List a package's files without importing it, by names that are the same on every system."""
    # A script's classes can close over anything that it computed, just as a notebook's can.
    if package == "__main__":
        return {}
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return {}
    places = [] if spec is None else spec.submodule_search_locations or [spec.origin or ""]
    return {
        path.relative_to(place.parent).as_posix(): path
        for place in map(Path, filter(None, places))
        for path in (place.rglob("*") if place.is_dir() else [place])
        if "__pycache__" not in path.parts and not path.name.startswith(".") and path.is_file()
    }


def is_edited(path: Path) -> bool:
    """Whether a file was written since facebench's import, and so may not be what is running."""
    try:
        status = path.stat()
    except OSError:
        return False
    now = time.time_ns()  # a later time comes from another machine's clock
    return any(
        _IMPORTED_AT < changed <= now for changed in (status.st_mtime_ns, status.st_ctime_ns)
    )


def built_in_code_is_edited() -> bool:
    """Whether any file of facebench `is_edited`. They are looked at five times a second at most."""
    return _built_in_code_is_edited(tick=int(5 * time.monotonic()))


@functools.lru_cache(1)
def _built_in_code_is_edited(tick: int) -> bool:
    return any(is_edited(path) for name in built_in_packages() for path in files_of(name).values())


def clear_cache() -> None:
    """Reread the files from now on, since a long-lived process may outlast an edit."""
    package_digest.cache_clear()
    files_of.cache_clear()
    _built_in_code_is_edited.cache_clear()


@functools.cache
def library_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that compute results."""
    versions = {"python": platform.python_version()}
    for name in _NUMERICAL.values():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


@functools.cache
def built_in_packages() -> frozenset[str]:
    """Name the packages of facebench's own distribution."""
    points = metadata.distribution(CORE).entry_points
    return frozenset(point.module.partition(".")[0] for point in points)


@functools.cache
def packages_with_parts() -> frozenset[str]:
    """Name the built-in packages, and those of the installed plugins."""
    return frozenset(point.module.partition(".")[0] for point in metadata.entry_points(group=CORE))


def is_plugin(package: str) -> bool:
    """Whether a top-level package is a third party's code, which may import and read anything."""
    return not _is_versioned(package) and package not in built_in_packages()


def _is_versioned(package: str) -> bool:
    """Whether `library_versions` already covers a package."""
    return package in sys.stdlib_module_names or package in _NUMERICAL
