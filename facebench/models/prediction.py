"""The one loop from photos to answers, which serves fitted models and galleries."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from facebench._progress import progress_bar
from facebench.base.detection import Box
from facebench.errors import InputError, PluginError
from facebench.models.inputs import Input
from facebench.preprocessing.cropping.cropper import NO_FACE
from facebench.preprocessing.pictures import cause_of

if TYPE_CHECKING:
    import pandas as pd

OK = "ok"
FACE_COLUMNS = ("face", *Box._fields)
_OUT_OF_MEMORY = "there isn't enough memory to read it; shrink it"

Row: TypeAlias = tuple[Any, ...]


class Face(NamedTuple):
    """A face of a photo, cropped as one model needs it."""

    sample: Any
    box: Box | None = None
    """Where it lies in the photo. None if the whole input is the sample."""

    pose: tuple[float, float] = (math.nan, math.nan)
    """The detector's yaw and pitch, if the model uses them."""

    confidence: float = 1.0


class Acquisition(NamedTuple):
    """The faces of one input, the main one first. Without any, `status` gives the reason."""

    faces: Sequence[Face]
    status: str


FindFaces: TypeAlias = Callable[[Input], Sequence[Face]]
"""Crops the faces of an input, and raises `InputError` if it can't be used."""

AnswerFaces: TypeAlias = Callable[[Sequence[Sequence[Face]]], Iterable[Sequence[Any]]]
"""Takes the faces of each input of a batch, and gives the outputs for one face after another."""


def predict_rows(
    inputs: Sequence[Input],
    find_faces: FindFaces,
    answer_faces: AnswerFaces,
    *,
    n_outputs: int,
    batch_size: int,
    cores: int,
    title: str = "Predicting",
) -> Iterator[Row]:
    """Yield a row for each face, and one for each failure to acquire.

    A row holds the input's name, the outputs, the status, and the `FACE_COLUMNS`.
    """
    with ThreadPoolExecutor(cores) as threads, progress_bar(title, len(inputs)) as advance:
        for start in range(0, len(inputs), batch_size):
            batch = inputs[start : start + batch_size]
            acquisitions = list(threads.map(partial(acquire, find_faces), batch))
            for index, acquisition in enumerate(acquisitions):
                # Another thread's photo may have taken the memory, so this one is tried alone.
                if acquisition.status == _OUT_OF_MEMORY:
                    acquisitions[index] = acquire(find_faces, batch[index])
            faces_by_input = [faces for faces, _ in acquisitions]
            outputs = iter(answer_faces(faces_by_input) if any(faces_by_input) else ())
            for source, (faces, status) in zip(batch, acquisitions, strict=True):
                if not faces:
                    yield source.name, *[None] * n_outputs, status, *[None] * len(FACE_COLUMNS)
                for number, face in enumerate(faces, 1):
                    box = [None] * 4 if face.box is None else map(round, face.box)
                    yield source.name, *next(outputs), status, number, *box
            advance(len(batch))


def acquire(find_faces: FindFaces, source: Input) -> Acquisition:
    """Find the faces of one input. A bad input gives a reason, so it costs only its own row."""
    if source.fault:
        return Acquisition([], source.fault)
    try:
        faces = find_faces(source)
    except PluginError:
        raise
    except InputError as error:
        return Acquisition([], cause_of(error))
    except MemoryError:
        return Acquisition([], _OUT_OF_MEMORY)
    return Acquisition(faces, OK if faces else NO_FACE)


def as_frame(rows: Iterable[Row], columns: Sequence[str]) -> "pd.DataFrame":
    """Collect the rows of a prediction, whose faces and boxes are whole numbers or missing."""
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    return frame.astype(dict.fromkeys(FACE_COLUMNS, "Int64"))
