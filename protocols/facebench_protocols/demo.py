"""Generated heads, so that the first run needs no download."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    POSE_METRICS,
    Experiment,
    FloatArray,
    InputError,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    render_crops,
)
from facebench.base import IntArray, Kind, Request, digest_of
from facebench.datasets import drawn_settings
from facebench_protocols.loading import Side, angle_columns, for_pose
from facebench_protocols.xu_tables import xu_tables

_POSES = np.array(list(product(range(-60, 61, 20), range(-30, 31, 15))), dtype=float)
_PEOPLE_A_SIDE, _POSES_A_PERSON = 14, 15
_KNOWN_PEOPLE, _SHOTS_A_PERSON = 20, 15
_LARGEST_TURN = (40, 20)


class Demo(Protocol):
    """Generated 3-D heads, for a first run that works offline.

    No real person is shown, and the scores say nothing about real faces. Each picture has its own
    light, expression, clothes and background, and is a little off centre.

    Parameters
    ----------
    task
        For pose, 14 people train and 14 others test, in 7 yaws and 5 pitches. For identity, 20
        people have 15 pictures each, turned by up to 40°, of which 5 train.
    size
        The side of the pictures, in pixels.
    """

    name = "demo"
    draws_splits = True
    sizes_training = True

    def __init__(
        self,
        task: Literal["pose", "identity"] = "pose",
        size: Side = 64,
    ) -> None:
        self.task = task
        self.size = size

    def load(self, request: Request) -> Experiment:
        if request.data is not None:
            raise InputError(
                f"The demo generates its own pictures, and would ignore {request.data}. Add "
                "--protocol folder for a folder of pictures, --protocol manifest for a table, or "
                "another protocol from `facebench list`."
            )
        random = np.random.default_rng(request.seed)
        if self.task == "pose":
            return self._pose(request, random)
        return self._identity(request, random)

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return xu_tables(task, kind)

    def _pose(self, request: Request, random: np.random.Generator) -> Experiment:
        half = _PEOPLE_A_SIDE * _POSES_A_PERSON
        people = np.arange(2 * half) // _POSES_A_PERSON
        pose = np.concatenate([random.permutation(_POSES) for _ in range(2 * half // len(_POSES))])
        samples = for_pose(self._samples(people, pose, request))
        if request.train or request.splits is not None:
            settings = drawn_settings(samples, request, (0.5,), 1, people, stratified=False)
        else:
            split = Split(np.arange(half), np.arange(half, 2 * half))
            settings = (Setting("unseen-people", (split,), groups=people),)
        return Experiment(
            title="Head pose of generated heads",
            task="pose",
            samples=samples,
            settings=settings,
            metrics=POSE_METRICS,
            generated=True,
        )

    def _identity(self, request: Request, random: np.random.Generator) -> Experiment:
        people = np.repeat(np.arange(_KNOWN_PEOPLE), _SHOTS_A_PERSON)
        pose = random.uniform(-1, 1, (len(people), 2)) * _LARGEST_TURN
        samples = self._samples(people, pose, request)
        return Experiment(
            title="Recognition of generated heads",
            task="identity",
            samples=samples,
            settings=drawn_settings(samples, request, (5,), 3),
            metrics=IDENTITY_METRICS,
            fingerprint=digest_of(samples.data, samples.target, pose),
            generated=True,
        )

    def _samples(self, people: IntArray, pose: FloatArray, request: Request) -> Samples:
        labels = [f"head{person + 1:02}" for person in people]
        return Samples(
            data=request.remember(render_crops, people, pose, self.size, request.seed),
            kind="pictures",
            names=np.array([f"{label}/{number + 1}" for number, label in enumerate(labels)]),
            target=np.array(labels),
            columns={"person": np.array(labels), **angle_columns(pose)},
        )
