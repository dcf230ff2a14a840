"""Whole pictures with annotated faces, from which detectors learn."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from facebench._reprs import short_repr
from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, Pictures
from facebench.base.protocol import Request
from facebench.io.decoding import decode_picture


@short_repr
@dataclass(frozen=True)
class Scene:
    """A whole picture with the faces in it. It stays encoded, so thousands fit in memory."""

    encoded: bytes
    """The content of the picture's file."""
    boxes: tuple[Box, ...] = ()
    pose: FloatArray | None = None
    """(n_boxes, 2): yaw and pitch, where they are known."""

    people: tuple[str, ...] = ()
    """Who is in each box, where that is known."""

    complete: bool = True
    """False if the picture may show faces that have no box."""

    source: str = ""
    """The data set. People photographed alike are the hardest to tell apart."""

    def frame(self) -> Pictures:
        """Decode the picture.

        Returns
        -------
        (height, width, 3), RGB
        """
        return decode_picture(self.encoded, colour=True)


class SceneSource(ABC):
    """Marks a protocol whose data ``facebench video train`` can learn from."""

    generates_scenes: ClassVar[bool] = False
    """Whether the scenes are synthetic, which a model trained on them then says."""

    @abstractmethod
    def scenes(self, request: Request) -> Sequence[Scene]:
        """Load the training scenes, or raise `InputError`.

        Parameters
        ----------
        request
            As for `Protocol.load`.

        Returns
        -------
        sequence of Scene
            Whole pictures, with the box and the person of each face.
        """
