"""The threshold of a model that names people, which is set on normalised scores.

1. Each face's scores are centred, and each person's are standardised by the impostor scores of
   people with about as many pictures (Z-norm).
2. A person's margin is that score, less half of the best other one.
3. The held-out impostors' best margins are pooled with those of independent skewed scores, which
   count for 69% with 10 people and for 2% with 100.

Scores that are true similarities are neither centred nor compared with the runner-up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import stats

from facebench.base.classifier import Answer
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, TextArray
from facebench.models.thresholds import UNKNOWN, EmpiricalThreshold

FEWEST_PEOPLE = 3
"""One to hold out, and two to tell apart meanwhile."""

# These were chosen on ORL, Pointing'04 and LFW-a's people with under 14 or over 40 pictures.
_RUNNER_UP_SHARE = 0.5
_SIZE_BANDWIDTH = 0.5
_PRIOR_SKEW = 0.8
_PRIOR_PEOPLE = 15

_PRIOR_DRAWS, _PRIOR_QUANTILES = 200_000, 5000


@dataclass(frozen=True, kw_only=True)
class MarginThreshold(EmpiricalThreshold):
    """A quantile of a stranger's best margin, from models that had never seen that person.

    A margin is a person's normalised score, less half of the best other one.
    """

    means: FloatArray
    """(n_classes,): the mean of strangers' centred scores for each person."""

    deviations: FloatArray
    """(n_classes,): their standard deviation."""

    absolute: BoolArray | bool = False
    """Whether the scores are similarities, which mean the same whoever else is enrolled.

    A margin is then the normalised score alone. Comparing it with the other people's scores would
    cost a strong embedding up to a tenth of its known faces.
    """

    @classmethod
    def calibrate(
        cls,
        folds: Sequence[Answer],
        people: Sequence[TextArray],
        known: Answer,
        labels: TextArray,
        *,
        absolute: bool = False,
    ) -> Self:
        """Normalise each person's scores, and estimate how strangers' margins are distributed.

        Parameters
        ----------
        folds, people
            For each fold, the answers for its held-out people, and who they are.
        known
            The fitted method's answers for some of its own training samples.
        labels : (n_samples,)
            The labels of all training samples.
        absolute
            Whether the scores are similarities.
        """
        assert known.classes is not None
        assert known.scores is not None
        impostor_scores = np.concatenate([_for_classes(fold, known.classes) for fold in folds])
        # Each stranger counts alike, however many pictures they have.
        _, stranger, counts = np.unique(
            np.concatenate(people), return_inverse=True, return_counts=True
        )
        weights = 1 / (counts[stranger] * len(counts))
        sizes = np.array([np.count_nonzero(labels == name) for name in known.classes.tolist()])
        means, deviations = _moments_by_size(
            impostor_scores if absolute else _centred(impostor_scores), weights, sizes
        )
        margins_of = partial(_margins, means=means, deviations=deviations, absolute=absolute)
        best_margins = margins_of(impostor_scores).max(axis=1)

        # Scores may have a bound, as probabilities do. A threshold past it would name nobody.
        ceiling = max(best_margins.max(), margins_of(known.scores).max())
        prior = _prior_margins(len(sizes), 0 if absolute else _RUNNER_UP_SHARE)
        prior = prior[prior <= ceiling]
        # Both the held-out people and their possible look-alikes grow with the number of people.
        prior_weight = (_PRIOR_PEOPLE / len(counts)) ** 2 / _PRIOR_QUANTILES
        pooled = EmpiricalThreshold.of(
            np.append(best_margins, prior),
            np.append(weights, np.full(len(prior), prior_weight)),
            n_trials=len(weights),
        )
        return cls(**vars(pooled), means=means, deviations=deviations, absolute=absolute)

    def decide(self, answer: Answer, false_accept: float) -> tuple[Array, FloatArray]:
        """Return each sample's name or `UNKNOWN`, with the classifier's score for it.

        The classifier's own label stands if its margin passes. Otherwise another person's may:
        one with few pictures, whose raw score is lower than a much-photographed person's.
        """
        assert answer.classes is not None
        assert answer.scores is not None
        margins = _margins(answer.scores, self.means, self.deviations, bool(self.absolute))
        passes = margins > self.at(false_accept)
        label_stands = (passes & (answer.predicted[:, None] == answer.classes)).any(axis=1)
        other_passes = ~label_stands & passes.any(axis=1)
        widest = answer.classes[margins.argmax(axis=1)]
        best = np.where(other_passes, widest, answer.predicted)
        return np.where(label_stands | other_passes, best, UNKNOWN), answer.scores_for(best)


def _for_classes(answer: Answer, classes: Array) -> FloatArray:
    """Return an answer's scores with a column for each of `classes`, and NaN where it has none."""
    assert answer.classes is not None
    column_of = {name: column for column, name in enumerate(classes.tolist())}
    scores = np.full((len(answer.predicted), len(classes)), np.nan, np.float32)
    scores[:, [column_of[name] for name in answer.classes.tolist()]] = answer.scores
    return scores


def _centred(scores: FloatArray) -> FloatArray:
    """Remove each sample's mean score, which shifts with the number of people in a model."""
    return np.asarray(scores - np.nanmean(scores, axis=1, keepdims=True))


def _moments_by_size(
    impostor_scores: FloatArray, weights: FloatArray, sizes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the Z-norm's mean and standard deviation for each person.

    Both grow with a person's number of pictures. A person's own estimates are too noisy to use,
    so they are pooled over those with about as many pictures.

    Parameters
    ----------
    impostor_scores : (n_strangers, n_classes), NaN where a fold lacks the class
    weights : (n_strangers,)
    sizes : (n_classes,)
    """
    scores = np.nan_to_num(impostor_scores).astype(float)
    power_sums = [weights @ ~np.isnan(impostor_scores), weights @ scores, weights @ scores**2]
    log_sizes = np.log(np.maximum(sizes, 1))
    distinct_sizes, size_of_person = np.unique(log_sizes, return_inverse=True)
    nearness = stats.norm.pdf(log_sizes[:, None] - distinct_sizes, scale=_SIZE_BANDWIDTH)
    total_weights, sums, sums_of_squares = (power_sums @ nearness)[:, size_of_person]
    means = sums / total_weights
    variances = sums_of_squares / total_weights - means**2
    return means, np.sqrt(np.where(variances > 0, variances, 1))


def _margins(
    scores: FloatArray, means: FloatArray, deviations: FloatArray, absolute: bool
) -> FloatArray:
    """Return each person's normalised score, less a fraction of the best other: (n, n_classes)."""
    if not absolute:
        scores = _centred(scores)
    normalised = np.asarray(np.nan_to_num((scores - means) / deviations, nan=-np.inf))
    if absolute:
        return normalised
    second, first = np.hsplit(np.partition(normalised, -2, axis=1)[:, -2:], 2)
    best_other = np.where(normalised == first, second, first)
    return np.asarray(normalised - _RUNNER_UP_SHARE * best_other)


def _prior_margins(n_classes: int, runner_up_share: float) -> FloatArray:
    """Return quantiles of the best margin among independent, standardised and skewed scores.

    The tail of a few people's own margins swings widely, and this steadies it. As in Student's t,
    it allows for the error in the deviations: each held-out person gives n_classes − 2 free scores.
    """
    random = np.random.default_rng(0)
    # The largest and the second largest of so many uniform values.
    first = random.random(_PRIOR_DRAWS) ** (1 / n_classes)
    second = first * random.random(_PRIOR_DRAWS) ** (1 / (n_classes - 1))
    grid = (np.arange(_PRIOR_QUANTILES) + 0.5) / _PRIOR_QUANTILES
    # Even steps in the normal quantile reach the far tail, where the best of many people lies.
    steps = stats.norm.cdf(np.linspace(-6, 6, 500))
    best, runner_up = np.interp([first, second], steps, stats.pearson3.ppf(steps, _PRIOR_SKEW))
    freedom = n_classes * (n_classes - 2)
    error = np.sqrt(random.chisquare(freedom, _PRIOR_DRAWS) / freedom)
    return np.asarray(np.quantile((best - runner_up_share * runner_up) / error, grid))
