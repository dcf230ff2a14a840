"""The compiled part of GIST. The lanes hold neighbouring pixels of a row.

A Gabor filter is a row filter times a column filter, each with a cosine and a sine part. The four
products of those parts give the filters at θ and at π − θ together. A cosine is even and a sine
odd, so the pixels on either side of the centre are added, or subtracted, before they are weighed.
"""

import numpy as np

from facebench import FloatArray
from facebench_methods.loops.lanes import (
    Lanes,
    Numbers,
    Vector,
    compiled,
    lane_count,
    loop,
    scratch,
)

_COS, _SIN = range(2)


def pooled_magnitudes(
    pictures: FloatArray, waves: list[FloatArray], pooling: FloatArray
) -> FloatArray:
    """Filter pictures, mirrored at their edges, and average the magnitudes over bands of rows.

    Parameters
    ----------
    pictures : (n_pictures, height, width)
    waves : for each frequency, (radius + 1, n_angles, 2): the cosine and the sine part of the row
        filters, from their centre outwards, at angles from 0° to 90° in equal steps. The column
        filters are the same in reverse order.
    pooling : (height, n_bands)

    Returns
    -------
    (n_pictures, n_frequencies, n_orientations, n_bands, width), with orientations from 0° to
    under 180°
    """
    count, height, width = pictures.shape
    lanes, angles = lane_count(), waves[0].shape[1]
    strips, margin = -(-width // lanes), max(map(len, waves)) - 1
    taps = np.concatenate(waves, dtype=np.float32)
    bounds = np.cumsum([0, *map(len, waves)], dtype=np.int64)
    taps[bounds[:-1]] /= 2  # the centre is added to itself
    columns = np.pad(np.arange(width), (margin, margin + strips * lanes - width), "symmetric")
    pooled = np.empty(
        (count, len(waves), 2 * angles - 2, pooling.shape[1], strips, lanes), np.float32
    )
    covered = pooling != 0
    _filter(
        pictures.take(columns, axis=2),
        np.pad(np.arange(height, dtype=np.int64), margin, "symmetric"),
        taps,
        bounds,
        np.ascontiguousarray(pooling.T),
        np.column_stack([covered.argmax(axis=0), height - covered[::-1].argmax(axis=0)]),
        scratch(np.float32, height, angles, 2),
        scratch(np.float32, height, 2 * angles - 2),
        pooled,
        margin=margin,
    )
    return pooled.reshape(*pooled.shape[:4], -1)[..., :width]


@compiled
def _filter(
    pictures: Numbers,
    mirrored: Numbers,
    taps: Numbers,
    bounds: Numbers,
    pooling: Numbers,
    reach: Numbers,
    halfway: Lanes,
    magnitudes: Lanes,
    pooled: Lanes,
    *,
    margin: int,
) -> None:
    count, frequencies, orientations, bands, strips = pooled.shape
    height, last, zero = pictures.shape[1], taps.shape[1] - 1, pooled.zero

    def parts(angle: int) -> list[int]:
        return [_COS] if angle == last else [_COS, _SIN]  # at 90°, a row has no wave

    def along_row(centre: Numbers, wave: Numbers, out: Lanes) -> None:
        places = [(angle, part) for angle in range(last + 1) for part in parts(angle)]
        sums = [zero] * len(places)
        for d in loop(0, wave.shape[0], carry=sums):
            before, after = centre.vectors(0 - d)[0], centre.vectors(d)[0]
            folded, weights = (before + after, before - after), wave[d]
            for index, place in enumerate(places):
                sums[index] += weights[place] * folded[place[1]]
        for place, total in zip(places, sums, strict=True):
            out[place] = total

    def along_column(rows: Numbers, wave: Numbers, angles: range, out: Lanes) -> None:
        places = [(a, x, y) for a in angles for x in parts(a) for y in parts(last - a)]
        sums = [zero] * len(places)
        for d in loop(0, wave.shape[0], carry=sums):
            above, below, weights = halfway[rows[0 - d]], halfway[rows[d]], wave[d]
            for index, (a, x, y) in enumerate(places):
                folded = above[a, x] + below[a, x] if y == _COS else above[a, x] - below[a, x]
                sums[index] += weights[last - a, y] * folded
        found = dict(zip(places, sums, strict=True))
        for a in angles:
            if a in (0, last):
                out[a] = _length(*(total for place, total in found.items() if place[0] == a))
                continue
            (cos_cos, cos_sin), (sin_cos, sin_sin) = (
                [found[a, x, y] for y in (_COS, _SIN)] for x in (_COS, _SIN)
            )
            out[a] = _length(cos_cos - sin_sin, sin_cos + cos_sin)
            out[orientations - a] = _length(cos_cos + sin_sin, sin_cos - cos_sin)

    for picture in loop(0, count):
        for f in loop(0, frequencies):
            wave = taps.part(bounds[f], bounds[f + 1] - bounds[f])
            for strip in loop(0, strips):
                for y in loop(0, height):
                    along_row(
                        pictures[picture, y, strip * lane_count() + margin :], wave, halfway[y]
                    )
                for y in loop(0, height):
                    for angles in (range(last // 2), range(last // 2, last + 1)):
                        along_column(mirrored[y + margin :], wave, angles, magnitudes[y])
                for band in loop(0, bands):
                    means = [zero] * orientations
                    for y in loop(reach[band, 0], reach[band, 1], carry=means):
                        share, row = pooling[band, y], magnitudes[y]
                        means[:] = [mean + share * row[o] for o, mean in enumerate(means)]
                    out = pooled[picture, f, :, band, strip]
                    for o, mean in enumerate(means):
                        out[o] = mean


def _length(real: Vector, imaginary: Vector) -> Vector:
    return (real * real + imaginary * imaginary).sqrt()
