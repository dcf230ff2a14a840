from dataclasses import replace

import numpy as np
import pytest

from facebench import InputError, Results, Table, TableRow
from facebench.results.merging import merge
from facebench.results.run import Options
from made_up_runs import identity_run, pose_run


def figures(run):
    return {(r.setting, r.method, r.metric): r.value for r in Results(run).records}


def test_runs_on_the_same_splits_share_their_tables():
    first, second = identity_run({"a": 1}), identity_run({"b": 3})
    merged = merge({"one": first, "two": second})
    assert figures(merged) == figures(first) | figures(second)
    assert [[row.method for row in table.rows] for table in merged.tables] == [["a", "b"]]
    assert Results(merged).paired("b", "a", setting="train3").p < 0.001


def test_runs_with_different_tables_get_one_that_holds_all():
    first, second = identity_run({"a": 1}), identity_run({"b": 3})
    second = replace(second, tables=(Table("Mine", (TableRow("Ours", "b"),), ("accuracy",)),))
    table = merge({"one": first, "two": second}).tables[0]
    assert (table.title, [row.method for row in table.rows]) == ("All methods", ["a", "b"])
    assert [row.label for row in table.rows] == ["a", "Ours"]


def test_a_repeated_method_is_kept_once_unless_its_figures_differ():
    run, edited = identity_run({"a": 1}), identity_run({"a": 3})
    assert Results(merge({"one": run, "two": run})).render() == Results(run).render()
    merged = merge({"one": run, "two": edited})
    assert [row.label for row in merged.tables[0].rows] == ["a", "a (run 2)"]
    assert (
        figures(merged)["train3", "a (run 2)", "accuracy"]
        == figures(edited)["train3", "a", "accuracy"]
    )


def test_a_success_replaces_a_failure_in_either_order():
    failed, mended = pose_run({"a": None}), pose_run({"a": 5})
    for first, second in ((failed, mended), (mended, failed)):
        assert figures(merge({"one": first, "two": second})) == figures(mended)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fingerprint": "0" * 16}, "their data differ"),
        (
            {"seed": 1, "options": Options(protocol="made-up", seed=1)},
            "train3 differ .seeds 0 and 1",
        ),
        ({"n_people": 11}, "draw on 120 and 110 samples"),
        ({"n_splits": 2}, "4 and 2 splits"),
        ({"sizes": (7,)}, "no setting in common"),
        ({"options": Options(protocol="other")}, "made-up and other"),
        ({"options": Options(protocol="made-up", tuning="test")}, "nested and test"),
        ({"options": Options(protocol="made-up", set={"protocol.size": (32,)})}, "protocol.size"),
    ],
)
def test_other_runs_are_refused_with_the_cause(changes, cause):
    with pytest.raises(InputError, match=f"one and two can't be merged: .*{cause}"):
        merge({"one": identity_run({"a": 1}), "two": identity_run({"b": 1}, **changes)})


def folder_run(method, **values):
    values = {f"protocol.{name}": (value,) for name, value in values.items()}
    return identity_run({method: 1}, options=Options(protocol="folder", set=values))


@pytest.mark.parametrize(
    "values", [{"contact_sheet": True}, {"size": 64, "crop": "auto"}, {"min_per_class": 2}]
)
def test_a_value_that_changes_no_sample_does_not_keep_runs_apart(values):
    merged = merge({"one": folder_run("a"), "two": folder_run("b", **values)})
    assert {row.method for row in merged.rows} == {"a", "b"}
    with pytest.raises(InputError, match=r"protocol\.crop"):
        merge({"one": folder_run("a", crop="none"), "two": folder_run("b", **values)})


def test_samples_may_be_renamed_but_not_reordered():
    first, second = identity_run({"a": 1}), identity_run({"b": 1})
    renamed = replace(second, names=np.char.upper(second.names))
    assert figures(merge({"one": first, "two": renamed})) == figures(first) | figures(second)
    swapped = replace(second, names=second.names[[1, 0, *range(2, len(second.names))]])
    with pytest.raises(InputError, match="another order"):
        merge({"one": first, "two": swapped})
