"""The kernels on plain vectors: linear, Gaussian and exponential."""

import numpy as np

from facebench import DistanceKernel, FloatArray, Kernel
from facebench.base import Array

# Where ‖x − y‖² is under this share of ‖x‖² + ‖y‖², float32 products leave it too few digits.
_CANCELLED = 1e-3


def squared_distances(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return ‖x − y‖² for each pair, in the input's precision. Equal vectors give exactly zero.

    Parameters
    ----------
    left : (n_left, n_features)
    right : (n_right, n_features)

    Returns
    -------
    (n_left, n_right)
    """
    distances = left @ right.T
    right_squares = np.vecdot(right, right)
    for row, vector, square in zip(distances, left, np.vecdot(left, left), strict=True):
        squares = right_squares + square
        row[:] = squares - 2 * row
        close = (row < _CANCELLED * squares).nonzero()[0]
        if close.size:
            differences = right[close] - vector
            row[close] = np.vecdot(differences, differences)
    return distances


def _floats(vectors: Array) -> FloatArray:
    vectors = np.asarray(vectors)
    return np.ascontiguousarray(vectors, np.promote_types(vectors.dtype, np.float32))


class Linear(Kernel):
    """The dot product, over the total training variance.

    That scale gives a classifier's parameters one meaning on all features, wherever their origin
    lies.
    """

    name = "linear"
    definite = True

    def prepare(self, X: Array) -> FloatArray:
        return _floats(X)

    def pairwise(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return left @ right.T

    def paired(self, left: Array, right: Array) -> FloatArray:
        return np.asarray(np.vecdot(_floats(left), _floats(right)))

    def scale(self, training: FloatArray) -> float:
        square = float(np.mean(training.diagonal(), dtype=float))
        variance = square - float(training.mean(dtype=float))
        # Equal vectors leave only rounding, which must not be magnified.
        return variance if variance > 10 * np.finfo(training.dtype).eps * square else square or 1.0


class Rbf(DistanceKernel):
    """Gaussian: exp(−γ · squared Euclidean distance).

    Parameters
    ----------
    gamma
        γ, in units of 1 / (the median squared distance between training samples).
    """

    name = "rbf"
    definite = True

    def prepare(self, X: Array) -> FloatArray:
        return _floats(X)

    def pairwise(self, left: FloatArray, right: FloatArray) -> FloatArray:
        return squared_distances(left, right)


class Exponential(Rbf):
    """exp(−γ · Euclidean distance).

    Parameters
    ----------
    gamma
        γ, in units of 1 / (the median distance between training samples).
    """

    name = "exponential"

    def pairwise(self, left: FloatArray, right: FloatArray) -> FloatArray:
        distances = squared_distances(left, right)
        return np.sqrt(distances, out=distances)
