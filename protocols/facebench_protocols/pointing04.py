"""Head pose on Pointing'04: Tables III and IV of Xu et al. 2014."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from facebench import (
    POSE_METRICS,
    Box,
    Citation,
    DataSet,
    Experiment,
    Protocol,
    Published,
    Setting,
    Source,
    Split,
    Table,
    files_matching,
    fingerprint,
)
from facebench.base import Kind, Request, read_published
from facebench.datasets import folds_by_person
from facebench_protocols.loading import (
    Side,
    angle_columns,
    by_key,
    for_pose,
    picture_samples,
    refuse_incomplete,
)
from facebench_protocols.xu_tables import XU_2014, xu_tables

POINTING04 = DataSet(
    name="pointing04",
    title="Pointing'04",
    url="http://crowley-coutaz.fr/HeadPoseDataSet/HeadPoseImageDatabase.tar.gz",
    terms="Free for any purpose, if its paper is cited.",
    citation=Citation(
        "N. Gourier, D. Hall and J. L. Crowley. Estimating face orientation from robust detection "
        "of salient facial features. Pointing 2004, ICPR Workshop on Visual Observation of "
        "Deictic Gestures, 2004.",
        """@inproceedings{gourier2004estimating,
  author    = {Gourier, N. and Hall, D. and Crowley, J. L.},
  title     = {Estimating Face Orientation from Robust Detection of Salient Facial Features},
  booktitle = {Pointing 2004, ICPR Workshop on Visual Observation of Deictic Gestures},
  year      = {2004}
}""",
    ),
    holds=("person*/person*[0-9].jpg",),
)

POSES = (
    (0, -90),
    *((yaw, pitch) for pitch in (-60, -30, -15, 0, 15, 30, 60) for yaw in range(-90, 91, 15)),
    (0, 90),
)
"""Yaw and pitch, in the order of the files' indices. Their signs are already facebench's."""

_REFERENCE = "baef87a4f3db4ab0"
_PEOPLE = 15
_FOLDS = 5
_BY_SERIES = (
    "Each person was photographed in two sessions, called series. The first series trains and the "
    "second is tested, so the test people are known."
)
_BY_PERSON = "Each fold tests people who were not trained on, in both of their sessions."
_NAME = re.compile(r"person(?:ne)?(\d\d)([12])\d\d([+-]\d+)([+-]\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    """A picture, with what its name and its annotation say."""

    path: Path

    person: int
    """1 to 15."""

    series: int
    """1 or 2."""

    pose: tuple[int, int]
    """Yaw and pitch."""

    box: Box


def records(root: Path) -> list[Record]:
    """List the 2,790 pictures by person, series and pose, or refuse an incomplete copy."""
    pictures, annotations = _files(root, "jpg"), _files(root, "txt")
    listed, faults = [], []
    for key in product(range(1, _PEOPLE + 1), (1, 2), POSES):
        person, series, (yaw, pitch) = key
        if key not in pictures or key not in annotations:
            stem = f"person{person:02}{series}{POSES.index((yaw, pitch)):02}{pitch:+}{yaw:+}"
            faults.append(f"{stem}.{'txt' if key in pictures else 'jpg'} is missing")
        elif box := _read_box(annotations[key]):
            listed.append(Record(pictures[key], *key, box))
        else:
            faults.append(f"{annotations[key].name} doesn't end in a box: x, y, width and height")
    refuse_incomplete(POINTING04, root, faults)
    return listed


def _files(root: Path, suffix: str) -> dict[tuple[int, int, tuple[int, int]], Path]:
    """The maker's "Front" folder repeats pictures, and doesn't match."""
    return by_key(
        ((int(name[1]), int(name[2]), (int(name[4]), int(name[3]))), path)
        for path in files_matching(root, f"person*/*.{suffix}")
        if (name := _NAME.fullmatch(path.stem))
    )


def _read_box(path: Path) -> Box | None:
    try:
        x, y, width, height = map(float, path.read_bytes().split()[-4:])
    except (OSError, ValueError):
        return None
    usable = math.isfinite(x + y + width + height) and min(width, height) > 0
    return Box(x - width / 2, y - height / 2, width, height) if usable else None


class Pointing04(Protocol):
    """Head pose: 15 people in 93 poses, in two series.

    Each annotated box is stretched to a square. In the setting `series`, the paper's, the first
    series trains and the second tests, so the test people are known. `unseen-people` runs on
    request, with five folds by person. Tuning holds whole people out in both.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    """

    name = "pointing04"
    task = "pose"
    data_sets = (POINTING04,)
    citations = (XU_2014, POINTING04.citation)

    def __init__(self, size: Side = 64) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        root = POINTING04.locate(request.data)
        listed = records(root)
        sources = [Source(record.path, record.box) for record in listed]
        people = [f"person{record.person:02}" for record in listed]
        samples, digests = picture_samples(root, sources, people, self.size, request)
        identity = fingerprint(digests, [(r.person, r.series, *r.pose, *r.box) for r in listed])
        angles = angle_columns(np.array([record.pose for record in listed], float))
        first = np.array([record.series == 1 for record in listed])
        columns = {**samples.columns, **angles, "series": np.where(first, 1, 2)}
        by_series = (Split.of(first),)
        by_person = folds_by_person(samples.target, _FOLDS, request.seed)
        return Experiment(
            title="Head pose on Pointing'04",
            task="pose",
            samples=for_pose(replace(samples, columns=columns)),
            settings=(
                Setting("series", by_series, groups=samples.target, description=_BY_SERIES),
                Setting("unseen-people", by_person, groups=samples.target, description=_BY_PERSON),
            ),
            default_settings=("series",),
            metrics=POSE_METRICS,
            fingerprint=identity,
            reference=identity == _REFERENCE,
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        # A score that is published under a label, and not under a chain, is a quoted row.
        quoted = dict.fromkeys(row.method for row in self.published() if "+" not in row.method)
        titles = ("Table III, kernels", "Table IV, algorithms")
        return xu_tables(task, kind, titles=titles, quoted=tuple(quoted))

    def published(self) -> Sequence[Published]:
        return read_published(Path(__file__).with_suffix(".csv"))
