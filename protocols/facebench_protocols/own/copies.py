"""Near copies: bursts, and pictures that were resized, cropped a little, brightened or re-saved."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
from joblib import parallel_config
from scipy.cluster.hierarchy import DisjointSet

from facebench import InputError, Pictures, Samples, Source, read_pictures
from facebench.base import Array, IntArray, Request
from facebench.datasets import join_groups, linked_groups, tie_identical
from facebench.preprocessing import CroppedSet
from facebench_protocols.own.experiment import samples_of
from facebench_protocols.own.inventory import Findings, Inventory
from facebench_protocols.own.likeness import SIDE, mismatch, similar_pairs
from facebench_protocols.own.splitting import draw_settings, splitter_of

_Link: TypeAlias = tuple[int, int]
"""The rows of two pictures that show one shot."""
_Sets: TypeAlias = tuple[tuple[int, ...], ...]
"""The rows of each set of two or more samples."""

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

    inventory: Inventory
    samples: Samples
    """Those that were searched."""
    sets: _Sets
    """The near copies that stay together, for `Decisions.near_copies`."""
    links: Sequence[_Link] = ()
    """What the search found, the closest first. Empty if the sets are those of a recorded run."""

    @property
    def groups(self) -> IntArray | None:
        """A number for each sample, which only those of one set share. None without any set."""
        if not self.sets:
            return None
        groups = np.arange(len(self.samples))
        for rows in self.sets:
            groups[list(rows)] = rows[0]
        return groups

    def splittable(self, request: Request) -> Self:
        """Keep as many links as leave every class something to train on and something to test."""
        splitter = splitter_of(self.inventory, self.samples)
        if not self.links or not splitter.may_part_copies:
            return self
        classes, count = _classes(self.inventory), len(self.samples)
        units = _numbered(splitter.whole_groups(), count)
        within_classes = [(a, b) for a, b in self.links if classes[a] == classes[b]]
        for links in (self.links, within_classes):
            kept_links = _keeping_two_units(links, units, classes)
            copies = replace(self, sets=_sets_of(_linked(count, kept_links)))
            splitter = replace(splitter, near_copies=copies.groups)
            try:
                draw_settings(self.inventory.source, splitter, request)
            except InputError:
                continue
            return copies
        return replace(self, sets=())

    def findings(self) -> Findings:
        """Name the sets, and the copies that have two labels or lie on both sides of a split."""
        if not self.samples.data.size and not self.sets:
            return {}
        count = len(self.samples)
        identical = _numbered(tie_identical(self.samples), count)
        kept, linked = _numbered(self.groups, count), _linked(count, self.links)
        shots = _numbered(join_groups(identical, kept, linked), count)
        return {
            "Sets of near copies, each of which is kept on one side of every split": [
                self._named(rows) for rows in _differing(self.sets, identical)
            ],
            "Sets of near copies that a split may separate, since their class has too few other "
            "pictures (this can make the scores optimistic)": [
                self._named(rows) for rows in _differing(_sets_of(linked), kept)
            ],
            "Pictures that appear under two labels, one of which may be wrong": self._two_labels(
                shots
            ),
            **self._leaks(identical, shots),
        }

    def _named(self, rows: list[int]) -> str:
        more = f" = {len(rows) - _NAMED:,} more" if len(rows) > _NAMED else ""
        return " = ".join(self.samples.names[rows[:_NAMED]]) + more

    def _two_labels(self, shots: IntArray) -> list[str]:
        inventory = self.inventory
        labels = inventory.target if inventory.task.target_type == "labels" else inventory.people
        if labels is None:
            return []
        conflicts = []
        for rows in _differing(_sets_of(shots), labels):
            firsts = np.take(rows, np.unique(labels[rows], return_index=True)[1])
            conflicts.append(
                " = ".join(f"{inventory.names[row]} ({labels[row]})" for row in firsts)
            )
        return conflicts

    def _leaks(self, identical: IntArray, shots: IntArray) -> Findings:
        """Pair each test sample of the user's split with any copy of it that trains."""
        names, training = self.inventory.names, self.inventory.training
        if training is None:
            return {}
        identical_twins = dict(zip(identical[training], names[training], strict=True))
        near_twins = dict(zip(shots[training], names[training], strict=True))
        same, near = [], []
        for row in np.flatnonzero(~training):
            if identical[row] in identical_twins:
                same.append(f"{names[row]} = {identical_twins[identical[row]]}")
            elif shots[row] in near_twins:
                near.append(f"{names[row]} = {near_twins[shots[row]]}")
        return {
            "Test samples that are near copies of a training sample (these make the scores "
            "optimistic)": near,
            "Test samples identical to a training sample (these make the scores optimistic)": same,
        }


def find_copies(inventory: Inventory, cropped: CroppedSet, request: Request) -> Copies:
    """Find the pictures that show one shot, or take those that a repeated run recorded.

    The search reads the `uncropped` pictures, since the face crops of copies may differ. Clips and
    vectors have none, and count as copies only if they are identical.
    """
    samples, recorded = samples_of(inventory, cropped), request.decisions.near_copies
    count = len(samples)
    if not all(rows and all(row in range(count) for row in rows) for rows in recorded or ()):
        raise InputError(
            f"The run's near copies aren't among the {count:,} samples of {inventory.source}. "
            "Give the data that the run had, or start a new run."
        )
    pictures = cropped.uncropped
    if recorded is not None or pictures is None:
        return Copies(inventory, samples, recorded or ())
    if min(pictures.shape[1:]) < SIDE:  # too small to tell a copy from a similar photo
        boxes = [None] * count if inventory.boxes is None else inventory.boxes
        pictures = read_pictures(list(map(Source, inventory.items, boxes)), SIDE, request).pictures
    with parallel_config("threading", n_jobs=request.jobs):
        links = request.remember(_link_copies, pictures, _classes(inventory))
    return Copies(inventory, samples, _sets_of(_linked(count, links)), links)


def _classes(inventory: Inventory) -> IntArray:
    """Number the classes or the people. Other sets count as one class."""
    classes = inventory.people if inventory.task.labels_are_people else inventory.strata
    return np.zeros(len(inventory.names), int) if classes is None else _numbered(classes, 0)


def _link_copies(pictures: Pictures, classes: IntArray) -> list[_Link]:
    """Link copies, the closest first.

    Each round searches one picture of each set so far, since in a long burst a picture's few
    neighbours aren't all of its copies.
    """
    count, class_sizes = len(pictures), np.bincount(classes)
    sets, links = DisjointSet(range(count)), list[_Link]()
    members = {row: [row] for row in range(count)}  # by the root of each set
    class_counts = {row: Counter([label]) for row, label in enumerate(classes.tolist())}
    grown_sets, kept_apart = np.arange(count), set[frozenset[int]]()
    has_lookalike = np.zeros(count, bool)
    for _ in range(_ROUNDS):
        pairs = similar_pairs(pictures, np.array(list(members)), classes, grown_sets)
        mismatches, n_earlier_links = mismatch(pictures, pairs), len(links)
        # Photos of one sitting all look alike, so only the very closest of them are copies.
        has_lookalike[pairs[(mismatches > _LIKELY) & (mismatches < _LOOKALIKE)]] = True
        limit = _SURE if has_lookalike.mean() > _MANY_LOOKALIKES else _LIKELY
        close = np.flatnonzero(mismatches <= limit)
        for index in close[np.argsort(mismatches[close], kind="stable")]:
            a, b = pairs[index].tolist()
            first, second = sets[a], sets[b]
            if first == second or frozenset((first, second)) in kept_apart:
                continue
            counts = class_counts[first] + class_counts[second]
            # Small faces before one backdrop look alike, whoever they are.
            if len(counts) > 2 and mismatches[index] > _RESAVED:
                continue
            # The frames of a clip form a chain whose ends differ.
            is_long = any(
                n > max(_SHORT_CHAIN, class_sizes[label] / 2) for label, n in counts.items()
            )
            if (
                is_long
                and mismatches[index] > _SAME
                and not _mostly_copies(pictures, members[first], members[second])
            ):
                kept_apart.add(frozenset((first, second)))
                continue
            sets.merge(a, b)
            absorbed = second if sets[a] == first else first
            members[sets[a]] += members.pop(absorbed)
            class_counts[sets[a]] = counts
            links.append((a, b))
        if len(links) == n_earlier_links:
            break
        grown_sets = np.array([sets[a] for a, _ in links[n_earlier_links:]])
    return links


def _mostly_copies(pictures: Pictures, first: Sequence[int], second: Sequence[int]) -> bool:
    """Return whether two sets are copies of each other throughout, and not only where they meet."""
    pairs = [(first[int(at * len(first))], second[int(at * len(second))]) for at in (0, 0.4, 0.8)]
    return bool((mismatch(pictures, np.array(pairs)) <= _LIKELY).sum() >= 2)


def _keeping_two_units(links: Sequence[_Link], units: IntArray, classes: IntArray) -> list[_Link]:
    """Drop each link that would make a class one unit, which can't both train and test."""
    classes_of: dict[int, set[int]] = defaultdict(set)
    for unit, label in zip(units.tolist(), classes.tolist(), strict=True):
        classes_of[unit].add(label)
    n_units = Counter(label for labels in classes_of.values() for label in labels)
    joined, kept = DisjointSet(classes_of), []
    for a, b in links:
        first, second = joined[int(units[a])], joined[int(units[b])]
        if first != second:
            shared = classes_of[first] & classes_of[second]
            if any(n_units[label] <= 2 for label in shared):
                continue
            n_units.subtract(shared)
            joined.merge(first, second)
            classes_of[joined[first]] = classes_of[first] | classes_of[second]
        kept.append((a, b))
    return kept


def _linked(count: int, links: Sequence[_Link]) -> IntArray:
    return linked_groups(count, *np.array(links, int).reshape(-1, 2).T)


def _sets_of(groups: IntArray) -> _Sets:
    """List the rows of each group that has several."""
    sets = defaultdict(list)
    for row in np.flatnonzero(np.bincount(groups)[groups] > 1).tolist():
        sets[groups[row]].append(row)
    return tuple(map(tuple, sets.values()))


def _differing(sets: _Sets, values: Array) -> list[list[int]]:
    """Keep the sets whose samples don't all have one value."""
    return [rows for rows in map(list, sets) if len(set(values[rows])) > 1]


def _numbered(keys: Array | None, count: int) -> IntArray:
    """Number the distinct keys. Without keys, each of `count` samples has a number of its own."""
    return np.arange(count) if keys is None else np.unique(keys, return_inverse=True)[1]
