"""The damage that ``--degrade`` can do. Lengths are in pixels of a 64-pixel crop."""

import io
from typing import Annotated

import numpy as np
from annotated_types import Interval
from PIL import Image

from facebench import Degradation, FloatArray, Pictures

CROP = 64


class Blur(Degradation):
    """A Gaussian blur. The level is σ, in pixels of a 64-pixel crop."""

    name = "blur"
    levels = (0.5, 1, 2, 4)
    unit = "σ in pixels of 64"

    def __init__(self, level: Annotated[float, Interval(ge=0, le=CROP)] = 1) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        from scipy.ndimage import gaussian_filter

        sigma = self.level / CROP * np.array(picture.shape[:2])
        return _rounded(gaussian_filter(picture, sigma, output=np.float32, axes=(0, 1)))


class Resolution(Degradation):
    """Shrinks the picture and enlarges it again. The level is the pixels left on each side."""

    name = "resolution"
    levels = (32, 24, 16, 8)
    unit = "pixels a side"

    def __init__(self, level: Annotated[int, Interval(ge=1, le=1024)] = 16) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        image = Image.fromarray(picture)
        width, height = (min(side, int(self.level)) for side in image.size)
        return _sized_like(picture, image.resize((width, height), Image.Resampling.BICUBIC))


class Jpeg(Degradation):
    """JPEG compression of the face at 64 × 64 pixels. The level is the quality, from 1 to 100.

    JPEG's blocks have 8 pixels at any size, so a larger view would otherwise suffer less.
    """

    name = "jpeg"
    levels = (50, 20, 10, 5)
    unit = "quality at 64 pixels"

    def __init__(self, level: Annotated[int, Interval(ge=1, le=100)] = 20) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        file = io.BytesIO()
        crop = Image.fromarray(picture).resize((CROP, CROP), Image.Resampling.BICUBIC)
        crop.save(file, "JPEG", quality=int(self.level))
        return _sized_like(picture, Image.open(file))


class Noise(Degradation):
    """Gaussian noise on a grid of 64 × 64. The level is σ, in grey levels of 255.

    All colours get the same noise, so that a colour view can't average it away.
    """

    name = "noise"
    levels = (5, 10, 20, 40)
    unit = "σ in grey levels"
    steady = False

    def __init__(self, level: Annotated[float, Interval(ge=0, le=255)] = 10) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        grid = Image.fromarray(random.standard_normal((CROP, CROP), np.float32))
        noise = np.asarray(grid.resize(picture.shape[1::-1], Image.Resampling.BOX))
        return _rounded(picture + self.level * _over_colours(noise, picture))


class Darkness(Degradation):
    """Darkens the picture. The level is the share of each value that is lost, from 0 to 1."""

    name = "darkness"
    levels = (0.5, 0.8, 0.9, 0.97)
    unit = "share of brightness lost"

    def __init__(self, level: Annotated[float, Interval(ge=0, le=1)] = 0.5) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        return _rounded(picture * (1.0 - self.level))


class Occlusion(Degradation):
    """A grey square in a random place. The level is the share of the area that it hides."""

    name = "occlusion"
    levels = (0.05, 0.1, 0.2, 0.4)
    unit = "share of the area hidden"

    def __init__(self, level: Annotated[float, Interval(ge=0, le=1)] = 0.1) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        side = np.sqrt(self.level)
        corner = random.random(2) * (1 - side)
        (top, left), (bottom, right) = np.rint(
            np.array([corner, corner + side]) * picture.shape[:2]
        ).astype(int)
        covered = picture.copy()
        covered[top:bottom, left:right] = 128
        return covered


class Shift(Degradation):
    """Moves the face in a random direction. The level is the distance, in pixels of 64."""

    name = "shift"
    levels = (1, 2, 4, 8)
    unit = "pixels of 64"

    def __init__(self, level: Annotated[float, Interval(ge=0, le=CROP)] = 2) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        angle = random.uniform(0, 2 * np.pi)
        shift = self.level / CROP * np.array([np.sin(angle), np.cos(angle)]) * picture.shape[:2]
        return _warped(picture, np.eye(2), shift)


class Rotation(Degradation):
    """Turns the picture about its centre, one way or the other. The level is in degrees."""

    name = "rotation"
    levels = (5, 10, 20, 30)
    unit = "degrees"

    def __init__(self, level: Annotated[float, Interval(ge=0, le=180)] = 10) -> None:
        self.level = level

    def degrade(self, picture: Pictures, random: np.random.Generator) -> Pictures:
        angle = np.radians(self.level) * random.choice([-1, 1])
        cos, sin = np.cos(angle), np.sin(angle)
        return _warped(picture, np.array([[cos, -sin], [sin, cos]]), np.zeros(2))


def _warped(picture: Pictures, rotation: FloatArray, shift: FloatArray) -> Pictures:
    """Rotate about the centre and shift, repeating the edge.

    The splines are cubic, since linear ones would blur a small view more than a large one.
    """
    from scipy.ndimage import affine_transform

    centre = (np.array(picture.shape[:2]) - 1) / 2
    offset = centre - rotation @ (centre + shift)
    planes = [
        affine_transform(plane, rotation, offset, output=np.float32, mode="nearest")
        for plane in np.moveaxis(np.atleast_3d(picture), 2, 0)
    ]
    return _rounded(np.stack(planes, axis=-1).reshape(picture.shape))


def _over_colours(plane: FloatArray, picture: Pictures) -> FloatArray:
    return plane[..., None] if picture.ndim == 3 else plane


def _sized_like(picture: Pictures, image: Image.Image) -> Pictures:
    return np.array(image.resize(picture.shape[1::-1], Image.Resampling.BICUBIC))


def _rounded(values: FloatArray) -> Pictures:
    return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)
