"""Detectors, trackers, and their inputs and outputs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from facebench._reprs import short_repr
from facebench.base.box import Box as Box
from facebench.base.kinds import BoolArray, Pictures
from facebench.base.part import Part


@short_repr
@dataclass(frozen=True)
class Detection:
    """A face in a frame. A detector that doesn't estimate pose leaves it NaN."""

    box: Box
    """In the frame's pixels."""
    confidence: float
    """From 0 to 1."""
    yaw: float = float("nan")
    """In degrees. Positive faces the picture's left."""
    pitch: float = float("nan")
    """In degrees. Positive looks up."""
    roll: float = 0.0
    """The degrees by which the box, about its centre, is rotated clockwise to fit the face."""
    keypoints: tuple[tuple[float, float], ...] = ()
    """The x and y of any points that the detector returns, starting with the eyes."""

    def prominence(self, photo: Pictures) -> float:
        """Score how likely this is the photo's main face: large, central and confident.

        Parameters
        ----------
        photo : (height, width, ...)
            Only its shape is read.

        Returns
        -------
        float
            The side in pixels times the confidence, reduced with the distance from the centre.
        """
        rows, columns = photo.shape[:2]
        off_centre = math.dist(self.box.centre, (columns / 2, rows / 2)) ** 2 / (rows * columns)
        side = math.sqrt(self.box.width * self.box.height)
        return side * self.confidence * math.exp(-4 * off_centre)


class Detector(Part):
    """Turns a frame into detections."""

    learns: ClassVar[bool] = False
    """Whether it must be fitted before it can detect."""

    window: ClassVar[Box] = Box(-0.5, -0.5, 1, 1)
    """What to crop from a photo, from a detection's centre and in units of its side."""

    photo_side: ClassVar[int | None] = 480
    """The square root of the area to which a larger photo is shrunk for `detect_in_photo`.

    With None, a photo is only halved, for as long as its shorter side keeps 512 pixels.
    """

    def fit(self, scenes: Sequence[Any]) -> Self:
        """Fit on pictures whose faces are annotated.

        Parameters
        ----------
        scenes : sequence of `facebench.Scene`
        """
        return self

    def detect(self, frame: Pictures) -> list[Detection]:
        """Detect the faces in a frame.

        Parameters
        ----------
        frame : (height, width, 3), RGB

        Returns
        -------
        list of Detection
            By descending confidence.
        """
        raise NotImplementedError

    def detect_in_photo(self, photo: Pictures, everyone: bool = False) -> list[Detection]:
        """Detect a photo's main face. It is called from several threads at once.

        Parameters
        ----------
        photo : (height, width, 3), RGB
        everyone
            Whether all other faces are wanted too. If not, a search may stop at the main one.

        Returns
        -------
        list of Detection
            The main face first. By default, those of `detect` by their `Detection.prominence`.
        """
        return sorted(self.detect(photo), key=lambda face: -face.prominence(photo))

    def detect_in_clip(
        self, frame: Pictures, expected: Sequence[Detection], scan: int | None
    ) -> list[Detection]:
        """Detect the faces that a tracker expects, and perhaps others. Override this to save work.

        Parameters
        ----------
        frame : (height, width, 3), RGB
        expected
            Each followed face, at its predicted place and with its latest confidence and roll.
        scan
            None if only those are wanted. Otherwise, how often this shot has been scanned for new
            faces, so that a slow detector can spread its search over successive scans.

        Returns
        -------
        list of Detection
            In any order. A face may be there twice, and an expected one with a low confidence.
        """
        near = self.search(frame, [face.box for face in expected]) if expected else []
        return [*filter(None, near), *(() if scan is None else self.detect(frame))]

    def detect_within(self, frame: Pictures, region: BoolArray) -> list[Detection]:
        """Detect the faces whose centres lie in a region of interest. Override this to save work.

        Parameters
        ----------
        frame : (height, width, 3), RGB
        region : (rows, columns), bool
            A mask of any size, which is stretched over the frame.

        Returns
        -------
        list of Detection
            By descending confidence.
        """

        def inside(box: Box) -> bool:
            row, column = (
                min(max(int(place * cells / pixels), 0), cells - 1)
                for place, cells, pixels in zip(
                    box.centre[::-1], region.shape, frame.shape[:2], strict=True
                )
            )
            return bool(region[row, column])

        return [face for face in self.detect(frame) if inside(face.box)] if region.any() else []

    def search(self, frame: Pictures, boxes: Sequence[Box]) -> list[Detection | None]:
        """Search for a face close to each box, as a tracker does.

        An override may return faces below the threshold of `detect`, with their low confidence.

        Parameters
        ----------
        frame : (height, width, 3), RGB
        boxes
            Where faces are expected, in the frame's pixels.

        Returns
        -------
        list of Detection or None
            One for each box: None where no face was found.
        """
        return [self._search_around(frame, box) for box in boxes]

    def _search_around(self, frame: Pictures, box: Box) -> Detection | None:
        left, top = (max(0, round(place - box.side)) for place in box.centre)
        right, bottom = (max(0, round(place + box.side)) for place in box.centre)
        part = frame[top:bottom, left:right]
        for face in self.detect(part) if part.size else ():
            moved = face.box._replace(x=face.box.x + left, y=face.box.y + top)
            if moved.hits(box):
                return replace(face, box=moved)
        return None


class Tracker(Part):
    """Turns frames into tracks."""

    def track(
        self, frames: Iterable[Pictures], detector: Detector
    ) -> Iterator[dict[int, Detection]]:
        """Track faces online, one frame at a time.

        Parameters
        ----------
        frames
            Each (height, width, 3), RGB.
        detector
            Already fitted.

        Yields
        ------
        dict
            For each frame, the visible faces by track ID.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Finder:
    """The method of a detection or tracking protocol, written ``detector[+tracker]``."""

    name: str
    """As the user writes it."""
    detector: Detector
    tracker: Tracker | None = None

    def follow(self, frames: Iterable[Pictures]) -> Iterator[dict[int, Detection]]:
        """Detect and track the faces of a clip.

        Parameters
        ----------
        frames
            Each (height, width, 3), RGB.

        Yields
        ------
        dict
            For each frame, its faces by track ID or, without a tracker, by rank from 1.
        """
        if self.tracker:
            return self.tracker.track(frames, self.detector)
        return (dict(enumerate(self.detector.detect(frame), 1)) for frame in frames)

    def parts(self) -> Iterator[Part]:
        """Iterate over the parts.

        Yields
        ------
        Part
            The detector, then the tracker if there is one.
        """
        yield self.detector
        if self.tracker:
            yield self.tracker
