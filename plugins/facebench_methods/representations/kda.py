"""Kernel discriminant analysis: regularised linear discriminants in a kernel's feature space."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from annotated_types import Ge, Le

from facebench import FloatArray, Representation
from facebench.base import Array, Value
from facebench_methods.centring import centre_gram
from facebench_methods.literature import BAUDAT_2000
from facebench_methods.representations.lda import class_indicators, gram_discriminants
from facebench_methods.representations.pixels import Projection, as_vectors

_SAMPLES_AT_ONCE = 256


class _Products(Projection):
    """Each vector's products with the training vectors, and in a last column its own square.

    The training vectors are brought to zero mean and unit total variance, and others with them.
    """

    learns: ClassVar[Literal["samples", "labels"]] = "samples"

    def fit(self, X: Array, y: Array | None = None) -> Self:
        vectors = as_vectors(X)
        self.mean_ = vectors.mean(axis=0, dtype=float).astype(np.float32)
        self.training_ = vectors - self.mean_
        self.spread_ = float(np.sqrt(np.mean(np.vecdot(self.training_, self.training_)))) or 1.0
        self.training_ /= self.spread_
        return self

    def transform(self, X: Array) -> FloatArray:
        vectors = as_vectors(X) - self.mean_
        vectors /= self.spread_
        products = np.empty((len(vectors), len(self.training_) + 1), np.float32)
        np.matmul(vectors, self.training_.T, out=products[:, :-1])
        products[:, -1] = np.vecdot(vectors, vectors)
        return products


class _OnProducts(Representation):
    """What is left of a `Kda` after `_Products`."""

    takes = ("vectors",)
    learns = "labels"

    def __init__(self, kda: "Kda") -> None:
        self.kda = kda

    def fit(self, X: Array, y: Array | None = None) -> Self:
        self.squares_ = X[:, -1].copy()
        self.weights_, self.gram_means_ = _discriminants(self.kda, X, y)
        return self

    def transform(self, X: Array) -> FloatArray:
        return _project(self.kda, X, self.squares_, self.weights_, self.gram_means_)


class Kda(_Products):
    """Discriminants under `kernel`, which sees vectors of zero mean and unit total variance."""

    learns = "labels"
    citations = (BAUDAT_2000,)
    ridge: float

    def kernel(self, products: FloatArray, left: FloatArray, right: FloatArray) -> FloatArray:
        """Return the Gram matrix, given (n_left, n_right) dot products and each side's squares."""
        raise NotImplementedError

    def fit(self, X: Array, y: Array | None = None) -> Self:
        super().fit(X)
        # As in `tuning_steps`. BLAS would round the product of `training_` with itself differently.
        self.weights_, self.gram_means_ = _discriminants(self, super().transform(X), y)
        return self

    def transform(self, X: Array) -> FloatArray:
        squares = np.vecdot(self.training_, self.training_)
        return _project(self, super().transform(X), squares, self.weights_, self.gram_means_)

    def tuning_steps(self) -> Sequence[Representation]:
        return _Products(), _OnProducts(self)


def _discriminants(
    kda: Kda, products: FloatArray, y: Array | None
) -> tuple[FloatArray, FloatArray]:
    """Return the weights and the Gram matrix's means, from the training samples' `_Products`."""
    indicators, squares = class_indicators(y), products[:, -1].copy()
    means, centred = centre_gram(kda.kernel(products[:, :-1], squares, squares))
    weights = gram_discriminants(centred, indicators, kda.ridge)
    # Weights that sum to zero centre a new sample's row of the Gram matrix by themselves.
    return (weights - weights.mean(axis=0)).astype(np.float32), means.astype(np.float32)


def _project(
    kda: Kda, products: FloatArray, squares: FloatArray, weights: FloatArray, means: FloatArray
) -> FloatArray:
    """Return the features of some samples' `_Products`, given the training samples' squares."""
    features = np.empty((len(products), weights.shape[1]), np.float32)
    for start in range(0, len(products), _SAMPLES_AT_ONCE):
        rows = slice(start, start + _SAMPLES_AT_ONCE)
        gram = kda.kernel(products[rows, :-1], products[rows, -1], squares)
        gram -= means
        features[rows] = gram @ weights
    return features


class GaussianKda(Kda):
    """Kernel discriminants under a Gaussian kernel.

    Keeps one dimension fewer than there are classes. For pose, each distinct pose is a class.

    Parameters
    ----------
    gamma
        γ in exp(−γ d²), where d² is in units of its mean over the training samples.
    ridge
        What is added to the scatter within classes, in units of the mean eigenvalue of the total
        scatter.
    """

    name = "kda-gaussian"
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (0.1, 0.5, 3.0)}

    def __init__(
        self,
        gamma: Annotated[float, Ge(0.01)] = 0.5,
        ridge: Annotated[float, Ge(0.01)] = 0.1,
    ) -> None:
        self.gamma = gamma
        self.ridge = ridge

    def kernel(self, products: FloatArray, left: FloatArray, right: FloatArray) -> FloatArray:
        exponents = products - right / 2
        exponents -= left[:, None] / 2
        exponents *= self.gamma
        return np.exp(exponents, out=exponents)


class PolynomialKda(Kda):
    """Kernel discriminants under a polynomial kernel.

    Keeps one dimension fewer than there are classes. For pose, each distinct pose is a class.

    Parameters
    ----------
    degree
        p in (1 + γ x·y)ᵖ, where the training vectors have zero mean and unit total variance.
    gamma
        γ in the same.
    ridge
        What is added to the scatter within classes, in units of the mean eigenvalue of the total
        scatter.
    """

    name = "kda-polynomial"
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"gamma": (0.1, 1.0)}

    def __init__(
        self,
        degree: Annotated[int, Ge(1), Le(8)] = 3,
        gamma: Annotated[float, Ge(0.01), Le(10)] = 0.1,
        ridge: Annotated[float, Ge(0.01)] = 0.1,
    ) -> None:
        self.degree = degree
        self.gamma = gamma
        self.ridge = ridge

    def kernel(self, products: FloatArray, left: FloatArray, right: FloatArray) -> FloatArray:
        base = self.gamma * products
        base += 1
        # A general power takes many times as long as these few products.
        gram = base.copy()
        for _ in range(self.degree - 1):
            gram *= base
        return gram
