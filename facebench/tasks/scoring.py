"""Score predictions. No stage before this sees a test target."""

from collections.abc import Mapping, Sequence

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.base.metrics import AnyMeasure, PairMeasure, Prediction
from facebench.base.samples import Samples, Split
from facebench.errors import PluginError, blaming

BUCKETS = 512


def measure(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
) -> Mapping[str, FloatArray]:
    """Return each metric's value for each test sample."""
    measured = {}
    for metric in (metric for metric in metrics if not isinstance(metric, PairMeasure)):
        with blaming(f"the metric {metric.name}"):
            values = np.asarray(metric.values(samples, split, prediction), dtype=float)
        if values.shape != (len(split.test),):
            raise PluginError(
                f"the metric {metric.name} returned shape {values.shape}; "
                f"expected ({len(split.test)},)"
            )
        measured[metric.name] = values
    return measured


def measure_pairs(
    metrics: Sequence[AnyMeasure], samples: Samples, split: Split, prediction: Prediction
) -> tuple[dict[str, FloatArray], dict[str, FloatArray]]:
    """Return `Outcome.values` and `Outcome.shared` for scored pairs.

    Leaving a person out takes away every pair that they are in, so a pair of two people adds its
    influence to both. The variance then counts that pair's own noise twice. To subtract it
    again, the influences are also summed, with random signs, in buckets by their two people: a
    count sketch, whose squares add up to that part, for one method or for a difference of two.
    """
    from sklearn.utils import murmurhash3_32

    pairs, test = prediction.pairs, np.asarray(split.test)
    assert pairs is not None
    assert samples.units is not None
    units = np.unique(samples.units, return_inverse=True)[1]
    first, second = units[pairs.left], units[pairs.right]
    apart = first != second
    hashes = murmurhash3_32(np.minimum(first, second).astype(np.int32)) + np.maximum(
        first, second
    ).astype(np.int32)
    hashes = murmurhash3_32(hashes, seed=1, positive=True)
    buckets, signs = hashes % BUCKETS, apart * np.where(hashes // BUCKETS % 2, 1, -1)
    values, sketches = dict(measure(metrics, samples, split, prediction)), {}
    for metric in (metric for metric in metrics if isinstance(metric, PairMeasure)):
        with blaming(f"the metric {metric.name}"):
            score, influence = metric.influence(split, prediction)
        if np.isnan(score):
            values[metric.name] = np.full(len(test), np.nan)
            continue
        each = np.where(apart, influence, influence / 2)
        sums = sum(np.bincount(side, each, len(samples)) for side in (pairs.left, pairs.right))
        own = np.asarray(sums)[test]
        values[metric.name] = score + len(test) * (own - own.mean())
        sketches[metric.name] = np.bincount(buckets, signs * influence, BUCKETS).astype(np.float32)
    return values, sketches
