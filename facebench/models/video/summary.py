"""Who appears when: from a row for each frame and face to one for each stretch of time."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from facebench.errors import InputError
from facebench.models.strangers import UNKNOWN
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
    current: dict[str | int, Appearance] = {}
    ended: list[tuple[int, Appearance]] = []
    for (frame, time), rows in groupby(sightings, lambda row: (row.frame, row.time)):
        seen = {(r.track if r.identity == UNKNOWN else r.identity): r.identity for r in rows}
        for key, one in list(current.items()):
            # A variable rate may hold one frame for longer than the gap.
            unbroken = key in seen and frame == one.last_frame + 1
            if not unbroken and round(time - one.end, 3) > gap:
                heapq.heappush(ended, (one.first_frame, current.pop(key)))
        for key, identity in seen.items():
            one = current.get(key) or Appearance(identity, time, time, 0, frame, frame, 0)
            seconds = round(time - one.start, 3)
            current[key] = one._replace(
                end=time, seconds=seconds, last_frame=frame, frames=one.frames + 1
            )
        earliest = min(one.first_frame for one in current.values())
        while ended and (ended[0][0] <= earliest or len(ended) > _MOST_WAITING):
            yield heapq.heappop(ended)[1]
    ended += ((one.first_frame, one) for one in current.values())
    yield from (one for _, one in sorted(ended))
