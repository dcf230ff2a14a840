"""Every command of the manual works. manual.py says which can't be run here, and why."""

import re

import pytest

import manual


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    return manual.write_stand_ins(tmp_path_factory.mktemp("stand-ins"))


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in manual.PAGES if manual.commands_of(p, deep=False)])
def test_a_pages_commands_work(page, stand_ins, tmp_path, monkeypatch):
    failures = manual.failures_of(page, stand_ins, tmp_path / "work", monkeypatch, deep=False)
    assert not failures, "\n".join(failures)


def test_no_command_is_overlooked_and_no_exception_is_out_of_date():
    commands = []
    for page in manual.PAGES:
        found = manual.commands_of(page, deep=False) + manual.commands_of(page, deep=True)
        blocks = re.findall(r"```.*?```", (manual.ROOT / page).read_text("utf-8"), re.S)
        assert len(found) == len(re.findall(r"(?m)(?:^ *|bin/|&& )facebench \w", "".join(blocks)))
        commands += found
    for pattern in manual.NOT_RUN | manual.ONLY_PLANNED | manual.EARLIER_COMMANDS:
        assert any(re.search(pattern, command) for command in commands), pattern
