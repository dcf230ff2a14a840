"""The contract of a detector."""

import io
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from PIL import Image
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from facebench.base.detection import Box, Detection, Detector
from facebench.base.kinds import Pictures
from facebench.base.part import Part
from facebench.datasets.generated.shots import render_shot
from facebench.datasets.scenes import Scene
from facebench.testing.clauses import call, fitted_copy, identical, require, require_same
from facebench.testing.declarations import declared
from facebench.testing.lifecycle import check_portable, check_repeatable, check_storable

_SHAPE = (120, 160)


def check_detector(part: Detector | type[Detector], scenes: Sequence[Scene] | None = None) -> None:
    """Check a detector's detections, its local search and its storage.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    scenes
        Scenes to fit on. It must find a face in one of the first three. By default, generated
        heads.
    """
    detector = declared(part, Detector)
    scenes = [_scene(number) for number in range(24)] if scenes is None else list(scenes)
    frames = [np.array(scene.frame()) for scene in scenes[:3]]
    if frames[0].shape == frames[-1].shape:
        frames.append(np.hstack([frames[0], frames[-1]]))  # two faces, whose order shows
    fits: list[Detector] = []  # kept, since fitting a detector is slow

    def fit_and_detect(detector: Detector) -> list[list[Detection]]:
        fits.append(fitted_copy(detector, scenes))
        return _detect(fits[-1], frames)

    detections = check_repeatable(detector, fit_and_detect)
    require(detector, any(detections), "It finds no face to check. Pass scenes in which it does.")
    fitted = fits[0]
    with threadpool_limits(1):
        require(
            detector,
            identical(_detect(fitted, frames[::-1]), detections[::-1]),
            "`detect` depends on earlier frames. Leave memory to a tracker.",
        )
        if not detector.learns:
            require_same(
                detector,
                "without `fit`",
                lambda: identical(list(map(clone(detector).detect, frames)), detections),
                "If it must be trained, set learns = True.",
            )
    _detect(fitted, [np.zeros((height, 40, 3), np.uint8) for height in (2, 40)])
    frame, faces = max(zip(frames, detections, strict=True), key=lambda pair: len(pair[1]))
    _check_local_search(fitted, frame, faces)
    for everyone in (False, True):
        _faces(fitted, "detect_in_photo", frame, everyone)
    check_storable(fitted, lambda copy: list(map(copy.detect, frames)))
    check_portable(fitted, detections, _detect, frames)


def check_faces(part: Part, method: str, faces: Iterable[object]) -> None:
    """Check the type and the ranges of detections."""
    for face in faces:
        require(
            part,
            isinstance(face, Detection)
            and isinstance(face.box, Box)
            and math.isfinite(sum(face.box))
            and min(face.box.width, face.box.height) > 0
            and 0 <= face.confidence <= 1,
            f"`{method}` gave {face!r}. A face is a Detection, with a Box of a positive size and a "
            "confidence from 0 to 1.",
        )


def _check_local_search(fitted: Detector, frame: Pictures, faces: list[Detection]) -> None:
    """Check the calls that a tracker makes."""
    for inside in (False, True):
        within = _faces(fitted, "detect_within", frame, np.full((3, 4), inside))
        require(
            fitted,
            bool(within) == inside,
            "`detect_within` must find the faces inside its region, and no others.",
        )
    for boxes in ([], [faces[0].box, Box(-10, -10, 30, 30)]):
        near = call(fitted, "search", frame, boxes)
        require(fitted, len(near) == len(boxes), "`search` must give a face or None for each box.")
        check_faces(fitted, "search", [face for face in near if face is not None])
    _faces(fitted, "detect_in_clip", frame, faces[:1], None)
    require(
        fitted,
        _faces(fitted, "detect_in_clip", frame, [], 0),
        "`detect_in_clip` must find a frame's faces in the first scan.",
    )


def _faces(fitted: Detector, method: str, *arguments: object) -> list[Detection]:
    """Call a method that must give a list of valid faces."""
    faces: list[Detection] = call(fitted, method, *arguments)
    if method == "detect":
        require(fitted, isinstance(faces, list), "`detect` must give a list, also of no faces.")
    check_faces(fitted, method, faces)
    return faces


def _detect(fitted: Detector, frames: Sequence[Pictures]) -> list[list[Detection]]:
    detections = [_faces(fitted, "detect", frame) for frame in frames]
    for faces in detections:
        require(
            fitted,
            all(first.confidence >= second.confidence for first, second in pairwise(faces)),
            "`detect` must give the most confident face first.",
        )
    return detections


def _scene(number: int) -> Scene:
    pose = ((0, 10, -10, 30, -30, 60, -60, 80)[number % 8], 10 * (number % 3 - 1))
    shot = render_shot(number, 0, pose, _SHAPE, Box(30 + 2 * number, 30, 56, 56))
    file = io.BytesIO()
    Image.fromarray(shot.frame).save(file, "png")
    return Scene(file.getvalue(), (shot.box,), np.array([pose], float), (str(number),))
