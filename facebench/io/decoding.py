"""Turning a picture file into upright 8-bit pixels, the same whichever way it was saved."""

import io
import math
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image
from PIL.ImageFile import ImageFile

from facebench.base.kinds import Array, Pictures
from facebench.errors import InputError
from facebench.io.formats import HEAD_LENGTH, picture_format
from facebench.io.pillow_limits import raised_limits

MAX_PIXELS = 250_000_000
"""Above the 200 megapixels of the largest phone cameras."""

MAX_TEXT_BYTES = 64 << 20
"""Of a PNG's text, such as XMP, once decompressed."""

OUT_OF_MEMORY = "needs more memory than is free; shrink it"

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ON_ITS_SIDE = (5, 6, 7, 8)
_WHITE_LEVELS = (255, 1023, 4095, 16383, 65535)
_OTHER_BYTE = {
    f"{mode};16{order}": f"{mode};16{opposite}"
    for mode in ("RGB", "RGBA")
    for order, opposite in {
        "B": "L",
        "L": "B",
        "N": "B" if sys.byteorder == "little" else "L",
    }.items()
}
"""For each of Pillow's raw modes of 16-bit colour, the one with the opposite byte order."""

_PAST_LIMIT = f"past the limit of {MAX_PIXELS // 10**6} megapixels; shrink it"


class PictureError(InputError):
    """A picture that can't be used.

    Parameters
    ----------
    name
        Its path, or what else to call it in the message.
    cause
        Why, without the name.
    """

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


def decode_picture(
    source: Path | bytes, colour: bool = False, at_least: int | None = None
) -> Pictures:
    """Decode a picture, apply its EXIF orientation, and composite any transparency on white.

    Parameters
    ----------
    source
        A file, or its content.
    colour
        Whether to return RGB, and not grey.
    at_least
        If given, a JPEG may be decoded at 1/2, 1/4 or 1/8 of `picture_shape`, which is much faster,
        so long as its shorter side keeps this many pixels.

    Returns
    -------
    (height, width) or (height, width, 3), uint8

    Raises
    ------
    PictureError
    """
    with _opened(source) as image:
        # A HEIC's draft is its embedded thumbnail, which only some versions of the reader offer.
        reduced = None
        if at_least and image.format != "HEIF":
            reduced = image.draft(None, (at_least, at_least))
        deep_colour = _has_16_bit_colour(image)
        image.load()
        turn = _UPRIGHT.get(_orientation(image))
        picture = _with_low_bytes(image, source) if deep_colour else _in_8_bits(image)
        picture = on_white(_without_unused_alpha(picture))
        if not colour or picture.mode != "RGB":
            picture = picture.convert("RGB" if colour else "L")
        if reduced and reduced[1][2:] != picture.size:
            # Its last row and column cover part of a block. Without them, it scales exactly.
            picture = picture.resize(picture.size, box=reduced[1])
        return np.array(picture if turn is None else picture.transpose(turn))


def picture_shape(source: Path | bytes) -> tuple[int, int]:
    """Read a picture's full size, mostly from its header alone.

    Parameters
    ----------
    source
        A file, or its content.

    Returns
    -------
    (height, width)
        After its EXIF orientation is applied.
    """
    with _opened(source) as image:
        # Pillow rotates a TIFF itself.
        turned = image.format != "TIFF" and _orientation(image) in _ON_ITS_SIDE
        return (image.width, image.height) if turned else (image.height, image.width)


@contextmanager
def _opened(source: Path | bytes) -> Iterator[ImageFile]:
    """Open a picture, and convert any error within the block to a `PictureError`."""
    name, suffix = ("The picture", "") if isinstance(source, bytes) else (source, source.suffix)
    try:
        file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    except OSError as error:
        raise PictureError(name, f"can't be opened ({error.strerror})") from None
    with file:
        head = file.read(HEAD_LENGTH)
        file.seek(0)
        format_name = picture_format(head, suffix)
        if format_name is None:
            raise PictureError(name, "is not a picture in a known format" if head else "is empty")
        if (reader := _reader(format_name)) is None:
            raise PictureError(
                name, f"is {format_name}, which can't be read; save it as JPEG or PNG"
            )
        try:
            with raised_limits(MAX_PIXELS, MAX_TEXT_BYTES):
                image = reader(file, "")
                _check_pixels(image, name)
                yield image
        except PictureError:
            raise
        except MemoryError:
            raise PictureError(name, OUT_OF_MEMORY) from None
        except Exception as error:  # Pillow's readers raise many kinds
            raise PictureError(name, _cause(error, format_name)) from error


def _reader(format_name: str) -> Callable[..., ImageFile] | None:
    """Return a format's own reader, since `Image.open` hides why it rejects a file."""
    if format_name == "HEIC":
        # It applies the EXIF orientation and resets the tag, so it isn't applied twice.
        from pillow_heif import HeifImageFile

        return HeifImageFile
    Image.init()
    return Image.OPEN[format_name][0] if format_name in Image.OPEN else None


def _check_pixels(image: Image.Image, name: object) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise PictureError(name, f"has {image.width:,} x {image.height:,} pixels, {_PAST_LIMIT}")
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM"):
        cause = (
            "has signed or 32-bit pixels, whose range of brightness is unknown; save it in 8 or "
            "16 bits"
        )
        raise PictureError(name, cause)


def _cause(error: Exception, format_name: str) -> str:
    """Distinguish a file that exceeds a limit from a damaged one."""
    if isinstance(error, Image.DecompressionBombError):
        return f"is {_PAST_LIMIT}"
    if "MAX_TEXT" in str(error):
        return f"has metadata past the limit of {MAX_TEXT_BYTES >> 20} MB; save it without metadata"
    return f"is a damaged {format_name} file ({' '.join(str(error).split())})"


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):  # viewers ignore damaged EXIF too
        return 1


def _without_unused_alpha(image: Image.Image) -> Image.Image:
    """A TGA may pad its pixels with zeros, which Pillow reads as wholly transparent."""
    padded = image.format == "TGA" and image.mode == "RGBA" and image.getbbox() is None
    return image.convert("RGB") if padded else image


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Scale high-bit-depth grey down, where Pillow's own conversion would clip it to white."""
    if not image.mode.startswith("I"):
        return image
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    pixels, bits = np.asarray(image), int(tags.get(ExifTags.Base.BitsPerSample, 16))
    white = white_level(pixels) if bits == 16 else 2**bits - 1
    levels = np.rint(np.linspace(0, 255, white + 1)).astype(np.uint8)
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # zero is white
        levels = levels[::-1].copy()
    if image.info.get("transparency", math.inf) <= white:
        levels[image.info["transparency"]] = 255
    return Image.fromarray(levels[pixels])


def white_level(pixels: Array) -> int:
    """Return the white of 16-bit pixels, since cameras store 8, 10, 12 or 14 bits in them too."""
    highest = int(pixels.max())
    return next(white for white in _WHITE_LEVELS if highest <= white)


def _has_16_bit_colour(image: ImageFile) -> bool:
    """Whether a picture that isn't loaded yet has 16 bits for each of red, green and blue."""
    return bool(image.tile) and all(_raw_mode(tile.args) in _OTHER_BYTE for tile in image.tile)


def _raw_mode(arguments: Any) -> Any:
    return arguments[0] if isinstance(arguments, tuple) else arguments


def _with_low_bytes(image: Image.Image, source: Path | bytes) -> Image.Image:
    """Scale 16-bit colour, of which Pillow has kept only the high bytes."""
    pixels = np.array(image)
    high_bytes = pixels[..., :3].astype(np.uint16) << 8
    if white_level(high_bytes) == _WHITE_LEVELS[-1]:
        return image
    # Read in the opposite byte order, the file gives its low bytes.
    with _opened(source) as swapped:
        for number, tile in enumerate(swapped.tile):
            mode = _OTHER_BYTE[_raw_mode(tile.args)]
            arguments = (mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode
            swapped.tile[number] = tile._replace(args=arguments)
        levels = high_bytes + np.asarray(swapped)[..., :3]
    pixels[..., :3] = np.rint(levels * (255 / white_level(levels)))
    return Image.fromarray(pixels)


def on_white(image: Image.Image) -> Image.Image:
    """Hide the colours under transparent pixels, which no viewer shows."""
    if not image.has_transparency_data:
        return image.convert("RGB") if image.mode == "LAB" else image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
