"""The manual's plugins keep their contracts and give sound scores, as they stand in it."""

import csv
import io
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import NearestNeighbors
from typer.testing import CliRunner

import facebench
import manual
from facebench.cli.app import app
from facebench.testing import check_part

PAGES = ("docs/guides/plugins.md", "docs/guides/extending.md")
FILES = manual.example_files()
EXAMPLES = {
    "edges.py": facebench.Representation,
    "manhattan.py": facebench.Kernel,
    "class_means.py": facebench.Classifier,
    "colours.py": facebench.Representation,
    "one_shot.py": facebench.Protocol,
}


@pytest.fixture(autouse=True)
def _folder_of_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, code in FILES.items():
        Path(name).write_text(code, encoding="utf-8")
    people = np.arange(12) // 4
    for number, picture in enumerate(facebench.render_crops(people, np.zeros((12, 2)), 32)):
        Path(f"faces/{people[number]}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"faces/{people[number]}/{number}.png")


def command_with(text):
    """Give the arguments of the guides' first command that contains this text."""
    commands = (example.text for page in PAGES for example in manual.all_examples_of(page))
    return shlex.split(next(command for command in commands if text in command))


def run_command(containing):
    """Run the guides' first such command, in this process."""
    arguments = [*command_with(containing), "--jobs", "1", "--debug", "--format", "csv"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.mark.parametrize("file", EXAMPLES)
@pytest.mark.slow
def test_an_example_is_short_keeps_its_contract_and_beats_guessing(file):
    assert len(FILES[file].splitlines()) + 1 < 30
    (entry,) = (e for e in facebench.registry([file]).entries(EXAMPLES[file]) if e.origin == file)
    check_part(entry.part, **({"data": "faces"} if file == "one_shot.py" else {}))
    first = run_command(f"--plugin {file}")[0]
    if first["metric"] == "accuracy":
        assert float(first["value"]) > (1 / 3 if file == "one_shot.py" else 2 / 20)
    else:
        assert first["metric"] == "yaw_mae"
        assert float(first["value"]) < 30  # always answering 0° gives 34°


@pytest.mark.slow
def test_the_detector_keeps_its_contract():
    check_part(type(facebench.registry(["my_detector.py"]).make(facebench.Detector, "my-detector")))


def test_a_protocol_brings_its_own_table_and_measure():
    rows = run_command("--plugin brightness.py")
    assert {row["method"] for row in rows} == {"pixels+linear+ridge", "lbp+rbf+ridge", "trivial"}
    assert {(row["metric"], row["unit"]) for row in rows} == {
        ("mae", "people"),
        ("close", "people"),
    }


@pytest.mark.slow
def test_a_task_with_a_head_of_its_own_is_compared_by_subgroup_reported_and_checked(cli):
    assert len(FILES["retrieval.py"].splitlines()) < 100
    people = np.arange(96) // 8
    vectors = np.random.default_rng(0).normal(size=(96, 6)) + 2 * np.eye(12)[people, :6]
    paths = [f"{number}.png" for number in range(96)]
    np.savez("mine.npz", paths=paths, vectors=vectors)
    lines = [
        f"{path},p{person},{'ab'[person % 2]}" for path, person in zip(paths, people, strict=True)
    ]
    Path("list.csv").write_text("\n".join(["path,label,site", *lines]), encoding="utf-8")
    quickly = ("--plugin=retrieval.py", "--jobs=1", "--debug")
    data = ("--protocol=manifest", "--data=list.csv", "--task=retrieval", "--splits=1")
    methods = ("--embeddings=mine=mine.npz", "--method=mine+rbf", "--method=mine+pca+cosine")
    options = ("--tune=pca.components=1,6", "--by=site", "--out=run", "--format=csv")
    done = cli("compare", *data, *methods, *options, *quickly)
    assert done.status == 0, done.err

    run = facebench.load_run("run")
    (split,) = run.settings[0].splits
    nearest = NearestNeighbors(n_neighbors=1).fit(vectors[split.test]).kneighbors()[1].ravel()
    hits = people[split.test][nearest] == people[split.test]
    rows = [row for row in csv.DictReader(io.StringIO(done.out)) if row["method"] == "mine+rbf"]
    scores = {row["subgroup"]: float(row["value"]) for row in rows if row["value"]}
    assert scores[""] == pytest.approx(hits.mean())
    assert scores["site=b"] == pytest.approx(hits[people[split.test] % 2 == 1].mean())
    assert run.rows[1].outcomes[0].chosen == {"pca.components": 6}

    assert cli("report", "run", "--out=page.html").status == 0
    assert "Hits by rank" in Path("page.html").read_text(encoding="utf-8")
    assert Path("run/plots/hits-by-rank.png").exists()
    assert cli("check", "run", *quickly).status == 0


@pytest.mark.slow
def test_a_task_from_a_plugin_file_is_compared_reported_checked_fitted_and_predicted(cli):
    assert len(FILES["rating.py"].splitlines()) + 1 < 50
    stars = 1 + np.arange(60) % 5
    poses = np.column_stack([25.0 * (stars - 3), np.zeros(60)])
    for number, picture in enumerate(facebench.render_crops(np.arange(60), poses, 64)):
        Image.fromarray(picture).save(f"{number}.png")
    lines = [f"{number}.png,{own}" for number, own in enumerate(stars)]
    Path("ratings.csv").write_text("\n".join(["path,stars", *lines]), encoding="utf-8")
    line = command_with("rating.py")
    quickly = ("--plugin=rating.py", "--jobs=1", "--debug")
    done = cli(
        *line, "--method=hog+rbf+ridge", "--splits=2", "--out=run", "--format=csv", *quickly[1:]
    )
    first = next(csv.DictReader(io.StringIO(done.out)))
    assert first["metric"] == "spearman"
    assert 0.7 < float(first["low"]) < float(first["value"])
    assert cli("report", "run", "--out=page.html").status == 0
    assert cli("check", "run", *quickly).status == 0
    assert cli("fit", "run", "--out=model", *quickly).status == 0
    done = cli("predict", "model", "0.png", "4.png", "--format=csv", *quickly)
    assert [row["rating"] for row in csv.DictReader(io.StringIO(done.out))] == ["1", "5"]
    (entry,) = (e for e in facebench.registry(["rating.py"]).entries() if e.origin == "rating.py")
    check_part(entry.part, samples=facebench.Samples(poses, "vectors", np.array(lines), stars))


def test_estimators_are_compared():
    frame = runpy.run_path("estimators.py")["results"].frame
    assert set(frame.method) == {"Ridge on pixels", "Ridge on LBP"}
    assert set(frame.status) == {"ok"}


@pytest.mark.slow
def test_pinned_figures_pass_until_the_part_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    run_command("--pin")
    tests = runpy.run_path("test_edges.py")
    tests["test_figures"]()
    Path("edges.py").write_text(FILES["edges.py"].replace("X[:, ::", "X[:, :16:"), encoding="utf-8")
    with pytest.raises(AssertionError, match="DRIFT"):
        tests["test_figures"]()
