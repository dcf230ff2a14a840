"""Detecting faces in whole pictures. The protocol runs the method, and defines the metrics."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from facebench.base.context import Context
from facebench.base.detection import Detector, Finder, Tracker
from facebench.base.head import Head
from facebench.base.kinds import Array
from facebench.base.method import Method
from facebench.base.metrics import Prediction
from facebench.base.part import Part
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.pipeline.parameters import name_of


def finder_of(method: Method) -> Finder:
    """Return the detector and any tracker of a method for detection or tracking."""
    parts: Sequence[Any] = method.head_parts
    return Finder(method.name, *parts)


class _Search(NamedTuple):
    """How a fitted detector is to be run on the test scenes."""

    protocol: Protocol
    tracker: Tracker | None


class DetectorHead(Head):
    """A detector. It is trained once for all the trackers and protocols that use it."""

    is_slow_to_fit = True

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def fit(self, features: Sequence[Array], y: Array, context: Context | None = None) -> Self:
        self.detector = self.detector.fit(list(features[0]))
        return self

    def answer(self, features: Sequence[Array], query: Any = None) -> Prediction:
        search: _Search = query
        finder = Finder(name_of(self.detector), self.detector, search.tracker)
        return search.protocol.evaluate(finder, features[0])

    def uses_threads(self, query: Any = None) -> bool:
        return query is None and self.detector.threaded


class FaceDetection(Task):
    """Where the faces are in a picture. A method is one detector."""

    name = "detection"
    title = "Detection"
    roles: ClassVar[tuple[type[Part], ...]] = (Detector,)

    def head(self, method: Method) -> Head:
        return DetectorHead(finder_of(method).detector)

    def training_targets(self, samples: Samples, split: Split) -> Array:
        """Give no targets, since a scene carries its own boxes."""
        return np.empty((len(samples), 0))

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> _Search:
        return _Search(protocol, finder_of(method).tracker)

    def record(self, answer: Prediction, samples: Samples, split: Split) -> Prediction:
        return answer


class FaceTracking(FaceDetection):
    """Where each face goes in a clip. A method is a detector, and perhaps a tracker."""

    name = "tracking"
    title = "Tracking"
    roles = (Detector, Tracker)
    optional_roles = (Tracker,)
