"""Verification from another tool's scores, whose pairs have no paths."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from facebench import (
    Experiment,
    FloatArray,
    InputError,
    Kernel,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    TableRow,
    Task,
)
from facebench.base import (
    NO_SCORE,
    Array,
    BoolArray,
    Kind,
    PairMeasure,
    Pairs,
    Prediction,
    Request,
    ScoredPairs,
)
from facebench.datasets import ranks_in_class, refuse_one_kind
from facebench.tasks import FACES_FOUND, VERIFICATION_METRICS
from facebench_protocols.own.score_files import ScoreList

_FOLDS = 10
_ACCURACY, _AUC, _EER, *_ = VERIFICATION_METRICS
_RESAMPLES_PAIRS = (
    "The scores don't say who is shown, so the intervals resample pairs. They may be too narrow, "
    "since pairs share people."
)
_POOLED = "AUC, EER and TAR are pooled over all pairs. The folds only serve to set thresholds."


class GivenScore(Kernel):
    """The score in the file, for the protocol `scores`, each of whose samples is a whole pair."""

    name = "given-score"
    in_grid = False

    def pairwise(self, left: Array, right: Array) -> FloatArray:
        # A sample is compared with itself alone, which gives back its score.
        return np.asarray(np.minimum(left[:, :1], right[:, 0]))


class ScoreFiles(Protocol):
    """Verification from a file of scores without paths, as bob and pyeer write them.

    Give --data a file with a line of 1 (genuine) or -1 and a score for each pair, or with bob's
    four or five columns. Or give a folder with two files: genuine and impostor scores, named like
    a_true.txt and a_false.txt, or dev.txt for the threshold and test.txt. A higher score means more
    alike, and NaN is a failure to acquire.
    """

    name = "scores"
    task = "verification"
    kind = "vectors"
    draws_splits = True

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return [Table("Methods", (TableRow(GivenScore.name, GivenScore.name),))]

    def load(self, request: Request) -> Experiment:
        if request.data is None:
            raise InputError("The protocol scores needs --data: a file of scores, or their folder.")
        listing = ScoreList.read(request.data)
        rows, failed = np.arange(len(listing.same)), np.isnan(listing.scores)
        scores = np.nan_to_num(listing.scores, nan=NO_SCORE)
        pairs = ScoredPairs(rows, rows, listing.same, scores, np.ones(len(rows)))
        _check(str(request.data), pairs.take(~failed))

        metrics: list[Any] = [*VERIFICATION_METRICS]
        notes = [_RESAMPLES_PAIRS]
        if listing.training.any() and request.splits is None:
            for side, is_on_side in (
                ("development", listing.training),
                ("test", ~listing.training),
            ):
                refuse_one_kind(
                    f"The {side} file of {request.data}", pairs.take(is_on_side & ~failed)
                )
            setting = Setting("given", (_split(pairs, ~listing.training),), "Test file")
        else:
            setting = _folds(pairs, request)
            metrics = [m if m is _ACCURACY else _pooled(m, pairs, setting) for m in metrics]
            notes.append(_POOLED)
        if failed.any():
            metrics.append(replace(FACES_FOUND, label="Scored"))
            tested = np.concatenate([split.test for split in setting.splits])
            eer, _ = _of_all(_EER, pairs.take(tested[~failed[tested]]))
            notes.append(
                f"{failed.sum():,} of {len(rows):,} pairs have no score. They count as rejected, "
                f"except in FMR and FNMR. Without them, the EER is {eer:.2%}."
            )
        samples = Samples(
            np.nan_to_num(listing.scores)[:, None],
            "vectors",
            listing.places,
            np.where(listing.same, "genuine", "impostor"),
            units=rows,
            unit_name="pairs",
            failed_to_acquire=failed,
        )
        return Experiment(
            title=f"Verification: {request.data.name}",
            task="verification",
            samples=samples,
            settings=(setting,),
            metrics=tuple(metrics),
            notes=tuple(notes),
        )

    def record(
        self, task: Task, answer: ScoredPairs, samples: Samples, split: Split, setting: Setting
    ) -> Prediction:
        """Refuse any other method, for which the pooled metrics wouldn't hold."""
        scored = answer.take(~answer.failed_to_acquire)
        if not np.allclose(scored.scores, samples.data[scored.left, 0]):
            raise InputError("the protocol scores has no images, so only its own scores can run")
        return task.record(answer, samples, split)


def _check(source: str, pairs: ScoredPairs) -> None:
    """Refuse scores of one kind, and those whose AUC is significantly below a half."""
    refuse_one_kind(source, pairs)
    auc, influences = _of_all(_AUC, pairs)
    if auc + 1.96 * np.linalg.norm(influences) < 0.5:
        raise InputError(
            f"The scores in {source} run the wrong way, as distances do (AUC {auc:.2f}). Negate "
            "them, so that a higher score means more alike."
        )


def _folds(pairs: ScoredPairs, request: Request) -> Setting:
    """Deal each kind of pair to the folds, and the pairs without a score as well."""
    kinds = pairs.same + 2 * pairs.failed_to_acquire
    n_rarer = int(np.bincount(kinds)[:2].min())
    count = request.splits or min(_FOLDS, max(n_rarer, 2))
    if not 2 <= count <= n_rarer:
        raise InputError(
            f"{request.data} has {n_rarer:,} scores of its rarer kind, for {count} folds. There "
            "must be at least 2 folds, each with a genuine and an impostor pair."
        )
    folds = ranks_in_class(kinds, np.random.default_rng(request.seed)) % count
    splits = tuple(_split(pairs, folds == fold) for fold in range(count))
    return Setting("folds", splits, f"{count} folds")


def _split(pairs: ScoredPairs, is_tested: BoolArray) -> Split:
    unscored = Pairs(pairs.left, pairs.right, pairs.same)
    train, test = unscored.take(~is_tested), unscored.take(is_tested)
    return Split(train.left, test.left, train_pairs=train, test_pairs=test)


def _of_all(metric: PairMeasure, pairs: ScoredPairs) -> tuple[float, FloatArray]:
    return metric.influence(Split(pairs.left, pairs.left), Prediction({}, pairs=pairs))


def _pooled(metric: PairMeasure, pairs: ScoredPairs, setting: Setting) -> PairMeasure:
    """Give each fold the score of all pairs, and its own pairs' influences on that score."""
    score, influences = _of_all(metric, pairs)
    influences *= len(setting.splits)  # the folds' scores are averaged
    return replace(metric, influence=partial(_part_of_pooled, score, influences))


def _part_of_pooled(
    score: float, influences: FloatArray, split: Split, prediction: Prediction
) -> tuple[float, FloatArray]:
    return score, influences[split.test]
