"""The largest gap between subgroups, with an interval and a test that allow for the choice.

Every two of the k subgroups get a t-test, and the smallest p is multiplied by k (k − 1) / 2. The
gap's interval spans the largest lower and the largest upper end of those differences' simultaneous
intervals.

- A person in both subgroups moves both scores, and that covariance is subtracted. With everybody in
  both, this is the paired t-test, and with nobody it is Welch's.
- The variance over training sets is taken of the difference.
- Macro F1 and RMSE drift as a sample gets smaller, so the gap is first reduced by the difference of
  the jackknife's estimates of their biases.
- For impostor pairs, the standard error grows by (n − 1) / (n − 2), where the smaller subgroup has
  n people.
- If nothing varies within either subgroup, the sign test is used, and there is no interval.

reports/statistics.md has the simulations that check this.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from facebench.base.kinds import FloatArray, IntArray
from facebench.base.metrics import Metric
from facebench.results.estimates import Design, Estimate
from facebench.results.statistics import LEVEL
from facebench.results.variance import Variance


@dataclass(frozen=True)
class SubgroupScore:
    """A score of one subgroup, whose design numbers only its own samples and units."""

    name: str
    design: Design
    score: Estimate
    variance: Variance
    units: IntArray
    """The whole run's number for each of the design's units."""
    people: float
    """The effective number of people, even where the design's units are blocks of them."""
    bias: float
    """Of a metric of a whole split, which drifts as a split gets smaller."""


@dataclass(frozen=True)
class Gap:
    """The highest of some subgroups' scores minus the lowest."""

    value: float
    low: float | None
    high: float | None
    """The 95% interval, unless nothing varies within any subgroup."""
    p: float
    """For the hypothesis that all the subgroups are equal."""
    widest: tuple[str, str]
    """The highest and the lowest subgroup."""
    clearest: tuple[str, str]
    """The two whose difference gave `p`, the higher first."""


def largest_gap(scores: Sequence[SubgroupScore], metric: Metric) -> Gap:
    """Test every two of at least two subgroups, with Bonferroni's correction."""
    values = np.array([subgroup.score.value for subgroup in scores])
    a, b = np.triu_indices(len(scores), 1)
    a, b = pairs = np.where(values[a] >= values[b], [a, b], [b, a])
    gaps = values[a] - values[b]
    errors, freedom = _standard_errors(scores, pairs, metric)
    margins = np.max(errors * scipy.special.stdtrit(freedom, 1 - LEVEL / 2 / len(gaps)), axis=0)
    drift = np.abs(np.subtract(*np.array([subgroup.bias for subgroup in scores])[pairs]))
    t = np.maximum(gaps - drift, 0) / np.maximum(errors, 1e-100)
    p = np.max(2 * scipy.special.stdtr(freedom, -t), axis=0)
    # Where all people of both subgroups have their subgroup's score, the sign test is left.
    people = np.array([subgroup.people for subgroup in scores])
    signs = np.where(gaps - drift > 1e-12, 2 ** (1 - np.minimum(people[a], people[b])), 1)
    p = np.where(margins > 0, p, signs)
    widest, clearest = np.lexsort([p, -gaps])[0], np.lexsort([-gaps, p])[0]
    corrected = min(float(p[clearest]) * len(gaps), 1.0)
    low = max(float(np.max(gaps - margins - drift)), 0.0) if corrected < LEVEL else 0.0
    high = float(np.max(gaps + margins + drift))
    high = min(high, 1.0) if metric.unit == "rate" and gaps[widest] <= 1 else high
    return Gap(
        float(gaps[widest]),
        low if margins.any() else None,
        high if margins.any() else None,
        corrected,
        *((scores[a[pair]].name, scores[b[pair]].name) for pair in (widest, clearest)),
    )


def _standard_errors(
    scores: Sequence[SubgroupScore], pairs: IntArray, metric: Metric
) -> tuple[FloatArray, FloatArray]:
    """Return three standard errors of each pair's difference, and their degrees of freedom.

    The first takes each subgroup's own variance. But a small subgroup that happens to lack the rare
    or large errors has both a good score and too small a variance. So the second works on a scale
    that evens out the skew, and the third pools the two subgroups' variances.
    """
    a, b = pairs
    totals = np.array([subgroup.variance.value for subgroup in scores])
    by_people, in_both = _covariance_by_people(scores)
    people = np.array([subgroup.people for subgroup in scores])[pairs]
    floor, inflation = np.zeros(len(a)), np.ones(len(a))
    if sketches := [
        subgroup.score.shared for subgroup in scores if subgroup.score.shared is not None
    ]:
        # As in `variance`: what pairs gave to both of their people is at most half of the whole.
        floor = _of_differences(by_people, pairs) / 2
        by_people -= np.array(sketches) @ np.transpose(sketches) * (in_both > 0)
        # Leaving out one of n people takes away 2 / n of the impostor pairs, and not 1 / n.
        inflation = 1 + 1 / np.maximum(people.min(axis=0) - 2, 1)
    by_splits = _covariance_by_splits(scores)
    from_splits = np.maximum(_of_differences(by_splits, pairs), 0)
    variances = np.maximum(totals - np.maximum(by_splits.diagonal(), 0), 0)[pairs]
    scale = np.maximum(np.sqrt(variances.prod(axis=0)), 1e-300)
    correlation = np.clip(by_people[a, b] / scale, -1, 1)

    def of_difference(two_variances: FloatArray) -> FloatArray:
        total = two_variances.sum(axis=0) - 2 * correlation * np.sqrt(two_variances.prod(axis=0))
        total = np.maximum(total, floor) + from_splits
        return np.where(total > 1e-12 * two_variances.sum(axis=0), np.sqrt(total), 0.0)

    # Whether variance falls with people or with samples is unknown, so take the middle. A metric
    # of a whole split has no floor under its variance, so it gets the more cautious of the two.
    samples = np.array([1 / np.sum(subgroup.score.weights**2) for subgroup in scores])[pairs]
    sizes = samples if metric.average == "split" else np.sqrt(people * samples)
    pooled = np.average(variances * sizes, axis=0, weights=people) / sizes
    stretch = _stretch(np.array([subgroup.score.value for subgroup in scores])[pairs], metric)
    errors = map(of_difference, (variances, variances * stretch**2, pooled))

    freedom = np.array([subgroup.variance.freedom for subgroup in scores])[pairs]
    spread = np.maximum(np.sum(totals[pairs] ** 2 / freedom, axis=0), 1e-300)
    welch = np.maximum(totals[pairs].sum(axis=0) ** 2 / spread, freedom.min(axis=0))
    most_freedom = in_both[a, a] + in_both[b, b] - in_both[a, b] - 1
    return inflation * np.array(list(errors)), np.minimum(
        [welch, welch, freedom.sum(axis=0)], most_freedom
    )


def _of_differences(covariance: FloatArray, pairs: IntArray) -> FloatArray:
    return np.asarray(covariance.diagonal()[pairs].sum(axis=0) - 2 * covariance[*pairs])


def _stretch(values: FloatArray, metric: Metric) -> FloatArray:
    """Return the factors on the (2, n_pairs) values' errors that test their logits or logarithms.

    They are 1 where that scale doesn't apply.
    """
    with np.errstate(all="ignore"):
        if metric.unit == "rate":
            scaled, slopes = scipy.special.logit(values), 1 / (values * (1 - values))
        else:
            scaled, slopes = np.log(values), 1 / values
        factors = slopes * (values[0] - values[1]) / (scaled[0] - scaled[1])
    applies = np.isfinite(factors).all(axis=0) & (values[0] - values[1] > 1e-9 * values[0])
    return np.where(applies, factors, 1)


def _covariance_by_people(scores: Sequence[SubgroupScore]) -> tuple[FloatArray, FloatArray]:
    """Return the jackknife's covariances, and how many people each two subgroups share."""
    moves, present = [], []
    for subgroup in scores:
        share, deviation = (
            np.bincount(subgroup.design.unit, values)
            for values in (subgroup.score.weights, subgroup.score.residuals)
        )
        count = np.count_nonzero(share)
        moves.append(deviation / (1 - share) * np.sqrt((count - 1) / count))
        present.append(1.0 * (share > 0))
    units = [subgroup.units for subgroup in scores]
    return _products(moves, units), _products(present, units)


def _covariance_by_splits(scores: Sequence[SubgroupScore]) -> FloatArray:
    """Return the covariances from what a training set does to all of a subgroup at once."""
    design = scores[0].design
    if design.n_splits < 2:
        return np.zeros((len(scores), len(scores)))
    moves = []
    for subgroup in scores:
        tested = ~np.isnan(subgroup.score.by_split)
        count, cells = tested.sum(), subgroup.score.cells
        factor = (1 / count + design.overlap / (1 - design.overlap)) / max(count - 1, 1)
        scale = count * np.sqrt(factor / (1 - 1 / subgroup.variance.people))
        moves.append(scale * tested[:, None] * (cells - cells[tested].mean(axis=0)))
    totals = np.array([move.sum(axis=1) for move in moves])
    splits = np.arange(design.n_splits)[:, None]
    places = [(subgroup.units * design.n_splits + splits).ravel() for subgroup in scores]
    return np.asarray(totals @ totals.T - _products([move.ravel() for move in moves], places))


def _products(values: Sequence[FloatArray], places: Sequence[IntArray]) -> FloatArray:
    """Return the inner products of sparse vectors, given their values and where those stand."""
    starts = np.cumsum([0, *map(len, values)])
    vectors = scipy.sparse.csr_array((np.concatenate(values), np.concatenate(places), starts))
    return np.asarray((vectors @ vectors.T).toarray())
