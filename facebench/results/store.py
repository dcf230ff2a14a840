"""The run folder: ``run.json``, which is the record, and ``arrays.npz``, to which it refers."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from facebench._archive import check_expansion, open_envelope
from facebench._files import check_writable, scratch_folder
from facebench._progress import log
from facebench.base.kinds import Array, object_array
from facebench.base.rows import Row
from facebench.base.samples import Setting
from facebench.errors import InputError, describe_error
from facebench.results.inputs import find_copies
from facebench.results.migrations import run_from_version_1, run_from_version_2
from facebench.results.run import Run

FORMAT_VERSION = 3
_MIGRATIONS = {1: run_from_version_1, 2: run_from_version_2}
RECORD = "run.json"
_ARRAYS = "arrays.npz"
_REFERENCE = "$array"
_JOINED = "$joined"
"""Marks a column of arrays of unequal lengths. It holds them end to end, and then their lengths."""
_LONGEST_WORD = 80


class _Stored(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True, defer_build=True)
    run: Run


def check_destination(folder: Path) -> None:
    """Raise `InputError` unless a run could be saved there, and would overwrite nothing."""
    try:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            what = "another run" if (folder / RECORD).exists() else "other files"
            raise InputError(f"{folder} already holds {what}. Give --out a new folder.")
    except OSError as error:
        raise InputError(f"The run can't be written to {folder}: {error.strerror}.") from error
    check_writable(folder, "run")


def save_run(run: Run, folder: Path, add_files: Callable[[Path], object] | None = None) -> Path:
    """Write a run, which appears whole or not at all, and return the folder that it is in.

    If another run has taken `folder` meanwhile, this one goes beside it.
    """
    folder = folder.resolve()
    arrays: dict[str, Any] = {}
    header = _plain(run, arrays)
    del header["copies"]  # they are looked for on opening, wherever the folder then is
    envelope = {"format": "facebench run", "version": FORMAT_VERSION, "header": header}
    try:
        with scratch_folder(folder.parent, private=folder.exists()) as scratch:
            (scratch / RECORD).write_text(json.dumps(envelope, indent=1), encoding="utf-8")
            np.savez_compressed(scratch / _ARRAYS, **arrays)
            if add_files:
                add_files(scratch)
            return _move(scratch, folder)
    except OSError as error:
        raise InputError(
            f"The run can't be written to {folder}: {error.strerror}. Fix that and repeat the "
            "command. The cache makes that quicker."
        ) from error


def load_run(folder: str | PathLike[str]) -> Run:
    """Read a stored run, from this or an earlier version.

    Parameters
    ----------
    folder
        The `out` folder of `compare`, or its ``run.json``.

    Returns
    -------
    Run
        Pass it to `Results` for tables and tests.

    Raises
    ------
    InputError
        If the run is missing, damaged, or from a newer version.
    """
    folder = Path(folder)
    if folder.name == RECORD and folder.is_file():
        folder = folder.parent
    path = folder / RECORD
    if not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {RECORD}. Make one with compare --out.")
    try:
        # Names and labels are padded text, which deflates several hundred times.
        check_expansion(folder / _ARRAYS, ratio=500, allowance=2**30)
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            envelope = _with_arrays(json.loads(path.read_bytes()), arrays)
            header = open_envelope(envelope, path, "run", FORMAT_VERSION, _MIGRATIONS)
            run = _Stored.model_validate({"run": header}).run
        return replace(run, copies=find_copies(run, folder))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The run in {folder} is damaged: {describe_error(error)}") from error


def _move(scratch: Path, folder: Path) -> Path:
    target = folder
    for number in count(2):
        if not target.exists() or (target.is_dir() and not any(target.iterdir())):
            break
        target = folder.with_name(f"{folder.name}-{number}")
    if target != folder:
        log.warning(f"{folder} holds other files, so this run is in {target}.")
    if target.exists():
        # It may be somebody's working directory, so it stays. The record goes last.
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == RECORD):
            shutil.move(file, target / file.name)
    else:
        scratch.rename(target)
    return target


def _plain(record: object, arrays: dict[str, Array], place: str = "") -> Any:
    """Turn dataclasses into what JSON can hold, and set their arrays aside, named by `place`."""
    if isinstance(record, np.ndarray):
        if isinstance(next(record.flat, None), np.ndarray):
            lengths = np.array([len(entry) for entry in record])
            return {_JOINED: _plain([np.concatenate(record), lengths], arrays, place)}
        name = place.removeprefix("/")
        arrays[name] = record.astype(str) if record.dtype == object else record
        return {_REFERENCE: name}
    if is_dataclass(record):
        record = {field.name: getattr(record, field.name) for field in fields(record)}
    if isinstance(record, Mapping):
        places = _distinct(map(_word, record))
        items = zip(record.items(), places, strict=True)
        return {key: _plain(value, arrays, f"{place}/{word}") for (key, value), word in items}
    if isinstance(record, tuple | list):
        places = _distinct(_place_of(item, index) for index, item in enumerate(record))
        return [
            _plain(item, arrays, f"{place}/{word}")
            for item, word in zip(record, places, strict=True)
        ]
    return record.item() if isinstance(record, np.generic) else record


def _place_of(item: object, index: int) -> str:
    if isinstance(item, Row):
        return f"{_word(item.setting)}/{_word(item.method)}"
    return _word(item.name) if isinstance(item, Setting) else str(index)


def _word(text: object) -> str:
    """Turn any text into a file name that is safe to unzip on every system."""
    word = re.sub(r"[^\w+=.-]+", "_", str(text))[:_LONGEST_WORD].strip("_.") or "_"
    # NumPy would read "a.npy" as the array "a", and Windows keeps some names for devices.
    reserved = re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?|.*\.npy", word)
    return f"_{word}_" if reserved else word


def _distinct(words: Iterable[str]) -> Iterator[str]:
    """Number the repeats, also those that differ in letter case alone. No word holds a "~"."""
    seen = Counter[str]()
    for word in words:
        seen[word.casefold()] += 1
        yield word if (count := seen[word.casefold()]) == 1 else f"{word}~{count}"


def _with_arrays(record: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(record, dict):
        if isinstance(record.get(_REFERENCE), str):  # and not a user's column of that name
            return arrays[record[_REFERENCE]]
        if isinstance(record.get(_JOINED), list):
            joined, lengths = _with_arrays(record[_JOINED], arrays)
            return object_array(np.split(joined, lengths.cumsum())[:-1])
        return {key: _with_arrays(value, arrays) for key, value in record.items()}
    return [_with_arrays(item, arrays) for item in record] if isinstance(record, list) else record
