"""Cost beside accuracy: `ms_per_image` and `megabytes`."""

import time

import numpy as np
import pytest
from PIL import Image

import facebench as fb
from facebench.report.setting_plots import setting_plots
from facebench.results.analysis import Analysis
from toys import PEOPLE, PICTURES, Toy, write_plugin

DETECTOR = """
    class Sleepy(fb.Detector):
        name = "sleepy"
        learns = False

        def detect(self, picture):
            time.sleep(0.01)
            return [fb.Detection(fb.Box(0, 0, *picture.shape[1::-1]), 1.0)]
"""


def sleeping_network(seconds_per_face, seconds_to_load=0.0):
    weights, is_loaded = np.random.default_rng(0).random((32 * 32, 250), np.float32), []

    @fb.representation(size=32, colour=False)
    def network(faces):
        time.sleep(seconds_per_face * len(faces) + (0 if is_loaded else seconds_to_load))
        is_loaded[:] = [True] if seconds_to_load else []
        return faces.reshape(len(faces), -1) @ weights

    return network


def costs(results, metric):
    rows = results.frame.query("metric == @metric")
    assert rows[["low", "high", "spread", "p_adjusted"]].isna().all(axis=None)
    return rows.set_index("method").value


@pytest.mark.slow
def test_the_time_includes_detection_and_is_the_same_from_the_cache(tmp_path, empty_cache):
    for number in range(24):
        (folder := tmp_path / "photos" / PEOPLE[number]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(PICTURES[number]).save(folder / f"{number}.png")
    arguments = {
        "methods": {"network": sleeping_network(0.02), "pca": "pca", "stored": "stored"},
        "data": tmp_path / "photos",
        "embeddings": {"stored": fb.embed(tmp_path / "photos", "pixels", crop="none")},
        "plugins": write_plugin(tmp_path / "sleepy.py", DETECTOR),
        "set": {"protocol.crop": "sleepy"},
        "splits": 1,
        "jobs": 1,
        "debug": True,
    }
    results = fb.compare("folder", **arguments)
    times = costs(results, "ms_per_image")
    assert times["pca"] >= 10
    assert times["network"] >= 10 + 20
    assert np.isnan(times["stored"])
    assert costs(fb.compare("folder", **arguments), "ms_per_image").equals(times)
    assert "ms/image" in str(results)
    (scores,) = Analysis(results.run).settings.values()
    figures = setting_plots(scores, {method: method for method in scores.rows})
    (panel,) = next(figure for figure in figures if figure.name.startswith("time")).panels
    assert sorted(x for series in panel.series for x in series.x) == sorted(times.dropna())


def test_the_time_leaves_loading_out_and_the_size_is_that_of_the_weights():
    unknown = fb.representation(lambda faces: faces[:, 0], size=32, colour=False)
    methods = {"network": sleeping_network(0, seconds_to_load=0.8), "hog": "hog", "other": unknown}
    results = fb.compare(Toy(), methods, jobs=1, cache=False)
    assert 0 < costs(results, "ms_per_image")["network"] < 800 / 60
    np.testing.assert_array_equal(costs(results, "megabytes"), [1.02, 0, np.nan])


def test_a_run_without_a_detector_or_pretrained_weights_has_no_costs():
    metrics = set(fb.compare(Toy(), "pixels", jobs=1).frame.metric)
    assert not metrics & {"ms_per_image", "megabytes"}


def test_named_methods_on_a_folder_show_their_costs(tmp_path):
    for number in range(24):
        (folder := tmp_path / PEOPLE[number]).mkdir(exist_ok=True)
        Image.fromarray(PICTURES[number]).save(folder / f"{number}.png")
    results = fb.compare("folder", sleeping_network(0), data=tmp_path, splits=1, jobs=1)
    assert "ms/image" in str(results)
