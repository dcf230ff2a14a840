"""The plots of scores: CMC, ROC, DET, and the distributions of genuine and impostor scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import scipy

from facebench.base.kinds import FloatArray, TextArray
from facebench.base.pairs import ScoredPairs
from facebench.base.rows import Outcome
from facebench.base.samples import Split
from facebench.base.tables import Axis, Figure, Panel, Series
from facebench.tasks.roc import Roc

_MOST_RANKS = 50
_ROC_POINTS = 200
_HISTOGRAM_BINS = 60
_DET_PERCENTAGES = (0.0001, 0.001, 0.01, 0.1, 1, 5, 20, 40, 60, 80)
_LOWEST_DET_REJECTS, _HIGHEST_DET_ACCEPTS = 0.0001, 0.6

CLASS_FALSE_ACCEPTS = np.arange(1001) / 1000
"""The false accept rates at which a run keeps a classifier's impostor scores."""


def class_score_roc(splits: Sequence[Split], outcomes: Sequence[Outcome]) -> FloatArray | None:
    """Return the true accept rates at `CLASS_FALSE_ACCEPTS`, or None if there are no scores.

    A probe's score for its own label is genuine, and its other scores are impostors. The splits
    are averaged at equal false accept rates, since each has its own scale of scores.
    """
    rates = []
    for split, outcome in zip(splits, outcomes, strict=True):
        if outcome.impostors is None or "genuine" not in outcome.columns:
            return None
        genuine = outcome.columns["genuine"][split.known]
        # A probe has no score if its face or its person is missing, and is then always rejected.
        is_scored = ~np.isnan(genuine)
        if not is_scored.any():
            rates.append(np.zeros(len(CLASS_FALSE_ACCEPTS)))
            continue
        # Each quantile stands for the impostors between it and the next lower one.
        scores = np.concatenate([genuine[is_scored], outcome.impostors[1:]])
        numbers = np.arange(len(scores))
        is_genuine = numbers < is_scored.sum()
        roc = Roc.of(ScoredPairs(numbers, numbers, is_genuine, scores, np.ones(len(scores))))
        accepted = np.interp(CLASS_FALSE_ACCEPTS, roc.false_accepts, roc.true_accepts)
        rates.append(accepted * is_scored.mean())
    return np.asarray(np.mean(rates, axis=0))


def equal_error_rate(true_accepts: FloatArray) -> float:
    """Return the rate at which a `class_score_roc` has as many false accepts as false rejects."""
    return float(np.interp(0, CLASS_FALSE_ACCEPTS - (1 - true_accepts), CLASS_FALSE_ACCEPTS))


def class_score_figures(
    splits: Sequence[Split], outcomes: Mapping[str, Sequence[Outcome]], labels: TextArray
) -> Iterator[Figure]:
    """Plot the CMC and the ROC of the methods that score each label. Strangers don't count."""
    n_ranks = min(_MOST_RANKS, len(np.unique(labels[splits[0].reference])))
    ranks = np.arange(1, n_ranks + 1)
    cmc_lines, roc_lines = [], []
    for look, (label, method_outcomes) in enumerate(outcomes.items()):
        if n_ranks > 2 and all("rank" in outcome.columns for outcome in method_outcomes):
            rates = [
                np.mean(outcome.columns["rank"][split.known, None] <= ranks, axis=0)
                for split, outcome in zip(splits, method_outcomes, strict=True)
            ]
            line = Series.of(label, ranks, 100 * np.mean(rates, axis=0))
            marked = tuple(range(0, n_ranks, max(1, n_ranks // 10)))
            cmc_lines.append(replace(line, look=look, marked=marked))
        if (true_accepts := class_score_roc(splits, method_outcomes)) is not None:
            eer = equal_error_rate(true_accepts)
            x, y = 100 * CLASS_FALSE_ACCEPTS[1:], 100 * true_accepts[1:]
            line = Series.of(f"{label}: EER {eer:.1%}", x, y)
            marked = (int(np.abs(x - 100 * eer).argmin()),)
            roc_lines.append(replace(line, look=look, marked=marked))
    if cmc_lines:
        panel = Panel("", "Rank", "Identified within this rank (%)", tuple(cmc_lines))
        yield Figure("cmc", "Cumulative match characteristic", (panel,))
    if roc_lines:
        title = "ROC of the classifier's scores, with the equal error rate marked"
        yield _roc_figure(title, roc_lines)


def pair_figures(outcomes: Mapping[str, Sequence[Outcome]]) -> Iterator[Figure]:
    """Plot the ROC, the DET curve and the scores of methods that score pairs."""
    deviate = scipy.special.ndtri
    marked = tuple(range(0, _ROC_POINTS, _ROC_POINTS // 8))
    roc_lines, det_lines, histograms = [], [], []
    for label, method_outcomes in outcomes.items():
        pairs = [outcome.pairs for outcome in method_outcomes if outcome.pairs is not None]
        false_accepts, true_accepts = _mean_roc(pairs)
        line = Series.of(label, 100 * false_accepts, 100 * true_accepts)
        roc_lines.append(replace(line, marked=marked))
        x = np.where(false_accepts <= _HIGHEST_DET_ACCEPTS, deviate(false_accepts), np.nan)
        y = deviate(np.maximum(1 - true_accepts, _LOWEST_DET_REJECTS))
        det_lines.append(replace(Series.of(label, x, y), marked=marked))
        histograms.append(_histograms(label, ScoredPairs.joined(pairs)))
    yield _roc_figure("ROC", roc_lines)

    ticks = tuple((deviate(percent / 100), f"{percent:g}") for percent in _DET_PERCENTAGES)
    axis = Axis(ticks=ticks, includes=(-1, 0))
    labels = "False accept rate (%)", "False reject rate (%)"
    panel = Panel("", *labels, tuple(det_lines), x_axis=axis, y_axis=axis)
    yield Figure("det", "Detection error trade-off", (panel,))
    yield Figure("scores", "Scores of genuine and impostor pairs", tuple(histograms))


def _roc_figure(title: str, lines: Sequence[Series]) -> Figure:
    labels = "False accept rate (%)", "True accept rate (%)"
    return Figure("roc", title, (Panel("", *labels, tuple(lines), x_axis=Axis(log=True)),))


def _mean_roc(splits: Sequence[ScoredPairs]) -> tuple[FloatArray, FloatArray]:
    """Average the splits' true accept rates at equal false accept rates, as the tables do."""
    curves = [Roc.of(pairs) for pairs in splits]
    false_accepts = np.geomspace(1 / min(curve.n_impostors for curve in curves), 1, _ROC_POINTS)
    rates = [curve.true_accepts[list(map(curve.place_of, false_accepts))] for curve in curves]
    return false_accepts, np.mean(rates, axis=0)


def _histograms(title: str, pairs: ScoredPairs) -> Panel:
    pairs = pairs.take(~pairs.failed_to_acquire)
    edges = np.histogram_bin_edges(pairs.scores.astype(float), _HISTOGRAM_BINS)
    lines = []
    for label, is_kind in (("Genuine", pairs.same), ("Impostor", ~pairs.same)):
        counts = np.histogram(pairs.scores[is_kind], edges, weights=pairs.weights[is_kind])[0]
        lines.append(Series.of(label, (edges[:-1] + edges[1:]) / 2, 100 * counts / counts.sum()))
    return Panel(title, "Score", "Share of the pairs of its kind (%)", tuple(lines))
