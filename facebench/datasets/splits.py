"""Drawing splits: at random within each class, or by person."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from facebench._execution.keys import digest_of
from facebench.base.kinds import Array, BoolArray, IntArray
from facebench.base.protocol import Request
from facebench.base.samples import Samples, Setting, Split
from facebench.errors import InputError, listed

_ATTEMPTS = 50

_Content: TypeAlias = list[tuple[int, int]]
"""The classes of a group, each with its number of samples there."""


def drawn_settings(
    samples: Samples,
    request: Request,
    train: Sequence[float],
    splits: int,
    groups: Array | None = None,
    stratified: bool = True,
) -> tuple[Setting, ...]:
    """Make a setting for each training size: those of ``--train`` and ``--splits``, or else these.

    Parameters
    ----------
    samples
        Identical samples stay on one side, as do those in one of their `duplicate_groups`. Such a
        group changes the draw of its own classes only.
    request
        Provides the seed, ``--train`` and ``--splits``.
    train
        Counts of training samples, or fractions below 1.
    splits
        How many to draw for each size.
    groups : (n_samples,), optional
        A group, such as a session or a person, stays on one side.
    stratified
        Whether the target holds classes, each of which is split on its own. A count is then of
        each class, and otherwise of all samples.

    Returns
    -------
    tuple of Setting
        Named as in ``train-0.5``. Their `groups` keep inner folds whole in the same way.

    Raises
    ------
    InputError
        If a class is too small to both train and test.
    """
    tied = tie_identical(samples, groups)
    labels = samples.target if stratified else len(samples)
    n_splits = splits if request.splits is None else request.splits
    in_place = samples.duplicate_groups is not None
    population = "the samples of each class" if stratified else "the samples"
    settings = []
    for size in dict.fromkeys(request.train or train):
        amount = f"{100 * size:g}%" if size < 1 else f"{size:g}"
        setting = Setting(
            name=f"train-{size:g}",
            label=f"Train {amount}",
            splits=_draw(labels, size, n_splits, request.seed, tied, in_place=in_place),
            groups=tied,
            training_size=float(size),
            description=f"Each split trains on a random {amount} of {population}, and tests the "
            "others.",
        )
        settings.append(setting)
    return tuple(settings)


def tie_identical(samples: Samples, groups: Array | None = None) -> IntArray | None:
    """Number the sets of samples that belong on one side of any split.

    Parameters
    ----------
    samples
        Those with equal data, or in one of their `duplicate_groups`, belong together.
    groups : (n_samples,), optional
        So do those of one group.

    Returns
    -------
    (n_samples,) or None
        None if no two samples belong together.
    """
    count, contents = len(samples), None
    if samples.data.size:
        acquired = samples.acquired
        contents = np.array(
            [digest_of(samples.data[i]) if acquired[i] else str(i) for i in range(count)]
        )
    tied = join_groups(contents, samples.duplicate_groups, groups)
    return tied if tied is not None and tied.max() + 1 < count else None


def join_groups(*groupings: Array | None) -> IntArray | None:
    """Merge groupings, so that samples which share a group in any of them share one.

    Parameters
    ----------
    *groupings : (n_samples,) or None

    Returns
    -------
    (n_samples,) or None
        Numbers from 0, in the order of each group's first sample. None if all groupings are.
    """
    links = [first_occurrences(keys) for keys in groupings if keys is not None]
    if not links:
        return None
    count = len(links[0])
    return linked_groups(count, np.tile(np.arange(count), len(links)), np.concatenate(links))


def linked_groups(count: int, left: IntArray, right: IntArray) -> IntArray:
    """Number the sets of items that links connect, directly or through other items.

    Parameters
    ----------
    count
        The number of items.
    left, right : (n_links,)
        The two ends of each link.

    Returns
    -------
    (count,)
        Numbers from 0, in the order of each set's first item.
    """
    graph = coo_array((np.ones(len(left)), (left, right)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def random_splits(
    labels: Array | int, train: float, splits: int, seed: int, groups: Array | None = None
) -> tuple[Split, ...]:
    """Draw training samples from each class, and test on the rest.

    Split i depends on the seed and on i alone. Without groups, a smaller training set lies within
    a larger one, which reduces the noise in a learning curve.

    Parameters
    ----------
    labels : (n_samples,) or int
        The classes, or just the number of samples if there are none.
    train
        A count per class, or a fraction below 1, which is rounded down to at least one sample.
    splits
        How many to draw.
    seed
    groups : (n_samples,), optional
        A group stays on one side, so a class gets as many whole groups as fit within `train`, and
        at least one.

    Returns
    -------
    tuple of Split

    Raises
    ------
    InputError
        If a class is too small to both train and test.
    """
    return _draw(labels, train, splits, seed, groups, in_place=False)


def generators(seed: int, splits: int) -> list[np.random.Generator]:
    """Return a generator for each split, which doesn't depend on how many splits there are.

    Parameters
    ----------
    seed
        Split i's generator depends on this and on i alone.
    splits
        The number of splits, at least 1.

    Returns
    -------
    list of numpy.random.Generator
    """
    if splits < 1:
        raise InputError(f"--splits is {splits}. It must be at least 1.")
    return [np.random.default_rng([seed, index]) for index in range(splits)]


def ranks_in_class(labels: Array, draw: np.random.Generator) -> IntArray:
    """Number each class's samples from 0, in random order.

    Parameters
    ----------
    labels : (n_samples,)
    draw
        One of `generators`.

    Returns
    -------
    (n_samples,)
        ``ranks < 5`` picks five samples of each class.
    """
    order = draw.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def folds_by_person(people: Array, folds: int, seed: int) -> tuple[Split, ...]:
    """Assign the people to folds at random. Each fold tests once, while the others train.

    Parameters
    ----------
    people : (n_samples,)
        Who each sample shows.
    folds
        From 2 to the number of people.
    seed
        Shuffles the people.

    Returns
    -------
    tuple of Split
        One for each fold.
    """
    names, person = np.unique(people, return_inverse=True)
    if not 2 <= folds <= len(names):
        raise InputError(
            f"Can't make {folds} folds of {len(names)} people. It takes at least 2 folds, and at "
            "least one person for each."
        )
    fold = (np.random.default_rng(seed).permutation(len(names)) % folds)[person]
    return tuple(Split.of(fold != i) for i in range(folds))


def _draw(
    labels: Array | int, train: float, splits: int, seed: int, groups: Array | None, in_place: bool
) -> tuple[Split, ...]:
    """With `in_place`, a group takes its first sample's place in the draw without groups."""
    draws = generators(seed, splits)
    if isinstance(labels, int):
        names, classes = np.array(["The data set"]), np.zeros(labels, int)
    else:
        names, classes = np.unique(labels, return_inverse=True)
    wanted = _training_counts(names, np.bincount(classes), train)
    if groups is None:
        masks = [ranks_in_class(classes, draw) < wanted[classes] for draw in draws]
    else:
        # Numbered by their first samples, so that the draw doesn't depend on what they are called.
        firsts, group = np.unique(first_occurrences(groups), return_inverse=True)
        contents = _group_contents(names, classes, group)
        places = firsts if in_place else None
        chosen = (_whole_groups(names, classes, contents, wanted, draw, places) for draw in draws)
        masks = [is_training[group] for is_training in chosen]
    return tuple(map(Split.of, masks))


def first_occurrences(keys: Array) -> IntArray:
    """Return, for each key, the index at which it first occurs."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first[inverse]


def _training_counts(names: Array, sizes: IntArray, train: float) -> IntArray:
    if not (0 < train < 1 or (train >= 1 and float(train).is_integer())):
        raise InputError(
            f"--train is {train:g}. Give a whole number of samples, or a fraction between 0 and 1."
        )
    needed = 2 if train < 1 else int(train) + 1
    if (small := sizes < needed).any():
        short = listed([f"{n} has {s}" for n, s in zip(names[small], sizes[small], strict=True)])
        way_out = "Lower --train, or leave" if needed > 2 else "Add samples, or leave"
        raise InputError(
            f"--train {train:g} needs at least {needed} samples per class, so that one is left to "
            f"test, and {short}. {way_out} such classes out."
        )
    if train >= 1:
        return np.full(len(sizes), int(train))
    # The epsilon keeps 0.29 of 100 from being 28.
    return np.floor(sizes * train + 1e-9).clip(1, sizes - 1).astype(int)


def _group_contents(names: Array, classes: IntArray, group: IntArray) -> list[_Content]:
    cells, counts = np.unique(group * len(names) + classes, return_counts=True)
    owners, held = np.divmod(cells, len(names))
    if (alone := np.bincount(held) < 2).any():
        raise InputError(
            f"{listed(names[alone].tolist())}: all samples are identical or in one group, "
            "which can't both train and test. Add samples from another group."
        )
    entries = list(zip(held.tolist(), counts.tolist(), strict=True))
    borders = [0, *np.cumsum(np.bincount(owners)).tolist()]
    return [entries[start:end] for start, end in pairwise(borders)]


def _whole_groups(
    names: Array,
    classes: IntArray,
    contents: Sequence[_Content],
    wanted: IntArray,
    draw: np.random.Generator,
    firsts: IntArray | None,
) -> BoolArray:
    """Take groups in random order while they fit, then one more for each class that has none."""
    rounds = (False, wanted.tolist()), (True, (np.bincount(classes) - 1).tolist())
    for _ in range(_ATTEMPTS):
        chosen, taken = np.zeros(len(contents), bool), [0] * len(names)
        if firsts is None:
            order = draw.permutation(len(contents))
        else:
            order = np.argsort(np.argsort(draw.permutation(len(classes)))[firsts])
        for topping_up, room in rounds:
            for index in order[~chosen[order]].tolist():
                content = contents[index]
                if topping_up and all(taken[label] for label, _ in content):
                    continue
                if all(taken[label] + count <= room[label] for label, count in content):
                    chosen[index] = True
                    for label, count in content:
                        taken[label] += count
            if all(taken):
                return chosen
    raise InputError(
        f"No split of whole groups was found in which {listed(names[np.equal(taken, 0)].tolist())} "
        "can both train and test. Use smaller groups, or give the split yourself."
    )
