"""Turns an input into the samples that a fitted model takes: an array for each of its views."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from facebench.base.kinds import Array, object_array
from facebench.base.views import View, ViewKey
from facebench.errors import InputError
from facebench.io.arrays import as_picture
from facebench.io.photos import Photo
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

    photo, cropper, aligners = Photo(source.item), model.cropping, model.views
    regions = cropper.regions(photo, source.box, everyone=most != 1)[:most]
    # Once a small picture is decoded in colour, its grey needs no decoding.
    ordered: list[Any] = sorted(views, key=lambda view: not getattr(view, "colour", False))
    return [
        Face(
            {view: cropper.cut(photo, region, view, aligners.get(view)) for view in ordered},
            region.box,
        )
        for region in regions
    ]


def stack_faces(model: ModelContents, faces: Sequence[Face]) -> ByView:
    """Join faces into the input of the model's estimator."""
    join: Any = object_array if model.estimator.kind == "clips" else np.stack
    return {view: join([face.sample[view] for face in faces]) for view in model.estimator.views}


def _in_view(crop: Crop, view: ViewKey) -> Array | None:
    return crop.views[view] if isinstance(view, View) else crop.picture
