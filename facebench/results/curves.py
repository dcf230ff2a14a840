"""CMC and ROC curves, from the ranks and scores that a run keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facebench.base.kinds import FloatArray
from facebench.base.rows import Outcome
from facebench.base.samples import Split


def without_strangers(outcomes: Sequence[Outcome], splits: Sequence[Split]) -> list[Outcome]:
    """Keep the columns of the probes that accuracy counts: a stranger has no rank to reach."""
    known = (split.known for split in splits)
    return [
        replace(outcome, columns={name: own[kept] for name, own in outcome.columns.items()})
        for outcome, kept in zip(outcomes, known, strict=False)
    ]


def cmc(outcomes: Sequence[Outcome], n_ranks: int) -> FloatArray | None:
    """Return the identification rate at ranks 1 to `n_ranks`, averaged over splits."""
    if not outcomes or any("rank" not in outcome.columns for outcome in outcomes):
        return None
    ranks = np.arange(1, n_ranks + 1)
    shares = [np.mean(outcome.columns["rank"][:, None] <= ranks, axis=0) for outcome in outcomes]
    return np.asarray(np.mean(shares, axis=0))


@dataclass(frozen=True)
class ScoreRoc:
    """Verification by one threshold on the classifier's scores."""

    false_accepts: FloatArray
    true_accepts: FloatArray

    @property
    def equal_error_rate(self) -> float:
        """The rate at which false accepts and false rejects are equally common."""
        excess = self.false_accepts - (1 - self.true_accepts)
        return float(np.interp(0, excess, self.false_accepts))


def roc(outcomes: Sequence[Outcome]) -> ScoreRoc | None:
    """Average the splits' curves at equal rates of false accepts, as each has its own scale.

    A probe with no genuine score, because its face or its person was missing, is always rejected.
    """
    curves = []
    for outcome in outcomes:
        if outcome.impostors is None or "genuine" not in outcome.columns:
            return None
        genuine = outcome.columns["genuine"]
        thresholds = outcome.impostors[::-1]
        # Scores that tie with a threshold lie on a slope, since they can only be split by chance.
        levels, first, counts = np.unique(-thresholds, return_index=True, return_counts=True)
        scores = np.sort(-genuine[~np.isnan(genuine)])
        above, from_ = (np.searchsorted(scores, levels, side) for side in ("left", "right"))
        steps = np.repeat(np.arange(len(levels)), counts)
        along = (np.arange(len(thresholds)) - first[steps]) / np.maximum(counts[steps] - 1, 1)
        curves.append((above[steps] + along * (from_ - above)[steps]) / len(genuine))
    if not curves:
        return None
    return ScoreRoc(np.linspace(0, 1, len(curves[0])), np.mean(curves, axis=0))
