"""Answers that were made elsewhere, scored as they are."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, f1_score

import facebench
from facebench import InputError

RANDOM = np.random.default_rng(0)
N = 120
TRUTH = pd.DataFrame(
    {
        "path": [f"p{row // 4}/{row}.jpg" for row in range(N)],
        "label": [f"p{row // 4}" for row in range(N)],
        "age": RANDOM.integers(18, 80, N),
        "sex": RANDOM.integers(0, 2, N),
        "yaw": RANDOM.uniform(-90, 90, N),
        "pitch": RANDOM.uniform(-40, 40, N),
        "site": RANDOM.choice(["north", "south"], N),
    }
)
AGES = pd.DataFrame({"path": TRUTH.path, "value": TRUTH.age + RANDOM.normal(6, 5, N)})

COUNTING = """
import numpy as np
from facebench import Measure, Task
from facebench.base import Prediction, object_array
from facebench.datasets import find_samples
from facebench.tasks import Regression

def error(samples, split, prediction):
    return abs(prediction.columns["count"] - samples.target[split.test])

class Counting(Regression):
    name = "counting"
    metrics = (Measure(name="miss", label="Miss", unit="number", better="lower", values=error),)

    def read_predictions(self, path, samples):
        files = sorted(path.rglob("*.txt"))
        answers = object_array([None] * len(samples))
        names = [str(file.with_suffix(".jpg")) for file in files]
        for file, sample in zip(files, find_samples(path, names, samples)):
            answers[sample] = file.read_text().split()
        return answers

    def record(self, answer, samples, split):
        return Prediction({"count": np.array([len(words) for words in answer.predicted])})
"""


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(answers, *methods, truth=TRUTH, **options):
        truth.to_csv("truth.csv", index=False)
        options = {"data": "truth.csv", "predictions": {"mine": answers}, "jobs": 1} | options
        return facebench.compare("manifest", methods, **options)

    return run


def values_of(results, subgroup="", method="mine"):
    records = (r for r in results.records if r.method == method and r.subgroup == subgroup)
    return {record.metric: record.value for record in records}


def test_numbers_are_scored_as_pandas_does_overall_and_by_subgroup(compare):
    answers = AGES.assign(value=AGES.value.mask(AGES.index % 17 == 0)).drop([3, 4])
    results = compare(answers.sample(frac=1, random_state=0), target="age", by="site")
    joined = TRUTH.merge(answers, how="left")
    assert [row.method for row in results.run.rows] == ["mine"]
    for name, part in [("", joined), *((f"site={s}", p) for s, p in joined.groupby("site"))]:
        errors = part.value - part.age
        assert values_of(results, name) == pytest.approx(
            {
                "mae": errors.abs().mean(),
                "rmse": (errors**2).mean() ** 0.5,
                "faces_found": errors.notna().mean(),
            }
        )


def test_labels_are_scored_as_scikit_learn_does_and_a_missing_one_is_wrong(compare):
    guesses = TRUTH.sex.where(TRUTH.index % 5 > 0, 1 - TRUTH.sex).mask(TRUTH.index < 6)
    results = compare(pd.DataFrame({"path": TRUTH.path, "label": guesses}), target="sex")
    values, filled = values_of(results), guesses.fillna(-1)
    assert values["accuracy"] == pytest.approx((guesses == TRUTH.sex).mean())
    wrong_where_missing = guesses.fillna(1 - TRUTH.sex)
    assert values["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(TRUTH.sex, wrong_where_missing)
    )
    assert values["macro_f1"] == pytest.approx(
        f1_score(TRUTH.sex, filled, labels=[0, 1], average="macro")
    )


@pytest.mark.slow
def test_people_and_poses(compare):
    names = TRUTH[["path", "label"]].copy()
    names.loc[:11, "label"] = ["unknown", "P0", "p7"] * 4
    results = compare(names, task="identity", out="run")
    assert values_of(results)["accuracy"] == pytest.approx(109 / 120)
    assert facebench.write_report("run", out="page").exists()
    poses = TRUTH[["path", "yaw", "pitch"]].assign(yaw=TRUTH.yaw + 358, pitch=TRUTH.pitch - 3)
    assert values_of(compare(poses.set_index("path"))) == pytest.approx(
        {"yaw_mae": 2, "pitch_mae": 3}
    )


def test_a_given_split_is_kept_and_may_be_all_test(compare):
    errors = (AGES.value - TRUTH.age).abs()
    for n_training in (0, 40):
        truth = TRUTH.assign(split=np.where(TRUTH.index < n_training, "train", "test"))
        results = compare(AGES[n_training:], target="age", truth=truth)
        assert values_of(results)["mae"] == pytest.approx(errors[n_training:].mean())
        assert len(results.run.rows) == 1 + bool(n_training)


def test_beside_a_trained_row_both_are_tested_on_the_same_splits(compare):
    np.savez("e.npz", paths=TRUTH.path.tolist(), vectors=np.c_[AGES.value, TRUTH.yaw])
    results = compare(AGES, target="age", embeddings="e=e.npz", splits=2)
    errors = (AGES.value - TRUTH.age).abs()
    by_split = [errors[split.test].mean() for split in results.run.settings[0].splits]
    assert values_of(results)["mae"] == pytest.approx(np.mean(by_split))
    assert {row.chain for row in results.run.rows} == {"mine", "e+rbf+ridge", "trivial"}


def test_a_run_keeps_its_answers_for_check_and_is_no_model(compare):
    compare(AGES.rename(columns={"value": "Age"}), target="age", out="run")
    assert facebench.check("run", jobs=1)[0].passed
    with pytest.raises(InputError, match="computed outside"):
        facebench.fit(run="run")


def test_faces_of_one_image_take_its_rows_in_order(compare):
    truth = TRUTH.assign(path=TRUTH.path.where(TRUTH.index >= 3, "group.jpg"))
    answers = AGES.assign(path=truth.path)
    results = compare(pd.concat([answers, answers[-1:]]), target="age", truth=truth)
    assert values_of(results)["mae"] == pytest.approx((AGES.value - TRUTH.age).abs().mean())
    with pytest.raises(InputError, match=r"line 2: group\.jpg"):
        compare(answers[1:], target="age", truth=truth)


def test_what_predict_prints_is_read_in_each_format(cli, tmp_path):
    labels = {"-low": 40, "高 high": 200}
    for number in range(8):
        for label, grey in labels.items():
            file = tmp_path / "faces" / label / f"{number}.png"
            file.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(RANDOM.integers(grey, grey + 50, (16, 16), np.uint8)).save(file)
    data = "--protocol=folder", f"--data={tmp_path / 'faces'}", "--task=classification", "--jobs=1"
    model = tmp_path / "m.model"
    cli("fit", *data, "--crop=none", "--method=pixels+rbf+nearest", f"--out={model}")
    (tmp_path / "faces" / "-low" / "0.png").write_bytes(b"damaged")
    (tmp_path / "faces" / "loose.png").write_bytes(file.read_bytes())
    for format in ("table", "csv", "json"):
        printed = cli("predict", str(model), str(tmp_path / "faces"), f"--format={format}").out
        (tmp_path / "answers.txt").write_text(printed, "utf-8")
        done = cli("compare", *data, f"--predictions=m={tmp_path / 'answers.txt'}", "--format=csv")
        (tmp_path / "scores.csv").write_text(done.out, "utf-8")
        scores = pd.read_csv(tmp_path / "scores.csv").set_index("metric").value
        assert scores["accuracy"] == scores["faces_found"] == pytest.approx(15 / 16)


@pytest.mark.slow
def test_a_plugin_task_reads_a_folder_of_its_own_form(compare):
    Path("counting.py").write_text(COUNTING)
    for path, age in zip(TRUTH.path[1:], TRUTH.age[1:], strict=True):
        file = Path("found", path).with_suffix(".txt")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("face " * (age + 2))
    results = compare("found", task="counting", target="age", plugins="counting.py", out="run")
    assert values_of(results) == pytest.approx({"miss": 2, "faces_found": 119 / 120})
    assert facebench.check("run", plugins="counting.py", jobs=1)[0].passed


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        (
            AGES.replace("p0/2.jpg", "x.jpg"),
            {"target": "age"},
            r"in 1 of its 120.*\s+line 4: x.jpg",
        ),
        (AGES.rename(columns={"value": "guess"}), {"target": "age"}, "lacks the column value"),
        (AGES.assign(value=[1, "old", *AGES.value[2:]]), {"target": "age"}, "line 3: value 'old'"),
        (pd.concat([AGES, AGES[:1].assign(value=3)]), {"target": "age"}, r"line 2:.*\s+line 122"),
        (AGES.assign(value=np.nan), {"target": "age"}, "no answer for any"),
        (AGES.assign(label="Male"), {"target": "sex"}, "lacks: Male.*data does: 0, 1"),
        (AGES, {"task": "verification"}, "as --scores"),
        ("absent.csv", {"target": "age"}, "There is no"),
    ],
)
def test_bad_predictions_are_refused(compare, answers, options, cause):
    with pytest.raises(InputError, match=cause):
        compare(answers, **options)


@pytest.mark.parametrize("column", ["age", "value", "label"])
def test_answers_are_not_refitted_as_embeddings(compare, column):
    AGES.rename(columns={"value": column}).to_csv("e.csv", index=False)
    with pytest.raises(InputError, match="--predictions"):
        compare(None, "e", target="age", embeddings="e=e.csv", predictions=())
