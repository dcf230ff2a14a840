"""--degrade and --by together with sweeps, merged runs, baselines and pinned reports."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import facebench as fb
from facebench.base.samples import Damage
from facebench.errors import Failure
from facebench.report.drawing import paint
from facebench.report.page.findings import findings_of
from facebench.report.page.listings import listings_of
from facebench.report.plots import plots_of
from facebench.report.score_tables import TableOptions, fill_tables, subgroup_tables
from facebench.report.wording import labels_of
from facebench.results.analysis import Analysis, best_row
from facebench.results.comparability import may_share_samples
from facebench.results.merging import merge
from facebench_protocols import Arrays
from made_up_runs import identity_run, pose_run
from toys import Toy

PIXELS, HOG = "pixels+linear+nearest", "hog+linear+nearest"


def damaged(skills, damaged_skills):
    run, other = (identity_run(own, sizes=(3,)) for own in (skills, damaged_skills))
    (setting,) = run.settings
    blurred = replace(setting, name="blurred", damage=Damage(setting.name, "blur", 8, "σ"))
    rows = (*run.rows, *(replace(row, setting="blurred") for row in other.rows))
    return replace(run, settings=(setting, blurred), rows=rows)


def test_the_best_method_is_the_best_on_undamaged_pictures():
    run = damaged({"sharp": 3, "sturdy": 2}, {"sharp": -3, "sturdy": 2})
    assert (best_row(run).method, best_row(run, "blurred").method) == ("sharp", "sturdy")
    rows = list(run.rows)
    rows[2] = replace(rows[2], failure=Failure("out of memory"), outcomes=())
    assert best_row(replace(run, rows=tuple(rows))).method == "sharp"


def test_results_default_to_the_only_undamaged_setting():
    results = fb.Results(damaged({"a": 3, "b": 2}, {"a": -3, "b": 2}))
    assert results.paired("a", "b") == results.paired("a", "b", setting="train3")


def test_chosen_parameters_are_listed_once_for_all_levels():
    def listed(run):
        return len(listings_of(Analysis(run), labels_of(run), 2)["parameters"].rows)

    assert listed(damaged({"a": 3}, {"a": 1})) == listed(identity_run({"a": 3}, sizes=(3,)))


def merged(*runs):
    made = (fb.compare(Toy(), method, degrade=levels, jobs=1).run for method, levels in runs)
    return merge({str(number): run for number, run in enumerate(made)})


@pytest.mark.parametrize(
    ("first", "second", "levels"),
    [
        ("blur=1,4", "blur=2", ("blur=1", "blur=2", "blur=4")),
        ("jpeg=5", "jpeg=50", ("jpeg=50", "jpeg=5")),
    ],
)
def test_merged_levels_share_one_table_from_mild_to_severe(first, second, levels):
    run = merged((PIXELS, first), (PIXELS, second))
    assert [s.name for s in run.settings] == ["main", *(f"main {level}" for level in levels)]
    assert [table.columns[1:] for table in fill_tables(Analysis(run))[1:]] == [("main", *levels)]


def test_a_run_without_damage_shares_the_main_table_of_one_with_it():
    tables = fill_tables(Analysis(merged((HOG, ()), (PIXELS, "blur=1,4"))))
    assert [[row[0].text for row in table.rows] for table in tables] == [[HOG, PIXELS], [PIXELS]]


def test_a_curve_joins_the_levels_that_its_method_ran():
    plots = plots_of(Analysis(merged((HOG, "blur=2"), (PIXELS, "blur=1,4"))))
    canvas = paint(next(plot for plot in plots if plot.name.startswith("degraded")))
    assert [list(line.get_xdata()) for line in canvas.axes[0].lines] == [[0, 2], [0, 1, 3]]


def test_merged_runs_have_the_columns_of_all():
    first = identity_run({"a": 1}, columns={"site": np.arange(120) % 2})
    second = identity_run({"b": 1}, columns={"site": np.arange(120), "hat": np.arange(120) % 3})
    columns = merge({"one": first, "two": second}).columns
    assert {name: own.max() for name, own in columns.items()} == {"site": 1, "hat": 2}


def test_a_report_refuses_subgroups_on_which_its_runs_disagree(tmp_path):
    runs = (identity_run({f"m{k}": 1}, columns={"site": np.arange(120) % k}) for k in (2, 3))
    with pytest.raises(fb.InputError, match=r"run 1 and run 2 have different values in .*'site'"):
        fb.write_report(*map(fb.Results, runs), by="SITE", out=tmp_path / "page.html")


def test_a_manifest_of_a_folders_pictures_is_no_independent_data_set():
    folder, other = identity_run(sizes=(3,)), identity_run(sizes=(3,), fingerprint="0" * 16)
    assert may_share_samples(folder, replace(other, names=np.char.add("C:\\data\\", other.names)))
    assert not may_share_samples(folder, replace(other, names=np.char.add("x", other.names)))


def test_scores_by_person_need_people_or_classes():
    run = replace(pose_run(), unit_name="pictures")
    with pytest.raises(fb.InputError, match="neither people nor classes"):
        fb.Results(run).by_person()


def test_a_sweep_is_plotted_undamaged_and_a_pinned_page_shows_the_levels(tmp_path):
    options = {"set": {"pca.components": [2, 5]}, "degrade": "blur=1,4", "pin": tmp_path / "a.json"}
    run = fb.compare(Toy(), "pca+linear+nearest", jobs=1, **options).run
    (sweep,) = (plot for plot in plots_of(Analysis(run)) if plot.name.startswith("sweep"))
    canvas = paint(sweep)
    assert len(canvas.axes) == 1
    assert "![degraded-accuracy-main]" in (tmp_path / "a.md").read_text(encoding="utf-8")


def test_a_level_has_subgroup_tables_of_the_leading_metric_and_records_of_all():
    run = replace(damaged({"a": 3}, {"a": 1}), columns={"hat": np.arange(120) % 2})
    results = fb.Results(run).by("hat")
    titles = [table.title for table in subgroup_tables(Analysis(results.run), TableOptions())]
    assert [title.split()[0] for title in titles] == ["Accuracy", "Balanced", "Rank", "Accuracy"]
    assert len(results.frame.query("setting == 'blurred' and subgroup == 'hat=1'")) == 3


@pytest.fixture(scope="module")
def unequal():
    """Site "b" is so noisy that its gap is beyond doubt."""
    rng, people = np.random.default_rng(0), np.arange(60).repeat(6)
    noise = np.where(people % 2, 3, 0.1)[:, None] * rng.normal(size=(len(people), 8))
    vectors, columns = rng.normal(size=(60, 8))[people] + noise, {"site": people % 2}

    def compared(task, methods):
        protocol = Arrays(vectors, people.astype(str), columns=columns, task=task)
        return fb.compare(protocol, methods, by="site", splits=2, jobs=1)

    return compared


def test_subgroup_tables_keep_their_text_whole_in_each_format(unequal):
    long = "standardize+linear+nearest"
    results = unequal("identity", {long: "linear+nearest", "other": "cosine+nearest"})
    # Without T1 fonts, LaTeX prints a bare < as an inverted exclamation mark.
    assert r"p of the gap & \textless{} 0.001" in results.render("latex")
    heading = results.render(verbose=True).partition("by site")[2].partition("0 (")[0]
    assert [part for part in long.split("+") if part not in heading] == []
    table = fill_tables(Analysis(results.run), TableOptions(baseline="other"))[-1]
    assert table.columns[1:] == (long, "other (baseline)")


def test_the_finding_on_pairs_gives_the_gaps_of_both_error_rates(unequal):
    results = unequal("verification", "cosine")
    (finding,) = findings_of(Analysis(results.run), labels_of(results.run), TableOptions())
    gaps = results.frame.set_index("metric").value
    for metric, label in (("far_gap", "False accepts"), ("frr_gap", "False rejects")):
        assert f"in {label} is {100 * gaps[metric]:.2f} points" in str(finding.verdicts)


@pytest.mark.slow
def test_results_import_without_the_heavy_libraries():
    script = "import sys, facebench.api.results; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy.special", "pandas", "sklearn", "matplotlib"} & set(loaded)
