"""Recognition from sets of a person's LFW-a pictures: Figure 6 of Xu et al. 2014 on real faces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from facebench import IDENTITY_METRICS, Experiment, Protocol, Setting, Split, Table
from facebench.base import IntArray, Kind, Request
from facebench_protocols.lfw import LFW_A, Lfw, read_faces, records
from facebench_protocols.loading import Side, split_generators
from facebench_protocols.picture_sets import as_clips
from facebench_protocols.xu_tables import sets_table


class SetSizes(NamedTuple):
    """How many pictures each of a person's training sets and test sets has."""

    name: str
    label: str
    train: tuple[int, ...]
    test: tuple[int, ...]

    @property
    def total(self) -> int:
        """The pictures that a person needs."""
        return sum(self.train + self.test)


SIZES = (
    SetSizes("small", "Sets of 4", (4, 4), (4, 4, 4)),
    SetSizes("large", "20 against 5", (20,), (5, 5)),
)
_REFERENCE = "fbde9825e67a1077"
_NO_ORDER = (
    "These sets have no order in time, which works against the dynamic models: KL, Martin and LG."
)


class LfwSets(Protocol):
    """Recognition from sets of pictures in the wild: 62 or 34 people.

    In `small`, each person with 20 pictures or more has two training sets and three test sets of 4.
    In `large`, each with 30 or more has one training set of 20 and two test sets of 5. The sets are
    drawn 5 times, and within a draw no picture is in two. They have no order in time.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    """

    name = "lfw-sets"
    task = "identity"
    kind = "clips"
    data_sets = (LFW_A,)
    draws_splits = True
    citations = Lfw.citations

    def __init__(self, size: Side = 40) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        root = LFW_A.locate(request.data)
        least = min(sizes.total for sizes in SIZES)
        listed = [record for record in records(root) if record.count >= least]
        stills, identity = read_faces(root, listed, self.size, request)
        rows_by_person = [
            np.flatnonzero(stills.target == person) for person in np.unique(stills.target)
        ]
        members: list[IntArray] = []
        settings = []
        for sizes in SIZES:
            splits = []
            for draw in split_generators(request, 5):
                train, test = draw_sets(rows_by_person, sizes, draw)
                rows = len(members) + np.arange(len(train) + len(test))
                splits.append(Split(rows[: len(train)], rows[len(train) :]))
                members += train + test
            settings.append(Setting(sizes.name, tuple(splits), sizes.label))
        names = [
            f"{listed[rows[0]].person}/{'+'.join(str(listed[row].number) for row in rows)}"
            for rows in members
        ]
        return Experiment(
            title="Recognition from sets of LFW-a pictures",
            task="identity",
            samples=as_clips(stills, members, names),
            settings=tuple(settings),
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=identity == _REFERENCE,
            notes=(_NO_ORDER,),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return (sets_table(),)


def draw_sets(
    people: Sequence[IntArray], sizes: SetSizes, draw: np.random.Generator
) -> tuple[list[IntArray], list[IntArray]]:
    """Deal the rows of each person who has enough into training sets and test sets."""
    train, test = [], []
    for rows in (rows for rows in people if len(rows) >= sizes.total):
        *sets, _ = np.split(draw.permutation(rows), np.cumsum(sizes.train + sizes.test))
        train += sets[: len(sizes.train)]
        test += sets[len(sizes.train) :]
    return train, test
