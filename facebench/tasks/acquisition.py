"""Failures to acquire: samples without a usable face, for which no method gives an answer."""

from dataclasses import replace

import numpy as np

from facebench.base.kinds import Array, BoolArray, FloatArray, object_array
from facebench.base.metrics import Measure, Prediction
from facebench.base.samples import Samples, Split


def _acquired(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return samples.acquired[split.test].astype(float)


FACES_FOUND = Measure(name="faces_found", label="Faces found", better="neither", values=_acquired)
"""One minus the failure-to-acquire rate of the test samples."""


def with_failures(prediction: Prediction, acquired: BoolArray) -> Prediction:
    """Give a prediction of the acquired test samples an empty row for each of the others."""
    if acquired.all():
        return prediction
    columns = {name: _spread(column, acquired) for name, column in prediction.columns.items()}
    if "rank" in columns:
        columns["rank"][~acquired] = np.inf
    return replace(prediction, columns=columns | {"failed_to_acquire": ~acquired})


def _spread(column: Array, acquired: BoolArray) -> Array:
    shape = (len(acquired), *column.shape[1:])
    if column.dtype.kind == "U":
        spread = np.full(shape, "", column.dtype)
    elif isinstance(column[0], np.ndarray) and column.dtype == object:
        spread = object_array([column[0][:0]] * len(acquired))
    else:
        spread = np.full(shape, np.nan, np.promote_types(column.dtype, np.float32))
    spread[acquired] = column
    return spread
