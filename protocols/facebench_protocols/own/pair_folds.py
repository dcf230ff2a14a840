"""The folds of a list of pairs: given or drawn, and the splits that they make."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from facebench import InputError, Setting, Split
from facebench.base import Array, BoolArray, IntArray, Pairs, TextArray
from facebench.datasets import PairList, refuse_one_kind

LEFT_OUT = -1
_FOLD_COUNTS = (10, 5, 3, 2)
_ENOUGH_KEPT = 0.9
"""Fewer folds are tried unless this share of the impostor pairs is kept."""
_FEWEST_FOR_GROUPS = 5
"""With fewer folds, the training ones are too few to serve as the inner folds."""


def identities(listing: PairList) -> TextArray:
    """Return each picture's person or, if unknown, a name for those that genuine pairs link."""
    if listing.people is not None:
        return listing.people
    genuine = listing.pairs.take(listing.pairs.same)
    graph = _graph(len(listing.names), genuine.left, genuine.right)
    sets = connected_components(graph, directed=False)[1]
    return np.asarray(listing.names[np.unique(sets, return_index=True)[1][sets]])


def draw_folds(source: str, listing: PairList, count: int | None, seed: int) -> IntArray:
    """Assign each pair a fold, so that no person is in two.

    Where impostor pairs link too many people for that, those between two folds are `LEFT_OUT`.
    Without a `count`, there are ten folds, or fewer if that keeps far more pairs. If people are
    unknown and no such folds exist, the pairs themselves are divided.
    """
    pairs, draw = listing.pairs, np.random.default_rng(seed)
    if count is not None and count < 2:
        raise InputError(f"--splits is {count}. A list of pairs needs at least 2 folds.")
    rarer = min(pairs.same.sum(), (~pairs.same).sum())
    counts = [n for n in ([count] if count else _FOLD_COUNTS) if n <= rarer]
    person = np.unique(identities(listing), return_inverse=True)[1]
    person = draw.permutation(person.max() + 1)[person]
    linked = Pairs(person[pairs.left], person[pairs.right], pairs.same)
    tried = []
    for n_folds in counts:
        folds = _whole_people(linked, n_folds)
        if all(
            len(np.unique(folds[(folds >= 0) & kind])) == n_folds
            for kind in (pairs.same, ~pairs.same)
        ):
            tried.append((float(np.mean(folds[~pairs.same] >= 0)), folds))
            if tried[-1][0] >= _ENOUGH_KEPT:
                break
    if tried:
        return max(tried, key=lambda one: one[0])[1]
    if listing.people is None and counts:
        order = draw.permutation(len(pairs))
        return np.asarray(
            np.argsort(order[np.argsort(pairs.same[order], kind="stable")]) % counts[0]
        )
    raise InputError(
        f"{source} has too few people or pairs for {count or 2} folds of different people, each "
        "with genuine and impostor pairs. Add pairs, or give a fold column."
    )


def fold_setting(
    source: str, listing: PairList, folds: IntArray
) -> tuple[Setting, dict[str, Sequence[str]]]:
    """Test each fold while the others train. Also return what the folds share, for the user."""
    pairs, count = listing.pairs, int(folds.max()) + 1
    splits, groups = [], np.zeros(len(listing.names), int)
    for fold in range(count):
        train, test = pairs.take((folds != fold) & (folds != LEFT_OUT)), pairs.take(folds == fold)
        refuse_one_kind(f"Fold {fold + 1} of the {count} of {source}", test)
        splits.append(Split(_rows(train), _rows(test), train_pairs=train, test_pairs=test))
        groups[splits[-1].test] = fold
    parts = [split.test for split in splits]
    overlaps = bool(_shared(identities(listing), parts))
    setting = Setting(
        "folds",
        tuple(splits),
        label=f"{count} folds",
        groups=groups if count >= _FEWEST_FOR_GROUPS and not overlaps else None,
        overlap="The list's folds share pictures or people." if overlaps else "",
    )
    findings = _findings(listing, parts, "in several folds")
    if left_out := _named(listing, folds == LEFT_OUT):
        findings = {"Impostor pairs left out, to keep each person in one fold": left_out} | findings
    return setting, findings


def given_setting(
    source: str, listing: PairList, training: BoolArray
) -> tuple[Setting, dict[str, Sequence[str]]]:
    """Train and test as the list's split says. Also return what the two sides share."""
    train, test = listing.pairs.take(training), listing.pairs.take(~training)
    for side, pairs in (("train", train), ("test", test)):
        if not len(pairs):
            raise InputError(
                f"{source} has no pair whose split is {side}. Add some, or remove that column to "
                "have folds drawn."
            )
        refuse_one_kind(f"The {side} split of {source}", pairs)
    split = Split(_rows(train), _rows(test), train_pairs=train, test_pairs=test)
    parts = [split.train, split.test]
    overlaps = bool(_shared(identities(listing), parts))
    overlap = "The list's two sides share pictures or people." if overlaps else ""
    findings = _findings(listing, parts, "in both training and test pairs")
    return Setting("given", (split,), overlap=overlap), findings


def fitting_setting(listing: PairList) -> Setting:
    """Train on every pair."""
    rows, pairs = np.arange(len(listing.names)), listing.pairs
    groups = None
    if listing.folds is not None and listing.folds.max() + 1 >= _FEWEST_FOR_GROUPS:
        groups = np.zeros(len(rows), int)
        groups[pairs.left] = groups[pairs.right] = listing.folds
        people = np.unique(identities(listing), return_inverse=True)[1]
        shown = np.c_[people[np.r_[pairs.left, pairs.right]], np.tile(listing.folds, 2)]
        if len(np.unique(shown, axis=0)) > people.max() + 1:  # the folds share people
            groups = None
    return Setting("all", (Split(rows, rows, train_pairs=pairs, test_pairs=pairs),), groups=groups)


def _graph(count: int, left: IntArray, right: IntArray) -> csr_array:
    return coo_array((np.ones(len(left)), (left, right)), shape=(count, count)).tocsr()


def _rows(pairs: Pairs) -> IntArray:
    return np.union1d(pairs.left, pairs.right)


def _findings(listing: PairList, parts: Sequence[IntArray], where: str) -> dict[str, Sequence[str]]:
    """Return what the user should know of a list whose pictures are divided into these parts."""
    pairs, people = listing.pairs, identities(listing)
    linked = (people[pairs.left] == people[pairs.right]) & ~pairs.same
    shared_people = [] if listing.people is None else _shared(listing.people, parts)
    findings = {
        **listing.findings,
        "Impostor pairs that a chain of genuine pairs contradicts": _named(listing, linked),
        f"Pictures {where}, so the scores may be too good": _shared(listing.names, parts),
        f"People {where}, so the scores may be too good": shared_people,
    }
    return {text: names for text, names in findings.items() if names}


def _named(listing: PairList, rows: BoolArray) -> Sequence[str]:
    pairs = listing.pairs.take(rows)
    return [f"{a} and {b}" for a, b in listing.names[np.c_[pairs.left, pairs.right]].tolist()]


def _shared(keys: Array, parts: Sequence[IntArray]) -> list[str]:
    names, codes = np.unique(keys, return_inverse=True)
    n_parts = np.bincount(np.concatenate([np.unique(codes[rows]) for rows in parts]))
    return list(names[np.flatnonzero(n_parts > 1)].tolist())


def _whole_people(pairs: Pairs, n_folds: int) -> IntArray:
    """Assign sets of linked people, the largest first, to the fold that most lacks their kinds."""
    count = max(pairs.left.max(), pairs.right.max()) + 1
    graph = _graph(count, pairs.left, pairs.right)
    sets = connected_components(graph, directed=False)[1]
    weights = np.zeros((count, 2))
    shares = np.where(pairs.same, 1 / pairs.same.sum(), 1 / (~pairs.same).sum()) / 2
    for side in (pairs.left, pairs.right):
        np.add.at(weights, (side, pairs.same.astype(int)), shares)

    # A set that is too large for a fold is cut along an order that keeps linked people close.
    order = reverse_cuthill_mckee(graph)
    order = order[np.argsort(sets[order], kind="stable")]
    own, totals = weights[order].mean(axis=1), np.bincount(sets, weights.mean(axis=1))
    within = np.cumsum(own) - own / 2 - (np.cumsum(totals) - totals)[sets[order]]
    n_cuts = np.maximum(1, np.round(totals * n_folds))
    cut = (within / totals[sets[order]] * n_cuts[sets[order]]).astype(int)
    pieces = np.empty(count, int)
    pieces[order] = np.unique(sets[order] * np.int64(n_folds + 1) + cut, return_inverse=True)[1]

    sizes = np.column_stack([np.bincount(pieces, column) for column in weights.T])
    held, dealt = np.zeros((n_folds, 2)), np.empty(len(sizes), int)
    for piece in np.argsort(-sizes.sum(axis=1), kind="stable").tolist():
        dealt[piece] = (held @ sizes[piece]).argmin()
        held[dealt[piece]] += sizes[piece]
    left, right = dealt[pieces[pairs.left]], dealt[pieces[pairs.right]]
    return np.where(left == right, left, LEFT_OUT)
