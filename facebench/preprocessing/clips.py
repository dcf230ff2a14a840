"""Clips: video files, folders of frames and cameras."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from joblib import Parallel, delayed

from facebench._execution.keys import digest_of
from facebench._progress import log, progress_bar
from facebench.base.detection import Detection, Finder
from facebench.base.kinds import Array, BoolArray, Pictures, object_array
from facebench.base.protocol import Request
from facebench.errors import InputError, PluginError
from facebench.io.arrays import as_picture
from facebench.io.decoding import decode_picture
from facebench.io.digests import file_digest
from facebench.io.listing import entries, is_picture
from facebench.io.videos import decode_video
from facebench.preprocessing.crops import Size, crop_picture, height_and_width
from facebench.preprocessing.probes import probing_keys

T = TypeVar("T")

ClipCrop: TypeAlias = Callable[[Iterable[Pictures]], Iterable[Pictures]]
"""Maps RGB frames to face crops of any size. To be cached, it is a dataclass or a function."""


@dataclass(frozen=True)
class Clips:
    """Decoded clips. Every field has one entry per clip."""

    data: Array
    """Objects, each (n_frames, height, width), grey."""

    digests: tuple[str, ...]
    """Of the decoded frames, so that copies of a clip match however they are named."""

    failed_to_acquire: BoolArray
    """Clips in which no face was found. Each holds one black frame."""


def read_frames(
    source: Path | str, on_break: Callable[[str], None] = log.warning
) -> Iterator[Pictures]:
    """Decode a clip lazily.

    Parameters
    ----------
    source
        A video file, a folder of frames in natural order, or a camera such as ``camera:0``.
    on_break
        Called with a message if a video is damaged or truncated. All frames that can be decoded are
        kept.

    Yields
    ------
    (height, width, 3), uint8
        Each frame, RGB and upright.
    """
    if Path(source).is_dir():
        return (decode_picture(file, colour=True) for file in frame_files(Path(source)))
    return (frame.pixels for frame in decode_video(source, on_break))


def followed(
    finder: Finder, frames: Iterable[Pictures]
) -> Iterator[tuple[Pictures, dict[int, Detection]]]:
    """Pair each frame with its tracked faces.

    Parameters
    ----------
    finder
        Already fitted.
    frames
        Read once, lazily.

    Yields
    ------
    frame : (height, width, 3), RGB
    faces : dict
        Detections by track ID.
    """
    # itertools.tee would hold frames in blocks of 57.
    waiting: deque[Pictures] = deque()

    def passing() -> Iterator[Pictures]:
        for frame in frames:
            waiting.append(frame)
            yield frame

    for faces in finder.follow(passing()):
        yield waiting.popleft(), faces


def frame_files(folder: Path) -> list[Path]:
    """List the pictures in a folder of frames.

    Parameters
    ----------
    folder
        Must hold a picture, or `InputError` is raised.

    Returns
    -------
    list of Path
        In natural order.
    """
    files = [file for file in entries(folder) if is_picture(file)]
    if not files:
        raise InputError(f"{folder} holds no pictures, so it isn't a folder of frames.")
    return files


def read_clips(
    paths: Sequence[Path], size: Size, request: Request, crop: ClipCrop | None = None
) -> Clips:
    """Decode clips to grey frames, on threads and through the cache.

    All the clips that can't be read are listed in one `InputError`.

    Parameters
    ----------
    paths
        Video files, or folders of frames.
    size : int or (height, width)
        Of each frame of the result.
    request
        Provides the cache and the number of threads.
    crop
        Maps a clip's RGB frames to face crops, as a `FaceCropper` does. None resizes whole frames.

    Returns
    -------
    Clips
        In the order of `paths`.
    """
    shape = height_and_width(size)
    clips = map_clips(_as_clip, paths, [(shape, crop)] * len(paths), request)
    faceless = np.array([not len(clip) for clip in clips], dtype=bool)
    clips = [clip if len(clip) else np.zeros((1, *shape), np.uint8) for clip in clips]
    return Clips(object_array(clips), tuple(map(digest_of, clips)), faceless)


def map_clips(
    work: Callable[..., T],
    paths: Sequence[Path],
    arguments: Sequence[tuple[object, ...]],
    request: Request,
    warn: bool = True,
) -> list[T]:
    """Call `work` with each clip's frames and its `arguments`, on threads and through the cache."""
    key_of = probing_keys()

    def read(path: Path, own: tuple[object, ...]) -> tuple[T, list[str]] | InputError:
        try:
            files = frame_files(path) if path.is_dir() else [path]
            digests = [file_digest(file) for file in files]
            key = key_of(_on_frames, work, path, own, digests)
            return request.cache.through(key, lambda: _on_frames(work, path, own))
        except PluginError:
            raise
        except InputError as error:
            return error

    results, faults = [], []
    with progress_bar("Reading clips", len(paths)) as advance:
        pool = Parallel(request.jobs, prefer="threads", return_as="generator")
        for outcome in pool(delayed(read)(*call) for call in zip(paths, arguments, strict=True)):
            if isinstance(outcome, InputError):
                faults.append(str(outcome))
            else:
                results.append(outcome[0])
                for message in outcome[1] if warn else ():
                    log.warning(message)
            advance(1)
    if faults:
        raise InputError(
            "\n  ".join([f"{len(faults)} of {len(paths)} clips can't be read:", *faults])
        )
    return results


def _on_frames(
    work: Callable[..., T], path: Path, arguments: tuple[object, ...]
) -> tuple[T, list[str]]:
    # The warnings are returned, so that a cached clip repeats them.
    breaks: list[str] = []
    return work(read_frames(path, breaks.append), *arguments), breaks


def _as_clip(frames: Iterable[Pictures], size: tuple[int, int], crop: ClipCrop | None) -> Pictures:
    """Stack frames as (n_frames, height, width), except those in which `crop` finds no face."""
    small = [
        crop_picture(as_picture(frame), size)
        for frame in (frames if crop is None else crop(frames))
    ]
    return np.array(small, np.uint8).reshape(-1, *size)
