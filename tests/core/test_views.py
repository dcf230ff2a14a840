"""Views: the same face as the grey crop, at any size, in colour, and aligned."""

import cmath
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFile

import facebench as fb
from facebench.base import Request
from facebench.io import as_picture
from facebench.preprocessing import crop_picture, crop_set, in_view
from facebench.testing import ContractError, check_aligner
from facebench_protocols import Arrays
from toys import Toy, write_plugin

# A "face" is a bright square with a red eye and a blue one.
PARTS = """
def centre(mask):
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5 if mask.any() else None

def eyes(picture):
    red, green, blue = np.moveaxis(picture.astype(int), 2, 0)
    points = [centre((own > 150) & (green < 60)) for own in (red, blue)]
    return None if any(point is None for point in points) else np.array(points)

class Eyes(fb.Aligner):
    'The two coloured eyes.'
    name = "eyes"
    template = ((0.25, 0.4), (0.75, 0.4))

    def fingerprint(self):
        return os.environ.get("EYES", "")

    def landmarks(self, picture, box):
        return eyes(picture)

class Square(fb.Detector):
    name = "square"
    window = fb.Box(-0.4, -0.4, 0.8, 0.8)
    photo_side = None

    def check(self):
        if os.environ.get("NO_WEIGHTS"):
            raise fb.ParameterError("It has no weights.")

    def detect(self, frame):
        bright = frame.max(axis=2) > 100
        if not bright.any():
            return []
        points, side = eyes(frame), bright.sum() ** 0.5
        across = (1, 0) if points is None else points[1] - points[0]
        roll = np.degrees(np.arctan2(across[1], across[0]))
        return [fb.Detection(fb.Box(*(centre(bright) - side / 2), side, side), 0.9, roll=roll)]

class Colour(fb.Representation):
    name = "colour"
    view = fb.View(112, colour=True)

    def transform(self, X):
        assert X.shape[1:] == (112, 112, 3)
        return X[:, ::8, ::8].reshape(len(X), -1) / 255

class Aligned(Colour):
    name = "aligned"
    view = fb.View(112, colour=True, template="eyes")

@fb.hookimpl
def facebench_defaults():
    return {"photo-detector": "square"}
"""
ALIGNED = fb.View(80, colour=True, template="eyes")
TINTS = {"a": (200, 130, 110), "b": (110, 200, 130), "c": (130, 110, 200)}


def scene(centre=150 + 110j, side=80, roll=0, tint=TINTS["a"], with_eyes=True, seed=0):
    noise = np.random.default_rng(seed).integers(0, 70, (12, 16, 3), np.uint8)
    image = Image.fromarray(noise).resize((320, 240), Image.Resampling.BILINEAR)
    pen, along = ImageDraw.Draw(image), cmath.rect(side, np.radians(roll))

    def square(middle, size, fill):
        corners = (centre + along * (middle + size * (0.5 + 0.5j) * 1j**k) for k in range(4))
        pen.polygon([(corner.real, corner.imag) for corner in corners], fill)

    square(0, 1, tint)
    if with_eyes:
        square(-0.25 - 0.1j, 0.15, (255, 0, 0))
        square(0.25 - 0.1j, 0.15, (0, 0, 255))
    return np.asarray(image)


def eyes_in(picture):
    masks = ((picture[..., own] > 150) & (picture[..., 1] < 60) for own in (0, 2))
    return np.array([np.argwhere(mask).mean(axis=0)[::-1] + 0.5 for mask in masks])


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return write_plugin(tmp_path_factory.mktemp("views") / "parts.py", PARTS)


@pytest.fixture(scope="module")
def asking(plugin):
    return Request(plugins=(str(plugin),))


@pytest.fixture
def folder(tmp_path):
    """Three people with four photos each, of which the very last shows no face."""
    for number in range(12):
        label = "abc"[number // 4]
        place = complex(90 + 50 * (number % 4), 80 + 7 * number)
        picture = scene(place, 70 + number, 10 * (number % 4), TINTS[label], seed=number)
        (tmp_path / "faces" / label).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(picture // 3 if number == 11 else picture)
        image.save(tmp_path / "faces" / label / f"{number}.png")
    return tmp_path / "faces"


@pytest.fixture
def decodings(monkeypatch, empty_cache):
    counts, load = Counter(), ImageFile.ImageFile.load

    def counting(image):
        if image.tile and hasattr(image.fp, "name"):
            counts[Path(image.fp.name).name] += 1
        return load(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load", counting)
    return counts


@pytest.mark.parametrize("crop", ["auto", "none"])
@pytest.mark.slow
def test_colour_beside_grey_decodes_each_picture_once_a_view(folder, plugin, decodings, crop):
    methods = ["lbp+linear+nearest", "colour+linear+nearest", "colour+linear+ridge"]
    options = {"data": folder, "plugins": [plugin], "set": {"protocol.crop": crop}, "splits": 1}
    results = fb.compare("folder", methods, jobs=1, **options)
    assert set(results.frame.query("metric == 'accuracy'").dropna(subset="value").method) == {
        *methods
    }
    n_timed = 11 if crop == "auto" else 0  # the cost of detection is measured apart
    assert sorted(decodings.values()) == [2] * (12 - n_timed) + [4] * n_timed
    decodings.clear()
    fb.compare("folder", methods, jobs=1, **options)
    assert not decodings


def test_every_view_shows_the_face_of_the_grey_crop(asking):
    pictures = [scene(roll=30), scene(90 + 150j, 50, -100), scene(), scene() // 3]
    boxes = [None, None, fb.Box(100, 60, 70, 90), None]
    cropped = crop_set(pictures, 32, "square", asking, boxes=boxes, deciding=[0, 1])
    assert cropped.failed_to_acquire.tolist() == [False, False, False, True]
    large = cropped.source.cut(fb.View((96, 128), colour=True))
    for grey, picture in zip(cropped.data, large, strict=True):
        assert np.abs(crop_picture(as_picture(picture), 32) - grey.astype(int)).mean() < 3
    upright = np.array([[0.1875, 0.375], [0.8125, 0.375]]) * (128, 96)
    assert np.abs([eyes_in(picture) - upright for picture in large[:2]]).max() < 3


def test_a_view_has_the_detail_of_a_photo_that_was_shrunk_for_the_search(asking, tmp_path):
    photo = np.zeros((2048, 2048, 3), np.uint8)
    photo[1000:1140, 1000:1140] = np.tile([255, 255, 130, 130], 35)[:, None]
    Image.fromarray(photo).save(tmp_path / "stripes.jpg", quality=98)
    cropped = crop_set([tmp_path / "stripes.jpg"], 32, "square", asking)
    assert cropped.source.cut(fb.View(112)).std() > 30


@pytest.mark.parametrize("roll", [0, 10, -40, 90, 180])
def test_landmarks_come_to_lie_on_the_template(asking, tmp_path, roll):
    Image.fromarray(picture := scene(side=150, roll=roll)).save(tmp_path / "face.png")
    files = fb.read_pictures(
        [fb.Source(tmp_path / "face.png", fb.Box(90, 50, 120, 120))], 8, asking
    )
    sourceless = fb.Samples(picture[None], "pictures", np.array(["0"]), np.array(["a"]))
    for (aligned,) in (
        files.source.cut(ALIGNED),
        crop_set([picture], 8, "square", asking).source.cut(ALIGNED),
        in_view(sourceless, ALIGNED, asking),
    ):
        assert eyes_in(aligned) == pytest.approx(np.array([[20, 32], [60, 32]]), abs=0.6)


def test_a_face_without_landmarks_is_cut_to_its_box_and_counted(asking):
    source = crop_set([scene(), scene(with_eyes=False)], 32, "square", asking).source
    assert np.array_equal(source.cut(ALIGNED)[1], source.cut(fb.View(80, colour=True))[1])
    assert "no landmarks in 1 of 2 pictures" in source.notes()[0]


def test_a_clips_views_follow_its_track_and_a_faceless_clip_fails_to_acquire(asking, tmp_path):
    frames = [scene(complex(140 + 2 * step, 110)) for step in range(8)]
    for name, dimming in (("seen", 1), ("dark", 3)):
        (tmp_path / name).mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame // dimming).save(tmp_path / name / f"{number}.png")
    cropped = crop_set([tmp_path / "seen", tmp_path / "dark"], 32, "square", asking, kind="clips")
    assert cropped.failed_to_acquire.tolist() == [False, True]
    seen, dark = cropped.source.cut(ALIGNED)
    assert (len(seen), len(dark)) == (len(cropped.data[0]), 1)
    assert np.abs([eyes_in(frame) - [[20, 32], [60, 32]] for frame in seen]).max() < 1
    predicted = cropped.cropping.crop_clip(frames, {fb.View(48, colour=True): None}).values()
    views = [crop.views[fb.View(48, colour=True)] for crop in predicted]
    assert np.array_equal(views, cropped.source.cut(fb.View(48, colour=True))[0])


@pytest.mark.slow
def test_a_model_cuts_its_views_from_one_decoding_and_knows_its_aligner(
    folder, plugin, tmp_path, decodings, monkeypatch
):
    path = tmp_path / "faces.model"
    fb.fit("folder", "aligned+linear+nearest", data=folder, plugins=[plugin], jobs=1, out=path)
    for label, tint in TINTS.items():
        Image.fromarray(scene(200 + 90j, 100, -70, tint)).save(tmp_path / f"{label}.png")
    model = fb.load_model(path, [plugin])
    assert model.cropping.detector.name == "square"
    decodings.clear()
    frame = model.predict([tmp_path / f"{label}.png" for label in TINTS], false_accept=1)
    assert frame.label.tolist() == list(TINTS)
    assert set(decodings.values()) == {1}
    monkeypatch.setenv("EYES", "other weights")
    with pytest.raises(fb.InputError, match="What eyes reads has changed"):
        fb.load_model(path, [plugin])


def test_auto_takes_a_photo_detector_that_works_and_a_record_wins(asking, monkeypatch):
    shots = [
        fb.render_shot(p, n, (0, 0), (120, 160), fb.Box(55, 35, 52, 52))
        for p in (1, 2)
        for n in range(2)
    ]
    faces = Arrays([shot.frame for shot in shots], [1, 1, 2, 2], crop="auto")
    squares = Arrays([scene(roll=9 * n, seed=n) for n in range(4)], [1, 1, 2, 2])

    def recorded(protocol, request):
        return protocol.load(request).decisions

    strong = recorded(squares, asking)
    assert strong.cropping.detector["name"] == "square"
    assert list(strong.cropping.window) == [-0.4, -0.4, 0.8, 0.8]
    with pytest.raises(fb.InputError, match="needs the detector 'square'"):
        squares.load(Request(decisions=strong))
    monkeypatch.setenv("NO_WEIGHTS", "1")
    weak = recorded(faces, asking)
    assert weak.cropping.detector["name"] == "frontal"
    monkeypatch.delenv("NO_WEIGHTS")
    assert recorded(faces, replace(asking, decisions=weak)) == weak


@pytest.mark.slow
def test_detectors_share_a_table_whose_timings_survive_the_cache(folder, plugin):
    options = {"data": folder, "plugins": [plugin], "splits": 2, "jobs": 1}
    sweep = {"protocol.crop": ["cascade", "square"]}
    for number, label in enumerate("abc"):
        Image.fromarray(fb.render_shot(number, 0, (0, 0)).frame).save(folder / label / "head.png")
    first, again = (fb.compare("folder", "lbp+linear+nearest", set=sweep, **options) for _ in "12")
    times = [own.frame.query("metric == 'search_ms'").value.tolist() for own in (first, again)]
    assert len(times[0]) == 2
    assert times[0] == times[1]
    by_cascade, by_square = first.frame.query("metric == 'faces_found'").value
    assert by_cascade < by_square
    assert "ms/image" in str(first)
    assert "[protocol.crop=square] Cropped to the face that square finds" in " ".join(
        first.run.notes
    )


def test_a_run_notes_the_faces_without_landmarks(folder, plugin):
    options = {"data": folder, "plugins": [plugin], "splits": 1, "jobs": 1}
    notes = fb.compare("folder", "aligned+linear+nearest", **options).run.notes
    assert not any("no landmarks" in note for note in notes)  # a failure to acquire is none
    options["set"] = {"protocol.crop": "none"}
    notes = fb.compare("folder", "aligned+linear+nearest", **options).run.notes
    assert any("no landmarks in 1 of 12 pictures" in note for note in notes)


def test_samples_without_a_source_are_aligned_by_a_plugin_file(plugin):
    results = fb.compare(Toy(), "aligned+linear+nearest", plugins=[plugin], jobs=1)
    assert results.frame.query("metric == 'accuracy'").value.item() > 0.3


@pytest.mark.slow
def test_a_run_is_fitted_after_its_folder_changed(folder, plugin, tmp_path):
    shutil.copy(folder / "c" / "10.png", folder / "c" / "12.png")
    options = {"plugins": [plugin], "jobs": 1}
    fb.compare(
        "folder", "colour+linear+nearest", data=folder, splits=1, out=tmp_path / "run", **options
    )
    for name in ("a/0.png", "a/1.png", "b/4.png"):
        (folder / name).unlink()
    model = fb.fit(run=tmp_path / "run", **options)
    # Ten pictures are left, and the one without a face never trains.
    assert (model.about["samples"], model.cropping.detector.name) == (9, "square")


def test_a_model_of_a_number_is_checked_and_answers_from_its_view(folder, plugin):
    (folder / "c" / "11.png").unlink()
    options = {"pattern": "{}/{age}.png", "target": "age", "task": "regression", "jobs": 1}
    model = fb.fit("folder", "colour+linear+ridge", data=folder, plugins=[plugin], **options)
    young, old = model.predict([folder / "a" / "1.png", folder / "c" / "9.png"]).value
    assert young < 4 < 7 < old


def test_the_check_of_an_aligner_catches_swapped_axes(plugin):
    sound = fb.registry([plugin]).get(fb.Aligner, "eyes")
    faces = [(scene(), fb.Box(110, 70, 80, 80))]
    check_aligner(sound, faces)

    class Swapped(sound):
        """Gives rows and columns."""

        name = "swapped"

        def landmarks(self, picture, box):
            return super().landmarks(picture, box)[:, ::-1]

    with pytest.raises(ContractError, match="x and then y"):
        check_aligner(Swapped, faces)
