"""One face, as Li et al.'s tracker follows it from frame to frame."""

from dataclasses import replace

from facebench import Box, Detection, FloatArray
from facebench_methods.video.motion import FaceFilter, best_match, template_at
from facebench_methods.video.patches import boxes_of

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
        self.filter = FaceFilter(face)
        self._detection = face
        self._seen(face.confidence, table)

    @property
    def started(self) -> bool:
        """Whether the detector has been sure enough, for long enough."""
        return self.proof >= min(_PROOF, 0.75 * (1 - self.sure))

    @property
    def window(self) -> FloatArray:
        """The centre's x and y, and the side."""
        return self.filter.window

    @property
    def face(self) -> Detection:
        """The filtered box and pose, with the key points of this frame's detection, if any."""
        return self.filter.smoothed(replace(self._detection, confidence=self.confidence))

    def expect(self, table: FloatArray) -> Box:
        """Advance to a new frame, and return where to search in it."""
        self.filter.predict()
        self._match, self._correlation = best_match(table, self._template, self.window)
        window = self._match if self._correlation >= _GUIDING_CORRELATION else self.window
        return Box(*boxes_of(window[None])[0].tolist())

    def update(self, found: Detection | None, table: FloatArray) -> None:
        """Take the search's result or, if the detector sees no face, the template's match."""
        self.doubt += 1
        self._detection = replace(self._detection, keypoints=())
        if found and found.confidence >= _LEAST_CONFIDENCE:
            self.filter.correct(found)
            self._detection = found
            self._seen(found.confidence, table)
        elif self._correlation >= _HOLDING_CORRELATION:
            self.filter.correct_centre(*self._match[:2])
            self._seen(found.confidence if found else 0.0, table)
        else:
            self.visible = False

    def _seen(self, confidence: float, table: FloatArray) -> None:
        self.visible, self.confidence = True, confidence
        self._template: FloatArray = template_at(table, self.window)
        if confidence >= self.sure:
            self.doubt = 0
            self.proof += confidence - self.sure
