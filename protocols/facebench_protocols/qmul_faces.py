"""What the QMUL protocols share: the faces in memory, patches of them, and estimated poses."""

from dataclasses import astuple, dataclass, replace
from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Interval
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from facebench import (
    Context,
    FloatArray,
    InputError,
    Pictures,
    Samples,
    fingerprint,
    pipeline,
    read_pictures,
)
from facebench.base import IntArray, Request, TextArray, progress_bar
from facebench.datasets import folds_by_person
from facebench.preprocessing import crop_picture
from facebench_protocols.loading import angle_columns, angles_of
from facebench_protocols.qmul import FACE, QMUL, records

PatchSide: TypeAlias = Annotated[int, Interval(ge=8, le=100)]

PATCH = 20
"""The side of the paper's patches. Shifts are in its pixels, whatever size is asked for."""

POSE_FOLDS = 5

_REFERENCE = {True: "58159687974c7c50", False: "e0a8a3e76f061d98"}


@dataclass(frozen=True)
class Faces:
    """Views at their full size. Every array has one entry per view."""

    pictures: Pictures
    names: TextArray
    people: TextArray
    pose: FloatArray
    fingerprint: str
    reference: bool

    def patches(self, size: int, views: IntArray, shifts: FloatArray) -> Pictures:
        """Cut (n, size, size) patches, with each box moved right and down by (n, 2) `shifts`."""
        moves = shifts * FACE.width / PATCH
        return np.stack(
            [
                crop_picture(self.pictures[view], size, FACE._replace(x=x, y=y))
                for view, (x, y) in zip(views, moves, strict=True)
            ]
        )

    def stills(self, size: int) -> Samples:
        """Return every view as an unshifted patch, with its true pose as context."""
        views = np.arange(len(self.names))
        context = Context(self.pose, np.ones(len(views)), views, np.zeros_like(views))
        patches = self.patches(size, views, np.zeros((len(views), 2)))
        columns = {"person": self.people, **angle_columns(self.pose)}
        return Samples(
            patches, "pictures", self.names, self.people, columns=columns, context=context
        )


def read_faces(request: Request, *, second_sets: bool) -> Faces:
    """Read the views, with or without the second sets of the two people who have one."""
    chosen = [r for r in records(QMUL.locate(request.data)) if second_sets or not r.second_set]
    sources = [record.source for record in chosen]
    stack = read_pictures(sources, (int(FACE.height), int(FACE.width)), request)
    names = np.array([source.path.stem for source in sources])
    people, pose = np.array([r.person for r in chosen]), np.array([r.pose for r in chosen])
    identity = fingerprint(stack.digests, np.char.lower(people), pose)
    return Faces(stack.pictures, names, people, pose, identity, identity == _REFERENCE[second_sets])


def with_probes(
    stills: Samples,
    views: IntArray,
    patches: Pictures,
    suffixes: TextArray,
    pose: FloatArray,
    frames: int = 1,
) -> tuple[Samples, IntArray]:
    """Append altered copies of some views, and return their rows too.

    `pose` is what a classifier is told. Each run of `frames` copies makes one clip.
    """
    assert stills.context is not None
    clip, frame = np.divmod(np.arange(len(views)), frames)
    added = Context(pose, np.ones(len(views)), len(stills) + clip, frame)
    columns = zip(astuple(stills.context), astuple(added), strict=True)
    samples = replace(
        stills.take(np.r_[: len(stills), views]),
        data=np.concatenate([stills.data, patches]),
        names=np.concatenate([stills.names, np.char.add(stills.names[views], suffixes)]),
        context=Context(*map(np.concatenate, columns)),
    )
    return samples, np.arange(len(stills), len(samples))


def estimate_poses(
    chain: str, stills: Samples, views: IntArray, patches: Pictures, request: Request
) -> FloatArray:
    """Return the pose of each patch of the views, by a method that never saw that view's person."""
    try:
        method = pipeline(chain, task="pose")
    except InputError as error:
        raise InputError(f"protocol.pose must name a pose method. {error}") from None
    arguments = (stills.data, angles_of(stills), stills.target, views, patches, request.seed)
    return request.remember(_estimate_in_folds, method, *arguments)


def _estimate_in_folds(
    method: Pipeline,
    training: Pictures,
    pose: FloatArray,
    people: TextArray,
    views: IntArray,
    patches: Pictures,
    seed: int,
) -> FloatArray:
    estimates = np.empty((len(views), 2))
    with progress_bar("Estimating poses", POSE_FOLDS) as advance:
        for fold in folds_by_person(people, POSE_FOLDS, seed):
            unseen = np.isin(views, fold.test)
            fitted = clone(method).fit(training[fold.train], pose[fold.train])
            estimates[unseen] = fitted.predict(patches[unseen])
            advance(1)
    return estimates
