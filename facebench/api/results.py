"""What `compare` returns: a run, with its scores in every form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Console

from facebench.base.kinds import Array
from facebench.base.rows import Row
from facebench.errors import InputError, unknown_name
from facebench.report.formats import output_encoding, render_records, write_utf8
from facebench.report.latex import as_latex
from facebench.report.markdown import as_markdown
from facebench.report.private_paths import PathShortener
from facebench.report.score_tables import fill_tables
from facebench.report.tables import FilledTable
from facebench.report.terminal import as_text
from facebench.results.analysis import Analysis, best_row
from facebench.results.confusion import (
    NO_FACE,
    confusion_of,
    person_column,
    person_scores,
    predicts_labels,
)
from facebench.results.grouping import as_numeric, check_pairs_kept, with_columns
from facebench.results.prediction_table import prediction_blocks
from facebench.results.records import COLUMNS, Record, records_of
from facebench.results.run import Run
from facebench.results.statistics import Paired
from facebench.results.subgroup_records import subgroup_records

if TYPE_CHECKING:
    import pandas as pd


class Results:
    """The scores of a run, with their confidence intervals and paired tests.

    Parameters
    ----------
    run
        From `compare` or `load_run`.
    plugins
        The plugin files that `write_report` may run to load the data again.
    """

    def __init__(self, run: Run, *, plugins: Sequence[str] = ()) -> None:
        self.run = run
        self.plugins = tuple(plugins)
        """The plugin files that the user named for this comparison. A stored run has none."""

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(self.run)

    @cached_property
    def _sheets(self) -> list[FilledTable]:
        return fill_tables(self._analysis)

    @cached_property
    def _shared(self) -> Analysis:
        """For the outputs that go to other people, which show no folder of this machine."""
        return PathShortener([self.run]).for_display(self._analysis)

    @cached_property
    def records(self) -> tuple[Record, ...]:
        """One record for each setting, method and metric, and then those of any subgroups."""
        return (*records_of(self._analysis), *subgroup_records(self._analysis))

    @property
    def frame(self) -> "pd.DataFrame":
        """The records as a DataFrame, with the columns of ``--format csv``."""
        import pandas as pd

        numbers = ("value", "low", "high", "published", "spread", "p_adjusted")
        types = dict.fromkeys(numbers, "float64") | {"splits": "Int64"}
        types |= dict.fromkeys(("best", "tied", "reference"), "boolean")
        return pd.DataFrame(list(self._rows()), columns=list(COLUMNS)).astype(types)

    @property
    def predictions(self) -> "pd.DataFrame":
        """A row for each setting, method, split and test sample or pair, as in predictions.csv."""
        import pandas as pd

        def objects(column: Array) -> Array:
            return column.astype(object) if column.dtype.kind == "U" else column

        columns = {name: as_numeric(name, own) for name, own in self.run.columns.items()}
        blocks = list(prediction_blocks(replace(self.run, columns=columns), objects))
        names = blocks[0] if blocks else ()
        frame = pd.DataFrame({name: np.concatenate([b[name] for b in blocks]) for name in names})
        if "correct" in frame:
            return frame.astype({"correct": "boolean"})
        return frame

    def by(self, *columns: str) -> "Results":
        """Score the subgroups of some columns, as ``--by`` does.

        Parameters
        ----------
        *columns
            Columns of the data, or its target. They replace those that the run was made with.

        Returns
        -------
        Results
            Its tables, plots and records have each subgroup, and each metric's largest gap.
        """
        return Results(with_columns(self.run, columns), plugins=self.plugins)

    def confusion_matrix(
        self, method: str | None = None, setting: str | None = None
    ) -> "pd.DataFrame":
        """Count how often each label is taken for each, over all splits.

        Parameters
        ----------
        method
            As named in the `method` column of `frame`. By default, the best.
        setting
            A setting's name. Required if the run has several undamaged ones.

        Returns
        -------
        DataFrame
            True labels down, and predicted ones across. Strangers don't count.
        """
        import pandas as pd

        setting = self._setting(setting)
        method = self._method(method or best_row(self.run, setting).method, setting)
        row = self._analysis.rows[setting, method]
        if not predicts_labels(self.run, row):
            cause = "it predicts no labels" if row.outcomes else row.status
            raise InputError(f"{method} has no confusion matrix in {setting}: {cause}.")
        names, counts = confusion_of(self.run, row)
        frame = pd.DataFrame(counts, names, names).rename_axis(index="truth", columns="predicted")
        return frame.drop(index=NO_FACE, errors="ignore")

    def by_person(self, metric: str | None = None, setting: str | None = None) -> "pd.DataFrame":
        """Score each tested person or, where people aren't known, each class or group.

        Parameters
        ----------
        metric
            A metric's name. By default the run's first, or for verification "frr".
        setting
            A setting's name. Required if the run has several undamaged ones.

        Returns
        -------
        DataFrame
            People down, and methods across. A value is the mean over the splits.
        """
        import pandas as pd

        setting, column = self._setting(setting), person_column(self.run)
        if column is None:
            raise InputError("This run knows neither people nor classes. Use by() with a column.")
        check_pairs_kept(self.run, column)
        known = list(self._analysis.metrics)
        known = ["frr", *known] if self.run.of_pairs else known
        if (metric := metric or known[0]) not in known:
            raise unknown_name("metric", metric, known)
        methods = [row.method for row in self.run.rows if row.setting == setting]
        people, scores = person_scores(self._analysis, column, setting, methods, metric)
        return pd.DataFrame(scores, pd.Index(people, name=column), pd.Index(methods, name="method"))

    @property
    def failed(self) -> tuple[Row, ...]:
        """The rows whose method failed. Each has the cause as its `status`."""
        return tuple(row for row in self.run.rows if row.status != "ok")

    def paired(
        self, a: str, b: str, metric: str | None = None, setting: str | None = None
    ) -> Paired:
        """Test the difference between two methods on the same splits.

        Parameters
        ----------
        a, b
            Methods, as named in the `method` column of `frame`.
        metric
            A metric's name. By default, the run's first.
        setting
            A setting's name. Required if the run has several undamaged ones.

        Returns
        -------
        Paired
            The score of `a` minus that of `b`, with its 95% interval and uncorrected p-value.
        """
        analysis = self._analysis
        metric = metric or self.run.metrics[0].name
        setting = self._setting(setting)
        if metric not in analysis.metrics:
            raise unknown_name("metric", metric, analysis.metrics)
        a, b = (self._method(name, setting) for name in (a, b))
        if found := analysis.paired(setting, a, b, metric):
            return found
        lacking = b if analysis.measured(setting, a, metric) else a
        status = analysis.rows[setting, lacking].status
        cause = "the metric doesn't apply to it" if status == "ok" else status
        raise InputError(f"{lacking} has no {metric} in {setting}: {cause}")

    def render(self, format: str = "table", *, width: int = 80) -> str:
        """Format the results as text.

        Parameters
        ----------
        format
            "table", "csv", "json", "markdown" or "latex".
        width
            The line width in characters, for "table" only.

        Returns
        -------
        str
            The run's tables or, for CSV and JSON, its `records`.
        """
        match format:
            case "table":
                return as_text(self.run, self._sheets, width).plain
            case "markdown":
                return as_markdown(self._shared.run, fill_tables(self._shared))
            case "latex":
                return as_latex(self._shared.run, fill_tables(self._shared))
        return "".join(render_records(COLUMNS, self._rows(), format))

    def print(self, format: str = "table") -> None:
        """Write the results to standard output, in colour if that is a terminal.

        Parameters
        ----------
        format
            As for `render`.
        """
        if format != "table":
            write_utf8([self.render(format)])
            return
        console = Console(force_jupyter=False)
        width = console.width if console.is_terminal else 80
        text = as_text(self.run, self._sheets, width, output_encoding())
        if console.is_terminal:
            console.print(text, soft_wrap=True, end="")
        else:
            console.file.write(text.plain)

    def save_plots(
        self, folder: str | PathLike[str], suffix: str = "png", only: str | tuple[str, ...] = ""
    ) -> list[Path]:
        """Save every plot that the run has data for.

        Parameters
        ----------
        folder
            Where to write them.
        suffix
            "png", "pdf" or "svg".
        only
            Keep the plots whose names have this prefix, such as "sweep" or ("cmc", "roc").

        Returns
        -------
        list of Path
            The files written.
        """
        from facebench.report.plots import save_plots

        return save_plots(self._shared, Path(folder), suffix, only)

    def _setting(self, name: str | None) -> str:
        known = list(self._analysis.designs)
        if name is None and len(self.run.undamaged_settings) > 1:
            raise InputError(f"Name one of the settings: {', '.join(known)}.")
        if name and name not in known:
            raise unknown_name("setting", name, known)
        return name or known[0]

    def _method(self, name: str, setting: str) -> str:
        known = [row.method for row in self.run.rows if row.setting == setting]
        if name not in known:
            raise unknown_name("method", name, known)
        return name

    def _rows(self) -> Iterator[tuple[object, ...]]:
        return map(attrgetter(*COLUMNS), self.records)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return self.render().rstrip()

    def _repr_html_(self) -> str:
        from facebench.report.html import as_html

        return as_html(self._shared.run, fill_tables(self._shared))


class NotSavedError(InputError):
    """The comparison ran, but can't be written. Its `results` are not lost."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results
