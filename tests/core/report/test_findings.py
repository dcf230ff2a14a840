from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from facebench import Table, TableRow
from facebench.report.html import as_html
from facebench.report.page.findings import findings_of
from facebench.report.score_tables import TableOptions, fill_tables
from facebench.report.trend_plots import chain_labels
from facebench.report.wording import labels_of, p_text
from facebench.results.analysis import Analysis
from made_up_runs import identity_run, pose_run


def run_with(**errors):
    """Give each method's yaw error for each person."""
    n_people = len(next(iter(errors.values())))
    run = pose_run(dict.fromkeys(errors, 1), n_people, tables=(), published=(), n_leading=1)
    rows = []
    for row in run.rows:
        (outcome,) = row.outcomes
        values = np.repeat(errors[row.method], len(outcome.values["yaw_mae"]) // n_people)
        rows.append(replace(row, outcomes=(replace(outcome, values={"yaw_mae": values}),)))
    return replace(run, rows=tuple(rows))


def said(run, **options):
    (finding,) = findings_of(Analysis(run), labels_of(run), TableOptions(**options))
    return " ".join(filter(None, (text for verdict in finding.verdicts for text in verdict)))


PEOPLE = np.arange(2.0, 12)
NOISE = np.resize([1.0, -1.0], 10)


def test_the_test_stands_beside_intervals_that_would_mislead():
    worse = PEOPLE + 0.5 + 0.43 * NOISE
    run = run_with(b=worse, a=PEOPLE)
    p = f"p = {ttest_rel(PEOPLE, worse).pvalue:.3f}"
    assert said(run) == (
        "a is best on Yaw MAE (6.50°), and significantly better than b. "
        f"The lead over b (7.00°) is 0.50° ({p})."
    )
    assert p in as_html(run, fill_tables(Analysis(run)))


@pytest.mark.parametrize(
    ("others", "parts"),
    [
        ({}, ["a scores 6.50° on Yaw MAE."]),
        ({"b": PEOPLE}, ["a and b are equally best on Yaw MAE (6.50°)."]),
        ({"b": PEOPLE, "c": PEOPLE + 20 + NOISE}, ["equally best", "over c (26.50°) is 20.00°"]),
        ({"b": PEOPLE + 20 + NOISE}, ["is 20.00° (p < 0.001)."]),
        (
            {"b": PEOPLE + 0.1 + NOISE, "c": PEOPLE + 0.2 - NOISE},
            ["not significantly better than b or c."],
        ),
        (
            {"b": PEOPLE + 0.1 + NOISE, "c": PEOPLE + 9 - NOISE},
            ["not significantly better than b."],
        ),
        (
            {"b": PEOPLE + 0.1 + NOISE / 99, "c": PEOPLE + 0.2 - NOISE},
            ["not significantly better than c.", "over b (6.60°) is 0.10° (p < 0.001)"],
        ),
        (
            {name: PEOPLE + 5 + k + NOISE for k, name in enumerate("bcd")},
            ["significantly better than every other method."],
        ),
    ],
)
def test_the_finding_says_how_the_others_stand(others, parts):
    text = said(run_with(a=PEOPLE, **others))
    assert [part for part in parts if part not in text] == []


def test_one_person_gives_no_test():
    assert said(run_with(a=[1.0], b=[2.0])).endswith(
        "its lead can't be tested. The lead over b (2.00°) is 1.00°."
    )


def test_failures_are_named_and_higher_can_be_better():
    assert said(pose_run()).endswith("Method 3 failed.")
    assert said(identity_run({"a": 1.0, "b": 3.0}, sizes=(3,))).startswith("b is best on Accuracy")


def test_the_finding_is_on_the_metric_that_the_reader_chose():
    text = said(identity_run(sizes=(3,)), metrics=("rank5_accuracy", "accuracy"))
    assert ("on Rank 5" in text, "on Accuracy" in text) == (True, False)


def test_no_two_methods_share_a_label():
    tables = (
        Table("One", (TableRow("a", "a"), TableRow("Same", "b"))),
        Table("Two", (TableRow("First", "a"), TableRow("Same", "c"), TableRow("Other", "b"))),
    )
    run = identity_run(dict.fromkeys("abcd", 1.0), sizes=(3,), tables=tables)
    assert labels_of(run) == {"a": "First", "b": "Same (b)", "c": "Same (c)", "d": "d"}
    assert labels_of(run, {"First": "1", "b": "2"}) == {"a": "1", "b": "2", "c": "Same", "d": "d"}


def test_a_swept_chain_has_the_label_that_its_rows_share():
    run = identity_run(dict.fromkeys(["a [k=1]", "a [k=2]"], 1.0), sizes=(3,))
    run = replace(
        run,
        rows=tuple(replace(row, chain="a", pinned={"k": k}) for k, row in enumerate(run.rows, 1)),
    )
    assert chain_labels(run, {"a [k=1]": "LG [k=1]", "a [k=2]": "LG [k=2]"}) == {"a": "LG"}
    assert chain_labels(run, {"a [k=1]": "One", "a [k=2]": "Two"}) == {"a": "a"}


def test_a_p_value_never_rounds_across_the_level():
    texts = [p_text(p) for p in (0.0004, 0.007, 0.04996, 0.05, 0.5)]
    assert texts == ["p < 0.001", "p = 0.007", "p < 0.05", "p = 0.050", "p = 0.50"]
