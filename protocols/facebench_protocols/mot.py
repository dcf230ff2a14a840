"""Scoring the tracks of several faces.

CLEAR MOT is from Bernardin and Stiefelhagen (2008), and IDF1 from Ristani et al. (2016).
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from facebench import Box


@dataclass(frozen=True)
class Truth:
    """A frame's true boxes, by person."""

    visible: Mapping[int, Box]
    hidden: Mapping[int, Box]
    """Faces that may be tracked or not, at no cost."""


@dataclass
class Counts:
    """What happened in a clip. Faces are counted once in each frame."""

    faces: int = 0
    hits: int = 0
    false_alarms: int = 0
    switches: int = 0
    """How often a person's track is another than when they were last tracked."""
    transfers: int = 0
    """How often a track's person is another than when it was last on one."""
    identity_hits: int = 0
    """The hits under the best pairing of people with tracks, one to one for the whole clip."""

    @property
    def mota(self) -> float:
        """One minus the misses, false alarms and switches for each face."""
        return (self.hits - self.false_alarms - self.switches) / self.faces

    @property
    def idf1(self) -> float:
        """The F1 score of the `identity_hits`."""
        return 2 * self.identity_hits / (self.faces + self.hits + self.false_alarms)


def count_errors(truths: Iterable[Truth], tracked: Iterable[Mapping[int, Box]]) -> Counts:
    """Compare a clip's true boxes with each frame's boxes by track, under `Box.hits`."""
    counts = Counts()
    track_of: dict[int, int] = {}
    person_of: dict[int, int] = {}
    together: Counter[tuple[int, int]] = Counter()
    for truth, boxes in zip(truths, tracked, strict=True):
        distances = {
            (person, track): math.dist(box.centre, true.centre) / true.side
            for person, true in truth.visible.items()
            for track, box in boxes.items()
            if box.hits(true)
        }
        # A pair lasts for as long as it is a hit, even if another track comes nearer.
        pairs = {p: t for p, t in distances if track_of.get(p) == t and person_of[t] == p}
        free = {
            (person, track): len(boxes) - distance  # so that more pairs beat nearer ones
            for (person, track), distance in distances.items()
            if person not in pairs and track not in pairs.values()
        }
        pairs |= _best_pairs(free)
        for person, track in pairs.items():
            counts.switches += track_of.get(person, track) != track
            counts.transfers += person_of.get(track, person) != person
            track_of[person], person_of[track] = track, person
        spare = boxes.keys() - pairs.values()
        excused = {t for t in spare if any(map(boxes[t].hits, truth.hidden.values()))}
        counts.faces += len(truth.visible)
        counts.hits += len(pairs)
        counts.false_alarms += len(spare - excused)
        together.update(pair for pair in distances if pair[1] not in excused)
    counts.identity_hits = sum(together[pair] for pair in _best_pairs(together).items())
    return counts


def _best_pairs(gains: Mapping[tuple[int, int], float]) -> dict[int, int]:
    """Pair people with tracks, one to one, for the greatest sum of positive gains."""
    if not gains:
        return {}
    people, tracks = (sorted(set(side)) for side in zip(*gains, strict=True))
    table = np.array([[gains.get((person, track), 0) for track in tracks] for person in people])
    pairs = zip(*linear_sum_assignment(table, maximize=True), strict=True)
    return {people[row]: tracks[column] for row, column in pairs if table[row, column] > 0}
