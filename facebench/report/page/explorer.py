"""The data from which the page's script shows each method's errors."""

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from PIL import Image

from facebench.base.kinds import Array, IntArray
from facebench.base.samples import Samples
from facebench.report.chapter import Chapter
from facebench.report.wording import UNIT_SYMBOLS, heading_of, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.grouping import MOST_SUBGROUPS, columns_of, groupings_of
from facebench.results.run import Run
from facebench.tasks.answers import PredictionTable

MAX_BYTES = 21_000_000
"""Bytes for the explorers of one page, so that it can be sent by mail. Tests take at most half."""

_FEWEST_BYTES_A_TEST = 2
_MOST_SHRINKINGS = 4
_MOST_MISTAKES = 16
_THUMBNAIL_SIDE = 112

_Tables = Mapping[str, Mapping[str, PredictionTable]]
"""By setting, then by method, with the best method first."""


@dataclass(frozen=True)
class Mistake:
    """A test, with the truth and a wrong answer. Either may be empty."""

    pictures: Sequence[tuple[str, str | None]]
    """Each sample's name, and its data URL if the page has that."""
    truth: str
    answer: str


@dataclass(frozen=True)
class Explorer:
    """What the explorer's template needs."""

    data: Markup
    """JSON that is safe inside a script element."""
    faces: Markup
    """The same, with a data URL or null for each sample."""
    notes: Sequence[str]
    """What is left out."""
    worst: Sequence[tuple[str, Sequence[Mistake]]]
    """For a reader without scripts: the worst errors of each setting's best method, titled."""


def explorer_of(chapter: Chapter, max_bytes: int) -> Explorer | None:
    """Pack a run's tests into about `max_bytes`. None if no method has a value for each test."""
    analysis, run = chapter.analysis, chapter.analysis.run
    n_tests = sum(len(analysis.settings[row.setting].design.tested) for row in run.rows)
    next_share = min(1.0, max_bytes / 2 / max(1, _FEWEST_BYTES_A_TEST * n_tests))
    for _ in range(_MOST_SHRINKINGS):
        share, tables = next_share, _tables(analysis, next_share)
        every_table = [table for by_method in tables.values() for table in by_method.values()]
        if not every_table:
            return None
        sides = [table[side] for table in every_table for side in run.answers.sides]
        shown = np.unique(np.concatenate(sides))
        data = _json(_pack(chapter, tables, shown))
        if len(data) <= max_bytes / 2:
            break
        next_share *= 0.9 * max_bytes / 2 / len(data)

    notes = [run.answers.note_on_smaller(every_table, share)]
    urls: dict[int, str] = {}
    if chapter.samples is not None:
        hardest_first = _hardest_first(run, every_table, shown)
        urls = _thumbnails(chapter.samples, hardest_first, max_bytes - len(data))
        if any(setting.damage for setting in run.settings):
            notes.append("Pictures are shown undamaged, also in the settings that damage them.")
        if len(urls) < len(shown):
            notes.append(
                f"To keep the page small, it has pictures of only {len(urls):,} of these "
                f"{len(shown):,} samples: those that the methods get most wrong."
            )
    faces = _json([urls.get(index) for index in shown.tolist()] if urls else [])
    worst = [
        (f"{title_of(setting)}: {chapter.labels[method]}", _worst_errors(run, table, urls))
        for setting in run.undamaged_settings
        for method, table in list(tables.get(setting.name, {}).items())[:1]
    ]
    return Explorer(data, faces, list(filter(None, notes)), worst)


def _json(value: object) -> Markup:
    return htmlsafe_json_dumps(value, separators=(",", ":"), allow_nan=False)


def _tables(analysis: Analysis, share: float) -> _Tables:
    answers = analysis.run.answers
    tables: dict[str, dict[str, PredictionTable]] = {}
    for name, scores in analysis.settings.items():
        for method in dict.fromkeys([*scores.ranking(), *scores.rows]):
            if outcomes := scores.rows[method].outcomes:
                table = answers.smaller_table(scores.setting.splits, outcomes, share)
                if len(table["split"]) and answers.test_scores(table):
                    tables.setdefault(name, {})[method] = table
    return tables


def _worst_errors(run: Run, table: PredictionTable, urls: Mapping[int, str]) -> list[Mistake]:
    """List the tests that are most wrong, each once however many splits have it."""
    order = np.argsort(-run.answers.severity(table), kind="stable")
    mistakes: dict[tuple[int, ...], Mistake] = {}
    for test in order[run.answers.errors(table)[order] > 0]:
        samples = tuple(int(table[side][test]) for side in run.answers.sides)
        pictures = [(str(run.names[index]), urls.get(index)) for index in samples]
        mistakes.setdefault(samples, Mistake(pictures, *run.answers.describe(table, test)))
        if len(mistakes) == _MOST_MISTAKES:
            break
    return list(mistakes.values())


def _hardest_first(run: Run, tables: Iterable[PredictionTable], shown: IntArray) -> IntArray:
    blame = np.zeros(len(run.names))
    for table in tables:
        errors = run.answers.errors(table)
        for side in run.answers.sides:
            # A good method's few errors weigh as much as a poor one's many.
            blame += np.bincount(table[side], errors / (errors.sum() or 1), len(blame))
    return shown[np.argsort(-blame[shown], kind="stable")]


def _thumbnails(samples: Samples, wanted: IntArray, max_bytes: int) -> dict[int, str]:
    """Return data URLs by sample, for the first of `wanted` that fit into `max_bytes`."""
    urls = {}
    for index in wanted.tolist():
        data = samples.data[index]
        picture = Image.fromarray(data[len(data) // 2] if samples.kind == "clips" else data)
        picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        file = io.BytesIO()
        picture.save(file, "webp", quality=75, method=2)
        url = "data:image/webp;base64," + b64encode(file.getvalue()).decode("ascii")
        if (max_bytes := max_bytes - len(url)) < 0:
            break
        urls[index] = url
    return urls


def _pack(chapter: Chapter, tables: _Tables, shown: IntArray) -> dict[str, Any]:
    """Samples are numbered by their place in `shown`, and labels by theirs in the classes."""
    run, answers = chapter.analysis.run, chapter.analysis.run.answers
    places: dict[tuple[str, str], int] = {}

    def add(array: Array, *, exact: bool = False) -> int:
        """Return an array's place in the page's list, which holds equal ones once."""
        return places.setdefault(_typed_array(array, exact=exact), len(places))

    classes, truth = np.array([], str), run.target[shown]
    if run.labels is not None:
        predicted = [
            np.unique(table[output])
            for by_method in tables.values()
            for table in by_method.values()
            for output in answers.outputs
        ]
        classes = np.unique(np.concatenate([truth, *predicted]))

    def coded(target: Array) -> Array:
        return target if run.labels is None else np.searchsorted(classes, target)

    def pack_method(method: str, table: PredictionTable) -> dict[str, Any]:
        columns = {"split": table["split"] - 1, **{name: table[name] for name in answers.details}}
        for name, side in zip(("sample", "other"), answers.sides, strict=False):
            columns[name] = np.searchsorted(shown, table[side])
        # Rounding must not move a score across its threshold, of which each split has one.
        thresholds = columns.pop("threshold", np.array([]))
        split_starts = np.unique(table["split"], return_index=True)[1][: len(thresholds)]
        test_scores = answers.test_scores(table)
        return {
            "label": chapter.labels[method],
            "columns": {
                name: add(column, exact=name == "score" and len(thresholds) > 0)
                for name, column in columns.items()
            },
            "thresholds": add(thresholds[split_starts], exact=True),
            "answers": [add(coded(table[output])) for output in answers.outputs],
            "values": list(map(add, test_scores.values())),
            "metrics": [
                {"label": heading_of(m), "scale": scale_of(m), "higher": m.better == "higher"}
                for m in test_scores
            ],
        }

    return {
        "kind": answers.kind,
        "digits": chapter.options.digits,
        "unit": UNIT_SYMBOLS["degrees"] if run.metrics[0].unit == "degrees" else "",
        "outputs": run.target_names,
        "names": run.names[shown].tolist(),
        "classes": classes.tolist(),
        "truth": list(map(add, coded(truth).reshape(len(shown), -1).T)),
        "columns": [
            {"name": by.column, "values": by.values, "codes": add(by.codes[shown])}
            for by in groupings_of(_filters(run), MOST_SUBGROUPS)
        ],
        "settings": [
            {
                "label": title_of(chapter.analysis.settings[setting].setting),
                "tolerance": _tolerance(run, next(iter(by_method.values()))),
                "methods": list(map(pack_method, by_method, by_method.values())),
            }
            for setting, by_method in tables.items()
        ],
        "arrays": list(places),
    }


def _typed_array(array: Array, *, exact: bool) -> tuple[str, str]:
    """Return a JavaScript type and Base64 bytes. Floats get 32 bits, unless they are `exact`."""
    dtype = np.dtype(np.float64 if exact and array.dtype != np.float32 else np.float32)
    if np.all((array >= 0) & (array < 2**32) & (array == np.floor(array))):
        dtype = np.min_scalar_type(int(array.max(initial=0)))
    content = array.astype(dtype.newbyteorder("<")).tobytes()
    return f"{dtype.name.capitalize()}Array", b64encode(content).decode("ascii")


def _filters(run: Run) -> dict[str, Array]:
    """Return the columns to filter by, those of ``--by`` first. Classes have their own filter."""
    columns = columns_of(run)
    return {
        name: columns[name]
        for name in (*run.options.by, *columns)
        if name in columns and (run.labels is None or not np.array_equal(columns[name], run.labels))
    }


def _tolerance(run: Run, best: PredictionTable) -> float | None:
    """Return the error that the best method exceeds in a tenth of the tests, if errors vary."""
    errors = run.answers.errors(best)
    if run.answers.kind != "numbers" and np.isin(errors, (0, 1)).all():
        return None
    return float(f"{np.quantile(errors, 0.9):.2g}")
