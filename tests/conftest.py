import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from facebench._execution import sources
from facebench.cli.app import main

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")

REAL_DATA = Path(path).resolve() if (path := os.environ.get("FACEBENCH_DATA")) else None


@pytest.fixture(autouse=True, scope="session")
def _own_folders(tmp_path_factory):
    """Keep the tests away from the user's cache and data, and from the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACEBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("FACEBENCH_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("FACEBENCH_OFFLINE", "1")
        yield


@pytest.fixture(autouse=True)
def _as_in_a_new_process(tmp_path):
    """Forget the modules that a test wrote."""
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
        if file and Path(file).is_relative_to(tmp_path):
            del sys.modules[name]
            sources.clear_cache()


@pytest.fixture(scope="session")
def real_data():
    """Give the path of a real data set, or skip the test. In CI, missing data is a failure."""

    def find(folder):
        if REAL_DATA and (REAL_DATA / folder).exists():
            return REAL_DATA / folder
        reason = f"needs the real data: set FACEBENCH_DATA to a folder that holds {folder}"
        return pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)

    return find


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process. Gives its `status`, `out` and `err`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["facebench", *map(str, arguments)])
        monkeypatch.setattr(logging.getLogger("facebench"), "handlers", [])
        with pytest.raises(SystemExit) as stop:
            main()
        logging.getLogger("facebench").setLevel(logging.INFO)  # undoes --verbose
        return SimpleNamespace(status=stop.value.code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
