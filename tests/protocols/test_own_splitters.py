"""A plugin's task that is no classifier decides how a user's generated pictures are split."""

import numpy as np
import pytest
from PIL import Image

import facebench as fb

PLUGIN = """
import numpy as np
import facebench as fb
from facebench.base import Head, Prediction, Splitter
from facebench.tasks import CrossSubjectSplitter


class Neighbours(Head):
    def answer(self, features, query=None):
        distances = np.linalg.norm(features[0][:, None] - features[0], axis=2)
        np.fill_diagonal(distances, np.inf)
        return distances.argmin(axis=1)


def hits(samples, split, prediction):
    return prediction.columns["hit"]


class Retrieval(fb.Task):
    name = "retrieval"
    roles = (fb.Representation, fb.Kernel)
    labels_are_people = True
    tests_new_people = True
    tables = (fb.Table("Neighbours", (fb.TableRow("Pixels", "pixels+cosine"),)),)
    metrics = (fb.Measure(name="hits", label="Hits", values=hits),)

    def head(self, method):
        return Neighbours()

    def inner_folds(self, target, groups, seed):
        return []

    def record(self, answer, samples, split):
        people = samples.target[split.test]
        return Prediction({"hit": (people[answer] == people).astype(float)})


class CrossSubject(Retrieval):
    name = "cross-subject"
    splitter = CrossSubjectSplitter


class FirstRowsTrain(Splitter):
    def duplicate_groups(self):
        return None

    def whole_groups(self):
        return None

    def draw(self, size, request):
        rows = np.arange(len(self.samples))
        return fb.Setting("first-rows", (fb.Split.of(rows < size * len(rows)),))


class InOrder(Retrieval):
    name = "in-order"
    splitter = FirstRowsTrain
"""


@pytest.fixture(params=["folder", "manifest"])
def compare(request, tmp_path):
    """Compare on 8 people, each a pattern of noise with 4 noisy pictures."""
    random, lines = np.random.default_rng(0), ["path,label"]
    for person, pattern in enumerate(random.integers(128, size=(8, 32, 32))):
        (tmp_path / f"faces/p{person}").mkdir(parents=True)
        for shot, noise in enumerate(random.integers(128, size=(4, 32, 32))):
            path = f"faces/p{person}/{shot}.png"
            Image.fromarray((pattern + noise).astype(np.uint8)).save(tmp_path / path)
            lines.append(f"{path},p{person}")
    (tmp_path / "list.csv").write_text("\n".join(lines))
    (tmp_path / "tasks.py").write_text(PLUGIN)
    data = tmp_path / ("faces" if request.param == "folder" else "list.csv")

    def run(task):
        options = {"data": data, "plugins": [tmp_path / "tasks.py"], "jobs": 1}
        return fb.compare(
            request.param, set={"protocol.task": task, "protocol.crop": "none"}, **options
        )

    return run


@pytest.mark.slow
@pytest.mark.parametrize("task", ["retrieval", "cross-subject"])
def test_a_task_tests_new_people_with_its_own_table(compare, task):
    results = compare(task)
    run = results.run
    assert [row.method for row in run.rows] == ["pixels+cosine"]
    assert results.frame.query("metric == 'hits'").value.item() == 1
    assert len(run.settings[0].splits) == 5
    for split in run.settings[0].splits:
        train, test = set(run.target[split.train]), set(run.target[split.test])
        assert (len(train), len(test), train & test) == (4, 4, set())


@pytest.mark.slow
def test_a_task_draws_its_own_splits(compare):
    (setting,) = compare("in-order").run.settings
    assert (setting.name, setting.splits[0].train.tolist()) == ("first-rows", list(range(16)))
