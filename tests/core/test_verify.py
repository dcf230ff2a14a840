"""Models that compare two photos, on generated pictures."""

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench.report.formats import render_records
from facebench_protocols import Arrays
from toys import PEOPLE, PICTURES, pictures_of, rows_of, run_process


def vectors(n_people, seed):
    random = np.random.default_rng(seed)
    people = np.repeat(np.arange(n_people), 4)
    return random.normal(size=(n_people, 16))[people] + random.normal(0, 0.4, (len(people), 16))


@pytest.mark.parametrize("method", ["cosine", "wccn+cosine"])
def test_the_rate_holds_for_new_people_and_outlives_the_file(method, tmp_path):
    known = Arrays(vectors(150, 0), np.repeat(np.arange(150), 4))
    fb.fit(known, method, task="verification", false_accept=0.05, jobs=1, out=tmp_path / "m")
    model, new = fb.load_model(tmp_path / "m"), vectors(800, 1)
    impostors = [model.verify(a, b, jobs=1) for a, b in zip(new[::8], new[4::8], strict=True)]
    assert 0.02 < np.mean([one.same for one in impostors]) < 0.09
    assert all(one.same == (one.false_accept <= 0.05) for one in impostors)
    assert np.mean([one.false_accept for one in impostors]) == pytest.approx(0.5, abs=0.05)
    assert all(model.verify(new[i], new[i + 1], jobs=1).same for i in range(0, 80, 4))
    assert model.verify(new[0], new[0]).false_accept > 0


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, people = tmp_path_factory.mktemp("verify"), np.repeat(np.arange(12), 4)
    for number, (person, picture) in enumerate(
        zip(people, pictures_of(people, noise=10), strict=True)
    ):
        (root / f"photos/p{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(root / f"photos/p{person}/{number % 4}.png")
    pins = ["protocol.crop=none", "protocol.size=32"]
    options = {"task": "verification", "set": pins, "jobs": 1, "out": root / "m"}
    fb.fit("folder", "pixels+cosine", data=root / "photos", **options)
    return root


@pytest.mark.parametrize(
    ("other", "status", "same"),
    [("p0/1.png", 0, "True"), ("p1/0.png", 0, "False"), ("no.png", 1, "")],
)
@pytest.mark.slow
def test_the_command_gives_one_row(photos, other, status, same):
    files = photos / "photos/p0/0.png", photos / "photos" / other
    done = run_process("verify", photos / "m", *files, "--format", "csv")
    (row,) = rows_of(done.stdout)
    assert (done.returncode, row["same"].title()) == (status, same)
    assert ("no.png" in row["status"]) == bool(status)
    threshold = fb.load_model(photos / "m").threshold_at()
    assert float(row["threshold"]) == pytest.approx(threshold)
    assert status or (float(row["score"]) > threshold) == (same == "True")
    assert "fitted on too few people" in done.stderr


def test_each_model_says_which_question_it_answers(photos):
    with pytest.raises(fb.InputError, match="Use `verify`"):
        fb.load_model(photos / "m").predict(PICTURES[0])
    with pytest.raises(fb.InputError, match="two samples, and was given 5"):
        fb.load_model(photos / "m").verify(photos / "photos/p0", PICTURES[0])
    with pytest.raises(fb.InputError, match="--task verification"):
        fb.fit(Arrays(PICTURES, PEOPLE), "pixels+rbf+nearest", jobs=1).verify(*PICTURES[:2])


def test_a_learning_method_needs_people_to_hold_out_and_few_people_vouch_for_little():
    def fit(n_people, method):
        known = Arrays(vectors(n_people, 0), np.repeat(np.arange(n_people), 4))
        return fb.fit(known, method, task="verification", jobs=1)

    with pytest.raises(fb.InputError, match="too few to hold any out"):
        fit(3, "wccn+cosine")
    assert fit(3, "cosine").threshold.lowest_rate == pytest.approx(1 / 3)
    assert 1 / 15 <= fit(6, "wccn+cosine").threshold.lowest_rate <= 1 / 10


@pytest.mark.parametrize(
    ("rate", "text"), [(0.0003, "0.0003"), (0.00412, "0.0041"), (0.25, "0.250")]
)
def test_a_small_rate_keeps_its_digits(rate, text):
    assert "".join(render_records(["false_accept"], [[rate]], "table")).split()[-1] == text
