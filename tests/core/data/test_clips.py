import wave

import av
import numpy as np
import pytest
from PIL import Image

from facebench import Box, Detection, Detector, FaceCropper, InputError, read_frames, write_video
from facebench._execution.cache import Cache
from facebench.base import Request
from facebench.io import videos
from facebench.preprocessing import clips, read_clips


def numbered_frames(count=40, shape=(48, 64)):
    """Frame n has the mean 20 + 5 n. The noise spreads the bytes evenly over the file."""
    noise = np.random.default_rng(0).integers(-15, 16, (count, *shape, 1))
    return (noise + 20 + 5 * np.arange(count)[:, None, None, None]).repeat(3, -1).astype(np.uint8)


def numbers(frames):
    return [round((frame.mean() - 19) / 5) for frame in frames]


def write(path, frames, rate=25):
    with write_video(path, rate) as append:
        for frame in frames:
            append(frame)
    return path


def encode(path, frames, prepare=lambda stream: None, options=None):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("h264", rate=25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        prepare(stream)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv", ".webm", ".avi"])
def test_a_written_video_reads_back_whole(tmp_path, suffix):
    path = write(tmp_path / f"лицо 1{suffix}", numbered_frames(12, (47, 63)), rate=30000 / 1001)
    assert numbers(read_frames(path, pytest.fail)) == list(range(12))
    with av.open(str(path)) as video:
        assert video.streams.video[0].guessed_rate == pytest.approx(29.97, abs=0.01)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = write(tmp_path / "a.mp4", numbered_frames(3))
    before = path.read_bytes()
    with pytest.raises(AttributeError):
        write(path, [*numbered_frames(2), None])
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_truncated_video_keeps_its_frames_and_says_where_it_broke(tmp_path, suffix):
    path = tmp_path / f"cut{suffix}"
    encode(path, numbered_frames(), options={"movflags": "faststart"} if suffix == ".mp4" else None)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    said = []
    kept = numbers(read_frames(path, said.append))
    assert 10 < len(kept) < 40
    assert kept[:10] == list(range(10))
    assert len(said) == 1
    assert f"after frame {len(kept)} " in said[0]


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_phone_video_is_turned_upright(tmp_path, degrees):
    upright = np.zeros((48, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(upright, -degrees // 90))
    path = encode(tmp_path / "a.mp4", [stored], lambda stream: stream.set_display_rotation(degrees))
    (frame,) = read_frames(path)
    assert np.array_equal(frame > 127, upright > 127)


def test_a_folder_of_frames_is_read_in_natural_order(tmp_path):
    for number, frame in enumerate(numbered_frames(12)):
        Image.fromarray(frame).save(tmp_path / f"frame{number}.png")
    (tmp_path / "._frame1.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "notes.txt").write_text("taken indoors")
    assert numbers(read_frames(tmp_path)) == list(range(12))


def test_all_unreadable_clips_are_listed_at_once(tmp_path):
    good = write(tmp_path / "good.mp4", numbered_frames(3))
    (tmp_path / "headless.mp4").write_bytes(good.read_bytes()[:500])
    with wave.open(str(tmp_path / "sound.avi"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    paths = [tmp_path / name for name in ("good.mp4", "headless.mp4", "sound.avi", "gone.mp4")]
    with pytest.raises(InputError, match=r"(?s)3 of 4.*headless.*no video stream.*gone\.mp4"):
        read_clips(paths, FaceCropper((8, 8)), Request())


def test_without_pyav_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(videos, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install av"):
        next(read_frames("clip.mp4"))


class Brighter(Detector):
    name = "brighter"

    def detect(self, frame):
        return [Detection(Box(0, 0, 20, 20), 1)] if frame.mean() > 47 else []


def test_clips_are_cropped_and_one_without_a_face_is_lost(tmp_path):
    frames = numbered_frames(10)
    paths = [write(tmp_path / "a.mp4", frames), write(tmp_path / "b.mp4", frames[:4])]
    read = read_clips(paths, FaceCropper((10, 8), Brighter()), Request(jobs=2))
    assert [clip.shape for clip in read.data] == [(4, 10, 8), (1, 10, 8)]
    assert read.failed_to_acquire.tolist() == [False, True]


def test_a_cached_clip_is_not_decoded_again_until_it_changes(tmp_path, monkeypatch):
    request = Request(cache=Cache(tmp_path / "cache", 10**9))
    path = write(tmp_path / "a.mp4", numbered_frames(5))
    first = read_clips([path], FaceCropper((8, 8)), request)
    with monkeypatch.context() as patch:
        patch.setattr(clips, "read_frames", None)
        assert read_clips([path], FaceCropper((8, 8)), request).digests == first.digests
    write(path, numbered_frames(6))
    assert len(read_clips([path], FaceCropper((8, 8)), request).data[0]) == 6
