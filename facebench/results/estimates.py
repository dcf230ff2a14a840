"""A score as a weighted mean of one value for each test sample of each split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.metrics import Metric
from facebench.base.samples import Split


@dataclass(frozen=True)
class Design:
    """Which samples and units the splits of a setting test, and how much the splits share."""

    unit: IntArray
    """For each sample, a number for the unit that is resampled."""
    label: IntArray
    """For each sample, a number for its class. Where the classes are people, this is `unit`."""

    tested: IntArray
    """The test samples of all splits, end to end."""

    split: IntArray
    """The split of each entry of `tested`."""

    n_splits: int
    kind: Literal["single", "folds", "overlapping"]

    overlap: float
    """The correlation that is assumed between the scores of two splits."""


def design_of(splits: Sequence[Split], units: Array, labels: Array | None = None) -> Design:
    """Read the design from the splits themselves. The labels default to the units."""
    unit = np.unique(units, return_inverse=True)[1]
    tests = [split.test for split in splits]
    test_overlap = _mean_overlap(tests)
    training_overlap = _mean_overlap([np.union1d(s.train, s.reference) for s in splits])
    return Design(
        unit=unit,
        label=unit if labels is None else np.unique(labels, return_inverse=True)[1],
        tested=np.concatenate(tests),
        split=np.repeat(np.arange(len(tests)), [len(test) for test in tests]),
        n_splits=len(tests),
        kind="single" if len(tests) == 1 else "overlapping" if test_overlap else "folds",
        overlap=min(test_overlap, training_overlap, 0.5),
    )


def _mean_overlap(sets: Sequence[IntArray]) -> float:
    """Return the fraction of one set that another also holds, on average over pairs of sets."""
    uses = np.bincount(np.concatenate(sets).astype(int))
    return float(uses @ (uses - 1) / max(uses.sum() * (len(sets) - 1), 1))


@dataclass(frozen=True)
class Estimate:
    """A score, and what each sample and each split adds to its deviation."""

    value: float

    by_split: FloatArray
    """(n_splits,): NaN where no sample of the split counts."""

    weights: FloatArray
    """(n_samples,): each sample's weight in the score, over all splits. They sum to 1."""

    residuals: FloatArray
    """(n_samples,): each sample's weighted deviation from the score. They sum to 0."""

    cells: FloatArray
    """(n_splits, n_units): the same deviations, summed by split and unit."""

    pairs: IntArray
    """(n_mistakes,): who was taken for whom, as true person × n_units + named person."""

    costs: FloatArray
    """(n_mistakes,): what each of those mistakes did to the score."""

    per_sample: bool = True
    """False for pseudo-values, which carry no information on the samples within a unit."""
    shared: FloatArray | None = None
    """For a metric of pairs: the sketch of what `residuals` count for two people at once."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.value - other.value,
            self.by_split - other.by_split,
            (self.weights + other.weights) / 2,
            self.residuals - other.residuals,
            self.cells - other.cells,
            np.concatenate([self.pairs, other.pairs]),
            np.concatenate([self.costs, -other.costs]),
            self.per_sample,
            None if self.shared is None or other.shared is None else self.shared - other.shared,
        )

    @property
    def spread(self) -> float | None:
        """The standard deviation over splits, if there are several."""
        scores = self.by_split[~np.isnan(self.by_split)]
        return float(scores.std(ddof=1)) if len(scores) > 1 else None


def estimate(
    design: Design, values: Sequence[FloatArray], metric: Metric, named: IntArray | None = None
) -> Estimate | None:
    """Average each split's `values`, then the splits. None if no sample counts.

    For identity, `named` is the predicted person for each entry of ``design.tested``, or -1.
    """
    value = np.concatenate(values, dtype=float)
    is_counted = np.isfinite(value)
    if not is_counted.any():
        return None
    value, sample, split = value[is_counted], design.tested[is_counted], design.split[is_counted]
    n_units, n_labels = int(design.unit.max()) + 1, int(design.label.max()) + 1
    unit, label = design.unit[sample], design.label[sample]
    weight = np.ones(len(value))
    if metric.average == "classes":
        in_class = split * n_labels + label
        weight /= np.bincount(in_class)[in_class]
    totals = np.bincount(split, weight, design.n_splits)
    totals = np.where(totals > 0, totals, np.nan)
    by_split = np.bincount(split, weight * value, design.n_splits) / totals
    if metric.average == "inverse":
        if np.nanmin(by_split) <= 0:
            return None
        by_split = 1 / by_split
        # The tangent to 1 / x at the split's mean makes this a plain mean too.
        value = by_split[split] * (2 - by_split[split] * value)

    scores = by_split[~np.isnan(by_split)]
    weight = weight / totals[split] / len(scores)
    labels_are_units = np.array_equal(design.unit, design.label)
    centre = scores.mean()
    if metric.average == "classes" and not labels_are_units:
        # Another draw would have the same classes, so their differences add no variance.
        centre = np.bincount(label, weight * value)[label] / np.bincount(label, weight)[label]
    residual = weight * (value - centre)
    per_sample = metric.average not in ("split", "pairs")
    # Where no people are predicted, each answer stands as right, so that no mistakes are listed.
    named = named[is_counted] if named is not None and labels_are_units and per_sample else unit
    right, wrong = named == unit, (named != unit) & (named >= 0)
    cell = split * n_units + unit
    mean = float(scores.mean())
    if metric.unit == "rate" and abs(mean - round(mean)) < 1e-12:
        mean = float(round(mean))  # a perfect rate has its own interval, which rounding would miss
    return Estimate(
        mean,
        by_split,
        np.bincount(sample, weight, len(design.unit)).astype(float),
        np.bincount(sample, residual, len(design.unit)).astype(float),
        np.bincount(cell, residual, design.n_splits * n_units).reshape(-1, n_units).astype(float),
        unit[wrong] * n_units + named[wrong],
        weight[wrong] * (value[wrong] - (value[right] if right.any() else value).mean()),
        per_sample,
    )
