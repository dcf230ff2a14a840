"""What a method predicted for each test sample or pair, as arrays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from facebench.base.kinds import Array, BoolArray, IntArray, angle_errors
from facebench.base.rows import Outcome, Row
from facebench.base.samples import Split
from facebench.results.run import Run

_IMPLIED = ("accuracy", "rank5_accuracy", "mae", "yaw_mae", "pitch_mae")
"""Metrics whose values are already there as "correct", "rank" or an error."""


@dataclass(frozen=True)
class SplitPredictions:
    """One method's predictions on one split. Every array has an entry for each sample or pair."""

    split: int
    """Counted from 1."""
    samples: Mapping[str, IntArray]
    """Indices into the run's samples: "sample" or, for pairs, "left" and "right"."""
    values: Mapping[str, Array]
    """What applies of "truth", "predicted", "score", "correct", "error" and so on.

    "correct" is 1, 0, or NaN for a sample that doesn't count. A failure to acquire has True in
    "failed_to_acquire", and NaN for its score.
    """


def predictions_of(run: Run, row: Row) -> Iterator[SplitPredictions]:
    """Return a row's predictions, split by split. A failed row has none."""
    splits = next(setting.splits for setting in run.settings if setting.name == row.setting)
    for number, (split, outcome) in enumerate(zip(splits, row.outcomes, strict=False), 1):
        if (pairs := outcome.pairs) is not None:
            yield SplitPredictions(
                number, {"left": pairs.left, "right": pairs.right}, _of_pairs(split, outcome)
            )
        else:
            yield SplitPredictions(number, {"sample": split.test}, _of_samples(run, split, outcome))


def _failures(outcome: Outcome, n_tested: int) -> BoolArray:
    """Return which test samples failed to acquire."""
    return outcome.columns.get("failed_to_acquire", np.zeros(n_tested, bool))


def _of_pairs(split: Split, outcome: Outcome) -> dict[str, Array]:
    pairs = outcome.pairs
    assert pairs is not None
    threshold = outcome.diagnostics["threshold"]
    accepted = pairs.scores > threshold
    failed_samples = split.test[_failures(outcome, len(split.test))]
    return {
        "truth": pairs.same,
        "predicted": accepted,
        "score": np.where(pairs.failed_to_acquire, np.nan, pairs.scores),
        "threshold": np.full(len(pairs), threshold),
        "correct": (accepted == pairs.same).astype(float),
        "weight": pairs.weights,
        "failed_to_acquire": pairs.failed_to_acquire,
        "left_failed_to_acquire": np.isin(pairs.left, failed_samples),
        "right_failed_to_acquire": np.isin(pairs.right, failed_samples),
    }


def _of_samples(run: Run, split: Split, outcome: Outcome) -> dict[str, Array]:
    truth, predicted = run.target[split.test], outcome.columns.get("predicted")
    values: dict[str, Array] = {}
    if predicted is not None and run.labels is not None:
        blank = np.full(len(truth), np.nan)
        scores = outcome.columns.get("top_scores")
        values = {
            "truth": truth,
            "predicted": predicted,
            "score": blank if scores is None else np.where(predicted == "", np.nan, scores[:, 0]),
            "rank": np.where(split.known, outcome.columns.get("rank", blank), np.nan),
            "correct": np.where(split.known, predicted == truth, np.nan),
        }
    elif predicted is not None and truth.ndim == 1:
        values = {"truth": truth, "predicted": predicted, "error": np.abs(predicted - truth)}
    elif predicted is not None:
        angles = run.target_names == ("yaw", "pitch")
        errors = angle_errors(predicted, truth) if angles else np.abs(predicted - truth)
        for axis, name in enumerate(run.target_names):
            own = {"truth": truth, "predicted": predicted, "error": errors}
            values |= {f"{what}_{name}": array[:, axis] for what, array in own.items()}
    if predicted is not None:
        values["failed_to_acquire"] = _failures(outcome, len(truth))
    for metric in run.metrics:
        implied = predicted is not None and metric.name in _IMPLIED
        if metric.average == "samples" and metric.name in outcome.values and not implied:
            values.setdefault(metric.name, outcome.values[metric.name])
    return values
