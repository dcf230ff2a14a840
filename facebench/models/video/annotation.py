"""Drawing boxes, poses and names on a frame."""

import functools
import math
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from facebench.base.detection import Detection
from facebench.base.kinds import Pictures

_COLOURS = ("#56b4e9", "#e69f00", "#2fd4a0", "#f0e442", "#e79ac4", "#ff7f50")


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font covers far more scripts than Pillow's."""
    from matplotlib import get_data_path

    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)


def annotated(
    frame: Pictures, faces: Mapping[int, Detection], names: Mapping[int, str]
) -> Pictures:
    """Return a copy of an RGB frame with each track's box, name, angles and line of sight."""
    picture = Image.fromarray(frame)
    pen = ImageDraw.Draw(picture)
    text_size = max(11, min(picture.size) // 28)
    font, thickness = _font(text_size), max(2, text_size // 8)

    def write(text: str, left: float, top: float, colour: str) -> None:
        """Write on black, as near to the place as the picture's edges allow."""
        left = min(left, picture.width - pen.textlength(text, font))
        top = min(top, picture.height - 1.3 * text_size)
        place = max(0, left), max(0, top)
        pen.rectangle(pen.textbbox(place, text, font, stroke_width=1), "black")
        pen.text(place, text, colour, font)

    for track, face in faces.items():
        colour = _COLOURS[track % len(_COLOURS)]
        x, y, width, height = face.box
        pen.rectangle((x, y, x + width, y + height), outline=colour, width=thickness)
        if math.isfinite(face.yaw + face.pitch):
            yaw, pitch = np.radians([face.yaw, face.pitch])
            sight = -0.6 * face.box.side * np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
            pen.line((*face.box.centre, *(face.box.centre + sight)), colour, thickness)
            angles = f"yaw {face.yaw:+z.0f}° pitch {face.pitch:+z.0f}°"
            write(angles, x, y + height + 0.2 * text_size, colour)
        write(f"{track}: {names[track]}", x, y - 1.4 * text_size, colour)
    return np.asarray(picture)
