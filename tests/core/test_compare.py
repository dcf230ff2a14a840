"""`facebench.compare` and its command."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from typer.testing import CliRunner

import facebench as fb
from facebench.cli.app import app
from facebench.pipeline.estimator import MethodEstimator
from toys import (
    PEOPLE,
    PICTURES,
    POSE,
    SMALL_DEMO,
    TEST,
    TRAIN,
    Toy,
    predictions,
    rows_of,
    statuses,
)

QUICK = "pixels+linear+nearest"
ROWS = PICTURES.reshape(60, -1).astype("f4") / 255


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--protocol pointing4", "Did you mean 'pointing04'?"),
        ("--method pixel+linear+svm", "Did you mean 'pixels'?"),
        ("--method lbp+lg+svm", "lg takes models, and lbp gives vectors"),
        ("--method ldm+linear+svm", "linear takes vectors, and ldm gives models or sequences"),
        ("--method lbp+svm", "svm needs a kernel"),
        ("--method svm+linear+lbp", "representations + [kernel] + classifier"),
        ("--method lbp++svm", "has an empty part"),
        ("--method lda+trajectory", "trajectory serves identity, not pose"),
        ("--representation lbp --kernel lg", "No chain with lbp can run"),
        ("--kernel svm", "is a classifier; expected a kernel"),
        ("--setting series", "no demo setting 'series'"),
        ("--set svm.C=-1", "svm.C can't be -1: it should be greater than 0"),
        ("--set svm.C=nan", "svm.C can't be nan"),
        ("--set svm.C=many", "svm.C can't be many"),
        ("--set ldm.order=2.5", "ldm.order can't be 2.5"),
        ("--set ldm.ordr=5", "Did you mean 'order'?"),
        ("--set smv.C=5", "Did you mean 'svm'?"),
        ("--set svm.C", "should read PART.PARAMETER=VALUE"),
        ("--set ldm.patches=7", "patches"),
        ("--method ldm+martin+svm --set martin.order=15", "order"),
        ("--method lbp+linear+svm --set ldm.order=5", "no method of this run uses ldm"),
        ("--set svm.C=1 --tune svm.C=1,2", "both --set and --tune"),
        ("--tune protocol.size=16,32", "can't be tuned"),
        ("--set protocol.task=pose,identity", "can't share a table"),
        ("--protocol pointing04 --splits 3", "--splits doesn't apply"),
        ("--splits 0", "--splits is 0"),
        ("--seed -1", "--seed is -1"),
        ("--jobs 0", "--jobs is 0"),
        ("--timeout 0", "--timeout is 0"),
        ("--format xml", "xml"),
    ],
)
def test_bad_usage_gives_status_2_and_the_cause(cli, arguments, message):
    done = cli("compare", *SMALL_DEMO, "--jobs=1", *arguments.split())
    assert done.status == 2
    assert message in done.err
    assert not done.out


def test_help_loads_no_numerical_library():
    script = "import sys, facebench.cli; print({'numpy', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_csv_json_and_the_frame_hold_the_same_records(cli):
    arguments = ("compare", *SMALL_DEMO, "--method", QUICK, "--jobs=1", "--format")
    as_csv, as_json = rows_of(cli(*arguments, "csv").out), json.loads(cli(*arguments, "json").out)
    frame = fb.compare("demo", [QUICK], set={"protocol.size": 16}, jobs=1).frame
    columns = [
        "protocol",
        "setting",
        "method",
        "metric",
        "value",
        "low",
        "high",
        "published",
        "status",
    ]
    assert list(as_csv[0])[:9] == list(as_json[0])[:9] == list(frame.columns[:9]) == columns
    assert [float(row["value"]) for row in as_csv] == [row["value"] for row in as_json]
    assert frame.value.tolist() == [row["value"] for row in as_json]


def test_a_dry_run_lists_the_grid_and_says_why_the_rest_is_left_out(cli):
    done = cli("compare", *SMALL_DEMO, "--grid", "--dry-run", "--format=csv")
    listed = {row["method"] for row in rows_of(done.out)}
    assert {"ldm+lg+svm", "ldm+kl+nearest", "pca+rbf+svr-pose", "hog+linear+ridge"} <= listed
    assert "lbp+lg+svm" not in listed
    assert "lg takes models, and lbp gives vectors: lbp+lg+" in done.err


@pytest.mark.parametrize("pose", [None, POSE], ids=["identity", "pose"])
@pytest.mark.slow
def test_every_chain_of_the_grid_runs(pose):
    results = fb.compare(Toy(pose=pose), grid=True, jobs=1)
    assert len(results.run.rows) > 60
    assert not results.failed


def test_a_sweep_gives_a_row_for_each_value_of_the_methods_that_have_the_part():
    results = fb.compare(Toy(), ["pca+linear+nearest", QUICK], set=["pca.components=1,20"], jobs=1)
    low, high, other = results.run.rows
    assert (low.method, low.pinned) == (
        "pca+linear+nearest [pca.components=1]",
        {"pca.components": 1},
    )
    assert (high.pinned, other.method) == ({"pca.components": 20}, QUICK)
    assert low.outcomes[0].values["accuracy"].mean() < high.outcomes[0].values["accuracy"].mean()


def test_the_protocols_own_parameter_sweeps_too():
    swept = predictions(fb.compare("demo", QUICK, set=["protocol.size=16,20"], jobs=1))
    (single,) = predictions(fb.compare("demo", QUICK, set=["protocol.size=20"], jobs=1)).values()
    assert list(swept.values())[1] == single
    assert [method for _, method in swept] == [f"{QUICK} [protocol.size={n}]" for n in (16, 20)]


class Paper(Toy):
    def __init__(self, reference=True, size=1):
        super().__init__()
        self.reference, self.size = reference, size

    def load(self, request):
        return replace(super().load(request), reference=self.reference)

    def tables(self, task, kind):
        rows = (fb.TableRow("Theirs"), fb.TableRow("Ours", "pca+linear+nearest"))
        return [fb.Table("Table I", rows, ("accuracy",))]

    def published(self):
        methods = ("Theirs", "pca+linear+nearest")
        return [fb.Published("main", method, "accuracy", 0.5, "A paper") for method in methods]


@pytest.mark.parametrize(
    ("protocol", "options", "shown"),
    [
        (Paper(), {}, {"Theirs", "pca+linear+nearest"}),
        (Paper(), {"set": ["protocol.size=1"]}, {"Theirs", "pca+linear+nearest"}),
        (Paper(), {"methods": ["pca+linear+nearest"]}, {"pca+linear+nearest"}),
        (Paper(), {"set": ["pca.components=3"]}, {"Theirs"}),
        (Paper(), {"methods": {"pca+linear+nearest": QUICK}}, set()),
        (Paper(), {"set": ["protocol.size=2"]}, set()),
        (Paper(reference=False), {}, set()),
    ],
)
def test_published_figures_stand_only_beside_the_same_data_and_method(protocol, options, shown):
    frame = fb.compare(protocol, jobs=1, **options).frame
    assert set(frame.method[frame.published.notna()]) == shown


def test_add_puts_one_more_row_in_the_protocols_table():
    (table,) = fb.compare(Paper(), add=[QUICK, "pca+linear+nearest"], jobs=1).run.tables
    assert [row.label for row in table.rows] == ["Theirs", "Ours", QUICK]


@pytest.mark.slow
def test_any_scikit_learn_estimator_is_a_method_in_worker_processes():
    cell = {"__name__": "__main__", "LogisticRegression": LogisticRegression}
    exec("class FromANotebook(LogisticRegression): pass", cell)
    methods = {
        "svc": SVC(),
        "pipeline": make_pipeline(PCA(5), LogisticRegression()),
        "search": GridSearchCV(SVC(), {"C": [0.1, 10]}, cv=3),
        "notebook": cell["FromANotebook"](),
    }
    results = fb.compare(Toy(), methods | {"step": (PCA(5), LogisticRegression())}, jobs=2)
    assert set(statuses(results).values()) == {"ok"}
    for name, estimator in (methods | {"step": methods["pipeline"]}).items():
        if name in ("pipeline", "step"):
            estimator.set_params(pca__random_state=0)
        expected = estimator.fit(ROWS[TRAIN], PEOPLE[TRAIN]).predict(ROWS[TEST])
        assert predictions(results)["main", name] == [expected.tolist()]


def test_a_regressor_serves_pose():
    (row,) = fb.compare(Toy(pose=POSE), Ridge(), jobs=1, debug=True).run.rows
    expected = Ridge().fit(ROWS[TRAIN], POSE[TRAIN]).predict(ROWS[TEST])
    np.testing.assert_allclose(row.outcomes[0].columns["predicted"], expected, atol=1e-2)


def test_an_open_random_state_is_seeded_and_like_objects_are_told_apart():
    def scores(seed):
        forests = [RandomForestClassifier(5), RandomForestClassifier(6)]
        rows = fb.compare(Toy(), forests, seed=seed, jobs=1, debug=True, cache=False).run.rows
        return {row.method: row.outcomes[0].columns["top_scores"].tolist() for row in rows}

    assert list(scores(1)) == ["randomforestclassifier", "randomforestclassifier (2)"]
    assert scores(1) == scores(1) != scores(2)


def test_ranks_and_lost_faces_follow_from_the_scores():
    class Lossy(Toy):
        def load(self, request):
            experiment = super().load(request)
            lost = np.isin(np.arange(60), [TRAIN[0], TEST[0]])
            return replace(experiment, samples=replace(experiment.samples, failed_to_acquire=lost))

    (row,) = fb.compare(Lossy(), RidgeClassifier(1e3), jobs=1, debug=True).run.rows
    plain = RidgeClassifier(1e3).fit(ROWS[TRAIN[1:]], PEOPLE[TRAIN[1:]])
    scores = plain.decision_function(ROWS[TEST])
    genuine = scores[plain.classes_ == PEOPLE[TEST][:, None]]
    ranks = 1 + (scores > genuine[:, None]).sum(axis=1)
    assert row.outcomes[0].columns["rank"].tolist() == [np.inf, *ranks[1:]]
    assert row.outcomes[0].values["accuracy"].tolist() == [0, *(ranks[1:] == 1)]


def test_a_job_too_large_for_memory_is_refused_with_the_numbers():
    count = 4_000_000
    split = fb.Split(np.arange(count // 2), np.arange(count // 2, count))
    huge = Toy(np.zeros((count, 1, 1), "u1"), np.zeros(count, "U1"), splits=(split,))
    with pytest.raises(fb.InputError, match=r"2,000,000 training .* GiB of memory"):
        fb.compare(huge, QUICK)


@pytest.mark.parametrize("chain", ["lbp+rbf+svm", "ldm+martin+svm", "ldm+lg+nearest", "fusion"])
def test_a_pipeline_predicts_as_the_engine_does(chain):
    (row,) = fb.compare(Toy(), chain, jobs=1).run.rows
    estimator = fb.pipeline(chain)
    if isinstance(estimator, MethodEstimator):
        from facebench.pipeline.parameters import with_values

        estimator.set_params(method=with_values(estimator.method, row.outcomes[0].chosen))
    else:
        for key, value in row.outcomes[0].chosen.items():
            part, name = key.split(".")
            getattr(estimator[part], "kernel", estimator[part]).set_params(**{name: value})
    scores = estimator.fit(PICTURES[TRAIN], PEOPLE[TRAIN]).decision_function(PICTURES[TEST])
    expected = row.outcomes[0].columns["top_scores"]
    np.testing.assert_allclose(-np.sort(-scores, axis=1), expected, atol=2e-3)


@pytest.mark.parametrize("protocol", ["ar", "folder", "manifest"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method pixel+linear+svm", "Did you mean 'pixels'?"),
        ("--method pca+rbf+svm --set pca.componts=3", "Did you mean 'components'?"),
        ("--set svm.C=-1", "svm.C can't be -1"),
        ("--kernel rfb", "Did you mean 'rbf'?"),
    ],
)
def test_a_mistake_is_found_before_the_data_is_looked_for(cli, protocol, arguments, message):
    assert message in cli("compare", "--protocol", protocol, *arguments.split()).err


def test_a_dry_run_needs_no_data(cli):
    grid = ("--representation=ldm", "--classifier=svm", "--dry-run", "--format=csv")
    done = cli("compare", "--protocol=pointing04", *grid)
    assert done.status == 0
    assert [row["method"] for row in rows_of(done.out)] == [
        f"ldm+{kernel}+svm" for kernel in ("lg", "martin", "kl")
    ]


def test_an_instance_of_a_protocol_is_recorded_with_its_parameters(tmp_path):
    demo = fb.registry().get(fb.Protocol, "demo")(size=16)
    results = fb.compare(demo, QUICK, jobs=1, out=tmp_path / "run")
    assert results.run.options.set == {"protocol.size": (16,)}
    assert fb.check(tmp_path / "run", jobs=1)[0].passed


def test_an_object_and_the_chain_that_it_spells_get_a_row_each():
    one = fb.registry().get(fb.Representation, "pca")(components=1)
    chain = "pca+linear+nearest"
    rows = fb.compare(Toy(), [(one, "linear", "nearest"), chain], jobs=1).run.rows
    assert [row.method for row in rows] == [chain, f"{chain} (2)"]


def test_a_closed_pipe_does_not_cost_the_run(tmp_path, monkeypatch):
    def close(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr(fb.Results, "print", close)
    options = ["--method", QUICK, "--set", "protocol.size=16", "--jobs", "1"]
    result = CliRunner().invoke(app, ["compare", *options, "--out", str(tmp_path / "run")])
    assert isinstance(result.exception, BrokenPipeError)
    assert [row.method for row in fb.load_run(tmp_path / "run").rows] == [QUICK]


class Shrunk(fb.Recipe):
    name = "shrunk"
    citations = (fb.Citation("A paper on shrinking", "@misc{shrunk}"),)

    def __init__(self, size: int = 5):
        self.size = size

    def build(self, task, kind):
        pca, linear, nearest = (fb.registry().get(fb.Part, n) for n in ("pca", "linear", "nearest"))
        untuned = {"pca.components": ()}
        return fb.Method("", (fb.Branch((pca(self.size),), linear()),), nearest(), None, untuned)


def test_a_recipe_is_swept_and_cited_like_any_part():
    swept = fb.compare(Toy(), Shrunk(), set=["shrunk.size=1,20"], jobs=1)
    plain = fb.compare(Toy(), "pca+linear+nearest", set=["pca.components=1,20"], jobs=1)
    assert list(statuses(swept)) == [f"shrunk [shrunk.size={size}]" for size in (1, 20)]
    assert list(predictions(swept).values()) == list(predictions(plain).values())
    assert Shrunk.citations[0] in swept.run.citations
    with pytest.raises(fb.InputError, match="can't be tuned"):
        fb.compare(Toy(), Shrunk(), tune=["shrunk.size=1,20"])
