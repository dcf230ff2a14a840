"""A report: the options of a run and its scores, as a small JSON file that suits git."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from pydantic import TypeAdapter

from facebench._archive import Migrations, open_envelope
from facebench._files import check_writable, scratch_folder
from facebench.api.results import Results
from facebench.base.decisions import Decisions
from facebench.base.kinds import Value
from facebench.errors import InputError, describe_error
from facebench.evaluation.recorded import PICTURES_KEY
from facebench.report.command import command_of, why_no_command
from facebench.report.escaping import printable
from facebench.report.folder import write_file
from facebench.report.private_paths import PathShortener
from facebench.results.analysis import Analysis
from facebench.results.migrations import decisions_of_version_1, with_typed_decisions
from facebench.results.run import Options, Run
from facebench.results.subgroups import FEWEST_SAMPLES

FORMAT_VERSION = 3
_DIGITS = 6
_REPEAT = "To repeat it, in this folder:\n\n    "


@dataclass(frozen=True)
class Report:
    """What `check` compares. Paths in `options` are relative to the report's file."""

    options: Options
    fingerprint: str
    versions: Mapping[str, str]

    tolerances: Mapping[str, float]
    """By metric. One that has none, such as a speed, isn't checked.

    A subgroup's metric is named as in "accuracy [race=1]", here and in `figures`.
    """

    figures: Mapping[str, Mapping[str, Mapping[str, float] | str]]
    """By setting and method: the value of each metric, or what went wrong."""
    decisions: tuple[Decisions, ...] = ()
    """As `Run.decisions`."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The digests of the page and the plots that were written with it, by their relative paths."""


def report_of(results: Results) -> Report:
    """Extract a run's scores."""
    run = results.run
    shortener = PathShortener([run])
    tolerances = {
        metric.name: metric.tolerance for metric in run.metrics if metric.tolerance is not None
    }
    tolerances |= _subgroup_tolerances(run)
    figures: dict[str, dict[str, Any]] = {setting.name: {} for setting in run.settings}
    for row in run.rows:
        figures[row.setting][row.method] = shortener.shorten(row.status) if row.failure else {}
    for record in results.records:
        scores = figures[record.setting].get(record.method)
        key = _key(record.metric, record.subgroup)
        if isinstance(scores, dict) and record.value is not None and key in tolerances:
            scores[key] = round(record.value, _DIGITS)
    decisions = () if all(made == Decisions() for made in run.decisions) else run.decisions
    return Report(run.options, run.fingerprint, run.versions, tolerances, figures, decisions)


def _key(metric: str, subgroup: str) -> str:
    return f"{metric} [{subgroup}]" if subgroup else metric


def _subgroup_tolerances(run: Run) -> dict[str, float]:
    """Widen each tolerance as a subgroup's standard error widens. A gap gets two subgroups'."""
    widest: dict[str, float] = {}
    for breakdown in Analysis(run).breakdowns:
        n_tested = len(np.unique(breakdown.whole.design.tested))
        factors = {
            subgroup.name: (n_tested / subgroup.n_samples) ** 0.5
            for subgroup in breakdown.subgroups
            if subgroup.n_samples >= FEWEST_SAMPLES
        }
        gap_factor = sum(sorted(factors.values())[-2:])
        for name, metric in breakdown.metrics.items():
            if metric.tolerance is None:
                continue
            by_key = {_key(name, subgroup): factor for subgroup, factor in factors.items()}
            by_key[_key(f"{name}_gap", breakdown.grouping.column)] = gap_factor
            for key, factor in by_key.items():
                widest[key] = max(widest.get(key, 0), float(f"{metric.tolerance * factor:.2g}"))
    return widest


def read_report(path: Path) -> Report:
    """Read a report's file."""
    try:
        envelope = json.loads(path.read_bytes())
        migrations: Migrations = {1: partial(_from_version_1, path), 2: with_typed_decisions}
        header = open_envelope(envelope, path, "report", FORMAT_VERSION, migrations)
        report = TypeAdapter(Report).validate_python(header)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"The report {path} can't be read: {describe_error(error)}") from error

    def absolute(other: str) -> str:
        return os.path.normpath(path.parent.absolute() / other)  # as relpath, it follows no link

    return replace(report, options=_with_paths(report.options, absolute, path.parent))


def _with_paths(options: Options, change: Callable[[str], str], start: Path) -> Options:
    """As `Options.with_paths`, and for ``protocol.pictures`` too if it is a path from `start`."""

    def changed(value: Value) -> Value:
        return change(value) if isinstance(value, str) and (start / value).exists() else value

    assignments = dict(options.set)
    if PICTURES_KEY in assignments:
        assignments[PICTURES_KEY] = tuple(map(changed, assignments[PICTURES_KEY]))
    return replace(options.with_paths(change), set=assignments)


def check_pin_destination(path: Path) -> None:
    """Raise `InputError` unless a new report can be written there, and would overwrite nothing."""
    if path.suffix != ".json":
        raise InputError(f"--pin is {path}. Give it a name that ends in .json.")
    for taken in (path, path.with_suffix(".md"), *_plots_folder(path).glob("*")):
        if taken.exists():
            raise InputError(f"{taken} exists. To renew a report, use `facebench check --update`.")
    check_writable(path, "report")


def pin_report(results: Results, path: Path, kept: Report | None = None) -> None:
    """Write a report, and beside it a Markdown page of its tables and main plots.

    `kept` is the report that this one renews, whose options and tolerances stay.
    """
    report = report_of(results)
    if kept:
        stated = {name: kept.tolerances.get(name, new) for name, new in report.tolerances.items()}
        report = replace(report, options=kept.options, tolerances=stated)

    def relative(other: str) -> str:
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            other = os.path.relpath(other, path.parent)
        return Path(other).as_posix()

    options = _with_paths(report.options, relative, Path())
    with scratch_folder(path.parent) as scratch:
        supplied = (figure.name for figure in results.run.figures)
        degraded = (f"degraded-{m.name}".replace("_", "-") for m in results.run.leading_metrics)
        kept_plots = ("sweep", "training-size", "subgroups", *degraded, *supplied)
        plots = results.save_plots(scratch, only=kept_plots)
        files = {relative(str(_plots_folder(path) / p.name)): p.read_bytes() for p in plots}
    images = [f"![{Path(name).stem}]({quote(name)})\n" for name in files]
    shown = PathShortener([results.run]).shorten(options)
    command = f"{_REPEAT}{printable(command_of(shown))}\n"
    if why := why_no_command(results.run):
        command = f"{why}\n"
    page = "\n".join([results.render("markdown"), *images, command])
    files[path.with_suffix(".md").name] = page.encode()
    check_own_files(path, kept.files if kept else {}, files)
    digests = {name: _digest(content) for name, content in files.items()}
    header = TypeAdapter(Report).dump_python(
        replace(report, options=options, files=digests), mode="json", exclude_defaults=True
    )
    envelope = {"format": "facebench report", "version": FORMAT_VERSION, "header": header}
    files[path.name] = (json.dumps(envelope, indent=1) + "\n").encode()
    for name, content in files.items():
        write_file(path.parent / name, content)


def check_own_files(path: Path, written: Mapping[str, str], names: Iterable[str] = ()) -> None:
    """Raise `InputError` if a report's page, or a file of `names`, isn't as it was `written`."""
    for name in (path.with_suffix(".md").name, *names):
        file = path.parent / name
        if file.exists() and (file.is_dir() or _digest(file.read_bytes()) != written.get(name)):
            raise InputError(
                f"{file} wasn't written with {path.name}, or has been edited since, so it won't "
                "be overwritten. Move it away to renew the report."
            )


def _plots_folder(path: Path) -> Path:
    return path.parent / "plots" / path.stem


def _digest(content: bytes) -> str:
    """Hash with LF line ends, since Git may check a page out with other line ends."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _from_version_1(path: Path, header: dict[str, Any]) -> dict[str, Any]:
    """Take from the page what version 1 didn't record: its files, and how it cropped."""
    page = path.with_suffix(".md")
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    written = []
    if re.fullmatch(rf"## .*\n{_REPEAT}facebench compare [^\n]*\n", text, re.DOTALL):
        plots = _plots_folder(path).glob("*.png")
        written = [page, *(plot for plot in plots if f"![{plot.stem}]" in text)]
    files = {
        file.relative_to(path.parent).as_posix(): _digest(file.read_bytes()) for file in written
    }
    return header | {"files": files, "decisions": decisions_of_version_1(header["options"], text)}
