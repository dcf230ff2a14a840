"""Clips that are sets of separate photos. The heads are generated, except with `real_data`."""

import weakref
from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench.base import Decisions, Request
from facebench.datasets import render_background
from facebench.preprocessing import crop_picture, crop_set
from facebench_protocols.folder import Folder

SHAPE = 120, 160


@pytest.fixture(scope="module")
def cropper():
    return fb.FaceCropper.of("frontal")


def photo(person, seed, shape=SHAPE):
    box = fb.Box(20 + 25 * (seed % 3), 20 + 15 * (seed % 2), 56, 56)
    return fb.render_shot(person, seed, (0, 0), shape, box).frame, box


def photos(person, count, first=0):
    return [photo(person, seed)[0] for seed in range(first, first + count)]


def shot(person, count):
    boxes = (fb.Box(30 + step, 35, 56, 56) for step in range(count))
    return [fb.render_shot(person, person, (0, 0), SHAPE, box).frame for box in boxes]


def save(folder, frames):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"{number}.png")
    return folder


@pytest.mark.parametrize("count", [1, 2, 4, 7])
def test_each_photo_keeps_its_face(cropper, count):
    frames, boxes = zip(*(photo(1, seed) for seed in range(count)), strict=True)
    crops = cropper.crop_clip(iter(frames), {fb.View(20, colour=True): None})
    assert list(crops) == list(range(count))
    for crop, box in zip(crops.values(), boxes, strict=True):
        assert crop.box.hits(box)
        assert crop.views[fb.View(20, colour=True)].shape == (20, 20, 3)


def test_photos_may_be_large_of_any_size_or_without_a_face(cropper):
    frame, box = photo(1, 0)
    large, wall = crop_picture(frame, (1080, 1440)), render_background(0, (90, 90))
    crops = cropper.crop_clip([frame, wall, large, *photos(1, 3, first=1)])
    assert list(crops) == [0, 2, 3, 4, 5]
    assert crops[2].box.hits(fb.Box(*(9 * np.array(box))))


def test_a_photo_is_framed_as_a_tracked_frame_is(cropper):
    frames = shot(1, 8)
    tracked, alone = cropper.crop_clip(frames)[7], cropper.crop_clip(frames[7:])[0]
    assert alone.box == pytest.approx(tracked.box, abs=0.1 * tracked.box.side)
    assert np.corrcoef(alone.picture.ravel(), tracked.picture.ravel())[0, 1] > 0.7


@pytest.mark.parametrize("lengths", [(3, 6), (7, 3, 3), (1, 1, 1, 8)])
def test_video_with_cuts_keeps_its_longest_shot_alone(cropper, lengths):
    people = np.repeat(range(len(lengths)), lengths)
    frames = [frame for person, count in enumerate(lengths) for frame in shot(person, count)]
    assert set(people[list(cropper.crop_clip(frames))]) == {np.argmax(lengths)}


def test_a_long_track_outweighs_any_number_of_cuts(cropper):
    assert min(cropper.crop_clip([*photos(2, 16), *shot(1, 14)])) >= 16


def test_whole_photos_are_not_kept(cropper):
    seen, alive = [], []

    def frames():
        for seed in range(8):
            alive.append(sum(frame() is not None for frame in seen))
            frame = photo(1, seed)[0].copy()
            seen.append(weakref.ref(frame))
            yield frame

    assert len(cropper(frames())) == 8
    assert max(alive) <= 2


def test_a_cropper_that_was_stored_without_the_rule_keeps_the_main_track(cropper):
    values, arrays = cropper.export()
    frames = photos(1, 5)
    assert len(fb.FaceCropper.restore(values, arrays)(frames)) == 5
    del values["keeps_stills"]
    kept = fb.FaceCropper.restore(values, arrays).crop_clip(frames)
    followed = [index for index, faces in enumerate(cropper.finder.follow(frames)) if faces]
    assert len(kept) < 5
    assert set(kept) <= set(followed)


def test_a_repeat_crops_clips_by_skin_colour_as_the_run_did(tmp_path):
    clips = [save(tmp_path / "clip", shot(1, 6))]
    first = crop_set(clips, 16, "skin", Request(), kind="clips")
    repeat = Request(decisions=Decisions(cropping=first.plan))
    assert crop_set(clips, 16, "skin", repeat, kind="clips").digests == first.digests
    assert len(first.data[0]) == 6


def test_faceless_photos_of_any_size_are_a_failure_to_acquire(tmp_path):
    ramp = np.tile(np.linspace(0, 250, 640).astype(np.uint8), (480, 1))
    faceless = save(tmp_path / "faceless", [ramp, crop_picture(ramp, (30, 40))])
    frame = photo(1, 2)[0]
    seen = save(tmp_path / "seen", [frame, *[crop_picture(frame, (360, 480))] * 2])
    cropped = crop_set([seen, faceless], 16, "frontal", Request(), kind="clips")
    assert cropped.failed_to_acquire.tolist() == [False, True]
    assert [len(clip) for clip in cropped.data] == [3, 1]
    assert not cropped.data[1].any()


@pytest.mark.slow
def test_a_model_of_photos_and_video_answers_one_photo(tmp_path):
    for person, count in product((1, 2), (1, 3, 5)):
        save(tmp_path / f"data/{person}/{count}", photos(person, count, first=count))
    for person in (1, 2):
        save(tmp_path / f"data/{person}/video", shot(person, 6))
    samples = Folder(size=32).load(Request(data=tmp_path / "data")).samples
    assert [len(clip) for clip in samples.data[:3]] == [1, 3, 5]
    path = tmp_path / "sets.model"
    fb.fit(Folder(size=32), "lbp+linear+nearest", data=tmp_path / "data", jobs=1, out=path)
    answers = fb.load_model(path).predict([tmp_path / f"data/{person}/1" for person in (1, 2)])
    assert answers["label"].tolist() == ["1", "2"]


def test_the_advice_on_faceless_clips_asks_for_no_boxes(tmp_path):
    for person, clip in product(range(2), range(2)):
        save(tmp_path / f"{person}/{clip}", [render_background(2 * person + clip, (90, 90))])
    with pytest.raises(
        fb.InputError, match=r"in 4 of the 4 clips.*frontal faces only. Give a model"
    ):
        Folder(crop="cascade").load(Request(data=tmp_path))


def test_real_photos_are_kept_and_real_video_is_tracked(cropper, real_data):
    others = list(fb.read_frames(real_data("lfw-colour") / "Tony_Blair"))
    assert len(cropper(others)) >= 9
    video = list(islice(fb.read_frames(real_data("otb") / "David/img"), 300, 320))
    frames = [*video, *(crop_picture(other, video[0].shape[:2]) for other in others)]
    kept = cropper.crop_clip(frames)
    assert kept.keys() == replace(cropper, keeps_stills=False).crop_clip(frames).keys()
    assert 0 < max(kept) < len(video)
