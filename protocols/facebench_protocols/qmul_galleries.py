"""The galleries of Li et al. 2000, Table 1: which views are prototypes, and who is enrolled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeAlias

import numpy as np

from facebench import FloatArray, InputError, Measure, Samples, Split
from facebench.base import BoolArray, IntArray, Prediction, Request, TextArray
from facebench.tasks import ACCURACY
from facebench_protocols.loading import angles_of, split_generators
from facebench_protocols.qmul import pose_of

PROTOTYPES = {
    4: ((80, 100), (40, 140)),
    6: ((80, 100), (40, 90, 140)),
    9: ((70, 90, 110), (30, 90, 150)),
    15: ((70, 90, 110), (30, 60, 90, 120, 150)),
}
"""By their number, the tilts and yaws of the prototype views, in the paper's notation."""

Condition: TypeAlias = Callable[[Samples, Split], BoolArray]
"""Marks some of a split's probes."""

_DRAWS = 10


def is_prototype(poses: FloatArray, count: int) -> BoolArray:
    """Mark those of (n, 2) poses that are among the `count` prototype views."""
    grid = [pose_of(tilt, yaw) for tilt, yaw in product(*PROTOTYPES[count])]
    return np.asarray((poses[:, None] == grid).all(axis=2).any(axis=1))


def prototype_rows(stills: Samples, count: int) -> IntArray:
    """Find each person's prototype views, or raise `InputError` if one is missing."""
    poses = angles_of(stills)
    for tilt, yaw in product(*PROTOTYPES[count]):
        has_pose = (poses == pose_of(tilt, yaw)).all(axis=1)
        if lacking := sorted(set(stills.target) - set(stills.target[has_pose])):
            raise InputError(
                f"{lacking[0]}_{tilt:03}_{yaw:03}.ras is missing, and it is a prototype view. "
                "Restore it, or remove that person's folder."
            )
    return np.flatnonzero(is_prototype(poses, count))


@dataclass(frozen=True)
class Draw:
    """The people of one split."""

    train: IntArray
    """All the stills of the known people."""

    enrolled: TextArray
    """The known people, then the novel ones."""

    def split(self, samples: Samples, prototypes: IntArray, probes: IntArray) -> Split:
        """Keep the enrolled people's rows of everybody's prototypes and probes."""
        is_enrolled = np.isin(samples.target, self.enrolled)
        return Split(self.train, probes[is_enrolled[probes]], prototypes[is_enrolled[prototypes]])


def draw_people(stills: Samples, known: int, novel: int, request: Request) -> Sequence[Draw]:
    """Draw who trains the representation, and who is enrolled besides."""
    names = np.unique(stills.target)
    if known + novel > len(names):
        raise InputError(
            f"{known} known and {novel} novel people are more than the {len(names)} in the data. "
            "Lower protocol.known or protocol.novel."
        )
    orders = (draw.permutation(names) for draw in split_generators(request, _DRAWS))
    return [
        Draw(np.flatnonzero(np.isin(stills.target, order[:known])), order[: known + novel])
        for order in orders
    ]


def is_known(samples: Samples, split: Split) -> BoolArray:
    """Mark the probes of the people who trained the representation."""
    return np.isin(samples.target[split.test], samples.target[split.train])


def is_novel(samples: Samples, split: Split) -> BoolArray:
    """Mark the probes of the people who are only in the gallery."""
    return ~is_known(samples, split)


def accuracy_where(name: str, label: str, *conditions: Condition) -> Measure:
    """Build the accuracy over the probes that meet all the conditions."""
    return Measure(name=name, label=label, values=partial(_correct_where, conditions))


def _correct_where(
    conditions: Sequence[Condition], samples: Samples, split: Split, prediction: Prediction
) -> FloatArray:
    counted = np.all([condition(samples, split) for condition in conditions], axis=0)
    return np.where(counted, ACCURACY.values(samples, split, prediction), np.nan)
