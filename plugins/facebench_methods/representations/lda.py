"""Regularised linear discriminants, or Fisherfaces (Belhumeur, Hespanha and Kriegman 1997).

The discriminants maximise wᵀ S_b w / wᵀ (S_w + λI) w. With Y the class indicators, scaled to unit
length, S_b = XᵀY YᵀX. So they lie in the span of the ridge regression (XᵀX + λI)⁻¹ XᵀY, and one
Cholesky solve leaves an eigenproblem that is only as large as the number of classes.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Ge
from scipy import linalg

from facebench import FloatArray, InputError
from facebench.base import Array, Value
from facebench_methods.angles import class_numbers
from facebench_methods.literature import BELHUMEUR_1997
from facebench_methods.representations.pca import principal_axes
from facebench_methods.representations.pixels import Projection, as_vectors

# A direction in which the classes explain less of the scatter than this is rounding.
_NEGLIGIBLE = 1e-6


def class_indicators(targets: Array | None) -> FloatArray:
    """Return Y, (n, n_classes): orthonormal columns, constant on one class and zero elsewhere."""
    if targets is None:
        raise InputError("Discriminant analysis needs labels. Pass them to fit, as y.")
    classes = class_numbers(np.asarray(targets))
    sizes = np.bincount(classes)
    return np.asarray((classes[:, None] == np.arange(len(sizes))) / np.sqrt(sizes))


def gram_discriminants(gram: FloatArray, indicators: FloatArray, ridge: float) -> FloatArray:
    """Find the discriminants as combinations of the training samples.

    Parameters
    ----------
    gram : (n, n)
        The products of the centred samples. It may be overwritten.
    indicators : (n, n_classes)
    ridge
        λ, in units of the mean of the scatter's n eigenvalues.

    Returns
    -------
    (n, n_classes − 1)
    """
    indicators = indicators - indicators.mean(axis=0)
    weights, penalty = _ridge_solve(gram, indicators, ridge)
    explained = indicators.T @ (indicators - penalty * weights)
    return weights @ _whitening(explained, len(gram))


def discriminants(centred: FloatArray, indicators: FloatArray, ridge: float) -> FloatArray:
    """Find the discriminants of (n, n_features) vectors, working on the shorter side.

    `ridge` is λ in units of the mean of the scatter's min(n, n_features) eigenvalues.

    Returns
    -------
    (n_features, min(n_classes − 1, n_features))
        By falling separation, and scaled so that (S_w + λI) / n becomes the identity.
    """
    count, n_features = centred.shape
    if count <= n_features:
        weights = gram_discriminants(centred @ centred.T, indicators, ridge)
        return centred.T @ weights.astype(centred.dtype)
    class_sums = centred.T @ indicators.astype(centred.dtype)
    weights, _ = _ridge_solve(centred.T @ centred, class_sums, ridge)
    return weights @ _whitening(class_sums.T @ weights, count)[:, :n_features]


def _ridge_solve(products: FloatArray, right: FloatArray, ridge: float) -> tuple[FloatArray, float]:
    """Return (P + λI)⁻¹ R and λ. P may be overwritten."""
    system = products.astype(float, copy=False)
    penalty = ridge * (max(np.trace(system), 0) / len(system) or 1.0)
    system[np.diag_indices_from(system)] += penalty
    # The transpose of a symmetric matrix is the order that LAPACK can overwrite.
    factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right, check_finite=False), penalty


def _whitening(explained: FloatArray, count: int) -> FloatArray:
    """Turn regression outputs into discriminants, given YᵀX (XᵀX + λI)⁻¹ XᵀY.

    Along its eigenvector of eigenvalue ρ, the outputs have the scatter ρ² between the classes, and
    ρ (1 − ρ) within them.
    """
    kept = max(1, len(explained) - 1)
    shares, vectors = np.linalg.eigh(explained)
    shares, vectors = shares[::-1][:kept], vectors[:, ::-1][:, :kept]
    within = np.where(shares > _NEGLIGIBLE, shares * np.maximum(1 - shares, 1e-12), np.inf)
    return np.asarray(vectors * np.sqrt(count / within))


class Lda(Projection):
    """Linear discriminants (Fisherfaces), regularised.

    Keeps one dimension fewer than there are classes. For pose, each distinct pose is a class.

    Parameters
    ----------
    components
        The most principal components to keep beforehand. None keeps all.
    ridge
        What is added to the scatter within classes, in units of the mean eigenvalue of the total
        scatter.
    """

    name = "lda"
    citations = (BELHUMEUR_1997,)
    learns = "labels"
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"ridge": (0.1, 1.0, 10.0)}

    def __init__(
        self,
        components: Annotated[int, Ge(1)] | None = None,
        ridge: Annotated[float, Ge(1e-3)] = 1.0,
    ) -> None:
        self.components = components
        self.ridge = ridge

    def fit(self, X: Array, y: Array | None = None) -> Self:
        vectors, indicators = as_vectors(X), class_indicators(y)
        self.mean_ = vectors.mean(axis=0, dtype=float).astype(np.float32)
        centred = vectors - self.mean_
        axes: FloatArray
        if self.components and self.components < min(centred.shape):
            principal = principal_axes(centred.astype(float), self.components)
            axes = principal @ discriminants(centred @ principal, indicators, self.ridge)
        else:
            axes = discriminants(centred, indicators, self.ridge)
        self.axes_ = axes.astype(np.float32)
        return self

    def transform(self, X: Array) -> FloatArray:
        return np.asarray((as_vectors(X) - self.mean_) @ self.axes_)
