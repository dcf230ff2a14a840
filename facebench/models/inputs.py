"""Lists what a model is asked about: files, folders, manifests and arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from facebench._progress import examples_of, log
from facebench.base.detection import Box
from facebench.base.kinds import Array, Kind
from facebench.datasets.manifests import MANIFEST_SUFFIXES, read_picture_list
from facebench.errors import InputError
from facebench.io.listing import entries, is_entered, is_hidden, is_picture
from facebench.io.videos import VIDEO_SUFFIXES

MAX_DEPTH = 32


@dataclass(frozen=True)
class Input:
    """One input before cropping, with its name."""

    name: str | int
    item: Path | Array
    box: Box | None = None

    fault: str = ""
    """Why a manifest's row can't be used."""


def gather(samples: Any, kind: Kind, boxes: Sequence[Box | None] | None = None) -> list[Input]:
    """List the samples among paths and arrays. Folders are searched, and other files skipped.

    Parameters
    ----------
    samples
        Files, folders, manifests, arrays, or an earlier result of this function.
    kind
        "pictures", "clips" or "vectors".
    boxes
        One for each sample.

    Returns
    -------
    list
        Each has a `name`, as in the rows of a prediction, and an `item`: its file or its array.
    """
    if isinstance(samples, str | PathLike) or _is_one_array(samples, kind):
        samples = [samples]
    inputs: list[Input] = []
    skipped: list[Path] = []
    for number, item in enumerate(samples):
        if not isinstance(item, str | PathLike):
            inputs.append(item if isinstance(item, Input) else Input(number, np.asarray(item)))
            continue
        path = Path(item)
        if kind == "vectors":
            raise InputError(f"This model was fitted on vectors, and {path} is a file.")
        if path.suffix.lower() not in MANIFEST_SUFFIXES or path.is_dir():
            inputs += [Input(str(file), file) for file in _samples_in(path, kind, skipped)]
        elif boxes is None:
            inputs += starmap(Input, read_picture_list(path))
        else:
            raise InputError(f"{path} is a manifest. Put the boxes in it, and give no `boxes`.")
    if skipped:
        log.info(f"Skipped files that are hidden or of another type: {examples_of(skipped)}.")
    if not inputs:
        places = ", ".join(map(str, samples)) or "that"
        raise InputError(f"There are no {kind} in {places}.")
    if kind == "clips" and any(source.box for source in inputs):
        raise InputError("This model was fitted on clips, which take no boxes. Leave them out.")
    if boxes is None:
        return inputs
    if len(boxes) != len(inputs):
        raise InputError(f"There are {len(boxes)} boxes for {len(inputs)} pictures.")
    return [
        source if box is None else replace(source, box=Box(*box))
        for source, box in zip(inputs, boxes, strict=True)
    ]


def _is_one_array(samples: object, kind: Kind) -> bool:
    """Tell one sample from a stack. No picture is 4 pixels wide, so such an axis is colour."""
    if not isinstance(samples, np.ndarray) or samples.dtype.kind not in "biuf":
        return False
    if kind == "vectors":
        return samples.ndim == 1
    n_axes = samples.ndim - 1 if samples.shape[-1] <= 4 else samples.ndim
    return n_axes == (3 if kind == "clips" else 2)


def _samples_in(path: Path, kind: Kind, skipped: list[Path], depth: int = 0) -> Iterator[Path]:
    """Search a folder. A file that is named is always tried, so that it gets a row."""
    if not path.is_dir():
        yield path
        return
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path.parents[depth - 1]} has folders {depth} levels deep or more, past the limit "
            f"of {MAX_DEPTH}. Name the folders that hold the pictures."
        )
    contents = entries(path)
    if kind == "clips" and any(map(is_picture, contents)):
        yield path
        return
    for entry in contents:
        if entry.is_dir() and is_entered(entry, depth + 1):
            yield from _samples_in(entry, kind, skipped, depth + 1)
        elif is_picture(entry) if kind == "pictures" else _is_video(entry):
            yield entry
        else:
            skipped.append(entry)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not is_hidden(path)
