"""Scoring faces against a gallery, and deciding on a name or `unknown`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from facebench.base.kinds import FloatArray
from facebench.errors import InputError
from facebench.models.galleries.aliases import FEWEST_ENROLLED, CrossScores
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.thresholds import (
    UNKNOWN,
    NormalThreshold,
    Threshold,
    best_of_normal,
    check_rate,
    deviations_of,
    impostor_bound,
)

_NO_POSE = np.nan, np.nan

# These were chosen with dlib's embedding, on ORL, QMUL, parts of UTKFace and LFW, and Pointing'04's
# people 1 to 10.
_LEAST_GALLERY = 150
_PRIOR_ENROLLED = 1
_TAIL_MARGIN = 0.25

# An alias that went unnoticed gives two high scores, which these keep out of every estimate.
_PEOPLE_PER_ALIAS = 20
_FEWEST_FOR_QUANTILES, _QUANTILES = 11, (0.5, 0.8)
_LEAST_RANK = 5


@dataclass(frozen=True)
class GalleryThreshold(Threshold):
    """For a gallery of embeddings, whose people may be much alike.

    Strangers who share the enrolled people's age, origin or camera score far higher than those
    that the moments were measured on. A few people can't show that, so a small gallery gets the
    threshold of a larger one. Then the enrolled people's own scores may raise it, but not lower it.
    """

    moments: FloatArray
    """As for `NormalThreshold`."""

    impostors: FloatArray
    """(n_probes, n_people − 1): some enrolled people's scores for all the others."""

    def _upper_quantile(self, false_accept: float) -> float:
        n_probes, n_others = self.impostors.shape
        n_people = n_others + 1
        threshold = NormalThreshold(self.moments, max(n_people, _LEAST_GALLERY)).at(false_accept)
        # One person under two names must not raise it, hence the cut and the median.
        ordinary_scores = self.impostors[self.impostors < threshold]
        if ordinary_scores.size:
            likeness = np.median(ordinary_scores) - self.moments[:, 0].max()
            raised = threshold + likeness * n_people / (n_people + _PRIOR_ENROLLED)
            threshold = max(threshold, min(raised, self._ceiling(false_accept, n_people)))
        if n_probes >= _FEWEST_FOR_QUANTILES:
            threshold = max(threshold, self._leave_one_out(false_accept))
        return threshold

    def _ceiling(self, false_accept: float, n_people: int) -> float:
        """Extrapolate from the highest scores, as people who are alike may have a short tail."""
        rank = 1 + len(self.impostors) // _PEOPLE_PER_ALIAS
        # Each pair is scored twice. That of this rank lies at the quantile 1 − rank / (pairs + 1).
        high_score = np.sort(self.impostors, axis=None)[1 - 2 * rank]
        high_quantile = -special.ndtri(rank / (self.impostors.size / 2 + 1))
        n_deviations = best_of_normal(false_accept, n_people) - high_quantile + _TAIL_MARGIN
        return float(high_score + n_deviations * deviations_of(self.moments).max())

    def _leave_one_out(self, false_accept: float) -> float:
        """Return the score that enrolled people's best matches exceed at this rate.

        Each of them is a stranger to the rest. Where enough lie above it, their own quantile holds
        for any distribution. Beyond that, a Gumbel distribution extends them, as suits maxima.
        """
        best_scores = np.sort(self.impostors.max(axis=1))
        lower, upper = np.quantile(best_scores, _QUANTILES)
        start, end, wanted = stats.gumbel_r.ppf(np.append(_QUANTILES, 1 - false_accept))
        extrapolated = lower + (upper - lower) * (wanted - start) / (end - start)
        rank = max(int(false_accept * (len(best_scores) + 1)), _LEAST_RANK)
        return float(max(extrapolated, best_scores[-rank]))


class Match(NamedTuple):
    """A face's name or `UNKNOWN`, its best score, and its features unless another face hides it."""

    name: str
    score: float
    features: FloatArray | None


class Matcher:
    """A classifier that is fitted on one or more enrolled people, and its threshold."""

    def __init__(self, recogniser: Recogniser, gallery: FaceTemplates, false_accept: float) -> None:
        check_rate(false_accept)
        self._recogniser, self._false_accept = recogniser, false_accept
        self.classifier = recogniser.fit_classifier(gallery)
        self._moments = recogniser.known_moments
        if recogniser.weighted:
            self._impostors = CrossScores(recogniser, gallery).impostors()
            if not len(self._moments) and len(self.classifier.classes_) >= FEWEST_ENROLLED:
                self._moments = np.array([[self._impostors.mean(), self._impostors.var(), 0]])
        if false_accept < 1 and not len(self._moments):
            remedy = f"Enrol {FEWEST_ENROLLED} people or more, train"
            raise InputError(
                f"{recogniser.name} can't reject strangers, since it has seen too few people. "
                f"{remedy if recogniser.weighted else 'Train'} a model on more people with "
                "`facebench video train`, or name every face with --false-accept 1."
            )
        self._threshold = cache(self._estimate_threshold)

    def scores(self, pose: tuple[float, float], features: FloatArray, weight: float) -> FloatArray:
        """Score one face on its own, for each enrolled person."""
        return self.classifier.follow().update(features, pose, weight)

    def match(self, scores: FloatArray, features: FloatArray | None, n_poses: int = 1) -> Match:
        """Decide on a face's or a track's (n_people,) scores."""
        return Match(self.name(scores, n_poses), scores.max(), features)

    def name(self, scores: FloatArray, n_poses: int = 1) -> str:
        """Return the person with the best score, or `UNKNOWN` if that is below the threshold."""
        if scores.max() > self._threshold(n_poses):
            return str(self.classifier.classes_[scores.argmax()])
        return UNKNOWN

    def resolve_conflicts(self, matches: Sequence[Match]) -> list[str]:
        """Name the faces of one picture. A name that several claim goes to the best of them.

        Another keeps it only if it would pass for that very face, as in a mirror or on a screen.
        """
        names = [match.name for match in matches]
        winners: dict[str, FloatArray] = {}
        for index in sorted(range(len(matches)), key=lambda index: -matches[index].score):
            name, _, features = matches[index]
            if not self._recogniser.weighted or name == UNKNOWN or features is None:
                continue
            if name not in winners:
                winners[name] = features
            elif self._pair_score(features, winners[name]) <= self._threshold(1):
                names[index] = UNKNOWN
        return names

    def are_alike(self, probe: FloatArray, reference: FloatArray, n_deviations: float) -> bool:
        """Whether two faces score so many standard deviations above two strangers' mean."""
        return self._pair_score(probe, reference) > self.bound(n_deviations)

    def bound(self, n_deviations: float) -> float:
        """Return the score that lies so many standard deviations above a stranger's mean."""
        return impostor_bound(self._moments, n_deviations)

    def _estimate_threshold(self, n_poses: int) -> float:
        if self._recogniser.weighted:
            return GalleryThreshold(self._moments, self._impostors).at(self._false_accept)
        n_people = len(self.classifier.classes_)
        return NormalThreshold(self._moments, n_people, n_poses).at(self._false_accept)

    def _pair_score(self, probe: FloatArray, reference: FloatArray) -> float:
        template = FaceTemplates.of_face("", reference, _NO_POSE, 1)
        follower = self._recogniser.fit_classifier(template).follow()
        return float(follower.update(probe, _NO_POSE, 1)[0])
