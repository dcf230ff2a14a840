"""The enrolled people's scores for each other, and the pairs of names that may be one person.

A high score alone doesn't show that, since whole groups of people can look alike to a recogniser.
But someone in such a group has many close matches, where a second name stands out from all others.
"""

import numpy as np
from scipy import stats

from facebench.base.kinds import Array, BoolArray, FloatArray, TextArray
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.thresholds import impostor_bound

FEWEST_ENROLLED = 10
"""So many people's scores for each other can stand in for moments that weren't measured."""

_MOST_PROBES = 1000
_MOST_ALIASES = 4
"""One person is recognised under this many further names."""

_ABOVE_STRANGERS, _ABOVE_RUNNER_UP = 3, 1.5
"""In standard deviations of impostor scores: how far a second name's score lies above their mean,
and above the best score that no alias can explain."""


class CrossScores:
    """Compares the best template of each enrolled person with the other people."""

    def __init__(self, recogniser: Recogniser, gallery: FaceTemplates) -> None:
        self._classifier = recogniser.fit_classifier(gallery)
        best_first = gallery[np.argsort(-gallery.weights, kind="stable")]
        self._names, rows = np.unique(best_first.people, return_index=True)
        self._probes = best_first[rows]
        self._sample = np.arange(len(rows))[:: 1 + (len(rows) - 1) // _MOST_PROBES]
        self._moments = recogniser.known_moments
        if not len(self._moments) and len(rows) >= FEWEST_ENROLLED:
            # Aliases would inflate a mean and a variance.
            scores = self._scores(self._sample)
            scores = scores[np.isfinite(scores)]
            deviation = stats.median_abs_deviation(scores, scale="normal")
            self._moments = np.array([[np.median(scores), deviation**2, 0]])

    def impostors(self) -> FloatArray:
        """Score a sample of the people for all others: (n_probes, n_people − 1).

        A pair that may be one person gets the probe's runner-up score in place of its own.
        """
        scores = self._scores(self._sample)
        if len(self._moments):
            aliases = self._aliases(self._sample, scores)
            scores = np.where(aliases, self._runner_up(scores), scores)
        others = self._sample[:, None] != np.arange(len(self._names))
        return np.asarray(scores[others].reshape(len(scores), len(self._names) - 1))

    def aliases_of(self, names: TextArray) -> list[tuple[str, str]]:
        """Return the pairs of names that may be one person, and that include one of these."""
        if not len(self._moments):
            return []
        people, pairs = np.flatnonzero(np.isin(self._names, names)), set()
        for start in range(0, len(people), _MOST_PROBES):
            batch = people[start : start + _MOST_PROBES]
            for row, other in np.argwhere(self._aliases(batch, self._scores(batch))):
                first, second = sorted(self._names[[batch[row], other]].tolist())
                pairs.add((first, second))
        return sorted(pairs)

    def _scores(self, people: Array) -> FloatArray:
        """Score these people for everyone, with −inf for themselves: (n, n_people)."""
        probes = self._probes[people]
        scores = self._classifier.decision_function(probes.features, probes.context)
        return np.where(probes.people[:, None] == self._names, -np.inf, scores)

    def _aliases(self, people: Array, scores: FloatArray) -> BoolArray:
        """Mark the scores that stand out for both of their people."""
        marked = self._stands_out(scores)
        rows, others = np.nonzero(marked)
        if len(rows):
            reverse = self._stands_out(self._scores(others))
            marked[rows, others] = reverse[np.arange(len(rows)), people[rows]]
        return marked

    def _stands_out(self, scores: FloatArray) -> BoolArray:
        deviation = np.sqrt(self._moments[:, 1:].sum(axis=1).max())
        high = scores > impostor_bound(self._moments, _ABOVE_STRANGERS)
        return np.asarray(high & (scores > self._runner_up(scores) + _ABOVE_RUNNER_UP * deviation))

    def _runner_up(self, scores: FloatArray) -> FloatArray:
        """Return each row's best score after those that aliases may have: (n, 1)."""
        n_people = scores.shape[1]
        if n_people <= 2:
            return np.full((len(scores), 1), impostor_bound(self._moments, 0))
        skipped = min(_MOST_ALIASES, n_people // 3)
        return np.asarray(-np.partition(-scores, skipped, axis=1)[:, [skipped]])
