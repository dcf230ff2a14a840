"""Nothing about the test samples reaches what is fitted or chosen."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

import facebench as fb
from facebench._execution.keys import digest_of
from facebench.tasks.folds import stratified_folds
from toys import PEOPLE, PICTURES, POSE, TEST, TRAIN, Toy, pictures_of, predictions

METHODS = [
    "pixels+rbf+svm",
    "pca+linear+svm",
    "lda+linear+svm",
    "kda-gaussian+linear+nearest",
    "ldm+lg+svm",
    "ldm+kl+svm",
    "ldm+martin+svm",
    "mirror+lbp+exponential+ridge",
    "fusion",
]


@pytest.fixture
def fitted(monkeypatch):
    """Run a comparison, and give its choices with the state of every part after each fit."""
    states = []

    def spy_on(owner):
        original = owner.fit

        def fit(self, *arguments, **options):
            original(self, *arguments, **options)
            states.append((type(self).__name__, digest_of(self.export())))
            return self

        monkeypatch.setattr(owner, "fit", fit)

    def family(base):
        return {base}.union(*map(family, base.__subclasses__()))

    fb.registry()
    for owner in family(fb.Representation) | family(fb.Kernel) | family(fb.Classifier):
        if "fit" in vars(owner) and owner.__module__.startswith("facebench_methods"):
            spy_on(owner)

    def run(protocol, method, **options):
        states.clear()
        (row,) = fb.compare(protocol, method, jobs=1, cache=False, **options).run.rows
        assert row.status == "ok"
        assert states
        return row.outcomes[0].chosen, list(states)

    return run


def with_other_test_samples(array, other):
    changed = array.copy()
    changed[TEST] = other[TEST]
    return changed


@pytest.mark.parametrize("method", METHODS)
def test_test_labels_and_pictures_change_no_fit_and_no_choice(fitted, method):
    before = fitted(Toy(), method)
    assert fitted(Toy(people=with_other_test_samples(PEOPLE, PEOPLE[::-1])), method) == before
    assert fitted(Toy(with_other_test_samples(PICTURES, 255 - PICTURES // 3)), method) == before


@pytest.mark.parametrize("method", ["lda+rbf+svr-pose", "mirror+hog+rbf+ridge"])
def test_test_poses_change_no_fit_and_no_choice(fitted, method):
    changed = with_other_test_samples(POSE, POSE[::-1] + 7)
    assert fitted(Toy(pose=changed), method) == fitted(Toy(pose=POSE), method)


def test_the_spy_does_see_a_change_to_one_training_picture(fitted):
    changed = PICTURES.copy()
    changed[TRAIN[0]] = 255 - changed[TRAIN[0]]
    assert fitted(Toy(changed), "pca+linear+svm") != fitted(Toy(), "pca+linear+svm")


NOISY = Toy(pictures_of(PEOPLE, noise=200))
GRID = {"rbf.gamma": [0.1, 1.0, 5.0], "svm.C": [1.0, 100.0]}


def accuracy(results):
    return [record.value for record in results.records if record.metric == "accuracy"]


def test_tuning_on_the_test_set_gives_the_best_of_the_sweep():
    swept = accuracy(fb.compare(NOISY, "pixels+rbf+svm", set=GRID, jobs=1))
    tuned = fb.compare(NOISY, "pixels+rbf+svm", tune=GRID, tuning="test", jobs=1)
    assert len(set(swept)) > 1
    assert accuracy(tuned) == [max(swept)]
    assert all("test" in tuned.render(form) for form in ("table", "csv", "markdown", "latex"))


@pytest.mark.parametrize("first", ["pixels", "lda"])
def test_nested_tuning_chooses_as_a_grid_search_over_scikit_learns_own_svm(first):
    registry, X, y = fb.registry(), NOISY.pictures, PEOPLE
    folds = [
        (np.setdiff1d(range(len(TRAIN)), held), held)
        for held in stratified_folds(y[TRAIN], None, 0)
    ]
    plain = Pipeline(
        [
            (first, registry.get(fb.Representation, first)()),
            ("rbf", fb.Gram(registry.get(fb.Kernel, "rbf")())),
            ("svm", OneVsRestClassifier(SVC(kernel="precomputed"))),
        ]
    )
    grid = {"rbf__kernel__gamma": GRID["rbf.gamma"], "svm__estimator__C": GRID["svm.C"]}
    search = GridSearchCV(plain, grid, cv=folds).fit(X[TRAIN], y[TRAIN])
    pins = {f"lda.{name}": getattr(plain[0], name) for name in plain[0].candidates}

    (row,) = fb.compare(NOISY, f"{first}+rbf+svm", tune=GRID, set=pins, jobs=1).run.rows
    chosen = dict(zip(grid, (row.outcomes[0].chosen[key] for key in GRID), strict=True))
    scores = search.cv_results_["mean_test_score"]
    assert len(set(scores)) > 1
    assert scores[search.cv_results_["params"].index(chosen)] == pytest.approx(max(scores))
    expected = plain.set_params(**chosen).fit(X[TRAIN], y[TRAIN]).predict(X[TEST])
    assert row.outcomes[0].columns["predicted"].tolist() == expected.tolist()


class Tagged(fb.Representation):
    """Gives the number that is written in a picture's corner, and 100 more for a copy."""

    def transform(self, X):
        return X[:, 0, :1].astype(float)


class Copy(fb.Augmenter):
    def augment(self, X, y):
        return [(X + 100, y)]


def numbered():
    return np.broadcast_to(np.arange(60, dtype="u1")[:, None, None], (60, 8, 8))


def recorder(calls):
    class Recorder(fb.Classifier):
        takes = ("vectors",)
        candidates = {"k": (1, 2)}  # noqa: RUF012

        def __init__(self, k=1):
            self.k = k

        def fit(self, X, y):
            self.seen_, self.label_ = set(X[:, 0].astype(int)), y[0]
            return self

        def predict(self, X):
            calls.append((self.seen_, set(X[:, 0].astype(int))))
            return np.full(len(X), self.label_)

    return Recorder()


@pytest.mark.parametrize("learns", ["nothing", "samples", "labels"])
@pytest.mark.slow
def test_copies_follow_their_source_and_groups_stay_whole(learns):
    calls, groups = [], np.arange(60) // 2
    step = type("Step", (Tagged,), {"learns": learns})()
    protocol = Toy(numbered(), groups=groups)
    fb.compare(protocol, [(Copy(), step, recorder(calls))], jobs=1, debug=True)
    *inner, final = calls
    assert final == ({*TRAIN, *(TRAIN + 100)}, set(TEST))
    assert set().union(*(held for _, held in inner)) == set(TRAIN)
    for seen, held in inner:
        rest = np.setdiff1d(TRAIN, list(held))
        assert seen == {*rest, *(rest + 100)}
        assert not set(groups[rest]) & set(groups[list(held)])


def test_a_step_that_reads_labels_is_fitted_anew_in_each_inner_fold():
    fits, calls = [], []

    class Reader(Tagged):
        learns = "labels"

        def fit(self, X, y):
            fits.append(set(X[:, 0, 0]))
            return self

    fb.compare(Toy(numbered()), [(Reader(), recorder(calls))], jobs=1, debug=True)
    assert len(fits) == 4
    assert {frozenset(rows) for rows in fits} == {frozenset(seen) for seen, _ in calls}


def test_representations_fit_on_train_and_the_classifier_on_the_gallery():
    fits, calls = [], []

    class Learner(Tagged):
        learns = "samples"

        def fit(self, X, y):
            fits.append((set(X[:, 0, 0]), y))
            return self

    split = fb.Split(np.arange(20), TEST[TEST >= 20], gallery=TRAIN[TRAIN >= 20])
    fb.compare(Toy(numbered(), splits=(split,)), [(Learner(), recorder(calls))], jobs=1, debug=True)
    assert fits == [(set(split.train), None)]
    assert calls[-1] == (set(split.gallery), set(split.test))


def test_with_one_picture_a_class_the_defaults_are_used_and_recorded():
    split = fb.Split(np.arange(0, 60, 10), TEST)
    (row,) = fb.compare(Toy(splits=(split,)), "pixels+rbf+svm", jobs=1).run.rows
    defaults = fb.pipeline("pixels+rbf+svm")
    assert row.outcomes[0].chosen == {"rbf.gamma": defaults[1].kernel.gamma, "svm.C": defaults[2].C}
    assert "too few training samples" in row.outcomes[0].notes[0]


def test_splits_that_share_one_matrix_predict_as_they_do_alone():
    random = np.random.default_rng(0)
    splits = tuple(fb.Split(*np.split(random.permutation(60), [40])) for _ in range(4))
    methods = ["lbp+rbf+svm", "mirror+pixels+linear+nearest"]
    together = predictions(fb.compare(Toy(NOISY.pictures, splits=splits), methods, jobs=1))
    alone = predictions(fb.compare(Toy(NOISY.pictures, splits=splits[2:3]), methods, jobs=1))
    assert {key: values[2:3] for key, values in together.items()} == alone


def test_branches_merged_to_save_memory_score_as_they_do_apart(monkeypatch):
    def scores():
        (row,) = fb.compare(NOISY, "fusion", jobs=1, cache=False).run.rows
        return row.outcomes[0].columns["top_scores"]

    apart = scores()
    monkeypatch.setattr("facebench.evaluation.matrices._MANY_ENTRIES", 1)
    monkeypatch.setattr("facebench.evaluation.matrices._ROWS_AT_ONCE", 10)
    monkeypatch.delattr("facebench.evaluation.matrices.compare_pairs")
    np.testing.assert_allclose(scores(), apart, atol=1e-3)


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_scores():
    one, two = (fb.compare(NOISY, METHODS, jobs=jobs, cache=False).run for jobs in (1, 2))
    for a, b in zip(one.rows, two.rows, strict=True):
        assert a.outcomes[0].chosen == b.outcomes[0].chosen
        np.testing.assert_array_equal(*(row.outcomes[0].columns["top_scores"] for row in (a, b)))


def test_a_solver_that_meets_its_limit_says_so_on_its_row():
    results = fb.compare(NOISY, "pixels+rbf+svm", set={"svm.max_iter": 2}, jobs=1)
    assert not results.failed
    assert "iteration" in results.render()


@pytest.mark.parametrize(("sign", "indefinite"), [(1, 0), (-1, 1)])
def test_an_indefinite_matrix_is_recorded(sign, indefinite):
    class Signed(fb.Kernel):
        def pairwise(self, left, right):
            return sign * left @ right.T / left.shape[1]

    (row,) = fb.compare(Toy(), [("pixels", Signed(), "svm")], jobs=1, debug=True).run.rows
    assert row.outcomes[0].diagnostics["indefinite"] == indefinite
