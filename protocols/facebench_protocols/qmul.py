"""The QMUL multi-view faces: 29 people, each in 19 yaws and 7 tilts, 10° apart."""

import re
from dataclasses import dataclass
from pathlib import Path

from facebench import Box, Citation, DataSet, InputError, Source, files_matching
from facebench_protocols.loading import by_key

LI_2000 = Citation(
    "Y. Li, S. Gong and H. Liddell. Recognising the dynamics of faces across multiple views. "
    "British Machine Vision Conference, 2000.",
    """@inproceedings{li2000dynamics,
  author    = {Li, Yongmin and Gong, Shaogang and Liddell, Heather},
  title     = {Recognising the Dynamics of Faces across Multiple Views},
  booktitle = {British Machine Vision Conference},
  year      = {2000}
}""",
)

QMUL = DataSet(
    name="qmul",
    title="the QMUL multi-view faces",
    terms="From Queen Mary, University of London, with no stated terms.",
    citation=LI_2000,
    holds=("*Grey/*_???_???.ras",),
    url="http://www.eecs.qmul.ac.uk/~sgg/QMUL_FaceDataset/QMULFaceDataset.zip",
)

FACE = Box(0, 0, 100, 99)
"""All of a picture but its bottom row, which is noise."""

_NAME = re.compile(r"([a-z]+?)(NoGlasses)?(?<!Crp)_(\d{3})_(\d{3})", re.IGNORECASE)
_NO_FACE = "suew_060_060"


@dataclass(frozen=True)
class Record:
    """One view of one person."""

    source: Source
    person: str

    pose: tuple[float, float]
    """Yaw and pitch, with the project's signs."""

    second_set: bool
    """Two people were taken again without their glasses."""


def pose_of(tilt: float, yaw: float) -> tuple[float, float]:
    """Turn the angles of the paper and the file names, which are 90 if frontal, into a pose."""
    return 90.0 - yaw, 90.0 - tilt


def records(root: Path) -> list[Record]:
    """List the views under a root of `QMUL`, without the spare crops and the one empty picture."""
    files = by_key((path.stem.lower(), path) for path in files_matching(root, QMUL.holds[0]))
    listed = []
    for key, path in sorted(files.items()):
        if key != _NO_FACE and (match := _NAME.fullmatch(path.stem)):
            person, second_set, tilt, yaw = match.groups()
            pose = pose_of(int(tilt), int(yaw))
            listed.append(Record(Source(path, FACE), person, pose, bool(second_set)))
    if not listed:
        raise InputError(f"{root} has no view named like AdamB_090_090.ras. Give another --data.")
    return listed
