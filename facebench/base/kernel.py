"""Kernels, which compare samples in pairs."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Gt

from facebench.base.kinds import Array, FloatArray, Kind, Value
from facebench.base.part import Part

_MEDIAN_SAMPLES = 1024
_PAIRED_BLOCK = 32


class Kernel(Part):
    """Compares samples in a costly step and a cheap one, so that tuning repeats only the cheap one.

    The core calls `fit` on training samples, `prepare` on each side, then `pairwise`. It takes the
    `scale` of the training matrix, and calls `gram` for each candidate of `gram_parameters`.
    """

    takes: ClassVar[tuple[Kind, ...]] = ("vectors",)
    """The kinds of input that it accepts."""

    learns: ClassVar[bool] = False
    """Whether `fit` learns anything. If not, one matrix may serve all splits."""

    definite: ClassVar[bool] = False
    """Whether its Gram matrix is known to be positive semi-definite. If not, each is tested."""

    gram_parameters: ClassVar[tuple[str, ...]] = ()
    """The parameters that only `gram` reads."""

    def fit(self, X: Array) -> Self:
        """Fit on training samples.

        Parameters
        ----------
        X : (n_training, ...)
            Of a kind in `takes`.
        """
        return self

    def prepare(self, X: Array) -> Any:
        """Precompute what depends on one sample at a time.

        Parameters
        ----------
        X : (n_samples, ...)
            Of a kind in `takes`.

        Returns
        -------
        object
            Whatever `pairwise` takes. By default, `X`.
        """
        return X

    def pairwise(self, left: Any, right: Any) -> FloatArray:
        """Compare every sample of one set with every sample of another.

        Parameters
        ----------
        left, right
            Outputs of `prepare`. ``left is right`` when a set is compared with itself, which allows
            half of the work to be skipped.

        Returns
        -------
        (n_left, n_right)
            Similarities or distances, which `gram` turns into kernel values.
        """
        raise NotImplementedError

    def paired(self, left: Array, right: Array) -> FloatArray:
        """Compare samples row by row.

        Override this if there is a cheaper way than computing small blocks of `pairwise`.

        Parameters
        ----------
        left, right : (n_pairs, ...)
            Samples that aren't prepared yet.

        Returns
        -------
        (n_pairs,)
            The diagonal of `pairwise`.
        """
        blocks = (
            slice(start, start + _PAIRED_BLOCK) for start in range(0, len(left), _PAIRED_BLOCK)
        )
        matrices = (self.pairwise(self.prepare(left[b]), self.prepare(right[b])) for b in blocks)
        return np.concatenate([np.diagonal(matrix) for matrix in matrices])

    def diagonal(self, X: Array) -> FloatArray:
        """Compare each sample with itself.

        Parameters
        ----------
        X : (n_samples, ...)
            Samples that aren't prepared yet.

        Returns
        -------
        (n_samples,)
            The diagonal of their `pairwise` matrix.
        """
        return self.paired(X, X)

    def scale(self, training: FloatArray) -> float:
        """Estimate the scale with which `gram` returns entries of order 1.

        Parameters
        ----------
        training : (n_training, n_training)
            The training set's `pairwise` matrix.

        Returns
        -------
        float
            Positive.
        """
        return 1.0

    def gram(self, pairwise: FloatArray, scale: float) -> FloatArray:
        """Turn a pairwise matrix into a Gram matrix, element-wise.

        Parameters
        ----------
        pairwise : (n_left, n_right)
            Must not be modified.
        scale
            From `scale`.

        Returns
        -------
        (n_left, n_right)
            Higher is more similar.
        """
        return pairwise / scale


class DistanceKernel(Kernel):
    """The kernel exp(−γ d), where `pairwise` returns the distance d.

    Parameters
    ----------
    gamma
        γ, in units of 1 / (median training distance).
    """

    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (0.25, 0.5, 1.0, 2.0, 4.0)}
    gram_parameters = ("gamma",)

    def __init__(self, gamma: Annotated[float, Gt(0)] = 1.0) -> None:
        self.gamma = gamma

    def diagonal(self, X: Array) -> FloatArray:
        return np.zeros(len(X), np.float32)

    def scale(self, training: FloatArray) -> float:
        # Evenly spaced rows estimate the median well, and avoid a sorted copy of a large matrix.
        rows = np.arange(0, len(training), math.ceil(len(training) / _MEDIAN_SAMPLES))
        distances = training[rows][np.arange(len(training)) != rows[:, None]]
        distances = distances[distances > 0]
        return float(np.median(distances)) if distances.size else 1.0

    def gram(self, pairwise: FloatArray, scale: float) -> FloatArray:
        exponents = pairwise * (-self.gamma / scale)
        np.exp(exponents, out=exponents)
        return exponents
