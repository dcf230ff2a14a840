"""The impostor scores of a gallery of embeddings: its threshold, and names of one person."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats
from sklearn.utils import gen_batches

from facebench.base.kinds import BoolArray, FloatArray, IntArray, TextArray
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.thresholds import Threshold, best_of_normal, deviations_of, false_match_rate

FEWEST_ENROLLED = 10
"""So many people's scores for each other can stand in for statistics that weren't measured."""

_UNMEASURED_TAIL = 1.3
"""Without statistics, the upper tail is taken to be so much wider than the middle of the scores."""

_MOST_MODELLED = 150
_PRIOR_PAIRS = 5
_MOST_PROBES = 1000
_KEPT_SCORES = 2000
"""Of each probe's scores, so many of the highest are kept, and so many as a sample of all."""
_SCORES_AT_ONCE = 4_000_000

_MOST_ALIASES = 4
"""One person is recognised under this many further names."""

_ABOVE_STRANGERS, _ABOVE_RUNNER_UP = 3, 1.5
"""In deviations of impostor scores: how far a second name's score lies above their median, and
above the best score that no alias can explain."""


class GalleryThreshold(Threshold):
    """The score at which one comparison has the false match rate 1 − (1 − rate)^(1/N).

    A stranger is compared with N people, and so gets a name at the rate. Each enrolled person is a
    stranger to the others, and two estimates of that score come from their scores for each other:

    - The upper tail is normal. Its centre is their median, and its deviation is that of the people
      whom the embedding finds most alike. Those people's centre counts as five more scores, so it
      decides in the smallest galleries, and their threshold for one person is the lowest.
    - Their own quantile, which holds for any distribution. The normal tail is not followed past
      150 people, since it wasn't measured there, and so many suffice for this.

    The higher estimate decides. reports/deep/galleries.md measures the rates.

    Attributes
    ----------
    classifier
        Fitted on the gallery.
    moments : (n_sources, 3)
        The recogniser's `known_moments`, or else the gallery's own. Empty if it is too small.
    """

    def __init__(self, recogniser: Recogniser, gallery: FaceTemplates) -> None:
        self.classifier = recogniser.fit_classifier(gallery)
        best_first = np.argsort(-gallery.weights, kind="stable")
        # The best template of each person, in the order of the classifier's scores.
        self._gallery = gallery
        self._probes = best_first[np.unique(gallery.people[best_first], return_index=True)[1]]
        n_people = len(self._probes)
        probed = np.arange(0, n_people, math.ceil(n_people / _MOST_PROBES))
        n_kept, step = min(n_people, _KEPT_SCORES), math.ceil(n_people / _KEPT_SCORES)
        sampled, highest = [], []
        for _, scores in self._scores(probed):
            sampled.append(scores[:, ::step].copy())
            scores.partition(-n_kept, axis=1)
            highest.append(scores[:, -n_kept:].copy())
        sample, best = np.concatenate(sampled), np.concatenate(highest)
        sample = sample[np.isfinite(sample)]
        self.moments = recogniser.known_moments
        if not len(self.moments):
            if n_people < FEWEST_ENROLLED:
                return
            # One person under two names would inflate a mean and a variance.
            deviation = stats.median_abs_deviation(sample, scale="normal")
            variances = np.square([deviation, _UNMEASURED_TAIL * deviation])
            self.moments = np.array([[np.median(sample), each, 0] for each in variances])
        self._highest_mean = self.moments[:, 0].max()
        self._deviation = deviations_of(self.moments).max()
        prior = np.full(2 * _PRIOR_PAIRS, self._highest_mean)  # each pair is scored both ways
        self._centre = np.median(np.append(sample, prior))
        are_aliases = self._are_aliases(best)
        self._n_impostors = len(probed) * (n_people - 1) - int(are_aliases.sum())
        self._best_impostors = np.sort(best[np.isfinite(best) & ~are_aliases])[::-1]

    def aliases_of(self, names: TextArray) -> list[tuple[str, str]]:
        """Return the pairs of names that may be one person, and that include one of these."""
        people, pairs = self._gallery.people[self._probes], set()
        rows = np.flatnonzero(np.isin(people, names))
        for batch, scores in self._scores(rows) if len(self.moments) and len(rows) else ():
            for row, other in np.argwhere(self._are_aliases(scores)):
                first, second = sorted((people[batch[row]], people[other]))
                pairs.add((first, second))
        return sorted(pairs)

    def _upper_quantile(self, false_accept: float) -> float:
        n_people = len(self._probes)
        n_deviations = best_of_normal(false_accept, min(n_people, _MOST_MODELLED))
        threshold = max(
            self._centre + n_deviations * self._deviation,
            self._highest_mean + best_of_normal(false_accept, 1) * self._deviation,
        )
        if not self._n_impostors:
            return float(threshold)
        # Few scores lie that high, so the quantile is taken one standard error further out.
        rate, n_pairs = false_match_rate(false_accept, n_people), self._n_impostors / 2
        level = min(1 - rate + math.sqrt(rate / n_pairs), 1)
        n_higher = self._n_impostors - 1 - math.ceil(level * (self._n_impostors - 1))
        return float(max(threshold, self._best_impostors.take(n_higher, mode="clip")))

    def _scores(self, people: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        """Yield batches of some people, each with its scores for everyone and −inf for itself."""
        for rows in gen_batches(len(people), math.ceil(_SCORES_AT_ONCE / len(self._probes))):
            batch = people[rows]
            probes = self._gallery[self._probes[batch]]
            scores = self.classifier.decision_function(probes.features, probes.context)
            scores[np.arange(len(batch)), batch] = -np.inf
            yield batch, scores

    def _are_aliases(self, scores: FloatArray) -> BoolArray:
        """Mark the scores that are far above both a stranger's and their row's runner-up.

        A high score alone doesn't show a second name, since whole groups of people can look alike.
        But someone in such a group has many close matches, where a second name stands out.
        """
        n_skipped = np.clip(len(self._probes) // 3, 1, _MOST_ALIASES)
        with_centre = np.column_stack([scores, np.full(len(scores), self._centre)])
        runners_up = -np.partition(-with_centre, n_skipped, axis=1)[:, [n_skipped]]
        is_high = scores > self._centre + _ABOVE_STRANGERS * self._deviation
        return np.asarray(is_high & (scores > runners_up + _ABOVE_RUNNER_UP * self._deviation))
