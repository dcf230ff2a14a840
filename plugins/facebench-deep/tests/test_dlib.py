import joblib
import numpy as np
import pytest
from PIL import Image

import facebench
from facebench import Box
from facebench.testing import check_part
from facebench_deep import Dlib, DlibChip
from facebench_deep.dlib import five_points
from facebench_deep.squares import Square, as_pairs

pytestmark = pytest.mark.usefixtures("weights")


def test_the_vectors_are_dlibs(makers):
    np.testing.assert_allclose(Dlib().transform(makers["chips"]), makers["vectors"], atol=1e-5)


def test_the_five_points_are_dlibs(makers, portraits):
    first, last = makers["corners"].T + (0.5 + 0.5j)
    squares = map(Square, (first + last) / 2, (last - first).real)
    points = np.array(list(map(five_points, portraits, squares)))
    # dlib gives each point's pixel, and its float32 may tip a split the other way.
    off = np.abs(np.floor(points.real) + 1j * np.floor(points.imag) - makers["five_points"])
    assert off.max() <= 1
    assert np.mean(off == 0) > 0.9


def test_the_same_points_give_dlibs_chip(makers, portraits, cut, monkeypatch):
    theirs = as_pairs(makers["five_points"] + (0.5 + 0.5j))
    points = {picture.tobytes(): five for picture, five in zip(portraits, theirs, strict=True)}
    monkeypatch.setattr(
        DlibChip, "landmarks", lambda _, picture, box: points.get(picture.tobytes())
    )
    # dlib fits the template to the points and facebench the reverse, so turned faces differ a bit.
    difference = cut(portraits, Dlib.view) - makers["chips"].astype(float)
    assert np.median(np.abs(difference).mean(axis=(1, 2, 3))) < 2


def test_whole_pictures_get_vectors_near_dlibs(makers, portraits, cut):
    vectors = Dlib().transform(cut(portraits, Dlib.view))
    # The boxes are other detectors'. dlib takes 0.6 for the distance between two people.
    assert np.linalg.norm(vectors - makers["vectors"], axis=1).max() < 0.2


def test_batches_and_threads_change_nothing():
    chips = np.random.default_rng(0).integers(0, 256, (19, 150, 150, 3), np.uint8)
    alone = np.concatenate([Dlib().transform(chip[None]) for chip in chips])
    with joblib.parallel_config(backend="threading", n_jobs=2):
        np.testing.assert_array_equal(Dlib().transform(chips), alone)


def test_without_a_face_there_are_no_landmarks():
    assert DlibChip().landmarks(np.zeros((90, 90, 3), np.uint8), Box(0, 0, 90, 90)) is None


def test_it_keeps_the_contract(pictures):
    labels = np.array(list("ababbaab"))
    check_part(Dlib(), samples=facebench.Samples(pictures[:8], "pictures", labels, labels))


def test_photos_get_a_short_table_that_the_networks_lead(portraits, tmp_path):
    for number, picture in enumerate(portraits):
        (tmp_path / f"photos/{number // 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(tmp_path / f"photos/{number // 2}/{number}.png")
    frame = facebench.compare("folder", data=tmp_path / "photos", splits=1, jobs=1).frame
    accuracy = frame[frame.metric == "accuracy"].set_index("method").value
    pretrained = ["mobilefacenet+cosine+nearest", "dlib+rbf+ridge"]
    assert list(accuracy.index) == [*pretrained, "lbp+linear+svm", "fusion"]
    assert accuracy[pretrained].min() >= max(accuracy.iloc[2:].max(), 0.8)
