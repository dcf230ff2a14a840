"""How often the intervals of FMR and FNMR cover: ``python reports/operating_point.py [TRIALS]``.

Each trial draws new people, sets a threshold on each split's training side and measures the test
side, with the functions that ``compare --false-accept`` calls. The truth is the error rate of those
same thresholds in the whole population. All data is generated.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from facebench import FloatArray, Samples, Split
from facebench.base import IntArray, Pairs, Prediction, ScoredPairs
from facebench.results import statistics
from facebench.results.estimates import design_of, estimate
from facebench.tasks import Verification
from facebench.tasks.error_rates import MATCH_RATES, OPERATING_THRESHOLD
from facebench.tasks.scoring import measure_pairs

POPULATION = 1_000_000


@dataclass(frozen=True)
class Design:
    """A set of people, and how it is split and paired."""

    n_people: int
    n_images: int
    rates: tuple[float, ...]
    n_halves: int = 0
    n_folds: int = 0
    n_listed: int = 0
    """Pairs of each kind in a fold. With 0, all pairs are scored."""


DESIGNS = {
    "24 people with 6 images, 5 halves": Design(24, 6, (0.1, 0.01), n_halves=5),
    "60 people with 4 images, 1 half": Design(60, 4, (0.1, 0.01), n_halves=1),
    "60 people with 4 images, 5 halves": Design(60, 4, (0.1, 0.01, 0.001), n_halves=5),
    "200 people with 3 images, 5 halves": Design(200, 3, (0.01, 0.001), n_halves=5),
    "100 people with 4 images, 5 folds": Design(100, 4, (0.1, 0.01, 0.001), n_folds=5),
    "6,000 pairs of 200 people, 10 folds": Design(200, 8, (0.1, 0.01), n_folds=10, n_listed=300),
    "6,000 pairs of 3,000 people, 10 folds": Design(
        3000, 3, (0.1, 0.01, 0.001), n_folds=10, n_listed=300
    ),
}


def embedded(rng: np.random.Generator, n_people: int, n_images: int) -> FloatArray:
    """Draw (n_people, n_images, 16) unit vectors. Some people vary more, and some resemble all."""
    centres = rng.normal(size=(n_people, 1, 16)) + rng.uniform(0, 0.6, (n_people, 1, 1))
    noise = 0.6 * np.exp(0.25 * rng.normal(size=(n_people, 1, 1)))
    vectors = centres + noise * rng.normal(size=(n_people, n_images, 16))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=2, keepdims=True))


@cache
def population() -> tuple[FloatArray, FloatArray]:
    """Return the sorted impostor scores and genuine scores of very many people."""
    first, second = embedded(np.random.default_rng(1), POPULATION // 4, 2).swapaxes(0, 1)
    impostors = [np.vecdot(first, np.roll(second, shift, axis=0)) for shift in range(1, 17)]
    return np.sort(np.concatenate(impostors)), np.sort(np.vecdot(first, second))


def true_rates(thresholds: list[float]) -> tuple[float, float]:
    """Return the population's FMR and FNMR, as means over some thresholds."""
    impostors, genuine = (
        np.mean(np.searchsorted(scores, thresholds, "right")) / len(scores)
        for scores in population()
    )
    return float(1 - impostors), float(genuine)


def pairs_among(rng: np.random.Generator, people: IntArray, design: Design) -> Pairs:
    """Return all pairs of some people's images, or a random list of them."""
    each, count = design.n_images, design.n_listed
    if count:
        same = np.arange(2 * count) < count
        first, image = rng.integers(len(people), size=2 * count), rng.integers(each, size=2 * count)
        second = (first + ~same * rng.integers(1, len(people), 2 * count)) % len(people)
        other_image = (image + rng.integers(1, each, 2 * count)) % each
        return Pairs(people[first] * each + image, people[second] * each + other_image, same)
    rows = (people[:, None] * each + np.arange(each)).ravel()
    left, right = (rows[side] for side in np.triu_indices(len(rows), 1))
    return Pairs(left, right, left // each == right // each)


def sides(rng: np.random.Generator, design: Design) -> Iterator[tuple[Pairs, Pairs]]:
    """Yield each split's training pairs and test pairs, which share no person."""
    for _ in range(design.n_halves):
        train, test = np.split(rng.permutation(design.n_people), 2)
        yield pairs_among(rng, train, design), pairs_among(rng, test, design)
    folds = np.split(np.arange(design.n_people), design.n_folds) if design.n_folds else []
    pairs = [pairs_among(rng, fold, design) for fold in folds]
    for number in range(design.n_folds):
        yield Pairs.joined(pairs[:number] + pairs[number + 1 :]), pairs[number]


def trial(rng: np.random.Generator, design: Design) -> Iterator[tuple[float, str, bool]]:
    """Yield, for each rate and metric, whether the interval holds the truth."""
    vectors = embedded(rng, design.n_people, design.n_images).reshape(-1, 16)
    rows = np.arange(len(vectors))
    people = rows // design.n_images
    samples = Samples(vectors, "vectors", rows.astype(str), people, units=people)

    def scored(pairs: Pairs) -> ScoredPairs:
        scores = np.vecdot(vectors[pairs.left], vectors[pairs.right])
        return ScoredPairs(pairs.left, pairs.right, pairs.same, scores, np.ones(len(pairs)))

    by_split = [(scored(train), scored(test)) for train, test in sides(rng, design)]
    splits = [Split(*(np.union1d(side.left, side.right) for side in both)) for both in by_split]
    layout = design_of(splits, people)
    for rate in design.rates:
        thresholds, measured = [], []
        for split, (train, test) in zip(splits, by_split, strict=True):
            thresholds.append(Verification().operating_threshold([train], rate))
            prediction = Prediction({}, {OPERATING_THRESHOLD: thresholds[-1]}, pairs=test)
            measured.append(measure_pairs(MATCH_RATES, samples, split, prediction))
        for metric, truth in zip(MATCH_RATES, true_rates(thresholds), strict=True):
            score = estimate(layout, [values[metric.name] for values, _ in measured], metric)
            assert score is not None
            shared = np.mean([sketches[metric.name] for _, sketches in measured], axis=0)
            interval = statistics.interval(layout, replace(score, shared=shared), metric)
            assert interval is not None
            yield rate, metric.name, interval[0] <= truth <= interval[1]


def coverage(design: Design, n_trials: int) -> dict[tuple[float, str], float]:
    """Return the share of the intervals that cover, by rate and metric."""
    rng, covered = np.random.default_rng(0), defaultdict(list)
    for _ in range(n_trials):
        for rate, metric, covers in trial(rng, design):
            covered[rate, metric].append(covers)
    return {key: float(np.mean(outcomes)) for key, outcomes in covered.items()}


if __name__ == "__main__":
    print("| Design | `--false-accept` | FMR | FNMR |\n|---|--:|--:|--:|")
    for name, design in DESIGNS.items():
        shares = coverage(design, int(sys.argv[1]) if sys.argv[1:] else 600)
        for rate in design.rates:
            print(f"| {name} | {rate:g} | {shares[rate, 'fmr']:.1%} | {shares[rate, 'fnmr']:.1%} |")
