"""What the loaders of published data sets share."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar

import numpy as np
from annotated_types import Interval
from numpy.typing import ArrayLike

from facebench import (
    DataSet,
    FloatArray,
    InputError,
    Samples,
    Setting,
    Source,
    Split,
    read_pictures,
)
from facebench.base import Array, IntArray, Request, Series, listed
from facebench.datasets import generators, open_set_setting
from facebench.preprocessing import Size

K = TypeVar("K", bound=Hashable)

Side: TypeAlias = Annotated[int, Interval(ge=16, le=256)]
"""The side of a crop, in pixels."""

ACCEPT_PARTIAL = ", or add --set protocol.partial=true."
"""Further advice for `refuse_incomplete`."""

_LISTED = 10


def by_key(files: Iterable[tuple[K, Path]]) -> dict[K, Path]:
    """Index files by the keys parsed from their names, and refuse duplicate keys."""
    paths: dict[K, Path] = {}
    for key, path in files:
        if paths.setdefault(key, path) != path:
            raise InputError(f"{paths[key]} and {path} stand for the same sample. Remove one.")
    return paths


def refuse_incomplete(
    data_set: DataSet, root: Path, faults: Sequence[str], otherwise: str = ""
) -> None:
    """Raise an `InputError` if there are any faults. `otherwise` is appended to its advice."""
    if not faults:
        return
    more = [f"and {len(faults) - _LISTED:,} more"] if len(faults) > _LISTED else []
    lines = "\n  ".join([*faults[:_LISTED], *more])
    raise InputError(
        f"{root} is not a whole copy of {data_set.title}:\n  {lines}\n"
        f"Get it again from {data_set.url or data_set.source}{otherwise}"
    )


def read_lines(path: Path, parameter: str) -> list[str]:
    """Read the text file that a protocol's `parameter` can name, or raise `InputError`."""
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(
            f"{path} can't be read: {error.strerror}. Set protocol.{parameter}."
        ) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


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


def acquisition_notes(samples: Samples, cause: str) -> list[str]:
    """Name the failures to acquire, if there are any. `cause` starts the sentence."""
    names = samples.names[~samples.acquired].tolist()
    note = (
        f"{cause} in {len(names):,} of the {samples.kind} ({listed(names)}). These failures to "
        "acquire are not trained on, and count as errors in the test."
    )
    return [note] if names else []


def split_generators(request: Request, default: int) -> list[np.random.Generator]:
    """Return a generator for each split: as many as ``--splits`` asks for, or else `default`."""
    return generators(request.seed, default if request.splits is None else request.splits)


def only_used(settings: Sequence[Setting]) -> tuple[IntArray, tuple[Setting, ...]]:
    """Return the rows that some split uses, and the settings as indices into those."""
    sides = [np.append(split.train, split.test) for setting in settings for split in setting.splits]
    used = np.unique(np.concatenate(sides))

    def renumbered(split: Split) -> Split:
        return Split(np.searchsorted(used, split.train), np.searchsorted(used, split.test))

    return used, tuple(
        replace(setting, splits=tuple(map(renumbered, setting.splits))) for setting in settings
    )


def with_open_sets(
    closed: Sequence[Setting], samples: Samples, request: Request
) -> tuple[Setting, ...]:
    """Add an open-set form of each setting, if ``--setting`` names any that `closed` lacks."""
    if set(request.settings) <= {setting.name for setting in closed}:
        return tuple(closed)
    return *closed, *(open_set_setting(setting, samples, request.seed) for setting in closed)


def series_of(
    label: str,
    columns: Iterable[ArrayLike],
    style: Literal["line", "dashed", "points", "surface"] = "line",
) -> Series:
    """Make a plot's series from its x, y and any z values."""
    x, y, *z = (tuple(np.asarray(column, float).tolist()) for column in columns)
    return Series(label, x, y, z[0] if z else None, style)


def angle_columns(pose: FloatArray) -> dict[str, Array]:
    """Return (n, 2) angles as the columns "yaw" and "pitch"."""
    return {"yaw": pose[:, 0], "pitch": pose[:, 1]}


def angles_of(samples: Samples) -> FloatArray:
    """Return the columns "yaw" and "pitch" as (n, 2) angles."""
    return np.column_stack([samples.columns["yaw"], samples.columns["pitch"]])


def for_pose(samples: Samples) -> Samples:
    """Turn samples that are labelled by person into samples for pose, with people as units."""
    return replace(samples, target=angles_of(samples), units=samples.target)
