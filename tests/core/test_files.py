"""Scratch files and locks."""

import os

import pytest

from facebench import InputError
from facebench import _files as files
from facebench._files import replacing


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
