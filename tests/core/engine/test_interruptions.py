"""After an interruption, the same command resumes and gives the same figures."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from toys import SMALL_DEMO, command, has_ended, heed_signals, run_process, wait_for, write_plugin

pytestmark = pytest.mark.slow
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

PLUGIN = """
from pathlib import Path
HERE = Path({folder!r})

class Counted(fb.Representation):
    name = "counted"
    def transform(self, X):
        with (HERE / "calls").open("a") as calls:
            calls.write("x" if len(X) > 4 else "")  # fewer are a probe
        return X.reshape(len(X), -1) / 255

class Gated(fb.Kernel):
    name = "gated"
    def pairwise(self, left, right):
        (HERE / "waiting").touch()
        while (HERE / "closed").exists():
            time.sleep(0.05)
        return left @ right.T / left.shape[1]
"""


@pytest.fixture
def arguments(tmp_path, empty_cache):
    plugin = write_plugin(tmp_path / "gated.py", PLUGIN.format(folder=str(tmp_path)))
    method = "--method=counted+gated+svm"
    return ["compare", *SMALL_DEMO, "--plugin", plugin, method, "--jobs=1", "--format=csv"]


def undisturbed(cli, arguments):
    return cli(*arguments, "--no-cache", "--debug").out.splitlines()


@posix_only
@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_run_resumes(cli, arguments, tmp_path, how):
    (tmp_path / "closed").touch()
    with_out = [*arguments, "--out", tmp_path / "run"]
    process = subprocess.Popen(
        command(*with_out),
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_signals,
    )
    wait_for((tmp_path / "waiting").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    opened = [Path(file.path) for file in psutil.Process(process.pid).open_files()]
    (arrays,) = (path.with_suffix(".part") for path in opened if path.suffix == ".lock")
    assert arrays.stat().st_mode & 0o777 == 0o700
    (os.killpg if how == "SIGINT" else os.kill)(process.pid, signal.Signals[how])
    _, errors = process.communicate(timeout=60)
    assert process.returncode == {"SIGINT": 130, "SIGTERM": 143, "SIGKILL": -9}[how]
    assert b"Traceback" not in errors
    assert b"leaked" not in errors
    assert not arrays.exists()
    wait_for(lambda: all(map(has_ended, children)))
    assert not (tmp_path / "run").exists()

    (tmp_path / "closed").unlink()
    resumed = run_process(*with_out)
    assert resumed.returncode == 0
    assert (tmp_path / "calls").read_text() == "x"
    assert (tmp_path / "run" / "run.json").exists()
    assert resumed.stdout.splitlines() == undisturbed(cli, arguments)


@posix_only
def test_a_disk_that_takes_no_more_loses_nothing(cli, arguments, tmp_path):
    import resource

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))  # every longer write fails

    with_out = [*arguments, "--out", tmp_path / "run"]
    full = run_process(*with_out, preexec_fn=fill_the_disk, env={"PYTHONDONTWRITEBYTECODE": 1})
    assert full.returncode == 2
    assert "cache in" in full.stderr
    assert "The run can't be written" in full.stderr
    assert "Traceback" not in full.stderr
    assert not list(tmp_path.glob("*run*"))

    again = run_process(*with_out)
    assert again.returncode == 0
    assert full.stdout.splitlines() == again.stdout.splitlines() == undisturbed(cli, arguments)


def test_two_runs_share_a_cache_and_neither_overwrites_the_other(cli, arguments, tmp_path):
    (tmp_path / "closed").touch()
    both = command(*arguments, "--out", tmp_path / "run")
    runs = []
    for _ in range(2):
        runs.append(subprocess.Popen(both, stdout=subprocess.PIPE, encoding="utf-8"))
        wait_for((tmp_path / "waiting").exists)
        (tmp_path / "waiting").unlink()
    (tmp_path / "closed").unlink()
    outputs = [run.communicate(timeout=120)[0].splitlines() for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert outputs == [undisturbed(cli, arguments)] * 2
    assert sorted(path.parent.name for path in tmp_path.glob("*/run.json")) == ["run", "run-2"]
