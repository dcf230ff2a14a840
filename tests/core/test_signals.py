"""A command that is told to stop, with real processes and signals."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from toys import command, has_ended, heed_signals, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no such signal")

WRITERS = """
import sys, threading, time
from pathlib import Path
from facebench.cli.signals import exit_cleanly_on_signals
from facebench._files import locked, replacing, scratch_folder

home, begun = Path(sys.argv[1]), threading.Barrier(4)

def stall():
    with replacing(home / "old") as file, scratch_folder(home) as folder, locked(home / "old"):
        file.write_text("half")
        (folder / "part").write_text("half")
        begun.wait()
        time.sleep(600)

def churn():
    begun.wait()
    while True:
        with replacing(home / "busy") as file:
            file.write_text("whole")

with exit_cleanly_on_signals(), replacing(home / "new") as file:
    file.write_text("half")
    for job in (stall, churn, churn):
        threading.Thread(target=job).start()
    begun.wait()
    print("ready", flush=True)
    time.sleep(600)
"""

UNNOTICED = """
import signal, sys, threading, time
from facebench.cli.signals import exit_cleanly_on_signals

def receive():
    time.sleep(0.3)  # for the main thread to begin its wait
    signal.raise_signal(signal.Signals[sys.argv[1]])

try:
    with exit_cleanly_on_signals():
        threading.Thread(target=receive).start()
        threading.Event().wait()
except KeyboardInterrupt:
    sys.exit(130)
"""

FORKS = """
import multiprocessing, sys, time
from pathlib import Path
from facebench.cli.signals import exit_cleanly_on_signals
from facebench._files import replacing

def stall():
    begun.set()
    time.sleep(600)

forking = multiprocessing.get_context("fork")
begun = forking.Event()
with exit_cleanly_on_signals(), replacing(Path(sys.argv[1])) as file:
    file.write_text("whole")
    (child := forking.Process(target=stall)).start()
    begun.wait()
    child.terminate()
    child.join()
"""

STALLS = """
import os, time
from pathlib import Path
from facebench import Representation

class Stall(Representation):
    name = "stall"

    def transform(self, X):
        Path(__file__).with_name("stalled").touch()
        time.sleep(600)
"""


@contextmanager
def running(source, argument):
    line = [sys.executable, "-c", source, argument]
    with subprocess.Popen(line, stdout=subprocess.PIPE, preexec_fn=heed_signals) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_leaves_no_scratch_of_any_thread(tmp_path, name, status):
    (tmp_path / "old").write_text("whole")
    with running(WRITERS, tmp_path) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(getattr(signal, name))
        assert process.wait(60) == status
    left = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert left | {"busy": "whole"} == {"old": "whole", "busy": "whole"}


@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129), ("SIGINT", 130)])
def test_a_signal_that_does_not_wake_the_main_thread_still_ends_its_wait(name, status):
    with running(UNNOTICED, name) as process:
        assert process.wait(60) == status


def test_a_forked_child_that_is_terminated_leaves_its_parents_scratch(tmp_path):
    with running(FORKS, tmp_path / "new") as process:
        assert process.wait(60) == 0
    assert (tmp_path / "new").read_text() == "whole"


@pytest.mark.slow
def test_sigterm_ends_a_comparison_and_its_workers(tmp_path, empty_cache):
    (tmp_path / "stall.py").write_text(STALLS)
    line = command("compare", "--protocol", "demo", "--jobs", "2")
    line += ["--plugin", "stall.py", "--method", "stall+linear+nearest", "--out", "run"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: (tmp_path / "stalled").exists() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        workers = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        said = process.stderr.read()
    assert process.returncode == 143
    assert workers
    wait_for(lambda: all(map(has_ended, workers)))
    assert list(tmp_path.rglob(".*")) == []
    assert not any(word in said for word in ("Traceback", "crashed")), said
