"""Tracking that keeps people apart: detections go to tracks by place and by appearance.

From frame to frame, a track takes only a detection that looks much as its face just did. Any other
starts a tracklet, which gets a lost track's number if their tones agree and no other's do.

- Detections are assigned optimally, by distance and by the correlation of a 16 × 16 template. A
  face may change about three times as much as it usually does.
- A new face gets a track once its detections add up to enough confidence: one of 0.96, or two of
  0.72. In the first frame of a shot, half as much suffices.
- If the detector misses a face, the template holds it for as many frames as earlier detections have
  earned, and 24 at most. So a hand that passed for a face is soon dropped.
- While a face is missing, or none is followed, the frame is scanned twice as often.
- At a cut between similar shots, only the tracks whose face has changed end.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from facebench import Box, Detection, Detector, FloatArray, Pictures
from facebench_methods.video.appearance import Look, sample
from facebench_methods.video.merging import group_boxes, overlaps
from facebench_methods.video.regions import CUT_CORRELATION, correlation
from facebench_methods.video.tracklet import Tracklet

_LEAST_CONFIDENCE = 0.15
_RECENT = 3
"""For this many frames, a face is expected to look as it did."""

_REACH, _REACH_A_FRAME, _MOST_REACH = 1.0, 0.1, 3.0
"""How far from its predicted place a face may be, in sides."""

_CROWDED, _SAME_FACE = 0.2, 0.6
"""The share of the smaller box at which two faces overlap, and at which they are one."""

_HIDDEN_COST = 2 / 3
"""What a frame behind another face is let off, so that a hidden track lasts three times as long."""

_SAME_TONES, _RIVAL_TONES = 1.4, 1.3
"""The largest distance of tones that resumes a track, and by what factor others must be farther."""

_FEW_LOOKS, _ENOUGH_LOOKS, _LONGEST_WAIT = 2, 6, 20
"""The clear frames that may resume a track, and those or any frames after which it is a new one."""

_THUMBNAIL = (18, 24)
_SUDDEN, _SUDDEN_TIMES_USUAL, _ADAPTATION = 0.2, 4, 0.2


@dataclass(frozen=True)
class AppearanceTracker:
    """See `Kalman` for the parameters."""

    interval: int
    sure: float
    patience: int

    def track(
        self, frames: Iterable[Pictures], detector: Detector
    ) -> Iterator[dict[int, Detection]]:
        """Yield each frame's visible faces, by track ID."""
        shots, numbers = _Shots(), itertools.count(1)
        tracks: list[Tracklet] = []
        scans = waited = 0
        for frame in frames:
            shots.update(frame)
            if shots.cut:
                tracks, scans = [], 0
            waited += 1
            scanning = shots.cut or shots.possible_cut or waited >= self._wait(tracks)
            for track in tracks:
                track.advance()
            recent = [track for track in tracks if track.missed <= _RECENT]
            expected = [track.expect(frame) for track in recent]
            faces = detector.detect_in_clip(frame, expected, scans if scanning else None)
            if scanning:
                scans, waited = scans + 1, 0
            spare = _continue(recent, frame, [Look(frame, face) for face in _distinct(faces)])
            if shots.possible_cut:  # between similar shots, which only a template outlasts
                tracks = [track for track in tracks if not track.missed]
            tracks += (
                Tracklet(look, self.sure, self.patience, opens_shot=shots.cut)
                for look in spare
                if look.face.confidence >= self.sure
            )
            _review(tracks)
            tracks = _numbered([track for track in tracks if self._lasts(track, frame)], numbers)
            yield {
                track.number: track.face for track in tracks if track.number and not track.missed
            }

    def _wait(self, tracks: Sequence[Tracklet]) -> int:
        """Return the frames from one scan to the next: fewer while a face is missing."""
        if any(track.missed == 1 for track in tracks):
            return 1
        settled = tracks and not any(track.missed for track in tracks)
        return self.interval if settled else self.interval // 2

    def _lasts(self, track: Tracklet, frame: Pictures) -> bool:
        (x, y), (height, width) = track.box.centre, frame.shape[:2]
        patience = self.patience if track.number else 0
        awaited = track.missed - _HIDDEN_COST * track.hidden <= patience
        return awaited and not track.disproven and 0 <= x <= width and 0 <= y <= height


class _Shots:
    """Tells whether the latest frame is a `cut`, or a `possible_cut`: a sudden change."""

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._previous: FloatArray = np.zeros(_THUMBNAIL)
        self._usual_change = 0.0

    def update(self, frame: Pictures) -> None:
        small = sample(frame, Box(0, 0, frame.shape[1], frame.shape[0]), *_THUMBNAIL).mean(axis=2)
        change = 1 - correlation(self._previous, small)
        self.cut = frame.shape != self._shape or change > 1 - CUT_CORRELATION
        self.possible_cut = change > _SUDDEN + _SUDDEN_TIMES_USUAL * self._usual_change
        if not self.cut:
            self._usual_change += _ADAPTATION * (change - self._usual_change)
        self._shape = frame.shape
        if np.ptp(small):  # or blank frames would hide a cut
            self._previous = small


def _distinct(faces: Sequence[Detection]) -> list[Detection]:
    """Keep the surest detection of each face."""
    faces = [face for face in faces if face.confidence >= _LEAST_CONFIDENCE]
    boxes = np.reshape([face.box for face in faces], (-1, 4))
    confidences = np.array([face.confidence for face in faces])
    return [faces[group[0]] for group in group_boxes(boxes, confidences)]


def _reach(track: Tracklet) -> float:
    return min(_REACH + _REACH_A_FRAME * track.missed, _MOST_REACH)


def _continue(tracks: Sequence[Tracklet], frame: Pictures, looks: Sequence[Look]) -> list[Look]:
    """Assign detections to tracks for the best total fit, and return those that are left."""
    gains = np.zeros((len(tracks), len(looks)))
    for (row, track), (column, look) in itertools.product(enumerate(tracks), enumerate(looks)):
        distance = track.distance_to(look.face.box) / _reach(track)
        if distance < 1 and (change := track.dissimilarity(look)) < 1:
            # Gains and not costs, so that two poor pairs don't displace a good one.
            gains[row, column] = (1 - change) * (1 - distance)
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    taken = {int(column): int(row) for row, column in pairs if gains[row, column]}
    for column, row in taken.items():
        tracks[row].take(frame, looks[column])
    visible = [track.box for track in tracks if not track.missed]
    for track in sorted(tracks, key=lambda track: track.missed):
        if track.missed and (overlap := _overlap(track.box, visible)) < _SAME_FACE:
            track.hold(frame, overlap > _CROWDED)
            visible += [] if track.missed else [track.box]
    spare = (look for column, look in enumerate(looks) if column not in taken)
    return [look for look in spare if _overlap(look.face.box, visible) < _SAME_FACE]


def _review(tracks: Sequence[Tracklet]) -> None:
    """Tell each track whether it is in a crowd, or hidden."""
    boxes = {track: track.box for track in tracks}
    for track, box in boxes.items():
        visible = [boxes[other] for other in tracks if other is not track and not other.missed]
        if track.missed:
            track.hidden += _overlap(box, visible) > 0
            continue
        behind = [
            boxes[other] for other in tracks if other.crowded and 0 < other.missed < track.age
        ]
        overlapped = _overlap(box, visible) > _CROWDED
        track.in_front = not overlapped and _overlap(box, behind) > 0
        track.crowded = overlapped or track.in_front
        track.remember()


def _overlap(box: Box, others: Sequence[Box]) -> float:
    """Return the largest area that a box shares with another, as a share of the smaller."""
    return float(overlaps(np.reshape(others, (-1, 4)), np.array(box))[1].max()) if others else 0.0


def _numbered(tracks: list[Tracklet], numbers: Iterator[int]) -> list[Tracklet]:
    """Give each proven tracklet a lost track's number or a new one, as soon as that is clear."""
    new = [track for track in tracks if not track.number]
    lost = [track for track in tracks if track.missed and len(track.tones)]
    near = np.array([[_may_resume(old, track) for old in lost] for track in new], dtype=bool)
    distances = np.full(near.shape, np.inf)
    for row, column in np.argwhere(near).tolist():
        if len(new[row].tones):
            distances[row, column] = lost[column].tones.distance_to(new[row].tones)
    resumed = []
    for row, track in enumerate(new):
        if not track.proven or (track.crowded and track.age < _ENOUGH_LOOKS):
            continue
        if not near[row].any():
            track.number = next(numbers)
            continue
        column = int(distances[row].argmin())
        least = distances[row, column]
        rivals = np.append(np.delete(distances[row], column), np.delete(distances[:, column], row))
        unrivalled = (rivals > _RIVAL_TONES * least).all()
        if track.clear >= _FEW_LOOKS and least < _SAME_TONES and unrivalled:
            track.resume(lost[column])
            resumed.append(lost[column])
        elif track.clear >= _ENOUGH_LOOKS or track.age >= _LONGEST_WAIT:
            track.number = next(numbers)
    return [track for track in tracks if track not in resumed]


def _may_resume(lost: Tracklet, new: Tracklet) -> bool:
    """A face that was there before, or that took the other's place at once, is someone else."""
    gap = lost.missed - new.age
    return gap > (0 if lost.crowded else 1) and lost.distance_to(new.box) < _reach(lost)
