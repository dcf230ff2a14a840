"""The size of a report's page with faces, and the time that a browser takes to open it."""

import shutil
import tempfile
import time
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
from PIL import Image

import facebench
from benchmarks.timing import Ratio
from facebench.evaluation.loading import load_experiment

_MOST_MEGABYTES, _MOST_SECONDS = 25, 3
_TRAIN = 2


def measure(n_test: int = 10_000, n_methods: int = 12) -> list[Ratio]:
    """Report a run on LFW-a's faces, and open its page in Chromium. The second cost is the aim."""
    with tempfile.TemporaryDirectory() as folder:
        data, page = Path(folder) / "faces", Path(folder) / "page.html"
        _write_faces(data, n_test)
        results = facebench.compare(
            "folder",
            data=data,
            methods=["pca+cosine+nearest"],
            set={
                "protocol.crop": "none",
                "pca.components": [10 * k + 10 for k in range(n_methods)],
            },
            train=[_TRAIN],
            splits=1,
        )
        facebench.write_report(results, out=page, faces=True)
        megabytes, (seconds, busy, n_faces) = page.stat().st_size / 1e6, _open(page)
    tested = len(results.run.settings[0].splits[0].test)
    note = (
        f"{tested:,} test pictures, {len(results.run.rows)} methods; the page holds {n_faces:,} "
        "faces; LFW-a, with mirrored and upturned copies"
    )
    return [
        Ratio("Size of the page against its aim", megabytes, _MOST_MEGABYTES, "MB", note),
        Ratio(
            "Opening it against its aim",
            seconds,
            _MOST_SECONDS,
            "s",
            f"until errors are shown; the tab's process takes {busy:.2f} s of CPU time",
        ),
    ]


def _write_faces(folder: Path, n_test: int) -> None:
    """LFW-a has too few faces, so they are used again, flipped."""
    samples = load_experiment("lfw").samples
    count = n_test + _TRAIN * len(np.unique(samples.target))
    copies = cycle(product([(), (1,), (0,), (0, 1)], range(len(samples))))
    for number, (axes, index) in enumerate(islice(copies, count)):
        person = folder / samples.target[index]
        person.mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(np.flip(samples.data[index], axes))
        picture.save(person / f"{person.name}_{number:05}.png", compress_level=0)


def _open(path: Path) -> tuple[float, float, int]:
    """Return the best of three times in a fresh tab, its CPU time, and the number of faces."""
    from playwright.sync_api import sync_playwright

    times = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            start = time.perf_counter()
            page.goto(path.as_uri())
            page.locator(".explorer .cards img").first.wait_for()
            seconds = time.perf_counter() - start
            metrics = session.send("Performance.getMetrics")["metrics"]
            times.append((seconds, next(m["value"] for m in metrics if m["name"] == "ProcessTime")))
            faces = page.locator('[data-part="faces"]')
            n_faces = faces.evaluate("own => JSON.parse(own.textContent).filter(Boolean).length")
            page.close()
    return *min(times), n_faces
