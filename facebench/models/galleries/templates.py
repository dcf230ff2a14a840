"""Templates: what is kept of the faces that a person was enrolled from."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from facebench._reprs import short_repr
from facebench.base.context import Context
from facebench.base.kinds import Array, FloatArray, TextArray
from facebench.base.online import TemplateMaker


@short_repr
@dataclass(frozen=True)
class FaceTemplates:
    """Feature vectors of named faces. Index it with an array of rows, or a mask, to select some.

    Attributes
    ----------
    people : (n,)
    features : (n, n_features)
    poses : (n, 2)
        Yaw and pitch in degrees, or NaN.
    weights : (n,)
        How much each counts among its person's, from 0 to 1.
    """

    people: TextArray
    features: FloatArray
    poses: FloatArray
    weights: FloatArray

    def __len__(self) -> int:
        return len(self.people)

    def __getitem__(self, rows: Array | list[int]) -> "FaceTemplates":
        return FaceTemplates(*(array[rows] for array in vars(self).values()))

    @property
    def context(self) -> Context:
        """The poses and weights, with each template as a still picture."""
        count = len(self)
        return Context(self.poses, self.weights, np.arange(count), np.zeros(count, dtype=int))

    @classmethod
    def of_face(
        cls, person: str, features: FloatArray, pose: Sequence[float], weight: float
    ) -> Self:
        """Make a single template.

        Parameters
        ----------
        person, features, pose, weight
            Its row of each attribute.

        Returns
        -------
        FaceTemplates
        """
        return cls(*(np.array([value]) for value in (person, features, pose, weight)))

    @classmethod
    def concatenate(cls, parts: Iterable["FaceTemplates"] = ()) -> Self:
        """Join sets of templates, in order.

        Parameters
        ----------
        parts
            Those that aren't empty have the same number of features. Without any, the result is
            empty.

        Returns
        -------
        FaceTemplates
        """
        fields = zip(*(vars(part).values() for part in parts if len(part)), strict=True)
        if arrays := [np.concatenate(field) for field in fields]:
            return cls(*arrays)
        return cls(np.empty(0, str), np.empty((0, 0)), np.empty((0, 2)), np.empty(0))


def average_by_pose(
    person: str, faces: Iterable[tuple[FloatArray, Sequence[float]]], maker: TemplateMaker
) -> FaceTemplates:
    """Average one person's (features, pose) pairs in each pose cell, in constant memory."""
    # Each sum holds the number of faces, the yaw, the pitch, and then the features.
    sums: dict[Hashable, FloatArray] = {}
    for features, pose in faces:
        cell = maker.pose_cell(pose)
        sums[cell] = sums.get(cell, 0) + np.concatenate([[1], pose, features])
    if not sums:
        return FaceTemplates.concatenate()
    means = np.array([total[1:] / total[0] for total in sums.values()])
    poses, features = means[:, :2], maker.normalise(means[:, 2:])
    return FaceTemplates(np.full(len(means), person), features, poses, np.ones(len(means)))
