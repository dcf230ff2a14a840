"""The tables and the sentences that open a report of several data sets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from facebench.report.score_tables import measured_cell
from facebench.report.summary import DataSetScores, RankTable
from facebench.report.tables import FAILED, NO_SCORE, Cell, FilledTable
from facebench.report.wording import caveats_of, heading_of, isolated, joined, p_text, title_of
from facebench.results.analysis import notes_of
from facebench.results.scores import Measured
from facebench.results.statistics import LEVEL


def summary_tables(
    table: RankTable, labels: Mapping[str, str], digits: int, best_mark: str = "Bold"
) -> list[FilledTable]:
    """Return the scores and the ranks, with the methods in the order of their mean ranks."""
    footnotes: dict[str, int] = {}

    def row_of(method: str, cells: Iterable[Cell]) -> list[Cell]:
        label, mean = labels.get(method, method), table.mean_rank(method)
        remark, notes = _marks(table, method)
        name = Cell(
            label,
            is_text=True,
            remark=remark,
            footnotes=tuple(footnotes.setdefault(note, len(footnotes) + 1) for note in notes),
            method="" if label == method else method,
        )
        if mean is not None:
            is_best = mean == table.mean_rank(table.methods[0])
            return [name, *cells, Cell(f"{mean:.2f}", number=mean, best=is_best)]
        return [name, *cells, NO_SCORE] if table.ranks else [name, *cells]

    data_sets, last_column = table.data_sets, ["Mean rank"] if table.ranks else []
    scores = FilledTable(
        ("Method", *map(_heading, data_sets), *last_column),
        [row_of(m, [_cell(data_set, m, digits) for data_set in data_sets]) for m in table.methods],
        subject=f"Scores on {len(data_sets)} data sets",
        footnotes=list(footnotes),
        notes=(*map(_describe, data_sets), " ".join(_legend(table, best_mark))),
    )
    ranks = FilledTable(
        ("Method", *(data_set.name for data_set in data_sets), *last_column),
        [
            row_of(method, [Cell(f"{rank:g}", number=rank) for rank in method_ranks])
            for method, method_ranks in table.ranks.items()
        ],
        subject=f"Ranks on {len(data_sets)} data sets",
        footnotes=list(footnotes),
        notes=("1 is the best. Equal scores share the mean of their ranks.", _test_result(table)),
    )
    return [scores, ranks] if table.ranks else [scores]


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


def _marks(table: RankTable, method: str) -> tuple[str, list[str]]:
    """Return the remarks on a method, such as "pretrained", and the notes that hold everywhere."""
    runs = [data_set.run for data_set in table.data_sets]
    lines = [line for run in runs for shown in run.tables for line in shown.rows]
    remarks = dict.fromkeys(line.remark for line in lines if line.method == method and line.remark)
    notes = [
        notes_of(row) for run in runs for row in run.rows if row.method == method and row.outcomes
    ]
    shared = [note for first in notes[:1] for note in first if all(note in row for row in notes)]
    return ", ".join(remarks), shared


def _test_result(table: RankTable) -> str:
    """Give the result of the Friedman test, or the reason why there is none."""
    if table.related:
        pairs = "; ".join(f"{a} and {b}" for a, b in table.related)
        return f"The ranks are not tested, because these data sets may share samples: {pairs}."
    if table.test is None:
        return "There are too few data sets to test whether the ranks differ."
    test = f"Friedman test, χ² = {table.test.statistic:.2f}, {p_text(table.test.p)}"
    if table.test.p < LEVEL:
        return f"The ranks differ significantly ({test}). The test doesn't say which ones differ."
    return f"The ranks don't differ significantly ({test})."


def _heading(data_set: DataSetScores) -> str:
    return heading_of(replace(data_set.metrics[0], label=data_set.name))


def _cell(data_set: DataSetScores, method: str, digits: int) -> Cell:
    if (score := data_set.scores.get(method)) is None:
        return FAILED if method in data_set.scores else NO_SCORE
    best = data_set.merit(method) == max(map(data_set.merit, data_set.scores))
    return replace(measured_cell(Measured(score), data_set.metrics[0], digits), best=best)


def _describe(data_set: DataSetScores) -> str:
    metrics, settings = [*map(heading_of, data_set.metrics)], [*map(title_of, data_set.settings)]
    what = f"the mean of {' and '.join(metrics)}" if len(metrics) > 1 else metrics[0]
    where = f"averaged over {', '.join(settings)}" if settings[1:] else f"setting {settings[0]}"
    text = f"{data_set.name}: {what}, {where}; {data_set.metrics[0].better} is better."
    return " ".join([text, *caveats_of(data_set.run)])


def _legend(table: RankTable, best_mark: str) -> Iterator[str]:
    yield f"{best_mark}: best. The intervals are in the tables of each data set."
    if any(
        method not in data_set.scores for data_set in table.data_sets for method in table.methods
    ):
        yield "A dash means that the method didn't run there, so it has no rank."
    if any(
        data_set.scores[method] is None for data_set in table.data_sets for method in table.ranks
    ):
        yield "A method that failed on a data set ranks last there."
