"""The threshold for `unknown` in a gallery, which grows after any training.

A recogniser keeps `impostor_moments`, from which `track_threshold` follows for any number of
people. For embeddings, `gallery_threshold` adds what the enrolled people's own scores show.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from facebench.base.kinds import FloatArray

# These were chosen with dlib's embedding, on ORL, QMUL, parts of UTKFace and LFW, and Pointing'04's
# people 1 to 10.
_LEAST_GALLERY = 150
_PRIOR_ENROLLED = 1
_TAIL_MARGIN = 0.25

# An alias that went unnoticed gives two high scores, which these keep out of every estimate.
_PEOPLE_PER_ALIAS = 20
_FEWEST_FOR_QUANTILES, _QUANTILES = 11, (0.5, 0.8)
_LEAST_RANK = 5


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
    freedom = sum(len(scores) - 1 for scores in pairs)
    by_pose = sum(len(scores) * scores.var() for scores in pairs) / max(freedom, 1)
    by_pair = means.var(ddof=1) - by_pose * np.mean([1 / len(scores) for scores in pairs])
    return np.array([means.mean(), max(by_pair, 0), by_pose])


def track_threshold(moments: FloatArray, false_accept: float, n_people: int, n_poses: int) -> float:
    """Return the score that a fraction of strangers' tracks reach for any enrolled person.

    Parameters
    ----------
    moments : (n_sources, 3)
        The `impostor_moments` of each source of people. The strictest decides.
    false_accept
    n_people
        How many are enrolled.
    n_poses
        How many distinct poses the track has shown.
    """
    if false_accept == 1:
        return -np.inf
    quantile = _normal_quantile(false_accept, n_people)
    mean, by_pair, by_pose = moments.T
    return float(np.max(mean + quantile * np.sqrt(by_pair + by_pose / n_poses)))


def gallery_threshold(moments: FloatArray, false_accept: float, impostors: FloatArray) -> float:
    """Return the threshold for a gallery of embeddings, whose people may be much alike.

    Strangers who share the enrolled people's age, origin or camera score far higher than those
    that the moments were measured on. A few people can't show that, so a small gallery gets the
    threshold of a larger one. Then the enrolled people's own scores may raise it, but not lower it.

    Parameters
    ----------
    moments : (n_sources, 3)
        As for `track_threshold`.
    false_accept
        Below 1.
    impostors : (n_probes, n_people − 1)
        The scores of some enrolled people's faces, one each, for all the other people.
    """
    n_probes, n_people = len(impostors), impostors.shape[1] + 1
    threshold = track_threshold(moments, false_accept, max(n_people, _LEAST_GALLERY), 1)
    # One person under two names must not raise it, hence the cut and the median.
    if (ordinary := impostors[impostors < threshold]).size:
        excess = np.median(ordinary) - moments[:, 0].max()
        raised = threshold + excess * n_people / (n_people + _PRIOR_ENROLLED)
        # People who are alike may have a short tail, so go no further than their highest scores
        # suggest. That of a pair lies at about the quantile 1 − rank / (n_pairs + 1).
        rank = 1 + n_probes // _PEOPLE_PER_ALIAS
        reached = -special.ndtri(rank / (impostors.size / 2 + 1))
        beyond = _normal_quantile(false_accept, n_people) - reached + _TAIL_MARGIN
        high_score = -np.partition(-impostors, 2 * rank - 2, axis=None)[2 * rank - 2]
        ceiling = high_score + beyond * np.sqrt(moments[:, 1:].sum(axis=1).max())
        threshold = max(threshold, min(raised, ceiling))
    if n_probes >= _FEWEST_FOR_QUANTILES:
        threshold = max(threshold, _leave_one_out(impostors.max(axis=1), false_accept))
    return float(threshold)


def impostor_bound(moments: FloatArray, deviations: float) -> float:
    """Return the score so many deviations above a stranger's mean, or −inf without moments."""
    mean, by_pair, by_pose = moments.T
    return float(min(mean + deviations * np.sqrt(by_pair + by_pose), default=-np.inf))


def _leave_one_out(best: FloatArray, false_accept: float) -> float:
    """Return what enrolled people's best scores for the others exceed at this rate.

    Each of them is a stranger to the rest. Where enough lie above it, their own quantile holds for
    any distribution. Beyond that, a Gumbel distribution extends them, as suits maxima.
    """
    lower, upper = np.quantile(best, _QUANTILES)
    start, end, wanted = stats.gumbel_r.ppf(np.append(_QUANTILES, 1 - false_accept))
    fitted = lower + (upper - lower) * (wanted - start) / (end - start)
    rank = max(int(false_accept * (len(best) + 1)), _LEAST_RANK)
    return float(max(fitted, np.sort(best)[-rank]))


def _normal_quantile(false_accept: float, n_people: int) -> float:
    """Return what the best of so many standard normal scores exceeds at this rate."""
    return float(-special.ndtri(-np.expm1(np.log1p(-false_accept) / n_people)))
