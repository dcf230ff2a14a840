"""Video files and cameras, through PyAV.

A Mac's camera is given up after about 10 s without a frame, which is tested against a mock only.

FFmpeg holds a file's index in memory until it is closed. That is about 75 bytes a frame for MP4, 17
for AVI and 1 for Matroska, or 35 MB an hour for an AVI file at 600 frames a second.
"""

import math
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from facebench._files import check_replaceable, replacing
from facebench.base.kinds import Pictures
from facebench.errors import InputError
from facebench.io.playback import DEFAULT_RATE, Playback, TimedFrame, average_rate

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer, OutputContainer

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)
CAMERA = "camera:"
_CAMERA_ADVICE = "Check that the camera is connected and free."

_H264 = ("h264", {"crf": "18", "preset": "veryfast"})
_ENCODERS = {
    ".mp4": _H264,
    ".mov": _H264,
    ".mkv": _H264,
    ".webm": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "5"}),
    ".avi": ("mpeg4", {"qmax": "3"}),
}
"""Each is set to a constant quality, which suits any frame size."""

_FINE_TICK = Fraction(1, 120_000)
"""Seconds. It divides the periods of the usual frame rates, 29.97 and 119.88 among them."""

_FINE_AVI_RATE = 600.0
_MPEG4_MOST_TICKS = 65_535
_JITTER = 0.0011
"""Seconds. Many formats round times to a millisecond."""


class AppendFrame(Protocol):
    """What `write_video` yields."""

    def __call__(self, frame: Pictures, time: float | None = None) -> None:
        """Append an RGB frame, (height, width, 3), to be shown `time` seconds into the video."""


def decode_video(source: Path | str, on_break: Callable[[str], None]) -> Iterator[TimedFrame]:
    """Yield upright frames. If the video is damaged or ends early, tell `on_break` where."""
    with _opened(source) as (container, stream):
        playback, count, seconds = Playback(container, stream), 0, 0.0
        for frame in playback:
            yield frame
            count, seconds = count + 1, frame.time + 1 / average_rate(stream)
    if not count:
        advice = _CAMERA_ADVICE if str(source).startswith(CAMERA) else "Copy it again."
        raise InputError(f"{source} holds no frame that can be decoded. {advice}")
    if playback.truncated:
        on_break(
            f"{source} breaks off after frame {count} ({seconds:.1f} s). "
            "The frames up to there are kept."
        )
    elif playback.damaged_after is not None:
        on_break(
            f"{source} is damaged, first near frame {playback.damaged_after + 1}. "
            f"The {count} frames that can be decoded are kept."
        )


def rate_for_copy(source: Path | str, copy: Path) -> float:
    """Return the rate at which `write_video` can keep each of a video's frames at its own time."""
    with _opened(source) as (container, stream):
        if copy.suffix.lower() != ".avi" or str(source).startswith(CAMERA):
            return average_rate(stream)
        import av

        # AVI has a fixed rate, but may leave slots empty. So find a rate that fits all frames.
        rates = [average_rate(stream), float(stream.guessed_rate or DEFAULT_RATE)]
        stamps = (p.dts if p.pts is None else p.pts for p in container.demux(stream))
        unit, start = float(stream.time_base or 0), None
        with suppress(av.FFmpegError):
            for time in (stamp * unit for stamp in stamps if stamp is not None):
                start = time if start is None else start
                rates = [r for r in rates if abs(math.remainder(time - start, 1 / r)) < _JITTER]
        return next((rate for rate in rates if rate < _FINE_AVI_RATE), _FINE_AVI_RATE)


@contextmanager
def write_video(path: Path | str, rate: float = DEFAULT_RATE) -> Iterator[AppendFrame]:
    """Write a video. The file appears only if the block ends without an error.

    Parameters
    ----------
    path
        Its suffix picks the format: ``.mp4``, ``.mov``, ``.mkv``, ``.webm`` or ``.avi``. An
        existing file is replaced only if facebench wrote it under this name.
    rate
        Frames per second. For a variable rate, pass each frame's time in seconds, as
        ``append(frame, time)``. AVI rounds those times to multiples of 1 / `rate`.

    Yields
    ------
    callable
        ``append(frame, time=None)``, which takes a (height, width, 3) RGB frame.
    """
    path = Path(path)
    _require_av(path)
    import av

    if path.suffix.lower() not in _ENCODERS:
        raise InputError(f"{path} has no video suffix. Use one of {', '.join(_ENCODERS)}.")
    check_replaceable(path, "video", _is_marked)
    try:
        with replacing(path) as scratch:
            with av.open(str(scratch), "w") as container:
                container.metadata["comment"] = _mark(path)
                encoder = _Encoder(container, path.suffix.lower(), rate)
                yield encoder.append
                encoder.encode(None)
            if not scratch.stat().st_size:
                raise InputError(f"{path} isn't written, since it was given no frame.")
            check_replaceable(path, "video", _is_marked)
    except av.FFmpegError as error:
        raise InputError(f"{path} can't be written: {error.strerror}.") from None


class _Encoder:
    def __init__(self, container: "OutputContainer", suffix: str, rate: float) -> None:
        import av

        self._container, self._fixed_rate = container, suffix == ".avi"
        self._period = 1 / Fraction(rate).limit_denominator(1001)
        if self._fixed_rate:
            self._period = self._period.limit_denominator(_MPEG4_MOST_TICKS)
        codec, options = _ENCODERS[suffix]
        stream = container.add_stream(codec, 1 / self._period, options)
        assert isinstance(stream, av.VideoStream)
        self._stream, self._tick = stream, self._period
        self._last: int | None = None

    def append(self, frame: Pictures, time: float | None = None) -> None:
        import av

        # Players want 4:2:0 colour, which needs even sides.
        rows, columns = frame.shape[:2]
        even = np.pad(frame, ((0, rows % 2), (0, columns % 2), (0, 0)), mode="edge")
        if self._last is None:
            context = self._stream.codec_context
            context.height, context.width = even.shape[:2]
            context.pix_fmt = "yuv420p"
            if time is not None and not self._fixed_rate:
                self._tick = _FINE_TICK
                context.max_b_frames = 0  # with them, MP4 misstates a variable rate's length
            context.time_base = self._tick
            self._last = 0 if time is None else round(time / self._tick)
        elif time is None:
            self._last += round(self._period / self._tick)
        else:
            self._last = max(self._last + 1, round(time / self._tick))
        picture = av.VideoFrame.from_ndarray(even, format="rgb24")
        picture.pts, picture.time_base = self._last, self._tick
        self.encode(picture)

    def encode(self, frame: "VideoFrame | None") -> None:
        """Write a frame, or flush the encoder with None."""
        for packet in self._stream.encode(frame):
            packet.duration = round(self._period / self._tick)
            self._container.mux(packet)


def _mark(path: Path) -> str:
    # Editors copy metadata, so the mark must not hold for what is made from the video.
    return f"Written by facebench ({zlib.crc32(os.fsencode(path.name)):08x})"


def _is_marked(path: Path) -> bool:
    try:
        with _opened(path.absolute()) as (container, _):
            return _mark(path) in container.metadata.values()
    except InputError:
        return False


def _require_av(source: Path | str) -> None:
    if find_spec("av") is None:
        raise InputError(f"{source} is a video, which needs PyAV. Install it with: pip install av")


@contextmanager
def _opened(source: Path | str) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    _require_av(source)
    import av

    if str(source).startswith(CAMERA):
        driver, device = _camera(str(source).removeprefix(CAMERA))
        advice = _CAMERA_ADVICE
    elif not Path(source).exists():
        raise InputError(f"{source} doesn't exist.")
    else:
        driver, device = None, str(Path(source).absolute())
        advice = "It isn't a video, or it lost its index when it was cut short. Copy it again."
    # A playlist named like a video must not fetch what it lists from the network.
    options = {"protocol_whitelist": "file"}
    if driver == "avfoundation":
        options["framerate"] = "30"  # a Mac's camera refuses FFmpeg's default, 29.97
    # PyAV 19 accepts metadata that isn't UTF-8, and no longer has this argument.
    lenient: dict[str, Any] = {"metadata_errors": "ignore"}
    if int(av.__version__.partition(".")[0]) >= 19:
        lenient = {}
    try:
        container = av.open(device, "r", driver, options, **lenient)
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{source} can't be opened ({cause}). {advice}") from None
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{source} holds no video stream.")
        yield container, stream


def _camera(name: str) -> tuple[str, str]:
    """Return FFmpeg's driver for this system, and that driver's name for the camera."""
    drivers = {"win32": ("dshow", f"video={name}"), "darwin": ("avfoundation", name)}
    return drivers.get(sys.platform, ("v4l2", f"/dev/video{name}" if name.isdigit() else name))
