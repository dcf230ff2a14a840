"""Check the intervals and paired tests of detection by simulation, on generated detections.

``python reports/detection.py [TRIALS]`` prints the table of detection.md.
"""

import sys
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from facebench import Samples, Split
from facebench.base import Prediction, object_array
from facebench.base.metrics import jackknife_blocks
from facebench.results import statistics
from facebench.results.estimates import design_of, estimate
from facebench_tasks import DETECTION_METRICS

AP = DETECTION_METRICS[0]
N_METHODS = 4
POPULATION = 100_000
"""The number of images from which a design's true AP is computed."""


@dataclass(frozen=True)
class World:
    """Images whose faces are found or missed together, by equally good detectors."""

    n_images: int
    faces: float = 4
    """The median number in an image. With 0, every image has exactly one."""
    crowding: float = 0.5
    """The standard deviation of that number's logarithm."""
    skill: float = 1.5
    """The mean confidence of a face. That of a false positive is 0."""
    group_size: int = 1
    confidence_step: float = 1e-9

    def draw(self, random, n_methods):
        """Return each image's group, and each method's hits, misses and false positives."""
        groups = np.arange(self.n_images) // self.group_size

        def effect():
            return random.normal(size=groups[-1] + 1)[groups]

        mean_counts = self.faces * np.exp(self.crowding * effect())
        counts = random.poisson(mean_counts) if self.faces else np.ones(self.n_images, int)
        images = np.repeat(np.arange(self.n_images), counts)
        ease = self.skill + 0.6 * effect()[images] + 0.6 * random.normal(size=len(images))
        clutter, predictions = 0.5 * effect(), []
        for _ in range(n_methods):
            confidences = ease + 0.4 * effect()[images] + 0.6 * random.normal(size=len(images))
            n_false = random.poisson((1 + counts / 4) * np.exp(clutter + 0.4 * effect()) / 2)
            false_images = np.repeat(np.arange(self.n_images), n_false)
            is_found = confidences > 0
            columns = {
                "hits": self._boxes(images[is_found], confidences[is_found]),
                "misses": self._boxes(images[~is_found], confidences[~is_found]),
                "false_positives": self._boxes(false_images, random.normal(size=n_false.sum())),
            }
            predictions.append(Prediction(columns))
        return groups, predictions

    def _boxes(self, images, confidences):
        boxes = np.ones((len(images), 5))
        boxes[:, 4] = np.round(confidences / self.confidence_step)
        ends = np.searchsorted(images, np.arange(self.n_images + 1)).tolist()
        return object_array([boxes[start:end] for start, end in pairwise(ends)])


WORLDS = {
    "100 images of one face": World(100, faces=0),
    "50 images of about 4 faces": World(50),
    "300 images, most without a face": World(300, faces=0.4),
    "200 images with crowds, as in WIDER": World(200, crowding=1.2),
    "1,000 images with crowds": World(1000, crowding=1.2),
    "30 groups of 10 alike images": World(300, group_size=10),
    "200 images, a strong detector": World(200, skill=2.6),
    "200 images, a weak one with few distinct confidences": World(200, skill=0, confidence_step=1),
}


def simulate(world, trials):
    """Return the true AP, how often an interval covers it, and how often a paired test rejects."""
    random = np.random.default_rng(0)
    _, (population,) = replace(world, n_images=POPULATION).draw(random, 1)
    truth = AP.prepare(None, None, population)(np.ones(POPULATION, bool))
    split = Split.of(np.zeros(world.n_images, bool))
    covers, rejects = [], []
    for _ in range(trials):
        groups, predictions = world.draw(random, N_METHODS)
        samples = Samples(groups, "scenes", groups, groups, units=groups)
        design = design_of([split], jackknife_blocks(groups))
        scores = [estimate(design, [AP.values(samples, split, p)], AP) for p in predictions]
        intervals = (statistics.interval(design, score, AP) for score in scores)
        covers += [low <= truth <= high for low, high in intervals]
        rejects += [statistics.paired(design, *two).p < 0.05 for two in combinations(scores, 2)]
    return truth, np.mean(covers), np.mean(rejects)


if __name__ == "__main__":
    print("| Design | True AP | The interval covers | The paired test rejects |\n|---|--:|--:|--:|")
    for name, world in WORLDS.items():
        rates = simulate(world, int(sys.argv[1]) if sys.argv[1:] else 500)
        print("|", " | ".join([name, *(f"{rate:.1%}" for rate in rates)]), "|", flush=True)
