"""Recognition from clips cut from the QMUL views: Figure 6 of Xu et al. 2014 on ordered frames."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from facebench import IDENTITY_METRICS, Experiment, Protocol, Setting, Split, Table, fingerprint
from facebench.base import IntArray, Kind, Request
from facebench.datasets import ranks_in_class
from facebench_protocols.loading import Side, picture_samples, split_generators
from facebench_protocols.picture_sets import as_clips
from facebench_protocols.qmul import LI_2000, QMUL, Record, records
from facebench_protocols.xu_tables import XU_2014, sets_table

_TRAIN, _TEST = 3, 6
_REFERENCE = "2285d1f01ffe8ac1"
_CUT = "The pictures are real stills. Each clip is a row of them, in the order of a head's turn."


def turns(listed: Sequence[Record]) -> dict[str, IntArray]:
    """Cut each person's views at each tilt into two turns, from near frontal to a profile."""
    people = np.array([record.person for record in listed])
    yaw, pitch = np.array([record.pose for record in listed]).T
    sides = {"left": yaw > 0, "right": yaw < 0}
    clips: dict[str, IntArray] = {}
    for person, level, side in product(np.unique(people), np.unique(pitch), sides):
        if len(rows := np.flatnonzero((people == person) & (pitch == level) & sides[side])):
            clips[f"{person} pitch {level:+.0f} {side}"] = rows[np.argsort(np.abs(yaw[rows]))]
    return clips


class QmulClips(Protocol):
    """QMUL: recognition from clips of a turning head, 29 people.

    A clip is the 9 views from 10° to 90° of yaw, to one side and at one tilt, so a person has 14
    and no view is in two. As in youtube-celebrities, 3 clips a person train and 6 test, drawn 5
    times.

    Parameters
    ----------
    size : int
        The side of a frame, in pixels.
    """

    name = "qmul-clips"
    task = "identity"
    kind = "clips"
    data_sets = (QMUL,)
    draws_splits = True
    citations = (XU_2014, LI_2000)

    def __init__(self, size: Side = 40) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        root = QMUL.locate(request.data)
        listed = [record for record in records(root) if not record.second_set]
        sources, people = [r.source for r in listed], [r.person for r in listed]
        stills, digests = picture_samples(root, sources, people, self.size, request)
        clips = turns(listed)
        samples = as_clips(stills, list(clips.values()), list(clips))
        draws = (ranks_in_class(samples.target, draw) for draw in split_generators(request, 5))
        splits = tuple(Split.of(ranks < _TRAIN, used=ranks < _TRAIN + _TEST) for ranks in draws)
        identity = fingerprint(digests, [(r.person.lower(), *r.pose) for r in listed])
        return Experiment(
            title="QMUL multi-view faces: recognition from clips of a turning head",
            task="identity",
            samples=samples,
            settings=(Setting("clips", splits),),
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=identity == _REFERENCE,
            notes=(_CUT,),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return (sets_table(),)
