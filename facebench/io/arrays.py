"""Turning a picture that is given as an array into 8 bits, as decoding a file does."""

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from facebench.base.kinds import Pictures
from facebench.errors import InputError
from facebench.io.decoding import on_white, white_level


def as_picture(picture: ArrayLike, colour: bool = False) -> Pictures:
    """Convert an array to an 8-bit picture.

    Parameters
    ----------
    picture : (height, width), or (height, width, channels) for grey, RGB or RGBA
        Values run from 0 to 255, from 0 to 1 if they are floats, or to 65,535 if they are uint16.
        As in a file, uint16 pixels that use only 8, 10, 12 or 14 bits are scaled from those.
    colour
        Whether to return RGB, and not grey.

    Returns
    -------
    (height, width) or (height, width, 3), uint8
        The array itself, if it needs no conversion.
    """
    pixels = np.asarray(picture)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    has_picture_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))
    if not (has_picture_shape and pixels.size and pixels.dtype.kind in "buif"):
        raise InputError(
            f"An array of {pixels.dtype} with the shape {pixels.shape} is not a picture. Give "
            "numbers as (height, width), or as (height, width, 3) for RGB."
        )
    if pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        if pixels.dtype.kind in "bf" and high <= 1:
            white = 1
        else:
            white = white_level(pixels) if pixels.dtype == np.uint16 else 255
        if not 0 <= low <= high <= white:
            raise InputError(
                f"A picture has values from {low:g} to {high:g}. Scale them to 0 to 255, or 0 to 1."
            )
        pixels = np.rint(pixels * (255 / white)).astype(np.uint8)
    if pixels.shape[2:] == ((3,) if colour else ()):
        return pixels
    return np.asarray(on_white(Image.fromarray(pixels)).convert("RGB" if colour else "L"))
