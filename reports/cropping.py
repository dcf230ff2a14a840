"""What ``--crop auto`` decides, and what it costs: ``python reports/cropping.py``."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

import facebench
from facebench import Pictures
from facebench.io import decode_picture
from facebench_protocols import Arrays, lfw, orl, pointing04

METHOD = "lbp+linear+ridge"
PEOPLE, EACH = 15, 8

Labelled = tuple[list[Pictures], list[str]]


def drawn(paths: Iterable[Path]) -> Labelled:
    """Read a few pictures of a few people, each of whom has a folder."""
    random, folders = np.random.default_rng(1), defaultdict(list)
    for path in sorted(paths):
        folders[path.parent.name].append(path)
    enough = [own for own in folders.values() if len(own) >= EACH]
    people = [enough[index] for index in random.permutation(len(enough))[:PEOPLE]]
    chosen = [own[index] for own in people for index in random.permutation(len(own))[:EACH]]
    return [decode_picture(p, colour=True) for p in chosen], [p.parent.name for p in chosen]


def changed(data: Labelled, change: Callable[[int, Pictures], Pictures]) -> Labelled:
    """Change each picture, given its number."""
    return [change(*numbered) for numbered in enumerate(data[0])], data[1]


def harsh(number: int, picture: Pictures) -> Pictures:
    """Leave the left or the right half nearly black."""
    across = np.linspace(-1, 1, picture.shape[1]) * (-1) ** number
    return np.asarray(picture * (0.03 + 0.97 / (1 + np.exp(-6 * across)))[:, None], np.uint8)


def webcam(number: int, picture: Pictures) -> Pictures:
    """Make a picture of Pointing'04 a grey frame of 128 x 120."""
    return np.asarray(Image.fromarray(picture[:, 38:345]).convert("L").resize((128, 120)))


def sets() -> Iterator[tuple[str, Labelled]]:
    """Yield sets of crops, of portraits and of turned heads."""
    portraits = drawn(lfw.LFW_A.fetch().rglob("*.jpg"))
    records = pointing04.records(pointing04.POINTING04.fetch())
    turned = drawn(record.path for record in records)
    yield "ORL", drawn(orl.ORL.fetch().rglob("*.pgm"))
    yield "LFW-a, cut tightly", changed(portraits, lambda _, p: p[80:180, 80:170])
    yield "LFW-a", portraits
    yield "LFW-a, half of each darkened", changed(portraits, harsh)
    mixed = changed(portraits, lambda number, p: p[60:190, 65:185] if number % 2 else p)
    yield "LFW-a, every other one cropped", mixed
    yield "Pointing'04", turned
    yield "Pointing'04, grey at 128 × 120", changed(turned, webcam)
    frontal = drawn(record.path for record in records if np.abs(record.pose).max() <= 15)
    yield "The same, within 15° of frontal", changed(frontal, webcam)


def scores(data: Labelled, crop: str) -> tuple[dict[str, Any], str]:
    """Give each metric's value, and what the run says of its cropping."""
    results = facebench.compare(Arrays(*data, crop=crop), METHOD, splits=3, jobs=1)
    return {r.metric: r.value for r in results.records}, results.run.facts["cropping"]


def pose_errors(trained: range) -> str:
    """Fit on some people's boxes, and give the table's row for the other people."""
    records = [
        record
        for record in pointing04.records(pointing04.POINTING04.fetch())
        if record.series == 1 and abs(record.pose[1]) in (0, 30) and record.pose[0] % 30 == 0
    ]
    with TemporaryDirectory() as folder:
        manifest = Path(folder, "pose.csv")
        rows = [(r.path, *r.pose, r.person, *r.box) for r in records if r.person in trained]
        with manifest.open("w", encoding="utf-8", newline="") as file:
            header = ("path", "yaw", "pitch", "group", "x", "y", "width", "height")
            csv.writer(file).writerows([header, *rows])
        model = facebench.fit(protocol="manifest", method="fusion", data=manifest, jobs=1)
    others = [record for record in records if record.person not in trained]
    cells = [f"{trained[0]} to {trained[-1]}"]
    for boxes in ([record.box for record in others], None):
        answers = model.predict([record.path for record in others], boxes=boxes)
        main = answers[answers["face"].fillna(1) == 1][["yaw", "pitch"]].to_numpy(float)
        errors = np.abs(main - [record.pose for record in others])
        cells.append("{:.1f}°, {:.1f}°".format(*np.nanmean(errors, axis=0)))
    answered = f"{np.isfinite(errors[:, 0]).sum()} of {len(others)}"
    return f"| {' | '.join(cells)} | {answered} |"


def main() -> None:
    """Print the report."""
    print("# Automatic cropping\n\nWritten by `python reports/cropping.py`.\n")
    print(f"Accuracy of `{METHOD}` on {PEOPLE} people with {EACH} pictures each, over three splits")
    print("in which half train. Sets this small show large differences only. Pointing'04's people")
    print("wear the same clothes throughout a series, which helps `none`.\n")
    print("| Pictures | `none` | `auto` | Faces found | What the run says first |")
    print("|---|--:|--:|--:|---|")
    for name, data in sets():
        whole, (automatic, account) = scores(data, "none")[0], scores(data, "auto")
        found = f"{automatic['faces_found']:.0%}" if "faces_found" in automatic else ""
        accuracies = f"{whole['accuracy']:.0%} | {automatic['accuracy']:.0%}"
        print(f"| {name} | {accuracies} | {found} | {account.partition('. ')[0].rstrip('.')}. |")
    print("\n## After training on boxes\n")
    print("Mean yaw and pitch errors of `fusion`, fitted on Pointing'04's boxes at 21 poses a")
    print("person, on the people that it wasn't fitted on.\n")
    print("| Fitted on people | With boxes | Without | Answered without |\n|---|--:|--:|--:|")
    for trained in (range(1, 9), range(8, 16)):
        print(pose_errors(trained))


if __name__ == "__main__":
    main()
