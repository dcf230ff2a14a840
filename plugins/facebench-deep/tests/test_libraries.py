"""deepface, insightface and timm, which .ci/weights installs apart from facebench."""

import os
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import facebench
import manual
from facebench_deep import DeepFace, InsightFace, pretrained

GUIDE = "docs/guides/own-model.md"
DLIB = "dlib_face_recognition_resnet_model_v1.dat"

# insightface takes a network with nine outputs for a detector, and wants one in each pack.
OUTPUTS = [f"output{number}" for number in range(9)]
SIGNATURE = ", ".join(f"float[1, n] {output}" for output in OUTPUTS)
DETECTOR = f"""
    <ir_version: 9, opset_import: ["": 17]>
    stand_in (float[1, 3, 640, 640] picture) => ({SIGNATURE}) {{
        {" ".join(f"{output} = Flatten(picture)" for output in OUTPUTS)}
    }}"""

# timm imports torchvision, whose compiled operators are built for CUDA and don't load beside a CPU
# build of torch. Its import fails unless two of them are declared. No classifier calls them.
WITHOUT_TORCHVISIONS_OPERATORS = """
import torch
if not torch.version.cuda:
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
"""


def run_with(libraries, *arguments, cwd=None, **variables):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(libraries)]))
    environment = os.environ | {"PYTHONPATH": path} | variables
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def home(weights, tmp_path, monkeypatch):
    """A home folder in which each library's weights were placed by hand."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("DEEPFACE_HOME", raising=False)
    (folder := tmp_path / ".deepface/weights").mkdir(parents=True)
    (folder / DLIB).symlink_to(weights / DLIB)
    (pack := tmp_path / ".insightface/models/mine").mkdir(parents=True)
    (pack / "recogniser.onnx").symlink_to(weights / "MobileFaceNet.onnx")
    onnx.save(onnx.parser.parse_model(DETECTOR), pack / "a_detector.onnx")
    return tmp_path


@pytest.mark.slow
def test_the_parts_give_the_libraries_own_vectors(libraries, weights, portraits, cut, home):
    pictures = {"photos": portraits[:5]}
    for size, template in ((150, "dlib-chip"), (112, "arcface")):
        pictures[template] = cut(portraits[:5], facebench.View(size, True, template))
    for name, stack in pictures.items():
        (home / name).mkdir()
        for row, picture in enumerate(stack):
            Image.fromarray(picture).save(home / name / f"{row}.png")
    run_with(libraries, Path(__file__).with_name("libraries.py"), weights, home)
    answers = np.load(home / "answers.npz")
    np.testing.assert_allclose(answers["deepface_part"], answers["deepface"], atol=1e-5)
    np.testing.assert_allclose(answers["insightface_part"], answers["insightface"], atol=1e-5)
    np.testing.assert_allclose(answers["pack_part"], answers["insightface"], atol=1e-5)
    assert answers["pack_megabytes"] == (weights / "MobileFaceNet.onnx").stat().st_size / 1e6
    assert DeepFace("Dlib").megabytes() == (weights / DLIB).stat().st_size / 1e6


@pytest.mark.parametrize("part", [DeepFace(), InsightFace()])
def test_a_library_that_is_missing_is_named(part, monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda name: None)
    with pytest.raises(facebench.ParameterError, match=f"its extra `{part.name}`"):
        part.check()


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (DeepFace("ArcFace"), "no weights for ArcFace .* FACEBENCH_OFFLINE"),
        (DeepFace("dlib"), "write it as Dlib"),
        (InsightFace(), "buffalo_l, and it can't be downloaded: FACEBENCH_OFFLINE"),
        (InsightFace("absent.onnx"), "absent.onnx is not an ONNX file"),
    ],
)
def test_weights_that_are_missing_are_named(part, message, home, monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda name: True)
    with pytest.raises(facebench.ParameterError, match=message):
        part.check()


@pytest.mark.slow
def test_the_manual_puts_a_timm_network_beside_dlib_in_ten_lines(libraries, real_data, tmp_path):
    example = next(manual.all_examples_of(GUIDE)).text
    assert "timm/resnet18.a1_in1k" in example
    assert len(example.splitlines()) <= 10
    people = sorted(path for path in real_data("lfw-colour").iterdir() if path.is_dir())[:16]
    photos = [photo for person in people for photo in sorted(person.glob("*.jpg"))[:3]]
    pairs = [f"{a},{b},{int(a.parent == b.parent)}" for a, b in combinations(photos, 2)]
    (tmp_path / "pairs.csv").write_text("\n".join(["left,right,same", *pairs]), "utf-8")
    printed = run_with(libraries, "-c", WITHOUT_TORCHVISIONS_OPERATORS + example, cwd=tmp_path)
    print(printed)
    assert all(word in printed for word in ("resnet18+cosine", "dlib+cosine", "ms/image", "44.7"))
    difference, p = map(float, re.search(r"difference=(\S+?),.* p=(\S+?)[,)]", printed).groups())
    assert difference > 0.05
    assert p < 0.05
