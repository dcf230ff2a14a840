"""Finding the files of a list after their folder has been moved or renamed."""

import re
from collections.abc import Callable, Sequence

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_TRIED = 50


def rebased(listed: Sequence[str], exists: Callable[[str], bool]) -> Callable[[str], str]:
    """Return a function that makes each listed path relative to the folder where the files are now.

    That folder may stand for any of the leading folders that the paths share: with
    ``/home/a/faces/anna/1.jpg`` listed, it may hold ``anna`` or ``faces/anna``. Absolute and
    relative paths are treated apart.

    Parameters
    ----------
    listed
        All the paths, as written.
    exists
        Says whether a path leads from that folder to a file.
    """
    paths = [path.replace("\\", "/") for path in listed]
    starts = {
        absolute: _start([path for path in paths if _is_absolute(path) == absolute], exists)
        for absolute in (False, True)
    }

    def rebase(written: str) -> str:
        start = starts[_is_absolute(written.replace("\\", "/"))]
        return written[start:]

    return rebase


def _is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def _start(paths: Sequence[str], exists: Callable[[str], bool]) -> int:
    """Return how many leading characters to drop. On a tie, paths that stay in the folder win."""
    if not paths:
        return 0
    first, last, some = min(paths), max(paths), paths[:: 1 + len(paths) // _TRIED]
    ends = (slash.end() for slash in re.finditer("/+(?=[^/])", first))

    def merit(start: int) -> tuple[int, bool]:
        found, rest = sum(exists(path[start:]) for path in some), first[start:]
        return found, found > 0 and not _is_absolute(rest) and ".." not in rest.split("/")

    return max([0, *(end for end in ends if last.startswith(first[:end]))], key=merit)
