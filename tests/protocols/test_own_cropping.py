from itertools import product

import numpy as np
import pytest
from PIL import Image
from pydantic import TypeAdapter

import facebench
from facebench import Box, FaceCropper, InputError, render_shot
from facebench._execution.cache import Cache
from facebench.base import CropPlan, Decisions, Request
from facebench.datasets import render_background
from facebench.io import as_picture, decode_picture
from facebench.preprocessing import crop_picture, crop_set, prepare_for_training
from facebench.preprocessing.cropping.evidence import Evidence, verdict_on
from facebench.preprocessing.places import Place
from facebench.results.migrations import decisions_of_version_1, with_typed_decisions
from facebench_protocols import Arrays, pointing04

BOX = Box(55, 35, 52, 52)


def request(**values):
    return Request(cache=Cache.default(), **values)


def manifest(path, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def photos():
    """Eight portraits, of which the last shows no face."""
    shots = product((1, 2), range(4))
    frames = [render_shot(*shot, (0, 0), (120, 160), BOX).frame for shot in shots]
    return [*frames[:-1], render_background(0, (120, 160))]


def seen(count, share=0, confidence=0.9, skin=False):
    face = Place(100 + 100j, 200 * share).detection(confidence) if share else None
    return [Evidence(face, Place(100 + 100j, 90).detection(1) if skin else None, 200)] * count


@pytest.mark.parametrize(
    ("sightings", "search", "mixed"),
    [
        (seen(6, 1.1) + seen(8, 0.15, 0.5) + seen(34), None, False),  # crops in harsh light
        (seen(6, 1.1) + seen(4, 0.15, 0.7) + seen(38), None, True),
        (seen(44, 0.8) + seen(4, 0.4), None, True),
        (seen(18, 0.4) + seen(30), None, True),  # grey turned heads
        (seen(48), None, True),
        (seen(10, 0.4, skin=True) + seen(34, skin=True) + seen(4), "head-detector", False),
        (seen(34, 0.4) + seen(14), None, True),  # the misses may be turned heads
        (seen(42, 0.4) + seen(6), "portrait-detector", False),
        (seen(24, 0.4) + seen(24, 0.8), "portrait-detector", False),
        (seen(1, 0.4), "portrait-detector", False),
    ],
)
def test_cropping_takes_clear_evidence(sightings, search, mixed):
    verdict = verdict_on(sightings, "cascade", "pictures", frontal_only=True)
    assert (verdict.search, verdict.plan.mixed) == (search, mixed)
    assert ("lothes and background" in verdict.plan.account) == (mixed and search is None)


@pytest.mark.slow
def test_skin_colour_crops_only_where_coarse_crops_will_do(real_data):
    turned = [record.path for record in pointing04.records(real_data("pointing04"))[::88]]
    assert crop_set(turned, 32, "auto", request(), coarse=True).cropping.detector.name == "skin"
    assert crop_set(turned, 32, "auto", request()).cropping.detector is None


def test_whole_photos_left_whole_get_a_warning(photos, caplog):
    few_faces = [*photos[:2], *(render_background(seed, (120, 160)) for seed in range(4))]
    cropped = crop_set(few_faces, 32, "auto", request())
    assert np.array_equal(cropped.data, [crop_picture(as_picture(p), 32) for p in few_faces])
    assert cropped.failed_to_acquire is None
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "2 of 6" in warning
    assert "clothes and background" in warning


def test_the_table_shows_the_share_of_faces_found(photos):
    data = Arrays(photos, [1] * 4 + [2] * 4, split=["train", "train", "test", "test"] * 2)
    results = facebench.compare(data, "lbp+linear+nearest", jobs=1)
    assert results.frame.query("metric == 'faces_found'").value.item() == 0.75
    assert "Faces found" in str(results)


def test_a_set_without_any_face_is_refused_if_a_detector_was_named():
    scenes = [render_background(seed, (90, 90)) for seed in range(4)]
    with pytest.raises(InputError, match="No face was found in 4 of the 4"):
        Arrays(scenes, [1, 1, 2, 2], crop="cascade").load(request())


def test_a_record_is_followed_whatever_the_pictures_suggest(photos):
    first = crop_set(photos, 32, "auto", request())
    decisions = Decisions(cropping=first.plan)
    again = crop_set(photos[-2:], 32, "auto", request(decisions=decisions))
    assert np.array_equal(again.data, first.data[-2:])
    whole = crop_set(photos, 32, "auto", request(decisions=Decisions(cropping=CropPlan())))
    assert np.array_equal(whole.data, whole.uncropped)


@pytest.mark.parametrize(
    ("values", "account"),
    [
        ({}, "Cropped to the face that cascade finds: 7 of 8 sampled pictures show a face."),
        ({}, ""),
        ({"protocol.size": [16, 32]}, "Cropped to the face that cascade finds."),
        ({"protocol.crop": ["none", "cascade"]}, "Not cropped, as asked."),
    ],
)
def test_an_early_run_loses_its_faceless_pictures_again(photos, values, account):
    header = {"decisions": decisions_of_version_1({"set": values}, account)}
    last_variant = with_typed_decisions(header)["decisions"][-1]
    decisions = TypeAdapter(Decisions).validate_python(last_variant)
    cropped = crop_set(photos, 32, "auto", request(decisions=decisions))
    assert cropped.failed_to_acquire.tolist() == [False] * 7 + [True]
    assert np.array_equal(cropped.data[-1], crop_picture(as_picture(photos[-1]), 32))


def test_every_face_of_a_group_is_cropped_and_placed(photos):
    cropping = crop_set(photos, 32, "auto", request()).cropping
    cells = [render_shot(p, 0, (0, 0), (120, 120), Box(30, 30, 60, 60), 0).frame for p in range(8)]
    group = np.vstack([np.hstack(cells[:4]), np.hstack(cells[4:])])
    large = np.asarray(Image.fromarray(group).resize((2400, 1200)))
    crops = cropping.crop_all(large)
    assert np.array_equal(crops[0].picture, cropping.crop(large).picture)
    assert len(crops) == 8
    for row, column in product(range(2), range(4)):
        true = Box(150 + 600 * column, 150 + 600 * row, 300, 300)
        assert sum(crop.box.hits(true) for crop in crops) == 1


@pytest.mark.parametrize("crop", ["none", "auto"])
@pytest.mark.slow
def test_boxes_that_no_search_finds_are_asked_for(photos, crop):
    corner = Box(0, 0, 30, 30)
    cropping = crop_set(photos, 32, crop, request(), boxes=[corner] * 8).cropping
    restored = FaceCropper.restore(*cropping.export())
    assert "needs a box" in restored.crop(photos[0]).reason
    expected = crop_picture(as_picture(photos[0]), 32, corner)
    assert np.array_equal(restored.crop(photos[0], corner).picture, expected)


def test_boxes_around_whole_pictures_are_not_asked_for(photos):
    cropping = crop_set(photos, 32, "none", request(), boxes=[Box(0, 0, 160, 120)] * 8).cropping
    assert np.array_equal(cropping.crop(photos[0]).picture, crop_picture(as_picture(photos[0]), 32))


def test_a_new_picture_is_framed_like_the_training_boxes(photos):
    wide = Box(41, 21, 80, 80)
    cropping = crop_set(photos[:7], 32, "auto", request(), boxes=[wide] * 7).cropping
    moved = render_shot(5, 0, (0, 0), (240, 320), Box(150, 70, 104, 104)).frame
    assert cropping.crop(moved).box == pytest.approx((122, 42, 160, 160), abs=16)


def test_a_model_learns_both_ways_from_boxes_that_no_window_fits(photos):
    boxes = [Box(61, 41, 40, 40), Box(36, 16, 90, 90)] * 3
    compared = crop_set(photos[:6], 32, "cascade", request(), boxes=boxes)
    assert not compared.second_crops
    trained = prepare_for_training(compared, request())
    np.testing.assert_array_equal(trained.data, compared.data)
    assert list(trained.second_crops) == list(range(6))
    for row, second in trained.second_crops.items():
        np.testing.assert_array_equal(second, trained.cropping.crop(photos[row]).picture)
    assert len(trained.source.cut(facebench.View(16, colour=True))) == 12


def test_real_tight_crops_in_harsh_light_are_left_alone(real_data):
    paths = sorted(real_data("lfwa").rglob("*_0002.jpg"))[:16]
    light = 0.05 + 0.95 / (1 + np.exp(np.linspace(-6, 6, 168)))
    tight = (crop_picture(decode_picture(p), (192, 168), Box(88, 92, 74, 84)) for p in paths)
    cropped = crop_set([(p * light).astype(np.uint8) for p in tight], 32, "auto", request())
    assert np.array_equal(cropped.data, cropped.uncropped)


@pytest.mark.slow
def test_real_turned_heads_are_all_kept_and_told_apart(real_data, tmp_path):
    rows = [
        (r.path, r.person)
        for r in pointing04.records(real_data("pointing04"))
        if r.person <= 6 and r.series == 1 and r.pose[1] == 0 and abs(r.pose[0]) not in (30, 75)
    ]
    data = manifest(tmp_path / "turned.csv", "path,label", rows)
    results = facebench.compare("manifest", "fusion", data=data, splits=3, jobs=1)
    assert results.frame.query("metric == 'accuracy'").value.item() >= 0.8


@pytest.mark.slow
def test_real_poses_are_right_without_the_boxes_that_training_had(real_data, tmp_path):
    level = [
        r
        for r in pointing04.records(real_data("pointing04"))
        if r.series == 1 and r.pose[1] == 0 and r.pose[0] % 30 == 0
    ]
    rows = [(r.path, *r.pose, r.person, *r.box) for r in level if r.person <= 8]
    data = manifest(tmp_path / "pose.csv", "path,yaw,pitch,group,x,y,width,height", rows)
    model = facebench.fit(protocol="manifest", method="fusion", data=data, jobs=1)
    new = [r for r in level if r.person >= 11 and abs(r.pose[0]) == 60]
    for boxes in (None, [r.box for r in new]):
        yaws = model.predict([r.path for r in new], boxes=boxes)["yaw"].to_numpy(float)
        assert np.abs(yaws - [r.pose[0] for r in new]).mean() <= 15
