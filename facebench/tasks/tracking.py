"""Tracking faces through whole frames. The protocol runs the method, and defines the metrics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from facebench.base.context import Context
from facebench.base.detection import Detector, Finder, Tracker
from facebench.base.head import Head
from facebench.base.kinds import Array
from facebench.base.method import Method
from facebench.base.metrics import Prediction
from facebench.base.protocol import Protocol
from facebench.base.samples import Samples, Split
from facebench.base.task import Task
from facebench.pipeline.parameters import name_of


def finder_of(method: Method) -> Finder:
    """Return the detector and any tracker of a method for tracking."""
    parts: Sequence[Any] = method.head_parts
    return Finder(method.name, *parts)


class DetectorHead(Head):
    """A detector. It is trained once for all the tasks, trackers and protocols that use it.

    Its query is a function that takes a `Finder` and the test scenes, and returns the answer.

    Parameters
    ----------
    detector
    """

    is_slow_to_fit = True

    def __init__(self, detector: Detector) -> None:
        self.detector = detector

    def fit(self, features: Sequence[Array], y: Array, context: Context | None = None) -> Self:
        self.detector = self.detector.fit(list(features[0]))
        return self

    def answer(self, features: Sequence[Array], query: Any = None) -> Any:
        return query(Finder(name_of(self.detector), self.detector), features[0])

    def uses_threads(self, query: Any = None) -> bool:
        return query is None and self.detector.threaded


class FaceTracking(Task):
    """Where each face goes in a clip. A method is a detector, and perhaps a tracker."""

    name = "tracking"
    title = "Tracking"
    roles = (Detector, Tracker)
    optional_roles = (Tracker,)

    def head(self, method: Method) -> Head:
        return DetectorHead(finder_of(method).detector)

    def training_targets(self, samples: Samples, split: Split) -> Array:
        """Give no targets, since a scene carries its own boxes."""
        return np.empty((len(samples), 0))

    def query(self, method: Method, protocol: Protocol, samples: Samples, split: Split) -> Any:
        return partial(_evaluate, protocol, finder_of(method).tracker)

    def record(self, answer: Prediction, samples: Samples, split: Split) -> Prediction:
        return answer


def _evaluate(
    protocol: Protocol, tracker: Tracker | None, finder: Finder, scenes: Array
) -> Prediction:
    return protocol.evaluate(replace(finder, tracker=tracker), scenes)
