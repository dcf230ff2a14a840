"""Results that Python holds in memory, saved as temporary files so that one reader serves both."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import length_hint
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import numpy as np

from facebench.base.protocol import Protocol
from facebench.errors import InputError
from facebench.evaluation.options import AnyPath, NamedFiles
from facebench.io.spreadsheets import TableFile


@contextmanager
def as_files(named: Any, option: str, save: Callable[[Any, Path], Path]) -> Iterator[NamedFiles]:
    """Replace each value that is no path by the file that `save` makes of it and a stem."""
    if hasattr(named, "shape") or hasattr(named, "vectors"):
        raise InputError(f'Data in memory needs a name for its row: {option}={{"mine": ...}}.')
    if not isinstance(named, Mapping):
        yield named
        return
    with TemporaryDirectory(prefix="facebench-in-memory-") as folder:
        yield {
            name: value
            if isinstance(value, str | PathLike)
            else save(value, Path(folder, quote(name, safe="")))
            for name, value in named.items()
        }


def save_frame(frame: Any, stem: Path) -> Path:
    """Write a data frame as CSV, with its index if that has a name."""
    if not hasattr(frame, "to_csv"):
        raise InputError(f"'{stem.name}' is neither a file nor a data frame.")
    frame.to_csv(file := stem.with_suffix(".csv"), index=any(frame.index.names))
    return file


def save_vectors(value: Any, stem: Path, protocol: object, data: AnyPath | None) -> Path:
    """Write embeddings in any of the forms that `compare` takes.

    The protocol and its data tell which samples the rows of an array without paths belong to.
    """
    file, paths = stem.with_suffix(".npz"), None
    if hasattr(value, "columns"):
        frame = value.rename(columns=str)
        if "path" not in frame.columns.str.casefold():
            if np.array_equal(frame.index, range(len(frame))):
                frame.index = _paths_in_order(stem.name, len(frame), protocol, data)
            frame = frame.rename_axis("path")
        # NumPy would round a vector in a cell, and cut a long one short.
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
            return save_frame(frame, stem)
    if hasattr(value, "vectors"):
        value.save(file)
        return file
    if hasattr(value, "items"):
        paths, value = value.keys(), [vector for _, vector in value.items()]
    elif isinstance(value, tuple) and len(value) == 2:
        paths, value = value
    try:
        vectors = np.atleast_1d(np.asarray(value, np.float32))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"'{stem.name}' holds no vectors of one length: {error}") from None
    if paths is None:
        paths = _paths_in_order(stem.name, len(vectors), protocol, data)
    np.savez(file, paths=list(map(str, paths)), vectors=vectors)
    return file


def _paths_in_order(name: str, count: int, protocol: object, data: AnyPath | None) -> Any:
    """Name the rows of a manifest, or of samples that are arrays themselves."""
    is_in_memory = isinstance(protocol, Protocol) and not data
    paths = list(range(length_hint(protocol, count))) if is_in_memory else []
    with suppress(InputError):
        paths = paths or TableFile(Path(data or "")).read(["path"]).cells["path"].tolist()
    if len(paths) != count:
        raise InputError(
            f"Nothing says which samples the {count:,} rows of '{name}' belong to, since the "
            "data is no manifest or array of that length. Pass "
            f"embeddings={{'{name}': (paths, vectors)}}."
        )
    return paths
