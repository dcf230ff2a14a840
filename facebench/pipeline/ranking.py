"""Reducing per-class scores to what a run stores."""

import numpy as np

from facebench.base.classifier import Ranking
from facebench.base.kinds import FloatArray, IntArray

_TOP = 10
_GROUPS = 256
_SCORES_AT_ONCE = 4_000_000


def rank_classes(scores: FloatArray, truth: IntArray, step: int = 1) -> Ranking:
    """Rank as a stable sort would, without sorting.

    Parameters
    ----------
    scores : (n_samples, n_classes)
    truth : (n_samples,)
        The column of each sample's true class, or -1.
    step
        One wrong class's score in this many is kept.

    Returns
    -------
    Ranking
    """
    rows = np.arange(len(scores))
    genuine = np.where(truth >= 0, scores[rows, truth], np.nan)
    top = _best(scores)
    among_top = top == truth[:, None]
    rank = np.where(truth >= 0, among_top.argmax(axis=1) + 1, np.inf).astype(np.float32)
    beyond = np.flatnonzero((truth >= 0) & ~among_top.any(axis=1))
    for batch in np.array_split(beyond, 1 + len(beyond) * scores.shape[1] // _SCORES_AT_ONCE):
        batch_scores, true_scores = scores[batch], genuine[batch, None]
        tied = (batch_scores == true_scores) & (np.arange(scores.shape[1]) < truth[batch, None])
        rank[batch] = 1 + np.count_nonzero((batch_scores > true_scores) | tied, axis=1)
    columns = (np.arange(0, scores.shape[1], step) + rows[:, None] % step) % scores.shape[1]
    wrong = np.where(columns == truth[:, None], np.nan, scores[rows[:, None], columns])
    return Ranking(rank, genuine, top, scores[rows[:, None], top], wrong)


def _best(scores: FloatArray) -> IntArray:
    """Find each row's best columns. None is below the tenth best of some groups' maxima."""
    count, width = scores.shape
    groups, wanted = min(_GROUPS, width), min(_TOP, width)
    maxima = scores.T[: width // groups * groups].reshape(-1, groups, count).max(axis=0)
    bound = np.partition(maxima, -wanted, axis=0)[-wanted]
    columns, rows = np.divmod(np.flatnonzero(bound <= scores.T), count)
    order = np.lexsort((-scores[rows, columns], rows))
    starts = np.searchsorted(rows[order], np.arange(count))
    return np.asarray(columns[order[starts[:, None] + np.arange(wanted)]])
