"""Metrics: the mean of a value for each test sample, or a function of a whole split."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from facebench._reprs import short_repr
from facebench.base.kinds import Array, BoolArray, FloatArray, IntArray
from facebench.base.pairs import ScoredPairs
from facebench.base.samples import Samples, Split


@short_repr
@dataclass(frozen=True)
class Prediction:
    """One method's output on one split, as its task stores it."""

    columns: Mapping[str, Array]
    """Each has a row for each test sample.

    There is "predicted" and, for a classifier with scores, "rank" (of the true label, from 1),
    "genuine" (its score, or NaN), and "top_labels" and "top_scores" (the best ten). A
    failure to acquire has an infinite rank, "" or NaN in the others, and True in
    "failed_to_acquire".

    Where a sample has any number of answers, such as boxes, the column is an `object_array` of
    arrays that differ only in their lengths. The report's page draws the columns "hits", "misses"
    and "false_positives" on the images, if all three are there. Each of their rows is an x, a y, a
    width, a height and perhaps a confidence.
    """
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    impostors: FloatArray | None = None
    """1,001 evenly spaced quantiles of the scores given to wrong labels, where there are scores."""
    pairs: ScoredPairs | None = None
    """For verification, in place of `columns`: the test pairs."""
    threshold: float = float("nan")
    """For verification: the score above which a pair is accepted, from the training pairs."""

    @property
    def predicted(self) -> Array:
        """The predictions, in the form of the target."""
        return self.columns["predicted"]

    @property
    def lacks_number(self) -> BoolArray | None:
        """The failures to acquire, if there are any and the target is made of numbers."""
        is_numeric = "predicted" in self.columns and self.predicted.dtype.kind == "f"
        return self.columns.get("failed_to_acquire") if is_numeric else None


@dataclass(frozen=True, kw_only=True)
class Metric:
    """How a score is averaged, shown and compared. A run stores these fields."""

    name: str
    """As in CSV and JSON."""
    label: str
    """The heading of its column."""
    unit: Literal["rate", "degrees", "number"] = "rate"
    """A rate runs from 0 to 1, and is shown as a percentage."""
    better: Literal["higher", "lower", "neither"] = "higher"
    average: Literal["samples", "classes", "inverse", "split", "pairs"] = "samples"
    """The mean over samples, the mean of each class's mean, 1 / the mean, or none of these."""
    tolerance: float | None = 0.01
    """How far ``facebench check`` lets the score move. None for a timing, which isn't checked."""
    varies_with: Literal["training", "units", "nothing"] = "training"
    """What its interval allows for: other test units and another training set, or only other test
    units for the method as it was fitted. A chosen value, such as a threshold, has no interval."""
    highest: float | None = None
    """If a number runs from 0 to this, its interval is that of a rate, scaled to that range."""
    extra_digits: int = 0
    """How many more decimals it is shown with than other metrics."""

    @property
    def is_timing(self) -> bool:
        """Whether it depends on the machine, so that it gets no test and no table of subgroups."""
        return self.tolerance is None


@dataclass(frozen=True, kw_only=True)
class Measure(Metric):
    """A metric that is the mean of one value for each test sample."""

    values: Callable[[Samples, Split, Prediction], FloatArray]
    """Returns (n_test,) values, with NaN where a sample doesn't count."""


@dataclass(frozen=True, kw_only=True)
class SplitMeasure(Metric):
    """A metric that is a function of a whole split, such as macro F1 or a correlation.

    Its intervals and tests come from the jackknife over the same units as any other metric's. It
    must therefore change smoothly as samples are left out, which a median doesn't. Give either
    `score` or `prepare`.
    """

    score: Callable[[Samples, Split, Prediction], float] | None = None
    """Scores ``split.test``. It is also called on up to 100 parts of the split."""
    prepare: Callable[[Samples, Split, Prediction], Callable[[BoolArray], float]] | None = None
    """For a metric that is too slow for that: does the work that all parts share, such as sorting.

    It returns a function that scores the test samples in an (n_test,) mask. That score is NaN where
    the metric is undefined for them.
    """
    average: Literal["split"] = "split"

    def values(self, samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
        """Return jackknife pseudo-values, whose mean is the score.

        Parameters
        ----------
        samples, split, prediction
            As for `score`.

        Returns
        -------
        (n_test,)
            Equal within each of the `jackknife_blocks`.
        """
        return jackknife(self, samples, split, prediction)[0]


@dataclass(frozen=True, kw_only=True)
class PairMeasure(Metric):
    """A metric of a split's scored pairs. Its intervals resample people, whom pairs share."""

    influence: Callable[[Split, Prediction], tuple[float, FloatArray]]
    """Returns the score, and the (n_pairs,) first-order influences of ``prediction.pairs`` on it.

    The score is NaN where there are too few pairs for it.
    """
    average: Literal["pairs"] = "pairs"


AnyMeasure: TypeAlias = Measure | SplitMeasure | PairMeasure
"""A metric, with the function that computes it."""


def jackknife(
    metric: SplitMeasure, samples: Samples, split: Split, prediction: Prediction
) -> tuple[FloatArray, float]:
    """Return a metric's (n_test,) pseudo-values, centred on its score, and that score's bias."""
    test = np.asarray(split.test)
    values = np.full(len(test), np.nan)
    unanswered = prediction.lacks_number
    counted = np.ones(len(test), bool) if unanswered is None else ~unanswered
    if not counted.any():
        return values, 0.0

    def score_again(kept: BoolArray) -> float:
        assert metric.score, "a SplitMeasure needs `score` or `prepare`"
        columns = {name: column[kept] for name, column in prediction.columns.items()}
        part = replace(split, test=test[kept]), replace(prediction, columns=columns)
        return float(metric.score(samples, *part))

    score_of = metric.prepare(samples, split, prediction) if metric.prepare else score_again
    whole, deviations = score_of(counted), np.zeros(len(test))
    units = np.arange(len(samples)) if samples.units is None else samples.units
    blocks = jackknife_blocks(units)[test]
    members = [counted & (blocks == block) for block in np.unique(blocks[counted])]
    for left_out in members:
        kept = counted & ~left_out
        if kept.any() and np.isfinite(without := score_of(kept)):
            deviations[left_out] = (whole - without) * kept.sum() / left_out.sum()
    if metric.prepare and not deviations.any():
        # An interval then counts each block as a trial, but a block without a face is none.
        defined = [block for block in members if np.isfinite(score_of(block))]
        counted = np.any(defined or members, axis=0)
    mean_deviation = float(deviations[counted].mean())
    values[counted] = whole + deviations[counted] - mean_deviation
    return values, -mean_deviation


def jackknife_blocks(units: Array) -> IntArray:
    """Assign units to at most 100 blocks, which bounds how often a `SplitMeasure` is computed."""
    return np.unique(units, return_inverse=True)[1] % 100
