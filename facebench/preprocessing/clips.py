"""Reading the frames of clips: video files, folders of frames and cameras."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from joblib import Parallel, delayed

from facebench._progress import log, progress_bar
from facebench.base.detection import Detection, Finder
from facebench.base.kinds import Pictures
from facebench.base.protocol import Request
from facebench.errors import InputError, PluginError
from facebench.io.decoding import decode_picture
from facebench.io.digests import file_digest
from facebench.io.formats import PICTURE_SUFFIXES
from facebench.io.listing import entries, is_picture
from facebench.io.videos import decode_video
from facebench.preprocessing.probes import probing_keys

T = TypeVar("T")


def read_frames(
    source: Path | str, on_break: Callable[[str], None] = log.warning
) -> Iterator[Pictures]:
    """Decode a clip lazily.

    Parameters
    ----------
    source
        A video file, a folder of frames in natural order, or a camera such as ``camera:0``. A
        picture is a clip of one frame.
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
    if Path(source).suffix.lower() in PICTURE_SUFFIXES - {".gif"}:  # a GIF may be animated
        return iter([decode_picture(Path(source), colour=True)])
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


def map_clips(
    work: Callable[..., T],
    paths: Sequence[Path],
    arguments: Sequence[tuple[object, ...]],
    request: Request,
    warn: bool = True,
) -> list[T]:
    """Call `work` with each clip's frames and its `arguments`, on threads and through the cache."""
    key_of = probing_keys()

    def read(path: Path, clip_arguments: tuple[object, ...]) -> tuple[T, list[str]] | InputError:
        try:
            files = frame_files(path) if path.is_dir() else [path]
            digests = [file_digest(file) for file in files]
            key = key_of(_on_frames, work, path, clip_arguments, digests)
            return request.cache.through(key, lambda: _on_frames(work, path, clip_arguments))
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
