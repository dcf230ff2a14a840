"""Several data sets in one report."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import facebench as fb
from facebench.results.ranks import can_test, friedman, ranks_of
from facebench.results.run import Options
from made_up_runs import identity_run, pose_run


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("facebench.report.chapter.plots_of", lambda *_: [])


def data_set(name, run, **options):
    changes = {"names": np.char.add(name, run.names), "fingerprint": name * 4, "title": name}
    return fb.Results(replace(run, options=Options(protocol=name, **options), **changes))


def faces(name, skills, **changes):
    return data_set(name, identity_run(skills, **{"sizes": (3,), "n_splits": 2} | changes))


def test_scores_and_ranks_agree_with_pandas():
    runs = [
        faces("one", {"a": 3, "b": 2, "c": 1}, sizes=(3, 5)),
        faces("two", {"a": 2, "b": 3, "c": 1}),
        data_set("three", pose_run({"a": 5, "b": 7, "c": 9}, n_people=3)),
    ]
    summary = fb.summarize(*runs)
    for results, metrics in zip(
        runs, (["accuracy"],) * 2 + (["yaw_mae", "pitch_mae"],), strict=True
    ):
        own = (
            results.frame.query(f"metric in {metrics} and status == 'ok'")
            .groupby("method")["value"]
            .mean()
        )
        np.testing.assert_allclose(summary.scores[results.run.title][own.index], own)
    assert summary.ranks.to_numpy().tolist() == [[1, 2, 1], [2, 1, 2], [3, 3, 3]]
    assert summary.mean_ranks.to_dict() == pytest.approx({"a": 4 / 3, "b": 5 / 3, "c": 3})
    assert summary.friedman.p == pytest.approx(7 / 36)  # Friedman's table: 0.194
    by_rank_5 = fb.summarize(*runs, metrics="rank5_accuracy").scores
    assert by_rank_5.at["a", "two"] > summary.scores.at["a", "two"]
    assert by_rank_5["three"].equals(summary.scores["three"])


def test_ties_share_a_rank_a_failure_is_last_and_a_missing_method_has_none():
    summary = fb.summarize(
        faces("one", {"a": 99, "b": 99, "c": 1, "only here": 2}),
        data_set("two", pose_run({"a": None, "b": 9, "c": 5}, n_people=3)),
    )
    assert summary.ranks.T.to_dict("list") == {"b": [1.5, 2], "c": [3, 1], "a": [1.5, 3]}
    assert summary.scores.loc["only here"].isna().tolist() == [False, True]
    assert summary.friedman is None
    assert re.search(r"a +100.00\* +failed +2.25\n", repr(summary))


def test_runs_on_one_data_set_count_once_and_must_merge():
    first, other = faces("one", {"a": 3}), faces("two", {"a": 1, "b": 2})
    merged = fb.summarize(first, other, faces("one", {"b": 1}))
    assert merged.ranks.to_numpy().tolist() == [[1, 2], [2, 1]]
    tuned = data_set("one", first.run, tuning="test")
    as_folder = fb.Results(replace(first.run, options=Options(protocol="folder")))
    for clashing in (faces("one", {"a": 3}, seed=1), tuned, as_folder):
        with pytest.raises(fb.InputError, match="run 1 and run 3 can't be merged"):
            fb.summarize(first, other, clashing)


def test_data_sets_that_share_samples_get_no_test():
    runs = [faces(name, {"a": 3, "b": 2, "c": 1}) for name in ("one", "two", "three")]
    assert fb.summarize(*runs).friedman.p == pytest.approx(1 / 36)
    part = faces("one", {"a": 3, "b": 2, "c": 1}, n_people=8).run
    summary = fb.summarize(*runs, fb.Results(replace(part, fingerprint="other")))
    assert summary.friedman is None
    assert "may share samples: one and one (2)" in str(summary)


@pytest.mark.parametrize("shape", [(4, 3), (6, 2), (40, 4)])
def test_the_friedman_test_agrees_with_scipy(shape):
    merits = np.random.default_rng(1).integers(0, 4, shape) + np.arange(shape[1]) // 2 * 0.5
    ranks = ranks_of(merits)
    np.testing.assert_array_equal(ranks, stats.rankdata(-merits, axis=1))
    found = friedman(ranks)
    if shape[1] == 2:
        wins, untied = np.sum(ranks[:, 0] == 1), np.sum(ranks[:, 0] != 1.5)
        assert found.p == pytest.approx(stats.binomtest(wins, untied).pvalue)
        return
    theirs = stats.friedmanchisquare(*merits.T)
    assert found.statistic == pytest.approx(theirs.statistic)
    if shape[0] > 30:
        assert found.p == pytest.approx(theirs.pvalue, abs=0.005)
        return
    exact = stats.permutation_test(
        ranks.T,
        lambda *own, axis: sum(column.sum(axis) ** 2 for column in own),
        permutation_type="samples",
        alternative="greater",
    )
    assert found.p == pytest.approx(exact.pvalue)


def test_there_is_no_test_that_could_never_be_significant():
    shapes = [(2, 9), (3, 2), (5, 2), (6, 2), (3, 3)]
    assert [can_test(*shape) for shape in shapes] == [False, False, False, True, True]


def test_the_report_has_the_summary_and_then_each_data_sets_tables(tmp_path):
    runs = [faces("one", {"a": 3, "<b>": 2}), faces("two", {"a": 2, "<b>": 1, "c": 1})]
    runs[1] = fb.Results(replace(runs[1].run, title="one", columns={"site": np.arange(120) % 2}))
    page = fb.write_report(*runs, out=tmp_path, baseline="c", labels={"a": "Ours"}, by="site")
    text = page.read_text("utf-8")
    assert "Ours has the best mean rank, 1.00, among 2 methods on 2 data sets." in text
    assert "<b>" not in text.partition("<script")[0]
    latex = (tmp_path / "tables.tex").read_text("utf-8")
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert len(set(labels)) == latex.count(r"\begin{table}")
    assert labels[:4] == [
        "tab:scores-on-2-data-sets",
        "tab:ranks-on-2-data-sets",
        "tab:one-methods-accuracy",
        "tab:one-methods-accuracy:2",
    ]
    assert f"$p = {runs[1].paired('<b>', 'c').p:.2f}$" in latex
    with pytest.raises(fb.InputError, match="2 data sets"):
        fb.write_report(*runs, out=tmp_path, data=tmp_path)
