"""Tunes a method on one split and predicts, searching the gallery in blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facebench._execution.stages import Engine, Result, Stage
from facebench.base.kinds import Array, IntArray, Value
from facebench.base.task import Task
from facebench.evaluation.plan import Plan, SplitRows, weighted_kernels
from facebench.evaluation.tuning import (
    UNTUNED,
    TuningResult,
    Values,
    default_values,
    distance_from,
)
from facebench.pipeline.parameters import with_values
from facebench.pipeline.search import search
from facebench.pipeline.variants import combinations

_TUNING_CLASSES = 300
_MOST_HELD_OUT = 1000
"""Of one inner fold. Each is compared with the whole gallery, once for each candidate."""


@dataclass(frozen=True)
class SearchTrial:
    """As `Trial`, for a `BlockClassifier`."""

    engine: Engine
    task: Task
    plan: Plan
    split_rows: SplitRows

    def choose(
        self,
        candidates: Mapping[str, tuple[Value, ...]],
        groups: Array | None,
        seed: int,
        on_test: bool = False,
    ) -> TuningResult:
        """Find the candidates of least loss on inner folds, or on the test samples."""
        if not candidates:
            return TuningResult({}, {}, ())
        defaults = default_values(self.plan.method, candidates)
        folds = [self.split_rows] if on_test else self._inner_folds(groups, seed)
        if not folds:
            return TuningResult(defaults, {}, (UNTUNED,))
        truth = self.plan.data.targets[np.concatenate([fold.query for fold in folds])]
        tried, seconds = [], dict[str, float]()
        for values in combinations(candidates):
            results = [self.engine.result(self._stage(values, fold)) for fold in folds]
            seconds |= {name: time for result in results for name, time in result.seconds.items()}
            loss = self.task.loss(truth, np.concatenate([r.value.predicted for r in results]))
            tried.append(((round(loss, 9), distance_from(defaults, values, candidates)), values))
        return TuningResult(min(tried, key=lambda one: one[0])[1], seconds, ())

    def answer(self, values: Values) -> Result:
        """Search the reference samples for the test samples, with the values given."""
        return self.engine.result(self._stage(values, self.split_rows))

    def _stage(self, values: Values, own: SplitRows) -> Stage:
        method, targets = with_values(self.plan.method, values), self.plan.data.targets
        cuts = self.plan.features(values, own)
        kernels = weighted_kernels(method)
        # Whole stages with their rows, since a cut would be one more copy of the gallery.
        features = tuple(cut.stage for cut in cuts), [cut.rows for cut in cuts]
        labels = targets[own.reference], targets[own.query]
        return self.engine.stage(
            search, method.classifier, kernels, *features, *labels, threaded=True
        )

    def _inner_folds(self, groups: Array | None, seed: int) -> Sequence[SplitRows]:
        """Hold out samples of some of the classes, and search all that is left for them."""
        data, whole, random = self.plan.data, self.split_rows, np.random.default_rng(seed)
        rows = whole.reference[data.source[whole.reference] == whole.reference]
        classes = np.unique(data.targets[rows], return_inverse=True)[1]
        several = np.flatnonzero(np.bincount(classes) > 1)
        rows = rows[np.isin(classes, random.permutation(several)[:_TUNING_CLASSES])]
        if not len(rows):
            return []
        units: IntArray = data.source if groups is None else groups[data.source]
        folds = []
        for fold in self.task.inner_folds(data.targets[rows], units[rows], seed):
            fit, reference = (
                side[~np.isin(units[side], units[rows[fold]])]
                for side in (whole.fit, whole.reference)
            )
            folds.append(SplitRows(fit, reference, random.permutation(rows[fold])[:_MOST_HELD_OUT]))
        return folds
