"""Verification: its rates against other libraries, its pairs against a plain loop, and leaks."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn import metrics
from sklearn.metrics.pairwise import cosine_similarity

import facebench as fb
import simulations
from facebench.base import Pairs, ScoredPairs
from facebench.pipeline import pair_scores
from facebench.tasks.roc import Roc, thinned
from facebench_methods.kernels.cosine import Cosine
from toys import pictures_of


def scored(scores, same):
    rows = np.arange(len(scores))
    return ScoredPairs(rows, rows, np.asarray(same), np.asarray(scores, float), np.ones(len(rows)))


def drawn_scores(seed, levels):
    random = np.random.default_rng(seed)
    same = np.arange(700) < 200
    return np.round((random.normal(size=700) + 1.5 * same) * levels) / levels, same


# What bob.measure 6.1.1 gives: `eer`, and the best of `farfrr` within 1%. It needs NumPy 1.
BOB_MEASURE = {
    (0, 1): (0.234, 0.175),
    (0, 3): (0.2115, 0.175),
    (0, 20): (0.2165, 0.22),
    (0, 1000000): (0.2155, 0.22),
    (1, 1): (0.235, 0.085),
    (1, 3): (0.221, 0.085),
    (1, 20): (0.226, 0.18),
    (1, 1000000): (0.2245, 0.19),
    (2, 1): (0.211, 0.02),
    (2, 3): (0.228, 0.075),
    (2, 20): (0.2185, 0.095),
    (2, 1000000): (0.22, 0.115),
}

SCORES = st.builds(drawn_scores, st.integers(0, 999), st.sampled_from([1, 3, 10**6]))


@given(SCORES)
def test_the_rates_are_those_of_scikit_learn_with_ties_too(drawn):
    scores, same = drawn
    curve = Roc.of(scored(scores, same))
    false, true, _ = metrics.roc_curve(same, scores, drop_intermediate=False)
    assert curve.auc()[0] == pytest.approx(metrics.roc_auc_score(same, scores))
    for rate in (0.1, 0.01):
        assert curve.tar(rate)[0] == pytest.approx(true[false <= rate + 1e-12].max())
    gaps = np.abs(false + true - 1)
    nearest = ((false + 1 - true) / 2)[gaps <= gaps.min() + 1e-12]
    assert np.isclose(curve.eer()[0], nearest).any()


@pytest.mark.parametrize(("seed", "levels"), BOB_MEASURE)
def test_the_rates_are_those_of_bob_measure_with_ties_too(seed, levels):
    curve = Roc.of(scored(*drawn_scores(seed, levels)))
    assert (curve.eer()[0], curve.tar(0.01)[0]) == pytest.approx(BOB_MEASURE[seed, levels])


def test_thinning_keeps_the_curve():
    random = np.random.default_rng(0)
    same = np.arange(200_000) < 30_000
    pairs = scored(random.normal(size=len(same)) + 3 * same, same)
    whole, thin = Roc.of(pairs), Roc.of(thinned(pairs))
    assert len(thin.places) <= 10_000
    for rate in (1e-1, 1e-3, 2e-5):
        assert thin.tar(rate)[0] == pytest.approx(whole.tar(rate)[0], abs=2e-3)


RANDOM = np.random.default_rng(0)
PEOPLE = RANDOM.integers(40, size=300)
VECTORS = (RANDOM.normal(size=(40, 8))[PEOPLE] + 0.7 * RANDOM.normal(size=(300, 8))).astype("f4")
TIES = np.arange(300) // 7


def plain_pairs(rows):
    pairs = [
        (a, b) for a, b in combinations(rows, 2) if PEOPLE[a] != PEOPLE[b] or TIES[a] != TIES[b]
    ]
    left, right = np.transpose(pairs)
    return metrics.pairwise.cosine_similarity(VECTORS)[left, right], PEOPLE[left] == PEOPLE[right]


def all_pairs(threads=1):
    with parallel_config(backend="threading", n_jobs=threads):
        scorer = pair_scores.PairScorer([(Cosine(), 1)]).fit([VECTORS])
        return scorer.all_pairs([VECTORS], PEOPLE, TIES, np.ones(len(PEOPLE), bool))


def test_blocks_give_every_pair_once_but_no_tied_genuine_one(monkeypatch):
    monkeypatch.setattr(pair_scores, "_BLOCK", 64)
    pairs, (scores, same) = all_pairs(), plain_pairs(range(300))
    for ours, plain in ((pairs.same, same), (~pairs.same, ~same)):
        np.testing.assert_allclose(np.sort(pairs.scores[ours]), np.sort(scores[plain]), atol=1e-6)
    assert set(pairs.weights) == {1}


def test_past_the_limit_the_tail_is_exact_and_the_rest_is_a_fair_sample(monkeypatch):
    for name, value in {"_BLOCK": 64, "MOST_PAIRS": 5000, "_TAIL": 3000}.items():
        monkeypatch.setattr(pair_scores, name, value)
    pairs, plain = all_pairs(), Roc.of(scored(*plain_pairs(range(300))))
    curve = Roc.of(pairs)
    assert len(pairs) < 10_000 < curve.n_impostors == pytest.approx(plain.n_impostors)
    for rate in (1e-2, 1e-3, 1e-4):
        assert curve.tar(rate)[0] == pytest.approx(plain.tar(rate)[0])
    assert curve.auc()[0] == pytest.approx(plain.auc()[0], abs=0.003)
    np.testing.assert_array_equal(all_pairs(threads=3).scores, pairs.scores)


class ByPerson(fb.Protocol):
    """Generated samples, of which the first 20 people's train."""

    def __init__(self, data=VECTORS, listed=False, people=PEOPLE):
        self.data, self.listed, self.people = data, listed, people

    def load(self, request):
        kind = "vectors" if self.data.ndim == 2 else "pictures"
        names = np.arange(len(self.data)).astype(str)
        samples = fb.Samples(
            self.data, kind, names, self.people, duplicate_groups=TIES[: len(names)]
        )
        half = self.people.max() // 2 + 1
        split = fb.Split(np.flatnonzero(self.people < half), np.flatnonzero(self.people >= half))
        if self.listed:
            split = replace(split, train_pairs=listed(split.train), test_pairs=listed(split.test))
        setting = fb.Setting("main", (split,))
        return fb.Experiment(title="Toy", task="verification", samples=samples, settings=(setting,))


def listed(rows):
    left, right = np.transpose(list(combinations(rows, 2)))
    same = PEOPLE[left] == PEOPLE[right]
    kept = same | (np.arange(len(same)) % 10 == 0)
    return Pairs(left[kept], right[kept], same[kept])


def test_a_comparison_of_all_pairs_shows_only_the_rates_that_it_can_measure(tmp_path):
    fb.compare(ByPerson(), ["cosine", "wccn+cosine", "rbf"], jobs=1, out=tmp_path / "run")
    results = fb.Results(fb.load_run(tmp_path / "run"))
    ours = {record.metric: record for record in results.records if record.method == "cosine"}
    scores, same = plain_pairs(np.flatnonzero(PEOPLE >= 20))
    assert list(ours) == ["accuracy", "auc", "eer", "tar_1e-2", "tar_1e-3"]
    assert ours["auc"].value == pytest.approx(metrics.roc_auc_score(same, scores))
    accepted = scores > results.run.rows[0].outcomes[0].diagnostics["threshold"]
    assert ours["accuracy"].value == pytest.approx(metrics.balanced_accuracy_score(same, accepted))
    assert all(r.low < r.value < r.high and r.unit == "people" for r in results.records)
    assert {"roc-main.png", "det-main.png", "scores-main.png"} <= {
        path.name for path in (tmp_path / "run" / "plots").iterdir()
    }


def test_the_accuracy_of_a_list_is_the_share_of_its_pairs():
    results = fb.compare(ByPerson(listed=True), "cosine", jobs=1)
    (outcome,) = results.run.rows[0].outcomes
    accepted = outcome.pairs.scores > outcome.diagnostics["threshold"]
    assert results.records[0].value == pytest.approx(np.mean(accepted == outcome.pairs.same))


@pytest.mark.parametrize("is_listed", [False, True])
def test_nothing_is_fitted_or_chosen_on_test_samples(is_listed):
    changed = np.where(PEOPLE[:, None] < 20, VECTORS, VECTORS[::-1])
    first, second = (
        fb.compare(ByPerson(data, is_listed), "wccn+cosine", jobs=1).run.rows[0].outcomes[0]
        for data in (VECTORS, changed)
    )
    assert (first.chosen, first.diagnostics) == (second.chosen, second.diagnostics)


def test_any_kernel_and_fusion_score_pairs_of_pictures(tmp_path):
    people = np.repeat(np.arange(12), 4)
    protocol = ByPerson(pictures_of(people, side=64, noise=20), people=people)
    results = fb.compare(protocol, ["ldm+lg", "hog+wpca+cosine", "fusion"], jobs=1)
    assert not results.failed
    assert all(record.value > 0.8 for record in results.records if record.metric == "auc")


@pytest.mark.parametrize(
    ("protocol", "method", "cause"),
    [
        (ByPerson(), "cosine+nearest", r"representations \+ kernel"),
        (ByPerson(people=np.arange(300)), "cosine", "lacks genuine pairs"),
    ],
)
def test_what_cant_be_verified_is_refused(protocol, method, cause):
    with pytest.raises(fb.InputError, match=cause):
        fb.compare(protocol, method, jobs=1)


@pytest.mark.slow
@pytest.mark.parametrize("world", simulations.PAIR_WORLDS)
def test_intervals_cover_although_pairs_share_people(world):
    for ours, _ in simulations.pair_coverage(world, 100).values():
        assert ours >= 0.89


@pytest.mark.parametrize("view", [None, fb.View(8)])
def test_a_chain_for_verification_is_an_estimator_that_scores_against_its_training_set(view):
    class Flat(fb.Representation):
        def transform(self, X):
            return X.reshape(len(X), -1).astype(float)

    Flat.view = view
    pictures = np.random.default_rng(0).integers(0, 256, (7, 8, 8), np.uint8)
    scores = fb.pipeline((Flat(), "cosine")).fit(pictures[:4]).transform(pictures[4:])
    rows = pictures.reshape(7, -1)
    np.testing.assert_allclose(scores, cosine_similarity(rows[4:], rows[:4]), atol=1e-6)
