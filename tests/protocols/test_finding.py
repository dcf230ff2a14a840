"""The protocols for detection, tracking and naming."""

import numpy as np
import pytest
from PIL import Image

from facebench import Box, Detection, Detector, InputError, Scene
from facebench.base import Finder, Request, object_array
from facebench_protocols.finding import as_jpeg
from facebench_protocols.otb import Otb, read_boxes
from facebench_protocols.pointing04_detection import Pointing04Detection
from facebench_protocols.pointing04_naming import Pointing04Naming

TRUTH = Box(100, 100, 80, 100)


@pytest.mark.parametrize(
    ("x", "side", "hit"),
    [(34, 100, 1), (36, 100, 0), (0, 56, 1), (0, 54, 0), (0, 179, 1), (0, 181, 0)],
)
def test_the_limits_of_a_hit(x, side, hit):
    assert Box(140 + x - side / 2, 150 - side / 2, side, side).hits(TRUTH) == hit


def test_every_detection_but_one_hit_is_a_false_alarm():
    class Twice(Detector):
        def detect(self, frame):
            return [Detection(TRUTH, 0.9), Detection(TRUTH, 0.8)]

    blank = as_jpeg(np.zeros((8, 8, 3), np.uint8))
    scenes = [Scene(blank, boxes) for boxes in ((TRUTH,), (Box(0, 0, 9, 9),), ())]
    columns = Otb().evaluate(Finder("twice", Twice()), object_array(scenes)).columns
    np.testing.assert_equal(columns["hit"], [1, 0, np.nan])
    np.testing.assert_equal(columns["false_alarms"], [1, 2, 2])


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3.5,4\n0,0,0,0\n",
        "\ufeff1\t2\t3.5\t4\r\n\r\nNaN\tNaN\tNaN\tNaN",
        'X;Y;W;H\n"1"; 2; 3.5; 4\n0 0 0 0',
    ],
)
def test_box_files_as_people_save_them(tmp_path, text):
    (tmp_path / "boxes.txt").write_bytes(text.encode())
    assert read_boxes(tmp_path / "boxes.txt") == [(1, 2, 3.5, 4), None]


@pytest.mark.parametrize(
    "line", ["1,2,3", "1,5;2;3;4", "1,5;2;3", "1,2,-3,4", "1,2,nan,4", "x1,y1,x2,y2"]
)
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "boxes.txt").write_text(f"1,2,3,4\n{line}\n", encoding="utf-8")
    with pytest.raises(InputError, match="line 2"):
        read_boxes(tmp_path / "boxes.txt")


def test_frames_and_boxes_must_pair_up(tmp_path):
    (tmp_path / "img").mkdir()
    for number in (9, 10, 11):
        Image.new("L", (8, 8), number).save(tmp_path / f"img/{number}.png")
    (tmp_path / "groundtruth_rect.txt").write_text("1,1,2,2\n2,2,3,3\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"3 frames.*2 boxes"):
        Otb().annotated_frames(tmp_path)
    scenes = Otb(first_frame=2).annotated_frames(tmp_path)
    assert [(s.frame()[0, 0, 0], s.boxes[0].x) for s in scenes.values()] == [(10, 1), (11, 2)]


@pytest.mark.parametrize(
    ("name", "n_frames", "first", "last"),
    [
        ("David", 770, 300, 770),
        ("David", 471, 1, 471),
        ("Diving", 231, 1, 215),
        ("Football1", 81, 1, 74),
        ("Freeman3", 474, 1, 460),
        ("freeman4", 297, 1, 283),
    ],
)
def test_otbs_partly_annotated_clips_get_their_own_frames(tmp_path, name, n_frames, first, last):
    (tmp_path / name / "img").mkdir(parents=True)
    for number in range(1, n_frames + 1):
        Image.new("L", (number, 2)).save(tmp_path / name / f"img/{number:04}.jpg")
    lines = "".join(f"{number},1,2,2\n" for number in range(first, last + 1))
    (tmp_path / name / "groundtruth_rect.txt").write_text(lines, encoding="utf-8")
    scenes = Otb().annotated_frames(tmp_path / name)
    assert list(scenes) == list(range(first, last + 1))
    assert all(number == s.frame().shape[1] == s.boxes[0].x for number, s in scenes.items())


def sides(protocol):
    experiment = protocol.load(Request())
    split = experiment.settings[0].splits[0]
    return list(experiment.samples.data[split.train]), list(experiment.samples.data[split.test])


@pytest.mark.slow
def test_nothing_that_is_tested_is_trained_on(real_data, monkeypatch):
    real_data("lfwa"), real_data("otb/David")
    monkeypatch.setenv("FACEBENCH_DATA", str(real_data("pointing04").parent))
    training, unseen = sides(Pointing04Detection())
    assert len(unseen) == 650
    assert {s.people for s in unseen} == {(f"person{number}",) for number in range(11, 16)}
    assert not {s.people for s in unseen} & {s.people for s in training}

    same, frames = sides(Otb())
    assert [s.encoded for s in same] == [s.encoded for s in training]
    assert len(frames) == 471

    training, visitors = sides(Pointing04Naming())
    visits = {scene.encoded for visitor in visitors for scene in visitor.visit}
    assert len(visits) == 15 * 93
    assert not visits & {scene.encoded for scene in training}
