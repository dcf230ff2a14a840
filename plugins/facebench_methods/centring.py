"""Centring a kernel's feature space on the training mean."""

import numpy as np

from facebench import FloatArray, InputError


def check_finite(values: FloatArray) -> None:
    """Refuse a Gram matrix, or its means, if they hold NaN or infinity."""
    if not np.isfinite([values.min(), values.max()]).all():
        raise InputError("The Gram matrix holds NaN or infinity. Check the features for them.")


def centre_gram(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return a square Gram matrix's column means m, and a centred float64 copy of it.

    For weights w that sum to zero, a new sample's centred row times w is (k − m) · w.
    """
    means = gram.mean(axis=0, dtype=float)
    check_finite(means)
    centred = np.subtract(gram, means, order="C")
    centred -= (means - means.mean())[:, None]
    return means, centred
