"""The kinds of data that pass between parts."""

from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
BoolArray: TypeAlias = NDArray[np.bool_]
FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
Pictures: TypeAlias = NDArray[np.uint8]
TextArray: TypeAlias = NDArray[np.str_]

Kind: TypeAlias = str
"""What an array holds. Its first axis always runs over samples. Plugins may add a `CustomKind`.

pictures   (n, height, width), grey, uint8; (n, height, width, 3) in a colour `View`
clips      (n,) of objects, each (n_frames, height, width), grey, uint8
vectors    (n, n_features)
sequences  (n, n_steps, n_features)
sets       (n,) of objects, each (n_frames, n_features): a vector for each frame of a clip
gram       (n, n_training)
scenes     (n,) of `Scene` objects
"""

TargetType: TypeAlias = Literal["labels", "numbers", "angles"]
"""What a target holds.

labels   (n,), text
numbers  (n,) or (n, n_outputs), floats
angles   (n, 2), floats: yaw and pitch in degrees. Positive yaw faces the picture's left, and
         positive pitch looks up
"""

Value: TypeAlias = bool | int | float | str | None
"""The types of a parameter's value."""


class CustomKind(str):
    """A `Kind` of float array that a plugin defines, for a representation's `gives`.

    It equals its name, so other parts write the plain name in `takes` or `gives`. Their contract
    checks run on the output of an installed representation that gives it.

    Parameters
    ----------
    name
    ndim
        The number of axes, including the first, which runs over samples. 1 stands for objects,
        each a float array. These may differ in length, and in no other axis.
    """

    ndim: int

    def __new__(cls, name: str, ndim: int) -> Self:
        kind = super().__new__(cls, name)
        kind.ndim = ndim
        return kind

    def __reduce__(self) -> tuple[type[Self], tuple[str, int]]:
        return type(self), (str(self), self.ndim)


def object_array(items: list[Any]) -> Array:
    """Wrap items in a one-dimensional array, even if they are arrays of one shape.

    Parameters
    ----------
    items
        Any objects, such as clips.

    Returns
    -------
    (n_items,), object
    """
    return np.fromiter(items, dtype=object, count=len(items))


def angle_errors(first: Array, second: Array) -> FloatArray:
    """Return the absolute differences of angles, wrapped at ±180°.

    Parameters
    ----------
    first, second
        In degrees. Their shapes broadcast.

    Returns
    -------
    array
        Of the broadcast shape, from 0 to 180.
    """
    turn = np.abs(np.subtract(first, second, dtype=float)) % 360
    return np.asarray(np.minimum(turn, 360 - turn))


def places_of(labels: Array, classes: Array) -> IntArray:
    """Return the index of each label among the classes, or -1."""
    order = np.argsort(classes)
    at = order[np.searchsorted(classes, labels, sorter=order) % len(classes)]
    return np.where(classes[at] == labels, at, -1)


def spell(value: Value) -> str:
    """Write a value as ``--set`` reads it."""
    if isinstance(value, float) and float(f"{value:g}") == value:
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
