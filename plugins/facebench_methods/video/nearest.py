"""Li et al.'s tracker: a Kalman filter and a local search for each face, and scans for new ones."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from facebench import Detection, Detector, FloatArray, Pictures
from facebench.base import BoolArray
from facebench_methods.video.merging import overlaps
from facebench_methods.video.patches import integral_of
from facebench_methods.video.regions import Regions
from facebench_methods.video.track import Track

_REGION_INTERVAL = 4
"""While faces are followed, the frames between region scans: a moving camera marks everything."""


@dataclass(frozen=True)
class NearestTracker:
    """Gives a track whatever face is nearest. See `Kalman` for the parameters.

    New faces are sought where something of the colour of skin moves or stands out from the
    background. The whole frame is scanned at intervals, after a cut, and while a face is lost.
    """

    interval: int
    sure: float
    patience: int

    def track(
        self, frames: Iterable[Pictures], detector: Detector
    ) -> Iterator[dict[int, Detection]]:
        """Yield each frame's visible faces, by track ID."""
        regions, counter = Regions(), itertools.count(1)
        tracks: list[Track] = []
        numbers: dict[Track, int] = {}
        for index, frame in enumerate(frames):
            table, region = integral_of(frame), regions.update(frame)
            tracks = [] if region is None else self._advance(tracks, frame, table, detector)
            if region is None or index % self.interval == 0 or any(t.doubt for t in tracks):
                found = detector.detect(frame)
            elif not tracks or index % _REGION_INTERVAL == 0:
                found = detector.detect_within(frame, _without(region, tracks, frame))
            else:
                found = []
            for face in found:
                self._assign(face, tracks, table)
            numbers = {t: numbers.get(t) or next(counter) for t in tracks if t.started}
            yield {number: track.face for track, number in numbers.items() if track.visible}

    def _advance(
        self, tracks: list[Track], frame: Pictures, table: FloatArray, detector: Detector
    ) -> list[Track]:
        """Update the tracks on a frame, and return those that continue."""
        if not tracks:
            return []
        found = detector.search(frame, [track.expect(table) for track in tracks])
        for track, face in zip(tracks, found, strict=True):
            track.update(face, table)
        height, width = frame.shape[:2]
        kept: list[Track] = []
        # Where two tracks meet on one face, the one that was on a face more recently stays.
        for track in sorted(tracks, key=lambda track: (not track.started, track.doubt)):
            x, y, _ = track.window
            alive = track.doubt <= (self.patience if track.started else 0)
            doubled = any(_same_face(other.face, track.face) for other in kept)
            if alive and 0 <= x <= width and 0 <= y <= height and not doubled:
                kept.append(track)
        return kept

    def _assign(self, face: Detection, tracks: list[Track], table: FloatArray) -> None:
        """Assign a scan's detection to the uncertain track that it continues, or to a new one."""
        followed = any(not track.doubt and _same_face(track.face, face) for track in tracks)
        if followed or face.confidence < self.sure:
            return

        def distance(track: Track) -> float:
            x, y, side = track.window
            apart = math.dist((x, y), face.box.centre) / side
            return math.hypot(apart, math.log(face.box.side / side)) if track.doubt else math.inf

        nearest = min(tracks, key=distance, default=None)
        if nearest and distance(nearest) < 1:
            nearest.restart(face, table)
        else:
            tracks.append(Track(face, table, self.sure))


def _same_face(one: Detection, other: Detection) -> bool:
    return bool(overlaps(np.array([one.box]), np.array(other.box))[1][0] > 0.6)


def _without(region: BoolArray, tracks: list[Track], frame: Pictures) -> BoolArray:
    """Take the tracked heads out of a region of interest."""
    rows, columns = (np.indices(region.shape) + 0.5) * len(frame) / len(region)
    for x, y, side in (track.window for track in tracks):
        region = region & (np.hypot(columns - x, rows - y) > 0.8 * side)
    return region
