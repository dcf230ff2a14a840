import joblib
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import facebench
from facebench import ParameterError
from facebench.testing import check_part
from facebench_deep import MobileFaceNet

pytestmark = pytest.mark.usefixtures("weights")


def test_the_vectors_are_those_of_the_makers_recipe(weights, real_data):
    paths = sorted(real_data("lfw-112").glob("Aaron_*/*.jpg"))
    faces = np.stack([Image.open(path) for path in paths])
    session = onnxruntime.InferenceSession(weights / "MobileFaceNet.onnx")
    scaled = (faces / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    batches = scaled.transpose(0, 3, 1, 2).astype(np.float32)[:, None]
    expected = np.concatenate([session.run(None, {"input0": batch})[0] for batch in batches])
    with joblib.parallel_config(backend="threading", n_jobs=2):
        np.testing.assert_allclose(MobileFaceNet().transform(faces), expected, atol=1e-3)


def test_whole_pictures_are_nearest_to_their_own_person(portraits, cut):
    vectors = MobileFaceNet().transform(cut(portraits, MobileFaceNet.view))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T - np.eye(len(vectors))
    np.testing.assert_array_equal(cosines.argmax(axis=1), np.arange(len(vectors)) ^ 1)


def test_it_keeps_the_contract(pictures):
    labels = np.array(list("ababbaab"))
    check_part(MobileFaceNet(), samples=facebench.Samples(pictures[:8], "pictures", labels, labels))


def test_missing_and_altered_weights_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_WEIGHTS", str(tmp_path))
    with pytest.raises(ParameterError, match=r"MobileFaceNet\.onnx is missing.*foamliu"):
        MobileFaceNet().check()
    (tmp_path / "MobileFaceNet.onnx").write_bytes(b"other")
    with pytest.raises(ParameterError, match="can't be used: its SHA-256 checksum"):
        MobileFaceNet().check()
