"""`facebench list`, `describe`, `data` and `cache`."""

import pickle

import cloudpickle
import pytest

import facebench
import facebench as fb
from toys import Toy, rows_of, write_plugin


def test_list_shows_every_part_within_80_columns(cli):
    out = cli("list").out
    assert max(map(len, out.splitlines())) <= 80
    assert all(f"\n  {name} " in out for name in fb.registry().names())


@pytest.mark.parametrize("name", fb.registry().names())
def test_describe_needs_no_data_and_shows_every_parameter(cli, name):
    done = cli("describe", name)
    assert done.status == 0
    assert all(f".{key} = " in done.out for key in fb.registry().get(fb.Part, name)().get_params())


def test_describe_shows_published_figures(cli):
    assert "0.8921" in cli("describe", "frgc1").out
    assert "9.78" in cli("describe", "pointing04").out


def test_data_lists_what_is_missing_and_refuses_an_unknown_name(cli):
    statuses = {row["name"]: row["status"] for row in rows_of(cli("data", "--format=csv").out)}
    assert (statuses["orl"], statuses["ar"]) == ("to download", "on request")
    assert "Did you mean 'orl'?" in cli("data", "olr").err


def test_clearing_the_cache_removes_only_what_facebench_put_there(cli, empty_cache):
    fb.compare(Toy(), "pixels+linear+nearest", jobs=1)
    stored = list(empty_cache.glob("stages/*.stage"))
    assert stored
    assert f"Results: {len(stored)}," in cli("cache").out
    for name in ("stages/notes.txt", "data/mine/photo.jpg"):
        (empty_cache / name).parent.mkdir(exist_ok=True, parents=True)
        (empty_cache / name).touch()
    assert "Results: 0," in cli("cache", "clear").out
    assert (empty_cache / "stages/notes.txt").exists()
    assert (empty_cache / "data/mine/photo.jpg").exists()


@pytest.mark.parametrize("command", [["list"], ["describe", "loud"]])
def test_a_plugins_text_stays_text(cli, tmp_path, command):
    source = r"""
    class Loud(fb.Kernel):
        "[red]\x1b[2J"
        name = "loud"
    """
    out = cli(*command, "--plugin", write_plugin(tmp_path / "loud.py", source)).out
    assert r"[red]\x1b[2J" in out


def test_the_package_reaches_a_worker_by_its_name():
    assert pickle.loads(cloudpickle.dumps(facebench)) is facebench
