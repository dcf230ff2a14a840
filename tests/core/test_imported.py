"""Embeddings and pair scores that were made elsewhere."""

import itertools
import json
import shutil
import tracemalloc
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import facebench
from facebench import InputError
from facebench.datasets import read_manifest, read_pair_list
from facebench.datasets.imported_files import read_embeddings, read_scores
from facebench.io.path_matching import match_paths, plain_path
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
    with pytest.raises(InputError, match="computed outside"):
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
    [(PAIRS, -1, "seem to be distances"), (PAIRS[1:], 1, r"no score.*\s+p0/0.jpg and p0/1.jpg")],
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


def test_plain_tables_keep_every_bit(tmp_path):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(200, 8)) * 10.0 ** random.integers(-6, 6, (200, 8))
    names = [f"{row}.jpg" for row in range(200)]
    vectors = pd.DataFrame(numbers.astype(np.float32), index=pd.Index(names, name="path"))
    vectors.to_csv(tmp_path / "e.csv")
    np.testing.assert_array_equal(read_embeddings(tmp_path / "e.csv").vectors, vectors)
    scores = pd.DataFrame({"left": names, "right": "other.jpg", "score": numbers[:, 0]})
    scores.to_csv(tmp_path / "s.csv", index=False)
    np.testing.assert_array_equal(read_scores(tmp_path / "s.csv").scores, numbers[:, 0])


@pytest.mark.parametrize(
    ("reader", "text", "cause"),
    [
        (read_embeddings, "path,0,1\na,1,2\nb,1\n", "line 3: .*length"),
        (read_embeddings, "path,0,1\na,1,2\nb,1,nan\n", "NaN"),
        (read_embeddings, "path,0,1\na,0,0\n", "holds no vectors"),
        (read_scores, "left,right,score\na,b,\n", "holds no scores"),
        (read_embeddings, "\n\n", "is empty"),
        (read_scores, "left,right,score\na,b,inf\n", "line 2"),
        (read_scores, "left,right,score\na,b,True\na,c,False\n", "line 2.*no number"),
        (read_embeddings, 'path,0,1\na,1,2\nb,"3\n4",5\n', "line 3"),
        (read_embeddings, "path,0,1\na,1,2\nb,#N/A,#N/A\n", "line 3.*formula"),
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


SERIES = pd.DataFrame(VECTORS).add_prefix("f")
NUMBERS = np.random.default_rng(1).integers(20, 400, (48, 10))
BOX = pd.DataFrame(NUMBERS[:, :4], columns=["x1", "y1", "x2", "y2"])
CONFIDENCE = pd.DataFrame({"face_confidence": NUMBERS[:, 0] / 400})


def in_cells(name, cells):
    return pd.DataFrame({name: list(cells)})


def write_embeddings(file, *tables, **options):
    pd.concat([in_cells("path", NAMES), *tables], axis=1).to_csv(file, **options)
    return file


@pytest.mark.parametrize(
    "vectors",
    [
        SERIES,
        pd.DataFrame(VECTORS),
        in_cells("embedding", VECTORS.tolist()),
        in_cells("embedding", VECTORS),
        in_cells("arcface", map(repr, VECTORS.astype(np.float32))),
        in_cells("arcface", map(list, VECTORS)),
        in_cells("arcface", (str(row).replace(".", ",") for row in VECTORS.tolist())),
        in_cells("arcface", VECTORS[:, None].tolist()),
        in_cells("arcface", (" ".join(map(str, row)).replace(".", ",") for row in VECTORS)),
    ],
)
@pytest.mark.parametrize(
    "others",
    [
        BOX,
        BOX.set_axis(["x", "y", "w", "h"], axis=1),
        CONFIDENCE.assign(age=30, model="ArcFace"),
        pd.DataFrame(NUMBERS).add_prefix("landmark_"),
        in_cells("bbox", NUMBERS[:, :4].tolist()).assign(kps=list(NUMBERS.reshape(48, 5, 2))),
        in_cells("Unnamed: 0", range(48)),
    ],
)
def test_no_other_number_joins_the_vectors(tmp_path, vectors, others):
    read = read_embeddings(write_embeddings(tmp_path / "e.csv", vectors, others))
    assert read.vectors == pytest.approx(VECTORS, abs=1e-6)


def test_the_run_says_which_columns_it_read(compare):
    write_embeddings("e.csv", SERIES, BOX, sep=";", decimal=",")
    table, arrays = (compare(embeddings=f"e={file}") for file in ("e.csv", "e.npz"))
    assert table.frame.value.tolist() == pytest.approx(arrays.frame.value.tolist(), nan_ok=True)
    assert "f0 to f7. These columns are ignored: x1, y1, x2, y2." in " ".join(table.run.notes)


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ([SERIES, SERIES.add_prefix("other_")], "could be in f0 to f7 or in other_f0 to other_f7"),
        ([SERIES, in_cells("second", VECTORS.tolist())], "could be in second or in f0 to f7"),
        ([SERIES.set_axis([*"abcdef", "r1", "r2"], axis=1)], "in r1, r2 or in a, b, c, d, e, f"),
        ([SERIES.set_axis([*"abcdefgh"], axis=1), BOX], "numbers under a, b, .* x1, y1 and 2 more"),
        (
            [pd.DataFrame(VECTORS).add_prefix("x"), BOX[["x1", "x2"]]],
            "repeats a column name: x1, x2",
        ),
        ([in_cells("embedding", ["q83vEjRW"] * 48), CONFIDENCE], "under face_confidence, but no"),
        ([in_cells("embedding", np.tile(VECTORS, 200)), CONFIDENCE], r"cut short with '\.\.\.'"),
        ([in_cells("embedding", VECTORS.reshape(48, 2, 4).tolist())], "several vectors"),
        ([in_cells("embedding", [[1, 2], *VECTORS[1:]])], "line 2: embedding has the length 2"),
        ([in_cells("embedding", [[1, 2, np.nan]] * 48)], "line 2: embedding 'nan' is no number"),
    ],
)
def test_unclear_vectors_are_refused_with_their_columns(tmp_path, tables, cause):
    with pytest.raises(InputError, match=cause):
        read_embeddings(write_embeddings(tmp_path / "e.csv", *tables))


@pytest.mark.parametrize("cell", [None, "None", [], [np.nan] * 8])
def test_a_cell_without_a_vector_is_a_failure_to_acquire(tmp_path, cell):
    file = write_embeddings(tmp_path / "e.csv", in_cells("embedding", [cell, *VECTORS[1:]]))
    assert read_embeddings(file).vectors == pytest.approx(np.r_[[[0] * 8], VECTORS[1:]], abs=1e-6)


def test_a_table_is_read_in_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("facebench.datasets.imported_files._BLOCK_CHARACTERS", 1000)
    file = write_embeddings(tmp_path / "e.csv", SERIES)
    assert read_embeddings(file).vectors == pytest.approx(VECTORS, abs=1e-6)
    file.write_text(file.read_text() + "48,last.jpg,inf")
    with pytest.raises(InputError, match=r"1 of the 49 rows.*\s+line 50: f0 'inf'.*last.jpg"):
        read_embeddings(file)


@pytest.mark.parametrize("start", ["", "path,left,right,same,score\n"])
@pytest.mark.parametrize(
    "reader", [read_embeddings, read_scores, read_manifest, partial(read_pair_list, pictures=None)]
)
def test_a_file_without_line_breaks_is_refused_in_less_memory_than_its_size(
    tmp_path, reader, start
):
    (tmp_path / "e.csv").write_text(start + "0.125," * 7_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="End each row with a line break"):
            reader(tmp_path / "e.csv")
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()
        (tmp_path / "e.csv").unlink()


@pytest.mark.parametrize("row", ["b,,", "b", "b,nan,NaN", "b,0,0"])
def test_a_row_without_a_vector_is_a_failure_to_acquire(tmp_path, row):
    (tmp_path / "e.csv").write_text(f"path,0,1\na,1,2\n{row}\n")
    assert read_embeddings(tmp_path / "e.csv").vectors.tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize("score", ["", "nan"])
def test_a_pair_without_a_score_is_a_failure_to_acquire(tmp_path, score):
    (tmp_path / "s.csv").write_text(f"left,right,score\na,b,0.5\na,c,{score}\nc,a,{score}\n")
    np.testing.assert_equal(np.sort(read_scores(tmp_path / "s.csv").scores), [0.5, np.nan])
