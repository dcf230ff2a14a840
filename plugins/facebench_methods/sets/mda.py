"""Manifold discriminant analysis (Wang and Chen 2009).

One graph joins the frames within each patch, and another joins each patch's frames to those of the
nearest patches of other classes. The discriminants maximise the second graph's Laplacian scatter
against the first's plus a ridge. All are kept, each weighted by the root of its ratio.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from annotated_types import Ge, Gt
from scipy import linalg

from facebench import FloatArray, InputError, Representation
from facebench.base import Array, CustomKind, IntArray, Kind, Value, object_array
from facebench_methods.angles import class_numbers
from facebench_methods.kernels.euclidean import squared_distances
from facebench_methods.literature import WANG_2009
from facebench_methods.representations.pca import principal_axes
from facebench_methods.representations.pixels import Pixels, pixel_vectors
from facebench_methods.sets.local_models import (
    NEIGHBOURS,
    NONLINEARITY,
    linear_patches,
    sample_frames,
)

LOCAL_MEANS = CustomKind("local-means", ndim=1)
"""(n,) of objects, each (n_patches, 1, n_features). The middle axis tells them from sets."""

_PCA_FRAMES = 1500
"""The principal axes are those of at most this many training frames, evenly spaced."""


def between_class_pairs(means: FloatArray, classes: IntArray, neighbours: int) -> IntArray:
    """Join each local model to the nearest ones of other classes.

    Parameters
    ----------
    means : (n_patches, n_features)
    classes : (n_patches,)

    Returns
    -------
    (n_pairs, 2)
        Each pair once.
    """
    pairs = []
    for number in np.unique(classes):
        own, others = np.flatnonzero(classes == number), np.flatnonzero(classes != number)
        distances = squared_distances(means[own], means[others])
        nearest = others[np.argsort(distances, axis=1, kind="stable")[:, :neighbours]]
        pairs.append(np.column_stack([own.repeat(nearest.shape[1]), nearest.ravel()]))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def graph_scatter(
    patches: Sequence[FloatArray], pairs: Iterable[Sequence[int]], heat: float
) -> FloatArray:
    """Return Σ w (x − y)(x − y)ᵀ / Σ w, with w = exp(−‖x − y‖² / heat), from the graph's Laplacian.

    Parameters
    ----------
    patches : each (n_members, n_features)
    pairs
        Each joins every frame x of one patch to every other frame y of another, or of itself.

    Returns
    -------
    (n_features, n_features)
    """
    laplacian = [np.zeros_like(patch) for patch in patches]  # the rows of L X
    total = 0.0
    for i, j in pairs:
        x, y = patches[i], patches[j]
        squares = np.vecdot(x, x)[:, None] + np.vecdot(y, y) - 2 * x @ y.T
        weights = np.exp(-squares / heat)
        if i == j:
            np.fill_diagonal(weights, 0)
        laplacian[i] += weights.sum(axis=1)[:, None] * x - weights @ y
        laplacian[j] += weights.sum(axis=0)[:, None] * y - weights.T @ x
        total += weights.sum()
    scatter = sum(patch.T @ rows for patch, rows in zip(patches, laplacian, strict=True))
    return np.asarray(scatter / (total or 1))


class Mda(Representation):
    """MDA: a set's local means, projected so that neighbouring classes lie apart.

    A set is split into nearly linear patches, as for `mmd`. The projection spreads the frames of
    neighbouring patches of different classes, and draws those of one patch together. `mmd` follows
    it, and takes the closest pair of means. It reads clips as `pixels` does.

    Parameters
    ----------
    components
        The most principal components to keep beforehand.
    ridge
        What is added to the scatter within patches, in units of the mean eigenvalue of the
        scatter between all frames.
    between_neighbours
        How many nearest patches of other classes each patch is joined to.
    neighbours
        How many nearest frames each is joined to, at least, for geodesic distances.
    nonlinearity
        A patch is split while its mean ratio of geodesic to straight distance is over this.
    """

    name = "mda"
    takes = ("sets", "clips")
    gives = (LOCAL_MEANS,)
    learns = "labels"
    citations = (WANG_2009,)
    candidates: ClassVar[Mapping[str, Sequence[Value]]] = {"ridge": (0.1, 1.0)}

    def __init__(
        self,
        components: Annotated[int, Ge(1)] = 300,
        ridge: Annotated[float, Ge(1e-6)] = 1.0,
        between_neighbours: Annotated[int, Ge(1)] = 10,
        neighbours: Annotated[int, Ge(1)] = NEIGHBOURS,
        nonlinearity: Annotated[float, Gt(1)] = NONLINEARITY,
    ) -> None:
        self.components = components
        self.ridge = ridge
        self.between_neighbours = between_neighbours
        self.neighbours = neighbours
        self.nonlinearity = nonlinearity

    def steps(self, given: Kind, wanted: Kind) -> Sequence[Representation]:
        return (self,) if given == "sets" else (Pixels(), self)

    def fit(self, X: Array, y: Array | None = None) -> Self:
        if y is None:
            raise InputError("Discriminant analysis needs labels. Pass them to fit, as y.")
        sets = list(map(_as_vectors, X))
        principal = self._fit_pca(sets)
        patches, classes = [], []
        for frames, number in zip(sets, class_numbers(np.asarray(y)), strict=True):
            reduced = ((frames - self.mean_) @ principal).astype(float)
            for members in linear_patches(frames, self.neighbours, self.nonlinearity):
                patches.append(reduced[members])
                classes.append(number)
        size = principal.shape[1]
        heat = 2 * np.concatenate(patches).var(axis=0).sum() or 1.0
        means = np.array([patch.mean(axis=0) for patch in patches])
        pairs = between_class_pairs(means, np.array(classes), self.between_neighbours)
        between = graph_scatter(patches, pairs, heat)
        within = graph_scatter(patches, [(i, i) for i in range(len(patches))], heat)
        ratios, vectors = linalg.eigh(between, within + self.ridge * heat / size * np.eye(size))
        # Weighting the discriminants does better than dropping the weak ones, and needs no number.
        self.axes_ = principal @ (vectors * np.sqrt(ratios.clip(0))).astype(np.float32)
        return self

    def transform(self, X: Array) -> Array:
        return object_array([self._local_means(_as_vectors(frames)) for frames in X])

    def _fit_pca(self, sets: Sequence[FloatArray]) -> FloatArray:
        """Set the mean, and return the (n_features, n_components) principal axes."""
        some = sample_frames(sets, _PCA_FRAMES).astype(float)
        mean = some.mean(axis=0)
        self.mean_ = mean.astype(np.float32)
        some -= mean
        count = max(1, min(self.components, len(some) - 1, some.shape[1]))
        return principal_axes(some, count).astype(np.float32)

    def _local_means(self, frames: FloatArray) -> FloatArray:
        patches = linear_patches(frames, self.neighbours, self.nonlinearity)
        means = np.array([frames[members].mean(axis=0) for members in patches])
        return np.asarray((means - self.mean_) @ self.axes_)[:, None]


def _as_vectors(frames: Array) -> FloatArray:
    return pixel_vectors(frames) if np.ndim(frames) == 3 else np.asarray(frames, np.float32)
