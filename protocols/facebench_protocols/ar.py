"""Recognition on the cropped AR faces, as in Xu et al. 2014."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from facebench import (
    IDENTITY_METRICS,
    Citation,
    DataSet,
    Experiment,
    Protocol,
    Source,
    Table,
    files_matching,
    fingerprint,
)
from facebench.base import Kind, Request
from facebench.datasets import drawn_settings
from facebench_protocols.loading import (
    ACCEPT_PARTIAL,
    Side,
    by_key,
    picture_samples,
    refuse_incomplete,
)
from facebench_protocols.xu_tables import XU_2014, detail_table, xu_tables

AR = DataSet(
    name="ar",
    title="AR",
    source="its maker, Aleix M. Martinez (ask for the cropped set)",
    terms="By licence from its maker.",
    citation=Citation(
        "A. M. Martinez and R. Benavente. The AR face database. CVC Technical Report, 1998.",
        """@techreport{martinez1998ar,
  author      = {Martinez, A. M. and Benavente, R.},
  title       = {The {AR} Face Database},
  institution = {Computer Vision Center},
  year        = {1998}
}""",
    ),
    holds=("[mwf]-[0-9]*-[0-9]*.bmp",),
)

_PEOPLE = tuple(f"{sex}-{number:03}" for sex in "MW" for number in range(1, 51))
_UNOCCLUDED = (*range(1, 8), *range(14, 21))
_CONDITIONS = ("neutral", "smile", "anger", "scream", "left light", "right light", "both lights")
_ASPECT = 120 / 165
_NAME = re.compile(r"([MWF])-(\d+)-(\d+)")


class Ar(Protocol):
    """Recognition: 100 people, by expression and light.

    Each person has 14 pictures without sunglasses or a scarf. 3, 5, 7 or 9 of them train, drawn
    20 times, and the rest test. The data needs a licence.

    Parameters
    ----------
    size : int
        The height of a crop, in pixels. The width follows from it: 48 for 66.
    partial : bool
        Whether to accept a copy that lacks some of the people.
    """

    name = "ar"
    task = "identity"
    data_sets = (AR,)
    draws_splits = True
    sizes_training = True
    citations = (XU_2014, AR.citation)

    def __init__(self, size: Side = 66, partial: bool = False) -> None:
        self.size = size
        self.partial = partial

    def load(self, request: Request) -> Experiment:
        root = AR.locate(request.data)
        files = by_key(
            ((f"{name[1].replace('F', 'W')}-{int(name[2]):03}", int(name[3])), path)
            for path in files_matching(root, "*.bmp")
            if (name := _NAME.fullmatch(path.stem.upper()))
        )
        present = [person for person in _PEOPLE if any((person, n) in files for n in _UNOCCLUDED)]
        keys = list(product(present, _UNOCCLUDED))
        gaps = [
            f"{person}-{shot:02}.bmp is missing"
            for person, shot in keys
            if (person, shot) not in files
        ]
        refuse_incomplete(AR, root, gaps)
        absent = [f"{person} has no pictures" for person in _PEOPLE if person not in present]
        if not self.partial or len(present) < 2:
            refuse_incomplete(AR, root, absent, ACCEPT_PARTIAL)
        sources = [Source(files[key]) for key in keys]
        size = self.size, round(self.size * _ASPECT)
        samples, digests = picture_samples(
            root, sources, [person for person, _ in keys], size, request
        )
        shots = np.array([shot for _, shot in keys])
        columns = {
            "sex": np.array(["male" if person.startswith("M") else "female" for person, _ in keys]),
            "session": 1 + shots // 14,
            "condition": np.array(_CONDITIONS)[(shots - 1) % 13],
        }
        samples = replace(samples, columns={**samples.columns, **columns})
        subject = f"{len(present)} of the 100 people of AR" if absent else "AR"
        return Experiment(
            title=f"Recognition on {subject}",
            task="identity",
            samples=samples,
            settings=drawn_settings(samples, request, train=(3, 5, 7, 9), splits=20),
            metrics=IDENTITY_METRICS,
            fingerprint=fingerprint(digests, keys),
            reference=False if absent else None,
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return *xu_tables(task, kind), detail_table("train-5")
