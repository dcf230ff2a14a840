"""Decoding an open video as FFmpeg plays it: upright, at one size, and past any damage."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facebench.base.kinds import FloatArray, Pictures

if TYPE_CHECKING:
    from av import Packet, VideoFrame, VideoStream
    from av.container import InputContainer

DEFAULT_RATE = 25.0

_SLACK_FRAMES = 2.5
"""By how much an intact file's timestamps, or the length in its header, may be off."""

_MOST_REORDERED = 16
"""How many frames a decoder may hold back."""

_LONGEST_GAP = 10.0
"""Seconds. In a format that can be joined, FFmpeg takes a longer gap for a join."""

_CAMERA_RETRIES, _CAMERA_PAUSE = 2000, 0.005


class TimedFrame(NamedTuple):
    """An RGB frame, (height, width, 3), and its time in seconds after the first frame."""

    pixels: Pictures
    time: float


class Playback:
    """One pass over a video stream.

    Attributes
    ----------
    truncated
        Whether the video ended early. It is known after the last frame.
    damaged_after
        The number of frames before the first fault that was skipped, if any.
    """

    def __init__(self, container: "InputContainer", stream: "VideoStream") -> None:
        self._container, self._stream = container, stream
        self._count = 0
        self.truncated = False
        self.damaged_after: int | None = None

    def __iter__(self) -> Iterator[TimedFrame]:
        shape, rotation = None, None
        for frame, seconds in self._timed(self._decoded()):
            # Reading the side data of every frame would leave each to the garbage collector.
            if frame.rotation != rotation:
                rotation, matrix = frame.rotation, _display_matrix(frame)
            pixels = _upright(frame, matrix, float(self._stream.sample_aspect_ratio or 1), shape)
            shape = pixels.shape[:2]
            yield TimedFrame(pixels, seconds)
            self._count += 1

    def _decoded(self) -> Iterator["VideoFrame"]:
        import av

        reached = 0.0
        try:
            for packet in _packets(self._container):
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = (stamp + (packet.duration or 0)) * float(packet.time_base or 0)
                    reached = max(reached, end)
                # An empty packet would end the decoding.
                if packet.stream is self._stream and packet.size:
                    self.truncated = False
                    yield from self._decode(packet)
        except (av.FFmpegError, BlockingIOError):
            self.truncated = True
        yield from self._decode(None)
        # Most demuxers end quietly on a truncated file, so compare with the length in its header.
        rate = average_rate(self._stream)
        declared = (self._container.duration or 0) / av.time_base
        if self._container.format.name == "avi":  # whose duration FFmpeg fits to the file's size
            declared = max(declared, self._stream.frames / rate)
        self.truncated |= 0 < reached < declared - _SLACK_FRAMES / rate

    def _decode(self, packet: "Packet[VideoStream] | None") -> list["VideoFrame"]:
        """Decode a packet, or flush the decoder with None. A fault in the last one truncates."""
        import av

        try:
            frames = self._stream.decode(packet)
            faulty = (packet is not None and packet.is_corrupt) or any(f.is_corrupt for f in frames)
        except av.FFmpegError:
            frames, faulty = [], True
        if faulty:
            if self.damaged_after is None:
                self.damaged_after = self._count
            self.truncated = True
        return frames

    def _timed(self, frames: Iterator["VideoFrame"]) -> Iterator[tuple["VideoFrame", float]]:
        """Count time from the first frame, continuing where joined streams restart theirs."""
        from av.format import Flags

        joinable = Flags.ts_discont in Flags(self._container.format.flags)
        period, unit = 1 / average_rate(self._stream), float(self._stream.time_base or 0)
        earliest, latest = (-_SLACK_FRAMES * period, _LONGEST_GAP) if joinable else (-1, np.inf)
        start, seconds = None, -period
        for frame in frames:
            # AVI stores no presentation times, and those that are guessed may be out of order.
            stamp = frame.dts if self._container.format.name == "avi" else frame.pts
            if stamp is None:
                seconds += period
            elif start is not None and earliest < stamp * unit - start - seconds < latest:
                seconds = max(seconds, stamp * unit - start)
            else:
                # The demuxer reports a join as a lost packet.
                if start is not None and self._count - (self.damaged_after or 0) <= _MOST_REORDERED:
                    self.damaged_after = None
                seconds += period
                start = stamp * unit - seconds
            yield frame, seconds


def average_rate(stream: "VideoStream") -> float:
    """Return a stream's frames per second."""
    return float(stream.average_rate or stream.guessed_rate or DEFAULT_RATE)


def _packets(container: "InputContainer") -> Iterator["Packet[Any]"]:
    """Demux, and wait where a Mac's camera has no frame ready."""
    retries = 0
    while True:
        try:
            for packet in container.demux():
                retries = 0
                yield packet
        except BlockingIOError:
            retries += 1
            if retries > _CAMERA_RETRIES:
                raise
            time.sleep(_CAMERA_PAUSE)
        else:
            return


def _display_matrix(frame: "VideoFrame") -> FloatArray:
    """Return the (2, 2) matrix M that shows the stored point (x, y) at (x, y) M."""
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return np.eye(2)
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].astype(float)


def _upright(
    frame: "VideoFrame", matrix: FloatArray, aspect: float, shape: tuple[int, ...] | None
) -> Pictures:
    """Rotate and mirror a frame, and scale it to `shape` or else to square pixels."""
    (a, b), (c, d) = matrix
    transposed = abs(b) + abs(c) > abs(a) + abs(d)
    if shape is None:
        height, width = frame.height, round(frame.width * aspect)
    else:
        height, width = shape[::-1] if transposed else shape
    pixels = frame.to_ndarray(format="rgb24", width=width, height=height)
    if transposed:
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1], np.uint8)
