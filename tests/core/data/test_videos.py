"""Odd but ordinary video files, all generated here."""

import errno
import itertools
import sys
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from facebench import InputError, read_frames, write_video
from facebench.io import playback
from facebench.io.videos import decode_video, rate_for_copy

FORMATS = [".mp4", ".mov", ".mkv", ".webm", ".avi"]
UNEVEN = [0, 0.033, 0.067, 0.2, 0.21, 0.5, 0.533, 1.4, 1.433, 1.6, 3.0]


def numbered(count=40, shape=(48, 64)):
    """Frame n has the mean 20 + 5 n."""
    noise = np.random.default_rng(0).integers(-15, 16, (count, *shape, 1))
    return (noise + 20 + 5 * np.arange(count)[:, None, None, None]).repeat(3, -1).astype(np.uint8)


def numbers(frames):
    return [round((frame.mean() - 19) / 5) for frame in frames]


def encode(path, frames, codec="h264", *, times=None, matrix=None, title="", rate=25, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options)
        if title:
            container.metadata["title"] = stream.metadata["title"] = title
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        if codec == "mjpeg":
            context.pix_fmt = "yuvj420p"
        if times is not None:
            context.time_base = Fraction(1, 1000)
        if matrix:
            stream.set_display_matrix(matrix)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            if times is not None:
                frame.pts = round(1000 * times[number])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write(path, frames, rate=25):
    with write_video(path, rate) as append:
        for frame in frames:
            append(frame)
    return path


def copy(source, path):
    with write_video(path, rate_for_copy(source, path)) as append:
        for frame in decode_video(source, pytest.fail):
            append(*frame)
    return path


def times_of(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def packets_of(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux() if packet.size]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".flv", "flv"), (".mpg", "mpeg2video"), (".wmv", "wmv2"), (".ts", "h264"), (".avi", "h264")],
)
def test_other_formats_are_read_whole_and_on_time(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a{suffix}", numbered(), codec, qmax="3")
    frames, times = zip(*decode_video(path, pytest.fail), strict=True)
    assert numbers(frames) == list(range(40))
    assert times[-1] == pytest.approx(39 / 25)
    # An MPEG program stream leaves most times to be guessed.
    assert times == pytest.approx(np.arange(40) / 25, abs=0.041 if suffix == ".mpg" else 1e-6)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_metadata_need_not_be_utf8(tmp_path, suffix):
    path = encode(tmp_path / f"a{suffix}", numbered(3), title="QQQQQQ")
    assert b"QQQQQQ" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"QQQQQQ", "Été où".encode("latin-1")))
    assert numbers(read_frames(path, pytest.fail)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("swap", "across", "down"), list(itertools.product([False, True], [1, -1], [1, -1]))
)
def test_every_display_matrix_is_applied(tmp_path, swap, across, down):
    (a, b), (c, d) = matrix = np.diag([across, down])[:: -1 if swap else 1].tolist()
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:16, :16] = 255
    fixed = [a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30]
    path = encode(tmp_path / "a.mp4", [stored] * 2, matrix=fixed)
    # ISO/IEC 14496-12 shows the point (x, y) at (x, y) M.
    points = np.indices((48, 32)).reshape(2, -1).T
    shown = points @ matrix - (points @ matrix).min(axis=0)
    expected = np.zeros((*shown.max(axis=0)[::-1] + 1, 3), np.uint8)
    expected[shown[:, 1], shown[:, 0]] = stored[points[:, 1], points[:, 0]]
    assert np.array_equal(np.array(list(read_frames(path))) > 127, [expected > 127] * 2)


def test_a_lost_transport_packet_costs_at_most_its_frame(tmp_path):
    path = encode(tmp_path / "a.ts", numbered(), g="5", crf="10")
    whole, lost = path.read_bytes(), packets_of(path)[12][0] + 2 * 188
    path.write_bytes(whole[:lost] + whole[lost + 188 :])
    said = []
    kept = numbers(read_frames(path, said.append))
    assert len(kept) >= 39
    assert (kept[:10], kept[-25:]) == (list(range(10)), list(range(15, 40)))
    assert ["is damaged" in message for message in said] == [True]


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "h264"), (".avi", "mjpeg")])
def test_decoding_goes_on_after_a_frame_that_is_ruined(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a{suffix}", numbered(), codec, g="1")
    content, (start, size) = bytearray(path.read_bytes()), packets_of(path)[12]
    content[start : start + size] = bytes(size)
    path.write_bytes(content)
    said = []
    assert numbers(read_frames(path, said.append)) == [n for n in range(40) if n != 12]
    assert ["is damaged, first near frame 13" in message for message in said] == [True]


@pytest.mark.parametrize("second_shape", [(48, 64), (96, 80)])
def test_joined_streams_play_in_turn_at_the_first_size(tmp_path, second_shape):
    first = encode(tmp_path / "1.ts", numbered()[:20])
    second = encode(tmp_path / "2.ts", numbered(40, second_shape)[20:])
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames = list(read_frames(tmp_path / "a.ts", pytest.fail))
    assert numbers(frames) == list(range(40))
    assert {frame.shape for frame in frames} == {(48, 64, 3)}
    out = copy(tmp_path / "a.ts", tmp_path / "out.mp4")
    assert times_of(out) == pytest.approx(np.arange(40) / 25)


@pytest.mark.parametrize(("first", "count"), [(13, 27), (0, 20), (7, 11)])
def test_an_edit_list_hides_frames_without_a_warning(tmp_path, first, count):
    path = encode(tmp_path / "a.mp4", numbered(), bf="0")
    content = bytearray(path.read_bytes())
    movie_ticks, media_ticks = (
        int.from_bytes(content[content.rindex(box) + 16 :][:4]) for box in (b"mvhd", b"mdhd")
    )
    length = (count * movie_ticks // 25).to_bytes(4)
    for box, offset, value in [
        (b"mvhd", 20, length),
        (b"tkhd", 24, length),
        (b"elst", 12, length + (first * media_ticks // 25).to_bytes(4)),
    ]:
        start = content.rindex(box) + offset
        content[start : start + len(value)] = value
    path.write_bytes(content)
    assert numbers(read_frames(path, pytest.fail)) == list(range(first, first + count))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".flv"])
def test_a_video_cut_between_two_frames_warns(tmp_path, suffix):
    whole = encode(
        tmp_path / "whole.mov", numbered(), "mjpeg" if suffix == ".avi" else "h264", bf="0"
    )
    options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = tmp_path / f"a{suffix}"
    with (
        av.open(str(whole)) as source,
        av.open(str(path), "w", options=options) as container,
    ):
        stream = container.add_stream_from_template(source.streams[0])
        stream.time_base = Fraction(1, 25)
        for packet in itertools.islice(source.demux(), 40):
            packet.stream = stream
            container.mux(packet)
    path.write_bytes(path.read_bytes()[: packets_of(path)[30][0]])
    said = []
    assert numbers(read_frames(path, said.append)) == list(range(30))
    assert ["breaks off after frame 30 (1.2 s)" in message for message in said] == [True]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_copy_keeps_each_frame_at_its_own_time(tmp_path, suffix):
    source = encode(tmp_path / "a.mkv", numbered(len(UNEVEN)), times=UNEVEN)
    out = copy(source, tmp_path / f"out{suffix}")
    assert times_of(out) == pytest.approx(UNEVEN, abs=0.001)
    assert numbers(read_frames(out, pytest.fail)) == list(range(len(UNEVEN)))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("rate", [Fraction(120000, 1001), Fraction(25)])
def test_a_steady_rate_is_kept(tmp_path, suffix, rate):
    written = write(tmp_path / f"written{suffix}", numbered(), float(rate))
    copied = copy(
        encode(tmp_path / "a.mp4", numbered(), rate=rate, qp="5"), tmp_path / f"copied{suffix}"
    )
    for path in (written, copied):
        assert times_of(path) == pytest.approx(np.arange(40) / float(rate), abs=0.001)
        with av.open(str(path)) as video:
            assert video.streams.video[0].guessed_rate == pytest.approx(rate, rel=1e-3)
        assert numbers(read_frames(path, pytest.fail)) == list(range(40))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_video_replaces_only_its_own_earlier_output(tmp_path, suffix):
    own = write(tmp_path / f"own{suffix}", numbered(2))
    assert len(list(read_frames(write(own, numbered(3))))) == 3
    (tmp_path / f"notes{suffix}").write_text("my notes")
    (tmp_path / f"folder{suffix}").mkdir()
    encode(tmp_path / f"holiday{suffix}", numbered(2), "libvpx" if suffix == ".webm" else "h264")
    (tmp_path / f"edited{suffix}").write_bytes(own.read_bytes())
    for name in ("notes", "folder", "holiday", "edited"):
        with pytest.raises(InputError, match="exists"), write_video(tmp_path / f"{name}{suffix}"):
            pytest.fail("The refusal must come before the work.")


def test_a_file_that_appears_during_the_writing_is_kept(tmp_path):
    def frames():
        yield from numbered(2)
        (tmp_path / "a.mp4").write_text("mine")

    with pytest.raises(InputError, match="exists"):
        write(tmp_path / "a.mp4", frames())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_video_without_frames_is_refused(tmp_path):
    with pytest.raises(InputError, match="no frame"):
        write(tmp_path / "a.mp4", [])


class SlowCamera:
    """Stands for a Mac's camera, which says "try again" before each frame, and may then stall."""

    def __init__(self, container, stalls_after):
        self.container, self.ready = container, False
        self.packets, self.left = container.demux(), stalls_after

    def __getattr__(self, name):
        return getattr(self.container, name)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.container.close()

    def demux(self):
        if self.ready and self.left:
            self.left -= 1
            if (packet := next(self.packets, None)) is None:
                return
            yield packet
        self.ready = not self.ready
        raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


@pytest.fixture
def mac_camera(tmp_path, monkeypatch):
    path, real_open = encode(tmp_path / "a.mp4", numbered(), bf="0"), av.open

    def connect(stalls_after):
        def open_camera(device, mode, driver, options, **more):
            assert (device, driver, options["framerate"]) == ("0", "avfoundation", "30")
            return SlowCamera(real_open(str(path)), stalls_after)

        monkeypatch.setattr(av, "open", open_camera)
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(playback, "_CAMERA_PAUSE", 0)
        monkeypatch.setattr(playback, "_CAMERA_RETRIES", 5)

    return connect


def test_a_macs_camera_is_waited_for(mac_camera):
    mac_camera(stalls_after=100)
    assert numbers(read_frames("camera:0", pytest.fail)) == list(range(40))


def test_a_camera_that_stalls_is_given_up(mac_camera):
    mac_camera(stalls_after=7)
    said = []
    assert numbers(read_frames("camera:0", said.append)) == list(range(7))
    assert "breaks off after frame 7" in said[0]
    mac_camera(stalls_after=0)
    with pytest.raises(InputError, match="connected and free"):
        next(read_frames("camera:0"))


def test_choosing_an_avi_rate_keeps_nothing_for_each_frame(tmp_path):
    source = encode(tmp_path / "long.mkv", np.zeros((2000, 16, 16, 3), np.uint8), "mpeg4")
    tracemalloc.start()
    try:
        assert rate_for_copy(source, tmp_path / "copy.avi") == 25
        assert tracemalloc.get_traced_memory()[1] < 2000 * 16
    finally:
        tracemalloc.stop()
