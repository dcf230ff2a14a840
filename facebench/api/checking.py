"""Repeats the comparison that a report records, and lists the scores that changed."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from facebench._execution.resources import Resources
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
        word = "updated" if self.updated else "DRIFT" if self.drift else "ok"
        lines = [
            f"{self.path}: {word} ({self.n_scores} scores)",
            *(f"  {line}" for line in self.drift),
            *(f"  within tolerance: {line}" for line in self.moved),
            *(f"  not judged: {line}" for line in self.unjudged),
            *(f"  version: {line}" for line in self.versions),
        ]
        return "\n".join(map(printable, lines))


def check(
    *reports: AnyPath,
    data: AnyPath | None = None,
    plugins: Iterable[AnyPath] | AnyPath = (),
    embeddings: NamedFiles = (),
    scores: NamedFiles = (),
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
    embeddings, scores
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
    embeddings: NamedFiles = (),
    scores: NamedFiles = (),
    update: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    debug: bool = False,
) -> Iterator[CheckResult]:
    """Check one report after another, having first read them all."""
    files = tuple(str(Path(plugin).absolute()) for plugin in several(plugins))
    found = (report for path in paths for report in _reports_in(Path(path)))
    recorded = {path: _read(path, data, files) for path in found}
    if update and (runs := [path for path in recorded if path.is_dir()]):
        raise InputError(f"{runs[0]} is a run, which is never rewritten. --update is for reports.")
    moved_files = {
        "embeddings": named_files(embeddings, "--embeddings"),
        "scores": named_files(scores, "--scores"),
    }
    for option, given in moved_files.items():
        known = {name for report in recorded.values() for name in getattr(report.options, option)}
        if unknown := given.keys() - known:
            raise unknown_name(f"recorded --{option}", min(unknown), known)
    for path, before in recorded.items():
        if advice := plugins_to_add(before.options.plugins, files):
            raise InputError(f"{path} can't be checked as it is. {advice}")
        if update:
            check_own_files(path, before.files, before.files)
        for (_, method), status in _failed(before).items():
            if Failure.from_stored(status).timed_out and timeout is None:
                raise InputError(f"In {path}, {method} timed out, and may hang. Give --timeout.")
    resources = Resources(jobs, timeout=timeout, use_cache=False, debug=debug)
    for path, before in recorded.items():
        options = _to_repeat(path, before, None if path.is_dir() else data, files)
        options = _with_moved(path, options, moved_files)
        record = (
            Recorded.of(load_run(path))
            if path.is_dir()
            else Recorded(before.options, before.decisions, set().union(*before.figures.values()))
        )
        results = Results(Job(options, resources, recorded=record).run())
        now = report_of(results)
        drift, moved, unjudged = _differences(before, now)
        if rewrite := update and not results.failed:
            pin_report(results, path, before)
        versions = (
            f"{name} was {old}, and is {new}"
            for name in {**before.versions, **now.versions}
            if (old := before.versions.get(name, "absent"))
            != (new := now.versions.get(name, "absent"))
        )
        yield CheckResult(
            path, len(_flat(before)), drift, moved, tuple(versions), unjudged, rewrite
        )


def _reports_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no report or run at {path}.")
    if path.is_file() or (path / RECORD).exists():
        return [path.parent if path.name == RECORD else path]
    if found := sorted(path.glob("*.json")):
        return found
    raise InputError(f"{path} holds no report. Write one with `facebench compare --pin`.")


def _read(path: Path, data: AnyPath | None, plugins: tuple[str, ...]) -> Report:
    """Read a report or a run. A run's options then say where its files are now."""
    if not path.is_dir():
        return read_report(path)
    run = load_run(path)
    check_protocol_loads(run, plugins)
    return replace(report_of(Results(run)), options=to_repeat(run, data))


def _to_repeat(path: Path, report: Report, data: AnyPath | None, files: tuple[str, ...]) -> Options:
    options = report.options
    try:
        Selection.of(options)
    except InputError as error:
        raise InputError(f"{path} can't be checked: {error}. Put them in a plugin file.") from None
    moved = options.data if data is None else str(Path(data).absolute())
    return replace(options, data=moved, plugins=files)


def _with_moved(path: Path, options: Options, moved: Mapping[str, Mapping[str, str]]) -> Options:
    """Point ``--embeddings`` and ``--scores`` at where their files are now."""
    found: dict[str, Any] = {}
    for option, given in moved.items():
        found[option] = {name: given.get(name, at) for name, at in getattr(options, option).items()}
        for name, file in found[option].items():
            if not Path(file).is_file():
                raise InputError(
                    f"{path} needs {file}, which isn't there. Say where it is: "
                    f"--{option} {name}=FILE"
                )
    return replace(options, **found)


def _flat(report: Report) -> dict[tuple[str, str, str], float]:
    return {
        (setting, method, metric): value
        for setting, methods in report.figures.items()
        for method, values in methods.items()
        if not isinstance(values, str)
        for metric, value in values.items()
    }


def _failed(report: Report) -> dict[tuple[str, str], str]:
    return {
        (setting, method): status
        for setting, methods in report.figures.items()
        for method, status in methods.items()
        if isinstance(status, str)
    }


def _rows(report: Report) -> list[tuple[str, str]]:
    return [(setting, method) for setting, methods in report.figures.items() for method in methods]


def _differences(before: Report, now: Report) -> tuple[tuple[str, ...], ...]:
    """Return a verdict's `drift`, `moved` and `unjudged`."""
    drift: list[str] = []
    moved: list[str] = []
    if before.fingerprint != now.fingerprint:
        drift.append(f"the data differ: fingerprint {before.fingerprint} is now {now.fingerprint}")
    rows_before, rows_now = _rows(before), _rows(now)
    shared = set(rows_before) & set(rows_now)
    failed = {key: f"recorded as {status}" for key, status in _failed(before).items()}
    failed = {key: status for key, status in (failed | _failed(now)).items() if key in shared}
    drift += [f"{setting}, {method}: {status}" for (setting, method), status in failed.items()]
    old, new = _flat(before), _flat(now)
    judged = [key for key in old if key[:2] in shared and key[2] in now.tolerances]
    if old and not judged:
        drift.append("none of the recorded scores is measured any more")
    for key in judged:
        name, tolerance = ", ".join(key), before.tolerances.get(key[2], 0.0)
        if key[:2] in failed or old[key] == new.get(key):
            continue
        if key not in new:
            drift.append(f"{name}: {old[key]:.4f} now has no value")
            continue
        line = f"{name}: {old[key]:.4f} is now {new[key]:.4f} (tolerance {tolerance:g})"
        (moved if abs(new[key] - old[key]) <= tolerance else drift).append(line)
    shared -= failed.keys()
    names_before, names_now = (
        dict.fromkeys([*map(", ".join, rows), *(key[2] for key in figures if key[:2] in shared)])
        for rows, figures in ((rows_before, old), (rows_now, new))
    )
    unjudged = [f"{name} is new" for name in names_now if name not in names_before]
    gone = (name for name in names_before if name not in names_now | dict(now.tolerances))
    return tuple(drift), tuple(moved), (*unjudged, *(f"{name} is retired" for name in gone))
