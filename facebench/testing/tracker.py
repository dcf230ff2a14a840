"""The contract of a tracker."""

from collections.abc import Sequence
from operator import length_hint

import numpy as np
from sklearn.base import clone

from facebench.base.detection import Box, Detection, Detector, Tracker
from facebench.base.kinds import Pictures
from facebench.testing.clauses import identical, keeping, require
from facebench.testing.declarations import declared
from facebench.testing.detector import check_faces
from facebench.testing.lifecycle import check_reproducible

_FRAMES = 20
_SKIN = (200, 150, 120)


class PatchDetector(Detector):
    """Finds what is redder than it is blue, as only the patch in the check's clip is."""

    def detect(self, frame: Pictures) -> list[Detection]:
        rows, columns = np.nonzero(frame[..., 0] > frame[..., 2])
        if not len(rows):
            return []
        box = (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
        return [Detection(Box(*map(float, box)), 0.99)]


def check_tracker(part: Tracker | type[Tracker]) -> None:
    """Check a tracker on a clip of one moving patch, with a detector that never misses it.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    """
    tracker = declared(part, Tracker)
    frames = [_frame(number) for number in range(_FRAMES)]
    tracks = check_reproducible(tracker, lambda part: _track(clone(part), frames))
    require(
        tracker,
        len(tracks[-1]) == 1 and tracks[-1].keys() == tracks[-2].keys(),
        f"One face, found in all {_FRAMES} frames, must end as one track that keeps its number.",
    )
    _track(tracker, frames[::-1])
    require(
        tracker,
        identical(_track(tracker, frames), tracks),
        "`track` remembers an earlier clip. Keep its state in local variables.",
    )
    _track(tracker, [])
    require(
        tracker,
        not any(_track(tracker, [np.zeros_like(frames[0])] * 3)),
        "`track` gives a track in a clip without faces.",
    )


def _track(tracker: Tracker, frames: Sequence[Pictures]) -> list[dict[int, Detection]]:
    copies = [frame.copy() for frame in frames]
    camera, tracks, snapshots = iter(copies), [], []
    with keeping(tracker, "track", copies, "is drawn and cropped afterwards"):
        for faces in tracker.track(camera, PatchDetector()):
            tracks.append(faces)
            require(
                tracker,
                len(tracks) + length_hint(camera) == len(frames),
                "`track` must yield once for each frame, before it reads the next one.",
            )
            require(
                tracker,
                isinstance(faces, dict) and all(isinstance(number, int) for number in faces),
                "`track` must yield a dict of faces, by the whole number of their track.",
            )
            check_faces(tracker, "track", faces.values())
            snapshots.append(dict(faces))
    require(tracker, len(tracks) == len(frames), "`track` must yield once for each frame.")
    require(
        tracker,
        identical(tracks, snapshots),
        "`track` changes a dict that it has yielded. Yield a new one for each frame.",
    )
    return tracks


def _frame(number: int) -> Pictures:
    frame = np.full((120, 160, 3), (70, 80, 110), np.uint8)
    shading = np.random.default_rng(0).uniform(0.6, 1, (8, 8, 1)).repeat(5, 0).repeat(5, 1)
    frame[30 + number : 70 + number, 30 + 2 * number : 70 + 2 * number] = shading * _SKIN
    return frame
