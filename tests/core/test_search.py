"""Searching a gallery in blocks gives what its whole Gram matrix would."""

import numpy as np
import pytest

import facebench
from facebench import Experiment, InputError, Protocol, Samples, Setting, Split
from facebench.evaluation import memory
from facebench.pipeline import search
from facebench.pipeline.ranking import rank_classes


class Clouds(Protocol):
    name, task, kind = "clouds", "identity", "vectors"

    def load(self, request):
        random = np.random.default_rng(0)
        people = np.r_[random.permutation(1200) % 280, random.integers(290, size=600)]
        vectors = random.normal(size=(290, 12))[people] + random.normal(size=(1800, 12))
        names, lost = np.arange(1800).astype(str), np.arange(1800) % 97 == 0
        samples = Samples(
            vectors.astype("f4"), "vectors", names, people.astype(str), failed_to_acquire=lost
        )
        settings = (Setting("s", (Split(np.arange(1200), np.arange(1200, 1800)),)),)
        return Experiment(title="", task="identity", samples=samples, settings=settings)


def outcome_of(chain):
    (row,) = facebench.compare(Clouds(), chain, jobs=1, cache=False).run.rows
    assert row.status == "ok"
    return row.outcomes[0]


@pytest.mark.parametrize(
    ("chain", "tolerance"),
    [("cosine+nearest", 1e-5), ("lda+cosine+nearest", 1e-5), ("rbf+nearest", 0.03)],
)
def test_blocks_store_what_the_matrix_does(monkeypatch, chain, tolerance):
    dense = outcome_of(chain)
    monkeypatch.setattr(search, "LARGE_MATRIX", 0)
    blocked = outcome_of(chain)
    assert (blocked.chosen, blocked.columns.keys()) == (dense.chosen, dense.columns.keys())
    for name in ("predicted", "top_labels"):
        assert np.array_equal(blocked.columns[name], dense.columns[name])
    assert np.mean(blocked.columns["rank"] == dense.columns["rank"]) > 0.995
    for name in ("genuine", "top_scores"):
        np.testing.assert_allclose(blocked.columns[name], dense.columns[name], atol=tolerance)
    np.testing.assert_allclose(blocked.impostors, dense.impostors, atol=tolerance)


@pytest.mark.parametrize("width", [1, 3, 10, 40, 700])
def test_ranks_are_those_of_a_stable_sort(width):
    random = np.random.default_rng(width)
    scores, truth = random.normal(size=(50, width)).round(1), random.integers(-1, width, 50)
    order, ranking = np.argsort(-scores, axis=1, kind="stable"), rank_classes(scores, truth)
    assert np.array_equal(ranking.top, order[:, :10])
    ranks = (order == truth[:, None]).argmax(axis=1) + 1
    assert np.array_equal(ranking.rank, np.where(truth < 0, np.inf, ranks))


def test_the_memory_limit_names_the_methods_that_need_the_matrix(monkeypatch):
    monkeypatch.setattr(search, "LARGE_MATRIX", 0)
    monkeypatch.setattr(memory, "_COPIES", memory.psutil.virtual_memory().total // 1_000_000)
    with pytest.raises(InputError, match=r"for linear\+svm,") as refusal:
        facebench.compare(Clouds(), ["linear+svm", "cosine+nearest"], jobs=1)
    assert "cosine+nearest" not in str(refusal.value)
    assert len(outcome_of("cosine+nearest").columns["predicted"]) == 600
