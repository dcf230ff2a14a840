import sys

import joblib
import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModel, BitImageProcessorPil

import facebench
from facebench.testing import check_part
from facebench_deep import Dinov2

pytestmark = pytest.mark.usefixtures("online")

NAME = "facebook/dinov2-small"


@pytest.fixture(scope="module", params=["colour at its side", "grey crops"])
def faces(request, pictures):
    if request.param == "grey crops":
        return pictures[:3]
    grey = np.stack([Image.fromarray(picture).resize((112, 112)) for picture in pictures[:3]])
    return np.stack([grey, grey // 2, 255 - grey], axis=3)


@pytest.fixture(scope="module")
def plain(faces):
    """The output of transformers, with the model's own preprocessing less its crop."""
    size = {"height": 112, "width": 112}
    processor = BitImageProcessorPil.from_pretrained(NAME, size=size, do_center_crop=False)
    images = [Image.fromarray(face).convert("RGB") for face in faces]
    with torch.no_grad():
        return AutoModel.from_pretrained(NAME)(**processor(images, return_tensors="pt"))


@pytest.mark.parametrize("pooling", ["class", "mean", "grid"])
def test_it_gives_what_transformers_does(pooling, plain, faces):
    patches = plain.last_hidden_state[:, 1:].numpy()
    expected = {
        "class": plain.pooler_output.numpy(),
        "mean": patches.mean(axis=1),
        "grid": patches.reshape(3, 4, 2, 4, 2, 384).mean(axis=(2, 4)).transpose(0, 3, 1, 2),
    }[pooling].reshape(3, -1)
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    part = Dinov2(pooling=pooling, colour=faces.ndim == 4)
    np.testing.assert_allclose(part.transform(faces), expected, atol=1e-5)


def test_it_keeps_the_contract(pictures):
    labels = np.array(list("ababbaab"))
    check_part(Dinov2(side=56), samples=facebench.Samples(pictures[:8], "pictures", labels, labels))


def test_threads_change_nothing_and_the_callers_setting_stays(pictures):
    part = Dinov2(side=56, colour=False)
    torch.set_num_threads(1)
    alone = part.transform(pictures)
    torch.set_num_threads(2)
    with joblib.parallel_config(backend="threading", n_jobs=2):
        np.testing.assert_array_equal(part.transform(pictures), alone)
    assert torch.get_num_threads() == 2


def test_a_missing_model_is_explained(tmp_path, monkeypatch):
    with pytest.raises(facebench.ParameterError, match=r"lacks model\.safetensors"):
        Dinov2(model=str(tmp_path)).check()
    monkeypatch.setenv("FACEBENCH_OFFLINE", "1")
    with pytest.raises(facebench.ParameterError, match="FACEBENCH_OFFLINE is set"):
        Dinov2(model="nobody/nothing").check()


def test_a_missing_engine_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(facebench.ParameterError, match=r"needs torch.*extra `dinov2`"):
        Dinov2().check()
