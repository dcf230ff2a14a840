"""Check the intervals and paired tests of BCubed F and pAUC by simulation, on generated people.

``python reports/people_tasks.py [TRIALS]`` prints the table of people-tasks.md.
"""

import sys
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from facebench import Samples, Split
from facebench.base import Prediction, object_array
from facebench.base.metrics import jackknife_blocks
from facebench.results import statistics
from facebench.results.estimates import design_of, estimate
from facebench_tasks import CLUSTERING_METRICS, PAUC

N_METHODS = 4
"""They are equally good, and share the people, the faces and part of their noise."""


def people_of(random, n_people, n_faces, spread):
    """Give each face's person. `spread` is the deviation of the logarithm of their counts."""
    counts = np.ceil(n_faces * np.exp(spread * random.normal(size=n_people)) - 0.5).clip(1)
    return np.repeat(np.arange(n_people), counts.astype(int))


def samples_of(people):
    """Make samples of which only the people are known."""
    return Samples(people, "vectors", people, people, units=people)


@dataclass(frozen=True)
class Faces:
    """Vectors about a centre for each person, of whom some vary more. They are really clustered."""

    n_people: int
    n_faces: float
    spread: float = 0
    noise: float = 0.6
    width: int = 32
    """With fewer numbers, more people look alike."""
    n_splits: int = 0
    """If there are any, each tunes the threshold on a random half of the people."""

    metric = CLUSTERING_METRICS[0]

    def draw(self, random, n_methods):
        """Return the samples, the splits, and each method's prediction for each split."""
        people = people_of(random, self.n_people, self.n_faces, self.spread)
        samples, shape = samples_of(people), (len(people), self.width)
        noise = self.noise * random.lognormal(0, 0.2, self.n_people)[people, None]
        noise = noise * random.lognormal(0, 0.2, (len(people), 1))
        faces = random.normal(size=(self.n_people, self.width))[people]
        faces += 0.8 * noise * random.normal(size=shape)
        halves = (random.permutation(self.n_people)[people] % 2 for _ in range(self.n_splits))
        splits = [Split.of(half == 1) for half in halves] or [Split.of(people < 0)]
        methods = (faces + 0.6 * noise * random.normal(size=shape) for _ in range(n_methods))
        return samples, splits, [[self._cluster(X, samples, s) for s in splits] for X in methods]

    def truth(self, random, scores):
        """The mean score, since clustering gets harder as people are added."""
        return np.mean(scores)

    def _cluster(self, vectors, samples, split):
        def cut(tree, threshold):
            return Prediction({"cluster": fcluster(tree, 1 - threshold, "distance")})

        def training_score(threshold):
            inner = replace(split, test=split.train)
            return self.metric.prepare(samples, inner, cut(tree, threshold))(split.train >= 0)

        threshold = 0.5
        if self.n_splits:
            tree = linkage(vectors[split.train], "average", "cosine")
            threshold = max((0.4, 0.45, 0.5, 0.55, 0.6), key=training_score)
        return cut(linkage(vectors[split.test], "average", "cosine"), threshold)


@dataclass(frozen=True)
class Images:
    """Images whose pairs score less if either is poor. People differ in both."""

    n_people: int
    n_faces: float
    spread: float = 0
    skill: float = 0.7
    """The correlation of a measure with the true quality."""
    step: float = 1e-9
    """A measure is rounded to this."""

    metric = PAUC

    def draw(self, random, n_methods):
        """As for `Faces`."""
        people = people_of(random, self.n_people, self.n_faces, self.spread)
        starts = np.searchsorted(people, np.arange(self.n_people + 1)).tolist()
        pairs = [pair for ends in pairwise(starts) for pair in combinations(range(*ends), 2)]
        left, right = np.transpose(pairs)

        def effect():
            by_person = random.normal(size=self.n_people)[people]
            return 0.4 * by_person + 0.84**0.5 * random.normal(size=len(people))

        quality, other = effect(), effect()
        scores = np.minimum(quality[left], quality[right]) + 0.3 * (other[left] + other[right])
        scores += 0.6 * random.normal(size=len(left))
        firsts, predictions = np.searchsorted(left, np.arange(len(people) + 1)).tolist(), []
        for _ in range(n_methods):
            measured = self.skill * quality + (1 - self.skill**2) ** 0.5 * effect()
            measured = np.round(measured / self.step)
            rows = np.c_[np.minimum(measured[left], measured[right]), scores]
            by_image = object_array([rows[start:end] for start, end in pairwise(firsts)])
            predictions.append([Prediction({"pairs": by_image})])
        return samples_of(people), [Split.of(people < 0)], predictions

    def truth(self, random, scores):
        """The score in a population of 100 times as many people."""
        population = replace(self, n_people=100 * self.n_people)
        samples, (split,), ((prediction,),) = population.draw(random, 1)
        return PAUC.prepare(samples, split, prediction)(split.test >= 0)


WORLDS = {
    "30 people with 8 faces": Faces(30, 8, noise=0.75),
    "100 people with 4 faces": Faces(100, 4),
    "200 people with 1 to 20 faces, as in LFW": Faces(200, 1.5, spread=0.8),
    "60 people with 5 faces, many alike": Faces(60, 5, width=16),
    "100 people with 4 faces, a strong model": Faces(100, 4, noise=0.5, width=64),
    "60 people with 4 faces, tuned in 5 splits": Faces(60, 4, noise=0.7, n_splits=5),
    "150 people with 10 pairs": Images(150, 5),
    "The same, a random measure": Images(150, 5, skill=0),
    "The same, a strong measure": Images(150, 5, skill=0.95),
    "The same, a measure of few values": Images(150, 5, step=0.5),
    "40 people with 45 pairs": Images(40, 10),
    "1,000 people with one pair": Images(1000, 2),
    "300 people with 0 to 200 pairs": Images(300, 3, spread=0.6),
}


def simulate(world, trials):
    """Return the true score, how often an interval covers it, and how often a test rejects."""
    random, metric = np.random.default_rng(0), world.metric
    values, intervals, rejects = [], [], []
    for _ in range(trials):
        samples, splits, methods = world.draw(random, N_METHODS)
        design = design_of(splits, jackknife_blocks(samples.units))
        scores = [
            estimate(
                design, list(map(metric.values, [samples] * len(splits), splits, answers)), metric
            )
            for answers in methods
        ]
        values += [score.value for score in scores]
        intervals += [statistics.interval(design, score, metric) for score in scores]
        rejects += [statistics.paired(design, *two).p < 0.05 for two in combinations(scores, 2)]
    truth = world.truth(random, values)
    covers = [bool(ends) and ends[0] <= truth <= ends[1] for ends in intervals]
    return truth, np.mean(covers), np.mean(rejects)


if __name__ == "__main__":
    print("| Metric | Design | True score | The interval covers | The paired test rejects |")
    print("|---|---|--:|--:|--:|")
    for name, world in WORLDS.items():
        truth, covers, rejects = simulate(world, int(sys.argv[1]) if sys.argv[1:] else 300)
        cells = world.metric.label, name, f"{truth:.3g}", f"{covers:.1%}", f"{rejects:.1%}"
        print("|", " | ".join(cells), "|", flush=True)
