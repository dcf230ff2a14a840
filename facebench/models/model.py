"""A fitted method with its own cropping, which predicts from whole pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facebench._execution.calls import attempt
from facebench._execution.resources import Resources
from facebench._progress import log
from facebench.base.context import Context
from facebench.base.detection import Box
from facebench.base.pairs import Pairs
from facebench.errors import InputError
from facebench.models.faces import find_faces, stack_faces
from facebench.models.inputs import gather
from facebench.models.margins import FEWEST_PEOPLE
from facebench.models.prediction import FACE_COLUMNS, OK, Face, Row, acquire, as_frame, predict_rows
from facebench.models.store import ModelContents, read_model, write_model
from facebench.models.thresholds import check_rate
from facebench.pipeline.pair_scores import PairScorer
from facebench.registry import registry

if TYPE_CHECKING:
    import pandas as pd

_BATCH_SIZE = 256


class Verdict(NamedTuple):
    """A model's answer for two photos. Unless `status` is "ok", the other fields are None.

    Attributes
    ----------
    score
        Higher is more alike. Scores compare within one model only.
    same
        Whether the score passes the threshold for the false accept rate.
    false_accept
        The fraction of held-out impostor pairs that scored at least as high, and never less than
        one in the number of held-out pairs of people.
    status
        "ok", or why there is no answer.
    """

    score: float | None
    same: bool | None
    false_accept: float | None
    status: str


@dataclass(frozen=True)
class Model(ModelContents):
    """A fitted method with its cropping, from `facebench.fit` or `facebench.load_model`."""

    def __repr__(self) -> str:
        method, n_samples = self.estimator.method.name, self.about["samples"]
        return f"<Model for {self.task.name}: {method}, fitted on {n_samples:,} samples>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The fields of a row. `status` is "ok", or why there is no prediction."""
        return ("path", *self.task.outputs, "status", *FACE_COLUMNS)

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
    ) -> Iterator[Row]:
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
        if isinstance(self.estimator.fitted_.head, PairScorer):
            raise InputError(
                f"This model was fitted for {self.task.name}. Use `verify` in place of `predict`."
            )
        rate, method = self._checked_rate(false_accept), self.estimator.method
        if method.classifier.needs_context and context is None:
            raise InputError(
                f"{method.name} needs each sample's pose and clip, which pictures don't carry. "
                "Pass `context` in Python, or use `facebench video`."
            )
        inputs, cores = gather(samples, self.estimator.kind, boxes), Resources(jobs).cores
        return predict_rows(
            inputs,
            partial(find_faces, self, most=1 if context else None),
            partial(self._answer_faces, context=context, false_accept=rate, cores=cores),
            n_outputs=len(self.task.outputs),
            batch_size=len(inputs) if context else _BATCH_SIZE,  # a clip's frames stay together
            cores=cores,
        )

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
        if not isinstance(self.estimator.fitted_.head, PairScorer):
            raise InputError(
                f"This model was fitted for {self.task.name}. Use `predict`, or fit one with "
                "--task verification."
            )
        assert self.threshold is not None
        rate = self._checked_rate(false_accept)
        inputs = gather([first, second], self.estimator.kind, None)
        if len(inputs) != 2:
            raise InputError(f"verify takes two samples, and was given {len(inputs):,}.")
        main_faces = []
        for source in inputs:
            faces, status = acquire(partial(find_faces, self), source)
            if not faces:
                return Verdict(None, None, None, f"{source.name}: {status}")
            if len(faces) > 1:
                log.warning(
                    f"{source.name} shows {len(faces)} faces. The largest and most "
                    "central one is compared."
                )
            main_faces.append(faces[0])
        pair = Pairs(np.array([0]), np.array([1]), np.array([True]))
        call = self.estimator.score_pairs, stack_faces(self, main_faces), pair
        score = float(attempt(self.estimator.method.name, call, Resources(jobs).cores)[0])
        is_same = score > self.threshold.at(rate)
        return Verdict(score, is_same, self.threshold.false_accept(score), OK)

    def threshold_at(self, false_accept: float | None = None) -> float | None:
        """Return the score that a match must exceed.

        Parameters
        ----------
        false_accept
            By default, the rate given to `fit`.

        Returns
        -------
        float or None
            None if the model has no threshold, as for ages and poses.
        """
        return self.threshold.at(self._checked_rate(false_accept)) if self.threshold else None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, for `load_model`.

        Parameters
        ----------
        path
            A new file, or an earlier model, which is kept if writing fails.
        """
        write_model(self, Path(path))

    def _answer_faces(
        self,
        photos: Sequence[Sequence[Face]],
        *,
        context: Context | None,
        false_accept: float,
        cores: int,
    ) -> Iterable[Sequence[Any]]:
        X = stack_faces(self, [face for faces in photos for face in faces])
        if context:
            context = context[np.flatnonzero([len(faces) for faces in photos])]
        answer = attempt(self.estimator.method.name, (self.estimator.answer, X, context), cores)
        if self.threshold is None:
            return self.task.output_rows(answer)
        labels, scores = self.threshold.decide(answer, false_accept)
        return zip(labels.tolist(), scores.tolist(), strict=True)

    def _checked_rate(self, requested: float | None) -> float:
        """Return the false accept rate to use, and warn if the model can't keep to it."""
        check_rate(requested)
        rate: float = requested or self.about["false_accept"]
        if rate == 1:
            return rate
        if not self.task.labels_are_people:
            if requested:
                log.warning(f"--false-accept changes nothing for {self.task.name}.")
        elif self.threshold is None:
            cause = (
                "This model can't recognise that a face is a stranger's. That needs a classifier "
                f"with scores, and at least {FEWEST_PEOPLE} people to fit on."
            )
            if requested:
                raise InputError(f"{cause} Leave --false-accept out.")
            log.warning(f"{cause} Every face gets a name.")
        elif rate < self.threshold.lowest_rate:
            log.warning(
                f"The false accept rate may be as high as {self.threshold.lowest_rate:.2g}, and "
                f"not {rate:g}, since the model was fitted on too few people. Fit it on more."
            )
        return rate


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
