"""The clustering algorithms, the task and the command, against SciPy and scikit-learn."""

import csv
import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn import metrics
from sklearn.cluster import DBSCAN
from sklearn.preprocessing import normalize

import facebench
import facebench_tasks
from facebench_tasks import AverageLinkage
from facebench_tasks.clustering import task


def faces_of(sizes, noise, width=16, seed=0):
    """Generate unit vectors about a centre for each person."""
    random = np.random.default_rng(seed)
    people = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    vectors = random.normal(size=(len(sizes), width))[people]
    vectors += noise * random.normal(size=vectors.shape)
    return people, normalize(vectors).astype(np.float32)


def clusterer(name, **parameters):
    return facebench.registry().make(facebench_tasks.Clusterer, name).set_params(**parameters)


def are_alike(first, second):
    return metrics.adjusted_rand_score(first, second) == 1


def write_table(path, heading, rows):
    path.write_text("\n".join([heading, *(",".join(map(str, row)) for row in rows)]))
    return path


@pytest.mark.parametrize("threshold", [0.45, 0.6, 0.8])
def test_average_linkage_is_scipys(threshold):
    _, vectors = faces_of([4] * 30, 0.8)
    expected = fcluster(linkage(vectors, "average", "cosine"), 1 - threshold, "distance")
    assert 1 < expected.max() < len(vectors)
    assert are_alike(AverageLinkage(threshold).cluster(vectors), expected)


def test_bursts_of_near_copies_do_not_hide_that_they_show_one_person():
    people, poses = faces_of([3] * 4, 0.4, width=64)
    bursts = np.repeat(poses, 50, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (600, 64))
    assert are_alike(AverageLinkage(0.5).cluster(normalize(bursts)), np.repeat(people, 50))


def test_faces_of_one_photo_are_never_joined_even_through_others():
    people, vectors = faces_of([30, 30], 0.2)
    photos = np.arange(60)
    photos[np.flatnonzero(people == 0)[:2]] = -1
    clusters = AverageLinkage(0.5).cluster(vectors, photos)
    assert len(set(clusters[photos == -1])) == len(set(clusters[people == 0])) == 2
    assert len(set(clusters[people == 1])) == 1


def test_dbscan_has_scikit_learns_noise_and_cores():
    _, vectors = faces_of([1, 2, 5] * 12, 0.6)
    expected = DBSCAN(0.3, min_samples=3, metric="cosine").fit(vectors)
    clusters = clusterer("dbscan", threshold=0.7, min_samples=3).cluster(vectors)
    cores = expected.core_sample_indices_
    assert ((clusters == -1) == (expected.labels_ == -1)).all()
    assert are_alike(clusters[cores], expected.labels_[cores])


def test_chinese_whispers_is_not_chained_by_a_face_between_two_people():
    people, vectors = faces_of([10, 10, 1], 0.2, width=64)
    between = normalize([vectors[people == 0][0] + vectors[people == 1][0]])
    vectors = np.r_[vectors, between]
    assert len(set(clusterer("dbscan").cluster(vectors)[:-1][people < 2])) == 1
    assert are_alike(clusterer("chinese-whispers", random_state=0).cluster(vectors)[:-1], people)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["average-linkage", "dbscan", "chinese-whispers"])
def test_one_large_person_at_a_loose_threshold_takes_linear_memory(name):
    _, vectors = faces_of([900], 0.5)
    clusterer(name).cluster(vectors[:5])  # imports its library
    peaks = []
    for count in (300, 900):
        tracemalloc.start()
        clusterer(name, threshold=0.05).cluster(vectors[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 4.5 * peaks[0]


@pytest.fixture
def labelled(tmp_path):
    """Write a manifest without pictures, and its embeddings."""
    people, vectors = faces_of([1, 2, 3, 6] * 10, 0.6, width=32)
    paths = [f"{number}.jpg" for number in range(len(people))]
    rows = zip(paths, people, np.where(people % 3, "left", "right"), strict=True)
    np.savez(tmp_path / "mine.npz", paths=paths, vectors=vectors)
    return write_table(tmp_path / "faces.csv", "path,label,side", rows), paths, people, vectors


def test_predictions_are_scored_by_the_definitions_with_noise_and_gaps_alone(labelled, tmp_path):
    manifest, paths, people, _ = labelled
    clusters = np.where(np.arange(len(people)) % 5, people // 2, people % 7)
    written = [-1] * 6 + [""] * 3 + [f"c{cluster}" for cluster in clusters[9:]]
    clusters[:9] = 100 + np.arange(9)
    file = write_table(tmp_path / "tool.csv", "path,cluster", zip(paths, written, strict=True))
    results = facebench.compare(
        "manifest", data=manifest, task="clustering", predictions={"tool": file}, jobs=1
    )
    scores = results.frame.set_index("metric").value

    linked, genuine = clusters[:, None] == clusters, people[:, None] == people
    precision, recall = (np.mean((linked & genuine).sum(1) / m.sum(1)) for m in (linked, genuine))
    pairs = np.triu_indices(len(people), 1)
    assert scores["bcubed_f"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert scores["pairwise_f"] == pytest.approx(metrics.f1_score(genuine[pairs], linked[pairs]))
    assert scores["nmi"] == pytest.approx(metrics.normalized_mutual_info_score(people, clusters))


def test_the_threshold_is_the_best_one_for_the_training_people(labelled, tmp_path):
    manifest, _, people, vectors = labelled
    thresholds = [0.2, 0.5, 0.9]
    results = facebench.compare(
        "manifest",
        "mine+average-linkage",
        data=manifest,
        task="clustering",
        embeddings={"mine": tmp_path / "mine.npz"},
        tune={"average-linkage.threshold": thresholds},
        splits=1,
        jobs=1,
    )
    (split,), (outcome,) = results.run.settings[0].splits, results.run.rows[0].outcomes
    assert not set(people[split.train]) & set(people[split.test])

    def clusters_of(rows, threshold):
        return fcluster(linkage(vectors[rows], "average", "cosine"), 1 - threshold, "distance")

    def agreement(threshold):
        return metrics.adjusted_rand_score(people[split.train], clusters_of(split.train, threshold))

    best = max(thresholds, key=agreement)
    assert outcome.chosen == {"average-linkage.threshold": best}
    assert are_alike(outcome.columns["cluster"], clusters_of(split.test, best))


@pytest.mark.slow
def test_embeddings_get_every_algorithm_and_work_with_by_report_and_check(labelled, tmp_path, cli):
    run, page = tmp_path / "run", tmp_path / "page.html"
    data = "--protocol", "manifest", "--data", labelled[0], "--task", "clustering"
    options = "--embeddings", f"mine={tmp_path / 'mine.npz'}", "--splits", 1, "--jobs", 1
    result = cli("compare", *data, *options, "--by", "side", "--out", run)
    assert result.status == 0, result.err
    for text in ("mine+average-linkage", "mine+dbscan", "mine+chinese-whispers", "right"):
        assert text in result.out
    assert cli("report", run, "--out", page).status == 0
    assert "BCubed F" in page.read_text("utf-8")
    assert cli("check", run, "--jobs", 1).status == 0


def test_too_many_faces_are_refused(labelled, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(task, "MOST_FACES", 10)
    data = "--protocol", "manifest", "--data", labelled[0], "--task", "clustering"
    result = cli("compare", *data, "--embeddings", f"mine={tmp_path / 'mine.npz'}")
    assert result.status == 2
    assert "past the limit of 10 " in result.err
    missing = [tmp_path / f"{number}.jpg" for number in range(11)]
    result = cli("cluster", *missing, "--method", "hog", "--threshold", 0.5)
    assert result.status == 2
    assert "11 faces or photos, past the limit of 10 " in result.err


@pytest.fixture
def album(tmp_path):
    """Write patterns that stand for faces. The first photo shows one of them twice."""
    patterns = np.random.default_rng(0).integers(0, 256, (3, 32, 32), np.uint8)
    folder, rows = tmp_path / "album", []
    folder.mkdir()
    for number, shown in enumerate([(0, 0), (0, 1), (1,), (1, 2)]):
        Image.fromarray(np.hstack(patterns[list(shown)])).save(folder / f"{number}.png")
        rows += [(f"{number}.png", 32 * place, 0, 32, 32) for place in range(len(shown))]
    return write_table(
        folder / "boxes.csv", "path,x,y,width,height", [*rows, ("gone.png", *[9] * 4)]
    )


_BY_PIXELS = "--method", "pixels", "--threshold", 0.99, "--crop", "none", "--jobs", 1


def test_the_command_prints_the_largest_cluster_first_and_only_reads(album, tmp_path, cli):
    before = {file: file.read_bytes() for file in album.parent.iterdir()}
    sheets = tmp_path / "sheets"
    result = cli("cluster", album, album, *_BY_PIXELS, "--sheets", sheets, "--format", "csv")
    assert result.status == 0, result.err
    rows = list(csv.DictReader(io.StringIO(result.out)))
    assert [row["cluster"] for row in rows] == [*"1112234", ""]
    assert [(row["path"], row["x"]) for row in rows[:3]] == [
        ("1.png", "32"),
        ("2.png", "0"),
        ("3.png", "0"),
    ]
    assert len({row["cluster"] for row in rows if row["path"] == "0.png"}) == 2
    assert sorted(file.name for file in sheets.iterdir()) == [
        "alone-page-1.png",
        "cluster-1-page-1.png",
        "cluster-2-page-1.png",
    ]
    assert {file: file.read_bytes() for file in album.parent.iterdir()} == before


def test_the_command_refuses_a_folder_with_files_and_an_unmeasured_model(album, cli):
    result = cli("cluster", album, *_BY_PIXELS, "--sheets", album.parent)
    assert (result.status, "holds files already" in result.err) == (2, True)
    for options in (["--method", "hog"], ["--method", "hog", "--threshold", "nan"]):
        result = cli("cluster", album, *options)
        assert (result.status, "needs a --threshold" in result.err) == (2, True)
