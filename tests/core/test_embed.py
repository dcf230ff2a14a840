"""`facebench embed`, and the vectors that `compare` takes from memory."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import facebench as fb
from facebench.datasets import render_background
from facebench_protocols import Arrays
from toys import PEOPLE, PICTURES, Toy, predictions, write_plugin

VECTORS = PICTURES.reshape(60, -1)[:, ::40].astype("f4")
NAMES = np.arange(60).astype(str)
PLUGIN = """
    @fb.representation(size=12)
    def thumbnail(faces):
        return faces.reshape(len(faces), -1)

    class Halves(fb.Detector):
        name = "halves"
        learns = False

        def detect(self, picture):
            height, width = picture.shape[:2]
            boxes = [fb.Box(0, 0, 0.6 * width, height), fb.Box(0.6 * width, 0, 0.4 * width, height)]
            return [fb.Detection(box, 1.0) for box in boxes] if picture.std() > 1 else []
"""


@pytest.fixture
def photos(tmp_path):
    for number, (person, picture) in enumerate(zip(PEOPLE, PICTURES, strict=True)):
        (folder := tmp_path / "photos" / person).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.tile(picture, (1, 2))).save(folder / f"{number}.png")
    Image.new("L", (64, 32), 128).save(folder / "wall.png")
    return folder.parent


@pytest.fixture
def plugin(tmp_path):
    return write_plugin(tmp_path / "mine.py", PLUGIN)


def scores(results):
    frame = results.frame.query("metric in ('accuracy', 'eer', 'auc', 'faces_found')")
    return frame.set_index(["metric", "method"]).value.unstack()


@pytest.mark.parametrize("options", [[], pytest.param(["--all-faces"], marks=pytest.mark.slow)])
def test_embed_and_then_embeddings_gives_the_scores_of_the_direct_run(cli, photos, plugin, options):
    out = photos.parent / "vectors.npz"
    shared = ("--plugin", plugin, "--crop=halves", "--jobs=1")
    done = cli("embed", photos, "--method=thumbnail", "--out", out, *shared, *options)
    assert done.status == 0
    assert "wall.png (no face was found)" in done.err
    with np.load(out) as file:
        has_face = file["statuses"] == "ok"
        assert has_face.sum() == 60 * (1 + len(options))
        assert np.isnan(file["vectors"][~has_face]).all()
        assert (file["boxes"][has_face, 2:] > 0).all()
    results = fb.compare(
        "folder",
        ["thumbnail", "stored"],
        data=photos,
        task="verification",
        embeddings={"stored": out},
        plugins=plugin,
        set={"protocol.crop": "halves"},
        jobs=1,
    )
    table = scores(results)
    assert table.loc["faces_found"].max() < 1
    assert table["stored+cosine"].tolist() == table["thumbnail+cosine"].tolist()


@pytest.mark.slow
def test_embed_chooses_the_cropping_that_compare_does(tmp_path):
    for person, seed in np.ndindex(4, 3):
        (tmp_path / f"head{person}").mkdir(exist_ok=True)
        frame = fb.render_shot(person, 3 * person + seed, (0, 0)).frame
        Image.fromarray(frame).save(tmp_path / f"head{person}" / f"{seed}.jpg")
    Image.fromarray(render_background(0)).save(tmp_path / "head0" / "wall.jpg")
    embedded = fb.embed(tmp_path, "hog+rbf+ridge", jobs=1)
    assert np.isfinite(embedded.boxes).any()
    methods = ["hog+linear+ridge", "stored+linear+ridge"]
    results = fb.compare("folder", methods, data=tmp_path, embeddings={"stored": embedded}, jobs=1)
    direct, stored = (row.outcomes[0].columns["genuine"] for row in results.run.rows[:2])
    np.testing.assert_allclose(stored, direct, atol=1e-5)


def test_embed_takes_arrays_and_a_rows_parameters():
    embedded = fb.embed(PICTURES, "pixels", crop="none", size=32, jobs=1)
    expected = fb.pipeline("pixels+linear+nearest")[0].transform(PICTURES)
    np.testing.assert_array_equal(embedded.vectors, expected)
    assert embedded.paths.tolist() == NAMES.tolist()
    lengths = {
        fb.embed(PICTURES[:2], row, crop="none", jobs=1).vectors.shape[1]
        for row in ("hog", "mine=hog [hog.orientations=4]")
    }
    assert len(lengths) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method pca", "pca+cosine+nearest learns from training samples"),
        ("--method fusion", "fusion gives no single vector"),
        ("--method hgo", "Did you mean 'hog'?"),
        ("--set hog.orientations=4,8", "one value for each parameter"),
        ("--set protocol.size=32", "See --crop and --size"),
        ("--size 0", "sides are 0"),
        ("--out vectors.csv", "vectors.csv isn't one"),
        ("--out theirs.npz", "theirs.npz exists"),
        ("", "No photo has a usable face: broken.png"),
    ],
)
def test_bad_input_to_embed_gives_status_2(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    np.savez("theirs.npz", paths=NAMES, vectors=VECTORS)
    (tmp_path / "broken.png").write_text("not found")
    usual = ("--method=hog", "--out=new.npz", "--crop=none", "--jobs=1")
    done = cli("embed", "broken.png", *usual, *arguments.split())
    assert done.status == 2
    assert message in done.err
    assert not (tmp_path / "new.npz").exists()


def test_vectors_in_memory_give_the_scores_of_their_file(tmp_path):
    np.savez(tmp_path / "vectors.npz", paths=NAMES, vectors=VECTORS)
    wide = pd.DataFrame(VECTORS).add_prefix("f")
    forms = {
        "file": tmp_path / "vectors.npz",
        "array": VECTORS,
        "pair": (pd.Series(NAMES[::-1]), VECTORS[::-1]),
        "by-path": dict(zip(NAMES, VECTORS, strict=True)),
        "numbers": pd.DataFrame(VECTORS),
        "columns": wide.assign(path=NAMES, confidence=0.5, person=PEOPLE)[::-1],
        "index": wide.set_index(NAMES)[::-1],
        "cells": pd.DataFrame({"path": NAMES, "embedding": list(np.tile(VECTORS, 64))}),
    }
    answers = list(predictions(fb.compare(Toy(), list(forms), embeddings=forms, jobs=1)).values())
    assert answers == [answers[0]] * len(forms)


def test_an_array_follows_a_manifests_rows_and_needs_paths_for_a_folder(tmp_path, photos):
    order = np.random.default_rng(0).permutation(60)
    paths = [f"photos/{PEOPLE[row]}/{row}.png" for row in order]
    pd.DataFrame({"path": paths, "label": PEOPLE[order]}).to_csv(manifest := tmp_path / "list.csv")
    forms = {"array": VECTORS[order], "pair": (paths, VECTORS[order])}
    results = fb.compare("manifest", list(forms), data=manifest, embeddings=forms, jobs=1)
    first, second = predictions(results).values()
    assert first == second
    with pytest.raises(fb.InputError, match=r"embeddings=\{'array': \(paths, vectors\)\}"):
        fb.compare("folder", data=photos, embeddings=forms)
    with pytest.raises(fb.InputError, match="no manifest or array of that length"):
        fb.compare(Arrays(PICTURES[:50], PEOPLE[:50]), embeddings={"long": VECTORS})
    with pytest.raises(fb.InputError, match="needs a name"):
        fb.compare(Toy(), embeddings=VECTORS)
    with pytest.raises(fb.InputError, match="'ragged' holds no vectors of one length"):
        fb.compare(Toy(), embeddings={"ragged": [[1.0], [1.0, 2.0]]})
