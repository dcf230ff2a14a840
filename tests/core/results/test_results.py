import csv
import io
import json
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt
from markupsafe import escape
from rich.cells import cell_len

from facebench import InputError, Published, Results, Table, TableRow
from facebench.report.escaping import printable
from facebench.report.formats import FORMATS, write_records
from facebench.results.run import Options
from made_up_runs import HOSTILE, identity_run, pose_run

POSE = Results(pose_run())
NAMED = Results(identity_run(dict.fromkeys(HOSTILE, 2.0), sizes=(3,), n_splits=1))


def printed(monkeypatch, write, encoding="utf-8"):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding, newline="")
    monkeypatch.setattr(sys, "stdout", stream)
    write()
    stream.flush()
    return stream.buffer.getvalue()


def test_the_frame_has_the_fixed_columns_and_every_kind_of_row():
    frame = POSE.frame
    fixed = "protocol,setting,method,metric,value,low,high,published,status"
    assert ",".join(frame.columns[:9]) == fixed
    rows = frame[frame.metric == "yaw_mae"].set_index("method")
    errors = POSE.run.rows[0].outcomes[0].values["yaw_mae"]
    measured, quoted, failed = (
        rows.loc[m] for m in ("pixels+linear+svm", "Earlier work", "ldm+kl+svm")
    )
    assert measured.value == pytest.approx(errors.mean())
    assert measured.low < measured.value < measured.high
    assert (measured.published, measured.status) == (10.11, "ok")
    assert measured.notes == "The solver met its iteration limit."
    assert (quoted.published, quoted.status, np.isnan(quoted.value)) == (10.11, "quoted", True)
    assert (failed.status, np.isnan(failed.value)) == (
        "failed: ValueError: the Gram matrix holds NaN",
        True,
    )
    assert [row.method for row in POSE.failed] == ["ldm+kl+svm"]


def test_csv_json_and_records_agree():
    records = [vars(record) for record in POSE.records]
    assert json.loads(POSE.render("json")) == records
    as_text = [{k: "" if v is None else str(v) for k, v in own.items()} for own in records]
    assert list(csv.DictReader(io.StringIO(POSE.render("csv")))) == as_text


def test_the_best_and_those_tied_with_it_are_marked():
    marks = [(r.best, r.tied) for r in POSE.records if r.metric == "yaw_mae" and r.value]
    assert marks == [(False, False), (False, True), (True, True)]
    values = [f"{r.value:.2f}" for r in POSE.records if r.metric == "yaw_mae" and r.value]
    for value, mark in zip(values, " ~*", strict=True):
        assert value + mark in POSE.render()
    assert f"**{values[2]}**" in POSE.render("markdown")
    assert rf"\textbf{{{values[2]}}}" in POSE.render("latex")


def test_a_table_marks_the_best_of_its_own_rows():
    run = identity_run({"a": 4, "b": 2, "c": 0}, sizes=(3,))
    table = Table("T", (TableRow("b", "b"), TableRow("c", "c")), ("accuracy",))
    assert re.search(r"^b +[\d.]+\*", Results(replace(run, tables=(table,))).render(), re.M)


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_tables_say_all_that_a_reader_needs(format):
    text = " ".join(POSE.render(format, verbose=True).split())
    for part in (
        "Earlier work",
        "(quoted)",
        "Method 1 (control)",
        "gist+exponential+svm",
        "43.93",
        "Failed: ValueError: the Gram matrix holds NaN",
        "The solver met its iteration limit.",
        "From A made-up paper.",
        "Published scores: A made-up paper.",
        "A table's note.",
    ):
        assert part in text


def test_a_note_says_where_it_applies():
    run = identity_run({"a": 2})
    first, *others = run.rows[0].outcomes
    row = replace(run.rows[0], outcomes=(replace(first, notes=("Slow.",)), *others))
    text = Results(replace(run, rows=(row, run.rows[1]))).render()
    assert "[1] 3 pictures: Slow. (1 of 4 splits)" in text


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_caveats(format):
    options = Options(protocol="made-up", tuning="test")
    text = Results(pose_run(options=options, generated=True, reference=False)).render(format)
    if format in ("csv", "json"):
        rows = json.loads(text) if format == "json" else csv.DictReader(io.StringIO(text))
        said = {tuple(str(row[k]) for k in ("tuning", "generated", "reference")) for row in rows}
        assert said == {("test", "True", "False")}
    else:
        for caveat in ("Tuned on the test set", "is generated", "not the reference copy"):
            assert caveat in text
            assert caveat not in POSE.render(format)


def crowded_runs():
    names = [f"kda-polynomial+exponential+svr-pose [kda.degree={k}]" for k in range(20)]
    yield pose_run(dict.fromkeys(names, 30), n_people=3)
    wide = identity_run({"gist+exponential+svm": 9, "李" * 30: 1, "x" * 120: 2}, range(2, 8))
    yield wide
    figures = [Published(s.name, "李" * 30, "accuracy", 0.4321, "A") for s in wide.settings]
    yield replace(wide, published=tuple(figures))


@pytest.mark.parametrize("width", [50, 80, 200])
def test_no_figure_is_cut_or_wrapped(width):
    for run in crowded_runs():
        results = Results(run)
        text = results.render(width=width, verbose=True)
        # Only a name that is wider than a line may run over.
        too_wide = [line.strip() for line in text.splitlines() if cell_len(line) > width]
        assert set(too_wide) <= {row.method for row in run.rows}
        shown = set(re.findall(r"\d+\.\d+", text))
        for record in results.records:
            if record.metric in run.tables[0].metrics:
                scale = 100 if "accuracy" in record.metric else 1
                for figure in (record.value, record.published, record.spread):
                    assert figure is None or f"{figure * scale:.2f}" in shown
                for end in (record.low, record.high):
                    assert end is None or {f"{end * scale:.{d}f}" for d in (1, 2)} & shown


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_code_page_gets_an_aligned_table(monkeypatch, encoding):
    results = Results(identity_run({"李 γ": 2, "plain": 3}))
    lines = printed(monkeypatch, results.print, encoding).decode(encoding).splitlines()
    rows = [line for line in lines if re.match(r"(\\u674e gamma|plain) +\d", line)]
    assert len(rows) == 2
    assert rows[0].index(".") == rows[1].index(".")
    assert printed(monkeypatch, lambda: results.print("csv"), encoding).decode() == results.render(
        "csv"
    )


def test_only_a_terminal_gets_colour(monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    assert printed(monkeypatch, POSE.print).decode() == POSE.render()
    for name, value in {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)
    coloured = printed(monkeypatch, NAMED.print).decode()
    assert "\x1b[1;32m" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == NAMED.render()


def test_names_stay_text():
    page = MarkdownIt().enable("table").render(NAMED.render("markdown"))
    for name in HOSTILE:
        assert printable(name) in NAMED.render()
        assert f">{escape(printable(name))}</td>" in page
        assert escape(name) in NAMED._repr_html_()
    assert "\x1b" not in NAMED.render()
    in_csv = {row["method"] for row in csv.DictReader(io.StringIO(NAMED.render("csv")))}
    assert in_csv == set(HOSTILE) - {"=1+1"} | {"'=1+1"}


def test_one_person_gives_figures_without_intervals():
    results = Results(pose_run(n_people=1))
    assert {(r.low, r.p_adjusted, r.tied) for r in results.records} == {(None, None, None)}
    assert "no interval" in results.render()
    assert "~" not in results.render()


def test_any_two_rows_can_be_compared():
    values = {r.method: r.value for r in POSE.records if r.metric == "yaw_mae"}
    far = POSE.paired("ldm+lg+svm", "pixels+linear+svm")
    assert far.difference == pytest.approx(values["ldm+lg+svm"] - values["pixels+linear+svm"])
    assert far.low < far.difference < far.high < 0
    assert far.p < 1e-6 < 0.05 < POSE.paired("ldm+lg+svm", "gist+exponential+svm").p
    with pytest.raises(InputError, match="Did you mean 'ldm\\+lg\\+svm'"):
        POSE.paired("ldm+lg+svn", "pixels+linear+svm")
    with pytest.raises(InputError, match="Gram matrix holds NaN"):
        POSE.paired("ldm+lg+svm", "ldm+kl+svm")
    with pytest.raises(InputError, match="train3, train5"):
        Results(identity_run()).paired("a+svm", "b+svm")


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("csv", "name,score\n'=a_b,0.1\n-15,\n"),
        ("json", '[\n {"name": "=a_b", "score": 0.1},\n {"name": "-15", "score": null}\n]\n'),
        ("table", "name  score\n----  -----\n=a_b  0.100\n-15\n"),
        ("markdown", "| name | score |\n| :-- | --: |\n| =a\\_b | 0.100 |\n| -15 |  |\n"),
        ("latex", "name & score \\\\\n\\midrule\n=a\\_b & 0.100 \\\\\n-15 &  \\\\\n"),
    ],
)
def test_plain_records_in_each_format(capsys, format, expected):
    write_records(["name", "score"], [(np.str_("=a_b"), np.float32(0.1)), ("-15", np.nan)], format)
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("format", ["csv", "json"])
def test_records_are_written_as_they_come(capsys, format):
    def rows():
        yield ["first"]
        assert "first" in capsys.readouterr().out
        yield ["second"]

    write_records(["name"], rows(), format)
    assert "second" in capsys.readouterr().out


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="Did you mean 'latex'"):
        POSE.render("tex")
