"""From runs to a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from facebench._progress import progress_bar
from facebench._signatures import short_signature
from facebench.api.results import Results
from facebench.api.summarizing import read_runs, run_name
from facebench.base.samples import Samples
from facebench.errors import InputError, unknown_name
from facebench.evaluation.loading import load_experiment
from facebench.evaluation.options import AnyPath
from facebench.evaluation.recorded import check_protocol_loads, moved
from facebench.report.chapter import Chapter
from facebench.report.contents import SIGNATURE, Contents
from facebench.report.folder import check_folder, write_file, write_folder
from facebench.report.private_paths import PathShortener
from facebench.report.score_tables import TableOptions
from facebench.results.analysis import Analysis
from facebench.results.grouping import columns_of, with_columns
from facebench.results.merging import by_data_set, check_same_subgroups, merge
from facebench.results.run import Run

PAGE = "report.html"
MOST_DIGITS = 6
_Plugins = Mapping[str, Sequence[AnyPath]]
"""The plugin files that may run, by the name of a run."""


@short_signature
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
    verbose: bool = False,
) -> Path:
    """Write a report of one or more runs, and return the path of its page.

    Parameters
    ----------
    runs
        Results of `compare`, or run folders. Runs on one data set must have the same splits and
        tuning, and are merged. Several data sets get a summary with mean ranks.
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
        Whether the page shows the samples' pictures, which loads the data again.
    data
        Where the data is if it has moved, for the faces. A run that keeps
        its manifest needs only the folder of the pictures.
    plugins
        For `faces`: the plugin files that loading the data needs.
    verbose
        Whether the LaTeX tables also give each method's chain, and each score's standard deviation
        over splits. A method then takes two lines.

    Returns
    -------
    Path
        The HTML page.
    """
    if not runs:
        raise InputError("A report needs at least one run.")
    if plugins and not faces:
        raise InputError(
            "--plugin is only needed with --faces. Add --faces, or leave --plugin out."
        )
    data_sets = by_data_set(_moved(read_runs(runs), data))
    if data is not None and data_sets[1:]:
        raise InputError(
            f"--data names one place, and the runs are of {len(data_sets)} data sets. Put the data "
            "where the runs had it, or report them separately."
        )
    analyses = _analyses(data_sets, [by] if isinstance(by, str) else by)
    shortener = PathShortener(run for runs in data_sets for run in runs.values())
    analyses = list(map(shortener.for_display, analyses))
    labels, baseline = shortener.shorten(labels or {}), shortener.shorten(baseline)
    baseline = next((old for old, new in labels.items() if new == baseline), baseline)
    options = TableOptions(tuple(dict.fromkeys(metrics)), digits, labels, baseline)
    _check_options([analysis.run for analysis in analyses], options)
    chapters = [
        Chapter(analysis, same_data, options)
        for analysis, same_data in zip(analyses, data_sets, strict=True)
    ]
    # Results of this process may run the plugin files that their own comparison was given.
    trusted = {
        run_name(number, run): plugins or (run.plugins if isinstance(run, Results) else ())
        for number, run in enumerate(runs, 1)
    }
    try:
        return _write(Contents(chapters, verbose=verbose), Path(out), trusted if faces else None)
    except OSError as error:
        raise InputError(f"The report can't be written to {out}: {error.strerror}.") from error


def _moved(runs: dict[str, Run], data: AnyPath | None) -> dict[str, Run]:
    if data is None:
        return runs
    if not Path(data).expanduser().exists():
        raise InputError(f"--data is {data}, which doesn't exist.")
    return {name: moved(run, data) for name, run in runs.items()}


def _analyses(data_sets: Sequence[Mapping[str, Run]], by: Sequence[str]) -> list[Analysis]:
    """Merge the runs of each data set. A column of `by` applies to those that have it."""
    merged = list(map(merge, data_sets))
    known = [{name.casefold() for name in columns_of(run)} for run in merged]
    analyses = []
    for run, runs, columns in zip(merged, data_sets, known, strict=True):
        elsewhere = set.union(*known) - columns
        asked = [column for column in by if column.casefold() not in elsewhere]
        recorded = [column for part in runs.values() for column in part.options.by]
        analyses.append(Analysis(with_columns(run, asked if by else recorded)))
        check_same_subgroups(runs, analyses[-1].run.options.by)
    return analyses


def _check_options(runs: Sequence[Run], options: TableOptions) -> None:
    if not 0 <= options.digits <= MOST_DIGITS:
        raise InputError(f"--digits is {options.digits}, and must be from 0 to {MOST_DIGITS}.")
    lines = [row for run in runs for table in run.tables for row in table.rows]
    measured = {row.method for run in runs for row in run.rows if row.outcomes}
    rows = {row.method for run in runs for row in run.rows} | {row.label for row in lines}
    baselines = measured | {row.label for row in lines if row.method in measured}
    for what, names, known in (
        ("metric", options.metrics, {metric.name for run in runs for metric in run.metrics}),
        ("row to label", options.labels, rows),
        ("measured row", [options.baseline] if options.baseline else [], baselines),
    ):
        for name in names:
            if name not in known:
                raise unknown_name(what, name, known)


def _write(contents: Contents, out: Path, trusted: _Plugins | None) -> Path:
    """Write the report. With `trusted`, load each data set for its faces."""
    alone = out.suffix.lower() in (".html", ".htm")
    if not alone:
        check_folder(out, [PAGE, *contents.file_names()])
    elif out.exists() and not (out.is_file() and out.read_bytes().startswith(SIGNATURE.encode())):
        raise InputError(
            f"{out} is not an earlier report, so it won't be overwritten. Give --out another name."
        )

    if trusted is not None:
        for chapter in contents.chapters:
            chapter.samples = _load_faces(chapter, trusted)
    with progress_bar("Drawing the report", None):
        page = contents.page().encode("utf-8", "backslashreplace")
        if alone:
            write_file(out, page)
            return out
        files = contents.files()
    write_folder(out, files | {PAGE: page})
    return out / PAGE


def _load_faces(chapter: Chapter, trusted: _Plugins) -> Samples:
    """Load the data again, as the first of the runs that read pictures did."""
    name, run = max(chapter.runs.items(), key=lambda item: item[1].read_pictures)
    check_protocol_loads(run, trusted[name])
    has_pictures = run.read_pictures or run.answers.boxes
    experiment = load_experiment(run, plugins=trusted[name]) if has_pictures else None
    kinds = ("scenes",) if run.answers.boxes else ("pictures", "clips")
    if experiment is None or experiment.samples.kind not in kinds:
        raise InputError(
            f"--faces needs pictures or clips, and {name} used none. Leave --faces out."
        )
    if not run.has_samples(experiment.samples, experiment.fingerprint):
        raise InputError("The data has changed since the run. Give --data the copy that it used.")
    return experiment.samples
