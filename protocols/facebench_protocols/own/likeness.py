"""Finding the pairs of pictures that show one shot: a cheap screen, then a careful check.

Each picture is aligned with the five whose outlines are most like its own. Their tones are matched,
and their detail is compared where it differs most. Past 2,048 pictures, a picture meets only those
of its class and those of like outline.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates

from facebench import FloatArray, Pictures
from facebench.base import Array, BoolArray, IntArray

SIDE = 64
"""The side at which pictures are compared."""

_SKETCH = 12
_BLOCK = 2048
_NEIGHBOURS = 5
_LEAST_CORRELATION = 0.85
_LEAST_CONTRAST = 1.0
_BATCH = 128
_STEPS = 3
_LARGEST_MOTION = 0.3
_PATCHES = 8

# The share of each side that is ignored, since a rotation or a shift changes its content.
_MARGIN = 0.06

# How fine the detail of a sharp picture is at the last level; see `_blurriness`.
_SHARP = 0.3

# What a copy may have kept of a picture: the starts and ends of its rows and columns.
_VIEWS = (
    ((0, 1), (0, 1)),
    ((0.07, 0.93), (0.07, 0.93)),
    *product([(0, 0.92), (0.08, 1)], repeat=2),
)

# Each level's side, and the mismatch past which a pair is dropped there.
_LEVELS = ((16, 0.35), (32, 0.15), (SIDE, np.inf))


def similar_pairs(pictures: Pictures, rows: IntArray, labels: Array, sought: IntArray) -> IntArray:
    """Pair each of some pictures with the few whose outlines are most like its own.

    Parameters
    ----------
    pictures : (n, height, width)
    rows : (m,), the pictures to search
    labels : (n,). In a large set, a picture meets those of its class and those of like outline.
    sought : those of `rows` whose neighbours are wanted

    Returns
    -------
    (n_pairs, 2), each pair once
    """
    sketches = np.empty((len(rows), len(_VIEWS), _SKETCH**2), np.float16)
    for start in range(0, len(rows), _BATCH):
        sketches[start : start + _BATCH] = _sketches(pictures[rows[start : start + _BATCH]])
    blocks = list(_cells(sketches[:, 0], np.arange(len(rows))))
    if len(blocks) > 1:
        order = np.argsort(labels[rows], kind="stable")
        blocks += [order[i : i + _BLOCK // 2] for i in range(0, len(order), _BLOCK // 4)]
    asking = np.isin(rows, sought)
    pairs = np.concatenate(
        [
            rows[block[_neighbours(sketches[block], np.flatnonzero(asking[block]))]]
            for block in blocks
        ]
    )
    return np.unique(np.sort(pairs, axis=1), axis=0)


def mismatch(pictures: Pictures, pairs: IntArray) -> FloatArray:
    """Measure how far each pair is from being one shot, once place, scale and tone are matched.

    It uses any threads that joblib has been given.

    Parameters
    ----------
    pictures : (n, height, width)
    pairs : (n_pairs, 2)

    Returns
    -------
    (n_pairs,): 0 for identical pictures, and infinite for those that differ even in outline.
    """
    mismatches = np.full(len(pairs), np.inf)
    used, places = np.unique(pairs, return_inverse=True)
    places, coarsest = places.reshape(-1, 2), _LEVELS[0][0]
    # Most pairs end at the first level, and a picture is in several.
    outlines = np.empty((len(used), coarsest, coarsest), np.float32)
    for start in range(0, len(used), _BATCH):
        batch = slice(start, start + _BATCH)
        outlines[batch] = _smoothed(pictures[used[batch]], coarsest)

    def measure(remaining: IntArray) -> None:
        motion = np.zeros((len(remaining), 5), np.float32)
        for side, most in _LEVELS:
            if side == coarsest:
                first, second = outlines[places[remaining].T]
            else:
                rows, positions = np.unique(pairs[remaining], return_inverse=True)
                first, second = _smoothed(pictures[rows], side)[positions.reshape(-1, 2).T]
            motion = _aligned(first, second, motion)
            values = _worst_patch(first, *_moved(second, motion))
            if side == SIDE:
                values *= np.minimum(_blurriness(first), _blurriness(second))
            close = values <= most
            remaining, motion, values = remaining[close], motion[close], values[close]
            if not len(remaining):
                break
        mismatches[remaining] = values

    starts = range(0, len(pairs), _BATCH)
    batches = (np.arange(start, min(start + _BATCH, len(pairs))) for start in starts)
    Parallel(require="sharedmem")(map(delayed(measure), batches))
    return mismatches


def _smoothed(pictures: Pictures, side: int) -> Array:
    images = (Image.fromarray(picture.astype(np.float32)) for picture in pictures)
    small = np.array([image.resize((side, side), Image.Resampling.BICUBIC) for image in images])
    return np.asarray(gaussian_filter(small, 0.8, axes=(1, 2), truncate=2.5))


def _sketches(pictures: Pictures) -> Array:
    """Return each view's outline as a unit vector, or as zeros if the picture is flat."""
    _, height, width = pictures.shape
    values = pictures.astype(np.float32)
    views = [_shrinking(height, *y) @ values @ _shrinking(width, *x).T for y, x in _VIEWS]
    sketches = np.stack(views, axis=1).reshape(len(pictures), len(_VIEWS), -1)
    sketches -= sketches.mean(axis=2, keepdims=True)
    contrast = sketches.std(axis=2, keepdims=True)
    return np.asarray(sketches / np.where(contrast < _LEAST_CONTRAST, np.inf, contrast * _SKETCH))


def _shrinking(length: int, start: float, end: float) -> Array:
    """Make the matrix that blurs a stretch of pixels into `_SKETCH` values."""
    step = length * (end - start) / _SKETCH
    centres = length * start + step * (np.arange(_SKETCH) + 0.5)
    weights = np.exp(-(((np.arange(length) + 0.5 - centres[:, None]) / step) ** 2))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) + 1e-9, np.float32)


def _cells(sketches: Array, rows: IntArray) -> Iterator[IntArray]:
    """Halve a set along its principal axis until each part fits a block."""
    if len(rows) <= _BLOCK:
        yield rows
        return
    sample = sketches[rows[:: 1 + len(rows) // 1000]]
    axis = np.linalg.eigh(np.cov(sample.T))[1][:, -1].astype(np.float32)
    for half in np.array_split(rows[np.argsort(sketches[rows] @ axis, kind="stable")], 2):
        yield from _cells(sketches, half)


def _neighbours(sketches: Array, asking: IntArray) -> IntArray:
    whole, *parts = np.ascontiguousarray(sketches.swapaxes(0, 1), np.float32)
    # A cropped copy finds its original, by the view of the original that it shows.
    correlations = whole[asking] @ whole.T
    for part in parts:
        np.maximum(correlations, whole[asking] @ part.T, out=correlations)
    rows, pairs = np.arange(len(asking)), []
    correlations[rows, asking] = -1
    for _ in range(_NEIGHBOURS):
        best = correlations.argmax(axis=1)
        close = correlations[rows, best] >= _LEAST_CORRELATION
        pairs.append(np.column_stack([asking, best])[close])
        correlations[rows, best] = -1
    return np.concatenate(pairs)


def _flows(side: int) -> Array:
    """Return each pixel's move, (2, 5, side²), under two shifts, two scales and a tilt."""
    y, x = np.indices((side, side), np.float32).reshape(2, -1) - (side - 1) / 2
    half, zero = np.full_like(x, side / 2), np.zeros_like(x)
    return np.array([[half, zero, y, zero, x], [zero, half, zero, x, -y]])


def _moved(pictures: Array, motion: Array) -> tuple[Array, BoolArray]:
    """Warp pictures, and mark the pixels that come from well within them."""
    count, side, _ = pictures.shape
    places = (motion @ _flows(side)).reshape(2, count, side, side)
    places += np.indices((side, side), np.float32)[:, None]
    edge = round(_MARGIN * side)
    inside = ((places > edge - 0.5) & (places < side - edge - 0.5)).all(axis=0)
    inside &= np.pad(np.ones((side - 2 * edge,) * 2, bool), edge)
    places = places.clip(0, side - 1)
    places[0] += side * np.arange(count)[:, None, None]
    return map_coordinates(pictures.reshape(-1, side), places, order=1, mode="nearest"), inside


def _aligned(first: Array, second: Array, motion: Array) -> Array:
    """Refine the motion that lays `second` on `first` (Lucas and Kanade 1981)."""
    count, side, _ = first.shape
    down, right = _flows(side)
    for _ in range(_STEPS):
        moved, inside = _moved(second, motion)
        target, toned = _match_tones(first, moved, inside)
        dy, dx = (slope.reshape(count, 1, -1) for slope in np.gradient(target + toned, axis=(1, 2)))
        slopes = (dy * down + dx * right) * (inside.reshape(count, 1, -1) / np.float32(2))
        step = _solved(slopes, (target - toned).reshape(count, -1))
        motion = (motion + step).clip(-_LARGEST_MOTION, _LARGEST_MOTION)
    return motion


def _match_tones(first: Array, second: Array, inside: BoolArray) -> tuple[Array, Array]:
    """Match the darker picture's tones to the brighter, whose highlights may be clipped."""
    swap = ((first - second) * inside).sum(axis=(1, 2), keepdims=True) < 0
    bright, dark = np.where(swap, second, first), np.where(swap, first, second)
    x = dark.reshape(len(dark), -1)
    x = (x - x.mean(axis=1, keepdims=True)) / (x.std(axis=1, keepdims=True) + 1e-3)
    powers = np.stack([np.ones_like(x), x, x * x, x * x * x], axis=1)
    curve = _solved(powers * inside.reshape(len(x), 1, -1), bright.reshape(len(x), -1))
    toned = (curve[:, None] @ powers).reshape(dark.shape)
    return np.where(swap, toned, bright), np.where(swap, bright, toned)


def _solved(terms: Array, values: Array) -> Array:
    """Fit (n, n_pixels) values as sums of (n, n_terms, n_pixels) terms, by least squares."""
    normal = (terms @ terms.mT).astype(float)
    ridge = 1e-6 * np.trace(normal, axis1=1, axis2=2)[:, None, None] + 1e-6
    weights = np.linalg.solve(normal + ridge * np.eye(terms.shape[1]), terms @ values[..., None])
    return weights[..., 0].astype(np.float32)


def _worst_patch(first: Array, second: Array, inside: BoolArray) -> FloatArray:
    """Compare detail where it differs most, since a shared background would hide a turned head."""
    count, side, _ = first.shape
    a, b = (
        np.array(np.gradient(toned, axis=(1, 2))) for toned in _match_tones(first, second, inside)
    )
    shape = (count, _PATCHES, side // _PATCHES, _PATCHES, side // _PATCHES)

    def by_patch(energy: Array) -> Array:
        cells = (energy.sum(axis=0) * inside).reshape(shape).mean(axis=(2, 4))
        return np.asarray(
            cells[:, 1:, 1:] + cells[:, :-1, 1:] + cells[:, 1:, :-1] + cells[:, :-1, :-1]
        )

    difference, detail = by_patch((a - b) ** 2), by_patch(a * a + b * b) / 2
    usual = detail.mean(axis=(1, 2), keepdims=True)
    return np.asarray(((difference + 1e-3) / (detail + usual + 1e-3)).max(axis=(1, 2)), float)


def _blurriness(pictures: Array) -> FloatArray:
    """Say how much closer a match must be, from 1 up, since blur makes distinct photos alike."""
    slope, curvature = (
        sum((np.diff(pictures, order, axis) ** 2).mean(axis=(1, 2)) for axis in (1, 2))
        for order in (1, 2)
    )
    return np.asarray(np.maximum(1, _SHARP * slope / (curvature + 1e-6)) ** 1.5)
