"""Methods against several data sets, for use from Python."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from facebench._reprs import first_screen
from facebench.api.results import Results
from facebench.errors import InputError, unknown_name
from facebench.evaluation.options import AnyPath
from facebench.report.summary import RankTable, rank_methods
from facebench.report.summary_tables import finding_of, summary_tables
from facebench.report.terminal import table_as_text
from facebench.results.analysis import Analysis
from facebench.results.merging import by_data_set, merge
from facebench.results.ranks import Friedman
from facebench.results.run import Run
from facebench.results.store import load_run

if TYPE_CHECKING:
    import pandas as pd


class Summary:
    """The scores and the ranks of methods on several data sets.

    Parameters
    ----------
    table
        What `summarize` computed.
    """

    def __init__(self, table: RankTable) -> None:
        self._table = table

    @property
    def scores(self) -> "pd.DataFrame":
        """Methods by data sets. Rates are fractions. NaN where a method failed or didn't run."""
        import pandas as pd

        columns = {data_set.name: dict(data_set.scores) for data_set in self._table.data_sets}
        return pd.DataFrame(columns, index=self._table.methods, dtype=float).rename_axis("method")

    @property
    def ranks(self) -> "pd.DataFrame":
        """The same for the methods that ran on every data set: 1 is best, and a failure is last."""
        import pandas as pd

        ranks, names = self._table.ranks, [data_set.name for data_set in self._table.data_sets]
        frame = pd.DataFrame(list(ranks.values()), list(ranks), names, dtype=float)
        return frame.rename_axis("method")

    @property
    def mean_ranks(self) -> "pd.Series[float]":
        """The mean of each row of `ranks`, the best first."""
        return self.ranks.mean(axis=1).rename("mean_rank")

    @property
    def friedman(self) -> Friedman | None:
        """The test's `statistic` and `p`. None for too few data sets, or overlapping ones."""
        return self._table.test

    def __repr__(self) -> str:
        return first_screen(self)

    def __str__(self) -> str:
        scores = summary_tables(self._table, {}, digits=2, best_mark="*")[0]
        return f"{finding_of(self._table, {})}\n\n{table_as_text(scores)}".rstrip()


def summarize(*runs: Results | AnyPath, metrics: Sequence[str] | str = ()) -> Summary:
    """Rank methods over the data sets of several runs.

    Parameters
    ----------
    *runs
        Results of `compare`, or run folders. Runs on one data set must have the same splits and
        tuning, and are merged.
    metrics
        Each data set is ranked by the first of these that it has, or else by its own first metric.

    Returns
    -------
    Summary
    """
    analyses = [Analysis(merge(same_data)) for same_data in by_data_set(read_runs(runs))]
    if len(analyses) < 2:
        raise InputError("A summary needs runs on two data sets or more. For one, use Results.")
    wanted = [metrics] if isinstance(metrics, str) else metrics
    known = {name for analysis in analyses for name in analysis.metrics}
    if unknown := [name for name in wanted if name not in known]:
        raise unknown_name("metric", unknown[0], known)
    return Summary(rank_methods(analyses, wanted))


def read_runs(runs: Sequence[Results | AnyPath]) -> dict[str, Run]:
    """Return the runs by their `run_name`."""
    return {
        run_name(number, run): run.run if isinstance(run, Results) else load_run(run)
        for number, run in enumerate(runs, 1)
    }


def run_name(number: int, run: Results | AnyPath) -> str:
    """Return what a message calls a run."""
    return f"run {number}" if isinstance(run, Results) else str(run)
