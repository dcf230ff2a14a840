"""The context of samples: their pose, and their place in a clip."""

from dataclasses import dataclass

from facebench._reprs import short_repr
from facebench.base.kinds import FloatArray, IntArray


@short_repr
@dataclass(frozen=True)
class Context:
    """What is known of each sample besides its picture, for a classifier that asks for it."""

    pose: FloatArray
    """(n, 2): yaw and pitch, as given or as estimated."""

    confidence: FloatArray
    """(n,): the detector's, from 0 to 1."""

    clip: IntArray
    """(n,): equal for the frames of one clip. A still picture is a clip of its own."""

    frame: IntArray
    """(n,): the index in the clip, from 0."""

    def __getitem__(self, rows: IntArray) -> "Context":
        return Context(self.pose[rows], self.confidence[rows], self.clip[rows], self.frame[rows])
