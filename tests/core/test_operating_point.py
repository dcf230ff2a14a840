"""The threshold, FMR and FNMR at a false accept rate."""

import runpy
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facebench
from facebench import InputError
from facebench_protocols import Arrays

RANDOM = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(48), 4)
SITES = np.where(PEOPLE % 2, "north", "south")
VECTORS = RANDOM.normal(size=(48, 12))[PEOPLE] + 0.7 * RANDOM.normal(size=(len(PEOPLE), 12))
VECTORS[SITES == "north"] += 0.4
VECTORS[[5, 50, 101]] = 0
PATHS = [f"{person}/{row}.jpg" for row, person in enumerate(PEOPLE)]


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"path": PATHS, "label": PEOPLE, "site": SITES}).to_csv("m.csv", index=False)
    np.savez("e.npz", paths=PATHS, vectors=VECTORS)
    usual = {"data": "m.csv", "task": "verification", "embeddings": "e=e.npz", "splits": 2}
    return lambda method="e", **more: facebench.compare("manifest", method, jobs=1, **usual | more)


def acquired_pairs(rows):
    a, b = np.array(list(combinations(rows[VECTORS[rows].any(axis=1)], 2))).T
    lengths = np.linalg.norm(VECTORS, axis=1)
    scores = np.vecdot(VECTORS[a], VECTORS[b]) / lengths[a] / lengths[b]
    site = np.where(SITES[a] == SITES[b], SITES[a], "(mixed)")
    return pd.DataFrame({"score": scores, "same": PEOPLE[a] == PEOPLE[b], "site": site})


def test_both_rates_are_at_one_threshold_from_the_training_side(compare):
    results = compare(false_accept=0.02, by="site")
    by_split = []
    for split in results.run.settings[0].splits:
        impostors = acquired_pairs(split.train).query("~same").score
        threshold = impostors.nlargest(int(0.02 * len(impostors)) + 1).iloc[-1]
        test, expected = acquired_pairs(split.test), {("threshold", ""): threshold}
        for name, pairs in [("", test), *((f"site={s}", p) for s, p in test.groupby("site"))]:
            expected["fmr", name] = (pairs.score[~pairs.same] > threshold).mean()
            expected["fnmr", name] = (pairs.score[pairs.same] <= threshold).mean()
        by_split.append(expected)
    expected = pd.DataFrame(by_split).mean().dropna().to_dict()
    for rate in ("fmr", "fnmr"):
        sites = expected[rate, "site=north"], expected[rate, "site=south"]
        expected[f"{rate}_ratio", "site"] = max(sites) / min(sites)
    records = {(record.metric, record.subgroup): record for record in results.records}
    assert {key: records[key].value for key in expected} == pytest.approx(expected, abs=1e-6)
    assert records["fmr", ""].low < expected["fmr", ""] < records["fmr", ""].high
    assert records["threshold", ""].low is None
    assert "Worst / best" in results.render()
    usual = {(r.metric, r.subgroup): r for r in compare().records}
    assert all(records[key].value == record.value for key, record in usual.items())


@pytest.mark.slow
def test_a_stored_run_repeats_its_rate_and_gives_subgroups_later(compare, cli):
    direct = compare(false_accept=0.02, by="site").frame.query("metric == 'fmr'")
    compare(false_accept=0.02, out="run")
    assert facebench.check("run", jobs=1)[0].passed
    assert cli("report", "run", "--by=site", "--out=page").status == 0
    page = next(Path("page").glob("*.html")).read_text("utf-8")
    assert all(f"{100 * value:.2f}" in page for value in direct.value)
    assert "--false-accept 0.02" in page


def test_a_rate_that_the_data_cannot_support_says_how_many_pairs_it_takes(compare):
    with pytest.raises(InputError, match=r"at least 100,000 impostor pairs.* has 4,416"):
        compare(false_accept=1e-5)
    (row,) = compare("e+wpca+cosine", false_accept=0.0005, set="wpca.components=5").failed
    assert "at least 2,000 impostor pairs" in row.status


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"false_accept": 1}, "between 0 and 1"), ({"task": "identity"}, "--task verification")],
)
def test_other_mistakes_are_refused(compare, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(**{"false_accept": 0.1} | options)


def test_a_model_of_the_same_people_has_the_same_threshold():
    usable = VECTORS.any(axis=1)
    arrays = Arrays(VECTORS[usable], PEOPLE[usable], task="verification")
    run = facebench.compare(arrays, "cosine", false_accept=0.01, jobs=1).run
    model = facebench.fit(arrays, "cosine", split=1, false_accept=0.01, jobs=1)
    assert model.threshold_at() == pytest.approx(run.rows[0].outcomes[0].values["threshold"][0])


@pytest.mark.slow
def test_the_intervals_cover_the_rates_of_the_whole_population():
    simulation = runpy.run_path(Path(__file__).parents[2] / "reports" / "operating_point.py")
    design = simulation["Design"](60, 4, (0.01,), n_halves=2)
    assert all(0.9 <= share < 1 for share in simulation["coverage"](design, 150).values())
