"""Lists of pairs, packs and LFW's View 2, on generated pictures unless a test takes `real_data`."""

import hashlib
import pickle
import shutil
import struct
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facebench
from data_trees import encoded_face, face, write
from facebench import InputError, View
from facebench.base import Request, ScoredPairs, object_array
from facebench_protocols import lfw_pairs
from facebench_protocols.lfw_pairs import LfwPairs
from facebench_protocols.own.packs import read_pack
from facebench_protocols.pairs import PairsFile

N_FOLDS = 10
# Each fold has two people, with a genuine pair each and two impostor pairs.
PAIRS = [
    pair
    for a, b in np.arange(2 * N_FOLDS).reshape(-1, 2).tolist()
    for pair in (((a, 1), (a, 2)), ((b, 1), (b, 2)), ((a, 1), (b, 1)), ((a, 2), (b, 2)))
]
SAME = [left[0] == right[0] for left, right in PAIRS]


def name(picture):
    return f"P_{picture[0]}/P_{picture[0]}_{picture[1]:04}.jpg"


def lfw_text(header=f"{N_FOLDS}\t2"):
    lines = [
        f"P_{a}\t{i}\t{j}" if a == b else f"P_{a}\t{i}\tP_{b}\t{j}" for (a, i), (b, j) in PAIRS
    ]
    return "\n".join([header, *lines, ""])


def csv_text(answers=("0", "1"), pairs=PAIRS, fold=lambda row: row // 4 + 1):
    rows = [
        f"{name(a)},{name(b)},{answers[a[0] == b[0]]},{fold(row)}"
        for row, (a, b) in enumerate(pairs)
    ]
    return "\n".join(["left,right,same,fold", *rows])


def lay_out(root, side):
    for picture in {picture for pair in PAIRS for picture in pair}:
        write(root / name(picture), encoded_face(*picture, (side, side), "JPEG"))
    return root


@pytest.fixture
def root(tmp_path):
    return lay_out(tmp_path / "faces", 32)


def load(root, text, file="list.csv", **request):
    write(root / file, text)
    return PairsFile(crop="none").load(Request(data=root / file, **request))


def pairs_tested(experiment):
    names = experiment.samples.names
    return [
        list(zip(names[pairs.left], names[pairs.right], pairs.same, strict=True))
        for pairs in (split.test_pairs for split in experiment.settings[0].splits)
    ]


LISTED = [(name(a), name(b), a[0] == b[0]) for a, b in PAIRS]
FOLDS = [LISTED[start : start + 4] for start in range(0, len(LISTED), 4)]


def in_layout(form):
    """Format each pair's paths, its label, and the label as CALFW writes it."""
    rows = enumerate(LISTED)
    return "".join(form.format(a, b, int(s), s * (1 + row // 4)) + "\n" for row, (a, b, s) in rows)


def with_split(side):
    return csv_text(fold=side).replace("fold", "split")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pairs.txt", lfw_text()),
        ("pairs.txt", "\ufeff" + lfw_text().replace("\t", " ").replace("\n", "\r\n\r\n")),
        ("pairs.csv", lfw_text().replace("\t", ";").replace("\n", ";;\n")),
        ("list.csv", csv_text()),
        ("list.csv", "2024\n\n" + csv_text(("No", "YES")).replace(",", ";").replace("/", "\\")),
        ("list.txt", csv_text(("FALSE", "True")).replace(",", "\t")),
        ("list.csv", csv_text(("-1.0", "1.0"))),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(root, file, text):
    experiment = load(root, text, file)
    assert pairs_tested(experiment) == FOLDS
    assert (len(set(experiment.samples.target)), experiment.settings[0].overlap) == (20, "")


def test_a_workbook_with_its_pictures_elsewhere(root, tmp_path):
    write(tmp_path / "list.csv", csv_text(("False", "True")))
    pd.read_csv(tmp_path / "list.csv").to_excel(tmp_path / "list.xlsx", index=False)
    protocol = PairsFile(pictures=str(root), crop="none")
    assert pairs_tested(protocol.load(Request(data=tmp_path / "list.xlsx"))) == FOLDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (csv_text().replace("P_3_0002", "gone"), r"(?s)2 of the 40.*line 7: there is no P_3/gone"),
        (csv_text(("1", "1")), "40 genuine pairs and no impostor"),
        (csv_text(("0", "maybe")), "line 2: same is 'maybe'"),
        (csv_text().replace("same", "label"), "lacks the column same"),
        (csv_text().replace("fold", "folds"), "If you mean 'fold'"),
        (csv_text(fold=lambda row: row // 2), "Fold 1 of the 20 .* no impostor"),
        (lfw_text("10\t3"), "promises 60 pairs, and 40 follow"),
        (lfw_text().replace("P_0\t1\t2", "P_0\t1"), "line 2: 'P_0 1' is neither"),
        ("left,right,same\n", "has a header and no rows"),
        (
            csv_text().replace("left,right,same,fold", "file_x,file_y,Decision,fold"),
            "needs left, right, same, and starts with file_x, file_y, Decision",
        ),
        ("image1 image2 same\n" + in_layout("{0} {1} {2}"), "starts with image1, image2, same"),
        (in_layout("{0} {1} {2}") + "a.jpg b.jpg", "line 41: 'a.jpg b.jpg' isn't LEFT RIGHT SAME"),
        (in_layout("{0} 1\n{1} {2}"), "line 5: .* with the same label on both"),
        (in_layout("{0} {2}\n{1} {2}") + "a.jpg 1", "line 81: 'a.jpg 1' isn't two lines"),
        (csv_text(("1", "0")), "seem to be inverted"),
        (csv_text() + "\n{1},./{0},0,1".format(*LISTED[0]), "lines 2 and 42: .* and as two"),
        (csv_text() + "\n{0},{0},0,1".format(*LISTED[0]), "line 42: .* an impostor of itself"),
        (with_split(lambda row: "val"), "line 2: split 'val' is neither train nor test"),
        (with_split(lambda row: "test"), "no pair whose split is train"),
        (with_split(lambda row: "test" if row < 2 else "train"), "test split .* no impostor"),
        (with_split(lambda row: "test").replace("split", "splits"), "If you mean 'split'"),
    ],
)
def test_a_faulty_list_is_named(root, text, message):
    with pytest.raises(InputError, match=message):
        load(root, text)


@pytest.mark.parametrize(
    "text",
    [
        in_layout("{0} {1} {2}"),
        in_layout("{0}   {1}  {2} "),
        in_layout("{0},{1},{2}"),
        in_layout("{2} {0} {1}"),
        "left right same\n" + in_layout("{0} {1} {2}"),
        in_layout("{0} {2}\n{1} {2}"),
        in_layout("{0} {3}\r\n{1} {3}"),
    ],
    ids=range(7),
)
def test_the_layouts_of_public_lists_give_their_pairs(root, text):
    assert sorted(pairs_tested(load(root, text, "pairs.txt"))) == sorted(FOLDS)


def test_a_split_column_is_honoured_unless_folds_are_asked_for(root):
    text = with_split(lambda row: "Test" if row < 12 else "train")
    experiment = load(root, text)
    assert pairs_tested(experiment) == [LISTED[:12]]
    assert len(experiment.settings[0].splits[0].train_pairs) == 28
    assert not experiment.settings[0].overlap
    assert len(pairs_tested(load(root, text, splits=5))) == 5
    results = facebench.compare(
        PairsFile(crop="none"), "pixels+cosine", data=root / "list.csv", jobs=1
    )
    assert len(results.run.rows[0].outcomes[0].pairs) == 12


def test_a_split_whose_sides_share_pictures_is_reported(root):
    experiment = load(root, with_split(lambda row: ("train", "test")[row % 2]))
    assert "Pictures in both training and test pairs" in experiment.notes[-2]


def test_a_pair_of_a_picture_with_itself_is_left_out_and_reported(root):
    experiment = load(root, csv_text() + "\n{0},./{0},1,1".format(*LISTED[0]))
    assert pairs_tested(experiment) == FOLDS
    assert "line 42" in experiment.facts["Skipped pairs that compare a picture with itself"]


def test_an_impostor_pair_that_genuine_pairs_link_is_reported(tmp_path):
    text = csv_text() + "\na.jpg,b.jpg,1,1\nb.jpg,c.jpg,1,1\na.jpg,c.jpg,0,1"
    facts = load(tmp_path, text, needs_pictures=False).facts
    assert facts["Impostor pairs that other, genuine pairs link to one person"] == "a.jpg and c.jpg"


@pytest.mark.parametrize("answers", [("0", "1"), ("1", "0")])
def test_inverted_labels_are_reported_where_no_folder_shows_them(tmp_path, answers):
    random = np.random.default_rng(0)
    pairs = [((a, 1), (a + a % 2 * 1000, 2)) for a in range(200)]
    write(tmp_path / "list.csv", csv_text(answers, pairs, fold=lambda row: 1).replace("/", "-"))
    pictures = [picture for pair in pairs for picture in pair]
    people = random.normal(size=(1200, 16))[[person for person, _ in pictures]]
    paths = [name(picture).replace("/", "-") for picture in pictures]
    np.savez(tmp_path / "e.npz", paths=paths, vectors=people + random.normal(size=people.shape))
    options = {"data": tmp_path / "list.csv", "embeddings": {"e": tmp_path / "e.npz"}, "jobs": 1}
    notes = " ".join(facebench.compare("pairs", "e", **options).run.notes)
    assert ("probably inverted" in notes) == (answers[0] == "1")


def test_view_1_gets_folds_that_lose_no_pair(root):
    folds = pairs_tested(load(root, lfw_text("20"), "pairs.txt"))
    assert sorted(folds) == sorted(FOLDS)


@pytest.mark.parametrize("known", [True, False])
def test_drawn_folds_share_nobody_even_if_all_are_linked(tmp_path, known):
    pictures = [(person, shot) for person in range(12) for shot in range(3)]
    text = csv_text(pairs=list(combinations(pictures, 2)), fold=lambda row: 1)
    experiment = load(tmp_path, text if known else text.replace("/", "-"), needs_pictures=False)
    people = np.array([int(name.split("_")[2]) for name in experiment.samples.names])
    splits = experiment.settings[0].splits
    assert all(not set(people[split.train]) & set(people[split.test]) for split in splits)
    assert sum(split.test_pairs.same.sum() for split in splits) == 36
    assert "Impostor pairs that were skipped" in experiment.notes[0]
    assert (experiment.samples.unit_name == "people") == known


def test_folds_that_share_pictures_are_kept_and_reported(root):
    experiment = load(root, csv_text(fold=lambda row: row % 2))
    assert experiment.settings[0].overlap
    assert [note.split()[0] for note in experiment.notes[-2:]] == ["Pictures", "People"]


def test_a_list_runs_from_end_to_end(root):
    write(root / "pairs.txt", lfw_text())
    results = facebench.compare(
        PairsFile(crop="none"), "pixels+cosine", data=root / "pairs.txt", jobs=1
    )
    assert results.frame.query("metric == 'auc'").value.item() == 1


ENCODED = [encoded_face(*picture, (32, 32), "PNG") for pair in PAIRS for picture in pair]
ARRAYS = [np.frombuffer(picture, np.uint8) for picture in ENCODED]


def python_2_pack():
    strings = b"".join(b"T" + struct.pack("<i", len(picture)) + picture for picture in ENCODED)
    return b"\x80\x02](" + strings + b"e](" + bytes(0x89 - same for same in SAME) + b"e\x86."


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize(
    "content",
    [
        (ENCODED, SAME),
        [list(map(bytearray, ENCODED)), list(map(int, SAME))],
        (ARRAYS, np.array(SAME)),
        ([array[:, None].copy() for array in ARRAYS], list(np.array(SAME))),
        (object_array(ENCODED), np.array(SAME, ">i4")),
        None,
    ],
)
def test_every_form_of_a_pack_gives_its_pairs(tmp_path, content, protocol):
    write(tmp_path / "a.bin", pickle.dumps(content, protocol) if content else python_2_pack())
    pictures, _, pairs = read_pack(tmp_path / "a.bin")
    assert [pictures[row] for row in np.c_[pairs.left, pairs.right].ravel()] == ENCODED
    assert (len(pictures), pairs.same.tolist()) == (40, SAME)


def test_a_pack_has_ten_consecutive_folds(tmp_path):
    write(tmp_path / "a.bin", python_2_pack())
    experiment = PairsFile(size=32, crop="none").load(Request(data=tmp_path / "a.bin"))
    last = experiment.settings[0].splits[9].test_pairs
    assert last.same.tolist() == SAME[-4:]
    assert np.array_equal(experiment.samples.data[last.right[-1]], face(19, 2, (32, 32)))


def test_no_call_in_a_pack_is_made(tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    write(tmp_path / "a.bin", pickle.dumps(([Marker(), Marker()], [True])))
    with pytest.raises(InputError, match="Nothing in it was run"):
        read_pack(tmp_path / "a.bin")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (python_2_pack()[:999], "is damaged"),
        (b"", "is damaged"),
        (pickle.dumps({"a": 1}), "not an InsightFace pack"),
        (pickle.dumps((ENCODED[1:], SAME)), "79 pictures for 40 pairs"),
        (pickle.dumps((ENCODED, [True] * 40)), "no impostor pair"),
        (pickle.dumps(([b"text", *ENCODED[1:]], SAME)), "picture 0"),
    ],
    ids=range(6),
)
def test_a_faulty_pack_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, "a.bin")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Serve a small LFW of whole pictures from this machine."""
    site = tmp_path / "site"
    write(site / "pairs.txt", lfw_text())
    lay_out(tmp_path / "made" / "lfw", 250)
    archive = Path(shutil.make_archive(site / "lfw", "gztar", tmp_path / "made"))
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    sums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in (archive, site / "pairs.txt")]
    local = replace(lfw_pairs.LFW, url=f"{url}/{archive.name}", sha256=sums[0])
    monkeypatch.setattr(lfw_pairs, "LFW", local)
    monkeypatch.setattr(lfw_pairs, "LIST_URL", f"{url}/pairs.txt")
    monkeypatch.setattr(lfw_pairs, "LIST_SHA256", sums[1])
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("FACEBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("FACEBENCH_OFFLINE", raising=False)
    yield archive
    server.shutdown()
    server.server_close()


def test_lfw_is_downloaded_once_and_an_aligned_copy_is_preferred(served, tmp_path):
    whole = LfwPairs().load(Request())
    assert "250 pixels" in whole.title
    assert pairs_tested(whole) == FOLDS
    assert "differs from the official list" in whole.notes[1]
    shutil.rmtree(served.parent)
    assert LfwPairs().load(Request()).fingerprint == whole.fingerprint
    lay_out(tmp_path / "data" / "lfw-112", 112)
    aligned = LfwPairs().load(Request())
    assert "aligned at 112" in aligned.title
    assert aligned.samples.source.cut(View(20, colour=True)).shape == (40, 20, 20, 3)


def test_a_download_with_the_wrong_checksum_is_discarded(served):
    served.write_bytes(served.read_bytes() + b"\0")
    with pytest.raises(InputError, match="wrong checksum"):
        LfwPairs().load(Request())
    assert lfw_pairs.LFW.find() is None
    assert pairs_tested(LfwPairs().load(Request(needs_pictures=False))) == FOLDS


def test_view_2_has_its_published_size_and_no_person_in_two_folds(real_data):
    experiment = LfwPairs().load(Request(data=real_data("lfw-112"), needs_pictures=False))
    (setting,) = experiment.settings
    assert [(len(s.test_pairs), s.test_pairs.same.sum()) for s in setting.splits] == [
        (600, 300)
    ] * 10
    assert (len(experiment.samples), setting.overlap, len(experiment.notes)) == (7701, "", 1)


def scores_and_cosines(run, row, vectors_by_name):
    """Return a row's scores of the test pairs, and the cosines of the given vectors."""
    vectors = np.array([vectors_by_name[name] for name in run.names])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = ScoredPairs.joined([outcome.pairs for outcome in row.outcomes])
    return pairs.scores, np.vecdot(vectors[pairs.left], vectors[pairs.right])


@facebench.representation(size=16, colour=False)
def squares(faces):
    return faces.reshape(len(faces), -1) ** 2.0 / 255**2 - 0.3


@pytest.mark.parametrize("source", ["pictures", "embeddings"])
def test_a_side_that_is_a_folder_is_the_mean_of_its_pictures_vectors(tmp_path, source):
    vectors, pooled = {}, {}
    for person in range(20):
        shots = {f"P_{person}/set/{shot}.png": shot for shot in range(1, 3 + person % 3)}
        for path, shot in (shots | {f"P_{person}/still.png": 0}).items():
            write(tmp_path / path, encoded_face(person, shot, (16, 16), "PNG"))
            pixels = face(person, shot, (16, 16)).ravel() ** 2.0 / 255**2 - 0.3
            vectors[path] = pooled[path] = pixels
        pooled[f"P_{person}/set"] = np.mean([vectors[path] for path in shots], axis=0)
    sides = {1: "set/", 2: "still.png"}
    lines = (f"P_{a}/{sides[i]},P_{b}/{sides[j]},{a == b}" for (a, i), (b, j) in PAIRS)
    write(tmp_path / "pairs.csv", "\n".join(["left,right,same", *lines]))
    np.savez(tmp_path / "e.npz", paths=list(vectors), vectors=list(vectors.values()))
    files = {"e": tmp_path / "e.npz"} if source == "embeddings" else {}
    options = {"data": tmp_path / "pairs.csv", "set": "protocol.crop=none", "splits": 2, "jobs": 1}
    method = "e" if files else (squares, "cosine")
    run = facebench.compare("pairs", [method], embeddings=files, **options).run
    assert np.allclose(*scores_and_cosines(run, run.rows[0], pooled), atol=1e-5)


PACK_PLUGIN = """
import numpy as np
from facebench import Aligner, Representation, View

class Five(Aligner):
    name = "five"
    template = np.array([[38.3, 51.7], [73.5, 51.5], [56, 71.7], [41.5, 92.4], [70.7, 92.2]]) / 112
    def landmarks(self, picture, box):
        return 100 * self.template

class Two(Five):
    name = "two"
    template = Five.template[:2]

class Corner(Representation):
    name = "corner"
    def __init__(self, template: str = "five"):
        self.template = template
    @property
    def view(self):
        return View(112, template=self.template)
    def transform(self, X):
        return X[:, :60, :40].reshape(len(X), -1) - 128.0
"""


@pytest.mark.slow
def test_a_pack_is_summed_with_its_mirror_image_and_aligned_only_to_another_template(tmp_path):
    pictures = [picture for pair in PAIRS for picture in pair]
    encoded = {picture: encoded_face(*picture, (112, 112), "PNG") for picture in set(pictures)}
    write(tmp_path / "a.bin", pickle.dumps(([encoded[picture] for picture in pictures], SAME)))
    write(tmp_path / "corner.py", PACK_PLUGIN)
    faces = {
        str(place): face(*picture, (112, 112)) - 128.0 for place, picture in enumerate(pictures)
    }
    summed = {name: (X + X[:, ::-1])[:60, :40].ravel() for name, X in faces.items()}
    options = {"data": tmp_path / "a.bin", "plugins": tmp_path / "corner.py", "jobs": 1}
    options["splits"] = 2
    run = facebench.compare("pairs", "corner+cosine", set="corner.template=five,two", **options).run
    assert np.allclose(*scores_and_cosines(run, run.rows[0], summed), atol=1e-5)
    assert not np.allclose(*scores_and_cosines(run, run.rows[1], summed), atol=1e-3)
