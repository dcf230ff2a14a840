"""Suspect labels: where the best methods, in cross-validation, agree that a label is wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facebench.base.kinds import Array, IntArray, TextArray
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
    held = {row.method: _held_out(labels, classes, folds, row) for row in rows}
    label = next(iter(held.values())).label
    judged = np.all([own.judged for own in held.values()], axis=0)
    if not judged.any():
        raise InputError(
            "No label can be checked, since no class has two samples that are neither near copies "
            "nor in one group. Add samples, or leave the groups out."
        )
    accuracy = {
        name: float(np.mean((own.predicted == label)[judged])) for name, own in held.items()
    }
    ranked = sorted(accuracy, key=accuracy.__getitem__, reverse=True)
    judges = [m for m in ranked[:MOST_JUDGES] if accuracy[m] >= accuracy[ranked[0]] - _NEAR]

    groups = tested if folds.groups is None else folds.groups[tested]
    # Classes that aren't people, such as two expressions, may be alike without any fault.
    found = [duplicate_classes(held[judge], groups) if are_people else {} for judge in judges]
    duplicates = {
        p: float(np.mean([own[p] for own in found]))
        for p in found[0]
        if all(p in own for own in found)
    }
    probabilities = []
    for own in (held[judge] for judge in judges):
        ends = np.sort([label, own.predicted], axis=0).T.tolist()
        between_duplicates = np.array([tuple(pair) in duplicates for pair in ends])
        probabilities.append(mislabel_probability(own, judged & ~between_duplicates))
    predicted = np.array([held[judge].predicted for judge in judges])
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
    def numbered(some: Array) -> IntArray:
        return np.searchsorted(classes, some).clip(max=len(classes) - 1)

    parts = [_scores(labels, *pair) for pair in zip(folds.splits, row.outcomes, strict=True)]
    label, label_score, top, top_scores = zip(*parts, strict=True)
    width = min(own.shape[1] for own in top)  # a fold may lack a class
    return HeldOut(
        numbered(np.concatenate(label)),
        np.concatenate(label_score),
        numbered(np.concatenate([own[:, :width] for own in top])),
        np.concatenate([own[:, :width] for own in top_scores]),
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
