"""The decisions of runs and reports of version 2, in which a key's presence was a flag."""

import json
import shutil
from pathlib import Path

import pytest

from facebench.api.pinning import read_report
from facebench.base import Decisions
from facebench.results.store import load_run

RELEASED = Path(__file__).parents[1] / "released" / "version-2"


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({}, Decisions()),
        ({"copies": [[0, 2]]}, Decisions(near_copies=((0, 2),), tests_strangers=False)),
        ({"copies": [], "strangers": True}, Decisions(near_copies=())),
        (
            {"copies": [], "pictures": {"searched": False}},
            Decisions(near_copies=(), tests_strangers=False, read_pictures=False),
        ),
    ],
)
def test_keys_become_fields(tmp_path, stored, expected):
    folder = shutil.copytree(RELEASED / "identity-run", tmp_path / "run")
    report = shutil.copy(RELEASED / "identity.json", tmp_path)
    for path in (folder / "run.json", Path(report)):
        document = json.loads(path.read_bytes())
        document["header"]["decisions"] = [stored]
        path.write_text(json.dumps(document))
    assert load_run(folder).decisions == read_report(Path(report)).decisions == (expected,)
