"""Galleries of real faces that were put together carelessly."""

import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper
from PIL import Image, ImageFilter
from typer.testing import CliRunner

import facebench
from facebench import InputError
from facebench.cli.app import app
from facebench.models import Gallery

pytestmark = pytest.mark.usefixtures("weights")


@pytest.fixture
def people(real_data):
    """The ten whole photos of each of ten people."""
    folders = sorted(path for path in real_data("lfw-colour").iterdir() if path.is_dir())
    return [sorted(folder.glob("*.jpg")) for folder in folders]


def names_in(photos, gallery):
    rows = gallery.predict(photos, jobs=1)
    return rows[rows.face == 1].label.tolist()


@pytest.mark.slow
def test_three_aliases_are_reported_and_cost_nobody_else_a_name(real_data, tmp_path, caplog):
    photos = [sorted(folder.glob("*.jpg")) for folder in sorted(real_data("lfw-112").iterdir())]
    photos = [paths for paths in photos if len(paths) >= 4][:20]
    for number, paths in enumerate(photos):
        (folder := tmp_path / "people" / f"p{number}").mkdir(parents=True)
        shutil.copy(paths[0], folder)
    gallery = facebench.enroll_people(tmp_path / "people", tmp_path / "g")
    new_photos = [paths[3] for paths in photos[3:]]
    before = names_in(new_photos, gallery)
    assert sum(name == f"p{number}" for number, name in enumerate(before, 3)) >= 13

    for number, paths in enumerate(photos[:3]):
        gallery = facebench.enroll(f"alias {number}", paths[1], gallery=tmp_path / "g")
        assert f"'alias {number}' and 'p{number}'" in caplog.text
    assert names_in(new_photos, gallery) == before


def test_a_nearer_bystander_is_not_enrolled(people, tmp_path):
    owner, bystander = people[:2]
    both = Image.new("RGB", (750, 500), "grey")
    both.paste(Image.open(owner[2]), (0, 120))
    both.paste(Image.open(bystander[0]).resize((500, 500)), (250, 0))
    both.save(tmp_path / "both.jpg")
    gallery = facebench.enroll("anna", [tmp_path / "both.jpg", owner[0]], gallery=tmp_path / "g")
    assert names_in([owner[4], *bystander[:3]], gallery) == ["anna", *["unknown"] * 3]


def test_photos_that_are_out_of_focus_are_refused(people, tmp_path, caplog):
    for number, path in enumerate(people[0]):
        Image.open(path).filter(ImageFilter.GaussianBlur(4)).save(tmp_path / f"{number}.jpg")
    with pytest.raises(InputError, match="No face of anna"):
        facebench.enroll("anna", tmp_path, gallery=tmp_path / "g")
    assert "a blurred face, which strangers would match" in caplog.text


def test_small_grey_crops_are_enrolled(real_data, tmp_path):
    for path in real_data("orl/s1").glob("*.pgm"):
        Image.open(path).reduce(2).save(tmp_path / f"{path.stem}.png")
    assert len(facebench.enroll("anna", tmp_path, gallery=tmp_path / "g").templates) == 10


def test_ten_bits_in_a_16_bit_file_are_named(people, tmp_path):
    grey = np.asarray(Image.open(people[0][2]).convert("L"))
    Image.fromarray(grey * np.uint16(4)).save(tmp_path / "deep.png")
    gallery = facebench.enroll("anna", people[0][0], gallery=tmp_path / "g")
    assert names_in([tmp_path / "deep.png", grey], gallery) == ["anna", "anna"]


@pytest.mark.slow
def test_no_name_outlasts_a_dissolve(people, tmp_path):
    for name, photos in (("anna", people[0]), ("ben", people[1])):
        gallery = facebench.enroll(name, photos[:2], gallery=tmp_path / "g")
    stills = [Image.open(people[person][4]) for person in (0, 2, 1)]
    frames = [stills[0]] * 40
    for still in stills[1:]:
        frames += [Image.blend(frames[-1], still, step / 10) for step in range(10)] + [still] * 30
    rows = facebench.track_faces(map(np.asarray, frames), gallery=gallery)
    rows = [row for row in rows if row.x < 125 < row.x + row.width]
    for first, last, name in ((1, 40, "anna"), (55, 80, "unknown"), (95, 120, "ben")):
        assert {row.identity for row in rows if first <= row.frame <= last} == {name}


@pytest.mark.parametrize("order", [1, -1])
def test_a_gallery_of_an_onnx_model_aligns_new_photos_as_it_did_its_own(people, tmp_path, order):
    write_pooling_model(path := tmp_path / "arcface.onnx")
    options = [f"--set=onnx.path={path}", "--set=onnx.preset=arcface"][::order]
    command = ["gallery", "add", str(tmp_path / "g"), "anna", str(people[0][0])]
    CliRunner().invoke(app, [*command, "--recogniser=onnx", *options], catch_exceptions=False)
    rows = Gallery.load(tmp_path / "g").predict(people[0][0], false_accept=1, jobs=1)
    assert (rows.label[0], rows.score[0]) == ("anna", pytest.approx(0, abs=0.05))


def write_pooling_model(path):
    """Write a model whose embedding is the picture at an eighth of its size."""
    node = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[8, 8], strides=[8, 8])
    pictures = helper.make_tensor_value_info("x", TensorProto.FLOAT, ("n", 3, 112, 112))
    cells = helper.make_tensor_value_info("y", TensorProto.FLOAT, ("n", 3, 14, 14))
    graph = helper.make_graph([node], "pool", [pictures], [cells])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
