"""The data from which the page's script shows each method's errors."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from facebench.base.kinds import Array, IntArray
from facebench.report.chapter import Chapter
from facebench.report.leaders import merits_in
from facebench.report.page.predictions import Predictions, flat_predictions, in_degrees
from facebench.report.page.thumbnails import thumbnails
from facebench.report.page.worst_errors import WorstErrors, worst_errors
from facebench.report.tables import heading_of, scale_of, title_of
from facebench.results.grouping import columns_of, groupings_of
from facebench.results.run import Run

MAX_BYTES = 21_000_000
"""Bytes for the explorers of one page, so that it can be sent by mail. Tests take at most half."""

_FEWEST_BYTES_A_TEST = 2
_MOST_SHRINKINGS = 4
_MOST_SUBGROUPS = 2000

_BySetting = Mapping[str, Mapping[str, Predictions]]
"""By setting, then by method, with the best method first."""


@dataclass(frozen=True)
class Explorer:
    """What the explorer's template needs."""

    kind: str
    """As in `Predictions`."""
    data: Markup
    """JSON that is safe inside a script element."""
    faces: Markup
    """The same, with a data URL or null for each sample."""
    notes: tuple[str, ...]
    """What is left out."""
    worst: tuple[WorstErrors, ...]
    """For a reader without scripts."""


def explorer_of(chapter: Chapter, max_bytes: int) -> Explorer | None:
    """Pack a run's tests into about `max_bytes`. None if no method has a value for each test."""
    run = chapter.analysis.run
    n_tests = sum(len(chapter.analysis.designs[row.setting].tested) for row in run.rows)
    share = min(1.0, max_bytes / 2 / max(1, _FEWEST_BYTES_A_TEST * n_tests))
    for _ in range(_MOST_SHRINKINGS):
        packed_share, tests = share, _tests(chapter, share)
        if not tests:
            return None
        used = np.unique(np.concatenate([side for cases in _all(tests) for side in cases.sides]))
        data = _json(_describe(chapter, tests, used))
        if len(data) <= max_bytes / 2:
            break
        share *= 0.9 * max_bytes / 2 / len(data)

    notes = list(_notes(chapter, tests, packed_share))
    urls: dict[int, str] = {}
    if chapter.samples is not None:
        urls = thumbnails(chapter.samples, _hardest_first(run, tests, used), max_bytes - len(data))
        if len(urls) < len(used):
            notes.append(
                f"To keep the page small, it has pictures of only {len(urls):,} of these "
                f"{len(used):,} samples: those that the methods get most wrong."
            )
    faces = _json([urls.get(index) for index in used.tolist()] if urls else [])
    worst = tuple(
        worst_errors(run, f"{title_of(setting)}: {chapter.labels[method]}", cases, urls)
        for setting in run.undamaged_settings
        for method, cases in list(tests.get(setting.name, {}).items())[:1]
    )
    return Explorer(next(_all(tests)).kind, data, faces, tuple(notes), worst)


def _json(value: object) -> Markup:
    return htmlsafe_json_dumps(value, separators=(",", ":"), allow_nan=False)


def _tests(chapter: Chapter, share: float) -> _BySetting:
    analysis, tests = chapter.analysis, {}
    for setting in analysis.run.settings:
        merits = merits_in(analysis, setting.name)
        rows = [row for row in analysis.run.rows if row.setting == setting.name]
        rows.sort(key=lambda row: -merits.get(row.method, -np.inf))
        found = {row.method: flat_predictions(analysis.run, row, share) for row in rows}
        if own := {m: cases for m, cases in found.items() if cases and len(cases.sides[0])}:
            tests[setting.name] = own
    return tests


def _all(tests: _BySetting) -> Iterator[Predictions]:
    return (cases for methods in tests.values() for cases in methods.values())


def _notes(chapter: Chapter, tests: _BySetting, share: float) -> Iterator[str]:
    kind = next(_all(tests)).kind
    if kind == "pairs" and any((cases.columns["weight"] != 1).any() for cases in _all(tests)):
        yield (
            "There are too many pairs to keep. Each method keeps its own subset, most densely "
            "among its worst errors, and a kept pair also counts for its neighbours in score. "
            "So rates are close estimates, and rougher ones under a filter. The lists hold only "
            "kept pairs, and the tables use all pairs."
        )
    elif kind != "pairs" and share < 1:
        yield (
            f"To keep the page small, this part holds a random {100 * share:.2g}% of the test "
            "samples, so its rates are estimates. The tables use all samples."
        )
    if chapter.samples is not None and any(s.damage for s in chapter.analysis.run.settings):
        yield "Pictures are shown undamaged, also in the settings that damage them."


def _hardest_first(run: Run, tests: _BySetting, used: IntArray) -> list[int]:
    blame = np.zeros(len(run.names))
    for cases in _all(tests):
        errors = cases.errors
        for side in cases.sides:
            # A good method's few errors weigh as much as a poor one's many.
            blame += np.bincount(side, errors / (errors.sum() or 1), len(blame))
    order: list[int] = used[np.argsort(-blame[used], kind="stable")].tolist()
    return order


class _Arrays:
    """Arrays as JavaScript's typed arrays. Equal ones are kept once."""

    def __init__(self) -> None:
        self.places: dict[tuple[str, str], int] = {}

    def add(self, array: Array, *, exact: bool = False) -> int:
        """Return an array's place. Floats are rounded to 32 bits, unless they must be `exact`."""
        narrow = array if exact else array.astype(np.float32)
        if np.all((array >= 0) & (array < 2**32) & (array == np.floor(array))):
            narrow = array.astype(np.min_scalar_type(int(array.max(initial=0))))
        elif narrow.dtype != np.float32:
            narrow = narrow.astype(np.float64)
        content = narrow.astype(narrow.dtype.newbyteorder("<")).tobytes()
        key = f"{narrow.dtype.name.capitalize()}Array", b64encode(content).decode("ascii")
        return self.places.setdefault(key, len(self.places))

    def all_of(self, arrays: Iterable[Array]) -> list[int]:
        """Add several."""
        return [self.add(array) for array in arrays]


def _describe(chapter: Chapter, tests: _BySetting, used: IntArray) -> dict[str, Any]:
    """Samples are numbered by their place in `used`, and labels by theirs in the classes."""
    run, arrays, kind = chapter.analysis.run, _Arrays(), next(_all(tests)).kind
    classes, truth = np.array([], str), run.target[used]
    if run.labels is not None:
        answered = (np.unique(answer) for cases in _all(tests) for answer in cases.answers)
        classes = np.unique(np.concatenate([truth, *answered]))

    def coded(target: Array) -> Array:
        return target if run.labels is None else np.searchsorted(classes, target)

    def method(name: str, cases: Predictions) -> dict[str, Any]:
        columns = dict(cases.columns)
        columns |= {
            s: np.searchsorted(used, columns[s]) for s in ("sample", "other") if s in columns
        }
        thresholds = columns.pop("threshold", np.array([]))
        starts = np.unique(columns["split"], return_index=True)[1][: len(thresholds)]
        return {
            "label": chapter.labels[name],
            "columns": {key: arrays.add(own, exact=key == "score") for key, own in columns.items()},
            "thresholds": arrays.add(thresholds[starts], exact=True),
            "answers": arrays.all_of(map(coded, cases.answers)),
            "values": arrays.all_of(cases.values.values()),
            "metrics": [
                {"label": heading_of(m), "scale": scale_of(m), "higher": m.better == "higher"}
                for m in cases.values
            ],
        }

    titles = {setting.name: title_of(setting) for setting in run.settings}
    return {
        "kind": kind,
        "digits": chapter.options.digits,
        "unit": "°" * in_degrees(run),
        "outputs": run.target_names,
        "names": run.names[used].tolist(),
        "classes": classes.tolist(),
        "truth": arrays.all_of(coded(truth).reshape(len(used), -1).T),
        "columns": [
            {"name": own.column, "values": own.values, "codes": arrays.add(own.codes[used])}
            for own in groupings_of(_filters(run), _MOST_SUBGROUPS)
        ],
        "settings": [
            {
                "label": titles[setting],
                "tolerance": _tolerance(next(iter(methods.values()))),
                "methods": [method(*item) for item in methods.items()],
            }
            for setting, methods in tests.items()
        ],
        "arrays": list(arrays.places),
    }


def _filters(run: Run) -> dict[str, Array]:
    """Return the columns to filter by, those of ``--by`` first. Classes have their own filter."""
    columns = columns_of(run)
    ordered = {name: columns[name] for name in (*run.options.by, *columns) if name in columns}
    return {
        name: own
        for name, own in ordered.items()
        if not np.array_equal(own, run.target) or run.labels is None
    }


def _tolerance(best: Predictions) -> float | None:
    """Return the error that the best method exceeds in a tenth of the tests, if errors vary."""
    errors = best.errors
    if best.kind != "numbers" and np.isin(errors, (0, 1)).all():
        return None
    return float(f"{np.quantile(errors, 0.9):.2g}")
