"""Seeded head movements, and the unsteady boxes of a detector that follows them."""

import numpy as np

from facebench import FloatArray

REACH = np.array([90.0, 30.0])
"""The most that a head turns from frontal, in yaw and in pitch."""

SPEED = np.array([6.0, 3.0])
"""The root mean square of a head's speed, in degrees a frame."""

CORRELATION = 0.9
"""Of the head's speed, and of a box's error, from one frame to the next."""


def drift(draw: np.random.Generator, clips: int, frames: int) -> FloatArray:
    """Draw (clips, frames, 2) of x[t] = ρ x[t − 1] + noise, with unit variance from the start."""
    noise = draw.standard_normal((clips, frames, 2))
    noise[:, 1:] *= np.sqrt(1 - CORRELATION**2)
    for frame in range(1, frames):
        noise[:, frame] += CORRELATION * noise[:, frame - 1]
    return noise


def head_movements(draw: np.random.Generator, clips: int, frames: int) -> FloatArray:
    """Draw (clips, frames, 2) poses, which start anywhere and turn back at the head's reach."""
    free = draw.uniform(-REACH, REACH, (clips, 1, 2)) + (SPEED * drift(draw, clips, frames)).cumsum(
        1
    )
    return np.asarray(np.abs((free - REACH) % (4 * REACH) - 2 * REACH) - REACH)
