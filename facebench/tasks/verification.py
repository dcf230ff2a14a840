"""Verifying whether two pictures show one person."""

import math
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from facebench.base.head import Head
from facebench.base.kernel import Kernel
from facebench.base.kinds import Array, FloatArray, IntArray, TextArray
from facebench.base.method import Method
from facebench.base.metrics import AnyMeasure, PairMeasure, Prediction
from facebench.base.pairs import Pairs, ScoredPairs
from facebench.base.protocol import Experiment, Protocol
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.splits import ranks_in_class
from facebench.errors import InputError
from facebench.pipeline.pair_scores import PairScorer, PairSet
from facebench.tasks.classification import Classification
from facebench.tasks.cross_subject import CrossSubjectSplitter
from facebench.tasks.error_rates import operating_metrics
from facebench.tasks.folds import group_folds
from facebench.tasks.roc import Roc

_FEWEST_FALSE_ACCEPTS = 3
"""A rate is shown only if a split has enough impostor pairs for this many to be accepted at it."""

_MOST_HELD_OUT = 4000
"""Samples of one inner fold whose pairs are all scored. More would add little to a threshold."""

_curves: dict[int, Roc] = {}


def _roc(prediction: Prediction) -> Roc:
    """Compute a prediction's curve once for all its metrics."""
    assert prediction.pairs is not None
    if (key := id(prediction)) not in _curves:
        _curves[key] = Roc.of(prediction.pairs)
        weakref.finalize(prediction, _curves.pop, key)
    return _curves[key]


def genuine_share(pairs: Pairs | None) -> float:
    """Return the genuine pairs' weight in the accuracy: their fraction of a list, or else 0.5."""
    return 0.5 if pairs is None else float(pairs.same.mean())


def _accuracy(split: Split, prediction: Prediction) -> tuple[float, FloatArray]:
    pairs, share = prediction.pairs, genuine_share(split.test_pairs)
    assert pairs is not None
    weights = _roc(prediction).shares * np.where(pairs.same, share, 1 - share)
    right = (pairs.scores > prediction.threshold) == pairs.same
    rates = [np.average(right[kind], weights=weights[kind]) for kind in (pairs.same, ~pairs.same)]
    return float(weights @ right), weights * (right - np.where(pairs.same, *rates))


def _auc(split: Split, prediction: Prediction) -> tuple[float, FloatArray]:
    return _roc(prediction).auc()


def _eer(split: Split, prediction: Prediction) -> tuple[float, FloatArray]:
    return _roc(prediction).eer()


def _tar(false_accept: float, split: Split, prediction: Prediction) -> tuple[float, FloatArray]:
    curve = _roc(prediction)
    if round(false_accept * curve.n_impostors, 6) < _FEWEST_FALSE_ACCEPTS:
        return np.nan, np.zeros(len(curve.places))
    return curve.tar(false_accept)


VERIFICATION_METRICS = (
    PairMeasure(name="accuracy", label="Accuracy", influence=_accuracy),
    PairMeasure(name="auc", label="AUC", influence=_auc),
    PairMeasure(name="eer", label="EER", better="lower", influence=_eer),
    *(
        PairMeasure(
            name=f"tar_1e-{power}",
            label=f"TAR at 1e-{power}",
            tolerance=0.02,
            influence=partial(_tar, 10.0**-power),
        )
        for power in range(2, 7)
    ),
)
"""Accuracy, AUC, the equal error rate, and the TAR at false accept rates from 1e-2 to 1e-6."""


class Verification(Task):
    """Whether two pictures show one person, for people who were not trained on.

    A chain ends in its kernel, whose value is the score. The accuracy is at a threshold from the
    training pairs, and tuning minimises the least such error on them. The target holds who is
    shown or, where that is unknown, a name for each set of pictures that genuine pairs connect.
    """

    name = "verification"
    title = "Verification"
    metrics = VERIFICATION_METRICS
    outputs = ("score", "same", "false_accept")
    labels_are_people = True
    tests_new_people = True
    splitter = CrossSubjectSplitter
    roles = (Representation, Kernel)
    optional_roles = ()
    embedding_chain = "embedding-pairs"

    def read_target(self, values: Array, names: TextArray) -> Array:
        return Classification().read_target(values, names)

    def inner_folds(self, target: Array, groups: Array | None, seed: int) -> list[IntArray]:
        """Hold out whole people, at least two at a time."""
        units = target if groups is None else groups
        return group_folds(len(target), units, seed, most=len(np.unique(units)) // 2)

    def head(self, method: Method) -> Head:
        return PairScorer(method.kernels)

    def usable_split(self, samples: Samples, split: Split) -> Split:
        """Keep the test side's failures to acquire, whose pairs the head rejects."""
        usable = replace(split.among(samples.acquired), test=split.test)
        if not PairSet.of(samples, usable.train, split.train_pairs).has_both_kinds:
            raise InputError(
                "after the failures to acquire, training has no genuine pairs or no impostor pairs"
            )
        return usable

    def training_targets(self, samples: Samples, split: Split) -> Array:
        """Give the people or, with a list of pairs, the classes that its genuine pairs make."""
        classes = np.zeros(len(samples), int)
        classes[split.train] = PairSet.of(samples, split.train, split.train_pairs).classes()
        return classes.astype(str)

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> PairSet:
        return PairSet.of(samples, split.test, split.test_pairs)

    def inner_splits(
        self, samples: Samples, split: Split, groups: Array | None, seed: int, learns: bool
    ) -> list[Split]:
        """Hold out people. A method that learns nothing is tested on all its training pairs."""
        pairs = split.train_pairs
        splits = [Split(split.train, split.train, train_pairs=pairs, test_pairs=pairs)]
        if learns:
            splits = super().inner_splits(samples, split, groups, seed, learns)
        if pairs is None:
            splits = [replace(s, test=_some_people(samples.target, s.test, seed)) for s in splits]
        if not learns:
            splits = [replace(inner, train=inner.test) for inner in splits]
        return [s for s in splits if PairSet.of(samples, s.test, pairs).has_both_kinds]

    def held_out_loss(
        self, answers: Sequence[ScoredPairs], samples: Samples, splits: Sequence[Split]
    ) -> float:
        """Return the least mean of the false accept rate and the false reject rate."""
        curve = _curve_of_scored(answers)
        return float(np.min(curve.false_accepts + 1 - curve.true_accepts) / 2)

    def threshold(self, held_out: Iterable[ScoredPairs], split: Split) -> float:
        """Take the middle one of the thresholds that give the best accuracy."""
        curve, share = _curve_of_scored(list(held_out)), genuine_share(split.train_pairs)
        gains = share * curve.true_accepts - (1 - share) * curve.false_accepts
        best = np.flatnonzero(gains >= gains.max() - 1e-12)
        return curve.between(int(best[len(best) // 2]))

    def operating_metrics(
        self, false_accept: float, experiment: Experiment
    ) -> tuple[AnyMeasure, ...]:
        splits = (split for setting in experiment.settings for split in setting.splits)
        sides = (PairSet.of(experiment.samples, split.train, split.train_pairs) for split in splits)
        _check_support(false_accept, min(side.n_impostors for side in sides), "the training side")
        return operating_metrics(false_accept)

    def operating_threshold(self, held_out: Iterable[ScoredPairs], false_accept: float) -> float:
        """Take the lowest score that at most this share of the impostors exceed, as `fit` does."""
        curve = _curve_of_scored(list(held_out))
        _check_support(false_accept, round(curve.n_impostors), "what this method can hold out")
        return float(curve.thresholds[curve.place_of(false_accept) + 1])

    def check_side(self, samples: Samples, rows: IntArray, pairs: Pairs | None) -> None:
        side = PairSet.of(samples, rows, pairs)
        if pairs is not None and side.listed is not None and len(side.listed) < len(pairs):
            raise InputError("has pairs of samples that lie outside it.")
        if not side.has_both_kinds:
            raise InputError(
                "lacks genuine pairs or impostor pairs. It needs two people, and two pictures of "
                "one person that are neither near copies nor in one group."
            )

    def read_predictions(self, path: Path, samples: Samples) -> Array:
        raise InputError(f"Verification is judged by the scores of pairs. Give {path} as --scores.")

    def record(self, answer: ScoredPairs, samples: Samples, split: Split) -> Prediction:
        return Prediction({}, pairs=answer)


def _check_support(false_accept: float, n_impostors: int, where: str) -> None:
    """Raise `InputError` if a single false match would already exceed the rate."""
    if n_impostors < (needed := math.ceil(round(1 / false_accept, 6))):
        raise InputError(
            f"--false-accept {false_accept:g} needs at least {needed:,} impostor pairs to set the "
            f"threshold, and {where} has {n_impostors:,}. Add pairs, or raise the rate."
        )


def _curve_of_scored(answers: Sequence[ScoredPairs]) -> Roc:
    """Return the ROC of some held-out pairs, without their failures to acquire."""
    pairs = ScoredPairs.joined(answers)
    return Roc.of(pairs.take(~pairs.failed_to_acquire))


def _some_people(target: Array, rows: IntArray, seed: int) -> IntArray:
    """Keep at most `_MOST_HELD_OUT` of some samples: up to 50 each of people in random order."""
    if len(rows) <= _MOST_HELD_OUT:
        return rows
    random = np.random.default_rng(seed)
    people = np.unique(target[rows], return_inverse=True)[1]
    few = np.flatnonzero(ranks_in_class(people, random) < 50)
    order = np.argsort(random.permutation(people.max() + 1)[people[few]], kind="stable")
    return np.sort(rows[few[order[:_MOST_HELD_OUT]]])
