"""Walking a user's folders: which links to follow, and the limits on size and depth."""

import mimetypes
import os
from pathlib import Path

from facebench import InputError
from facebench.io import is_entered
from facebench_protocols.own.checks import refuse_too_many

MAX_FILES = 1_000_000
MAX_DEPTH = 32

_PICTURE_SUFFIXES = tuple(s for s, kind in mimetypes.types_map.items() if kind.startswith("image/"))


def refuse_huge_tree(root: Path, *, nested_pictures: bool, needs_pictures: bool) -> None:
    """Count a tree's files by name alone, which is quick, and refuse one past the limits.

    With `nested_pictures`, the pictures in the classes' sub-folders count as samples too.
    """
    files = pictures = 0
    pending = [(root, 0)]
    while pending:
        folder, depth = pending.pop()
        if depth and not is_entered(folder, depth):
            continue
        if depth > MAX_DEPTH:
            raise InputError(
                f"{folder} lies {depth} folders deep in {root}, past the limit of {MAX_DEPTH}. "
                "Move its files up, or list the samples in a manifest."
            )
        holds_samples = depth == 1 or (depth > 1 and nested_pictures)
        try:
            with os.scandir(folder) as listing:
                for entry in listing:
                    if (files := files + 1) > MAX_FILES:
                        raise InputError(
                            f"{root} holds {files:,} files or more, past the limit of "
                            f"{MAX_FILES:,}. Name a part of it, or list the samples in a manifest."
                        )
                    if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
                        pending.append((folder / entry.name, depth + 1))
                    elif holds_samples and not entry.name.startswith("."):
                        pictures += entry.name.lower().endswith(_PICTURE_SUFFIXES)
        except OSError as error:
            raise InputError(f"{folder} can't be listed: {error.strerror}.") from None
        refuse_too_many(str(root), pictures, needs_pictures)
