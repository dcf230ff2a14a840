"""`facebench fit` and `facebench predict`."""

import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import facebench as fb
from facebench.models.thresholds import EmpiricalThreshold
from facebench_protocols import Arrays
from toys import PEOPLE, PICTURES, POSE, TEST, Toy, pictures_of, rows_of, write_plugin

QUICK = "pixels+linear+svm"
NOISY = pictures_of(PEOPLE, noise=300)

IN_A_NEW_PROCESS = """
import json, pathlib, sys, numpy, facebench
folder = pathlib.Path(sys.argv[1])
pictures = numpy.load(folder / "test.npy")
frames = {
    path.stem: facebench.load_model(path).predict(pictures, false_accept=1, jobs=1)
    for path in folder.glob("*.model")
}
print(json.dumps({name: frame.iloc[:, 1:3].values.tolist() for name, frame in frames.items()}))
"""


def every_part_once(task):
    """Chains that hold every built-in part, and every kernel with every classifier."""
    found = fb.registry()
    classifiers = [
        entry.part.name
        for entry in found.entries(fb.Classifier)
        if task in entry.part.tasks and "gram" in entry.part.takes and entry.origin == "facebench"
    ]
    own = [e.part for e in found.entries(fb.Representation) if e.origin == "facebench"]
    starts = [
        ("" if "pictures" in p.takes else "hog+") + p.name for p in own if "vectors" in p.gives
    ]
    chains = [f"{start}+linear+svm" for start in starts]
    kernels = ("pca+rbf", "hog+exponential", "ldm+lg", "ldm+martin", "ldm+kl")
    chains += [f"{start}+{classifier}" for start in kernels for classifier in classifiers]
    return [*chains, "mirror+lbp+linear+ridge", "fusion"]


@pytest.mark.parametrize("task", ["identity", "pose"])
@pytest.mark.slow
def test_a_stored_model_repeats_compares_predictions_in_a_new_process(tmp_path, task):
    protocol = Toy(NOISY, pose=POSE if task == "pose" else None)
    rows = fb.compare(protocol, every_part_once(task), jobs=1).run.rows
    for row in rows:
        fb.fit(protocol, row.method, split=1, jobs=1, out=tmp_path / f"{row.method}.model")
    np.save(tmp_path / "test.npy", NOISY[TEST])
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", IN_A_NEW_PROCESS, tmp_path]))
    for row in rows:
        columns = row.outcomes[0].columns
        if task == "pose":
            np.testing.assert_allclose(loaded[row.method], columns["predicted"], atol=0.05)
        else:
            labels, scores = zip(*loaded[row.method], strict=True)
            assert list(labels) == columns["predicted"].tolist(), row.method
            np.testing.assert_allclose(scores, columns["top_scores"][:, 0], atol=5e-3)


def test_a_classifier_that_needs_a_context_is_stored_too(tmp_path):
    context = fb.Context(np.tile(POSE[::6], (6, 1)), np.ones(60), np.arange(60), np.zeros(60, int))
    protocol = Toy(NOISY, context=context)
    (row,) = fb.compare(protocol, "lda+trajectory", jobs=1).run.rows
    fb.fit(protocol, "lda+trajectory", split=1, jobs=1, out=tmp_path / "model")
    model = fb.load_model(tmp_path / "model")
    frame = model.predict(NOISY[TEST], context=context[TEST], false_accept=1)
    assert frame.label.tolist() == row.outcomes[0].columns["predicted"].tolist()
    with pytest.raises(fb.InputError, match="needs each sample's pose"):
        model.predict(NOISY[TEST])


@pytest.mark.parametrize("kind", ["vectors", "clips"])
def test_vectors_and_clips_have_models_too(tmp_path, kind):
    if kind == "vectors":
        data, method = PICTURES.reshape(60, -1) / 255, "rbf+svm"
    else:
        data, method = [np.stack([picture] * 5) for picture in PICTURES], QUICK
    fb.fit(
        Arrays(data, labels=PEOPLE, size=32, crop="none"), method, jobs=1, out=tmp_path / "model"
    )
    frame = fb.load_model(tmp_path / "model").predict(data[::10], false_accept=1)
    assert frame.label.tolist() == list("abcdef")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number, (person, picture) in enumerate(zip(PEOPLE, PICTURES, strict=True)):
        (root / person).mkdir(exist_ok=True)
        Image.fromarray(picture).save(root / person / f"{number}.png")
    return root


@pytest.fixture
def own(photos):
    return (
        "--protocol=folder",
        "--data",
        photos,
        "--crop=none",
        "--set=protocol.size=32",
        "--jobs=1",
    )


@pytest.fixture
def model(cli, own, tmp_path):
    assert cli("fit", *own, "--method", QUICK, "--out", tmp_path / "faces.model").status == 0
    return tmp_path / "faces.model"


def test_each_picture_gets_a_row_and_a_bad_one_its_reason(cli, model, photos, tmp_path):
    new = tmp_path / "new"
    new.mkdir()
    whole = (photos / "b" / "10.png").read_bytes()
    for name, content in {"1.png": whole, "2.png": whole[:200], "README": b"A note."}.items():
        (new / name).write_bytes(content)
    Image.fromarray(pictures_of(["a"], seed=5)[0]).save(new / "3.png")
    done = cli("predict", model, new, tmp_path / "absent.jpg", "--format=csv")
    known, damaged, stranger, absent = rows_of(done.out)
    assert done.status == 1
    assert list(known) == ["path", "label", "score", "status", "face", "x", "y", "width", "height"]
    assert (known["label"], known["status"], stranger["label"]) == ("b", "ok", "unknown")
    assert damaged["label"] == absent["label"] == ""
    assert "ok" not in (damaged["status"], absent["status"])
    assert (
        rows_of(cli("predict", model, new, "--false-accept=1", "--format=csv").out)[2]["label"]
        in "abcdef"
    )


@pytest.mark.parametrize("form", ["table", "json", "markdown", "latex"])
def test_predict_takes_every_format(cli, model, photos, form):
    done = cli("predict", model, photos / "c", "--format", form)
    assert done.status == 0
    assert done.out.count(".png") == 10


def test_fit_takes_a_runs_best_method(cli, own, tmp_path):
    sweep = ("--method=pca+linear+nearest", "--set=pca.components=1,20,2")
    cli("compare", *own, *sweep, "--splits=1", "--out", tmp_path / "run")
    done = cli("fit", tmp_path / "run", "--out", tmp_path / "best", "--jobs=1")
    assert "is pca+linear+nearest [pca.components=20]" in done.err
    best = fb.load_model(tmp_path / "best")
    assert best.estimator.method.branches[0].representations[0].components == 20
    assert (best.about["samples"], best.cropping.size) == (60, (32, 32))


def test_the_share_of_strangers_that_get_a_name_is_near_the_rate_asked_for():
    people = np.repeat(np.arange(160), 6).astype(str)
    pictures = pictures_of(people, side=16, noise=25)
    model = fb.fit(Arrays(pictures[:360], labels=people[:360], size=16, crop="none"), QUICK, jobs=1)
    for rate in (0.05, 0.2):
        named = (model.predict(pictures[360:], false_accept=rate).label != "unknown").mean()
        assert rate / 2 < named < 2 * rate


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 3)), min_size=1), st.floats(0.01, 0.99))
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(pictures, rate):
    scores, people = np.array(pictures).T

    def accepted(threshold):
        return np.mean([(scores[people == who] > threshold).mean() for who in set(people)])

    weights = 1 / np.bincount(people)[people]
    threshold = EmpiricalThreshold.of(scores, weights, len(scores)).at(rate)
    assert accepted(threshold) <= rate + 1e-6
    assert accepted(threshold - 0.5) > rate


def test_two_people_are_too_few_for_a_threshold(caplog):
    model = fb.fit(Arrays(PICTURES[:20], labels=PEOPLE[:20], size=32, crop="none"), QUICK, jobs=1)
    assert model.predict(PICTURES[0]).label.tolist() == ["a"]
    assert "can't recognise that a face is a stranger's" in caplog.text
    with pytest.raises(fb.InputError, match="at least 3 people"):
        model.predict(PICTURES[0], false_accept=0.01)


def test_one_picture_a_person_is_enough_to_fit():
    model = fb.fit(Arrays(PICTURES[::10], labels=PEOPLE[::10], size=32, crop="none"), QUICK, jobs=1)
    assert model.predict(PICTURES[::10], false_accept=1).label.tolist() == list("abcdef")


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (flip_a_bit, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: path.unlink(), "There is no model"),
        (lambda path: rewritten(path, lambda h, m: m.pop("method/scales.npy")), "damaged"),
        (lambda path: rewritten(path, lambda h, m: h.update(version=99)), "Upgrade facebench"),
        (
            lambda path: rewritten(path, lambda h, m: h.update(format="facebench gallery")),
            "gallery",
        ),
    ],
)
def test_a_damaged_newer_or_foreign_model_is_refused(cli, model, photos, damage, cause):
    damage(model)
    done = cli("predict", model, photos)
    assert (done.status, done.out) == (2, "")
    assert model.name in done.err
    assert cause in done.err


PARTS = """
class Centre(fb.Representation):
    name, learns = "centre", "samples"
    def fit(self, X, y=None):
        self.mean_ = X.mean(axis=0)
        return self
    def transform(self, X):
        return (X - self.mean_).reshape(len(X), -1)

class Forgetful(Centre):
    name = "forgetful"
    def export(self):
        return {"mean_": 0 * self.mean_}

class Raises(Centre):
    name = "raises"
    def fit(self, X, y=None):
        raise RuntimeError("no luck")
"""


def test_a_third_partys_part_is_stored_and_asked_for(cli, own, photos, tmp_path):
    plugin, out = ("--plugin", write_plugin(tmp_path / "mine.py", PARTS)), tmp_path / "model"
    cli("fit", *own, *plugin, "--method=centre+linear+svm", "--out", out, "--debug")
    assert {
        row["label"]
        for row in rows_of(cli("predict", out, photos / "d", *plugin, "--format=csv").out)
    } == {"d"}
    done = cli("predict", out, photos)
    assert done.status == 2
    assert "needs the representation 'centre' from mine.py" in done.err


@pytest.mark.parametrize(
    ("part", "status", "cause"), [("forgetful", 2, "answers differently"), ("raises", 1, "no luck")]
)
@pytest.mark.slow
def test_a_failed_fit_leaves_the_earlier_model(cli, own, model, tmp_path, part, status, cause):
    before, plugin = model.read_bytes(), write_plugin(tmp_path / "mine.py", PARTS)
    done = cli("fit", *own, "--plugin", plugin, f"--method={part}+linear+svm", "--out", model)
    assert (done.status, model.read_bytes()) == (status, before)
    assert cause in done.err


def test_fit_replaces_nothing_but_a_model(cli, own, model, photos):
    assert cli("fit", *own, "--method", QUICK, "--out", model).status == 0
    assert "isn't a model" in cli("fit", *own, "--method", QUICK, "--out", photos / "a/0.png").err


def test_an_estimator_from_elsewhere_is_refused_before_any_work():
    class Mine(SVC):
        pass

    with pytest.raises(fb.InputError, match="Mine is not one of scikit-learn's own"):
        fb.fit(Toy(), Mine())


def test_a_run_of_scikit_learn_estimators_is_checked_fitted_and_predicted(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 5))
    np.save(tmp_path / "X.npy", X)
    plugin = write_plugin(
        tmp_path / "numbers.py",
        f"""
        class Numbers(fb.Protocol):
            name = "numbers"

            def load(self, request):
                X, rows = np.load({str(tmp_path / "X.npy")!r}), np.arange(60)
                samples = fb.Samples(X, "vectors", rows.astype(str), X[:, 0] + X[:, 1])
                settings = (fb.Setting("s", (fb.Split(rows[:40], rows[40:]),)),)
                return fb.Experiment(
                    title="", task="regression", samples=samples, settings=settings
                )
        """,
    )
    forest = make_pipeline(StandardScaler(), RandomForestRegressor(9, random_state=3))
    own = {"plugins": plugin, "jobs": 1}
    fb.compare("numbers", [(PCA(5), forest), DummyRegressor()], out=tmp_path / "run", **own)
    assert all(result.passed for result in fb.check(tmp_path / "run", **own))
    fb.fit(run=tmp_path / "run", out=tmp_path / "m", **own)
    expected = make_pipeline(PCA(5), forest).fit(X, X[:, 0] + X[:, 1]).predict(-X)
    np.testing.assert_allclose(fb.load_model(tmp_path / "m").predict(-X).value, expected, atol=1e-4)


def test_fit_never_takes_the_trivial_row_of_a_run(tmp_path):
    plugin = write_plugin(
        tmp_path / "noise.py",
        """
        class Noise(fb.Protocol):
            name = "noise"

            def load(self, request):
                X, rows = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200)
                samples = fb.Samples(X, "vectors", rows.astype(str), (rows % 5 == 0).astype(str))
                settings = (fb.Setting("s", (fb.Split(rows[:100], rows[100:]),)),)
                return fb.Experiment(
                    title="", task="classification", samples=samples, settings=settings
                )
        """,
    )
    own = {"plugins": plugin, "jobs": 1}
    results = fb.compare("noise", "linear+nearest", out=tmp_path / "run", **own)
    assert max(results.records, key=lambda record: record.value).method == "trivial"
    assert fb.fit(run=tmp_path / "run", **own).estimator.method.name == "linear+nearest"


@pytest.mark.parametrize("y", [POSE, POSE[:, 0] + 0.5])
def test_a_pipeline_without_a_task_follows_its_targets(y):
    predicted = fb.pipeline("pixels+linear+ridge").fit(PICTURES, y).predict(PICTURES[::-1] // 2)
    assert predicted.shape == y.shape
    assert y.ndim == 2 or not np.isin(predicted, y).any()


@pytest.mark.parametrize(("split", "samples"), [((), 60), (("--split=1",), 18)])
def test_fit_keeps_a_runs_setting_and_its_one_candidate(cli, own, tmp_path, split, samples):
    method = ("--method=pca+linear+nearest", "--tune=pca.components=7")
    sizes = ("--train=2", "--train=3", "--setting=train-3", "--splits=1")
    assert cli("compare", *own, *method, *sizes, "--out", tmp_path / "run").status == 0
    assert cli("fit", tmp_path / "run", *split, "--out", tmp_path / "best", "--jobs=1").status == 0
    best = fb.load_model(tmp_path / "best")
    assert best.estimator.method.branches[0].representations[0].components == 7
    assert best.about["samples"] == samples


def test_fit_does_not_take_an_object_for_the_chain_that_it_spells(tmp_path):
    one = fb.registry().get(fb.Representation, "pca")(components=1)
    pins = {"protocol.size": 16}
    fb.compare("demo", [(one, "linear", "nearest")], set=pins, jobs=1, out=tmp_path / "run")
    with pytest.raises(fb.InputError, match="objects in Python"):
        fb.fit(run=tmp_path / "run")
