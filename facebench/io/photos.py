"""A picture file or array, which is decoded lazily and only once."""

from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image

from facebench._execution.keys import digest_of
from facebench.base.kinds import Array, Pictures
from facebench.io.arrays import as_picture
from facebench.io.decoding import decode_picture, picture_shape
from facebench.io.digests import file_digest
from facebench.io.formats import HEAD_LENGTH, picture_format

AnyPicture: TypeAlias = str | PathLike[str] | Array
"""A file, or an array as `as_picture` takes it."""

WORKING_SIDE = 512
"""The shorter side that a large photo keeps for face detection."""

_JPEG_REDUCTIONS = (8, 4, 2, 1)


class Photo:
    """A picture that caches its decoded pixels, until `release`.

    Its pixels never depend on what was asked for before.

    Parameters
    ----------
    item
        A file, or an array as `as_picture` takes it.
    """

    def __init__(self, item: AnyPicture) -> None:
        self.item: Path | Array = Path(item) if isinstance(item, str | PathLike) else item
        self._decoded: dict[tuple[int, bool], Pictures] = {}
        self._halved: dict[int, Pictures] = {}

    @cached_property
    def digest(self) -> str:
        """Identifies the content. Empty if the file can't be read."""
        return file_digest(self.item) if isinstance(self.item, Path) else digest_of(self.item)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the upright picture at full size."""
        if isinstance(self.item, Path) and self._is_jpeg:
            return picture_shape(self.item)
        # To find a PNG's orientation, Pillow decodes it, so the pixels may as well be kept.
        is_array = isinstance(self.item, np.ndarray) and self.item.ndim > 1
        rows, columns = np.asarray(self.item if is_array else self.pixels(colour=True)).shape[:2]
        return rows, columns

    @property
    def nbytes(self) -> int:
        """The size of the pixels that it keeps."""
        return sum(pixels.nbytes for pixels in (*self._decoded.values(), *self._halved.values()))

    def pixels(self, colour: bool = False, at_least: int | None = None) -> Pictures:
        """Decode the picture, or return the pixels already decoded.

        Parameters
        ----------
        colour, at_least
            As for `decode_picture`.

        Returns
        -------
        (height, width) or (height, width, 3), uint8
        """
        if not isinstance(self.item, Path):
            return as_picture(self.item, colour)
        if self._decoded:
            reduction = self._reduction(at_least)
            if (reduction, colour) in self._decoded:
                return self._decoded[reduction, colour]
            if reduction == 1 and (1, True) in self._decoded:
                return as_picture(self._decoded[1, True])
        pixels = decode_picture(self.item, colour, at_least)
        # A picture under that size wasn't reduced, and reading its header again would cost a third.
        is_small = at_least and min(pixels.shape[:2]) < at_least
        reduction = 1 if is_small else self._reduction(at_least)
        if reduction == 1:
            self.shape = pixels.shape[0], pixels.shape[1]
        self._decoded[reduction, colour] = pixels
        return pixels

    def working_copy(self, side: int = WORKING_SIDE) -> Pictures:
        """Return the picture at a reduced size.

        Parameters
        ----------
        side
            It is halved for as long as its shorter side keeps this many pixels.

        Returns
        -------
        (rows, columns, 3), RGB
        """
        pixels = self.pixels(colour=True, at_least=side)
        halvings = (min(pixels.shape[:2]) // side).bit_length() - 1
        if halvings <= 0:
            return pixels
        if side not in self._halved:
            self._halved[side] = np.asarray(Image.fromarray(pixels).reduce(2**halvings))
        return self._halved[side]

    def release(self) -> None:
        """Free the pixels."""
        self._decoded, self._halved = {}, {}

    @cached_property
    def _is_jpeg(self) -> bool:
        with suppress(OSError):  # decoding reports it
            if isinstance(self.item, Path):
                with self.item.open("rb") as file:
                    return picture_format(file.read(HEAD_LENGTH), self.item.suffix) == "JPEG"
        return False

    def _reduction(self, at_least: int | None) -> int:
        if not (at_least and self._is_jpeg):
            return 1
        return next((r for r in _JPEG_REDUCTIONS if r * at_least <= min(self.shape)), 1)
