"""Generated heads in whole frames, so that video can be tried without any download."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facebench import (
    Experiment,
    InputError,
    Scene,
    SceneSource,
    render_clip,
    render_shot,
)
from facebench.base import Request
from facebench.datasets import Shot
from facebench_protocols.finding import FaceFinding, as_jpeg, clip_experiment

_TRAINING_PEOPLE = range(100, 140)
"""No demo clip shows any of them."""

_SHOTS_A_PERSON = 8
_SHAPE = (150, 200)
_FRAMES = 150


class DemoVideo(FaceFinding, SceneSource):
    """Tracking a generated head, offline.

    Detectors train on 320 generated pictures of 40 heads, and follow another through a clip. No
    real person is shown, and the scores say nothing about real faces.
    """

    name = "demo-video"
    generates_scenes = True

    def load(self, request: Request) -> Experiment:
        training = self.scenes(request)
        shots = enumerate(render_clip(0, request.seed, _FRAMES), start=1)
        frames = {number: _scene(shot, 0) for number, shot in shots}
        experiment = clip_experiment("Tracking a generated head", training, frames)
        return replace(experiment, generated=True)

    def scenes(self, request: Request) -> Sequence[Scene]:
        if request.data is not None:
            raise InputError(
                f"{self.name} generates its own pictures, and would ignore {request.data}."
            )
        return [
            _scene(render_shot(person, request.seed * _SHOTS_A_PERSON + shot, shape=_SHAPE), person)
            for person in _TRAINING_PEOPLE
            for shot in range(_SHOTS_A_PERSON)
        ]


def _scene(shot: Shot, person: int) -> Scene:
    pose = np.array([(shot.yaw, shot.pitch)])
    return Scene(as_jpeg(shot.frame), (shot.box,), pose, (f"head{person + 1}",), source="generated")
