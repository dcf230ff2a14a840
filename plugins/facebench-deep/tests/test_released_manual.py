"""The examples in the manual of 15ce321 that need pretrained parts, on generated heads."""

from pathlib import Path

import pytest
from PIL import Image

import facebench
from facebench_deep import BlazeFace


def photo_of(person):
    box = facebench.Box(40, 25, 70, 70)
    return facebench.render_shot(person, 0, (0, 0), (128, 160), box).frame


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_clip(weights, tmp_path, monkeypatch):
    pytest.importorskip("av")
    monkeypatch.chdir(tmp_path)
    with facebench.write_video("clip.mp4", 25) as append:
        for _ in range(4):
            append(photo_of(1))


def test_a_gallery_names_photos_and_tracks():
    Image.fromarray(photo_of(1)).save("anna.jpg")
    Path("photos/ben").mkdir(parents=True)
    Image.fromarray(photo_of(2)).save("photos/ben/1.jpg")
    facebench.enroll("anna", ["anna.jpg", "clip.mp4"], gallery="people.gallery")
    facebench.enroll_people("photos", "people.gallery")
    rows = facebench.track_faces("clip.mp4", gallery="people.gallery")
    assert [stretch.identity for stretch in facebench.appearances(rows)] == ["anna"]

    facebench.unenroll("anna", "people.gallery")
    gallery = facebench.models.Gallery.load("people.gallery")
    assert gallery.people == ["ben"]
    assert "mobilefacenet" in gallery.made_by
    assert list(gallery.predict(["photos", photo_of(2)]).label) == ["ben", "ben"]
    assert {row.track for row in facebench.track_faces("clip.mp4", gallery=gallery)} == {1}


def test_a_tracker_follows_a_detectors_faces():
    tracker = facebench.registry().make(facebench.Tracker, "kalman")
    *_, faces = tracker.track(facebench.read_frames("clip.mp4"), BlazeFace())
    (face,) = faces.values()
    assert tuple(face.box) == pytest.approx((40, 25, 70, 70), abs=25)
    assert 0.5 < face.confidence <= 1
    assert len(face.keypoints) > 0
