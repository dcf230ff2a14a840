"""The contract of an aligner."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import clone

from facebench.base.aligner import Aligner
from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, Pictures
from facebench.datasets.generated.shots import render_shot
from facebench.testing.clauses import call, require
from facebench.testing.declarations import declared
from facebench.testing.lifecycle import check_repeatable

_SHIFT = 32
_TOLERANCE = 0.1
"""In sides of the face's box."""


def check_aligner(
    part: Aligner | type[Aligner], faces: Sequence[tuple[Pictures, Box]] | None = None
) -> None:
    """Check an aligner's template, and that its landmarks move with the face.

    Parameters
    ----------
    part
        The class, or an instance with its parameters set.
    faces
        (height, width, 3) RGB pictures, each with a box, in some of which it must find the
        landmarks. By default they are generated heads.
    """
    aligner = declared(part, Aligner)
    template = np.asarray(getattr(aligner, "template", ()), float)
    require(
        aligner,
        template.ndim == 2 and template.shape[1] == 2 and len(np.unique(template, axis=0)) > 1,
        "`template` must hold the x and y of two or more different points.",
    )
    require(
        aligner,
        np.abs(template).max() <= 2,
        "`template` must be in shares of the view's width, and not in pixels.",
    )
    if faces is None:
        shots = (
            render_shot(person, 0, (0, 0), (160, 200), Box(50, 30, 96, 96)) for person in range(4)
        )
        faces = [(shot.frame, shot.box) for shot in shots]
    landmarks = check_repeatable(
        aligner, lambda part: [_landmarks(clone(part), *face) for face in faces]
    )
    usable = [
        (face, points) for face, points in zip(faces, landmarks, strict=True) if points is not None
    ]
    require(aligner, usable, "It finds no landmarks to check. Pass faces in which it does.")
    (picture, box), points = usable[0]
    wider = np.pad(picture, [(0, 0), (_SHIFT, 0), (0, 0)], mode="edge")
    moved = _landmarks(aligner, wider, box._replace(x=box.x + _SHIFT))
    require(
        aligner,
        moved is not None and np.abs(moved - points - (_SHIFT, 0)).max() <= _TOLERANCE * box.side,
        "`landmarks` must move with the face. Give x and then y, in pixels of the whole picture.",
    )
    _landmarks(aligner, np.zeros((8, 8, 3), np.uint8), Box(-4, -4, 16, 16))


def _landmarks(aligner: Aligner, picture: Pictures, box: Box) -> FloatArray | None:
    points = call(aligner, "landmarks", picture, box)
    if points is None:
        return None
    expected = np.shape(aligner.template)
    require(
        aligner,
        np.shape(points) == expected,
        f"`landmarks` returned shape {np.shape(points)}; expected {expected}, or None.",
    )
    return np.asarray(points, float)
