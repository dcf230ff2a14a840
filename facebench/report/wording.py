"""How a report names methods, settings and scores, so that all its parts agree."""

import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

from facebench.base.metrics import Metric
from facebench.base.samples import Setting
from facebench.results.analysis import Analysis
from facebench.results.run import Run
from facebench.results.scores import SettingScores

UNIT_SYMBOLS = {"rate": "%", "degrees": "°", "number": ""}
_MOST_NAMED = 4
_MOST_SHOWN = 12
"""A plot of more methods can't be read, so it shows the best and says so."""


def labels_of(run: Run, renamed: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return each method's label in the first table that gives it one. No two are equal.

    `renamed` holds new labels, by method or by present label.
    """
    renamed = renamed or {}
    table_rows = [row for table in run.tables for row in table.rows]
    in_tables = {row.method: row.label for row in table_rows[::-1] if row.label != row.method}
    labels = {}
    for method in (row.method for row in run.rows):
        label = in_tables.get(method, method)
        labels[method] = renamed.get(method) or renamed.get(label) or label
    uses = Counter(labels.values())
    return {
        method: label if uses[label] == 1 or label == method else f"{label} ({method})"
        for method, label in labels.items()
    }


def best_of(merits: Mapping[str, float]) -> tuple[list[str], str]:
    """Return the names that there is room for, in their own order, and what a title must add."""
    best = sorted(merits, key=merits.__getitem__, reverse=True)[:_MOST_SHOWN]
    remark = f" (the best {len(best)} of {len(merits)})" if len(best) < len(merits) else ""
    return [name for name in merits if name in best], remark


def leaders_in(scores: SettingScores) -> tuple[list[str], str]:
    """Return the `best_of` a setting's methods on the run's first metric."""
    return best_of(scores.merits(scores.rows, scores.run.metrics[0].name))


def caveats_of(run: Run) -> list[str]:
    """Return the caveats that must accompany the scores."""
    caveats = {
        "The data is generated: these scores say nothing about real faces.": run.generated,
        "Tuned on the test set: these scores are optimistic.": run.options.tuning == "test",
        "This is not the reference copy of the data, so no published score applies.": (
            run.reference is False
        ),
    }
    return [caveat for caveat, applies in caveats.items() if applies]


def main_notes_of(run: Run) -> list[str]:
    """Return a run's notes, less the routine decisions that its `facts` hold too."""
    facts = set(filter(None, run.facts.values()))
    # In a sweep of the protocol, a note starts with the values that it applies to.
    return [note for note in run.notes if not facts & {note, note.partition("] ")[2]}]


def headline_of(analysis: Analysis) -> str:
    """Say in one sentence which method is best on the run's first metric."""
    metric = analysis.run.metrics[0]
    labels = {
        method: label.replace(" ", "\N{NO-BREAK SPACE}")
        for method, label in labels_of(analysis.run).items()
    }
    rankings = {scores: ranking for scores in analysis.undamaged if (ranking := scores.ranking())}
    if not rankings:
        return f"No method has a score on {metric.label}."
    if len(rankings) > 1:
        leader, wins = Counter(ranking[0] for ranking in rankings.values()).most_common(1)[0]
        if len(labels) == 1:
            values = sorted(scores.value_of(leader, metric.name) or 0 for scores in rankings)
            low, high = (amount_of(values[end], metric, 2) for end in (0, -1))
            return (
                f"{labels[leader]} scores {low} to {high} on {metric.label}, depending on the "
                "setting."
            )
        if 2 * wins <= len(rankings):
            return f"Which method is best on {metric.label} depends on the setting."
        return f"{labels[leader]} is best on {metric.label} in {wins} of {len(rankings)} settings."
    return verdict_of(next(iter(rankings)), metric, labels, digits=2)


def verdict_of(
    scores: SettingScores, metric: Metric, labels: Mapping[str, str], digits: int
) -> str:
    """Say which method is best in a setting, and whether significantly. Some must have a score."""
    leader, *others = scores.ranking(metric.name)
    value = amount_of(scores.value_of(leader, metric.name) or 0, metric, digits)
    if not (standings := scores.standings_of_all(metric.name)):
        return f"{labels[leader]} scores {value} on {metric.label}."
    if equals := [labels[method] for method in others if standings[method].best]:
        return f"{joined([labels[leader], *equals])} are equally best on {metric.label} ({value})."
    start = f"{labels[leader]} is best on {metric.label} ({value})"
    if any(standings[method].tied is None for method in others):
        return f"{start}, but its lead can't be tested."
    if tied := [labels[method] for method in others if standings[method].tied]:
        rivals = f"{len(tied)} other methods" if tied[2:] else " or ".join(tied)
        return f"{start}, but not significantly better than {rivals}."
    rivals = "every other method" if others[1:] else labels[others[0]]
    return f"{start}, and significantly better than {rivals}."


def title_of(setting: Setting) -> str:
    """Return what a setting is called in a table or a plot."""
    return setting.label or setting.name


def heading_of(metric: Metric) -> str:
    """Return a metric's label with the unit in which it is shown."""
    return f"{metric.label} ({symbol})" if (symbol := UNIT_SYMBOLS[metric.unit]) else metric.label


def scale_of(metric: Metric) -> int:
    """Return the factor from a stored score to a shown one."""
    return 100 if metric.unit == "rate" else 1


def number_text(value: float, metric: Metric, digits: int, sign: str = "") -> str:
    """Write a score in the unit in which it is shown."""
    return f"{value * scale_of(metric):{sign}z.{digits + metric.extra_digits}f}"


def amount_of(value: float, metric: Metric, digits: int, *, difference: bool = False) -> str:
    """Write a score, or a difference of two, with its unit."""
    unit = " points" if difference and metric.unit == "rate" else UNIT_SYMBOLS[metric.unit]
    return number_text(value, metric, digits) + unit


def isolated(name: str) -> str:
    """Keep a right-to-left name from reordering the words and numbers beside it in a sentence."""
    right_to_left = {"R", "AL"} & set(map(unicodedata.bidirectional, name))
    return f"\N{FIRST STRONG ISOLATE}{name}\N{POP DIRECTIONAL ISOLATE}" if right_to_left else name


def joined(names: Sequence[str], word: str = "and") -> str:
    """List names in a sentence, as in "a, b and c". Of many, the last are only counted."""
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} others"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def p_text(p: float, prefix: str = "p ", equals: str = "= ") -> str:
    """Write a p-value as papers do. One that is just under 0.05 is not rounded up to it."""
    if p < 0.001:
        return f"{prefix}< 0.001"
    if 0.0495 <= p < 0.05:
        return f"{prefix}< 0.05"
    return f"{prefix}{equals}{p:.{3 if p < 0.1 else 2}f}"


def p_figure(p: float) -> str:
    """Write a p-value for a cell whose heading says what it is."""
    return p_text(p, prefix="", equals="")
