"""A protocol that draws its splits, and has a table and a metric of its own."""

import numpy as np

import facebench as fb
from facebench.datasets import drawn_settings


def close(samples, split, prediction):
    """Tell, for each test sample, whether the prediction is within 10 grey levels."""
    return abs(prediction.predicted - samples.target[split.test]) < 10


class Brightness(fb.Protocol):
    """The mean grey level of unseen people's pictures, in DATA/PERSON/*.png."""

    name = "brightness"
    task = "regression"
    draws_splits = sizes_training = True

    def load(self, request):
        paths = fb.files_matching(request.data, "*/*.png")
        stack = fb.read_pictures([fb.Source(path) for path in paths], 64, request)
        names, people = np.array([(str(path), path.parent.name) for path in paths]).T
        target = stack.pictures.mean(axis=(1, 2))
        samples = fb.Samples(
            stack.pictures, "pictures", names, target, units=people, source=stack.source
        )
        return fb.Experiment(
            title="Brightness",
            task="regression",
            samples=samples,
            settings=drawn_settings(samples, request, [0.7], 3, people, stratified=False),
            metrics=(fb.tasks.MAE, fb.Measure(name="close", label="Within 10", values=close)),
        )

    def tables(self, task, kind):
        rows = (fb.TableRow("Pixels", "pixels+linear+ridge"), fb.TableRow("LBP", "lbp+rbf+ridge"))
        return [fb.Table("Brightness", rows, metrics=("mae", "close"))]
