"""A result never comes from the cache after a change to the files that it read."""

import os
import shutil

import numpy as np
import pytest
from PIL import Image

from toys import SMALL_DEMO, write_plugin

pytestmark = pytest.mark.usefixtures("empty_cache")

NAMES_A_FOLDER = """
from pathlib import Path

class Naming(fb.Representation):
    name = "naming"

    def __init__(self, folder: str = ""):
        self.folder = folder

    def transform(self, X):
        with Path(__file__).with_name("calls").open("a") as calls:
            calls.write("x" if len(X) > 4 else "")  # fewer are a probe
        return X.reshape(len(X), -1) / 255
"""


def test_a_repeat_sees_a_picture_that_changed_under_its_old_size_and_time(cli, real_data, tmp_path):
    copy = shutil.copytree(real_data("orl"), tmp_path / "orl", copy_function=shutil.copyfile)
    command = ["compare", "--protocol", "orl", "--data", copy, "--splits", 1, "--train", 5]
    command += ["--method", "pixels+linear+nearest", "--jobs", "1", "--format", "csv"]
    first = cli(*command)
    for path in sorted(copy.glob("s1/*")):
        before = path.stat()
        Image.fromarray(np.roll(np.asarray(Image.open(path)), before.st_ino % 90, 1)).save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cli(*command).out == cli(*command, "--no-cache").out != first.out


def test_a_named_folder_is_followed_through_links_for_new_and_removed_files(cli, tmp_path):
    named, linked = tmp_path / "named", tmp_path / "linked"
    named.mkdir()
    linked.mkdir()
    (named / "loop").symlink_to(named)
    (named / "link").symlink_to(linked)
    plugin = write_plugin(tmp_path / "naming.py", NAMES_A_FOLDER)
    command = ["compare", *SMALL_DEMO, "--plugin", plugin, "--method=naming+linear+nearest"]
    command += [f"--set=naming.folder={named}", "--jobs=1", "--debug"]

    def calls_so_far():
        assert cli(*command).status == 0
        return len((tmp_path / "calls").read_text())

    assert [calls_so_far(), calls_so_far()] == [1, 1]
    (linked / "new").touch()
    assert calls_so_far() == 2
    (linked / "new").unlink()
    assert calls_so_far() == 3
