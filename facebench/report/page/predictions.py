"""A method's tests in one setting as flat arrays, in one form for every task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from facebench.base.kinds import Array, BoolArray, FloatArray
from facebench.base.metrics import Metric
from facebench.base.rows import Row
from facebench.results.predictions import predictions_of
from facebench.results.run import Run
from facebench.tasks.roc import thinned

_FEWEST_PAIRS = 60
_CORRECT = Metric(name="correct", label="Accuracy")


@dataclass(frozen=True)
class Predictions:
    """The tests of all splits, end to end. A test is of a sample, or of a pair."""

    kind: Literal["labels", "numbers", "pairs", "values"]
    """What the method answers. With "values" there are only the values of metrics."""
    columns: Mapping[str, Array]
    """"split", "sample", and what applies of "other", "same", "weight", "threshold", "score"."""
    answers: tuple[Array, ...]
    """An array for each output of the method."""
    values: Mapping[Metric, FloatArray]
    """What each test scored, or NaN if it doesn't count."""

    @property
    def errors(self) -> FloatArray:
        """The mean of the `values`, with 1 − the value where higher is better."""
        own = [1 - v if metric.better == "higher" else v for metric, v in self.values.items()]
        return np.asarray(np.nan_to_num(np.mean(own, axis=0)))

    @property
    def sides(self) -> list[Array]:
        """Each test's sample and, for pairs, its other one."""
        return [self.columns[side] for side in ("sample", "other") if side in self.columns]

    def take(self, rows: BoolArray) -> "Predictions":
        """Select tests."""
        return Predictions(
            self.kind,
            {name: column[rows] for name, column in self.columns.items()},
            tuple(answer[rows] for answer in self.answers),
            {metric: values[rows] for metric, values in self.values.items()},
        )


def flat_predictions(run: Run, row: Row, share: float = 1) -> Predictions | None:
    """Return a row's tests, or None if it failed or has no value for each test.

    With a `share` below 1, that part of the samples is drawn at random, alike for all rows. Pairs
    are thinned instead, which keeps their ROC and their worst errors.
    """
    outcomes = [
        replace(o, pairs=thinned(o.pairs, max(_FEWEST_PAIRS, int(share * len(o.pairs)))))
        if o.pairs is not None
        else o
        for o in row.outcomes
    ]
    splits = list(predictions_of(run, replace(row, outcomes=tuple(outcomes))))
    if not splits:
        return None
    parts = [{**split.samples, **split.values} for split in splits]
    found = {
        name: np.concatenate([part[name] for part in parts])
        for name in parts[0]
        if all(name in part for part in parts)
    }
    sizes = [len(next(iter(part.values()))) for part in parts]
    found["split"] = np.repeat(np.arange(len(sizes)), sizes)
    if "left" in found:
        return _of_pairs(found)
    cases = _of_samples(run, found)
    if cases is None or share >= 1:
        return cases
    drawn = np.random.default_rng(0).random(len(run.names)) < share
    return cases.take(drawn[found["sample"]])


def _of_pairs(found: Mapping[str, Array]) -> Predictions:
    names = {"sample": "left", "other": "right", "same": "truth"}
    columns = {n: found[names.get(n, n)] for n in (*names, "split", "weight", "score", "threshold")}
    return Predictions("pairs", columns, (), {_CORRECT: found["correct"]})


def _of_samples(run: Run, found: Mapping[str, Array]) -> Predictions | None:
    columns = {name: found[name] for name in ("split", "sample")}
    if "correct" in found:
        if np.isfinite(found["score"]).any():
            columns["score"] = found["score"].astype(np.float32)
        return Predictions("labels", columns, (found["predicted"],), {_CORRECT: found["correct"]})

    outputs = {"": ""} if "error" in found else {f"_{n}": f"{n} " for n in run.target_names}
    if outputs and all(f"error{suffix}" in found for suffix in outputs):
        unit: Literal["degrees", "number"] = "degrees" if in_degrees(run) else "number"
        errors = {
            Metric(name=suffix, label=f"{name.capitalize()}MAE", unit=unit, better="lower"): found[
                f"error{suffix}"
            ]
            for suffix, name in outputs.items()
        }
        return Predictions(
            "numbers", columns, tuple(found[f"predicted{s}"] for s in outputs), errors
        )

    for metric in run.metrics:
        has_errors = metric.better == "lower" or (metric.better, metric.unit) == ("higher", "rate")
        if has_errors and metric.name in found and np.isfinite(found[metric.name]).any():
            return Predictions("values", columns, (), {metric: found[metric.name]})
    return None


def in_degrees(run: Run) -> bool:
    """Return whether a run's target is angles."""
    return run.metrics[0].unit == "degrees"
