"""The enrolled people's scores for each other, and the pairs of names that may be one person.

A high score alone doesn't show that, since whole groups of people can look alike to a recogniser.
But someone in such a group has many close matches, where a second name stands out from all others.
"""

import math

import numpy as np
from scipy import stats

from facebench.base.kinds import Array, BoolArray, FloatArray, TextArray
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.thresholds import deviations_of, impostor_bound

FEWEST_ENROLLED = 10
"""So many people's scores for each other can stand in for moments that weren't measured."""

_MOST_PROBES = 1000
_MOST_ALIASES = 4
"""One person is recognised under this many further names."""

_ABOVE_STRANGERS, _ABOVE_RUNNER_UP = 3, 1.5
"""In standard deviations of impostor scores: how far a second name's score lies above their mean,
and above the best score that no alias can explain."""


class CrossScores:
    """Compares the best template of each enrolled person with the other people.

    People are numbered in the order of their names, as the classifier's scores are.
    """

    def __init__(self, recogniser: Recogniser, gallery: FaceTemplates) -> None:
        self._classifier = recogniser.fit_classifier(gallery)
        best_first = gallery[np.argsort(-gallery.weights, kind="stable")]
        self._names, first_rows = np.unique(best_first.people, return_index=True)
        self._probes = best_first[first_rows]
        n_people = len(self._names)
        self._sampled_people = np.arange(0, n_people, math.ceil(n_people / _MOST_PROBES))
        self._moments = recogniser.known_moments
        if not len(self._moments) and n_people >= FEWEST_ENROLLED:
            scores = self._scores(self._sampled_people)
            scores = scores[np.isfinite(scores)]
            # Aliases would inflate a mean and a variance.
            deviation = stats.median_abs_deviation(scores, scale="normal")
            self._moments = np.array([[np.median(scores), deviation**2, 0]])

    def impostors(self) -> FloatArray:
        """Score a sample of the people for all others: (n_probes, n_people − 1).

        Two names of one person get the probe's runner-up score in place of their own.
        """
        scores = self._scores(self._sampled_people)
        runners_up = self._runner_up(scores)
        for row, other in np.argwhere(self._stands_out(scores)):
            if self._are_one_person(self._sampled_people[row], other):
                scores[row, other] = runners_up[row, 0]
        is_other = self._sampled_people[:, None] != np.arange(len(self._names))
        return np.asarray(scores[is_other].reshape(len(scores), -1))

    def aliases_of(self, names: TextArray) -> list[tuple[str, str]]:
        """Return the pairs of names that may be one person, and that include one of these."""
        pairs = {
            (min(person, other), max(person, other))
            for person in np.flatnonzero(np.isin(self._names, names)).tolist()
            for other in self._close_matches(person)
            if person in self._close_matches(other)
        }
        return [(self._names[first], self._names[second]) for first, second in sorted(pairs)]

    def _are_one_person(self, person: int, other: int) -> bool:
        """Whether two names are each other's best match, or have all close matches in common.

        The names of one person all match each other. A look-alike of several people matches each of
        them, and they don't match each other.
        """
        matches, other_matches = self._close_matches(person), self._close_matches(other)
        if matches[:1] == [other] and other_matches[:1] == [person]:
            return True
        return {person, *matches} == {other, *other_matches}

    def _close_matches(self, person: int) -> list[int]:
        """Return the people whose scores stand out for this person, the best first."""
        scores = self._scores([person])
        return list(np.argsort(-scores[0])[: self._stands_out(scores).sum()])

    def _scores(self, people: Array | list[int]) -> FloatArray:
        """Score these people for everyone, with −inf for themselves: (n, n_people)."""
        probes = self._probes[people]
        scores = self._classifier.decision_function(probes.features, probes.context)
        return np.where(probes.people[:, None] == self._names, -np.inf, scores)

    def _stands_out(self, scores: FloatArray) -> BoolArray:
        """Mark the scores that are far above both a stranger's and their row's runner-up."""
        if not len(self._moments):
            return np.zeros(scores.shape, bool)
        lead = _ABOVE_RUNNER_UP * deviations_of(self._moments).max()
        is_high = scores > impostor_bound(self._moments, _ABOVE_STRANGERS)
        return np.asarray(is_high & (scores > self._runner_up(scores) + lead))

    def _runner_up(self, scores: FloatArray) -> FloatArray:
        """Return each row's best score after those that aliases may have: (n, 1)."""
        n_people = len(self._names)
        if n_people <= 2:
            return np.full((len(scores), 1), impostor_bound(self._moments, 0))
        n_skipped = min(_MOST_ALIASES, n_people // 3)
        return np.asarray(-np.partition(-scores, n_skipped, axis=1)[:, [n_skipped]])
