"""A linear dynamic model for each sample on its own (Doretto, Chiuso, Wu and Soatto 2003)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from facebench import Citation, FloatArray, ParameterError
from facebench.base import Array

DORETTO_2003 = Citation(
    "Doretto, Chiuso, Wu and Soatto 2003, Dynamic textures",
    """@article{doretto2003dynamic,
  author = {Doretto, Gianfranco and Chiuso, Alessandro and Wu, Ying Nian and Soatto, Stefano},
  title = {Dynamic Textures},
  journal = {International Journal of Computer Vision},
  volume = {51},
  number = {2},
  pages = {91--109},
  year = {2003}
}""",
)

# A singular value below this share of the whole is the rounding of float32 features.
_NOISE = 1e-5

_BLOCK = 16
"""So few sequences stay in the processor's cache."""


@dataclass(frozen=True)
class OwnModels:
    """y[j] = C x[j] + the sample's mean, and x[j+1] = A x[j] + noise."""

    observation: FloatArray
    """(count, n_features + order, order): C, with orthonormal columns.

    A state that a sample doesn't use, as in a flat picture or a short clip, gets an axis of its own
    after the features. Equal samples so stay equal, and no arbitrary direction enters a distance.
    """

    states: FloatArray
    """(count, n_steps, order)."""

    transition: FloatArray
    """(count, order, order): A."""


def choose_order(part: str, order: int | None, usual: int, sequences: Array) -> int:
    """Check an order that the user set, or else give the usual one, lowered for short sequences."""
    _, n_steps, n_features = sequences.shape
    # Centring leaves n − 1 dimensions, and at that order A would fit any sequence exactly.
    limit = min(n_steps - 2, n_features)
    if limit < 1:
        raise ParameterError(f"{part} needs sequences of at least 3 steps, not {n_steps}.")
    if order is not None and order > limit:
        raise ParameterError(
            f"{part}.order={order} is too high for sequences of {n_steps} steps and {n_features} "
            f"features. Set it to {limit} or less, or leave it out."
        )
    return order or min(usual, limit)


def fit_own_models(sequences: Array, order: int) -> OwnModels:
    """Take C and the states from each centred sequence's SVD, and A by least squares.

    Parameters
    ----------
    sequences : (count, n_steps, n_features)
    """
    count, n_steps, n_features = sequences.shape
    observation = np.zeros((count, n_features + order, order), np.float32)
    courses, lengths = np.empty((count, n_steps, order)), np.empty((count, 1, order))
    for block, centred, products, floor in _centred_blocks(sequences):
        squares, vectors = np.linalg.eigh(products)
        squares, vectors = squares[:, None, : -order - 1 : -1], vectors[:, :, : -order - 1 : -1]
        used = squares > floor[:, None]
        courses[block], lengths[block] = vectors * used, np.sqrt(np.where(used, squares, 1))
        observation[block, :n_features] = centred.mT @ (courses[block] / lengths[block])
        observation[block, n_features:] = np.eye(order) * ~used
    # The courses are orthonormal, so without their last step v their products are I − v vᵀ. They
    # are centred too, so ‖v‖² ≤ 1 − 1 / n, and Sherman and Morrison's inverse is safe.
    last, lagged = courses[:, -1:], courses[:, :-1].mT @ courses[:, 1:]
    lagged += last.mT @ (last @ lagged) / (1 - last @ last.mT)
    return OwnModels(observation, courses * lengths, (lagged * lengths / lengths.mT).mT)


def state_power(sequences: Array, order: int) -> float:
    """Return the mean square of the states that `fit_own_models` would give."""
    total = 0.0
    for _, _, products, floor in _centred_blocks(sequences):
        squares = np.linalg.eigvalsh(products)[:, -order:]
        total += squares.sum(where=squares > floor)
    return float(total / (len(sequences) * sequences.shape[1] * order))


def without_rounding(divergences: FloatArray) -> FloatArray:
    """Put equal samples at zero, where float32 leaves a trace of either sign."""
    return np.where(divergences < 1e-4, 0, divergences)


def _centred_blocks(sequences: Array) -> Iterator[tuple[slice, FloatArray, FloatArray, FloatArray]]:
    """Yield some centred sequences, their steps' products, and the least eigenvalue that counts."""
    for start in range(0, len(sequences), _BLOCK):
        block = slice(start, start + _BLOCK)
        centred = sequences[block].astype(float)
        flat = centred.reshape(len(centred), 1, -1)
        floor = _NOISE**2 * np.vecdot(flat, flat)
        centred -= centred.mean(axis=1, keepdims=True)
        yield block, centred, centred @ centred.mT, floor
