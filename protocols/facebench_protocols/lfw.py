"""Recognition on the aligned Labeled Faces in the Wild, as in Xu et al. 2014."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    Box,
    Citation,
    DataSet,
    Experiment,
    InputError,
    Protocol,
    Samples,
    Setting,
    Source,
    Split,
    Table,
    files_matching,
    fingerprint,
)
from facebench.base import Kind, Request
from facebench.io import picture_shape
from facebench_protocols.loading import (
    Side,
    by_key,
    picture_samples,
    refuse_incomplete,
    with_open_sets,
)
from facebench_protocols.xu_tables import XU_2014, detail_table, xu_tables

LFW_A = DataSet(
    name="lfwa",
    title="LFW-a",
    # The page links to a zip file on Google Drive, which has no direct address.
    source="https://talhassner.github.io/home/projects/lfwa/",
    terms="Credit Huang et al. for the pictures, and Wolf, Hassner and Taigman for aligning them.",
    citation=Citation(
        "G. B. Huang, M. Ramesh, T. Berg and E. Learned-Miller. Labeled faces in the wild: a "
        "database for studying face recognition in unconstrained environments. University of "
        "Massachusetts, Amherst, Technical Report 07-49, 2007.",
        """@techreport{huang2007labeled,
  author      = {Huang, G. B. and Ramesh, M. and Berg, T. and Learned-Miller, E.},
  title       = {Labeled Faces in the Wild: A Database for Studying Face Recognition in
                 Unconstrained Environments},
  institution = {University of Massachusetts, Amherst},
  number      = {07-49},
  year        = {2007}
}""",
    ),
    holds=("*/*_0001.jpg",),
)

FACE = Box(80, 80, 90, 100)
"""Where the face is in every aligned picture."""

_ALIGNMENT = Citation(
    "L. Wolf, T. Hassner and Y. Taigman. Similarity scores based on background samples. Asian "
    "Conference on Computer Vision, 2009.",
    """@inproceedings{wolf2009similarity,
  author    = {Wolf, L. and Hassner, T. and Taigman, Y.},
  title     = {Similarity Scores Based on Background Samples},
  booktitle = {Asian Conference on Computer Vision},
  year      = {2009}
}""",
)
_REFERENCE = "46d9da1b264b106b"
_LEAST = 6
_PEOPLE, _PICTURES = 311, 5425
_SHAPE = (250, 250)
_NAME = re.compile(r"(.+)_(\d{4})")


@dataclass(frozen=True)
class Record:
    """A picture of a person."""

    path: Path
    person: str

    number: int
    """From 1, within the person's pictures."""

    count: int
    """How many pictures the person has."""


def records(root: Path) -> list[Record]:
    """List the pictures of the 311 people who have six or more, or refuse an incomplete copy."""
    files = by_key(
        ((name[1], int(name[2])), path)
        for path in files_matching(root, "*/*.jpg")
        if (name := _NAME.fullmatch(path.stem))
    )
    counts = Counter(person for person, _ in files)
    keys = sorted(files, key=lambda key: (key[0].lower(), key[1]))
    listed = [Record(files[key], *key, counts[key[0]]) for key in keys if counts[key[0]] >= _LEAST]
    last = dict(keys)
    faults = [
        f"{person}_{number:04}.jpg is missing"
        for person in last
        for number in range(1, last[person])
        if last[person] >= _LEAST and (person, number) not in files
    ]
    n_people = len({record.person for record in listed})
    if (n_people, len(listed)) != (_PEOPLE, _PICTURES):
        faults.append(
            f"{n_people} people have {_LEAST} or more pictures, {len(listed):,} in all, where "
            f"{_PEOPLE} people should have {_PICTURES:,}"
        )
    refuse_incomplete(LFW_A, root, faults)
    return listed


def read_faces(
    root: Path, listed: Sequence[Record], size: int, request: Request
) -> tuple[Samples, str]:
    """Crop the faces, and return them with their fingerprint."""
    if (shape := picture_shape(listed[0].path)) != _SHAPE:
        raise InputError(
            f"{listed[0].path} is {shape[1]} x {shape[0]}, and the crop is for LFW-a's "
            "250 x 250. For a copy that is resized or cropped, use --protocol folder."
        )
    sources = [Source(record.path, FACE) for record in listed]
    people = [record.person for record in listed]
    samples, digests = picture_samples(root, sources, people, size, request)
    return samples, fingerprint(digests, [(r.person.lower(), r.number, *FACE) for r in listed])


class Lfw(Protocol):
    """Recognition in the wild: 311 or 143 people.

    `lfw6` takes the people with at least 6 pictures, and their first 5 train. `lfw11` takes those
    with at least 11, and their first 10 train. The rest test, so a few people make up much of the
    test set; balanced accuracy weighs all people alike. The crop is x 80 to 170, y 80 to 180.
    On request, `lfw6-open` and `lfw11-open` test a third of the people as strangers.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    """

    name = "lfw"
    task = "identity"
    data_sets = (LFW_A,)
    citations = (XU_2014, LFW_A.citation, _ALIGNMENT)

    def __init__(self, size: Side = 64) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        root = LFW_A.locate(request.data)
        listed = records(root)
        samples, identity = read_faces(root, listed, self.size, request)
        closed = _first_pictures_train(listed, 6), _first_pictures_train(listed, 11)
        return Experiment(
            title="Recognition on LFW-a",
            task="identity",
            samples=samples,
            settings=with_open_sets(closed, samples, request),
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=identity == _REFERENCE,
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return *xu_tables(task, kind), detail_table("lfw11")


def _first_pictures_train(listed: Sequence[Record], least: int) -> Setting:
    enough = np.array([record.count >= least for record in listed])
    first = np.array([record.number < least for record in listed])
    split = Split.of(first, used=enough)
    description = (
        f"The people with at least {least} pictures. The first {least - 1} of each train, and the "
        "others are tested."
    )
    return Setting(f"lfw{least}", (split,), label=f"LFW{least}", description=description)
