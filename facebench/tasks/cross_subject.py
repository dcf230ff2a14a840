"""Splitting by person, so that both sides have genuine and impostor pairs."""

import numpy as np

from facebench._reprs import short_repr
from facebench.base.kinds import BoolArray, IntArray
from facebench.base.protocol import Request
from facebench.base.samples import Setting, Split
from facebench.base.splitter import Splitter
from facebench.datasets.splits import generators, join_groups, ranks_in_class, tie_identical
from facebench.errors import InputError

_FEWEST_PEOPLE = 2
"""On each side, to make an impostor pair."""


@short_repr
class CrossSubjectSplitter(Splitter):
    """Trains on some people and tests the others. A training size counts people."""

    def duplicate_groups(self) -> IntArray | None:
        """Two samples of one of the user's groups make no pair either."""
        return tie_identical(self.samples, join_groups(self.groups, self.near_copies))

    def whole_groups(self) -> IntArray:
        """A user's group may span the sides, since one session often holds everybody."""
        people = join_groups(self.people, self.near_copies, tie_identical(self.samples))
        assert people is not None
        return people

    def draw(self, size: float, request: Request) -> Setting:
        """Give each side its share of the people who have genuine pairs, and of the others."""
        people = self.whole_groups()
        has_pairs = _has_genuine_pairs(people, self.duplicate_groups())
        n_people, n_paired = len(has_pairs), has_pairs.sum()
        if n_people < 2 * _FEWEST_PEOPLE or n_paired < 2:
            raise InputError(
                f"There are {n_people:,} people, of whom {n_paired:,} have two pictures that are "
                "neither near copies nor in one group. This task trains and tests on "
                "different people, so it needs at least 4 people, and 2 of them with such "
                "pictures."
            )
        n_training = _training_count(size, n_people)
        fewest, most = max(1, n_training - (n_people - n_paired)), min(n_paired - 1, n_training)
        n_paired_training = np.clip(round(n_training * n_paired / n_people), fewest, most)
        quotas = np.where(has_pairs, n_paired_training, n_training - n_paired_training)
        assert request.splits is not None
        splits = tuple(
            Split.of((ranks_in_class(has_pairs, draw) < quotas)[people])
            for draw in generators(request.seed, request.splits)
        )
        # The label names the test side, since many methods take only a threshold from the other.
        held_out = f"{100 - 100 * size:g}% of" if size < 1 else f"{n_people - n_training:,}"
        return Setting(
            f"train-{size:g}",
            splits,
            label=f"Test on {held_out} people",
            groups=people,
            training_size=float(size),
        )


def _has_genuine_pairs(people: IntArray, duplicate_groups: IntArray | None) -> BoolArray:
    """For each person, tell whether two of their samples are in different duplicate groups."""
    if duplicate_groups is not None:
        count = np.int64(len(people))
        people = np.unique(people * count + duplicate_groups) // count
    return np.bincount(people) > 1


def _training_count(size: float, n_people: int) -> int:
    most = n_people - _FEWEST_PEOPLE
    if 0 < size < 1:
        # The epsilon keeps 0.29 of 100 from being 28.
        return int(np.clip(size * n_people + 1e-9, _FEWEST_PEOPLE, most))
    if size not in range(_FEWEST_PEOPLE, most + 1):
        raise InputError(
            f"--train is {size:g}. For this task, give a fraction between 0 and 1, or a number "
            f"of people from {_FEWEST_PEOPLE} to {most:,}."
        )
    return int(size)
