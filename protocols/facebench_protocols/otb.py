"""Tracking a face through any clip that has a file of boxes, laid out as in OTB."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated

from annotated_types import Ge

from facebench import (
    Box,
    Citation,
    DataSet,
    Experiment,
    InputError,
    Scene,
    files_matching,
    read_frames,
)
from facebench.base import Request
from facebench.io import picture_shape
from facebench.preprocessing import frame_files
from facebench_protocols.finding import FaceFinding, as_jpeg, clip_experiment, scenes_fingerprint
from facebench_protocols.lfw import LFW_A
from facebench_protocols.loading import read_lines
from facebench_protocols.pointing04 import POINTING04, records
from facebench_protocols.qmul import LI_2000
from facebench_protocols.scenes import training_scenes

DAVID = DataSet(
    name="otb/David",
    title="OTB's clip David",
    terms="No terms are known. Credit Wu, Lim and Yang.",
    source="the Visual Tracker Benchmark (OTB)",
    citation=Citation(
        "Y. Wu, J. Lim and M.-H. Yang. Online object tracking: a benchmark. IEEE Conference on "
        "Computer Vision and Pattern Recognition, 2013.",
        """@inproceedings{wu2013online,
  author    = {Wu, Y. and Lim, J. and Yang, M.-H.},
  title     = {Online Object Tracking: A Benchmark},
  booktitle = {IEEE Conference on Computer Vision and Pattern Recognition},
  year      = {2013}
}""",
    ),
    holds=("groundtruth_rect.txt",),
)

_HEADING = re.compile(r"x y w(idth)? h(eight)?", re.IGNORECASE)
_MOST_BYTES = 2**31

_PARTLY_ANNOTATED = {
    ("david", 770, 471): 300,
    ("diving", 231, 215): 1,
    ("football1", 81, 74): 1,
    ("freeman3", 474, 460): 1,
    ("freeman4", 297, 283): 1,
}
"""The frame of the first box in OTB's own clips, by their name and numbers of frames and boxes."""


def read_boxes(path: Path) -> list[Box | None]:
    """Read x, y, width and height from each line. Zeros or NaN mark a frame without the face."""
    boxes: list[Box | None] = []
    for number, line in enumerate(read_lines(path, "boxes"), start=1):
        # Beside semicolons or tabs, a comma would be a decimal mark, and must not split a number.
        fields = re.findall(r'[^\s;"]+' if re.search(r"[;\t]", line) else r'[^\s,"]+', line)
        if not fields or (not boxes and _HEADING.fullmatch(" ".join(fields))):
            continue
        try:
            box = Box(*map(float, fields))
        except (TypeError, ValueError):
            raise InputError(
                f"{path}, line {number}: '{line[:60]}' isn't four numbers. Give x, y, width and "
                "height, with points for decimals."
            ) from None
        absent = not any(box) or all(map(math.isnan, box))
        if not absent and not (math.isfinite(sum(box)) and min(box.width, box.height) > 0):
            raise InputError(
                f"{path}, line {number}: '{line[:60]}' is not a box. Give a width and a height "
                "above 0, or 0,0,0,0 for a frame without the face."
            )
        boxes.append(None if absent else box)
    if not any(boxes):
        raise InputError(f"{path} holds no box. Give a line of x, y, width, height for each frame.")
    return boxes


class Otb(FaceFinding):
    """Face tracking in a clip with a file of boxes.

    `--data` is a folder with `groundtruth_rect.txt` and its frames in `img`, or a video with a text
    file of the same name. The default is OTB's David. Detectors train as in `pointing04-detection`,
    and no first box is given.

    Parameters
    ----------
    boxes
        The file of boxes, if it is elsewhere. Each line holds x, y, width and height.
    first_frame
        The frame that the first line describes. Earlier frames are left out. By default it is 1,
        and for OTB's own copy of David 300.
    """

    name = "otb"
    data_sets = (DAVID, POINTING04, LFW_A)
    citations = (LI_2000, DAVID.citation, POINTING04.citation, LFW_A.citation)

    def __init__(
        self, boxes: str | None = None, first_frame: Annotated[int, Ge(1)] | None = None
    ) -> None:
        self.boxes = boxes
        self.first_frame = first_frame

    def load(self, request: Request) -> Experiment:
        clip = request.data or DAVID.fetch()
        scenes = self.annotated_frames(clip)
        try:
            root = POINTING04.fetch()
        except InputError:
            raise InputError(
                f"Detectors train on {POINTING04.title}, which is missing and wasn't downloaded. "
                "`facebench data` shows where it belongs."
            ) from None
        training, note = training_scenes(records(root))
        experiment = clip_experiment(f"Face tracking in {clip.resolve().stem}", training, scenes)
        identity = scenes_fingerprint([*training, *scenes.values()])
        return replace(experiment, fingerprint=identity, notes=(note,))

    def annotated_frames(self, clip: Path) -> dict[int, Scene]:
        """Pair frames and boxes, by frame number. Raise `InputError` if their counts differ."""
        if not clip.exists():
            raise InputError(f"{clip} doesn't exist. Give a clip's folder, or a video.")
        beside = clip / DAVID.holds[0] if clip.is_dir() else clip.with_suffix(".txt")
        path = Path(self.boxes) if self.boxes else beside
        boxes, frames, size = read_boxes(path), [], 0
        first, last = _annotated_range(clip, len(boxes), self.first_frame)
        for encoded in islice(_encoded_frames(clip), first - 1, last):
            frames.append(encoded)
            if (size := size + len(encoded)) > _MOST_BYTES:
                raise InputError(f"{clip}'s frames take over 2 GB. Shorten it, or scale it down.")
        if len(frames) != len(boxes):
            raise InputError(
                f"{clip} has {len(frames)} frames from frame {first} on, and {path} has "
                f"{len(boxes)} boxes. Give a line for each frame, or set protocol.first_frame to "
                "the frame that the first line describes."
            )
        pairs = enumerate(zip(frames, boxes, strict=True), first)
        return {number: Scene(encoded, (box,) if box else ()) for number, (encoded, box) in pairs}


def _annotated_range(clip: Path, n_boxes: int, first_frame: int | None) -> tuple[int, int | None]:
    """Return the first and the last frame that has a box. None stands for the clip's end."""
    if first_frame is None and clip.is_dir():
        description = (clip.resolve().name.lower(), len(_frame_files(clip)), n_boxes)
        if first := _PARTLY_ANNOTATED.get(description):
            return first, first + n_boxes - 1
    return first_frame or 1, None


def _frame_files(clip: Path) -> Sequence[Path]:
    return frame_files(next(iter(files_matching(clip, "img")), clip))


def _encoded_frames(clip: Path) -> Iterator[bytes]:
    if clip.is_dir():
        for file in _frame_files(clip):
            picture_shape(file)  # refuses a damaged file by its name, before any training
            yield file.read_bytes()
    else:
        yield from map(as_jpeg, read_frames(clip))
