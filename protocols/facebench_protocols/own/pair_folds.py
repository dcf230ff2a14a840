"""The folds of a list of pairs: given or drawn, and the splits that they make."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from facebench import Experiment, FloatArray, InputError, Setting, Split
from facebench.base import Array, BoolArray, IntArray, Pairs, Request, TextArray, log
from facebench.datasets import PairList, linked_groups, refuse_one_kind
from facebench_protocols.own.inventory import Findings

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
    sets = linked_groups(len(listing.names), genuine.left, genuine.right)
    return np.asarray(listing.names[np.unique(sets, return_index=True)[1][sets]])


def setting_of(source: str, listing: PairList, request: Request) -> tuple[Setting, Findings]:
    """Return the list's split, or its folds, or else drawn folds."""
    if request.splits is None and listing.training is not None:
        if listing.folds is not None:
            log.info("The list's folds are ignored, since the list has a split too.")
        return given_setting(source, listing, listing.training)
    if request.splits is None and listing.folds is not None:
        return fold_setting(source, listing, listing.folds)
    if listing.folds is not None or listing.training is not None:
        log.info("The list's own folds or split are ignored, since --splits draws new folds.")
    return fold_setting(source, listing, draw_folds(source, listing, request.splits, request.seed))


def draw_folds(source: str, listing: PairList, count: int | None, seed: int) -> IntArray:
    """Assign each pair a fold, so that no person is in two.

    Where impostor pairs link too many people for that, those between two folds are `LEFT_OUT`.
    Without a `count`, there are ten folds, or fewer if that keeps far more pairs. If people are
    unknown and no such folds exist, the pairs themselves are divided.
    """
    pairs, draw = listing.pairs, np.random.default_rng(seed)
    if count is not None and count < 2:
        raise InputError(f"--splits is {count}. A list of pairs needs at least 2 folds.")
    n_rarer = min(pairs.same.sum(), (~pairs.same).sum())
    counts = [n for n in ([count] if count else _FOLD_COUNTS) if n <= n_rarer]
    person = np.unique(identities(listing), return_inverse=True)[1]
    person = draw.permutation(person.max() + 1)[person]
    between_people = Pairs(person[pairs.left], person[pairs.right], pairs.same)
    best_folds, most_kept = None, 0.0
    for n_folds in counts:
        folds = _whole_people(between_people, n_folds)
        kept = folds != LEFT_OUT
        kinds = (pairs.same, ~pairs.same)
        has_both_kinds = all(len(np.unique(folds[kept & kind])) == n_folds for kind in kinds)
        if has_both_kinds and (share_kept := kept[~pairs.same].mean()) > most_kept:
            best_folds, most_kept = folds, share_kept
        if most_kept >= _ENOUGH_KEPT:
            break
    if best_folds is not None:
        return best_folds
    if listing.people is None and counts:
        return np.asarray(_dealt_order(pairs.same, draw) % counts[0])
    raise InputError(
        f"{source} has too few people or pairs for {count or 2} folds of different people, each "
        "with genuine and impostor pairs. Add pairs, or give a fold column."
    )


def fold_setting(source: str, listing: PairList, folds: IntArray) -> tuple[Setting, Findings]:
    """Test each fold while the others train. Also return what the folds share, for the user."""
    pairs, count = listing.pairs, int(folds.max()) + 1
    splits = []
    for fold in range(count):
        train, test = pairs.take((folds != fold) & (folds != LEFT_OUT)), pairs.take(folds == fold)
        refuse_one_kind(f"Fold {fold + 1} of the {count} of {source}", test)
        splits.append(_split(train, test))
    parts = [split.test for split in splits]
    overlaps = _shared(identities(listing), parts)
    setting = Setting(
        "folds",
        tuple(splits),
        label=f"{count} folds",
        groups=_inner_groups(listing, folds),
        overlap="The list's folds share pictures or people." if overlaps else "",
    )
    left_out = _named(listing, folds == LEFT_OUT)
    findings: Findings = {
        "Impostor pairs that were skipped to keep each person in one fold": left_out
    }
    return setting, findings | _findings(listing, parts, "in several folds")


def given_setting(source: str, listing: PairList, training: BoolArray) -> tuple[Setting, Findings]:
    """Train and test as the list's split says. Also return what the two sides share."""
    train, test = listing.pairs.take(training), listing.pairs.take(~training)
    for side, pairs in (("train", train), ("test", test)):
        if not len(pairs):
            raise InputError(
                f"{source} has no pair whose split is {side}. Add some, or remove that column so "
                "that facebench draws folds."
            )
        refuse_one_kind(f"The {side} split of {source}", pairs)
    split = _split(train, test)
    parts = [split.train, split.test]
    overlaps = _shared(identities(listing), parts)
    overlap = "The list's two sides share pictures or people." if overlaps else ""
    findings = _findings(listing, parts, "in both training and test pairs")
    return Setting("given", (split,), overlap=overlap), findings


def training_setting(listing: PairList) -> Setting:
    """Train on every pair."""
    groups = None if listing.folds is None else _inner_groups(listing, listing.folds)
    return Setting("all", (_split(listing.pairs, listing.pairs),), groups=groups)


def pooled(experiment: Experiment, request: Request) -> Experiment:
    """Test all folds of each setting at once, if no row trains."""

    def at_once(setting: Setting) -> Setting:
        pairs = Pairs.joined([split.test_pairs for split in setting.splits if split.test_pairs])
        rows = _rows(pairs)
        return replace(setting, splits=(Split(rows[:0], rows, test_pairs=pairs),))

    if request.needs_training:
        return experiment
    return replace(experiment, settings=tuple(map(at_once, experiment.settings)))


def _inner_groups(listing: PairList, folds: IntArray) -> IntArray | None:
    """Return each picture's fold, if the folds can serve as the inner folds of tuning too."""
    parts = [_rows(listing.pairs.take(folds == fold)) for fold in range(folds.max() + 1)]
    if len(parts) < _FEWEST_FOR_GROUPS or _shared(identities(listing), parts):
        return None
    groups = np.zeros(len(listing.names), int)
    for fold, rows in enumerate(parts):
        groups[rows] = fold
    return groups


def _dealt_order(same: BoolArray, draw: np.random.Generator) -> IntArray:
    """Give each pair its place in a random order in which the impostor pairs come first."""
    order = draw.permutation(len(same))
    return np.argsort(order[np.argsort(same[order], kind="stable")])


def _split(train: Pairs, test: Pairs) -> Split:
    return Split(_rows(train), _rows(test), train_pairs=train, test_pairs=test)


def _rows(pairs: Pairs) -> IntArray:
    return np.union1d(pairs.left, pairs.right)


def _findings(listing: PairList, parts: Sequence[IntArray], where: str) -> Findings:
    """Return what the user should know of a list whose pictures are divided into these parts."""
    pairs, people = listing.pairs, identities(listing)
    contradicted = (people[pairs.left] == people[pairs.right]) & ~pairs.same
    shared_people = [] if listing.people is None else _shared(listing.people, parts)
    return {
        **listing.findings,
        "Impostor pairs that other, genuine pairs link to one person": _named(
            listing, contradicted
        ),
        f"Pictures {where} (these can make the scores optimistic)": _shared(listing.names, parts),
        f"People {where} (these can make the scores optimistic)": shared_people,
    }


def _named(listing: PairList, rows: BoolArray) -> Sequence[str]:
    pairs = listing.pairs.take(rows)
    return [f"{a} and {b}" for a, b in listing.names[np.c_[pairs.left, pairs.right]].tolist()]


def _shared(keys: Array, parts: Sequence[IntArray]) -> list[str]:
    """Return the keys that occur in more than one of some parts of the pictures."""
    names, codes = np.unique(keys, return_inverse=True)
    n_parts = np.bincount(np.concatenate([np.unique(codes[rows]) for rows in parts]))
    return list(names[np.flatnonzero(n_parts > 1)].tolist())


def _whole_people(pairs: Pairs, n_folds: int) -> IntArray:
    """Assign sets of linked people, the largest first, to the fold that most lacks their kinds."""
    # Each person's share of all impostor pairs, and of all genuine pairs.
    weights = np.zeros((max(pairs.left.max(), pairs.right.max()) + 1, 2))
    shares = np.where(pairs.same, 1 / pairs.same.sum(), 1 / (~pairs.same).sum()) / 2
    for side in (pairs.left, pairs.right):
        np.add.at(weights, (side, pairs.same.astype(int)), shares)

    pieces = _pieces(pairs, weights.mean(axis=1), n_folds)
    piece_weights = np.column_stack([np.bincount(pieces, column) for column in weights.T])
    fold_weights, fold_of = np.zeros((n_folds, 2)), np.empty(len(piece_weights), int)
    for piece in np.argsort(-piece_weights.sum(axis=1), kind="stable").tolist():
        fold_of[piece] = (fold_weights @ piece_weights[piece]).argmin()
        fold_weights[fold_of[piece]] += piece_weights[piece]
    left, right = fold_of[pieces[pairs.left]], fold_of[pieces[pairs.right]]
    return np.where(left == right, left, LEFT_OUT)


def _pieces(pairs: Pairs, weights: FloatArray, n_folds: int) -> IntArray:
    """Number the sets of linked people, and cut up those that are too heavy for one fold."""
    count = len(weights)
    sets = linked_groups(count, pairs.left, pairs.right)
    graph = csr_array((np.ones(len(pairs)), (pairs.left, pairs.right)), shape=(count, count))
    # This order keeps linked people close, so that few pairs span a cut.
    order = reverse_cuthill_mckee(graph)
    order = order[np.argsort(sets[order], kind="stable")]
    totals = np.bincount(sets, weights)
    sets, weights = sets[order], weights[order]
    weight_before = np.cumsum(weights) - weights / 2 - (np.cumsum(totals) - totals)[sets]
    n_cuts = np.maximum(1, np.round(totals * n_folds))
    cuts = (weight_before / totals[sets] * n_cuts[sets]).astype(int)
    pieces = np.empty(count, int)
    pieces[order] = np.unique(sets * np.int64(n_folds + 1) + cuts, return_inverse=True)[1]
    return pieces
