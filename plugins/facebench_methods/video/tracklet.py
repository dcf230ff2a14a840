"""One face, with what it has looked like and how sure it is to be a face."""

import math
from dataclasses import replace

from facebench import Box, Detection, Pictures
from facebench_methods.video.appearance import Look, Tones
from facebench_methods.video.motion import FaceFilter

_NEUTRAL = 0.8
"""The share of `sure` at which a confidence speaks neither for nor against a face."""

# A change is one minus a correlation. Its limit follows the face's usual change in a frame, which
# is far larger in dim or shaky footage.
_FIRST_CHANGE, _ADAPTATION = 0.12, 0.2
_LEAST_LIMIT, _TIMES_USUAL, _MOST_LIMIT = 0.08, 3, 0.7
_GUIDING_CHANGE, _HOLDING_CHANGE = 0.4, 0.25

_UNCOVERED = 0.4
"""A face that changes by less than this share of the limit is not being covered."""

_NEAR, _NEAR_IN_CROWD = 0.4, 0.25
"""How far a detection may lie from the template's match, in sides."""

_TONE_INTERVAL = 3


class Tracklet:
    """A face that has been followed without a break. It may go on with an earlier one's number.

    A detector draws one box around two faces that overlap, and that box slides from one to the
    other. So in a crowd the template says where the face is, and a detection only confirms it.
    """

    def __init__(self, look: Look, sure: float, patience: int, *, opens_shot: bool) -> None:
        self._sure, self._patience = sure, patience
        self._filter, self._look = FaceFilter(look.face), look
        self._usual_change = _FIRST_CHANGE
        self._evidence = 0.0
        # No earlier frame can speak for a face that a shot opens with, so it needs half as much.
        self._needed_evidence = 0.5 if opens_shot else 1.0
        self._seen(look.face)

        self.number: int | None = None
        self.tones = Tones()
        self.age = 0
        """The frames since its first."""
        self.missed = 0
        """The frames since it was last visible."""
        self.hidden = 0
        """How many of those it may have spent behind another face."""
        self.crowded = False
        """Whether another face, visible or hidden, overlapped it when it was last visible."""
        self.in_front = False
        """Whether all such faces were hidden."""
        self.clear = 0
        """The frames in which it was detected, outside any crowd."""

    @property
    def face(self) -> Detection:
        """The latest detection, with the filtered box and pose."""
        return self._filter.smoothed(self._detection)

    @property
    def box(self) -> Box:
        """Where it is, or is predicted to be."""
        return self._filter.box

    @property
    def proven(self) -> bool:
        """Whether the detector has been sure enough, for long enough."""
        return self._evidence >= self._needed_evidence

    @property
    def disproven(self) -> bool:
        """Whether doubtful frames have used up what sure ones earned."""
        return self._evidence <= 0

    def advance(self) -> None:
        """Go on to the next frame."""
        self._filter.predict()
        self.age += 1
        self.missed += 1

    def expect(self, frame: Pictures) -> Detection:
        """Return the face at the place to search: where its template fits, or as predicted."""
        self._match, self._match_change = self._look.seek(frame, self.box)
        guided = self._match_change <= _GUIDING_CHANGE
        return replace(self.face, box=self._match) if guided else self.face

    def distance_to(self, box: Box) -> float:
        """Return how far a box is from the predicted one, in sides, with its change of scale."""
        own = self.box
        apart = math.dist(own.centre, box.centre) / own.side
        return math.hypot(apart, math.log(box.side / own.side))

    def dissimilarity(self, look: Look) -> float:
        """Return the change to a look, where 1 is the most that this face is expected to make."""
        off = math.dist(look.face.box.centre, self._match.centre) / self._match.side
        if self.crowded:
            return self._match_change / self._limit if off < _NEAR_IN_CROWD else math.inf
        at_match = self._match_change if off < _NEAR else math.inf
        return min(self._look.change_to(look), at_match) / self._limit

    def take(self, frame: Pictures, look: Look) -> None:
        """Continue with a detection."""
        if self.crowded:
            self._follow_template(frame, look.face)
            return
        change = self.dissimilarity(look) * self._limit
        self._usual_change += _ADAPTATION * (change - self._usual_change)
        self._filter.correct(look.face)
        self._look = look
        self._seen(look.face)

    def hold(self, frame: Pictures, overlapped: bool) -> None:
        """Continue without a detection, if `expect` has found the template again."""
        limit = _UNCOVERED * self._limit if overlapped else self._limit
        if self._match_change < min(limit, _HOLDING_CHANGE):
            self._follow_template(frame, replace(self._detection, confidence=0.0, keypoints=()))

    def resume(self, lost: "Tracklet") -> None:
        """Go on as a lost track."""
        self.number, self.age, self.tones = lost.number, lost.age, lost.tones
        self._usual_change = lost._usual_change

    def remember(self) -> None:
        """End a frame in which it is visible. In a crowd, it may show another face's tones."""
        if not self.crowded and self._detection.confidence:
            if self.number is None or self.clear % _TONE_INTERVAL == 0:
                self.tones.add(self._look)
            self.clear += 1

    @property
    def _limit(self) -> float:
        return min(_LEAST_LIMIT + _TIMES_USUAL * self._usual_change, _MOST_LIMIT)

    def _follow_template(self, frame: Pictures, face: Detection) -> None:
        self._filter.correct_centre(*self._match.centre)
        # A face that is being covered changes faster, and must not learn what covers it.
        if (self.in_front and face.confidence) or self._match_change < _UNCOVERED * self._limit:
            self._look = Look(frame, replace(face, box=self._match))
        self._seen(face)

    def _seen(self, face: Detection) -> None:
        """A frame without a detection costs 1, so a track is held for `patience` frames at most."""
        self._detection, self.missed, self.hidden = face, 0, 0
        gain = face.confidence / (_NEUTRAL * self._sure) - 1
        self._evidence = min(self._evidence + gain, max(self._patience, 1))
