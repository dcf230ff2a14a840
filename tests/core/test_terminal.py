"""What a comparison prints: the result first, and little else."""

import csv
import io
import re
from dataclasses import replace
from itertools import product

import pytest
from PIL import Image

import facebench as fb
from facebench.datasets import render_background
from facebench.results.run import Options
from made_up_runs import identity_run, pose_run

SHAPE, BOX = (120, 160), fb.Box(55, 35, 52, 52)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Generated portraits and their manifest. One has no face, and two files are no pictures."""
    root = tmp_path_factory.mktemp("terminal") / "photos"
    rows = ["path,label,site"]
    for person, shot in product(range(8), range(4)):
        path = root / f"person{person}" / f"{shot}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(fb.render_shot(person, shot, (0, 0), SHAPE, BOX).frame).save(path)
        rows.append(f"photos/person{person}/{shot}.png,person{person},{'ab'[shot % 2]}")
    Image.fromarray(render_background(0, SHAPE)).save(path)
    for name in ("first.txt", "second.txt"):
        (path.parent / name).write_text("No picture.", encoding="utf-8")
    (root.parent / "photos.csv").write_text("\n".join(rows), encoding="utf-8")
    return root


def printed_lines(done, width):
    assert done.status == 0, done.err
    return [
        line[start : start + width]
        for line in (done.err + done.out).splitlines()
        for start in range(0, len(line) or 1, width)
    ]


def words_of(text):
    return " ".join(text.split())


@pytest.mark.slow
def test_a_default_run_on_a_folder_prints_25_lines_at_most(cli, photos, monkeypatch):
    command = ["compare", "--protocol", "folder", "--data", photos, "--splits", 1, "--jobs", 1]
    command += ["--set", "protocol.pretrained=false", "--set", "protocol.size=32"]
    for width in (80, 120):
        monkeypatch.setenv("COLUMNS", str(width))
        done = cli(*command)
        assert len(printed_lines(done, width)) <= 25, done.err + done.out
        assert "best on Accuracy" in words_of(done.out.partition("\n\n")[0])
    everything = words_of(done.err + done.out)
    for always_shown in ("(3.12% of all samples)", "Faces found", "resample people"):
        assert everything.count(always_shown) == 1
    assert "second.txt" not in everything
    assert "Rank 5" not in everything

    verbose = cli(*command, "--verbose")
    assert all(name in verbose.err for name in ("second.txt", "person7/3.png"))
    assert "Rank 5" in verbose.out
    as_csv = cli(*command, "--format", "csv")
    assert "Failures to acquire" in as_csv.err
    assert all(row["method"] in done.out.lower() for row in csv.DictReader(io.StringIO(as_csv.out)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "chains"),
    [
        ("verification", ["lbp+cosine", "hog+wccn+cosine"]),
        ("identity", ["lbp+linear+nearest", "hog+linear+ridge"]),
    ],
)
def test_two_detectors_two_models_and_subgroups_print_60_lines_at_most(
    cli, photos, monkeypatch, task, chains
):
    command = ["compare", "--protocol", "manifest", "--data", photos.with_suffix(".csv")]
    command += ["--task", task, "--set", "protocol.crop=cascade,frontal", "--by", "site"]
    command += ["--method", chains[0], "--method", chains[1], "--splits", 3, "--jobs", 1]
    for width in (80, 120):
        monkeypatch.setenv("COLUMNS", str(width))
        done = cli(*command)
        assert len(printed_lines(done, width)) <= 60, done.err + done.out
        assert "by site" in done.out
        for chain, detector in product(chains, ("cascade", "frontal")):
            assert f"{chain} [protocol.crop={detector}]" in done.out
    assert "Detection (ms) by site" not in cli(*command, "--verbose").out
    assert "Cropp" not in cli(*command, "--format", "latex").out


@pytest.mark.parametrize(
    ("skills", "finding"),
    [
        ({"a": 3}, r"a scores [\d.]+% on Accuracy\."),
        ({"a": 0, "b": 4}, r"b is best on Accuracy \([\d.]+%\), and significantly better than a\."),
        ({"a": 2, "b": 2.01, "c": 0}, r"[ab] is best .*, but not significantly better than [ab]\."),
        ({"a": 20, "b": 20, "c": 0}, r"a and b are equally best on Accuracy \(100.00%\)\."),
    ],
)
def test_the_first_sentence_is_the_finding(skills, finding):
    text = fb.Results(identity_run(skills, sizes=(3,))).render(width=200)
    assert re.fullmatch(finding, text.splitlines()[0])


def test_the_finding_covers_all_settings():
    text = fb.Results(identity_run({"a": 0, "b": 4})).render()
    assert text.startswith("b is best on Accuracy in 2 of 2 settings.\n")
    alone = fb.Results(identity_run({"a": 1}))
    low, high = sorted(alone.frame.query("metric == 'accuracy'").value)
    assert alone.render().startswith(f"a scores {low:.2%} to {high:.2%} on Accuracy")


def test_a_note_is_printed_once_however_many_tables_it_concerns():
    run = pose_run()
    text = fb.Results(replace(run, tables=run.tables * 2)).render()
    assert text.count("Method 0 [2]") == 2
    assert (text.count("iteration limit"), text.count("A table's note.")) == (1, 1)


@pytest.mark.parametrize("width", [40, 80])
def test_no_name_is_broken(width):
    names = ["kda-polynomial+exponential+svm [kda-polynomial.degree=2, svm.C=10]", "x" * 90, "a"]
    text = fb.Results(identity_run(dict(zip(names, (4, 1, 1), strict=True)))).render(width=width)
    assert [text.count(name) for name in names[:2]] == [2, 1]


def test_timings_get_no_test():
    run = identity_run({"a": 0, "b": 4}, sizes=(3,))
    timing = replace(run.metrics[1], tolerance=None)
    results = fb.Results(replace(run, metrics=(run.metrics[0], timing)))
    assert results.paired("a", "b").p < 0.05
    assert results.paired("a", "b", timing.name).p is None


def test_the_trivial_baseline_gets_no_subgroup_table():
    run = identity_run({"a": 2, "trivial": 0}, sizes=(3,))
    options = Options(protocol="made-up", by=("half",))
    run = replace(run, options=options, columns={"half": (run.target < "p06").astype(str)})
    scores, _, subgroups = fb.Results(run).render(verbose=True).partition("by half")
    assert "trivial" in scores
    assert "Largest gap" in subgroups
    assert "trivial" not in subgroups


def test_latex_has_one_line_for_each_method_unless_verbose():
    results = fb.Results(pose_run())

    def n_lines(**options):
        body = results.render("latex", **options).partition(r"\midrule")[2]
        return body.partition(r"\bottomrule")[0].count(r"\\")

    assert (n_lines(), n_lines(verbose=True)) == (5, 9)


def test_an_unknown_part_gets_the_nearest_three_names(cli):
    error = cli("compare", "--method", "kda-gausian+linear+svm").err
    assert "Did you mean 'kda-gaussian'?" in error
    assert "pixels" not in error
    assert re.search(r"nearest are: [\w-]+, [\w-]+, [\w-]+\.", cli("describe", "qqq").err)
