"""The GIST descriptor (Oliva and Torralba 2001): pooled Gabor magnitudes of a normalised picture.

Each picture has products of its own, so no batch changes its result.
"""

import functools

import numpy as np
from scipy import ndimage

from facebench import FloatArray
from facebench.base import Array

FREQUENCIES = (0.3, 0.3 / 1.85, 0.3 / 1.85**2, 0.3 / 1.85**3)
"""Of the filters, in cycles a pixel."""

ORIENTATIONS = 8

ENVELOPE = 0.5
"""The standard deviation of a filter's Gaussian envelope, in wavelengths."""

CELLS = 4
"""Magnitudes are averaged on a grid with this many cells along each side of a patch."""

NEIGHBOURHOOD = 0.05
"""The standard deviation of the blur that defines local brightness, as a share of each side."""

CONTRAST_FLOOR = 0.2
"""Added to the local contrast, so that noise in flat areas isn't amplified."""


def normalise_contrast(pictures: Array) -> FloatArray:
    """Take the logarithm, remove the local mean and divide by the local contrast.

    Parameters
    ----------
    pictures : (n_pictures, height, width), with grey levels from 0 to 255

    Returns
    -------
    (n_pictures, height, width), float32
    """
    down, across = _blur(pictures.shape[1]).T, _blur(pictures.shape[2])
    logs = np.log1p(pictures, dtype=np.float32)
    # This changes nothing but the rounding: a flat picture becomes exactly zero.
    logs -= logs.max(axis=(1, 2), keepdims=True)
    detail = logs - down @ logs @ across
    return np.asarray(detail / (CONTRAST_FLOOR + np.sqrt(down @ np.square(detail) @ across)))


def patch_gist(normalised: FloatArray, side: int) -> FloatArray:
    """Return the square root of each filter's mean magnitude in each cell of each patch.

    The whole picture is filtered, mirrored at its edges, so a patch is padded by its neighbours.

    Parameters
    ----------
    normalised : (n_pictures, height, width), float32
    side : the number of patches along each side

    Returns
    -------
    (n_pictures, side², 512): patches row by row; then frequency, orientation and cell
    """
    from facebench_methods.loops.gabor import pooled_magnitudes

    count, height, width = normalised.shape
    cells = side * CELLS
    bands = pooled_magnitudes(normalised, _waves(), _pooling(height, cells))
    means = bands.reshape(count, -1, width) @ _pooling(width, cells)
    by_patch = means.reshape(count, -1, side, CELLS, side, CELLS).transpose(0, 2, 4, 1, 3, 5)
    return np.sqrt(by_patch.reshape(count, side * side, -1))


@functools.cache
def _waves() -> list[FloatArray]:
    """Return each frequency's row filters from 0° to 90°, as `pooled_magnitudes` takes them."""
    shares = np.cos(np.linspace(0, np.pi / 2, ORIENTATIONS // 2 + 1))
    waves = []
    for frequency in FREQUENCIES:
        envelope = _gaussian(ENVELOPE / frequency)
        half = envelope[len(envelope) // 2 :, None]
        phases = 2 * np.pi * frequency * np.outer(np.arange(len(half)), shares)
        waves.append(np.stack([half * np.cos(phases), half * np.sin(phases)], axis=2))
    return waves


@functools.cache
def _blur(size: int) -> FloatArray:
    """Return the matrix that mirrors a row and blurs it."""
    blurred = ndimage.convolve1d(np.eye(size), _gaussian(NEIGHBOURHOOD * size), mode="reflect")
    return np.asarray(blurred, np.float32)


def _gaussian(deviation: float) -> FloatArray:
    radius = int(np.ceil(3 * deviation))
    envelope = np.exp(-0.5 * (np.arange(-radius, radius + 1) / deviation) ** 2)
    return np.asarray(envelope / envelope.sum())


@functools.cache
def _pooling(size: int, cells: int) -> FloatArray:
    """Return the (size, cells) matrix that averages equal stretches, sharing pixels at borders."""
    borders = np.linspace(0, size, cells + 1)
    covered = np.clip(borders - np.arange(size)[:, None], 0, 1)
    return np.asarray(np.diff(covered) * cells / size, np.float32)
