"""A gallery: the people who can be named in photos and video, and its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from facebench._archive import Migrations, is_archive, read_archive, write_archive
from facebench._execution.resources import Resources
from facebench._files import check_replaceable
from facebench._progress import log
from facebench.base.detection import Box
from facebench.errors import InputError
from facebench.models.galleries.matching import Matcher
from facebench.models.galleries.photos import COLUMNS, named_faces
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.video_model import VideoModel, assign, recogniser_of
from facebench.models.inputs import gather
from facebench.models.model import as_frame
from facebench.models.strangers import FALSE_ACCEPT, check_rate
from facebench.pipeline.parameters import Assignments
from facebench.registry import Registry

if TYPE_CHECKING:
    import pandas as pd

KIND, _VERSION = "gallery", 2
_MIGRATIONS: Migrations = {1: lambda header: header | {"parts": None, "weighted": False}}
"""Version 1 always had a trained model, and templates of equal weight."""

NOBODY = "Nobody is enrolled in the gallery, so every face is unknown."


@dataclass(frozen=True)
class Gallery:
    """Enrolled people, with a record of what made their features.

    Attributes
    ----------
    model_digest
        The `VideoModel.digest` of the model that they were enrolled with.
    templates
        Their features. A gallery holds no pictures.
    parts
        The `VideoModel.records` of that model, if none of its parts learns. The gallery then needs
        no model file.
    """

    model_digest: str
    templates: FaceTemplates
    parts: Mapping[str, Any] | None = None

    columns: ClassVar[tuple[str, ...]] = COLUMNS
    """The fields of a row of `predict`."""

    @property
    def people(self) -> list[str]:
        """The names, in the order of enrolment."""
        return list(dict.fromkeys(self.templates.people.tolist()))

    @property
    def made_by(self) -> str:
        """What made the features, in words."""
        if self.parts is None:
            return f"a trained model with the digest {self.model_digest[:8]}"
        return _chain(self.parts["recogniser"])

    @property
    def finder(self) -> str | None:
        """The chain of the detector and the tracker that it was started with, if it has `parts`."""
        return None if self.parts is None else _chain(self.parts["finder"])

    def model(
        self, finder: str | None = None, set: Assignments = (), registry: Registry | None = None
    ) -> VideoModel:
        """Rebuild the model of the gallery's pretrained parts, or raise `InputError`.

        Parameters
        ----------
        finder
            ``detector[+tracker]``, in place of the one that the gallery was started with.
        set
            New values for the detector or the tracker, by "part.parameter".
        registry
            Where to look the parts up. By default, among the installed ones.

        Returns
        -------
        VideoModel
        """
        if self.parts is None:
            raise InputError(
                "The gallery was made with a model of `facebench video train`. Give that model "
                "too, as `--model MODEL` or as `predict MODEL PICTURES --gallery GALLERY`."
            )
        try:
            model = VideoModel.from_records(self.parts, registry, finder)
        except InputError as error:
            raise InputError(f"The gallery of {self.made_by} can't be used. {error}") from None
        assign(list(model.parts()), set)
        self.check(model)
        return model

    def check(self, model: VideoModel, name: str = "The gallery") -> None:
        """Raise `InputError` unless a model makes the features that the gallery holds.

        Parameters
        ----------
        model
            The model that is about to use the gallery. With pretrained parts, its detector and its
            tracker may be any.
        name
            What the error message calls the gallery.
        """
        if self.parts is None:
            if self.model_digest != model.digest:
                raise InputError(
                    f"{name} was made with another model, and its features mean nothing to this "
                    "one. Use that model, or enrol the people again in a new gallery."
                )
        elif difference := recogniser_of(model).difference_from(self.parts["recogniser"]):
            raise InputError(
                f"{name} was made with {difference}, and their features can't be compared. Leave "
                "--model, --recogniser and its --set out, or enrol the people in a new gallery."
            )

    def predict(
        self,
        samples: Any,
        model: VideoModel | None = None,
        *,
        boxes: Sequence[Box | None] | None = None,
        false_accept: float | None = None,
        jobs: int | None = None,
    ) -> "pd.DataFrame":
        """Name each face in some photos.

        Parameters
        ----------
        samples, boxes, jobs
            As for `Model.predict`.
        model
            The one that the people were enrolled with. By default, that of `model`.
        false_accept
            The fraction of strangers' faces that may get a name: 0.05 by default. With 1, no face
            is `unknown`.

        Returns
        -------
        DataFrame
            As from `Model.predict`, with `columns`. The box is the detector's.
        """
        return as_frame(self.rows(samples, model, boxes, false_accept, jobs), self.columns)

    def rows(
        self,
        samples: Any,
        model: VideoModel | None = None,
        boxes: Sequence[Box | None] | None = None,
        false_accept: float | None = None,
        jobs: int | None = None,
    ) -> Iterator[tuple[Any, ...]]:
        """Predict lazily, a batch at a time. Invalid arguments raise here, before any row.

        Parameters
        ----------
        samples, model, boxes, false_accept, jobs
            As for `predict`.

        Returns
        -------
        iterator of tuple
            The rows of `predict`, with values in the order of `columns`.
        """
        check_rate(false_accept)
        model, matcher = model or self.model(), None
        self.check(model)
        if len(self.templates):
            matcher = Matcher(recogniser_of(model), self.templates, false_accept or FALSE_ACCEPT)
        else:
            log.warning(NOBODY)
        inputs = gather(samples, "pictures", boxes)
        return named_faces(inputs, model, matcher, Resources(jobs).cores)

    def save(self, path: Path | str) -> None:
        """Write the gallery.

        Parameters
        ----------
        path
            A new file, or an earlier gallery, which is kept if writing fails.
        """
        check_replaceable(Path(path), KIND, lambda file: is_archive(file, KIND))
        header = {"model": self.model_digest, "parts": self.parts, "weighted": True}
        # Replacing a link would leave a removed person in the file that it points to.
        file = Path(path).resolve() if Path(path).is_symlink() else Path(path)
        write_archive(file, KIND, _VERSION, header, vars(self.templates))

    @classmethod
    def load(cls, path: Path | str, model: VideoModel | None = None) -> Self:
        """Read a gallery, or raise `InputError` if it is damaged or doesn't suit the model.

        Parameters
        ----------
        path
            A file from `enroll` or `save`, of this or an earlier version.
        model
            If given, the gallery is checked against it.

        Returns
        -------
        Gallery
        """
        header, arrays = read_archive(Path(path), KIND, _VERSION, _MIGRATIONS)
        try:
            count = len(arrays["people"])
            if not header["weighted"]:
                arrays["weights"] = np.ones(count)
            gallery = cls(header["model"], FaceTemplates(**arrays), header["parts"])
            named = gallery.parts is None or bool(gallery.finder and gallery.made_by)
            whole = named and all(len(array) == count for array in arrays.values())
        except (KeyError, TypeError):
            whole = False
        if not whole:
            raise InputError(f"{path} is damaged: a part of the gallery is missing.")
        if model:
            gallery.check(model, str(path))
        return gallery


def _chain(records: Sequence[Mapping[str, Any]]) -> str:
    return "+".join(record["name"] for record in records)
