"""The task quality, against reference figures and a plain form of its curve."""

import json
import shutil
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageFilter

import facebench


def write_table(path, heading, rows, delimiter=","):
    path.write_text("\n".join([heading, *(delimiter.join(map(str, row)) for row in rows)]))
    return path


def paucs_of(results):
    return results.frame.query("metric == 'pauc'").set_index("method").value


def plain_pauc(pairs, qualities, vectors):
    """Raise the least quality step by step, and count the errors that are left."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    scores = np.array([units[a] @ units[b] for a, b in pairs])
    lower = np.array([min(qualities[a], qualities[b]) for a, b in pairs])
    is_error, area = scores < np.quantile(scores, 0.05), 0
    for level in np.unique(lower):
        width = min(np.mean(lower <= level), 0.2) - min(np.mean(lower < level), 0.2)
        area += width * is_error[lower >= level].mean()
    return area


def test_pauc_equals_the_reference_figures(real_data, tmp_path):
    data = json.loads((real_data("scores") / "quality.json").read_text())
    scores = data["similarity_scores"]["scores_by_pair_ids"]
    rows = [(*pair.split("-"), 1, score) for pair, score in scores.items()]
    rows.append(("Sample0001", "Sample0002", 0, -1))
    paired = {name for row in rows for name in row[:2]}
    predictions = {
        f"qa{number}": write_table(
            tmp_path / f"{number}.csv",
            "path,quality",
            [q for q in by_name.items() if q[0] in paired],
        )
        for number, by_name in enumerate(data["quality_scores_by_sample_id_per_algorithm"].values())
    }
    file = write_table(tmp_path / "scores.csv", "left,right,same,score", rows)
    results = facebench.compare(
        "manifest", data=file, task="quality", predictions=predictions, jobs=1
    )
    expected = [0.006960, 0.009319, 0.007843, 0.009114, 0.007068]
    assert list(paucs_of(results)[list(predictions)]) == pytest.approx(expected, abs=5e-7)


@pytest.fixture
def embedded(tmp_path):
    """Write a manifest without pictures, and vectors that are shorter for a noisier face."""
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(40), 5)
    qualities = random.uniform(0.5, 3, len(people))
    vectors = qualities[:, None] * random.normal(size=(40, 64))[people]
    vectors += random.normal(size=vectors.shape)
    vectors[7] = 0
    paths = [f"p{person}/{number}.jpg" for number, person in enumerate(people)]
    np.savez(tmp_path / "mine.npz", paths=paths, vectors=vectors)
    rows = zip(paths, people, np.where(people % 2, "left", "right"), strict=True)
    write_table(tmp_path / "faces.csv", "path,label,side", rows)
    pairs = [(a, b) for a, b in combinations(range(200), 2) if people[a] == people[b]]
    return paths, vectors, qualities, [pair for pair in pairs if 7 not in pair]


def compare_in(folder, protocol="manifest", data="faces.csv", **options):
    embeddings = {"mine": folder / "mine.npz"}
    return facebench.compare(
        protocol, data=folder / data, task="quality", embeddings=embeddings, jobs=1, **options
    )


def test_ofiqs_file_is_scored_with_its_ties_and_its_gaps_first(embedded, tmp_path, caplog):
    paths, vectors, qualities, pairs = embedded
    rounded = np.round(4 * qualities)
    rows = [(f"/data/{path}", 0.5, int(q), 9) for path, q in zip(paths, rounded, strict=True)]
    heading = "Filename;UnifiedQualityScore;UnifiedQualityScore.scalar;assessment_time_in_ms;"
    file = write_table(tmp_path / "ofiq.csv", heading, rows[3:], ";")
    rounded[:3] = -np.inf
    results = compare_in(tmp_path, predictions={"ofiq": file})
    paucs = paucs_of(results)
    assert set(paucs.index) == {"mine+ofiq", "mine+embedding-length", "mine+random-quality"}
    assert paucs["mine+ofiq"] == pytest.approx(plain_pauc(pairs, rounded, vectors))
    lengths = np.linalg.norm(vectors, axis=1)
    assert paucs["mine+embedding-length"] == pytest.approx(plain_pauc(pairs, lengths, vectors))
    assert "no quality for 3 of 200 images" in caplog.text
    assert results.paired("mine+embedding-length", "mine+random-quality").p < 0.01


def test_a_list_of_pairs_is_scored_at_once_on_its_genuine_pairs(embedded, tmp_path):
    paths, vectors, _, pairs = embedded
    rows = [(paths[a], paths[b], 1, a // 100) for a, b in pairs[::2]]
    rows += [(paths[a], paths[a + 5], 0, a // 100) for a in range(0, 200, 10)]
    write_table(tmp_path / "pairs.csv", "left,right,same,fold", rows)
    paucs = paucs_of(compare_in(tmp_path, "pairs", "pairs.csv", methods="mine+embedding-length"))
    assert list(paucs) == pytest.approx(
        [plain_pauc(pairs[::2], np.linalg.norm(vectors, axis=1), vectors)]
    )


@pytest.mark.slow
def test_it_works_with_by_report_and_check(embedded, tmp_path, cli):
    run, page = tmp_path / "run", tmp_path / "page.html"
    data = "--protocol", "manifest", "--data", tmp_path / "faces.csv", "--task", "quality"
    options = "--embeddings", f"mine={tmp_path / 'mine.npz'}", "--jobs", 1
    result = cli("compare", *data, *options, "--by", "side", "--out", run)
    assert (result.status, "right" in result.out) == (0, True), result.err
    assert cli("report", run, "--out", page).status == 0
    assert "Error versus discard" in page.read_text("utf-8")
    assert cli("check", run, "--jobs", 1).status == 0


PLUGIN = """
import facebench_tasks

class Darkness(facebench_tasks.QualityMeasure):
    name = "dark"

    def score(self, faces, vectors):
        return -faces.mean(axis=(1, 2))
"""


@pytest.mark.slow
def test_each_measure_sees_what_it_names_and_a_plugin_adds_one(tmp_path):
    people = np.repeat(np.arange(4), 3)
    poses = np.tile([[0, 0], [0, 5], [40, 0]], (4, 1))
    for number, crop in enumerate(facebench.render_crops(people, poses, 96)):
        picture = Image.fromarray(crop)
        if number % 3 == 1:
            picture = picture.filter(ImageFilter.GaussianBlur(3)).resize((48, 48))
        (tmp_path / f"faces/p{people[number]}").mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / f"faces/p{people[number]}/{number % 3}.png")
    Image.new("L", (96, 96), 5).save(tmp_path / "faces/p3/3.png")
    (tmp_path / "dark.py").write_text(PLUGIN)
    results = facebench.compare(
        "folder",
        "hog",
        data=tmp_path / "faces",
        task="quality",
        plugins=tmp_path / "dark.py",
        set={"protocol.crop": "none", "detector-confidence.detector": "cascade"},
        jobs=1,
    )
    qualities = {row.chain: row.outcomes[0].columns["quality"] for row in results.run.rows}
    frontal, blurred, turned, blank = slice(0, 12, 3), slice(1, 12, 3), slice(2, 12, 3), 12
    assert list(qualities["hog+face-size"][:3]) == [96, 48, 96]
    assert (qualities["hog+sharpness"][frontal] > qualities["hog+sharpness"][blurred]).all()
    agreement = qualities["hog+mirror-agreement"]
    assert (agreement[frontal] > agreement[turned]).all()
    confidence = qualities["hog+detector-confidence"]
    assert confidence[blank] == 0 < confidence.max()
    assert qualities["hog+dark"].argmax() == blank


@pytest.mark.slow
def test_whole_photos_are_cropped_and_faceless_ones_left_out_though_nothing_trains(
    real_data, tmp_path
):
    for person in sorted(real_data("lfw-colour").glob("*/"))[:3]:
        shutil.copytree(person, tmp_path / person.name)
    Image.new("RGB", (250, 250)).save(tmp_path / person.name / "zero.png")
    results = facebench.compare("folder", "hog+face-size", data=tmp_path, task="quality", jobs=1)
    sides = results.run.rows[0].outcomes[0].columns["quality"]
    assert np.isnan(sides[-1])
    assert 80 < np.nanmedian(sides) < 160  # LFW's faces have about 110 of its 250 pixels


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("left,right,score\na,b,0.5", "lacks the column same"),
        ("left,right,same,score\na,b,0,0.5", "no score for any genuine pair"),
        ("left,right,same,score\na,b,1,high", "line 2"),
        ("path,label\na,1\nb,2\nc,3\nd,4", "has no genuine pair"),
    ],
)
def test_data_without_genuine_scores_is_refused(table, message, tmp_path, cli):
    (tmp_path / "data.csv").write_text(table)
    np.savez(tmp_path / "mine.npz", paths=[*"abcd"], vectors=np.eye(4))
    data = "--protocol", "manifest", "--data", tmp_path / "data.csv", "--task", "quality"
    result = cli("compare", *data, "--embeddings", f"mine={tmp_path / 'mine.npz'}")
    assert (result.status, message in result.err) == (2, True), result.err
