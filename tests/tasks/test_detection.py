"""Detection on a user's own boxes, with generated images and boxes."""

import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import facebench as fb
from facebench import testing

BOX = ["x", "y", "width", "height"]
SIDE = 800


class Bright(fb.Detector):
    """Finds the one bright square of an image."""

    name = "bright"

    def detect(self, frame):
        box = Image.fromarray(frame).getbbox()
        return [fb.Detection(fb.Box(*box[:2], *np.subtract(box[2:], box[:2])), 0.9)] if box else []


def generated(n_images=60):
    """Give true boxes on a grid, so that no detection overlaps two, and a detector's answers."""
    random, truth, found = np.random.default_rng(0), [], []
    for number in range(n_images):
        path, site = f"{number}.png", "ab"[number % 2]
        cells = random.permutation(16)[: random.integers(0, 9)]
        truth += [] if len(cells) else [(path, None, None, None, None, None, site)]
        for cell in cells:
            box = np.r_[20 + cell // 4 * 200, 20 + cell % 4 * 200, [random.uniform(12, 150)] * 2]
            truth.append((path, *box, int(random.random() < 0.15), site))
            for _ in range(random.choice(3, p=(0.15, 0.75, 0.1))):
                moved = box + random.normal(0, 0.1 * box[2], 4)
                found.append((path, *moved, random.uniform(0.3, 1)))
        strays = random.uniform(10, 300, (random.poisson(1), 4))
        found += [(path, *box, random.uniform(0, 0.7)) for box in strays]
    return (
        pd.DataFrame(truth, columns=["path", *BOX, "ignore", "site"]),
        pd.DataFrame(found, columns=["path", *BOX, "confidence"]),
    )


TRUTH, FOUND = generated()


def as_coco(truth, found):
    """COCO knows no ignored boxes, so they become crowds."""
    ids = {path: 100 + number for number, path in enumerate(truth.path.unique())}

    def entry(row, **others):
        box = [row.x, row.y, row.width, row.height]
        return {"image_id": ids[row.path], "bbox": box, "category_id": 1, **others}

    annotations = [
        entry(row, id=row.Index + 1, area=row.width * row.height, iscrowd=int(row.ignore))
        for row in truth.dropna().itertuples()
    ]
    images = [{"id": id, "file_name": path, "width": SIDE} for path, id in ids.items()]
    dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}], "info": {}}
    return dataset, [entry(row, score=row.confidence) for row in found.itertuples()]


def save(folder, name, content):
    if isinstance(content, pd.DataFrame):
        content.to_csv(folder / name, index=False)
    else:
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def save_as_wider(folder, found, paths):
    for path in paths:
        rows = found[found.path == path][[*BOX, "confidence"]]
        lines = rows.to_csv(sep=" ", header=False, index=False)
        save(folder, f"0--Event/{Path(path).stem}.txt", f"{path}\n{len(rows)}\n{lines}")
    return folder


def scored(data, predictions, **options):
    predictions = {"mine": predictions}
    return fb.compare(
        "manifest", task="detection", data=data, predictions=predictions, jobs=1, **options
    )


def values_of(results, subgroup=""):
    return {r.metric: r.value for r in results.records if r.subgroup == subgroup}


def test_average_precision_agrees_with_pycocotools(tmp_path):
    dataset, results = as_coco(TRUTH, FOUND)
    files = save(tmp_path, "truth.json", dataset), save(tmp_path, "found.json", results)
    truth = COCO(files[0])
    oracle = COCOeval(truth, truth.loadRes(results), "bbox")
    # With this many sample points in place of 101, the sum is the area.
    oracle.params.iouThrs, oracle.params.recThrs = np.array([0.5]), np.linspace(0, 1, 20_001)
    oracle.evaluate()
    oracle.accumulate()
    by_size = oracle.eval["precision"][0, :, 0, :, -1].mean(axis=0)
    expected = dict(zip(("ap", "ap_small", "ap_medium", "ap_large"), by_size, strict=True))
    expected["recall"] = oracle.eval["recall"][0, 0, 0, -1]
    values = values_of(scored(*files))
    assert 0.5 < values["ap"] < 0.9
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_duplicates_ignored_boxes_ties_and_an_image_without_a_face(tmp_path):
    truth = (
        "path,x,y,width,height,ignore\na,0,0,10,10\na,50,0,10,10,1\nb,0,0,10,10,0\nb,50,0,9,9\nc"
    )
    found = """path,x,y,width,height,score
        a,0,0,10,10,0.9
        a,0,0,10,9,0.8
        a,50,0,10,10,0.8
        a,50,0,10,9,0.8
        b,0,0,10,5,0.5
        c,0,0,10,10,0.5
        b,50,0,9,4.4,0.1
        c,,,,,"""
    results = scored(save(tmp_path, "truth.csv", truth), save(tmp_path, "found.csv", found))
    values = values_of(results)
    assert values["ap"] == pytest.approx((1 + 2 / 4) / 3)
    assert (values["recall"], values["false_positives"]) == pytest.approx((2 / 3, 1))
    assert values["ap_large"] is None
    counts = results.predictions[["hits", "misses", "false_positives"]]
    assert counts.to_numpy().tolist() == [[1, 0, 1], [1, 1, 1], [0, 0, 1]]


def test_every_format_of_predictions_gives_the_same_scores(tmp_path):
    dataset, results = as_coco(TRUTH, FOUND)
    data = save(tmp_path, "truth.json", dataset)
    files = (
        save(tmp_path, "found.json", results),
        save(tmp_path, "found.csv", FOUND.sample(frac=1, random_state=0)),
        save_as_wider(tmp_path / "found", FOUND, TRUTH.path.unique()),
    )
    first, *others = (values_of(scored(data, file)) for file in files)
    assert others == [pytest.approx(first)] * 2


@pytest.mark.parametrize(("name", "nothing"), [("f.json", []), ("f.csv", FOUND[:0])])
def test_a_detector_that_finds_nothing_scores_zero(tmp_path, name, nothing):
    values = values_of(scored(save(tmp_path, "t.csv", TRUTH), save(tmp_path, name, nothing)))
    assert set(values.values()) == {0}


def test_a_perfect_score_is_no_surer_for_images_without_a_face(tmp_path):
    faces = TRUTH[TRUTH.ignore == 0].drop_duplicates("path")[:3]
    truth = pd.concat([faces, pd.DataFrame({"path": [f"wall{n}" for n in range(30)]})])
    files = save(tmp_path, "t.csv", truth), save(tmp_path, "f.csv", faces.assign(score=1))
    ap = scored(*files).records[0]
    assert (ap.value, ap.low) == pytest.approx((1, 0.025 ** (1 / 3)))


def test_intervals_resample_the_groups_that_a_manifest_gives(tmp_path):
    def tenfold(table):
        copies = (table.assign(group=table.path, path=f"{n}/" + table.path) for n in range(10))
        return pd.concat(copies)

    def interval(truth, found):
        results = scored(save(tmp_path, "t.csv", truth), save(tmp_path, "f.csv", found))
        return results.records[0].low, results.records[0].high, results.run.unit_name

    low, high, unit = interval(TRUTH, FOUND)
    assert unit == "images"
    assert interval(tenfold(TRUTH), tenfold(FOUND)) == pytest.approx((low, high, "groups"))


@pytest.mark.slow
def test_a_stored_run_is_checked_and_reported_by_subgroup(tmp_path):
    files = save(tmp_path, "truth.csv", TRUTH), save(tmp_path, "found.csv", FOUND)
    scored(*files, out=tmp_path / "run")
    assert fb.check(tmp_path / "run", jobs=1)[0].n_scores == 6
    page = fb.write_report(tmp_path / "run", out=tmp_path / "page.html", by="site")
    assert "Precision and recall" in page.read_text("utf-8")

    later = fb.Results(fb.load_run(tmp_path / "run")).by("site")
    at_a = TRUTH[TRUTH.site == "a"]
    part = save(tmp_path, "a.csv", at_a), save(tmp_path, "f.csv", FOUND[FOUND.path.isin(at_a.path)])
    assert values_of(later, "site=a") == pytest.approx(values_of(scored(*part)))
    assert values_of(scored(*files, by="site"), "site=a") == values_of(later, "site=a")


@pytest.fixture
def squares(tmp_path):
    """A manifest of 12 images. In two of them, the bright square is not where the box is."""
    rows = []
    for number in range(12):
        pixels = np.zeros((60, 80), np.uint8)
        pixels[30:50, 3 * number : 3 * number + 20] = 255
        Image.fromarray(pixels).save(tmp_path / f"{number}.png")
        rows.append((f"{number}.png", 3 * number, 30 * (number > 1), 20, 20))
    return save(tmp_path, "squares.csv", pd.DataFrame(rows, columns=["path", *BOX]))


@pytest.mark.slow
def test_a_detector_that_learns_nothing_is_tested_on_every_image(squares):
    results = fb.compare("manifest", "cascade", task="detection", data=squares, jobs=1)
    assert results.predictions.misses.tolist() == [1] * 12


@pytest.mark.slow
def test_a_detector_that_learns_is_never_tested_on_its_training_images(squares):
    class Forgetful(Bright):
        learns = True

        def fit(self, scenes):
            self.seen_ = [scene.frame().tobytes() for scene in scenes]
            return self

        def detect(self, frame):
            return [] if frame.tobytes() in self.seen_ else super().detect(frame)

    results = fb.compare("manifest", Forgetful(), task="detection", data=squares, jobs=1)
    table = results.predictions
    assert len(table) == 6
    assert table.hits.tolist() == (~table["sample"].isin(["0.png", "1.png"])).tolist()


def test_a_column_describes_images_unless_the_boxes_of_one_differ(tmp_path):
    rows = "a,1,1,9,9,Zu\u0308rich,0\na,20,1,9,9,Z\u00fcrich,1\nb,1,1,9,9,Oslo,0"
    truth = save(tmp_path, "truth.csv", f"path,x,y,width,height,site,blur\n{rows}")
    columns = scored(truth, save(tmp_path, "found.json", [])).run.columns
    kept = {name: column.tolist() for name, column in columns.items()}
    assert kept == {"faces": [2, 1], "site": ["Z\u00fcrich", "Oslo"]}


def test_a_given_split_says_which_images_are_tested(tmp_path):
    truth = TRUTH.assign(split=TRUTH.site.map({"a": "train", "b": "Test"}))
    files = save(tmp_path, "truth.csv", truth), save(tmp_path, "found.csv", FOUND)
    assert scored(*files).predictions.site.tolist() == ["b"] * 30
    save(tmp_path, "truth.csv", truth.assign(split=["test", *truth.split[1:]]))
    with pytest.raises(fb.InputError, match=r"another split .*\n  line 3"):
        scored(*files)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0.png,1,1,9,9\n1.png,5,5,0,9", "no area:\n  line 3: 1.png, 5, 5, 0, 9\n"),
        ("0.png,1,1,9,-9", "no area:\n  line 2"),
        ("0.png,1,1,9,9\n1.png,78,5,9,9", "outside their image:\n  line 3"),
        ("0.png,0.1,0.2,0.3,0.4", "from 0 to 1:\n  line 2"),
        ("0.png,5,5,25,25\n1.png,35,30,55,50", "corners .*\n  line 3"),
        ("0.png,1,1,9,", "incomplete:\n  line 2"),
        ("0.png,1,1,9,9,maybe", "line 2: ignore 'maybe' is neither 0 nor 1"),
        ("0.png,1,1,9,9\nabsent.png,1,1,9,9", "no absent.png"),
    ],
)
def test_faulty_boxes_are_named(squares, rows, cause):
    squares.write_text(f"path,x,y,width,height,ignore\n{rows}\n", encoding="utf-8")
    with pytest.raises(fb.InputError, match=cause):
        fb.compare("manifest", Bright(), task="detection", data=squares, jobs=1)


ENTRY = {"image_id": "0.png", "bbox": [1, 1, 9, 9], "score": 1}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.csv", FOUND.assign(width=FOUND.x + FOUND.width, height=FOUND.y + FOUND.height), "corn"),
        ("f.csv", FOUND.assign(**{name: FOUND[name] / SIDE for name in BOX}), "from 0 to 1"),
        ("f.csv", FOUND.replace("1.png", "other.png"), r"line \d+: other.png"),
        ("f.csv", FOUND.drop(columns="confidence"), "no confidence for line 2"),
        ("f.json", [ENTRY, ENTRY | {"image_id": 7}], r"\[1\]: 7"),
        ("f.json", [ENTRY | {"bbox": [1, 2, 3]}], "0.bbox"),
        ("f.json", [ENTRY | {"category_id": 1}, ENTRY | {"category_id": 2}], "several categories"),
        ("f/e/other.txt", "other\n0\n", "e/other.txt, line 1"),
        ("f/e/0.txt", "0\n2\n1 1 9 9 0.5\n", "that many lines"),
        ("f/e/0.txt", "0\n1\n1 1 9 9 nan\n", "line 3: .* five numbers"),
    ],
)
def test_faulty_predictions_are_named(tmp_path, name, content, cause):
    save(tmp_path, name, content)
    with pytest.raises(fb.InputError, match=cause):
        scored(save(tmp_path, "truth.csv", TRUTH), tmp_path / Path(name).parts[0])


def test_cocos_json_needs_its_task(tmp_path):
    with pytest.raises(fb.InputError, match="add --task detection"):
        fb.compare("manifest", data=save(tmp_path, "truth.json", as_coco(TRUTH, FOUND)[0]))


def test_a_detectors_stray_boxes_are_named_and_count_against_it(squares, caplog):
    found = "path,x,y,width,height,score\n2.png,6,30,20,20,1\n2.png,5,5,0,9,1\n3.png,90,5,9,9,1"
    results = scored(squares, save(squares.parent, "found.csv", found))
    assert values_of(results)["false_positives"] == pytest.approx(2 / 12)
    assert "scored as they are. The first: line 3; line 4." in caplog.text


def test_the_protocol_keeps_its_contract_for_detection(squares):
    testing.check_protocol(fb.registry().get(fb.Protocol, "manifest")(task="detection"), squares)


@pytest.mark.slow
def test_intervals_cover_and_the_paired_test_keeps_its_level():
    report = runpy.run_path(str(Path(__file__).parents[2] / "reports" / "detection.py"))
    world = report["WORLDS"]["50 images of about 4 faces"]
    _, coverage, rejections = report["simulate"](world, 100)
    # The limits leave about 2.5 standard errors of so few trials.
    assert 0.915 <= coverage <= 0.995
    assert rejections <= 0.085
