"""The part of a video model that turns faces into features, and its training."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap, takewhile
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from facebench._reprs import short_repr
from facebench.base.aligner import Aligner
from facebench.base.detection import Detection, Detector
from facebench.base.kinds import FloatArray, Pictures, TextArray
from facebench.base.method import Branch
from facebench.base.online import Calibrated, OnlineClassifier, QualityWeighted, TemplateMaker
from facebench.base.part import Part
from facebench.base.representation import Representation
from facebench.base.views import View
from facebench.datasets.scenes import Scene
from facebench.errors import InputError
from facebench.io.photos import Photo
from facebench.models.galleries.templates import FaceTemplates, average_by_pose
from facebench.models.thresholds import impostor_moments
from facebench.pipeline.chains import read_method
from facebench.pipeline.compatibility import Problem
from facebench.pipeline.fitted import fit_representations, transform
from facebench.preprocessing.crops import crop_box
from facebench.preprocessing.pictures import make_aligner
from facebench.preprocessing.regions import Region, cut_view
from facebench.preprocessing.stored_finders import chain_of
from facebench.registry import Registry
from facebench.tasks.classification import Identity

_MIN_PEOPLE = 6
"""Enough to hold out pairs of people, and still learn from the rest."""

_FOLDS = 3
_DEFAULT_SIDE = 64


class TooFewPeopleError(InputError):
    """The training scenes suffice for a detector, but not for a recogniser."""


@short_repr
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
        last_name = chain.rpartition("+")[2].strip().lower()
        if last_name in registry.names(Representation):
            chain = f"{chain}+{registry.default('embedding-tracks')}"
        problem = Problem(Identity(), "pictures", has_context=True)
        method = read_method(chain, registry, problem)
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
        makers = [part for part in (*steps, classifier) if isinstance(part, TemplateMaker)]
        maker: Any = (
            makers[0] if makers else registry.make(Part, registry.default("template-maker"))
        )
        view = Branch(steps).view
        if isinstance(view, View) and view.template:
            return cls(steps, classifier, maker, make_aligner(view.template, registry))
        return cls(steps, classifier, maker)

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
        embedding = self.steps[-1]
        calibrations = embedding.impostor_scores if isinstance(embedding, Calibrated) else {}
        if len(self.impostor_moments) or self.classifier.name not in calibrations:
            return self.impostor_moments
        groups = np.reshape(calibrations[self.classifier.name], (-1, 2))
        return np.array([[mean, deviation**2, 0] for mean, deviation in groups])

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
        if chain_of(records) != self.name:
            return f"{chain_of(records)}, not {self.name}"
        for step, stored in zip(self.steps, records, strict=False):
            if step.fingerprint() != stored["fingerprint"]:
                return f"other weights than this {step.name} has"
            for parameter, stored_value in {**step.stored_defaults, **stored["parameters"]}.items():
                value = step.get_params().get(parameter)
                if value != stored_value:
                    return f"{step.name}.{parameter}={stored_value}, not {value}"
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
        fixed_steps = tuple(takewhile(lambda step: step.learns == "nothing", self.steps))
        learning_steps = self.steps[len(fixed_steps) :]
        try:
            faces, sources = self._training_set(scenes, detector, fixed_steps)
            moments = self._held_out_moments(learning_steps, faces, sources)
        except TooFewPeopleError:
            if learning_steps:
                raise
            return replace(self, impostor_moments=np.empty((0, 3)))
        fitted_steps, _ = fit_representations(learning_steps, faces.features, faces.people)
        steps = (*fixed_steps, *fitted_steps)
        return replace(self, steps=steps, impostor_moments=moments, records=())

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

        def describe(frame: Pictures, face: Detection) -> tuple[FloatArray, Sequence[float]]:
            return self.describe(frame, [face])[0], (face.yaw, face.pitch)

        if not isinstance(self.maker, QualityWeighted):
            return average_by_pose(name, starmap(describe, faces), self.maker)
        return FaceTemplates.concatenate(
            FaceTemplates.of_face(name, *describe(frame, face), quality)
            for frame, face in faces
            if (quality := self.maker.quality(face)) > 0
        )

    def crop(self, frame: Pictures | Photo, face: Detection) -> Pictures:
        """Cut a face out as the first representation takes it.

        Parameters
        ----------
        frame : (height, width, 3), RGB
            Or a `Photo`, which is decoded no larger than the face needs.
        face
            Found in that frame.

        Returns
        -------
        (rows, columns) or (rows, columns, 3)
        """
        view, box = Branch(self.steps).view, self.maker.region(face)
        photo = frame if isinstance(frame, Photo) else Photo(frame)
        if not isinstance(view, View):
            return crop_box(photo.pixels(colour=True), box, _DEFAULT_SIDE)
        region = Region(box, face=face.box, roll=face.roll)
        return cut_view(photo, region, view, self.aligner)[0]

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
                f"The training pictures show {n_people} named people more than once, and a "
                f"recogniser needs at least {_MIN_PEOPLE}."
            )
        people, crops, poses, sources = map(np.array, zip(*rows, strict=True))
        return FaceTemplates(people, transform(steps, crops), poses, np.ones(len(rows))), sources

    def _held_out_moments(
        self, steps: Sequence[Representation], faces: FaceTemplates, sources: TextArray
    ) -> FloatArray:
        """Score people against each other, under steps that were fitted without them.

        Only people of one source are compared, since its light and backdrop make them more alike.
        """
        _, first_rows, person_of_face = np.unique(
            faces.people, return_index=True, return_inverse=True
        )
        # Dealing the people out by source spreads each source evenly over the folds.
        turns = np.argsort(np.argsort(sources[first_rows], kind="stable"))
        folds = turns[person_of_face] % _FOLDS
        pairs_by_source: dict[str, list[FloatArray]] = {source: [] for source in sources}
        for fold in range(_FOLDS):
            training = faces[folds != fold]
            fitted_steps, _ = fit_representations(steps, training.features, training.people)
            for source, pairs in pairs_by_source.items():
                held_out = faces[(folds == fold) & (sources == source)]
                if len(set(held_out.people)) > 1:
                    features = self.maker.normalise(transform(fitted_steps, held_out.features))
                    pairs += self._impostor_scores(replace(held_out, features=features))
        moments = [impostor_moments(pairs) for pairs in pairs_by_source.values() if pairs]
        if not moments:
            raise TooFewPeopleError("No training source has enough people to hold out two.")
        return np.array(moments)

    def _impostor_scores(self, faces: FaceTemplates) -> list[FloatArray]:
        """Enrol everybody, and return the scores of each person's faces for each other person."""
        rows_of = {person: faces.people == person for person in faces.people}
        gallery = FaceTemplates.concatenate(
            average_by_pose(
                person, zip(faces.features[rows], faces.poses[rows], strict=True), self.maker
            )
            for person, rows in rows_of.items()
        )
        classifier = self.fit_classifier(gallery)
        scores = classifier.decision_function(faces.features, faces.context)
        return [
            scores[rows, column]
            for person, rows in rows_of.items()
            for column in np.flatnonzero(classifier.classes_ != person)
        ]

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
        classifier: OnlineClassifier = clone(self.classifier)
        classifier.fit(gallery.features, gallery.people, context=gallery.context)
        return classifier
