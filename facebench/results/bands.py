"""Binning a column of numbers into bands with round edges.

There are about ten bands of one round width. If one of them would hold over 60% of the samples,
there are five bands of rounded quantiles instead. Bands are cut from all samples, so they are the
same in every setting.
"""

from itertools import pairwise

import numpy as np

from facebench.base.kinds import FloatArray, IntArray

_MOST_BANDS = 10
_TAIL = 0.01
"""The fraction of samples at each end that has no say in the bands' width."""


def _text(value: float) -> str:
    """Write a number as short as it can be, and a whole one without a point."""
    return f"{value:z.15g}"


def bands_of(numbers: FloatArray) -> tuple[list[str], IntArray]:
    """Return the bands' names, and the band of each of the finite `numbers`.

    A band includes its lower edge. The outer two take whatever lies beyond them.
    """
    whole = bool(np.all(numbers == numbers.round()) and np.abs(numbers).max() < 1e15)
    step = float(np.gcd.reduce(numbers.astype(np.int64))) if whole else 0.0
    edges = _even_edges(numbers, step)
    if np.bincount(np.searchsorted(edges, numbers, "right")).max() > 0.6 * len(numbers):
        edges = _quantile_edges(numbers, step)
    if whole:
        ends = zip([numbers.min(), *edges], [*(edges - step), numbers.max()], strict=True)
        names = [" to ".join(dict.fromkeys(map(_text, pair))) for pair in ends]
    else:
        texts = list(map(_text, edges))
        inner = [f"{low} to <{high}" for low, high in pairwise(texts)]
        names = [f"under {texts[0]}", *inner, f"{texts[-1]} and over"]
    return names, np.searchsorted(edges, numbers, "right")


def _even_edges(numbers: FloatArray, step: float) -> FloatArray:
    """Return multiples of a round width. Numbers on a grid get a multiple of its `step`."""
    low, high = np.quantile(numbers, [_TAIL, 1 - _TAIL], method="nearest")
    if low == high:
        return np.empty(0)
    least = (high - low) / (_MOST_BANDS - 1) / (step or 1)
    widths = 10.0 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    width = max(widths[widths >= least][0] * (step or 1), step)
    multiples = np.arange(np.floor(low / width) + 1, np.floor(high / width) + 1)
    return _inside(np.array([float(f"{edge:.15g}") for edge in multiples * width]), numbers)


def _quantile_edges(numbers: FloatArray, step: float) -> FloatArray:
    """For skewed numbers: return the distinct values' quintiles, rounded as far as they differ."""
    quintiles = np.quantile(np.unique(numbers), [0.2, 0.4, 0.6, 0.8], method="nearest")
    for digits in range(1, 18):
        edges = np.array([float(f"{edge:.{digits}g}") for edge in quintiles])
        edges = _inside(np.ceil(edges / step) * step if step else edges, numbers)
        if len(edges) == len(quintiles):
            break
    return edges


def _inside(edges: FloatArray, numbers: FloatArray) -> FloatArray:
    return np.unique(edges[(numbers.min() < edges) & (edges <= numbers.max())])
