"""Grouping still pictures into clips, for the protocols that compare methods on sets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facebench import Samples, View
from facebench.base import Array, IntArray, SampleSource, object_array


@dataclass(frozen=True)
class GroupedSource(SampleSource):
    """Cuts each picture once, however many clips it is in."""

    pictures: SampleSource
    members: Sequence[IntArray]

    def cut(self, view: View) -> Array:
        return _grouped(self.pictures.cut(view), self.members)

    def notes(self) -> list[str]:
        return self.pictures.notes()


def as_clips(stills: Samples, members: Sequence[IntArray], names: Sequence[str]) -> Samples:
    """Make a clip of each list of rows, which all show one person."""
    people = stills.target[[rows[0] for rows in members]]
    return Samples(
        _grouped(stills.data, members),
        "clips",
        np.array(names),
        people,
        columns={"person": people},
        source=stills.source and GroupedSource(stills.source, members),
    )


def _grouped(pictures: Array, members: Sequence[IntArray]) -> Array:
    return object_array([pictures[rows] for rows in members])
