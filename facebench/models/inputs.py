"""Turns a model's inputs into samples: files, folders, manifests and arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from facebench._progress import log
from facebench.base.detection import Box
from facebench.base.kinds import Array, Kind, object_array
from facebench.base.views import View
from facebench.datasets.manifests import MANIFEST_SUFFIXES, read_picture_list
from facebench.errors import InputError, PluginError
from facebench.io.arrays import as_picture
from facebench.io.listing import entries, is_entered, is_hidden, is_picture
from facebench.io.videos import VIDEO_SUFFIXES
from facebench.models.store import ModelContents
from facebench.pipeline.estimator import ByView
from facebench.preprocessing.clips import read_frames
from facebench.preprocessing.cropping.cropper import NO_FACE, Aligners, Crop, FaceCropper

MAX_DEPTH = 32
OUT_OF_MEMORY = "there isn't enough memory to read it; shrink it"


@dataclass(frozen=True)
class Input:
    """One input before cropping, with its name."""

    name: str | int
    item: Path | Array
    box: Box | None = None

    fault: str = ""
    """Why a manifest's row can't be used."""


def gather(samples: Any, kind: Kind, boxes: Sequence[Box | None] | None) -> list[Input]:
    """List the samples among paths and arrays. Folders are searched, and other files skipped."""
    if isinstance(samples, str | PathLike) or _is_one_array(samples, kind):
        samples = [samples]
    found: list[Input] = []
    skipped: list[Path] = []
    for number, item in enumerate(samples):
        if not isinstance(item, str | PathLike):
            found.append(Input(number, np.asarray(item)))
        elif kind == "vectors":
            raise InputError(f"This model was fitted on vectors, and {item} is a file.")
        elif Path(item).suffix.lower() in MANIFEST_SUFFIXES and not Path(item).is_dir():
            if boxes is not None:
                raise InputError(f"{item} is a manifest. Put the boxes in it, and give no `boxes`.")
            found += [Input(*row) for row in read_picture_list(Path(item))]
        else:
            found += [Input(str(path), path) for path in _samples_in(Path(item), kind, skipped)]
    if skipped:
        log.info(f"Left out {len(skipped):,} hidden or other files, such as {skipped[0]}.")
    if not found:
        raise InputError(
            f"There are no {kind} to predict in {', '.join(map(str, samples)) or 'that'}."
        )
    if kind == "clips" and any(one.box for one in found):
        raise InputError("This model was fitted on clips, which take no boxes. Leave them out.")
    if boxes is None:
        return found
    if len(boxes) != len(found):
        raise InputError(f"There are {len(boxes)} boxes for {len(found)} pictures.")
    pairs = zip(found, boxes, strict=True)
    return [one if box is None else replace(one, box=Box(*box)) for one, box in pairs]


def crops_of(one: Input, model: ModelContents) -> list[Crop]:
    """Return each face in each of the method's views, the main one first, or why there is none."""
    if one.fault:
        return [Crop(None, one.fault)]
    if model.cropping is None:
        return [_vector(one, tuple(model.about["shape"]))]
    try:
        if model.estimator.kind == "pictures":
            return model.cropping.crop_all(one.item, one.box, model.views)
        return [_clip(one, model.cropping, model.views)]
    except MemoryError:
        return [Crop(None, OUT_OF_MEMORY)]


def stacked(crops: Sequence[Crop], model: ModelContents) -> ByView:
    """Join usable crops into what the model's estimator takes."""
    join: Any = object_array if model.estimator.kind == "clips" else np.stack
    return {
        view: join([crop.views[view] if isinstance(view, View) else crop.picture for crop in crops])
        for view in model.estimator.views
    }


def _vector(one: Input, shape: tuple[int, ...]) -> Crop:
    vector = np.asarray(one.item)
    sound = vector.shape == shape and np.isfinite(vector).all()
    return Crop(vector) if sound else Crop(None, f"it isn't a vector of {shape[0]} finite numbers")


def _clip(one: Input, cropper: FaceCropper, views: Aligners) -> Crop:
    try:
        frames = (
            read_frames(one.item)
            if isinstance(one.item, Path)
            else (as_picture(frame, colour=True) for frame in one.item)
        )
        crops = cropper.crop_clip(frames, views).values()
    except PluginError:
        raise
    except InputError as error:
        return Crop(None, str(error))
    if not crops:
        return Crop(None, NO_FACE)
    cuts = {view: np.stack([crop.views[view] for crop in crops]) for view in views}
    return Crop(np.array([crop.picture for crop in crops]), views=cuts)


def _is_one_array(samples: object, kind: Kind) -> bool:
    """Tell one sample from a stack. No picture is 4 pixels wide, so such an axis is colour."""
    if not isinstance(samples, np.ndarray) or samples.dtype.kind not in "biuf":
        return False
    axes = samples.ndim - (kind != "vectors" and samples.shape[-1] <= 4)
    return axes == {"vectors": 1, "clips": 3}.get(kind, 2)


def _samples_in(path: Path, kind: Kind, skipped: list[Path], depth: int = 0) -> Iterator[Path]:
    """A file that is named is always tried, so that it gets a row whatever it is."""
    if not path.is_dir():
        yield path
        return
    if depth > MAX_DEPTH:
        raise InputError(
            f"{path.parents[depth - 1]} has folders {depth} levels deep or more, past the limit "
            f"of {MAX_DEPTH}. Name the folders that hold the pictures."
        )
    listed = entries(path)
    if kind == "clips" and any(map(is_picture, listed)):
        yield path
        return
    for entry in listed:
        if entry.is_dir() and is_entered(entry, depth + 1):
            yield from _samples_in(entry, kind, skipped, depth + 1)
        elif is_picture(entry) if kind == "pictures" else _is_video(entry):
            yield entry
        else:
            skipped.append(entry)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not is_hidden(path)
