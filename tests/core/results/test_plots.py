from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from PIL import Image
from scipy import stats
from sklearn.metrics import roc_curve

from facebench import InputError, Results, Split, load_run, write_report
from facebench.base import Axis, Figure, HeatMap, Panel, Series
from facebench.base.rows import Outcome
from facebench.report.drawing import paint
from facebench.report.plots import plots_of
from facebench.report.setting_plots import error_by_pose
from facebench.report.trend_plots import training_sizes
from facebench.results.analysis import Analysis
from facebench.results.run import Options
from facebench.results.store import save_run
from facebench.tasks.curves import CLASS_FALSE_ACCEPTS, class_score_roc, equal_error_rate
from made_up_runs import HOSTILE, identity_run, pose_run


def plots(run):
    return {plot.name: plot for plot in plots_of(Analysis(run))}


def roc(genuine, impostors):
    quantiles = np.quantile(impostors, np.linspace(0, 1, 1001), method="nearest")
    outcome = Outcome(columns={"genuine": genuine}, values={}, impostors=quantiles)
    return class_score_roc([Split(np.arange(0), np.arange(len(genuine)))], [outcome])


@pytest.mark.parametrize("decimals", [8, 0])
def test_roc_agrees_with_scikit_learn_also_for_tied_scores(decimals):
    rng = np.random.default_rng(0)
    genuine, impostors = (rng.normal(mean, size=20_000).round(decimals) for mean in (2, 0))
    found = roc(genuine, impostors)
    x, y, _ = roc_curve(np.repeat([1, 0], 20_000), np.concatenate([genuine, impostors]))
    assert found[20:] == pytest.approx(np.interp(CLASS_FALSE_ACCEPTS, x, y)[20:], abs=0.01)
    if decimals:
        assert equal_error_rate(found) == pytest.approx(stats.norm.cdf(-1), abs=0.005)


def test_the_equal_error_rate_at_its_extremes():
    same = np.zeros(100)
    assert equal_error_rate(roc(same, same)) == pytest.approx(0.5)
    assert equal_error_rate(roc(same + 1, same)) == 0
    lost = np.where(np.arange(100) < 10, np.nan, 1)
    assert equal_error_rate(roc(lost, same)) == pytest.approx(0.1)


def test_cmc_passes_through_the_tables_figures():
    run = identity_run({"a": 1.5}, sizes=(3,))
    values = {record.metric: record.value for record in Results(run).records}
    curve = paint(plots(run)["cmc-train3"]).axes[0].lines[0].get_ydata() / 100
    assert curve[[0, 4, -1]] == pytest.approx([values["accuracy"], values["rank5_accuracy"], 1])


def test_curves_leave_out_strangers_as_accuracy_does():
    run = identity_run({"a": 1.5}, sizes=(3,), n_splits=1)
    (split,), (outcome,) = run.settings[0].splits, run.rows[0].outcomes
    split = replace(split, strangers=split.test[:40])
    blank = {"rank": np.inf, "genuine": np.nan}
    columns = {name: np.where(split.known, outcome.columns[name], blank[name]) for name in blank}
    columns = outcome.columns | columns
    found = plots(
        replace(
            run,
            settings=(replace(run.settings[0], splits=(split,)),),
            rows=(replace(run.rows[0], outcomes=(replace(outcome, columns=columns),)),),
        )
    )
    cmc, accepted = (
        paint(found[f"{n}-train3"]).axes[0].lines[0].get_ydata() for n in ("cmc", "roc")
    )
    accuracy = 100 * outcome.values["accuracy"][40:].mean()
    assert (cmc[0], cmc[-1], accepted[-1]) == pytest.approx((accuracy, 100, 100))


def test_legends_follow_the_labels_and_explain_grey_cells():
    def legends(run, renamed):
        found = plots_of(Analysis(run), renamed)
        return [{t.get_text() for own in paint(p).legends for t in own.texts} for p in found]

    run = pose_run({"x": 5, "y": 9}, n_people=2)
    assert legends(run, {"y": "Ours"}) == [set(), {"Method 0", "Ours"}]
    target = run.target.copy()
    target[-1] = (0, 90)
    assert legends(replace(run, target=target), {})[0] == {"No test sample has this pose"}


def test_training_size_and_sweeps_plot_the_tables_figures():
    orders = (40, 5, 20)
    options = Options(protocol="made-up", set={"ldm.order": orders, "svm.C": (1,)})
    run = identity_run({str(order): order / 20 for order in orders}, options=options)
    rows = [
        replace(r, chain="lg", pinned={"ldm.order": int(r.method), "svm.C": 1}) for r in run.rows
    ]
    run = replace(run, rows=tuple(rows))
    value = {
        (r.setting, r.method): 100 * r.value for r in Results(run).records if r.metric == "accuracy"
    }
    found = plots(run)
    assert [name for name in found if name.startswith("sweep")] == ["sweep-ldm-order"]
    (line,) = paint(found["sweep-ldm-order"]).axes[1].lines
    assert line.get_xydata().tolist() == [[k, value["train5", str(k)]] for k in sorted(orders)]
    line = paint(found["training-size"]).axes[0].lines[0]
    assert line.get_xydata().tolist() == [[n, value[f"train{n}", "40"]] for n in (3, 5)]


def test_error_by_pose_averages_each_cell():
    pose = np.array([[-15, 0], [-15, 0], [15, 0], [15, 30]], dtype=float)
    yaws, pitches, means = error_by_pose(pose, np.array([1, 3, 5, 7.0]))
    assert (yaws.tolist(), pitches.tolist()) == ([-15, 15], [0, 30])
    np.testing.assert_array_equal(means, [[2, 5], [np.nan, 7]])


def test_continuous_pose_is_put_in_bins():
    pose = np.random.default_rng(0).uniform(-90, 90, (5000, 2))
    yaws, pitches, means = error_by_pose(pose, pose[:, 0])
    assert max(len(yaws), len(pitches)) <= 15
    assert means[:, 1:-1].mean(axis=0) == pytest.approx(yaws[1:-1], abs=1)


def test_a_large_grid_shows_its_best_and_says_so():
    plot = plots(pose_run({f"m{k}": k for k in range(20, 0, -1)}, n_people=2))["time-series"]
    assert plot.title.endswith("(the best 12 of 20)")
    labels = {text.get_text() for text in paint(plot).legends[0].texts}
    assert labels == {f"Method {k}" for k in range(8, 20)}


def test_a_run_in_which_everything_failed_has_no_plots():
    assert not plots(pose_run({"a": None}))


def test_any_figure_is_drawn_with_its_text_as_it_is(tmp_path):
    x, y = (tuple(axis.ravel()) for axis in np.mgrid[:3, :3].astype(float))
    flat = tuple(Series(name, (1, 2), (3, 4), style="dashed") for name in HOSTILE)
    solid = (Series("s", x, y, x, "surface"), Series("collinear", x, x, y, "surface"))
    bad = r"$\frac{$"
    figure = Figure("../up", bad, (Panel(bad, bad, bad, flat), Panel("", "x", "y", solid, bad)))
    run = pose_run(figures=(figure, figure))
    canvas = paint(plots(run)["up"])
    assert [axes.name for axes in canvas.axes] == ["rectilinear", "3d"]
    shown = {text.get_text().replace(r"\$", "$") for text in canvas.legends[0].texts}
    assert set(HOSTILE[:-1]) < shown
    paths = Results(run).save_plots(tmp_path / "plots", only="up")
    assert sorted(paths) == sorted((tmp_path / "plots").iterdir())
    assert len(paths) == 2
    assert np.asarray(Image.open(paths[0])).std() > 10


def test_a_plot_is_a_matplotlib_figure_that_looks_as_the_saved_one(tmp_path):
    results, settings = Results(pose_run(n_people=2, generated=True)), dict(matplotlib.rcParams)
    assert list(results.plot()) == ["error-by-pose-series", "time-series"]
    figure = results.plot("time")
    assert dict(matplotlib.rcParams) == settings
    figure.savefig(tmp_path / "mine.png", dpi=150)
    (saved,) = results.save_plots(tmp_path, only="time")
    np.testing.assert_array_equal(Image.open(tmp_path / "mine.png"), Image.open(saved))

    figure.axes[0].set_xlabel(r"$\tau$")
    figure.savefig(tmp_path / "mine.svg")
    assert "DejaVuSans-Oblique" in (tmp_path / "mine.svg").read_text(encoding="utf-8")
    assert results.plot("time-series").axes[0].get_xlabel() == "Seconds for one split"


@pytest.mark.parametrize(
    ("name", "message"), [("cmc", "Name one: cmc-train3, cmc-train5"), ("pie", "no plot 'pie'")]
)
def test_a_name_must_mean_one_plot(name, message):
    with pytest.raises(InputError, match=message):
        Results(identity_run({"a": 1})).plot(name)


def test_a_saved_plot_gives_the_caveats(tmp_path):
    (path,) = Results(pose_run(generated=True)).save_plots(tmp_path, "svg", only="time")
    assert "The data is generated" in path.read_text(encoding="utf-8")


def test_a_fraction_beside_counts_is_drawn_at_its_count():
    run = identity_run({"a": 1}, sizes=(3, 5))
    few, half = run.settings
    half = replace(half, training_size=0.5)
    assert training_sizes(replace(run, settings=(few, half))) == {"train3": 3, "train5": 5}
    fractions = replace(run, settings=(replace(few, training_size=0.3), half))
    assert training_sizes(fractions) == {"train3": 0.3, "train5": 0.5}


def test_subgroup_plots_mark_small_subgroups_and_keep_each_methods_colour():
    run = identity_run(sizes=(3,), columns={"site": np.where(np.arange(120) < 10, "a", "b")})
    found = plots(Results(run).by("site").run)
    subgroups, people = (
        paint(next(plot for name, plot in found.items() if name.startswith(start)))
        for start in ("subgroups", "people")
    )
    hollow = [line for line in subgroups.axes[0].lines if line.get_markerfacecolor() == "white"]
    assert {round(y) for line in hollow for y in line.get_ydata()} == {0}
    assert subgroups.legends[0].get_texts()[-1].get_text() == "Too small to judge"

    def colours(canvas):
        (key,) = canvas.legends
        both = zip(key.get_texts(), key.legend_handles, strict=True)
        return {(text.get_text(), line.get_color()) for text, line in both}

    assert colours(people) <= colours(subgroups)


@pytest.mark.parametrize("make_run", [identity_run, pose_run])
def test_a_run_with_columns_and_a_figure_of_its_own_is_stored_and_reported(make_run, tmp_path):
    run = make_run()

    def with_own_columns(outcome):
        count = len(outcome.columns["predicted"])
        columns = {"predicted": np.arange(count) % 3, "split": np.ones(count)}
        return replace(outcome, columns=columns, impostors=None)

    rows = [replace(row, outcomes=tuple(map(with_own_columns, row.outcomes))) for row in run.rows]
    grid = HeatMap(((1.0, 2.0),), "Count", 2.0)
    line = replace(Series.of("a", [1, 10], [3, 4]), intervals=((2.0, 4.0), (3.0, 5.0)))
    panels = (
        Panel("", "x", "y", (line,), x_axis=Axis(log=True)),
        Panel("", "x", "y", (), rows=("only",), heat_map=grid),
    )
    figure = Figure("own", "A plot of its own", panels)
    folder = save_run(replace(run, rows=tuple(rows), figures=(figure,)), tmp_path / "run")
    results = Results(load_run(folder))
    assert results.run.figures == (figure,)
    assert results.frame.value.equals(Results(run).frame.value)
    table = results.predictions
    assert table.predicted[:4].tolist() == [0, 1, 2, 0]
    assert set(table.answer_split) == {1}
    assert table[run.metrics[0].name].notna().all()
    with pytest.raises(InputError, match="predicts no labels"):
        results.confusion_matrix(setting=run.settings[0].name)
    page = write_report(folder, out=tmp_path / "page.html").read_text(encoding="utf-8")
    assert "A plot of its own" in page
    assert "Explore the errors" in page
