"""The report's plain tables: tests, chosen parameters, class scores and costs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from facebench.base.kinds import Value, spell
from facebench.base.rows import Row
from facebench.report.tables import Cell, FilledTable
from facebench.report.wording import heading_of, p_figure, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.scores import SettingScores
from facebench.tasks.curves import CLASS_FALSE_ACCEPTS, class_score_roc, equal_error_rate

_CORE_DIAGNOSTICS = {
    "indefinite": "The fraction of splits in which the kernel matrix of the training samples has "
    "a clearly negative eigenvalue. A kernel classifier may then miss its best solution.",
    "threshold": "The score above which a pair is accepted, chosen on training pairs.",
}
_Entries = Iterator[Sequence[Cell | str]]


def listings_of(
    analysis: Analysis, labels: Mapping[str, str], digits: int
) -> dict[str, FilledTable]:
    """Return those that have rows, by their anchors on the page. `labels` names the methods."""
    rows = [row for row in analysis.run.rows if row.outcomes]

    def listing(
        subject: str,
        note: str,
        columns: Iterable[str],
        entries_of: Callable[[SettingScores, Row], _Entries],
    ) -> FilledTable:
        """Put before each entry its method and, if the run has several, its setting."""
        n_names = 2 if len(analysis.settings) > 1 else 1
        lines = []
        for row in rows:
            scores = analysis.settings[row.setting]
            names = (labels[row.method], title_of(scores.setting))[:n_names]
            lines += [(*names, *entry) for entry in entries_of(scores, row)]
        table = FilledTable.of((*("Method", "Setting")[:n_names], *columns), lines)
        return replace(table, subject=subject, notes=[note])

    diagnostics = sorted({key for row in rows for o in row.outcomes for key in o.diagnostics})
    headings = {key: key.replace("_", " ").capitalize() for key in diagnostics}
    meanings = _CORE_DIAGNOSTICS | {
        key: text for row in rows for key, text in row.diagnostic_descriptions.items()
    }
    costs = listing(
        "Time and diagnostics",
        "Means over the splits. A method's time includes the stages that it shares with others, as "
        "measured when they were computed.",
        ("Seconds", *headings.values()),
        partial(_costs, diagnostics),
    )
    terms = {heading: meanings[key] for key, heading in headings.items() if key in meanings}
    listings = {
        "tests": listing(
            "Paired tests",
            "Each method is tested against the best of all the methods in its setting, and p is "
            "corrected for all of them. A table above compares only its own rows, so its p may "
            "differ.",
            ("Metric", "Value", "95% low", "95% high", "p", "Against the best"),
            partial(_tests, digits),
        ),
        "parameters": listing(
            "Chosen parameters",
            "Where the choice is at the edge of the candidates, a better value may lie beyond "
            "them. Widen the range with --tune.",
            ("Parameter", "Chosen", "Candidates", "At the edge"),
            _parameters,
        ),
        "class-scores": listing(
            "Classifier scores",
            "Each test sample's score for its own label counts as genuine, and its other scores as "
            "impostors. All these classes were trained on, so this says nothing of pairs of new "
            "people. TAR is the true accept rate at a false accept rate (FAR).",
            ("Equal error rate (%)", "TAR at 1% FAR (%)", "TAR at 0.1% FAR (%)"),
            partial(_class_scores, digits),
        ),
        "time": replace(costs, terms=terms),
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


def _tests(digits: int, scores: SettingScores, row: Row) -> _Entries:
    for name, metric in scores.metrics.items():
        if (measured := scores.measured(row.method, name)) is None:
            continue
        values = (measured.value, measured.low, measured.high)
        numbers = (_number(value, f".{digits}f", scale_of(metric)) for value in values)
        p, verdict = Cell(), ""
        standing = scores.standings_of_all(name).get(row.method)
        if standing and standing.best:
            verdict = "best"
        elif standing and standing.p_adjusted is not None:
            p = Cell(p_figure(standing.p_adjusted), number=standing.p_adjusted)
            verdict = "can't be told apart" if standing.tied else "worse"
        yield heading_of(metric), *numbers, p, verdict


def _parameters(scores: SettingScores, row: Row) -> _Entries:
    if scores.setting.damage:  # it has the fitted methods of its undamaged setting
        return
    for key in dict.fromkeys(key for outcome in row.outcomes for key in outcome.chosen):
        chosen = [outcome.chosen[key] for outcome in row.outcomes if key in outcome.chosen]
        choices = ", ".join(
            f"{spell(value)} ({count}×)" if len(chosen) > 1 else spell(value)
            for value, count in Counter(chosen).most_common()
        )
        candidates = row.candidates.get(key, ())
        edge = edge_of(chosen, candidates)
        warning = Cell(edge, is_text=True, flagged=bool(edge))
        yield str(key), choices, ", ".join(map(spell, candidates)), warning


def _class_scores(digits: int, scores: SettingScores, row: Row) -> _Entries:
    if (true_accepts := class_score_roc(scores.setting.splits, row.outcomes)) is not None:
        accepted = np.interp([0.01, 0.001], CLASS_FALSE_ACCEPTS, true_accepts)
        rates = (equal_error_rate(true_accepts), *accepted)
        yield [_number(rate, f".{digits}f", scale=100) for rate in rates]


def _costs(diagnostics: Sequence[str], scores: SettingScores, row: Row) -> _Entries:
    cells = [_number(row.mean_seconds, ".2f")]
    for key in diagnostics:
        values = [o.diagnostics[key] for o in row.outcomes if key in o.diagnostics]
        cells.append(_number(float(np.mean(values)) if values else None, ".3g"))
    yield cells
