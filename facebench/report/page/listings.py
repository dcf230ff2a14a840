"""The report's plain tables: tests, chosen parameters, class scores and costs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np

from facebench.base.kinds import Value, spell
from facebench.base.rows import Row
from facebench.report.tables import Cell, FilledTable
from facebench.report.wording import heading_of, p_figure, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.scores import SettingScores
from facebench.tasks.curves import CLASS_FALSE_ACCEPTS, class_score_roc, equal_error_rate

_CORE_DIAGNOSTICS = {
    "indefinite": "The fraction of splits in which the training kernel matrix has a clearly "
    "negative eigenvalue. A kernel classifier may then miss its best solution.",
    "threshold": "The score above which a pair is accepted. It is chosen on training pairs.",
}
_T = TypeVar("_T")
_Entries = Iterator[Mapping[str, Cell | str]]
"""The lines of one method in one setting, each with its cells by heading."""


def listings_of(
    analysis: Analysis, labels: Mapping[str, str], digits: int
) -> dict[str, FilledTable]:
    """Return those that have rows, by their anchors on the page. `labels` names the methods."""

    def listing(
        subject: str, note: str, entries_of: Callable[[SettingScores, Row], _Entries]
    ) -> FilledTable:
        """Put before each entry its method and, if the run has several, its setting."""
        lines = [
            {"Method": labels[row.method], "Setting": title_of(scores.setting), **entry}
            for scores in analysis.settings.values()
            for row in scores.rows.values()
            if row.outcomes
            for entry in entries_of(scores, row)
        ]
        columns = dict.fromkeys(heading for line in lines for heading in line)
        if len(analysis.settings) == 1:
            columns.pop("Setting", None)
        table = FilledTable.of(list(columns), (map(line.get, columns) for line in lines))
        terms = {heading: meanings[heading] for heading in columns if heading in meanings}
        return replace(table, subject=subject, notes=[note], terms=terms)

    descriptions = [_CORE_DIAGNOSTICS, *(row.diagnostic_descriptions for row in analysis.run.rows)]
    meanings = {_heading(key): text for texts in descriptions for key, text in texts.items()}
    listings = {
        "tests": listing(
            "Paired tests",
            "Each method is tested against the best method in its setting. These p-values are "
            "corrected for all the methods. A table above is corrected for its own rows only, so "
            "its p-values may differ.",
            partial(_tests, digits),
        ),
        "parameters": listing(
            "Chosen parameters",
            "If tuning chose the lowest or the highest candidate, a better value may lie outside "
            "the range. Widen the range with --tune.",
            _parameters,
        ),
        "class-scores": listing(
            "Classifier scores",
            "A test sample's score for its true label is a genuine score, and its other scores are "
            "impostor scores. The method was trained on these classes, so the rates don't apply to "
            "new people. TAR is the true accept rate, and FAR the false accept rate.",
            partial(_class_scores, digits),
        ),
        "time": listing(
            "Time and diagnostics",
            "The values are means over the splits. A method's time includes any steps that it "
            "shares with other methods or reads from the cache.",
            _costs,
        ),
    }
    return {name: table for name, table in listings.items() if table.rows}


def edge_of(chosen: Iterable[Value], candidates: Sequence[Value]) -> str:
    """Say how often the choice was the lowest or the highest of the numbers on offer."""
    numbers = [c for c in candidates if isinstance(c, int | float) and not isinstance(c, bool)]
    if len(numbers) < 2:
        return ""
    counts = Counter(chosen)
    return ", ".join(
        f"{end} in {counts[value]} of {counts.total()} splits" if counts.total() > 1 else end
        for end, value in (("lowest", min(numbers)), ("highest", max(numbers)))
        if counts[value]
    )


def _number(value: float | None, format: str, scale: int = 1) -> Cell:
    return Cell() if value is None else Cell(f"{scale * value:{format}}", number=scale * value)


def _heading(diagnostic: str) -> str:
    return diagnostic.replace("_", " ").capitalize()


def _tests(digits: int, scores: SettingScores, row: Row) -> _Entries:
    for name, metric in scores.metrics.items():
        if (measured := scores.measured(row.method, name)) is None:
            continue
        number = partial(_number, format=f".{digits}f", scale=scale_of(metric))
        p, verdict = Cell(), ""
        standing = scores.standings_of_all(name).get(row.method)
        if standing and standing.best:
            verdict = "best"
        elif standing and standing.p_adjusted is not None:
            p = Cell(p_figure(standing.p_adjusted), number=standing.p_adjusted)
            verdict = "no significant difference" if standing.tied else "significantly worse"
        yield {
            "Metric": heading_of(metric),
            "Value": number(measured.value),
            "95% low": number(measured.low),
            "95% high": number(measured.high),
            "p": p,
            "Against the best": verdict,
        }


def _parameters(scores: SettingScores, row: Row) -> _Entries:
    if scores.setting.damage:  # it has the fitted methods of its undamaged setting
        return
    for key, chosen in _by_key(outcome.chosen for outcome in row.outcomes).items():
        candidates = row.candidates.get(key, ())
        edge = edge_of(chosen, candidates)
        yield {
            "Parameter": key,
            "Chosen": ", ".join(
                f"{spell(value)} ({count}×)" if len(chosen) > 1 else spell(value)
                for value, count in Counter(chosen).most_common()
            ),
            "Candidates": ", ".join(map(spell, candidates)),
            "At the edge": Cell(edge, is_text=True, flagged=bool(edge)),
        }


def _class_scores(digits: int, scores: SettingScores, row: Row) -> _Entries:
    if (true_accepts := class_score_roc(scores.setting.splits, row.outcomes)) is not None:
        percentage = partial(_number, format=f".{digits}f", scale=100)
        yield {
            "Equal error rate (%)": percentage(equal_error_rate(true_accepts)),
            "TAR at 1% FAR (%)": percentage(np.interp(0.01, CLASS_FALSE_ACCEPTS, true_accepts)),
            "TAR at 0.1% FAR (%)": percentage(np.interp(0.001, CLASS_FALSE_ACCEPTS, true_accepts)),
        }


def _costs(scores: SettingScores, row: Row) -> _Entries:
    diagnostics = _by_key(outcome.diagnostics for outcome in row.outcomes)
    means = {_heading(key): _number(fmean(values), ".3g") for key, values in diagnostics.items()}
    yield {"Seconds": _number(row.mean_seconds, ".2f"), **means}


def _by_key(splits: Iterable[Mapping[str, _T]]) -> dict[str, list[_T]]:
    """Gather each key's values from the splits that have it."""
    gathered: dict[str, list[_T]] = {}
    for values in splits:
        for key, value in values.items():
            gathered.setdefault(key, []).append(value)
    return gathered
