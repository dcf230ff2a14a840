"""The data from which the page's script shows each method's errors."""

import io
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from PIL import Image

from facebench.base.kinds import Array, FloatArray, IntArray
from facebench.base.metrics import Metric
from facebench.base.samples import Samples
from facebench.report.chapter import Chapter
from facebench.report.wording import heading_of, scale_of, title_of
from facebench.results.analysis import Analysis
from facebench.results.grouping import MOST_SUBGROUPS, columns_of, groupings_of
from facebench.results.run import Run
from facebench.tasks.answers import Answers, PredictionTable, counted

MAX_BYTES = 21_000_000
"""Bytes for the explorers of one page, so that it can be sent by mail. Tests take at most half."""

_FEWEST_BYTES_A_TEST = 2
_MOST_SHRINKINGS = 4
_MOST_MISTAKES = 16
_THUMBNAIL_SIDE, _SCENE_SIDE = 112, 512
_ANGLE_LIMIT = 5.0
"""Degrees. It is below the spacing of the usual pose grids, so a neighbouring pose is wrong."""

_Tables = Mapping[str, Mapping[str, PredictionTable]]
"""By setting, then by method, with the best method first."""


def explorer_of(chapter: Chapter, max_bytes: int) -> dict[str, Any] | None:
    """Return the values for explorer.html, in about `max_bytes`.

    None if no method has a value for each test.
    """
    analysis, run = chapter.analysis, chapter.run
    n_tests = sum(len(analysis.settings[row.setting].design.tested) for row in run.rows)
    next_share = min(1.0, max_bytes / 2 / max(1, _FEWEST_BYTES_A_TEST * n_tests))
    for _ in range(_MOST_SHRINKINGS):
        share, tables = next_share, _tables(analysis, next_share)
        every_table = [table for by_method in tables.values() for table in by_method.values()]
        if not every_table:
            return None
        sides = [table[side] for table in every_table for side in run.answers.sides]
        shown, blame = np.unique(np.concatenate(sides)), _blame(run, every_table)
        data = _pack(chapter, tables, shown, blame)
        if len(data) <= max_bytes / 2:
            break
        next_share *= 0.9 * max_bytes / 2 / len(data)

    urls: dict[int, str] = {}
    if chapter.samples is not None:
        hardest_first = shown[np.argsort(-blame[shown], kind="stable")]
        urls = _thumbnails(chapter.samples, hardest_first, max_bytes - len(data))
    return {
        "data": data,
        "shown": shown.tolist(),
        "urls": urls,
        "note": run.answers.note_on_smaller(every_table, share),
        "limit": _error_limit(run.answers, every_table[0]),
        # For a reader without scripts.
        "worst": {
            setting: (method, _worst_errors(run.answers, table, blame))
            for setting, by_method in tables.items()
            for method, table in islice(by_method.items(), 1)
        },
    }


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


def _blame(run: Run, tables: Iterable[PredictionTable]) -> FloatArray:
    """Return each sample's share of the errors, added up over the methods."""
    blame = np.zeros(len(run.names))
    for table in tables:
        errors = run.answers.errors(table)
        for side in run.answers.sides:
            # A good method's few errors weigh as much as a poor one's many.
            blame += np.bincount(table[side], errors / (errors.sum() or 1), len(blame))
    return blame


def _worst_first(answers: Answers, table: PredictionTable, blame: FloatArray) -> IntArray:
    """Return the tests with an error. Of equally bad ones, those of a harder sample come first."""
    order = np.lexsort((-blame[table[answers.sides[0]]], -answers.severity(table)))
    return order[answers.errors(table)[order] > 0]


def _worst_errors(
    answers: Answers, table: PredictionTable, blame: FloatArray
) -> dict[tuple[int, ...], tuple[str, str]]:
    """Return the truth and the answer by the test's samples, once however many splits have them."""
    mistakes: dict[tuple[int, ...], tuple[str, str]] = {}
    for test in _worst_first(answers, table, blame):
        samples = tuple(table[side][test] for side in answers.sides)
        mistakes.setdefault(samples, answers.describe(table, test))
        if len(mistakes) == _MOST_MISTAKES:
            break
    return mistakes


def _error_limit(answers: Answers, best: PredictionTable) -> tuple[Metric, float] | None:
    """Return the error above which a test counts as wrong, unless each is right or wrong anyway."""
    metric, errors = next(iter(answers.test_scores(best))), answers.errors(best)
    if answers.boxes or (metric.unit == "rate" and np.isin(errors, (0, 1)).all()):
        return None
    return metric, _ANGLE_LIMIT if metric.unit == "degrees" else errors.mean() * scale_of(metric)


def _thumbnails(samples: Samples, wanted: IntArray, max_bytes: int) -> dict[int, str]:
    """Return data URLs by sample, for the first of `wanted` that fit into `max_bytes`.

    That of a scene ends in its full size, as in "#1024,768", to which its boxes refer.
    """
    urls = {}
    for index in wanted.tolist():
        data = samples.data[index]
        side, fragment = _THUMBNAIL_SIDE, ""
        if samples.kind == "scenes":
            data = data.frame()
            side, fragment = _SCENE_SIDE, "#{1},{0}".format(*data.shape)
        picture = Image.fromarray(data[len(data) // 2] if samples.kind == "clips" else data)
        picture.thumbnail((side, side))
        file = io.BytesIO()
        picture.save(file, "webp", quality=75, method=2)
        url = "data:image/webp;base64," + b64encode(file.getvalue()).decode("ascii") + fragment
        if (max_bytes := max_bytes - len(url)) < 0:
            break
        urls[index] = url
    return urls


def _pack(chapter: Chapter, tables: _Tables, shown: IntArray, blame: FloatArray) -> Markup:
    """Return JSON for a script element. Samples are numbered by their place in `shown`."""
    run, answers = chapter.run, chapter.run.answers
    places: dict[tuple[str, str], int] = {}
    classes: dict[str, int] = {}

    def add(array: Array, *, exact: bool = False) -> int:
        """Return an array's place in the page's list, which holds equal ones once."""
        if array.dtype.kind in "UO":
            labels, codes = np.unique(array, return_inverse=True)
            array = np.take([classes.setdefault(label, len(classes)) for label in labels], codes)
        return places.setdefault(_typed_array(array, exact=exact), len(places))

    def pack_method(method: str, table: PredictionTable) -> dict[str, Any]:
        test_scores = answers.test_scores(table)
        return {
            "label": chapter.labels[method],
            "samples": [add(np.searchsorted(shown, table[side])) for side in answers.sides],
            # Rounding must not move a score across a threshold.
            "columns": {
                name: add(table[name], exact=name == "score")
                for name in ("split", *answers.details)
            },
            "thresholds": add(np.unique(table.get("threshold", [])), exact=True),
            "worst": add(_worst_first(answers, table, blame)),
            "answers": [add(table[output]) for output in answers.outputs],
            "boxes": {
                name: [add(counted(table[name])), add(np.concatenate(table[name]))]
                for name in answers.boxes
                if chapter.samples is not None
            },
            "values": list(map(add, test_scores.values())),
            "metrics": [
                {"label": heading_of(m), "scale": scale_of(m), "higher": m.better == "higher"}
                for m in test_scores
            ],
        }

    data = {
        "words": asdict(answers.words),
        "digits": chapter.options.digits,
        "outputs": run.target_names,
        "names": run.names[shown].tolist(),
        "truth": list(map(add, run.target[shown].reshape(len(shown), -1).T)),
        "columns": [
            {"name": by.column, "values": by.values, "codes": add(by.codes[shown])}
            for by in groupings_of(_filters(run), MOST_SUBGROUPS)
        ],
        "settings": [
            {
                "label": title_of(chapter.analysis.settings[setting].setting),
                "methods": list(map(pack_method, by_method, by_method.values())),
            }
            for setting, by_method in tables.items()
        ],
        "classes": list(classes),
        "arrays": list(places),
    }
    return htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False)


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
