"""The contract of a detector."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from facebench._execution.keys import digest_of
from facebench.base.detection import Box, Detection, Detector
from facebench.base.kinds import Pictures
from facebench.base.part import Part
from facebench.datasets.generated.shots import render_shot
from facebench.datasets.scenes import Scene
from facebench.testing.clauses import attempting, call, require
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
    detector = declared(part, Detector, tunable=False)
    scenes = [_scene(number) for number in range(24)] if scenes is None else list(scenes)
    frames = [np.array(scene.frame()) for scene in scenes[:3]]
    if frames[0].shape == frames[-1].shape:
        frames.append(np.hstack([frames[0], frames[-1]]))  # two faces, whose order shows
    fits: list[Detector] = []

    def fit_and_detect(detector: Detector) -> list[list[Detection]]:
        fits.append(call(clone(detector), "fit", scenes))
        return _detect(fits[-1], frames)

    found = check_repeatable(detector, fit_and_detect)
    require(detector, any(found), "It finds no face to check. Pass scenes in which it does.")
    fitted = fits[0]
    with threadpool_limits(1):
        require(
            detector,
            digest_of(_detect(fitted, frames[::-1])) == digest_of(found[::-1]),
            "`detect` depends on earlier frames. Leave memory to a tracker.",
        )
        if not detector.learns:
            advice = "If it must be trained, set learns = True."
            with attempting(detector, "Running it without `fit`", advice):
                unfitted = clone(detector)
                same = digest_of([unfitted.detect(frame) for frame in frames]) == digest_of(found)
            require(detector, same, f"It gives another result without `fit`. {advice}")
    _detect(fitted, [np.zeros((height, 40, 3), np.uint8) for height in (2, 40)])
    frame, faces = max(zip(frames, found, strict=True), key=lambda pair: len(pair[1]))
    _check_local_search(fitted, frame, faces)
    for everyone in (False, True):
        in_photo = call(fitted, "detect_in_photo", frame, everyone)
        check_faces(fitted, "detect_in_photo", in_photo)
    check_storable(fitted, lambda copy: [copy.detect(frame) for frame in frames])
    check_portable(fitted, found, _detect, frames)


def check_faces(part: Part, method: str, faces: Sequence[object]) -> None:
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
        within = call(fitted, "detect_within", frame, np.full((3, 4), inside))
        check_faces(fitted, "detect_within", within)
        fault = "`detect_within` must find the faces inside its region, and no others."
        require(fitted, bool(within) == inside, fault)
    for boxes in ([], [faces[0].box, Box(-10, -10, 30, 30)]):
        near = call(fitted, "search", frame, boxes)
        require(fitted, len(near) == len(boxes), "`search` must give a face or None for each box.")
        check_faces(fitted, "search", [face for face in near if face is not None])
    for expected, scan in ((faces[:1], None), ([], 0)):
        in_clip = call(fitted, "detect_in_clip", frame, expected, scan)
        check_faces(fitted, "detect_in_clip", in_clip)
    require(fitted, bool(in_clip), "`detect_in_clip` must find a frame's faces in the first scan.")


def _detect(fitted: Detector, frames: Sequence[Pictures]) -> list[list[Detection]]:
    found = [call(fitted, "detect", frame) for frame in frames]
    for faces in found:
        require(fitted, isinstance(faces, list), "`detect` must give a list, also of no faces.")
        check_faces(fitted, "detect", faces)
        confidences = [face.confidence for face in faces]
        fault = "`detect` must give the most confident face first."
        require(fitted, confidences == sorted(confidences, reverse=True), fault)
    return found


def _scene(number: int) -> Scene:
    pose = ((0, 10, -10, 30, -30, 60, -60, 80)[number % 8], 10 * (number % 3 - 1))
    shot = render_shot(number, 0, pose, _SHAPE, Box(30 + 2 * number, 30, 56, 56))
    file = io.BytesIO()
    Image.fromarray(shot.frame).save(file, "png")
    return Scene(file.getvalue(), (shot.box,), np.array([pose], float), (str(number),))
