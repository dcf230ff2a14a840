"""Generated face crops, whole frames and clips, each with its true pose.

A person is any integer from 0, and looks the same under every seed. The seed draws all else:
the light, the clothes, the expression, the background and the movement.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from facebench._reprs import short_repr
from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, IntArray, Pictures
from facebench.datasets.generated.heads import head_of
from facebench.datasets.generated.rendering import Look, draw_head

FRAME_SHAPE = (240, 320)

_LUMA = np.array((0.299, 0.587, 0.114), np.float32)
_NOISE = 0.012


@short_repr
@dataclass(frozen=True)
class Shot:
    """A generated (height, width, 3) RGB frame, with its face's true box and pose in degrees."""

    frame: Pictures
    box: Box
    yaw: float
    pitch: float


def render_crops(people: IntArray, pose: FloatArray, size: int, seed: int = 0) -> Pictures:
    """Render grey face crops, each a little off centre and under its own light.

    Parameters
    ----------
    people : (n,)
        Integers from 0. Each always has the same head.
    pose : (n, 2)
        Yaw and pitch in degrees.
    size
        The side of a crop, in pixels.
    seed
        Draws the light, the expression and the framing.

    Returns
    -------
    (n, size, size), uint8
    """
    random = np.random.default_rng([seed, 1])
    crops = np.empty((len(people), size, size), np.uint8)
    for index, (person, (yaw, pitch)) in enumerate(zip(people, pose.tolist(), strict=True)):
        side = size * random.uniform(0.84, 0.96)
        x, y = ((size - side) / 2 + size * random.normal(0, 0.025, 2)).tolist()
        wall = Image.fromarray(random.uniform(0.25, 0.75, (3, 3)).astype(np.float32))
        canvas = np.repeat(np.asarray(wall.resize((size, size)))[..., None], 3, axis=2)
        box, roll = Box(x, y, side, side), random.normal(0, 3)
        draw_head(canvas, head_of(int(person)), Look.draw(random), box, yaw, pitch, roll)
        crops[index] = _exposed(canvas @ _LUMA, random)
    return crops


def render_background(seed: int, shape: tuple[int, int] = FRAME_SHAPE) -> Pictures:
    """Render an RGB frame without a face: a wall with clutter in front of it.

    Parameters
    ----------
    seed
        Draws the colours and the clutter.
    shape : (height, width)

    Returns
    -------
    (height, width, 3), uint8
    """
    random = np.random.default_rng([seed, 2])
    height, width = shape

    def colours(*count: int) -> Pictures:
        grey = random.uniform(50, 205, (*count, 1))
        return np.clip(grey + random.normal(0, 22, (*count, 3)), 0, 255).astype(np.uint8)

    wall = Image.fromarray(colours(2, 3)).resize((width, height))
    pen = ImageDraw.Draw(wall)
    for colour in colours(int(random.integers(8, 30))).tolist():
        centre, reach = random.random(2) * (width, height), height * 0.3 * random.random(2) ** 2
        draw = (pen.rectangle, pen.rectangle, pen.ellipse)[random.integers(3)]
        draw([*(centre - reach), *(centre + reach)], fill=tuple(colour))
    return np.asarray(wall.filter(ImageFilter.GaussianBlur(random.uniform(0.5, 2))))


def render_shot(
    person: int,
    seed: int,
    pose: tuple[float, float] | None = None,
    shape: tuple[int, int] = FRAME_SHAPE,
    box: Box | None = None,
    roll: float | None = None,
) -> Shot:
    """Render a whole frame with one face.

    Parameters
    ----------
    person
        An integer from 0, which always has the same head.
    seed
        Draws everything else.
    pose
        Yaw and pitch in degrees. By default they are drawn within ±90° and ±30°.
    shape : (height, width)
    box
        A square. By default the face is anywhere, and 22% to 45% of the shorter side wide.
    roll
        In degrees. By default a few are drawn.

    Returns
    -------
    Shot
    """
    random = np.random.default_rng([person, seed, 3])
    yaw, pitch = pose or (random.uniform(-90, 90), random.uniform(-30, 30))
    box = box or _placed(shape, random.uniform(0.22, 0.45), random.random(), random.random())
    canvas = render_background(int(random.integers(2**31)), shape) / np.float32(255)
    look = Look.draw(random)
    roll = random.normal(0, 3) if roll is None else roll
    draw_head(canvas, head_of(person), look, box, yaw, pitch, roll)
    return Shot(_exposed(canvas, random), box, yaw, pitch)


def render_clip(
    person: int, seed: int, frames: int = 75, shape: tuple[int, int] = FRAME_SHAPE
) -> Iterator[Shot]:
    """Render a clip lazily: a head that drifts and turns before a still camera.

    Yaw swings within ±60° and pitch within ±20°, at a natural pace for 25 frames a second.

    Parameters
    ----------
    person, seed, shape
        As for `render_shot`.
    frames
        The number of frames.

    Yields
    ------
    Shot
        One for each frame.
    """
    random = np.random.default_rng([person, seed, 4])
    background = render_background(int(random.integers(2**31)), shape) / np.float32(255)
    head, look = head_of(person), Look.draw(random)
    periods = random.uniform(0.8, 1.25, 6) * (75, 48, 110, 200, 170, 130)
    phases = random.uniform(0, 2 * np.pi, 6)
    for number in range(frames):
        turn, nod, tilt, near, across, down = np.sin(2 * np.pi * number / periods + phases).tolist()
        box = _placed(shape, 0.34 + 0.05 * near, 0.5 + 0.35 * across, 0.5 + 0.2 * down)
        canvas = background.copy()
        draw_head(canvas, head, look, box, 60 * turn, 20 * nod, 4 * tilt)
        yield Shot(_exposed(canvas, random), box, 60 * turn, 20 * nod)


def _placed(shape: tuple[int, int], share: float, across: float, down: float) -> Box:
    """Place a face so that the head stays in the frame, and the shoulders reach its lower edge."""
    height, width = shape
    side = share * min(shape)
    highest = max(0.3 * side, height - 2.4 * side)
    lowest = height - 1.1 * side
    x = 0.2 * side + across * (width - 1.4 * side)
    return Box(x, highest + down * (lowest - highest), side, side)


def _exposed(canvas: FloatArray, random: np.random.Generator) -> Pictures:
    noise = _NOISE * random.standard_normal(canvas.shape, dtype=np.float32)
    return np.asarray(np.clip(255 * (canvas + noise) + 0.5, 0, 255), dtype=np.uint8)
