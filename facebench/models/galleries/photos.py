"""Naming the faces in photos from a gallery."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from facebench._execution.calls import attempt
from facebench._progress import progress_bar
from facebench.base.detection import Box, Detection
from facebench.base.kinds import FloatArray, Pictures
from facebench.errors import InputError, PluginError
from facebench.io.photos import Photo
from facebench.models.galleries.matching import Match, Matcher
from facebench.models.galleries.video_model import VideoModel, recogniser_of
from facebench.models.inputs import OUT_OF_MEMORY, Input
from facebench.models.strangers import UNKNOWN
from facebench.preprocessing.cropping.cropper import NO_FACE, FaceCropper
from facebench.preprocessing.pictures import cause_of

COLUMNS = ("path", "label", "score", "status", "face", *Box._fields)

_BATCH = 64


def named_faces(
    inputs: Sequence[Input], model: VideoModel, matcher: Matcher | None, cores: int
) -> Iterator[tuple[Any, ...]]:
    """Yield a row of `COLUMNS` for each face, and one for each picture without any."""
    recogniser = recogniser_of(model)
    with ThreadPoolExecutor(cores) as threads, progress_bar("Predicting", len(inputs)) as advance:
        for start in range(0, len(inputs), _BATCH):
            batch = inputs[start : start + _BATCH]
            found = list(threads.map(partial(_faces_in, model), batch))
            crops = [crop for faces in found if not isinstance(faces, str) for _, crop in faces]
            call = recogniser.features, np.array(crops)
            features = iter(attempt(recogniser.name, call, cores) if crops else ())
            for one, faces in zip(batch, found, strict=True):
                if isinstance(faces, str):
                    yield one.name, None, None, faces, *[None] * 5
                    continue
                answers = _answers([(face, next(features)) for face, _ in faces], matcher)
                for number, ((face, _), answer) in enumerate(zip(faces, answers, strict=True), 1):
                    yield one.name, *answer, "ok", number, *map(round, face.box)
            advance(len(batch))


def _answers(
    faces: Sequence[tuple[Detection, FloatArray]], matcher: Matcher | None
) -> Sequence[tuple[str, np.float32 | None]]:
    """Return the name and the score of each face of one picture."""
    if matcher is None:
        return [(UNKNOWN, None)] * len(faces)
    matches = []
    for face, row in faces:
        scores = matcher.classifier.follow().update(row, (face.yaw, face.pitch), face.confidence)
        matches.append(Match(matcher.name(scores), scores.max(), row))
    names = matcher.resolve_conflicts(matches)
    return [(name, np.float32(match.score)) for name, match in zip(names, matches, strict=True)]


def _faces_in(model: VideoModel, one: Input) -> list[tuple[Detection, Pictures]] | str:
    """Return each face with its crop, the main one first, or why there is none."""
    if one.fault:
        return one.fault
    try:
        picture = Photo(one.item).pixels(colour=True)
        if one.box:
            faces = [Detection(one.box, 1.0)]
        else:
            faces = FaceCropper(detector=model.finder.detector).locate(picture, everyone=True)
        return [(face, recogniser_of(model).crop(picture, face)) for face in faces] or NO_FACE
    except PluginError:
        raise
    except InputError as error:
        return cause_of(error)
    except MemoryError:
        return OUT_OF_MEMORY
