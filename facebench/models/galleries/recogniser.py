"""The part of a video model that turns faces into features, and its training."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from facebench.base.aligner import Aligner
from facebench.base.detection import Detection, Detector
from facebench.base.kinds import FloatArray, Pictures, TextArray
from facebench.base.method import Branch
from facebench.base.naming import Calibrated, QualityWeighted
from facebench.base.online import OnlineClassifier, TemplateMaker
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.base.views import View
from facebench.datasets.scenes import Scene
from facebench.errors import InputError
from facebench.io.photos import Photo
from facebench.models.galleries.chains import read_recogniser
from facebench.models.galleries.templates import FaceTemplates, average_by_pose
from facebench.models.galleries.thresholds import impostor_moments
from facebench.pipeline.fitted import FittedClassifier, fit_representations, transform
from facebench.preprocessing.crops import crop_box
from facebench.preprocessing.pictures import make_aligner
from facebench.preprocessing.regions import Region, cut_view
from facebench.registry import Registry, record_of

_MIN_PEOPLE = 6
"""Enough to hold out pairs of people, and still learn from the rest."""

_FOLDS = 3
_DEFAULT_SIDE = 64


class TooFewPeopleError(InputError):
    """The training scenes suffice for a detector, but not for a recogniser."""


@dataclass(frozen=True)
class Recogniser:
    """Representations that turn faces into features, and a classifier that names them.

    Attributes
    ----------
    steps
        The representations, in order.
    classifier
        Unfitted. A `TrackIdentifier` fits a copy on the gallery.
    maker
        The part that decides how faces are cropped and averaged.
    aligner
        The one that the first step's view names, if any.
    impostor_moments : (n_sources, 3)
        For each source of training people, the mean of their impostor scores, and the variances
        between pairs of people and between poses. Empty unless it was trained.
    records
        How a loaded model's file describes the steps, which may have gained parameters since.
    """

    steps: tuple[Representation, ...]
    classifier: OnlineClassifier
    maker: TemplateMaker
    aligner: Aligner | None = None
    impostor_moments: FloatArray = field(default_factory=lambda: np.empty((0, 3)))
    records: tuple[Mapping[str, Any], ...] = ()

    @classmethod
    def from_chain(cls, chain: str, registry: Registry) -> Self:
        """Build an untrained recogniser.

        Parameters
        ----------
        chain
            Representations and an online classifier, joined by ``+``. Without a classifier, it
            gets the default one for embeddings.
        registry
            Where to look the names up.

        Returns
        -------
        Recogniser
        """
        if chain.rpartition("+")[2].strip().lower() in registry.names(Representation):
            chain = f"{chain}+{registry.default('embedding-tracks')}"
        method = read_recogniser(chain, registry)
        if not isinstance(method.classifier, OnlineClassifier):
            online = ", ".join(registry.names(OnlineClassifier))
            raise InputError(
                f"{chain} can't name faces frame by frame. End it in one of: {online}."
            )
        return cls.from_parts(method.branches[0].representations, method.classifier, registry)

    @classmethod
    def from_parts(
        cls, steps: tuple[Representation, ...], classifier: OnlineClassifier, registry: Registry
    ) -> Self:
        """Build a recogniser from its parts.

        Parameters
        ----------
        steps
            The representations, in order.
        classifier
            Unfitted.
        registry
            Where to look up the default template maker, and the first step's aligner.

        Returns
        -------
        Recogniser
            Without `impostor_moments`.
        """
        own = next((p for p in (*steps, classifier) if isinstance(p, TemplateMaker)), None)
        maker = own or registry.make(Part, registry.default("template-maker"))
        assert isinstance(maker, TemplateMaker)
        view = Branch(steps).view
        template = view.template if isinstance(view, View) else None
        return cls(steps, classifier, maker, make_aligner(template, registry) if template else None)

    @property
    def name(self) -> str:
        """The chain, as users write it."""
        return "+".join(part.name for part in self.parts())

    @property
    def learns(self) -> bool:
        """Whether any representation must be trained."""
        return any(step.learns != "nothing" for step in self.steps)

    @property
    def weighted(self) -> bool:
        """Whether faces are weighted by their quality, and not averaged by pose."""
        return isinstance(self.maker, QualityWeighted)

    @property
    def known_moments(self) -> FloatArray:
        """The `impostor_moments` or, without any, those that a `Calibrated` embedding brings."""
        last = self.steps[-1]
        brought = last.impostor_scores if isinstance(last, Calibrated) else {}
        if len(self.impostor_moments) or self.classifier.name not in brought:
            return self.impostor_moments
        mean, deviation = brought[self.classifier.name]
        return np.array([[mean, deviation**2, 0]])

    def difference_from(self, records: Sequence[Mapping[str, Any]]) -> str:
        """Say how a stored recogniser's features differ from this one's.

        Parameters
        ----------
        records
            Of each of its parts, none of which learns.

        Returns
        -------
        str
            Such as "hog, not lbp". Empty if the features are the same.
        """
        if (chain := "+".join(record["name"] for record in records)) != self.name:
            return f"{chain}, not {self.name}"
        for step, stored in zip(self.steps, records, strict=False):
            own = record_of(step)
            if own["fingerprint"] != stored["fingerprint"]:
                return f"other weights than this {step.name} has"
            for key, value in {**step.stored_defaults, **stored["parameters"]}.items():
                if (now := own["parameters"].get(key)) != value:
                    return f"{step.name}.{key}={value}, not {now}"
        return ""

    def parts(self) -> Iterator[Part]:
        """Iterate over the recogniser's parts.

        Yields
        ------
        Part
            The representations, then the classifier.
        """
        yield from self.steps
        yield self.classifier

    def trained(self, scenes: Sequence[Scene], detector: Detector) -> Self:
        """Fit the representations, and measure impostor scores on held-out people.

        Parameters
        ----------
        scenes
            Pictures with named faces. If no representation learns, they serve only the threshold
            for `unknown`, and may be too few for that.
        detector
            Already fitted.

        Returns
        -------
        Recogniser
            A fitted copy.
        """
        n_fixed = next((n for n, s in enumerate(self.steps) if s.learns != "nothing"), None)
        fixed = self.steps[:n_fixed]
        learning = self.steps[len(fixed) :]
        try:
            faces, sources = self._training_set(scenes, detector, fixed)
            moments = self._held_out_moments(learning, faces, sources)
        except TooFewPeopleError:
            if learning:
                raise
            return replace(self, impostor_moments=np.empty((0, 3)))
        fitted, _ = fit_representations(learning, faces.features, faces.people)
        return replace(self, steps=(*fixed, *fitted), impostor_moments=moments, records=())

    def describe(self, frame: Pictures, faces: Iterable[Detection]) -> FloatArray:
        """Extract the features of faces.

        Parameters
        ----------
        frame : (height, width, 3), RGB
        faces
            Found in that frame.

        Returns
        -------
        (n_faces, n_features)
        """
        crops = np.array([self.crop(frame, face) for face in faces])
        return self.features(crops) if len(crops) else np.empty((0, 0))

    def features(self, crops: Pictures) -> FloatArray:
        """Extract the features of cropped faces.

        Parameters
        ----------
        crops : (n_faces, height, width) or (n_faces, height, width, 3)
            From `crop`.

        Returns
        -------
        (n_faces, n_features)
        """
        return self.maker.normalise(transform(self.steps, crops))

    def templates(self, name: str, faces: Iterable[tuple[Pictures, Detection]]) -> FaceTemplates:
        """Make one person's templates.

        Parameters
        ----------
        name
            The person's name.
        faces
            Pairs of a (height, width, 3) RGB frame and the person's face in it.

        Returns
        -------
        FaceTemplates
            One for each pose cell that the faces reach or, with a `QualityWeighted` maker, for each
            face that has any quality.
        """
        if isinstance(self.maker, QualityWeighted):
            person, weighed = np.array([name]), []
            for frame, face in faces:
                if (quality := self.maker.quality(face)) > 0:
                    features, pose = self.describe(frame, [face]), [(face.yaw, face.pitch)]
                    weighed.append(FaceTemplates(person, features, np.array(pose), np.r_[quality]))
            return FaceTemplates.concatenate(weighed)
        rows = ((self.describe(frame, [face])[0], (face.yaw, face.pitch)) for frame, face in faces)
        return average_by_pose(name, rows, self.maker)

    def crop(self, frame: Pictures, face: Detection) -> Pictures:
        """Cut a face out as the first representation takes it.

        Parameters
        ----------
        frame : (height, width, 3), RGB
        face
            Found in that frame.

        Returns
        -------
        (rows, columns) or (rows, columns, 3)
        """
        view, box = Branch(self.steps).view, self.maker.region(face)
        if not isinstance(view, View):
            return crop_box(frame, box, _DEFAULT_SIDE)
        region = Region(box, face=face.box, roll=face.roll)
        return cut_view(Photo(frame), region, view, self.aligner)[0]

    def _training_set(
        self, scenes: Sequence[Scene], detector: Detector, steps: Sequence[Representation]
    ) -> tuple[FaceTemplates, TextArray]:
        """Return the training faces after the steps that learn nothing, and their sources."""
        rows = [
            (f"{source}/{person}", self.crop(frame, face), (face.yaw, face.pitch), source)
            for frame, face, person, source in self.maker.training_faces(scenes, detector)
        ]
        if (n_people := len({row[0] for row in rows})) < _MIN_PEOPLE:
            raise TooFewPeopleError(
                f"The training pictures show {n_people} named people more than once, and learning "
                f"to tell people apart takes {_MIN_PEOPLE}."
            )
        people, crops, poses, sources = map(np.array, zip(*rows, strict=True))
        return FaceTemplates(people, transform(steps, crops), poses, np.ones(len(rows))), sources

    def _held_out_moments(
        self, steps: Sequence[Representation], faces: FaceTemplates, sources: TextArray
    ) -> FloatArray:
        """Score people against each other, under steps that were fitted without them.

        Only people of one source are compared, since its light and backdrop make them more alike.
        """
        _, first, owner = np.unique(faces.people, return_index=True, return_inverse=True)
        folds = (np.argsort(np.argsort(sources[first], kind="stable")) % _FOLDS)[owner]
        scores: dict[str, list[FloatArray]] = {source: [] for source in sources}
        for fold in range(_FOLDS):
            training = faces[folds != fold]
            fitted, _ = fit_representations(steps, training.features, training.people)
            for source, found in scores.items():
                held = faces[(folds == fold) & (sources == source)]
                if len(set(held.people)) > 1:
                    features = self.maker.normalise(transform(fitted, held.features))
                    found += self._impostor_scores(replace(held, features=features))
        moments = [impostor_moments(found) for found in scores.values() if found]
        if not moments:
            raise TooFewPeopleError("No training source has enough people to hold out two.")
        return np.array(moments)

    def _impostor_scores(self, faces: FaceTemplates) -> list[FloatArray]:
        """Enrol everybody, and return the scores of each person's faces for each other person."""
        own = {person: faces[faces.people == person] for person in faces.people}
        gallery = FaceTemplates.concatenate(
            [
                average_by_pose(person, zip(rows.features, rows.poses, strict=True), self.maker)
                for person, rows in own.items()
            ]
        )
        fitted = self.fit_classifier(gallery)
        scores = fitted.decision_function(faces.features, faces.context)
        others = list(enumerate(fitted.classes_))
        return [scores[faces.people == p, k] for p in own for k, other in others if other != p]

    def fit_classifier(self, gallery: FaceTemplates) -> OnlineClassifier:
        """Fit a copy of the classifier on enrolled people.

        Parameters
        ----------
        gallery
            Their templates, made by this recogniser.

        Returns
        -------
        OnlineClassifier
            Its `classes_` are their names.
        """
        arguments = gallery.features, gallery.people, gallery.context
        fitted = FittedClassifier.fit(self.classifier, *arguments).classifier
        assert isinstance(fitted, OnlineClassifier)
        return fitted
