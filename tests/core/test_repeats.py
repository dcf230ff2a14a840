"""A repeated command comes from the cache, and never after a change to what it read."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from facebench._execution.stamps import stamp_of
from facebench.api import repeats
from facebench.api.comparing import compare
from toys import SMALL_DEMO

ARGUMENTS = ("--method", "pixels+linear+nearest", "--jobs", "1", "--format", "csv")

# An installed plugin, by the file that holds the description of its part.
PLUGINS = {
    "mine.py": "import facebench\nclass M(facebench.Kernel):\n 'Word.'\n name = 'mine'\n",
    "imported.py": "import facebench, imported\n"
    "@facebench.hookimpl\ndef facebench_parts():\n return [imported.M]\n",
    "read.txt": "import facebench, pathlib\n"
    "@facebench.hookimpl\ndef facebench_parts():\n"
    " exec(pathlib.Path(__file__).with_name('read.txt').read_text(), globals(), made := {})\n"
    " return [made['M']]\n",
}


def run_alone(*arguments, **environment):
    """Give a new process's output, and whether it imported scikit-learn."""
    script = (
        "import atexit, sys; from facebench.cli import main;"
        "atexit.register(lambda: print(int('sklearn' in sys.modules), file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | environment,
    )
    return done.stdout, bool(json.loads(done.stderr.splitlines()[-1]))


@pytest.mark.slow
@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("arguments", [("list",), ("compare", *SMALL_DEMO, *ARGUMENTS)])
def test_a_repeat_prints_the_same_without_importing_scikit_learn(arguments):
    first, imported = run_alone(*arguments)
    assert imported
    assert run_alone(*arguments) == (first, False)


@pytest.mark.slow
@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("how", PLUGINS)
def test_the_list_follows_a_package_that_is_installed_and_then_edited(tmp_path, how):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])}
    if how == "mine.py":
        assert "mine" not in run_alone("list", **path)[0].split()
    (info / "entry_points.txt").write_text("[facebench]\nmine = mine\n")
    (tmp_path / "mine.py").write_text(PLUGINS[how])
    for word in ("Earlier", "Later"):
        (tmp_path / how).write_text(PLUGINS["mine.py"].replace("Word", word))
        assert f"{word}. (mine)" in run_alone("list", **path)[0]


@pytest.mark.usefixtures("empty_cache")
def test_a_repeat_sees_a_picture_that_changed_under_its_old_size_and_time(
    cli, real_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(repeats, "_CLOCK_TICK", 0)
    copy = shutil.copytree(real_data("orl"), tmp_path / "orl", copy_function=shutil.copyfile)
    command = ("compare", "--protocol", "orl", "--data", copy, "--splits", 1, "--train", 5)
    first = cli(*command, *ARGUMENTS)
    with monkeypatch.context() as patch:
        patch.delattr("facebench.api.comparing.compare")
        assert cli(*command, *ARGUMENTS) == first
    for path in sorted(copy.glob("s1/*")):
        before = path.stat()
        Image.fromarray(np.roll(np.asarray(Image.open(path)), before.st_ino % 90, 1)).save(path)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cli(*command, *ARGUMENTS).out == cli(*command, *ARGUMENTS, "--no-cache").out != first.out


@pytest.mark.usefixtures("empty_cache")
def test_a_run_is_not_kept_for_data_that_took_the_place_of_its_own(
    cli, real_data, tmp_path, monkeypatch
):
    monkeypatch.setattr(repeats, "_CLOCK_TICK", 0)
    other = shutil.copytree(real_data("orl"), tmp_path / "other", copy_function=shutil.copyfile)
    for path in other.glob("s1/*"):
        Image.open(other / "s2" / path.name).rotate(1).save(path)
    (link := tmp_path / "link").symlink_to(real_data("orl"))
    command = ("compare", "--protocol", "orl", "--data", link, "--splits", 1, "--train", 5)

    def compare_then_relink(**arguments):
        results = compare(**arguments)
        link.unlink()
        link.symlink_to(other)
        return results

    with monkeypatch.context() as patch:
        patch.setattr("facebench.api.comparing.compare", compare_then_relink)
        first = cli(*command, *ARGUMENTS)
    assert cli(*command, *ARGUMENTS).out == cli(*command, *ARGUMENTS, "--no-cache").out != first.out


def test_a_stamp_follows_links_once_and_sees_new_and_missing_files(tmp_path):
    (data := tmp_path / "data").mkdir()
    (other := tmp_path / "other").mkdir()
    (data / "loop").symlink_to(data)
    (data / "link").symlink_to(other)
    paths = [data, tmp_path / "absent"]
    stamps = [stamp_of(paths)]
    assert stamp_of(paths) == stamps[0]
    for change in ((other / "new").touch, (tmp_path / "absent").touch, (other / "new").unlink):
        change()
        assert stamp_of(paths) not in stamps
        stamps.append(stamp_of(paths))


def test_a_listing_needs_no_sound_cache_setting(cli, monkeypatch):
    monkeypatch.setenv("FACEBENCH_CACHE_LIMIT", "lots")
    assert "Degradations" in cli("list").out
