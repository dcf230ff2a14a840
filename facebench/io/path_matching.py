"""Matching the paths that a user wrote to files, or to the paths that another program wrote.

Slashes and Unicode forms never matter. Letter case and leading folders matter only where they must
tell two paths apart.
"""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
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
    """Write a path with forward slashes, in one Unicode form, and without "./" or repeated slashes.

    Parameters
    ----------
    text
        A path as a user wrote it, on any system.

    Returns
    -------
    str
    """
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
        if (entry := self._find(path[start:])) is None:
            raise FileNotFoundError(f"there is no {written[start:][:200]} in {self._folder}")
        return entry

    def _find(self, path: str) -> Path | None:
        with suppress(KeyError, OSError, ValueError):
            if (entry := self._folder / path).is_file():
                return entry
            entry = self._folder
            for part in Path(path).parts:
                if (entry / part).exists():
                    entry /= part
                else:
                    (entry,) = self._listing(entry)[portable_path(part).casefold()]
            if entry.is_file() or entry.is_dir():
                return entry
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
        stride = 1 + len(paths) // _TRIED
        first, last, tried = min(paths), max(paths), paths[::stride]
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
    for ignore_case, by_tail in ((False, True), (True, False), (True, True)):
        unmatched = [name for name in dict.fromkeys(names) if name not in places]
        if not unmatched:
            break
        taken = {places[name] for name in names if name in places}
        free = [path for place, path in enumerate(paths) if place not in taken]
        link = partial(_links, ignore_case=ignore_case, by_tail=by_tail)
        links = {*link(unmatched, free), *((name, path) for path, name in link(free, unmatched))}
        _refuse_ambiguous(links, file, "the sample {} could be")
        _refuse_ambiguous({(path, name) for name, path in links}, file, "{} could be the samples")
        places |= {name: places[path] for name, path in links}
    return np.array([places.get(name, -1) for name in names], int)


def _links(
    tails: Sequence[str], paths: Sequence[str], *, ignore_case: bool, by_tail: bool
) -> Iterator[tuple[str, str]]:
    """Pair each path with the `tails` that equal it or, `by_tail`, its longest such ending."""

    def key(path: str) -> str:
        return (path.casefold() if ignore_case else path).replace("../", "")

    tails_by_key = defaultdict(list)
    for tail in tails:
        tails_by_key[key(tail)].append(tail)
    for path in paths:
        ending = key(path)
        while by_tail and ending and ending not in tails_by_key:
            ending = ending.partition("/")[2]
        for tail in tails_by_key.get(ending, ()):
            yield tail, path


def _refuse_ambiguous(links: set[tuple[str, str]], file: Path, claim: str) -> None:
    """Raise `InputError` if two links start at the same path."""
    counts = Counter(start for start, _ in links)
    if len(counts) < len(links):
        ambiguous = min(start for start, count in counts.items() if count > 1)
        choices = sorted(end for start, end in links if start == ambiguous)
        raise InputError(
            f"In {file}, {claim.format(ambiguous)} {listed(choices)}. Write the paths as the data "
            "has them, with their folders."
        )
