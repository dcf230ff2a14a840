import joblib
import numpy as np
import onnxruntime
import pytest
from PIL import Image

import facebench
from facebench import ParameterError
from facebench.testing import check_part
from facebench_deep import MobileFaceNet
from facebench_deep.batches import unit_length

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


@pytest.fixture
def aligned(real_data):
    """Faces that InsightFace aligned, as the network's training pictures were."""
    folders = sorted(real_data("lfw-112").iterdir())[:1500:50]
    return np.stack([Image.open(min(folder.glob("*.jpg"))) for folder in folders])


def test_aligning_again_keeps_a_face_near_its_own_vector(aligned, cut):
    before, after = map(MobileFaceNet().transform, (aligned, cut(aligned, MobileFaceNet.view)))
    assert np.median(np.vecdot(unit_length(before), unit_length(after))) > 0.93


def test_a_tight_crop_gets_a_black_border_that_makes_no_strangers_alike(aligned, cut):
    faces = cut(aligned[:, 26:108, 15:97], MobileFaceNet.view)
    assert not faces[:, :10].any()
    vectors = unit_length(MobileFaceNet().transform(faces))
    assert np.median(vectors @ vectors.T) < 0.08
