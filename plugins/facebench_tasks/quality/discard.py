"""The error-versus-discard curve (Grother and Tabassi 2007), and its partial area."""

import math
from collections.abc import Callable

import numpy as np

from facebench import FloatArray, Samples, Split, SplitMeasure
from facebench.base import Array, BoolArray, Prediction

STARTING_FNMR = 0.05
MOST_DISCARDED = 0.2


class DiscardCurve:
    """The curve of any subset of some images, whose genuine pairs are sorted once.

    The threshold is the quantile of the pairs' scores at the `STARTING_FNMR`. Pairs of equal
    quality are discarded together.

    A subset has another quantile, but the jackknife fails on a statistic that jumps as single pairs
    cross it. So the errors stay those of all pairs, and what a subset then has too few or too many
    is spread over the pairs near the threshold. That is the first-order effect of moving it.

    Parameters
    ----------
    pairs : (n_images,), object
        For each image, the (n_pairs, 2) quality and score of the pairs in which it comes first.
    """

    def __init__(self, pairs: Array) -> None:
        qualities, scores = np.concatenate(pairs).T
        self._images = np.repeat(np.arange(len(pairs)), list(map(len, pairs)))
        self._levels = np.unique(qualities, return_inverse=True)[1]
        low, threshold, high = np.quantile(scores, np.multiply((0.5, 1, 1.5), STARTING_FNMR))
        self._is_error = scores < threshold
        self._is_near = (low <= scores) & (scores <= high)

    def steps(self, kept: BoolArray) -> tuple[FloatArray, FloatArray]:
        """Return the share that is discarded at the start of each step, and the FNMR on it."""
        is_kept = kept[self._images]
        errors, near = self._is_error & is_kept, self._is_near & is_kept
        shortfall = self._is_error.mean() * is_kept.sum() - errors.sum()
        n_pairs, n_errors = (
            np.bincount(self._levels, weights)[::-1].cumsum()[::-1]
            for weights in (is_kept, errors + near * shortfall / max(near.sum(), 1))
        )
        return 1 - n_pairs / (n_pairs[0] or np.nan), n_errors / n_pairs.clip(1)

    def partial_area(self, kept: BoolArray) -> float:
        """Return the area under the steps, up to `MOST_DISCARDED`."""
        discarded, fnmr = self.steps(kept)
        return float(np.diff(discarded.clip(max=MOST_DISCARDED), append=MOST_DISCARDED) @ fnmr)


def _prepare(
    samples: Samples, split: Split, prediction: Prediction
) -> Callable[[BoolArray], float]:
    pairs = prediction.columns["pairs"]
    return DiscardCurve(pairs).partial_area if any(map(len, pairs)) else lambda kept: np.nan


PAUC = SplitMeasure(
    name="pauc",
    label="pAUC",
    unit="number",
    better="lower",
    highest=-STARTING_FNMR * math.log(1 - MOST_DISCARDED),  # if no error is discarded
    tolerance=2e-4,
    extra_digits=3,
    prepare=_prepare,
)
