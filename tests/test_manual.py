"""Every example of the manual works. manual.py says which can't be run here, and why."""

import re

import pytest

import facebench
import manual

PAGES_WITH_EXAMPLES = [page for page in manual.PAGES if manual.examples_of(page, deep=False)]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    return manual.write_stand_ins(tmp_path_factory.mktemp("stand-ins"))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES_WITH_EXAMPLES if page != manual.TUTORIAL])
def test_a_pages_examples_work(page, stand_ins, tmp_path, monkeypatch):
    failures = manual.failures_of(page, stand_ins, tmp_path / "work", monkeypatch, deep=False)
    assert not failures, "\n".join(failures)


@pytest.mark.slow
def test_the_tutorial_runs_unchanged_in_an_empty_folder_and_gives_its_results(
    tmp_path, monkeypatch
):
    manual.work_in(tmp_path, monkeypatch)
    for name, code in manual.files_of(manual.TUTORIAL).items():
        (tmp_path / name).write_text(code, "utf-8")
    for example in manual.all_examples_of(manual.TUTORIAL):
        manual.run(example)

    text = (manual.ROOT / manual.TUTORIAL).read_text("utf-8")
    quoted = re.findall(r"^\| `(\S+)` \| ([\d.]+)([*~]?) \|", text, re.M)
    results = facebench.Results(facebench.load_run("runs/first"))
    measured = results.frame.query("metric == 'accuracy'").set_index("method")
    assert [method for method, _, _ in quoted] == list(measured.index)
    for method, percent, mark in quoted:
        assert 100 * measured.value[method] == pytest.approx(float(percent), abs=3)
        assert measured.best[method] == (mark == "*")
    names = facebench.load_model("heads.model").predict(["new-photos"]).label
    assert (names.iloc[0], names.iloc[-1]) == ("head2", "unknown")


def test_no_example_is_overlooked_and_no_exception_is_out_of_date():
    commands = []
    for page in manual.PAGES:
        examples = list(manual.all_examples_of(page))
        found = [example.text for example in examples if example.program == "facebench"]
        text = (manual.ROOT / page).read_text("utf-8")
        blocks = "".join(re.findall(r"```.*?```", text, re.S))
        assert len(found) == len(re.findall(r"(?m)(?:^ *|bin/|&& )facebench \w", blocks))
        commands += [example.text for example in examples]
        # test_plugin_manual.py runs the two files that no command names.
        for name in manual.files_of(page).keys() - {"estimators.py", "test_edges.py"}:
            assert any(name in example.text for example in examples), f"Nothing runs {name}."
    for pattern in manual.NOT_RUN | manual.ONLY_PLANNED | manual.EARLIER_COMMANDS:
        assert any(re.search(pattern, command) for command in commands), pattern
