"""Files of scores without paths."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import facebench
from facebench import InputError
from facebench.base import Request
from facebench_protocols.scores import ScoreFiles

RANDOM = np.random.default_rng(0)
SAME = np.arange(400) % 4 == 0
SCORES = (RANDOM.normal(size=400) + 2 * SAME).round(6)


def write(file, form, rows=slice(None), header=""):
    lines = (
        form.format(score=score, sign=2 * same - 1, bit=same, person="ab"[same], same=bool(same))
        for score, same in zip(SCORES[rows].tolist(), SAME[rows].astype(int).tolist(), strict=True)
    )
    file.write_text(header + "\n".join(lines))
    return file


def records_of(data, **options):
    results = facebench.compare("scores", data=data, jobs=1, **options)
    return {record.metric: record for record in results.records}


def test_the_eer_and_the_auc_are_those_of_all_pairs(tmp_path):
    records = records_of(write(tmp_path / "s.txt", "{sign} {score}"))
    false_accepts, true_accepts, _ = roc_curve(SAME, SCORES, drop_intermediate=False)
    at = np.abs(false_accepts + true_accepts - 1).argmin()
    assert records["eer"].value == pytest.approx((false_accepts[at] + 1 - true_accepts[at]) / 2)
    auc = records["auc"]
    assert (auc.value, auc.unit) == (pytest.approx(roc_auc_score(SAME, SCORES)), "pairs")
    beats = SCORES[SAME, None] > SCORES[~SAME]
    delong = np.sqrt(beats.mean(axis=1).var() / 100 + beats.mean(axis=0).var() / 300)
    assert auc.high - auc.low == pytest.approx(2 * 1.96 * delong, rel=0.2)


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("", "{sign}\t{score}"),
        ("# a comment\n\n", " {bit}, {score} "),
        ("", "{bit},{score}"),
        ("", "b {person} probe.jpg {score}"),
        ("", "b model {person} probe.jpg {score}"),
        ("Score;Same\n", "{score};{same}"),
        ("probe_subject_id,probe_key,bio_ref_subject_id,score\n", "{person},x,b,{score}"),
    ],
)
def test_each_layout_of_one_file(tmp_path, header, form):
    samples = ScoreFiles().load(Request(write(tmp_path / "s.txt", form, header=header))).samples
    assert samples.data[:, 0].tolist() == SCORES.tolist()
    assert ((samples.target == "genuine") == SAME).all()


@pytest.mark.parametrize(
    ("form", "mark"), [("{score}", "."), ("{score}", ","), ("a b {score}", "."), ("a,{score}", ".")]
)
def test_two_files_are_found_from_either_or_from_their_folder(tmp_path, form, mark):
    files = write(tmp_path / "x_true.txt", form, SAME), write(tmp_path / "x_false.txt", form, ~SAME)
    for file in files:
        file.write_text(file.read_text().replace(".", mark))
    for data in (*files, tmp_path):
        samples = ScoreFiles().load(Request(data)).samples
        assert samples.data[:, 0].tolist() == [*SCORES[SAME], *SCORES[~SAME]]
        assert (samples.target == "genuine").tolist() == sorted(SAME, reverse=True)


def test_a_development_file_sets_the_threshold_of_a_test_file(tmp_path):
    write(tmp_path / "dev.txt", "{sign} {score}", slice(200))
    write(tmp_path / "eval.txt", "{sign} {score}", slice(200, None), header="1 nan\n-1 NaN\n")
    records = records_of(tmp_path, false_accept=0.1)
    threshold = np.sort(SCORES[:200][~SAME[:200]])[-16]
    is_match, same = SCORES[200:] > threshold, SAME[200:]
    assert [records[name].value for name in ("threshold", "fmr", "fnmr", "faces_found")] == (
        pytest.approx([threshold, is_match[~same].mean(), 1 - is_match[same].mean(), 200 / 202])
    )


@pytest.mark.parametrize(
    ("header", "form", "cause"),
    [
        ("1 0.5\n2 0.5\n1 high\n", "{sign} {score}", r"line 2: 2 0.5\s+line 3: 1 high"),
        ("", "{score}", "a_true.txt and a_false.txt"),
        ("", "1 {score}", "no score for any impostor pair"),
        ("", "{sign} -{bit}", "seem to be distances"),
        ("", "", "holds no scores"),
    ],
)
def test_bad_files_are_refused(tmp_path, header, form, cause):
    with pytest.raises(InputError, match=cause):
        records_of(write(tmp_path / "s.txt", form, header=header))


def test_the_scores_serve_no_other_method_and_no_model(tmp_path):
    file = write(tmp_path / "s.txt", "{sign} {score}")
    assert "only its own scores" in records_of(file, methods="cosine")["eer"].status
    with pytest.raises(InputError, match="no pictures to fit"):
        facebench.fit("scores", "given-score", data=file)


@pytest.mark.slow
def test_the_files_of_bob_and_pyeer_give_their_own_tools_eer(real_data, tmp_path):
    bob, pyeer = real_data("scores") / "bob" / "dev-1.txt", real_data("scores") / "pyeer"
    lines = bob.read_text().splitlines(keepends=True)
    (tmp_path / "s.txt").write_text("".join(line for line in lines if "nan" not in line))
    assert records_of(tmp_path / "s.txt")["eer"].value == pytest.approx(0.0624, abs=5e-5)
    assert records_of(pyeer)["eer"].value == pytest.approx(0.081, abs=5e-4)
    assert records_of(bob)["faces_found"].value == pytest.approx(0.946, abs=1e-3)
