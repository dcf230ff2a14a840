"""Tasks, targets and patterns on a user's data, with generated pictures."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import facebench
from data_trees import encoded_face, write
from facebench import InputError
from facebench._execution.resources import Resources
from facebench.base import Decisions, Request
from facebench.evaluation.job import Job
from facebench.evaluation.recorded import Recorded
from facebench.results.run import Options
from facebench_protocols import Arrays
from facebench_protocols.folder import Folder
from facebench_protocols.manifest import ManifestFile

SHOTS = list(product(range(8), range(3)))
PEOPLE = np.array([person for person, _ in SHOTS])
AGES = [20 + 3 * person + shot for person, shot in SHOTS]
PLUGIN = """
import numpy as np
from facebench.tasks import Regression

class LogPrice(Regression):
    '''The logarithm of a price.'''
    name = "log-price"
    title = "Prices"
    target_columns = ("price",)

    def read_target(self, values, names):
        return np.log10(super().read_target(values, names))
"""


def tree(root, name):
    for (person, shot), age in zip(SHOTS, AGES, strict=True):
        path = name.format(person=f"p{person}", shot=shot, age=age, sex=person % 2)
        write(root / "faces" / path, encoded_face(person, shot, (32, 32), "PNG"))
    return root / "faces"


def folder(root, **options):
    return Folder(size=16, crop="none", **options).load(Request(data=root))


def manifest(tmp_path, header, cells, mark=",", **options):
    root = tree(tmp_path, "{person}/{shot}.png")
    rows = [mark.join([f"p{p}/{s}.png", *cells(i)]) for i, (p, s) in enumerate(SHOTS)]
    write(root / "list.csv", "\n".join([mark.join(["path", *header]), *rows]))
    return ManifestFile(size=16, crop="none", **options).load(Request(data=root / "list.csv"))


def sides(experiment, values):
    return [(set(values[s.train]), set(values[s.test])) for s in experiment.settings[0].splits]


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("{age}_{sex}_{shot}.jpg.chip.png", "{age}_{sex}_{}"),
        ("part_1_of_2/{age}_{sex}_{shot}.png", "{age}_{sex}_{}"),
        ("{sex}/x/y/{age}.png", "{sex}/{}/{Age}"),
        ("a_b_{age}-{sex}.png", "{}_{age:d}-{sex}.png"),
    ],
)
def test_a_pattern_gives_columns(tmp_path, name, pattern):
    experiment = folder(tree(tmp_path, name), pattern=pattern, target="age")
    samples = experiment.samples
    assert experiment.title.lower() == "regression of age: faces"
    assert "The task is regression" in experiment.notes[0]
    found = sorted(zip(samples.target, samples.columns["sex"], strict=True))
    assert found == list(zip(AGES, PEOPLE % 2, strict=True))


def test_files_that_lack_a_field_are_left_out_and_listed(tmp_path):
    root = tree(tmp_path, "{age}_{sex}_{shot}.png")
    write(root / "61_2017.png", encoded_face(9, 0, (32, 32), "PNG"))
    experiment = folder(root, pattern="{age}_{sex}_{}", target="sex")
    assert (experiment.task, set(experiment.samples.target)) == ("classification", {"0", "1"})
    assert b"61_2017.png" in experiment.attachments["samples.txt"]


def test_a_pattern_of_labels_is_the_plain_folder(tmp_path):
    root = tree(tmp_path, "{person}/{shot}.png")
    plain, patterned = folder(root), folder(root, pattern="{label}/{}")
    assert (patterned.task, patterned.fingerprint) == ("identity", plain.fingerprint)
    assert sides(patterned, np.arange(24)) == sides(plain, np.arange(24))
    classes = folder(root, task="classification").samples
    assert (classes.target.tolist(), classes.units) == ([f"p{p}" for p in PEOPLE], None)


@pytest.mark.parametrize("target", ["age", "sex"])
@pytest.mark.parametrize(("field", "unit"), [("label", "people"), ("group", "groups")])
def test_no_person_spans_the_sides_when_the_target_is_something_else(tmp_path, target, field, unit):
    root = tree(tmp_path, "{person}/{age}_{sex}.png")
    experiment = folder(root, pattern=f"{{{field}}}/{{age}}_{{sex}}", target=target)
    assert all(not train & test for train, test in sides(experiment, PEOPLE))
    assert (experiment.samples.unit_name, len(set(experiment.samples.units))) == (unit, 8)


def test_copies_count_as_one_picture(tmp_path):
    root = tree(tmp_path, "{age}_{sex}.png")
    write(root / "20_1.png", (root / "20_0.png").read_bytes())
    samples = folder(root, pattern="{age}_{}", target="age").samples
    assert (samples.unit_name, samples.units[0]) == ("pictures", samples.units[1])


def test_the_target_is_in_the_fingerprint(tmp_path):
    root = tree(tmp_path, "{age}_{sex}_{shot}.png")
    runs = [folder(root, pattern="{age}_{sex}_{shot}", target=t) for t in ("age", "sex", "shot")]
    assert len({run.fingerprint for run in runs}) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "{a}-{b}"}, r"matches none of the 24 files.*20_0\.png"),
        ({"pattern": "{}_{}"}, "names no column"),
        ({"pattern": "{age:q}_{}"}, "can't be read"),
        ({"pattern": "{age}_{}"}, r"or a --target.*age \('20'\)"),
        ({"pattern": "{age}_{}", "target": "sex"}, r"no column 'sex'.*age \('20'\)"),
        ({"pattern": "{age}_{}", "task": "pose"}, "no column 'yaw'"),
        ({"pattern": "{age}_{}", "task": "regresion"}, "regression"),
        ({"pattern": "{age}_{}", "task": "detection"}, "whole scenes"),
        ({"pattern": "{a}_{split}", "target": "a"}, "split holds '0' for 20_0.png"),
        ({"pattern": "{a}_{}", "target": "a", "task": "classification"}, "20 has 1"),
    ],
)
def test_bad_options_are_named_with_an_example(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        folder(tree(tmp_path, "{age}_{sex}.png"), **options)


def test_a_manifest_keeps_its_columns_and_follows_its_decimal_mark(tmp_path):
    def cells(row):
        return f"{AGES[row]},125", "" if row == 1 else "1,5", "dark"

    samples = manifest(tmp_path, ["Age", "iso", "note"], cells, ";", target="age").samples
    assert np.array_equal(samples.target, np.add(AGES, 0.125))
    assert samples.columns["iso"][:3].tolist() == ["1,5", "", "1,5"]
    assert set(samples.columns["note"]) == {"dark"}


def test_names_and_values_stay_as_written_in_every_output(tmp_path):
    cells = {
        "Site": ["01", "1", "001"] * 8,
        "camera": ["1.1", "1.10"] * 12,
        "code": ["1e5", "100000", "NA", "2"] * 6,
        "age": [str(age) for age in AGES[:-1]] + [""],
        "tall": [f"{1.5 + row / 100:.2f}" for row in range(24)],
    }
    manifest(tmp_path, cells, lambda row: [own[row] for own in cells.values()], target="camera")
    protocol = ManifestFile(size=16, crop="none", target="camera")
    options = {"data": tmp_path / "faces/list.csv", "splits": 2, "jobs": 1, "out": tmp_path / "run"}
    facebench.compare(protocol, "pixels+linear+ridge", **options)
    results = facebench.Results(facebench.load_run(tmp_path / "run")).by("site", "code", "tall")
    expected = {f"{name}={cell}" for name in ("Site", "code") for cell in cells[name]}
    assert {*expected, "tall=1.55 to <1.6"} - set(results.frame.subgroup) == set()
    assert results.confusion_matrix().index.tolist() == ["1.1", "1.10"]

    written = pd.DataFrame(cells, [f"p{person}/{shot}.png" for person, shot in SHOTS])
    saved = pd.read_csv(tmp_path / "run/predictions.csv", dtype=str, keep_default_na=False)
    own = written.loc[saved["sample"]].reset_index(drop=True)
    pd.testing.assert_frame_equal(saved[list(cells)], own)
    own[["age", "tall"]] = own[["age", "tall"]].apply(pd.to_numeric)
    pd.testing.assert_frame_equal(results.predictions[list(cells)], own, check_dtype=False)


def listed(names, pattern, **options):
    request = Request(listed=names, needs_pictures=False)
    return Folder(pattern=pattern, **options).inventory(request)


def test_a_patterns_fields_stay_as_written_unless_it_gives_them_a_type():
    found = listed(["a_01_1.10_05.jpg", "b_1_1.1_7.jpg"], "{label}_{site}_{camera}_{age:d}")
    columns = {name: column.tolist() for name, column in found.columns.items()}
    assert columns == {"site": ["01", "1"], "camera": ["1.10", "1.1"], "age": [5, 7]}


@pytest.mark.parametrize(
    ("pattern", "labels"),
    [
        ("{label}_{:d}", {"George_Clooney_01.jpg": "George_Clooney", "G_W_B_1.jpg": "G_W_B"}),
        ("{label:l}_{}", {"zoë_sad_1.jpg": "zoë", "zoë_very_glad_1.jpg": "zoë"}),
        ("{label}_{}", {"al_2024_05.jpg": "al", "al_2025_01.jpg": "al", "bo_x.jpg": "bo"}),
        ("{label}_{}", {"al_IMG_1.jpg": "al", "al_IMG_2.jpg": "al", "bo_IMG_1.jpg": "bo"}),
        ("{label}_{}", {"s01_left_1.jpg": "s01", "s01_right_1.jpg": "s01"}),
        ("{age}_{label}_{race}_{}", {"25_1_0_2017_a.jpg": "1", "25_1_0_2017.jpg.chip.jpg": "1"}),
    ],
)
def test_a_pattern_that_leaves_no_doubt_is_read(pattern, labels):
    found = listed(list(labels), pattern)
    assert dict(zip(found.names, found.target, strict=True)) == labels


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{label}_{}", ["George_Clooney_0001.jpg", "George_W_Bush_0001.jpg"]),
        ("{label}_{shot}.jpg", ["George_Bush_0001.jpg", "George_Clooney_0001.jpg"]),
        ("{label}-{}", ["x/Jean-Luc-1.jpg", "y/Jean-Paul-1.jpg"]),
        ("{}_{label}", ["left_anna.jpg", "far_left_anna.jpg"]),
    ],
)
def test_a_pattern_that_may_merge_or_part_people_is_refused(pattern, names):
    with pytest.raises(InputError, match=r"is ambiguous.*\{label\}_\{:d\}") as error:
        listed(names, pattern)
    assert all(name in str(error.value) for name in names)


@pytest.mark.parametrize("task", ["auto", "regression"])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("", "line 5: age is empty"),
        ("old", r"line 5 \(p1/0\.png\) has 'old'"),
        ("nan", r"line 5 \(p1/0\.png\) has 'nan'"),
        ('"1,200"', "line 5: age '1,200' may have a thousands separator"),
    ],
)
def test_a_stray_cell_in_a_numeric_target_is_refused_with_its_line(tmp_path, task, cell, message):
    with pytest.raises(InputError, match=message):
        manifest(
            tmp_path, ["age"], lambda i: [cell if i == 3 else str(AGES[i])], target="age", task=task
        )


@pytest.mark.slow
def test_a_third_partys_task_reads_its_own_column_once(tmp_path):
    write(tmp_path / "prices.py", PLUGIN)
    logs = np.linspace(0, 3, 40)
    arrays = Arrays(logs[:, None], columns=pd.DataFrame({"Price": 10**logs}), task="log-price")
    run = facebench.compare(arrays, plugins=[tmp_path / "prices.py"], splits=1, jobs=1).run
    assert run.title == "Prices: arrays"
    assert np.allclose(run.target, logs)
    assert {row.status for row in run.rows} == {"ok"}


@pytest.mark.parametrize("target", ["age", "sex"])
def test_every_row_of_the_default_table_runs(tmp_path, target):
    root = tree(tmp_path, "{age}_{sex}.png")
    protocol = Folder(crop="none", pattern="{age}_{sex}", target=target)
    results = facebench.compare(protocol, data=root, splits=1, jobs=1, out=tmp_path / "run")
    assert [row.status for row in results.run.rows] == ["ok"] * 5
    assert set(facebench.load_run(tmp_path / "run").columns) == {"age", "sex"}


def test_a_folder_that_isnt_there_is_looked_up_in_the_data_folder(tmp_path, monkeypatch):
    tree(tmp_path, "{person}/{shot}.png")
    monkeypatch.setenv("FACEBENCH_DATA", str(tmp_path))
    assert len(folder(tmp_path / "elsewhere" / "faces").samples) == 24


def test_verification_splits_by_person_and_ties_groups():
    people = np.r_[PEOPLE, 8:20]
    sessions = [f"{person}-{row % 3 // 2}" for row, person in enumerate(people)]
    vectors = np.random.default_rng(0).normal(size=(len(people), 4))
    experiment = Arrays(vectors, people, groups=sessions, task="verification").load(Request())
    for train, test in sides(experiment, people):
        assert (len(train), len(test), len(train & set(range(8)))) == (10, 10, 4)
    ties = experiment.samples.duplicate_groups
    assert ties[0] == ties[1] != ties[2]
    assert np.array_equal(experiment.settings[0].groups, people)
    with pytest.raises(InputError, match="12 people, of whom 0 have two pictures"):
        Arrays(vectors[24:], people[24:], task="verification").load(Request())


@pytest.mark.parametrize("task", ["identity", "verification", "classification"])
def test_pictures_that_no_method_reads_give_the_same_splits_and_neednt_exist(tmp_path, task):
    root = tree(tmp_path, "{person}/{shot}.png")
    write(root / "p0/3.png", (root / "p0/0.png").read_bytes())
    protocol = Folder(crop="none", task=task)
    read, unread = (protocol.load(Request(data=root, needs_pictures=n)) for n in (True, False))
    assert unread.samples.data.shape == (25, 0)
    assert sides(unread, np.arange(25)) == sides(read, np.arange(25))

    names = read.samples.names.tolist()
    write(tmp_path / "list.csv", "\n".join(["path,label", *(f"{n},{n[:2]}" for n in names)]))
    request = {"needs_pictures": False, "decisions": unread.decisions}
    for repeated in (
        protocol.load(Request(listed=names, **request)),
        ManifestFile(task=task).load(Request(data=tmp_path / "list.csv", **request)),
    ):
        assert sides(repeated, np.arange(25)) == sides(read, np.arange(25))
        assert repeated.fingerprint == unread.fingerprint
    absent = protocol.load(Request(listed=names, needs_pictures=False))
    assert absent.decisions == Decisions(near_copies=())


def test_strangers_are_drawn_on_request_or_taken_from_a_given_split():
    people = np.repeat(np.arange(9), 20)
    vectors = np.random.default_rng(0).normal(9 * np.eye(9)[people])
    sides = np.where((people < 6) & (np.arange(180) % 2 == 0), "train", "test")
    drawn, given = Arrays(vectors, people), Arrays(vectors, people, split=sides)
    for protocol, options in ((drawn, {"settings": ["open-set"], "splits": 1}), (given, {})):
        results = facebench.compare(protocol, "rbf+nearest", jobs=1, **options)
        (split,) = results.run.settings[0].splits
        assert len(split.strangers) == 60
        assert not set(people[split.strangers]) & set(people[split.train])
        assert results.frame.query("metric == 'tpir_1e-1'").value.item() == 1
    assert not given.load(Request(decisions=Decisions(tests_strangers=False))).settings[0].open_set


def test_listed_paths_are_read_as_their_folder_would_be():
    def labels(names):
        return Folder().load(Request(listed=names, needs_pictures=False)).samples.target.tolist()

    names = [f"/data/p{person}/{shot}.jpg" for shot in (1, 2) for person in (10, 9)]
    assert labels(names) == ["p9", "p9", "p10", "p10"]
    with pytest.raises(InputError, match="sides of a split"):
        labels(["train/a/1.jpg", "test/a/2.jpg"])
    with pytest.raises(InputError, match=r"a/1\.jpg is not in a folder that names"):
        labels(["a/1.jpg", "a/2.jpg"])


PRETRAINED = """
import pathlib
import facebench

class Net(facebench.Representation):
    name = "net"
    suggested = {"identity": "net+cosine+nearest"}

    def check(self):
        if not pathlib.Path(__file__).with_name("weights").exists():
            raise facebench.ParameterError("Its weights are missing.")

    def transform(self, X):
        return X.reshape(len(X), -1).astype(float)
"""


def test_pretrained_rows_shorten_the_default_table_of_new_runs_alone(tmp_path, caplog):
    write(tmp_path / "net.py", PRETRAINED)
    root, plugins = tree(tmp_path, "{person}/{shot}.png"), (str(tmp_path / "net.py"),)
    options = Options(
        protocol="folder", data=str(root), plugins=plugins, set={"protocol.crop": ("none",)}
    )

    def methods(recorded=None, **pins):
        own = replace(options, set={**options.set, **pins})
        return set(Job(own, Resources(1), recorded=recorded).lineup.variants)

    papers = methods()
    assert "ldm+lg+svm" in papers
    assert "net+cosine+nearest is left out. Its weights are missing." in caplog.text
    (tmp_path / "weights").touch()
    assert methods() == {"lbp+linear+svm", "fusion", "net+cosine+nearest"}
    assert methods(**{"protocol.pretrained": (False,)}) == papers
    assert methods(Recorded(options, [Decisions()], papers)) == papers


def test_a_gap_among_few_numbers_is_no_class(tmp_path):
    with pytest.raises(InputError, match="has 'n/a'"):
        manifest(
            tmp_path, ["stars"], lambda row: [str(row % 3) if row % 6 else "n/a"], target="stars"
        )


def test_a_column_of_float32_keeps_its_short_spelling():
    doses = np.tile(np.float32([0.1, 0.7]), 10)
    arrays = Arrays(np.eye(20), np.repeat(["a", "b"], 10), columns={"dose": doses})
    results = facebench.compare(arrays, "linear+nearest", by="dose", splits=1, jobs=1)
    assert {"dose=0.1", "dose=0.7"} <= set(results.frame.subgroup)
