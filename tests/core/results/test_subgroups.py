"""Subgroups and predictions, against plain pandas and scikit-learn."""

import gzip
import io
import json
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import facebench as fb
from facebench.api.checking import _judged
from facebench.api.pinning import read_report, report_of
from facebench.datasets import open_set_setting
from facebench.report import prediction_file
from facebench.results.grouping import columns_of, group_by
from facebench_protocols import Arrays
from made_up_runs import HOSTILE, identity_run, pose_run

RELEASED = Path(__file__).parents[2] / "released"
METHOD = "linear+ridge"


def population(n_people=60, each=5):
    """Give vectors and columns. The people of site "c" are few, and those of "b" are noisy."""
    rng, people = np.random.default_rng(0), np.arange(n_people).repeat(each)
    site = np.where(people < 2, "c", np.where(people % 2, "a", "b"))
    columns = pd.DataFrame({"site": site, "sex": people // 2 % 2, "age": 20 + people})
    columns["glasses"] = rng.choice([0, 1, np.nan], len(people), p=[0.5, 0.4, 0.1])
    vectors = rng.normal(size=(n_people, 12))[people]
    vectors[:, :2] = np.c_[3 * columns.sex, people / 15]
    noise = np.where(site == "b", 1.5, 0.3)[:, None] * rng.normal(size=vectors.shape)
    return vectors + noise, people.astype(str), columns


def compared(task, target=None, method=METHOD, size=(60, 5), **options):
    vectors, people, columns = population(*size)
    protocol = Arrays(vectors, people, columns=columns, task=task, target=target)
    return fb.compare(protocol, method, **{"splits": 3, "jobs": 1} | options)


def scores_of(results, metric, column, method=METHOD):
    frame = results.frame.query("metric == @metric and method == @method")
    frame = frame[frame.subgroup.str.startswith(f"{column}=")]
    return frame.set_index(frame.subgroup.str.removeprefix(f"{column}="))


def by_pandas(rows, column, score):
    by_split = rows.groupby([column, "split"])[["truth", "predicted"]]
    return by_split.apply(lambda own: score(own.truth, own.predicted)).groupby(column).mean()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("subgroups")


@pytest.fixture(scope="module")
def classified(folder):
    return compared("classification", "sex", by=["site", "AGE"], out=folder / "run")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("metric", "score"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("macro_f1", lambda truth, predicted: metrics.f1_score(truth, predicted, average="macro")),
    ],
)
def test_classification_agrees_with_pandas(classified, metric, score):
    rows = classified.predictions.query("method == @METHOD")
    for column, heading in (("site", "site"), ("age", "age_band")):
        expected = by_pandas(rows, heading, score).to_dict()
        assert scores_of(classified, metric, column).value.to_dict() == pytest.approx(expected)
    assert (rows.age_band.str[:2].astype(int) == rows.age // 10 * 10).all()


def test_regression_agrees_with_pandas_and_leaves_missing_values_out_of_the_gap():
    results = compared("regression", "age").by("glasses")
    rows = results.predictions.query("method == @METHOD")
    assert np.allclose(rows.error, abs(rows.truth - rows.predicted))
    rows = rows.assign(glasses=rows.glasses.map({0: "0", 1: "1"}).fillna("(missing)"))
    for metric, score in (
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
    ):
        expected = by_pandas(rows, "glasses", score)
        assert scores_of(results, metric, "glasses").value.to_dict() == pytest.approx(
            dict(expected)
        )
        gap = results.frame.query(f"metric == '{metric}_gap' and method == @METHOD")
        assert gap.value.item() == pytest.approx(abs(expected["0"] - expected["1"]))


def test_a_small_subgroup_says_so_and_stays_out_of_the_gap(classified):
    scores = scores_of(classified, "accuracy", "site")
    assert scores.notes["c"].startswith("Too small to judge")
    assert scores.loc["c", ["low", "high", "p_adjusted"]].isna().all()
    assert (scores.low < scores.value)[["a", "b"]].all()
    gap = classified.frame.query("metric == 'accuracy_gap' and subgroup == 'site'").iloc[0]
    assert gap.value == pytest.approx(scores.value["a"] - scores.value["b"])
    assert (gap.notes, gap.tied) == ("Highest: site=a. Lowest: site=b.", False)
    assert 0 < gap.low < gap.value < gap.high
    assert "too small to judge" in classified.render("markdown")


def test_a_subgroup_of_everything_has_the_whole_sets_scores_and_intervals():
    run = identity_run(columns={"all": np.ones(120)})
    frame = fb.Results(run).by("all").frame.sort_values(["setting", "method", "metric"])
    whole, part = (frame[frame.subgroup == name] for name in ("", "all=1"))
    for field in ("value", "low", "high", "spread", "p_adjusted"):
        assert np.allclose(whole[field], part[field])
    assert frame[frame.subgroup == "all"].value.isna().all()


def test_csv_and_json_end_in_the_subgroup(classified):
    records = json.loads(classified.render("json"))
    assert list(records[0])[-2:] == ["unit", "subgroup"]
    assert {"", "site=a", "site", "age=20 to 29"} <= {record["subgroup"] for record in records}


def test_a_stored_run_gives_what_compare_gave(classified, folder, cli):
    stored = fb.Results(fb.load_run(folder / "run"))
    assert stored.records == classified.records
    assert stored.by().by("site", "age").records == classified.records
    cli("report", folder / "run", "--by", "sex", "--out", folder / "page.html")
    page = (folder / "page.html").read_text("utf-8")
    assert "Accuracy (%) by sex" in page
    assert "Accuracy (%) by site" not in page


def test_runs_of_the_release_have_subgroups():
    results = fb.Results(fb.load_run(RELEASED / "pose-run")).by("pitch")
    rows = results.predictions
    method = rows.method[0]
    expected = rows[rows.method == method].groupby("pitch").error_yaw.mean()
    assert list(scores_of(results, "yaw_mae", "pitch", method).value) == pytest.approx(
        list(expected)
    )
    people = fb.Results(fb.load_run(RELEASED / "identity-run")).by("person")
    assert "1 person" in people.render(verbose=True)


def test_bad_columns_stop_a_comparison_before_it_computes(monkeypatch):
    monkeypatch.setattr("facebench.evaluation.job.Job.run", None)
    with pytest.raises(fb.InputError, match="Did you mean 'site'"):
        compared("classification", "sex", by="sight")
    vectors, people, _ = population()
    protocol = Arrays(vectors, people, columns={"id": [f"id{n}" for n in range(300)]})
    with pytest.raises(fb.InputError, match="every sample has a different value"):
        fb.compare(protocol, METHOD, by="id")


def test_the_predictions_file_is_the_frame(classified, folder, monkeypatch):
    expected = classified.predictions
    found = pd.read_csv(folder / "run" / "predictions.csv", dtype=expected.dtypes.to_dict())
    pd.testing.assert_frame_equal(found, expected)
    tests = classified.run.settings[0].splits
    assert len(found) == len(classified.run.rows) * sum(len(split.test) for split in tests)
    monkeypatch.setattr(prediction_file, "MOST_PLAIN_ROWS", 10)
    prediction_file.write_predictions(classified.run, folder)
    packed = gzip.decompress((folder / "predictions.csv.gz").read_bytes())
    assert packed == (folder / "run" / "predictions.csv").read_bytes()


def test_the_confusion_matrix_and_each_persons_accuracy_agree_with_pandas():
    results = fb.Results(identity_run(sizes=(3,)))
    rows = results.predictions
    own = rows[rows.method == "c+svm"]
    matrix = results.confusion_matrix("c+svm")
    assert (matrix == pd.crosstab(own.truth, own.predicted)).all(axis=None)
    expected = rows.pivot_table("correct", "person", "method").astype(float)
    assert np.allclose(results.by_person(), expected)
    with pytest.raises(fb.InputError, match="predicts no labels"):
        fb.Results(pose_run()).confusion_matrix()


def test_groups_stand_for_people_who_arent_named():
    vectors, people, columns = population()
    protocol = Arrays(vectors, groups=people, columns=columns, target="age")
    results = fb.compare(protocol, METHOD, splits=1, jobs=1)
    expected = results.predictions.query("method == @METHOD").groupby("group").error.mean()
    assert results.by_person()[METHOD].to_dict() == pytest.approx(expected.to_dict())


def test_a_metric_that_only_some_rows_have_shifts_no_column(tmp_path):
    run = pose_run()
    first, *others = run.rows
    metric = replace(run.metrics[0], name="extra")
    outcomes = [
        replace(o, values={**o.values, "extra": o.values["yaw_mae"]}) for o in first.outcomes
    ]
    for rows in permutations([replace(first, outcomes=tuple(outcomes)), others[0]]):
        mixed = replace(run, rows=rows, metrics=(*run.metrics, metric))
        prediction_file.write_predictions(mixed, tmp_path)
        for table in (fb.Results(mixed).predictions, pd.read_csv(tmp_path / "predictions.csv")):
            assert (table.extra.notna() == (table.method == first.method)).all()
            assert set(table.person) <= set(run.units)


def test_values_from_pandas_are_named_as_pandas_shows_them():
    vectors, people, _ = population(8, 3)
    columns = {
        "day": pd.to_datetime(["2024-05-01", "2024-05-02", None] * 8),
        "flag": pd.array([False, True, None] * 8, "boolean"),
        "size": [0.5, 2.0, np.nan] * 8,
        "code": ["01", "1.0", None] * 8,
    }
    results = fb.compare(Arrays(vectors, people, columns=columns), METHOD, splits=5, jobs=1)
    expected = [["2024-05-01", "2024-05-02"], ["False", "True"], ["0.5", "2"], ["01", "1.0"]]
    for name, values in zip(columns, expected, strict=True):
        assert list(scores_of(results.by(name), "accuracy", name).index) == [*values, "(missing)"]


def test_names_and_values_stay_text(tmp_path):
    values = np.array(HOSTILE)[np.arange(120) % len(HOSTILE)]
    run = identity_run(sizes=(3,), columns={"=cmd|<b>_": values, "method": values})
    results = fb.Results(run).by("=cmd|<b>_")
    assert "\x1b" not in results.render() + results.render(verbose=True)
    assert "[red]" in results.render(verbose=True)
    assert r"=cmd\|\<b\>\_ |" in results.render("markdown")
    assert r"=cmd\textbar{}\textless{}b\textgreater{}\_ &" in results.render("latex")
    assert "<b>" not in results._repr_html_()
    assert "<script>" not in results._repr_html_()
    assert results.save_plots(tmp_path, only="subgroups")
    prediction_file.write_predictions(run, tmp_path)
    for file in (io.StringIO(results.render("csv")), tmp_path / "predictions.csv"):
        cells = pd.read_csv(file, header=None, dtype=str, na_filter=False).to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith("=")]
    assert set(results.predictions.column_method) == set(HOSTILE)


def test_a_pinned_report_judges_subgroups(classified):
    before = report_of(classified)
    (setting,) = before.figures
    scores = before.figures[setting][METHOD]
    assert scores["accuracy"] == pytest.approx(classified.records[0].value, abs=1e-6)
    assert 0.01 < before.tolerances["accuracy [site=a]"] < before.tolerances["accuracy_gap [site]"]
    changed = {METHOD: scores | {"accuracy [site=a]": scores["accuracy [site=a]"] - 0.1}}
    drift = _judged("pinned.json", before, replace(before, figures={setting: changed})).drift
    assert [line.split(":")[0] for line in drift] == [f"{setting}, {METHOD}, accuracy [site=a]"]


class Correlating(Arrays):
    def load(self, request):
        def score(samples, split, prediction):
            return np.corrcoef(samples.target[split.test], prediction.predicted)[0, 1]

        metric = fb.SplitMeasure(name="r", label="r", unit="number", score=score)
        return replace(super().load(request), metrics=(metric,))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_plugins_metric_of_a_whole_split_is_scored_while_the_run_is_made():
    vectors, people, columns = population()
    protocol = Correlating(vectors, people, columns=columns, target="age")
    results = fb.compare(protocol, METHOD, splits=1, by="sex", jobs=1)
    expected = by_pandas(results.predictions.query("method == @METHOD"), "sex", pd.Series.corr)
    assert list(scores_of(results, "r", "sex").value) == pytest.approx(list(expected))
    later = scores_of(results.by("site"), "r", "site")
    assert later.value.isna().all()
    assert later.notes.str.contains("comes from a plugin").all()


@pytest.mark.parametrize("size", [(40, 5), (80, 5)], ids=["kept whole", "thinned"])
def test_verification_agrees_with_all_pairs_scored_by_hand(size, tmp_path):
    compared("verification", method="cosine", size=size, splits=2, out=tmp_path / "run")
    run = fb.load_run(tmp_path / "run")
    (row,) = run.rows
    assert row.outcomes[0].thinned == (size[0] == 80)
    vectors = population(*size)[0]
    grouping, found = group_by(columns_of(run), "glasses"), []
    for split, outcome in zip(run.settings[0].splits, row.outcomes, strict=True):
        left, right = split.test[np.array(np.triu_indices(len(split.test), 1))]
        a, b = np.array(grouping.values)[grouping.codes[[left, right]]]
        pairs = pd.DataFrame({"same": run.target[left] == run.target[right]})
        pairs["score"] = metrics.pairwise.cosine_similarity(vectors)[left, right]
        pairs["accepted"] = pairs.score > outcome.diagnostics["threshold"]
        for name, own in pairs.groupby(np.where(a == b, a, "(mixed)")):
            auc = metrics.roc_auc_score(own.same, own.score) if own.same.sum() >= 10 else np.nan
            rates = own.accepted[~own.same].mean(), 1 - own.accepted[own.same].mean()
            found.append((name, *rates, auc))
    expected = pd.DataFrame(found, columns=["name", "far", "frr", "auc"]).groupby("name").mean()
    results = fb.Results(run).by("glasses")
    for metric in expected:
        values = scores_of(results, metric, "glasses", "cosine").value.to_dict()
        assert values == pytest.approx(expected[metric].to_dict(), abs=1e-4, nan_ok=True)
    assert {"left", "right", "left_site", "right_person", "weight"} <= set(results.predictions)


def test_thinned_pairs_never_stand_for_a_subgroup():
    options = {"method": "cosine", "size": (80, 5), "splits": 1}
    with pytest.raises(fb.InputError, match="Repeat the comparison with --by person"):
        compared("verification", **options).by("person")
    assert compared("verification", **options, by="person").by_person().shape == (40, 1)


@pytest.mark.slow
def test_the_reports_by_race_agree_with_pandas(real_data):
    method = "pixels+linear+ridge"
    data = {"data": real_data("utkface-adults"), "pattern": "{age}_{sex}_{race}_{}"}
    rows = fb.compare("folder", method, **data, target="sex", jobs=1).predictions
    rows = rows[rows.method == method]
    race = rows["sample"].str.split("_").str[2]
    expected = rows.groupby([race, "split"]).correct.mean().groupby(level=0).mean()
    report = read_report(Path(__file__).parents[3] / "reports" / "utkface-sex.json")
    for value, accuracy in expected.items():
        key = f"accuracy [race={value}]"
        pinned = report.figures["train-0.5"][method][key]
        assert pinned == pytest.approx(accuracy, abs=report.tolerances[key])


class OpenSet(Arrays):
    def load(self, request):
        experiment = super().load(request)
        setting = open_set_setting(experiment.settings[0], experiment.samples, seed=0)
        return replace(experiment, settings=(setting,))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_strangers_count_for_no_accuracy_and_each_subgroup_has_its_own_tpir():
    vectors, people, columns = population(120, 5)
    protocol = OpenSet(vectors, people, columns=columns)
    results = fb.compare(protocol, "linear+nearest", splits=1, jobs=1, by="site")
    rows = results.predictions.query("site == 'a'")
    strangers = rows[rows.correct.isna()]
    threshold = strangers.score.nlargest(len(strangers) // 10 + 1).min()
    known = rows.dropna(subset="correct")
    for metric, hits in (
        ("accuracy", known.correct),
        ("tpir_1e-1", known.correct & (known.score > threshold)),
    ):
        assert scores_of(results, metric, "site", "linear+nearest").value["a"] == pytest.approx(
            hits.mean()
        )
    assert results.confusion_matrix().to_numpy().sum() == results.predictions.correct.count()
