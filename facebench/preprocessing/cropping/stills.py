"""Telling a set of separate photos from video, one frame at a time.

A frame jumps if its size differs from the previous frame's, or if their grey thumbnails correlate
under 0.9. A clip is a set of photos if it has at most 4 frames, or if at least half of its frames
jump and no track lasts 12 frames. Each clip is judged on its own.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from facebench.base.kinds import FloatArray, Pictures
from facebench.preprocessing.crops import crop_picture

_FEW_FRAMES = 4
"""A clip this short is over before a track has started, or soon after."""

_LONG_TRACK = 12
"""The frames of a track that show a clip to be video, however fast it moves."""

_THUMBNAIL = (18, 24)
_CONTINUOUS = 0.9
"""The least correlation of successive frames of video. A tracker's limit for a cut is far lower,
and passes many photos of one person."""


class Continuity:
    """Counts the frames of a clip that jump, which is to be unlike the frame before.

    Video jumps at its cuts, and a set of photos nearly everywhere.
    """

    def __init__(self) -> None:
        self._frames = self._jumps = 0
        self._jumped = False
        self._track_lengths: Counter[int] = Counter()
        self._shape: tuple[int, ...] = ()
        self._previous: FloatArray = np.zeros(_THUMBNAIL)

    @property
    def are_stills(self) -> bool:
        """Whether the frames so far are very few, or jump half of the time with no long track."""
        jumpy = 2 * self._jumps >= self._frames - 1
        return self._frames <= _FEW_FRAMES or (jumpy and not self._followed)

    @property
    def may_be_still(self) -> bool:
        """Whether the latest frame is worth a search of its own."""
        return self.are_stills or (self._jumped and not self._followed)

    def update(self, frame: Pictures, tracks: Iterable[int]) -> None:
        """Take the next frame and the IDs of its tracks. A blank frame is like any of its size."""
        self._track_lengths.update(tracks)
        if self._followed:
            return
        small = crop_picture(frame, _THUMBNAIL).mean(axis=2)
        small -= small.mean()
        norms = np.linalg.norm(small) * np.linalg.norm(self._previous)
        unlike = bool(np.vdot(small, self._previous) < _CONTINUOUS * norms)
        self._jumped = self._frames > 0 and (unlike or frame.shape != self._shape)
        self._frames += 1
        self._jumps += self._jumped
        self._shape, self._previous = frame.shape, small

    @property
    def _followed(self) -> bool:
        return max(self._track_lengths.values(), default=0) >= _LONG_TRACK
