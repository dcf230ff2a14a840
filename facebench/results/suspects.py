"""Suspect labels: where the best methods, in cross-validation, agree that a label is wrong.

1. Each sample is predicted by methods that were tuned and fitted on the other four of five folds.
   Groups and near copies stay in one fold, so that a copy can't vouch for a wrong label.
2. The judges are the three most accurate methods, less any that is over 3 points behind the best.
3. A sample is suspect if all judges predict the same other class. Its probability is their mean.
4. Two classes are a pair if every judge confuses them. Their samples are then not listed singly.

In a class of two samples with one wrong label, both may be listed. One person under two names is
often missed if one name has only a sample or two, or if the two look different.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from facebench.base.kinds import Array, TextArray
from facebench.base.rows import Outcome, Row
from facebench.base.samples import Setting, Split
from facebench.errors import InputError
from facebench.results.duplicate_classes import duplicate_classes
from facebench.results.label_noise import HeldOut, mislabel_probability

MOST_JUDGES = 3
_NEAR = 0.03
"""A method whose accuracy is further below the best would only veto the best one's findings."""


@dataclass(frozen=True)
class SuspectSample:
    """A sample that all the judges give to one other class."""

    sample: str
    label: str
    suggested: str
    probability: float
    """That it belongs to the suggested class."""


@dataclass(frozen=True)
class SuspectPair:
    """Two classes that seem to be one person. `label` is the smaller."""

    label: str
    suggested: str
    overlap: float
    """The share of each class that is taken for the other, added up: about 1 for one person."""


@dataclass(frozen=True)
class LabelAudit:
    """What cross-validation found."""

    samples: tuple[SuspectSample, ...]
    """The most probable first, down to the improbable."""
    pairs: tuple[SuspectPair, ...]
    accuracy: Mapping[str, float]
    """By method, the best first: the share of the judged samples whose label it predicts."""
    judges: tuple[str, ...]
    are_people: bool
    n_judged: int
    unjudged: tuple[str, ...]
    """The samples without a face, or without another shot of their class to compare with."""


def audit_labels(
    names: TextArray, labels: TextArray, folds: Setting, rows: Sequence[Row], are_people: bool
) -> LabelAudit:
    """Compare labels with what some methods predicted on folds that test each sample once."""
    tested = np.concatenate([split.test for split in folds.splits])
    classes = np.unique(labels[tested])
    held_out = {row.method: _held_out(labels, classes, folds, row) for row in rows}
    label = held_out[rows[0].method].label
    judged = np.all([held.judged for held in held_out.values()], axis=0)
    if not judged.any():
        raise InputError(
            "No label can be checked, since no class has two samples that are neither near copies "
            "nor in one group. Add samples, or leave the groups out."
        )
    accuracy = {
        method: float(np.mean((held.predicted == label)[judged]))
        for method, held in held_out.items()
    }
    ranked = sorted(accuracy, key=accuracy.__getitem__, reverse=True)
    judges = [m for m in ranked[:MOST_JUDGES] if accuracy[m] >= accuracy[ranked[0]] - _NEAR]
    verdicts = [held_out[judge] for judge in judges]

    groups = tested if folds.groups is None else folds.groups[tested]
    # Classes that aren't people, such as two expressions, may be alike without any fault.
    by_judge = [duplicate_classes(held, groups) if are_people else {} for held in verdicts]
    duplicates = {
        pair: float(np.mean([overlaps[pair] for overlaps in by_judge]))
        for pair in by_judge[0]
        if all(pair in overlaps for overlaps in by_judge)
    }
    probabilities = []
    for held in verdicts:
        class_pairs = np.sort([label, held.predicted], axis=0).T.tolist()
        between_duplicates = np.array([tuple(pair) in duplicates for pair in class_pairs])
        probabilities.append(mislabel_probability(held, judged & ~between_duplicates))
    predicted = np.array([held.predicted for held in verdicts])
    probability = np.mean(probabilities, axis=0) * (predicted == predicted[0]).all(axis=0)

    sizes, text = np.bincount(label), classes.tolist()
    return LabelAudit(
        samples=tuple(
            SuspectSample(
                str(names[tested[k]]), text[label[k]], text[predicted[0, k]], float(probability[k])
            )
            for k in np.lexsort((tested, -probability))[: np.count_nonzero(probability)]
        ),
        pairs=tuple(
            SuspectPair(
                text[min(pair, key=sizes.__getitem__)],
                text[max(pair[::-1], key=sizes.__getitem__)],
                duplicates[pair],
            )
            for pair in sorted(duplicates, key=lambda pair: (-duplicates[pair], pair))
        ),
        accuracy={method: accuracy[method] for method in ranked},
        judges=tuple(judges),
        are_people=are_people,
        n_judged=int(judged.sum()),
        unjudged=tuple(map(str, names[np.sort(tested[~judged])])),
    )


def _held_out(labels: TextArray, classes: TextArray, folds: Setting, row: Row) -> HeldOut:
    by_fold = map(partial(_scores, labels), folds.splits, row.outcomes)
    label, label_score, top, top_scores = zip(*by_fold, strict=True)
    width = min(fold.shape[1] for fold in top)  # a fold may lack a class
    top_labels = np.concatenate([fold[:, :width] for fold in top])
    return HeldOut(
        np.searchsorted(classes, np.concatenate(label)),
        np.concatenate(label_score),
        np.searchsorted(classes, top_labels).clip(max=len(classes) - 1),
        np.concatenate([fold[:, :width] for fold in top_scores]),
    )


def _scores(labels: TextArray, split: Split, outcome: Outcome) -> tuple[Array, ...]:
    """Return one fold's part of each field of `HeldOut`, with the classes as text."""
    label, columns = labels[split.test], outcome.columns
    if "top_labels" in columns:
        return label, columns["genuine"], columns["top_labels"], columns["top_scores"]
    # A classifier without scores gives 1 to its prediction, and 0 to every other class.
    predicted = columns["predicted"]
    judged = np.isin(label, labels[split.train]) & (predicted != "")
    first, last = np.sort(labels[split.train])[[0, -1]]
    top = np.column_stack([predicted, np.where(predicted == first, last, first)])
    return (
        label,
        np.where(judged, predicted == label, np.nan),
        top,
        np.tile([1.0, 0], (len(top), 1)),
    )
