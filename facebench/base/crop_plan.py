"""The record of how a user's pictures or clips are cropped."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from facebench._reprs import short_repr
from facebench.base.box import Box


@short_repr
@dataclass(frozen=True)
class CropPlan:
    """How the samples without a given box are cropped.

    A run stores its plan, and ``check``, ``fit`` and ``report`` follow it whatever the pictures
    suggest and whichever plugins are installed.
    """

    account: str = ""
    """What was decided, and why, in words."""

    detector: Mapping[str, Any] | None = None
    """The detector's name and parameters. Without one, pictures are resized whole."""

    window: Box | None = None
    """As in `FaceCropper`. None fits it to the given boxes, or else takes the detector's own."""

    needs_box: bool = False
    """As in `FaceCropper`."""

    keeps_stills: bool = True
    """As in `FaceCropper`."""

    mixed: bool = False
    """Whether the evidence was so mixed that the user is warned."""

    both_ways: bool = False
    """Whether the detector frames faces unlike the given boxes, so that a model must learn both."""

    in_predict: str = ""
    """After training on boxes: what a stored model does with a picture that has none, in words."""

    are_crops: bool = False
    """Whether the pictures are taken whole since they seem to be face crops."""

    checked_by: str = ""
    """The detector, if any, whose misses among those crops are failures to acquire."""

    fallback_boxes: tuple[tuple[float, ...], ...] = ()
    """Where an earlier version cropped the pictures without a face. They only cause a warning."""
