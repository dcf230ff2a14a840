import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench import Box, FaceCropper, ParameterError, Tracker, registry
from facebench.datasets import render_background
from facebench.io import decode_picture
from facebench.testing import check_part
from facebench_deep import BlazeFace, YuNet, YuNetPoints

pytestmark = pytest.mark.usefixtures("weights")

FACE = Box(70, 70, 110, 110)
"""Where LFW puts its faces."""


def large_photo(size=(2000, 1500)):
    return Image.fromarray(render_background(0, (240, 320))).resize(size, Image.Resampling.NEAREST)


def test_boxes_and_landmarks_are_opencvs(makers_python, weights, real_data, tmp_path):
    paths = sorted(real_data("groups").glob("*.jpg"))[:4]
    pictures = np.stack([Image.open(path).convert("RGB").resize((640, 640)) for path in paths])
    np.save(tmp_path / "pictures.npy", pictures)
    script = Path(__file__).with_name("opencv_yunet.py")
    subprocess.run([makers_python, "-I", script, weights, tmp_path], check=True)
    theirs = list(np.load(tmp_path / "faces.npz").values())
    assert sum(map(len, theirs)) >= 15
    for picture, rows in zip(pictures, theirs, strict=True):
        faces = YuNet().detect(picture)
        ours = np.array([[*f.box, *np.ravel(f.keypoints), f.confidence] for f in faces])
        nearest = ours[np.abs(rows[:, None, :2] - ours[:, :2]).sum(axis=2).argmin(axis=1)]
        np.testing.assert_allclose(nearest, rows, atol=0.01)


def test_it_finds_every_face_of_the_group_photos(real_data):
    with (real_data("groups") / "boxes.csv").open() as file:
        rows = list(csv.DictReader(file))
    cropper = FaceCropper.of("yunet")
    found = {
        path: cropper.crop_all(real_data("groups") / path) for path in {r["path"] for r in rows}
    }
    for row in rows:
        marked = Box(*(float(row[field]) for field in Box._fields))
        assert sum(crop.box.hits(marked) for crop in found[row["path"]]) == 1


@pytest.mark.parametrize(("roll", "tolerance"), [(25, 16), (90, 8), (-90, 8), (180, 8)])
def test_a_turned_face_is_found_with_its_roll_and_its_eyes(portraits, roll, tolerance):
    for picture in portraits[:3]:
        upright = YuNet().detect_in_photo(picture)[0]
        turned = Image.fromarray(picture).rotate(-roll, Image.Resampling.BILINEAR)
        face = YuNet().detect_in_photo(np.asarray(turned))[0]
        assert abs((face.roll - upright.roll - roll + 180) % 360 - 180) < 10
        before, after = (
            np.array(f.keypoints[:2]) @ (1, 1j) - (125 + 125j) for f in (upright, face)
        )
        np.testing.assert_allclose(after, before * np.exp(1j * np.radians(roll)), atol=tolerance)


def test_a_face_that_fills_the_frame(portraits):
    for picture in portraits[:3]:
        close = Image.fromarray(picture[80:180, 80:170]).resize((900, 1000))
        assert YuNet().detect(np.asarray(close))[0].box.hits(Box(0, 0, 900, 1000))


@pytest.mark.parametrize("half", [np.s_[:, 125:], np.s_[:, :125], np.s_[125:]])
def test_faces_that_the_edge_cuts_in_half(portraits, half):
    faces = [YuNet().detect(picture[half]) for picture in portraits]
    assert sum(any(face.box.side > 50 for face in found) for found in faces) >= 10


@pytest.mark.parametrize(("side", "turn"), [(100, 0), (200, 90)])
def test_small_faces_in_a_large_generated_photo(portraits, side, turn):
    photo, corners = large_photo(), [(0, 0), (1800, 1300), (950, 700), (350, 1100)]
    for corner, picture in zip(corners, portraits[::2], strict=False):
        photo.paste(Image.fromarray(picture).rotate(turn).resize((side, side)), corner)
    faces = YuNet().detect(np.asarray(photo))
    for corner in corners:
        marked = Box(*(np.add(np.multiply(FACE, side / 250), (*corner, 0, 0))))
        assert sum(face.box.hits(marked) for face in faces) == 1


def test_a_lower_smallest_finds_a_tiny_face_beside_a_large_one(portraits):
    photo = large_photo()
    photo.paste(Image.fromarray(portraits[0]).resize((900, 900)), (100, 100))
    photo.paste(Image.fromarray(portraits[2]).resize((50, 50)), (1500, 1000))
    faces = YuNet(smallest=0.012).detect_in_photo(np.asarray(photo), everyone=True)
    assert faces[0].box.side > 300
    assert any(face.box.hits(Box(1514, 1014, 22, 22)) for face in faces)


def test_a_large_photos_main_face_is_the_same_whether_or_not_the_others_are_wanted(portraits):
    photo = large_photo()
    photo.paste(Image.fromarray(portraits[0]).resize((700, 700)), (600, 300))
    photo.paste(Image.fromarray(portraits[2]).resize((120, 120)), (1700, 1000))
    (main, *_), (first, *others) = (YuNet().detect_in_photo(np.asarray(photo), e) for e in (0, 1))
    assert main.box == first.box
    assert main.box.hits(Box(796, 496, 308, 308))
    assert any(face.box.hits(Box(1734, 1034, 53, 53)) for face in others)


def test_a_lower_threshold_adds_doubtful_faces(real_data):
    picture = decode_picture(min(real_data("groups").glob("*.jpg")), colour=True)
    usual, all_faces = ([f.confidence for f in YuNet(t).detect(picture)] for t in (0.7, 0.02))
    assert min(all_faces) < 0.3 < 0.7 <= min(usual)
    assert len(all_faces) > len(usual)


@pytest.mark.parametrize("quarters", [0, 1])
def test_a_track_lasts_until_a_cut_to_another_person(portraits, quarters):
    pictures = [np.rot90(portraits[0 if t < 12 else -1], quarters) for t in range(20)]
    frames = [np.roll(picture, 2 * t, axis=1) for t, picture in enumerate(pictures)]
    tracked = list(registry().make(Tracker, "kalman").track(frames, YuNet()))
    central = [[n for n, face in faces.items() if face.box.side > 90] for faces in tracked]
    assert central[3] == central[11] != central[15] == central[19]
    assert len(central[3]) == len(central[19]) == 1


def test_the_points_lie_on_the_template_in_faces_that_insightface_aligned(real_data):
    paths = sorted(real_data("lfw-112").glob("A*/*.jpg"))[::10]
    pictures = [decode_picture(path, colour=True) for path in paths]
    points = [YuNetPoints().landmarks(picture, Box(0, 0, 112, 112)) for picture in pictures]
    expected = np.multiply(112, YuNetPoints.template)
    np.testing.assert_allclose(np.median(points, 0), expected, atol=5)
    assert YuNetPoints().landmarks(np.zeros((90, 90, 3), np.uint8), Box(0, 0, 90, 90)) is None


def test_a_gallery_needs_no_litert(portraits, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    with pytest.raises(ParameterError, match="use yunet"):
        BlazeFace().check()
    Image.fromarray(portraits[0]).save(tmp_path / "portrait.png")
    model = facebench.VideoModel.pretrained(recogniser="mobilefacenet")
    gallery = facebench.enroll("Ann", tmp_path / "portrait.png", model, tmp_path / "gallery")
    rows = gallery.predict(portraits[[1, 5]], jobs=1)
    assert rows[rows.face == 1].label.tolist() == ["Ann", "unknown"]


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 2), (240, 320)])
def test_an_empty_picture_has_no_face(shape):
    assert YuNet().detect(np.full((*shape, 3), 128, np.uint8)) == []


def test_threads_share_a_detector(portraits):
    def boxes(picture):
        return [face.box for face in YuNet().detect(picture)]

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(boxes, portraits)) == list(map(boxes, portraits))


@pytest.mark.parametrize("part", [YuNet, YuNetPoints])
def test_it_keeps_the_contract(part):
    check_part(part)
