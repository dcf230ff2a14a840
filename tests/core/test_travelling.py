"""A run on another machine, where only its folder and the pictures are."""

import html
import re
import shlex
import shutil
import zipfile
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.svm import SVC

import facebench as fb
from facebench._execution.keys import digest_of
from facebench.datasets import read_manifest
from facebench.pipeline.parameters import join_values, split_assignments
from facebench.report.command import repeat_step
from facebench.results.run import Options
from facebench.results.store import save_run
from facebench_protocols import Arrays
from facebench_protocols.demo import Demo
from made_up_runs import HOSTILE, identity_run
from toys import PEOPLE, PICTURES, write_plugin

AWKWARD = 'it\'s "my" $run, 1=2 & <more> é'
PLUGIN = """
    class Rows(fb.Representation):
        name = "rows"

        def __init__(self, remark: str = "", step: int | float = 1):
            self.remark, self.step = remark, step

        def transform(self, X):
            step = len(self.remark) % 3 + (2 if isinstance(self.step, float) else 1)
            return X[:, ::step].reshape(len(X), -1).astype(float)
    """


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr(fb.Results, "save_plots", lambda *_, **__: [])
    monkeypatch.setattr("facebench.report.chapter.plots_of", lambda *_: [])


def write_pictures(folder):
    names = [f"{person}/{index}.png" for index, person in enumerate(PEOPLE)]
    for name, picture in zip(names, PICTURES, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / name)
    return names


def write_table(path, rows):
    cells = (('"' + str(cell).replace('"', '""') + '"' for cell in row) for row in rows)
    path.write_text("".join(",".join(row) + "\n" for row in cells), encoding="utf-8")
    return path


def make_run(home, protocol="manifest", start="photos/", **more):
    paths = [start + name for name in write_pictures(home / "photos")]
    rows = [("path", "label", "site, name"), *zip(paths, PEOPLE, ["x", "y"] * 30, strict=True)]
    method = "rows+linear+nearest"
    if protocol == "pairs":
        same = [(paths[k], paths[k + 1], 1) for k in range(0, 60, 2)]
        others = [(paths[k], paths[k + 10], 0) for k in range(50) if k % 20 < 10]
        rows, method = [("left", "right", "same"), *same, *others], "rows+cosine"
    return fb.compare(
        protocol,
        method,
        data=write_table(home / "list.csv", rows),
        plugins=write_plugin(home / "mine.py", PLUGIN),
        set={
            "protocol.crop": "none",
            "protocol.size": 16,
            "rows.remark": ' a,"b"',
            "rows.step": 1.0,
        },
        splits=2,
        seed=3,
        jobs=1,
        out=home / "run",
        **more,
    )


def commands_on(page):
    blocks = re.findall(r"<pre[^>]*>(facebench .*?)</pre>", page.read_text("utf-8"), re.DOTALL)
    return [shlex.split(html.unescape(block))[1:] for block in blocks]


def assert_repeats(cli, command, results, pictures=".."):
    command = [word.replace("PICTURES", pictures) for word in command]
    done = cli(*command, "--jobs=1", "--format=csv")
    assert done.out == results.render("csv"), done.err


@pytest.mark.slow
def test_the_pages_command_repeats_its_run(cli, tmp_path, monkeypatch):
    results = make_run(tmp_path / AWKWARD, by=["site, name"], degrade={"blur": [0.5, 2]})
    assert cli("report", tmp_path / AWKWARD / "run", "--out", tmp_path / "page.html").status == 0
    command = commands_on(tmp_path / "page.html")[0]
    assert {"--by", "--degrade"} < set(command)
    monkeypatch.chdir(tmp_path / AWKWARD / "run")
    assert_repeats(cli, command, results)


@pytest.mark.slow
def test_the_command_takes_the_copy_of_a_file_that_was_edited_since(cli, tmp_path, monkeypatch):
    results = make_run(tmp_path)
    table = tmp_path / "list.csv"
    table.write_text(table.read_text("utf-8").replace('"a"', '"b"'), "utf-8")
    write_plugin(tmp_path / "mine.py", "raise SystemExit")
    page = fb.write_report(results, out=tmp_path / "page.html")
    monkeypatch.chdir(tmp_path / "run")
    assert_repeats(cli, commands_on(page)[0], results)
    # `check` is there to see such an edit.
    done = cli("check", tmp_path / "run", "--plugin", tmp_path / "run/inputs/mine.py", "--jobs=1")
    assert "the data differ" in done.out


@pytest.mark.slow
@pytest.mark.parametrize(("protocol", "absolute"), [("manifest", True), ("pairs", False)])
def test_a_colleague_needs_only_the_run_and_the_pictures(
    cli, tmp_path, monkeypatch, protocol, absolute
):
    home, pictures, run = tmp_path / "home", tmp_path / AWKWARD, tmp_path / "received"
    results = make_run(home, protocol, f"{home}/photos/" if absolute else "photos/")
    (home / "photos").rename(pictures)
    (home / "run").rename(run)
    shutil.rmtree(home)
    plugin = run / "inputs" / "mine.py"

    refused = cli("check", run, "--data", pictures)
    assert refused.status == 2
    assert f"--plugin {plugin}" in refused.err
    assert cli("check", run, "--plugin", plugin).err == (
        f"Error: The run's pictures were in {home}, which isn't there. "
        "Give their place as --data.\n"
    )
    where = ("--data", pictures, "--plugin", plugin)
    checked = cli("check", run, *where, "--jobs=1")
    assert (checked.status, len(checked.out.splitlines())) == (0, 1), checked.err
    fitted = cli("fit", run, *where, "--jobs=1", "--out", tmp_path / "model")
    assert fitted.status == 0, fitted.err
    assert cli("report", run, "--faces", *where, "--out", tmp_path / "page.html").status == 0
    assert "contains faces" in (tmp_path / "page.html").read_text("utf-8")

    assert tmp_path.name not in (tmp_path / "page.html").read_text("utf-8")
    (command,) = commands_on(tmp_path / "page.html")
    pictures.rename(tmp_path / "faces")
    monkeypatch.chdir(run)
    assert_repeats(cli, command, results, "../faces")


def test_a_command_for_another_machine_names_no_path_of_this_one(tmp_path):
    gone = str(tmp_path / "gone")
    options = Options(protocol="folder", data=gone, embeddings={"mine": f"{gone}.npz"})
    step = repeat_step(identity_run(options=options))
    assert step.command == "facebench compare --protocol folder --data DATA --embeddings mine=FILE"


def test_a_pinned_report_finds_its_pictures_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = zip(write_pictures(tmp_path / "photos"), PEOPLE, strict=True)
    (tmp_path / "lists").mkdir()
    table = write_table(tmp_path / "lists" / "list.csv", [("path", "label"), *rows])
    values = {"protocol.crop": "none", "protocol.size": 16, "protocol.pictures": "photos"}
    options = {"data": table, "set": values, "splits": 2, "jobs": 1, "pin": "reports/a.json"}
    fb.compare("manifest", "pixels+linear+nearest", **options)
    assert "protocol.pictures=../photos" in (tmp_path / "reports" / "a.md").read_text("utf-8")
    monkeypatch.chdir("lists")
    assert fb.check("../reports/a.json", jobs=1)[0].passed


@pytest.mark.parametrize("given", ["new/photos", "new"])
@pytest.mark.parametrize(
    "start", ["photos/", "../Photos/", "/gone/work/photos/", "C:\\Users\\me\\photos\\", "{old}/"]
)
def test_the_pictures_folder_stands_for_any_that_the_paths_share(tmp_path, start, given):
    names = write_pictures(tmp_path / "new" / "photos")
    write_pictures(tmp_path / "photos")
    rows = [(start.format(old=tmp_path / "photos") + name,) for name in names]
    table = write_table(tmp_path / "list.csv", [("path",), *rows])
    found = read_manifest(table, pictures=tmp_path / given).paths
    assert found == tuple(tmp_path / "new" / "photos" / name for name in names)


@pytest.mark.slow
def test_files_of_one_name_each_get_a_copy(tmp_path):
    plugins = [tmp_path / "a" / "mine.py", tmp_path / "b" / "Mine.py"]
    for plugin, name in zip(plugins, ("rows", "lines"), strict=True):
        plugin.parent.mkdir()
        write_plugin(plugin, PLUGIN.replace('"rows"', f'"{name}"'))
    options = {"set": "protocol.size=16", "jobs": 1, "out": tmp_path / "run"}
    fb.compare("demo", "rows+linear+nearest", plugins=plugins, **options)
    for plugin, copy in zip(plugins, ("inputs/mine.py", "inputs-2/Mine.py"), strict=True):
        assert (tmp_path / "run" / copy).read_bytes() == plugin.read_bytes()


class Altered(Demo):
    """It inherits the name "demo", which would run other code."""


@pytest.mark.parametrize(
    ("protocol", "methods", "said"),
    [
        (Arrays(PICTURES, PEOPLE, crop="none"), "pixels+linear+nearest", "only that program"),
        (Altered(size=16), "pixels+linear+nearest", "only that program"),
        (Demo(size=16, task="identity"), [("pixels", SVC())], "facebench check does"),
        (Demo(size=16), {"k=1": "pixels+linear+nearest"}, "facebench check does"),
    ],
)
def test_a_run_of_python_objects_prints_no_command(tmp_path, protocol, methods, said):
    fb.compare(protocol, methods, jobs=1, out=tmp_path / "run", pin=tmp_path / "pin.json")
    for page in fb.write_report(tmp_path / "run", out=tmp_path / "page.html"), tmp_path / "pin.md":
        assert said in page.read_text("utf-8")
        assert "facebench compare" not in page.read_text("utf-8")
    if "check" in said:
        assert fb.check(tmp_path / "run", jobs=1)[0].passed


def test_arrays_cannot_be_loaded_again_and_the_error_says_why(tmp_path):
    run = save_run(identity_run(protocol_is_object=True), tmp_path / "run")
    with pytest.raises(fb.InputError, match="data came from objects in Python"):
        fb.check(run)
    with pytest.raises(fb.InputError, match="data came from objects in Python"):
        fb.write_report(run, out=tmp_path / "page.html", faces=True)


def test_a_registered_protocols_instance_has_a_command(cli):
    results = fb.compare(Demo(size=16), "pixels+linear+nearest", jobs=1)
    step = repeat_step(results.run)
    assert_repeats(cli, shlex.split(step.command)[1:], results)


@given(st.lists(st.text(' ,"=a\n'), min_size=1, max_size=3))
def test_set_reads_any_text_as_the_command_writes_it(values):
    assert split_assignments(f"a.b={join_values(values)}") == [("a.b", values)]


def test_arrays_are_named_by_what_they_hold(tmp_path):
    run = identity_run()
    folder = save_run(run, tmp_path / "run")
    assert fb.load_run(folder / "run.json").title == run.title
    with np.load(folder / "arrays.npz") as arrays:
        np.testing.assert_array_equal(arrays["target"], run.target)
        test, predicted = (
            run.settings[1].splits[2].test,
            run.rows[1].outcomes[3].columns["predicted"],
        )
        np.testing.assert_array_equal(arrays["settings/train5/splits/2/test"], test)
        np.testing.assert_array_equal(
            arrays["rows/train3/b+svm/outcomes/3/columns/predicted"], predicted
        )


def test_no_text_of_a_user_makes_an_unsafe_or_clashing_array_name(tmp_path):
    texts = [*HOSTILE, "../../up", "/", "", "..", "a", "A", "a~2", "a.npy", "a/b", "a b", "a\0b"]
    texts += ["$array", "nul", "C:\\x", "x" * 500, "x" * 501]
    run = identity_run(dict.fromkeys(texts, 1.0), sizes=(3,), n_splits=1)
    run = replace(run, columns={text: np.arange(120) + k for k, text in enumerate(texts)})
    folder = save_run(run, tmp_path / "run")
    opened = fb.load_run(folder)
    assert digest_of(opened.columns, opened.rows) == digest_of(run.columns, run.rows)
    with zipfile.ZipFile(folder / "arrays.npz") as archive:
        names = archive.namelist()
    assert len({name.casefold() for name in names}) == len(names)
    for path in map(PureWindowsPath, names):
        assert not path.anchor
        assert all(re.fullmatch(r"(?!\.|nul\b)[\w+=.~-]{1,100}", part) for part in path.parts)
