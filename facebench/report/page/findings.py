"""What a run found, in sentences: who is best, by how much, and whether the test agrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from facebench.base.metrics import Metric
from facebench.report.score_tables import TableOptions
from facebench.report.wording import UNIT_SYMBOLS, isolated, joined, number_text, p_text, title_of
from facebench.results.analysis import Analysis
from facebench.results.scores import SettingScores
from facebench.results.statistics import LEVEL
from facebench.results.subgroups import Breakdown

_MOST_OPENING = 3
_ALONE = "There is no other method to compare it with."


@dataclass(frozen=True)
class Finding:
    """The result of one setting."""

    title: str
    verdicts: tuple[tuple[str, str], ...]
    """For each leading metric: who is best, and how the others stand."""
    design: str
    """What the setting trains on and tests."""
    opens: bool
    """Whether it is among the few that the page opens with."""


def findings_of(
    analysis: Analysis, labels: Mapping[str, str], options: TableOptions
) -> list[Finding]:
    """Return one for each setting, on the metrics that lead its tables."""
    chosen = [analysis.metrics[name] for name in options.metrics if name in analysis.metrics]
    metrics = (chosen or analysis.run.metrics)[: analysis.run.n_leading]
    labels = {method: isolated(label) for method, label in labels.items()}
    findings = []
    for scores in analysis.settings.values():
        breakdowns = [breakdown for breakdown in analysis.breakdowns if breakdown.whole is scores]
        verdicts = []
        for metric in metrics:
            ranking = scores.ranking(metric.name)
            if not ranking or metric.better == "neither":
                continue
            verdicts.append(_verdict(scores, metric, ranking, labels, options.digits))
            gap_metrics = analysis.run.answers.subgroup_metrics or (metric,)
            for breakdown, gap_metric in product(breakdowns, gap_metrics):
                if gap := _gap(breakdown, gap_metric, ranking[0], labels, options.digits):
                    verdicts.append(("", gap))
        if failed := [labels[method] for method, row in scores.rows.items() if row.failure]:
            verdicts.append(("", f"{joined(failed)} failed."))
        opens = scores in analysis.undamaged[:_MOST_OPENING]
        findings.append(Finding(title_of(scores.setting), tuple(verdicts), _design(scores), opens))
    return findings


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
    first, *others = ranking
    best = scores.measured(first, metric.name)
    assert best is not None
    if not others:
        return f"{labels[first]} scores {amount(best.value)} on {metric.label}.", _ALONE
    leaders = [labels[method] for method in ranking if standings[method].best]
    verb = "are equally best" if len(leaders) > 1 else "is best"
    headline = f"{joined(leaders)} {verb} on {metric.label}, with {amount(best.value)}."
    if len(leaders) == len(ranking):
        return headline, ""

    second, *rest = ranking[len(leaders) :]
    runner_up = scores.measured(second, metric.name)
    assert runner_up is not None
    lead = amount(abs(best.value - runner_up.value), difference=True)
    leader = labels[first] if len(leaders) > 1 else "It"
    sentences = [f"{leader} leads {labels[second]} ({amount(runner_up.value)}) by {lead}."]
    if (p := standings[second].p_adjusted) is None:
        sentences.append(f"Too few {scores.run.unit_name} were tested for a paired test.")
        return headline, " ".join(sentences)
    if close := standings[second].tied:
        sentences.append(f"The paired test can't tell the two apart ({p_text(p)}).")
    else:
        although = ", although their intervals overlap" if best.overlaps(runner_up) else ""
        sentences.append(f"The paired test tells the two apart ({p_text(p)}){although}.")
    if tied := [labels[method] for method in rest if standings[method].tied]:
        start = "Nor can it tell" if close else "But it can't tell"
        sentences.append(f"{start} {labels[first]} from {joined(tied, 'or')}.")
    elif rest:
        start = "It does tell" if close else "It also tells"
        whom = f"the other {len(rest)} methods" if rest[1:] else labels[rest[0]]
        sentences.append(f"{start} {labels[first]} from {whom}.")
    return headline, " ".join(sentences)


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
    verdict = "the subgroups differ" if gap.p < LEVEL else "it may be chance"
    return (
        f"By {isolated(breakdown.column)}, the largest gap of {labels[method]} in {metric.label} "
        f"is {amount(gap.value, difference=True)}: {ends}. "
        f"The test says that {verdict} ({p_text(gap.p)})."
    )


def _amount(metric: Metric, digits: int, value: float, *, difference: bool = False) -> str:
    unit = " points" if difference and metric.unit == "rate" else UNIT_SYMBOLS[metric.unit]
    return number_text(value, metric, digits) + unit


def _design(scores: SettingScores) -> str:
    design, setting, units = scores.design, scores.setting, scores.run.unit_name
    training = np.mean([len(split.train) for split in setting.splits])
    sizes = f"{training:,.0f} training and {len(design.tested) / design.n_splits:,.0f} test samples"
    splits = {
        "single": f"There is one split, of {sizes}.",
        "folds": f"There are {design.n_splits} folds, of {sizes} on average.",
        "overlapping": f"There are {design.n_splits} splits, of {sizes} on average. They share "
        "samples, so intervals assume that their scores have a correlation of "
        f"{design.overlap:.2f}.",
    }
    tested = len(np.unique(design.unit[design.tested]))
    seen = units == "people" and all(
        np.isin(design.unit[split.test], design.unit[split.train]).all() for split in setting.splits
    )
    remark = ", who are all in the training samples too" if seen else ""
    count = f"Tested {units}: {tested:,}{remark}."
    return " ".join(filter(None, [setting.description, splits[design.kind], count]))
