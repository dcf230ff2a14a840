"""The cascade as a detector for whole photos."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from annotated_types import Ge, Gt, Le

from facebench import Box, Detection, Pictures
from facebench.io import as_picture
from facebench_methods.photos.alignment import Alignment, learn_alignment
from facebench_methods.photos.search import TILED_FROM, search, with_others
from facebench_methods.video.cascade import LbpCascade


class FrontalSearch(LbpCascade):
    """The cascade, which in a photo is shown several views and has its finds confirmed.

    After `fit`, which learns from generated heads and reads no scene, it also corrects each face's
    place, scale and tilt. In a clip's frames it is the plain cascade.

    Parameters
    ----------
    smallest, votes
        As for `cascade`.
    tiled_from
        A photo is also searched in tiles if the square root of its area is at least this.
    doubted_below
        A face under this share of that root counts only if the cascade is sure of it.
    """

    name = "frontal"
    # From the forehead to the mouth, without the background. See reports/cropping-rules.md.
    window = Box(-0.36, -0.51, 0.72, 0.9)
    photo_side = None

    def __init__(
        self,
        smallest: Annotated[float, Gt(0), Le(1)] = 0.12,
        votes: Annotated[int, Ge(1)] = 3,
        tiled_from: Annotated[int, Ge(1)] = TILED_FROM,
        doubted_below: Annotated[float, Ge(0)] = 0,
    ) -> None:
        super().__init__(smallest, votes)
        self.tiled_from = tiled_from
        self.doubted_below = doubted_below

    def fit(self, scenes: Sequence[Any]) -> Self:
        alignment = learn_alignment()
        self.mean_, self.weights_ = alignment.mean, alignment.weights
        return self

    def detect_in_photo(self, photo: Pictures, everyone: bool = False) -> list[Detection]:
        grey, cascade = as_picture(photo), LbpCascade(self.smallest, self.votes)
        faces = search(grey, cascade, self.tiled_from, self.doubted_below)
        if everyone:
            faces = with_others(grey, cascade, faces)
        if hasattr(self, "weights_"):
            alignment = Alignment(self.mean_, self.weights_)
            faces = [face._replace(place=alignment.refine(grey, face.place)) for face in faces]
        return [face.place.detection(face.confidence) for face in faces]
