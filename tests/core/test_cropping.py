import cmath
import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from facebench import Box, Detector, FaceCropper, InputError, registry, render_shot
from facebench._execution.cache import Cache
from facebench.base import Finder, Request
from facebench.datasets import render_background
from facebench.io import as_picture
from facebench.models.galleries.video_model import VideoModel
from facebench.preprocessing import crop_picture, crop_set
from facebench.preprocessing.places import Place, resample
from facebench_methods.photos.alignment import learn_alignment
from facebench_methods.photos.skin import SkinColour


@pytest.fixture(scope="module")
def cached():
    return Request(cache=Cache.default())


@pytest.fixture(scope="module")
def shots():
    return [render_shot(person, 0, pose=(0, 0)) for person in range(6)]


@pytest.fixture(scope="module")
def cropping(cached, shots):
    return crop_set([shot.frame for shot in shots], 32, "auto", cached).cropping


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


def test_resampling_agrees_with_the_formula_on_a_ramp():
    y, x = np.mgrid[:80, :100] + 0.5
    centre, step = 48 + 41j, cmath.rect(1.7, 0.4)
    rows, columns = np.mgrid[:10, :14] + 0.5
    points = centre + step * (columns - 7 + 1j * (rows - 5))
    cut = resample(np.rint(x + 1.5 * y).astype(np.uint8), centre, step, (10, 14))
    assert cut == pytest.approx(points.real + 1.5 * points.imag, abs=2)


def test_alignment_halves_the_error_on_unseen_heads():
    alignment = learn_alignment()
    random, before, after = np.random.default_rng(0), [], []
    for person in range(1000, 1012):
        shot = render_shot(person, 0, (0, 0), (100, 100), Box(20, 20, 60, 60), roll=0)
        start = Place(
            50 + 50j + complex(*random.normal(0, 2, 2)), 60 + complex(*random.normal(0, 5, 2))
        )
        end = alignment.refine(as_picture(shot.frame), start)
        for errors, place in ((before, start), (after, end)):
            errors.append(np.abs(np.subtract(place, Place.of(shot.box))).sum())
    assert np.mean(after) < np.mean(before) / 2


def test_the_crop_is_the_same_wherever_and_however_large_the_face_is(cropping):
    near = render_shot(1, 0, (0, 0), (240, 320), Box(60, 60, 110, 110), roll=0)
    far = render_shot(1, 0, (0, 0), (600, 800), Box(560, 330, 70, 70), roll=0)
    assert likeness(cropping.crop(near.frame).picture, cropping.crop(far.frame).picture) > 0.85
    assert likeness(*(crop_picture(as_picture(shot.frame), 32) for shot in (near, far))) < 0.6


def test_of_several_faces_the_large_central_one_is_cropped(cropping):
    subject = render_shot(1, 0, (0, 0), (200, 200), Box(20, 55, 95, 95)).frame
    bystander = render_shot(2, 0, (0, 0), (200, 110), Box(20, 70, 70, 70)).frame
    both = cropping.crop(np.hstack([bystander, subject]))
    assert both.faces == 2
    assert likeness(both.picture, cropping.crop(subject).picture) > 0.85


def test_a_picture_that_gives_no_crop_gives_the_reason(cropping, tmp_path):
    (tmp_path / "empty.jpg").touch()
    reasons = {
        "no face": render_background(0),
        "is empty": tmp_path / "empty.jpg",
        "can't be opened": str(tmp_path / "gone.jpg"),
        "is not a picture": np.zeros(5),
        "Scale them": np.full((50, 50), np.nan),
    }
    for reason, picture in reasons.items():
        crop = cropping.crop(picture)
        assert crop.picture is None
        assert reason in crop.reason


@pytest.mark.parametrize("shape", [(1, 1), (2, 15), (3, 4000), (30, 25)])
def test_a_sliver_has_no_face(cropping, shape):
    crop = replace(cropping, detector=SkinColour()).crop(np.full(shape, 90, np.uint8))
    assert crop.reason == "no face was found"


def test_a_restored_cropping_repeats_a_sets_crops_on_files_and_arrays(cached, shots, tmp_path):
    paths = [tmp_path / f"{number}.png" for number in range(3)]
    for path, shot in zip(paths, shots, strict=False):
        Image.fromarray(shot.frame).save(path)
    cropped = crop_set(paths, 32, "auto", replace(cached, jobs=2))
    values, arrays = cropped.cropping.export()
    restored = FaceCropper.restore(json.loads(json.dumps(values)), arrays)
    assert not cropped.failed_to_acquire.any()
    for sample, path, shot in zip(cropped.data, paths, shots, strict=False):
        assert np.array_equal(restored.crop(path).picture, sample)
        assert np.array_equal(restored.crop(shot.frame / 255).picture, sample)


def test_a_box_wins_and_other_pictures_are_cropped_like_it(cached, shots):
    boxes = [shot.box for shot in shots]
    cropped = crop_set([s.frame for s in shots], 32, "auto", cached, boxes=[None, *boxes[1:]])
    by_box = [crop_picture(as_picture(shot.frame), 32, shot.box) for shot in shots]
    assert np.array_equal(cropped.data[1:], by_box[1:])
    assert likeness(cropped.data[0], by_box[0]) > 0.75
    assert "5 of 6" in cropped.account


def test_face_crops_are_left_alone(cached, shots):
    faces = [crop_picture(as_picture(shot.frame), 100, shot.box) for shot in shots]
    cropped = crop_set(faces, 100, "auto", cached)
    assert cropped.account.startswith("Not cropped")
    assert np.array_equal(cropped.data, faces)


def test_crops_come_from_the_cache_until_a_picture_changes(cached, shots, monkeypatch):
    frames = [shot.frame for shot in shots[:3]]
    crop_set(frames, 24, "cascade", cached)
    calls, crop = [], FaceCropper.crop
    monkeypatch.setattr(FaceCropper, "crop", lambda *args: calls.append(1) or crop(*args))
    crop_set([*frames[:2], shots[3].frame], 24, "cascade", cached)
    assert len(calls) == 1


MARKED = """
from facebench import Box, Detection, Detector

class Marked(Detector):
    name = "marked"
    learns = True

    def detect(self, frame):
        return [Detection(Box(self.left_, 10, 20, 20), 1)]
"""


def test_a_models_detector_crops_and_what_it_learned_is_cached_and_stored(cached, tmp_path):
    (tmp_path / "marked.py").write_text(MARKED, encoding="utf-8")
    request = replace(cached, plugins=(str(tmp_path / "marked.py"),))
    parts, model = registry(request.plugins), tmp_path / "faces.model"
    picture = crop_picture(np.random.default_rng(0).integers(0, 255, (12, 16), np.uint8), (60, 80))
    for left in (5, 40):
        detector = parts.get(Detector, "marked")().restore({"left_": np.array(left)})
        VideoModel(Finder("marked", detector)).save(model)
        cropped = crop_set([picture], 20, str(model), request)
        assert likeness(cropped.data[0], picture[10:30, left : left + 20]) > 0.99
    restored = FaceCropper.restore(*cropped.cropping.export(), parts)
    assert np.array_equal(restored.crop(picture).picture, cropped.data[0])
    with pytest.raises(InputError, match="must be trained"):
        crop_set([picture], 20, "marked", request)


def test_large_photos_are_never_held_at_full_size(cached, cropping, shots, tmp_path):
    paths = [tmp_path / f"{number}.jpg" for number in range(3)]
    for path, shot in zip(paths, shots, strict=False):
        Image.fromarray(shot.frame).resize((8000, 6000), Image.Resampling.BILINEAR).save(path)
    tracemalloc.start()
    cropped = crop_set(paths, 32, "auto", cached)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 6000  # one grey photo; the working copies take a fifth of that
    assert likeness(cropped.data[0], cropping.crop(shots[0].frame).picture) > 0.85


def test_an_unknown_detector_suggests_the_nearest(shots):
    with pytest.raises(InputError, match="Did you mean 'cascade'"):
        crop_set([shots[0].frame], 32, "cascad", Request())


@pytest.mark.parametrize(("folder", "pattern"), [("orl", "*/*.pgm"), ("qmul", "*/*_090_???.ras")])
def test_real_face_crops_are_left_alone(real_data, cached, folder, pattern):
    paths = sorted(real_data(folder).rglob(pattern))[::27]
    assert crop_set(paths, 32, "auto", cached).account.startswith("Not cropped: a face fills")


def test_real_portraits_are_cropped_where_their_aligned_faces_are(real_data, cached):
    paths = sorted(real_data("lfwa").rglob("*_0001.jpg"))[:24]
    cropped = crop_set(paths, 32, "auto", cached)
    fixed = crop_set(paths, 32, "none", cached, boxes=[Box(80, 70, 90, 110)] * len(paths))
    assert cropped.failed_to_acquire.sum() <= 1
    assert np.median(list(map(likeness, cropped.data, fixed.data))) > 0.7


@pytest.mark.slow
def test_real_turned_heads_are_found_by_their_skin(real_data, cached):
    from facebench_protocols.pointing04 import records

    some = records(real_data("pointing04"))[::88]
    cropped = crop_set([record.path for record in some], 32, "auto", cached, coarse=True)
    assert cropped.cropping.detector.name == "skin"
    assert cropped.failed_to_acquire.mean() < 0.1
    for record in (
        record for record, found in zip(some, ~cropped.failed_to_acquire, strict=True) if found
    ):
        head = cropped.cropping.locate(np.asarray(Image.open(record.path)))[0]
        assert np.hypot(*np.subtract(head.box.centre, record.box.centre)) < head.box.side
