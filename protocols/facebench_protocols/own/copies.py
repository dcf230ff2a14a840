"""Near copies: bursts, and pictures that were resized, cropped a little, brightened or re-saved."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from joblib import parallel_config
from scipy.cluster.hierarchy import DisjointSet

from facebench import InputError, Pictures, Samples, Source, read_pictures
from facebench.base import Array, IntArray, Request
from facebench.datasets import join_groups, tie_identical
from facebench.preprocessing import CroppedSet
from facebench_protocols.own.inventory import Inventory
from facebench_protocols.own.likeness import SIDE, mismatch, similar_pairs
from facebench_protocols.own.splitting import draw_settings, shots_of

_ROUNDS = 3
_SHORT_CHAIN = 8

# Mismatches. A copy is within `_LIKELY`, or within `_SURE` in a set of many lookalikes.
_SAME = 0.0001
_RESAVED = 0.005
_SURE = 0.03
_LIKELY = 0.07
_LOOKALIKE = 0.25

_MANY_LOOKALIKES = 0.2
_NAMED = 4


@dataclass(frozen=True)
class Copies:
    """The near copies among a user's samples."""

    sets: list[list[int]]
    """The samples that stay together, as ``Experiment.decisions.near_copies`` records them."""

    groups: Array | None
    """(n,): the user's groups, joined by these sets. Splits and folds keep each one whole."""

    findings: Mapping[str, Sequence[str]]
    """Warnings for the user, each with the names of its samples."""


def near_copies(inventory: Inventory, cropped: CroppedSet, request: Request) -> Copies:
    """Find the pictures that show one shot, or take those of ``request.decisions.near_copies``.

    Parameters
    ----------
    inventory
    cropped
        The search reads its `uncropped` pictures, since the face crops of copies may differ.
        Clips and vectors have none, and count as copies only if they are identical.
    request

    Returns
    -------
    Copies
    """
    samples = Samples(
        cropped.data,
        inventory.kind,
        inventory.names,
        inventory.target,
        failed_to_acquire=cropped.failed_to_acquire,
    )
    parted: list[str] = []
    if request.decisions.near_copies is not None:
        sets = found = _recorded(request.decisions.near_copies, inventory)
    elif cropped.uncropped is None:
        sets = found = []
    else:
        pictures = _detailed(cropped.uncropped, inventory, request)
        with parallel_config("threading", n_jobs=request.jobs):
            links = request.remember(_links, pictures, _classes(inventory))
        sets = found = _sets(len(samples), links)
        drawn = inventory.training is None and not request.for_fitting
        if links and drawn and not inventory.goal.scores_pairs:
            sets = _splittable(links, inventory, samples, request)
            kept = shots_of(len(samples), sets)
            parted = [_named(inventory, rows) for rows in found if len(set(kept[rows])) > 1]

    if not samples.data.size and not sets:
        return Copies([], inventory.groups, {})
    identical = _numbered(tie_identical(samples), len(samples))
    shots = _numbered(join_groups(identical, shots_of(len(samples), found)), len(samples))
    findings = {
        "Sets of near copies, each kept on one side of drawn splits and folds": [
            _named(inventory, rows) for rows in sets if len(set(identical[rows])) > 1
        ],
        "Near copies that a split may part, since their class has too little else to train and "
        "test on, so the accuracy may be too high": parted,
        **_conflicts(inventory, identical, shots),
    }
    findings = {text: names for text, names in findings.items() if names}
    return Copies(sets, _groups(inventory, sets), findings)


def _recorded(sets: Sequence[Sequence[int]], inventory: Inventory) -> list[list[int]]:
    count = len(inventory.names)
    if not all(rows and all(row in range(count) for row in rows) for rows in sets):
        raise InputError(
            f"The run's near copies aren't among the {count:,} samples of {inventory.source}. "
            "Give the data that the run had, or start a new run."
        )
    return [list(rows) for rows in sets]


def _detailed(uncropped: Pictures, inventory: Inventory, request: Request) -> Pictures:
    """Read the pictures again if the samples are too small to tell a copy from a like photo."""
    if min(uncropped.shape[1:]) >= SIDE:
        return uncropped
    boxes = [None] * len(uncropped) if inventory.boxes is None else inventory.boxes
    return read_pictures(list(map(Source, inventory.items, boxes)), SIDE, request).pictures


def _classes(inventory: Inventory) -> IntArray:
    """Number the classes, or the people whose pairs are scored. Other sets count as one class."""
    classes = inventory.labels if inventory.goal.scores_pairs else inventory.strata
    return np.zeros(len(inventory.names), int) if classes is None else _numbered(classes, 0)


def _links(pictures: Pictures, classes: IntArray) -> list[tuple[int, int]]:
    """Link copies, the closest first.

    Each round searches one picture of each set so far, since in a long burst a picture's few
    neighbours aren't all of its copies.
    """
    count, sizes = len(pictures), np.bincount(classes)
    sets, links = DisjointSet(range(count)), list[tuple[int, int]]()
    held = {row: Counter([label]) for row, label in enumerate(classes.tolist())}
    members = {row: [row] for row in range(count)}
    grown, chained = np.arange(count), set[frozenset[int]]()
    lookalike = np.zeros(count, bool)
    for _ in range(_ROUNDS):
        pairs = similar_pairs(pictures, np.array(list(held)), classes, grown)
        values, before = mismatch(pictures, pairs), len(links)
        # Photos of one sitting all look alike, so only the very closest of them are copies.
        lookalike[pairs[(values > _LIKELY) & (values < _LOOKALIKE)]] = True
        linked = np.flatnonzero(
            values <= (_SURE if lookalike.mean() > _MANY_LOOKALIKES else _LIKELY)
        )
        for index in linked[np.argsort(values[linked], kind="stable")]:
            a, b = pairs[index].tolist()
            first, second = sets[a], sets[b]
            if first == second or frozenset((first, second)) in chained:
                continue
            both = held[first] + held[second]
            # Small faces before one backdrop look alike, whoever they are.
            if len(both) > 2 and values[index] > _RESAVED:
                continue
            # The frames of a clip form a chain whose ends differ.
            large = any(n > max(_SHORT_CHAIN, sizes[label] / 2) for label, n in both.items())
            if (
                large
                and values[index] > _SAME
                and not _alike(pictures, members[first], members[second])
            ):
                chained.add(frozenset((first, second)))
                continue
            sets.merge(a, b)
            root, other = (first, second) if sets[a] == first else (second, first)
            held[root] = both
            members[root] += members.pop(other)
            del held[other]
            links.append((a, b))
        if len(links) == before:
            break
        grown = np.array([sets[a] for a, _ in links[before:]])
    return links


def _alike(pictures: Pictures, first: Sequence[int], second: Sequence[int]) -> bool:
    """Return whether two sets are mostly copies, and not only where they meet."""
    pairs = [(first[int(at * len(first))], second[int(at * len(second))]) for at in (0, 0.4, 0.8)]
    return bool((mismatch(pictures, np.array(pairs)) <= _LIKELY).sum() >= 2)


def _splittable(
    links: Sequence[tuple[int, int]], inventory: Inventory, samples: Samples, request: Request
) -> list[list[int]]:
    """Keep as many links as leave every class something to train on and something to test."""
    classes, count = _classes(inventory), len(samples)
    units = _numbered(tie_identical(samples, inventory.split_groups()), count)
    within = [(a, b) for a, b in links if classes[a] == classes[b]]
    for allowed in (links, within):
        sets = _sets(count, _keeping_two_units(allowed, units, classes))
        try:
            ties = _groups(inventory, sets) if sets else None
            draw_settings(inventory, replace(samples, duplicate_groups=ties), request)
        except InputError:
            continue
        return sets
    return []


def _keeping_two_units(
    links: Sequence[tuple[int, int]], units: IntArray, classes: IntArray
) -> list[tuple[int, int]]:
    """Drop each link that would make a class one unit, which can't both train and test."""
    held: dict[int, set[int]] = {}
    for unit, label in zip(units.tolist(), classes.tolist(), strict=True):
        held.setdefault(unit, set()).add(label)
    spread = Counter(label for labels in held.values() for label in labels)
    joined, kept = DisjointSet(held), []
    for a, b in links:
        first, second = joined[int(units[a])], joined[int(units[b])]
        if first != second:
            shared = held[first] & held[second]
            if any(spread[label] <= 2 for label in shared):
                continue
            spread.subtract(shared)
            joined.merge(first, second)
            held[joined[first]] = held[first] | held[second]
        kept.append((a, b))
    return kept


def _conflicts(inventory: Inventory, identical: IntArray, shots: IntArray) -> dict[str, list[str]]:
    """Name the copies that have two labels, or lie on both sides of a given split."""
    names, training = inventory.names, inventory.training
    labels = inventory.target if inventory.goal.target_type == "labels" else inventory.labels
    order = np.argsort(shots, kind="stable")
    doubled, leaked = [], []
    for rows in np.split(order, np.flatnonzero(np.diff(shots[order])) + 1):
        if len(rows) == 1:
            continue
        if labels is not None and len(set(labels[rows])) > 1:
            firsts = rows[np.unique(labels[rows], return_index=True)[1]]
            doubled.append(" = ".join(f"{names[row]} ({labels[row]})" for row in firsts))
        if training is not None and len(trained := rows[training[rows]]):
            # `split_findings` names the identical ones.
            tested = rows[~np.isin(identical[rows], identical[trained])]
            leaked += [f"{names[row]} = {names[trained[0]]}" for row in tested]
    return {
        "One picture under two labels, of which one may be wrong": doubled,
        "Test samples that are near copies of a training sample, so scores are too good": leaked,
    }


def _sets(count: int, links: Sequence[tuple[int, int]]) -> list[list[int]]:
    sets = DisjointSet(range(count))
    for a, b in links:
        sets.merge(a, b)
    return sorted(sorted(rows) for rows in sets.subsets() if len(rows) > 1)


def _groups(inventory: Inventory, sets: Sequence[Sequence[int]]) -> Array | None:
    if not sets:
        return inventory.groups
    return join_groups(inventory.groups, shots_of(len(inventory.names), sets))


def _numbered(keys: Array | None, count: int) -> IntArray:
    return np.arange(count) if keys is None else np.unique(keys, return_inverse=True)[1]


def _named(inventory: Inventory, rows: Sequence[int]) -> str:
    more = f" = {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
    return " = ".join(inventory.names[list(rows[:_NAMED])]) + more
