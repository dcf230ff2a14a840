"""The variance of a score.

It has a term for which people were drawn, one for those of them who look alike, and one for which
training sets were drawn. reports/statistics.md has the simulations that check them.

All of a person's samples, in all splits, form one unit, so testing the same pictures again adds no
certainty. The correlation ρ between splits is 0 for folds that share no test sample. For other
splits it is the share of test or of training samples that two have in common, whichever is smaller,
and at most 1/2.

A metric of a whole split is computed again without each person, or without each of 100 blocks of
people. The jackknife's pseudo-values then replace the samples' values. Their variance has no floor,
and its degrees of freedom follow Satterthwaite's rule.
"""

from dataclasses import dataclass

import numpy as np

from facebench.base.kinds import FloatArray, IntArray
from facebench.results.estimates import Design, Estimate


@dataclass(frozen=True)
class Variance:
    """The variance of a score, with its degrees of freedom and effective sample sizes."""

    value: float
    freedom: float

    people: float
    """The effective number of people, given their weights."""

    samples: float
    """The same for samples."""


def variance(design: Design, score: Estimate, as_fitted: bool = False) -> Variance | None:
    """Add up the terms, less the training sets' if `as_fitted`. None if one person was tested."""
    is_counted = score.weights > 0
    tested, person = np.unique(design.unit[is_counted], return_inverse=True)
    if len(tested) < 2:
        return None
    weights = score.weights[is_counted]
    people = 1 / float(np.sum(np.bincount(person, weights) ** 2))
    total, freedom = _between_people(person, weights, score.residuals[is_counted], score.per_sample)
    if score.shared is not None:
        total = max(total - float(score.shared @ score.shared), total / 2)
    total += _between_look_alikes(score, len(tested))
    if not as_fitted:
        total += _between_splits(score, design.overlap, people)
    elif score.shared is not None and score.shared.any():
        total *= _for_pairs_of_few(score) * (1 - 1 / len(tested))
    # What is left below this is rounding: every person has the same score.
    if total <= (1e-10 * max(abs(score.value), 1e-3)) ** 2:
        total = 0.0
    # A sample may hold many pairs or faces, so only a mean over samples has a binomial floor.
    samples = 1 / float(weights @ weights) if score.per_sample else np.inf
    return Variance(total, freedom, people, samples)


def _for_pairs_of_few(score: Estimate) -> float:
    """Return the factor that makes the variance of a mean over pairs of n people unbiased.

    Such a mean is a U-statistic, whose unbiased variance is n (n − 1) / ((n − 2) (n − 3)) times the
    sum of the products of those pairs' residuals that share a person. Here n is a split's people.
    """
    n = max(float(np.count_nonzero(score.cells[~np.isnan(score.by_split)], axis=1).mean()), 4)
    return n * (n - 1) / ((n - 2) * (n - 3))


def _between_people(
    person: IntArray, weights: FloatArray, residuals: FloatArray, per_sample: bool
) -> tuple[float, float]:
    """Return the leave-one-person-out jackknife's variance, and its degrees of freedom.

    Where a few people hold most of the weight, the jackknife rests on those few and is often far
    too small. So it has a floor: the variance under a random effect for each person, whose size
    is estimated from everybody by moments. With equal weights, the two agree.
    """
    share, deviation = np.bincount(person, weights), np.bincount(person, residuals)
    n_people, means = len(share), deviation / share
    jackknife = (n_people - 1) / n_people * np.sum((deviation / (1 - share)) ** 2)

    if not per_sample:
        # Satterthwaite's rule: where a few people make most of the variance, it is less certain.
        squares = deviation**2
        steadiness = 2 * squares.mean() ** 2 * n_people / max(squares.var(), 1e-300)
        return float(jackknife), float(np.clip(steadiness, 1, n_people - 1))

    scatter = np.sum((residuals / weights - means[person]) ** 2)
    within = scatter / max(len(person) - n_people, 1)
    noise = within * np.bincount(person, weights**2) / share**2
    between, precision = 0.0, share.astype(float)
    for _ in range(3):
        trust = precision / precision.sum()
        observed = trust @ (means - trust @ means) ** 2
        lever = trust * (1 - trust)
        between = max(0.0, (observed - lever @ noise) / lever.sum())
        if between + within < 1e-30:
            return 0.0, n_people - 1
        precision = 1 / (between + noise)
    floor = share**2 @ (between + noise)
    freedom = np.sum((floor * precision) ** 2) / (share @ share) ** 2 * (1 - 1 / n_people)
    return max(float(jackknife), float(floor)), float(np.clip(freedom, 1, n_people - 1))


def _between_look_alikes(score: Estimate, n_tested: int) -> float:
    """Return the covariance between a being taken for b and b for a, summed over pairs of people.

    Mistakes that only name the same person don't count as correlated. On real faces a few people
    attract many mistakes that would be made anyway, and counting those made intervals up to twice
    as wide as they should be.
    """
    if not len(score.pairs):
        return 0.0
    n_people = score.cells.shape[1]
    pairs, index = np.unique(score.pairs, return_inverse=True)
    costs = np.bincount(index, score.costs)
    reverse = pairs % n_people * n_people + pairs // n_people
    at = np.searchsorted(pairs, reverse) % len(pairs)
    mutual = costs @ (costs[at] * (pairs[at] == reverse))
    return max(0.0, float(mutual - costs.sum() ** 2 / (n_tested * (n_tested - 1))))


def _between_splits(score: Estimate, overlap: float, people: float) -> float:
    """Return the variance from what a training set does to all people at once.

    That is the variance over splits, less what people moving independently explain. Splits with
    correlation ρ shrink it by 1/S + ρ / (1 − ρ), and not by 1/S (Nadeau and Bengio 2003).
    """
    cells = score.cells[~np.isnan(score.by_split)]
    n_splits = len(cells)
    if n_splits < 2:
        return 0.0
    moves = n_splits * (cells - cells.mean(axis=0))
    shared = (np.sum(moves.sum(axis=1) ** 2) - np.sum(moves**2)) / (n_splits - 1)
    return max(0.0, float(shared)) / (1 - 1 / people) * (1 / n_splits + overlap / (1 - overlap))
