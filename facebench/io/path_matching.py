"""Matching the paths that a user wrote to files, or to the paths that another program wrote.

Slashes and Unicode forms never matter. Letter case and leading folders matter only where they must
tell two paths apart.
"""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from facebench.base.kinds import IntArray
from facebench.errors import InputError, listed
from facebench.io.listing import entries, plain_name

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_TRIED = 50


def portable_path(text: str) -> str:
    """Write a path with forward slashes and in one Unicode form."""
    return unicodedata.normalize("NFC", text).replace("\\", "/")


def plain_path(text: str) -> str:
    """Write a `portable_path` without "./" or repeated slashes."""
    return posixpath.normpath(portable_path(text.strip()))


class FileFinder:
    """Finds listed paths in a folder as Windows and macOS would, or raises `FileNotFoundError`.

    Parameters
    ----------
    folder
    moved
        All the paths, if they may have been written for another folder. `folder` may then stand for
        any leading folders that they share: with ``/home/a/faces/anna/1.jpg`` listed, it may hold
        ``anna`` or ``faces/anna``. Absolute and relative paths are treated apart.
    """

    def __init__(self, folder: Path, moved: Sequence[str] = ()) -> None:
        self._folder = folder
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        paths = [path.replace("\\", "/") for path in moved]
        self._starts = {
            absolute: self._best_start([path for path in paths if _is_absolute(path) == absolute])
            for absolute in (False, True)
        }

    def __call__(self, written: str) -> Path:
        path = written.replace("\\", "/")
        start = self._starts[_is_absolute(path)]
        if (found := self._find(path[start:])) is None:
            raise FileNotFoundError(f"there is no {written[start:][:200]} in {self._folder}")
        return found

    def _find(self, path: str) -> Path | None:
        with suppress(KeyError, OSError, ValueError):
            if (found := self._folder / path).is_file():
                return found
            found = self._folder
            for part in Path(path).parts:
                if (found / part).exists():
                    found /= part
                else:
                    (found,) = self._listing(found)[portable_path(part).casefold()]
            if found.is_file() or found.is_dir():
                return found
        return None

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._listings:
            by_name = defaultdict(list)
            for entry in entries(folder):
                by_name[plain_name(entry.name).casefold()].append(entry)
            self._listings[folder] = dict(by_name)
        return self._listings[folder]

    def _best_start(self, paths: Sequence[str]) -> int:
        """Return how many leading characters to drop. On a tie, paths within the folder win."""
        if not paths:
            return 0
        first, last, tried = min(paths), max(paths), paths[:: 1 + len(paths) // _TRIED]
        ends = (slash.end() for slash in re.finditer("/+(?=[^/])", first))

        def merit(start: int) -> tuple[int, bool]:
            n_found = sum(self._find(path[start:]) is not None for path in tried)
            rest = first[start:]
            return n_found, n_found > 0 and not _is_absolute(rest) and ".." not in rest.split("/")

        return max([0, *(end for end in ends if last.startswith(first[:end]))], key=merit)


def _is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def match_paths(names: Sequence[str], paths: Sequence[str], file: Path) -> IntArray:
    """Find each name among a file's distinct `plain_path`s, or return -1.

    An equal path comes first, then one that has more or fewer folders in front, and then the same
    in any letter case. Raises `InputError` where the match is ambiguous.
    """
    names = list(map(plain_path, names))
    places = {path: place for place, path in enumerate(paths)}
    for fold, by_tail in ((False, True), (True, False), (True, True)):
        if not (wanted := [name for name in dict.fromkeys(names) if name not in places]):
            break
        taken = {places[name] for name in names if name in places}
        free = [path for place, path in enumerate(paths) if place not in taken]
        links = set(_links(wanted, free, fold, by_tail))
        _refuse_ambiguous(links, file)
        places |= {name: places[path] for name, path in links}
    return np.array([places.get(name, -1) for name in names], int)


def _links(
    names: Sequence[str], paths: Sequence[str], fold: bool, by_tail: bool
) -> Iterator[tuple[str, str]]:
    """Pair names with paths. Of those with a common suffix, only the longest matches count."""

    def key(path: str) -> str:
        return (path.casefold() if fold else path).replace("../", "")

    for whole, longer in ((names, paths), (paths, names))[: 1 + by_tail]:
        by_key = defaultdict(list)
        for one in whole:
            by_key[key(one)].append(one)
        for other in longer:
            tail = key(other)
            while by_tail and tail and tail not in by_key:
                tail = tail.partition("/")[2]
            for one in by_key.get(tail, ()):
                yield (one, other) if whole is names else (other, one)


def _refuse_ambiguous(links: set[tuple[str, str]], file: Path) -> None:
    for side, claim in enumerate(("the sample {} could be", "{} could be the samples")):
        first: dict[str, str] = {}
        ambiguous = {
            k[side] for k in links if first.setdefault(k[side], k[1 - side]) != k[1 - side]
        }
        if ambiguous:
            one = min(ambiguous)
            choices = sorted(link[1 - side] for link in links if link[side] == one)
            raise InputError(
                f"In {file}, {claim.format(one)} {listed(choices)}. Write the paths as the data "
                "has them, with their folders."
            )
