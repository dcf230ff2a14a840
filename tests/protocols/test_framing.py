"""A model that was fitted on ready-made crops, and is given whole photos."""

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench._execution.cache import Cache
from facebench.base import Decisions, Request
from facebench.datasets import render_background
from facebench.preprocessing import crop_picture, crop_set, overlap, prepare_for_training

HEAD, CROP = fb.Box(54, 34, 52, 52), fb.Box(48, 26, 64, 64)


def photo(person, shot):
    return fb.render_shot(person, shot, (0, 0), (120, 160), HEAD).frame


def crop(person, shot, side=96):
    cut = Image.fromarray(photo(person, shot)[26:90, 48:112])
    return np.asarray(cut.resize((side, side)))


def cropper_of(pictures, how="auto", **values):
    request = Request(cache=Cache.default(), **values)
    return prepare_for_training(crop_set(pictures, 32, how, request), request).cropping


@pytest.fixture(scope="module")
def crops():
    return [crop(person, shot) for person in (1, 2) for shot in range(4)]


def test_a_stored_model_frames_each_face_of_a_photo_as_its_crops_were(crops, tmp_path):
    for number, picture in enumerate(crops):
        (folder := tmp_path / "data" / f"p{1 + number // 4}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number}.png")
    fb.fit("folder", "fusion", data=tmp_path / "data", jobs=1).save(tmp_path / "crops.model")
    model = fb.load_model(tmp_path / "crops.model")
    faces = model.predict(np.hstack([photo(1, 0), photo(2, 0)]), false_accept=1).sort_values("x")
    assert faces.label.tolist() == ["p1", "p2"]
    boxes = faces[["x", "y", "width", "height"]].to_numpy(float)
    for box, shift in zip(boxes, (0, 160), strict=True):
        assert overlap(fb.Box(*box), CROP._replace(x=CROP.x + shift)) > 0.75


@pytest.mark.parametrize("side", [40, 96, 150])
def test_a_crop_of_any_size_is_taken_whole(crops, side):
    picture = crop(3, 0, side)
    (made,) = cropper_of(crops).crop_all(picture)
    assert made.box is None
    np.testing.assert_array_equal(made.picture, fb.FaceCropper((32, 32)).crop(picture).picture)


def test_crops_without_a_findable_face_give_the_detectors_own_window(crops):
    cropper = cropper_of([crop_picture(picture, (16, 16)) for picture in crops])
    assert cropper.window == cropper.detector.window
    assert overlap(cropper.crop(photo(1, 5)).box, HEAD) > 0.4


def test_a_recorded_choice_frames_too(crops):
    compared = crop_set(crops, 32, "auto", Request(cache=Cache.default()))
    assert compared.cropping.detector is None
    cropper = cropper_of(crops, decisions=Decisions(cropping=compared.plan))
    assert overlap(cropper.crop(photo(1, 5)).box, CROP) > 0.75


def test_whole_photos_and_crop_none_stay_whole(crops):
    scenes = [render_background(seed, (120, 160)) for seed in range(6)]
    for cropper in (cropper_of(crops, "none"), cropper_of(scenes)):
        assert cropper.crop(np.hstack([photo(1, 0), photo(2, 0)])).box is None


def test_real_crops_stay_whole_and_real_photos_are_framed(real_data):
    paths = sorted(real_data("utkface-adults").rglob("*.jpg"))[::75]
    cropper = cropper_of(paths[:16])
    for path in paths[16:]:
        with Image.open(path) as picture:
            assert cropper.crop(np.asarray(picture.resize((230, 230)))).box is None
    photos = sorted(real_data("lfw-colour").rglob("*.jpg"))[::10]
    boxes = [cropper.crop(path).box for path in photos]
    assert sum(bool(box) and overlap(box, fb.Box(70, 75, 110, 110)) > 0.5 for box in boxes) >= 9
