"""Recognition on FRGC version 1: Tables I and II of Xu et al. 2014."""

from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from facebench import IDENTITY_METRICS, Experiment, InputError, Protocol, Published, Table
from facebench.base import Kind, Request, read_published
from facebench.datasets import drawn_settings
from facebench_protocols.frgc_release import (
    FRGC,
    NO_EYES,
    STEM,
    aligned_samples,
    person_of,
    recordings,
    release_files,
    required_files,
)
from facebench_protocols.loading import Side, acquisition_notes, read_lines
from facebench_protocols.xu_tables import XU_2014, detail_table, xu_tables

_PAPER = (5658, 275)
_LISTS = ("signature_sets/*.xml", "signature_sets/experiments/*.xml")


class Frgc1(Protocol):
    """Recognition on FRGC version 1: 275 people.

    Half of each person's pictures train, or 4 of them, drawn 20 times. Faces are aligned by the
    eyes in the release's metadata. The paper doesn't say which 5,658 pictures it took, so its
    scores appear only beside a selection of that size. The data needs a licence.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    pictures : str, optional
        A text file that names the pictures to take, one a line. The default is every still in the
        release's lists for version 1, or in all of its lists if it has none for version 1.
    """

    name = "frgc1"
    task = "identity"
    data_sets = (FRGC,)
    draws_splits = True
    sizes_training = True
    data_parameters = ("pictures",)
    citations = (XU_2014, FRGC.citation)

    def __init__(self, size: Side = 32, pictures: str | None = None) -> None:
        self.size = size
        self.pictures = pictures

    def load(self, request: Request) -> Experiment:
        root = FRGC.locate(request.data)
        lists = required_files(root, *(f"FRGC?.0/{pattern}" for pattern in _LISTS))
        if self.pictures:
            listing = Path(self.pictures).expanduser()
            chosen, origin = _listed(listing, recordings(lists)), f"named in {listing.name}"
        elif first := release_files(root, *(f"FRGC1.0/{pattern}" for pattern in _LISTS)):
            chosen, origin = recordings(first), "in the release's lists for version 1"
        else:
            chosen, origin = recordings(lists), "in the release's lists, all for version 2"
        n_people = len(set(map(person_of, chosen)))
        selection = f"{len(chosen):,} pictures of {n_people} people are {origin}."
        if n_people < 2:
            raise InputError(f"{selection} Recognition needs at least two people.")
        samples, identity = aligned_samples(root, dict(sorted(chosen.items())), self.size, request)
        caveat = (
            f"Xu et al. used {_PAPER[0]:,} pictures of {_PAPER[1]} people, and don't say which."
        )
        return Experiment(
            title="Recognition on FRGC version 1",
            task="identity",
            samples=samples,
            settings=drawn_settings(samples, request, train=(0.5, 4), splits=20),
            metrics=IDENTITY_METRICS,
            fingerprint=identity,
            reference=None if (len(chosen), n_people) == _PAPER else False,
            notes=(f"{selection} {caveat}", *acquisition_notes(samples, NO_EYES)),
        )

    def tables(self, task: str, kind: Kind) -> Sequence[Table]:
        titles = ("Table I, kernels", "Table II, algorithms")
        return *xu_tables(task, kind, titles=titles), detail_table("train-0.5")

    def published(self) -> Sequence[Published]:
        return read_published(Path(__file__).with_suffix(".csv"))


def _listed(path: Path, known: Mapping[str, str]) -> dict[str, str]:
    """Take the recordings that a user's file names, with or without folder and extension."""
    chosen = {}
    for number, line in enumerate(read_lines(path, "pictures"), start=1):
        if not (name := line.strip().strip('"')):
            continue
        stem = PureWindowsPath(name.lower()).stem
        if stem not in known:
            cause = "is in no list of the release" if STEM.fullmatch(stem) else "names no picture"
            raise InputError(
                f"{path}, line {number}: {name[:80]!r} {cause}. Write one name a line, as in "
                "02463d468.jpg, in UTF-8."
            )
        chosen[stem] = known[stem]
    return chosen
