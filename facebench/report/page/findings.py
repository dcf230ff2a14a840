"""What a run found, in sentences: who is best, by how much, and whether the test agrees."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.report.labels import isolated, joined, p_text
from facebench.report.leaders import merit_of
from facebench.report.tables import UNIT_SYMBOLS, TableOptions, number_text, title_of
from facebench.results.analysis import Analysis, Measured
from facebench.results.statistics import LEVEL
from facebench.results.subgroups import breakdowns_of
from facebench.tasks.error_rates import ERROR_RATES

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
    findings, labels = [], {method: isolated(label) for method, label in labels.items()}
    opening = [s.name for s in analysis.run.undamaged_settings][:_MOST_OPENING]
    for setting in analysis.run.settings:
        rows = [row for row in analysis.run.rows if row.setting == setting.name]
        verdicts = []
        for metric in metrics:
            scores = {
                row.method: found
                for row in rows
                if (found := analysis.measured(setting.name, row.method, metric.name))
            }
            if not scores or metric.better == "neither":
                continue
            # The standings round as this does, so the first is the one that they test against.
            order = sorted(scores, key=lambda method: -round(merit_of(scores[method], metric), 12))
            ranked = {method: scores[method] for method in order}
            verdicts.append(_verdict(analysis, setting, metric, ranked, labels, options.digits))
            gaps = _gaps(analysis, setting, metric, order[0], labels[order[0]], options.digits)
            verdicts += (("", gap) for gap in gaps)
        if failed := [labels[row.method] for row in rows if row.status != "ok"]:
            verdicts.append(("", f"{joined(failed)} failed."))
        design, opens = _design(analysis, setting), setting.name in opening
        findings.append(Finding(title_of(setting), tuple(verdicts), design, opens))
    return findings


def _verdict(
    analysis: Analysis,
    setting: Setting,
    metric: Metric,
    scores: Mapping[str, Measured],
    labels: Mapping[str, str],
    digits: int,
) -> tuple[str, str]:
    """Return a headline and its details. `scores` has the best first."""
    amount = partial(_amount, metric, digits)
    standings = analysis.standings(setting.name, scores, metric.name)
    first, *others = scores
    best, score = scores[first], f"on {metric.label}, with {amount(scores[first].value)}."
    if not others:
        return f"{labels[first]} scores {amount(best.value)} on {metric.label}.", _ALONE
    if leaders := [labels[method] for method in others if standings[method].best]:
        headline = f"{joined([labels[first], *leaders])} are equally best {score}"
    else:
        headline = f"{labels[first]} is best {score}"
    if not (behind := others[len(leaders) :]):
        return headline, ""

    second, *rest = behind
    lead = amount(abs(best.value - scores[second].value), difference=True)
    leader = labels[first] if leaders else "It"
    sentences = [f"{leader} leads {labels[second]} ({amount(scores[second].value)}) by {lead}."]
    if (p := standings[second].p_adjusted) is None:
        sentences.append(f"Too few {analysis.run.unit_name} were tested for a paired test.")
        return headline, " ".join(sentences)
    if close := standings[second].tied:
        sentences.append(f"The paired test can't tell the two apart ({p_text(p)}).")
    else:
        although = ", although their intervals overlap" * _overlap(best, scores[second])
        sentences.append(f"The paired test tells the two apart ({p_text(p)}){although}.")
    if tied := [labels[method] for method in rest if standings[method].tied]:
        start = "Nor can it tell" if close else "But it can't tell"
        sentences.append(f"{start} {labels[first]} from {joined(tied, 'or')}.")
    elif rest:
        start = "It does tell" if close else "It also tells"
        whom = f"the other {len(rest)} methods" if rest[1:] else labels[rest[0]]
        sentences.append(f"{start} {labels[first]} from {whom}.")
    return headline, " ".join(sentences)


def _gaps(
    analysis: Analysis, setting: Setting, metric: Metric, method: str, label: str, digits: int
) -> Iterator[str]:
    """Name a method's highest and lowest subgroup, for each column of ``--by``.

    For pairs that is in both error rates, whose gaps may cancel in any other metric.
    """
    metrics: Sequence[Metric] = ERROR_RATES if analysis.run.of_pairs else [metric]
    for whole, own in product(breakdowns_of(analysis), metrics):
        if whole.setting is not setting or not (gap := whole.gap(method, own.name)):
            continue
        amount, subgroups = partial(_amount, own, digits), {s.name: s for s in whole.subgroups}
        ends = [
            f"{amount(found.value)} for {isolated(name)}"
            for name in gap.widest
            if (found := subgroups[name].measured(setting.name, method, own.name))
        ]
        verdict = "the subgroups differ" if gap.p < LEVEL else "it may be chance"
        yield (
            f"By {isolated(whole.grouping.column)}, the largest gap of {label} in {own.label} is "
            f"{amount(gap.value, difference=True)}: {' against '.join(ends)}. "
            f"The test says that {verdict} ({p_text(gap.p)})."
        )


def _amount(metric: Metric, digits: int, value: float, *, difference: bool = False) -> str:
    unit = " points" if difference and metric.unit == "rate" else UNIT_SYMBOLS[metric.unit]
    return number_text(value, metric, digits) + unit


def _overlap(a: Measured, b: Measured) -> bool:
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return False
    return a.low <= b.high and b.low <= a.high


def _design(analysis: Analysis, setting: Setting) -> str:
    design, units = analysis.designs[setting.name], analysis.run.unit_name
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
    count = f"Tested {units}: {tested:,}{', who are all in the training samples too' * seen}."
    return " ".join(filter(None, [setting.description, splits[design.kind], count]))
