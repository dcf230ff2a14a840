"""Methods against data sets: a score on each, and the mean rank over them (Demšar 2006)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.evaluation.selection import unused_name
from facebench.results.analysis import Analysis
from facebench.results.comparability import may_share_samples
from facebench.results.ranks import Friedman, can_test, friedman, ranks_of
from facebench.results.run import Run
from facebench.results.scores import merit_of


@dataclass(frozen=True)
class DataSetScores:
    """One score for each method that ran on a data set."""

    name: str
    run: Run
    metrics: tuple[Metric, ...]
    settings: tuple[Setting, ...]
    scores: Mapping[str, float | None]
    """The mean over those metrics and settings, or None for a method that failed."""

    def merit(self, method: str) -> float:
        """Return a number that is higher for a better score, and lowest for a failure."""
        score = self.scores[method]
        return -np.inf if score is None else merit_of(score, self.metrics[0])


@dataclass(frozen=True)
class RankTable:
    """The scores of several data sets, and the ranks of the methods that ran on all of them."""

    data_sets: tuple[DataSetScores, ...]
    ranks: Mapping[str, tuple[float, ...]]
    """By method, the best first: its rank on each data set."""
    related: tuple[tuple[str, str], ...]
    """The pairs of data sets that may share samples."""
    test: Friedman | None

    @property
    def methods(self) -> list[str]:
        """All methods, the ranked ones first."""
        return list(dict.fromkeys([*self.ranks, *(m for s in self.data_sets for m in s.scores)]))

    def mean_rank(self, method: str) -> float | None:
        """Return a method's mean rank, or None if it isn't ranked."""
        return float(np.mean(self.ranks[method])) if method in self.ranks else None


def rank_methods(analyses: Sequence[Analysis], metrics: Sequence[str] = ()) -> RankTable:
    """Rank methods on each data set, by the first of `metrics` that it has, or else by its own."""
    everywhere = set.intersection(*({row.method for row in a.run.rows} for a in analyses))
    data_sets = tuple(
        _scores(name, analysis, metrics, everywhere)
        for name, analysis in zip(_names(analyses), analyses, strict=True)
    )
    related = tuple(
        (a.name, b.name) for a, b in combinations(data_sets, 2) if may_share_samples(a.run, b.run)
    )
    methods = [m for m in data_sets[0].scores if all(m in data.scores for data in data_sets)]
    if len(methods) < 2:
        return RankTable(data_sets, {}, related, None)
    ranks = ranks_of(np.array([[data.merit(method) for method in methods] for data in data_sets]))
    order = np.argsort(ranks.mean(axis=0), kind="stable")
    test = friedman(ranks) if can_test(*ranks.shape) and not related else None
    return RankTable(
        data_sets, {methods[k]: tuple(ranks[:, k].tolist()) for k in order}, related, test
    )


def _names(analyses: Sequence[Analysis]) -> list[str]:
    """Call each data set by its protocol or, where that doesn't say which it is, by its title."""
    protocols = [analysis.run.options.protocol for analysis in analyses]
    names: list[str] = []
    for protocol, run in zip(protocols, (analysis.run for analysis in analyses), strict=True):
        is_users_data = run.options.data is not None and run.reference is None
        name = run.title if is_users_data or protocols.count(protocol) > 1 else protocol
        names.append(unused_name(name, names))
    return names


def _scores(
    name: str, analysis: Analysis, wanted: Sequence[str], compared: set[str]
) -> DataSetScores:
    run = analysis.run
    named = [analysis.metrics[metric] for metric in wanted if metric in analysis.metrics]
    metrics = tuple(m for m in named if m.better != "neither")[:1] or run.leading_metrics
    # A protocol may run some methods in only some of its settings.
    complete = [setting for setting in analysis.undamaged if setting.rows.keys() >= compared]
    settings = complete or analysis.undamaged
    scores: dict[str, float | None] = {}
    for method in dict.fromkeys(row.method for row in run.rows):
        values = [
            setting.value_of(method, metric.name) for setting in settings for metric in metrics
        ]
        if any(setting.rows[method].failure for setting in settings if method in setting.rows):
            scores[method] = None
        elif None not in values:
            scores[method] = float(np.array(values).mean())
    return DataSetScores(name, run, metrics, tuple(used.setting for used in settings), scores)
