"""An edit recomputes what depends on it, and nothing else."""

import datetime
import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import make_dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import facebench as fb
import toys
from facebench._execution import sources
from facebench._execution.cache import Cache
from facebench._execution.keys import digest_of, key_of
from facebench.base.protocol import Request
from toys import PICTURES, SMALL_DEMO, Toy, predictions, rows_of, run_process, write_plugin

NOTE = """
def note(name, samples):
    if len(samples) > 16:  # fewer are a probe
        with open(os.environ["CALLS"], "a") as calls:
            calls.write(name + " ")
"""

NOTING = """
class Flat(fb.Representation):
    name = "flat"
    def __init__(self, step: int = 1):
        self.step = step
    def transform(self, X):
        note("flat", X)
        return X.reshape(len(X), -1)[:, :: self.step] / 255

from facebench_methods.kernels.euclidean import Rbf

class Radial(Rbf):
    name = "radial"
    def fingerprint(self):
        return ""
    def pairwise(self, left, right):
        note("radial", left)
        return super().pairwise(left, right)

class Closest(fb.Classifier):
    name = "closest"
    def __init__(self, power: int = 1):
        self.power = power
    def fingerprint(self):
        return ""
    def fit(self, X, y):
        note("closest", X)
        self.labels_ = y
        return self
    def predict(self, X):
        return self.labels_[(X**self.power).argmax(axis=1)]
"""

KERNEL = """
class Mine(fb.Kernel):
    name = "mine"
    def fingerprint(self):
        return ""
    def pairwise(self, left, right):
        {inside}
        return {sign}1 * left @ right.T
"""
NOTING_KERNEL = NOTE + KERNEL.replace("{inside}", "note('mine', left)")

METHOD, ALL = "flat+radial+closest", {"flat", "radial", "closest"}


@pytest.fixture
def noted(tmp_path, monkeypatch):
    """Return the names of the parts that have computed since the last look."""
    calls = tmp_path / "calls"
    calls.touch()
    monkeypatch.setenv("CALLS", str(calls))

    def look():
        names = set(calls.read_text().split())
        calls.write_text("")
        return names

    return look


@pytest.fixture
def noting(tmp_path):
    return write_plugin(tmp_path / "noting.py", NOTE + NOTING)


@pytest.fixture
def computed(empty_cache, noted, noting):
    """Run a comparison, and return the names of the parts that computed."""

    def run(method=METHOD, protocol=None, plugins=(), **options):
        options |= {"jobs": 1, "debug": True, "plugins": [noting, *plugins]}
        run.results = fb.compare(protocol or Toy(), method, **options)
        assert not run.results.failed
        return noted()

    return run


def run_script(script, *paths):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([*map(str, paths), *sys.path])}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_repeat_computes_nothing(computed):
    assert computed() == ALL
    first = predictions(computed.results)
    assert computed() == set()
    assert predictions(computed.results) == first


@pytest.mark.parametrize(
    ("pin", "again"),
    [("closest.power=3", {"closest"}), ("radial.gamma=0.3", {"closest"}), ("flat.step=5", ALL)],
)
@pytest.mark.slow
def test_a_parameter_recomputes_what_follows_it(computed, pin, again):
    computed()
    assert computed(set=[pin]) == again


def test_one_pixel_recomputes_everything(computed):
    computed()
    changed = PICTURES.copy()
    changed[3, 5, 5] ^= 1
    assert computed(protocol=Toy(changed)) == ALL


def test_no_cache_neither_reads_nor_writes(computed, empty_cache):
    computed(cache=False)
    assert not empty_cache.exists()
    computed()
    assert computed(cache=False) == ALL


@pytest.mark.slow
def test_editing_a_plugin_file_recomputes_it_and_nothing_upstream(computed, tmp_path):
    path = write_plugin(tmp_path / "mine.py", NOTING_KERNEL.format(sign="+"))
    computed("flat+mine+closest", plugins=[path])
    before = predictions(computed.results)
    assert computed("flat+mine+closest", plugins=[path]) == set()
    write_plugin(path, NOTING_KERNEL.format(sign="-"))  # as long, and within the same second
    assert computed("flat+mine+closest", plugins=[path]) == {"mine", "closest"}
    assert predictions(computed.results) != before


@pytest.mark.slow
def test_another_plugin_file_that_was_deleted_costs_no_result(computed, tmp_path):
    gone, path = (
        write_plugin(tmp_path / f"{tmp_path.name}_{sign}.py", NOTING_KERNEL.format(sign=sign))
        for sign in "+-"
    )
    fb.registry([gone])
    gone.unlink()
    computed("flat+mine+closest", plugins=[path])
    assert computed("flat+mine+closest", plugins=[path]) == set()


@pytest.mark.slow
def test_editing_any_file_of_a_plugin_package_recomputes_it(empty_cache, tmp_path, noted):
    package = tmp_path / "mine"
    package.mkdir()
    source = NOTING_KERNEL.format(sign="ONE * neighbour.ONE * ")
    write_plugin(package / "__init__.py", "from mine.inner import ONE\nimport neighbour" + source)
    (package / "inner.py").write_text("ONE = 1")
    (tmp_path / "neighbour.py").write_text("ONE = 1")
    script = (
        "import facebench, mine, toys;"
        "facebench.compare(toys.Toy(), [('pca', mine.Mine(), 'nearest')], jobs=1, debug=True)"
    )

    def computed():
        run_script(script, tmp_path)
        return noted()

    assert computed() == {"mine"}
    assert computed() == set()
    (package / "inner.py").write_text("ONE = 1.0")
    assert computed() == {"mine"}
    (tmp_path / "neighbour.py").write_text("ONE = 1.0")
    assert computed() == {"mine"}


@pytest.mark.slow
def test_a_package_edited_after_its_import_bypasses_the_cache(computed, tmp_path, monkeypatch):
    path = write_plugin(tmp_path / "edited_later.py", NOTING_KERNEL.format(sign="+"))
    monkeypatch.syspath_prepend(tmp_path)
    method = [("flat", importlib.import_module("edited_later").Mine(), "closest")]
    computed(method)
    write_plugin(path, NOTING_KERNEL.format(sign="-"))
    assert computed(method) >= {"mine", "closest"}
    assert computed(method) >= {"mine", "closest"}


def test_a_part_with_no_source_file_and_all_after_it_bypass_the_cache(computed):
    cell = {"fb": fb, "os": os, "__name__": "__main__"}
    exec(NOTING_KERNEL.format(sign="+"), cell)
    computed([("flat", cell["Mine"](), "closest")])
    assert computed([("flat", cell["Mine"](), "closest")]) == {"mine", "closest"}


@pytest.mark.parametrize("damage", ["flip", "truncate", "empty"])
@pytest.mark.slow
def test_a_damaged_entry_is_recomputed(computed, empty_cache, damage):
    computed()
    before = predictions(computed.results)
    for path in empty_cache.rglob("*.stage"):
        content = bytearray(path.read_bytes())
        content[-200] ^= 1  # near the end of the value
        path.write_bytes({"flip": content, "truncate": content[:-30], "empty": b""}[damage])
    assert computed() == ALL
    assert predictions(computed.results) == before
    assert computed() == set()


def test_the_cache_keeps_to_its_limit_by_dropping_the_least_recently_used(tmp_path):
    cache = Cache(tmp_path, limit=45_000)
    for age, key in enumerate("abcd"):
        cache.put(key, np.zeros(10_000, "u1"))
        os.utime(tmp_path / f"{key}.stage", (time.time() - 100 + age,) * 2)
    cache.get("a")
    cache.put("e", np.zeros(10_000, "u1"))
    assert sorted(path.stem for path in tmp_path.glob("*.stage")) == ["a", "d", "e"]


def test_a_limit_below_any_entry_costs_only_time(computed, empty_cache, monkeypatch):
    computed("lda+linear+svm", cache=False)
    expected = predictions(computed.results)
    monkeypatch.setenv("FACEBENCH_CACHE_LIMIT", "100B")
    computed("lda+linear+svm")
    assert predictions(computed.results) == expected
    assert not list(empty_cache.rglob("*.stage"))


def test_an_array_in_either_order_comes_back(tmp_path):
    cache, array = Cache(tmp_path, 10**9), np.arange(90_000.0).reshape(300, 300)
    cache.put("key", (array, array.T))
    np.testing.assert_array_equal(cache.get("key"), (array, array.T))


def test_values_that_differ_have_keys_that_differ():
    values = [1, 1.0, True, "1", b"1", (1,), ((1,),), (1, 1), ("1", ""), ("", "1"), None, "None"]
    values += [np.ones(2), np.ones((1, 2)), np.ones(2, "f4"), {"a": 1}, {"a": 2}]
    values += [partial(max, 1), partial(max, 2), partial(min, 1)]
    assert len({digest_of(value) for value in values}) == len(values)
    assert key_of(lambda: 1) is None


WAYS_TO_IMPORT = {
    "importlib": ("import importlib; helper = importlib.import_module('hel' + 'per')", ""),
    "after a semicolon": ("import os; import helper", ""),
    "in a function": ("", "if True: import helper"),
    "a value alone": ("x = 1; from helper import SIGN", "helper = type('', (), {'SIGN': SIGN})"),
    "from a path": (
        "import importlib.util as util",
        "spec = util.spec_from_file_location('any', os.environ['HELPER']);"
        "helper = util.module_from_spec(spec); spec.loader.exec_module(helper)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS_TO_IMPORT)
def test_an_edit_to_what_a_plugin_imports_gives_no_stale_score(empty_cache, tmp_path, way):
    top, inside = WAYS_TO_IMPORT[way]
    source = KERNEL.format(sign="helper.SIGN * ", inside=inside)
    plugin, helper = write_plugin(tmp_path / "mine.py", top + source), tmp_path / "helper.py"
    path = os.pathsep.join([str(tmp_path), *sys.path])

    def yaw_error(sign):
        helper.write_text(f"SIGN = {sign}")
        options = ("--plugin", plugin, "--method=pixels+mine+nearest", "--format=csv", "--jobs=1")
        env = {"PYTHONPATH": path, "HELPER": helper}
        return float(
            rows_of(run_process("compare", *SMALL_DEMO, *options, env=env).stdout)[0]["value"]
        )

    # With the sign turned, the farthest sample answers.
    assert yaw_error("1") < 30 < yaw_error("-1")


LATE_ROWS = """
{top}
class Mine(fb.Representation):
    name = "mine"
    def transform(self, X):
        {inside}
        vectors = X.reshape(len(X), -1) / 255
        vectors[20::2] = vectors[20::2, :: helper.SIGN].copy()  # a probe has fewer rows
        return vectors
"""


@pytest.mark.slow
@pytest.mark.parametrize("way", ["importlib", "in a function", "from a path, at the top"])
def test_an_edit_to_a_helper_counts_even_if_no_probe_shows_it(empty_cache, tmp_path, way):
    top, inside = WAYS_TO_IMPORT.get(way) or ("; ".join(WAYS_TO_IMPORT["from a path"]), "")
    plugin = write_plugin(tmp_path / "mine.py", LATE_ROWS.format(top=top, inside=inside))
    helper = tmp_path / "helper.py"
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]), "HELPER": helper}

    def scores(sign):
        helper.write_text(f"SIGN = {sign}")
        options = ("--plugin", plugin, "--method=mine+linear+nearest", "--format=csv", "--jobs=1")
        return rows_of(run_process("compare", *SMALL_DEMO, *options, env=env).stdout)[0]["value"]

    assert scores("1") != scores("-1")


def test_nothing_is_stored_for_a_helper_that_was_edited_after_its_import(
    computed, tmp_path, monkeypatch
):
    (helper := tmp_path / "helper.py").write_text("SIGN = 1")
    monkeypatch.syspath_prepend(tmp_path)
    source = "from helper import SIGN" + NOTING_KERNEL.format(sign="SIGN * ")
    plugin = write_plugin(tmp_path / "mine.py", source)
    fb.registry([plugin])
    helper.write_text("SIGN = -1")
    for _ in range(2):
        assert "mine" in computed("pixels+mine+nearest", plugins=[plugin])


def test_a_package_has_one_digest_whatever_its_line_ends(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "ends").mkdir()
    digests = []
    for content in (b"a = 1\n", b"a = 1\r\n", b"a = 2\n"):
        (tmp_path / "ends" / "__init__.py").write_bytes(content)
        importlib.invalidate_caches()
        sources.clear_cache()
        digests.append(sources.package_digest("ends"))
    assert digests[0] == digests[1] != digests[2]


def test_the_digest_of_plain_data_is_that_of_the_first_release():
    point = make_dataclass("Point", ["x", "y"])(1, 2.5)
    values = (None, "é", b"1", True, np.float32(2), np.eye(2), Path("a"), {"k": [point]})
    expected = "16ece390153b152c8b63d8de80e4d0dd6290815ea5ee05d43c645accb07a5f03"
    assert digest_of(*values) == expected
    expected = "ac0eafe5bb6a5ce2be6ca30d60343ac39fa28dfc3030baac6cb7e8cbb679c762"
    assert digest_of(datetime.date(2020, 1, 1)) == expected


HOLDERS = {
    "a dataclass": "import dataclasses\n@dataclasses.dataclass\nclass Held:\n    x: int = 1\n",
    "a named tuple": "import typing\nclass Held(typing.NamedTuple):\n    x: int = 1\n",
    "an object inside another": "import types\nclass Inner: pass\n"
    "def Held(): return types.SimpleNamespace(inner=Inner())\n",
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_argument_is_not_remembered_past_an_edit_to_its_class(holder, tmp_path, monkeypatch):
    path = tmp_path / f"{holder.replace(' ', '_')}.py"
    path.write_text(HOLDERS[holder])
    monkeypatch.syspath_prepend(tmp_path)
    held = importlib.import_module(path.stem).Held()
    request = Request(cache=Cache(tmp_path / "cache", 10**6))
    first = request.remember(time.perf_counter_ns, depends=held)
    assert request.remember(time.perf_counter_ns, depends=held) == first
    path.write_text(HOLDERS[holder] + "# edited")
    sources.clear_cache()
    assert request.remember(time.perf_counter_ns, depends=held) != first


PACKAGES = ("facebench", "facebench_methods", "facebench_tasks", "facebench_protocols")

RUN_COPY = """
import json, os, pathlib, facebench, toys
def run():
    results = facebench.compare(
        toys.Toy(), ["ldm+lg+svm", "flat+mine+closest"], plugins={plugins!r}, jobs=1, debug=True
    )
    assert not results.failed
    return toys.predictions(results)["main", "ldm+lg+svm"]
{between}
print(json.dumps(run()))
"""


@pytest.fixture
def copy(tmp_path, empty_cache, noted, noting):
    """A copy of facebench, whose Lie distance and SVM note when they compute."""
    root = tmp_path / "copy"
    for package in PACKAGES:
        shutil.copytree(
            importlib.util.find_spec(package).submodule_search_locations[0], root / package
        )
    shutil.copy(toys.__file__, root)

    def append(path, text="\n"):
        with (root / path).open("a") as file:
            file.write(text)

    spy = "\nimport os" + NOTE + "def spied(self, *a, _f={0}.{1}):\n    note({2!r}, range(99))\n"
    spy += "    return _f(self, *a)\n{0}.{1} = spied\n"
    append("facebench_methods/kernels/lie.py", spy.format("LieGroup", "pairwise", "lg"))
    append("facebench_methods/classifiers/svm.py", spy.format("Svm", "fit", "svm"))
    mine = write_plugin(tmp_path / "mine.py", NOTING_KERNEL.format(sign="+"))

    def run(between=""):
        script = RUN_COPY.format(plugins=[str(noting), str(mine)], between=between)
        run.predicted = json.loads(run_script(script, root))
        return noted()

    run.root, run.append = root, append
    return run


@pytest.mark.slow
def test_an_edit_to_facebench_recomputes_everything(copy, monkeypatch):
    monkeypatch.chdir(copy.root)
    everything = {"lg", "svm", "flat", "mine", "closest"}
    assert copy() == everything
    assert copy() == set()
    copy.append("facebench_methods/angles.py")
    assert copy() == everything

    # The file no longer holds the running code, so nothing that it computes is stored.
    edit = "run(); open('facebench_methods/loops/lie.py', 'a').write('#'); run()"
    assert copy(between=edit) == everything
    assert copy() == everything


def test_results_of_other_vector_instructions_have_other_keys(monkeypatch):
    keys = [key_of(1)]
    for variable in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "OPENBLAS_CORETYPE"):
        monkeypatch.setenv(variable, "another")
        keys.append(key_of(1))
    monkeypatch.setattr(np, "show_config", lambda mode: {"SIMD Extensions": {"found": ["other"]}})
    assert len({*keys, key_of(1)}) == 5
