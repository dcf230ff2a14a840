"""A fitted method with its own cropping, which predicts from whole pictures."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from facebench._execution.calls import attempt
from facebench._execution.resources import Resources
from facebench._progress import log, progress_bar
from facebench.base.classifier import Answer
from facebench.base.context import Context
from facebench.base.detection import Box
from facebench.errors import InputError
from facebench.models.inputs import OUT_OF_MEMORY, Input, crops_of, gather, stacked
from facebench.models.store import ModelContents, read_model, write_model
from facebench.models.strangers import FEWEST_PEOPLE, check_rate
from facebench.models.verification import Verdict, verdict
from facebench.preprocessing.cropping.cropper import Crop
from facebench.registry import registry

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 256
_PLACE = ("face", *Box._fields)


@dataclass(frozen=True)
class Model(ModelContents):
    """A fitted method with its cropping, from `facebench.fit` or `facebench.load_model`."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The fields of a row. `status` is "ok", or why there is no prediction."""
        return ("path", *self.task.outputs, "status", *_PLACE)

    def predict(
        self,
        samples: Any,
        *,
        boxes: Sequence[Box | None] | None = None,
        context: Context | None = None,
        false_accept: float | None = None,
        jobs: int | None = None,
    ) -> "pd.DataFrame":
        """Predict the target of each face in some pictures.

        Parameters
        ----------
        samples
            Files, folders, manifests, arrays, or one stack of arrays. A picture is (height, width)
            or (height, width, 3). An array's `path` is its index. A manifest needs the column
            `path`, and may have boxes.
        boxes
            For each picture, where its face is. A box replaces the model's own cropping.
        context
            For a classifier that needs each sample's pose and clip. Only main faces get rows.
        false_accept
            The fraction of unknown people's faces that may get a name. By default the rate given to
            `fit`, or 0.05. With 1, every face gets a name.
        jobs
            The number of cores to use. By default, all.

        Returns
        -------
        DataFrame
            A row for each face, and one for each picture without a prediction, with `columns`.
            `face` counts a picture's faces from 1, the main one. `x`, `y`, `width` and `height` are
            the pixels that were cropped, and are missing for a whole picture.
        """
        return as_frame(self.rows(samples, boxes, context, false_accept, jobs), self.columns)

    def rows(
        self,
        samples: Any,
        boxes: Sequence[Box | None] | None = None,
        context: Context | None = None,
        false_accept: float | None = None,
        jobs: int | None = None,
    ) -> Iterator[tuple[Any, ...]]:
        """Predict lazily, a batch at a time. Invalid arguments raise here, before any row.

        Parameters
        ----------
        samples, boxes, context, false_accept, jobs
            As for `predict`.

        Returns
        -------
        iterator of tuple
            The rows of `predict`, with values in the order of `columns`.
        """
        if self.task.scores_pairs:
            raise InputError("This model compares two photos. Use `verify` in place of `predict`.")
        threshold = self._threshold(false_accept)
        if self.estimator.method.classifier.needs_context and context is None:
            raise InputError(
                f"{self.estimator.method.name} needs each sample's pose and clip, which pictures "
                "don't carry. Pass `context` in Python, or use `facebench video`."
            )
        inputs = gather(samples, self.estimator.kind, boxes)
        return self._rows(inputs, context, threshold, Resources(jobs).cores)

    def verify(
        self, first: Any, second: Any, *, false_accept: float | None = None, jobs: int | None = None
    ) -> Verdict:
        """Tell whether two photos show one person, with a model fitted for verification.

        Parameters
        ----------
        first, second
            Each a file or an array. Of several faces, the main one is compared.
        false_accept
            The fraction of impostor pairs that may pass. By default, the rate given to `fit`.
        jobs
            The cores to use. By default, all.

        Returns
        -------
        Verdict
        """
        if not self.task.scores_pairs:
            raise InputError(
                f"This model was fitted for {self.task.name}. Use `predict`, or fit one with "
                "--task verification."
            )
        threshold = self._threshold(false_accept)
        inputs = gather([first, second], self.estimator.kind, None)
        return verdict(self, inputs, threshold, Resources(jobs).cores)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, for `load_model`.

        Parameters
        ----------
        path
            A new file, or an earlier model, which is kept if writing fails.
        """
        write_model(self, Path(path))

    def _rows(
        self, inputs: Sequence[Input], context: Context | None, threshold: float, cores: int
    ) -> Iterator[tuple[Any, ...]]:
        size = len(inputs) if context else _BATCH  # a clip's frames must stay together
        with (
            ThreadPoolExecutor(cores) as threads,
            progress_bar("Predicting", len(inputs)) as advance,
        ):
            for start in range(0, len(inputs), size):
                batch = inputs[start : start + size]
                made = self._crops(batch, threads)
                if context:
                    made = [crops[:1] for crops in made]
                faces = [crop for crops in made for crop in crops]
                usable = np.flatnonzero([crop.picture is not None for crop in faces])
                answers = iter(
                    self._answers(
                        [faces[i] for i in usable], context and context[usable], threshold, cores
                    )
                )
                for one, crops in zip(batch, made, strict=True):
                    for face, crop in enumerate(crops, 1):
                        if crop.picture is None:
                            yield (
                                one.name,
                                *[None] * len(self.task.outputs),
                                crop.reason,
                                *[None] * len(_PLACE),
                            )
                        else:
                            box = [None] * 4 if crop.box is None else map(round, crop.box)
                            yield one.name, *next(answers), "ok", face, *box
                advance(len(batch))

    def _crops(self, batch: Sequence[Input], threads: ThreadPoolExecutor) -> list[list[Crop]]:
        made = list(threads.map(lambda one: crops_of(one, self), batch))
        # Another thread's picture may have taken the memory, so each of these is tried alone.
        return [
            crops_of(one, self) if crops[0].reason == OUT_OF_MEMORY else crops
            for one, crops in zip(batch, made, strict=True)
        ]

    def _answers(
        self, crops: list[Crop], context: Context | None, threshold: float, cores: int
    ) -> Iterable[Sequence[Any]]:
        if not crops:
            return []
        X = stacked(crops, self)
        answer: Answer = attempt(
            self.estimator.method.name, (self.estimator.answer, X, context), cores
        )
        if self.strangers is None:
            return self.task.output_rows(answer)
        labels, scores = self.strangers.decide(answer, threshold)
        return zip(labels.tolist(), scores.tolist(), strict=True)

    def _threshold(self, false_accept: float | None) -> float:
        check_rate(false_accept)
        if false_accept not in (None, 1) and not self.task.labels_are_people:
            log.warning(f"--false-accept changes nothing for {self.task.name}.")
        rate = self.about["false_accept"] if false_accept is None else false_accept
        if not self.task.labels_are_people or rate == 1:
            return -np.inf
        if self.strangers is None:
            cause = (
                "This model can't tell strangers apart: that takes a classifier with scores, and "
                f"at least {FEWEST_PEOPLE} people to fit on."
            )
            if false_accept is not None:
                raise InputError(f"{cause} Leave --false-accept out.")
            log.warning(f"{cause} Every face gets a name.")
            return -np.inf
        if rate < self.strangers.lowest_rate:
            log.warning(
                "The model saw too few strangers to vouch for a false accept rate "
                f"under {self.strangers.lowest_rate:.2g}, and {rate:g} is asked for."
            )
        return self.strangers.threshold(rate)


def as_frame(rows: Iterable[tuple[Any, ...]], columns: Sequence[str]) -> "pd.DataFrame":
    """Collect the rows of a prediction, whose faces and boxes are whole numbers or missing."""
    import pandas as pd

    return pd.DataFrame(list(rows), columns=list(columns)).astype(dict.fromkeys(_PLACE, "Int64"))


def load_model(path: str | PathLike[str], plugins: Iterable[str | PathLike[str]] = ()) -> Model:
    """Open a model.

    Parameters
    ----------
    path
        A file of `facebench.fit` or `Model.save`, from this or an earlier version.
    plugins
        The files of any parts that aren't installed.

    Returns
    -------
    Model
    """
    return Model(**vars(read_model(Path(path), registry(map(Path, plugins)))))
