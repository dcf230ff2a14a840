"""--degrade: against comparisons on pictures that were damaged beforehand."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import facebench as fb
from facebench.base import object_array
from facebench.pipeline import search
from facebench.testing import ContractError, check_degradation
from toys import PEOPLE, PICTURES, TEST, TRAIN, Toy

NAMES = ["blur", "resolution", "jpeg", "noise", "darkness", "occlusion", "shift", "rotation"]


def outcomes(results):
    assert not results.failed
    return {(row.setting, row.method): row.outcomes for row in results.run.rows}


def blurred_beforehand(rows=TEST):
    """Toy's pictures have 32 pixels, so blur=4 is a σ of 2."""
    pictures = PICTURES.copy()
    pictures[rows] = np.rint(gaussian_filter(PICTURES[rows].astype("f4"), (0, 2, 2)))
    return pictures


def assert_same(found, expected):
    assert found.chosen == expected.chosen
    assert found.diagnostics.keys() == expected.diagnostics.keys()
    np.testing.assert_array_equal(found.columns["predicted"], expected.columns["predicted"])
    np.testing.assert_allclose(found.columns["genuine"], expected.columns["genuine"], atol=2e-3)


@pytest.mark.parametrize(
    ("chain", "split", "in_blocks"),
    [
        ("hog+rbf+svm", fb.Split(TRAIN, TEST), False),
        ("mirror+pca+linear+ridge", fb.Split(TRAIN, TEST[::-1]), False),
        ("lda+linear+nearest", fb.Split(TRAIN[:24], TEST, gallery=TRAIN[::2]), False),
        ("hog+cosine+nearest", fb.Split(TRAIN, TEST), True),
    ],
)
def test_a_level_scores_as_if_the_test_pictures_came_damaged(monkeypatch, chain, split, in_blocks):
    if in_blocks:
        monkeypatch.setattr(search, "LARGE_MATRIX", 0)
    found = outcomes(fb.compare(Toy(splits=(split,)), chain, degrade="blur=4", jobs=1))
    for setting, pictures in (("main", PICTURES), ("main blur=4", blurred_beforehand())):
        expected = outcomes(fb.compare(Toy(pictures, splits=(split,)), chain, jobs=1))
        assert_same(found[setting, chain][0], expected["main", chain][0])


def test_a_picture_that_one_split_tests_is_undamaged_where_another_trains_on_it():
    rows = np.arange(len(PEOPLE))
    splits = tuple(fb.Split(rows[rows % 5 == k], rows[rows % 5 != k]) for k in range(4))
    chain = "pixels+linear+nearest"
    found = outcomes(fb.compare(Toy(splits=splits), chain, degrade={"blur": 4}, jobs=1))
    for split, outcome in zip(splits, found["main blur=4", chain], strict=True):
        alone = Toy(blurred_beforehand(split.test), splits=(split,))
        assert_same(outcome, outcomes(fb.compare(alone, chain, jobs=1))["main", chain][0])


class Strangers(Toy):
    """Verification, with three people on each side."""

    def load(self, request):
        split = fb.Split(np.arange(30), np.arange(30, 60))
        settings = (fb.Setting("main", (split,)),)
        return replace(super().load(request), task="verification", settings=settings, metrics=())


def test_both_pictures_of_a_pair_are_damaged_and_the_threshold_stays():
    chain = "hog+pca+cosine"
    found = outcomes(fb.compare(Strangers(), chain, degrade="blur=4", jobs=1))
    expected = outcomes(fb.compare(Strangers(blurred_beforehand(np.arange(30, 60))), chain, jobs=1))
    (clean,), (damaged,) = found["main", chain], found["main blur=4", chain]
    np.testing.assert_allclose(
        damaged.pairs.scores, expected["main", chain][0].pairs.scores, atol=1e-4
    )
    assert np.abs(damaged.pairs.scores - clean.pairs.scores).max() > 0.05
    assert damaged.diagnostics["threshold"] == clean.diagnostics["threshold"]


class Clips(Toy):
    def load(self, request):
        experiment = super().load(request)
        clips = object_array([np.stack([own] * 2) for own in experiment.samples.data])
        return replace(experiment, samples=replace(experiment.samples, data=clips, kind="clips"))


def test_every_frame_of_a_clip_is_damaged():
    chain = "hog+linear+nearest"
    found = outcomes(fb.compare(Clips(), chain, degrade="blur=4", jobs=1))
    expected = outcomes(fb.compare(Toy(blurred_beforehand()), chain, jobs=1))
    assert_same(found["main blur=4", chain][0], expected["main", chain][0])


def test_a_method_is_fitted_once_for_all_levels():
    fits = []

    class Counting(fb.Classifier):
        takes = ("vectors",)

        def fit(self, X, y):
            fits.append(len(X))
            self.classes_ = np.unique(y)
            return self

        def predict(self, X):
            return np.repeat(self.classes_[0], len(X))

    method = {"counting": ("pixels", Counting())}
    results = fb.compare(Toy(), method, degrade=["blur", "noise=9"], jobs=1, debug=True)
    assert len(outcomes(results)) == 6
    assert fits == [len(TRAIN)]


def test_the_damage_follows_the_seed_and_the_sample_alone():
    def scores(split, **options):
        toy, chain = Toy(splits=(split,)), "pixels+linear+nearest"
        results = fb.compare(toy, chain, degrade="noise=40", jobs=1, cache=False, **options)
        return outcomes(results)["main noise=40", chain][0].columns["genuine"]

    whole = scores(fb.Split(TRAIN, TEST))
    np.testing.assert_allclose(scores(fb.Split(TRAIN, TEST[5:])), whole[5:], atol=1e-4)
    assert not np.allclose(scores(fb.Split(TRAIN, TEST), seed=1), whole, atol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_level_does_the_same_damage_in_a_view_of_any_size(name):
    kind = fb.registry().get(fb.Degradation, name)
    large = fb.render_crops(np.array([0]), np.zeros((1, 2)), 192)[0]
    small = shrunk(large)
    damage = [kind(kind.levels[-1]).degrade(p, np.random.default_rng(3)) for p in (small, large)]
    done, between = (
        np.abs(damage[0] - other.astype(float)).mean() for other in (small, shrunk(damage[1]))
    )
    assert between < 0.2 * done


def shrunk(picture):
    return np.asarray(Image.fromarray(picture).resize((64, 64), Image.Resampling.BOX))


def test_levels_have_the_units_that_the_manual_gives():
    def damaged(name, level, picture):
        part = fb.registry().get(fb.Degradation, name)(level)
        return part.degrade(picture, np.random.default_rng(0)).astype(float)

    flat, spot = np.full((128, 128), 100, np.uint8), np.zeros((128, 128), np.uint8)
    spot[62:66, 94:98] = 255
    y, x = np.mgrid[:128, :128] - 63.5

    def centre(picture):
        return np.average(x + 1j * y, weights=picture)

    assert damaged("noise", 10, flat).std() == pytest.approx(10, rel=0.05)
    assert damaged("darkness", 0.75, flat).mean() == 25
    assert np.mean(damaged("occlusion", 0.25, flat) != 100) == pytest.approx(0.25, abs=0.01)
    assert abs(centre(damaged("shift", 4, spot)) - 32) == pytest.approx(8, abs=0.1)
    assert abs(np.angle(centre(damaged("rotation", 20, spot)), deg=True)) == pytest.approx(20, 0.01)


def test_a_stored_run_has_each_level_in_its_records_tables_and_plots(tmp_path):
    degrade = ["JPEG = 5, 50", "blur=2", "blur=1,2"]
    fb.compare(Toy(), "hog+linear+nearest", degrade=degrade, jobs=1, out=tmp_path / "run")
    results = fb.Results(fb.load_run(tmp_path / "run"))
    levels = ["main", "main jpeg=50", "main jpeg=5", "main blur=1", "main blur=2"]
    assert list(results.frame.setting.unique()) == levels
    assert results.run.options.degrade == {"jpeg": (50, 5), "blur": (1, 2)}
    assert "With jpeg (quality at 64 pixels)" in results.render()
    assert (tmp_path / "run" / "plots" / "degraded-accuracy-main.png").exists()


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("blurr=1", "blur"),
        ("svm=1", "'svm' is a classifier; expected a degradation"),
        ("blur=much", "--degrade blur takes numbers"),
        ("blur=-1", "--degrade blur can't be -1"),
        ("blur=nan", "--degrade blur can't be nan"),
        ("occlusion=20", "less than or equal to 1"),
        ("jpeg=0.5", "--degrade jpeg can't be 0.5"),
        (f"noise={','.join(map(str, range(201)))}", "past the limit of 200"),
    ],
)
def test_a_bad_degradation_is_refused(cli, asked, said):
    done = cli("compare", "--degrade", asked)
    assert done.status == 2
    assert said in done.err


def test_what_is_not_a_picture_is_refused(tmp_path):
    class Vectors(Toy):
        kind = "vectors"

        def load(self, request):
            experiment = super().load(request)
            vectors = replace(experiment.samples, data=np.eye(60, dtype="f4"), kind="vectors")
            return replace(experiment, samples=vectors)

    with pytest.raises(fb.InputError, match="the samples are vectors"):
        fb.compare(Vectors(), "linear+nearest", degrade="blur")
    with pytest.raises(fb.InputError, match="can't apply to mine"):
        fb.compare(Toy(), embeddings={"mine": tmp_path / "mine.npz"}, degrade="blur")


PLUGIN = """
import facebench

class Fade(facebench.Degradation):
    name = "fade"

    def degrade(self, picture, random):
        return picture // 2 if self.level < 2 else picture / 2

class Blur(facebench.Representation):
    name = "blur"

    def transform(self, X):
        return X.reshape(len(X), -1) / 255
"""


def test_a_plugins_failure_marks_its_level_alone_and_a_part_may_share_a_degradations_name(tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    options = {"plugins": plugin, "jobs": 1, "debug": True}
    results = fb.compare(Toy(), "blur+linear+nearest", degrade=["fade=1,2", "blur=1"], **options)
    (failed,) = results.failed
    assert failed.setting == "main fade=2"
    assert "fade returned float64; expected uint8" in failed.status


def test_the_contract_check_finds_unseeded_damage():
    class Unseeded(fb.Degradation):
        """Shuffles the rows."""

        name = "unseeded"

        def degrade(self, picture, random):
            return np.random.default_rng().permutation(picture)

    with pytest.raises(ContractError, match="differs between calls"):
        check_degradation(Unseeded)
