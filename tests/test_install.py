"""Installs facebench and a generated plugin in a fresh environment, without a network."""

import csv
import io
import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "facebench",
    "plugins/facebench_methods",
    "plugins/facebench_tasks",
    "protocols/facebench_protocols",
)
PIP = ("python", "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation")


def run(*command, cwd):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables.pop("PYTHONPATH", None)
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@dataclass(frozen=True)
class Environment:
    folder: Path

    def path(self, name):
        return Path(
            sysconfig.get_path(name, "venv", {"base": self.folder, "platbase": self.folder})
        )

    def run(self, program, *arguments):
        return run(self.path("scripts") / program, *arguments, cwd=self.folder.parent)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's source, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("facebench", "plugins", "protocols"):
        shutil.copytree(
            ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*")
        )
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    settings = ("-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*settings, "commit", "-m", "Source"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, cwd=source)
    return next(folder.glob("*.whl"))


@pytest.fixture
def environment(tmp_path):
    """An environment that links to every running library, and to no facebench or .pth file."""
    fresh = Environment(tmp_path / "environment")
    venv.create(fresh.folder, symlinks=os.name != "nt")
    entries = {e.name: e for folder in site.getsitepackages() for e in Path(folder).glob("*")}
    for name, entry in entries.items():
        if "facebench" not in name and entry.suffix != ".pth" and name != "__pycache__":
            try:
                (fresh.path("purelib") / name).symlink_to(entry, entry.is_dir())
            except OSError:
                pytest.skip("needs the right to make symbolic links")
    code = "from importlib.util import find_spec; print(find_spec('facebench'))"
    assert fresh.run("python", "-c", code).strip() == "None"
    return fresh


@pytest.mark.slow
def test_the_wheel_holds_its_packages_with_all_their_files(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {
        file.relative_to((source / package).parent).as_posix()
        for package in PACKAGES
        for file in (source / package).rglob("*")
        if file.is_file()
    }
    assert {".csv", ".html", ".template", ".pyi", ".typed"} <= {Path(name).suffix for name in held}


@pytest.mark.slow
def test_a_generated_plugin_runs_beside_the_wheel(environment, wheel):
    environment.run(*PIP, wheel)
    environment.run("facebench", "new-plugin", "My Cells")
    environment.run(*PIP, "./My Cells")
    listing = " ".join(environment.run("facebench", "list").split())
    assert "my-cells The mean grey level in each cell of a grid. (facebench-my-cells)" in listing

    grid = ("--representation", "my-cells", "--kernel", "rbf", "--jobs", "2", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(environment.run("facebench", "compare", *grid))))
    assert {row["status"] for row in rows} == {"ok"}
    errors = {row["method"]: float(row["value"]) for row in rows if row["metric"] == "yaw_mae"}
    assert errors["my-cells+rbf+svr-pose"] < 30  # always answering 0° gives 34°

    assert "4 passed" in environment.run("python", "-m", "pytest", "My Cells")


@pytest.mark.slow
def test_it_installs_from_a_git_url(environment, source):
    environment.run(*PIP, f"git+{source.as_uri()}")
    assert "Published in" in environment.run("facebench", "describe", "pointing04")
