"""Embeddings and pair scores that were made elsewhere."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import facebench
from facebench import InputError
from facebench.datasets.imported_files import read_embeddings, read_scores
from facebench.datasets.path_matching import match_paths, plain_path
from facebench.results.merging import merge

PROTOCOL = """
import numpy as np
from facebench import Experiment, InputError, Protocol, Samples, Setting, Table, TableRow
from facebench.datasets import folds_by_person, random_splits

class Listed(Protocol):
    name = "listed"
    def __init__(self, task: str = "identity"):
        self.task = task
    def tables(self, task, kind):
        chain = "pixels+cosine" + "+nearest" * (task == "identity")
        return [Table("Methods", (TableRow(chain, chain),))]
    def load(self, request):
        if request.needs_pictures:
            raise InputError("There are no pictures.")
        names = np.array([f"p{i // 4}/{i % 4}.jpg" for i in range(48)])
        people = np.array([name.split("/")[0] for name in names])
        samples = Samples(np.zeros((48, 0, 0), np.uint8), "pictures", names, people)
        by_person = self.task == "verification"
        splits = folds_by_person(people, 2, 0) if by_person else random_splits(people, 2, 1, 0)
        settings = (Setting("s", splits),)
        return Experiment(title="", task=self.task, samples=samples, settings=settings)
"""
NAMES = [f"p{i // 4}/{i % 4}.jpg" for i in range(48)]
PEOPLE = np.arange(48) // 4
VECTORS = np.random.default_rng(0).normal(size=(60, 8))
VECTORS = VECTORS[:48] + VECTORS[48:][PEOPLE]
UNIT = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
PAIRS = list(itertools.combinations(range(48), 2))


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("listed.py").write_text(PROTOCOL)
    np.savez("e.npz", paths=[f"C:\\faces\\{n}" for n in NAMES[::-1]], vectors=VECTORS[::-1])
    return lambda *args, **more: facebench.compare(
        "listed", *args, plugins="listed.py", jobs=1, **more
    )


def write_scores(pairs=PAIRS, sign=1):
    lines = (f"{NAMES[b]},./{NAMES[a]},{sign * UNIT[a] @ UNIT[b]}\n" for a, b in pairs)
    Path("s.csv").write_text("left,right,score\n" + "".join(lines))


def test_an_embedding_names_people_as_scikit_learn_does_and_an_edit_is_seen(compare):
    for vectors in (VECTORS, VECTORS[::-1] + 1):
        np.savez("e.npz", paths=NAMES, vectors=vectors)
        run = compare(embeddings={"Mine": "e.npz"}).run
        split, (row,) = run.settings[0].splits[0], run.rows
        oracle = KNeighborsClassifier(1, metric="cosine")
        oracle.fit(vectors[split.train], run.target[split.train])
        assert row.method == "mine+cosine+nearest"
        assert (row.outcomes[0].columns["predicted"] == oracle.predict(vectors[split.test])).all()


def test_scores_and_the_embedding_behind_them_agree(compare):
    write_scores()
    run = compare(task="verification", embeddings="e=e.npz", scores="s=s.csv").run
    assert [row.method for row in run.rows] == ["e+cosine", "s"]
    for number, split in enumerate(run.settings[0].splits):
        a, b = np.array(list(itertools.combinations(split.test, 2))).T
        auc = roc_auc_score(PEOPLE[a] == PEOPLE[b], np.vecdot(UNIT[a], UNIT[b]))
        own, given = (row.outcomes[number] for row in run.rows)
        assert given.values["auc"].mean() == pytest.approx(auc)
        assert given.diagnostics == pytest.approx(own.diagnostics, abs=1e-5)
        assert given.values["accuracy"] == pytest.approx(own.values["accuracy"])


def test_a_report_travels_with_its_files_and_check_finds_those_that_moved(compare):
    compare("e", embeddings="e=e.npz", pin="r.json")
    assert json.loads(Path("r.json").read_text())["header"]["options"]["embeddings"] == {
        "e": "e.npz"
    }
    assert "--embeddings e=e.npz" in Path("r.md").read_text()
    shutil.move("e.npz", "moved.npz")
    with pytest.raises(InputError, match="--embeddings e=FILE"):
        facebench.check("r.json", plugins=["listed.py"], jobs=1)
    verdicts = facebench.check("r.json", plugins=["listed.py"], embeddings="e=moved.npz", jobs=1)
    assert verdicts[0].passed


def test_runs_with_and_without_pictures_merge(compare):
    first = compare("e", embeddings="e=e.npz").run
    second = replace(compare("f", embeddings="f=e.npz").run, fingerprint="other", decisions=())
    assert [row.chain[0] for row in merge({"a": first, "b": second}).rows] == ["e", "f"]
    with pytest.raises(InputError, match="their data differ"):
        merge({"a": replace(first, names=first.names[::-1]), "b": second})


def test_such_a_row_is_no_model(compare):
    compare("e", embeddings="e=e.npz", out="run")
    with pytest.raises(InputError, match="made elsewhere"):
        facebench.fit(run="run", plugins="listed.py", out="x.model")
    assert not Path("x.model").exists()


@pytest.mark.parametrize(
    ("paths", "vectors", "cause"),
    [
        (NAMES[1:], VECTORS[1:], r"no embedding for 1 of the 48 samples:\s+p0/0.jpg"),
        (NAMES, np.where(VECTORS[5, 2] == VECTORS, np.nan, VECTORS), "row 6: p1/1.jpg"),
        (NAMES, np.array([[1.0], *VECTORS[1:]], object), "unequal length"),
        ([*NAMES, "./p0/0.jpg"], np.r_[VECTORS, VECTORS[1:2]], "rows 1 and 49"),
        (NAMES, VECTORS[1:], r"shape \(47, 8\)"),
    ],
)
def test_bad_embeddings_are_refused(compare, paths, vectors, cause):
    np.savez("e.npz", paths=paths, vectors=vectors)
    with pytest.raises(InputError, match=cause):
        compare(embeddings="e=e.npz")


@pytest.mark.parametrize(
    ("given", "cause"),
    [("hog=e.npz", "taken"), ("e.npz", "NAME=FILE"), ("a+b=e.npz", "letters"), ("e=f.csv", "read")],
)
def test_bad_options_are_refused(compare, given, cause):
    with pytest.raises(InputError, match=cause):
        compare(embeddings=given)


@pytest.mark.parametrize(
    ("pairs", "sign", "cause"),
    [(PAIRS, -1, "wrong way"), (PAIRS[1:], 1, r"no score.*\s+p0/0.jpg and p0/1.jpg")],
)
def test_bad_scores_are_refused(compare, pairs, sign, cause):
    write_scores(pairs, sign)
    with pytest.raises(InputError, match=cause):
        compare(task="verification", scores="s=s.csv")


def test_a_named_method_still_needs_its_pictures(compare):
    with pytest.raises(InputError, match="no pictures"):
        compare("hog+cosine+nearest", embeddings="e=e.npz")


@pytest.mark.parametrize(
    "text",
    [
        'path,0,1\n"a,b.jpg",0.5,-1.25\nc.jpg,1e-3,2\n',
        "Title\n\nPath;x;y\na,b.jpg;0,5;-1,25\n;;\n.\\c.jpg;0,001;2\n",
        ',label,path,0,1\n0,7,"a,b.jpg",0.5,-1.25\n1,8,c.jpg,0.001,2\n',
    ],
)
def test_tables_of_vectors(tmp_path, text):
    (tmp_path / "e.csv").write_text(text)
    read = read_embeddings(tmp_path / "e.csv")
    assert read.paths == ["a,b.jpg", "c.jpg"]
    assert read.vectors == pytest.approx(np.array([[0.5, -1.25], [0.001, 2]]))


@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (read_embeddings, "path,0,1\na,1,2\nb,1\n", "line 3 .*length"),
        (read_embeddings, "path,0,1\na,1,2\nb,1,nan\n", "NaN"),
        (read_scores, "left,right,score\na,b,inf\n", "line 2"),
        (read_scores, "left,right,score\na,b,1\nb,a,2\n", "lines 2 and 3"),
    ],
)
def test_faulty_lines_are_named(tmp_path, reader, text, cause):
    (tmp_path / "e.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        reader(tmp_path / "e.csv")


@pytest.mark.parametrize(
    ("names", "paths", "places"),
    [
        (["a/1.jpg", "b/1.jpg"], ["/x/b/1.jpg", "D:\\x\\a\\1.jpg"], [1, 0]),
        (["x/a/1.jpg", "x/a/2.jpg"], ["2.jpg", "a/1.jpg"], [1, 0]),
        (["Zoë/1.jpg"], ["./ZOE\u0308//1.JPG"], [0]),
        (["a.jpg", "A.jpg"], ["A.jpg", "a.jpg"], [1, 0]),
        (["1.jpg", "a/1.jpg"], ["/x/a/1.jpg", "/x/1.jpg"], [1, 0]),
        (["1.jpg", "a/1.jpg"], ["a/1.jpg"], [-1, 0]),
        (["anna/1.jpg"], ["hanna/1.jpg"], [-1]),
        (["../pictures/1.jpg"], ["/x/pictures/1.jpg"], [0]),
    ],
)
def test_paths_match(names, paths, places):
    assert match_paths(names, list(map(plain_path, paths)), Path("f")).tolist() == places


@pytest.mark.parametrize(
    ("names", "paths"), [(["a/1.jpg", "b/1.jpg"], ["1.jpg"]), (["1.jpg"], ["a/1.jpg", "b/1.jpg"])]
)
def test_ambiguous_paths_are_refused(names, paths):
    with pytest.raises(InputError, match="could be"):
        match_paths(names, paths, Path("f"))


def test_probabilities_near_one_keep_their_order(compare):
    scores = np.array([UNIT[a] @ UNIT[b] for a, b in PAIRS])
    values = []
    for own in (scores, 1 - 1e-9 * (1 - scores)):
        lines = (
            f"{NAMES[a]},{NAMES[b]},{s!r}\n" for (a, b), s in zip(PAIRS, own.tolist(), strict=True)
        )
        Path("s.csv").write_text("left,right,score\n" + "".join(lines))
        results = compare(scores={"mine": "s.csv"}, set="protocol.task=verification")
        values.append([record.value for record in results.records])
    assert values[1] == pytest.approx(values[0], abs=1e-3)


def test_a_column_of_ages_doesnt_join_the_vectors(tmp_path):
    (tmp_path / "e.csv").write_text("path,age,f0,f1\na.jpg,30,0.1,0.2\n")
    with pytest.raises(InputError, match="numbers under age"):
        read_embeddings(tmp_path / "e.csv")


@pytest.mark.parametrize("row", ["b,,", "b", "b,nan,NaN", "b,0,0"])
def test_a_row_without_a_vector_is_a_failure_to_acquire(tmp_path, row):
    (tmp_path / "e.csv").write_text(f"path,0,1\na,1,2\n{row}\n")
    assert read_embeddings(tmp_path / "e.csv").vectors.tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("score", ["", "nan"])
def test_a_pair_without_a_score_is_a_failure_to_acquire(tmp_path, score):
    (tmp_path / "s.csv").write_text(f"left,right,score\na,b,0.5\na,c,{score}\nc,a,{score}\n")
    np.testing.assert_equal(np.sort(read_scores(tmp_path / "s.csv").scores), [0.5, np.nan])
