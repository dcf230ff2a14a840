"""Scores of a clustering, from its table of people against clusters."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from facebench import Samples, Split, SplitMeasure
from facebench.base import BoolArray, IntArray, Prediction


class _Counts(NamedTuple):
    """For each face: how many faces, itself included, share its person, its cluster, or both."""

    person: IntArray
    cluster: IntArray
    both: IntArray


def _pairwise_f(counts: _Counts) -> float:
    n_genuine, n_linked, n_right = (np.sum(count - 1) for count in counts)
    return float(2 * n_right / (n_genuine + n_linked or np.nan))


def _bcubed_f(counts: _Counts) -> float:
    """Average precision and recall over faces, and take their harmonic mean (Amigó et al. 2009)."""
    precision, recall = np.mean(counts.both / counts.cluster), np.mean(counts.both / counts.person)
    return float(2 * precision * recall / (precision + recall))


def _nmi(counts: _Counts) -> float:
    """Divide the mutual information by the mean of the two entropies, as scikit-learn does."""
    people, clusters, joint = (-np.log(count / len(count)).mean() for count in counts)
    return float(2 - 2 * joint / (people + clusters or np.nan))


def _prepare(
    score: Callable[[_Counts], float], samples: Samples, split: Split, prediction: Prediction
) -> Callable[[BoolArray], float]:
    """A failure to acquire, whose cluster is NaN, is alone."""
    people = np.unique(samples.target[split.test], return_inverse=True)[1]
    clusters = np.unique(prediction.columns["cluster"], return_inverse=True, equal_nan=False)[1]
    cells = np.unique(people * len(people) + clusters, return_inverse=True)[1]

    def score_of(kept: BoolArray) -> float:
        kept_codes = people[kept], clusters[kept], cells[kept]
        return score(_Counts(*(np.bincount(codes)[codes] for codes in kept_codes)))

    return score_of


def _metric(name: str, label: str, score: Callable[[_Counts], float]) -> SplitMeasure:
    return SplitMeasure(
        name=name, label=label, varies_with="units", prepare=partial(_prepare, score)
    )


BCUBED_F = _metric("bcubed_f", "BCubed F", _bcubed_f)

CLUSTERING_METRICS = (
    BCUBED_F,
    _metric("pairwise_f", "Pairwise F", _pairwise_f),
    _metric("nmi", "NMI", _nmi),
)
"""BCubed F, pairwise F and normalised mutual information, of a prediction's column "cluster"."""
