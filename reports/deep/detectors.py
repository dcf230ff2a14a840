"""Compare the pretrained detectors: ``python detectors.py [wider|altered|crops|accuracy|tests]``.

All parts but the last use development data only.
"""

import csv
import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

import facebench
from facebench import Box, FaceCropper
from facebench.datasets import render_background
from facebench.io.photos import Photo
from facebench.preprocessing import overlap
from facebench_protocols import lfw, pointing04

DATA = Path(os.environ["FACEBENCH_DATA"])
CROPPERS = {
    name: FaceCropper.of(name) for name in os.getenv("DETECTORS", "yunet blazeface").split()
}
FACE = Box(70, 70, 110, 110)
"""Where LFW puts its faces."""


def show(what: str, measure: Callable[[FaceCropper], object]) -> None:
    """Print a row of the table."""
    cells = (str(measure(cropper)) for cropper in CROPPERS.values())
    print(f"| {what} | {' | '.join(cells)} |", flush=True)


def count(what: str, items: Sequence[Any], holds: Callable[[FaceCropper, Any], object]) -> None:
    """Print for how many items something holds."""
    show(f"{what}, of {len(items):,}", lambda c: f"{sum(bool(holds(c, i)) for i in items):,}")


def boxes_in(cropper: FaceCropper, picture: Path | Image.Image) -> list[Box]:
    """Give the faces of a picture as `predict` finds them, the main one first."""
    photo = Photo(picture if isinstance(picture, Path) else np.asarray(picture))
    return [face.box for face in cropper.faces_in(photo, everyone=True)]


def marked(folder: str) -> dict[Path, list[Box]]:
    """Read a folder's boxes."""
    boxes = defaultdict(list)
    with (DATA / folder / "boxes.csv").open() as file:
        for row in csv.DictReader(file):
            boxes[DATA / folder / row["path"]].append(Box(*(float(row[f]) for f in Box._fields)))
    return boxes


def opened(paths: Iterable[Path]) -> list[Image.Image]:
    """Read pictures in colour."""
    return [Image.open(path).convert("RGB") for path in paths]


def faceless_patches() -> list[Image.Image]:
    """Cut a corner without a marked face from pictures of `wider-200`."""
    corner = Box(0, 240, 176, 176)
    clear = [
        p for p, faces in marked("wider-200").items() if not any(overlap(corner, f) for f in faces)
    ]
    return [picture.crop((0, 240, 176, 416)) for picture in opened(clear[:60])]


def wider() -> None:
    """Count the detections that overlap a marked face by 0.3, as BlazeFace's boxes are squares."""
    truths = dict(list(marked("wider-200").items())[::4])

    def tally(cropper: FaceCropper) -> str:
        hits = [
            max(overlap(box, face) for face in faces) > 0.3
            for path, faces in truths.items()
            for box in boxes_in(cropper, path)
        ]
        return f"{sum(hits)} and {hits.count(False)}"

    show(f"True and false faces in {len(truths)} pictures of `wider-200`", tally)
    count("Its corners without a marked face that get one", faceless_patches(), boxes_in)


def altered() -> None:
    """Find the face in altered portraits."""
    portraits = opened(sorted((DATA / "lfw-colour").glob("*/*.jpg"))[::5])
    backdrop = Image.fromarray(render_background(0, (240, 320))).resize((2000, 1500))

    def pasted(portrait: Image.Image, side: int, beside: Image.Image | None = None) -> Image.Image:
        photo = backdrop.copy()
        photo.paste(portrait.resize((side, side)), (1500, 1000))
        if beside:
            photo.paste(beside.resize((900, 900)), (100, 100))
        return photo

    def finds(what: str, alter: Callable[[Image.Image], Image.Image], x: float, y: float) -> None:
        def holds(cropper: FaceCropper, picture: Image.Image) -> bool:
            boxes = boxes_in(cropper, picture)
            return any(abs(complex(*box.centre) - complex(x, y)) < box.side / 2 for box in boxes)

        count(what, list(map(alter, portraits)), holds)

    finds("Portraits", lambda p: p, 125, 125)
    finds("Sideways", lambda p: p.rotate(90), 125, 125)
    finds("Upside down", lambda p: p.rotate(180), 125, 125)
    finds("Filling the frame", lambda p: p.crop((80, 80, 170, 180)).resize((900, 1000)), 450, 500)
    finds("Cut in half by the edge", lambda p: p.crop((125, 0, 250, 250)), 15, 125)
    finds("Alone, at 1.5% of a large photo", lambda p: pasted(p, 64), 1532, 1032)
    finds("The same, sideways", lambda p: pasted(p.rotate(90), 64), 1532, 1032)
    finds("Alone and sideways, at 4%", lambda p: pasted(p.rotate(90), 172), 1586, 1086)
    finds("At 1.5%, beside a large face", lambda p: pasted(p, 64, portraits[0]), 1532, 1032)
    finds("At 2.5%, beside a large face", lambda p: pasted(p, 108, portraits[0]), 1554, 1054)
    blurred = [portrait.filter(ImageFilter.GaussianBlur(30)) for portrait in portraits]
    count("Blurred beyond recognition, and still given a face", blurred, boxes_in)

    photos = [pasted(portrait, 400) for portrait in portraits]

    def milliseconds(cropper: FaceCropper) -> str:
        copies = [cropper.working_copy(Photo(np.asarray(photo))) for photo in photos]
        start = time.process_time()
        for copy in copies:
            cropper.locate(copy, everyone=True)
        return f"{1000 * (time.process_time() - start) / len(copies):.0f}"

    show("Processor milliseconds to search a large photo", milliseconds)


def crops() -> None:
    """Check ready-made crops for a face."""
    faces = opened(sorted((DATA / "utkface-adults").glob("*.jpg"))[::60])
    for what, pictures in {
        "Crops that pass as faces: UTKFace": faces,
        "QMUL, from profile to profile": opened(sorted(DATA.glob("qmul/**/*_???_???.ras"))[::67]),
        "UTKFace, blurred beyond recognition": [
            face.filter(ImageFilter.GaussianBlur(face.width / 8)) for face in faces
        ],
        "Corners without a face": faceless_patches(),
    }.items():
        count(what, pictures, lambda cropper, crop: cropper.shows_face(Photo(np.asarray(crop))))


def accuracy() -> None:
    """Identify LFW-a's people with 6 to 10 pictures, none of whom is in LFW11."""
    people = (sorted(folder.glob("*.jpg")) for folder in sorted(lfw.LFW_A.fetch().glob("*/")))
    with TemporaryDirectory() as folder:
        for paths in [paths for paths in people if 6 <= len(paths) <= 10][:80]:
            Path(folder, paths[0].parent.name).mkdir()
            for path in paths[:6]:
                shutil.copy(path, Path(folder, path.parent.name))
        crop = {"protocol.crop": list(CROPPERS)}
        print(facebench.compare("folder", "lbp+linear+ridge", data=folder, set=crop, jobs=1))


def tests() -> None:
    """Search the test sets. A face is found if `Box.hits` says so."""
    groups = marked("groups")

    def in_groups(cropper: FaceCropper) -> str:
        found = {path: boxes_in(cropper, path) for path in groups}
        hits = sum(any(b.hits(face) for b in found[p]) for p in groups for face in groups[p])
        return f"{hits} and {sum(map(len, found.values())) - hits}"

    show(f"Of the {sum(map(len, groups.values()))} faces of `groups`: found, and others", in_groups)
    count("Photos of `scenes` that get a face", sorted(DATA.glob("scenes/*.[jp][pn]g")), boxes_in)
    count(
        "Frames of Pointing'04 whose main face is the marked one",
        pointing04.records(pointing04.POINTING04.fetch()),
        lambda cropper, record: any(
            face.box.hits(record.box) for face in cropper.faces_in(Photo(record.path))[:1]
        ),
    )


if __name__ == "__main__":
    print(f"| What | {' | '.join(f'`{name}`' for name in CROPPERS)} |")
    print("|---|" + "--:|" * len(CROPPERS))
    parts = {part.__name__: part for part in (wider, altered, crops, accuracy, tests)}
    for name in sys.argv[1:] or parts:
        parts[name]()
