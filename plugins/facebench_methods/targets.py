"""What the built-in classifiers need to know about a target."""

import numpy as np

from facebench.base import Array, TargetType

ALL_TASKS = ("identity", "pose", "classification", "regression")


def clip_to_range(outputs: Array, limits: Array) -> Array:
    """Give (n, n_outputs) numbers the target's shape, within the (2, ...) lowest and highest."""
    return np.asarray(np.clip(outputs.reshape(-1, *limits.shape[1:]), *limits))


def type_of(y: Array, declared: TargetType | None) -> TargetType:
    """Return the type that the core declared or, in plain scikit-learn code, that of `y`."""
    if declared:
        return declared
    if y.ndim == 2:
        return "angles"
    return "numbers" if y.dtype.kind == "f" and (y != np.round(y)).any() else "labels"
