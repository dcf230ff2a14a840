from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from facebench import Box, Tracker, registry
from facebench.datasets import render_background
from facebench.testing import check_part
from facebench_deep import BlazeFace
from facebench_deep.blazeface_networks import FULL, SHORT
from facebench_deep.squares import Pyramid, Square

pytestmark = pytest.mark.usefixtures("weights")

WHOLE = Square(125 + 125j, 250 + 0j)
FACE = Box(70, 75, 110, 110)
"""Where LFW puts its faces."""


@pytest.mark.parametrize(("name", "network", "least"), [("short", SHORT, 0.5), ("full", FULL, 0.6)])
def test_each_range_gives_what_mediapipe_does(makers, portraits, name, network, least):
    found = portraits[makers[f"{name}_rows"]]
    assert len(found) >= 10
    # MediaPipe maps the centres of the first pixels onto each other, and we their corners.
    shift = (1 - 250 / network.pixels) / 2
    square = WHOLE._replace(centre=WHOLE.centre + complex(shift, shift))
    faces = [network.faces(Pyramid(picture), square, least)[0] for picture in found]
    boxes = np.subtract([face.square.box for face in faces], (shift, shift, 0, 0))
    points = np.array([face.keypoints for face in faces]) - complex(shift, shift)
    assert np.median(np.abs(boxes - makers[f"{name}_box"])) < 0.2
    # An anchor that scores next to the threshold may be in one's mean and not in the other's.
    np.testing.assert_allclose(boxes, makers[f"{name}_box"], atol=1.5)
    np.testing.assert_allclose(points, makers[f"{name}_points"], atol=1.5)
    np.testing.assert_allclose([f.score for f in faces], makers[f"{name}_score"], atol=0.02)


def test_the_combined_box_lies_where_mediapipes_do(makers, portraits):
    boxes = [BlazeFace().detect_in_photo(p)[0].box for p in portraits[makers["short_rows"]]]
    np.testing.assert_allclose(boxes, makers["short_box"], atol=15)


@pytest.mark.parametrize("roll", [30, -50, 90, -90, 180])
def test_a_turned_face_is_found_with_its_roll_and_its_eyes(portraits, roll):
    for picture in portraits[:4]:
        upright = BlazeFace().detect_in_photo(picture)[0]
        turned = Image.fromarray(picture).rotate(-roll, Image.Resampling.BILINEAR)
        face = BlazeFace().detect_in_photo(np.asarray(turned))[0]
        assert abs((face.roll - upright.roll - roll + 180) % 360 - 180) < 8
        before, after = (
            np.array(f.keypoints[:2]) @ (1, 1j) - WHOLE.centre for f in (upright, face)
        )
        np.testing.assert_allclose(after, before * np.exp(1j * np.radians(roll)), atol=6)


@pytest.mark.parametrize("sideways", [False, True])
def test_small_faces_in_a_large_generated_photo(portraits, sideways):
    photo = Image.fromarray(render_background(0, (240, 320))).resize((4000, 3000))
    corners = [(0, 0), (3750, 2750), (1900, 1400), (700, 2200), (3000, 600)]
    for corner, picture in zip(corners, portraits[::2], strict=False):
        photo.paste(Image.fromarray(picture).rotate(90 * sideways), corner)
    faces = BlazeFace().detect(np.asarray(photo))
    for x, y in corners:
        assert sum(face.box.hits(FACE._replace(x=FACE.x + x, y=FACE.y + y)) for face in faces) == 1


def test_successive_scans_of_a_clip_find_a_face_that_only_a_tile_shows(portraits):
    frame = Image.fromarray(render_background(0, (240, 320))).resize((1280, 720))
    frame.paste(Image.fromarray(portraits[0]).resize((75, 75)), (1100, 600))
    face = Box(1121, 622, 33, 33)
    scans = [BlazeFace().detect_in_clip(np.asarray(frame), [], scan) for scan in range(7)]
    found = [any(each.box.hits(face) for each in scan) for scan in scans]
    assert found[0]
    assert 0 < sum(found[1:]) < 6


@pytest.mark.parametrize("quarters", [0, 1])
def test_a_tracked_face_carries_its_eyes_until_a_cut_to_another_person(portraits, quarters):
    pictures = [np.rot90(portraits[0 if t < 12 else -1], quarters) for t in range(20)]
    frames = [np.roll(picture, 2 * t, axis=1) for t, picture in enumerate(pictures)]
    tracked = list(registry().make(Tracker, "kalman").track(frames, BlazeFace()))
    assert [list(tracked[t]) for t in (3, 11, 15, 19)] == [[1], [1], [2], [2]]
    eyes = BlazeFace().detect_in_photo(frames[11])[0].keypoints[:2]
    np.testing.assert_allclose(tracked[11][1].keypoints[:2], eyes, atol=6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (240, 320)])
def test_an_empty_picture_has_no_face(shape):
    assert BlazeFace().detect(np.full((*shape, 3), 128, np.uint8)) == []


def test_threads_share_a_detector(portraits):
    def boxes(picture):
        return [face.box for face in BlazeFace().detect(picture)]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(boxes, portraits)) == list(map(boxes, portraits))


def test_it_keeps_the_contract():
    check_part(BlazeFace)
