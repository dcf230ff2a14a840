import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from sklearn.linear_model import LinearRegression

import facebench
from facebench import Box
from facebench.io import decode_picture
from facebench.testing import check_part
from facebench_deep import ArcFacePoints, face_mesh
from facebench_deep.facemesh import Calibration
from facebench_deep.mesh import Mesh

FACE = Box(60, 60, 130, 130)


def test_the_mesh_is_mediapipes(makers, portraits):
    points = np.array([face_mesh(picture, FACE).points for picture in portraits])
    assert np.linalg.norm(points - makers["mesh"], axis=2).mean(axis=1).max() < 2.5


@pytest.mark.parametrize("angles", [(0, 0, 0), (40, 0, 0), (0, 30, 0), (-70, -50, 25)])
def test_the_angles_are_those_of_a_rotation(angles):
    points = np.zeros((468, 3))
    points[[33, 133, 234, 61], 0], points[[263, 362, 454, 291], 0] = -1, 1
    points[10, 1], points[152, 1] = -1, 1
    yaw, pitch, roll = angles
    turn = Rotation.from_euler("zxy", (roll, -pitch, yaw), degrees=True)
    np.testing.assert_allclose(Mesh(turn.apply(points), True).angles, angles, atol=1e-9)


def test_the_signs_are_facebenchs(weights, real_data):
    def angles(name, roll=0):
        path = next(real_data("pointing04").glob(f"*01/*011??{name}.jpg"))
        picture = Image.fromarray(decode_picture(path, colour=True)).rotate(-roll)
        return face_mesh(np.asarray(picture), Box(100, 50, 190, 190)).angles

    front = angles("+0+0")
    changed = np.array([angles("+0+45"), angles("+30+0"), angles("+0+0", roll=20)]) - front
    assert (changed.diagonal() > 10).all()
    assert changed[2, 2] == pytest.approx(20, abs=3)


def test_pictures_that_insightface_aligned_have_their_points_on_the_template(weights, real_data):
    paths = sorted(real_data("lfw-112").glob("*/*.jpg"))[::400]
    pictures = (decode_picture(path, colour=True) for path in paths)
    points = [ArcFacePoints().landmarks(picture, Box(0, 0, 112, 112)) for picture in pictures]
    np.testing.assert_allclose(
        np.median(points, 0), np.multiply(112, ArcFacePoints.template), atol=4
    )


def test_without_a_face_there_are_no_landmarks(weights):
    assert ArcFacePoints().landmarks(np.zeros((90, 90, 3), np.uint8), Box(0, 0, 90, 90)) is None


def test_the_calibration_is_least_squares():
    X, y = np.hsplit(np.random.default_rng(0).normal(5, 20, (30, 5)), [3])
    expected = LinearRegression().fit(X, y).predict(X)
    np.testing.assert_allclose(Calibration().fit(X, y).predict(X), expected)
    check_part(Calibration)


def test_a_stored_facemesh_follows_generated_heads(weights, tmp_path):
    from facebench_protocols import Arrays

    poses = np.random.default_rng(0).uniform((-40, -20), (40, 20), (48, 2))
    heads = facebench.render_crops(np.arange(48) % 6, poses, 96)
    data = Arrays(heads[:36], pose=poses[:36], crop="none")
    facebench.fit(data, "facemesh", jobs=1).save(tmp_path / "model")
    answers = facebench.load_model(tmp_path / "model").predict(list(heads[36:]))
    assert np.abs(answers.yaw - poses[36:, 0]).mean() < np.abs(poses[36:, 0]).mean() / 2
