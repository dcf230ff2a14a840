"""Refining a face's position, scale and tilt by a linear map that is learned on generated heads.

This is supervised descent (Xiong and De la Torre 2013) with one map for all steps. No user's
picture takes part in the learning, so nothing passes from test pictures into a model.
"""

import cmath
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.ndimage import gaussian_filter

from facebench import Box, FloatArray, Pictures, render_shot
from facebench.io import as_picture
from facebench.preprocessing import Place, resample

_PATCH = 32
_STEPS = 2
_HEADS, _COPIES = 250, 8
_SHIFT, _ZOOM, _TILT = 0.035, 0.08, 0.1
"""The spread of the errors that the map learns to undo: in sides, as a logarithm, in radians."""

_RIDGE = 20


@dataclass(frozen=True)
class Alignment:
    """Maps a patch's features to the shift, log scale and turn that would centre its face."""

    mean: FloatArray
    """(n_features,)"""

    weights: FloatArray
    """(n_features, 4)"""

    def refine(self, picture: Pictures, place: Place) -> Place:
        """Refine the position of a face in a grey picture."""
        for _ in range(_STEPS):
            x, y, zoom, tilt = (
                _features(_patch(picture, place)[None])[0] - self.mean
            ) @ self.weights
            place = Place(complex(x, y), cmath.exp(complex(zoom, tilt))).within(place)
        return place


def learn_alignment() -> Alignment:
    """Fit the map by ridge regression, on near-frontal heads that are displaced at random."""
    random = np.random.default_rng(0)
    patches, corrections = [], []
    for person in range(_HEADS):
        pose = random.normal(0, 12), random.normal(0, 6)
        shot = render_shot(person, 0, pose, (72, 72), Box(14, 14, 44, 44), roll=0)
        picture, true = as_picture(shot.frame), Place.of(shot.box)
        for x, y, zoom, tilt in random.normal(0, (_SHIFT, _SHIFT, _ZOOM, _TILT), (_COPIES, 4)):
            side = true.side / cmath.exp(complex(zoom, tilt))
            patches.append(_patch(picture, Place(true.centre - side * complex(x, y), side)))
            corrections.append((x, y, zoom, tilt))
    features = _features(np.array(patches)).astype(float)
    mean = features.mean(axis=0)
    scatter = (features - mean).T @ (features - mean)
    scatter[np.diag_indices_from(scatter)] += _RIDGE * scatter.diagonal().mean()
    weights = solve(scatter, (features - mean).T @ np.array(corrections), assume_a="pos")
    return Alignment(mean.astype(np.float32), weights.astype(np.float32))


def _patch(picture: Pictures, place: Place) -> Pictures:
    return resample(picture, place.centre, place.side / _PATCH, (_PATCH, _PATCH))


def _features(patches: Pictures) -> FloatArray:
    """Describe (n, 32, 32) patches by the direction of their edges, with and without its sign.

    Directions carry over from generated heads to real faces far better than grey levels do.
    """

    def blurred(planes: FloatArray, sigma: float) -> FloatArray:
        return gaussian_filter(planes, sigma, mode="nearest", axes=(-2, -1))

    down, across = np.gradient(blurred(np.log(patches + np.float32(20)), 0.8), axis=(1, 2))
    strength = np.hypot(across, down)
    scale = strength + strength.mean(axis=(1, 2), keepdims=True) + 1e-5
    x, y = across / scale, down / scale
    unsigned = 1.5 * blurred(np.stack([x * x - y * y, 2 * x * y], axis=1), 1)
    planes = np.concatenate([np.stack([x, y], axis=1), unsigned], axis=1)[..., ::2, ::2]
    along = (np.arange(0, _PATCH, 2) + 0.5) / _PATCH - 0.5
    oval = np.exp(-0.5 * ((along / 0.36) ** 2 + (along[:, None] / 0.42) ** 2) ** 2)
    return np.asarray(planes * oval, dtype=np.float32).reshape(len(patches), -1)
