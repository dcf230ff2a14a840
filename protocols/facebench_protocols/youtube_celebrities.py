"""Recognition from clips on YouTube Celebrities, as in Xu et al. 2014."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    Citation,
    DataSet,
    Experiment,
    FaceCropper,
    InputError,
    Protocol,
    Samples,
    Setting,
    Split,
    Table,
    file_digest,
    files_matching,
    fingerprint,
    read_frames,
)
from facebench.base import Array, IntArray, Kind, Request
from facebench.io import VIDEO_SUFFIXES, looks_like_picture
from facebench.preprocessing import read_clips
from facebench_protocols.loading import (
    ACCEPT_PARTIAL,
    Side,
    acquisition_notes,
    by_key,
    only_used,
    refuse_incomplete,
    split_generators,
)
from facebench_protocols.xu_tables import XU_2014, detail_table, sets_table, xu_tables

YOUTUBE_CELEBRITIES = DataSet(
    name="youtube-celebrities",
    title="YouTube Celebrities",
    url="http://seqamlab.com/wp-content/uploads/Data/ytcelebrity.tar",
    terms="Credit Kim, Kumar, Pavlovic and Rowley, who collected the clips from YouTube.",
    citation=Citation(
        "M. Kim, S. Kumar, V. Pavlovic and H. Rowley. Face tracking and recognition with visual "
        "constraints in real-world videos. IEEE Conference on Computer Vision and Pattern "
        "Recognition, 2008.",
        """@inproceedings{kim2008face,
  author    = {Kim, M. and Kumar, S. and Pavlovic, V. and Rowley, H.},
  title     = {Face Tracking and Recognition with Visual Constraints in Real-World Videos},
  booktitle = {IEEE Conference on Computer Vision and Pattern Recognition},
  year      = {2008}
}""",
    ),
    holds=(
        "[0-9][0-9]_[a-z]*_0[1-3]_[0-9][0-9][0-9]*",
        "[0-9][0-9][0-9][0-9]_0[1-3]_[0-9][0-9][0-9]_[a-z]*",
    ),
)

_WHOLE = (1910, 47)
_TRAIN, _TEST = 3, 6
_PROBES = 9
_WIDE = 1.15
_NAME_PATTERNS = (
    re.compile(r"\d+_(?P<person>\D+)_(?P<video>\d+)_(?P<clip>\d+)"),  # 02_al_gore_03_002
    re.compile(r"\d+_(?P<video>\d+)_(?P<clip>\d+)_(?P<person>\D+)"),  # 0094_03_002_al_gore
)


@dataclass(frozen=True)
class Record:
    """A clip, cut from one of a person's three videos."""

    path: Path
    person: str
    video: int
    clip: int


def records(root: Path) -> list[Record]:
    """List the video files and folders of frames by person, video and clip."""
    files = by_key(
        ((name["person"], int(name["video"]), int(name["clip"])), path)
        for path in files_matching(root, "[0-9]*")
        if path.suffix.lower() in VIDEO_SUFFIXES or path.is_dir()
        for pattern in _NAME_PATTERNS
        if (name := pattern.fullmatch(path.stem.lower()))
    )
    return [Record(files[key], *key) for key in sorted(files)]


def settings(listed: Sequence[Record], request: Request) -> tuple[Setting, ...]:
    """Draw each person's 3 training and 6 test clips: from any video, and from different ones."""
    people = np.array([record.person for record in listed])
    videos = np.array([record.video for record in listed])
    rows_by_person = [np.flatnonzero(people == person) for person in np.unique(people)]
    if short := [people[rows[0]] for rows in rows_by_person if not _training_videos(videos[rows])]:
        raise InputError(
            f"Each person needs {_TRAIN} clips from one video and {_TEST} from the others, and "
            f"these have fewer: {', '.join(short)}. Add their clips, or remove them all."
        )

    def drawn(choose: Callable[[Array, np.random.Generator], IntArray]) -> tuple[Split, ...]:
        chosen = (
            np.array([rows[choose(videos[rows], draw)] for rows in rows_by_person])
            for draw in split_generators(request, 5)
        )
        return tuple(
            Split(np.sort(rows[:, :_TRAIN], None), np.sort(rows[:, _TRAIN:], None))
            for rows in chosen
        )

    mixed = "A person's training and test clips may be cut from the same video."
    apart = "A person's test clips are cut from other videos than the training clips."
    return (
        Setting("clips", drawn(_any_clips), description=mixed),
        Setting("by-video", drawn(_clips_by_video), description=apart),
    )


def _any_clips(videos: Array, draw: np.random.Generator) -> IntArray:
    return draw.permutation(len(videos))[: _TRAIN + _TEST]


def _clips_by_video(videos: Array, draw: np.random.Generator) -> IntArray:
    order = draw.permutation(len(videos))
    trains = videos[order] == draw.choice(_training_videos(videos))
    return np.concatenate([order[trains][:_TRAIN], order[~trains][:_TEST]])


def _training_videos(videos: Array) -> list[int]:
    """List the videos that have enough clips to train on, and leave enough to test."""
    names, counts = np.unique(videos, return_counts=True)
    return [int(name) for name in names[(counts >= _TRAIN) & (len(videos) - counts >= _TEST)]]


class YoutubeCelebrities(Protocol):
    """Recognition from video: 1,910 clips of 47 people.

    3 clips a person train and 6 test, drawn 5 times. In the setting `clips`, the paper's, both
    sides are often cut from the same video. In `by-video` no video is on both sides.

    Parameters
    ----------
    size : int
        The side of a frame's crop, in pixels.
    crop : str
        How to find the face: a detector's name, or a model file of `facebench video train`.
        "none" takes the clips as they are. "auto" does so too unless the frames are wider than
        they are high, and then uses the default detector.
    partial : bool
        Whether to accept a copy that lacks some of the clips.
    """

    name = "youtube-celebrities"
    task = "identity"
    kind = "clips"
    data_sets = (YOUTUBE_CELEBRITIES,)
    draws_splits = True
    citations = (XU_2014, YOUTUBE_CELEBRITIES.citation)

    def __init__(self, size: Side = 40, crop: str = "auto", partial: bool = False) -> None:
        self.size = size
        self.crop = crop
        self.partial = partial

    def load(self, request: Request) -> Experiment:
        root = YOUTUBE_CELEBRITIES.locate(request.data)
        listed = records(root)
        people = np.array([record.person for record in listed])
        n_people = len(set(people))
        held = f"{len(listed):,} clips of {n_people} people"
        is_whole = (len(listed), n_people) == _WHOLE
        if not is_whole and (not self.partial or n_people < 2):
            fault = f"it has {held}, and should have {_WHOLE[0]:,} of {_WHOLE[1]}"
            refuse_incomplete(YOUTUBE_CELEBRITIES, root, [fault], ACCEPT_PARTIAL)
        drawn = settings(listed, request)
        paths = [record.path for record in listed]
        cropper, cropping = self._cropper(paths, request)
        # Tracking a face is slow, so only the clips that some split draws are read.
        used, drawn = only_used(drawn)
        clips = read_clips([paths[i] for i in used], cropper, request)
        names = np.array([path.name for path in paths])
        samples = Samples(
            clips.data,
            "clips",
            names[used],
            people[used],
            failed_to_acquire=clips.failed_to_acquire,
        )
        if not samples.acquired.any():
            raise InputError(
                f"No face was found in any clip in {root}. If they are cut to the face already, "
                "add --set protocol.crop=none."
            )
        keys = [(record.person, record.video, record.clip) for record in listed]
        return Experiment(
            title=f"Recognition on {'' if is_whole else f'{held} from '}YouTube Celebrities",
            task="identity",
            samples=samples,
            settings=drawn,
            metrics=IDENTITY_METRICS,
            fingerprint=fingerprint(map(_clip_digest, paths), keys),
            reference=None if is_whole else False,
            notes=(cropping, *acquisition_notes(samples, "No face was found")),
            facts={"crop": cropping},
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return *xu_tables(task, kind), sets_table(), detail_table("by-video", kind=kind)

    def _cropper(self, paths: Sequence[Path], request: Request) -> tuple[FaceCropper, str]:
        """Decide how to crop, and say so in a sentence."""
        size = (self.size, self.size)
        if self.crop == "none" or (self.crop == "auto" and not _are_whole_frames(paths)):
            return FaceCropper(size), "The clips were taken to be cut to the face already."
        cropper = FaceCropper.of(None if self.crop == "auto" else self.crop, request.plugins)
        account = f"The clips were cut to the main face that {cropper.finder.name} found."
        return replace(cropper, size=size), account


def _are_whole_frames(paths: Sequence[Path]) -> bool:
    """Television frames are wider than they are high, and crops of faces are not."""
    probed = paths[:: max(1, len(paths) // _PROBES)]
    shapes = [frame.shape for path in probed for frame in islice(read_frames(path), 1)]
    return sum(width > _WIDE * height for height, width, _ in shapes) > len(shapes) / 2


def _clip_digest(path: Path) -> str:
    frames = filter(looks_like_picture, files_matching(path, "*"))
    return fingerprint(map(file_digest, frames)) if path.is_dir() else file_digest(path)
