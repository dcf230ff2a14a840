"""What the loaders of published data sets share."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, TypeAlias, TypeVar

import numpy as np
from annotated_types import Interval

from facebench import DataSet, FloatArray, InputError, Samples, Source, read_pictures
from facebench.base import Array, Request
from facebench.preprocessing import Size

K = TypeVar("K", bound=Hashable)

Side: TypeAlias = Annotated[int, Interval(ge=16, le=256)]
"""The side of a crop, in pixels."""

_LISTED = 10


def by_key(files: Iterable[tuple[K, Path]]) -> dict[K, Path]:
    """Index files by the keys parsed from their names, and refuse duplicate keys."""
    found: dict[K, Path] = {}
    for key, path in files:
        if found.setdefault(key, path) != path:
            raise InputError(f"{found[key]} and {path} stand for the same sample. Remove one.")
    return found


def refuse_incomplete(
    data_set: DataSet, root: Path, faults: Sequence[str], otherwise: str = ""
) -> None:
    """Raise an `InputError` if there are any faults. `otherwise` is appended to its advice."""
    if not faults:
        return
    more = [f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []
    listed = "\n  ".join([*faults[:_LISTED], *more])
    raise InputError(
        f"{root} is not a whole copy of {data_set.title}:\n  {listed}\n"
        f"Get it again from {data_set.url or data_set.source}{otherwise}"
    )


def picture_samples(
    root: Path, sources: Sequence[Source], people: Sequence[str], size: Size, request: Request
) -> tuple[Samples, tuple[str, ...]]:
    """Read pictures as samples that are named by their paths in `root`, with the files' digests."""
    stack = read_pictures(sources, size, request)
    depth = len(root.parts)
    names = np.array(["/".join(source.path.parts[depth:]) for source in sources])
    target = np.array(people)
    samples = Samples(
        stack.pictures, "pictures", names, target, columns={"person": target}, source=stack.source
    )
    return samples, stack.digests


def angle_columns(pose: FloatArray) -> dict[str, Array]:
    """Return (n, 2) angles as the columns "yaw" and "pitch"."""
    return {"yaw": pose[:, 0], "pitch": pose[:, 1]}


def angles_of(samples: Samples) -> FloatArray:
    """Return the columns "yaw" and "pitch" as (n, 2) angles."""
    return np.column_stack([samples.columns["yaw"], samples.columns["pitch"]])


def for_pose(samples: Samples) -> Samples:
    """Turn samples that are labelled by person into samples for pose, with people as units."""
    return replace(samples, target=angles_of(samples), units=samples.target)
