"""The run folder, and `facebench check`."""

import json
import shutil

import numpy as np
import pytest

import facebench as fb
from facebench._execution.keys import digest_of
from toys import SMALL_DEMO, Toy, write_plugin

ARGUMENTS = ("compare", *SMALL_DEMO, "--method=pca+rbf+svm", "--set=pca.components=9", "--jobs=1")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "run"
    pins = ["protocol.size=16", "protocol.task=identity"]
    return fb.compare("demo", "pixels+rbf+svm", set=pins, splits=2, jobs=1, out=folder), folder


@pytest.fixture
def report(cli, tmp_path):
    assert cli(*ARGUMENTS, "--pin", tmp_path / "reports" / "demo.json").status == 0
    return tmp_path / "reports" / "demo.json"


def edit(path, change):
    document = json.loads(path.read_text(encoding="utf-8"))
    change(document)
    path.write_text(json.dumps(document), encoding="utf-8")


def test_a_run_opens_whole(saved):
    results, folder = saved
    assert digest_of(fb.load_run(folder)) == digest_of(results.run)
    assert (folder / "results.csv").read_bytes().decode() == results.render("csv")


def test_out_never_overwrites(cli, saved):
    before = (saved[1] / "run.json").read_bytes()
    done = cli(*ARGUMENTS, "--out", saved[1])
    assert (done.status, done.out) == (2, "")
    assert "already holds another run" in done.err
    assert (saved[1] / "run.json").read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda run: (run / "arrays.npz").unlink(), "damaged"),
        (lambda run: (run / "arrays.npz").write_bytes(b"PK"), "damaged"),
        (lambda run: np.savez(run / "arrays.npz", **{"0": np.array([{}])}), "damaged"),
        (lambda run: (run / "run.json").write_text("{"), "damaged"),
        (lambda run: edit(run / "run.json", lambda d: d["header"].pop("rows")), "damaged"),
        (lambda run: edit(run / "run.json", lambda d: d.update(version=99)), "Upgrade"),
        (lambda run: (run / "run.json").unlink(), "is not a run"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(saved, tmp_path, damage, cause):
    damage(shutil.copytree(saved[1], tmp_path / "run"))
    with pytest.raises(fb.InputError, match=cause):
        fb.load_run(tmp_path / "run")


def test_check_passes_on_a_run_and_on_a_report(cli, saved, report):
    done = cli("check", saved[1], report.parent, "--jobs=1")
    assert done.status == 0
    assert done.out.splitlines() == [f"{saved[1]}: ok (3 scores)", f"{report}: ok (4 scores)"]


@pytest.mark.parametrize(("shift", "status"), [(0.1, 0), (0.2, 1)])
def test_a_figure_may_move_within_its_tolerance_only(cli, report, shift, status):
    def move(document):
        (figures,) = document["header"]["figures"]["unseen-people"].values()
        figures["yaw_mae"] += shift
        document["header"]["versions"]["numpy"] = "0.1"

    edit(report, move)
    done = cli("check", report, "--jobs=1")
    assert done.status == status
    assert "yaw_mae" in done.out
    assert "numpy was 0.1" in done.out


def test_update_rewrites_the_report(cli, report):
    before = report.read_text()
    edit(report, lambda document: document["header"].update(fingerprint="other"))
    with pytest.raises(AssertionError, match="the data differ"):
        fb.check(report, jobs=1)
    assert cli("check", report, "--update", "--jobs=1").status == 0
    assert report.read_text() == before


@pytest.mark.slow
def test_check_goes_past_the_cache_and_sees_a_subtly_broken_lg_kernel(cli, tmp_path, monkeypatch):
    path = tmp_path / "lg.json"
    cli("compare", "--set=protocol.size=32", "--method=ldm+lg+svm", "--jobs=1", "--pin", path)
    assert cli("check", path, "--jobs=1").status == 0

    kernel = fb.registry().get(fb.Kernel, "lg")
    prepare = kernel.prepare
    # The last of the 55 columns goes missing.
    monkeypatch.setattr(kernel, "prepare", lambda self, X: prepare(self, X[:, :, :-1]))
    done = cli("check", path, "--jobs=1")
    assert done.status == 1
    assert "DRIFT" in done.out


def test_check_fails_if_the_data_is_missing(cli, report):
    edit(report, lambda document: document["header"].update(options={"protocol": "orl"}))
    done = cli("check", report)
    assert done.status == 2
    assert "orl" in done.err


@pytest.mark.parametrize("command", ["check", "fit --out=new.model", "report --faces --out=page"])
def test_no_plugin_file_runs_until_the_user_names_it(cli, tmp_path, monkeypatch, command):
    source = """
        from facebench_protocols.demo import Demo
        open("ran", "w").close()
        class Mine(Demo):
            name = "mine"
        """
    monkeypatch.chdir(tmp_path)
    plugin = write_plugin(tmp_path / "my protocol.py", source)
    options = {"plugins": plugin, "set": ["protocol.size=16"], "jobs": 1, "out": "run"}
    fb.compare("mine", "pixels+linear+nearest", **options)
    (tmp_path / "ran").unlink()
    done = cli(*command.split(), "run")
    assert done.status == 2
    assert f"--plugin '{plugin}'" in done.err
    with pytest.raises(fb.InputError, match="--plugin"):
        fb.write_report(fb.Results(fb.load_run("run")), faces=True)
    assert not (tmp_path / "ran").exists()
    assert cli(*command.split(), "run", "--plugin", plugin).status == 0


def test_check_judges_only_what_is_both_recorded_and_measured(cli, report):
    def change(document):
        methods = document["header"]["figures"]["unseen-people"]
        (figures,) = methods.values()
        figures["roll_mae"] = figures.pop("yaw_mae")
        methods["old+svm"] = {"pitch_mae": 1.0}

    edit(report, change)
    done = cli("check", report, "--jobs=1")
    assert done.status == 0
    assert sorted(done.out.splitlines()[1:]) == [
        "  not judged: roll_mae is retired",
        "  not judged: unseen-people, old+svm is retired",
        "  not judged: yaw_mae is new",
    ]
    edit(report, lambda d: d["header"].update(figures={"gone": {"old+svm": {"yaw_mae": 1.0}}}))
    assert cli("check", report, "--jobs=1").status == 1


@pytest.mark.parametrize("version", [1, 2])
def test_update_replaces_no_page_that_it_didnt_write(cli, report, version):
    page = report.with_suffix(".md")
    own = page.read_text(encoding="utf-8")
    edit(report, lambda document: document.update(version=version))
    for text in ("My notes", own + "My notes"):
        page.write_text(text, encoding="utf-8")
        done = cli("check", report, "--update", "--jobs=1")
        assert (done.status, page.read_text(encoding="utf-8")) == (2, text)
        assert str(page) in done.err
    page.write_text(own, encoding="utf-8")
    assert cli("check", report, "--update", "--jobs=1").status == 0


def test_check_repeats_the_recorded_splits_and_not_todays(saved, monkeypatch):
    monkeypatch.setattr(
        "facebench.datasets.splits.generators",
        lambda seed, splits: [np.random.default_rng([7, index]) for index in range(splits)],
    )
    (verdict,) = fb.check(saved[1], jobs=1)
    assert not verdict.moved


def test_a_run_of_python_objects_cant_be_checked(tmp_path):
    pixels = fb.registry().make(fb.Representation, "pixels")
    fb.compare(Toy(), [(pixels, "linear", "nearest")], jobs=1, out=tmp_path / "run")
    with pytest.raises(fb.InputError, match="objects in Python"):
        fb.check(tmp_path / "run")


@pytest.mark.slow
def test_check_names_a_recorded_failure_and_repeats_no_hang_without_a_limit(cli, report):
    def fail(status):
        def change(document):
            methods = document["header"]["figures"]["unseen-people"]
            methods.update(dict.fromkeys(methods, status))

        edit(report, change)

    fail("failed: no luck")
    done = cli("check", report, "--jobs=1")
    assert done.status == 1
    assert done.out.splitlines()[1:] == [
        "  unseen-people, pca+rbf+svm [pca.components=9]: recorded as failed: no luck"
    ]
    fail("timed out: a step ran for more than 3 s")
    assert "Give --timeout" in cli("check", report).err
    assert cli("check", report, "--timeout=60", "--update", "--jobs=1").status == 0


def test_a_reports_paths_hold_when_its_folder_is_a_link(report, tmp_path):
    from facebench.api.pinning import read_report

    edit(report, lambda document: document["header"]["options"].update(data="../photos"))
    (tmp_path / "project").mkdir()
    try:
        (tmp_path / "project" / "reports").symlink_to(report.parent)
    except OSError:
        pytest.skip("this account can't make links")
    options = read_report(tmp_path / "project" / "reports" / report.name).options
    assert options.data == str(tmp_path / "project" / "photos")


@pytest.mark.parametrize("command", ["compare --out", "compare --pin", "fit --method=fusion --out"])
def test_a_place_that_cant_be_written_is_refused_before_any_work(cli, tmp_path, command):
    (tmp_path / "file").touch()
    done = cli(*command.split(), tmp_path / "file" / "new.json", "--protocol=ar")
    assert done.status == 2
    assert "can't be written" in done.err
