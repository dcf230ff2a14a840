"""Writing a report's files without losing anything that an earlier report didn't write."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from facebench._files import replacing
from facebench.errors import InputError

LEDGER = ".facebench-report"
"""The SHA-256 digests of the files that the last report wrote, one a line."""


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Raise `InputError` if one of these files is there, and is not as a report left it."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder, or a name that ends in .html.")
    known = _ledger(folder)
    for path in (folder / name for name in names):
        if path.exists() and (path.is_dir() or _digest(path.read_bytes()) not in known):
            raise InputError(
                f"{path} is not from an earlier report, or has been edited since, so it won't be "
                "overwritten. Move it, or give --out another folder."
            )


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files, and remove the earlier report's plots that this one doesn't have."""
    check_folder(folder, files)
    earlier, digests = _ledger(folder), set(map(_digest, files.values()))
    # If writing stops halfway, the next report must know the files of both.
    _write_ledger(folder, earlier | digests)
    for name, content in files.items():
        write_file(folder / name, content)
    for path in set(folder.glob("figures/*.pdf")) - {folder / name for name in files}:
        if path.is_file() and _digest(path.read_bytes()) in earlier:
            path.unlink()
    _write_ledger(folder, digests)


def write_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode("ascii")


def _ledger(folder: Path) -> set[bytes]:
    path = folder / LEDGER
    return set(path.read_bytes().split()) if path.is_file() else set()


def _write_ledger(folder: Path, digests: set[bytes]) -> None:
    write_file(folder / LEDGER, b"".join(digest + b"\n" for digest in sorted(digests)))
