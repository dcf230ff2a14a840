"""Classification, regression, a third party's task, and metrics of a whole split."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.base import is_regressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB

import facebench as fb
from facebench.base import Prediction
from facebench.tasks import MACRO_F1, RMSE
from toys import rows_of, write_plugin

RANDOM = np.random.default_rng(0)
VECTORS = RANDOM.normal(size=(120, 3))
AGES = np.round(40 + 10 * VECTORS[:, 0] + RANDOM.normal(size=120))
BANDS = np.array(["young", "middle", "old"])[np.digitize(AGES, [30, 48])]
TRAIN, TEST = np.arange(70), np.arange(70, 120)


class Labelled(fb.Protocol):
    """Generated vectors, with any target."""

    def __init__(self, task, target, data=None):
        self.task, self.target, self.data = task, target, data

    def load(self, request):
        data, kind = (VECTORS, "vectors") if self.data is None else (self.data, "pictures")
        names = np.array([f"{row}.png" for row in range(120)])
        samples = fb.Samples(data, kind, names, self.target, columns={"band": BANDS})
        setting = fb.Setting("main", (fb.Split(TRAIN, TEST),))
        return fb.Experiment(title="Toy", task=self.task, samples=samples, settings=(setting,))


def scores_and_predictions(results):
    for row in results.run.rows:
        scores = {r.metric: r.value for r in results.records if r.method == row.method}
        yield row.method, scores, row.outcomes[0].columns["predicted"]


def test_classification_is_scored_as_scikit_learn_scores_it():
    methods = ["rbf+svm", "rbf+ridge", "linear+nearest", GaussianNB()]
    results = fb.compare(Labelled("classification", BANDS), methods, jobs=1)
    assert results.run.rows[-1].method == "trivial"
    assert results.run.unit_name == "samples"
    for method, scores, predicted in scores_and_predictions(results):
        assert scores == pytest.approx(
            {
                "accuracy": metrics.accuracy_score(BANDS[TEST], predicted),
                "balanced_accuracy": metrics.balanced_accuracy_score(BANDS[TEST], predicted),
                "macro_f1": metrics.f1_score(BANDS[TEST], predicted, average="macro"),
            }
        )
        assert set(predicted) == {"middle"} if method == "trivial" else scores["macro_f1"] > 0.6


def test_regression_is_scored_as_scikit_learn_scores_it(tmp_path):
    methods = ["linear+svm", "linear+ridge", "lda+rbf+nearest", LinearRegression()]
    fb.compare(Labelled("regression", AGES), methods, jobs=1, out=tmp_path / "run")
    results = fb.Results(fb.load_run(tmp_path / "run"))
    assert results.run.columns["band"].tolist() == BANDS.tolist()
    for method, scores, predicted in scores_and_predictions(results):
        assert scores == pytest.approx(
            {
                "mae": metrics.mean_absolute_error(AGES[TEST], predicted),
                "rmse": metrics.root_mean_squared_error(AGES[TEST], predicted),
            }
        )
        assert (
            set(predicted) == {np.median(AGES[TRAIN])} if method == "trivial" else scores["mae"] < 4
        )
    assert "RMSE" in fb.write_report(results, out=tmp_path / "page.html").read_text("utf-8")


def test_ridge_on_numbers_is_kernel_ridge_on_centred_data():
    X, y = VECTORS - VECTORS.mean(axis=0), AGES - AGES.mean()
    ridge = fb.registry().get(fb.Classifier, "ridge")(penalty=3.0, target_type="numbers")
    expected = KernelRidge(alpha=3).fit(X, y).predict(X).clip(y.min(), y.max())
    np.testing.assert_allclose(ridge.fit(X @ X.T, y).predict(X @ X.T), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["linear+svm", "linear+ridge"])
def test_a_pipeline_for_regression_is_a_regressor(method):
    estimator = fb.pipeline(method, task="regression")
    assert is_regressor(estimator)
    assert cross_val_score(estimator, VECTORS, AGES, scoring="r2", cv=2).min() > 0.9


@pytest.mark.parametrize(("task", "target"), [("classification", BANDS), ("regression", AGES)])
def test_a_model_repeats_the_comparison_and_never_says_unknown(task, target, tmp_path):
    protocol = Labelled(task, target)
    (row, _) = fb.compare(protocol, "rbf+ridge", jobs=1).run.rows
    fb.fit(protocol, "rbf+ridge", split=1, jobs=1, out=tmp_path / "model")
    frame = fb.load_model(tmp_path / "model").predict(np.r_[VECTORS[TEST], [[99, 99, 99]]])
    *answers, far = frame.iloc[:, 1]
    assert answers == pytest.approx(row.outcomes[0].columns["predicted"].tolist(), abs=1e-3)
    assert far != "unknown"


def test_a_metric_of_a_split_gets_the_plain_jackknife():
    truth, predicted = AGES[:40], AGES[:40] + VECTORS[:40, 1] ** 3
    people = np.repeat(np.arange(10), 4)
    samples = fb.Samples(truth, "vectors", people.astype(str), truth, units=people)
    values = RMSE.values(
        samples, fb.Split(TRAIN[:0], TRAIN[:40]), Prediction({"predicted": predicted})
    )
    left_out = [
        metrics.root_mean_squared_error(truth[people != p], predicted[people != p])
        for p in range(10)
    ]
    assert stats.sem(values[::4]) ** 2 == pytest.approx(9 * np.var(left_out))


def test_a_lost_sample_is_no_class_of_macro_f1():
    truth, predicted = np.array(list("aabb")), np.array(["a", "", "b", "b"])
    samples, split = fb.Samples(truth, "vectors", truth, truth), fb.Split(TRAIN[:0], TRAIN[:4])
    expected = metrics.f1_score(truth, predicted, labels=["a", "b"], average="macro")
    assert MACRO_F1.score(samples, split, Prediction({"predicted": predicted})) == expected


@pytest.mark.slow
def test_tuning_follows_the_loss_of_a_task_from_a_plugin_file(tmp_path):
    source = """
        class Contrary(fb.tasks.Regression):
            name = "contrary"
            def loss(self, truth, predicted):
                return -super().loss(truth, predicted)
        """
    plugin = write_plugin(tmp_path / "contrary.py", source)
    options = {"plugins": plugin, "tune": {"ridge.penalty": (0.01, 1e4)}, "jobs": 1}
    runs = (
        fb.compare(Labelled(t, AGES), "linear+ridge", **options) for t in ("regression", "contrary")
    )
    assert [r.run.rows[0].outcomes[0].chosen["ridge.penalty"] for r in runs] == [0.01, 1e4]


@pytest.mark.parametrize(
    ("task", "target", "method", "cause"),
    [
        ("regresion", AGES, "linear+svm", "no task 'regresion'. Did you mean 'regression'"),
        ("regression", np.r_[AGES[:-1], ["old"]], "linear+svm", "119.png has 'old'"),
        ("regression", np.r_[AGES[:-1], np.nan], "linear+svm", "119.png has 'nan'"),
        ("regression", AGES, "linear+svr-pose", "svr-pose serves pose, not regression"),
        ("regression", AGES, GaussianNB(), "not regression"),
        ("classification", BANDS, LinearRegression(), "not classification"),
        ("pose", AGES, "linear+svm", r"shape \(120,\); expected \(120, 2\)"),
        ("classification", BANDS[:5], "linear+svm", "each of 120 samples"),
    ],
)
def test_a_target_or_method_that_doesnt_suit_the_task_is_refused(task, target, method, cause):
    with pytest.raises(fb.InputError, match=cause):
        fb.compare(Labelled(task, target), [method], jobs=1)


def test_a_part_may_have_the_name_of_a_task(cli, tmp_path):
    source = """
        class Same(fb.Representation):
            name = "identity"
            def transform(self, X):
                return X.reshape(len(X), -1) / 255
        """
    options = ("--set=protocol.task=identity", "--set=protocol.size=16", "--format=csv", "--jobs=1")
    plugin = write_plugin(tmp_path / "same.py", source)
    done = cli(
        "compare", *options, "--plugin", plugin, "--method=identity+linear+nearest", "--debug"
    )
    assert {row["status"] for row in rows_of(done.out)} == {"ok"}


def test_a_prepared_metric_is_resampled_as_one_that_is_scored_again():
    calls = []

    def prepare(samples, split, prediction):
        calls.append(len(split.test))
        squares = (samples.target[split.test] - prediction.predicted) ** 2
        return lambda kept: squares[kept].mean() ** 0.5

    prepared = fb.SplitMeasure(name="rmse", label="RMSE", prepare=prepare)
    samples = fb.Samples(AGES, "vectors", BANDS, AGES, units=np.arange(120) // 4)
    scoring = samples, fb.Split(TRAIN, TEST), Prediction({"predicted": AGES[:50]})
    np.testing.assert_allclose(prepared.values(*scoring), RMSE.values(*scoring))
    assert calls == [50]
