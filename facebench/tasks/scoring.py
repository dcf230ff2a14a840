"""Score predictions against the test targets, in the parent process."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from facebench.base.kinds import FloatArray, IntArray
from facebench.base.metrics import AnyMeasure, PairMeasure, Prediction, SplitMeasure, jackknife
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import SubgroupValues
from facebench.base.samples import Samples, Split
from facebench.errors import PluginError, blaming
from facebench.tasks.error_rates import ERROR_RATES, MATCH_RATES

BUCKETS = 512

FEWEST_PAIRS = 10
"""Of each kind in a subgroup, for a metric that needs both genuine and impostor pairs."""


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
    lower = np.minimum(first, second).astype(np.int32)
    higher = np.maximum(first, second).astype(np.int32)
    hashes = murmurhash3_32(murmurhash3_32(lower) + higher, seed=1, positive=True)
    buckets, signs = hashes % BUCKETS, apart * np.where(hashes // BUCKETS % 2, 1, -1)
    values, sketches = dict(measure(metrics, samples, split, prediction)), {}
    for metric in (metric for metric in metrics if isinstance(metric, PairMeasure)):
        with blaming(f"the metric {metric.name}"):
            score, influence = metric.influence(split, prediction)
        if np.isnan(score):
            values[metric.name] = np.full(len(test), np.nan)
            continue
        per_side = np.where(apart, influence, influence / 2)
        sums = sum(np.bincount(side, per_side, len(samples)) for side in (pairs.left, pairs.right))
        per_sample = np.asarray(sums)[test]
        values[metric.name] = score + len(test) * (per_sample - per_sample.mean())
        sketches[metric.name] = np.bincount(buckets, signs * influence, BUCKETS).astype(np.float32)
    return values, sketches


def measure_subgroups(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
    codes: IntArray,
) -> SubgroupValues:
    """Score each subgroup's part of a split as if it were a split of its own.

    `codes` holds the subgroup of each of the `samples`, numbered from 0.
    """
    if prediction.pairs is not None:
        return _measure_pairs_of_subgroups(metrics, samples, split, prediction, codes)
    test, n_subgroups = np.asarray(split.test), int(codes.max()) + 1
    values = {metric.name: np.full(len(test), np.nan) for metric in metrics}
    bias = {metric.name: np.zeros(n_subgroups) for metric in metrics}
    for code, members in enumerate(indices_by_code(codes[test], n_subgroups)):
        if not len(members):
            continue
        columns = {name: column[members] for name, column in prediction.columns.items()}
        part = samples, _with_test(split, test[members]), replace(prediction, columns=columns)
        for metric in metrics:
            if isinstance(metric, SplitMeasure):
                with blaming(f"the metric {metric.name} within a subgroup"):
                    values[metric.name][members], bias[metric.name][code] = jackknife(metric, *part)
            else:
                values[metric.name][members] = measure([metric], *part)[metric.name]
    return SubgroupValues(values, bias=bias)


def indices_by_code(codes: IntArray, count: int) -> list[IntArray]:
    """Return, for each code from 0 to `count` − 1, the ascending indices at which it stands."""
    ends = np.bincount(codes, minlength=count).cumsum()
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def _measure_pairs_of_subgroups(
    metrics: Sequence[AnyMeasure],
    samples: Samples,
    split: Split,
    prediction: Prediction,
    codes: IntArray,
) -> SubgroupValues:
    """A pair is in a subgroup if both its samples are. The others make one more, mixed subgroup."""
    test, mixed_code, pairs = np.asarray(split.test), int(codes.max()) + 1, prediction.pairs
    assert pairs is not None
    assert samples.units is not None
    values = {metric.name: np.full(len(test), np.nan) for metric in metrics}
    mixed = {name: blank.copy() for name, blank in values.items()}
    shared = {name: np.zeros((mixed_code + 1, BUCKETS), np.float32) for name in values}
    samples = replace(samples, units=np.unique(samples.units, return_inverse=True)[1])
    place_in_test = np.zeros(len(samples), int)
    place_in_test[test] = np.arange(len(test))
    pair_codes = np.where(codes[pairs.left] == codes[pairs.right], codes[pairs.left], mixed_code)
    for code, members in enumerate(indices_by_code(pair_codes, mixed_code + 1)):
        destination = mixed if code == mixed_code else values
        for scorable_metrics, scored_pairs in _scorable(metrics, pairs.take(members)):
            is_shown = np.zeros(len(samples), bool)
            is_shown[scored_pairs.left] = is_shown[scored_pairs.right] = True
            shown = np.flatnonzero(is_shown)
            part = samples, _with_test(split, shown), replace(prediction, pairs=scored_pairs)
            measured, sketches = measure_pairs(scorable_metrics, *part)
            for name, pseudo_values in measured.items():
                destination[name][place_in_test[shown]] = pseudo_values
                shared[name][code] = sketches.get(name, 0)
    return SubgroupValues(values, mixed, shared)


def _with_test(split: Split, test: IntArray) -> Split:
    """Narrow the test samples. `test_pairs` stays, so genuine pairs weigh alike in all parts."""
    strangers = None if split.strangers is None else np.intersect1d(split.strangers, test)
    return replace(split, test=test, strangers=strangers)


def _scorable(
    metrics: Sequence[AnyMeasure], pairs: ScoredPairs
) -> Iterator[tuple[list[AnyMeasure], ScoredPairs]]:
    """Yield the metrics that some pairs allow, with the pairs that they read."""
    impostor, genuine = pairs.take(~pairs.same), pairs.take(pairs.same)
    others = {metric.name: metric for metric in metrics}
    for rate, counted_pairs in zip(ERROR_RATES + MATCH_RATES, 2 * [impostor, genuine], strict=True):
        if others.pop(rate.name, None) and len(counted_pairs):
            yield [rate], counted_pairs
    if min(len(impostor), len(genuine)) >= FEWEST_PAIRS:
        yield list(others.values()), pairs
