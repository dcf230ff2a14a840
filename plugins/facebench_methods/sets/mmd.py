"""The manifold-manifold distance (Wang, Shan, Chen, Dai and Gao 2012).

Two local models are at the distance (1 − α) sin φ + α √(1 − mean cos²θ), where φ is the angle
between their means, and θ are the principal angles between their bases.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Gt, Le

from facebench import FloatArray
from facebench.base import BoolArray, IntArray
from facebench_methods.kernels.euclidean import squared_distances
from facebench_methods.literature import WANG_2009, WANG_2012
from facebench_methods.sets.local_models import (
    NEIGHBOURS,
    NONLINEARITY,
    VARIANCE,
    linear_patches,
    principal_weights,
)
from facebench_methods.sets.set_kernel import SetKernel, spans

# float32 leaves this much in a squared sine, and this share of a frame's square in a variance.
_SINE_ROUNDING, _VARIANCE_ROUNDING = 1e-5, 1e-9


@dataclass(frozen=True)
class LocalModels:
    """A set's patches. Their bases are kept as weights on the frames, which saves a copy."""

    means: FloatArray
    """(n_patches, n_features)"""

    frames: FloatArray | None = None
    """(n_frames, n_features), or None if the means are all that is known."""

    patches: Sequence[tuple[IntArray, FloatArray]] = ()
    """For each patch, its frames and their (n_axes, n_members) weights."""

    def __len__(self) -> int:
        return len(self.means) + sum(len(weights) for _, weights in self.patches)


def subspace_distances(left: Sequence[LocalModels], right: Sequence[LocalModels]) -> FloatArray:
    """Return √(1 − mean cos²θ) over the principal angles of each pair of local models.

    A model without a basis shares no direction with one that has a basis. Two without give NaN.

    Returns
    -------
    (n_left_patches, n_right_patches)
    """
    (left_axes, left_sizes), (right_axes, right_sizes) = _bases(left), _bases(right)
    # The squared cosines of the principal angles add up to the squared entries of UᵀV.
    squares = np.square(left_axes @ right_axes.T)
    sums = _sums(_sums(squares, left_sizes).T, right_sizes).T
    distances = _sine(sums / np.minimum.outer(left_sizes, right_sizes).clip(1))
    return np.where(np.add.outer(left_sizes, right_sizes) > 0, distances, np.nan)


def mean_distances(left: FloatArray, right: FloatArray) -> FloatArray:
    """Return the sine of the angle between each pair of vectors, and 1 beyond a right angle.

    Parameters
    ----------
    left : (n_left, n_features)
    right : (n_right, n_features)

    Returns
    -------
    (n_left, n_right)
    """
    left_lengths, right_lengths = (np.linalg.norm(side, axis=1) for side in (left, right))
    lengths = np.outer(left_lengths, right_lengths)
    cosines = (left @ right.T).clip(0) / np.where(lengths > 0, lengths, 1)
    return _sine(np.where(np.add.outer(left_lengths, right_lengths) > 0, cosines**2, 1))


def _sine(squared_cosines: FloatArray) -> FloatArray:
    return np.sqrt(np.where(squared_cosines < 1 - _SINE_ROUNDING, 1 - squared_cosines, 0))


def _bases(sets: Sequence[LocalModels]) -> tuple[FloatArray, IntArray]:
    """Stack the axes of all local models, and count those of each."""
    bases = [
        weights @ (own.frames[members] - mean)
        for own in sets
        if own.frames is not None
        for mean, (members, weights) in zip(own.means, own.patches, strict=True)
    ]
    return np.concatenate(bases), np.array(list(map(len, bases)))


def _sums(matrix: FloatArray, sizes: IntArray) -> FloatArray:
    """Add up runs of rows. Unlike ``np.add.reduceat``, this allows empty runs."""
    return np.stack([matrix[rows].sum(axis=0) for rows in spans(sizes)])


class Mmd(SetKernel[LocalModels]):
    """MMD: the distance between the closest local models of two sets of frames.

    A set is split into nearly linear patches, each with a mean and a PCA basis. After `mda`, which
    gives projected means and no bases, it is the Euclidean distance of the closest two means, and
    only `gamma` has an effect.

    Parameters
    ----------
    gamma
        γ in exp(−γ d), in units of 1 / (the median distance between training sets).
    alpha
        The weight of the distance between two bases. That between the means has 1 − alpha.
    neighbours
        How many nearest frames each is joined to, at least, for geodesic distances.
    nonlinearity
        A patch is split while its mean ratio of geodesic to straight distance is over this.
    variance
        The share of a patch's variance that its basis keeps.
    """

    name = "mmd"
    takes = ("sets", "local-means")
    citations = (WANG_2012, WANG_2009)

    def __init__(
        self,
        gamma: Annotated[float, Gt(0)] = 1.0,
        alpha: Annotated[float, Ge(0), Le(1)] = 0.5,
        neighbours: Annotated[int, Ge(1)] = NEIGHBOURS,
        nonlinearity: Annotated[float, Gt(1)] = NONLINEARITY,
        variance: Annotated[float, Gt(0), Le(1)] = VARIANCE,
    ) -> None:
        self.gamma = gamma
        self.alpha = alpha
        self.neighbours = neighbours
        self.nonlinearity = nonlinearity
        self.variance = variance

    def model(self, frames: FloatArray) -> LocalModels:
        if frames.ndim == 3:  # local means
            return LocalModels(frames[:, 0])
        means, patches = [], []
        for members in linear_patches(frames, self.neighbours, self.nonlinearity):
            mean = frames[members].mean(axis=0, dtype=float)
            centred = frames[members] - mean
            floor = _VARIANCE_ROUNDING * (mean @ mean + np.vdot(centred, centred) / len(members))
            means.append(mean)
            patches.append((members, principal_weights(centred @ centred.T, self.variance, floor)))
        return LocalModels(np.array(means, np.float32), frames, patches)

    def distances(
        self, left: Sequence[LocalModels], right: Sequence[LocalModels], wanted: BoolArray
    ) -> FloatArray:
        means = [np.concatenate([own.means for own in side]) for side in (left, right)]
        if left[0].frames is None:
            local = np.sqrt(squared_distances(*means))
        else:
            of_means, of_bases = mean_distances(*means), subspace_distances(left, right)
            # Two lone frames must not seem closer than larger patches, unless they are equal.
            of_bases = np.where(np.isnan(of_bases), of_means > 0, of_bases)
            local = (1 - self.alpha) * of_means + self.alpha * of_bases
        for axis, side in enumerate((left, right)):
            starts = [own.start for own in spans(len(own.means) for own in side)]
            local = np.minimum.reduceat(local, starts, axis)
        return local
