"""How likely it is that a label is wrong, from one method's scores for held-out samples.

A softmax turns the scores into the chances of the true class. A label is the true class, except
for a share of labels that name any other class at random. Both are fitted to the labels by maximum
likelihood, so an error that the method's own uncertainty explains raises no suspicion.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from facebench.base.kinds import BoolArray, FloatArray, IntArray

_USUAL_NOISE = 0.02
"""The share of wrong labels that is assumed where the data can't tell."""
_UNLISTED = 1 / 3
"""The chance of a class beyond the best ones, as a share of the chance of the last of those."""


@dataclass(frozen=True)
class HeldOut:
    """What a method said of samples that it wasn't fitted on. Classes are numbers from 0."""

    label: IntArray
    """(n,)"""
    label_score: FloatArray
    """(n,): NaN if no sample of that class was there to fit on."""
    top: IntArray
    """(n, k): the best classes, the prediction first."""
    top_scores: FloatArray
    """(n, k)"""

    @property
    def predicted(self) -> IntArray:
        """(n,): the best class."""
        return self.top[:, 0]

    @property
    def judged(self) -> BoolArray:
        """(n,): whether the method could have given the sample's label."""
        return ~np.isnan(self.label_score)


def mislabel_probability(held: HeldOut, fit_on: BoolArray) -> FloatArray:
    """Return, for each sample, the chance that it belongs to the predicted class and not its own.

    Parameters
    ----------
    held
    fit_on : (n,)
        The samples that calibrate the scores. All must be `judged`.

    Returns
    -------
    (n,)
        0 where the prediction is the label, or the sample isn't among `fit_on`.
    """
    from scipy.optimize import minimize

    chance, sizes = np.zeros(len(held.label)), np.bincount(held.label)
    label, top = held.label[fit_on], held.top[fit_on]
    if (top[:, 0] == label).all():
        return chance
    scores = _scaled(np.column_stack([held.label_score, held.top_scores])[fit_on])
    log_sizes = np.log(sizes[np.column_stack([label, top])] / np.median(sizes))
    # The first column is the label's, so that class counts nowhere else. The last also stands for
    # the classes whose scores weren't kept.
    counts = np.column_stack([np.ones(len(label)), top != label[:, None]])
    counts[:, -1] += _UNLISTED * max(len(sizes) - top.shape[1] - 1, 0)
    with np.errstate(divide="ignore"):
        log_counts = np.log(counts)

    def joint(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the chances of the label, and of the label with the prediction as the truth."""
        log_sharpness, size_weight, noise = parameters
        # Classifiers favour large classes, some more and some less than they should.
        logits = np.exp(log_sharpness) * scores + size_weight * log_sizes
        truth, share = softmax(logits + log_counts, axis=1), expit(noise)
        right, stray = truth[:, 0], share / (len(sizes) - 1)
        return (1 - share) * right + stray * (1 - right), stray * truth[:, 1]

    def loss(parameters: FloatArray) -> float:
        # Weak priors keep a small set, with one or two errors, from settling anything.
        away = (parameters - start) / (1.5, 2, 1.5)
        return float(away @ away / 2 - np.log(joint(parameters)[0]).sum())

    start = np.array([2, 0, logit(_USUAL_NOISE)])
    bounds = [(-5, 8), (-10, 10), (-12, 0)]
    seen, swapped = joint(minimize(loss, start, bounds=bounds).x)
    chance[fit_on] = np.where(top[:, 0] == label, 0, swapped / seen)
    return chance


def _scaled(scores: FloatArray) -> FloatArray:
    """Make the scores finite, with a mean range of 1 among a sample's best classes."""
    finite = scores[np.isfinite(scores)]
    lowest, highest = finite.min(), finite.max()
    scores = np.nan_to_num(scores.astype(float), nan=lowest, neginf=lowest, posinf=highest)
    return np.asarray(scores / (np.mean(scores[:, 1] - scores[:, -1]) or 1))
