"""Scratch files, locks and signals, with real processes."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from facebench import InputError
from facebench import _files as files
from facebench._files import replacing
from toys import has_ended, wait_for

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows sends no such signal")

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


@posix_only
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_leaves_no_scratch_of_any_thread(tmp_path, name, status):
    (tmp_path / "old").write_text("whole")
    with subprocess.Popen(
        [sys.executable, "-c", WRITERS, tmp_path],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(getattr(signal, name))
    assert process.returncode == status
    left = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert left | {"busy": "whole"} == {"old": "whole", "busy": "whole"}


@posix_only
@pytest.mark.slow
def test_sigterm_ends_a_comparison_and_its_workers(tmp_path, empty_cache):
    (tmp_path / "stall.py").write_text(STALLS)
    command = [sys.executable, "-m", "facebench", "compare", "--protocol", "demo", "--jobs", "2"]
    command += ["--plugin", "stall.py", "--method", "stall+linear+nearest", "--out", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: (tmp_path / "stalled").exists() or process.poll() is not None)
        assert process.poll() is None, process.stderr.read()
        workers = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        said = process.stderr.read()
    assert process.returncode == 143
    assert workers
    wait_for(lambda: all(map(has_ended, workers)))
    assert list(tmp_path.rglob(".*")) == []
    assert not any(word in said for word in ("Traceback", "died")), said


def test_a_scratch_folder_goes_unless_it_was_renamed(tmp_path):
    with files.scratch_folder(tmp_path / "new") as folder:
        (folder / "a").touch()
    with files.scratch_folder(tmp_path / "new") as folder:
        folder.rename(tmp_path / "new/kept")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["kept"]


def test_a_lock_that_is_never_freed_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SECONDS_TO_LOCK", 0)
    (tmp_path / ".gallery.lock").write_text("1\nanother-machine\n")
    with (
        pytest.raises(InputError, match=r"delete .*\.gallery\.lock"),
        files.locked(tmp_path / "gallery"),
    ):
        pass


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_private_file_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "people.gallery").touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
