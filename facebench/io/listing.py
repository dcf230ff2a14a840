"""Listing a user's folders in the same order on every system."""

import os
import re
import unicodedata
from pathlib import Path

from facebench.errors import InputError
from facebench.io.formats import looks_like_picture

_SYSTEM_NAMES = frozenset({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir"})


def natural_key(name: str) -> tuple[list[int | str], str]:
    """Return a key for natural sorting: ``frame2`` before ``Frame10``.

    Parameters
    ----------
    name

    Returns
    -------
    tuple
        For ``sorted(names, key=natural_key)``.
    """
    pieces = re.split(r"(\d+)", unicodedata.normalize("NFC", name).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], name


def is_hidden(path: Path) -> bool:
    """Return whether a file or folder is hidden, or made by the system.

    Parameters
    ----------
    path
        Only its last component is read.

    Returns
    -------
    bool
        True for names such as ".git", "Thumbs.db" and "__MACOSX".
    """
    return path.name.startswith(".") or path.name.lower() in _SYSTEM_NAMES


def is_entered(folder: Path, depth: int) -> bool:
    """Return whether a walk through a user's tree reads a folder.

    Parameters
    ----------
    folder
        As the walk reached it, with links unresolved.
    depth
        How many levels it lies below the walk's start.

    Returns
    -------
    bool
        False for a hidden folder, and for a link that would loop: one to a folder that the walk
        came through, or to a parent of such a folder.
    """
    if is_hidden(folder):
        return False
    if not folder.is_symlink():
        return True
    target = folder.resolve()
    above = (parent.resolve() for parent in folder.absolute().parents[:depth])
    return not any(parent.is_relative_to(target) for parent in above)


def is_picture(path: Path) -> bool:
    """Return whether a folder's entry should be read as a picture.

    Parameters
    ----------
    path

    Returns
    -------
    bool
        True for a visible file, or a broken link, that `looks_like_picture`.
    """
    ordinary = path.is_file() or not path.exists()
    return ordinary and not is_hidden(path) and looks_like_picture(path)


def plain_name(name: str) -> str:
    """Normalise a file's name, so that it is the same on every system.

    Parameters
    ----------
    name
        As the file system returns it.

    Returns
    -------
    str
        In Unicode NFC, with undecodable bytes escaped, so it can be printed and stored.
    """
    return unicodedata.normalize("NFC", os.fsencode(name).decode("utf-8", "backslashreplace"))


def entries(folder: Path) -> list[Path]:
    """List a folder, or raise `InputError`.

    Parameters
    ----------
    folder

    Returns
    -------
    list of Path
        All files and folders in it, hidden ones included, in natural order.
    """
    try:
        return sorted(folder.iterdir(), key=lambda path: natural_key(path.name))
    except OSError as error:
        raise InputError(f"{folder} can't be listed: {error.strerror}.") from None
