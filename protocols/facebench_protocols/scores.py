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
)
from facebench.base import (
    NO_SCORE,
    Array,
    Judge,
    Kind,
    PairMeasure,
    Pairs,
    Prediction,
    Request,
    ScoredPairs,
)
from facebench.datasets import PairList, check_scores
from facebench.tasks import FACES_FOUND, VERIFICATION_METRICS
from facebench_protocols.own.pair_folds import setting_of
from facebench_protocols.own.score_files import ScoreList

_ACCURACY, _, _EER = VERIFICATION_METRICS[:3]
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
        check_scores(str(request.data), scores[~failed], listing.same[~failed])

        training = listing.training if listing.training.any() else None
        unscored = Pairs(rows, rows, listing.same)
        pair_list = PairList(listing.places, unscored, None, listing.places, training=training)
        setting, _ = setting_of(request.data.name, pair_list, request)
        metrics: list[Any] = [*VERIFICATION_METRICS]
        notes = [_RESAMPLES_PAIRS]
        if len(setting.splits) > 1:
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

    def load_for_training(self, request: Request) -> Experiment:
        raise InputError(
            "The protocol scores has no pictures to fit a model on. For a threshold, use "
            "`facebench compare --false-accept`."
        )

    def record(
        self, judge: Judge, answer: ScoredPairs, samples: Samples, split: Split, setting: Setting
    ) -> Prediction:
        """Refuse any other method, for which the pooled metrics wouldn't hold."""
        scored = answer.take(~answer.failed_to_acquire)
        if not np.allclose(scored.scores, samples.data[scored.left, 0]):
            raise InputError("the protocol scores has no images, so only its own scores can run")
        return judge(answer, samples, split)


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
