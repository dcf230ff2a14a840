"""A user's own samples as arrays, for use from Python."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from annotated_types import Ge
from numpy.typing import ArrayLike

from facebench import FloatArray, InputError
from facebench.base import Array, Kind, Request, digest_of, object_array
from facebench.io import Column, as_picture
from facebench.preprocessing import CroppedSet, crop_picture
from facebench_protocols.loading import Side
from facebench_protocols.own.faces import uncropped_set
from facebench_protocols.own.inventory import Inventory
from facebench_protocols.own.protocol import OwnData
from facebench_protocols.own.targets import Goal

if TYPE_CHECKING:
    from pandas import DataFrame


class Arrays(OwnData):
    """Your own samples, as arrays.

    Pass an instance to `facebench.compare`. Splits, checks and cropping are those of a manifest.

    Parameters
    ----------
    samples
        Pictures, each (height, width) or (height, width, 3) and of any size; clips of face crops,
        each with a first axis of frames; or vectors, as (n, n_features).
    labels : (n,). Who is shown or, with a `task` and no `target`, what to predict.
    pose : (n, 2), yaw and pitch in degrees. With this the task is pose.
    groups : (n,). A group never spans training and test.
    split : (n,) of "train" and "test". Without it, splits are drawn.
    columns : mapping or DataFrame of (n,) columns, read as a manifest's are. A run keeps them.
    task, target, size, crop, min_per_class, contact_sheet
        As for the protocol folder.
    """

    def __init__(
        self,
        samples: ArrayLike | Sequence[ArrayLike],
        labels: ArrayLike | None = None,
        *,
        pose: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        split: ArrayLike | None = None,
        columns: "Mapping[str, ArrayLike] | DataFrame | None" = None,
        task: str = "auto",
        target: str | None = None,
        size: Side = 64,
        crop: str = "auto",
        min_per_class: Annotated[int, Ge(1)] = 1,
        contact_sheet: bool = False,
    ) -> None:
        super().__init__(size, crop, min_per_class, contact_sheet, task, target, pretrained=False)
        self.columns = columns
        self.samples = samples
        self.labels = labels
        self.pose = pose
        self.groups = groups
        self.split = split

    def __length_hint__(self) -> int:
        """The number of samples, which an array of embeddings must match."""
        return len(self.samples)  # type: ignore[arg-type]

    def inventory(self, request: Request) -> Inventory:
        if request.data is not None:
            raise InputError(f"Arrays holds its own samples, and would ignore {request.data}.")
        if self.labels is None and self.pose is None and self.columns is None:
            raise InputError("Arrays needs labels or pose, or columns and a target.")
        items, kind = _items(self.samples)
        if kind != "pictures" and self.crop not in ("auto", "none"):
            raise InputError(f"Arrays crops pictures only, and these are {kind}.")
        if kind == "vectors" and self.contact_sheet:
            raise InputError("A contact sheet can't be made of vectors.")
        count = len(items)
        named_values: Any = [] if self.columns is None else self.columns.items()
        columns = {
            str(name): _column(f"columns[{name!r}]", values, count) for name, values in named_values
        }
        arguments = {}
        for name, argument in (("label", "labels"), ("group", "groups"), ("split", "split")):
            if (values := getattr(self, argument)) is not None:
                arguments[name] = _column(argument, values, count)
                if (gaps := np.flatnonzero(arguments[name].text == "")).size:
                    raise InputError(
                        f"{argument}[{gaps[0]}] is missing. Give one for every sample."
                    )
        if self.pose is not None:
            yaw, pitch = map(Column.of_values, _angles(self.pose, count).T)
            arguments |= {"yaw": yaw, "pitch": pitch}
        if twice := [name for name in columns if name.casefold() in arguments]:
            raise InputError(f"Arrays has {twice[0]} both as an argument and in columns. Drop one.")
        goal = Goal.of(self.task, self.target, request)
        return goal.inventory(
            "arrays", kind, items, np.arange(count).astype(str), arguments | columns
        )

    def decode(self, inventory: Inventory, request: Request) -> CroppedSet:
        data = inventory.items
        if inventory.kind == "pictures" or not request.needs_pictures:
            return super().decode(inventory, request)
        if inventory.kind == "clips":
            clips = ([crop_picture(as_picture(f), self.size) for f in clip] for clip in data)
            data = object_array([np.array(clip) for clip in clips])
        return uncropped_set(data, tuple(map(digest_of, data)), self.size)


def _items(samples: Any) -> tuple[Array, Kind]:
    """Tell vectors, pictures and clips apart by their shapes."""
    rows = samples.to_numpy() if hasattr(samples, "to_numpy") else samples
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and len(rows) and _kind_of(rows[0]):
        return _finite("samples", rows.astype(float)), "vectors"
    items = [np.asarray(item) for item in rows] if np.iterable(rows) else []
    kinds = {_kind_of(item) for item in items}
    if len(kinds) != 1 or (kind := kinds.pop()) is None:
        shapes = ", ".join(list(dict.fromkeys(f"{i.dtype} {i.shape}" for i in items))[:3])
        raise InputError(
            f"The samples are {shapes or 'none'}. Each must be an array of numbers: all vectors, "
            "all pictures (height, width[, 3]), or all clips (frames, height, width[, 3])."
        )
    if kind != "vectors":
        return object_array(items), kind
    if len(lengths := {len(item) for item in items}) > 1:
        raise InputError(
            f"The vectors have {min(lengths)} to {max(lengths)} values; expected equal lengths."
        )
    return _finite("samples", np.array(items, dtype=float)), kind


def _kind_of(item: Array) -> Kind | None:
    if item.dtype.kind not in "buif" or not item.size:
        return None
    has_channels = item.ndim > 2 and item.shape[-1] in (1, 3, 4)
    kinds: dict[int, Kind] = {1: "vectors", 2: "pictures", 3: "clips"}
    return kinds.get(item.ndim - has_channels)


def _column(name: str, values: ArrayLike, count: int) -> Column:
    # As objects, a list's numbers stay numbers beside text, but a float32 would gain digits.
    is_short_float = getattr(values, "dtype", None) in (np.float16, np.float32)
    array = np.asarray(values, dtype=None if is_short_float else object)
    return Column.of_values(_shaped(name, array, (count,)))


def _angles(values: ArrayLike, count: int) -> FloatArray:
    try:
        angles = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError("pose must hold numbers: yaw and pitch, in degrees.") from None
    return _finite("pose", _shaped("pose", angles, (count, 2)))


def _shaped(name: str, array: Array, shape: tuple[int, ...]) -> Array:
    if array.shape != shape:
        raise InputError(
            f"{name} has the shape {array.shape}, and {shape[0]} samples need {shape}."
        )
    return array


def _finite(name: str, array: FloatArray) -> FloatArray:
    if (bad := np.flatnonzero(~np.isfinite(array).all(axis=1))).size:
        raise InputError(f"{name}[{bad[0]}] holds NaN or infinity. Leave such samples out.")
    return array
