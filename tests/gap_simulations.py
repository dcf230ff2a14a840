"""Simulated subgroups with a known truth, which check the test of the largest gap.

Run ``python tests/gap_simulations.py [TRIALS [WORLD...]]`` for reports/statistics.md. A
world draws a run of one method. Its subgroups are equal, unless `worse` makes the last one harder.
"""

import sys
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

from facebench import Samples, Split
from facebench.base.metrics import Prediction
from facebench.base.pairs import Pairs, ScoredPairs
from facebench.base.rows import Outcome
from facebench.results.analysis import Analysis
from facebench.tasks.classification import ACCURACY, BALANCED_ACCURACY, MACRO_F1
from facebench.tasks.open_set import OPEN_SET_METRICS
from facebench.tasks.regression import MAE, RMSE
from facebench.tasks.verification import VERIFICATION_METRICS
from made_up_runs import run_of
from simulations import UNEVEN, random_splits

WORSE = 1.5
"""For the power: 4.5 times the odds of an error, 2.1 times its size, or 1.6 times the noise."""


def nested(counts, each, rng):
    """Give each subgroup people of its own."""
    people = np.repeat(np.arange(sum(counts)), each)
    return people, rng.permutation(np.repeat(np.arange(len(counts)), counts))[people]


def crossed(n_people, counts, rng):
    """Show every person in every subgroup, as with pose."""
    groups = np.tile(np.repeat(np.arange(len(counts)), counts), n_people)
    return np.repeat(np.arange(n_people), sum(counts)), groups


def scattered(sizes, shares, rng):
    """Draw each sample's subgroup, so that people are in some subgroups and not in others."""
    people = np.repeat(np.arange(len(sizes)), sizes)
    return people, rng.choice(len(shares), len(people), p=shares)


def one_split(people, rng):
    return [Split(np.arange(0), np.arange(len(people)))]


def halves(count, people, rng):
    orders = (rng.permutation(len(people)) for _ in range(count))
    return [Split(*np.array_split(order, 2)) for order in orders]


def folds(count, people, rng):
    return [
        Split(*map(np.flatnonzero, (people % count != k, people % count == k)))
        for k in range(count)
    ]


def hardness(people, groups, size, worse, rng):
    """Add an effect of each person, one of each person in each subgroup, and the true gap."""
    own = rng.normal(size=(people.max() + 1, groups.max() + 2))
    return size * (own[people, -1] + own[people, groups] / 2) + worse * (groups == groups.max())


def persistent(count, splits, rng):
    """Draw normal noise for each split, most of which stays with the sample."""
    own = rng.normal(size=count)
    return [(0.9 * own + 0.19**0.5 * rng.normal(size=count))[split.test] for split in splits]


def labelled(layout, log_odds, rng, worse, split_by=one_split, n_classes=2, metrics=(ACCURACY,)):
    people, groups = layout(rng)
    splits = split_by(people, rng)
    truth = rng.choice(
        n_classes, len(people), p=(odds := 1 / np.arange(2, n_classes + 2)) / odds.sum()
    )
    ease = ndtri(expit(log_odds - hardness(people, groups, 0.7, worse, rng)))
    predicted = [
        (truth[s.test] + (noise > ease[s.test]) * rng.integers(1, n_classes, len(noise)))
        % n_classes
        for s, noise in zip(splits, persistent(len(people), splits, rng), strict=True)
    ]
    labels = [own.astype("U2") for own in predicted]
    return simulated_run(people, groups, truth.astype("U2"), splits, metrics, labels)


def numeric(layout, skew, rng, worse, split_by=one_split, metrics=(MAE,)):
    """Err by a log-normal amount, whose logarithm has the standard deviation `skew`."""
    people, groups = layout(rng)
    splits = split_by(people, rng)
    scale = hardness(people, groups, 0.3, worse / 2, rng)
    noises = persistent(len(people), splits, rng)
    errors = [np.exp(scale[s.test] + skew * own) for s, own in zip(splits, noises, strict=True)]
    return simulated_run(people, groups, np.zeros(len(people)), splits, metrics, errors)


def nearest_mean(rng, worse):
    """Really fit on each of 10 splits of 40 people, half of whom are in each subgroup."""
    people, groups = nested([20, 20], 10, rng)
    noise = 0.55 * np.exp(hardness(people, groups, 0.15, worse / 3, rng))
    features = rng.normal(size=(40, 12))[people] + rng.normal(size=(400, 12)) * noise[:, None]
    splits, named = random_splits(rng, 40, 10, 3, 10), []
    for split in splits:
        means = features[split.train].reshape(40, 3, -1).mean(axis=1)
        named.append(np.argmax(features[split.test] @ means.T - np.sum(means**2, 1) / 2, 1))
    names = np.char.zfill(np.arange(40).astype("U2"), 2)
    return simulated_run(
        names[people], groups, names[people], splits, [ACCURACY], [names[n] for n in named]
    )


def least_squares(n_splits, rng, worse):
    """Really fit on small training sets, each of which shifts one subgroup against the other."""
    people, groups = crossed(15, [10, 10], rng)
    angles = rng.normal(size=300) + 2 * groups - 1
    noise = rng.normal(size=(300, 20)) * np.exp(worse / 2 * groups)[:, None]
    features = noise + angles[:, None] / 2 + rng.normal(size=(15, 20))[people] / 2
    features = np.c_[features, np.ones(300)]
    splits = random_splits(rng, 15, 20, 4, n_splits)
    fits = (
        features[s.test] @ np.linalg.lstsq(features[s.train], angles[s.train])[0] for s in splits
    )
    return simulated_run(people, groups, angles, splits, [MAE], list(fits))


def verified(layout, n_listed, rng, worse, n_splits=1):
    """Score all pairs, or a list of `n_listed` of each kind, at one threshold a split."""
    people, groups = layout(rng)
    count = people.max() + 1
    centres = rng.normal(size=(count, 16)) + rng.uniform(0, 0.6, (count, 1))
    noise = 0.6 * np.exp(hardness(people, groups, 0.2, worse / 3, rng))
    vectors = centres[people] + noise[:, None] * rng.normal(size=(len(people), 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    left, right = np.triu_indices(len(people), 1)
    pairs = Pairs(left, right, people[left] == people[right])
    if n_listed:
        kinds = map(np.flatnonzero, (pairs.same, ~pairs.same))
        pairs = pairs.take(np.concatenate([rng.choice(k, n_listed, replace=False) for k in kinds]))
    scores = (vectors @ vectors.T)[pairs.left, pairs.right]
    scored = ScoredPairs(**vars(pairs), scores=scores, weights=np.ones(len(pairs)))
    splits, outcomes = [], []
    for _ in range(n_splits):
        tested, threshold = np.ones(len(people), bool), 0.45
        if n_splits > 1:
            tested, threshold = (rng.permutation(count) < count / 2)[people], rng.normal(0.45, 0.02)
        own = scored.take(tested[pairs.left] & tested[pairs.right])
        splits.append(
            Split(people[:0], np.flatnonzero(tested), test_pairs=own if n_listed else None)
        )
        outcomes.append(
            Outcome(columns={}, values={}, pairs=own, diagnostics={"threshold": threshold})
        )
    samples = _samples(people, groups, people.astype("U3"))
    return run_of(samples, splits, VERIFICATION_METRICS[:4], outcomes, by=("group",))


def searched(rng, worse):
    """Search a gallery for 150 and 60 people of 3 pictures, half of whom are strangers."""
    people, groups = nested([150, 60], 3, rng)
    names, known = people.astype("U3"), people % 2 == 0
    scores = rng.normal(size=len(people)) + known * (
        2.5 - hardness(people, groups, 0.6, worse, rng)
    )
    split = Split(people[:0], np.arange(len(people)), strangers=np.flatnonzero(~known))
    outcome = Outcome(columns={"predicted": names, "top_scores": scores[:, None]}, values={})
    samples = _samples(people, groups, names)
    return run_of(samples, [split], OPEN_SET_METRICS[:1], [outcome], by=("group",))


def _samples(people, groups, truth):
    columns = {"group": groups.astype("U2")}
    return Samples(truth, "vectors", people.astype("U4"), truth, units=people, columns=columns)


def simulated_run(people, groups, truth, splits, metrics, predictions):
    samples, outcomes = _samples(people, groups, truth), []
    for split, predicted in zip(splits, predictions, strict=True):
        prediction = Prediction({"predicted": predicted})
        means = (m for m in metrics if m.average != "split")
        values = {m.name: m.values(samples, split, prediction) for m in means}
        outcomes.append(Outcome(columns=prediction.columns, values=values))
    return run_of(samples, splits, metrics, outcomes, by=("group",))


def apart(counts, each=1):
    return partial(nested, counts, each)


def across(n_people, counts):
    return partial(crossed, n_people, counts)


def classes(counts, n_classes, split_by=one_split):
    more = {"n_classes": n_classes, "metrics": (ACCURACY, BALANCED_ACCURACY, MACRO_F1)}
    return partial(labelled, apart(counts), 2, split_by=split_by, **more)


def errors(layout, skew, split_by=one_split):
    return partial(numeric, layout, skew, split_by=split_by, metrics=(MAE, RMSE))


FIVE = [250, 100, 80, 50, 20]
WORLDS = {
    "5 and 5 people of 20": partial(labelled, apart([5, 5], 20), 1),
    "60 and 5 people of 10": partial(labelled, apart([60, 5], 10), 1),
    "200 and 200 pictures": partial(labelled, apart([200, 200]), 1.5),
    "1,000 and 10 pictures": partial(labelled, apart([1000, 10]), 1),
    "2,000 and 30 pictures, near 95%": partial(labelled, apart([2000, 30]), 3.2),
    "20 and 20 people of 5, near 98%": partial(labelled, apart([20, 20], 5), 4.2),
    "100 and 6 people of 20, near 98%": partial(labelled, apart([100, 6], 20), 4.2),
    "30 subgroups of 40 pictures": partial(labelled, apart([40] * 30), 1.5),
    "12 subgroups of 6 people of 10": partial(labelled, apart([6] * 12, 10), 1.5),
    "143 uneven people in 3 subgroups": partial(labelled, apart([80, 40, 23], UNEVEN), 1),
    "143 uneven people across 3 subgroups": partial(
        labelled, partial(scattered, UNEVEN, [0.6, 0.3, 0.1]), 1
    ),
    "6 people across 2 poses": partial(labelled, across(6, [20, 20]), 1),
    "15 people across 7 poses": partial(numeric, across(15, [14] * 6 + [7]), 0.8),
    "15 people across 2 poses, 40 and 2 pictures": errors(across(15, [40, 2]), 1),
    "1,000 and 15 pictures, skewed errors": errors(apart([1000, 15]), 1.2),
    "30 and 8 people of 10, skewed errors": errors(apart([30, 8], 10), 0.8),
    "500 pictures in 5 subgroups, 10 folds": errors(apart(FIVE), 0.7, partial(folds, 10)),
    "500 pictures in 5 subgroups, 5 splits": classes(FIVE, 2, partial(halves, 5)),
    "400 and 40 pictures of 7 classes": classes([400, 40], 7),
    "1,000 and 100 pictures of 7 classes, 10 folds": classes([1000, 100], 7, partial(folds, 10)),
    "Nearest mean, 40 people, 10 splits": nearest_mean,
    "Least squares, 15 people across 2, 10 splits": partial(least_squares, 10),
    "Least squares, 15 people across 2, 3 splits": partial(least_squares, 3),
    "All pairs, 8 and 8 people of 8": partial(verified, apart([8, 8], 8), 0),
    "All pairs, 20 and 20 people of 5": partial(verified, apart([20, 20], 5), 0),
    "All pairs, 40, 12 and 6 people of 4": partial(verified, apart([40, 12, 6], 4), 0),
    "All pairs, 20 people across 3 poses": partial(verified, across(20, [4, 3, 2]), 0),
    "All pairs, 40 people across 2 poses": partial(verified, across(40, [3, 2]), 0),
    "2,000 listed pairs, 70, 30 and 20 people": partial(verified, apart([70, 30, 20], 5), 1000),
    "All pairs, 40 and 20 people, 3 splits": partial(verified, apart([40, 20], 4), 0, n_splits=3),
    "Open-set search, 150 and 60 people of 3": searched,
}


def called_real(name, trials, worse=0.0):
    """Give, for each metric that has a gap, the share of its gaps that are called real."""
    rng, found = np.random.default_rng(1), {}
    for _ in range(trials):
        (breakdown,) = Analysis(WORLDS[name](rng, worse)).breakdowns
        for metric in breakdown.metrics.values():
            if gap := breakdown.gap("method", metric.name):
                found.setdefault(metric.label, []).append(gap.p < 0.05)
    return {label: np.mean(own) for label, own in found.items()}


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Experiment | Metrics | Called real | Power |\n|---|--:|--:|--:|")
    for name in sys.argv[2:] or WORLDS:
        equal, unequal = called_real(name, trials), called_real(name, trials // 10, WORSE)
        worst, first = max(equal, key=equal.get), "False rejects" if "pairs" in name else None
        which = f" ({worst})" if len(equal) > 1 else ""
        power = unequal[first or next(iter(unequal))]
        print(f"| {name} | {len(equal)} | {equal[worst]:.1%}{which} | {power:.0%} |", flush=True)
