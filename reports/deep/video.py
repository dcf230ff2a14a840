"""Tracking and naming with pretrained parts: ``python video.py [david|portraits|hidden]``."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import facebench
from facebench import Box, Detection, Pictures
from facebench.base import Request
from facebench.io import decode_picture
from facebench.models import UNKNOWN, FaceTemplates, Gallery, Sighting
from facebench_protocols import lfw, pointing04
from facebench_protocols.crossings import Crossings
from facebench_protocols.mot import count_errors

DATA = Path(os.environ["FACEBENCH_DATA"])
DAVID = sorted((DATA / "otb/David/img").glob("*.jpg"))
LAST, FIRST = 70, 350
LFW_PICTURES = 3
SHOT, HELD = 16, 4


def show(what: str, count: int, total: int) -> None:
    """Print a row of a table."""
    print(f"| {what} | {count:,} of {total:,} | {count / total:.1%} |", flush=True)


def written(path: Path, frames: Iterable[Pictures]) -> Path:
    """Write frames as a video, so that they are compressed as a user's are."""
    with facebench.write_video(path) as append:
        for frame in frames:
            append(frame)
    return path


def read(paths: Iterable[Path]) -> Iterator[Pictures]:
    """Decode pictures in colour."""
    return (decode_picture(path, colour=True) for path in paths)


def crowd(home: Path) -> Path:
    """Enrol the 143 people who have 11 or more pictures in LFW."""
    if not (path := home / "lfw.gallery").exists():
        for folder in sorted(one for one in lfw.LFW_A.fetch().iterdir() if one.is_dir()):
            if len(pictures := sorted(folder.glob("*.jpg"))) >= 11:
                facebench.enroll(folder.name, pictures[:LFW_PICTURES], gallery=path)
    return path


def with_david(home: Path, sources: list[Path]) -> Gallery:
    """Return the crowd with David."""
    Gallery.load(crowd(home)).save(home / "david.gallery")
    return facebench.enroll("David", sources, gallery=home / "david.gallery")


def david(home: Path) -> None:
    """Count the rows on David's marked face that have his name."""
    lines = (DATA / "otb/David/groundtruth_rect.txt").read_text().splitlines()
    boxes = [Box(*map(float, line.replace(",", " ").split())) for line in lines]

    def names(gallery: Gallery) -> Counter[str]:
        rows = facebench.track_faces(read(DAVID[:FIRST]), gallery=gallery)
        return Counter(row.identity for row in rows if Box(*row[2:6]).hits(boxes[row.frame - 1]))

    others = Gallery.load(crowd(home))
    found = names(others)
    show("Frames in which he is tracked", found.total(), FIRST)
    show(f"Not enrolled: `unknown` among {len(others.people)}", found[UNKNOWN], found.total())
    for what, sources in {
        f"the last {LAST} frames as a clip": [written(home / "last.mp4", read(DAVID[-LAST:]))],
        f"the last {LAST} frames as photos": DAVID[-LAST:],
        "the last frame alone": DAVID[-1:],
    }.items():
        found = names(with_david(home, sources))
        show(f"Enrolled from {what}: named David", found["David"], found.total())
        show("Given another name", found.total() - found["David"] - found[UNKNOWN], found.total())


def shot(path: Path) -> Iterator[Pictures]:
    """Pan and zoom over a photo, in frames of 480 × 360."""
    with Image.open(path) as photo:
        fit = min(480 / photo.width, 360 / photo.height)
        for step in np.linspace(-1, 1, SHOT):
            scale = 1 / (fit * (0.9 + 0.1 * step))
            left = photo.width / 2 - scale * (240 + 20 * step)
            matrix = (scale, 0, left, 0, scale, photo.height / 2 - scale * 180)
            moved = photo.convert("RGB").transform(
                (480, 360), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
            )
            yield np.asarray(moved)


def central(rows: Iterable[Sighting]) -> list[Sighting]:
    """Keep the rows whose box holds the centre of such a frame."""
    return [r for r in rows if r.x < 240 < r.x + r.width and r.y < 180 < r.y + r.height]


def tally(what: str, names: list[str], truths: list[str]) -> None:
    """Show how many rows have the right name, and how many a wrong one."""
    pairs = list(zip(names, truths, strict=True))
    show(f"{what}: the right name", sum(name == truth for name, truth in pairs), len(pairs))
    show("Another name", sum(name not in (truth, UNKNOWN) for name, truth in pairs), len(pairs))


def portraits(home: Path) -> None:
    """Enrol people from one portrait each, and name them in clips composed of other photos."""
    folders = sorted(one for one in (DATA / "lfw-colour").iterdir() if one.is_dir())
    own = {folder.name: sorted(folder.glob("*.jpg")) for folder in folders}
    for name, paths in own.items():
        gallery = facebench.enroll(name, paths[0], gallery=home / "portraits.gallery")
    shots = [paths[number] for number in range(1, 6) for paths in own.values()]
    clip = written(home / "news.mp4", (frame for path in shots for frame in shot(path)))
    rows = central(facebench.track_faces(clip, gallery=gallery))
    truths = [shots[(row.frame - 1) // SHOT].parent.name for row in rows]
    tally("News photos", [row.identity for row in rows], truths)

    groups = sorted((DATA / "groups").glob("*.jpg"))
    clip = written(home / "groups.mp4", (frame for path in groups for frame in shot(path)))
    names = [row.identity for row in facebench.track_faces(clip, gallery=gallery)]
    show("Group photos of strangers: any name", len(names) - names.count(UNKNOWN), len(names))

    level = [r for r in pointing04.records(pointing04.POINTING04.fetch()) if r.pose[1] == 0]
    for record in (r for r in level if r.series == 1 and r.pose[0] == 0):
        gallery = facebench.enroll(str(record.person), record.path, gallery=home / "heads.gallery")
    views = sorted((r for r in level if r.series == 2), key=lambda r: (r.person, r.pose))
    clip = written(home / "turns.mp4", read(r.path for r in views for _ in range(HELD)))
    rows = list(facebench.track_faces(clip, gallery=gallery))
    for what, low, high in (("before", -90, -45), ("while", -30, 30), ("after", 45, 90)):
        some = [(row, views[(row.frame - 1) // HELD]) for row in rows]
        some = [
            (row.identity, str(view.person)) for row, view in some if low <= view.pose[0] <= high
        ]
        tally(f"Turning heads, {what} they face the camera", *map(list, zip(*some, strict=True)))


def hidden(home: Path) -> None:
    """Name the clips of `crossings` in which a face is hidden, with all their people enrolled."""
    model, experiment = facebench.VideoModel.pretrained(), Crossings().load(Request())
    assert model.recogniser
    tested = [experiment.samples.data[i] for s in experiment.settings for i in s.splits[0].test]
    for event in ("hide", "replace"):
        clips = [clip for clip in tested if clip.event == event]
        names, people, transfers, switches = [], [], 0, 0
        for clip in clips:
            fronts = (pictures[len(pictures) // 2] for pictures in clip.people)
            templates = [
                model.recogniser.templates(str(n), [(scene.frame(), Detection(scene.boxes[0], 1))])
                for n, scene in enumerate(fronts, 1)
            ]
            gallery = Gallery(model.digest, FaceTemplates.concatenate(templates))
            frames, truths = zip(*clip.render(), strict=True)
            tracked: list[dict[int, Box]] = [{} for _ in frames]
            for row in facebench.track_faces(frames, model, gallery):
                box = tracked[row.frame - 1][row.track] = Box(*row[2:6])
                on = [n for n, true in truths[row.frame - 1].visible.items() if box.hits(true)]
                if len(on) == 1:
                    names.append(row.identity)
                    people.append(str(on[0]))
            errors = count_errors(truths, tracked)
            transfers += errors.transfers > 0
            switches += errors.switches > 0
        show(f"`{event}`: clips in which a track passes to another person", transfers, len(clips))
        show("Clips in which a person gets a new track", switches, len(clips))
        tally("Rows", names, people)


if __name__ == "__main__":
    parts = {"david": david, "portraits": portraits, "hidden": hidden}
    with TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            print("\n| What | Count | Share |\n|---|--:|--:|")
            parts[name](Path(folder))
