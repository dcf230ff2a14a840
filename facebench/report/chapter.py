"""What one data set adds to a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from facebench.base.samples import Samples
from facebench.report.drawing import Plot
from facebench.report.labels import labels_of
from facebench.report.tables import FilledTable, TableOptions
from facebench.results.analysis import Analysis
from facebench.results.run import Run


@dataclass(frozen=True)
class Chapter:
    """One data set's part of a report."""

    analysis: Analysis
    """Of the merged run."""
    runs: Mapping[str, Run]
    """The runs that went into it, by name."""
    tables: Sequence[FilledTable]
    plots: Sequence[Plot]
    options: TableOptions
    samples: Samples | None = None
    """The data, if the page is to show faces."""

    @cached_property
    def labels(self) -> dict[str, str]:
        """What the tables call each method."""
        return labels_of(self.analysis.run, self.options.labels)
