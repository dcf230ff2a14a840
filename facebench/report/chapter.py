"""What one data set adds to a report."""

from collections.abc import Mapping
from dataclasses import dataclass

from facebench.base.samples import Samples
from facebench.report.plots import plots_of
from facebench.report.score_tables import TableOptions, method_tables, subgroup_tables
from facebench.report.wording import labels_of
from facebench.results.analysis import Analysis
from facebench.results.run import Run


@dataclass
class Chapter:
    """One data set's part of a report."""

    analysis: Analysis
    """Of the merged run."""
    runs: Mapping[str, Run]
    """The runs that went into it, by name."""
    options: TableOptions
    samples: Samples | None = None
    """The data, if the page is to show faces."""

    def __post_init__(self) -> None:
        self.run = self.analysis.run
        self.labels = labels_of(self.run, self.options.labels)
        self.tables = list(method_tables(self.analysis, self.options))
        self.subgroup_tables = list(subgroup_tables(self.analysis, self.options))
        self.plots = plots_of(self.analysis, self.options.labels)
