"""What `compare` returns: a run, with its scores in every form."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from rich.console import Console

from facebench._reprs import first_screen
from facebench.base.kinds import Array
from facebench.base.rows import Row
from facebench.base.tables import Figure as PlotData
from facebench.errors import InputError, listed, unknown_name
from facebench.report.folder import write_file
from facebench.report.formats import output_encoding, render_records, write_utf8
from facebench.report.latex import as_latex
from facebench.report.markdown import as_markdown
from facebench.report.private_paths import PathShortener
from facebench.report.score_tables import fill_tables
from facebench.report.tables import FilledTable
from facebench.report.terminal import as_text
from facebench.report.wording import caveats_of
from facebench.results.analysis import Analysis, best_row
from facebench.results.grouping import as_numeric, check_pairs_kept, with_columns
from facebench.results.predictions import confusion_of, named_predictions
from facebench.results.records import COLUMNS, Record, records_of
from facebench.results.run import Run
from facebench.results.scores import SettingScores
from facebench.results.statistics import Paired
from facebench.results.subgroups import person_column, person_scores

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PICTURE_FORMATS = ("png", "pdf", "svg")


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
    def _tables(self) -> list[FilledTable]:
        return fill_tables(self._analysis)

    @cached_property
    def _shared(self) -> Analysis:
        """For the outputs that go to other people, which show no folder of this machine."""
        return PathShortener([self.run]).for_display(self._analysis)

    @cached_property
    def records(self) -> tuple[Record, ...]:
        """One record for each setting, method and metric, and then those of any subgroups."""
        return tuple(records_of(self._analysis))

    @property
    def frame(self) -> "pd.DataFrame":
        """The records as a DataFrame, with the columns of ``--format csv``.

        Each swept parameter adds a column, such as "pca.components". It is empty for the methods
        that lack the parameter.
        """
        import pandas as pd

        numbers = ("value", "low", "high", "published", "spread", "p_adjusted")
        types = dict.fromkeys(numbers, "float64") | {"splits": "Int64"}
        types |= dict.fromkeys(("best", "tied", "reference"), "boolean")
        frame = pd.DataFrame(list(self._rows()), columns=list(COLUMNS)).astype(types)
        pinned = {row.method: row.pinned for row in self.run.rows}
        parameters = pd.DataFrame(list(pinned.values()), list(pinned))
        return frame.join(parameters[self.run.swept_parameters], on="method")

    @property
    def predictions(self) -> "pd.DataFrame":
        """A row for each setting, method, split and test sample or pair, as in predictions.csv."""
        import pandas as pd

        def objects(column: Array) -> Array:
            return column.astype(object) if column.dtype.kind == "U" else column

        columns = {name: as_numeric(name, column) for name, column in self.run.columns.items()}
        tables = list(named_predictions(replace(self.run, columns=columns), objects))
        names = tables[0] if tables else ()
        frame = pd.DataFrame({name: np.concatenate([t[name] for t in tables]) for name in names})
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

        scores = self._setting(setting)
        setting = scores.setting.name
        row = _row(scores, method or best_row(self.run, setting).method)
        if row.failure or not self.run.answers.predicts_labels:
            cause = row.status if row.failure else "it predicts no labels"
            raise InputError(f"{row.method} has no confusion matrix in {setting}: {cause}.")
        names, counts = confusion_of(scores.predictions(row.method))
        frame = pd.DataFrame(counts, names[: len(counts)], names)
        return frame.rename_axis(index="truth", columns="predicted")

    def by_person(self, metric: str | None = None, setting: str | None = None) -> "pd.DataFrame":
        """Score each tested person or, where people aren't known, each class or group.

        Parameters
        ----------
        metric
            A metric's name. By default the run's first, or for verification "frr" or "fnmr".
        setting
            A setting's name. Required if the run has several undamaged ones.

        Returns
        -------
        DataFrame
            People down, and methods across. A value is the mean over the splits.
        """
        import pandas as pd

        scores, column = self._setting(setting), person_column(self.run)
        if column is None:
            raise InputError(
                "This run's data names neither people nor classes. Use by() with another column."
            )
        check_pairs_kept(self.run, column)
        known = [*(rate.name for rate in self.run.answers.subgroup_metrics[-1:]), *scores.metrics]
        if (metric := metric or known[0]) not in known:
            raise unknown_name("metric", metric, known)
        methods = list(scores.rows)
        people, values = person_scores(scores, column, methods, metric)
        return pd.DataFrame(values, pd.Index(people, name=column), pd.Index(methods, name="method"))

    @property
    def failed(self) -> tuple[Row, ...]:
        """The rows whose method failed. Each has the cause as its `status`."""
        return tuple(row for row in self.run.rows if row.failure)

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
        scores, metric = self._setting(setting), metric or self.run.metrics[0].name
        if metric not in scores.metrics:
            raise unknown_name("metric", metric, scores.metrics)
        first, second = _row(scores, a), _row(scores, b)
        if difference := scores.paired(a, b, metric):
            return difference
        lacking = second if scores.estimate(a, metric) else first
        cause = lacking.status if lacking.failure else "the metric doesn't apply to it"
        raise InputError(f"{lacking.method} has no {metric} in {lacking.setting}: {cause}")

    def render(self, format: str = "table", *, width: int = 80, verbose: bool = False) -> str:
        """Format the results as text.

        Parameters
        ----------
        format
            "table", "csv", "json", "markdown" or "latex".
        width
            The line width in characters, for "table" only.
        verbose
            Whether "table" has every metric, subgroup and note, and whether it and "latex" give
            each score's standard deviation over splits. The other formats are always complete.

        Returns
        -------
        str
            The run's tables or, for CSV and JSON, its `records`.
        """
        match format:
            case "table":
                return as_text(self._analysis, self._tables, width, verbose=verbose).plain
            case "markdown":
                return as_markdown(self._shared.run, fill_tables(self._shared))
            case "latex":
                tables = [(self._shared.run, table) for table in fill_tables(self._shared)]
                return as_latex(tables, verbose=verbose)
        return "".join(render_records(COLUMNS, self._rows(), format))

    def print(self, format: str = "table", *, verbose: bool = False) -> None:
        """Write the results to standard output, in colour if that is a terminal.

        Parameters
        ----------
        format, verbose
            As for `render`.
        """
        if format != "table":
            write_utf8([self.render(format, verbose=verbose)])
            return
        console = Console(force_jupyter=False)
        width = shutil.get_terminal_size().columns
        text = as_text(self._analysis, self._tables, width, output_encoding(), verbose=verbose)
        if console.is_terminal:
            console.print(text, soft_wrap=True, end="")
        else:
            console.file.write(text.plain)

    @overload
    def plot(self) -> "dict[str, Figure]": ...

    @overload
    def plot(self, name: str) -> "Figure": ...

    def plot(self, name: str | None = None) -> "Figure | dict[str, Figure]":
        """Draw the run's plots as Matplotlib figures, which you can restyle and save.

        Parameters
        ----------
        name
            A plot's name, or the start of only one name, such as "roc". By default, all are drawn.

        Returns
        -------
        Figure or dict of Figure
            The plot that is named, or all plots by name. They look as in `save_plots`.
        """
        from facebench.report.drawing import paint

        plots = self._plots
        if name is None:
            return {name: paint(*plot) for name, plot in plots.items()}
        matches = [name] if name in plots else [full for full in plots if full.startswith(name)]
        if len(matches) > 1:
            raise InputError(f"Several plots start with '{name}'. Name one: {listed(matches)}.")
        if not matches:
            raise unknown_name("plot", name, plots)
        return paint(*plots[matches[0]])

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
        from facebench.report.drawing import draw

        if suffix not in _PICTURE_FORMATS:
            raise unknown_name("picture format", suffix, _PICTURE_FORMATS)
        paths = []
        for name, (plot, heading) in self._plots.items():
            if name.startswith(only):
                paths.append(Path(folder, f"{name}.{suffix}"))
                write_file(paths[-1], draw(plot, suffix, heading))
        return paths

    @cached_property
    def _plots(self) -> dict[str, tuple[PlotData, list[str]]]:
        """By name, each plot's data and its heading, which includes the run's caveats."""
        from facebench.report.plots import plots_of

        caveats = caveats_of(self.run)
        return {plot.name: (plot, [plot.title, *caveats]) for plot in plots_of(self._shared)}

    def _setting(self, name: str | None) -> SettingScores:
        settings = self._analysis.settings
        if name is None and len(self.run.undamaged_settings) > 1:
            raise InputError(f"Name one of the settings: {', '.join(settings)}.")
        if name and name not in settings:
            raise unknown_name("setting", name, settings)
        return settings[name or self.run.settings[0].name]

    def _rows(self) -> Iterator[tuple[object, ...]]:
        return map(attrgetter(*COLUMNS), self.records)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return first_screen(self)

    def _repr_html_(self) -> str:
        from facebench.report.html import as_html

        return as_html(self._shared.run, fill_tables(self._shared))


def _row(scores: SettingScores, method: str) -> Row:
    if method not in scores.rows:
        raise unknown_name("method", method, scores.rows)
    return scores.rows[method]


class NotSavedError(InputError):
    """The comparison ran, but can't be written. Its `results` are not lost."""

    def __init__(self, message: str, results: Results) -> None:
        super().__init__(message)
        self.results = results
