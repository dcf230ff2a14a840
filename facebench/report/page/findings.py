"""What a run found, in sentences: who is best, by how much, and whether the test agrees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from facebench.base.metrics import Metric
from facebench.report.score_tables import TableOptions
from facebench.report.wording import UNIT_SYMBOLS, isolated, joined, number_text, p_text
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
            verdicts.append(_verdict(scores, metric, ranking, labels, options.digits))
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


def _verdict(
    scores: SettingScores,
    metric: Metric,
    ranking: Sequence[str],
    labels: Mapping[str, str],
    digits: int,
) -> tuple[str, str]:
    """Return a headline and its details. `ranking` has the best method first."""
    amount = partial(_amount, metric, digits)
    standings = scores.standings_of_all(metric.name)
    measured = {
        method: score for method in ranking if (score := scores.measured(method, metric.name))
    }
    best = measured[ranking[0]]
    if len(ranking) == 1:
        return f"{labels[ranking[0]]} scores {amount(best.value)} on {metric.label}.", ""
    leaders = [labels[method] for method in ranking if standings[method].best]
    verb = "are equally best" if len(leaders) > 1 else "is best"
    headline = f"{joined(leaders)} {verb} on {metric.label}, with {amount(best.value)}."
    if len(leaders) == len(ranking):
        return headline, ""

    second, *rest = ranking[len(leaders) :]
    runner_up = measured[second]
    lead = amount(abs(best.value - runner_up.value), difference=True)
    text = f"The lead over {labels[second]} ({amount(runner_up.value)}) is {lead}"
    if (p := standings[second].p_adjusted) is None:
        return headline, f"{text}. Too few {scores.run.unit_name} were tested for a paired test."
    text += f", which is {_significance(p)}."
    if tied := [labels[method] for method in rest if standings[method].tied]:
        text += f" The lead over {joined(tied)} is not significant."
    elif rest:
        text += " The lead over each remaining method is significant."
    return headline, text


def _significance(p: float) -> str:
    return f"{'significant' if p < LEVEL else 'not significant'} ({p_text(p)})"


def _gap(
    breakdown: Breakdown, metric: Metric, method: str, labels: Mapping[str, str], digits: int
) -> str:
    """Name a method's highest and lowest subgroup, if it has a gap."""
    if (gap := breakdown.gap(method, metric.name)) is None:
        return ""
    amount = partial(_amount, metric, digits)
    values = {group.name: group.value_of(method, metric.name) for group in breakdown.subgroups}
    ends = " against ".join(
        f"{amount(values[name] or 0)} for {isolated(name)}" for name in gap.widest
    )
    return (
        f"By {isolated(breakdown.column)}, the largest gap of {labels[method]} in {metric.label} "
        f"is {amount(gap.value, difference=True)}: {ends}. "
        f"The differences between the subgroups are {_significance(gap.p)}."
    )


def _amount(metric: Metric, digits: int, value: float, *, difference: bool = False) -> str:
    unit = " points" if difference and metric.unit == "rate" else UNIT_SYMBOLS[metric.unit]
    return number_text(value, metric, digits) + unit
