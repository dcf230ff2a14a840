"""What a run found, in sentences: who is best, by how much, and whether the test agrees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from facebench.base.metrics import Metric
from facebench.report.score_tables import TableOptions
from facebench.report.wording import amount_of, isolated, joined, p_text, verdict_of
from facebench.results.analysis import Analysis
from facebench.results.scores import SettingScores
from facebench.results.statistics import LEVEL
from facebench.results.subgroups import Breakdown


@dataclass(frozen=True)
class Finding:
    """The result of one setting."""

    scores: SettingScores
    verdicts: Sequence[tuple[str, str]]
    """Paragraphs, each with a headline that may be empty."""

    @property
    def n_tested_units(self) -> int:
        """How many people, groups or pictures the intervals resample."""
        design = self.scores.design
        return len(np.unique(design.unit[design.tested]))

    @property
    def tests_known_units(self) -> bool:
        """Whether every split trains on all the units that it tests."""
        unit = self.scores.design.unit
        return all(np.isin(unit[s.test], unit[s.train]).all() for s in self.scores.setting.splits)


def findings_of(
    analysis: Analysis, labels: Mapping[str, str], options: TableOptions
) -> Iterator[Finding]:
    """Yield one for each setting, on the metrics that lead its tables."""
    chosen = [analysis.metrics[name] for name in options.metrics if name in analysis.metrics]
    metrics = (chosen or analysis.run.metrics)[: analysis.run.n_leading]
    labels = {method: isolated(label) for method, label in labels.items()}
    for scores in analysis.settings.values():
        verdicts = []
        for metric in metrics:
            ranking = scores.ranking(metric.name)
            if not ranking or metric.better == "neither":
                continue
            headline = verdict_of(scores, metric, labels, options.digits)
            verdicts.append((headline, _lead(scores, metric, labels, options.digits)))
            verdicts += [
                ("", gap)
                for breakdown in analysis.breakdowns
                if breakdown.whole is scores
                for gap_metric in analysis.run.answers.subgroup_metrics or (metric,)
                if (gap := _gap(breakdown, gap_metric, ranking[0], labels, options.digits))
            ]
        if failed := [labels[method] for method, row in scores.rows.items() if row.failure]:
            verdicts.append(("", f"{joined(failed)} failed."))
        yield Finding(scores, verdicts)


def _lead(scores: SettingScores, metric: Metric, labels: Mapping[str, str], digits: int) -> str:
    """Give the best method's lead over the next, if any is worse."""
    standings, ranking = scores.standings_of_all(metric.name), scores.ranking(metric.name)
    second = next((m for m in ranking if m in standings and not standings[m].best), None)
    if second is None:
        return ""
    amount, p = partial(amount_of, metric=metric, digits=digits), standings[second].p_adjusted
    best, runner_up = (scores.value_of(m, metric.name) or 0 for m in (ranking[0], second))
    lead = amount(abs(best - runner_up), difference=True)
    test = "" if p is None else f" ({p_text(p)})"
    return f"The lead over {labels[second]} ({amount(runner_up)}) is {lead}{test}."


def _gap(
    breakdown: Breakdown, metric: Metric, method: str, labels: Mapping[str, str], digits: int
) -> str:
    """Name a method's highest and lowest subgroup, if it has a gap."""
    if (gap := breakdown.gap(method, metric.name)) is None:
        return ""
    amount = partial(amount_of, metric=metric, digits=digits)
    values = {group.name: group.value_of(method, metric.name) for group in breakdown.subgroups}
    ends = " against ".join(
        f"{amount(values[name] or 0)} for {isolated(name)}" for name in gap.widest
    )
    verdict = "significant" if gap.p < LEVEL else "not significant"
    return (
        f"By {isolated(breakdown.column)}, the largest gap of {labels[method]} in {metric.label} "
        f"is {amount(gap.value, difference=True)}: {ends}. "
        f"The differences between the subgroups are {verdict} ({p_text(gap.p)})."
    )
