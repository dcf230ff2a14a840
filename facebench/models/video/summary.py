"""Who appears when: from a row for each frame and face to one for each stretch of time."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from facebench.errors import InputError
from facebench.models.thresholds import UNKNOWN
from facebench.models.video.tracking import Sighting

_MOST_WAITING = 10_000
"""How many ended stretches may wait in memory for one that started before them."""


class Appearance(NamedTuple):
    """A stretch of time in which a person is seen.

    Attributes
    ----------
    identity
        A name, or `UNKNOWN`.
    start, end, seconds
        The times of its first and last frames in seconds, and their difference.
    first_frame, last_frame
        Counted from 1.
    frames
        How many of its frames show the person.
    """

    identity: str
    start: float
    end: float
    seconds: float
    first_frame: int
    last_frame: int
    frames: int


def appearances(sightings: Iterable[Sighting], gap: float = 1.0) -> Iterator[Appearance]:
    """Join sightings into stretches: those of each name, and those of each track while `unknown`.

    Parameters
    ----------
    sightings
        From `track_faces`. They are read lazily, and not kept.
    gap
        The longest absence, in seconds, that doesn't end a stretch.

    Yields
    ------
    Appearance
        In the order of their starts, but for one that outlasts 10,000 others, which comes later.
    """
    if not gap >= 0:
        raise InputError(f"--gap is {gap:g}. It must be 0 seconds or more.")
    # A stretch belongs to a name or, for an unknown face, to its track's number.
    ongoing: dict[str | int, Appearance] = {}
    ended: list[tuple[int, Appearance]] = []  # a heap, by the first frame
    for (frame, time), rows in groupby(sightings, attrgetter("frame", "time")):
        present = {
            (row.track if row.identity == UNKNOWN else row.identity): row.identity for row in rows
        }
        for key, stretch in list(ongoing.items()):
            # A variable rate may hold one frame for longer than the gap.
            is_unbroken = key in present and frame == stretch.last_frame + 1
            if not is_unbroken and round(time - stretch.end, 3) > gap:
                heapq.heappush(ended, (stretch.first_frame, ongoing.pop(key)))
        for key, identity in present.items():
            stretch = ongoing.get(key) or Appearance(identity, time, time, 0, frame, frame, 0)
            seconds = round(time - stretch.start, 3)
            ongoing[key] = stretch._replace(
                end=time, seconds=seconds, last_frame=frame, frames=stretch.frames + 1
            )
        earliest_ongoing = min(stretch.first_frame for stretch in ongoing.values())
        while ended and (ended[0][0] <= earliest_ongoing or len(ended) > _MOST_WAITING):
            yield heapq.heappop(ended)[1]
    ended += ((stretch.first_frame, stretch) for stretch in ongoing.values())
    yield from (stretch for _, stretch in sorted(ended))
