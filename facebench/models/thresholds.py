"""Thresholds: from a distribution of impostor scores to the score that a match must exceed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from facebench.base.classifier import Answer
from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.pairs import ScoredPairs
from facebench.errors import InputError
from facebench.tasks.roc import thinned

UNKNOWN = "unknown"
"""The label of a face that matches no known person."""

FALSE_ACCEPT = 0.05
"""The default false accept rate: the fraction of strangers' faces that may get a name."""

_MOST_PAIRS_STORED = 50_000


class Threshold(ABC):
    """Turns impostor scores into a decision at a false accept rate.

    Subclasses differ in how they estimate the distribution of those scores. A fitted model has
    seen them: it has an `EmpiricalThreshold` for verification, and a `MarginThreshold` for naming
    people. A gallery models them, since its people change.
    """

    def at(self, false_accept: float) -> float:
        """Return the score that this fraction of the impostors exceed. At 1, everyone passes."""
        return -np.inf if false_accept == 1 else float(self._upper_quantile(false_accept))

    @abstractmethod
    def _upper_quantile(self, false_accept: float) -> float:
        """Estimate the threshold for a rate below 1."""


@dataclass(frozen=True)
class EmpiricalThreshold(Threshold):
    """A quantile of the scores of impostors who were held out of training."""

    scores: FloatArray
    """In descending order."""

    weights: FloatArray
    """The share of the impostors that each score stands for. They sum to 1."""

    n_trials: IntArray | None = None
    """How many pictures were held out or, for verification, how many pairs of people."""

    @classmethod
    def of(cls, scores: FloatArray, weights: Array, n_trials: int) -> Self:
        """Take scores in any order, with weights on any scale."""
        order = np.argsort(-scores)
        return cls(scores[order], weights[order] / weights.sum(dtype=float), np.array(n_trials))

    @classmethod
    def of_pairs(cls, impostors: ScoredPairs, n_pairs_of_people: int) -> Self:
        """Keep the scores of impostor pairs: the highest, and a trace of the rest."""
        kept = thinned(impostors, _MOST_PAIRS_STORED)
        return cls.of(kept.scores, kept.weights, n_pairs_of_people)

    @property
    def lowest_rate(self) -> float:
        """The false accept rate below which the held-out pictures are too few to tell."""
        return float(self.weights[0] if self.n_trials is None else 1 / self.n_trials)

    def false_accept(self, score: float) -> float:
        """Return the fraction of the impostors who reached a score, or else the `lowest_rate`."""
        return float(np.clip(self.weights[self.scores >= score].sum(), self.lowest_rate, 1))

    def decide(self, answer: Answer, false_accept: float) -> tuple[Array, FloatArray]:
        """Return each sample's name or `UNKNOWN`, with the classifier's score for it."""
        assert answer.scores is not None
        passes = answer.scores.max(axis=1) > self.at(false_accept)
        return np.where(passes, answer.predicted, UNKNOWN), answer.scores_for(answer.predicted)

    def _upper_quantile(self, false_accept: float) -> float:
        n_passed = np.searchsorted(np.cumsum(self.weights), false_accept + 1e-9, side="right")
        return float(self.scores[n_passed]) if n_passed < len(self.scores) else -np.inf


@dataclass(frozen=True)
class NormalThreshold(Threshold):
    """For a stranger's best score among any number of people, if scores are normally distributed.

    It suits a gallery, which grows after its recogniser was trained.
    """

    moments: FloatArray
    """(n_sources, 3): the `impostor_moments` of each source of people. The strictest decides."""

    n_people: int
    """How many are enrolled."""

    n_poses: int = 1
    """How many distinct poses a score averages over."""

    def _upper_quantile(self, false_accept: float) -> float:
        mean, pair_variance, pose_variance = self.moments.T
        deviation = np.sqrt(pair_variance + pose_variance / self.n_poses)
        return float(np.max(mean + best_of_normal(false_accept, self.n_people) * deviation))


def check_rate(false_accept: float | None) -> None:
    """Raise `InputError` for a false accept rate outside (0, 1]."""
    if false_accept is not None and not 0 < false_accept <= 1:
        raise InputError(
            f"--false-accept is {false_accept:g}. It must be above 0 and at most 1, where 1 gives "
            "every face a name."
        )


def impostor_moments(pairs: Sequence[FloatArray]) -> FloatArray:
    """Fit a normal model to the scores of one person's faces for another person.

    The mean score over n poses has the variance σ²_pair + σ²_pose / n: some pairs of people look
    alike, and some poses mislead. A few held-out people suffice to measure that, where they would
    be too few to show a rare tail directly.

    Parameters
    ----------
    pairs : sequence of (n_faces,)
        The scores of each pair of people.

    Returns
    -------
    (3,)
        The mean, σ²_pair and σ²_pose.
    """
    means = np.array([scores.mean() for scores in pairs])
    sizes = np.array([len(scores) for scores in pairs])
    degrees_of_freedom = max(sizes.sum() - len(pairs), 1)
    pose_variance = sizes @ [scores.var() for scores in pairs] / degrees_of_freedom
    pair_variance = means.var(ddof=1) - pose_variance * np.mean(1 / sizes)
    return np.array([means.mean(), max(pair_variance, 0), pose_variance])


def impostor_bound(moments: FloatArray, n_deviations: float) -> float:
    """Return the score so many standard deviations above an impostor's mean.

    The most lenient source decides, and without any moments the bound is −inf.
    """
    return float(min(moments[:, 0] + n_deviations * deviations_of(moments), default=-np.inf))


def deviations_of(moments: FloatArray) -> FloatArray:
    """Return each source's standard deviation of the impostor score of a single face."""
    return np.asarray(np.sqrt(moments[:, 1:].sum(axis=1)))


def best_of_normal(false_accept: float, n_scores: int) -> float:
    """Return the value that the best of so many standard normal scores exceeds at this rate."""
    return float(-special.ndtri(false_match_rate(false_accept, n_scores)))


def false_match_rate(false_accept: float, n_people: int) -> float:
    """Return the FMR at which a stranger matches any of N people at a rate: 1 − (1 − FMR)^N."""
    return float(-np.expm1(np.log1p(-false_accept) / n_people))
