"""The report's plain tables: tests, class scores, chosen parameters and costs."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from facebench.base.kinds import Value
from facebench.base.rows import Row
from facebench.pipeline.parameters import spell
from facebench.report.labels import p_figure
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results import curves
from facebench.results.analysis import Analysis
from facebench.results.records import records_of

_CORE_DIAGNOSTICS = {
    "indefinite": "The fraction of splits in which the kernel matrix of the training samples has "
    "a clearly negative eigenvalue. A kernel classifier may then miss its best solution.",
    "threshold": "The score above which a pair is accepted, chosen on training pairs.",
}


@dataclass(frozen=True)
class ListingCell:
    """A cell. One with a `number` is aligned and sorted as a number."""

    text: str
    number: float | None = None
    flagged: bool = False


@dataclass(frozen=True)
class Listing:
    """A table of entries. `name` is its anchor on the page."""

    name: str
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[ListingCell]]
    terms: Mapping[str, str] = field(default_factory=dict)
    """What some of its columns mean."""

    @property
    def classes(self) -> list[str]:
        """For each column, "number" or "text"."""
        return [
            "number" if any(cell.number is not None for cell in cells) else "text"
            for cells in zip(*self.rows, strict=True)
        ]


@dataclass(frozen=True)
class _Names:
    """The columns that say whose entry a line is. A run's only setting needs none."""

    analysis: Analysis
    labels: Mapping[str, str]

    @property
    def columns(self) -> tuple[str, ...]:
        return ("Method", "Setting")[: 1 + (len(self.analysis.run.settings) > 1)]

    def __iter__(self) -> Iterator[tuple[Row, list[ListingCell]]]:
        """Yield each row that has scores, with the entries that name it."""
        settings = {setting.name: title_of(setting) for setting in self.analysis.run.settings}
        for row in self.analysis.run.rows:
            if row.outcomes:
                texts = (self.labels[row.method], settings[row.setting])
                yield row, list(map(ListingCell, texts[: len(self.columns)]))


def listings_of(analysis: Analysis, labels: Mapping[str, str], digits: int) -> list[Listing]:
    """Return those that have rows. `labels` names the methods."""
    named = _Names(analysis, labels)
    listings = (
        _tests(named, digits),
        _parameters(named),
        _class_scores(named, digits),
        _costs(named),
    )
    return [listing for listing in listings if listing.rows]


def _number(value: float | None, format: str) -> ListingCell:
    return ListingCell("") if value is None else ListingCell(f"{value:{format}}", float(value))


def edge_of(chosen: Iterable[Value], candidates: Sequence[Value]) -> str:
    """Say how often the choice was the lowest or the highest of the numbers on offer."""
    numbers = [c for c in candidates if isinstance(c, int | float) and not isinstance(c, bool)]
    if len(numbers) < 2:
        return ""
    counts = Counter(chosen)
    total = counts.total()
    return ", ".join(
        end + f" in {counts[value]} of {total} splits" * (total > 1)
        for end, value in (("lowest", min(numbers)), ("highest", max(numbers)))
        if counts[value]
    )


def _parameters(named: _Names) -> Listing:
    # A damaged setting has the fitted methods of its undamaged one.
    rows, tuned = [], {setting.name for setting in named.analysis.run.undamaged_settings}
    for row, names in (entry for entry in named if entry[0].setting in tuned):
        for key in dict.fromkeys(key for outcome in row.outcomes for key in outcome.chosen):
            chosen = [outcome.chosen[key] for outcome in row.outcomes if key in outcome.chosen]
            counts = Counter(chosen).most_common()
            spelled = (spell(value) + f" ({n}×)" * (len(chosen) > 1) for value, n in counts)
            candidates = row.candidates.get(key, ())
            edge = edge_of(chosen, candidates)
            texts = (key, ", ".join(spelled), ", ".join(map(spell, candidates)))
            rows.append([*names, *map(ListingCell, texts), ListingCell(edge, flagged=bool(edge))])
    return Listing(
        "parameters",
        "Chosen parameters",
        "Where the choice is at the edge of the candidates, a better value may lie beyond them. "
        "Widen the range with --tune.",
        (*named.columns, "Parameter", "Chosen", "Candidates", "At the edge"),
        rows,
    )


def _class_scores(named: _Names, digits: int) -> Listing:
    rows, splits = [], {s.name: s.splits for s in named.analysis.run.settings}
    for row, names in named:
        if curve := curves.roc(curves.without_strangers(row.outcomes, splits[row.setting])):
            accepted = np.interp([0.01, 0.001], curve.false_accepts, curve.true_accepts)
            rates = (curve.equal_error_rate, *accepted)
            rows.append([*names, *(_number(100 * rate, f".{digits}f") for rate in rates)])
    return Listing(
        "class-scores",
        "Classifier scores",
        "Each test sample's score for its own label counts as genuine, and its other scores as "
        "impostors. All these classes were trained on, so this says nothing of pairs of new "
        "people. TAR is the true accept rate at a false accept rate (FAR).",
        (*named.columns, "Equal error rate (%)", "TAR at 1% FAR (%)", "TAR at 0.1% FAR (%)"),
        rows,
    )


def _tests(named: _Names, digits: int) -> Listing:
    analysis = named.analysis
    names = {(row.setting, row.method): own for row, own in named}
    rows = []
    for record in records_of(analysis):
        if record.value is None:
            continue
        metric = analysis.metrics[record.metric]
        scores = [
            _number(None if score is None else score * scale_of(metric), f".{digits}f")
            for score in (record.value, record.low, record.high)
        ]
        p = None if record.best else record.p_adjusted
        verdicts = {True: "can't be told apart", False: "worse", None: ""}
        rows.append(
            [
                *names[record.setting, record.method],
                ListingCell(heading_of(metric)),
                *scores,
                ListingCell("") if p is None else ListingCell(p_figure(p), p),
                ListingCell("best" if record.best else verdicts[record.tied]),
            ]
        )
    return Listing(
        "tests",
        "Paired tests",
        "Each method is tested against the best of all the methods in its setting, and p is "
        "corrected for all of them. A table above compares only its own rows, so its p may "
        "differ.",
        (*named.columns, "Metric", "Value", "95% low", "95% high", "p", "Against the best"),
        rows,
    )


def _costs(named: _Names) -> Listing:
    keys = sorted({key for row, _ in named for o in row.outcomes for key in o.diagnostics})
    rows = []
    for row, names in named:
        found = ([o.diagnostics[key] for o in row.outcomes if key in o.diagnostics] for key in keys)
        seconds = _number(float(np.mean([outcome.seconds for outcome in row.outcomes])), ".2f")
        means = (_number(float(np.mean(own)) if own else None, ".3g") for own in found)
        rows.append([*names, seconds, *means])
    meanings = _CORE_DIAGNOSTICS | {
        key: text for row, _ in named for key, text in row.diagnostic_descriptions.items()
    }
    headings = {key: key.replace("_", " ").capitalize() for key in keys}
    return Listing(
        "time",
        "Time and diagnostics",
        "Means over the splits. A method's time includes the stages that it shares with others, as "
        "measured when they were computed.",
        (*named.columns, "Seconds", *headings.values()),
        rows,
        {heading: meanings[key] for key, heading in headings.items() if key in meanings},
    )
