"""What users stored with 15ce321, in format version 2, opens whole and answers as it did."""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import facebench
from facebench.models import Gallery

RELEASED = Path(__file__).with_name("released")
SHARED_FOLDERS = ["photos", "new", "enrolment", "visit"]
RUNS_ON_CROPS = ["identity-run", "verification-run", "regression-run"]
RUNS = [*RUNS_ON_CROPS, "photos-run"]
TEXT_FORMATS = ["table", "markdown", "latex"]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    """Put the files beside their inputs, as they were when they were written."""
    monkeypatch.chdir(shutil.copytree(RELEASED / "version-2", tmp_path / "released"))
    for name in SHARED_FOLDERS:
        shutil.copytree(RELEASED / name, name)
    shutil.copy(RELEASED / "video.model", "video.model")


def results_of(run):
    return facebench.Results(facebench.load_run(run))


def assert_as_released(frame, file, atol):
    """Compare the columns that the release had. Later ones may join them."""
    today, released = pd.read_csv(io.StringIO(frame.to_csv(index=False))), pd.read_csv(file)
    if "path" in today:
        today["path"] = today["path"].str.replace("\\", "/")
    if "notes" in today:  # the reason for a missing score may be reworded
        today.loc[released.value.isna(), "notes"] = released.notes
    pd.testing.assert_frame_equal(
        today[released.columns], released, check_dtype=False, rtol=0, atol=atol
    )


def leading_scores(run):
    """Give each method's first metric on all test samples, in each setting, as tables show it."""
    scores = pd.read_csv(f"{run}/results.csv")
    scores = scores[scores.subgroup.isna() & (scores.metric == scores.metric[0])]
    scale = 1 if run == "regression-run" else 100
    return [f"{scale * value:.2f}" for value in scores.value]


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_the_same_scores_for_each_degradation_and_subgroup(run):
    assert_as_released(results_of(run).frame, f"{run}/results.csv", atol=1e-9)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_the_same_predictions(run):
    assert_as_released(results_of(run).predictions, f"{run}/predictions.csv", atol=1e-6)


@pytest.mark.parametrize("run", RUNS_ON_CROPS)
def test_a_run_can_be_divided_by_another_column(run):
    assert_as_released(results_of(run).by("side").frame, f"answers/{run}-by-side.csv", atol=1e-9)


@pytest.mark.parametrize("run", RUNS)
def test_a_runs_tables_show_its_scores(run):
    results = results_of(run)
    for text in map(results.render, TEXT_FORMATS):
        assert [score for score in leading_scores(run) if score not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS)
def test_a_run_becomes_a_page_with_faces(cli, run):
    pictures = "photos" if run == "photos-run" else "faces"
    result = cli("report", run, "--out", "page", "--faces", "--data", pictures)
    assert result.status == 0, result.err
    page = Path("page/report.html").read_text(encoding="utf-8")
    assert [score for score in leading_scores(run) if score not in page] == []


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS_ON_CROPS)
def test_check_passes_on_a_run_whose_manifest_is_gone(cli, run):
    Path("faces.csv").unlink()
    result = cli("check", run, "--data", "faces", "--jobs", 1)
    assert result.status == 0, result.out + result.err


@pytest.mark.slow
@pytest.mark.parametrize("report", ["identity.json", "verification.json", "regression.json"])
def test_check_passes_on_a_pinned_report(cli, report):
    result = cli("check", report, "--jobs", 1)
    assert result.status == 0, result.out + result.err


@pytest.mark.slow
@pytest.mark.parametrize("stored", ["photos-run", "photos.json"])
def test_check_measures_the_run_on_photos_again(cli, stored):
    """Its scores may drift, since a picture without a face no longer gets a fallback crop."""
    result = cli("check", stored, "--data", "photos", "--jobs", 1)
    assert "(12 scores)" in result.out, result.out + result.err
    changes = re.findall(r"(\d\.\d+) is now (\d\.\d+)", result.out)
    assert changes or result.status == 0, result.out + result.err
    # Of the 17 test pictures in a split, two may get another answer.
    assert all(abs(float(now) - float(before)) < 2 / 17 for before, now in changes)
    assert "now failures to acquire" in " ".join(result.err.split())


@pytest.mark.slow
@pytest.mark.parametrize("run", ["identity-run", "regression-run"])
def test_a_model_of_a_runs_split_repeats_its_stored_predictions(cli, run):
    stored = pd.read_csv(f"{run}/predictions.csv")
    stored = stored.query("setting == 'train-0.5' and method == @stored.method[0] and split == 1")
    result = cli("fit", run, "--data", "faces", "--split", 1, "--out", "today.model", "--jobs", 1)
    assert result.status == 0, result.err
    model = facebench.load_model("today.model")
    if run == "identity-run":
        frame = model.predict(list(stored["sample"]), false_accept=1, jobs=1)
        assert list(frame.label) == list(stored.predicted)
    else:
        frame = model.predict(list(stored["sample"]), jobs=1)
        assert list(frame.value) == pytest.approx(list(stored.predicted), abs=1e-2)


@pytest.mark.slow
def test_a_model_of_the_verification_runs_split_repeats_its_stored_scores(cli):
    arguments = ["--data", "faces", "--method", "hog+cosine", "--split", 1, "--jobs", 1]
    result = cli("fit", "verification-run", *arguments, "--out", "today.model")
    assert result.status == 0, result.err
    model = facebench.load_model("today.model")
    for pair in pd.read_csv("verification-run/predictions.csv").head(3).itertuples():
        verdict = model.verify(pair.left, pair.right, jobs=1)
        assert verdict.score == pytest.approx(pair.score, abs=1e-4)


@pytest.mark.slow
def test_the_run_on_photos_can_be_fitted(cli):
    result = cli("fit", "photos-run", "--data", "photos", "--out", "today.model", "--jobs", 1)
    assert result.status == 0, result.err
    known = [f"head{number}" for number in range(1, 6)]
    paths = [f"new/{name}.jpg" for name in known]
    frame = facebench.load_model("today.model").predict(paths, false_accept=1, jobs=1)
    assert frame.label.tolist() == known


@pytest.fixture(params=["as released", "saved again"])
def load_model(request):
    """Open a released model, either directly or after today's code has written it again."""

    def load(name):
        if request.param == "saved again":
            facebench.load_model(f"{name}.model").save(f"{name}.model")
        return facebench.load_model(f"{name}.model")

    return load


@pytest.mark.parametrize(
    ("name", "pictures"),
    [pytest.param("identity", "new", marks=pytest.mark.slow), ("nearest", "new-faces")],
)
def test_an_identity_model_gives_the_same_names_and_scores(load_model, name, pictures):
    model = load_model(name)
    assert_as_released(model.predict(pictures, jobs=1), f"answers/{name}-0.05.csv", atol=1e-4)
    for rate in (0.3, 1):
        frame = model.predict(pictures, false_accept=rate, jobs=1)
        assert_as_released(frame, f"answers/{name}-{rate}.csv", atol=1e-4)


@pytest.mark.parametrize("name", ["classification", "regression", "pose"])
def test_a_model_gives_the_same_answers(load_model, name):
    frame = load_model(name).predict("new-faces", jobs=1)
    assert_as_released(frame, f"answers/{name}.csv", atol=1e-3)


@pytest.mark.slow
def test_the_verification_model_gives_the_same_verdicts(load_model):
    model = load_model("verification")
    frame = pd.read_csv("answers/verification.csv", usecols=["left", "right"])
    verdicts = [model.verify(left, right, jobs=1) for left, right in frame.to_numpy()]
    for column in ("score", "same", "false_accept", "status"):
        frame[column] = [getattr(verdict, column) for verdict in verdicts]
    frame["status"] = frame["status"].str.replace("\\", "/")
    assert_as_released(frame, "answers/verification.csv", atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.05, 1])
def test_the_gallery_names_the_same_tracks(rate):
    model = facebench.VideoModel.load("video.model")
    gallery = Gallery.load("video.gallery", model)
    assert gallery.people == ["head2", "head3"]
    rows = facebench.track_faces("visit", model, gallery, false_accept=rate)
    # Boxes and angles are rounded to tenths, and another machine may round the other way.
    assert_as_released(pd.DataFrame(list(rows)), f"answers/visit-{rate}.csv", atol=0.11)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.05, 1])
def test_the_gallery_names_the_same_photos(cli, rate):
    pictures = ["new", "enrolment/head2/5.jpg", "enrolment/head3/1.jpg"]
    options = ["--gallery", "video.gallery", "--false-accept", rate, "--format", "csv", "--jobs", 1]
    result = cli("predict", "video.model", *pictures, *options)
    frame = pd.read_csv(io.StringIO(result.out))
    assert_as_released(frame, f"answers/gallery-{rate}.csv", atol=1e-3)


@pytest.mark.slow
def test_a_person_can_be_removed_from_the_gallery_and_added_again():
    model = facebench.VideoModel.load("video.model")
    facebench.unenroll("head3", "video.gallery")
    assert Gallery.load("video.gallery", model).people == ["head2"]
    gallery = facebench.enroll("head3", ["enrolment/head3"], model, "video.gallery")
    rows = facebench.track_faces("visit", model, gallery, false_accept=1)
    assert_as_released(pd.DataFrame(list(rows)), "answers/visit-1.csv", atol=0.11)
