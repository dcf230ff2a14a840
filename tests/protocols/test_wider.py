"""WIDER FACE, against a plain form of the maker's evaluator."""

import numpy as np
import pytest
import scipy.io
from PIL import Image

import facebench as fb
from benchmarks.wider import plain_average_precisions
from facebench import testing
from facebench.base import object_array
from toys import write_plugin

SETTINGS = ("easy", "medium", "hard")


def cells(entries):
    return object_array(list(entries))[:, None]


@pytest.fixture
def root(tmp_path):
    """Generated boxes in the maker's layout, which are small enough for one pixel to matter."""
    random = np.random.default_rng(0)
    events = {f"{n}--Event": [f"{n}_image_{image}" for image in range(10)] for n in range(2)}
    boxes = {
        stem: np.c_[random.integers(0, 40, (6, 2)), random.integers(3, 12, (6, 2))]
        for stems in events.values()
        for stem in stems
    }
    boxes["0_image_0"][:, 2] = -2  # as in one of the maker's boxes

    def by_image(entry_of):
        return cells(cells(map(entry_of, stems)) for stems in events.values())

    folder = tmp_path / "eval_tools" / "ground_truth"
    folder.mkdir(parents=True)
    lists = {"event_list": cells(events), "file_list": by_image(str)}
    scipy.io.savemat(folder / "wider_face_val.mat", lists | {"face_bbx_list": by_image(boxes.get)})
    for share, setting in zip((0.2, 0.5, 0.9), SETTINGS, strict=True):
        counted = by_image(lambda _, share=share: np.argwhere(random.random(6) < share) + 1)
        scipy.io.savemat(folder / f"wider_{setting}_val.mat", {"gt_list": counted})
    for event, stems in events.items():
        (tmp_path / "found" / event).mkdir(parents=True)
        for stem in stems:
            found = np.tile(abs(boxes[stem]), (2, 1)) + random.integers(-1, 2, (12, 4))
            # One outlier leaves the others few of the thousand thresholds.
            confidences = np.r_[60, random.random(11)]
            file = tmp_path / "found" / event / f"{stem}.txt"
            np.savetxt(file, np.c_[found, confidences], header=f"{stem}\n12", comments="")
    return tmp_path


def average_precisions(results):
    return {record.setting: record.value for record in results.records if record.metric == "ap"}


def test_predictions_are_scored_by_the_makers_rule_without_images(root):
    results = fb.compare("wider", data=root, predictions={"mine": root / "found"}, jobs=1)
    expected = plain_average_precisions(root / "eval_tools" / "ground_truth", root / "found")
    assert average_precisions(results) == pytest.approx(expected, abs=1e-12)
    assert len(set(expected.values())) == 3


@pytest.mark.slow
def test_a_detector_needs_the_images_and_sees_each_once_for_all_settings(root):
    source = f"""
        class Counting(fb.Detector):
            name = "counting"
            def detect(self, frame):
                with open({str(root / "calls")!r}, "a") as calls:
                    calls.write(".")
                return []
        """
    options = {"data": root, "plugins": write_plugin(root / "counting.py", source), "jobs": 1}
    with pytest.raises(fb.InputError, match=r"0_image_0\.jpg"):
        fb.compare("wider", "counting", **options)
    for file in (root / "found").glob("*/*.txt"):
        image = root / "WIDER_val" / "images" / file.relative_to(root / "found")
        image.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (60, 60)).save(image.with_suffix(".jpg"))
    results = fb.compare("wider", "counting", **options)
    assert average_precisions(results) == dict.fromkeys(SETTINGS, 0)
    assert (root / "calls").stat().st_size == 20 + 1  # one warms the detector up
    testing.check_protocol(fb.registry().get(fb.Protocol, "wider"), root)


def test_a_damaged_list_is_named(root):
    (root / "eval_tools" / "ground_truth" / "wider_hard_val.mat").write_bytes(b"MATLAB")
    with pytest.raises(fb.InputError, match=r"wider_hard_val\.mat is missing or damaged"):
        fb.compare("wider", data=root, predictions={"mine": root / "found"}, jobs=1)


@pytest.mark.slow
def test_real_predictions_get_the_scores_of_opencv_zoos_evaluator(real_data):
    predictions = {"yolov7": real_data("wider/yolov7-face")}
    results = fb.compare("wider", data=real_data("wider"), predictions=predictions, jobs=1)
    expected = {"easy": 0.9325, "medium": 0.9128, "hard": 0.8297}
    assert average_precisions(results) == pytest.approx(expected, abs=5e-5)
