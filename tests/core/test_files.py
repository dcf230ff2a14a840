"""Scratch files and locks."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from facebench import InputError
from facebench import _files as files
from facebench._files import replacing

WRITER = """
import os, sys
from pathlib import Path
from facebench._files import replacing, scratch_folder

os.umask(0o022)
path = Path(sys.argv[1])
with replacing(path) as file, scratch_folder(path.parent, private=True) as folder:
    file.write_text("anna and ben")
    (folder / "part").write_text("anna")
    print("writing", flush=True)
    input()
"""


def rewrite(path, text="ben"):
    with replacing(path) as scratch:
        scratch.write_text(text)


@pytest.fixture
def writer(tmp_path):
    """Another process, halfway through replacing a private file."""
    (tmp_path / "people.gallery").touch(0o600)
    command = [sys.executable, "-c", WRITER, tmp_path / "people.gallery"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        yield process
        process.kill()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_what_a_killed_writer_leaves_is_private_and_goes_with_the_next_write(writer, tmp_path):
    writer.send_signal(signal.SIGKILL)
    writer.wait()
    left = [path for path in tmp_path.glob(".*") if path.suffix != ".lock"]
    assert sorted(path.stat().st_mode & 0o777 for path in left) == [0o600, 0o700]
    (tmp_path / ".notes").touch()
    rewrite(tmp_path / "people.gallery")
    assert {path.name for path in tmp_path.iterdir()} == {"people.gallery", ".notes"}


def test_a_live_writer_keeps_its_files_however_old_they_are(writer, tmp_path):
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    rewrite(tmp_path / "people.gallery")
    writer.communicate(b"\n")
    assert writer.returncode == 0
    assert [path.read_text() for path in tmp_path.iterdir()] == ["anna and ben"]


def test_another_machines_file_stays_for_a_day_since_its_lock_may_not_show(tmp_path):
    (foreign := tmp_path / ".facebench-scratch-elsewhere-1.part.gallery").touch()
    rewrite(tmp_path / "people.gallery")
    assert foreign.exists()
    os.utime(foreign, (0, time.time() - 25 * 3600))
    rewrite(tmp_path / "people.gallery")
    assert [path.name for path in tmp_path.iterdir()] == ["people.gallery"]


def test_writers_in_one_folder_leave_each_other_alone(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(rewrite, [tmp_path / str(number) for number in range(100)]))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["ben"] * 100


def test_a_file_system_without_locks_can_be_written(tmp_path, monkeypatch):
    def unsupported(*_, **__):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock.acquire", unsupported)
    rewrite(tmp_path / "people.gallery")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["ben"]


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
