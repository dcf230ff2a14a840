"""Scoring faces against a gallery, and deciding on a name or `unknown`."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.errors import InputError
from facebench.models.galleries.impostors import FEWEST_ENROLLED, GalleryThreshold
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.thresholds import (
    UNKNOWN,
    NormalThreshold,
    check_rate,
    impostor_bound,
)

_NO_POSE = np.nan, np.nan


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
        if recogniser.weighted:
            self._by_gallery = GalleryThreshold(recogniser, gallery)
            self.classifier, self._moments = self._by_gallery.classifier, self._by_gallery.moments
        else:
            self.classifier = recogniser.fit_classifier(gallery)
            self._moments = recogniser.known_moments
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
            return self._by_gallery.at(self._false_accept)
        n_people = len(self.classifier.classes_)
        return NormalThreshold(self._moments, n_people, n_poses).at(self._false_accept)

    def _pair_score(self, probe: FloatArray, reference: FloatArray) -> float:
        template = FaceTemplates.of_face("", reference, _NO_POSE, 1)
        follower = self._recogniser.fit_classifier(template).follow()
        return float(follower.update(probe, _NO_POSE, 1)[0])
