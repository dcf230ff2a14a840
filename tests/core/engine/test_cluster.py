"""A real dask scheduler with two worker processes, on loopback."""

import importlib
import json
import os
import socket
import subprocess
import sys
import time

import cloudpickle
import numpy as np
import pytest

import facebench as fb
from facebench._execution.resources import Resources, open_engine
from facebench._execution.stages import Cut
from toys import Toy, predictions, statuses, write_plugin

distributed = pytest.importorskip("distributed", reason="needs the extra `cluster`")

pytestmark = pytest.mark.slow

METHODS = ["lbp+linear+svm", "lda+rbf+svm", "ldm+lg+svm"]
ROWS = range(990, 1000)
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")

MARTYR = """
class Martyr(fb.Kernel):
    name = "martyr"
    def pairwise(self, left, right):
        if os.path.exists({fuse!r}):
            os.remove({fuse!r})
            import psutil
            psutil.Process().kill()
        return left @ right.T / left.shape[1]
"""
WAITING = """
def pulse():
    open({pulse!r}, "w").close()

class Sound(fb.Kernel):
    name = "sound"
    def __init__(self, number: int = 0):
        self.number = number
    def pairwise(self, left, right):
        time.sleep(0.5)
        return left @ right.T

class Stuck(Sound):
    name = "stuck"
    def pairwise(self, left, right):
        {wait}
"""
PLAIN = "class Plain(fb.Kernel):\n    def pairwise(self, a, b):\n        return {}a @ b.T\n"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The workers see neither this process's cache nor its data."""
    home = tmp_path_factory.mktemp("cluster")
    write_plugin(home / "outdated.py", PLAIN.format("-"))
    env = {key: value for key, value in os.environ.items() if not key.startswith("FACEBENCH")}
    env["PYTHONPATH"] = os.pathsep.join([str(home), env.get("PYTHONPATH", "")])

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK, "--scheduler-file", "s.json"]
        return subprocess.Popen(line, cwd=home, env=env, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0")]
    processes += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=home / "s.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads((home / "s.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_worker_that_lacks_a_plugin_or_has_another_version_says_so(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    methods = {"sound": METHODS[0]}
    for name in ("only_here", "outdated"):
        write_plugin(tmp_path / f"{name}.py", PLAIN.format(""))
        methods[name] = ("pixels", importlib.import_module(name).Plain(), "nearest")
    found = statuses(fb.compare(Toy(), methods, scheduler=cluster[0], cache=False))
    assert found["sound"] == "ok"
    assert "a worker lacks the package only_here" in found["only_here"]
    assert "a worker has another version of outdated" in found["outdated"]


@pytest.mark.parametrize("wait", ["time.sleep(600)", "while True: pulse()"])
def test_only_the_slow_step_times_out_with_more_jobs_than_workers(cluster, tmp_path, wait):
    """Each sound kernel takes 1 s of the 3 s allowed, and ten of them queue for two workers."""
    pulse = tmp_path / "pulse"
    plugin = write_plugin(tmp_path / "waits.py", WAITING.format(wait=wait, pulse=str(pulse)))
    parts = fb.registry([plugin])
    slow, quick = parts.get(fb.Kernel, "stuck"), parts.get(fb.Kernel, "sound")
    stuck = {f"stuck {n}": ("pixels", slow(n), "nearest") for n in range(2)}
    sound = {f"sound {n}": ("pixels", quick(n), "nearest") for n in range(10)}
    options = {"plugins": plugin, "scheduler": cluster[0], "jobs": 12, "cache": False}
    fb.compare(Toy(), dict(list(sound.items())[:2]), **options)  # the workers compile their loops
    found = statuses(fb.compare(Toy(), stuck | sound, timeout=3, **options))
    late = "timed out: a step ran for more than 3 s"
    assert found == dict.fromkeys(stuck, late) | dict.fromkeys(sound, "ok")

    pulse.unlink(missing_ok=True)
    time.sleep(0.5)
    assert not pulse.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs the C library's sleep")
def test_a_step_that_freezes_its_worker_times_out(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("facebench._execution.cluster._SECONDS_TO_REPORT", 1)
    wait = "import ctypes; ctypes.PyDLL(None).sleep(6)"  # which keeps the interpreter's lock
    plugin = write_plugin(tmp_path / "waits.py", WAITING.format(wait=wait, pulse=""))
    options = {"plugins": plugin, "scheduler": cluster[0], "timeout": 1, "cache": False}
    results = fb.compare(Toy(), "pixels+stuck+nearest", **options)
    assert list(statuses(results).values()) == ["timed out: a step ran for more than 1 s"]


def test_a_large_value_is_sent_once_and_no_call_can_change_it(cluster, monkeypatch):
    def scribble(array):
        total = float(array.sum())
        array[:] = 0
        return total

    def counting(client, task, *inputs, **options):
        sent.append(len(cloudpickle.dumps(task)))
        return submit(client, task, *inputs, **options)

    values, sent, submit = np.arange(1e6).reshape(1000, -1), [], distributed.Client.submit
    monkeypatch.setattr(distributed.Client, "submit", counting)
    with open_engine(Resources(scheduler=cluster[0], use_cache=False), [], False) as engine:
        whole = engine.given(values)
        stages = [engine.stage(scribble, Cut(whole, np.arange(n))) for n in ROWS]
        totals = [result.value for result in engine.results(stages)]
        twice = engine.stage(np.negative, engine.stage(np.negative, whole))
        np.testing.assert_array_equal(engine.result(twice).value, values)
    assert totals == [values[:n].sum() for n in ROWS]
    assert values.nbytes < sum(sent) < 1.1 * values.nbytes


def test_the_cluster_predicts_as_a_local_run_even_if_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster
    fuse = tmp_path / "fuse"
    plugin = write_plugin(tmp_path / "martyr.py", MARTYR.format(fuse=str(fuse)))
    methods = [METHODS[0], "pca+martyr+svm", *METHODS[1:]]
    options = {"methods": methods, "plugins": plugin, "cache": False}
    local = fb.compare(Toy(), jobs=1, debug=True, **options)
    assert not local.failed
    assert predictions(fb.compare(Toy(), scheduler=address, **options)) == predictions(local)

    fuse.touch()
    assert predictions(fb.compare(Toy(), scheduler=address, **options)) == predictions(local)
    assert sorted(worker.poll() is None for worker in workers) == [False, True]


def test_a_scheduler_that_isnt_there_is_bad_input(monkeypatch):
    monkeypatch.setattr("facebench._execution.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(fb.InputError, match="No dask scheduler answers"):
            fb.compare(Toy(), METHODS[0], scheduler=address)
