"""Checks that a model, once stored, predicts as the fitted method does."""

import json
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from facebench._progress import log
from facebench.base.classifier import Answer
from facebench.base.context import Context
from facebench.base.detection import Box
from facebench.base.kinds import BoolArray, IntArray
from facebench.base.method import Method
from facebench.base.pairs import Pairs
from facebench.base.samples import Samples
from facebench.errors import InputError, describe_error
from facebench.models import store
from facebench.models.inputs import gather
from facebench.models.model import Model
from facebench.models.verification import verdict
from facebench.pipeline.estimator import ByView
from facebench.preprocessing.cropping.sets import UserSource
from facebench.registry import Registry

_TRIED, _TRIED_CLIPS = 24, 3

_SHARE_OF_SCORES, _SHARE_OF_VALUES = 0.05, 0.01
"""How far a score or a predicted number may differ, as a fraction of the range of all of them."""

_SHARE_OF_VALUES_WITHOUT_BOX = 0.1
_SHARE_WITHOUT_BOX = 0.2

Row: TypeAlias = tuple[Any, ...]
"""The values of a task's `outputs`."""


def check_stored(
    model: Model, samples: Samples, views: ByView, rows: IntArray, parts: Registry, cores: int
) -> None:
    """Raise `InputError` unless the stored and the fitted model agree, on some of `rows`.

    The model is tried on the samples in its `views`, and on their files where those are known.
    """

    def answer(model: Model, rows: IntArray) -> Answer:
        X = {view: data[rows] for view, data in views.items()}
        if model.task.scores_pairs:
            places = np.arange(len(rows))
            chain = Pairs(places[:-1], places[1:], np.ones(len(rows) - 1, bool))
            return Answer(model.estimator.score_pairs(X, chain), {})
        return model.estimator.answer(X, context_of(model.estimator.method, samples, rows))

    count = _TRIED_CLIPS if samples.kind == "clips" else _TRIED
    stored = _restored(model, partial(answer, rows=spread(rows, count)), parts)
    rows = spread(rows, count)
    if not isinstance(samples.source, UserSource) or len(rows) < 2:
        return
    files, boxes = zip(*(samples.source.items[row] for row in rows), strict=True)
    context = context_of(model.estimator.method, samples, rows)
    fitted = answer(model, rows)
    expected = model.task.output_rows(fitted)

    def predicted(boxes: tuple[Box | None, ...] | None) -> tuple[list[Row], list[str]]:
        if model.task.scores_pairs:
            inputs = pairwise(gather(files, samples.kind, boxes))
            verdicts = [verdict(stored, pair, -np.inf, cores) for pair in inputs]
            return [(one.score,) for one in verdicts], [one.status for one in verdicts]
        answers = stored.rows(files, boxes, context, false_accept=1, jobs=cores)
        records = (dict(zip(stored.columns, row, strict=True)) for row in answers)
        main = [record for record in records if record["face"] in (1, None)]
        outputs = [tuple(record[name] for name in model.task.outputs) for record in main]
        return outputs, [record["status"] for record in main]

    # A training picture keeps its label under rather bad framing, but not its score.
    has_scores = fitted.scores is not None or model.task.scores_pairs
    scale = _range_of(expected) if fitted.scores is None else float(np.ptp(fitted.scores))
    given, statuses = predicted(boxes)
    share = _SHARE_OF_SCORES if has_scores else _SHARE_OF_VALUES
    differs = _differs(given, expected, share * scale)
    if differs.any():
        first = int(differs.argmax())
        contrast = f"{_format_row(given[first])} in place of {_format_row(expected[first])}"
        if statuses[first] != "ok":
            contrast = f"no answer ({statuses[first]})"
        raise InputError(
            f"The model wasn't written: on {differs.sum()} of {len(rows)} of its own training "
            f"files, `predict` would not answer as {model.estimator.method.name} was fitted to. "
            f"For {samples.names[rows[first]]}, it gives {contrast}. Either the files have "
            "changed, and fitting again will do, or the protocol's `source` doesn't repeat how "
            "it made its samples."
        )
    if any(boxes):
        tolerance = np.inf if has_scores else _SHARE_OF_VALUES_WITHOUT_BOX * scale
        given, statuses = predicted(None)
        _warn_if_boxes_are_needed(_differs(given, expected, tolerance), statuses)


def spread(rows: IntArray, count: int) -> IntArray:
    """Pick at most `count` rows at even steps, since data are often sorted by label."""
    return np.take(rows, np.linspace(0, len(rows) - 1, min(count, len(rows)), dtype=np.intp))


def context_of(method: Method, samples: Samples, rows: IntArray) -> Context | None:
    """Return the context of some samples, if the method's classifier takes one."""
    needed = method.classifier.needs_context
    return samples.context[rows] if samples.context and needed else None


def _restored(model: Model, answer: Callable[[Model], Answer], parts: Registry) -> Model:
    """Export and restore a model, and raise if a part leaves state out of its export."""
    try:
        header, arrays = store.export(model)
        if objects := [key for key, array in arrays.items() if array.dtype == object]:
            raise TypeError(f"{objects[0]} holds objects, and no numbers or text")
        copy = Model(**vars(store.restore(json.loads(json.dumps(header)), arrays, parts)))
        ours, theirs = answer(model), answer(copy)
        if ours.predicted.dtype.kind == "U":
            np.testing.assert_array_equal(ours.predicted, theirs.predicted)
        for a, b in ((ours.scores, theirs.scores), (ours.predicted, theirs.predicted)):
            if a is not None and b is not None and a.dtype.kind == "f":
                np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3)
    except Exception as error:
        cause = (
            "it answers differently" if isinstance(error, AssertionError) else describe_error(error)
        )
        raise InputError(
            f"{model.estimator.method.name} doesn't survive being stored ({cause}). A part whose "
            "state isn't plain arrays must override `export` and `restore`."
        ) from error
    return copy


def _range_of(rows: Sequence[Row]) -> float:
    """Return the widest range of any column of numbers."""
    columns = ([v for v in column if isinstance(v, float)] for column in zip(*rows, strict=True))
    return max((max(column) - min(column) for column in columns if column), default=0.0)


def _differs(given: Sequence[Row], expected: Sequence[Row], tolerance: float) -> BoolArray:
    """Tell which rows have no answer, other text, or a number that is `tolerance` off."""

    def same(ours: object, theirs: object) -> bool:
        if isinstance(ours, float) and isinstance(theirs, float):
            close = math.isclose(ours, theirs, rel_tol=1e-3, abs_tol=tolerance + 1e-3)
            return close or (math.isnan(ours) and math.isnan(theirs))
        return ours == theirs

    return np.array([not all(map(same, *pair)) for pair in zip(given, expected, strict=True)])


def _format_row(row: Row) -> str:
    known = (value for value in row if value is not None)
    return f"({', '.join(f'{v:.3g}' if isinstance(v, float) else str(v) for v in known)})"


def _warn_if_boxes_are_needed(differs: BoolArray, statuses: Sequence[str]) -> None:
    if differs.mean() > _SHARE_WITHOUT_BOX:
        lost = sum(status != "ok" for status in statuses)
        log.warning(
            f"Without their boxes, {differs.sum() - lost} of {len(statuses)} training pictures get "
            f"a clearly different answer, and {lost} get none. For the best results, give "
            "`predict` a manifest with boxes drawn like these."
        )
