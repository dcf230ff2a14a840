"""Predicting labels: classes such as expressions, or who is shown."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import numpy as np

from facebench._progress import log
from facebench.base.classifier import Answer
from facebench.base.kinds import Array, FloatArray, IntArray, TextArray, places_of
from facebench.base.metrics import AnyMeasure, Measure, Prediction, SplitMeasure
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.prediction_files import read_predictions
from facebench.errors import InputError, listed
from facebench.pipeline.ranking import rank_classes
from facebench.tasks.folds import stratified_folds

_QUANTILES = 1001


def _correct(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    return np.where(split.known, prediction.predicted == samples.target[split.test], np.nan)


def _within_rank_5(samples: Samples, split: Split, prediction: Prediction) -> FloatArray:
    if "rank" not in prediction.columns:
        return np.full(len(split.test), np.nan)
    return np.where(split.known, prediction.columns["rank"] <= 5, np.nan)


def _macro_f1(samples: Samples, split: Split, prediction: Prediction) -> float:
    """Match scikit-learn's ``f1_score``, whose input checks would dominate the jackknife."""
    both = np.concatenate([samples.target[split.test], prediction.predicted])
    classes, codes = np.unique(both, return_inverse=True)
    truth, predicted = np.split(codes, 2)
    hits = np.bincount(truth[truth == predicted], minlength=len(classes))
    return float(np.mean((2 * hits / np.bincount(codes))[classes != ""]))


ACCURACY = Measure(name="accuracy", label="Accuracy", values=_correct)
"""The fraction of test samples with the correct label. Strangers don't count."""
BALANCED_ACCURACY = Measure(
    name="balanced_accuracy", label="Balanced", average="classes", values=_correct
)
"""The mean of the classes' accuracies."""
MACRO_F1 = SplitMeasure(name="macro_f1", label="Macro F1", score=_macro_f1)
"""The mean of the classes' F1 scores."""
RANK_5 = Measure(name="rank5_accuracy", label="Rank 5", values=_within_rank_5)
"""The fraction of test samples whose label is among the five best scores."""
IDENTITY_METRICS = (ACCURACY, BALANCED_ACCURACY, RANK_5)
"""Accuracy, balanced accuracy and rank-5 accuracy."""


class Classification(Task):
    """One label for each sample, such as an expression or a sex.

    Tuning minimises the error rate, on folds that are stratified by class.
    """

    name = "classification"
    title = "Classification"
    metrics: ClassVar[Sequence[AnyMeasure]] = (ACCURACY, BALANCED_ACCURACY, MACRO_F1)
    outputs = ("label", "score")
    has_baseline = True

    def read_target(self, values: Array, names: TextArray) -> Array:
        if values.ndim != 1:
            raise InputError(
                f"The target has shape {values.shape}; expected (n_samples,). Name one column."
            )
        return values.astype(str)

    def strata(self, target: Array) -> Array:
        return target

    def inner_folds(self, target: Array, groups: Array | None, seed: int) -> list[IntArray]:
        return stratified_folds(target, groups, seed)

    def loss(self, truth: Array, predicted: Array) -> float:
        return float(np.mean(truth != predicted))

    def record(self, answer: Answer, samples: Samples, split: Split) -> Prediction:
        """Reduce the per-class scores to columns of a fixed width."""
        columns: dict[str, Array] = {"predicted": answer.predicted}
        ranking = answer.ranking
        if answer.scores is not None and answer.classes is not None:
            truth = places_of(samples.target[split.test], answer.classes)
            ranking = rank_classes(answer.scores, truth)
        if ranking is None or answer.classes is None:
            return Prediction(columns, answer.diagnostics)
        columns |= {
            "rank": ranking.rank,
            "genuine": ranking.genuine,
            "top_labels": answer.classes[ranking.top],
            "top_scores": ranking.top_scores,
        }
        wrong = np.sort(ranking.wrong[~np.isnan(ranking.wrong)])
        quantiles = np.linspace(0, len(wrong) - 1, _QUANTILES).round().astype(int)
        return Prediction(columns, answer.diagnostics, wrong[quantiles] if len(wrong) else None)

    def read_predictions(self, path: Path, samples: Samples) -> Array:
        """Read the labels, and spell them as the data does: "Male" as "male", and "1.0" as "1"."""
        written = read_predictions(path, samples, self.outputs[:1], numeric=False)
        distinct, codes = np.unique(written, return_inverse=True)
        classes = dict.fromkeys(np.unique(samples.target).tolist())
        spellings = {_meaning(label): label for label in classes}
        labels = [
            label if label in classes else spellings.get(_meaning(label), label)
            for label in distinct.tolist()
        ]
        if foreign := [label for label in labels if label and label not in classes]:
            finding = f"{path} has labels that the data lacks: {listed(foreign)}."
            if classes.keys().isdisjoint(labels):
                raise InputError(f"{finding} Write them as the data does: {listed([*classes])}.")
            log.warning(f"{finding} They count as errors.")
        return np.array(labels)[codes]

    def output_rows(self, answer: Answer) -> list[tuple[object, ...]]:
        labels = answer.predicted.tolist()
        if answer.scores is None:
            return [(label, None) for label in labels]
        return list(zip(labels, answer.scores_for(answer.predicted).tolist(), strict=True))


def _meaning(label: str) -> str | float:
    with suppress(ValueError):
        return float(label)
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


class Identity(Classification):
    """Who is shown, among the people trained on.

    Intervals resample the people, and a model answers "unknown" for a stranger.
    """

    name = "identity"
    title = "Recognition"
    metrics = IDENTITY_METRICS
    labels_are_people = True
    embedding_chain = "embedding-people"
    has_baseline = False

    def select_metrics(
        self, target: Array, offered: Sequence[AnyMeasure]
    ) -> tuple[AnyMeasure, ...]:
        """Omit rank-5 accuracy where there are at most five classes."""
        metrics = super().select_metrics(target, offered)
        if len(np.unique(target)) > 5:
            return metrics
        return tuple(metric for metric in metrics if metric is not RANK_5) or metrics
