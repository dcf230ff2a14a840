"""What `predict` takes, and how `fit` makes sure that it frames a face as training did."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench.preprocessing.cropping.sets import UserSource
from toys import PEOPLE, PICTURES, Toy, rows_of

QUICK = "pixels+linear+ridge"
BOX = fb.Box(40, 8, 32, 32)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Each generated face, at `BOX` in a larger picture."""
    root = tmp_path_factory.mktemp("scenes")
    for number, picture in enumerate(PICTURES):
        scene = Image.new("L", (80, 48), 128)
        scene.paste(Image.fromarray(picture), (BOX.x, BOX.y))
        scene.save(root / f"{number}.png")
    return root


def with_sources(scenes, box, pose=None):
    class Sourced(Toy):
        def load(self, request):
            sources = [(scenes / f"{number}.png", box) for number in range(len(PEOPLE))]
            source = UserSource(fb.FaceCropper((32, 32)), sources, None)
            experiment = super().load(request)
            return replace(experiment, samples=replace(experiment.samples, source=source))

    return Sourced(pose=pose)


@pytest.fixture(scope="module")
def model(scenes):
    fb.fit(with_sources(scenes, BOX), QUICK, jobs=1, out=scenes / "model")
    return scenes / "model"


def test_fit_says_when_the_model_needs_boxes(scenes, caplog):
    fb.fit(with_sources(scenes, BOX), QUICK, jobs=1)
    assert "Without their boxes" in caplog.text


def test_a_manifest_gives_boxes_and_a_faulty_row_costs_only_itself(cli, model, scenes):
    lines = ["10.png,,40,8,32,32", "gone.png,,,,,", "20.png,,40,8,,", "50.png,x,40,8,32,32"]
    (scenes / "new.csv").write_text("\n".join(["path,label,x,y,width,height", *lines]))
    done = cli("predict", model, scenes / "new.csv", "--format=csv")
    first, gone, partial, last = rows_of(done.out)
    assert done.status == 1
    assert (first["path"], first["label"], last["label"]) == ("10.png", "b", "f")
    assert [first[name] for name in ("face", *fb.Box._fields)] == ["1", "40", "8", "32", "32"]
    assert "line 3" in gone["status"]
    assert "incomplete" in partial["status"]
    frame = fb.load_model(model).predict(scenes / "new.csv")
    assert frame.label[frame.face.notna()].tolist() == ["b", "f"]


def test_a_picture_that_exhausts_memory_costs_only_its_own_row(model, scenes, monkeypatch):
    regions = fb.FaceCropper.regions

    def greedy(self, photo, *more, **options):
        if photo.item.name == "10.png":
            np.empty(2**60, np.uint8)
        return regions(self, photo, *more, **options)

    monkeypatch.setattr(fb.FaceCropper, "regions", greedy)
    paths = [scenes / f"{number}.png" for number in (0, 10, 20)]
    frame = fb.load_model(model).predict(paths, boxes=[BOX] * 3)
    assert frame.label[[0, 2]].tolist() == ["a", "c"]
    assert frame.path[1] == str(paths[1])
    assert "memory" in frame.status[1]


def test_a_tree_too_deep_is_refused(cli, model, tmp_path):
    tmp_path.joinpath(*"d" * 70).mkdir(parents=True)
    done = cli("predict", model, tmp_path)
    assert done.status == 2
    assert "limit of 32" in " ".join(done.err.split())


def test_a_link_to_a_parent_folder_adds_no_pictures(model, scenes, tmp_path):
    (tmp_path / "inner").mkdir()
    shutil.copy(scenes / "0.png", tmp_path)
    shutil.copy(scenes / "1.png", tmp_path / "inner")
    (tmp_path / "inner" / "up").symlink_to(tmp_path, target_is_directory=True)
    assert len(fb.load_model(model).predict(tmp_path / "inner")) == 1


@pytest.mark.slow
def test_a_group_photo_gets_a_row_for_each_face(real_data, tmp_path):
    names, group = ("Colin_Powell", "Serena_Williams", "Tony_Blair"), Image.new("L", (750, 250))
    for place, name in enumerate(names):
        paths = sorted((real_data("lfwa") / "lfw2" / name).glob("*.jpg"))
        (tmp_path / name).mkdir()
        for path in paths[:8]:
            shutil.copy(path, tmp_path / name)
        with Image.open(paths[8]) as picture:
            group.paste(picture, (250 * place, 0))
    model = fb.fit("folder", "fusion", data=tmp_path, jobs=1)
    frame = model.predict([np.asarray(group), np.zeros((250, 250), np.uint8)], false_accept=1)
    faces, blank = frame[frame.path == 0].sort_values("x"), frame[frame.path == 1]
    assert faces.label.tolist() == list(names)
    assert sorted(faces.face) == [1, 2, 3]
    centres = np.array([faces.x + faces.width / 2, faces.y + faces.height / 2], float)
    np.testing.assert_allclose(centres, [[125, 375, 625], [125] * 3], atol=25)
    assert blank.status.tolist() == ["no face was found"]
    assert blank[["label", "face"]].isna().all(axis=None)
