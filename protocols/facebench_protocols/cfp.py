"""Verification on Celebrities in Frontal-Profile (Sengupta et al. 2016)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facebench import Citation, DataSet, Experiment, InputError, Samples, Source
from facebench.base import Pairs, Request, digest_of
from facebench.datasets import PairList
from facebench_protocols.loading import Side, picture_samples, refuse_incomplete
from facebench_protocols.own.pair_folds import fold_setting, pooled, training_setting
from facebench_protocols.pairs import PairListProtocol, PairTask

CFP = DataSet(
    name="cfp",
    title="CFP",
    url="http://www.cfpw.io/cfp-dataset.zip",
    # The maker publishes no checksum. This is the one that third parties give.
    sha256="666b87635e6af028177ac72a85f03099fac263baf09c21f333fa445f930f65b1",
    terms="Its makers state none. Credit Sengupta et al.",
    citation=Citation(
        "S. Sengupta, J.-C. Chen, C. Castillo, V. M. Patel, R. Chellappa and D. W. Jacobs. Frontal "
        "to profile face verification in the wild. IEEE Winter Conference on Applications of "
        "Computer Vision, 2016.",
        """@inproceedings{sengupta2016frontal,
  author    = {Sengupta, S. and Chen, J.-C. and Castillo, C. and Patel, V. M. and Chellappa, R. and
               Jacobs, D. W.},
  title     = {Frontal to Profile Face Verification in the Wild},
  booktitle = {IEEE Winter Conference on Applications of Computer Vision},
  year      = {2016}
}""",
    ),
    holds=("Data/Images/*/frontal", "Protocol/Pair_list_F.txt"),
)

_N_FOLDS = 10
_SETTINGS = {"fp": "Frontal-profile", "ff": "Frontal-frontal"}
"""The letters of a setting's name are those of the lists that its two columns refer to."""

_PICTURE_LINE = re.compile(r"(\d+)\s+\.\./(Data/Images/\w+/\w+/\w+\.\w+)")
_PAIR_LINE = re.compile(r"(\d+)\s*,\s*(\d+)")


class _Pair(NamedTuple):
    setting: str
    fold: int
    left: str
    right: str
    same: bool


class Cfp(PairListProtocol):
    """Verification across poses: 500 celebrities, from the front and in profile.

    The setting `fp` has 7,000 pairs of a frontal picture and a profile, and `ff` has 7,000 pairs of
    frontal pictures. Each has the maker's ten folds, with no person in two. The pictures are tight
    crops, and are used whole. A copy that lacks all pictures of some folds runs on the others, and
    every output says so.

    Parameters
    ----------
    size : int
        The side of a crop, in pixels.
    task
        "verification" or "quality".
    """

    name = "cfp"
    data_sets = (CFP,)
    citations = (CFP.citation,)

    def __init__(self, size: Side = 64, task: PairTask = "verification") -> None:
        self.task = task
        self.size = size

    def load(self, request: Request) -> Experiment:
        return pooled(self._read(request)[1], request)

    def load_for_training(self, request: Request) -> Experiment:
        listing, experiment = self._read(request)
        return replace(experiment, settings=(training_setting(listing),))

    def _read(self, request: Request) -> tuple[PairList, Experiment]:
        root = CFP.locate(request.data)
        pairs = _in_present_folds(_read_pairs(root), root, request.needs_pictures)
        names = np.unique([(pair.left, pair.right) for pair in pairs])
        people = [Path(name).parts[-3] for name in names]
        samples = Samples(np.empty((len(names), 0), np.uint8), "pictures", names, np.array(people))
        digests: tuple[str, ...] = ()
        if request.needs_pictures:
            sources = [Source(root / name) for name in names]
            samples, digests = picture_samples(root, sources, people, self.size, request)

        settings = []
        for name, label in _SETTINGS.items():
            listing = _listing([pair for pair in pairs if pair.setting == name], samples)
            assert listing.folds is not None
            setting, _ = fold_setting(CFP.title, listing, listing.folds)
            settings.append(replace(setting, name=name, label=label))

        title, notes = f"{str(self.task).title()} on CFP", []
        if len(folds := sorted({pair.fold for pair in pairs})) < _N_FOLDS:
            title += f", {len(folds)} of its {_N_FOLDS} folds"
            notes.append(
                f"This copy has the pictures of folds {', '.join(map(str, folds))} only. Its "
                f"scores can't be compared with published ones, which use all {_N_FOLDS}."
            )
        return _listing(pairs, samples), Experiment(
            title=title,
            task=str(self.task),
            samples=samples,
            settings=tuple(settings),
            fingerprint=digest_of(repr(pairs), digests),
            notes=tuple(notes),
        )


def _read_pairs(root: Path) -> list[_Pair]:
    """Read the pairs of both settings, or refuse lists that are missing or damaged."""
    faults: list[str] = []
    pictures = {
        letter: dict(_rows(root, f"Protocol/Pair_list_{letter.upper()}.txt", _PICTURE_LINE, faults))
        for letter in "fp"
    }
    refuse_incomplete(CFP, root, faults)
    pairs = []
    for setting, fold, kind in product(_SETTINGS, range(1, _N_FOLDS + 1), ("same", "diff")):
        file = f"Protocol/Split/{setting.upper()}/{fold:02}/{kind}.txt"
        for numbers in _rows(root, file, _PAIR_LINE, faults):
            left, right = (
                pictures[letter].get(n) for letter, n in zip(setting, numbers, strict=True)
            )
            if left and right:
                pairs.append(_Pair(setting, fold, left, right, kind == "same"))
            else:
                faults.append(
                    f"{file} has the pair {','.join(numbers)}, whose picture isn't listed"
                )
    refuse_incomplete(CFP, root, faults)
    return pairs


def _rows(root: Path, file: str, form: re.Pattern[str], faults: list[str]) -> list[tuple[str, str]]:
    """Return the two fields of each line of a list, and add what is wrong with it to `faults`."""
    try:
        text = (root / file).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        faults.append(f"{file} can't be read: {error.strerror}")
        return []
    if not text.strip():
        faults.append(f"{file} is empty")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if match := form.fullmatch(line.strip()):
            rows.append((match[1], match[2]))
        elif line.strip():
            faults.append(f"line {number} of {file} is damaged")
    return rows


def _in_present_folds(pairs: Sequence[_Pair], root: Path, needs_pictures: bool) -> Sequence[_Pair]:
    """Leave out the folds without any picture, and refuse a fold that lacks only some."""
    names = {name for pair in pairs for name in (pair.left, pair.right)}
    present = {name for name in names if (root / name).is_file()}
    folds = {pair.fold for pair in pairs if present & {pair.left, pair.right}}
    if not folds and not needs_pictures:
        return pairs
    pairs = [pair for pair in pairs if pair.fold in folds]
    if needs_pictures:
        missing = {name for pair in pairs for name in (pair.left, pair.right)} - present
        refuse_incomplete(CFP, root, [f"{name} is listed, but missing" for name in sorted(missing)])
    if len(folds) < 2:
        raise InputError(
            f"{root} has the pictures of {len(folds)} of CFP's {_N_FOLDS} folds. It takes two, "
            f"since a fold's threshold is set on the others. Get the whole set from {CFP.url}"
        )
    return pairs


def _listing(pairs: Sequence[_Pair], samples: Samples) -> PairList:
    """Express pairs as rows of the samples, whose names are sorted."""
    _, folds, left, right, same = map(np.array, zip(*pairs, strict=True))
    left, right = np.searchsorted(samples.names, [left, right])
    fold_indices = np.unique(folds, return_inverse=True)[1]
    return PairList(samples.names, Pairs(left, right, same), fold_indices, samples.target)
