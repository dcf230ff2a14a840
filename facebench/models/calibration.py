"""Setting a fitted model's threshold, from the scores of people who are held out of training."""

from collections.abc import Callable

import numpy as np

from facebench._progress import log
from facebench.base.classifier import Answer
from facebench.base.kinds import Array, IntArray
from facebench.base.method import Method
from facebench.base.pairs import ScoredPairs
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.imported_files import pair_keys
from facebench.errors import InputError
from facebench.evaluation.features import spaced_rows
from facebench.evaluation.trial import Plan, Trial
from facebench.models.margins import FEWEST_PEOPLE, MarginThreshold
from facebench.models.thresholds import FALSE_ACCEPT, UNKNOWN, EmpiricalThreshold
from facebench.pipeline.pair_scores import PairScorer
from facebench.tasks.folds import stratified_folds

_FOLDS, _FOLDS_IF_LARGE, _LARGE = 10, 5, 2000
_KNOWN_SCORED = 64
_MOST_DRAWS, _ENOUGH_PAIRS_OF_PEOPLE = 10, 1000
_TO_NAME_MORE = (
    "To recognise more of them, add photos of each person, raise --false-accept, or use a "
    "pretrained method of facebench-deep."
)


class Calibration:
    """The steps of `fit` that set a threshold. This base class sets none, as for poses or ages.

    `hold_out` runs while the trials' engine does, and `threshold` once the method is fitted.

    Parameters
    ----------
    samples, rows
        The data set, and the rows that the model is fitted on.
    """

    default_rate = FALSE_ACCEPT
    _threshold: EmpiricalThreshold | None = None

    def __init__(self, samples: Samples, rows: IntArray) -> None:
        self.samples, self.rows = samples, rows

    def splits(self, method: Method, groups: Array | None, seed: int) -> list[Split]:
        """Choose the splits that `hold_out` will answer, beside the trial's own inner splits."""
        return []

    def hold_out(self, plan: Plan, tuned: Trial) -> None:
        """Score held-out people, with the values that a trial on all rows has chosen."""

    def threshold(
        self, answer_for: Callable[[IntArray], Answer], false_accept: float
    ) -> EmpiricalThreshold | None:
        """Return the threshold, given a function from rows to the fitted method's answer."""
        return self._threshold


class NamingCalibration(Calibration):
    """For a model that names people. Each person is held out once, to stand for a stranger."""

    def splits(self, method: Method, groups: Array | None, seed: int) -> list[Split]:
        people = self.samples.target[self.rows]
        names = np.random.default_rng(seed).permutation(np.unique(people))
        _check_names(names)
        self._stranger_splits: list[Split] = []
        self._known_splits: list[Split] = []
        if len(names) < FEWEST_PEOPLE or not hasattr(method.classifier, "decision_function"):
            return []
        self._are_similarities = method.classifier.needs_diagonal
        n_folds = _FOLDS_IF_LARGE if len(people) > _LARGE else _FOLDS
        for strangers in np.array_split(names, min(n_folds, len(names))):
            is_stranger = np.isin(people, strangers)
            self._stranger_splits.append(Split(self.rows[~is_stranger], self.rows[is_stranger]))
        # To test the threshold, these hold out faces of people who all stay in training.
        for fold in stratified_folds(people, None if groups is None else groups[self.rows], seed):
            if np.isin(names, np.delete(people, fold)).all():
                self._known_splits.append(Split(np.delete(self.rows, fold), self.rows[fold]))
        return self._stranger_splits + self._known_splits

    def hold_out(self, plan: Plan, tuned: Trial) -> None:
        self._stranger_answers, self._known_answers = (
            [plan.trial(split, values=tuned.values).answer().value for split in splits]
            for splits in (self._stranger_splits, self._known_splits)
        )

    def threshold(
        self, answer_for: Callable[[IntArray], Answer], false_accept: float
    ) -> EmpiricalThreshold | None:
        if not self._stranger_splits:
            return None
        target = self.samples.target
        threshold = MarginThreshold.calibrate(
            self._stranger_answers,
            [target[split.test] for split in self._stranger_splits],
            answer_for(self.rows[spaced_rows(len(self.rows), _KNOWN_SCORED)]),
            target[self.rows],
            absolute=self._are_similarities,
        )
        if false_accept < 1:
            self._report_known_faces(threshold, false_accept)
        return threshold

    def _report_known_faces(self, threshold: MarginThreshold, false_accept: float) -> None:
        """Say how many held-out faces of known people the threshold names, and what helps."""
        if not self._known_splits:
            log.warning(
                "Each person has only one photo or one session, so the threshold couldn't be "
                f"tested on known faces. The model may call most of them unknown. {_TO_NAME_MORE}"
            )
            return
        is_named = np.concatenate(
            [
                threshold.decide(answer, false_accept)[0] == self.samples.target[split.test]
                for answer, split in zip(self._known_answers, self._known_splits, strict=True)
            ]
        )
        finding = (
            f"At a false accept rate of {100 * false_accept:g}%, the model recognises "
            f"{is_named.mean():.0%} of {len(is_named):,} held-out faces of known people."
        )
        if is_named.mean() < 0.5:
            log.warning(f"{finding} {_TO_NAME_MORE}")
        else:
            log.info(finding)


class PairCalibration(Calibration):
    """For a model that compares two photos. Impostor pairs come from the trial's inner splits."""

    default_rate = 0.001

    def hold_out(self, plan: Plan, tuned: Trial) -> None:
        people = np.unique(self.samples.target, return_inverse=True)[1]
        folds: list[ScoredPairs] = []
        pairs_of_people: IntArray = np.empty(0, int)
        # With few people the folds are drawn again, since a threshold rests on who looks alike.
        for draw in range(_MOST_DRAWS if plan.learns else 1):
            for pairs in tuned.answers_on(tuned.inner_splits(plan.bench.seed + draw)):
                impostors = pairs.take(~pairs.same)
                folds.append(impostors)
                keys = pair_keys(people[impostors.left], people[impostors.right])
                pairs_of_people = np.union1d(pairs_of_people, keys)
            if len(pairs_of_people) >= _ENOUGH_PAIRS_OF_PEOPLE:
                break
        if not folds:
            raise InputError(
                f"{plan.variant.name} learns from its training people, so its threshold must come "
                "from others, and there are too few to hold any out. Add people, or choose a "
                "method that learns nothing, such as hog+cosine."
            )
        impostors = ScoredPairs.joined(folds)
        self._threshold = EmpiricalThreshold.of_pairs(impostors, len(pairs_of_people))


def calibration_for(task: Task, method: Method, samples: Samples, rows: IntArray) -> Calibration:
    """Return the calibration that suits the head which the task gives a method."""
    if isinstance(task.head(method), PairScorer):
        return PairCalibration(samples, rows)
    return (NamingCalibration if task.labels_are_people else Calibration)(samples, rows)


def _check_names(names: Array) -> None:
    """Raise `InputError` for a person whose name `predict` gives to strangers."""
    for name in names:
        if str(name).strip().casefold() == UNKNOWN:
            raise InputError(
                f"A person can't be named '{name}', since `predict` calls strangers {UNKNOWN}. "
                "Rename that person, or leave those pictures out if they show strangers."
            )
