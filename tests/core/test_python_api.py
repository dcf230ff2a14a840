"""What a user of Python meets: reprs, the frame of a sweep, and scikit-learn's scorers."""

import importlib
import inspect
from dataclasses import is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import facebench as fb
from facebench.results.run import Options
from facebench.results.suspects import LabelAudit, SuspectSample
from facebench_protocols import Arrays
from made_up_runs import identity_run

RELEASED = Path(__file__).parents[1] / "released"
PACKAGES = ("", ".base", ".tasks", ".datasets", ".io", ".preprocessing", ".models", ".results")


def fits_a_screen(value):
    lines = repr(value).splitlines()
    return sum(1 + (len(line) - 1) // 80 for line in lines if line) + lines.count("") <= 24


def test_a_record_that_holds_much_data_has_a_short_repr():
    packages = [importlib.import_module(f"facebench{name}") for name in PACKAGES]
    public = {getattr(package, name) for package in packages for name in package.__all__}
    records = [
        cls for cls in public if inspect.isclass(cls) and is_dataclass(cls) and holds_arrays(cls)
    ]
    assert {fb.Samples, fb.Split, fb.results.Run} < set(records)
    too_long = []
    for cls in records:
        record = object.__new__(cls)
        vars(record).update(dict.fromkeys(cls.__dataclass_fields__, (np.arange(900),) * 50))
        too_long += [] if fits_a_screen(record) else [cls.__name__]
    assert too_long == []


def holds_arrays(cls):
    is_measure = issubclass(cls, fb.base.Metric)  # it holds a function of arrays
    return not (inspect.isabstract(cls) or is_measure) and "rray" in str(inspect.signature(cls))


def test_the_reprs_of_results_models_and_data_fit_a_screen():
    run = identity_run({f"method{k}+svm": 1.0 for k in range(30)}, sizes=(3,), n_splits=2)
    names, options = np.char.add("other", run.names), Options(protocol="other")
    other = replace(run, names=names, fingerprint="0" * 16, options=options)
    suspects = tuple(SuspectSample(name, "a", "b", 0.9) for name in run.names)
    audit = LabelAudit(suspects, (), {"a": 0.9}, ("a",), are_people=True, n_judged=120, unjudged=())
    protocol = Arrays(np.zeros((60, 8, 8), np.uint8), run.target[:60], columns={"a": range(60)})
    samples = fb.Samples(np.zeros((120, 8, 8)), "pictures", run.names, run.target)
    shortened = [fb.Results(run), fb.summarize(fb.Results(run), fb.Results(other))]
    shortened.append(fb.Suspects(audit))
    values = [
        *shortened,
        *(run, run.rows[0], run.settings[0], run.tables[0], protocol, samples),
        fb.Experiment(title="t", task="identity", samples=samples, settings=run.settings),
        fb.CheckResult(Path("a.json"), 900, ("a score that moved",) * 900, (), ()),
        fb.load_model(RELEASED / "identity.model"),
        fb.VideoModel.load(RELEASED / "video.model"),
        fb.models.Gallery.load(RELEASED / "video.gallery"),
        fb.pipeline("fusion"),
        fb.pipeline("lbp+pca+rbf+svm"),
        *(entry.part() for entry in fb.registry().entries()),
    ]
    assert [type(value).__name__ for value in values if not fits_a_screen(value)] == []
    for value in shortened:
        assert repr(value).endswith("more lines, which print() shows.")
        assert len(str(value).splitlines()) > 30
    assert "(120, 8, 8)" in repr(samples)


RNG = np.random.default_rng(0)
LABELS = np.resize(["no", "yes"], 60)
VECTORS = RNG.normal(size=(60, 6)) + np.outer(LABELS == "yes", [0.7, 0, -0.7, -0.7, 0, 0.7])


def test_swept_parameters_are_columns_of_the_frame():
    sweep = {"pca.components": [2, 5], "svm.C": 1}
    protocol = Arrays(VECTORS, LABELS, task="classification")
    methods = ["pca+linear+svm", "linear+nearest"]
    results = fb.compare(protocol, methods, set=sweep, splits=2, jobs=1)
    frame = results.frame
    in_csv = results.render("csv").splitlines()[0].split(",")
    assert list(frame.columns) == [*in_csv, "pca.components"]
    for components in (2, 5):
        (method,) = set(frame.method[frame["pca.components"] == components])
        assert f"pca.components={components}" in method
    assert set(frame.method[frame["pca.components"].isna()]) == {"linear+nearest", "trivial"}


@pytest.mark.parametrize("estimator", [LogisticRegression(), GaussianNB(), SVC()], ids=repr)
def test_the_roc_auc_of_a_pipeline_is_that_of_its_scikit_learn_estimator(estimator):
    ours = fb.pipeline(estimator, kind="vectors")
    np.testing.assert_allclose(
        cross_val_score(ours, VECTORS, LABELS, scoring="roc_auc", error_score="raise"),
        cross_val_score(estimator, VECTORS, LABELS, scoring="roc_auc"),
    )


def test_the_score_of_two_classes_is_the_margin_of_scikit_learns_svm():
    ours = fb.pipeline("linear+svm", kind="vectors").set_params(svm__C=1).fit(VECTORS, LABELS)
    gram = ours[:-1].transform(VECTORS)
    margins = SVC(kernel="precomputed", C=1).fit(gram, LABELS).decision_function(gram)
    np.testing.assert_allclose(ours.decision_function(VECTORS), margins, atol=5e-3)


@pytest.mark.parametrize(
    "method", ["pixels+linear+ridge", "pixels+rbf+nearest", "mirror+pixels+linear+svm"]
)
def test_the_score_of_two_classes_is_positive_for_the_second(method):
    pictures = (128 + 30 * VECTORS).clip(0, 255).astype(np.uint8).repeat(6, 0).reshape(60, 6, 6)
    fitted = clone(fb.pipeline(method)).fit(pictures[:40], LABELS[:40])
    scores = fitted.decision_function(pictures[40:])
    assert np.array_equal(scores > 0, fitted.predict(pictures[40:]) == "yes")
    auc = get_scorer("roc_auc")(fitted, pictures[40:], LABELS[40:])
    assert auc == roc_auc_score(LABELS[40:], scores) > 0.6
