import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facebench
from facebench.base import Request
from facebench.io import decode_picture


def _needed(variable, name=""):
    """Give a path below one that the environment names, or skip. In CI, its lack is a failure."""
    if os.environ.get(variable) and (path := Path(os.environ[variable], name).absolute()).exists():
        return path
    reason = f"needs {Path(variable, name)}: see the README's Tests"
    return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """Keep away from the user's cache and weights, and from the network."""
    monkeypatch.setenv("FACEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FACEBENCH_OFFLINE", "1")
    if not os.environ.get("FACEBENCH_WEIGHTS"):
        monkeypatch.setenv("FACEBENCH_WEIGHTS", str(tmp_path / "weights"))


@pytest.fixture
def online(monkeypatch):
    monkeypatch.delenv("FACEBENCH_OFFLINE")


@pytest.fixture(scope="session")
def weights():
    """The folder that .ci/weights fills."""
    return _needed("FACEBENCH_WEIGHTS", "face_landmark.tflite").parent


@pytest.fixture(scope="session")
def libraries(weights):
    """The folder of deepface, insightface and timm, for the path of another interpreter."""
    return _needed("FACEBENCH_WEIGHTS", "libraries")


@pytest.fixture(scope="session")
def facenet():
    return _needed("FACEBENCH_WEIGHTS", "facenet.onnx")


@pytest.fixture(scope="session")
def real_data():
    return lambda folder: _needed("FACEBENCH_DATA", folder)


@pytest.fixture(scope="session")
def portraits(real_data):
    """Two whole colour pictures of each of six people, in turn."""
    people = sorted(path for path in real_data("lfw-colour").iterdir() if path.is_dir())[:6]
    paths = (path for person in people for path in sorted(person.glob("*.jpg"))[:2])
    return np.stack([decode_picture(path, colour=True) for path in paths])


@pytest.fixture
def cut(tmp_path):
    """Cut a view of whole pictures, as a protocol does."""

    def view_of(pictures, view):
        sources = [facebench.Source(tmp_path / f"{row}.png") for row in range(len(pictures))]
        for source, picture in zip(sources, pictures, strict=True):
            Image.fromarray(picture).save(source.path)
        return facebench.read_pictures(sources, 64, Request()).source.cut(view)

    return view_of


@pytest.fixture(scope="session")
def makers_python():
    """An interpreter that has MediaPipe, dlib and OpenCV."""
    return _needed("FACEBENCH_MAKERS")


@pytest.fixture(scope="session")
def makers(makers_python, weights, portraits, tmp_path_factory):
    """What MediaPipe and dlib themselves make of the portraits, in their own environment."""
    folder = tmp_path_factory.mktemp("makers")
    np.save(folder / "pictures.npy", portraits)
    script = Path(__file__).with_name("makers.py")
    subprocess.run([makers_python, "-I", script, weights, folder], check=True)
    return dict(np.load(folder / "answers.npz"))


@pytest.fixture(scope="session")
def pictures():
    """Generated heads: more than one batch, and not a whole number of them."""
    return facebench.render_crops(np.arange(19) % 3, np.linspace((-40, -20), (40, 20), 19), 64)
