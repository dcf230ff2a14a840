"""Centring a kernel's feature space on the training mean."""

import numpy as np

from facebench import FloatArray, InputError

_ENTRIES_AT_ONCE = 2**15


def check_finite(values: FloatArray) -> None:
    """Refuse a Gram matrix, or its means, if they hold NaN or infinity."""
    if not np.isfinite([values.min(), values.max()]).all():
        raise InputError("The Gram matrix holds NaN or infinity. Check the features for them.")


def centre_gram(
    gram: FloatArray, dtype: type[np.floating] = np.float64
) -> tuple[FloatArray, FloatArray]:
    """Return a square Gram matrix's column means m, and a centred copy that is rounded to `dtype`.

    For weights w that sum to zero, a new sample's centred row times w is (k − m) · w.
    """
    means = gram.mean(axis=0, dtype=float)
    check_finite(means)
    offsets, centred = (means - means.mean())[:, None], np.empty(gram.shape, dtype)
    step = max(1, _ENTRIES_AT_ONCE // len(gram))
    for start in range(0, len(gram), step):
        rows = slice(start, start + step)
        np.subtract(gram[rows] - means, offsets[rows], out=centred[rows])
    return means, centred
