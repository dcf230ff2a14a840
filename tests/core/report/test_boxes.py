"""The page draws each detector's hits, misses and false positives on the images."""

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench.evaluation import load_experiment

TRUTH = "path,x,y,width,height\na.png,100,50,200,100\nb.png,100,50,200,100\nb.png,700,300,100,150"
FOUND = {
    "good": "a.png,100,50,200,100,1\nb.png,100,50,200,100,1\nb.png,500,0,50,250,0.5",
    "none": "a.png",
}


@pytest.fixture
def results(tmp_path):
    for name in ("a.png", "b.png"):
        Image.new("L", (1000, 500)).save(tmp_path / name)
    (tmp_path / "truth.csv").write_text(TRUTH, encoding="utf-8")
    files = {name: tmp_path / f"{name}.csv" for name in FOUND}
    for name, rows in FOUND.items():
        files[name].write_text(f"path,x,y,width,height,score\n{rows}", encoding="utf-8")
    data = tmp_path / "truth.csv"
    return fb.compare("manifest", task="detection", data=data, predictions=files, jobs=1)


@pytest.mark.slow
def test_boxes_lie_where_they_belong_on_the_image(results, show):
    page = show(results.run, samples=load_experiment(results.run).samples)
    (card,) = page.locator('[data-part="errors"] figure').all()
    assert "Misses 1, False positives 1" in card.inner_text()
    assert card.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)")
    image = np.array(list(card.locator("img").bounding_box().values()))
    boxes = {"hits": (100, 50, 200, 100), "misses": (700, 300, 100, 150)}
    for name, box in (boxes | {"false_positives": (500, 0, 50, 250)}).items():
        drawn = np.array(list(card.locator(f"rect.{name}").bounding_box().values()))
        drawn[:2] -= image[:2]
        assert drawn == pytest.approx(np.array(box) * image[2] / 1000, abs=5)

    page.select_option('[name="second"]', "none")
    page.select_option('[name="side"]', label="Both (1)")
    misses = [scene.locator(".misses").count() for scene in page.locator(".scene").all()]
    assert misses == [1, 2]


@pytest.mark.slow
def test_a_report_shows_the_images_of_a_run_that_read_only_predictions(results, tmp_path):
    page = fb.write_report(results, out=tmp_path / "page.html", faces=True).read_text("utf-8")
    assert "#1000,500" in page
    assert "1 missed, 1 false" in page
