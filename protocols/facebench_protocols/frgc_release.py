"""Reading a release of the Face Recognition Grand Challenge: its lists, eyes and pictures.

A picture is identified by the stem of its file, such as "02463d468", which starts with the person.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from facebench import Citation, DataSet, InputError, Samples, Source, files_matching, fingerprint
from facebench.base import Request
from facebench.preprocessing import Eyes
from facebench_protocols.loading import by_key, picture_samples, refuse_incomplete

FRGC = DataSet(
    name="frgc",
    title="FRGC",
    source="the University of Notre Dame's Computer Vision Research Lab",
    terms="By licence from the University of Notre Dame.",
    citation=Citation(
        "P. J. Phillips et al. Overview of the face recognition grand challenge. IEEE Conference "
        "on Computer Vision and Pattern Recognition, 2005.",
        """@inproceedings{phillips2005overview,
  author    = {Phillips, P. and Flynn, P. and Scruggs, T. and Bowyer, K. and Chang, J. and
               Hoffman, K. and Marques, J. and Min, J. and Worek, W.},
  title     = {Overview of the Face Recognition Grand Challenge},
  booktitle = {IEEE Conference on Computer Vision and Pattern Recognition},
  year      = {2005}
}""",
    ),
    holds=("nd1/*/*.jpg",),
)

STEM = re.compile(r"\d+d\d+")

NO_EYES = "The metadata lacks the eyes"
"""The cause of a failure to acquire."""


def person_of(stem: str) -> str:
    """Return the person that a picture shows."""
    return stem.partition("d")[0]


def release_files(root: Path, *patterns: str) -> list[Path]:
    """List the files that match any pattern, in either of the places that BEE_DIST keeps them."""
    return [
        path
        for base in ("BEE_DIST", "BEE_DIST/linux/FRGC")
        for pattern in patterns
        for path in files_matching(root, f"{base}/{pattern}")
    ]


def required_files(root: Path, *patterns: str) -> list[Path]:
    """List `release_files`, and refuse a release that has none."""
    files = release_files(root, *patterns)
    refuse_incomplete(FRGC, root, [] if files else [f"BEE_DIST/{patterns[0]} is missing"])
    return files


def recordings(signature_sets: Iterable[Path]) -> dict[str, str]:
    """Return the name of the recording for each still picture that some lists hold."""
    named = (
        (PureWindowsPath(entry.get("file-name", "").lower()), entry.get("name", ""))
        for path in signature_sets
        for entry in _elements(path, "presentation")
    )
    return {file.stem: recording for file, recording in named if file.suffix == ".jpg"}


def aligned_samples(
    root: Path, chosen: Mapping[str, str], size: int, request: Request
) -> tuple[Samples, str]:
    """Read `recordings` in their order, aligned by the eyes. Also return their fingerprint.

    A picture whose eyes the metadata lacks is a failure to acquire.
    """
    files = by_key((path.stem.lower(), path) for path in files_matching(root, "nd1/*/*.jpg"))
    missing = [f"{stem}.jpg is missing from nd1" for stem in chosen if stem not in files]
    refuse_incomplete(FRGC, root, missing)
    metadata = required_files(root, "FRGC?.0/metadata/FRGC_?.0_Metadata.xml")
    known = {recording: eyes for path in metadata for recording, eyes in _eyes(path)}
    eyes = [known.get(recording) for recording in chosen.values()]
    if not any(eyes):
        raise InputError(f"{metadata[0]} gives the eyes of none of the pictures. Get it again.")
    sources = [Source(files[stem], eyes=pair) for stem, pair in zip(chosen, eyes, strict=True)]
    people = [person_of(stem) for stem in chosen]
    samples, digests = picture_samples(root, sources, people, size, request)
    unaligned = np.array([pair is None for pair in eyes])
    samples = replace(samples, failed_to_acquire=unaligned if unaligned.any() else None)
    return samples, fingerprint(digests, people, eyes)


def _eyes(metadata: Path) -> Iterator[tuple[str, Eyes]]:
    for recording in _elements(metadata, "Recording"):
        marks = [recording.find(f"{{*}}{side}EyeCenter") for side in ("Left", "Right")]
        try:
            # The metadata's left is the person's. Sorting puts the picture's left first.
            left, right = sorted(
                (float(mark.attrib["x"]), float(mark.attrib["y"]))
                for mark in marks
                if mark is not None
            )
        except (KeyError, ValueError):
            continue
        if left != right:
            yield recording.get("recording_id", ""), (left, right)


def _elements(path: Path, tag: str) -> list[ElementTree.Element]:
    try:
        return ElementTree.parse(path).findall(f".//{{*}}{tag}")
    except (ElementTree.ParseError, OSError) as error:
        raise InputError(f"{path} can't be read as XML ({error}). Get it again.") from None
