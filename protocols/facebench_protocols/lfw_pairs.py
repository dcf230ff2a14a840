"""Verification on View 2 of Labeled Faces in the Wild."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from facebench import (
    Box,
    DataSet,
    Experiment,
    InputError,
    Samples,
    Source,
    file_digest,
    read_pictures,
)
from facebench.base import Request, digest_of
from facebench.datasets import PairList, download, read_pair_list, unpacked_folder
from facebench.io import picture_shape
from facebench_protocols.lfw import LFW_A
from facebench_protocols.loading import Side
from facebench_protocols.own.inventory import counted
from facebench_protocols.own.pair_folds import fold_setting, identities, pooled, training_setting
from facebench_protocols.pairs import PairListProtocol, PairTask

# The addresses and checksums are those of scikit-learn's `fetch_lfw_pairs`.
LFW = DataSet(
    name="lfw-250",
    title="LFW",
    url="https://ndownloader.figshare.com/files/5976018",
    sha256="055f7d9c632d7370e6fb4afc7468d40f970c34a80d4c6f50ffec63f5a8d536c0",
    preferred=("lfw-112",),
    terms="Credit Huang et al.",
    citation=LFW_A.citation,
    holds=("*/*_0001.jpg", "*/*_0001.png"),
)
LIST_URL = "https://ndownloader.figshare.com/files/5976006"
LIST_SHA256 = "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592"

_LIST = "pairs.txt"
_VIEW_2 = "8c7225106f478b5b"
"""The digest of its pictures' names, pairs and folds, however the list was saved."""

_COPIES = {
    (112, 112): ("aligned at 112 pixels", Box(12, 16, 88, 96)),
    (250, 250): ("whole pictures of 250 pixels", Box(78, 70, 94, 125)),
}


class LfwPairs(PairListProtocol):
    """Verification in the wild: View 2's 6,000 pairs, in its ten folds.

    It reads a copy that is aligned at 112 pixels (cropped to x 12 to 100, y 16 to 112), or else the
    whole pictures of 250 pixels (x 78 to 172, y 70 to 195), which it downloads. Alignment alone
    moves the scores by points, so every output names the copy.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    task
        "verification" or "quality".
    """

    name = "lfw-pairs"
    data_sets = (LFW,)
    citations = (LFW.citation,)

    def __init__(self, size: Side = 64, task: PairTask = "verification") -> None:
        self.task = task
        self.size = size

    def load(self, request: Request) -> Experiment:
        return pooled(self._read(request)[1], request)

    def load_for_training(self, request: Request) -> Experiment:
        listing, experiment = self._read(request)
        return replace(experiment, settings=(training_setting(listing),))

    def _read(self, request: Request) -> tuple[PairList, Experiment]:
        file, root = _located(request)
        listing = read_pair_list(file, root)
        if listing.folds is None:
            raise InputError(f"{file} has no folds, so it isn't View 2. Use --protocol pairs.")
        people, digests = identities(listing), tuple[str, ...]()
        samples = Samples(np.empty((len(people), 0), np.uint8), "pictures", listing.names, people)
        copy, account = "no picture read", "No picture was read."
        if root is not None:
            copy, box = _copy_of(listing)
            stack = read_pictures([Source(path, box) for path in listing.paths], self.size, request)
            samples = replace(samples, data=stack.pictures, source=stack.source)
            digests = stack.digests
            account = (
                f"The copy is {root.name}: {copy}, cropped to x {box.x} to {box.x + box.width} "
                f"and y {box.y} to {box.y + box.height}. Another alignment can change these "
                "scores by several points."
            )
        setting, findings = fold_setting(file.name, listing, listing.folds)
        stems = [name.rpartition(".")[0] for name in listing.names.tolist()]
        pairs = digest_of(
            stems, np.c_[listing.pairs.left, listing.pairs.right, listing.folds].tolist()
        )
        notes = [account]
        if not pairs.startswith(_VIEW_2):
            notes.append(f"This {file.name} differs from the official list of View 2.")
        return listing, Experiment(
            title=f"{str(self.task).title()} on LFW, {copy}",
            task=str(self.task),
            samples=samples,
            settings=(setting,),
            fingerprint=digest_of(pairs, digests),
            notes=(*notes, *counted(findings)),
            facts={"copy": account},
        )


def _located(request: Request) -> tuple[Path, Path | None]:
    """Return the list and, if they are needed, the pictures' folder. --data may name the list."""
    data = request.data
    if data is not None and data.suffix.lower() == ".txt":
        return data, LFW.locate(data.parent) if request.needs_pictures else None
    if not request.needs_pictures and data is not None and (data / _LIST).is_file():
        return data / _LIST, None
    root = LFW.locate(data) if request.needs_pictures or data else LFW.find()
    beside = [] if root is None else [root / _LIST, root.parent / _LIST]
    try:
        file = next(filter(Path.is_file, beside), None) or _downloaded_list()
    except OSError as error:
        where = f"put it in {root}" if root else "give it to --data"
        raise InputError(
            f"{_LIST} wasn't downloaded: {error}. Get it from {LIST_URL}, and {where}."
        ) from None
    return file, root if request.needs_pictures else None


def _downloaded_list() -> Path:
    path = unpacked_folder() / f"{LIST_SHA256[:16]}-{_LIST}"
    if file_digest(path) != LIST_SHA256:
        download(LIST_URL, path, sha256=LIST_SHA256)
    return path


def _copy_of(listing: PairList) -> tuple[str, Box]:
    first, last = listing.paths[0], listing.paths[-1]
    if (shape := picture_shape(first)) not in _COPIES or picture_shape(last) != shape:
        odd = last if shape in _COPIES else first
        height, width = picture_shape(odd)
        raise InputError(
            f"{odd} is {width} x {height}, and the crops are for a copy that is all 112 x 112 or "
            "all 250 x 250. For another, give pairs.txt to --protocol pairs."
        )
    return _COPIES[shape]
