"""Simulated experiments with a known truth, which check the intervals and the tests.

Run ``python tests/simulations.py [TRIALS]`` for reports/statistics.md. A world draws new
people and splits for each trial, and gives the test values of methods that are equally good,
with the people that they name.
"""

import os
import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit

from facebench import IDENTITY_METRICS, Kernel, Split, registry
from facebench.base import Metric
from facebench.base.metrics import Prediction, jackknife_blocks
from facebench.base.pairs import Pairs
from facebench.base.samples import Samples
from facebench.evaluation import load_experiment
from facebench.pipeline.pair_scores import PairScorer
from facebench.results import statistics
from facebench.results.estimates import design_of, estimate
from facebench.results.run import Options
from facebench.tasks import POSE_ERRORS
from facebench.tasks.classification import MACRO_F1
from facebench.tasks.regression import RMSE
from facebench.tasks.scoring import measure_pairs
from facebench.tasks.verification import VERIFICATION_METRICS

ACCURACY, BALANCED, _ = IDENTITY_METRICS
ERROR = POSE_ERRORS[0]
SPEED = Metric(name="speed", label="Speed", unit="number", average="inverse")
N_METHODS = 5

UNEVEN = np.maximum(1, 520 / np.arange(1, 144) ** 1.1).astype(int)
"""Class sizes like LFW's: one person has a fifth of the test pictures, and many have two."""


def effects(rng, people, size):
    """Give each method an effect of each person, half of which all methods share."""
    count = people.max() + 1
    return size * (rng.normal(size=count) + rng.normal(size=(N_METHODS, count)))[:, people] / 2**0.5


def one_split(people, values):
    return people, [Split(np.arange(0), np.arange(len(people)))], [values], [None] * N_METHODS


def hits(sizes, log_odds, rng):
    people = np.repeat(np.arange(len(sizes)), sizes)
    chance = expit(log_odds + effects(rng, people, 0.8))
    return one_split(people, (rng.random(chance.shape) < chance).astype(float))


def errors(rng):
    people = np.repeat(np.arange(15), 93)
    return one_split(people, rng.exponential(7 * np.exp(effects(rng, people, 0.3))))


def random_splits(rng, n_people, each, n_train, n_splits):
    numbers = np.arange(n_people * each).reshape(n_people, each)
    orders = [rng.permuted(numbers, axis=1) for _ in range(n_splits)]
    return [Split(order[:, :n_train].ravel(), order[:, n_train:].ravel()) for order in orders]


def nearest_mean(n_train, n_splits, rng):
    """Name 40 people of 10 pictures each. Each method sees features of its own."""
    people = np.repeat(np.arange(40), 10)
    features = rng.normal(size=(N_METHODS, 40, 12))[:, people]
    features += (
        rng.normal(size=features.shape) * 0.55 * np.exp(effects(rng, people, 0.2))[..., None]
    )
    splits = random_splits(rng, 40, 10, n_train, n_splits)
    values, named = [], []
    for split in splits:
        means = features[:, split.train].reshape(N_METHODS, 40, n_train, -1).mean(axis=2)
        scores = features[:, split.test] @ means.mT - np.sum(means**2, axis=2)[:, None] / 2
        named.append(scores.argmax(axis=2))
        values.append((named[-1] == people[split.test]).astype(float))
    return people, splits, values, np.hstack(named)


def regression(n_train, n_splits, rng):
    """Fit an angle by least squares, so that a poor training set harms all 15 people at once."""
    people = np.repeat(np.arange(15), 20)
    angles = rng.normal(size=len(people))
    features = rng.normal(size=(N_METHODS, 300, 20)) + angles[:, None] / 2
    features += rng.normal(size=(N_METHODS, 15, 20))[:, people] / 2
    if n_train:
        splits = random_splits(rng, 15, 20, n_train, n_splits)
    else:
        fold = people % n_splits
        splits = [Split(*map(np.flatnonzero, (fold != k, fold == k))) for k in range(n_splits)]
    values = []
    for split in splits:
        known = features[:, split.train]
        weights = np.linalg.solve(known.mT @ known, known.mT @ angles[split.train, None])
        values.append(np.abs((features[:, split.test] @ weights)[..., 0] - angles[split.test]))
    return people, splits, values, [None] * N_METHODS


def split_values(metric, people, truth, predictions):
    """Give the pseudo-values of a metric of the whole split, as a run stores them."""
    samples = Samples(truth, "vectors", people.astype(str), truth, units=people)
    split = Split(np.arange(0), np.arange(len(people)))
    values = [metric.values(samples, split, Prediction({"predicted": p})) for p in predictions]
    return one_split(jackknife_blocks(people), np.array(values))


def classes(n_people, each, rng):
    """Tell three uneven classes apart. Each person has one class, and is easy or hard."""
    people = np.repeat(np.arange(n_people), each)
    truth = rng.choice(3, n_people, p=(0.6, 0.3, 0.1))[people]
    wrong = rng.random((N_METHODS, len(people))) > expit(1.2 + effects(rng, people, 0.8))
    predictions = (truth + wrong * rng.integers(1, 3, wrong.shape)) % 3
    return split_values(MACRO_F1, people, truth.astype("U1"), predictions.astype("U1"))


def ages(n_people, each, rng):
    """Err with heavy tails, and by an offset for each person."""
    people = np.repeat(np.arange(n_people), each)
    errors = effects(rng, people, 5) + rng.laplace(0, 4, (N_METHODS, len(people)))
    return split_values(RMSE, people, np.zeros(len(people)), errors)


WORLDS = {
    "60 people of 5 pictures, macro F1": (MACRO_F1, partial(classes, 60, 5)),
    "400 single pictures, macro F1": (MACRO_F1, partial(classes, 400, 1)),
    "40 people of 10 pictures, RMSE": (RMSE, partial(ages, 40, 10)),
    "400 single pictures, RMSE": (RMSE, partial(ages, 400, 1)),
    "15 people, error in degrees": (ERROR, errors),
    "15 people, speed": (SPEED, errors),
    "15 people, accuracy near 65%": (ACCURACY, partial(hits, [93] * 15, 0.7)),
    "40 people, accuracy near 98%": (ACCURACY, partial(hits, [5] * 40, 4.2)),
    "143 uneven people, accuracy": (ACCURACY, partial(hits, UNEVEN, 0.7)),
    "143 uneven people, balanced accuracy": (BALANCED, partial(hits, UNEVEN, 0.7)),
    "Nearest mean, 20 splits, 3 of 10 train": (ACCURACY, partial(nearest_mean, 3, 20)),
    "Nearest mean, 20 splits, 7 of 10 train": (ACCURACY, partial(nearest_mean, 7, 20)),
    "Nearest mean, 3 splits, 5 of 10 train": (ACCURACY, partial(nearest_mean, 5, 3)),
    "Regression, 20 splits, 4 of 20 train": (ERROR, partial(regression, 4, 20)),
    "Regression, 20 splits, 16 of 20 train": (ERROR, partial(regression, 16, 20)),
    "Regression, 3 splits, 4 of 20 train": (ERROR, partial(regression, 4, 3)),
    "Regression, 5 folds by person": (ERROR, partial(regression, 0, 5)),
}


@dataclass(frozen=True)
class Rates:
    """Shares of trials. The naive interval takes samples, or splits, as independent."""

    coverage: float
    naive_coverage: float
    paired_rejections: float
    false_marks: float

    width: float
    """The median width, over that of an interval which knows the true standard deviation."""


def naive_interval(figure, values):
    units = figure.by_split if len(values) > 1 else values[0] / values[0].mean() * figure.value
    margin = stats.t.ppf(0.975, len(units) - 1) * units.std(ddof=1) / len(units) ** 0.5
    return figure.value - margin, figure.value + margin


def simulate(name, trials):
    metric, world = WORLDS[name]
    rng = np.random.default_rng(0)
    means, intervals, naive, rejections, marks = [], [], [], [], []
    for _ in range(trials):
        people, splits, values, named = world(rng)
        design = design_of(splits, people)
        by_method = list(zip(*values, strict=True))
        figures = [estimate(design, by_method[i], metric, named[i]) for i in range(N_METHODS)]
        means += [figure.value for figure in figures]
        intervals += [statistics.interval(design, figure, metric) for figure in figures]
        naive += map(naive_interval, figures, by_method)
        rejections += [statistics.paired(design, *figures[i : i + 2]).p < 0.05 for i in (0, 2)]
        *others, best = sorted(
            figures, key=lambda f: f.value * (-1 if metric.better == "lower" else 1)
        )
        p_values = [statistics.paired(design, other, best).p for other in others]
        marks.append(min(statistics.adjust(p_values)) < 0.05)
    # The truth is the mean over all the populations drawn.
    truth = np.mean(means)
    return Rates(
        *(np.mean([low <= truth <= high for low, high in ends]) for ends in (intervals, naive)),
        np.mean(rejections),
        np.mean(marks),
        np.median(np.diff(intervals)) / (2 * 1.96 * np.std(means)),
    )


def embedded(rng, n_people, each):
    """Give vectors of people, of whom some vary more than others and some resemble everybody."""
    people = np.repeat(np.arange(n_people), each)
    centres = rng.normal(size=(n_people, 16)) + rng.uniform(0, 0.6, (n_people, 1))
    noise = 0.6 * np.exp(0.25 * rng.normal(size=n_people))[people, None]
    return people, centres[people] + noise * rng.normal(size=(len(people), 16))


def all_pairs_world(n_people, each, rng):
    return *embedded(rng, n_people, each), None


def listed_world(n_people, each, n_pairs, rng):
    people, vectors = embedded(rng, n_people, each)
    first, (a, b) = (
        rng.integers(n_people, size=2 * n_pairs),
        rng.integers(each, size=(2, 2 * n_pairs)),
    )
    same = np.arange(2 * n_pairs) < n_pairs
    second = np.where(same, first, (first + rng.integers(1, n_people, 2 * n_pairs)) % n_people)
    b = np.where(same, (a + rng.integers(1, each, 2 * n_pairs)) % each, b)
    return people, vectors, Pairs(first * each + a, second * each + b, same)


PAIR_WORLDS = {
    "All pairs of 40 people with 6 pictures": partial(all_pairs_world, 40, 6),
    "All pairs of 150 people with 2 pictures": partial(all_pairs_world, 150, 2),
    "3,000 listed pairs of 100 people": partial(listed_world, 100, 8, 1500),
    "3,000 listed pairs of 2,000 people": partial(listed_world, 2000, 3, 1500),
}


def pair_coverage(name, trials):
    """Give by metric how often the interval covers, and one that takes pairs as independent."""
    rng, found = np.random.default_rng(0), {}
    wanted = [m for m in VERIFICATION_METRICS if m.name in ("accuracy", "auc", "eer", "tar_1e-2")]
    scorer = PairScorer([(registry().make(Kernel, "cosine"), 1)]).fit([np.eye(2)])
    for _ in range(trials):
        people, vectors, listed = PAIR_WORLDS[name](rng)
        rows = np.arange(len(people))
        samples = Samples(vectors, "vectors", rows, people, units=people)
        split = Split(rows[:0], rows, test_pairs=listed)
        pairs = (
            scorer.listed([vectors], listed)
            if listed
            else scorer.all_pairs([vectors], people, rows, np.ones(len(people), bool))
        )
        prediction = Prediction({}, pairs=pairs, threshold=0.42)
        values, shared = measure_pairs(wanted, samples, split, prediction)
        design = design_of([split], people)
        for metric in wanted:
            figure = replace(
                estimate(design, [values[metric.name]], metric), shared=shared[metric.name]
            )
            margin = 1.96 * np.linalg.norm(metric.influence(split, prediction)[1])
            naive = figure.value - margin, figure.value + margin
            ends = statistics.interval(design, figure, metric)
            found.setdefault(metric.label, []).append((figure.value, *ends, *naive))
    coverage = {}
    for label, own in found.items():
        value, *ends = np.transpose(own)
        truth = value.mean()
        coverage[label] = [np.mean((ends[i] <= truth) & (truth <= ends[i + 1])) for i in (0, 2)]
    return coverage


def real_coverage(folder, n_splits, trials):
    """Draw 40 of LFW's people, and name 3 pictures of each from 3 others by ridge regression."""
    samples = load_experiment(Options(protocol="lfw", settings=("lfw6",)), folder).samples
    own = [np.flatnonzero(samples.target == name)[:6] for name in np.unique(samples.target)]
    pixels = samples.data[np.concatenate([rows for rows in own if len(rows) == 6])]
    pixels = stats.zscore(pixels.reshape(len(pixels), -1).astype(np.float32), axis=1)
    gram = pixels @ pixels.T / pixels.shape[1]
    rng, people = np.random.default_rng(0), np.repeat(np.arange(40), 6)
    means, intervals = [], []
    for _ in range(trials):
        drawn = (6 * rng.choice(len(gram) // 6, (40, 1), replace=False) + np.arange(6)).ravel()
        splits, named = random_splits(rng, 40, 6, 3, n_splits), []
        for split in splits:
            train, test = drawn[split.train], drawn[split.test]
            known = gram[np.ix_(train, train)] + 0.1 * np.eye(len(train))
            weights = np.linalg.solve(known, np.eye(40)[people[split.train]])
            named.append(np.argmax(gram[np.ix_(test, train)] @ weights, axis=1))
        values = [1.0 * (n == people[s.test]) for n, s in zip(named, splits, strict=True)]
        design = design_of(splits, people)
        figure = estimate(design, values, ACCURACY, np.concatenate(named))
        means.append(figure.value)
        intervals.append(statistics.interval(design, figure, ACCURACY))
    return np.mean([low <= np.mean(means) <= high for low, high in intervals])


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Experiment | Covers | Naive covers | Paired test rejects | Any false mark | Width |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in WORLDS:
        *shares, width = vars(simulate(name, trials)).values()
        print("|", " | ".join([name, *(f"{share:.1%}" for share in shares), f"{width:.2f}"]), "|")
    print("\n| Experiment | Accuracy | AUC | EER | TAR at 1e-2 |\n|---|--:|--:|--:|--:|")
    for name in PAIR_WORLDS:
        cells = (
            f"{ours:.1%} ({naive:.1%})"
            for ours, naive in pair_coverage(name, min(trials, 400)).values()
        )
        print("|", " | ".join([name, *cells]), "|")
    if "FACEBENCH_DATA" in os.environ:
        for count in (1, 10):
            print(f"LFW-a, splits: {count}, covers: {real_coverage(None, count, trials):.1%}")
