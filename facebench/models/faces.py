"""Turns an input into the samples that a fitted model takes: an array for each of its views."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facebench.base.kinds import Array, object_array
from facebench.base.views import View, ViewKey
from facebench.errors import InputError
from facebench.io.arrays import as_picture
from facebench.models.inputs import Input
from facebench.models.prediction import Face
from facebench.models.store import ModelContents
from facebench.pipeline.estimator import ByView
from facebench.preprocessing.clips import read_frames
from facebench.preprocessing.cropping.cropper import Crop


def find_faces(model: ModelContents, source: Input, most: int | None = None) -> list[Face]:
    """Crop the faces of an input, the main one first, or raise `InputError`."""
    views = model.estimator.views
    if model.cropping is None:
        vector, shape = np.asarray(source.item), tuple(model.about["shape"])
        if vector.shape != shape or not np.isfinite(vector).all():
            raise InputError(f"it isn't a vector of {shape[0]} finite numbers")
        return [Face(dict.fromkeys(views, vector))]

    if model.estimator.kind == "clips":
        if isinstance(source.item, Path):
            frames = read_frames(source.item)
        else:
            frames = (as_picture(frame, colour=True) for frame in source.item)
        crops = list(model.cropping.crop_clip(frames, model.views).values())
        clip = {view: np.array([_in_view(crop, view) for crop in crops]) for view in views}
        return [Face(clip)] if crops else []

    crops = model.cropping.crop_all(source.item, source.box, model.views)
    if crops[0].picture is None:
        raise InputError(crops[0].reason)
    return [Face({view: _in_view(crop, view) for view in views}, crop.box) for crop in crops[:most]]


def stack_faces(model: ModelContents, faces: Sequence[Face]) -> ByView:
    """Join faces into the input of the model's estimator."""
    join: Any = object_array if model.estimator.kind == "clips" else np.stack
    return {view: join([face.sample[view] for face in faces]) for view in model.estimator.views}


def _in_view(crop: Crop, view: ViewKey) -> Array | None:
    return crop.views[view] if isinstance(view, View) else crop.picture
