"""The page's tables and plots in a browser: on a desk, on a phone and on paper."""

import base64
import re
import shlex
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from facebench import Published, Table, TableRow
from facebench.errors import Failure
from facebench.report.plots import plots_of
from facebench.report.score_tables import TableOptions, fill_tables
from facebench.results.analysis import Analysis
from facebench.results.grouping import with_columns
from facebench.results.run import Options
from made_up_runs import HOSTILE, identity_run, pose_run
from programs import program

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "height": 800}


def test_users_text_stays_text(show):
    texts = (*HOSTILE, "</script><img src=x onerror=window.broken=1>", "</noscript><!--")
    run = identity_run(
        dict.fromkeys(texts, 0.5),
        sizes=(3,),
        title=texts[0],
        notes=texts,
        facts={texts[0]: texts[0]},
        options=Options(protocol="made-up", methods=tuple(f"a{text}" for text in texts)),
    )
    names = run.names.astype("U60")
    names[:] = texts[-2]
    column = [texts[index % len(texts)] for index in range(len(names))]
    columns = {texts[-2]: names.copy()}
    columns[texts[-2]][:] = column
    page = show(replace(run, names=names, columns=columns))

    assert page.locator("#results tbody th").all_text_contents() == list(texts)
    assert set(page.locator("[name=first] option").all_text_contents()) == set(texts)
    options = page.locator("[name=subgroup] option").all_text_contents()
    assert set(options) == {"All", *(f"{texts[-2]}={text}" for text in texts)}
    assert page.locator(".cards small").last.text_content() == texts[-2]
    assert {f"a{text}" for text in texts} < set(
        shlex.split(page.locator("pre").first.text_content())
    )
    assert page.evaluate("[window.broken, document.images.length]") == [None, 0]


def test_a_table_sorts_up_down_and_back(show):
    run = identity_run({"b": 9.0, "c": -1.0, "failing": 0.0, "a": 1.5}, sizes=(3,))
    rows = [
        replace(r, failure=Failure("x"), outcomes=()) if r.method == "failing" else r
        for r in run.rows
    ]
    table = show(replace(run, rows=tuple(rows))).locator("#results table")
    for order in ("c a b failing", "b a c failing", "b c failing a"):
        table.get_by_role("button", name="3 pictures").press("Enter")
        names = table.locator("tbody th").all_text_contents()
        assert [name.rstrip("1") for name in names] == order.split()


def test_subgroups_sort_above_their_gap_and_agree_with_the_explorer(show):
    run = identity_run({"a": 1.0}, sizes=(3,), n_people=30)
    run = replace(run, columns={"site": np.resize(["x", "y", "z"], len(run.names))})
    page = show(with_columns(run, "site"))
    table = page.locator("#subgroups table").first
    table.get_by_role("button", name="a").click()
    *lines, gap, p = (line.split() for line in table.locator("tbody tr").all_inner_texts())
    scores = {line[0]: next(word for word in line if "." in word) for line in lines}
    assert list(scores.values()) == sorted(scores.values())
    assert (gap[0], p[0]) == ("Largest", "p")
    low, *_, high = (f"{score}% for site={site}" for site, score in scores.items())
    assert f"is {gap[2]} points: {high} against {low}." in page.inner_text("#finding")
    page.select_option("[name=subgroup]", label="site=y")
    assert scores["y"] in page.inner_text("[data-part=scores]")


def test_a_listing_sorts_decimals_by_value_and_scrolls_to_its_top(show):
    values = [0.5, 0.25, 10, 2, 1e-05, 0.125, -1.5, "auto"] * 5
    run = identity_run(
        {f"m{k}": 1.0 for k in range(len(values))}, sizes=(3,), n_splits=2, n_people=3
    )
    rows = (
        replace(row, outcomes=tuple(replace(o, chosen={"svm.C": value}) for o in row.outcomes))
        for row, value in zip(run.rows, values, strict=True)
    )
    listing = show(replace(run, rows=tuple(rows))).locator("#parameters .listing")
    assert listing.evaluate("own => (own.scrollTop = 300, own.scrollTop)") == 300
    listing.get_by_role("button", name="Chosen").click()
    chosen = [text.split()[0] for text in listing.locator("td:nth-child(3)").all_text_contents()]
    assert chosen[::5] == ["-1.5", "1e-05", "0.125", "0.25", "0.5", "2", "10", "auto"]
    assert listing.evaluate("own => own.scrollTop") == 0


def test_on_a_phone_names_stay_beside_their_scores_and_plots_are_readable(show):
    run = pose_run({"pixels+linear+svm": 14, "gist+exponential+svm": 7}, n_people=3)
    page = show(run, plots=plots_of(Analysis(run)), viewport=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    for box in (page.locator("#results .scroll"), page.locator("#tests .scroll")):
        assert box.evaluate("own => (own.scrollLeft = 9999, own.scrollLeft)") > 50
        cells = box.locator("tbody tr").last.locator("th, td")
        name, last = cells.first.bounding_box(), cells.last.bounding_box()
        assert 0 <= name["x"] < name["x"] + name["width"] <= last["x"]
        assert last["x"] + last["width"] <= PHONE["width"]

    hinted = """() => [...document.querySelectorAll('.scroll')].map(box =>
        [box.scrollWidth > box.clientWidth + 1, !box.previousElementSibling.hidden])"""
    page.select_option("[name=second]", index=1)
    assert {tuple(pair) for pair in page.evaluate(hinted)} == {(True, True), (False, False)}
    assert page.is_visible("#results >> text=more columns")

    shown = page.evaluate("[...document.images].map(own => [own.currentSrc, own.clientWidth])")
    assert len(shown) == 2
    for url, pixels in shown:
        svg = base64.b64decode(url.partition(",")[2]).decode()
        points = float(re.search(r'width="([\d.]+)pt"', svg)[1])
        # Matplotlib scales each text from glyphs of 100 points.
        sizes = [100 * float(scale) for scale in re.findall(r"scale\(([\d.]+) -[\d.]+\)", svg)]
        assert min(sizes) * pixels / points >= 10

    page.set_viewport_size({"width": 1280, "height": 800})
    page.wait_for_selector("#results >> text=more columns", state="hidden")


def test_names_break_between_their_parts_and_keep_their_own_direction(show):
    page = show(
        identity_run({"pixels+cosine+nearest": 3.0, "שלי": 1.0}, sizes=(3,)), viewport=PHONE
    )
    place = """(node, word) => {
        const texts = document.createTreeWalker(node, NodeFilter.SHOW_TEXT), range = new Range();
        while (!texts.nextNode().data.includes(word));
        range.setStart(texts.currentNode, texts.currentNode.data.indexOf(word));
        range.setEnd(texts.currentNode, range.startOffset + word.length);
        return [...range.getClientRects()].map(box => box.left);
    }"""
    name = page.locator("#results tbody th").first
    assert [len(name.evaluate(place, part)) for part in ("pixels", "cosine", "nearest")] == [1] * 3

    page.set_viewport_size({"width": 1280, "height": 800})
    sentence = page.locator(".finding p").first
    sentence.locator("strong").evaluate("headline => headline.remove()")
    score = re.search(r"\(([\d.]+)%", sentence.inner_text())[1]
    assert sentence.evaluate(place, "שלי") < sentence.evaluate(place, score)


def wide_run():
    """Nine settings, whose table can't fit across a page."""
    skills = {"a-method-with-a-name-that-is-far-too-long+exponential+svm": 2.0, "b": 1.0}
    return identity_run(skills, sizes=range(1, 10), n_splits=2, n_people=6)


def long_run():
    return pose_run({f"m{k}": 5 + k / 10 for k in range(30)}, n_people=2)


@pytest.mark.parametrize(
    ("make", "options", "paper"),
    [
        (long_run, TableOptions(), "A4"),
        (long_run, TableOptions(digits=4, baseline="m1"), "Letter"),
        (wide_run, TableOptions(), "A4"),
    ],
)
def test_print_loses_no_column_and_repeats_the_headings(show, tmp_path, make, options, paper):
    run = make()
    page = show(
        run, options=options, viewport={"width": int((210 - 28) / 25.4 * 96), "height": 800}
    )
    page.emulate_media(media="print")
    # Otherwise Chromium would shrink the page to fit, and other browsers would cut it.
    assert page.evaluate("document.documentElement.scrollWidth - window.innerWidth") <= 0
    page.pdf(path=tmp_path / "page.pdf", format=paper)
    command = [program("pdftotext"), "-layout", tmp_path / "page.pdf", "-"]
    text = subprocess.check_output(command, encoding="utf-8")
    tables, _, listings = text.partition("Explore the errors")

    (table,) = fill_tables(Analysis(run), options)
    for cell in (cell for row in table.rows for cell in row[1:]):
        assert cell.text in tables
        assert cell.published in tables
    if make is long_run:
        papers = [own for own in tables.split("\f") if re.search(r"Method \d", own)]
        assert len(papers) > 1
        assert all(re.search(r"^ *Method .*Published", own, re.MULTILINE) for own in papers)
        papers = [
            own for own in listings.split("\f") if re.search(r"Method \d+ +Yaw MAE \(°\)", own)
        ]
        assert len(papers) > 1
        assert all("95% low" in own for own in papers)


def test_terms_are_explained_by_whoever_defines_them(show):
    run = identity_run(sizes=(3,))
    diagnostics = {"indefinite": 0.0, "hit_rate": 0.5}
    rows = (
        replace(
            row,
            diagnostic_descriptions={"hit_rate": "How often it hits."},
            outcomes=tuple(replace(o, diagnostics=diagnostics) for o in row.outcomes),
        )
        for row in run.rows
    )
    setting = replace(run.settings[0], description="Three of each train.")
    text = show(replace(run, rows=tuple(rows), settings=(setting,))).inner_text("body")
    for part in (
        "Three of each train.",
        "Hit rate. How often it hits.",
        "Indefinite. The fraction",
    ):
        assert part in text
    assert "highest in 4 of 4 splits" in text


def test_labels_are_the_same_everywhere_and_quoted_rows_name_their_sources(show):
    run = pose_run({"x+svm": 5, "y+svm": 9}, n_people=3)
    lines = (TableRow("Old"), TableRow("Older"), TableRow("Ex", "x+svm"), TableRow("Why", "y+svm"))
    published = tuple(
        Published("series", who, "yaw_mae", 9, f"{who} 1999") for who in ("Old", "Older")
    )
    run = replace(run, tables=(Table("T", lines, ("yaw_mae",)),), published=published)
    page = show(run, options=TableOptions(labels={"Why": "Ours"}, baseline="y+svm"))
    for part in ("#finding", "#explorer", "#tests", "#time"):
        text = page.locator(part).inner_text()
        assert ("Ex" in text, "Ours" in text, "svm" in text) == (True, True, False)
    text = page.inner_text("#results")
    assert "the difference from Ours," in text
    assert re.findall(r"(\w+) \(quoted\)(\d)", text) == [("Old", "1"), ("Older", "2")]
    assert re.findall(r"(\d) From (\w+) 1999", text) == [("1", "Old"), ("2", "Older")]


def test_each_data_set_has_an_explorer_of_its_own(show):
    page = show(identity_run(sizes=(3,)), pose_run(n_people=2))
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(own => own.id)")
    targets = page.evaluate("[...document.links].map(link => link.hash.slice(1))")
    assert len(ids) == len(set(ids))
    assert set(targets) <= set(ids)
    page.select_option("#set1-explorer [name=first]", "c+svm")
    assert "c+svm" in page.inner_text("#set1-explorer [data-part=scores]")
    assert "Yaw MAE" in page.inner_text("#set2-explorer [data-part=scores]")


def test_the_summary_gives_mean_ranks_and_keeps_the_marks_of_pretrained_models(show):
    def data_set(name, skills):
        run = identity_run(skills, sizes=(3,), n_splits=2, options=Options(protocol=name))
        lines = tuple(TableRow(m, m, "pretrained" if m == "net" else "") for m in skills)
        notes = {"net": ("net was trained on Faces.",), "a": (f"A warning on {name}.",), "b": ()}
        rows = (
            replace(row, outcomes=tuple(replace(o, notes=notes[row.method]) for o in row.outcomes))
            for row in run.rows
        )
        tables = (replace(run.tables[0], rows=lines),)
        return replace(run, names=np.char.add(name, run.names), rows=tuple(rows), tables=tables)

    page = show(
        data_set("one", {"a": 1, "b": 2, "net": 4}),
        data_set("two", {"a": 2, "b": 0, "net": 4}),
        data_set("three", {"a": 0, "b": 4, "net": 2}),
    )
    for table in page.locator("#summary .table").all():
        assert table.locator("tbody th").all_inner_texts() == ["net (pretrained)1", "b", "a"]
        assert table.locator("td:last-child").all_inner_texts() == ["1.33", "2.00", "2.67"]
        assert "1 net was trained on Faces." in table.inner_text()
        assert "A warning" not in table.inner_text()
    for _ in range(2):
        table.get_by_role("button", name="Mean rank").click()
    assert table.locator("td:last-child").all_inner_texts() == ["2.67", "2.00", "1.33"]
    assert "net has the best mean rank, 1.33" in page.inner_text("#summary .finding")
