"""Tunes a method for verification on one split, sets its threshold, and scores the test pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

import numpy as np

from facebench._execution.stages import Cut, Engine, Result, Stage
from facebench.base.kinds import Array, BoolArray, IntArray, TextArray, Value
from facebench.base.method import Branch, Method
from facebench.base.pairs import NO_SCORE, Pairs, ScoredPairs
from facebench.base.representation import Representation
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.datasets.imported_files import pair_keys
from facebench.datasets.splits import join_groups, ranks_in_class
from facebench.errors import InputError
from facebench.evaluation.inputs import SampleViews
from facebench.evaluation.plan import represented, unlearned_front, weighted_kernels
from facebench.evaluation.tuning import UNTUNED, TuningResult, default_values, distance_from
from facebench.pipeline.compatibility import steps_of
from facebench.pipeline.fitted import WeightedKernels, fit_representations, transform
from facebench.pipeline.pair_scores import PairScorer
from facebench.pipeline.parameters import with_values
from facebench.pipeline.variants import combinations
from facebench.tasks.acquisition import without_failures

_MOST_HELD_OUT = 4000
"""Samples of one inner fold whose pairs are all scored. More would add little to a threshold."""

_MOST_DRAWS, _ENOUGH_PAIRS_OF_PEOPLE = 10, 1000

_FITTED_ONCE_FROM = 3000
"""From this many training samples on, steps that read no labels are shared by the inner folds.

With fewer, a sample that helped to find the principal axes scores unlike a new one.
"""


@dataclass(frozen=True)
class PairSet:
    """Some samples, and either a list of pairs among them or what decides all of their pairs."""

    rows: IntArray
    """Ascending."""
    listed: Pairs | None
    """As indices into `rows`."""
    people: IntArray
    ties: IntArray
    acquired: BoolArray

    @classmethod
    def of(cls, samples: Samples, rows: IntArray, pairs: Pairs | None) -> Self:
        """Take some samples, with those of a list's pairs that lie among them."""
        rows = np.sort(rows)
        people = np.unique(samples.target[rows], return_inverse=True)[1]
        ties = (
            rows
            if samples.duplicate_groups is None
            else np.unique(samples.duplicate_groups[rows], return_inverse=True)[1]
        )
        if pairs is not None:
            pairs = pairs.take(np.isin(pairs.left, rows) & np.isin(pairs.right, rows))
            left, right = np.searchsorted(rows, [pairs.left, pairs.right])
            pairs = Pairs(left, right, pairs.same)
        return cls(rows, pairs, people, ties, samples.acquired[rows])

    @property
    def has_both_kinds(self) -> bool:
        """Whether there is a genuine pair, and an impostor pair."""
        if self.listed is not None:
            return bool(self.listed.same.any() and not self.listed.same.all())
        n_people = len(np.unique(self.people))
        return 1 < n_people < np.unique([self.people, self.ties], axis=1).shape[1]

    def classes(self) -> TextArray:
        """Return the labels to learn from. With a pair list, only its genuine pairs count."""
        if self.listed is None:
            return self.people.astype(str)
        genuine = self.listed.take(self.listed.same)
        # Each end of a pair is grouped with its sample, and with the pair's other end.
        samples, pairs = np.arange(len(self.rows)), len(self.rows) + np.arange(len(genuine))
        ends = np.r_[samples, genuine.left, genuine.right], np.r_[samples, pairs, pairs]
        return np.asarray(join_groups(*ends))[samples].astype(str)

    def scored(self, scorer: PairScorer, features: Sequence[Array]) -> ScoredPairs:
        """Score the pairs from each branch's features, and index them as the data set does."""
        if self.listed is None:
            scored = scorer.all_pairs(features, self.people, self.ties, self.acquired)
        else:
            scored = scorer.listed(features, self.listed)
            scored.scores[~(self.acquired[scored.left] & self.acquired[scored.right])] = NO_SCORE
        rows = self.rows.astype(np.int32)
        return replace(scored, left=rows[scored.left], right=rows[scored.right])


def score_pairs(
    steps: Sequence[Sequence[Representation]],
    kernels: WeightedKernels,
    training: Sequence[Array],
    y: TextArray,
    features: Sequence[Array],
    pairs: PairSet,
) -> ScoredPairs:
    """Fit each branch's last steps and its kernel on `training`, and score pairs of `features`."""
    fitted = [fit_representations(own, X, y) for own, X in zip(steps, training, strict=True)]
    scorer = PairScorer.fit(kernels, [X for _, X in fitted])
    features = [transform(own, X) for (own, _), X in zip(fitted, features, strict=True)]
    return pairs.scored(scorer, features)


class PairTrial:
    """One method on one split."""

    def __init__(
        self,
        engine: Engine,
        task: Task,
        views: SampleViews,
        samples: Samples,
        method: Method,
        split: Split,
    ) -> None:
        self._engine, self._task, self._views = engine, task, views
        self._samples, self._method, self._split = samples, method, split
        self.training = PairSet.of(
            samples, without_failures(split, samples).train, split.train_pairs
        )
        if not self.training.has_both_kinds:
            raise InputError(
                "the failures to acquire leave no genuine or no impostor training pair"
            )
        self._stages: set[Stage] = set()
        self.shared_stages: set[Stage] = set()
        """Those that every split uses, which stay in memory while someone holds them."""

    @property
    def test(self) -> PairSet:
        """The test samples, with their failures to acquire."""
        return PairSet.of(self._samples, self._split.test, self._split.test_pairs)

    def choose(
        self,
        candidates: Mapping[str, tuple[Value, ...]],
        groups: Array | None,
        seed: int,
        on_test: bool = False,
    ) -> tuple[TuningResult, ScoredPairs]:
        """Choose values by the task's loss, and return their scores of held-out training pairs."""
        folds = self._inner_folds(groups, seed)
        notes = () if folds else (UNTUNED,) if candidates else ()
        defaults = default_values(self._method, candidates)
        tried: list[tuple[tuple[float, float], dict[str, Value], ScoredPairs]] = []
        seconds: dict[str, float] = {}
        for values in combinations(candidates) if folds or on_test else [defaults]:
            stages = [
                self._stage(values, *fold) for fold in folds or [(self.training, self.training)]
            ]
            results = self._engine.results(stages)
            seconds |= {name: time for result in results for name, time in result.seconds.items()}
            pairs = ScoredPairs.joined([result.value for result in results])
            pairs = pairs.take(~pairs.failed_to_acquire)
            loss = (
                self._task.pair_loss(self.answer(values).value if on_test else pairs)
                if candidates
                else 0
            )
            rank = round(loss, 9), distance_from(defaults, values, candidates)
            tried = [min([*tried, (rank, values, pairs)], key=lambda one: one[0])]
        _, values, pairs = tried[0]
        return TuningResult(values, seconds, notes), pairs

    def held_out_impostors(
        self, values: Mapping[str, Value], groups: Array | None, seed: int
    ) -> tuple[ScoredPairs, int]:
        """Score impostor pairs of held-out people, and count the distinct pairs of people.

        With few people the folds are drawn again, since a threshold rests on who looks alike.
        """
        people = np.unique(self._samples.target, return_inverse=True)[1]
        parts: list[ScoredPairs] = []
        seen: IntArray = np.empty(0, int)
        for draw in range(1 if self._learns_nothing() else _MOST_DRAWS):
            stages = [self._stage(values, *fold) for fold in self._inner_folds(groups, seed + draw)]
            for result in self._engine.results(stages):
                own = result.value.take(~result.value.same)
                seen = np.union1d(seen, pair_keys(people[own.left], people[own.right]))
                parts.append(own)
            if len(seen) >= _ENOUGH_PAIRS_OF_PEOPLE:
                break
        if not parts:
            raise InputError(
                f"{self._method.name} learns from its training people, so its threshold must come "
                "from others, and there are too few to hold any out. Add people, or choose a "
                "method that learns nothing, such as hog+cosine."
            )
        return ScoredPairs.joined(parts), len(seen)

    def answer(self, values: Mapping[str, Value]) -> Result:
        """Fit on all training samples with the values given, and score the test pairs."""
        return self._engine.result(self._stage(values, self.training, self.test))

    def _inner_folds(self, groups: Array | None, seed: int) -> list[tuple[PairSet, PairSet]]:
        rows, pairs = self.training.rows, self._split.train_pairs
        own_groups = None if groups is None else groups[rows]
        folds = []
        held_out = self._task.inner_folds(self._samples.target[rows], own_groups, seed)
        if self._learns_nothing():  # then no pair between two folds need be lost
            held_out = [np.arange(len(rows))]
        for held in held_out:
            scored = rows[held]
            if pairs is None and len(held) > _MOST_HELD_OUT:
                scored = _some_people(self._samples.target, scored, seed)
            sides = np.delete(rows, held) if len(held_out) > 1 else scored, scored
            fit, test = (PairSet.of(self._samples, side, pairs) for side in sides)
            folds += [(fit, test)] if test.has_both_kinds else []
        return folds

    def _learns_nothing(self) -> bool:
        method, kind = self._method, self._samples.kind
        steps = (step for branch in method.branches for step in steps_of(branch, method, kind))
        return all(step.learns == "nothing" for step in steps)

    def _stage(self, values: Mapping[str, Value], training: PairSet, test: PairSet) -> Stage:
        method = with_values(self._method, values)
        fit_rows = (
            self.training.rows if len(self.training.rows) >= _FITTED_ONCE_FROM else training.rows
        )
        fronts = (self._unsupervised(branch, method, fit_rows) for branch in method.branches)
        stages, steps = zip(*fronts, strict=True)
        kernels = weighted_kernels(method)
        fit, scored = (
            tuple(Cut(stage, side.rows) for stage in stages) for side in (training, test)
        )
        call = (list(steps), kernels, fit, training.classes(), scored, test)
        return self._engine.stage(score_pairs, *call, threaded=test.listed is None)

    def _unsupervised(
        self, branch: Branch, method: Method, fit_rows: IntArray
    ) -> tuple[Stage, list[Representation]]:
        """Return all samples after the steps that read no labels, and the steps that are left."""
        every = steps_of(branch, method, self._samples.kind)
        stage, rest = unlearned_front(self._engine, self._views.stage(branch.view), every)
        self.shared_stages.add(stage)
        leading = list(takewhile(lambda step: step.learns != "labels", rest))
        for step in leading:
            stage = represented(self._engine, stage, step, fit_rows)
            self._stages.add(stage)
        return stage, list(rest[len(leading) :])


def _some_people(target: Array, rows: IntArray, seed: int) -> IntArray:
    """Keep `_MOST_HELD_OUT` of some samples: up to 50 each of people in random order."""
    random = np.random.default_rng(seed)
    people = np.unique(target[rows], return_inverse=True)[1]
    few = np.flatnonzero(ranks_in_class(people, random) < 50)
    order = np.argsort(random.permutation(people.max() + 1)[people[few]], kind="stable")
    return rows[few[order[:_MOST_HELD_OUT]]]
