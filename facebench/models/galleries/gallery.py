"""A gallery: the people who can be named in photos and video, and its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from facebench._archive import Migrations, check_destination, read_archive, restoring, write_archive
from facebench._execution.calls import attempt
from facebench._execution.resources import Resources
from facebench._progress import log
from facebench.base.detection import Box, Detection
from facebench.errors import InputError, listed
from facebench.io.photos import Photo
from facebench.models.galleries.matching import Matcher
from facebench.models.galleries.recogniser import Recogniser
from facebench.models.galleries.templates import FaceTemplates
from facebench.models.galleries.video_model import VideoModel, assign, recogniser_of
from facebench.models.inputs import Input, gather
from facebench.models.prediction import FACE_COLUMNS, Face, Row, as_frame, predict_rows
from facebench.models.thresholds import FALSE_ACCEPT, UNKNOWN, check_rate
from facebench.pipeline.parameters import Assignments
from facebench.preprocessing.cropping.cropper import FaceCropper
from facebench.preprocessing.stored_finders import chain_of
from facebench.registry import Registry

if TYPE_CHECKING:
    import pandas as pd

KIND, _VERSION = "gallery", 2
_MIGRATIONS: Migrations = {1: lambda header: header | {"parts": None, "weighted": False}}
"""Version 1 always had a trained model, and templates of equal weight."""

_BATCH_SIZE = 64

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

    columns: ClassVar[tuple[str, ...]] = ("path", "label", "score", "status", *FACE_COLUMNS)
    """The fields of a row of `predict`."""

    def __repr__(self) -> str:
        return f"<Gallery of {listed(self.people) or 'nobody'}>"

    @property
    def people(self) -> list[str]:
        """The names, in the order of enrolment."""
        return list(dict.fromkeys(self.templates.people.tolist()))

    @property
    def made_by(self) -> str:
        """What made the features, in words."""
        if self.parts is None:
            return f"a trained model with the digest {self.model_digest[:8]}"
        return chain_of(self.parts["recogniser"])

    @property
    def finder(self) -> str | None:
        """The chain of the detector and the tracker that it was started with, if it has `parts`."""
        return None if self.parts is None else chain_of(self.parts["finder"])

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
                    f"{name} was made with another model, so this model can't use its templates. "
                    "Use that model, or enrol the people again in a new gallery."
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
    ) -> Iterator[Row]:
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
        model = model or self.model()
        self.check(model)
        recogniser, matcher = recogniser_of(model), None
        if len(self.templates):
            matcher = Matcher(recogniser, self.templates, false_accept or FALSE_ACCEPT)
        else:
            log.warning(NOBODY)
        cores = Resources(jobs).cores
        return predict_rows(
            gather(samples, "pictures", boxes),
            partial(_find_faces, model),
            partial(_name_faces, recogniser, matcher, cores),
            n_outputs=2,
            batch_size=_BATCH_SIZE,
            cores=cores,
        )

    def save(self, path: Path | str) -> None:
        """Write the gallery.

        Parameters
        ----------
        path
            A new file, or an earlier gallery, which is kept if writing fails.
        """
        path = Path(path)
        check_destination(path, KIND)
        header = {"model": self.model_digest, "parts": self.parts, "weighted": True}
        # Replacing a link would leave a removed person in the file that it points to.
        file = path.resolve() if path.is_symlink() else path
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
        with restoring(Path(path)):
            n_templates = len(arrays["people"])
            if not header["weighted"]:
                arrays["weights"] = np.ones(n_templates)
            gallery = cls(header["model"], FaceTemplates(**arrays), header["parts"])
            lacks_parts = gallery.finder == "" or not gallery.made_by
            if lacks_parts or any(len(array) != n_templates for array in arrays.values()):
                raise ValueError("a part of the gallery is missing")
        if model:
            gallery.check(model, str(path))
        return gallery


def _find_faces(model: VideoModel, source: Input) -> list[Face]:
    """Detect the faces of a photo, unless it comes with a box, and crop them."""
    photo = Photo(source.item)
    if source.box:
        detections = [Detection(source.box, 1.0)]
    else:
        detections = FaceCropper(detector=model.finder.detector).faces_in(photo, everyone=True)
    recogniser = recogniser_of(model)
    return [
        Face(recogniser.crop(photo, face), face.box, (face.yaw, face.pitch), face.confidence)
        for face in detections
    ]


def _name_faces(
    recogniser: Recogniser, matcher: Matcher | None, cores: int, photos: Sequence[Sequence[Face]]
) -> Iterator[tuple[str, np.float32 | None]]:
    """Yield the name and the score of each face of some photos."""
    crops = [face.sample for faces in photos for face in faces]
    if matcher is None:
        yield from [(UNKNOWN, None)] * len(crops)
        return
    all_features = iter(attempt(recogniser.name, (recogniser.features, np.array(crops)), cores))
    for faces in photos:
        matches = []
        for face in faces:
            features = next(all_features)
            scores = matcher.scores(face.pose, features, face.confidence)
            matches.append(matcher.match(scores, features))
        for name, match in zip(matcher.resolve_conflicts(matches), matches, strict=True):
            yield name, np.float32(match.score)
