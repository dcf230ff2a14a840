"""A faulty method or plugin marks its own row, and the rest finish."""

import sys
from dataclasses import replace

import pytest

import facebench as fb
from toys import SMALL_DEMO, Toy, predictions, rows_of, run_process, statuses, write_plugin

FAULTS = """
class Flat(fb.Representation):
    def transform(self, X):
        return X.reshape(len(X), -1) / 255

class Raises(Flat):
    name = "raises"
    def transform(self, X):
        raise RuntimeError("no luck")

class Exits(Flat):
    name = "exits"
    def transform(self, X):
        raise SystemExit(3)

class Nan(Flat):
    name = "nan"
    def transform(self, X):
        return super().transform(X) * np.nan

class Short(Flat):
    name = "short"
    def transform(self, X):
        return super().transform(X)[1:]

class Dies(Flat):
    name = "dies"
    def transform(self, X):
        os._exit(1)

class Hangs(Flat):
    name = "hangs"
    def transform(self, X):
        return 9 ** 9 ** 99  # it holds the interpreter's lock, too

class Vandal(Flat):
    name = "vandal"
    def transform(self, X):
        print("noise")
        os.write(1, b"more noise")
        X[:] = 0
        return super().transform(X)

class Lopsided(fb.Kernel):
    name = "lopsided"
    def pairwise(self, left, right):
        return right @ left.T

class Invents(fb.Classifier):
    name = "invents"
    def fit(self, X, y):
        return self
    def predict(self, X):
        return np.full(len(X), "nobody")
"""

SOUND = "pixels+linear+nearest"
CAUSES = {
    "raises+linear+svm": "RuntimeError: no luck",
    "exits+linear+svm": "SystemExit",
    "nan+linear+svm": "nan returned NaN",
    "short+linear+svm": "short returned shape (59, 1024); expected (60, 1024)",
    "pixels+lopsided+svm": "lopsided returned shape",
    "pixels+linear+invents": "a label that it was not trained on",
    "dies+linear+svm": "its worker process crashed",
}


@pytest.fixture
def faults(tmp_path):
    return write_plugin(tmp_path / "faults.py", FAULTS)


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_each_fault_marks_its_own_row(faults, jobs):
    methods = [*CAUSES, "vandal+linear+nearest", SOUND]
    results = fb.compare(Toy(), methods, plugins=faults, jobs=jobs, cache=False)
    for method, cause in CAUSES.items():
        assert cause in statuses(results)[method]
    alone = predictions(fb.compare(Toy(), SOUND, jobs=1, cache=False))
    assert predictions(results)["main", SOUND] == alone["main", SOUND]


@pytest.mark.slow
def test_a_method_past_the_timeout_marks_its_own_row(faults):
    results = fb.compare(Toy(), ["hangs+linear+svm", SOUND], plugins=faults, jobs=1, timeout=3)
    assert statuses(results) == {
        "hangs+linear+svm": "timed out: a step ran for more than 3 s",
        SOUND: "ok",
    }


@pytest.mark.slow
def test_a_failed_row_gives_status_1_and_standard_output_holds_only_results(faults):
    methods = [f"--method={name}+linear+nearest" for name in ("raises", "vandal", "pixels")]
    done = run_process("compare", *SMALL_DEMO, "--plugin", faults, *methods, "--format=csv")
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "noise" not in done.stdout
    assert {row["status"] for row in rows_of(done.stdout)} == {
        "ok",
        "failed: RuntimeError: no luck",
    }


def test_debug_shows_the_traceback(cli, faults):
    method = "--method=raises+linear+nearest"
    done = cli("compare", *SMALL_DEMO, "--plugin", faults, method, "--debug", "--jobs=1")
    assert 'raise RuntimeError("no luck")' in done.err


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a one-file distribution, as pip would."""

    def write(name, source):
        write_plugin(tmp_path / f"{name}.py", source)
        info = tmp_path / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[facebench]\nplugin = {name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, name, raising=False)

    from facebench.registry import _installed

    _installed.cache_clear()
    yield write
    _installed.cache_clear()


def test_a_plugin_that_fails_to_import_is_listed_and_all_else_works(cli, install):
    install("broken", "import a_package_that_is_missing")
    listed = cli("list")
    assert listed.status == 0
    assert "broken" in listed.out
    assert "a_package_that_is_missing" in listed.out
    assert cli("compare", *SMALL_DEMO, "--method", SOUND, "--jobs=1").status == 0


WITH_DEFAULTS = """
from facebench_protocols.demo import Demo

class Mine(Demo):
    name = "{name}"

@fb.hookimpl
def facebench_defaults():
    return dict(protocol="{name}", detector="{name}-detector")
"""


@pytest.mark.parametrize("package", ["acme", "zeta"])
def test_a_packages_defaults_replace_the_built_in_ones_and_a_files_replace_both(
    install, tmp_path, package
):
    install(package, WITH_DEFAULTS.format(name="installed"))
    file = write_plugin(tmp_path / "mine.py", WITH_DEFAULTS.format(name="mine"))
    assert fb.registry().default("detector") == "installed-detector"
    assert fb.registry([file]).default("detector") == "mine-detector"
    assert fb.registry([file]).default("tracker") == "kalman"
    results = fb.compare(methods="trivial", plugins=file, splits=1, jobs=1, debug=True)
    assert results.run.options.protocol == "mine"


def test_two_plugins_with_one_name_are_an_error_that_names_both(cli, install):
    for name in ("first", "second"):
        install(name, "class Twin(fb.Representation):\n    name = 'twin'")
    for arguments in (["list"], ["compare", *SMALL_DEMO, "--method=twin+linear+svm"]):
        done = cli(*arguments)
        assert done.status == 2
        assert "'twin' is claimed by first and second" in done.err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def f(:", "SyntaxError"),
        ("x = 1", "offers no part"),
        ("class A(fb.Kernel):\n    name = 'a+b'", "needs a `name`"),
    ],
)
def test_a_bad_plugin_file_is_refused_with_its_name(cli, tmp_path, source, cause):
    done = cli("compare", "--plugin", write_plugin(tmp_path / "mine.py", source))
    assert done.status == 2
    assert "mine.py" in done.err
    assert cause in done.err


EARLY_FAULTS = """
class Unborn(fb.Representation):
    name = "unborn"
    def __init__(self):
        raise KeyError("weights")

class Fussy(fb.Representation):
    name = "fussy"
    def check(self):
        raise KeyError("weights")

class Unbuilt(fb.Recipe):
    name = "unbuilt"
    def build(self, task, kind):
        raise KeyError("weights")

class Untabled(fb.Protocol):
    name = "untabled"
    task = "identity"
    def tables(self, task, kind):
        raise KeyError("weights")
"""


@pytest.mark.parametrize(
    ("option", "culprit"),
    [
        ("--method=unborn+linear+svm", "The constructor of unborn"),
        ("--method=fussy+linear+svm", "Setting the parameters of fussy+linear+svm"),
        ("--method=unbuilt", "Building unbuilt"),
        ("--protocol=untabled", "Laying out the tables of untabled"),
    ],
)
def test_a_plugin_that_raises_before_the_run_is_named(cli, tmp_path, option, culprit):
    done = cli("compare", "--plugin", write_plugin(tmp_path / "early.py", EARLY_FAULTS), option)
    assert (done.status, done.err) == (2, f"Error: {culprit} failed: KeyError: 'weights'\n")


def test_the_grid_goes_on_without_a_part_that_cant_be_made(cli, tmp_path):
    plugin = write_plugin(tmp_path / "early.py", EARLY_FAULTS)
    grid = ("--kernel=linear", "--classifier=svm", "--dry-run")
    done = cli("compare", *SMALL_DEMO, "--plugin", plugin, *grid)
    assert "pixels+linear+svm" in done.out
    assert "The constructor of unborn failed" in done.err
    assert "fussy+linear+svm failed" in done.err


def test_a_fingerprint_that_raises_marks_its_own_row():
    class Lost(fb.registry().get(fb.Representation, "pixels")):
        def fingerprint(self):
            raise KeyError("weights")

    methods = {"lost": (Lost(), "linear", "nearest"), "sound": SOUND}
    Lost.__qualname__ = "Lost"  # a local class has no key, and so needs no fingerprint
    assert statuses(fb.compare(Toy(), methods, jobs=1, debug=True)) == {
        "lost": "failed: KeyError: 'weights'",
        "sound": "ok",
    }


@pytest.mark.parametrize(
    ("values", "status"),
    [
        (lambda *_: [1.0], "failed: the metric odd returned shape (1,); expected (24,)"),
        (lambda *_: {}["rank"], "failed: the metric odd failed: KeyError: 'rank'"),
    ],
)
def test_a_faulty_metric_marks_the_row(values, status):
    class Odd(Toy):
        def load(self, request):
            odd = fb.Measure(name="odd", label="Odd", values=values)
            return replace(super().load(request), metrics=(odd,))

    assert statuses(fb.compare(Odd(), SOUND, jobs=1)) == {SOUND: status}


def test_a_protocols_faulty_plot_costs_no_measurement(caplog):
    class Unplotted(Toy):
        def figures(self, experiment, run):
            raise KeyError("colour")

    assert statuses(fb.compare(Unplotted(), SOUND, jobs=1)) == {SOUND: "ok"}
    assert "plots of toy are left out: KeyError: 'colour'" in caplog.text
