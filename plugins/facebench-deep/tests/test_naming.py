"""Galleries and video with no model, on real faces."""

from collections import Counter

import numpy as np
import pytest

import facebench
from facebench import Box, Detection
from facebench.io import decode_picture
from facebench.models import Gallery, Recogniser
from facebench_deep import Dlib, MobileFaceNet

pytestmark = pytest.mark.usefixtures("weights")


def test_one_portrait_names_a_person_in_other_photos_and_in_video(real_data, tmp_path):
    folders = sorted(path for path in real_data("lfw-colour").iterdir() if path.is_dir())[:3]
    photos = {folder.name: sorted(folder.glob("*.jpg")) for folder in folders}
    first, second, stranger = photos
    for name in (first, second):
        facebench.enroll(name, photos[name][0], gallery=tmp_path / "g")
    gallery, expected = Gallery.load(tmp_path / "g"), [first, second, "unknown"]
    assert gallery.made_by == "mobilefacenet+running-mean"
    rows = gallery.predict([own[2] for own in photos.values()], jobs=1)
    assert rows[rows.face == 1].label.tolist() == expected

    stills = [decode_picture(photos[name][4], colour=True) for name in (first, second, stranger)]
    frames = [np.roll(still, shift, axis=1) for still in stills for shift in range(15)]
    rows = [
        row
        for row in facebench.track_faces(frames, gallery=gallery)
        if 60 < row.x + row.width / 2 < 190
    ]
    for shot, name in enumerate(expected):
        names = Counter(row.identity for row in rows if (row.frame - 1) // 15 == shot)
        assert names[name] >= 11


@pytest.mark.parametrize("network", [MobileFaceNet, Dlib])
def test_the_impostor_scores_are_those_of_real_strangers(real_data, network):
    recogniser = Recogniser.from_chain(network.name, facebench.registry())
    folders = sorted(path for path in real_data("lfw-112").iterdir() if path.is_dir())[::70]
    pictures = [decode_picture(min(folder.glob("*.jpg")), colour=True) for folder in folders]
    whole = [Detection(Box(0, 0, 112, 112), 1)]
    vectors = np.concatenate([recogniser.describe(picture, whole) for picture in pictures])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)[np.triu_indices(len(vectors), 1)]
    expected = network.impostor_scores["running-mean"][0]
    assert (-distances.mean(), distances.std()) == pytest.approx(expected, abs=0.02)
