from itertools import count

import pytest

from facebench.report.chapter import Chapter
from facebench.report.contents import Contents
from facebench.report.score_tables import TableOptions
from facebench.results.analysis import Analysis
from programs import program


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open the page of some runs, without plots unless they are given.

    Afterwards, no script may have failed, and nothing may have been fetched.
    """
    contexts, faults, numbers = [], [], count()

    def show(*runs, samples=None, plots=(), options=TableOptions(), **browsing):  # noqa: B008
        chapters = [Chapter(Analysis(run), {"run": run}, options, samples) for run in runs]
        for chapter in chapters:
            chapter.plots = plots
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(Contents(chapters).page(), encoding="utf-8")
        contexts.append(browser.new_context(**browsing))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r))
        page.goto(path.as_uri())
        return page

    yield show
    for context in contexts:
        context.close()
    assert not faults
