"""The threshold for `unknown`, from the impostor scores of people held out in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import stats

from facebench.base.classifier import Answer
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray, TextArray
from facebench.base.pairs import ScoredPairs
from facebench.base.samples import Samples, Split
from facebench.errors import InputError
from facebench.models.thresholds import FALSE_ACCEPT as FALSE_ACCEPT
from facebench.models.thresholds import UNKNOWN
from facebench.models.thresholds import check_rate as check_rate
from facebench.tasks.folds import stratified_folds
from facebench.tasks.roc import thinned

PAIR_FALSE_ACCEPT = 0.001
"""The default for verification: the fraction of impostor pairs that may pass as one person."""

FEWEST_PEOPLE = 3
"""One to hold out, and two to tell apart meanwhile."""

_FOLDS, _FOLDS_IF_LARGE, _LARGE = 10, 5, 2000

# These were chosen on ORL, Pointing'04 and LFW-a's people with under 14 or over 40 pictures.
_RUNNER_UP_SHARE = 0.5
_SIZE_BANDWIDTH = 0.5
_PRIOR_SKEW = 0.8
_PRIOR_PEOPLE = 15

_PRIOR_DRAWS, _PRIOR_QUANTILES = 200_000, 5000

_MOST_PAIRS_STORED = 50_000


@dataclass(frozen=True)
class ImpostorScores:
    """The distribution of a stranger's best margin, from models that had never seen that person.

    A margin is a person's normalised score less half of the best other one. Without `means` and
    `deviations`, as in format version 1, the classifier's own score stands in its place. For
    verification, an impostor pair's score does.
    """

    scores: FloatArray
    """The margins, in descending order."""

    weights: FloatArray
    """These sum to 1, and give each person the same weight however many pictures they have."""

    means: FloatArray | None = None
    """(n_classes,): the mean of strangers' centred scores for each person."""

    deviations: FloatArray | None = None
    """(n_classes,): their standard deviation."""

    n_trials: IntArray | None = None
    """How many pictures were held out or, for verification, how many pairs of people."""

    absolute: BoolArray | None = None
    """Present if the scores are similarities, which mean the same whoever else is enrolled.

    A margin is then the normalised score alone. Comparing it with the other people's scores would
    cost a strong embedding up to a tenth of its known faces.
    """

    @classmethod
    def of(cls, scores: Sequence[FloatArray], people: Sequence[TextArray]) -> "ImpostorScores":
        """Gather each fold's (n, n_classes) scores, with each sample's true person."""
        best = np.concatenate([fold.max(axis=1) for fold in scores])
        order = np.argsort(-best)
        return cls(best[order], _equal_weights(np.concatenate(people))[order])

    @classmethod
    def of_pairs(cls, impostors: ScoredPairs, n_pairs_of_people: int) -> "ImpostorScores":
        """Keep the scores of held-out impostor pairs: the highest, and a trace of the rest."""
        kept = thinned(impostors, _MOST_PAIRS_STORED)
        order = np.argsort(-kept.scores)
        weights = kept.weights[order].astype(float)
        return cls(
            kept.scores[order], weights / weights.sum(), n_trials=np.array(n_pairs_of_people)
        )

    @classmethod
    def calibrate(
        cls,
        folds: Sequence[Answer],
        people: Sequence[TextArray],
        known: Answer,
        labels: TextArray,
        absolute: bool = False,
    ) -> "ImpostorScores":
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
        column = {name: index for index, name in enumerate(known.classes.tolist())}
        shown = np.concatenate(people)
        impostor = np.full((len(shown), len(column)), np.nan, np.float32)
        blocks = np.split(impostor, np.cumsum([len(held) for held in people])[:-1])
        for block, fold in zip(blocks, folds, strict=True):
            assert fold.classes is not None
            block[:, [column[name] for name in fold.classes.tolist()]] = fold.scores

        sizes = np.array([np.count_nonzero(labels == name) for name in column])
        means, deviations = _moments_by_size(
            impostor if absolute else _centred(impostor), _equal_weights(shown), sizes
        )
        margins_of = partial(_margins, means=means, deviations=deviations, absolute=absolute)
        observed = cls.of([margins_of(impostor)], [shown])

        # Scores may have a bound, as probabilities do. A threshold past it would name nobody.
        ceiling = max(observed.scores[0], margins_of(known.scores).max())
        prior = _prior_margins(len(column), 0 if absolute else _RUNNER_UP_SHARE)
        prior = prior[prior <= ceiling]
        # Both the held-out people and their possible look-alikes grow with the number of people.
        pooled = observed._pooled_with(prior, (_PRIOR_PEOPLE / len(np.unique(shown))) ** 2)
        return replace(
            pooled,
            means=means,
            deviations=deviations,
            n_trials=np.array(len(shown)),
            absolute=np.array(True) if absolute else None,
        )

    @property
    def lowest_rate(self) -> float:
        """The false accept rate below which the held-out pictures are too few to tell."""
        return float(self.weights[0] if self.n_trials is None else 1 / self.n_trials)

    def threshold(self, false_accept: float) -> float:
        """Return the lowest margin that at most this fraction of the strangers exceeded."""
        passed = np.searchsorted(np.cumsum(self.weights), false_accept + 1e-9, side="right")
        return float(self.scores[passed]) if passed < len(self.scores) else -np.inf

    def false_accept(self, score: float) -> float:
        """Return the fraction of the strangers who reached a score, or else the `lowest_rate`."""
        return min(1.0, max(float(self.weights[self.scores >= score].sum()), self.lowest_rate))

    def decide(self, answer: Answer, threshold: float) -> tuple[Array, FloatArray]:
        """Return each sample's name or `UNKNOWN`, with the classifier's score for it.

        The classifier's own label stands if its margin passes. Otherwise another person's may:
        one with few pictures, whose raw score is lower than a much-photographed person's.
        """
        assert answer.classes is not None
        assert answer.scores is not None
        best = answer.scores.max(axis=1)
        if self.means is None or self.deviations is None:
            return np.where(best > threshold, answer.predicted, UNKNOWN), best
        margins = _margins(answer.scores, self.means, self.deviations, bool(self.absolute))
        rows, widest = np.arange(len(margins)), margins.argmax(axis=1)
        own = (answer.predicted[:, None] == answer.classes).argmax(axis=1)
        stands = margins[rows, own] > threshold
        other = ~stands & (margins[rows, widest] > threshold)
        labels = np.select([stands, other], [answer.predicted, answer.classes[widest]], UNKNOWN)
        return labels, np.where(other, answer.scores[rows, widest], best)

    def _pooled_with(self, prior: FloatArray, weight: float) -> "ImpostorScores":
        """Add values that together count `weight` times as much as the observed ones."""
        scores = np.r_[self.scores, prior]
        weights = np.r_[self.weights, np.full(len(prior), weight / _PRIOR_QUANTILES)]
        order = np.argsort(-scores)
        return ImpostorScores(scores[order], weights[order] / weights.sum())


def check_labels(labels: TextArray) -> None:
    """Raise `InputError` for a person whose name `predict` gives to strangers."""
    for name in np.unique(labels).tolist():
        if str(name).strip().casefold() == UNKNOWN:
            raise InputError(
                f"A person can't be named '{name}', since `predict` calls strangers {UNKNOWN}. "
                "Rename that person, or leave those pictures out if they show strangers."
            )


def stranger_splits(rows: IntArray, samples: Samples, seed: int) -> list[Split]:
    """Hold out each person of some rows once. With too few people there are no splits."""
    people = samples.target[rows]
    names = np.random.default_rng(seed).permutation(np.unique(people))
    if len(names) < FEWEST_PEOPLE:
        return []
    folds = min(_FOLDS_IF_LARGE if len(rows) > _LARGE else _FOLDS, len(names))
    masks = (np.isin(people, held) for held in np.array_split(names, folds))
    return [Split(rows[~held], rows[held]) for held in masks]


def known_face_splits(
    rows: IntArray, samples: Samples, groups: Array | None, seed: int
) -> list[Split]:
    """Hold out some faces of people who stay in training. Empty with one photo of each."""
    people = samples.target[rows]
    folds = stratified_folds(people, None if groups is None else groups[rows], seed)
    splits = [Split(np.delete(rows, fold), rows[fold]) for fold in folds]
    return [split for split in splits if np.isin(people, samples.target[split.train]).all()]


def _equal_weights(people: TextArray) -> FloatArray:
    _, person, counts = np.unique(people, return_inverse=True, return_counts=True)
    return np.asarray(1 / (counts[person] * len(counts)))


def _centred(scores: FloatArray) -> FloatArray:
    """Remove each sample's mean score, which shifts with the number of people in a model."""
    return np.asarray(scores - np.nanmean(scores, axis=1, keepdims=True))


def _moments_by_size(
    impostor: FloatArray, weights: FloatArray, sizes: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return the Z-norm's mean and standard deviation for each person.

    Both grow with a person's number of pictures. A person's own estimates are too noisy to use,
    so they are pooled over those with about as many pictures.

    Parameters
    ----------
    impostor : (n_strangers, n_classes), NaN where a fold lacks the class
    weights : (n_strangers,)
    sizes : (n_classes,)
    """
    values = np.nan_to_num(impostor).astype(float)
    sums = np.stack([weights @ ~np.isnan(impostor), weights @ values, weights @ values**2])
    levels, level = np.unique(np.log(np.maximum(sizes, 1)), return_inverse=True)
    nearness = stats.norm.pdf(levels[level][:, None] - levels, scale=_SIZE_BANDWIDTH)
    total, first, second = (sums @ nearness)[:, level]
    means = first / total
    variances = second / total - means**2
    return means, np.sqrt(np.where(variances > 0, variances, 1))


def _margins(
    scores: FloatArray, means: FloatArray, deviations: FloatArray, absolute: bool
) -> FloatArray:
    """Return each person's normalised score, less a fraction of the best other: (n, n_classes)."""
    if absolute:
        return np.asarray(np.nan_to_num((scores - means) / deviations, nan=-np.inf))
    normalised = np.nan_to_num((_centred(scores) - means) / deviations, nan=-np.inf)
    second, first = np.hsplit(np.partition(normalised, -2, axis=1)[:, -2:], 2)
    return np.asarray(normalised - _RUNNER_UP_SHARE * np.where(normalised == first, second, first))


def _prior_margins(n_classes: int, runner_up_share: float) -> FloatArray:
    """Return quantiles of the best margin among independent, standardised and skewed scores.

    The tail of a few people's own margins swings widely, and this steadies it. As in Student's t,
    it allows for the error in the deviations: each held-out person gives n_classes − 2 free scores.
    """
    random = np.random.default_rng(0)
    first = random.random(_PRIOR_DRAWS) ** (1 / n_classes)
    second = first * random.random(_PRIOR_DRAWS) ** (1 / (n_classes - 1))
    grid = (np.arange(_PRIOR_QUANTILES) + 0.5) / _PRIOR_QUANTILES
    # Even steps in the normal quantile reach the far tail, where the best of many people lies.
    steps = stats.norm.cdf(np.linspace(-6, 6, 500))
    best, runner_up = np.interp([first, second], steps, stats.pearson3.ppf(steps, _PRIOR_SKEW))
    freedom = n_classes * (n_classes - 2)
    error = np.sqrt(random.chisquare(freedom, _PRIOR_DRAWS) / freedom)
    return np.asarray(np.quantile((best - runner_up_share * runner_up) / error, grid))
