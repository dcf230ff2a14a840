"""One face, followed from frame to frame."""

from dataclasses import replace

import numpy as np

from facebench import Box, Detection, FloatArray
from facebench_methods.video.motion import KalmanFilter, best_match, template_at
from facebench_methods.video.patches import boxes_of

# Each is for x and y (in sides of the face), the logarithm of the side, yaw and pitch (in degrees).
_ACCELERATION = np.array([0.04, 0.04, 0.01, 4.0, 3.0])
_ERROR = np.array([0.02, 0.02, 0.04, 5.0, 5.0])

_LEAST_CONFIDENCE = 0.15
"""The confidence that suffices where a face was in the previous frame."""

_GUIDING_CORRELATION = 0.6
_HOLDING_CORRELATION = 0.8
_PROOF = 0.3
"""A track starts once its confidences have exceeded `sure` by this much in all."""


class Track:
    """A face's filter, its latest appearance, and the confidence in it."""

    def __init__(self, face: Detection, table: FloatArray, sure: float) -> None:
        self.sure = sure
        self.proof = 0.0

        self.doubt = 0
        """Frames since the detector was last sure."""

        self.restart(face, table)

    def restart(self, face: Detection, table: FloatArray) -> None:
        """Put the track on a face that a scan has found."""
        self.filter = KalmanFilter(_measured(face), _scaled(_ERROR, face.box.side))
        self._detection = face
        self._seen(face.confidence, table)

    @property
    def started(self) -> bool:
        """Whether the detector has been sure enough, for long enough."""
        return self.proof >= min(_PROOF, 0.75 * (1 - self.sure))

    @property
    def window(self) -> FloatArray:
        """The centre's x and y, and the side."""
        x, y, log_side = self.filter.values[:3]
        return np.array([x, y, np.exp(log_side)])

    @property
    def face(self) -> Detection:
        """The filtered box and pose, with the key points of this frame's detection, if any."""
        yaw, pitch = np.clip(self.filter.values[3:], -90, 90).tolist()
        box, confidence = _box(self.window), self.confidence
        return replace(self._detection, box=box, confidence=confidence, yaw=yaw, pitch=pitch)

    def expect(self, table: FloatArray) -> Box:
        """Advance to a new frame, and return where to search in it."""
        self.filter.predict(_scaled(_ACCELERATION, self.window[2]))
        self._match, self._correlation = best_match(table, self._template, self.window)
        return _box(self._match if self._correlation >= _GUIDING_CORRELATION else self.window)

    def update(self, found: Detection | None, table: FloatArray) -> None:
        """Take the search's result or, if the detector sees no face, the template's match."""
        noise = _scaled(_ERROR, self.window[2])
        self.doubt += 1
        self._detection = replace(self._detection, keypoints=())
        if found and found.confidence >= _LEAST_CONFIDENCE:
            self.filter.correct(_measured(found), noise / found.confidence)
            self._detection = found
            self._seen(found.confidence, table)
        elif self._correlation >= _HOLDING_CORRELATION:
            self.filter.correct(np.array([*self._match[:2], np.nan, np.nan, np.nan]), noise)
            self._seen(found.confidence if found else 0.0, table)
        else:
            self.visible = False

    def _seen(self, confidence: float, table: FloatArray) -> None:
        self.visible, self.confidence = True, confidence
        self._template: FloatArray = template_at(table, self.window)
        if confidence >= self.sure:
            self.doubt = 0
            self.proof += confidence - self.sure


def _measured(face: Detection) -> FloatArray:
    return np.array([*face.box.centre, np.log(face.box.side), face.yaw, face.pitch])


def _scaled(noise: FloatArray, side: float) -> FloatArray:
    return noise * (side, side, 1, 1, 1)


def _box(window: FloatArray) -> Box:
    return Box(*boxes_of(window[None])[0].tolist())
