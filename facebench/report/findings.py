"""What a run found, in sentences: who is best, by how much, and whether the test agrees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.report.labels import p_text
from facebench.report.leaders import merit_of
from facebench.report.tables import scale_of, title_of
from facebench.results.analysis import Analysis, Measured

_MOST_NAMED = 4
_MOST_OPENING = 3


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


def findings_of(analysis: Analysis, labels: Mapping[str, str], digits: int) -> list[Finding]:
    """Return one for each setting. `labels` names the methods."""
    findings = []
    opening = [s.name for s in analysis.run.settings if not s.damage][:_MOST_OPENING]
    for setting in analysis.run.settings:
        rows = [row for row in analysis.run.rows if row.setting == setting.name]
        verdicts = []
        for metric in analysis.run.leading_metrics:
            scores = {
                row.method: found
                for row in rows
                if (found := analysis.measured(setting.name, row.method, metric.name))
            }
            if scores and metric.better != "neither":
                verdicts.append(_verdict(analysis, setting, metric, scores, labels, digits))
        if failed := [labels[row.method] for row in rows if row.status != "ok"]:
            verdicts.append(("", f"{_joined(failed, 'and')} failed."))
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
    def amount(value: float, percent: str = "%") -> str:
        unit = {"rate": percent, "degrees": "°", "number": ""}[metric.unit]
        return f"{value * scale_of(metric):z.{digits}f}{unit}"

    standings = analysis.standings(setting.name, scores, metric.name)
    # The standings round as this does, so the first is the one that they test against.
    first, *others = sorted(scores, key=lambda method: -round(merit_of(scores[method], metric), 12))
    best, name = scores[first], _in_a_sentence(metric.label)
    if not others:
        return (
            f"{labels[first]} has {amount(best.value)} in {name}.",
            "No other method has a score.",
        )

    second, next_best = others[0], scores[others[0]]
    if standings[second].best:
        leaders = [labels[method] for method in scores if standings[method].best]
        headline = f"{_joined(leaders, 'and')} share the best {name}, {amount(best.value)}."
        sentences = []
    else:
        headline = f"{labels[first]} has the best {name}, {amount(best.value)}."
        lead = amount(abs(best.value - next_best.value), " points")
        sentences = [f"It leads {labels[second]} ({amount(next_best.value)}) by {lead}."]

    behind = [method for method in others if not standings[method].best]
    tied = [method for method in behind if standings[method].tied]
    if behind and standings[behind[0]].p_adjusted is None:
        sentences.append(f"Too few {analysis.run.unit_name} were tested for a paired test.")
    elif second in behind:
        p = p_text(standings[second].p_adjusted or 0)
        if second in tied:
            sentences.append(f"The paired test can't tell the two apart ({p}).")
        else:
            although = ", although their intervals overlap" * _overlap(best, next_best)
            sentences.append(f"The paired test tells the two apart ({p}){although}.")
    if more := [labels[method] for method in tied if method != second]:
        start = "Nor can it" if second in tied else "The test can't"
        sentences.append(f"{start} tell {labels[first]} from {_joined(more, 'or')}.")
    elif (rest := [m for m in behind if m != second]) and standings[rest[0]].tied is False:
        sentences.append(
            f"{labels[first]} beats {_all_of([labels[m] for m in rest])} in that test."
        )
    return headline, " ".join(sentences)


def _overlap(a: Measured, b: Measured) -> bool:
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return False
    return a.low <= b.high and b.low <= a.high


def _in_a_sentence(label: str) -> str:
    """Lower the capital of "Accuracy" or "Yaw MAE", and keep that of "MAE"."""
    return label[0].lower() + label[1:] if label[1:2].islower() else label


def _all_of(names: Sequence[str]) -> str:
    return _joined(names, "and") if len(names) <= 2 else f"the other {len(names)} methods"


def _joined(names: Sequence[str], word: str) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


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
    sentences = [setting.description, splits[design.kind], f"Tested {units}: {tested:,}."]
    return " ".join(filter(None, sentences))
