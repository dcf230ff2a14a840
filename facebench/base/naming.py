"""Mixins for the parts that name faces from a gallery by their embeddings."""

from collections.abc import Mapping
from typing import ClassVar

from facebench.base.detection import Detection
from facebench.base.online import TemplateMaker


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

    impostor_scores: ClassVar[Mapping[str, tuple[float, float]]]
    """By the name of the online classifier that follows it: the mean and the standard deviation of
    the score of one person's photo for another person, who is enrolled from one photo."""
