"""Recognition on ORL, which is in neither paper but is small and free."""

import re
from collections.abc import Sequence
from itertools import product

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
    Side,
    by_key,
    picture_samples,
    refuse_incomplete,
    with_open_sets,
)
from facebench_protocols.xu_tables import XU_2014, detail_table, xu_tables

ORL = DataSet(
    name="orl",
    title="ORL",
    url="https://www.cl.cam.ac.uk/Research/DTG/attarchive/pub/data/att_faces.zip",
    mirrors=("https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip",),
    terms="Free, with credit to AT&T Laboratories Cambridge.",
    citation=Citation(
        "F. Samaria and A. Harter. Parameterisation of a stochastic model for human face "
        "identification. IEEE Workshop on Applications of Computer Vision, 1994.",
        """@inproceedings{samaria1994parameterisation,
  author    = {Samaria, F. and Harter, A.},
  title     = {Parameterisation of a Stochastic Model for Human Face Identification},
  booktitle = {IEEE Workshop on Applications of Computer Vision},
  year      = {1994}
}""",
    ),
    holds=("s[0-9]*/[0-9]*.pgm",),
)

_REFERENCE = "7dcf8d0384906313"
_PICTURES = tuple(product(range(1, 41), range(1, 11)))
_NAME = re.compile(r"s(\d+)/(\d+)", re.IGNORECASE)


class Orl(Protocol):
    """Recognition: 40 people with 10 pictures each.

    3, 5 or 7 pictures a person train, drawn 20 times, and the rest test. The whole picture is
    stretched to a square. On request, `train-5-open` and the like test 13 people as strangers.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    """

    name = "orl"
    task = "identity"
    data_sets = (ORL,)
    draws_splits = True
    sizes_training = True
    citations = (XU_2014, ORL.citation)

    def __init__(self, size: Side = 64) -> None:
        self.size = size

    def load(self, request: Request) -> Experiment:
        root = ORL.locate(request.data)
        files = by_key(
            ((int(name[1]), int(name[2])), path)
            for path in files_matching(root, "s*/*.pgm")
            if (name := _NAME.fullmatch(f"{path.parent.name}/{path.stem}"))
        )
        missing = [key for key in _PICTURES if key not in files]
        faults = [f"s{person}/{shot}.pgm is missing" for person, shot in missing]
        refuse_incomplete(ORL, root, faults)
        sources = [Source(files[key]) for key in _PICTURES]
        people = [f"s{person}" for person, _ in _PICTURES]
        samples, digests = picture_samples(root, sources, people, self.size, request)
        identity = fingerprint(digests, _PICTURES)
        closed = drawn_settings(samples, request, train=(3, 5, 7), splits=20)
        return Experiment(
            title="Recognition on ORL",
            task="identity",
            samples=samples,
            settings=with_open_sets(closed, samples, request),
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=identity == _REFERENCE,
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        return *xu_tables(task, kind), detail_table("train-5")
