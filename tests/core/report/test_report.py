import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import facebench
from facebench import Citation, InputError, Results, write_report
from facebench.base import Decisions
from facebench.cli.app import app
from facebench.errors import Failure
from facebench.report.command import command_of
from facebench.report.escaping import for_latex
from facebench.report.folder import write_folder
from facebench.report.page.listings import edge_of
from facebench.results.run import Options
from facebench.results.store import load_run, save_run
from made_up_runs import CITATION, HOSTILE, identity_run, pose_run
from programs import program


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def without_plots(run):
    bare = [
        replace(row, outcomes=tuple(replace(o, columns={}, seconds=0) for o in row.outcomes))
        for row in run.rows
    ]
    return replace(run, rows=tuple(bare))


QUICK = Results(without_plots(pose_run()))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    skills = {"best": 9.0, "worst": -1.0} | dict.fromkeys(HOSTILE, 1.5)
    run = identity_run(
        skills,
        sizes=(3,),
        title=HOSTILE[0],
        notes=HOSTILE,
        facts={HOSTILE[0]: HOSTILE[0]},
        options=Options(protocol="made-up", methods=HOSTILE),
        generated=True,
        citations=(CITATION, Citation(HOSTILE[0], CITATION.bibtex + " ")),
    )
    failed = replace(run.rows[2], failure=Failure(" ".join(HOSTILE)), outcomes=())
    run = replace(run, rows=(*run.rows[:2], failed, *run.rows[3:]))
    folder = tmp_path_factory.mktemp("report")
    write_report(Results(run), out=folder, baseline="best")
    return folder


def compiled(folder, *programs):
    for name in programs:
        arguments = ["-interaction=nonstopmode", "-halt-on-error"] * (name == "pdflatex")
        done = subprocess.run(
            [program(name), *arguments, "report"], cwd=folder, capture_output=True
        )
        assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    log = (folder / "report.log").read_text(encoding="latin-1")
    assert not re.search("Overfull|too large|Missing character", log)
    text = subprocess.check_output([program("pdftotext"), "-layout", "report.pdf", "-"], cwd=folder)
    return text.decode()


@pytest.mark.slow
def test_the_latex_compiles_with_names_as_text(report, tmp_path):
    folder = shutil.copytree(report, tmp_path / "copy")
    text = compiled(folder, "pdflatex", "bibtex", "pdflatex")
    for part in (HOSTILE[0], "[red]", "b & 50%", "=1+1", r"\frac{x", "made-up work", "EER"):
        assert part in text


@pytest.mark.slow
def test_a_long_table_and_any_character_compile(tmp_path):
    letters = "".join(map(chr, range(1, 0x400)))
    notes = tuple(" ".join(letters[start : start + 64]) for start in range(0, 0x400, 64))
    run = without_plots(pose_run({f"grid{k}": 5 + k / 10 for k in range(130)}, n_people=2))
    write_report(Results(run), out=tmp_path)
    tables = tmp_path / "tables.tex"
    text = "\n\n".join(
        [tables.read_text(encoding="utf-8"), r"\raggedright", *map(for_latex, notes)]
    )
    tables.write_text(text, encoding="utf-8")
    assert len(set(re.findall(r"Method \d+", compiled(tmp_path, "pdflatex")))) == 130


def test_the_command_line_chooses_what_the_tables_show(tmp_path):
    run = without_plots(pose_run({"a [a.k=1]": 5, "b": 9}))
    save_run(run, tmp_path / "run")
    choices = [
        "--metric",
        "pitch_mae",
        "--digits",
        3,
        "--label",
        "a [a.k=1]=k = 1",
        "--baseline",
        "b",
    ]
    said = invoke("report", tmp_path / "run", "--out", tmp_path / "out", *choices)
    assert said == f"{tmp_path / 'out' / 'report.html'}\n"
    tables = (tmp_path / "out" / "tables.tex").read_text(encoding="utf-8")
    a, b = (row.outcomes[0].values["pitch_mae"].mean() for row in run.rows)
    assert f"k = 1 & \\textbf{{{a:.3f}}}" in tables
    assert f"${a - b:+.3f}$" in tables
    assert "Yaw" not in tables


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"metrics": ["yaw"]}, "no metric 'yaw'"),
        ({"digits": -1}, "from 0 to 6"),
        ({"labels": {"ldm+lg": "LG"}}, "Did you mean 'ldm.lg.svm'"),
        ({"baseline": "ldm+kl+svm"}, "no measured row"),
        ({"baseline": "Earlier work"}, "no measured row"),
        ({"data": "somewhere"}, "doesn't exist"),
        ({"plugins": ["mine.py"]}, "only needed with --faces"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, choice, message):
    with pytest.raises(InputError, match=message):
        write_report(QUICK, out=tmp_path / "out", **choice)
    assert not (tmp_path / "out").exists()


def test_the_baseline_may_go_by_its_new_label(tmp_path):
    write_report(QUICK, out=tmp_path, labels={"ldm+lg+svm": "Ours"}, baseline="Ours")
    assert "Ours (baseline)" in (tmp_path / "tables.tex").read_text(encoding="utf-8")


def test_a_failure_is_called_one_once():
    failed = replace(QUICK.run.rows[-1], failure=Failure("KeyError: 1"))
    assert "] Failed: KeyError: 1" in Results(replace(QUICK.run, rows=(failed,))).render()


def test_only_an_earlier_reports_own_files_are_replaced(tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    write_folder(tmp_path, {"figures/old.pdf": b"old", "tables.tex": b"old"})
    (tmp_path / "figures" / "mine.pdf").write_bytes(b"mine")
    write_report(QUICK, out=tmp_path)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.pdf"]

    (tmp_path / "references.bib").write_bytes(b"% edited")
    (tmp_path / "mine.html").write_bytes(b"<!doctype html>")
    before = contents()
    for out in (
        tmp_path,
        tmp_path / "mine.html",
        tmp_path / "tables.tex",
        tmp_path / "mine.html" / "x",
    ):
        with pytest.raises(InputError, match=re.escape(str(out))):
            write_report(QUICK, out=out, digits=1)
    assert contents() == before


def test_the_page_can_be_written_alone_and_again(tmp_path):
    first = write_report(QUICK, out=tmp_path / "page.html").read_bytes()
    assert write_report(QUICK, out=tmp_path / "page.html", digits=1).read_bytes() != first
    assert [path.name for path in tmp_path.iterdir()] == ["page.html"]


def test_choices_at_the_edge_of_their_range_are_flagged():
    assert edge_of([10], (1, 10, 100)) == ""
    assert edge_of([1], (100, 1, 10)) == "lowest"
    assert edge_of([100, 10, 100], (1, 10, 100)) == "highest in 2 of 3 splits"
    assert edge_of(["a"], ("a", "b")) == edge_of([True], (False, True)) == ""


@pytest.fixture(scope="module")
def own_run(tmp_path_factory):
    """A real run on pictures of noise, in a folder whose name needs quoting."""
    root = tmp_path_factory.mktemp("own")
    data, rng = root / "it's $mine", np.random.default_rng(0)
    for person in "abc":
        (data / person).mkdir(parents=True)
        for index in range(6):
            noise = rng.integers(0, 256, (64, 64), dtype=np.uint8)
            Image.fromarray(noise).save(data / person / f"{index}.png")
    results = facebench.compare(
        "folder",
        methods=["pixels+rbf+svm"],
        data=data,
        set={"svm.C": 0.5},
        tune={"rbf.gamma": (0.5, 2)},
        train=[3],
        splits=2,
        seed=4,
        jobs=1,
    )
    return results, data


def test_the_command_leaves_out_defaults():
    assert command_of(Options(protocol="orl")) == "facebench compare --protocol orl"
    other = Options(protocol="orl", tuning="test", seed=3)
    assert command_of(other) == "facebench compare --protocol orl --tuning test --seed 3"


def test_the_command_repeats_the_run(own_run, tmp_path, monkeypatch):
    monkeypatch.setattr(Results, "save_plots", lambda *_, **__: [])
    results, _ = own_run
    invoke(
        *shlex.split(command_of(results.run.options))[1:], "--jobs", 1, "--out", tmp_path / "run"
    )
    assert Results(load_run(tmp_path / "run")).records == results.records


def test_faces_appear_only_on_request_and_only_from_the_same_data(own_run, tmp_path, report):
    results, data = own_run
    assert "image/webp" not in (report / "report.html").read_text(encoding="utf-8")
    page = write_report(results, out=tmp_path / "page.html", faces=True).read_text(encoding="utf-8")
    assert "image/webp" in page
    assert "Support share.</strong> The fraction" in page
    assert "Each split trains on a random 3 of the samples of each class" in page

    other = shutil.copytree(data, tmp_path / "other")
    Image.new("L", (64, 64), 7).save(other / "a" / "0.png")
    with pytest.raises(InputError, match="has changed"):
        write_report(results, out=tmp_path / "page.html", faces=True, data=other)


def test_faces_come_from_the_merged_run_that_read_pictures(own_run, tmp_path):
    results = own_run[0]
    from_vectors = Results(replace(results.run, decisions=(Decisions(read_pictures=False),)))
    with pytest.raises(InputError, match="--faces needs pictures or clips, and run 1 used none"):
        write_report(from_vectors, out=tmp_path / "page.html", faces=True)
    page = write_report(from_vectors, results, out=tmp_path / "page.html", faces=True)
    assert "image/webp" in page.read_text(encoding="utf-8")


def test_a_plugin_in_a_runs_folder_runs_only_when_it_is_named(own_run, tmp_path):
    run, plugin, mark = own_run[0].run, tmp_path / "run" / "sent.py", tmp_path / "mark"
    save_run(replace(run, options=replace(run.options, plugins=(str(plugin),))), plugin.parent)
    plugin.write_text(
        "import facebench, pathlib\n"
        f"pathlib.Path({str(mark)!r}).touch()\n"
        "class Sent(facebench.Protocol):\n"
        "    name = 'sent'\n",
        encoding="utf-8",
    )
    write_report(plugin.parent, out=tmp_path / "page.html", faces=True)
    assert not mark.exists()
    invoke("report", plugin.parent, "--out", tmp_path / "page.html", "--faces", "--plugin", plugin)
    assert mark.exists()


def test_hyphens_never_join_into_a_dash():
    assert for_latex("a-b --c ---") == "a-b -{}-c -{}-{}-"
    assert for_latex("1–2") == "1--2"
