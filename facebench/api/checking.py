"""Repeats the comparison that a report records, and lists the scores that changed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from facebench._execution.resources import Resources
from facebench._reprs import short_repr
from facebench._signatures import short_signature
from facebench.api.pinning import Report, check_own_files, pin_report, read_report, report_of
from facebench.api.results import Results
from facebench.errors import Failure, InputError, unknown_name
from facebench.evaluation.job import Job
from facebench.evaluation.options import AnyPath, NamedFiles, named_files, several
from facebench.evaluation.recorded import Recorded, check_protocol_loads, plugins_to_add, to_repeat
from facebench.evaluation.selection import Selection
from facebench.report.escaping import printable
from facebench.results.run import Options
from facebench.results.store import RECORD, load_run


@short_repr
@dataclass(frozen=True)
class CheckResult:
    """The outcome of checking one report."""

    path: Path
    n_scores: int

    drift: tuple[str, ...]
    """The scores that changed by more than their tolerance, and the failures."""

    moved: tuple[str, ...]
    """The scores that changed within their tolerance."""

    versions: tuple[str, ...]
    unjudged: tuple[str, ...] = ()
    """The rows and metrics that are new since the report, or have been retired."""
    updated: bool = False

    @property
    def passed(self) -> bool:
        """Whether the report now agrees with the code."""
        return self.updated or not self.drift

    def __str__(self) -> str:
        word = "DRIFT" if self.drift else "ok"
        if self.updated:
            word = "updated"
        lines = [
            f"{self.path}: {word} ({self.n_scores} scores)",
            *(f"  {line}" for line in self.drift),
            *(f"  within tolerance: {line}" for line in self.moved),
            *(f"  not judged: {line}" for line in self.unjudged),
            *(f"  version: {line}" for line in self.versions),
        ]
        return "\n".join(map(printable, lines))


@short_signature
def check(
    *reports: AnyPath,
    data: AnyPath | None = None,
    plugins: Iterable[AnyPath] | AnyPath = (),
    embeddings: NamedFiles = (),
    scores: NamedFiles = (),
    predictions: NamedFiles = (),
    jobs: int | None = None,
    timeout: float | None = None,
) -> list[CheckResult]:
    """Run recorded comparisons again, without the cache, and compare their scores.

    Parameters
    ----------
    *reports
        Pinned ``.json`` reports, folders of them, or run folders. By default, ``reports/``.
    data
        Where the data is, if it has moved. A run that keeps its manifest needs only the folder of
        the pictures.
    plugins
        The plugin files that the reports used. They are run only if named here.
    embeddings, scores, predictions
        ``{name: file}`` for recorded files that have moved.
    jobs
        The number of workers. By default, one per core.
    timeout
        The limit for one step of a method, in seconds.

    Returns
    -------
    list of CheckResult
        One per report. Its `moved` lists the scores that changed within their tolerance.

    Raises
    ------
    AssertionError
        If the data differ, a method fails or a score changes by more than its tolerance.
    InputError
        If a report can't be read or repeated.
    """
    verdicts = list(
        check_each(
            reports or ["reports"],
            data,
            plugins,
            embeddings=embeddings,
            scores=scores,
            predictions=predictions,
            jobs=jobs,
            timeout=timeout,
        )
    )
    if not all(verdict.passed for verdict in verdicts):
        raise AssertionError("\n".join(map(str, verdicts)))
    return verdicts


def check_each(
    paths: Iterable[AnyPath],
    data: AnyPath | None = None,
    plugins: Iterable[AnyPath] | AnyPath = (),
    *,
    update: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    debug: bool = False,
    **imports: NamedFiles,
) -> Iterator[CheckResult]:
    """Check one report after another, having first read them all. `imports` are moved files."""
    plugin_files = tuple(str(Path(plugin).absolute()) for plugin in several(plugins))
    moved_files = {option: named_files(files, f"--{option}") for option, files in imports.items()}
    records = {
        path: _read(path, data, plugin_files)
        for named_path in paths
        for path in _reports_in(Path(named_path))
    }
    for option, files in moved_files.items():
        known = {name for record in records.values() for name in getattr(record.options, option)}
        if unknown := files.keys() - known:
            raise unknown_name(f"recorded --{option}", min(unknown), known)
    for path, (before, _, _) in records.items():
        if update:
            if path.is_dir():
                raise InputError(
                    f"{path} is a run, and --update only rewrites the files of `compare --pin`. "
                    "Leave --update out."
                )
            check_own_files(path, before.files, before.files)
        for (_, method), row in _rows(before).items():
            if timeout is None and isinstance(row, str) and Failure.from_stored(row).timed_out:
                raise InputError(
                    f"In {path}, {method} timed out, so repeating it may never end. Give --timeout."
                )
    resources = Resources(jobs, timeout=timeout, use_cache=False, debug=debug)
    for path, (before, options, recorded) in records.items():
        options = _with_moved(path, options, moved_files)
        results = Results(Job(options, resources, recorded=recorded).run())
        verdict = _judged(path, before, report_of(results))
        if update and not results.failed:
            pin_report(results, path, before)
            verdict = replace(verdict, updated=True)
        yield verdict


class _Record(NamedTuple):
    """A report or a run, and how to repeat it."""

    report: Report
    options: Options
    recorded: Recorded


def _reports_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no report or run at {path}.")
    if path.is_file() or (path / RECORD).exists():
        return [path.parent if path.name == RECORD else path]
    if reports := sorted(path.glob("*.json")):
        return reports
    raise InputError(f"{path} holds no report. Write one with `facebench compare --pin`.")


def _read(path: Path, data: AnyPath | None, plugins: tuple[str, ...]) -> _Record:
    """Read a report or a run, and point its options at where the data and the plugins are now."""
    if path.is_dir():
        run = load_run(path)
        check_protocol_loads(run, plugins)
        report, options, recorded = report_of(Results(run)), to_repeat(run, data), Recorded.of(run)
    else:
        report = read_report(path)
        options = report.options
        recorded = Recorded(options, report.decisions, set().union(*report.figures.values()))
        if data is not None:
            options = replace(options, data=str(Path(data).absolute()))
    if advice := plugins_to_add(options.plugins, plugins):
        raise InputError(f"{path} can't be checked as it is. {advice}")
    try:
        Selection.of(options)
    except InputError as error:
        raise InputError(f"{path} can't be checked: {error}. Put them in a plugin file.") from None
    return _Record(report, replace(options, plugins=plugins), recorded)


def _with_moved(path: Path, options: Options, moved: Mapping[str, Mapping[str, str]]) -> Options:
    """Point the options at where the files that were made elsewhere are now."""
    changes: dict[str, Any] = {option: {} for option in moved}
    for option, moved_files in moved.items():
        for name, recorded_file in getattr(options, option).items():
            file = changes[option][name] = moved_files.get(name, recorded_file)
            if not Path(file).exists():
                raise InputError(
                    f"{path} needs {file}, which isn't there. Say where it is: "
                    f"--{option} {name}=FILE"
                )
    return replace(options, **changes)


def _rows(report: Report) -> dict[tuple[str, str], Mapping[str, float] | str]:
    """Return each row's scores, or else what went wrong, by its setting and method."""
    return {
        (setting, method): row
        for setting, rows in report.figures.items()
        for method, row in rows.items()
    }


def _judged(path: Path, before: Report, now: Report) -> CheckResult:
    """Compare what was recorded with what is measured now."""
    drift: list[str] = []
    moved: list[str] = []
    if before.fingerprint != now.fingerprint:
        drift.append(f"the data differ: fingerprint {before.fingerprint} is now {now.fingerprint}")
    old_rows, new_rows = _rows(before), _rows(now)
    # These hold the names of rows, and of the metrics in the rows that both reports measure.
    old_names, new_names = list(map(", ".join, old_rows)), list(map(", ".join, new_rows))
    any_judged = False
    for key, old in old_rows.items():
        if key not in new_rows:
            continue
        row, new = ", ".join(key), new_rows[key]
        if isinstance(new, str):
            drift.append(f"{row}: {new}")
        elif isinstance(old, str):
            drift.append(f"{row}: recorded as {old}")
        else:
            old_names += old
            new_names += new
            for metric, was in old.items():
                if metric not in now.tolerances:
                    continue
                any_judged = True
                tolerance = before.tolerances.get(metric, 0.0)
                if metric not in new:
                    drift.append(f"{row}, {metric}: {was:.4f} now has no value")
                elif new[metric] != was:
                    lines = moved if abs(new[metric] - was) <= tolerance else drift
                    lines.append(
                        f"{row}, {metric}: {was:.4f} is now {new[metric]:.4f} "
                        f"(tolerance {tolerance:g})"
                    )
    n_scores = sum(len(row) for row in old_rows.values() if not isinstance(row, str))
    if n_scores and not (any_judged or drift):
        drift.append("none of the recorded metrics is measured any more")
    unjudged = (
        *(f"{name} is new" for name in _without(new_names, old_names)),
        *(f"{name} is retired" for name in _without(old_names, [*new_names, *now.tolerances])),
    )
    versions = tuple(_changed_versions(before.versions, now.versions))
    return CheckResult(path, n_scores, tuple(drift), tuple(moved), versions, unjudged)


def _without(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return each name that isn't among the others, once and in order."""
    excluded = set(others)
    return [name for name in dict.fromkeys(names) if name not in excluded]


def _changed_versions(before: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    for name in {**before, **now}:
        old, new = before.get(name, "absent"), now.get(name, "absent")
        if old != new:
            yield f"{name} was {old}, and is {new}"
