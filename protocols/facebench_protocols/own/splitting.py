"""The settings of a user's data: the given split, or drawn ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench import InputError, Samples, Setting, Split
from facebench.base import Array, IntArray, Request
from facebench.datasets import (
    drawn_settings,
    generators,
    join_groups,
    open_set_setting,
    ranks_in_class,
    tie_identical,
)
from facebench_protocols.own.inventory import Inventory, split_of

TRAIN = (0.5,)
SPLITS = 5
_FEWEST_PEOPLE = 2
"""On each side, to make an impostor pair."""


def settings_of(
    inventory: Inventory, samples: Samples, request: Request, copies: Sequence[Sequence[int]]
) -> tuple[Setting, ...]:
    """Return all samples for fitting, or the user's split, or else drawn splits."""
    if request.for_fitting:
        name, split = "all", Split(np.arange(len(samples)), np.arange(len(samples)))
    elif inventory.training is not None:
        name, split = "given", split_of(inventory.training)
    else:
        return draw_settings(inventory, samples, request, copies)
    groups = _tied_groups(inventory, samples, copies)
    return (Setting(name, (split,), groups=groups, overlap="The user gave it, and is told."),)


def with_strangers(setting: Setting, people: Array) -> Setting:
    """Mark the test samples of people whom the user's split doesn't train on, if there are any."""
    (split,) = setting.splits
    strangers = split.test[~np.isin(people[split.test], people[split.train])]
    if not 0 < len(strangers) < len(split.test):
        return setting
    return replace(setting, splits=(replace(split, strangers=strangers),))


def open_settings(
    closed: Sequence[Setting], samples: Samples, request: Request
) -> tuple[Setting, ...]:
    """Return "open-set" for the first setting and "NAME-open" for the others, if requested."""
    if request.for_fitting or set(request.settings) <= {setting.name for setting in closed}:
        return ()
    first, *others = (open_set_setting(setting, samples, request.seed) for setting in closed)
    return replace(first, name="open-set"), *others


def draw_settings(
    inventory: Inventory, samples: Samples, request: Request, copies: Sequence[Sequence[int]] = ()
) -> tuple[Setting, ...]:
    """Draw a setting for each training size, or raise an `InputError` with advice."""
    if inventory.goal.scores_pairs:
        people = _tied_groups(inventory, samples, copies)
        assert people is not None
        sizes = dict.fromkeys(request.train or TRAIN)
        return tuple(_by_person(inventory, samples, people, size, request) for size in sizes)
    strata = inventory.strata
    classed = samples if strata is None else replace(samples, target=strata)
    try:
        return drawn_settings(
            classed, request, TRAIN, SPLITS, inventory.split_groups(), strata is not None
        )
    except InputError as error:
        raise InputError(f"{inventory.source}: {error}{_hint(inventory, request)}") from None


def shots_of(count: int, copies: Sequence[Sequence[int]]) -> IntArray:
    """Give each of `count` samples a number, which only a set of near copies shares."""
    shots = np.arange(count)
    for rows in copies:
        shots[list(rows)] = rows[0]
    return shots


def _hint(inventory: Inventory, request: Request) -> str:
    size, strata = max(request.train or TRAIN), inventory.strata
    if strata is not None and np.isfinite(size):
        needed, sizes = max(2, int(size) + 1), np.unique(strata, return_counts=True)[1]
        if 2 <= (sizes >= needed).sum() < len(sizes):
            return f" --min-per-class {needed} does that."
    if inventory.person_disjoint:
        return (
            " Each label counts as a person, whose samples form a group. If the labels aren't "
            "people, give that column another name."
        )
    return ""


def _tied_groups(
    inventory: Inventory, samples: Samples, copies: Sequence[Sequence[int]]
) -> Array | None:
    """Number what splits and inner folds keep whole."""
    if not inventory.goal.scores_pairs:
        return tie_identical(samples, inventory.split_groups())
    # A group may span the sides, since one session often holds everybody.
    identical = tie_identical(replace(samples, duplicate_groups=None))
    return join_groups(inventory.labels, shots_of(len(samples), copies), identical)


def _by_person(
    inventory: Inventory, samples: Samples, people: IntArray, size: float, request: Request
) -> Setting:
    """Assign each side its share of the people who make genuine pairs, and of the others."""
    count = int(people.max()) + 1
    ties = np.arange(len(samples)) if samples.duplicate_groups is None else samples.duplicate_groups
    shots = np.unique(people.astype(np.int64) * len(samples) + ties) // len(samples)
    paired = (np.bincount(shots) > 1).astype(int)
    if count < 2 * _FEWEST_PEOPLE or paired.sum() < 2:
        raise InputError(
            f"{inventory.source} has {count:,} people, of whom {paired.sum():,} have two pictures "
            "that are neither near copies nor in one group. Verification trains and tests on "
            "different people, so it needs at least 4, and 2 with such pictures."
        )
    fraction = 0 < size < 1
    wanted = (
        np.clip(int(size * count + 1e-9), _FEWEST_PEOPLE, count - _FEWEST_PEOPLE)
        if fraction
        else size
    )
    if wanted not in range(_FEWEST_PEOPLE, count - _FEWEST_PEOPLE + 1):
        raise InputError(
            f"--train is {size:g}. For verification, give a fraction between 0 and 1, or a number "
            f"of people from {_FEWEST_PEOPLE} to {count - _FEWEST_PEOPLE:,}."
        )
    sizes, n_training = np.bincount(paired, minlength=2), int(wanted)
    fewest, most = max(1, n_training - sizes[0]), min(sizes[1] - 1, n_training)
    n_paired = np.clip(round(n_training * sizes[1] / count), fewest, most)
    quotas = np.array([n_training - n_paired, n_paired])[paired]
    draws = generators(request.seed, SPLITS if request.splits is None else request.splits)
    return Setting(
        f"train-{size:g}",
        tuple(split_of((ranks_in_class(paired, draw) < quotas)[people]) for draw in draws),
        label=f"Train {100 * size:g}% of people" if fraction else f"Train {size:g} people",
        groups=people,
        training_size=float(size),
    )
