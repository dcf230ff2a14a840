"""The interfaces of the parts that name faces from a gallery, in photos and frame by frame."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from facebench._reprs import short_repr
from facebench.base.classifier import Classifier
from facebench.base.context import Context
from facebench.base.detection import Box, Detection, Detector
from facebench.base.kinds import Array, FloatArray, Kind, Pictures


class Follower:
    """Accumulates one track's scores. Its memory does not grow with the number of frames."""

    def update(
        self, features: FloatArray, pose: tuple[float, float], confidence: float
    ) -> FloatArray:
        """Add the next frame, and score the whole track up to it.

        Parameters
        ----------
        features : (n_features,)
        pose : yaw and pitch, in degrees
        confidence : the detector's, from 0 to 1

        Returns
        -------
        (n_classes,)
            In the order of ``classes_``; higher is likelier. Scores are averages over the frames,
            so that one threshold serves tracks of any length.
        """
        raise NotImplementedError


class OnlineClassifier(Classifier):
    """A classifier of clips whose prediction for a frame uses only that frame and earlier ones."""

    takes: ClassVar[tuple[Kind, ...]] = ("vectors",)
    tasks: ClassVar[tuple[str, ...]] = ("identity",)
    needs_context: ClassVar[bool] = True

    classes_: Array

    def fit(self, X: Array, y: Array, context: Context | None = None) -> Self:
        """Enrol the gallery.

        Parameters
        ----------
        X : (n_templates, n_features)
        y : (n_templates,)
            The people's names.
        context
            The pose of each template.

        Returns
        -------
        self
        """
        raise NotImplementedError

    def decision_function(self, X: Array, context: Context | None = None) -> FloatArray:
        """Score each frame as a `Follower` of its clip would.

        Parameters
        ----------
        X : (n_frames, n_features)
        context
            The pose, confidence, clip and number of each frame.

        Returns
        -------
        (n_frames, n_classes)
        """
        raise NotImplementedError

    def predict(self, X: Array, context: Context | None = None) -> Array:
        """Return the (n_frames,) labels with the highest `decision_function`."""
        return np.asarray(self.classes_[self.decision_function(X, context).argmax(axis=1)])

    def follow(self) -> Follower:
        """Start scoring a new track.

        Returns
        -------
        Follower
            With no frames seen yet.
        """
        raise NotImplementedError


@short_repr
class TrainingFace(NamedTuple):
    """A labelled face that a video model learns from.

    Attributes
    ----------
    frame : (height, width, 3), RGB
    face
        Its box and pose.
    person
        Unique within `source`.
    source
        The data set, as in `Scene.source`.
    """

    frame: Pictures
    face: Detection
    person: str
    source: str


class TemplateMaker:
    """A mixin for a part that decides how a video model turns faces into templates.

    The first part of the recogniser's chain that has this mixin decides. If none has it, the
    plugins' default "template-maker" does. These methods may read the part's parameters, but no
    learned state. The defaults suit a pretrained embedding: the detector's box, and one
    mean vector for each person.
    """

    def region(self, face: Detection) -> Box:
        """Choose the box to crop for a face.

        Parameters
        ----------
        face
            As the detector or the tracker returned it.

        Returns
        -------
        Box
            In the frame's pixels.
        """
        return face.box

    def normalise(self, features: FloatArray) -> FloatArray:
        """Normalise the representations' output, and means of it.

        Parameters
        ----------
        features : (n_faces, n_features)

        Returns
        -------
        (n_faces, n_features)
        """
        return features

    def pose_cell(self, pose: Sequence[float]) -> Hashable:
        """Group faces by pose.

        A person's faces in one cell are averaged into one template. A track's faces in one cell
        count as one observation in the threshold for `unknown`.

        Parameters
        ----------
        pose : (2,)
            Yaw and pitch in degrees, or NaN.

        Returns
        -------
        Hashable
            Equal for the poses of one cell.
        """
        return ()

    def training_faces(self, scenes: Sequence[Any], detector: Detector) -> Iterator[TrainingFace]:
        """Choose the faces on which representations are fitted, and impostors are scored.

        Parameters
        ----------
        scenes : sequence of `facebench.Scene`
        detector
            Already fitted.

        Yields
        ------
        TrainingFace
            By default every labelled face, in its annotated box.
        """
        for scene in (scene for scene in scenes if scene.people):
            frame = scene.frame()
            poses = np.full((len(scene.boxes), 2), np.nan) if scene.pose is None else scene.pose
            for box, (yaw, pitch), person in zip(scene.boxes, poses, scene.people, strict=False):
                yield TrainingFace(frame, Detection(box, 1.0, yaw, pitch), person, scene.source)


class QualityWeighted(TemplateMaker):
    """A `TemplateMaker` that weighs faces by their quality, and doesn't group them by pose.

    Each photo is a template, and so is each of a sample of a clip's faces. Along a track, a face is
    embedded every few frames. The classifier gets each face's quality as its confidence.
    """

    def quality(self, face: Detection) -> float:
        """Estimate how well a face shows who it is.

        Parameters
        ----------
        face
            As the detector or the tracker returned it.

        Returns
        -------
        float
            From 0, which skips the face, to 1.
        """
        return face.confidence


class Calibrated:
    """A mixin for a pretrained representation whose impostor scores were measured in advance.

    It can then tell strangers from the people of any gallery, without training data.
    """

    impostor_scores: ClassVar[Mapping[str, tuple[float, float] | Sequence[tuple[float, float]]]]
    """By the name of the online classifier that follows it: the mean and the standard deviation of
    the score of one person's photo for another person, who is enrolled from one photo.

    Give a second such pair for the upper tail among the people whom it finds most alike. The false
    accept rate of a small gallery then holds for them too."""
