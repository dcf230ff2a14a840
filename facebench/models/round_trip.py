"""What `fit` tries on a few training samples before it writes a model."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from facebench._progress import log
from facebench.base.kinds import IntArray
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.errors import InputError, describe_error
from facebench.evaluation.features import spaced_rows
from facebench.models import store
from facebench.models.faces import find_faces, stack_faces
from facebench.models.inputs import gather
from facebench.models.model import Model
from facebench.models.prediction import acquire
from facebench.pipeline.estimator import ByView
from facebench.preprocessing.cropping.sets import UserSource
from facebench.registry import Registry

_TRIED, _TRIED_CLIPS = 24, 3

_CLEARLY_DIFFERENT = 0.1
"""How far a predicted number may move, as a fraction of the range of all of them."""

_MOST_NEEDING_BOXES = 0.2


def check_stored(
    model: Model,
    protocol: Protocol,
    samples: Samples,
    views: ByView,
    rows: IntArray,
    registry: Registry,
) -> None:
    """Raise `InputError` if a part leaves state out of its export, and warn if boxes are needed."""
    rows = rows[spaced_rows(len(rows), _TRIED_CLIPS if samples.kind == "clips" else _TRIED)]
    method, inputs = model.estimator.method, {view: X[rows] for view, X in views.items()}
    query = model.task.query(method, protocol, samples, Split(rows, rows))
    _check_export(model, lambda candidate: candidate.estimator.answer(inputs, query), registry)
    if isinstance(samples.source, UserSource):
        files, boxes = zip(*(samples.source.items[row] for row in rows), strict=True)
        if any(boxes):
            _warn_if_boxes_are_needed(model, files, inputs)


def _check_export(model: Model, answer: Callable[[Model], Any], registry: Registry) -> None:
    try:
        header, arrays = store.export(model)
        for name, array in arrays.items():
            if array.dtype == object:
                raise TypeError(f"{name} holds objects, and no numbers or text")
        copy = Model(**vars(store.restore(json.loads(json.dumps(header)), arrays, registry)))
        restored_answer = answer(copy)
        for field, expected in vars(answer(model)).items():
            restored = getattr(restored_answer, field)
            if isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
                np.testing.assert_allclose(expected, restored, rtol=1e-3, atol=1e-3)
            elif isinstance(expected, np.ndarray):
                np.testing.assert_array_equal(expected, restored)
    except Exception as error:
        differs = isinstance(error, AssertionError)
        cause = "it answers differently" if differs else describe_error(error)
        raise InputError(
            f"{model.estimator.method.name} doesn't survive being stored ({cause}). A part whose "
            "state isn't plain arrays must override `export` and `restore`."
        ) from error


def _warn_if_boxes_are_needed(model: Model, files: tuple[Any, ...], boxed: ByView) -> None:
    """Crop some training pictures without their boxes, and compare the answers."""
    estimator = model.estimator
    inputs = gather(files, estimator.kind, None)
    faces_by_file = [acquire(partial(find_faces, model), source).faces for source in inputs]
    has_face = np.array([bool(faces) for faces in faces_by_file])
    n_changed = 0
    if has_face.any() and hasattr(estimator, "predict"):
        expected = estimator.predict(boxed)
        predicted = estimator.predict(
            stack_faces(model, [faces[0] for faces in faces_by_file if faces])
        )
        changed = predicted != expected[has_face]
        if expected.dtype.kind == "f":
            tolerance = _CLEARLY_DIFFERENT * np.ptp(expected, axis=0).max()
            changed = np.abs(predicted - expected[has_face]) > tolerance
        n_changed = int(changed.reshape(len(changed), -1).any(axis=1).sum())
    n_unanswered = int(np.sum(~has_face))
    if n_changed + n_unanswered > _MOST_NEEDING_BOXES * len(files):
        log.warning(
            f"Without their boxes, {n_changed} of {len(files)} training pictures get a clearly "
            f"different prediction, and {n_unanswered} get none. For the best results, give "
            "`predict` a manifest with boxes drawn like these."
        )
