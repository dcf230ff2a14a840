"""The explorer in a browser, against pandas on the run's own arrays."""

import base64
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import facebench
from facebench.base import Metric
from facebench.base.samples import Damage
from facebench.evaluation.loading import load_experiment
from facebench.report.page import explorer as explorer_module
from facebench.tasks.roc import thinned
from made_up_runs import identity_run, pose_run

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[2] / "released"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Twelve patterns under so much noise that every method errs, at two sites."""
    root, rng = tmp_path_factory.mktemp("faces"), np.random.default_rng(0)
    for person in range(12):
        (root / f"p{person}").mkdir()
        own = rng.normal(size=(8, 8))
        for index in range(10):
            coarse = np.clip(128 + 15 * own + 35 * rng.normal(size=(8, 8)), 0, 255)
            picture = Image.fromarray(coarse.astype(np.uint8)).resize((32, 32))
            picture.save(root / f"p{person}" / f"{'ab'[index % 2]}_{index}.png")
    return root


def compared(data, methods, task, **options):
    values = {"crop": "none", "size": 32, "pattern": "{label}/{site}_{}", "task": task}
    values = {f"protocol.{name}": value for name, value in values.items()}
    return facebench.compare(
        "folder", methods, data=data, set=values, splits=2, jobs=1, **options
    ).run


@pytest.fixture(scope="module")
def search(data):
    methods = ["pixels+cosine+nearest", "hog+cosine+nearest"]
    return compared(data, methods, "identity", settings=["open-set"])


@pytest.fixture(scope="module")
def verification(data):
    return compared(data, ["pixels+cosine", "hog+cosine"], "verification")


def frame_of(run, method, setting=0):
    """A row for each test sample, or pair, of each split."""
    setting, parts = run.settings[setting], []
    (row,) = (r for r in run.rows if (r.setting, r.method) == (setting.name, method))
    for number, (split, outcome) in enumerate(zip(setting.splits, row.outcomes, strict=True)):
        if outcome.pairs is None:
            columns = {"sample": split.test, "name": run.names[split.test], **outcome.values}
            if "top_scores" in outcome.columns:
                columns["score"] = outcome.columns["top_scores"][:, 0]
        else:
            columns = vars(outcome.pairs) | {"threshold": outcome.diagnostics["threshold"]}
            columns["name"] = [
                f"{a} {b}" for a, b in run.names[np.c_[columns["left"], columns["right"]]]
            ]
        parts.append(pd.DataFrame({"split": number, **columns}))
    return pd.concat(parts, ignore_index=True)


def percent(frame, happens):
    return pytest.approx(100 * happens[frame.index].groupby(frame.split).mean().mean(), abs=0.00501)


def rows(page, part):
    """Give each row's numbers, by its first cell."""
    lines = page.locator(f"[data-part={part}] tbody tr").all_inner_texts()
    cells = (line.replace(",", "").replace(" of ", "\t").split("\t") for line in lines)
    return {name: list(map(float, numbers)) for name, *numbers in cells}


def cards(page, part="errors"):
    """Give the file names on each card, after showing all of them."""
    while part == "errors" and page.is_visible("[name=more]"):
        page.click("[name=more]")
    notes = (
        "all => all.map(card => [...card.querySelectorAll('small')].map(own => own.textContent))"
    )
    found = page.locator(f"[data-part={part}] figure").evaluate_all(notes)
    return [" ".join(note for note in own if not note.startswith("Wrong ")) for own in found]


def test_one_method_or_two_in_any_setting(show):
    run = identity_run({"a": 2.0, "b": 1.0, "c": 3.0})
    page = show(run)
    assert page.input_value("[name=first]") == "c"
    page.select_option("[name=first]", "a")
    page.select_option("[name=setting]", label="5 pictures")
    a, b = frame_of(run, "a", 1), frame_of(run, "b", 1)
    wrong = a[a.accuracy == 0]
    assert rows(page, "scores") == {"a": [percent(a, a.accuracy), len(wrong), len(a)]}
    listed = cards(page)
    assert sorted(listed) == sorted(set(wrong.name))
    assert wrong.name.value_counts()[listed].is_monotonic_decreasing

    page.select_option("[name=second]", "b")
    sides = {"Only a": (0, 1), "Only b": (1, 0), "Both": (0, 0)}
    for side, (first, second) in sides.items():
        expected = a.name[(a.accuracy == first) & (b.accuracy == second)]
        page.select_option("[name=side]", label=f"{side} ({len(expected)})")
        assert sorted(cards(page)) == sorted(set(expected))

    page.select_option("[name=second]", "")
    reached = []
    for _ in range(2):
        page.press("[name=second]", "ArrowDown")
        reached.append(page.input_value("[name=second]"))
    assert reached == ["c", "b"]  # the chosen method ranks between them
    page.select_option("[name=first]", "b")
    assert list(rows(page, "scores")) == ["b", "a"]


def test_filters_by_class_and_subgroup(show):
    run = identity_run({"a": 0.5}, sizes=(3,))
    age = np.arange(len(run.names)) % 3 * 10
    page, tests = show(replace(run, columns={"age": age})), frame_of(run, "a")
    for name, label, kept in (
        ("subgroup", "age=10", age == 10),
        ("label", "p03", (age == 10) & (run.target == "p03")),
        ("subgroup", "All", run.target == "p03"),
    ):
        page.select_option(f"[name={name}]", label=label)
        own = tests[kept[tests["sample"]]]
        wrong = own.name[own.accuracy == 0]
        assert rows(page, "scores") == {"a": [percent(own, own.accuracy), len(wrong), len(own)]}
        assert set(cards(page)) == set(wrong) != set()


def test_a_score_is_rounded_as_in_the_tables(show):
    run = identity_run({"a": 1.0}, sizes=(2,), n_splits=1, n_people=4)
    (row,), (split,) = run.rows, run.settings[0].splits
    right = np.arange(32) < 25  # 78.125%
    predicted = {"predicted": np.where(right, run.target[split.test], "other")}
    outcome = replace(row.outcomes[0], columns=predicted, values={"accuracy": right * 1.0})
    page = show(replace(run, rows=(replace(row, outcomes=(outcome,)),)))
    assert "78.12" in page.inner_text("#results")
    assert rows(page, "scores") == {"a": [78.12, 7, 32]}


def test_pose_lists_the_largest_errors(show):
    run = pose_run({"x": 5, "y": 9}, n_people=2)
    page, tests = show(run), frame_of(run, "x")
    assert "°" in page.inner_text("label:has([name=tolerance])")
    page.fill("[name=tolerance]", "")
    assert (cards(page), page.inner_text("[data-part=count]")[:12]) == ([], "Type a limit")
    page.fill("[name=tolerance]", "6")
    errors = tests[["yaw_mae", "pitch_mae"]].max(axis=1)
    assert cards(page) == list(tests.name[errors[errors > 6].sort_values(ascending=False).index])
    expected = [tests.yaw_mae.mean(), tests.pitch_mae.mean(), (errors > 6).sum(), len(tests)]
    assert rows(page, "scores") == {"Method 0": pytest.approx(expected, abs=0.00501)}


def test_by_default_a_miss_of_15_degrees_in_one_angle_is_wrong(show):
    run = pose_run({"x": 5}, n_people=2)
    (row,), (split,) = run.rows, run.settings[0].splits
    missed = np.arange(len(split.test)) % 3 == 0
    predicted = run.target[split.test] + np.outer(missed, [15, 0])
    outcome = replace(row.outcomes[0], columns={"predicted": predicted})
    page = show(replace(run, rows=(replace(row, outcomes=(outcome,)),)))
    assert set(cards(page)) == set(run.names[split.test[missed]])


def test_a_task_without_predictions_lists_where_its_metric_fails(show):
    run = identity_run({"a": 1.0}, sizes=(3,))
    outcomes = [
        replace(o, columns={}, values={"hit": o.values["accuracy"]}) for o in run.rows[0].outcomes
    ]
    row = replace(run.rows[0], outcomes=tuple(outcomes))
    run = replace(run, rows=(row,), metrics=(Metric(name="hit", label="Found"),), tables=())
    tests = frame_of(run, "a")
    assert set(cards(show(run))) == set(tests.name[tests.hit == 0])


def error_rates(pairs, threshold):
    accepted = pairs.scores > threshold
    return percent(pairs[~pairs.same], accepted), percent(pairs[pairs.same], ~accepted)


def test_the_threshold_of_verification(show, verification):
    page, pairs = show(verification), frame_of(verification, "hog+cosine")
    page.select_option("[name=first]", "hog+cosine")
    wrong = pairs[(pairs.scores > pairs.threshold) != pairs.same]
    expected = [*error_rates(pairs, pairs.threshold), len(wrong), len(pairs)]
    assert rows(page, "scores") == {"hog+cosine": expected}
    for kind, own, answer in (
        ("False accepts", wrong[~wrong.same], "Answer: one person"),
        ("False rejects", wrong[wrong.same], "Answer: two people"),
    ):
        page.select_option("[name=kind]", label=kind)
        worst = own.name[(own.scores - own.threshold).abs().idxmax()]
        first = page.locator("[data-part=errors] figure").first.inner_text()
        assert all(part in first for part in (*worst.split(), answer))

    start, site = page.input_value("[name=threshold]"), verification.columns["site"]
    page.locator("[name=slider]").click(position={"x": 150, "y": 5})
    threshold = float(page.input_value("[name=threshold]"))
    assert threshold != float(start)
    for label, kept in (
        ("All", pairs),
        ("site=a", pairs[(site[pairs.left] == "a") & (site[pairs.right] == "a")]),
        ("site=(mixed)", pairs[site[pairs.left] != site[pairs.right]]),
    ):
        page.select_option("[name=subgroup]", label=label)
        shown = rows(page, "rates")
        assert (shown["False accepts"][0], shown["False rejects"][0]) == error_rates(
            kept, threshold
        )
        kept = kept.sort_values("scores", kind="stable")
        assert cards(page, "accepted") == list(kept.name[kept.scores > threshold][:6])
        assert cards(page, "rejected") == list(kept.name[kept.scores <= threshold][::-1][:6])


def narrowed(run):
    """Squeeze the scores into 0.7 to 1, and add a degraded setting that loses some faces."""

    def scaled(outcome, shift):
        threshold = 0.85 + 0.15 * outcome.diagnostics["threshold"]
        scores = 0.85 + 0.15 * outcome.pairs.scores - shift
        if shift:
            scores[::50] = -np.inf
        pairs = replace(outcome.pairs, scores=scores)
        return replace(outcome, pairs=pairs, diagnostics={"threshold": threshold})

    (setting,) = run.settings
    damage = Damage(setting.name, "blur", 2, "σ")
    blurred = replace(setting, name="blurred", label="blurred", damage=damage)
    scaled_rows = (
        replace(row, setting=name, outcomes=tuple(scaled(o, shift) for o in row.outcomes))
        for name, shift in ((setting.name, 0), ("blurred", 0.01))
        for row in run.rows
    )
    return replace(run, settings=(setting, blurred), rows=tuple(scaled_rows))


def test_the_controls_of_the_threshold(show, verification):
    run = narrowed(verification)
    page = show(run)
    method = page.input_value("[name=first]")
    pairs = frame_of(run, method)
    impostors = pairs[~pairs.same]

    def threshold():
        return float(page.input_value("[name=threshold]"))

    def false_matches(above):
        return 100 * (impostors.scores > above).groupby(impostors.split).mean().mean()

    def shown_rates():
        return tuple(row[0] for row in rows(page, "rates").values())

    start = threshold()
    page.press("[name=threshold]", "ArrowUp")
    assert 0 < threshold() - start < 0.002

    for rate in (10, 1, 0.2, 0):
        page.fill("[name=rate]", str(rate))
        next_lower = pairs.scores[pairs.scores <= threshold()].max() - 1e-6
        assert false_matches(threshold()) <= rate < false_matches(next_lower)
        assert shown_rates() == error_rates(pairs, threshold())

    page.press("[name=slider]", "End")
    reached = []
    while not reached or false_matches(threshold()):
        page.press("[name=slider]", "ArrowLeft")
        reached.append(float(page.input_value("[name=rate]")))
    assert {10, 1, 0.1} <= set(reached)
    assert max(np.divide(reached[:-1], reached[1:])) < 1.35

    page.fill("[name=threshold]", "")
    assert (rows(page, "rates"), cards(page, "accepted"), cards(page, "rejected")) == ({}, [], [])
    assert page.input_value("[name=rate]") == ""
    assert "Type a threshold" in page.inner_text("[data-part=threshold]")

    chosen = round(float(impostors.scores.quantile(0.8)), 4)
    page.fill("[name=threshold]", str(chosen))
    assert float(page.input_value("[name=rate]")) == pytest.approx(false_matches(chosen), abs=0.05)
    page.select_option("[name=setting]", label="blurred")
    assert threshold() == chosen
    assert shown_rates() == error_rates(frame_of(run, method, 1), chosen)
    blurred = frame_of(run, method, 1)
    impostors = blurred[~blurred.same & np.isfinite(blurred.scores)]
    assert float(page.input_value("[name=rate]")) == pytest.approx(false_matches(chosen), abs=0.05)
    assert f"without a face: {np.isinf(blurred.scores).sum()}." in page.inner_text("#explorer")
    page.click("[name=default]")
    assert threshold() == start


def test_a_subset_of_pairs_gives_the_rates_of_all_and_says_so(show, verification):
    def fewer(row):
        return replace(
            row, outcomes=tuple(replace(o, pairs=thinned(o.pairs, 400)) for o in row.outcomes)
        )

    page = show(replace(verification, rows=tuple(map(fewer, verification.rows))))
    assert "too many pairs" in page.inner_text(".left-out")
    pairs = frame_of(verification, page.input_value("[name=first]"))
    threshold = round(float(pairs.scores.quantile(0.7)), 3)
    page.fill("[name=threshold]", str(threshold))
    shown = rows(page, "rates")
    for name, rate in zip(shown, error_rates(pairs, threshold), strict=True):
        assert shown[name][0] == pytest.approx(rate.expected, abs=1.5)
    assert shown["False accepts"][2] + shown["False rejects"][2] == len(pairs)
    page.select_option("[name=second]", index=1)
    assert "didn't keep the pair" in page.inner_text("[name=side]")


def test_the_threshold_of_a_search_with_strangers(show, search):
    page = show(search)
    tests = frame_of(search, page.input_value("[name=first]"))
    threshold = round(float(tests.score.median()), 4)
    page.fill("[name=threshold]", str(threshold))
    accepted, known = tests.score > threshold, tests[tests.accuracy.notna()]
    assert {name: row[0] for name, row in rows(page, "rates").items()} == {
        "Wrong labels accepted": percent(known, accepted & (tests.accuracy == 0)),
        "Rejected": percent(known, ~accepted),
        "Strangers accepted": percent(tests[tests.accuracy.isna()], accepted),
    }
    assert cards(page, "accepted") == list(tests[accepted].sort_values("score").name[:6])
    assert set(cards(page)) == set(known.name[known.accuracy == 0])

    page.fill("[name=rate]", "10")
    assert "Strangers accepted (%)" in page.inner_text("[data-part=control]")
    assert 5 < rows(page, "rates")["Strangers accepted"][0] <= 10


def test_the_worst_errors_are_the_most_confident_with_scripts_and_without(show, search):
    (setting,) = search.settings
    one_split = replace(
        search,
        settings=(replace(setting, splits=setting.splits[:1]),),
        rows=tuple(replace(row, outcomes=row.outcomes[:1]) for row in search.rows),
    )
    page = show(one_split)
    tests = frame_of(one_split, page.input_value("[name=first]"))
    expected = list(tests[tests.accuracy == 0].sort_values("score", ascending=False).name)
    assert cards(page) == expected != sorted(expected)
    plain = show(one_split, java_script_enabled=False)
    assert plain.locator("noscript figure small").all_inner_texts() == expected[:16]


def pictures(page):
    found = page.locator(".cards figure:has(img)").evaluate_all(
        "all => all.map(card => "
        "[card.querySelector('small:last-child').textContent, card.querySelector('img').src])"
    )
    return {
        name: Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for name, url in found
    }


@pytest.mark.parametrize("scripts", [True, False])
def test_each_card_shows_its_own_picture_and_only_on_request(show, data, search, scripts):
    page = show(search, java_script_enabled=scripts)
    assert "data:image" not in page.content()
    assert page.is_visible("form") == scripts
    tests = frame_of(search, "pixels+cosine+nearest")
    names = page.locator(".cards figure small:last-child").all_inner_texts()
    assert set(tests.name[tests.accuracy == 0]) & set(names)

    shown = pictures(
        show(search, samples=load_experiment(search).samples, java_script_enabled=scripts)
    )
    assert set(shown) == set(names)
    for name, picture in shown.items():
        difference = np.asarray(picture.convert("L"), float) - np.asarray(Image.open(data / name))
        assert np.abs(difference).mean() < 4


def test_a_full_page_keeps_the_faces_of_errors_and_says_so(show, search, monkeypatch):
    monkeypatch.setattr(explorer_module, "MAX_BYTES", 30_000)
    page = show(search, samples=load_experiment(search).samples)
    kept, tested = map(
        int, re.search(r"only (\d+) of these (\d+)", page.inner_text(".left-out")).groups()
    )
    assert 20 < kept < tested
    assert page.locator("[data-part=errors] figure").first.locator("img").count() == 1
    assert len(page.text_content("[data-part=faces]")) < 30_000


def test_a_very_large_run_is_sampled_and_says_so(show, monkeypatch):
    run = identity_run({"a": 3.0, "b": 2.0}, sizes=(3,), n_splits=1, n_people=400)
    monkeypatch.setattr(explorer_module, "MAX_BYTES", 40_000)
    page, tests = show(run), frame_of(run, "a")
    assert len(page.text_content("[data-part=data]")) <= 20_000
    share = float(re.search(r"a random ([\d.]+)%", page.inner_text(".left-out"))[1])
    accuracy, _, count = rows(page, "scores")["a"]
    assert count == pytest.approx(share / 100 * len(tests), rel=0.15)
    assert accuracy == pytest.approx(100 * tests.accuracy.mean(), abs=6)


@pytest.mark.parametrize(("name", "score"), [("identity-run", "94.12"), ("pose-run", "8.76")])
def test_a_released_run_can_be_explored(show, name, score):
    page = show(facebench.load_run(RELEASED / name))
    seen = []
    for index in range(page.locator("[name=first] option").count()):
        page.select_option("[name=first]", index=index, force=True)
        seen.append(page.inner_text("[data-part=scores]"))
    assert score in " ".join(seen)
    assert cards(page)
