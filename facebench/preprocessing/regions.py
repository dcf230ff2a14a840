"""Cutting a view of one face out of its picture, unaligned or aligned by its landmarks.

The aligner gets the detector's box, the given box or, for a crop, the whole picture. The face is
then mapped onto the template by the least-squares similarity transform. Where the aligner finds no
landmarks, the region is cut unaligned, and the run counts those faces.
"""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from facebench.base.aligner import Aligner
from facebench.base.detection import Box
from facebench.base.kinds import Array, Pictures
from facebench.base.views import View
from facebench.errors import PluginError, blaming
from facebench.io.arrays import as_picture
from facebench.io.photos import WORKING_SIDE, Photo
from facebench.preprocessing.crops import EYE_LEVEL, EYE_SPAN, Eyes, crop_picture
from facebench.preprocessing.places import Place, box_at
from facebench.preprocessing.warps import inside_picture, warp

# A JPEG is decoded at a reduced size only while it keeps this many pixels for each of the view's.
# The view then hardly differs from that of the full picture.
_OVERSAMPLING, _WARP_OVERSAMPLING = 4, 1.5

_ALIGNED_DETAIL = 0.5
"""A face that has this share of an aligned view's pixels isn't worth decoding a JPEG again for."""

_UPRIGHT = 15
"""The degrees of tilt from which a face is rotated upright for the aligner."""

_SURROUNDINGS = 2
_LARGEST_VIEW = 4
"""In sides of the picture. Landmarks that need more are wrong."""


@dataclass(frozen=True)
class Region:
    """What a sample shows, in pixels of the upright picture at full size. By default, all of it."""

    box: Box | None = None
    eyes: Eyes | None = None
    face: Box | None = None
    """If a detector found the region: its own box, around which `box` is a window."""
    roll: float = 0
    """The degrees by which both boxes are rotated clockwise, each about its centre."""


def cut_view(
    photo: Photo, region: Region, view: View, aligner: Aligner | None = None
) -> tuple[Pictures, bool]:
    """Cut a view from a picture's own pixels.

    Returns
    -------
    picture : view.shape, uint8
    unaligned : bool
        Whether the aligner found no landmarks, so that the region was cut as it is.
    """
    aligned = _aligned(photo, region, view, aligner) if aligner else None
    if aligned is not None:
        return aligned, False
    cut = _tilted(photo, region, view) if region.face else _upright(photo, region, view)
    return cut, aligner is not None


def _upright(photo: Photo, region: Region, view: View) -> Pictures:
    (height, width), box, eyes = view.size, region.box, region.eyes
    if eyes:
        shrinkage = math.dist(*eyes) / (EYE_SPAN * width)
    elif box:
        shrinkage = min(box.height / height, box.width / width)
    else:
        return crop_picture(photo.pixels(view.colour, _OVERSAMPLING * max(view.size)), view.size)
    if not 2 * _OVERSAMPLING <= shrinkage < math.inf:
        return crop_picture(photo.pixels(view.colour), view.size, box, eyes)
    picture = photo.pixels(view.colour, math.ceil(min(photo.shape) / (shrinkage / _OVERSAMPLING)))
    scale = np.divide(picture.shape[:2], photo.shape)[::-1]
    if eyes:
        left, right = np.multiply(eyes, scale).tolist()
        return crop_picture(picture, view.size, None, (tuple(left), tuple(right)))
    return crop_picture(picture, view.size, Box(*(np.array(box) * np.tile(scale, 2)).tolist()))


def _tilted(photo: Photo, region: Region, view: View) -> Pictures:
    box = region.box or rough_place(photo, region)[0]
    shrinkage = min(box.width, box.height) / (_WARP_OVERSAMPLING * max(view.size))
    picture, zoom = _enough_pixels(photo, shrinkage)
    (height, width), turn = view.size, cmath.rect(zoom, math.radians(region.roll))
    steps = turn * box.width / width, 1j * turn * box.height / height
    return as_picture(warp(picture, zoom * complex(*box.centre), *steps, view.size), view.colour)


def _aligned(photo: Photo, region: Region, view: View, aligner: Aligner) -> Pictures | None:
    box, roll = rough_place(photo, region)
    picture, zoom = _enough_pixels(photo, box.side / (_ALIGNED_DETAIL * max(view.size)))
    points = _landmarks(picture, Box(*(zoom * value for value in box)), roll, aligner)
    if points is None:
        return None
    # With points as complex numbers, the least-squares similarity is one product and one sum.
    height, width = view.size
    template = np.asarray(aligner.template, float) @ (width, 1j * width)
    spread = points - points.mean()
    agreement = np.vdot(spread, template - template.mean())
    step = complex(np.vdot(spread, spread) / agreement) if agreement else 0j
    if not 0 < abs(step) * max(view.size) <= _LARGEST_VIEW * max(picture.shape):
        return None
    centre = points.mean() + step * (complex(width, height) / 2 - template.mean())
    aligned = warp(picture, centre, step, 1j * step, view.size)
    if aligner.black_border:
        is_inside = inside_picture(picture.shape[:2], centre, step, view.size)
        aligned = aligned * is_inside[..., None]
    return as_picture(aligned, view.colour)


def rough_place(photo: Photo, region: Region) -> tuple[Box, float]:
    """Return a box around the face, and its roll."""
    if region.eyes:
        left, right = (complex(*eye) for eye in region.eyes)
        place = Place((left + right) / 2, (right - left) / EYE_SPAN)
        return box_at(place, Box(-0.5, -EYE_LEVEL, 1, 1)), math.degrees(cmath.phase(place.side))
    return region.face or region.box or Box(0, 0, *photo.shape[::-1]), region.roll


def _enough_pixels(photo: Photo, shrinkage: float) -> tuple[Pictures, float]:
    """Return RGB pixels that are shrunk by no more than a factor, and their scale.

    They are those of face detection, if those are enough.
    """
    side = math.ceil(min(photo.shape) / max(shrinkage, 1))
    picture = photo.pixels(colour=True, at_least=max(WORKING_SIDE, side))
    return picture, len(picture) / photo.shape[0]


def _landmarks(picture: Pictures, box: Box, roll: float, aligner: Aligner) -> Array | None:
    """Return the landmarks as (n,) complex numbers."""
    origin, turn = 0j, 1 + 0j
    if abs(roll) >= _UPRIGHT:
        side, turn = math.ceil(_SURROUNDINGS * box.side), cmath.rect(1, math.radians(roll))
        picture = warp(picture, complex(*box.centre), turn, 1j * turn, (side, side))
        origin = complex(*box.centre) - turn * complex(side, side) / 2
        box = box._replace(x=(side - box.width) / 2, y=(side - box.height) / 2)
    with blaming(f"The aligner {aligner.name}"):
        landmarks = aligner.landmarks(picture, box)
    if landmarks is None:
        return None
    if np.shape(landmarks) != (len(aligner.template), 2):
        raise PluginError(
            f"The aligner {aligner.name} returned shape {np.shape(landmarks)}; expected "
            f"{len(aligner.template), 2}, as its template has."
        )
    points = origin + turn * (np.asarray(landmarks, float) @ (1, 1j))
    return points if np.isfinite(points).all() else None
