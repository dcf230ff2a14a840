"""Files that released versions stored, from generated heads. Never write them again.

facebench 0.1.0 stored the models. `answers.npz` holds three tinted heads and that release's scores
for them. `pool.onnx` has no weights: it averages blocks of its input's tanh.

Commit 15ce321 stored `pretrained.gallery`, from two photos each of three heads, and gave the
answers in `pretrained-gallery.csv` for the photos in `new`.
"""

import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facebench

RELEASED = Path(__file__).with_name("released")
NEEDS_TORCH = pytest.mark.skipif(not find_spec("torch"), reason="needs the extra dinov2")


@pytest.mark.parametrize("name", ["onnx", pytest.param("dinov2", marks=NEEDS_TORCH)])
def test_a_stored_model_keeps_its_grey_view_and_its_scaling(name, monkeypatch, online):
    monkeypatch.chdir(RELEASED)
    answers = np.load("answers.npz")
    model = facebench.load_model(f"{name}.model")
    frame = model.predict(list(answers["pictures"]), false_accept=1, jobs=1)
    np.testing.assert_allclose(frame.score, answers[name], atol=1e-4)


def test_a_stored_model_names_the_file_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(facebench.InputError, match=r"There is no file .*pool\.onnx"):
        facebench.load_model(RELEASED / "onnx.model")
    shutil.copy(RELEASED / "pool.onnx", tmp_path)
    Path("pool.onnx").write_bytes(Path("pool.onnx").read_bytes().replace(b"Tanh", b"Relu"))
    with pytest.raises(facebench.InputError, match="What onnx reads has changed"):
        facebench.load_model(RELEASED / "onnx.model")


def test_a_gallery_of_pretrained_parts_gives_the_same_names_and_scores(weights, monkeypatch):
    monkeypatch.chdir(RELEASED)
    gallery = facebench.models.Gallery.load("pretrained.gallery")
    assert gallery.people == ["head1", "head2", "head3"]
    released = pd.read_csv("pretrained-gallery.csv")
    frame = gallery.predict(list(released.path), false_accept=1, jobs=1)
    assert list(frame.label) == list(released.label)
    np.testing.assert_allclose(frame.score, released.score, atol=1e-3)
    box = ["x", "y", "width", "height"]
    np.testing.assert_allclose(frame[box].to_numpy(float), released[box], atol=1)
