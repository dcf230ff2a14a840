"""The tables and the sentences that open a report of several data sets."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from facebench.report.labels import isolated, joined, p_text
from facebench.report.summary import DataSetScores, RankTable
from facebench.report.tables import (
    Cell,
    FilledTable,
    Line,
    caveats_of,
    heading_of,
    number_text,
    title_of,
)
from facebench.results.statistics import LEVEL


def summary_tables(table: RankTable, labels: Mapping[str, str], digits: int) -> list[FilledTable]:
    """Return the scores and the ranks, with the methods in the order of their mean ranks."""

    def line(method: str, cells: list[Cell]) -> Line:
        label, mean = labels.get(method, method), table.mean_rank(method)
        if table.ranks:
            best = mean == table.mean_rank(table.methods[0])
            cells = [*cells, Cell() if mean is None else Cell(f"{mean:.2f}", best=best)]
        return Line(label, method * (label != method), "", (), tuple(cells))

    title, last = f"{len(table.data_sets)} data sets", ("Mean rank",) * bool(table.ranks)
    scores = FilledTable(
        f"Scores on {title}",
        (*map(_heading, table.data_sets), *last),
        tuple(line(m, [_cell(own, m, digits) for own in table.data_sets]) for m in table.methods),
        (),
        (*map(_describe, table.data_sets), " ".join(_legend(table))),
    )
    if not table.ranks:
        return [scores]
    ranks = FilledTable(
        f"Ranks on {title}",
        (*(own.name for own in table.data_sets), *last),
        tuple(line(m, [Cell(f"{rank:g}") for rank in own]) for m, own in table.ranks.items()),
        (),
        ("1 is the best. Equal scores share the mean of their ranks.", _test_result(table)),
    )
    return [scores, ranks]


def finding_of(table: RankTable, labels: Mapping[str, str]) -> str:
    """Say which method has the best mean rank, and what the test makes of it."""
    if not table.ranks:
        return (
            "There are no ranks, since fewer than two methods ran on every data set. Give each "
            "run the same methods."
        )
    least = table.mean_rank(table.methods[0])
    best = [isolated(labels.get(m, m)) for m in table.ranks if table.mean_rank(m) == least]
    return (
        f"{joined(best)} {'share' if best[1:] else 'has'} the best mean rank, {least:.2f}, among "
        f"{len(table.ranks)} methods on {len(table.data_sets)} data sets. {_test_result(table)}"
    )


def _test_result(table: RankTable) -> str:
    """Give the result of the Friedman test, or the reason why there is none."""
    if table.related:
        pairs = "; ".join(f"{a} and {b}" for a, b in table.related)
        return f"There is no test, since these may share samples and so count twice: {pairs}."
    if table.test is None:
        return "There are too few data sets to test whether the ranks differ."
    test = f"Friedman test, χ² = {table.test.statistic:.2f}, {p_text(table.test.p)}"
    if table.test.p < LEVEL:
        return f"The methods differ in rank ({test}), which doesn't say that any given two do."
    return f"These data sets don't show that the methods differ in rank ({test})."


def _heading(own: DataSetScores) -> str:
    return heading_of(replace(own.metrics[0], label=own.name))


def _cell(own: DataSetScores, method: str, digits: int) -> Cell:
    if (score := own.scores.get(method)) is None:
        return Cell(failed=method in own.scores)
    best = own.merit(method) == max(map(own.merit, own.scores))
    return Cell(number_text(score, own.metrics[0], digits), best=best)


def _describe(own: DataSetScores) -> str:
    metrics, settings = [*map(heading_of, own.metrics)], [*map(title_of, own.settings)]
    what = "the mean of " * bool(metrics[1:]) + " and ".join(metrics)
    where = f"averaged over {', '.join(settings)}" if settings[1:] else f"setting {settings[0]}"
    text = f"{own.name}: {what}, {where}; {own.metrics[0].better} is better."
    return " ".join([text, *caveats_of(own.analysis.run)])


def _legend(table: RankTable) -> Iterator[str]:
    yield "Bold: best in its column. Each data set's own tables have the intervals."
    if any(method not in own.scores for own in table.data_sets for method in table.methods):
        yield "–: not measured there. Only methods that ran on every data set are ranked."
    if any(own.scores[method] is None for own in table.data_sets for method in table.ranks):
        yield "A method that failed on a data set ranks last there."
