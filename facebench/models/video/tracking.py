"""From a clip to a row for each frame and face."""

import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from facebench._progress import log
from facebench._signatures import short_signature
from facebench.base.detection import Detection
from facebench.base.kinds import Pictures
from facebench.errors import InputError
from facebench.io.decoding import decode_picture
from facebench.io.playback import DEFAULT_RATE
from facebench.io.videos import decode_video, rate_for_copy, write_video
from facebench.models.galleries.gallery import NOBODY, Gallery
from facebench.models.galleries.sources import is_photo
from facebench.models.galleries.video_model import VideoModel, recogniser_of
from facebench.models.thresholds import FALSE_ACCEPT, UNKNOWN, check_rate
from facebench.models.video.annotation import annotated
from facebench.models.video.identification import TrackIdentifier
from facebench.preprocessing.clips import followed, read_frames

_T = TypeVar("_T")

_SLOWEST = 0.001
"""The lowest frame rate that `write_video` can store."""


class Sighting(NamedTuple):
    """A face in a frame.

    Attributes
    ----------
    frame, track
        Counted from 1.
    x, y, width, height
        The box in pixels, from its top left corner.
    yaw, pitch
        In degrees, or NaN.
    confidence
        The detector's, from 0 to 1.
    identity
        A name, or `UNKNOWN`.
    time
        The frame's, in seconds after the first frame.
    """

    frame: int
    track: int
    x: float
    y: float
    width: float
    height: float
    yaw: float
    pitch: float
    confidence: float
    identity: str
    time: float


@short_signature
def track_faces(
    clip: Path | str | Iterable[Pictures],
    model: VideoModel | None = None,
    gallery: Gallery | Path | str | None = None,
    *,
    false_accept: float = FALSE_ACCEPT,
    video_out: Path | str | None = None,
    frames: int | None = None,
    rate: float | None = None,
) -> Iterator[Sighting]:
    """Yield the faces of a clip as it plays.

    Parameters
    ----------
    clip
        A video, a folder of frames, a camera such as ``camera:0``, a picture, or RGB frames of
        shape (height, width, 3).
    model
        By default the gallery's own or, without a gallery, `VideoModel.pretrained`.
    gallery
        The people to name, or their file. Without it, every face is `unknown`.
    false_accept
        The fraction of strangers' faces that may get a name. With 1, there is no threshold.
    video_out
        Where to write the clip with boxes, poses and names. It appears once all rows are read, and
        replaces no file but a video that facebench wrote under that name.
    frames
        The most frames to read.
    rate
        The frames per second of a folder or of arrays, which have no times: 25 by default.

    Yields
    ------
    Sighting
        In the order of frames, then of tracks.
    """
    check_rate(false_accept)
    if rate is not None and not _SLOWEST <= rate < math.inf:
        raise InputError(f"--rate is {rate:g}. It must be {_SLOWEST} frames a second or more.")
    if isinstance(gallery, str | Path):
        gallery = Gallery.load(gallery, model)
    model = model or (gallery.model() if gallery else VideoModel.pretrained(naming=False))
    finder, identifier = model.finder, _identifier(model, gallery, false_accept)

    # A video's own times wait here, from the decoding of each frame until it is tracked.
    timestamps: deque[float] = deque()
    is_file = isinstance(clip, str | os.PathLike) and Path(clip).exists()
    if not isinstance(clip, str | os.PathLike):
        pictures, clip = clip, "The clip"
    elif is_photo(clip):
        pictures = [decode_picture(Path(clip), colour=True)]
        finder = replace(finder, tracker=None)
    elif Path(clip).is_dir():
        pictures = read_frames(clip)
    elif rate is not None:
        raise InputError(f"{clip} has its own frame times. --rate is for a folder of frames.")
    else:
        if video_out:
            _refuse_overwriting(Path(clip), Path(video_out))
            rate = rate_for_copy(clip, Path(video_out))
        pictures = _decode_with_times(clip, timestamps)

    rate, number, any_face = rate or DEFAULT_RATE, 0, False
    tracked_frames = followed(finder, islice(pictures, frames))
    if is_file:  # a camera, or a caller's own frames, may have to be read on this thread
        tracked_frames = _one_ahead(followed(finder, _one_ahead(islice(pictures, frames))))
    with write_video(video_out, rate) if video_out else nullcontext() as append:
        for number, (frame, tracked) in enumerate(tracked_frames, 1):
            names = dict.fromkeys(tracked, UNKNOWN)
            if identifier:
                recogniser = recogniser_of(model)
                # Without a tracker, a number is a rank, and may be another person's in each frame.
                if finder.tracker is None and recogniser.weighted:
                    identifier.reset()
                names = identifier.update(tracked, partial(recogniser.describe, frame))
            # The identifier may have given the tracks new numbers.
            faces = dict(zip(names, tracked.values(), strict=True))
            timestamp = timestamps.popleft() if timestamps else None
            if append:
                append(annotated(frame, faces, names), timestamp)
            time = (number - 1) / rate if timestamp is None else timestamp
            for track, face in sorted(faces.items()):
                any_face = True
                yield _sighting(number, time, track, face, names[track])
    if not any_face:
        unit = "frame" if number == 1 else "frames"
        log.warning(f"{clip} shows no face in {number:,} {unit}, so there are no rows.")


def _identifier(
    model: VideoModel, gallery: Gallery | None, false_accept: float
) -> TrackIdentifier | None:
    if gallery is None:
        return None
    gallery.check(model)
    if not gallery.templates:
        log.warning(NOBODY)
        return None
    return TrackIdentifier(recogniser_of(model), gallery.templates, false_accept)


def _decode_with_times(video: Path | str, timestamps: deque[float]) -> Iterator[Pictures]:
    for frame in decode_video(video, log.warning):
        timestamps.append(frame.time)
        yield frame.pixels


def _one_ahead(items: Iterator[_T]) -> Iterator[_T]:
    """Make each item on another thread, while the one before it is being used."""
    with ThreadPoolExecutor(1) as thread:
        upcoming = thread.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = thread.submit(next, items, None)
            yield item


def _refuse_overwriting(clip: Path, out: Path) -> None:
    if out.exists() and clip.exists() and out.samefile(clip):
        raise InputError(f"--video-out would overwrite the clip {clip}. Name another file.")


def _sighting(frame: int, time: float, track: int, face: Detection, name: str) -> Sighting:
    # Adding zero turns −0.0 into 0.0.
    x, y, width, height, yaw, pitch = (
        round(value, 1) + 0.0 for value in (*face.box, face.yaw, face.pitch)
    )
    confidence, time = round(face.confidence, 3), round(time, 3) + 0.0
    return Sighting(frame, track, x, y, width, height, yaw, pitch, confidence, name, time)
