"""A network maps all pictures without a face close together, so none may be learned from."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageFilter

import facebench
from facebench_deep.dlib import Dlib


def arranged(source, folder, n_blurred):
    """Copy three photos each of ten people, and give some of them one that shows no face."""
    people = [sorted(person.glob("*.jpg")) for person in sorted(source.glob("*/"))]
    people = [photos for photos in people if len(photos) >= 5][:10]
    for number, photos in enumerate(people):
        (folder / str(number)).mkdir(parents=True)
        for photo in photos[:3]:
            shutil.copy(photo, folder / str(number))
        if number < n_blurred:
            picture = Image.open(photos[0])
            blurred = picture.filter(ImageFilter.GaussianBlur(picture.width / 8))
            blurred.save(folder / str(number) / "blurred.jpg")
    return [photos[3:5] for photos in people]


@pytest.mark.parametrize("source", ["lfw-colour", "lfw-112"])
def test_faceless_photos_or_crops_leave_the_threshold_alone(weights, real_data, tmp_path, source):
    new_pairs = arranged(real_data(source), tmp_path / "clean", 0)
    arranged(real_data(source), tmp_path / "faceless", 4)
    clean, faceless = (
        facebench.fit("folder", "dlib+cosine", data=tmp_path / name, task="verification", jobs=1)
        for name in ("clean", "faceless")
    )
    accepted = [[model.verify(*pair).same for pair in new_pairs] for model in (clean, faceless)]
    assert accepted[0] == accepted[1]
    assert sum(accepted[1]) >= 8

    data = tmp_path / "faceless"
    results = facebench.compare("folder", "dlib+cosine", data=data, task="verification", jobs=1)
    rows = results.predictions
    assert rows.failed_to_acquire.equals((rows.left + rows.right).str.contains("blurred"))
    assert not rows[rows.failed_to_acquire].predicted.any()


def test_a_model_of_crops_names_no_scene(weights, real_data, tmp_path):
    new_pairs = arranged(real_data("lfw-112"), tmp_path, 0)
    model = facebench.fit("folder", "dlib+cosine+nearest", data=tmp_path, jobs=1)
    assert set(model.predict(real_data("scenes")).status) == {"no face was found"}
    assert set(model.predict([pair[0] for pair in new_pairs]).status) == {"ok"}


def test_dlib_refuses_whole_photos(weights):
    with pytest.raises(facebench.InputError, match=r"\(150, 150, 3\), aligned by dlib-chip"):
        Dlib().transform(np.zeros((2, 250, 250, 3), np.uint8))
