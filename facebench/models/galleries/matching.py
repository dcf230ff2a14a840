"""Scoring faces against a gallery, and deciding on a name or `unknown`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.errors import InputError
from facebench.models.galleries.aliases import FEWEST_ENROLLED, CrossScores
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.thresholds import gallery_threshold, impostor_bound, track_threshold
from facebench.models.strangers import UNKNOWN, check_rate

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
        self.classifier = recogniser.fit_classifier(gallery)
        moments, n_people = recogniser.known_moments, len(self.classifier.classes_)
        weighted = recogniser.weighted
        impostors = CrossScores(recogniser, gallery).impostors() if weighted else None
        if impostors is not None and not len(moments) and n_people >= FEWEST_ENROLLED:
            moments = np.array([[impostors.mean(), impostors.var(), 0]])
        if false_accept < 1 and not len(moments):
            enrol = f"Enrol {FEWEST_ENROLLED} people or more, train" if weighted else "Train"
            raise InputError(
                f"{recogniser.name} can't reject strangers, since it has seen too few people. "
                f"{enrol} a model on more people with `facebench video train`, or name every face "
                "with --false-accept 1."
            )
        self._recogniser, self._moments = recogniser, moments
        self._threshold: Callable[[int], float]
        self._threshold = partial(track_threshold, moments, false_accept, n_people)
        if impostors is not None and false_accept < 1:
            fixed = gallery_threshold(moments, false_accept, impostors)
            self._threshold = lambda n_poses: fixed

    def name(self, scores: FloatArray, n_poses: int = 1) -> str:
        """Return the best of (n_people,) scores' person, or `UNKNOWN` if it doesn't pass."""
        passes = scores.max() > self._threshold(n_poses)
        return str(self.classifier.classes_[scores.argmax()]) if passes else UNKNOWN

    def resolve_conflicts(self, matches: Sequence[Match]) -> list[str]:
        """Name the faces of one picture. A name that several claim goes to the best of them.

        Another keeps it only if it would pass for that very face, as in a mirror or on a screen.
        """
        names = [match.name for match in matches]
        best: dict[str, FloatArray] = {}
        for index in sorted(range(len(matches)), key=lambda index: -matches[index].score):
            name, _, features = matches[index]
            if not self._recogniser.weighted or name == UNKNOWN or features is None:
                continue
            if name not in best:
                best[name] = features
            elif self._score(features, best[name]) <= self._threshold(1):
                names[index] = UNKNOWN
        return names

    def verify(self, one: FloatArray, other: FloatArray, deviations: float) -> bool:
        """Whether two faces' features score so many deviations above what strangers' do."""
        return self._score(one, other) > self.bound(deviations)

    def bound(self, deviations: float) -> float:
        """Return the score that lies so many standard deviations above a stranger's mean."""
        return impostor_bound(self._moments, deviations)

    def _score(self, one: FloatArray, other: FloatArray) -> float:
        enrolled = FaceTemplates(np.array([""]), other[None], np.array([_NO_POSE]), np.ones(1))
        return float(self._recogniser.fit_classifier(enrolled).follow().update(one, _NO_POSE, 1)[0])
