"""The tracker: a Kalman filter for each face, and one of two ways to give it its detections."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Gt, Lt

from facebench import Detection, Detector, Pictures, Tracker
from facebench.base import Value
from facebench_methods.video.association import AppearanceTracker
from facebench_methods.video.cascade import LbpCascade
from facebench_methods.video.multiview import MultiView
from facebench_methods.video.nearest import NearestTracker


class Kalman(Tracker):
    """A Kalman filter on position, scale and pose.

    Each face has its own filter, and is sought near its predicted place. Scans of the whole frame
    find new faces. A cut ends all tracks.

    Parameters
    ----------
    interval
        The frames from one scan of the whole frame to the next. A new face may wait this long.
    sure
        The confidence that starts a track.
    patience
        How many frames a track lasts without its face.
    association
        With "appearance", a track takes only a face that looks like its own, so that it keeps its
        person when faces cross. With "nearest", as in Li et al., it takes the nearest. "auto" is
        "nearest" for the detectors of their tables, `multiview` and `cascade`, and "appearance"
        for any other.
    """

    name = "kalman"
    stored_defaults: ClassVar[Mapping[str, Value]] = {"association": "nearest"}

    def __init__(
        self,
        interval: Annotated[int, Ge(1)] = 8,
        sure: Annotated[float, Gt(0), Lt(1)] = 0.6,
        patience: Annotated[int, Ge(0)] = 25,
        association: Literal["auto", "appearance", "nearest"] = "auto",
    ) -> None:
        self.interval = interval
        self.sure = sure
        self.patience = patience
        self.association = association

    def track(
        self, frames: Iterable[Pictures], detector: Detector
    ) -> Iterator[dict[int, Detection]]:
        as_published = self.association == "auto" and isinstance(detector, MultiView | LbpCascade)
        kind = (
            NearestTracker if as_published or self.association == "nearest" else AppearanceTracker
        )
        return kind(self.interval, self.sure, self.patience).track(frames, detector)
