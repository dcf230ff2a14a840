"""A checkpoint that is overwritten never gets its old score, though no part has a fingerprint."""

import importlib
import os
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.preprocessing import FunctionTransformer

import facebench as fb
from facebench._execution.cache import Cache
from facebench.base.protocol import Request
from facebench.preprocessing import crop_set
from toys import PICTURES, SMALL_DEMO, Toy, predictions, run_process, write_plugin

PARTS = """
from pathlib import Path
from sklearn.base import BaseEstimator, ClassifierMixin

def weights(n_samples=0):
    with open(Path(__file__).with_name("calls.txt"), "a") as calls:
        print(n_samples, file=calls)
    return np.load(Path(__file__).with_name("best.npy"))

def project(X):
    return X.reshape(len(X), -1)[:, :256] / 255 @ weights(len(X))

class Fixed(fb.Representation):
    "A projection."
    name = "fixed"
    def transform(self, X):
        return project(X)

class Fitted(Fixed):
    name = "fitted"
    learns = "labels"
    def fit(self, X, y=None):
        self.mean_ = project(X).mean(axis=0)
        return self
    def transform(self, X):
        return project(X) - self.mean_

class Greedy(Fitted):
    name = "greedy"
    def fit(self, X, y=None):
        if len(X) < 36:
            raise ValueError("too few samples")
        return super().fit(X, y)

class Named(Fixed):
    name = "named"
    def __init__(self, path: str = ""):
        self.path = path
    def transform(self, X):  # a probe sees no change
        return project(X) if len(X) > 10 else np.ones((len(X), 4))

class Learned(fb.Kernel):
    name = "learned"
    def pairwise(self, left, right):
        return project(left) @ project(right).T

class Centroids:
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = np.stack([project(X[y == label]).mean(axis=0) for label in self.classes_])
        return self
    def predict(self, X):
        return self.classes_[np.linalg.norm(project(X)[:, None] - self.means_, axis=2).argmin(1)]

class Head(Centroids, fb.Classifier):
    name = "head"
    takes = ("vectors",)

class Estimator(Centroids, ClassifierMixin, BaseEstimator):
    pass

class Stains(fb.Degradation):
    name = "stains"
    unit = "grey levels"
    levels = (1.0,)
    def __init__(self, level: float = 1.0):
        self.level = level
    def degrade(self, picture, random):
        stains = np.kron(weights()[:16, 0].reshape(4, 4), np.ones((8, 8)))
        return (picture + 100 * stains).clip(0, 255).astype(np.uint8)

class Boxes(fb.Detector):
    name = "boxes"
    def detect(self, frame):
        return [fb.Detection(fb.Box(4 + abs(weights(1)[0, 0]) * 3, 4, 20, 20), 0.9)]

class Shy(Boxes):
    name = "shy"
    def detect(self, frame):  # it finds no generated head
        return super().detect(frame) if frame.shape[0] == frame.shape[1] else []

class Eyes(fb.Aligner):
    name = "eyes"
    template = ((0.3, 0.4), (0.7, 0.4))
    def landmarks(self, picture, box):
        return np.array([[8, 12], [24, 12]]) + weights(1)[:2, :2]

class Aligned(fb.Representation):
    name = "aligned"
    view = fb.View(16, template="eyes")
    def transform(self, X):
        return X.reshape(len(X), -1) / 255
"""


@pytest.fixture
def plugin(tmp_path, empty_cache):
    train(tmp_path, epoch=0)
    return write_plugin(tmp_path / "checkpointed.py", PARTS)


def train(folder, epoch):
    np.save(folder / "best.npy", np.random.default_rng(epoch).normal(size=(256, 4)))


def samples_seen(folder):
    """Return the size of each call of a part since the last look."""
    sizes = list(map(int, (folder / "calls.txt").read_text().split()))
    (folder / "calls.txt").write_text("")
    return sizes


def assert_follows_the_checkpoint(folder, run):
    """`run` takes whether to use the cache."""
    early = run(True)
    assert run(True) == early
    train(folder, epoch=1)
    assert run(True) == run(False) != early


def predicted(method, cache, **options):
    results = fb.compare(Toy(), method, cache=cache, **{"jobs": 1, "debug": True} | options)
    assert not results.failed
    return predictions(results)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("fixed+cosine+nearest", {}),
        ("fixed+pca+cosine+nearest", {}),
        ("fitted+cosine+nearest", {}),
        ("greedy+cosine+nearest", {}),
        ("pixels+learned+nearest", {}),
        ("pixels+head", {}),
        ("pixels+cosine+nearest", {"degrade": "stains"}),
        pytest.param("fixed+cosine+nearest", {"jobs": 2, "debug": False}, marks=pytest.mark.slow),
    ],
)
def test_each_kind_of_part_in_a_plugin_file_follows_its_checkpoint(plugin, method, options):
    assert_follows_the_checkpoint(
        plugin.parent, lambda cache: predicted(method, cache, plugins=plugin, **options)
    )


def test_a_file_that_a_parameter_names_counts_even_if_no_probe_shows_it(plugin):
    pin = f"named.path={plugin.with_name('best.npy')}"
    assert_follows_the_checkpoint(
        plugin.parent,
        lambda cache: predicted("named+cosine+nearest", cache, plugins=plugin, set=[pin]),
    )


METHODS_OF_OBJECTS = {
    "a part": lambda module: (module.Fixed(), "cosine", "nearest"),
    "an estimator": lambda module: ("pixels", module.Estimator()),
    "a function": lambda module: (FunctionTransformer(module.project), "cosine", "nearest"),
}


@pytest.mark.parametrize("kind", METHODS_OF_OBJECTS)
def test_objects_from_a_module_follow_their_checkpoint(plugin, monkeypatch, kind):
    monkeypatch.syspath_prepend(plugin.parent)
    method = METHODS_OF_OBJECTS[kind](importlib.import_module(plugin.stem))
    assert_follows_the_checkpoint(plugin.parent, lambda cache: predicted([method], cache))


def test_a_class_in_a_notebook_follows_its_checkpoint(plugin):
    cell = {"__name__": "__main__", "__file__": str(plugin)}
    exec(plugin.read_text(), cell)
    method = (cell["Fixed"](), "cosine", "nearest")
    assert_follows_the_checkpoint(plugin.parent, lambda cache: predicted([method], cache))


@pytest.mark.slow
def test_a_repeated_command_follows_the_checkpoint_of_an_installed_plugin(plugin):
    (info := plugin.with_name("checkpointed-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: checkpointed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[facebench]\ncheckpointed = checkpointed\n")
    env = {"PYTHONPATH": os.pathsep.join([str(plugin.parent), *sys.path])}

    def run(cache):
        options = ("--method=fixed+cosine+nearest", "--jobs=1", *([] if cache else ["--no-cache"]))
        return run_process("compare", *SMALL_DEMO, *options, env=env, check=True).stdout

    assert_follows_the_checkpoint(plugin.parent, run)


@pytest.mark.parametrize(("name", "most"), [("fixed", 4), ("fitted", 32)])
def test_a_repeat_computes_only_the_samples_of_the_probe(plugin, name, most):
    first = predicted(f"{name}+cosine+nearest", True, plugins=plugin)
    assert len(PICTURES) in samples_seen(plugin.parent)
    assert predicted(f"{name}+cosine+nearest", True, plugins=plugin) == first
    assert max(samples_seen(plugin.parent)) <= most


def test_a_checkpoint_that_is_written_during_a_step_is_not_filed_under_the_old_one(plugin):
    racing = """
class Racing(Fixed):
    name = "racing"
    def transform(self, X):
        if len(X) > 10 and (late := Path(__file__).with_name("late.npy")).exists():
            late.replace(late.with_name("best.npy"))
        return project(X)
"""
    write_plugin(plugin, PARTS + racing)
    early = predicted("racing+cosine+nearest", False, plugins=plugin)
    np.save(plugin.with_name("late.npy"), np.eye(256, 4))
    assert predicted("racing+cosine+nearest", True, plugins=plugin) != early
    train(plugin.parent, epoch=0)
    assert predicted("racing+cosine+nearest", True, plugins=plugin) == early


def request_for(plugin, cache):
    return Request(plugins=(str(plugin),), cache=Cache.default() if cache else Cache.off())


@pytest.mark.parametrize("detector", ["boxes", "shy"])
def test_crops_follow_the_checkpoint_of_their_detector(plugin, detector):
    def run(cache):
        return crop_set(PICTURES[:9], 16, detector, request_for(plugin, cache)).data.tolist()

    assert_follows_the_checkpoint(plugin.parent, run)


def test_a_repeat_searches_no_photo_but_those_that_were_added(plugin):
    crop_set(PICTURES[:9], 16, "boxes", request_for(plugin, True))
    first = len(samples_seen(plugin.parent))
    crop_set(PICTURES[:10], 16, "boxes", request_for(plugin, True))
    assert len(samples_seen(plugin.parent)) == first - 9 + 1


def test_clips_follow_the_checkpoint_of_their_detector(plugin):
    (clip := plugin.with_name("clip")).mkdir()
    for number, picture in enumerate(PICTURES[:6]):
        Image.fromarray(picture).save(clip / f"{number}.png")
    assert_follows_the_checkpoint(
        plugin.parent,
        lambda cache: (
            crop_set([clip], 16, "boxes", request_for(plugin, cache), kind="clips").data[0].tolist()
        ),
    )


def test_views_follow_the_checkpoint_of_their_aligner(plugin):
    assert_follows_the_checkpoint(
        plugin.parent, lambda cache: predicted("aligned+cosine+nearest", cache, plugins=plugin)
    )
