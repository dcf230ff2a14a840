"""Calls in a worker process."""

import ctypes
import importlib
import os
import subprocess
import sys
import threading
import time
from contextlib import nullcontext

import numpy as np
import psutil
import pytest

from facebench._execution.cache import Cache
from facebench._execution.calls import StageError
from facebench._execution.processes import ProcessWorker, start_early
from facebench._execution.stages import Cut, Engine
from facebench._execution.transfer import transfer_folder
from facebench._execution.workers import Pool, Worker
from toys import SMALL_DEMO, has_ended, run_process, wait_for, write_plugin

INTERRUPTS_A_START = """
import os, signal, sys
if "--process-name" in sys.orig_argv:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.kill(os.getpid(), signal.SIGINT)
    os.environ["START"] = "interrupted"
"""

STARTS_A_WORKER = """
import os, signal
from facebench._execution.processes import ProcessWorker

def is_blocked():
    return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

worker = ProcessWorker(None, {})
print(worker.run((os.getenv, "START"), 1).value)
print(worker.run((is_blocked,), 1).value, is_blocked())
worker.stop()
"""

USES_MULTIPROCESSING = """
import multiprocessing
from facebench._execution.processes import ProcessWorker

def busy():
    multiprocessing.kept = multiprocessing.get_context("spawn").Lock()
    child = multiprocessing.Process(target=int)
    child.start()
    child.join()
    return child.exitcode

worker = ProcessWorker(None, {})
print(worker.run((busy,), 1).value)
worker.stop()
"""


@pytest.fixture(scope="module")
def folder():
    with transfer_folder() as made:
        yield made


@pytest.fixture(scope="module")
def worker(folder):
    started = ProcessWorker(None, {}, folder)
    yield started
    started.stop()


def computed(worker, function, array):
    engine = Engine(Pool([worker]), Cache.off())
    return engine.result(engine.stage(function, array)).value


@pytest.mark.parametrize("size", [0, 1, 2**16 - 1, 2**16, 2**17, 2**17 + 1, 3_000_001])
def test_arrays_of_any_size_travel_whole(worker, size):
    array = np.random.default_rng(size).integers(0, 256, size, np.uint8)
    np.testing.assert_array_equal(computed(worker, np.invert, array), 255 - array)


@pytest.mark.parametrize("view", [np.transpose, lambda x: x[::2, ::3]], ids=["fortran", "strided"])
def test_arrays_of_any_layout_travel_whole(worker, view):
    array = view(np.random.default_rng(0).random((500, 300)))
    np.testing.assert_array_equal(computed(worker, np.negative, array), -array)


def test_a_call_may_change_its_input_and_no_file_is_left(worker, folder):
    array = np.ones(100_000)
    result = worker.run((lambda x: np.negative(x, out=x), array), 1).value
    result += 3
    assert (set(array), set(result)) == ({1}, {2})
    assert not list(folder.glob("*.payload"))


def test_a_large_value_is_one_file_which_no_call_can_change_and_which_goes_with_it(worker, folder):
    def scribble(array):
        total = float(array.sum())
        array[:] = 0
        return total

    engine, plain = Engine(Pool([worker]), Cache.off()), np.arange(1e6).reshape(1000, -1)
    made = engine.stage(np.negative, engine.given(plain))
    for rows, columns in ((np.arange(9), None), (np.arange(9), None), ([5, 2], np.array([7, 0]))):
        expected = -plain[rows][:, slice(None) if columns is None else columns].sum()
        assert engine.result(engine.stage(scribble, Cut(made, rows, columns))).value == expected
        assert len(list(folder.glob("*.payload"))) == 1
    np.testing.assert_array_equal(engine.result(made).value, -plain)
    del engine, made
    assert not list(folder.glob("*.payload"))


@pytest.mark.slow
def test_arrays_travel_even_if_no_file_can_be_written(tmp_path):
    worker, array = ProcessWorker(None, {}, tmp_path / "gone"), np.arange(100_000)
    np.testing.assert_array_equal(worker.run((np.negative, array), 1).value, -array)
    worker.stop()


def test_a_closed_pools_worker_starts_no_process(folder, tmp_path):
    pool = Pool([ProcessWorker(None, {}, folder)])
    with pool.borrow(False) as (worker, _):
        pool.close()
        assert isinstance(worker.run((os.mkdir, tmp_path / "ran"), 1), StageError)
    assert not (tmp_path / "ran").exists()


def test_ctrl_c_does_not_wait_for_the_running_calls():
    stopped, started, outcomes = threading.Event(), threading.Barrier(2), []

    class Stoppable(Worker):
        def stop(self):
            stopped.set()

    def work(interrupts):
        started.wait()
        if interrupts:
            raise KeyboardInterrupt
        outcomes.append(stopped.wait(60))

    with pytest.raises(KeyboardInterrupt):
        Engine(Pool([Stoppable(), Stoppable()]), Cache.off()).map(work, [True, False])
    assert outcomes == [True]


@pytest.mark.slow
def test_a_worker_that_has_grown_is_replaced_though_it_lingers_and_the_next_crashes(folder):
    def grow():
        sys.kept = b"x" * 350_000_000
        threading.Thread(target=time.sleep, args=[1000]).start()

    worker = ProcessWorker(60, {}, folder)
    pid = worker.run((os.getpid,), 1).value
    assert worker.run((os.getpid,), 1).value == pid
    worker.run((grow,), 1)
    assert not psutil.pid_exists(pid)
    assert "its worker process crashed" in worker.run((os._exit, 1), 1).message


@pytest.mark.slow
def test_a_crash_or_a_hang_costs_one_call_and_prints_nothing(folder, capfd):
    worker = ProcessWorker(2, {}, folder)
    assert "timed out" in worker.run((time.sleep, 1000), 1).message
    assert "its worker process crashed" in worker.run((lambda: ctypes.string_at(1),), 1).message
    assert "its worker process crashed" in worker.run((os._exit, 0), 1).message
    assert worker.run((abs, -1), 1).value == 1
    worker.stop()
    assert capfd.readouterr().err == ""


@pytest.mark.slow
def test_the_timeout_does_not_count_a_slow_start(folder, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import time; time.sleep(2.5)")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    worker = ProcessWorker(2, {}, folder)
    assert worker.run((abs, -1), 1).value == 1
    worker.stop()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't block a signal")
def test_even_the_first_worker_ignores_ctrl_c_while_it_starts(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTS_A_START)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    done = subprocess.run([sys.executable, "-c", STARTS_A_WORKER], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["interrupted", "False", "False"], "")


@pytest.mark.slow
def test_a_worker_stops_though_a_call_left_a_thread_running(folder):
    worker = ProcessWorker(None, {}, folder)
    pid = worker.run((os.getpid,), 1).value
    worker.run((lambda: threading.Thread(target=time.sleep, args=[1000]).start(),), 1)
    worker.stop()
    assert not psutil.pid_exists(pid)


@pytest.mark.slow
def test_a_call_may_use_multiprocessing_and_leaves_no_warning():
    done = subprocess.run([sys.executable, "-c", USES_MULTIPROCESSING], capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"0", b"")


@pytest.mark.slow
def test_a_worker_takes_over_an_early_process_and_the_others_end(folder):
    def workers():
        children = psutil.Process().children()
        return {child for child in children if "LokyProcess" in " ".join(child.cmdline())}

    before, worker = workers(), ProcessWorker(None, {}, folder)
    with start_early(2, "colorsys"):
        wait_for(lambda: len(workers() - before) == 2)
        early = {process.pid: process for process in workers() - before}
        pid, imported = worker.run((lambda: (os.getpid(), "colorsys" in sys.modules),), 1).value
    assert imported
    assert not has_ended(early.pop(pid))
    assert all(map(has_ended, early.values()))
    worker.stop()


@pytest.mark.slow
def test_workers_inherit_what_a_plugin_file_sets_up(tmp_path):
    source = """
    os.environ["SCALE"] = "2"

    class Scaled(fb.Representation):
        name = "scaled"

        def transform(self, X):
            return X.reshape(len(X), -1) * float(os.environ["SCALE"])
    """
    plugin = write_plugin(tmp_path / "parts.py", source)
    done = run_process("compare", "--method=scaled+linear+nearest", "--plugin", plugin, "--jobs=2")
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_compare_starts_a_worker_on_a_module_that_exists(cli, monkeypatch):
    started = []

    def note(resources, module):
        started.append(importlib.import_module(module))
        return nullcontext()

    monkeypatch.setattr("facebench._execution.resources.Resources.import_ahead", note)
    assert cli("compare", *SMALL_DEMO, "--method=trivial", "--jobs=1").status == 0
    assert len(started) == 1
