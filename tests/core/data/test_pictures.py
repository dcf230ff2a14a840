import hashlib

import numpy as np
import pytest
from PIL import Image

from facebench import Box, InputError, Source, file_digest, fingerprint, read_pictures
from facebench._execution.cache import Cache
from facebench.base import Request
from facebench.io import decode_picture, photos
from facebench.preprocessing import crop_picture, regions


@pytest.fixture
def sources(tmp_path):
    for index, noise in enumerate(np.random.default_rng(0).integers(0, 256, (6, 20, 20), "u1")):
        Image.fromarray(noise).save(tmp_path / f"{index}.png")
    return [Source(tmp_path / f"{index}.png") for index in range(6)]


def test_threads_keep_the_order(sources):
    stack = read_pictures(sources, 20, Request(jobs=3))
    assert np.array_equal(stack.pictures, [Image.open(source.path) for source in sources])
    assert len(set(stack.digests)) == 6


def test_the_cache_sees_content_boxes_and_size_but_no_names(sources, tmp_path, monkeypatch):
    decoded = []
    monkeypatch.setattr(
        photos, "decode_picture", lambda path, *_: decoded.append(path) or decode_picture(path)
    )

    def decodes(size=8, jobs=1):
        decoded.clear()
        read_pictures(sources, size, Request(jobs=jobs, cache=Cache(tmp_path / "cache", 10**9)))
        return bool(decoded)

    assert decodes()
    sources[0] = Source(sources[0].path.rename(tmp_path / "renamed.png"))
    assert not decodes(jobs=2)
    assert decodes(size=9)
    sources[1] = Source(sources[1].path, Box(1, 1, 10, 10))
    assert decodes()
    Image.new("L", (20, 20)).save(sources[2].path)
    assert decodes()


def test_all_faults_are_listed_at_once(sources):
    sources[0].path.unlink()
    sources[2].path.write_bytes(sources[2].path.read_bytes()[:100])
    sources[3].path.write_bytes(b"\0\0\0\x18ftypheic")
    sources[5] = Source(sources[5].path, Box(90, 90, 5, 5))
    with pytest.raises(InputError, match="4 of 6 pictures") as refusal:
        read_pictures(sources, 8, Request(jobs=2))
    causes = {0: "can't be opened", 2: "is a damaged PNG", 3: "is a damaged HEIC", 5: "The box"}
    assert all(f"{index}.png: {cause}" in str(refusal.value) for index, cause in causes.items())


@pytest.mark.parametrize(
    "place", [{}, {"box": Box(101, 333, 610, 555)}, {"eyes": ((280, 400), (560, 440))}]
)
def test_a_reduced_jpeg_gives_the_crop_of_the_full_one(place, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise).resize((1203, 805)).save(path := tmp_path / "photo.jpg", exif=exif)
    expected = crop_picture(decode_picture(path), 32, **place)
    shapes = []
    monkeypatch.setattr(
        regions, "crop_picture", lambda *args: shapes.append(args[0].shape) or crop_picture(*args)
    )
    # On this pattern, being off by three of the photo's pixels costs five grey levels.
    assert (
        np.abs(
            read_pictures([Source(path, **place)], 32, Request()).pictures[0].astype(int) - expected
        ).mean()
        < 1.5
    )
    assert shapes == [(301, 202)]


@pytest.mark.parametrize("step", ["load", "resize"])
def test_a_picture_that_exhausts_memory_is_named(step, sources, monkeypatch):
    Image.new("L", (99, 99)).save(sources[4].path)
    original = getattr(Image.Image, step)

    def limited(image, *args, **kwargs):
        if image.width == 99:
            raise MemoryError
        return original(image, *args, **kwargs)

    monkeypatch.setattr(Image.Image, step, limited)
    with pytest.raises(InputError, match=r"(?s)1 of 6 .*4\.png: needs more memory"):
        read_pictures(sources, 8, Request(jobs=2))


def test_a_file_digest_takes_any_path(sources):
    path = sources[0].path
    expected = hashlib.sha256(path.read_bytes()).hexdigest()
    assert file_digest(path) == file_digest(str(path)) == expected


def test_a_fingerprint_ignores_order_and_number_types_and_nothing_else():
    known = fingerprint(["a", "b"], ["ann", "bob"], [Box(0, 2, 3, 4), None])
    assert known == fingerprint(["b", "a"], np.array(["bob", "ann"]), [None, np.r_[-0.0, 2, 3, 4]])
    assert known != fingerprint(["a", "b"], ["bob", "ann"], [Box(0, 2, 3, 4), None])
    assert known != fingerprint(["a", "b"], ["ann", "bob"], [Box(0, 2, 3, 5), None])
    assert known != fingerprint(["a", "c"], ["ann", "bob"], [Box(0, 2, 3, 4), None])
