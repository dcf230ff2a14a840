"""From runs to a report."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from facebench._progress import progress_bar
from facebench.api.results import Results
from facebench.base.protocol import Experiment
from facebench.errors import InputError, unknown_name
from facebench.evaluation.loading import load_experiment
from facebench.evaluation.options import AnyPath
from facebench.evaluation.recorded import moved
from facebench.report.chapter import Chapter
from facebench.report.document import bibliography_of, document_of
from facebench.report.faces import samples_for_faces
from facebench.report.folder import check_folder, write_file, write_folder
from facebench.report.latex import as_latex
from facebench.report.merging import merge
from facebench.report.page import SIGNATURE, page_of
from facebench.report.plots import plots_of
from facebench.report.tables import TableOptions, caveats_of, fill_tables
from facebench.results.analysis import Analysis
from facebench.results.grouping import with_columns
from facebench.results.run import Run
from facebench.results.store import load_run

PAGE = "report.html"
MOST_DIGITS = 6


def write_report(
    *runs: Results | AnyPath,
    out: AnyPath = "report",
    metrics: Sequence[str] = (),
    digits: int = 2,
    labels: Mapping[str, str] | None = None,
    baseline: str | None = None,
    by: Sequence[str] | str = (),
    faces: bool = False,
    data: AnyPath | None = None,
    plugins: Sequence[AnyPath] = (),
) -> Path:
    """Write a report of one or more runs, and return the path of its page.

    Parameters
    ----------
    runs
        Results of `compare`, or run folders. They must have the same data, splits and tuning.
    out
        A folder for the page, LaTeX, BibTeX and plots. A name that ends in .html gets the page.
    metrics, digits
        What the tables show in place of their own metrics, and with how many decimals.
    labels
        New labels for rows, by method or by present label.
    baseline
        The method or label of a row from which the tables also give each difference.
    by
        Columns whose subgroups get tables, in place of those that the runs were made with.
    faces
        Whether to show the worst errors, which loads the data again.
    data
        Where the data is if it has moved, for the faces and the page's command. A run that keeps
        its manifest needs only the folder of the pictures.
    plugins
        For `faces`: the plugin files that loading the data needs.

    Returns
    -------
    Path
        The HTML page.
    """
    if not runs:
        raise InputError("A report needs at least one run.")
    if plugins and not faces:
        raise InputError("--plugin is read only for --faces. Add that, or drop it.")
    named = {
        f"run {number}" if isinstance(run, Results) else str(run): _read(run)
        for number, run in enumerate(runs, 1)
    }
    if data is not None:
        if not Path(data).expanduser().exists():
            raise InputError(f"--data is {data}, which doesn't exist.")
        named = {name: moved(run, data) for name, run in named.items()}
    analysis = Analysis(
        with_columns(merge(named), by or [c for r in named.values() for c in r.options.by])
    )
    view = TableOptions(tuple(dict.fromkeys(metrics)), digits, labels or {}, baseline)
    _check_view(analysis.run, view)
    loading = None
    if faces:
        if not next(iter(named.values())).read_pictures:
            raise InputError("--faces needs pictures, and this run read none.")
        trusted = plugins or (runs[0].plugins if isinstance(runs[0], Results) else ())
        loading = partial(load_experiment, next(iter(named.values())), None, trusted)
    try:
        return _write(analysis, named, view, Path(out), loading)
    except OSError as error:
        raise InputError(f"The report can't be written to {out}: {error.strerror}.") from error


def _read(run: Results | AnyPath) -> Run:
    return run.run if isinstance(run, Results) else load_run(Path(run))


def _check_view(run: Run, view: TableOptions) -> None:
    if not 0 <= view.digits <= MOST_DIGITS:
        raise InputError(f"--digits is {view.digits}, and must be from 0 to {MOST_DIGITS}.")
    lines = [row for table in run.tables for row in table.rows]
    measured = {row.method for row in run.rows if row.outcomes}
    rows = {row.method for row in run.rows} | {row.label for row in lines}
    baselines = measured | {row.label for row in lines if row.method in measured}
    for what, names, known in (
        ("metric", view.metrics, {metric.name for metric in run.metrics}),
        ("row to label", view.labels, rows),
        ("measured row", [view.baseline] if view.baseline else [], baselines),
    ):
        for name in names:
            if name not in known:
                raise unknown_name(what, name, known)


def _write(
    analysis: Analysis,
    runs: Mapping[str, Run],
    view: TableOptions,
    out: Path,
    loading: Callable[[], Experiment] | None,
) -> Path:
    run, sheets, plots = analysis.run, fill_tables(analysis, view), plots_of(analysis, view.labels)
    alone = out.suffix.lower() in (".html", ".htm")
    texts = {
        "tables.tex": as_latex(run, sheets),
        "report.tex": document_of(run, plots),
        "references.bib": bibliography_of(run.citations),
    }
    figures = {f"figures/{plot.name}.pdf": plot for plot in plots}
    if not alone:
        check_folder(out, [PAGE, *texts, *figures])
    elif out.exists() and not (out.is_file() and out.read_bytes().startswith(SIGNATURE.encode())):
        raise InputError(f"{out} is not an earlier report, so it stays. Give --out another name.")

    samples = samples_for_faces(run, loading()) if loading else None
    with progress_bar("Drawing the report", None):
        page = page_of([Chapter(analysis, runs, sheets, plots, view, samples)])
        page_bytes = page.encode("utf-8", "backslashreplace")
        if alone:
            write_file(out, page_bytes)
            return out
        files = {name: plot.render("pdf", caveats_of(run)) for name, plot in figures.items()}
    files |= {name: text.encode("utf-8") for name, text in texts.items()}
    write_folder(out, files | {PAGE: page_bytes})
    return out / PAGE
