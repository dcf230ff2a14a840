"""Deciding, once for a set and from a sample of it, whether and how to crop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from facebench import FaceCropper
from facebench.io import Photo
from facebench.preprocessing import survey
from facebench_protocols.own.cropping.boxes import Boxed, Match, are_whole, match_boxes
from facebench_protocols.own.cropping.detectors import Croppers
from facebench_protocols.own.cropping.evidence import CropMethod, Evidence, evidence_in, verdict_on

T = TypeVar("T")

SAMPLE = 48
REFUSES = "`predict` will need a box for each picture, in a manifest."
_NO_ANSWER = "They get no answer."


@dataclass(frozen=True)
class CropChoice:
    """A cropper, and what was decided and why."""

    cropper: FaceCropper

    account: str
    """How the pictures without a box are cropped."""

    mixed: bool = False
    """Whether the evidence was so mixed that the user should be warned."""

    both_ways: bool = False
    """As in `CropPlan`."""

    in_predict: str = ""
    """After training on boxes: what a stored model does with a picture that has none."""

    are_crops: bool = False
    """Whether the pictures are taken whole since they seem to be face crops."""

    checked_by: str = ""
    """The detector, if any, whose misses among those crops are failures to acquire."""


@dataclass(frozen=True)
class CropChooser:
    """Chooses a cropper, so that a picture without a box is cropped like those with one."""

    croppers: Croppers
    photos: Sequence[Photo]
    """The pictures that the choice may use, or some frames of the clips."""
    boxed: Sequence[Boxed] = ()
    """Those of them that have a box."""

    @property
    def mostly_boxed(self) -> bool:
        return 2 * len(self.boxed) > len(self.photos)

    def choose(self, clips: Sequence[int] = (), coarse: bool = True) -> CropChoice:
        """Decide anew.

        Parameters
        ----------
        clips
            If the pictures are frames, the clip of each.
        coarse
            Whether "auto" may crop by skin colour. Such crops suit pose, but vary too much for
            telling people apart.
        """
        if self.mostly_boxed:
            return self._like_boxes()
        choice = self._from_detections(clips, coarse)
        if self.boxed and choice.cropper.detector:
            window = self.match(choice.cropper).window
            return replace(choice, cropper=replace(choice.cropper, window=window))
        return choice

    def cropper(self, method: CropMethod, **parameters: Any) -> FaceCropper:
        """Return a method's cropper, ready for use."""
        return self.croppers.prepared(self.croppers.searching(method, **parameters))

    def evidence(
        self, photos: Sequence[Photo], skin: bool, **parameters: Any
    ) -> list[Evidence | None]:
        """Search a sample of some pictures. None marks one that can't be read."""
        croppers = self.croppers
        heads = croppers.searching("skin").detector if skin and croppers.frontal_only else None
        faces = croppers.searching("face", **parameters)
        return survey(evidence_in, sample_of(photos), croppers.request, faces, heads)

    def boxes_are_whole(self) -> bool:
        return are_whole(sample_of(self.boxed), self.croppers.request)

    def match(self, cropper: FaceCropper, everyone: bool = True) -> Match:
        return match_boxes(sample_of(self.boxed), cropper, self.croppers.request, everyone)

    def _from_detections(self, clips: Sequence[int], coarse: bool) -> CropChoice:
        """Choose for a set in which most pictures have no box."""
        crop = self.croppers.crop
        if crop == "none":
            return CropChoice(self.cropper("none"), "Not cropped, as asked.")
        if crop != "auto":
            account = f"Cropped to the face that {crop} finds, as asked."
            return CropChoice(self.cropper("face"), account)
        boxed = {photo for photo, _ in self.boxed}
        seen = self.evidence([photo for photo in self.photos if photo not in boxed], coarse)
        owners = clips or range(len(seen))
        # The tracker needs to see the face in one frame only, so each clip's best one counts.
        frames = [(owner, one) for owner, one in zip(owners, seen, strict=True) if one]
        ranked = sorted(frames, key=lambda one: one[1].face.confidence if one[1].face else 0)
        noun = "clips" if clips else "pictures"
        verdict = verdict_on(
            list(dict(ranked).values()),
            self.croppers.name,
            noun,
            coarse,
            self.croppers.frontal_only,
        )
        cropper = self.cropper(verdict.method, doubted_below=verdict.doubted_below)
        return CropChoice(cropper, verdict.account, verdict.mixed, are_crops=verdict.are_crops)

    def _like_boxes(self) -> CropChoice:
        """Choose the search that finds the given boxes best, if any finds them well enough."""
        croppers, whole = self.croppers, self.cropper("none")
        if self.boxes_are_whole():
            account = "Not cropped, as the boxes hold whole pictures."
            return CropChoice(whole, account, are_crops=True)
        refusing = replace(whole, needs_box=True)
        if croppers.crop == "none":
            return CropChoice(refusing, _NO_ANSWER, in_predict=REFUSES)
        best, finder = self.cropper("face"), croppers.name
        match = self.match(best)
        if croppers.crop == "auto" and croppers.frontal_only and match.same < 0.9 * match.tried:
            by_skin = self.cropper("skin")
            other = self.match(by_skin)
            if other.finds and (not match.finds or other.same >= match.same + match.tried / 5):
                best, match, finder = by_skin, other, "skin colour"
        seen = f"{finder} finds {match.same} of {match.tried} sampled faces"
        if not match.finds:
            return CropChoice(refusing, _NO_ANSWER, in_predict=f"{REFUSES[:-1]}, as {seen}.")
        lower = f"Without a box, `predict` may score lower: {seen}"
        if match.frames:
            account = f"Cropped alike, where {finder} finds the face."
            return CropChoice(replace(best, window=match.window), account, in_predict=f"{lower}.")
        twice = "but frames them differently, so `fit` learns from each picture cropped both ways"
        account = f"Cropped where {finder} finds the face."
        return CropChoice(best, account, both_ways=True, in_predict=f"{lower}, {twice}.")


def sample_of(items: Sequence[T]) -> list[T]:
    """Pick the pictures to decide on. At random, since a stride could follow a set's layout."""
    return [items[i] for i in np.sort(np.random.default_rng(0).permutation(len(items))[:SAMPLE])]
