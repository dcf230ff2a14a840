"""Rows with their own names and parameters, and how a run records them."""

import shlex

import pytest
from sklearn.svm import SVC

import facebench as fb
from toys import SMALL_DEMO, Toy, predictions, rows_of, statuses, write_plugin

PCA = "pca+linear+nearest"
SMALL = {"protocol.size": 16}
LABELLED = """
    class Labelled(fb.Representation):
        name = "labelled"

        def __init__(self, label: str = ""):
            self.label = label

        def transform(self, X):
            return X.reshape(len(X), -1)[:, : len(self.label)].astype(float)
"""


def compare(methods, **options):
    return fb.compare(Toy(), methods, jobs=1, debug=True, **options)


def answers(results):
    return {method: predicted for (_, method), predicted in predictions(results).items()}


def components(model):
    return model.estimator.method.branches[0].representations[0].components


def own_method():
    make = fb.registry().make
    branch = fb.Branch((make(fb.Representation, "pixels"),), make(fb.Kernel, "linear"))
    return fb.Method("My Method", (branch,), make(fb.Classifier, "nearest"))


@pytest.mark.parametrize("build", [own_method, lambda: (" Pixels ", SVC())])
def test_an_object_is_recorded_under_its_rows_name(build):
    results = compare([build()])
    (row,) = statuses(results)
    assert results.run.options.methods == (f"<{row}>",)


def test_each_row_has_its_own_parameters_and_shares_the_others():
    swept = answers(compare(PCA, set={"pca.components": [1, 2, 20]}))
    rows = [f"Tiny one = {PCA} [pca.components=1]", f"{PCA}[ pca.components = 2 ]", f"plain={PCA}"]
    assert answers(compare(rows, set={"pca.components": 20})) == {
        "Tiny one": swept[f"{PCA} [pca.components=1]"],
        f"{PCA} [pca.components=2]": swept[f"{PCA} [pca.components=2]"],
        "plain [pca.components=20]": swept[f"{PCA} [pca.components=20]"],
    }
    assert len({str(predicted) for predicted in swept.values()}) == 3


def test_a_named_row_shows_only_what_it_sweeps():
    results = compare("mine=pca+linear+svm [pca.components=2,3, svm.C=1]")
    assert list(statuses(results)) == ["mine [pca.components=2]", "mine [pca.components=3]"]


def test_every_printed_name_can_be_typed_back(tmp_path):
    plugin = write_plugin(tmp_path / "labelled.py", LABELLED)
    labels = ["a, svm.C=2", 'say "b"', " [c]=", "C:\\my models\\d.onnx"]
    pins = {"labelled.label": labels, "svm.C": 0.5}
    printed = answers(compare("labelled+linear+svm", set=pins, plugins=plugin))
    assert len(printed) == len(labels)
    assert answers(compare(list(printed), plugins=plugin)) == printed


def test_a_row_of_a_protocols_sweep_can_be_typed_back():
    swept = answers(fb.compare("demo", PCA, set={"protocol.size": [16, 24]}, jobs=1))
    assert answers(fb.compare("demo", list(swept), jobs=1)) == swept
    alone = answers(fb.compare("demo", f"{PCA} [protocol.size=16]", jobs=1))
    assert alone[PCA] == swept[f"{PCA} [protocol.size=16]"]


def test_a_representation_alone_gets_the_tasks_usual_parts():
    assert list(statuses(compare("pixels"))) == ["pixels+cosine+nearest"]


@pytest.mark.slow
def test_a_stored_run_repeats_and_fits_its_named_rows(cli, tmp_path):
    rows = {"poor": f"{PCA} [pca.components=1]", "good one": f"{PCA} [pca.components=30]"}
    run, pins = tmp_path / "run", SMALL | {"protocol.task": "identity"}
    first = fb.compare("demo", rows, set=pins, jobs=1, out=run, pin=tmp_path / "pin.json")
    assert all(verdict.passed for verdict in fb.check(run, tmp_path / "pin.json", jobs=1))
    command = (tmp_path / "pin.md").read_text("utf-8").partition("    facebench ")[2]
    again = rows_of(cli(*shlex.split(command), "--jobs=1", "--format=csv").out)
    assert [row["method"] for row in again] == first.frame.method.tolist()

    best = fb.fit(run=run, jobs=1)
    assert (best.estimator.method.name, components(best)) == ("good one", 30)
    assert components(fb.fit(run=run, method="poor", jobs=1)) == 1
    assert components(fb.fit(run=run, method="poor", set={"pca.components": 4}, jobs=1)) == 4


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{PCA} [pca.components=2", "should read NAME=CHAIN [PART.PARAMETER=VALUE, ...]"),
        (f"={PCA}", "should read NAME=CHAIN"),
        ("mine=", "has an empty part"),
        (f"{PCA} [components=2]", "'components' should read PART.PARAMETER=VALUE"),
        (f"{PCA} [pca.components=2, whiten=true]", "'whiten' should read PART.PARAMETER=VALUE"),
        (f"mine={PCA} [svm.C=2]", "no part of mine named 'svm'"),
        (f"{PCA} [pca.components=few]", "pca.components can't be few"),
        (f"{PCA} [protocol.size=24]", "protocol.size holds for every row"),
    ],
)
def test_a_bad_row_gives_status_2_and_the_cause(cli, row, message):
    done = cli("compare", *SMALL_DEMO, "--jobs=1", "--method", row, "--method", PCA)
    assert done.status == 2
    assert message in done.err
